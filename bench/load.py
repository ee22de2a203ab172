"""Times the loading of CSV and JSON Lines beside pyarrow's, on the same cores, and prints a table.

Ours is a call of `ls_data_inspect`. It is given its feature columns, so that it stops at typed
columns and fits no statistics. pyarrow's is a call of `read_csv`, which leaves text as strings, and
then a second that numbers the strings as we do. They take turns, and each keeps its best time.
For JSON Lines it is `read_json`, which cannot number them.

With --scaling it times instead how much longer ten times the rows take, in each of the formats.

It needs pyarrow, or for --scaling XlsxWriter: `pip install pyarrow xlsxwriter`.
"""

import argparse
import bz2
import csv
import ctypes
import importlib
import itertools
import json
import lzma
import os
import random
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
Rows = Iterator[list[str]]
Shape = Callable[[random.Random], Rows]
Clock = Callable[[], float]
ID_COUNTS = [1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194]
ID_COUNTS += [27, 14992, 5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572]


def census(draw: random.Random) -> Rows:
    """Small whole numbers and a few dozen words, as in the Adult data."""
    sizes = [9, 16, 7, 15, 6, 5, 2, 42, 2]
    words = [
        ["".join(draw.choices("abcdefghij-", k=draw.randint(4, 16))) + "x" for _ in range(size)]
        for size in sizes
    ]
    yield [f"number{i}" for i in range(6)] + [f"word{i}" for i in range(len(sizes))]
    while True:
        numbers = [draw.randint(17, 90), draw.randint(12000, 1500000), draw.randint(1, 16)]
        numbers += [draw.randrange(120) * 831 * (draw.random() < 0.08) for _ in range(2)]
        numbers.append(draw.randint(1, 99))
        yield [*map(str, numbers), *(each[int(len(each) * draw.random() ** 2)] for each in words)]


def clicks(draw: random.Random) -> Rows:
    """Criteo's shape: counts and hashed ids with long tails, many of them blank."""
    yield ["label"] + [f"count{i}" for i in range(13)] + [f"id{i}" for i in range(len(ID_COUNTS))]
    while True:
        counts = [int(10 ** ((1 + i % 4) * draw.random() ** 2)) for i in range(13)]
        ranks = [int(size ** draw.random()) for size in ID_COUNTS]
        ids = [f"{(rank + 977 * i) * 2654435761 % 2**32:08x}" for i, rank in enumerate(ranks)]
        cells = ["" if draw.random() < 0.15 else str(cell) for cell in (*counts, *ids)]
        yield [str(int(draw.random() < 0.25)), *cells]


def floats(draw: random.Random) -> Rows:
    """Half with all 17 digits, as programs write them, and half rounded."""
    yield [f"x{i}" for i in range(28)]
    while True:
        yield [repr(draw.gauss(0, 1)) if i % 2 else f"{draw.gauss(0, 50):.4f}" for i in range(28)]


def csv_lines(rows: Rows) -> Iterator[str]:
    return (",".join(row) + "\n" for row in rows)


def json_lines(rows: Rows) -> Iterator[str]:
    names = next(rows)
    forms = [f'"{name}":"{{}}"' if is_word(name) else f'"{name}":{{}}' for name in names]
    for row in rows:
        pairs = zip(names, forms, row, strict=True)
        members = (form.format(cell) if cell else f'"{name}":null' for name, form, cell in pairs)
        yield "{" + ",".join(members) + "}\n"


def is_word(name: str) -> bool:
    return name.startswith(("word", "id"))


def generate(rows: Shape, suffix: str, folder: Path, megabytes: int) -> Path:
    path = folder / f"{rows.__name__}-{megabytes}.{suffix}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished, left = path.with_suffix(".part"), megabytes * 10**6
        with unfinished.open("w") as file:
            for line in (csv_lines if suffix == "csv" else json_lines)(rows(random.Random(0))):
                left -= file.write(line)
                if left <= 0:
                    break
        unfinished.rename(path)
    return path


def write_xlsx(text: Path, path: Path) -> None:
    with text.open() as file, importlib.import_module("xlsxwriter").Workbook(path) as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(csv.reader(file)):
            sheet.write_row(i, 0, [int(cell) if cell.isdigit() else cell for cell in row])


def in_each_format(count: int, folder: Path) -> dict[str, Path]:
    """So many rows of the census. They are written once, and the workbook comes last."""
    suffixes = ["csv", "jsonl", "json", "zip", "tar.gz", "bz2", "xz", "hive", "xlsx"]
    paths = {suffix: folder / f"census-{count}-rows.{suffix}" for suffix in suffixes}
    if paths["xlsx"].exists():
        return paths
    folder.mkdir(parents=True, exist_ok=True)
    rows = list(itertools.islice(census(random.Random(0)), count + 1))
    header, *lines = csv_lines(iter(rows))
    text = "".join([header, *lines]).encode()
    paths["csv"].write_bytes(text)
    paths["jsonl"].write_text("".join(json_lines(iter(rows))))
    paths["json"].write_text(f"[{','.join(map(str.strip, json_lines(iter(rows))))}]")
    paths["bz2"].write_bytes(bz2.compress(text))
    paths["xz"].write_bytes(lzma.compress(text, preset=1))
    with zipfile.ZipFile(paths["zip"], "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", text)
    for first in range(0, count, 5000):
        part = paths["hive"] / f"part={first}" / "rows.csv"
        part.parent.mkdir(parents=True, exist_ok=True)
        part.write_text("".join([header, *lines[first : first + 5000]]))
    with tarfile.open(paths["tar.gz"], "w:gz", compresslevel=1) as tar:
        for part in sorted(paths["hive"].iterdir(), reverse=True):
            tar.add(part, part.name)
    write_xlsx(paths["csv"], paths["xlsx"])
    return paths


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 1020))


def ours(library: ctypes.CDLL, names: list[str], path: Path, threads: int) -> int:
    columns = [
        {"type": "hash", "key": name, "num_buckets": 8}
        if is_word(name)
        else {"type": "numeric", "key": name}
        for name in names
    ]
    library.ls_data_create.restype = library.ls_settings_create.restype = ctypes.c_void_p
    library.ls_report_number.restype = ctypes.c_double
    data = ctypes.c_void_p(library.ls_data_create())
    settings = ctypes.c_void_p(library.ls_settings_create())
    report, error = ctypes.c_void_p(), Error()
    library.ls_data_add_files(data, bytes(path))
    library.ls_settings_set(settings, b"threads", str(threads).encode())
    library.ls_settings_set(settings, b"linear_columns", json.dumps(columns).encode())
    if library.ls_data_inspect(data, settings, ctypes.byref(report), ctypes.byref(error)) != 0:
        raise SystemExit(error.message.decode())
    rows = int(library.ls_report_number(report, b"rows"))
    library.ls_report_destroy(report)
    library.ls_settings_destroy(settings)
    library.ls_data_destroy(data)
    return rows


def theirs(path: Path, threads: int, *, numbered: bool) -> int:
    importlib.import_module("pyarrow").set_cpu_count(threads)
    if path.suffix == ".jsonl":
        module = importlib.import_module("pyarrow.json")
        return int(module.read_json(path, module.ReadOptions(use_threads=threads > 1)).num_rows)
    module = importlib.import_module("pyarrow.csv")
    convert = module.ConvertOptions(auto_dict_encode=numbered, auto_dict_max_cardinality=2**30)
    read = module.ReadOptions(use_threads=threads > 1)
    return int(module.read_csv(path, read_options=read, convert_options=convert).num_rows)


def best_times(readers: list[Callable[[], int]], rounds: int, clock: Clock) -> list[float]:
    best, counts = [float("inf")] * len(readers), set()
    for _ in range(rounds):
        for i, reader in enumerate(readers):
            start = clock()
            counts.add(reader())
            best[i] = min(best[i], clock() - start)
    if len(counts) != 1:
        raise SystemExit(f"the readers disagree on the count of rows: {sorted(counts)}")
    return best


def cold_time(reader: Callable[[], int], clock: Clock) -> float:
    """Without pages that malloc has kept, which would favour whichever file fits in them."""
    ctypes.CDLL(None).malloc_trim(0)
    return best_times([reader], 1, clock)[0]


def compare(library: ctypes.CDLL, args: argparse.Namespace, clock: Clock) -> None:
    version = importlib.import_module("pyarrow").__version__
    print(f"{args.megabytes} MB a file, pyarrow {version}\n")
    print("| file | lockstep | pyarrow | our speed | pyarrow, numbering text | our speed |")
    print("|---|---|---|---|---|---|")
    for suffix, rows in itertools.product(args.formats, (census, clicks, floats)):
        path = generate(rows, suffix, args.folder, args.megabytes)
        names = next(rows(random.Random(0)))
        readers: list[Callable[[], int]] = [partial(ours, library, names, path, args.threads)]
        flags = (False, True) if suffix == "csv" else (False,)
        readers += [partial(theirs, path, args.threads, numbered=flag) for flag in flags]
        own, *peers = best_times(readers, args.rounds, clock)
        cells = [f"{peer:.2f} s | {peer / own:.2f}x" for peer in peers] + ["|"]
        print(f"| {rows.__name__}.{suffix} | {own:.2f} s | {' | '.join(cells[:2])} |", flush=True)


def scale(library: ctypes.CDLL, args: argparse.Namespace, clock: Clock) -> None:
    counts = args.scaling, 10 * args.scaling
    names = next(census(random.Random(0)))
    small, large = (in_each_format(count, args.folder) for count in counts)
    print(f"\n| format | {counts[0]:,} rows | {counts[1]:,} rows | ratio |\n|---|---|---|---|")
    for suffix in small:
        readers = [
            partial(ours, library, names, each[suffix], args.threads) for each in (small, large)
        ]
        turns = [[cold_time(one, clock) for one in readers] for _ in range(args.rounds)]
        short, long = map(min, zip(*turns, strict=True))
        print(f"| {suffix} | {short:.3f} s | {long:.3f} s | {long / short:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=ROOT / "build/liblockstep.so")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/load", help="keeps the files")
    parser.add_argument("--megabytes", type=int, default=200, help="of each file")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--formats", nargs="+", choices=["csv", "jsonl"], default=["csv", "jsonl"])
    parser.add_argument("--scaling", type=int, metavar="ROWS", help="such as 100000")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()

    library = ctypes.CDLL(str(args.library.resolve()))
    print(f"{args.threads} threads, {'CPU' if args.cpu_time else 'wall'} time")
    clock = time.process_time if args.cpu_time else time.perf_counter
    (scale if args.scaling else compare)(library, args, clock)


if __name__ == "__main__":
    main()
