"""Compares the AUC of the click models, the DNN and LightGBM, all untuned and on one thread.

$LOCKSTEP_TEST_DATA must hold movielens/, criteo/ and adult/. Each figure is a mean over the seeds.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import lightgbm
import pandas as pd
from sklearn import metrics

LABEL = "clicked"
MODELS = ["--model dnn", "--model dcn", "--model dlrm"]
LIGHTGBM = {"learning_rate": 0.05, "n_jobs": 1, "verbose": -1}

Split = tuple[pd.DataFrame, pd.DataFrame]


class Task(NamedTuple):
    load: Callable[[Path], Split]
    split: Callable[[pd.DataFrame, float], Split]  # holds out a share of the training rows


def last_rows(rows: pd.DataFrame, share: float) -> Split:
    end = round(len(rows) * (1 - share))
    return rows[:end], rows[end:]


def each_users_last_rows(rows: pd.DataFrame, share: float) -> Split:
    held = rows.groupby("userId")["timestamp"].rank(method="first", pct=True) > 1 - share
    return rows[~held], rows[held]


def ratings(data: Path) -> pd.DataFrame:
    """In the order of time. The file lists a user's ratings of one second by the film's id."""
    rows = pd.read_csv(data / "movielens/ratings_genres.csv.gz").sample(frac=1, random_state=0)
    rows[LABEL] = (rows.pop("rating") >= 4).astype(int)
    return rows.sort_values("timestamp", kind="stable")


def with_histories(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the last 50 films that the user had liked by then."""
    liked: dict[int, list[str]] = defaultdict(list)
    cells = []
    for user, film, clicked in zip(rows["userId"], rows["movieId"], rows[LABEL], strict=True):
        cells.append("|".join(liked[user][-50:]))
        if clicked:
            liked[user].append(str(film))
    return rows.assign(liked=cells)


def criteo(data: Path) -> Split:
    names = [LABEL, *(f"i{i}" for i in range(13)), *(f"c{i}" for i in range(26))]
    train, *others = (
        pd.read_csv(data / "criteo" / name, sep="\t", names=names)
        for name in ("train.tsv.gz", "dev.tsv", "test.tsv")
    )
    return train, pd.concat(others, ignore_index=True)


def adult(data: Path) -> Split:
    parts = [pd.read_csv(data / f"adult/{name}.csv.gz") for name in ("train", "test")]
    for rows in parts:
        rows[LABEL] = (rows.pop("income") == ">50K").astype(int)
    return parts[0], parts[1]


TASKS = {
    "movielens": Task(lambda data: last_rows(ratings(data), 0.2), last_rows),
    "movielens-by-user": Task(
        lambda data: each_users_last_rows(ratings(data), 0.2), each_users_last_rows
    ),
    "movielens-histories": Task(
        lambda data: last_rows(with_histories(ratings(data)), 0.2), last_rows
    ),
    "criteo": Task(criteo, last_rows),
    "adult": Task(adult, last_rows),
}


def for_trees(rows: pd.DataFrame) -> pd.DataFrame:
    x = rows.drop(columns=[LABEL, "liked"], errors="ignore")
    if "genres" in x:
        genres = x.pop("genres").str.get_dummies()
        x = x.astype({"userId": str, "movieId": str}).join(genres.add_prefix("is "))
    return x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))


def run_lightgbm(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """Stops early on a tenth of the training rows, and then grows as many trees on all of them."""
    start = time.process_time()
    train = train.reset_index(drop=True)
    x, y = for_trees(pd.concat([train, test], ignore_index=True)), train[LABEL]
    kept, held = (rows.index for rows in task.split(train, 0.1))
    stopped = lightgbm.LGBMClassifier(n_estimators=5000, **LIGHTGBM).fit(
        x.loc[kept],
        y[kept],
        eval_set=[(x.loc[held], y[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    model = lightgbm.LGBMClassifier(n_estimators=stopped.best_iteration_, **LIGHTGBM)
    scores = model.fit(x[: len(train)], y).predict_proba(x[len(train) :])[:, 1]
    return metrics.roc_auc_score(test[LABEL], scores), time.process_time() - start


def run_lockstep(program: Path, options: str, directory: str) -> tuple[float, float]:
    command = f"train train.csv --label {LABEL} --eval test.csv --threads 1 --overwrite {options}"
    start = sum(os.times()[2:4])
    done = subprocess.run(
        [program.resolve(), *shlex.split(command), "--json", "--quiet"],
        cwd=directory,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)["eval"]["auc"], sum(os.times()[2:4]) - start


def show(name: str, model: str, results: list[tuple[float, float]]) -> None:
    aucs, seconds = zip(*results, strict=True)
    spread = f"{min(aucs):.4f} to {max(aucs):.4f}" if len(aucs) > 1 else ""
    cells = [name, model, f"{statistics.mean(aucs):.4f}", spread, f"{statistics.mean(seconds):.1f}"]
    print("|", " | ".join(cells), "|", flush=True)


def compare(name: str, args: argparse.Namespace) -> None:
    task = TASKS[name]
    train, test = task.load(Path(os.environ["LOCKSTEP_TEST_DATA"]))
    if args.develop:
        train, test = task.split(train, 0.2)
    attended = [f"{each} --history liked=movieId" for each in MODELS if "liked" in train]
    with tempfile.TemporaryDirectory() as scratch:
        train.to_csv(f"{scratch}/train.csv", index=False)
        test.to_csv(f"{scratch}/test.csv", index=False)
        for model in args.models or [*MODELS, *attended, "LightGBM"]:
            if model == "LightGBM":
                show(name, model, [run_lightgbm(task, train, test)])
                continue
            runs = [f"{model} --seed {seed}" for seed in range(args.seeds)]
            show(name, f"`{model}`", [run_lockstep(args.lockstep, run, scratch) for run in runs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", help="options for lockstep train, or LightGBM")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--develop", action="store_true", help="test on a fifth of the training rows, for tuning"
    )
    args = parser.parse_args()
    args.lockstep = args.build / "lockstep"
    print("| data | model | AUC | over the seeds | CPU seconds |\n|---|---|---:|---:|---:|")
    for name in args.tasks:
        compare(name, args)


if __name__ == "__main__":
    main()
