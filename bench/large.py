"""Trains on a generated click log in memory and within --memory, and prints a Markdown table.

Each run parses its file anew, trains the `clicks` model for one epoch, and saves. It needs numpy
and pyarrow to write the files, and about four times their size in free disk.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from load import ID_COUNTS

ROOT = Path(__file__).resolve().parents[1]
ROWS_AT_A_TIME = 100_000
JOB = "--label label --hash-buckets 100000 --embedding-dim 16 --hidden-units 256,128"
JOB += " --batch-size 1024 --optimizer adagrad --epochs 1"


def write_log(path: Path, batches: int) -> None:
    """As bench/load.py's click log, but quickly, and with a label that can be learnt."""
    np, pa = importlib.import_module("numpy"), importlib.import_module("pyarrow")
    csv = importlib.import_module("pyarrow.csv")
    draw, rows = np.random.default_rng(0), ROWS_AT_A_TIME
    with path.with_suffix(".part").open("wb") as file:
        for batch in range(batches):
            counts = [(10 ** ((1 + i % 4) * draw.random(rows) ** 2)).astype(int) for i in range(13)]
            ranks = [(size ** draw.random(rows)).astype(int) for size in ID_COUNTS]
            chance = 0.1 + 0.2 * (ranks[0] % 2) + 0.2 * (counts[0] > 2)
            columns = {"label": pa.array((draw.random(rows) < chance).astype(int))}
            for i, values in enumerate(counts):
                columns[f"count{i}"] = pa.array(values, mask=draw.random(rows) < 0.15)
            for i, values in enumerate(ranks):
                digits = ((values + 977 * i) * 2654435761).astype(">u4").tobytes().hex().encode()
                text = pa.array(np.frombuffer(digits, "S8"), mask=draw.random(rows) < 0.15)
                columns[f"id{i}"] = text.cast(pa.string())
            options = csv.WriteOptions(include_header=batch == 0, quoting_style="none")
            csv.write_csv(pa.table(columns), file, options)
    path.with_suffix(".part").rename(path)


def generate(folder: Path, batches: int) -> Path:
    """In a process of its own, or its memory would count as that of the runs that we start."""
    path = folder / f"log-{batches}.csv"
    if not path.exists():
        writer = multiprocessing.Process(target=write_log, args=(path, batches))
        writer.start()
        writer.join()
    return path


def train(args: argparse.Namespace, path: Path, memory: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
        command = [str(args.lockstep), "train", str(path), *JOB.split(), "--memory", memory]
        command += ["--model-dir", f"{scratch}/model", "--json", "--quiet"]
        environment = os.environ | {"XDG_CACHE_HOME": scratch}
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            output = process.stdout.read() if process.stdout else b""
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"'{' '.join(command)}' failed")
    report: dict[str, Any] = json.loads(output)
    print(
        f"| {path.stat().st_size / 1e9:.1f} GB | {report['examples']:,} | {memory} "
        f"| {usage.ru_maxrss / 1024:,.0f} MiB | {report['read_seconds']:.1f} s "
        f"| {report['examples_per_second']:,.0f} | {seconds:.1f} s |",
        flush=True,
    )
    return report | {"seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=ROOT / "build/lockstep")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/load", help="keeps the files")
    parser.add_argument("--million-rows", type=int, default=22, help="22 make 5 GB")
    parser.add_argument("--memory", default="512M")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    tenth, whole = (generate(args.folder, share * args.million_rows) for share in (1, 10))

    print("| file | rows | `--memory` | peak | reading | examples/s | in all |")
    print("|---:|---:|---:|---:|---:|---:|---:|")
    # One short run would meet only one of the machine's quiet or busy spells.
    small = [train(args, tenth, args.memory)["seconds"] for _ in range(3)]
    bounded = train(args, whole, args.memory)
    small += [train(args, tenth, args.memory)["seconds"] for _ in range(3)]
    free = train(args, whole, "1T")
    if bounded["weights_digest"] != free["weights_digest"]:
        raise SystemExit("the weights differ")
    print(
        f"\nThe weights are the same. Within the budget, the steps ran at "
        f"{bounded['examples_per_second'] / free['examples_per_second']:.0%} of their speed in "
        f"memory, and the whole run at {free['seconds'] / bounded['seconds']:.0%}. Ten times the "
        f"rows took {bounded['seconds'] / statistics.mean(small):.1f} times as long."
    )


if __name__ == "__main__":
    main()
