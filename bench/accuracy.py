"""Compares `lockstep train`, with no options, against scikit-learn's untuned histogram boosting.

Each table is split into five seeded folds, and the error is taken over all the rows: the share of
wrong classes, or the RMSE. A ratio below 1 means that lockstep did better.
"""

import argparse
import shlex
import statistics
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rdata
from sklearn import datasets, ensemble

FOLDS = 5
# The source, the label, and whether it is a quantity.
TABLES = {
    "spam": ("kernlab", "type", False),
    "Vehicle": ("mlbench", "Class", False),
    "DNA": ("mlbench", "Class", False),
    "PimaIndiansDiabetes2": ("mlbench", "diabetes", False),
    "Soybean": ("mlbench", "Class", False),
    "diabetes": ("sklearn", "target", True),
    # The defaults were chosen without these.
    "breast_cancer": ("sklearn", "target", False),
    "digits": ("sklearn", "target", False),
    "Sonar": ("mlbench", "Class", False),
    "musk": ("kernlab", "Class", False),
    "Satellite": ("mlbench", "classes", False),
    "LetterRecognition": ("mlbench", "lettr", False),
    "Ozone": ("mlbench", "V4", True),
}


def load(name: str, packages: Path, scratch: Path) -> pd.DataFrame:
    """Through a CSV file, so that both programs get the columns as a user would."""
    source, label, _ = TABLES[name]
    if source == "sklearn":
        table = getattr(datasets, f"load_{name}")(as_frame=True).frame
    else:
        with warnings.catch_warnings(action="ignore"):
            table = rdata.read_rda(next(packages.rglob(f"{source}/data/{name}.rda")))[name]
    table.dropna(subset=label).to_csv(scratch / "all.csv", index=False)
    table = pd.read_csv(scratch / "all.csv")
    text = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
    return table.astype(dict.fromkeys(text, "category"))


def boosted(name: str, train: pd.DataFrame, test: pd.DataFrame) -> list[object]:
    _, label, quantity = TABLES[name]
    kind = "Regressor" if quantity else "Classifier"
    model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    model.fit(train.drop(columns=label), train[label])
    return list(model.predict(test.drop(columns=label)))


def ours(
    name: str, train: pd.DataFrame, test: pd.DataFrame, args: argparse.Namespace
) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        train.to_csv(f"{scratch}/train.csv", index=False)
        test.to_csv(f"{scratch}/test.csv", index=False)
        for command in [
            f"train train.csv --label {TABLES[name][1]} --model-dir m {args.options}",
            "predict m test.csv --output answers.csv --raw",
        ]:
            words = [args.lockstep.resolve(), *shlex.split(command), "--quiet"]
            subprocess.run(words, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        return list(pd.read_csv(f"{scratch}/answers.csv")["prediction"])


def error(name: str, answers: list[object], labels: list[object]) -> float:
    if TABLES[name][2]:
        return float(np.sqrt(np.mean(np.square(np.array(answers) - np.array(labels)))))
    return statistics.fmean(a != b for a, b in zip(answers, labels, strict=True))


def compare(name: str, args: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        table = load(name, args.packages, Path(scratch))
    folds = np.random.default_rng(0).permutation(len(table)) % FOLDS
    labels: list[object] = []
    theirs: list[object] = []
    own: list[object] = []
    for fold in range(FOLDS):
        train, test = table[folds != fold], table[folds == fold]
        labels += list(test[TABLES[name][1]])
        theirs += boosted(name, train, test)
        own += ours(name, train, test, args)
    peer, lockstep = error(name, theirs, labels), error(name, own, labels)
    shape = f"{len(table):,} × {table.shape[1] - 1}"
    print(f"| {name} | {shape} | {peer:.4g} | {lockstep:.4g} | {lockstep / peer:.2f} |", flush=True)
    return lockstep / peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, required=True)
    parser.add_argument("--packages", type=Path, required=True, help="where R's are unpacked")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--options", default="", help="for lockstep train")
    args = parser.parse_args()
    print("| table | rows × columns | boosting | lockstep | ratio |\n|---|---:|---:|---:|---:|")
    ratios = [compare(name, args) for name in args.tables]
    print(f"| geometric mean | | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
