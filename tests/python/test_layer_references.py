"""Each layer over rows with a shape agrees with PyTorch and ONNX Runtime."""

import json

import harness
import numpy as np
import pypi
import support  # noqa: F401 (it skips without the package)
from torch_reference import RATE, TorchCase, dense, load_weights, torch

import lockstep
from lockstep import nn

SIZE, IDS, LENGTH, BATCH = 120, 7, 4, 8
ITEMS = {"type": "identity", "key": "items", "num_buckets": IDS, "separator": "|"}
COLUMNS = [
    {"type": "numeric", "key": "v", "shape": SIZE, "separator": "|"},
    {"type": "embedding", "of": ITEMS, "dimension": 6},
]
V = np.random.default_rng(2).normal(size=(6, SIZE)).astype(np.float32)
LISTS = [[1, 2, 2, 6, 0, 3], [3], [], [5, 4], [0, 0, 1, 4], [6]]
ROWS = [
    {"v": "|".join(map(str, v)), "items": "|".join(map(str, items))}
    for v, items in zip(V, LISTS, strict=True)
]
TABLE = "items_embedding/embedding_weights"
IMAGE, LINE = (5, 8, 3), (LENGTH, 30)


class Theirs:
    """What PyTorch's side of a layer may use. It has the channels first."""

    def __init__(self, weights, name):
        self.weights, self.name = weights, name
        places = torch.tensor([(each[-LENGTH:] + [-1] * LENGTH)[:LENGTH] for each in LISTS])
        self.mask = places >= 0
        self.history = weights[TABLE][places] * self.mask[..., None]

    def __getitem__(self, part):
        return self.weights[f"{self.name}/{part}"]

    def windows(self, function, x, padding, value=0):
        x = torch.nn.functional.pad(x.movedim(-1, 1), padding, value=value)
        return function(x).movedim(1, -1)

    def conv(self, x, size, stride, padding):
        kernel = self["kernel"].reshape(*size, x.shape[-1], -1).movedim((-1, -2), (0, 1))
        function = torch.conv2d if len(size) == 2 else torch.conv1d
        return self.windows(lambda x: function(x, kernel, self["bias"], stride), x, padding)

    def pool(self, name, x, *arguments, padding=(), **options):
        function = getattr(torch.nn.functional, name)
        return self.windows(lambda x: function(x, *arguments, **options), x, padding, -np.inf)

    def attention(self, x, context, heads, causal):
        module = torch.nn.MultiheadAttention(x.shape[-1], heads, batch_first=True, kdim=6, vdim=6)
        own = {
            f"{name[0]}_proj_weight": self[f"{name}/kernel"].T for name in ("query", "key", "value")
        }
        if module.in_proj_weight is not None:
            own = {"in_proj_weight": torch.cat(list(own.values()))}
        own["in_proj_bias"] = torch.cat([self[f"{n}/bias"] for n in ("query", "key", "value")])
        own |= {"out_proj.weight": self["output/kernel"].T, "out_proj.bias": self["output/bias"]}
        later = torch.ones(LENGTH, LENGTH).triu(1).bool() if causal else None
        # PyTorch gives NaN for an empty history, where we attend to nothing.
        some = self.mask.any(1)
        options = {"key_padding_mask": ~self.mask & some[:, None], "attn_mask": later}
        call = torch.nn.utils.stateless.functional_call
        mixed = call(module, own, (x, context, context), options)[0]
        return torch.where(some[:, None, None], mixed, self["output/bias"])

    def masked(self, x, value):
        return x.masked_fill(~self.mask[..., None], value)


def twice(network, x):
    with network.scope("layer", shared=True):
        return nn.dense(nn.tanh(nn.dense(x, 3)), 3)


# The shape of each layer's input, and the layer as we and as PyTorch compute it.
LAYERS = {
    "conv_2d": (
        IMAGE,
        lambda _, x: nn.conv_2d(x, 4, (2, 3)),
        lambda t, x: t.conv(x, (2, 3), 1, ()),
    ),
    "conv_2d_same": (
        IMAGE,
        lambda _, x: nn.conv_2d(x, 17, 3, 2, "same"),
        lambda t, x: t.conv(x, (3, 3), 2, (0, 1, 1, 1)),
    ),
    "conv_1d": (
        (20, 6),
        lambda _, x: nn.conv_1d(x, 2, 4, 1, "same"),
        lambda t, x: t.conv(x, (4,), 1, (1, 2)),
    ),
    "max_2d": (
        IMAGE,
        lambda _, x: nn.pool_2d(nn.relu(x), "max", 2),
        lambda t, x: t.pool("max_pool2d", x.relu(), 2),
    ),
    "max_2d_same": (
        IMAGE,
        lambda _, x: nn.pool_2d(x, "max", 3, 2, "same"),
        lambda t, x: t.pool("max_pool2d", x, 3, 2, padding=(0, 1, 1, 1)),
    ),
    "mean_2d_same": (
        IMAGE,
        lambda _, x: nn.pool_2d(x, "mean", 3, 1, "same"),
        lambda t, x: t.pool("avg_pool2d", x, 3, 1, 1, count_include_pad=False),
    ),
    "mean_1d": (
        (20, 6),
        lambda _, x: nn.pool_1d(x, "mean", 3, 2),
        lambda t, x: t.pool("avg_pool1d", x, 3, 2),
    ),
    "masked_mean": (
        LINE,
        lambda n, x: nn.pool(x, "mean", n.sequence("items", LENGTH)[1]),
        lambda t, x: t.masked(x, 0).sum(1) / t.mask.sum(1, keepdim=True).clamp(min=1),
    ),
    "masked_max": (
        LINE,
        lambda n, x: nn.pool(x, "max", n.sequence("items", LENGTH)[1]),
        lambda t, x: t.masked(x, -1e9).amax(1) * t.mask.any(1, keepdim=True),
    ),
    "axes": (
        IMAGE,
        lambda _, x: nn.transpose(nn.concat([x[:, 3:], x * x[:, :1]], 1), 1, 3)[:, :, 2:5],
        lambda _, x: torch.cat([x[:, 3:], x * x[:, :1]], 1).transpose(1, 3)[:, :, 2:5],
    ),
    "product": (IMAGE, lambda _, x: x @ nn.transpose(x), lambda _, x: x @ x.transpose(2, 3)),
    "triangle": (
        (20, 6),
        lambda _, x: nn.lower_triangle(x @ nn.transpose(x)),
        lambda _, x: (x @ x.mT)[(..., *torch.tril_indices(20, 20, -1))],
    ),
    "select": (
        IMAGE,
        lambda _, x: nn.select(x > x[:, :, :1], x * x, x[..., :1]) + (x == x[:, :1]),
        lambda _, x: torch.where(x > x[:, :, :1], x * x, x[..., :1]) + (x == x[:, :1]),
    ),
    "softmax": (
        (30, LENGTH),
        lambda n, x: nn.softmax(x, n.sequence("items", LENGTH)[1]) + nn.log_sum_exp(x),
        lambda t, x: (
            (t.masked(x.mT, -1e9).softmax(1) * t.mask[..., None]).mT + x.logsumexp(2, True)
        ),
    ),
    "layer_norm": (
        LINE,
        lambda _, x: nn.layer_norm(nn.position_embedding(x)),
        lambda t, x: torch.layer_norm(
            x + t["position_embeddings"].reshape(LINE), [30], t["gamma"], t["beta"]
        ),
    ),
    "self_attention": (
        (20, 6),
        lambda n, x: nn.attention(
            x[:, :LENGTH], *n.sequence("items", LENGTH), heads=2, causal=True
        ),
        lambda t, x: t.attention(x[:, :LENGTH], t.history, 2, True),
    ),
    "one_query": (
        (SIZE,),
        lambda n, x: nn.attention(x[:, :9], *n.sequence("items", LENGTH), heads=3),
        lambda t, x: t.attention(x[:, None, :9], t.history, 3, False),
    ),
    "shared": (
        IMAGE,
        twice,
        lambda t, x: dense(t, "layer", dense(t, "layer", x).tanh()),
    ),
}


def model_fn(network):
    network.feature("items")  # its table lies outside the scopes
    parts = []
    for name, (shape, layer, _) in LAYERS.items():
        with network.scope(name):
            # The gradient of this is that of the layer's input.
            x = network.feature("v") * network.variable("scale", SIZE, "uniform", 1)
            parts.append(nn.flatten(layer(network, nn.reshape(x, shape))))
    outputs = nn.concat(parts)
    losses = nn.sum_columns(nn.sigmoid(outputs)) / 10
    if network.is_training:
        a, b = parts[0][:, :5], parts[1][:, :5]
        real = nn.batch_values(a[:, :1] * 0 + 1)
        scores = nn.select(real, nn.batch_products(a, b), -1e9)
        losses = losses + nn.log_sum_exp(scores) - nn.sum_columns(a * b)
    network.set_losses(losses)
    return outputs


def by_torch(weights):
    parts = {}
    for name, (shape, _, layer) in LAYERS.items():
        theirs = Theirs(weights, name)
        parts[name] = layer(theirs, (torch.tensor(V) * theirs["scale"]).reshape(-1, *shape))
        parts[name] = parts[name].flatten(1)
    return parts


RUN = """
    import numpy as np, onnx, onnxruntime
    onnx.checker.check_model("model.onnx", full_check=True)
    v, lists = json.load(open("rows.json"))
    items = np.array([each + [np.nan] * (6 - len(each)) for each in lists])
    session = onnxruntime.InferenceSession("model.onnx")
    feeds = {"v": np.array(v), "items": items}
    whole = session.run(["logits"], feeds)[0]
    narrow = session.run(["logits"], {"v": feeds["v"][1:2], "items": items[1:2, :1]})[0]
    print(json.dumps([whole.tolist(), narrow.tolist()]))
"""


class Layers(TorchCase):
    def step(self, steps, folder="model", **options):
        """The batch is short, so it has columns that stand for no row."""
        plain = {"optimizer": "sgd", "learning_rate": RATE, "average_weights": False}
        return lockstep.train(
            ROWS,
            model_fn=model_fn,
            task="custom",
            dnn_columns=COLUMNS,
            model_dir=self.dir / folder,
            batch_size=BATCH,
            steps=steps,
            **plain | options,
        )

    def outputs(self, model):
        return torch.tensor([list(row.values()) for row in model.predict(ROWS)])

    def test_pytorch(self):
        ours = self.outputs(self.step(1))
        before = load_weights(self.newest("model"))
        self.step(2)
        parts = by_torch(before)
        widths = [part.shape[1] for part in parts.values()]
        for (name, theirs), own in zip(parts.items(), ours.split(widths, 1), strict=True):
            self.assert_close(own, theirs, name)
        a, b = parts["conv_2d"][:, :5], parts["conv_2d_same"][:, :5]
        loss = torch.cat(list(parts.values()), 1).sigmoid().sum(1).mean() / 10
        loss += torch.nn.functional.cross_entropy(a @ b.T, torch.arange(len(ROWS)))
        self.assert_gradients(before, load_weights(self.newest("model")), loss)

    def test_onnx_runtime(self):
        model = self.step(2)
        self.lockstep("export model --format onnx --output model.onnx")
        (self.dir / "rows.json").write_text(json.dumps([V.tolist(), LISTS]))
        whole, narrow = pypi.run(self, RUN)
        self.assert_close(self.outputs(model), torch.tensor(whole), "all rows")
        self.assert_close(self.outputs(model)[1:2], torch.tensor(narrow), "a short list")


if __name__ == "__main__":
    harness.main()
