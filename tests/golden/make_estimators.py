"""Writes estimators/: small checkpoints from TensorFlow 2.15, each with its job file, its logits
on rows.csv, and those after one more step on these rows. Usage: make_estimators.py DIR [CASE...]
"""

import csv
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

v1, fc, keras = tf.compat.v1, tf.feature_column, tf.keras.optimizers.legacy
ROWS = 24
INPUTS = {"x": "float", "city": "string", "home": "string", "tags": "string_list"}
INPUTS |= {"shares": "float_list", "usér id": "int64"}


def make_rows():
    draw = random.Random(1)
    cities = ["Oslo", "Cairo", "Lima", "Pune", "Kyiv"]
    for _ in range(ROWS):
        x = round(draw.gauss(0, 1), 2)
        yield {
            "x": x,
            "city": draw.choice(cities),
            "home": draw.choice(cities),
            "tags": draw.sample("abcdef", 2),
            "shares": [round(draw.uniform(0.1, 2), 2) for _ in range(2)],
            "usér id": draw.randrange(50),
            "w": draw.choice([0.5, 1.0, 2.0]),
            "two": int(x + draw.gauss(0, 1) > 0),
            "three": draw.randrange(3),
            "amount": round(x + draw.gauss(0, 1), 2),
        }


def input_for(label):
    def input_fn():
        rows = list(make_rows())
        arrays = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        arrays = {k: a.astype("f4") if a.dtype == "f8" else a for k, a in arrays.items()}
        return tf.data.Dataset.from_tensors((arrays, arrays[label])).repeat()

    return input_fn


def hashed(key, dtype="string"):
    return {"type": "hash", "key": key, "num_buckets": 7, "dtype": dtype}


def embedded(of, **more):
    return {"type": "embedding", "of": of, "dimension": 2, **more}


X = {"type": "numeric", "key": "x"}
WEIGHTED = {"type": "weighted", "of": hashed("tags"), "weight_feature_key": "shares"}
SHARED = {"type": "shared_embedding", "of": [hashed("home"), hashed("city")], "dimension": 2}
CROSS = {"type": "crossed", "keys": ["city", "usér id"], "num_buckets": 13}
DEEP = [X, embedded(hashed("city")), embedded(WEIGHTED, combiner="sqrtn")]
WIDE = [X, WEIGHTED, CROSS, hashed("usér id", "int64")]


def columns(described, api):
    result = []
    for each in described:
        kind, of = each["type"], each.get("of", [])
        inner = columns(of if isinstance(of, list) else [of], api)
        if kind == "numeric":
            result.append(fc.numeric_column(each["key"]))
        elif kind == "hash":
            dtype = tf.as_dtype(each["dtype"])
            result.append(fc.categorical_column_with_hash_bucket(each["key"], 7, dtype))
        elif kind == "crossed":
            result.append(fc.crossed_column(each["keys"], each["num_buckets"]))
        elif kind == "weighted":
            result.append(fc.weighted_categorical_column(*inner, each["weight_feature_key"]))
        elif kind == "embedding":
            result.append(fc.embedding_column(*inner, 2, each.get("combiner", "mean")))
        else:
            share = (
                v1.feature_column.shared_embedding_columns if api is v1 else fc.shared_embeddings
            )
            result += share(inner, 2)
    return result


def dnn(api, optimizer=None, deep=DEEP, **more):
    more |= {"optimizer": optimizer} if optimizer else {}
    return api, "DNNClassifier", {"label": "two", "dnn_columns": deep}, more


def linear(api, optimizer=None, **more):
    more |= {"optimizer": optimizer} if optimizer else {}
    return api, "LinearClassifier", {"label": "two", "linear_columns": WIDE}, more


def combined(api, **more):
    job = {"label": "two", "dnn_columns": DEEP, "linear_columns": WIDE}
    return api, "DNNLinearCombinedClassifier", job, more


def changed(case, kind=None, **keys):
    return case[0], kind or case[1], case[2] | keys, case[3]


def shards():
    return v1.fixed_size_partitioner(3)


# The job says only what the checkpoint cannot.
CASES = {
    "v2_linear": changed(linear(tf, n_classes=3, weight_column="w"), label="three", weight="w"),
    "v1_linear": changed(linear(v1, n_classes=3, partitioner=shards()), label="three"),
    "v2_batch_norm_adam": dnn(tf, lambda: keras.Adam(0.02, beta_1=0.8), batch_norm=True),
    "v1_batch_norm": dnn(v1, batch_norm=True),
    "v2_shared": dnn(tf, deep=[X, SHARED]),
    "v1_shared": dnn(v1, deep=[X, SHARED], input_layer_partitioner=shards()),
    "v2_combined": combined(tf),
    "v1_combined": combined(v1),
    "v2_combined_adam": combined(
        tf,
        dnn_optimizer=lambda: keras.Adam(0.02),
        linear_optimizer=lambda: keras.Adam(0.05),
    ),
    "v2_combined_sgd": combined(
        tf,
        dnn_optimizer=lambda: keras.SGD(0.02, 0.5),
        linear_optimizer=lambda: keras.SGD(0.05),
    ),
    "v2_ftrl": linear(tf, lambda: keras.Ftrl(0.3, -0.4, 0.2, 0.01, 0.02, beta=0.1)),
    "v2_amsgrad": dnn(tf, lambda: keras.Adam(0.02, amsgrad=True)),
    "v2_rmsprop": dnn(tf, lambda: keras.RMSprop(0.02, 0.8)),
    "v2_rmsprop_centered": dnn(tf, lambda: keras.RMSprop(0.02, 0.8, 0.5, centered=True)),
    "v1_adam": dnn(v1, "Adam"),
    "v1_rmsprop": dnn(v1, "RMSProp"),
    "v1_sgd": dnn(v1, "SGD"),
    "v1_momentum": changed(
        dnn(v1, lambda: v1.train.MomentumOptimizer(0.01, 0.5)), learning_rate=0.01, momentum=0.5
    ),
    "v1_ftrl": linear(v1, lambda: v1.train.FtrlOptimizer(0.15, -0.5, 0.1, 0.25, 3.0)),
    "v1_proximal": dnn(v1, lambda: v1.train.ProximalAdagradOptimizer(0.1)),
    "v1_rmsprop_centered": changed(
        dnn(v1, lambda: v1.train.RMSPropOptimizer(0.05, momentum=0.5, centered=True)), momentum=0.5
    ),
    "v2_regressor": changed(dnn(tf, "Adagrad"), "DNNRegressor", label="amount", task="regression"),
}


def logits(estimator, input_fn):
    key = "logits" if "Classifier" in type(estimator).__name__ else "predictions"
    return next(estimator.predict(input_fn, [key], yield_single_examples=False))[key].tolist()


def write_case(out, api, kind, job, more):
    halves = {
        half: job[f"{half}_columns"] for half in ("dnn", "linear") if f"{half}_columns" in job
    }
    with tf.Graph().as_default():
        for half, described in halves.items():
            prefix = f"{half}_" if len(halves) == 2 else ""
            more = more | {f"{prefix}feature_columns": columns(described, api)}
            more |= {f"{prefix}hidden_units": [4, 3]} if half == "dnn" else {}
    input_fn = input_for(job["label"])
    out.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # Each device writes a data file of its own.
        config = tf.estimator.RunConfig(
            scratch,
            tf_random_seed=1,
            session_config=v1.ConfigProto(device_count={"CPU": 2}),
            device_fn=lambda op: "/cpu:1" if op.name == "dnn/logits/kernel" else op.device,
        )
        estimator = getattr(api.estimator, kind)(config=config, **more).train(input_fn, steps=5)
        for part in ("index", "data-*"):
            for path in Path(scratch).glob(f"model.ckpt-5.{part}"):
                shutil.copy(path, out)
        before = logits(estimator, input_fn)
        after = logits(estimator.train(input_fn, steps=1), input_fn)
    unseen = {"activation": "relu"} if "dnn" in halves else {}
    unseen |= {"sparse_combiner": "sum"} if "linear" in halves else {}
    (out / "job.json").write_text(json.dumps(job | {"inputs": INPUTS} | unseen) + "\n")
    (out / "logits.json").write_text(json.dumps({"before": before, "after": after}) + "\n")


def main():
    out = Path(sys.argv[1])
    out.mkdir(exist_ok=True)
    with open(out / "rows.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(next(make_rows()))
        for row in make_rows():
            writer.writerow("|".join(map(str, v)) if type(v) is list else v for v in row.values())
    for name in sys.argv[2:] or CASES:
        write_case(out / name, *CASES[name])


if __name__ == "__main__":
    main()
