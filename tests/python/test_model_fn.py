"""Models that are written in Python."""

import copy
import json
import math
import os
import pickle
import re
import sys
import traceback
from pathlib import Path

import harness
import numpy as np
import serving
import support
from support import records, split

import lockstep
from cluster import ClusterCase
from lockstep import nn

ITEMS = {"type": "identity", "key": "items", "num_buckets": 7, "separator": "|"}
COLUMNS = [
    {"type": "numeric", "key": "v", "shape": 24, "separator": "|"},
    {"type": "embedding", "of": ITEMS, "dimension": 2},
]
V = np.random.default_rng(1).normal(size=(6, 24)).astype(np.float32).round(2)
LISTS = [[1, 2, 2, 6, 0], [3], [], [5, 4], [0, 0, 1], [6]]
ROWS = [
    {"v": "|".join(map(str, v)), "items": "|".join(map(str, items)), "y": ["no", "yes"][i % 2]}
    for i, (v, items) in enumerate(zip(V, LISTS, strict=True))
]

# Each is computed both from a tensor and from an array, of the shape (batch, 4, 6).
EXPRESSIONS = """
    x + 1; 2 - x; x * x[:, :1]; 3 / (x * x + 1); -x; x / 4; x ** 3; np.float32(2) * x
    x > 0.5; 0.5 > x; x >= x[:, 1:2]; x <= x[..., :1]; x == x[:, :1]; x != x[:, :1]
    x[:, 1]; x[:, -1, 2:]; x[..., 3]; x[:, 1:-1, :4]; x[:, None, 2]; x[:, 0, :, None]; x[:, 0, 0]
    x[..., :4] @ x
"""


def softmax(x, mask=1):
    shares = np.exp(x) * mask
    return shares / np.maximum(shares.sum(-1, keepdims=True), 1e-30)


def attend(q, k, v, mask):
    """With two heads, and causal."""
    q, k, v = (each.reshape(6, 4, 2, 3).swapaxes(1, 2) for each in (q, k, v))
    shares = softmax(q @ k.swapaxes(2, 3) / 3**0.5, mask[:, None, None] * np.tri(4))
    return (shares @ v).swapaxes(1, 2).reshape(6, 4, 6)


def windows(x, size, stride):
    """Of [batch, height, width, channels], each with its channels last."""
    view = np.lib.stride_tricks.sliding_window_view(x, size, (1, 2))[:, ::stride, ::stride]
    return np.moveaxis(view, 3, -1)


def layers_of(network, x):
    ids, image = network.ids("items"), nn.reshape(x, [3, -1, 2])
    table, mask = network.table("table", ids.count, 2), x[..., 0] > -0.5
    matrix = network.variable("matrix", (6, 2), "uniform", 1)
    with network.scope("twice", shared=True):
        twice = nn.dense(nn.dense(x, 6), 6)
    history, present = network.sequence("items", 3)
    network.set_feature("items", nn.pool(history, "max", present))
    columns = network.feature_columns()
    assert [(each.key, each.is_embedding) for each in columns] == [("items", True), ("v", False)]
    return {
        "feature": network.feature(columns[0].name),
        "functions": nn.sqrt(nn.exp(x)) + nn.log(nn.sigmoid(x)) * nn.tanh(x) - nn.relu(x),
        "gelu": nn.gelu(nn.stop_gradient(nn.dropout(x, 0.5))),
        "select": nn.select(x > 0, nn.log(x), -1),
        "axes": nn.concat([nn.transpose(image, 1, 3), nn.transpose(image, 3, 1)], axis=2),
        "triangle": nn.lower_triangle(x @ nn.transpose(x)),
        "sums": nn.sum_columns(x @ matrix + nn.sum_rows(matrix)),
        "vector": x * network.variable("vector", 6, "filled", 2, trainable=False),
        "pool": nn.pool(x, "sum", mask),
        "pool_1d": nn.pool_1d(x, "mean", 2),
        "pool_2d": nn.pool_2d(image, "max", (1, 2), 2),
        "conv_1d": nn.conv_1d(x, 2, 3, padding="same", name="line"),
        "conv_2d": nn.conv_2d(image, 3, (1, 2), 2, name="plane"),
        "combine": nn.combine(table, ids, "sqrtn", max_norm=0.5),
        "embedding": nn.embedding(ids, 2, name="bag"),
        "indicator": nn.indicator(ids),
        "sequence": nn.sequence(table, ids, 3),
        "places": nn.concat([nn.sequence_mask(table, ids, 3), nn.id_values(ids, 3)]),
        "softmax": nn.softmax(x, x > -1) + nn.log_sum_exp(x) + nn.sigmoid_loss(x, 1),
        "attend": nn.attend(x, x + 1, -x, mask, heads=2, causal=True),
        "attention": nn.attention(x, mask=mask, heads=2, causal=True, name="self"),
        "norms": nn.batch_norm(nn.layer_norm(x, name="layer"), 0.5, name="batch"),
        "positions": nn.position_embedding(x, name="places"),
        "twice": twice,
    }


def layers_by_numpy(model, x):
    def dense(name, x):
        return x @ model.variable(f"{name}/kernel") + model.variable(f"{name}/bias")

    image, mask = x.reshape(6, 3, 4, 2), x[..., 0] > -0.5
    table, matrix = model.variable("table"), model.variable("matrix")
    counts = np.array([np.bincount(np.array(each, int), minlength=7) for each in LISTS])
    lengths = np.maximum(counts.sum(1, keepdims=True), 1)
    last = np.array([(each[-3:] + [-1] * 3)[:3] for each in LISTS])
    cut = table * np.minimum(1, 0.5 / np.linalg.norm(table, axis=1, keepdims=True))
    padded = np.pad(x, [(0, 0), (1, 1), (0, 0)])[:, None]
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    normal = normal * model.variable("layer/gamma") + model.variable("layer/beta")
    gamma, beta, mean, variance = (
        model.variable(f"batch/{name}")
        for name in ("gamma", "beta", "moving_mean", "moving_variance")
    )
    projected = (dense(f"self/{name}", x) for name in ("query", "key", "value"))
    (places,) = (v["name"] for v in model.inspect()["variables"] if v["name"].startswith("places/"))
    own = model.variable("items_embedding/embedding_weights")
    return {
        "feature": np.array([own[each[-3:]].max(0) if each else [0, 0] for each in LISTS]),
        "functions": np.exp(x / 2) - np.log1p(np.exp(-x)) * np.tanh(x) - np.maximum(x, 0),
        "gelu": x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
        "select": np.where(x > 0, np.log(np.abs(x) + 1e-30), -1),
        "axes": np.concatenate([image.swapaxes(1, 3)] * 2, 2),
        "triangle": (x @ x.swapaxes(1, 2))[:, np.tri(4, k=-1, dtype=bool)],
        "sums": (x @ matrix + matrix.sum(0)).sum(-1, keepdims=True),
        "vector": x * 2,
        "pool": (x * mask[..., None]).sum(1),
        "pool_1d": x.reshape(6, 2, 2, 6).mean(2),
        "pool_2d": windows(image, (1, 2), 2).max((3, 4)),
        "conv_1d": dense("line", windows(padded, (1, 3), 1).reshape(6, 4, -1)),
        "conv_2d": dense("plane", windows(image, (1, 2), 2).reshape(6, 2, 2, -1)),
        "combine": counts @ cut / np.sqrt(lengths),
        "embedding": counts @ model.variable("bag/embedding_weights") / lengths,
        "indicator": counts,
        "sequence": table[last] * (last >= 0)[..., None],
        "places": np.concatenate([last >= 0, last], 1),
        "softmax": softmax(x, x > -1)
        + np.log(np.exp(x).sum(-1, keepdims=True))
        + np.log1p(np.exp(-x)),
        "attend": attend(x, x + 1, -x, mask),
        "attention": dense("self/output", attend(*projected, mask)),
        "norms": (normal - mean) / np.sqrt(variance + 1e-3) * gamma + beta,
        "positions": x + model.variable(places).reshape(4, 6),
        "twice": dense("twice", dense("twice", x)),
    }


def expressions_of(x):
    texts = re.split(r"\s*[;\n]\s*", EXPRESSIONS.strip())
    return {text: eval(text, {"x": x, "np": np}) for text in texts}


SHAPES = {}


def everything(network):
    x = nn.reshape(network.feature("v"), [4, 6])
    parts = expressions_of(x) | layers_of(network, x)
    SHAPES.update((name, part.shape) for name, part in parts.items())
    network.add_output("all", nn.concat(nn.flatten(part) for part in parts.values()))
    return nn.dense(network.features(), network.logit_count)


def small(network):
    x = nn.dropout(nn.relu(nn.dense(network.features(), 9, name="hidden")), 0.1)
    network.add_summary("hidden", x)
    network.add_output("classes", x[:, :2])
    return nn.dense(x, network.logit_count, name="last")


def train(model_fn, **options):
    options = {"label": "y", "steps": 6, "batch_size": 32} | options
    return lockstep.train(records(200), model_fn=model_fn, **options)


class Building(support.Case):
    def test_operators_and_layers_compute_what_numpy_does(self):
        model = lockstep.train(ROWS, label="y", model_fn=everything, dnn_columns=COLUMNS, steps=2)
        x = V.reshape(6, 4, 6)
        wanted = expressions_of(x) | layers_by_numpy(model, x)
        self.assertEqual(list(wanted), list(SHAPES))
        rows = model.predict(ROWS)
        got = np.array([[v for k, v in row.items() if k.startswith("output_")] for row in rows])
        for name, values in wanted.items():
            self.assertEqual(SHAPES[name], (None, *(values.shape[1:] or [1])), name)
            own, got = np.split(got, [values[0].size], 1)
            np.testing.assert_allclose(own, values.reshape(6, -1), 1e-4, 1e-5, err_msg=name)

    def test_ensembles_penalties_and_losses_across_the_batch(self):
        def contrastive(network):
            a, b = (nn.dense(network.feature(name), 3, name=name) for name in ("x1", "x2"))
            losses = nn.sum_columns(a * b)
            if network.is_training:
                scores = nn.batch_products(a - nn.batch_mean(a), b) - nn.batch_values(a[:, 0])
                self.assertEqual(scores.shape, (None, network.batch_size))
                losses = nn.log_sum_exp(scores) - nn.sum_columns(scores * network.batch_identity())
            network.set_losses(losses)
            return a

        model = train(contrastive, task="custom", label=None)
        self.assertEqual(list(model.predict(records(1)[0])), [f"prediction_{i}" for i in range(3)])

        def pair(network):
            for name in "ab":
                with network.scope(name):
                    logits = nn.dense(network.features(), 3) + network.linear(3)
                network.add_member(logits)
            network.set_losses(nn.softmax_loss(logits, network.label()) * 0 + 2)
            network.add_penalty(network.constant(0.5))

        events, rows = [], records(200, "multiclass")
        options = {"model": "wide-deep", "steps": 2, "callbacks": [events.append]}
        model = lockstep.train(rows, label="y", model_fn=pair, **options)
        self.assertEqual(model.evaluate(rows)["loss"], 2)
        self.assertEqual([each["last_loss"] for each in events if "last_loss" in each][-1], 2.5)

    def test_a_text_gives_its_words_in_order_and_a_mask_finds_the_last(self):
        def last_word(network):
            words, mask = network.sequence("text", 4)
            is_last = mask - nn.concat([mask[:, 1:], 0 * mask[:, 0]])
            ids = nn.id_values(network.ids("text"), 4)
            network.add_output("last", nn.pool(ids[..., None], "sum", is_last))
            return nn.dense(nn.pool(words, "max", mask), 1)

        words = {"type": "vocabulary", "key": "text", "vocabulary": list("abcd"), "split": "words"}
        texts = ["", "c", "d d b", "a b c d a b c", "b, c d b"]
        rows = [{"text": text, "y": i % 2} for i, text in enumerate(texts)]
        columns = [{"type": "embedding", "of": words, "dimension": 2}]
        model = lockstep.train(rows, label="y", model_fn=last_word, dnn_columns=columns, steps=1)
        self.assertEqual([row["output_last"] for row in model.predict(rows)], [0, 2, 1, 2, 1])

    def test_a_sum_that_doubles_is_explained(self):
        def doubles(network):
            x = network.feature("x1") + network.feature("x2")
            for _ in range(60):
                x = x + x
            return nn.dense(x / 2**60, 1)

        row = train(doubles).predict(records(1)[0], explain=True, logits=True)
        parts = [value for name, value in row.items() if name.startswith(("base", "contrib"))]
        self.assertAlmostEqual(sum(parts), row["logit"], 4)

    def test_every_builder_of_the_headers_is_bound(self):
        headers = "".join(
            (harness.ROOT / f"include/lockstep/{name}.h").read_text()
            for name in ("graph", "network")
        )
        builders = set(
            re.findall(r"LS_API (?:ls_tensor \*|void )ls_(?:graph|network)_(\w+)", headers)
        )
        # A model_fn has no inputs of its own, and a more general builder does each of the others.
        builders -= {"input", "concat", "slice", "softmax"}
        package = "".join(
            (harness.ROOT / f"python/lockstep/{name}.py").read_text() for name in ("nn", "_graph")
        )
        self.assertEqual([name for name in builders if f'"{name}"' not in package], [])


class Mistakes(support.Case):
    def test_each_raises_at_its_line(self):
        wrong = lockstep.OptionError
        for kind, text, mistake in [
            (wrong, "add: shapes [batch, 2] and [batch, 3] do", lambda _, x: x[:, :2] + x[:, :3]),
            (
                wrong,
                "in a/: two variables",
                lambda _, x: nn.dense(nn.dense(x, 2, name="a"), 2, name="a"),
            ),
            (wrong, "did you mean 'x1'", lambda network, _: network.feature("x11")),
            (wrong, "the logits must have 1 column", lambda network, x: network.set_logits(x)),
            (wrong, "'avg' is not one of 'max'", lambda _, x: nn.pool(x, "avg")),
            (wrong, "axis 0 is not within a row", lambda _, x: nn.concat([x, x], 0)),
            (wrong, "must be numbers, not ids", lambda network, x: x * network.ids("shop")),
            (wrong, "leave out the batch", lambda _, x: nn.reshape(x, x.shape)),
            (wrong, "one size or two, not (1, 2, 3)", lambda _, x: nn.conv_2d(x, 1, (1, 2, 3))),
            (wrong, "the context must be", lambda _, x: nn.attention(x[:, None], x)),
            (wrong, "which repeats it", lambda network, x: nn.concat([x, network.constant(1)])),
            (TypeError, "transpose takes a tensor", lambda _, x: nn.transpose((x, x))),
            (TypeError, "dense takes a count, not -1", lambda _, x: nn.dense(x, -1)),
            (TypeError, "dense takes a count, not a tensor", lambda _, x: nn.dense(x, x)),
            (TypeError, "relu takes a tensor, not 1", lambda *_: nn.relu(1)),
            (TypeError, "concat_along takes a tensor, not 1", lambda _, x: nn.concat([x, 1])),
            (TypeError, "unsupported operand", lambda _, x: x + "1"),
            (TypeError, "nn.select", lambda _, x: x if x > 0 else -x),
            (TypeError, "rows cannot be indexed", lambda _, x: x[0]),
            (IndexError, "has no place 99", lambda _, x: x[:, 99]),
            (IndexError, "a step of 1", lambda _, x: x[:, ::2]),
            (ValueError, "null", lambda network, _: network.feature("x1\0")),
        ]:

            def model_fn(network, mistake=mistake):
                return mistake(network, network.features())

            try:
                train(model_fn, model_dir="m")
                self.fail(text)
            except kind as error:
                self.assertIn(text, str(error))
                frames = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
                self.assertIn(mistake.__code__, frames)
        self.assertEqual(self.steps("m"), [])

    def test_an_exception_comes_out_as_itself(self):
        error = KeyError("mine")

        def fails_when_scoring(network):
            if not network.is_training:
                raise error
            return small(network)

        self.assertIs(self.raises(KeyError, "mine", train, fails_when_scoring), error)
        self.assertIsNone(error.__context__)
        self.raises(TypeError, "must return a tensor of logits, not None", train, lambda _: None)
        self.raises(lockstep.OptionError, "takes a function", train, "small")

        def centred(network):
            return small(network) - nn.batch_mean(network.feature("x1"))

        self.raises(lockstep.OptionError, "see Network.is_training", train, centred)

    def test_nothing_outlives_its_call(self):
        kept = []

        def keeps(network):
            kept.extend([network, small(network)])
            return kept[-1]

        train(keeps)
        network, tensor = kept[:2]
        for use in (network.features, lambda: tensor + 1, lambda: nn.relu(tensor)):
            self.raises(lockstep.OptionError, "only until their model_fn returns", use)
        self.raises(lockstep.OptionError, "only until", train, lambda n: n.features() * tensor)
        self.assertEqual(tensor.shape, (None, 1))

    def test_onnx_says_what_it_cannot_take(self):
        model = train(lambda network: nn.reshape(network.variable("odds", 1, "filled", 0), 1))
        self.raises(lockstep.UnsupportedError, "read no column", model.export, "model.onnx")

        def by_position(network):
            return nn.dense(nn.flatten(network.sequence("items", 3)[0]), 1)

        ids = {"type": "identity", "key": "items", "num_buckets": 7}
        rows = [{"items": items, "y": i % 2} for i, items in enumerate(LISTS)]
        columns = [{"type": "embedding", "of": ids, "dimension": 2}]
        model = lockstep.train(rows, label="y", model_fn=by_position, dnn_columns=columns, steps=1)
        self.raises(lockstep.LockstepWarning, "'items' takes one value", model.export, "model.onnx")

    def test_one_function_is_one_model(self):
        noise = iter(range(99))
        unsteady = lambda network: small(network) + next(noise)  # noqa: E731
        self.raises(lockstep.UnsupportedError, "another graph at each call", train, unsteady)
        digest = train(small, model_dir="m").weights_digest_
        self.assertEqual(train(small, model_dir="m").weights_digest_, digest)
        changed = lambda network: -small(network)  # noqa: E731
        self.raises(lockstep.ConflictError, "built another graph", train, changed, model_dir="m")


class Fronts(serving.ServingCase, support.Case):
    def test_the_command_and_the_server_need_none_of_its_code(self):
        model = train(small)
        model.save("model.safetensors")
        wanted = model.predict(self.rows, logits=True, explain=True)
        printed = self.predict("model.safetensors new.csv --logits --explain")
        reply = self.serve("model.safetensors").ask(
            "/v1/models/model:predict", {"instances": self.rows}
        )
        for ours, theirs, served in zip(wanted, printed, reply["predictions"], strict=True):
            self.assertEqual(list(ours), list(theirs))
            numbers = [ours[name] for name in ("logit", "output_classes_0", "output_classes_1")]
            self.assertEqual(np.float32(theirs["output_classes_1"]), numbers[2])
            self.assertEqual(np.float32(served["logits"] + served["classes_2"]).tolist(), numbers)
        self.assertIn("<svg", model.report(records(200)).html)


class Training(ClusterCase, support.Case):
    def test_estimators_learn_and_pickle_without_the_function(self):
        X, y = split(records(600))
        options = {"model_fn": lambda network: small(network), "learning_rate": 0.03, "epochs": 8}
        fitted = lockstep.Classifier(**options).fit(X, y)
        self.assertGreater(fitted.score(X, y), 0.85)
        thawed = pickle.loads(pickle.dumps(fitted))
        np.testing.assert_array_equal(thawed.predict_proba(X), fitted.predict_proba(X))
        np.testing.assert_array_equal(thawed.predict_proba(X[0]), fitted.predict_proba(X[:1]))
        self.raises(lockstep.OptionError, "a pickle holds no model_fn", thawed.fit, X, y)
        for again in (thawed.set_params(**options), copy.deepcopy(fitted)):
            self.assertEqual(again.fit(X, y).weights_digest_, fitted.weights_digest_)
        self.assertIs(
            pickle.loads(pickle.dumps(lockstep.Regressor(model_fn=small))).model_fn, small
        )

        X, y = split(records(600, "regression"))
        self.assertGreater(lockstep.Regressor(folds=2, **options).fit(X, y).score(X, y), 0.8)

    def script(self, **options):
        return [
            sys.executable,
            "-B",
            "-c",
            f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
            f"from test_model_fn import small, train; train(small, **{options})",
        ]

    def test_every_strategy_on_cpus_gives_the_same_weights(self):
        digest = train(small, threads=1).weights_digest_
        for options in ({"threads": 3}, {"strategy": "mirrored", "replicas": 2}):
            self.assertEqual(train(small, **options).weights_digest_, digest)
        for name, layout, options in [
            ("workers", "--workers 2", {}),
            ("servers", "--workers 2 --ps 1", {"max_staleness": 0}),
        ]:
            self.lockstep("launch", layout, "--", self.script(model_dir=name, **options))
            self.assertEqual(lockstep.load(name).weights_digest_, digest)

    def test_the_command_can_be_its_evaluator(self):
        (chief,) = self.cluster(chief=1, evaluator=1)[:1]
        job = "train in.csv --label y --steps 6 --batch-size 32 --model-dir m --eval in.csv"
        evaluator = self.task(("evaluator", 0), job)
        self.finish(self.task(chief, program=self.script(model_dir="m")))
        self.finish(evaluator)
        logged = json.loads((self.dir / "m/evaluations.jsonl").read_text().splitlines()[-1])
        self.assertEqual(logged["metrics"]["loss"], self.report("evaluate m in.csv")["loss"])

    def test_an_accelerator_agrees(self):
        if not os.environ.get("LOCKSTEP_PJRT_PLUGIN"):
            self.skipTest("it needs a PJRT plugin, which 'make pjrt' installs")
        self.lockstep(program=self.script(model_dir="tpu", strategy="tpu"))
        got, wanted = (
            [row["logit"] for row in model.predict(records(200), logits=True)]
            for model in (lockstep.load("tpu"), train(small))
        )
        np.testing.assert_allclose(got, wanted, atol=1e-3)


if __name__ == "__main__":
    harness.main()
