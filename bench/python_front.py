"""Times the Python package beside the command, the C API, LightGBM, CatBoost and SHAP.

The programs take turns, and each figure is a median. It needs adult/train.csv.gz and
adult/test.csv.gz in $LOCKSTEP_TEST_DATA, and the packages of python-requirements.txt.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import shap
from running import cpu_name, markdown, output_of

import lockstep

LABEL = "income"
SIZES = (100, 10_000, 1_000_000)
MATRIX = (1_000_000, 40)
EXPLAINED_ROWS, BACKGROUND_ROWS = 100, 100


def in_turns(
    calls: Mapping[str, Callable[[], object]], rounds: int, repeats: int = 1
) -> dict[str, float]:
    """The median seconds of each."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            times[name].append((time.perf_counter() - start) / repeats)
    return {name: statistics.median(each) for name, each in times.items()}


def part_fit(args: argparse.Namespace, work: Path) -> None:
    """The command reads plain CSV, and `fit` also ranks the columns."""
    with gzip.open(args.data / "adult/train.csv.gz") as packed:
        (work / "train.csv").write_bytes(packed.read())
    frame = pd.read_csv(work / "train.csv")
    X, y, model = frame.drop(columns=LABEL), frame[LABEL], lockstep.Classifier(folds=1, quiet=True)

    def command() -> None:
        shutil.rmtree(work / "m", ignore_errors=True)
        train = [args.build / "lockstep", "train", work / "train.csv", "--label", LABEL]
        train += ["--folds", "1"]
        output_of([*map(str, train), "--model-dir", str(work / "m"), "--quiet"])

    times = in_turns({"command": command, "fit": lambda: model.fit(X, y)}, args.rounds)
    if model.weights_digest_ != lockstep.load(work / "m").weights_digest_:
        sys.exit("fit and the command gave different weights")
    print(
        f"Training on Adult: the command {times['command']:.3f} s, fit {times['fit']:.3f} s, "
        f"ratio {times['fit'] / times['command']:.3f}\n"
    )


def resident(key: str) -> int:
    found = re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def growth_in_fit(kind: str) -> int:
    X: Any = np.random.default_rng(0).random(MATRIX)
    y = X[:, 0] + X[:, 1]
    if kind != "NumPy":
        X = pd.DataFrame(X).rename(columns=str)
    if kind == "Polars":
        X = pl.from_pandas(X)
    model = lockstep.Regressor(steps=10, numeric_encoding="standard")
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident("VmRSS")
    model.fit(X, y)
    return resident("VmHWM") - before


def part_memory(args: argparse.Namespace, work: Path) -> None:
    rows, columns = MATRIX
    frame, encoded = rows * columns * 8, rows * (columns + 1) * 4
    print(f"A frame of {frame >> 20} MiB, whose encoded rows take {encoded >> 20} MiB\n")
    table = {}
    for kind in ("NumPy", "pandas", "Polars"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            growth = pool.apply(growth_in_fit, [kind])
        table[kind] = [f"{growth >> 20}", f"{(growth - encoded) / frame:.2f}"]
    print(markdown(["peak growth in fit, MiB", "beyond the encoded rows, in frames"], table), "\n")


def time_in_c(args: argparse.Namespace, model: Path, rows: list[dict[str, Any]]) -> float:
    types = ["text" if isinstance(cell, str) else "number" for cell in rows[0].values()]
    lines = [list(rows[0]), types, *(map(str, row.values()) for row in rows)]
    text = "".join("\t".join(line) + "\n" for line in lines)
    command = [str(args.build / "bench_serve"), str(model), "0.3"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return float(statistics.median(json.loads(done.stdout)["microseconds"])) / 1e6


def part_predict(args: argparse.Namespace, work: Path) -> None:
    """Each has its default model. For one row, the peers get the form that is fastest for them."""
    frame = pd.read_csv(args.data / "adult/train.csv.gz")
    X, y = frame.drop(columns=LABEL), frame[LABEL]
    words = [name for name in X if X[name].dtype.kind not in "if"]
    X = X.astype(dict.fromkeys(words, "category"))
    ours = lockstep.Classifier(folds=1, quiet=True).fit(X, y)
    light = lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
    cat = catboost.CatBoostClassifier(cat_features=words, verbose=0, allow_writing_files=False)
    cat.fit(X, y)

    rows = X[:100].to_dict("records")
    coded = X[:100].assign(**{name: X[name].cat.codes for name in words}).to_numpy(float)
    forms: dict[str, tuple[Callable[[Any], object], list[Any]]] = {
        "lockstep": (ours.model_.predict, rows),
        "LightGBM": (partial(light.booster_.predict, num_threads=1), list(coded[:, None])),
        "CatBoost": (partial(cat.predict_proba, thread_count=1), [[*r.values()] for r in rows]),
    }
    passes = {name: partial(lambda f, each: [*map(f, each)], *form) for name, form in forms.items()}
    times = {"1": {name: each / len(rows) for name, each in in_turns(passes, 30).items()}}
    ours.save(work / "model.safetensors")
    in_c = time_in_c(args, work / "model.safetensors", rows)
    print(f"One row through the C API: {in_c * 1e3:.4f} ms\n")

    models = {"lockstep": ours, "LightGBM": light, "CatBoost": cat}
    for size in SIZES:
        sample = X.sample(size, replace=True, random_state=0)
        calls = {name: partial(model.predict_proba, sample) for name, model in models.items()}
        times[f"{size:,}"] = in_turns(calls, min(args.rounds, 3), max(2000 // size, 1))
    table = {name: [f"{each[name] * 1e3:.4g}" for each in times.values()] for name in models}
    table["our speed against the faster"] = [
        f"{min(each['LightGBM'], each['CatBoost']) / each['lockstep']:.2f}×"
        for each in times.values()
    ]
    print("Milliseconds to score so many rows\n\n" + markdown(list(times), table), "\n")


def agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    by_row = ours.corrwith(theirs, axis=1)
    return [
        f"{ours.abs().mean().corr(theirs.abs().mean(), method='spearman'):.3f}",
        f"{by_row.median():.3f}",
        f"{by_row.min():.3f}",
        f"{(ours.abs().idxmax(axis=1) == theirs.abs().idxmax(axis=1)).mean():.0%}",
        f"{(ours - theirs).abs().mean(axis=None) / theirs.abs().mean(axis=None):.0%}",
    ]


def part_explain(args: argparse.Namespace, work: Path) -> None:
    """SHAP's permutation explainer calls our model, with its defaults and real training rows as
    its background. A second run with other such rows shows how well it agrees with itself."""
    frame = pd.read_csv(args.data / "adult/train.csv.gz")
    model = lockstep.train(frame, label=LABEL, quiet=True)
    X = frame.drop(columns=LABEL)
    types = {name: X[name].astype("category").dtype for name in X if X[name].dtype.kind not in "if"}
    test = pd.read_csv(args.data / "adult/test.csv.gz")[X.columns]
    rows = test.sample(EXPLAINED_ROWS, random_state=0).reset_index(drop=True)

    def coded(table: pd.DataFrame) -> Any:
        codes = {name: table[name].astype(kind).cat.codes for name, kind in types.items()}
        return table.assign(**codes).to_numpy(float)

    def logits(matrix: Any) -> Any:
        columns = dict(zip(X.columns, matrix.T, strict=True))
        for name, kind in types.items():
            columns[name] = pd.Categorical.from_codes(columns[name].astype(int), dtype=kind)
        return model.predict(pd.DataFrame(columns), logits=True, quiet=True)["logit"].to_numpy()

    def by_shap(seed: int) -> tuple[pd.DataFrame, float]:
        background = coded(X.sample(BACKGROUND_ROWS, random_state=seed))
        explainer = shap.PermutationExplainer(logits, background, seed=seed)
        explainer(coded(rows[:1]))  # Numba compiles
        start = time.perf_counter()
        values = explainer(coded(rows), silent=True).values
        return pd.DataFrame(values, columns=X.columns), time.perf_counter() - start

    explain = partial(model.predict, rows, explain=True, quiet=True)
    ours = explain()[[f"contribution_{name}" for name in X]].set_axis(X.columns, axis=1)
    seconds = in_turns({"ours": explain}, args.rounds)["ours"]
    # SHAP's batches repeat a row's values, which looks like drift.
    with warnings.catch_warnings(action="ignore", category=lockstep.LockstepWarning):
        (theirs, first), (again, second) = by_shap(0), by_shap(1)
    each = 1e3 / len(rows)
    print(
        f"Explaining a row: {seconds * each:.3f} ms, and SHAP {min(first, second) * each:.1f} ms, "
        f"ratio {min(first, second) / seconds:.0f}\n"
    )
    titles = ["rank correlation", "median row", "worst row", "same top column", "difference"]
    table = {"lockstep": agreement(ours, theirs), "SHAP again": agreement(again, theirs)}
    print(markdown(titles, table), "\n")


def part_import(args: argparse.Namespace, work: Path) -> None:
    # With compiled files, as an installed package has them.
    command = [
        "env",
        "-u",
        "PYTHONDONTWRITEBYTECODE",
        f"PYTHONPYCACHEPREFIX={work}",
        sys.executable,
        "-c",
    ]
    calls = {
        name: partial(output_of, [*command, f"import {name}"]) for name in ("numpy", "lockstep")
    }
    times = in_turns(calls, 3 * args.rounds)
    more = times["lockstep"] - times["numpy"]
    print(f"import lockstep takes {more * 1e3:.0f} ms more than NumPy\n")


def main() -> None:
    parts = {
        "fit": part_fit,
        "memory": part_memory,
        "predict": part_predict,
        "explain": part_explain,
        "import": part_import,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR")
    parser.add_argument("--data", type=Path, default=os.environ.get("LOCKSTEP_TEST_DATA"))
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=7, help="turns for each (default: 7)")
    args = parser.parse_args()
    if not args.data:
        parser.error("name the data's directory with --data or LOCKSTEP_TEST_DATA")
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} threads\n")
    for name in args.parts:
        with tempfile.TemporaryDirectory(prefix="lockstep-") as work:
            parts[name](args, Path(work))


if __name__ == "__main__":
    main()
