"""Two towers and ranking from Python."""

import support  # noqa: F401

# isort: split
import numpy as np
from harness import Case, main, read_csv
from matches import HEADER, write_matches

import lockstep
from lockstep import nn

SIDES = {"user_columns": ["user", "age"], "item_columns": ["item", "price"], "steps": 5}


class Recommend(Case):
    def setUp(self):
        super().setUp()
        self.rows = [dict(zip(HEADER, row, strict=True)) for row in write_matches(self)]

    def test_it_gives_what_the_command_does_in_the_types_of_the_data(self):
        model = lockstep.train(self.rows, embedding_dim=4, **SIDES)
        model.save(self.dir / "m.safetensors")
        job = "recommend m.safetensors matches.csv --items items.csv --exclude matches.csv --top 3"
        text, items = self.lockstep(job).stdout, self.dir / "items.csv"
        found = model.recommend(self.rows, items, exclude=self.rows, top=3)
        self.assertEqual(
            [(row["user"], row["rank"], row["item"], np.float32(row["score"])) for row in found],
            [
                (int(x["user"]), int(x["rank"]), x["item"], np.float32(x["score"]))
                for x in read_csv(text)
            ],
        )
        path = self.dir / "top.csv"
        report = model.recommend(self.rows, items, exclude=self.rows, top=3, output=path)
        self.assertEqual((report["recommendations"], path.read_text()), (len(found), text))
        self.assertEqual(len(model.recommend(self.rows[:1], items, exclude=[], top=99)), 24)
        one = model.recommend({"user": 3, "age": 23.5}, self.rows, top=2)
        self.assertEqual((one["user"].tolist(), one["rank"].tolist()), ([3, 3], [1, 2]))

        user = model.tower("user")
        self.assertNotIn(b"item_tower", user.to_bytes())
        row = {"user": 3, "age": 23.5}
        self.assertEqual(len(user.predict(row)), 64)
        self.assertEqual(lockstep.load(user.to_bytes()).predict(row), user.predict(row))

    def test_a_model_fn_learns_by_in_batch_softmax_and_is_evaluated_by_its_stored_graph(self):
        def model_fn(network):
            user, item = (network.side_features(side) for side in ("user", "item"))
            network.set_towers(user, item)

        options = SIDES | {"steps": 200, "embedding_dim": 4, "learning_rate": 0.05}
        model = lockstep.train(self.rows, model_fn=model_fn, eval=self.rows, **options)
        self.assertEqual(model.evaluate(self.rows)["loss"], model.report_["eval"]["loss"])
        self.assertGreater(model.report_["eval"]["recall_at_10"], 0.8)

    def test_a_model_fn_ranks_with_folds_and_its_stored_graph_keeps_the_query(self):
        def model_fn(network):
            return nn.dense(nn.relu(nn.dense(network.features(), 8, name="hidden")), 1)

        rows = [{key: row[key] for key in ("user", "price", "stars")} for row in self.rows]
        for row in rows:
            row["stars"] = row["price"] // 2 + row["user"] % 3
        options = {"label": "stars", "query": "user", "loss": "listwise", "folds": 2, "epochs": 8}
        model = lockstep.train(rows, model_fn=model_fn, eval=rows, learning_rate=0.03, **options)
        self.assertGreater(model.report_["validation"]["group_auc"], 0.8)
        stored = lockstep.load(model.to_bytes()).evaluate(rows)
        self.assertEqual(stored["ndcg_at_10"], model.report_["eval"]["ndcg_at_10"])


if __name__ == "__main__":
    main()
