"""Checks that ten times the rows, columns, classes or categories take at most 12 times as long.

It runs each command on a generated table, and on one that is ten times as large along one axis. The
two take turns, and each keeps its best time. It also gives the peak memory of `predict`.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from running import cpu_name, markdown

ROOT = Path(__file__).resolve().parents[1]
LIMIT = 12


class Shape(NamedTuple):
    rows: int
    columns: int  # of which every fourth holds categories
    classes: int
    categories: int


# The smaller table of each axis.
SHAPES = {
    "rows": Shape(100_000, 12, 2, 20),
    "columns": Shape(600, 300, 2, 5),
    "classes": Shape(10_000, 8, 200, 20),
    "categories": Shape(200_000, 4, 2, 4_000),
}
# The model's size and the count of steps are fixed, or the defaults would choose them by the rows.
TRAINING = "--label y --task multiclass --hidden-units 64,32 --ensemble 1 --steps 100"
COMMANDS = {
    "inspect": "inspect rows.csv --label y",
    "train": "train rows.csv --model-dir model --overwrite",
    "evaluate": "evaluate model rows.csv",
    "evaluate --importance": "evaluate model rows.csv --importance",
    "predict": "predict model rows.csv --output out.csv",
    "export": "export model --output model.safetensors",
    "export to ONNX": "export model --output model.onnx",
}


def write_table(path: Path, shape: Shape) -> None:
    """A few rows at a time, as a child's peak memory starts from that of this process."""
    draw = random.Random(0)
    numbers = [f"{draw.gauss(0, 1):.4f}" for _ in range(10_000)]
    words = [f"w{i}" for i in range(shape.categories)]
    with path.open("w") as file:
        file.write(",".join([*(f"x{i}" for i in range(shape.columns)), "y"]) + "\n")
        for first in range(0, shape.rows, 100):
            cells = [draw.choices(numbers if i % 4 else words, k=100) for i in range(shape.columns)]
            cells.append([f"c{row % shape.classes}" for row in range(first, first + 100)])
            file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def run(lockstep: Path, command: str, folder: Path) -> Cost:
    words = [str(lockstep), *command.split(), "--quiet"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{(folder / 'log').read_text()}'{' '.join(words)}' failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def measure(lockstep: Path, axis: str, rounds: int, work: Path) -> dict[str, list[Cost]]:
    """For each command, the smaller table's cost and then the larger one's."""
    small = SHAPES[axis]
    folders = [work / axis / size for size in ("small", "large")]
    for folder, factor in zip(folders, (1, 10), strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        write_table(folder / "rows.csv", small._replace(**{axis: factor * getattr(small, axis)}))
    training = TRAINING if small.classes > 2 else TRAINING.replace("multiclass", "binary")
    costs = {}
    for name, command in COMMANDS.items():
        line = f"{command} {training}" if name == "train" else command
        turns = [[run(lockstep, line, folder) for folder in folders] for _ in range(rounds)]
        costs[name] = [min(size) for size in zip(*turns, strict=True)]
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=ROOT / "build/lockstep")
    parser.add_argument("--axes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="lockstep-") as work:
        found = [measure(args.lockstep.resolve(), a, args.rounds, Path(work)) for a in args.axes]
    rows = {}
    for name in COMMANDS:
        pairs = [costs[name] for costs in found]
        rows[f"`{name}`" if " to " not in name else name] = [
            f"{b.seconds / a.seconds:.1f}× to {b.seconds:.2f} s" for a, b in pairs
        ]
    peaks = [costs["predict"] for costs in found]
    rows["`predict`'s peak, MiB"] = [f"{a.mebibytes:.0f} to {b.mebibytes:.0f}" for a, b in peaks]
    sizes = [(axis, getattr(SHAPES[axis], axis)) for axis in args.axes]
    print(f"{cpu_name()}\n")
    print(markdown([f"{size:,} to {10 * size:,} {axis}" for axis, size in sizes], rows))
    if any(b.seconds > LIMIT * a.seconds for costs in found for a, b in costs.values()):
        sys.exit(f"Some command took over {LIMIT} times as long.")


if __name__ == "__main__":
    main()
