"""usage: serve_peers.py PEER DIR SECONDS

Times another runtime on the rows that serve.py left in DIR, and prints JSON as bench_serve does.
Each has one thread, gets its arrays ready made, and computes only the probabilities. Never slow a
peer down; speed one up if you see how.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

# One for each row. Each gives a list that starts with the probabilities.
Calls = list[Callable[[], Any]]


def onnx_runtime(work: Path, job: dict[str, Any], empty: bool = False) -> Calls:
    """An empty model with the same inputs measures what the call from Python costs."""
    import onnx
    import onnxruntime

    model = onnx.load(work / "model.onnx")
    names = [port.name for port in model.graph.input]
    model = onnx.utils.Extractor(model).extract_model(names, ["probabilities"])
    if empty:
        del model.graph.node[:], model.graph.initializer[:], model.graph.value_info[:]
        zeros = onnx.numpy_helper.from_array(np.zeros((1, 2), np.float32))
        model.graph.node.append(
            onnx.helper.make_node("Constant", [], ["probabilities"], value=zeros)
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_free_dimension_override_by_name("batch", 1)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    types = {p.name: object if "string" in p.type else np.float64 for p in session.get_inputs()}
    feeds = [{key: np.array([[row[key]]], types[key]) for key in names} for row in job["rows"]]
    return [partial(session.run, ["probabilities"], feed) for feed in feeds]


def feature_column(tf: Any, column: dict[str, Any]) -> Any:
    if column["type"] == "numeric":
        mean, scale, clip = column["mean"], 1 / column["deviation"], column["clip"]
        return tf.feature_column.numeric_column(
            column["key"], normalizer_fn=lambda x: tf.clip_by_value((x - mean) * scale, -clip, clip)
        )
    words = column["of"]
    ids = tf.feature_column.categorical_column_with_vocabulary_list(
        words["key"], words["vocabulary"], num_oov_buckets=words["num_oov_buckets"]
    )
    return tf.feature_column.embedding_column(ids, column["dimension"])


def estimator(work: Path, job: dict[str, Any]) -> Calls:
    """Takes raw tensors, which spares it parsing tf.Example, through a session's leanest call."""
    import tensorflow as tf

    v1 = tf.compat.v1
    numbers = {column["key"] for column in job["columns"] if column["type"] == "numeric"}
    types = {key: np.float32 if key in numbers else object for key in job["rows"][0]}
    rows = [{key: np.array([[row[key]]], types[key]) for key in types} for row in job["rows"]]

    def receive() -> Any:
        inputs = {
            key: v1.placeholder(tf.float32 if key in numbers else tf.string, [1, 1])
            for key in types
        }
        return tf.estimator.export.ServingInputReceiver(inputs, inputs)

    if not (work / "saved").exists():
        columns = [feature_column(tf, column) for column in job["columns"]]
        model = tf.estimator.DNNClassifier(
            job["settings"]["hidden_units"], columns, str(work / "estimator")
        )
        model.train(lambda: tf.data.Dataset.from_tensors((rows[0], [0])), steps=1)
        model.export_saved_model(str(work / "saved"), receive)

    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    session = v1.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        saved = v1.saved_model.load(session, ["serve"], str(next((work / "saved").iterdir())))
    signature = saved.signature_def["predict"]
    from tensorflow.core.protobuf.config_pb2 import CallableOptions

    call = session._make_callable_from_options(
        CallableOptions(
            feed=[signature.inputs[key].name for key in types],
            fetch=[signature.outputs["probabilities"].name],
        )
    )
    return [partial(call, *row.values()) for row in rows]


def main(peer: str, work: Path, seconds: float) -> None:
    peers: dict[str, Callable[[Path, dict[str, Any]], Calls]] = {
        "onnxruntime": onnx_runtime,
        "onnxruntime-call": partial(onnx_runtime, empty=True),
        "estimator": estimator,
    }
    calls = peers[peer](work, json.loads((work / "job.json").read_text()))
    scores = [float(call()[0][0, 0]) for call in calls]
    passes: list[float] = []
    end = time.perf_counter() + seconds
    while not passes or time.perf_counter() < end:
        start = time.perf_counter()
        for call in calls:
            call()
        passes.append((time.perf_counter() - start) / len(calls) * 1e6)
    print(json.dumps({"microseconds": passes, "scores": scores}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
