"""Times each command and each front on a small and a large table, and prints one Markdown table.

Beside each stand release 0.1 and, where there is one, the fastest peer for the work. The programs
take turns. A command is timed from start to exit, and a peer without Python's start or imports.
Both releases score the same model, which is 0.1's.
"""

import argparse
import ctypes
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import polars as pl
from running import cpu_name, markdown, note, output_of, release_build
from sklearn.metrics import log_loss, roc_auc_score
from tables import KINDS, LABEL, table

import lockstep

Call = Callable[[], object]
ROWS_IN_A_CALL = 500


class Work(NamedTuple):
    name: str
    ours: Call
    released: Call | None = None
    peer: tuple[str, Call] | None = None
    repeats: int = 1


class Boosting:
    """LightGBM with its defaults, stopped early on a tenth of the rows, and fed by Polars."""

    def __init__(self) -> None:
        self.booster: Any = None
        self.words: dict[str, Any] = {}

    def matrix(self, rows: Any) -> Any:
        codes = (pl.col(n).cast(kind, strict=False).to_physical() for n, kind in self.words.items())
        return rows.drop(LABEL).with_columns(codes).cast(pl.Float32).to_numpy()

    def fit(self, rows: Any) -> None:
        texts = [name for name, kind in rows.schema.items() if kind == pl.String]
        self.words = {name: pl.Enum(rows[name].unique()) for name in texts}
        X, y, cut = self.matrix(rows), rows[LABEL].to_numpy(), len(rows) // 10
        places = [rows.columns.index(name) for name in texts]
        training = lightgbm.Dataset(X[cut:], y[cut:], categorical_feature=places)
        self.booster = lightgbm.train(
            {"objective": "binary", "verbose": -1, "early_stopping_rounds": 10},
            training,
            num_boost_round=10_000,
            valid_sets=[training.create_valid(X[:cut], y[:cut])],
        )

    def predict(self, rows: Any) -> Any:
        return self.booster.predict(self.matrix(rows))

    def evaluate(self, rows: Any) -> float:
        scores = self.predict(rows)
        log_loss(rows[LABEL], scores)
        return float(roc_auc_score(rows[LABEL], scores))


def scorer_in_c(library: Path, model: Path, rows: Any) -> Call:
    """One ls_model_predict on columns that are already in an ls_data."""
    c, pointer, size = ctypes.CDLL(str(library)), ctypes.c_void_p, ctypes.c_size_t
    c.ls_data_create.restype = pointer
    loaded, data, result = pointer(), pointer(c.ls_data_create()), pointer()
    if c.ls_model_load(bytes(model), None, ctypes.byref(loaded), None):
        raise SystemExit(f"{library} cannot load {model}")
    for column in rows.drop(LABEL):
        is_text = column.dtype == pl.String
        kind: Any = ctypes.c_char_p if is_text else ctypes.c_double
        cells = (kind * len(rows))(*(cell.encode() if is_text else cell for cell in column))
        add = c.ls_data_add_text if is_text else c.ls_data_add_doubles
        add(data, column.name.encode(), cells, size(len(rows)), size(1))

    def call() -> None:
        if c.ls_model_predict(loaded, data, ctypes.byref(result), None):
            raise SystemExit(f"{library} cannot score the rows")
        c.ls_predictions_destroy(result)

    return call


def list_work(args: argparse.Namespace, rows: int, scores: dict[str, float]) -> Iterator[Work]:
    """In the working directory. Later work uses the models that earlier work has made."""
    train = pl.from_pandas(table(args.kind, rows, 1)).cast({pl.Categorical: pl.String})
    test = pl.from_pandas(table(args.kind, max(rows // 5, 1000), 2)).cast(
        {pl.Categorical: pl.String}
    )
    train.write_csv("train.csv")
    test.write_csv("test.csv")
    builds, light = {"ours": args.build, "released": args.release}, Boosting()

    def run(who: str, words: str) -> str:
        # Release 0.1 has no --overwrite, and would resume.
        if words.startswith(("train", "launch")):
            output_of(["rm", "-rf", words.split()[-1].format(who=who)])
        program = str(builds[who] / "lockstep")
        # It has no folds either.
        one_fold = ["--folds", "1"] if who == "ours" and words.startswith("train") else []
        return output_of([program, *words.format(who=who, program=program).split(), *one_fold])

    def command(name: str, words: str, peer: tuple[str, Call] | None = None) -> Work:
        return Work(name, partial(run, "ours", words), partial(run, "released", words), peer)

    def predict_file() -> None:
        pl.DataFrame({"score": light.predict(pl.read_csv("test.csv"))}).write_csv("light.csv")

    peer = "LightGBM"
    yield command(
        "`train`",
        f"train train.csv --label {LABEL} --quiet --model-dir {{who}}",
        (peer, lambda: light.fit(pl.read_csv("train.csv"))),
    )
    for who in builds:
        scores[who] = json.loads(run(who, "evaluate {who} test.csv --json"))["auc"]
    scores[peer] = light.evaluate(test)
    yield Work(
        "Python `fit`",
        lambda: lockstep.Classifier(folds=1, quiet=True).fit(train.drop(LABEL), train[LABEL]),
        peer=(peer, partial(light.fit, train)),
    )
    yield command(
        "`launch`, 2 workers, 200 steps",
        f"launch --workers 2 -- {{program}} train test.csv --label {LABEL} --steps 200 "
        "--threads 1 --model-dir launched",
    )
    yield command(
        "`inspect DATA`",
        "inspect train.csv",
        ("Polars", lambda: pl.read_csv("train.csv").describe()),
    )
    yield command("`inspect MODEL`", "inspect released")
    yield command(
        "`evaluate`",
        "evaluate released test.csv",
        (peer, lambda: light.evaluate(pl.read_csv("test.csv"))),
    )
    yield command("`evaluate --importance`", "evaluate released test.csv --importance")
    yield command("`predict`", "predict released test.csv --output {who}.csv", (peer, predict_file))
    yield command("`export`", "export released --output {who}.safetensors")
    yield command("`export` as ONNX", "export released --output {who}.onnx")

    model, few = lockstep.load("released"), test[:ROWS_IN_A_CALL]
    yield Work(
        "Python `predict`",
        partial(model.predict, test, quiet=True),
        peer=(peer, partial(light.predict, test)),
    )
    for name, part in ((f"C, {ROWS_IN_A_CALL} rows", few), ("C, one row", few[:1])):
        ours, released = (
            scorer_in_c(build / "liblockstep.so", Path("released"), part)
            for build in builds.values()
        )
        coded = np.ascontiguousarray(light.matrix(part))
        threads = 1 if len(part) == 1 else 0
        theirs = partial(light.booster.predict, coded, num_threads=threads)
        yield Work(name, ours, released, (peer, theirs), repeats=50)


def measure(work: Work, seconds: float) -> list[float | None]:
    """The median of each, over at least one round, and more until the time is spent."""
    calls = [work.ours, work.released, work.peer[1] if work.peer else None]
    times: list[list[float]] = [[] for _ in calls]
    end = time.monotonic() + seconds
    while not times[0] or time.monotonic() < end:
        for call, taken in zip(calls, times, strict=True):
            if call:
                start = time.perf_counter()
                for _ in range(work.repeats):
                    call()
                taken.append((time.perf_counter() - start) / work.repeats)
    return [statistics.median(taken) if taken else None for taken in times]


def cells_of(work: Work, seconds: float) -> list[str]:
    ours, released, peer = measure(work, seconds)
    assert ours
    shown = f"{ours:.3g} s" if ours >= 0.1 else f"{ours * 1e3:.3g} ms"
    beside = f"{peer / ours:.2f}× {work.peer[0]}" if peer and work.peer else ""
    return [shown, f"{released / ours:.2f}×" if released else "", beside]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR")
    parser.add_argument("--kind", choices=KINDS, default="customers", help="of table")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--seconds", type=float, default=2, help="for each cell (default: 2)")
    parser.add_argument("--only-train", action="store_true", help="stop after the first row")
    args = parser.parse_args()
    args.build, args.release = args.build.resolve(), release_build()

    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} threads, the table '{args.kind}'\n")
    lines: dict[str, list[str]] = {}
    for rows in args.rows:
        scores: dict[str, float] = {}
        with tempfile.TemporaryDirectory(prefix="lockstep-") as folder:
            os.chdir(folder)
            for work in list_work(args, rows, scores):
                if args.only_train and scores:
                    break
                lines.setdefault(work.name, []).extend(cells_of(work, args.seconds))
                note(f"{work.name}: {lines[work.name][-3:]}")
        print(
            f"Test AUC after {rows:,} rows:", *(f"{who} {auc:.4f}" for who, auc in scores.items())
        )
    header = [
        title for n in args.rows for title in (f"{n:,} rows", "against 0.1", "against a peer")
    ]
    print("\n" + markdown(header, lines))


if __name__ == "__main__":
    main()
