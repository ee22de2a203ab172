"""Trains DCN-v2, DLRM, a convolutional network and an attention block beside JAX and PyTorch.

Our speed depends on the zeros in the data, so we train from fresh weights on real rows: Criteo's
sample and MovieLens from LOCKSTEP_TEST_DATA, and Fashion-MNIST. Ours is that of all the steps of a
run, and the peers keep their best pass. The programs take turns on two cores.
"""

import argparse
import csv
import gzip
import json
import os
import statistics
import sys
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from model_shapes import (
    BATCH,
    BOTTOM,
    CROSSES,
    FIELDS,
    HEADS,
    HISTORY,
    IDS,
    ITEM_WIDTH,
    ITEMS,
    NUMBERS,
    TOP,
    WIDTH,
)
from running import cpu_name, markdown, note, offline, output_of, python_of, two_cores

import lockstep
from lockstep import nn

HERE = Path(__file__).resolve().parent
IMAGES = Path("/usr/share/datasets/fashion-mnist")
PEERS = ["torch", "torch-compile", "jax"]
STEPS = {"dcn": 80, "dlrm": 160, "convolution": 100, "attention": 200}
Rows = dict[str, Any]  # x, ids and labels


def convolution(network: lockstep.Network) -> lockstep.Tensor:
    x = nn.reshape(network.features(), [28, 28, 1])
    for filters in (32, 64):
        x = nn.conv_2d(x, filters, 5, padding="same", name=f"conv_{filters}")
        x = nn.pool_2d(nn.relu(x), "max", 2)
    x = nn.dropout(nn.relu(nn.dense(nn.flatten(x), 1024, name="hidden")), 0.4)
    return nn.dense(x, 10, name="logits")


def attention(network: lockstep.Network) -> lockstep.Tensor:
    x, mask = network.sequence("c0", HISTORY)
    x = nn.position_embedding(x)
    x = x + nn.attention(nn.layer_norm(x, name="norm_1"), mask=mask, heads=HEADS)
    wide = nn.relu(nn.dense(nn.layer_norm(x, name="norm_2"), 4 * ITEM_WIDTH, name="up"))
    x = x + nn.dense(wide, ITEM_WIDTH, name="down")
    return nn.dense(nn.pool(x, "mean", mask), 1, name="logits")


def embedded(index: int, size: int, width: int) -> dict[str, Any]:
    ids = {"type": "identity", "key": f"c{index}", "num_buckets": size}
    return {"type": "embedding", "of": ids, "dimension": width}


ADAM = {"optimizer": "adam", "learning_rate": 0.001}
CLICKS = {
    "dnn_columns": [
        {"type": "numeric", "key": "x", "shape": NUMBERS},
        *(embedded(i, IDS, WIDTH) for i in range(FIELDS)),
    ],
    "hidden_units": TOP,
    "dropout": 0,
    "ensemble": 1,
    "optimizer": "adagrad",
    "learning_rate": 0.01,
}
CROSSED = {"model": "dcn", "cross_layers": CROSSES, "cross_structure": "stacked"}
OPTIONS: dict[str, dict[str, Any]] = {
    "dcn": CLICKS | CROSSED | {"cross_rank": 0},
    "dlrm": CLICKS | {"model": "dlrm", "bottom_units": BOTTOM[:-1]},
    "convolution": ADAM
    | {"model_fn": convolution, "dnn_columns": [{"type": "numeric", "key": "x", "shape": 784}]},
    "attention": ADAM | {"model_fn": attention, "dnn_columns": [embedded(0, ITEMS, ITEM_WIDTH)]},
}


def read_clicks(data: Path) -> Rows:
    with gzip.open(data / "criteo/train.tsv.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in csv.reader(file, delimiter="\t") if row[0] in ("0", "1")]
    x = np.array([[float(cell or 0) for cell in row[1 : 1 + NUMBERS]] for row in rows], np.float32)
    ids = [[zlib.crc32(cell.encode()) % IDS for cell in row[1 + NUMBERS :]] for row in rows]
    labels = [int(row[0]) for row in rows]
    return {"x": np.log1p(x.clip(0)), "ids": np.array(ids), "labels": np.array(labels)}


def read_images(_data: Path) -> Rows:
    def read(name: str, offset: int) -> Any:
        return np.frombuffer(gzip.decompress((IMAGES / name).read_bytes())[offset:], np.uint8)

    x = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) / np.float32(255)
    labels = read("t10k-labels-idx1-ubyte.gz", 8).astype(int)
    return {"x": x, "ids": np.zeros((len(x), 0), int), "labels": labels}


def read_histories(data: Path) -> Rows:
    """Full histories only, as padding would give us zeros to skip."""
    with gzip.open(data / "movielens/ratings.csv.gz", "rt", encoding="utf-8") as file:
        ratings = sorted(csv.DictReader(file), key=lambda row: int(row["timestamp"]))
    numbers: dict[str, int] = {}
    seen: dict[str, list[int]] = defaultdict(list)
    ids, labels = [], []
    for row in ratings:
        own = seen[row["userId"]]
        own.append(numbers.setdefault(row["movieId"], len(numbers)))
        if len(own) >= HISTORY:
            ids.append(own[-HISTORY:])
            labels.append(int(float(row["rating"]) >= 4))
    return {"x": np.zeros((len(ids), 0)), "ids": np.array(ids), "labels": np.array(labels)}


def read_rows(name: str, data: Path) -> Rows:
    """Shuffled, and repeated if there are too few for the peers."""
    rows = {"convolution": read_images, "attention": read_histories}.get(name, read_clicks)(data)
    order = np.random.default_rng(0).permutation(len(rows["labels"]))
    order = np.resize(order, max(len(order) // BATCH[name], 8) * BATCH[name])
    return {key: column[order] for key, column in rows.items()}


def our_rate(name: str, rows: Rows) -> float:
    table = {"y": rows["labels"]} | ({"x": rows["x"]} if rows["x"].size else {})
    lists = [rows["ids"]] if name == "attention" else rows["ids"].T
    table |= {f"c{i}": ids for i, ids in enumerate(lists)}
    task = "multiclass" if name == "convolution" else "binary"
    run = {"batch_size": BATCH[name], "steps": STEPS[name], "average_weights": False, "threads": 2}
    options: dict[str, Any] = OPTIONS[name] | run
    model = lockstep.train(table, label="y", task=task, quiet=True, **options)
    return float(model.report_["examples_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", help="the directory that has the Python package")
    parser.add_argument("--workloads", nargs="+", choices=list(BATCH), default=list(BATCH))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--peer-python", type=Path, help="one with torch, jax and optax")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", default="2", help="for which a peer repeats its passes")
    options = parser.parse_args()
    if "LOCKSTEP_TEST_DATA" not in os.environ:
        sys.exit("Set LOCKSTEP_TEST_DATA to a directory with criteo/ and movielens/.")
    os.sched_setaffinity(0, map(int, two_cores()))
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workloads:
            rows, path = read_rows(name, Path(os.environ["LOCKSTEP_TEST_DATA"])), f"{folder}/r.npz"
            np.savez(path, **rows)
            for _ in range(options.rounds):
                for peer in options.peers:
                    python = str(options.peer_python or python_of("torch"))
                    words = [python, "-B", f"{HERE}/model_peers.py", peer, name, path]
                    rates[peer, name].append(
                        json.loads(output_of(offline([*words, options.seconds])))
                    )
                rates["lockstep", name].append(our_rate(name, rows))
                note(
                    f"{name}: { ({k[0]: round(v[-1]) for k, v in rates.items() if k[1] == name}) }"
                )

    names = options.workloads
    lines = {
        who: [f"{max(rates[who, name]):,.0f}" for name in names]
        for who in [*options.peers, "lockstep"]
    }
    for title, of in (("best", max), ("median", statistics.median)) if options.peers else ():
        fastest = {name: max(of(rates[peer, name]) for peer in options.peers) for name in names}
        lines[f"ratio to the fastest peer, {title} round"] = [
            f"{of(rates['lockstep', name]) / fastest[name]:.2f}×" for name in names
        ]
    print(f"Examples per second on two cores of {cpu_name()}.\n")
    print(markdown(names, lines))


if __name__ == "__main__":
    main()
