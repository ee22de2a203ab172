"""A small transformer that predicts the next movie that a user rates, from those before it.

usage: transformer.py RATINGS.csv[.gz] [OPTION=VALUE]...

The ratings are MovieLens', from https://grouplens.org/datasets/movielens/. Each user's latest tenth
is the test, and the score is how often the movie is among the ten most likely.
"""

import csv
import gzip
import sys
from collections import Counter, defaultdict

import numpy as np

import lockstep
from lockstep import nn

MOVIES, LENGTH, WIDTH = 1000, 20, 64
HISTORY = {"type": "identity", "key": "history", "num_buckets": MOVIES, "separator": "|"}
OPTIONS = {
    "dnn_columns": [{"type": "embedding", "of": HISTORY, "dimension": WIDTH}],
    "task": "multiclass",
    "optimizer": "adam",
    "learning_rate": 0.002,
}


def transformer(network: lockstep.Network) -> lockstep.Tensor:
    x, mask = network.sequence("history", LENGTH)
    x = nn.dropout(nn.position_embedding(x), 0.2)
    for depth in range(2):
        with network.scope(f"block_{depth}"):
            seen = nn.attention(nn.layer_norm(x, name="norm_1"), mask=mask, heads=4, name="self")
            x = x + nn.dropout(seen, 0.2)
            wide = nn.relu(nn.dense(nn.layer_norm(x, name="norm_2"), 2 * WIDTH, name="up"))
            x = x + nn.dropout(nn.dense(wide, WIDTH, name="down"), 0.2)
    latest = nn.layer_norm(x[:, 0], name="norm")
    return nn.dense(nn.dropout(latest, 0.2), network.logit_count, name="logits")


def read_histories(path: str) -> list[list[int]]:
    """Each user's movies in order, numbered by popularity. The rarest are left out."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        ratings = sorted(csv.DictReader(file), key=lambda row: int(row["timestamp"]))
    common = Counter(row["movieId"] for row in ratings).most_common(MOVIES)
    numbers = {movie: number for number, (movie, _) in enumerate(common)}
    histories = defaultdict(list)
    for row in ratings:
        if row["movieId"] in numbers:
            histories[row["userId"]].append(numbers[row["movieId"]])
    return list(histories.values())


def main(path: str, *settings: str) -> None:
    train: list[dict[str, object]] = []
    test: list[dict[str, object]] = []
    for movies in read_histories(path):
        for place, movie in enumerate(movies):
            # The newest comes first, so that a position always means the same age.
            history = "|".join(map(str, reversed(movies[max(place - LENGTH, 0) : place])))
            rows = train if place < 0.9 * len(movies) else test
            rows.append({"history": history, "next": movie})
    options = OPTIONS | dict(setting.split("=", 1) for setting in settings)
    model = lockstep.Classifier(model_fn=transformer, **options)
    model.fit([{"history": row["history"]} for row in train], [row["next"] for row in train])

    chances = model.predict_proba([{"history": row["history"]} for row in test])
    likely = model.classes_[np.argsort(-chances)[:, :10]]
    wanted = np.array([row["next"] for row in test])
    print(f"hit rate {(likely == wanted[:, None]).any(1).mean():.4f}")
    print(f"by popularity {(wanted < 10).mean():.4f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
