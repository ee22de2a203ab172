"""Seeded tables of 26 columns and a label, of two kinds that stop training in different ways."""

from typing import Any

import numpy as np
import pandas as pd

LABEL = "label"
ID_COUNTS = (3, 7, 12, 25, 60, 150, 400, 1000, 3000, 8000, 20_000, 50_000, 100_000)


def customers(rows: int, seed: int) -> tuple[dict[str, Any], Any]:
    """Half numbers and half ids, whose embeddings overfit soon after the first epoch."""
    truth, draw = np.random.default_rng(0), np.random.default_rng(seed)
    x = draw.normal(size=(13, rows))
    logit = 0.6 * x[0] + 0.5 * np.sin(2 * x[1]) + 0.5 * x[2] * x[3] + 0.4 * np.abs(x[4]) - 1.2
    columns = {f"n{i}": (np.exp(each) if i % 3 == 2 else each).round(3) for i, each in enumerate(x)}
    for i, count in enumerate(ID_COUNTS):
        ids = (count ** draw.random(rows)).astype(int)
        effect = truth.normal(size=(2, count + 1))[:, ids]
        logit += 0.4 * effect[0] + 0.15 * effect[1] * x[i]
        columns[f"c{i}"] = pd.Categorical.from_codes(ids, [f"v{n}" for n in range(count + 1)])
    return columns, logit


def sensors(rows: int, seed: int) -> tuple[dict[str, Any], Any]:
    """Numbers through a random network, which a model goes on learning for many epochs."""
    truth, draw = np.random.default_rng(0), np.random.default_rng(seed)
    x = draw.normal(size=(rows, 26)).astype(np.float32)
    hidden = np.tanh(x @ truth.normal(0, 0.35, (26, 48)).astype(np.float32))
    hidden = np.abs(hidden @ truth.normal(0, 0.25, (48, 24)).astype(np.float32)) - 1
    logit = hidden @ truth.normal(0, 0.6, 24)
    return {f"n{i}": x[:, i].astype(float).round(3) for i in range(26)}, logit


KINDS = {"customers": customers, "sensors": sensors}


def table(kind: str, rows: int, seed: int) -> Any:
    columns, logit = KINDS[kind](rows, seed)
    label = np.random.default_rng([seed, 1]).logistic(size=rows) < logit
    return pd.DataFrame(columns | {LABEL: label.astype(int)})
