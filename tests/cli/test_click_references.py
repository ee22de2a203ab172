"""With the same weights, the click models give PyTorch's logits and gradients."""

import json

from clicks import HISTORIES, ITEMS, LAYERS, write_clicks
from harness import main
from torch_reference import TorchCase, dense, torch

INPUT = "dnn/input_from_feature_columns/input_layer"
LENGTH = 5
PARALLEL = "--model dcn --cross-layers 3 --cross-structure parallel"
WORDS = {"city": [f"c{i}" for i in range(5)], "searched": list("abcdef")}
WORDS["item"] = WORDS["seen"] = [str(i) for i in range(ITEMS)]


def ids(key):
    return {"type": "vocabulary", "key": key, "vocabulary": WORDS[key], "separator": "|"}


COLUMNS = [
    {"type": "numeric", "key": "age"},
    {"type": "numeric", "key": "price"},
    {"type": "embedding", "name": "city", "of": ids("city"), "dimension": 4},
    {"type": "embedding", "name": "searched", "of": ids("searched"), "dimension": 6},
    {"type": "shared_embedding", "name": "items", "of": [ids("item"), ids("seen")], "dimension": 6},
]


def mean(items):
    return items.sum(0) / max(len(items), 1)


def attend(weights, scope, askers, histories):
    pooled = []
    for asked, items in zip(dense(weights, scope, askers), histories, strict=True):
        ages = torch.arange(len(items), 0, -1).double()
        pooled.append(torch.softmax(items @ asked[:-1] + asked[-1] * ages.log(), 0) @ items)
    return torch.stack(pooled)


def input_layer(weights, rows, attends):
    """Each column's numbers, in the order of their names."""
    tables = {key: weights[f"{INPUT}/{key}/embedding_weights"] for key in ("city", "searched")}
    tables |= dict.fromkeys(["item", "seen"], weights["items"])

    def look_up(key, row):
        places = [WORDS[key].index(word) for word in str(row[key]).split("|") if word]
        return tables[key][places[-LENGTH:] if attends else places]

    lists = {key: [look_up(key, row) for row in rows] for key in tables}
    x = {key: torch.stack([mean(items) for items in lists[key]]) for key in tables}
    x |= {key: torch.tensor([[row[key]] for row in rows]) for key in ("age", "price")}
    x = dict(sorted(x.items()))
    if attends:
        scope = f"{INPUT}/searched/attention_by_inputs"
        x["searched"] = attend(weights, scope, torch.cat([*x.values()], 1), lists["searched"])
        scope = f"{INPUT}/seen_shared_embedding/attention"
        x["seen"] = attend(weights, scope, x["item"], lists["seen"])
    return x


def top(weights, x):
    for i in range(2):
        x = torch.relu(dense(weights, f"dnn/hiddenlayer_{i}", x))
    return dense(weights, "dnn/logits", x)


def dnn(weights, inputs):
    return top(weights, torch.cat([*inputs.values()], 1))


def cross(weights, first, layers):
    x = first
    for i in range(layers):
        down = weights.get(f"dnn/cross_{i}/down")
        x = first * dense(weights, f"dnn/cross_{i}", x if down is None else x @ down) + x
    return x


def parallel_dcn(weights, inputs):
    x = torch.cat([*inputs.values()], 1)
    return top(weights, x) + cross(weights, x, 3) @ weights["dnn/cross_logits/kernel"]


def stacked_dcn(weights, inputs):
    return top(weights, cross(weights, torch.cat([*inputs.values()], 1), 2))


def dlrm(weights, inputs):
    x = torch.cat([inputs["age"], inputs["price"]], 1)
    for i in range(2):
        x = torch.relu(dense(weights, f"dnn/bottom_{i}", x))
    city = dense(weights, f"{INPUT}/city/widened", inputs["city"])
    fields = torch.stack([x, city, inputs["item"], inputs["searched"], inputs["seen"]], 1)
    below, across = torch.tril_indices(5, 5, -1)
    dots = torch.bmm(fields, fields.transpose(1, 2))[:, below, across]
    return top(weights, torch.cat([x, dots], 1))


class ClickReferences(TorchCase):
    def check(self, network, options):
        rows = write_clicks(self, 50)
        job = ["clicks.csv --dropout 0", LAYERS, options, ["--dnn-columns", json.dumps(COLUMNS)]]
        before = self.take_steps("m", *job, rows=50, steps=60)
        logits = network(before, input_layer(before, rows, "--history" in options))
        self.assert_close(self.predicted("m", "clicks.csv"), logits, "the logits")
        labels = torch.tensor([[float(row["y"])] for row in rows])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)
        self.assert_gradients(before, self.take_steps("m", *job, rows=50, steps=61), loss)

    def test_a_parallel_dcn_of_low_rank(self):
        self.check(parallel_dcn, f"{PARALLEL} --cross-rank 3")

    def test_a_stacked_dcn_of_full_rank(self):
        self.check(stacked_dcn, "--model dcn --cross-rank 0")

    def test_dlrm(self):
        self.check(dlrm, "--model dlrm --bottom-units 7")

    def test_attention_in_a_dnn(self):
        self.check(dnn, HISTORIES)

    def test_attention_in_a_dcn(self):
        self.check(parallel_dcn, f"{PARALLEL} {HISTORIES}")

    def test_attention_in_a_dlrm_whose_bottom_is_written_out(self):
        self.check(dlrm, f"--model dlrm --bottom-units 7,6 {HISTORIES}")


if __name__ == "__main__":
    main()
