"""Times one raw Adult row in lockstep, ONNX Runtime and an Estimator's SavedModel, on one core.

There are two models: lockstep's default, and the plain one of `--numeric-encoding standard`. ONNX
Runtime runs their exports. The Estimator can express only the plain one, whose columns and layers
it has. Each program scores the same rows one at a time. They take turns for several rounds, and
each keeps its best pass. Only lockstep's time includes building the row.
"""

import argparse
import csv
import gzip
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from running import cpu_name, markdown, note, offline, output_of, python_of

HERE = Path(__file__).resolve().parent
ROWS = 100
LABEL = "income"
OURS, BARE = "lockstep", "ONNX Runtime, less a call from Python"


def prepare(lockstep: str, adult: Path, work: Path, plain: bool, folds: int) -> str:
    """Leaves the models and the job in `work`, and gives the rows as bench_serve reads them."""
    model = str(work / "model")
    train = [lockstep, "train", str(adult / "train.csv.gz"), "--label", LABEL, "--epochs", "1"]
    train += ["--numeric-encoding", "standard"] if plain else ["--folds", str(folds)]
    output_of([*train, "--model-dir", model])
    for name in ("model.safetensors", "model.onnx"):
        output_of([lockstep, "export", model, "--output", str(work / name)])
    job = json.loads(output_of([lockstep, "inspect", model, "--json"]))
    with gzip.open(adult / "test.csv.gz", "rt", newline="") as file:
        rows = list(itertools.islice(csv.DictReader(file), ROWS))
    for row in rows:
        del row[LABEL]
    (work / "job.json").write_text(json.dumps(job | {"rows": rows}))
    numbers = {column["key"] for column in job["columns"] if column["type"] == "numeric"}
    types = ["number" if name in numbers else "text" for name in rows[0]]
    lines = [list(rows[0]), types, *(row.values() for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


def run(command: list[str], rows: str) -> dict[str, Any]:
    # These pin OpenBLAS to an older CPU's kernels, which would slow a peer down.
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=False, env=env)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}'{' '.join(command)}' failed with status {done.returncode}")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def measure(args: argparse.Namespace, work: Path, plain: bool) -> dict[str, list[float]]:
    """The microseconds a row of every pass, by program."""
    rows = prepare(str(args.build / "lockstep"), args.data / "adult", work, plain, args.folds)
    pypi = Path(os.environ.get("LOCKSTEP_PYPI") or args.build / "pypi") / "bin" / "python"

    def peer(python: Path, name: str) -> list[str]:
        return offline([str(python), str(HERE / "serve_peers.py"), name, str(work)])

    commands = {
        OURS: [str(args.build / "bench_serve"), str(work / "model.safetensors")],
        "ONNX Runtime": peer(pypi, "onnxruntime"),
        BARE: peer(pypi, "onnxruntime-call"),
    }
    if plain:
        commands["Estimator's SavedModel"] = peer(python_of("tensorflow"), "estimator")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    passes: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(1, args.rounds + 1):
        results = {name: run([*each, str(args.seconds)], rows) for name, each in commands.items()}
        pairs = zip(results[OURS]["scores"], results["ONNX Runtime"]["scores"], strict=True)
        if not all(abs(ours - theirs) <= 1e-5 for ours, theirs in pairs):
            sys.exit("lockstep and ONNX Runtime gave different scores")
        for name, result in results.items():
            passes[name] += result["microseconds"]
        note(f"round {turn} of {args.rounds}")
    call = min(passes[BARE])
    passes[BARE] = [each - call for each in passes["ONNX Runtime"]]
    return passes


def print_passes(passes: dict[str, list[float]]) -> None:
    ours = min(passes[OURS])
    print(
        markdown(
            ["best, µs", "median, µs", "lockstep's time / its time"],
            {
                name: [
                    f"{min(all_):.1f}",
                    f"{statistics.median(all_):.1f}",
                    f"{ours / min(all_):.3f}",
                ]
                for name, all_ in passes.items()
            },
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", metavar="DIR")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("LOCKSTEP_TEST_DATA"),
        metavar="DIR",
        help="has adult/train.csv.gz and adult/test.csv.gz (default: $LOCKSTEP_TEST_DATA)",
    )
    parser.add_argument("--folds", type=int, default=5, help="of the default model (default: 5)")
    parser.add_argument("--seconds", type=float, default=3, help="of each turn (default: 3)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    args = parser.parse_args()
    if not args.data:
        parser.error("name the data's directory with --data or LOCKSTEP_TEST_DATA")
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    for plain in (True, False):
        with tempfile.TemporaryDirectory(prefix="lockstep-") as work:
            passes = measure(args, Path(work), plain)
        model = "plain" if plain else "default"
        print(f"\nOne raw Adult row in the {model} model, on one core of {cpu_name()}\n")
        print_passes(passes)


if __name__ == "__main__":
    main()
