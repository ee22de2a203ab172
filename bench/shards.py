"""Trains and saves 4 GiB of tables and optimizer state on 4 shards, and prints each role's memory.

It then scores and exports the model in one process. It needs about 11 GiB of free disk.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_PORT, SHARDS, ROWS = 29600, 4, 200_000
# Four tables of 2^23 rows of 16 floats, each with as many accumulators.
JOB = "--label y --hash-buckets 8388608 --embedding-dim 16 --optimizer adagrad --hidden-units 64"
JOB += " --batch-size 1024 --epochs 1 --threads 1"


def write_rows(path: Path) -> None:
    draw = random.Random(0)
    with path.open("w") as file:
        file.write("a,b,c,d,y\n")
        for _ in range(ROWS):
            ids = [int(1e7 ** draw.random()) for _ in range(4)]
            file.write(",".join(f"v{each}" for each in ids) + f",{ids[0] % 2}\n")


def run(name: str, command: list[str], folder: str, **counts: int) -> None:
    """Starts the command for each task of the cluster, or once if there is none."""
    ports = iter(range(FIRST_PORT, FIRST_PORT + 100))
    jobs = {job: [f"127.0.0.1:{next(ports)}" for _ in range(n)] for job, n in counts.items()}
    tasks = [(job, index) for job, n in counts.items() for index in range(n)] or [("alone", 0)]
    start, processes = time.perf_counter(), []
    for job, index in tasks:
        config = json.dumps({"cluster": jobs, "task": {"type": job, "index": index}})
        env = os.environ | ({"TF_CONFIG": config} if jobs else {})
        processes.append(subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL))
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        raise SystemExit(f"'{' '.join(command)}' failed")
    peaks: dict[str, float] = {}
    for (job, _), (_, _, usage) in zip(tasks, ends, strict=True):
        peaks[job] = max(peaks.get(job, 0), usage.ru_maxrss / 2**20)
    cells = ", ".join(f"{job} {peak:.2f}" if jobs else f"{peak:.2f}" for job, peak in peaks.items())
    print(f"| {name} | {cells} | {time.perf_counter() - start:.0f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=ROOT / "build/lockstep")
    program = parser.parse_args().lockstep.resolve()

    def words(text: str) -> list[str]:
        return [str(program), *text.split(), "--quiet"]

    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        write_rows(Path(folder) / "rows.csv")
        train = f"train rows.csv {JOB} --model-dir m --keep-checkpoints 1"
        print("| run | peak memory in GiB | time |\n|---|---|---:|")
        run(
            "train, `--shard-tables`",
            words(f"{train} --shard-tables"),
            folder,
            chief=1,
            worker=SHARDS - 1,
        )
        run("resume on servers", words(f"{train} --epochs 2"), folder, chief=1, worker=1, ps=SHARDS)
        run("evaluate, `--memory 256M`", words("evaluate m rows.csv --memory 256M"), folder)
        run("export", words("export m --output m.safetensors"), folder)
        size = max(path.stat().st_size for path in Path(folder).glob("m/checkpoint-*"))
        print(f"\nThe checkpoint has {size / 2**30:.2f} GiB.")


if __name__ == "__main__":
    main()
