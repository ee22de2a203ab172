"""Times how two workers of one core each start on a generated click log, beside release 0.1.

A run reads the file anew, takes one step with a small model, and saves. It needs numpy and pyarrow
to write the file, and memory of about six times its size.
"""

import argparse
import json
import os
import resource
import secrets
import tempfile
import time
from pathlib import Path

from large import ROOT, generate
from running import cpu_name, markdown, note, offline, output_of, release_build, two_cores

BATCH_BYTES = 23.35e6  # of the log
JOB = "--label label --hash-buckets 100000 --embedding-dim 2 --hidden-units 8 --optimizer adagrad"
JOB += " --batch-size 1024 --steps 1 --threads 1 --memory 1T --json --quiet"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(program: Path, workers: int, path: Path) -> tuple[float, float, float]:
    """The seconds of reading, of the whole run, and of each worker's CPU."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        command = ["env", f"XDG_CACHE_HOME={scratch}", "taskset", "--cpu-list"]
        command += [",".join(two_cores()), str(program), "launch", "--workers", str(workers), "--"]
        command += ["train", str(path), *JOB.split(), "--model-dir", f"{scratch}/model"]
        began, used = time.perf_counter(), cpu_seconds()
        report = json.loads(output_of(offline(command)))
        seconds = time.perf_counter() - began
    return report["read_seconds"], seconds, (cpu_seconds() - used) / workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=ROOT / "build/lockstep")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/load", help="keeps the file")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--alone", action="store_true", help="add one worker")
    parser.add_argument("--rounds", type=int, default=1, help="each keeps its best (default: 1)")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    os.environ["LOCKSTEP_JOB_TOKEN"] = secrets.token_hex()
    runs = {
        "release 0.1, 2 workers": (release_build() / "lockstep", 2),
        **({"1 worker": (args.lockstep.resolve(), 1)} if args.alone else {}),
        "2 workers": (args.lockstep.resolve(), 2),
    }
    path = generate(args.folder, max(round(args.gigabytes * 1e9 / BATCH_BYTES), 1))

    times: dict[str, list[tuple[float, float, float]]] = {name: [] for name in runs}
    for turn in range(1, args.rounds + 1):
        for name, (program, workers) in runs.items():
            times[name].append(start(program, workers, path))
            note(f"round {turn} of {args.rounds}, {name}: {times[name][-1][1]:.1f} s")
    best = {name: [min(each) for each in zip(*all_, strict=True)] for name, all_ in times.items()}
    before = best["release 0.1, 2 workers"]
    rows = {
        name: [f"{now:.2f} s ({then / now:.2f}×)" for then, now in zip(before, own, strict=True)]
        for name, own in best.items()
    }
    print(f"{cpu_name()}. {path.stat().st_size / 1e9:.1f} GB, and the speed against 0.1.\n")
    print(markdown(["reading", "in all", "CPU of a worker"], rows))


if __name__ == "__main__":
    main()
