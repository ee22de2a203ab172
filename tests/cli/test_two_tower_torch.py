"""The two-tower model's outputs and gradients against PyTorch's."""

from collections import Counter

from harness import main
from matches import HEADER, make_matches
from torch_reference import TorchCase, dense, torch

ROWS = make_matches(37, users=9, items=12)
JOB = "rows.csv --user-columns user,age --item-columns item,price --hidden-units 7 --vector-dim 19"
JOB += " --dropout 0 --dnn-columns"
COLUMNS = """[{"type": "numeric", "key": "age", "mean": 25, "deviation": 4},
  {"type": "numeric", "key": "price", "mean": 4, "deviation": 2},
  {"type": "embedding", "dimension": 5,
   "of": {"type": "identity", "key": "user", "num_buckets": 9}},
  {"type": "embedding", "dimension": 3,
   "of": {"type": "identity", "key": "item", "num_buckets": 12}}]
"""


def column(rows, name):
    return torch.tensor([float(row[HEADER.index(name)]) for row in rows])


def towers(weights, rows):
    def embedding(name):
        return weights[f"embeddings/{name}_embedding/embedding_weights"][column(rows, name).long()]

    def tower(scope, *parts):
        x = torch.cat(parts, 1)
        hidden = dense(weights, f"{scope}/hiddenlayer_0", x).relu()
        return dense(weights, f"{scope}/linear", x) + dense(weights, f"{scope}/deep", hidden)

    age, price = (column(rows, "age")[:, None] - 25) / 4, (column(rows, "price")[:, None] - 4) / 2
    return tower("user_tower", age, embedding("user")), tower(
        "item_tower", embedding("item"), price
    )


class TwoTowers(TorchCase):
    def two_steps(self, *options, rows):
        self.write("rows.csv", ROWS, HEADER)
        before = self.take_steps("m", JOB, [COLUMNS], *options, rows=rows, steps=1)
        ours = [self.predicted("m", f"rows.csv {x}") for x in ("--tower user", "--tower item", "")]
        user, item = towers(before, ROWS)
        for got, wanted in zip(ours, (user, item, (user * item).sum(1, True)), strict=True):
            self.assert_close(got, wanted, "outputs")
        return before, self.take_steps("m", JOB, [COLUMNS], *options, rows=rows, steps=2)

    def test_in_batch_softmax_on_a_short_batch_with_weights_and_repeated_items(self):
        before, after = self.two_steps("--weight w", rows=22)
        batch, counts = ROWS[22:], Counter(row[2] for row in ROWS)
        shares = torch.tensor([counts[row[2]] / len(ROWS) for row in batch])
        user, item = towers(before, batch)
        same = column(batch, "item")[:, None] == column(batch, "item")
        self.assertGreater(same.sum(), len(batch))
        chances = ((user @ item.T - shares.log()).softmax(1) * same).sum(1)
        weights = column(batch, "w") / column(ROWS, "w").mean()
        self.assert_gradients(before, after, (-chances.log() * weights).mean())

    def test_with_a_label(self):
        before, after = self.two_steps("--label liked", rows=len(ROWS))
        user, item = towers(before, ROWS)
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        self.assert_gradients(before, after, loss((user * item).sum(1), column(ROWS, "liked")))


if __name__ == "__main__":
    main()
