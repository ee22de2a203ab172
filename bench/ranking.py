"""Compares the ranking losses with the pointwise one, and with LightGBM's lambdarank.

All are untuned, and have one thread. scikit-learn judges their scores for the test rows. The
`error` is the log loss or the RMSE, which shows whether the predictions keep their meaning.
"""

import argparse
import io
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics


class Problem(NamedTuple):
    """The label is `y`."""

    train: pd.DataFrame
    test: pd.DataFrame
    query: str
    categories: list[str]


class Scores(NamedTuple):
    values: np.ndarray
    seconds: float
    error: float = float("nan")


def searches(graded: bool, seed: int) -> Problem:
    """Lists of 20 results. As with real searches, some have far better results than others, and
    the columns tell only a part of that."""
    draw = np.random.default_rng(seed)
    queries, size, columns = 3000, 20, 12
    qid = np.repeat(np.arange(queries), size)
    x = draw.normal(size=(len(qid), columns))
    context = draw.normal(size=(queries, 4))[qid]
    hidden = np.tanh(x @ draw.normal(size=(columns, 8)) / 2) @ draw.normal(size=8)
    merit = hidden / hidden.std() + 0.7 * context[:, 0] * x[:, 0] + 0.5 * x[:, 1] * x[:, 2]
    ease = 1.5 * np.sin(2 * context[:, 1]) + context[:, 2] + 2 * draw.normal(size=queries)[qid]
    latent = merit + ease + draw.logistic(size=len(qid))
    rows = pd.DataFrame(np.hstack([x, context]).round(3)).add_prefix("x")
    rows["qid"], rows["y"] = qid, np.digitize(latent, [0, 2, 4, 6] if graded else [2])
    return Problem(rows[qid < queries // 3], rows[qid >= queries // 3], "qid", [])


def movielens(path: Path) -> Problem:
    """Each user's latest fifth is the test. A rating of 4 or more is a like."""
    rows = pd.read_csv(path).sort_values("timestamp", kind="stable")
    rows["y"] = (rows.rating >= 4).astype(int)
    late = rows.groupby("userId").timestamp.rank(method="first", pct=True) > 0.8
    rows = rows[["userId", "movieId", "y"]]
    return Problem(rows[~late], rows[late], "userId", ["userId", "movieId"])


def run_lockstep(command: str, problem: Problem, options: list[str]) -> Scores:
    with tempfile.TemporaryDirectory() as directory:

        def run(*arguments: str) -> str:
            words = [command, *arguments, "--threads", "1"]
            return subprocess.check_output(words, cwd=directory, text=True)

        problem.train.to_csv(f"{directory}/train.csv", index=False)
        problem.test.to_csv(f"{directory}/test.csv", index=False)
        task = "binary" if problem.train.y.nunique() == 2 else "regression"
        job = f"train.csv --label y --task {task} --query {problem.query} --eval test.csv"
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        found = json.loads(run("train", *job.split(), *options, "--quiet", "--json"))["eval"]
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        scores = pd.read_csv(io.StringIO(run("predict", "model", "test.csv", "--quiet")))
    return Scores(scores.iloc[:, -1].to_numpy(), seconds, found.get("rmse", found["loss"]))


def run_lightgbm(problem: Problem) -> Scores:
    """It stops early by the NDCG of a tenth of the queries, or of a fifth of each user's rows."""
    rows = problem.train.sort_values(problem.query, kind="stable")
    inputs = [c for c in rows if c != "y" and (c != problem.query or problem.categories)]
    by_row = np.random.default_rng(0).random(len(rows)) < 0.2
    held = by_row if problem.categories else rows[problem.query] % 10 == 0
    grades = np.unique(rows.y)

    def dataset(part: pd.DataFrame) -> lightgbm.Dataset:
        sizes = part.groupby(problem.query).size()
        labels = np.searchsorted(grades, part.y)
        return lightgbm.Dataset(
            part[inputs], labels, group=sizes, categorical_feature=problem.categories
        )

    options = {"objective": "lambdarank", "label_gain": list(grades), "eval_at": [10]}
    start = time.process_time()
    model = lightgbm.train(
        options | {"num_threads": 1, "verbose": -1},
        dataset(rows[~held]),
        1000,
        [dataset(rows[held])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    seconds = time.process_time() - start
    return Scores(np.asarray(model.predict(problem.test[inputs], num_threads=1)), seconds)


def ndcg(problem: Problem, scores: np.ndarray) -> float:
    """Short lists are filled up with rows that are not relevant, and come last."""
    rows = problem.test.assign(score=scores, place=problem.test.groupby(problem.query).cumcount())
    labels = rows.pivot(index=problem.query, columns="place", values="y").fillna(0)
    scored = rows.pivot(index=problem.query, columns="place", values="score").fillna(-1e9)
    relevant = labels.sum(axis=1) > 0
    return float(metrics.ndcg_score(labels[relevant], scored[relevant], k=10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", default="build/lockstep", type=Path)
    parser.add_argument("--ratings", type=Path, help="ratings.csv of MovieLens' ml-latest-small")
    parser.add_argument("--seed", default=1, type=int, help="of the generated searches")
    arguments = parser.parse_args()
    problems = {
        "searches, clicks": searches(False, arguments.seed),
        "searches, grades": searches(True, arguments.seed),
    }
    if arguments.ratings:
        problems["MovieLens, likes"] = movielens(arguments.ratings)
    print("| data | loss | NDCG at 10 | error | seconds |\n|---|---|---:|---:|---:|")
    command = str(arguments.lockstep.absolute())
    for name, problem in problems.items():
        for loss in ["pointwise", "pairwise", "listwise", "lambdarank"]:
            options = [] if loss == "pointwise" else ["--loss", loss]
            ours = loss != "lambdarank"
            found = run_lockstep(command, problem, options) if ours else run_lightgbm(problem)
            error = f"{found.error:.4f}" if ours else ""
            figures = f"{ndcg(problem, found.values):.4f} | {error} | {found.seconds:.1f}"
            print(f"| {name} | {loss} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
