"""Writes graphs/: small model directories from TensorFlow 2.15, each with graph.pbtxt, a
checkpoint and its .meta file, and a SavedModel. Each is one archive, with TensorFlow's own outputs
on rows.csv in its outputs.json. Usage: make_graphs.py DIR [CASE...]
"""

import contextlib
import csv
import json
import math
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from make_estimators import fc, keras, make_rows, shards, v1

E = tf.estimator
WORDS = "Oslo\nLima\nCairo\nKyiv\n"


def rows():
    for i, row in enumerate(make_rows()):
        row["uid"] = row.pop("usér id")
        row["n_1"] = float(i % 7)
        row["gap"] = math.nan if i % 3 == 0 else float(i)
        row["kind"], row["answer"] = "cab"[row["three"]], ["yes", "no"][row["two"]]
        yield row


def arrays():
    table = {key: np.array([row[key] for row in rows()]) for key in next(rows())}
    return {key: a.astype("f4") if a.dtype == "f8" else a for key, a in table.items()}


def example(row):
    made = tf.train.Example()
    for key, cell in row.items():
        values, feature = cell if type(cell) is list else [cell], made.features.feature
        if type(values[0]) is str:
            feature[key].bytes_list.value.extend(value.encode() for value in values)
        elif type(values[0]) is int:
            feature[key].int64_list.value.extend(values)
        elif not math.isnan(values[0]):
            feature[key].float_list.value.extend(values)
    return made.SerializeToString()


def number(key, normalizer=None, **more):
    return fc.numeric_column(key, normalizer_fn=normalizer, **more)


def hashed(key, dtype=tf.string):
    return fc.categorical_column_with_hash_bucket(key, 7, dtype)


def every_column(api):
    buckets = fc.bucketized_column(number("amount"), [-1, 0.1, 0.7])
    city = fc.categorical_column_with_vocabulary_list("city", ["Oslo", "Pune", "Lima", "Århus"])
    spare = fc.categorical_column_with_vocabulary_list("city", ["Pune", "Oslo"], num_oov_buckets=2)
    home = fc.categorical_column_with_vocabulary_file("home", "words.txt", 3, default_value=1)
    uid = fc.categorical_column_with_identity("uid", 30, default_value=2)
    two = fc.categorical_column_with_vocabulary_list("two", [1, 5], num_oov_buckets=3)
    tags = fc.weighted_categorical_column(hashed("tags"), "shares")
    cross = fc.crossed_column(["uid", buckets, "home", city], 11, hash_key=77)
    x = number("x", lambda x: tf.math.log1p(tf.abs(x)) / 2)
    deep = [x, buckets, number("n_1", lambda n: (n - 3) / 2)]
    deep += [fc.embedding_column(spare, 2, max_norm=0.7, trainable=False)]
    deep += [fc.indicator_column(each) for each in (home, two, tags)]
    deep += [fc.embedding_column(uid, 2, "sum"), fc.embedding_column(tags, 2, "sqrtn")]
    wide = [x, buckets, city, tags, cross, hashed("uid", tf.int64)]
    wide += [fc.categorical_column_with_identity("two", 2), fc.embedding_column(hashed("home"), 2)]
    if api is v1:
        pair = [hashed("home"), hashed("city")]
        deep += v1.feature_column.shared_embedding_columns(pair, 2, combiner="sum")
    return {"dnn_feature_columns": deep, "linear_feature_columns": wide}


def combined(api, **more):
    return api.estimator.DNNLinearCombinedClassifier, every_column(api) | more


def dnn(kind, *columns, **more):
    return kind, {"feature_columns": columns or [number("x")], "hidden_units": [3], **more}


def bent_columns():
    def filled(x):
        return tf.where(tf.math.is_nan(x), tf.zeros_like(x), x)

    return [
        fc.bucketized_column(number("gap", lambda x: tf.math.log1p(filled(x))), [1, 2, 3]),
        number("shares", lambda x: (x - [1.0, 0.5]) / [0.5, 2.0], shape=2),
        fc.bucketized_column(number("shares", shape=2), [1]),
        number("x", lambda x: 1 - 2 / (tf.clip_by_value(x * x, 0.2, np.inf) + 1)),
        number(
            "uid", lambda n: tf.math.log(tf.cast(n // 4 + 1, "float32")) / tf.math.log(10.0)
        )._replace(dtype=tf.int64),
        number("amount", lambda x: tf.sqrt(tf.nn.relu(-x)) ** 3),
    ]


def parsed_columns():
    gap = number("gap", tf.math.log1p, default_value=0.0)
    cross = fc.crossed_column(["tags", fc.bucketized_column(gap, [1, 2]), "city"], 13)
    return [gap, fc.bucketized_column(gap, [1, 2]), fc.indicator_column(cross)]


def frozen_tables():
    own = [fc.embedding_column(hashed(key), 2, trainable=key == "city") for key in ("city", "home")]
    return own + fc.shared_embeddings([hashed("home"), hashed("tags")], 2, trainable=False)


def mirrored_tables():
    tags = fc.weighted_categorical_column(hashed("tags"), "shares")
    return [fc.embedding_column(hashed("city"), 2), fc.embedding_column(tags, 2, "sqrtn")]


def listed_home():
    return fc.indicator_column(fc.categorical_column_with_vocabulary_file("home", "words.txt"))


def heads():
    return E.MultiHead(
        [
            E.BinaryClassHead(name="answer", label_vocabulary=["yes", "no"]),
            E.PoissonRegressionHead(name="n_1"),
            E.RegressionHead(2, name="shares"),
            E.MultiLabelHead(6, name="tags", label_vocabulary=list("fedcba")),
            E.MultiClassHead(3, name="three"),
        ]
    )


# Each has its label, and makes an estimator's class and arguments.
CASES = {
    "v2_columns": (
        "kind",
        lambda: combined(
            tf,
            dnn_hidden_units=[4, 3],
            dnn_activation_fn=tf.tanh,
            dnn_optimizer=lambda: keras.SGD(0.05, 0.5, nesterov=True),
            linear_sparse_combiner="mean",
            n_classes=3,
            label_vocabulary=["c", "a", "b"],
            loss_reduction=tf.losses.Reduction.SUM,
        ),
    ),
    "v1_columns": (
        "answer",
        lambda: combined(
            v1,
            dnn_hidden_units=[4],
            dnn_activation_fn=tf.sigmoid,
            dnn_optimizer=lambda: v1.train.AdamOptimizer(0.02, 0.7, 0.9, 0.01),
            linear_sparse_combiner="sqrtn",
            label_vocabulary=["yes", "no"],
            batch_norm=True,
            input_layer_partitioner=shards(),
        ),
    ),
    "normalizers": ("w", lambda: dnn(E.DNNRegressor, *bent_columns(), activation_fn=tf.nn.gelu)),
    "examples": ("two", lambda: dnn(v1.estimator.DNNClassifier, *parsed_columns())),
    "shared": ("two", lambda: dnn(E.DNNClassifier, *frozen_tables(), optimizer="SGD")),
    "dropout": ("two", lambda: dnn(E.DNNClassifier, listed_home(), dropout=0.1, weight_column="w")),
    "heads": (
        None,
        lambda: (E.LinearEstimator, {"head": heads(), "feature_columns": [number("x")]}),
    ),
    "mirrored": ("two", lambda: dnn(E.DNNClassifier, *mirrored_tables())),
    "elu": ("two", lambda: dnn(E.DNNClassifier, activation_fn=tf.nn.elu)),
    "sine": ("two", lambda: dnn(E.DNNClassifier, number("x", tf.sin))),
}


def specs_for(arguments):
    columns = [c for key, each in arguments.items() if key.endswith("columns") for c in each]
    specs = {}
    for column in columns:
        if "_X_" not in column.name and "gap" not in column.name:
            old = not hasattr(column, "parse_example_spec")
            specs |= column._parse_example_spec if old else column.parse_example_spec
    if any("gap" in column.name for column in columns):
        specs["gap"] = tf.io.FixedLenFeature([1], tf.float32, 0.0)
    if any("_X_" in column.name for column in columns):
        specs |= {key: tf.io.VarLenFeature(tf.string) for key in ("city", "tags")}
    return specs


def input_for(name, label, specs):
    def labelled(features):
        if label:
            return features, features[label]
        labels = {key: features[key] for key in ("answer", "n_1", "shares", "three")}
        return features, labels | {"tags": tf.sparse.from_dense(features["tags"])}

    def parse(examples):
        return tf.io.parse_example(examples, specs | {label: tf.io.FixedLenFeature([], tf.int64)})

    def input_fn():
        if name == "examples":
            data = tf.data.Dataset.from_tensors([example(row) for row in rows()]).map(parse)
        else:
            data = tf.data.Dataset.from_tensors(arrays())
        return data.map(labelled).repeat()

    return input_fn


def logits_among(outputs):
    """A regression has only its predictions."""
    names = {key if type(key) is str else "/".join(key): value for key, value in outputs.items()}
    keys = [key for key in ("logits", "predictions") if key in names][:1] or [
        f"{head}/{'predictions' if head == 'shares' else 'logits'}"
        for head in ("answer", "n_1", "shares", "tags", "three")
    ]
    return np.hstack([names[key] for key in keys]).tolist()


def served(path):
    with v1.Session(graph=tf.Graph()) as session:
        signature = v1.saved_model.load(session, ["serve"], path).signature_def["predict"]
        feed = {signature.inputs["examples"].name: [example(row) for row in rows()]}
        return session.run({key: each.name for key, each in signature.outputs.items()}, feed)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def write_case(archive, name, label, make):
    Path("words.txt").write_text(WORDS)
    with tf.Graph().as_default():
        kind, arguments = make()
    specs = specs_for(arguments)
    input_fn = input_for(name, label, specs)
    strategy = None
    if name == "mirrored":
        reduction = tf.distribute.ReductionToOneDevice()
        strategy = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"], reduction)
    config = E.RunConfig(".", tf_random_seed=1, train_distribute=strategy)
    estimator = kind(config=config, **arguments)

    def logits():
        return logits_among(next(estimator.predict(input_fn, yield_single_examples=False)))

    estimator.train(input_fn, steps=5)
    serving = E.export.build_parsing_serving_input_receiver_fn(specs)
    export = estimator.export_saved_model("export", serving, as_text=name == "dropout")
    outputs = {"label": label, "before": logits(), "served": logits_among(served(export.decode()))}
    with tarfile.open(archive, "w:xz") as out:
        out.add(export.decode(), "export/1700000000", filter=anonymous)
        for path in ["graph.pbtxt", "words.txt", *sorted(Path().glob("model.ckpt-5.*"))]:
            out.add(path, filter=anonymous)
        estimator.train(input_fn, steps=1)
        Path("outputs.json").write_text(json.dumps(outputs | {"after": logits()}))
        out.add("outputs.json", filter=anonymous)


def main():
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    out = Path(sys.argv[1]).resolve()
    out.mkdir(exist_ok=True)
    with open(out / "rows.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(next(rows()))
        for row in rows():
            cells = ("|".join(map(str, v)) if type(v) is list else str(v) for v in row.values())
            writer.writerow("" if cell == "nan" else cell for cell in cells)
    for name in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_case(out / f"{name}.tar.xz", name, *CASES[name])


if __name__ == "__main__":
    main()
