"""`predict --explain`: its columns, their sums, and their bits under any placement."""

import json
import math
import random
import struct
from statistics import fmean

from harness import HEADER, ROOT, main, make_rows
from test_heads import HEADER as HEADS_HEADER
from test_heads import make_rows as rows_with_labels

from cluster import ClusterCase


def contributions(row, ending=""):
    return {
        name.removeprefix("contribution_").removesuffix(ending): float(value)
        for name, value in row.items()
        if name.startswith("contribution_") and name.endswith(ending)
    }


class Explain(ClusterCase):
    def assert_sum(self, row, wanted, ending=""):
        parts = [float(row["baseline" + ending]), *contributions(row, ending).values()]
        self.assertAlmostEqual(sum(parts), wanted, delta=1e-6 * (1 + sum(map(abs, parts))))

    def test_they_sum_to_the_logit_of_the_positive_or_the_predicted_class(self):
        for task in ["binary", "multiclass"]:
            self.write("rows.csv", make_rows(200, task))
            self.train(task, "rows.csv --steps 100", self.job)
            rows = self.predict(task, "rows.csv --explain --logits --keep x1")
            for row, plain in zip(
                rows, self.predict(task, "rows.csv --logits --keep x1"), strict=True
            ):
                self.assertEqual({name: row[name] for name in plain}, plain)
                self.assertEqual(set(contributions(row)), set(HEADER) - {"y"})
                self.assert_sum(row, float(row.get("logit") or row[f"logit_{row['prediction']}"]))

    def test_a_line_gives_each_weight_times_the_distance_from_the_mean(self):
        draw = random.Random(2)
        rows = [[draw.expovariate(1), draw.gauss(5, 2), draw.random() < 0.25] for _ in range(999)]
        labelled = [[a, b, "on" if c else "off", 1e9 + 3 * a - 2 * b + 4 * c] for a, b, c in rows]
        self.write("rows.csv", labelled, ["a", "b", "c", "y"])
        line = "--model linear --numeric-encoding standard --optimizer adam --learning-rate 0.02"
        self.train("m", "rows.csv --label y --steps 1500", line)
        means = [fmean(column) for column in zip(*rows, strict=True)]
        for cells, row in zip(rows, self.predict("m rows.csv --explain"), strict=True):
            found = contributions(row)
            for name, weight, cell, mean in zip("abc", [3, -2, 4], cells, means, strict=True):
                self.assertAlmostEqual(found[name], weight * (cell - mean), delta=0.1)
            total = float(row["baseline"]) + sum(found.values())
            self.assertAlmostEqual(total, float(row["prediction"]), delta=1e-4)

    def test_each_head_and_each_of_its_values(self):
        self.write("rows.csv", rows_with_labels(100), HEADS_HEADER)
        heads = [
            {"label": "count", "task": "poisson"},
            {"label": "share", "task": "logistic"},
            {"label": "point", "task": "regression", "label_dimension": 2},
            {"label": "topics", "task": "multilabel"},
            {"label": "size"},
        ]
        self.train("m", "rows.csv --steps 30 --hidden-units 8 --heads", [json.dumps(heads)])
        for row in self.predict("m rows.csv --explain --logits"):
            self.assert_sum(row, math.log(float(row["prediction/count"])), "/count")
            self.assert_sum(row, float(row["logit/share"]), "/share")
            self.assert_sum(row, float(row["prediction_1/point"]), "/1/point")
            self.assert_sum(row, float(row["logit_odd/topics"]), "/odd/topics")
            self.assert_sum(row, float(row[f"logit_{row['prediction/size']}/size"]), "/size")

    def test_earlier_formats_and_every_kind_of_column(self):
        folders = sorted((ROOT / "tests/fixtures").glob("format-*"))
        latest = folders[-1]
        self.train("m", [latest / "rows.csv", "--config", latest / "job.yaml"], "--epochs 2")
        for model, folder in [("m", latest), *((f / "export.safetensors", f) for f in folders)]:
            header = (folder / "rows.csv").read_text().partition("\n")[0].split(",")
            rows = self.predict([model, folder / "rows.csv"], "--explain --logits")
            for row in rows:
                self.assert_sum(row, float(row["logit"]))
            used = {name for row in rows for name, value in contributions(row).items() if value}
            self.assertEqual(used, set(header) - {"y", "w", "patient"})

    def test_weights_count_with_their_ids(self):
        rows = [[f"a{i % 3}|b{i % 5}", f"{i % 4}|2", i % 7, i % 2] for i in range(60)]
        self.write("rows.csv", rows, ["items", "amounts", "x", "y"])
        items = {"type": "hash", "key": "items", "num_buckets": 20, "separator": "|"}
        columns = [
            {"type": "weighted", "of": items, "weight_feature_key": "amounts"},
            {"type": "numeric", "key": "x", "normalizer": ["log1p"]},
        ]
        job = "rows.csv --label y --steps 20 --model linear --linear-columns"
        self.train("m", job, [json.dumps(columns)])
        for row in self.predict("m rows.csv --explain --logits"):
            self.assertEqual(set(contributions(row)), {"items", "x"})
            self.assert_sum(row, float(row["logit"]))

    def test_a_row_has_the_same_bits_wherever_it_is_explained(self):
        rows = [[*row, "|".join("pqrst"[: 1 + i % 5])] for i, row in enumerate(make_rows(1300))]
        header = [*HEADER, "tags"]
        self.write("all.csv", rows, header)
        self.train("m", "all.csv --steps 20 --model wide-deep --list-separator |", self.job)
        self.lockstep("export m --output m.safetensors")
        wanted = self.lockstep("predict m all.csv --explain --threads 1").stdout
        self.assertEqual(self.lockstep("predict m all.csv --explain --threads 3").stdout, wanted)
        head, *lines = wanted.splitlines()
        for some in [slice(1295, 1296), slice(601, 640)]:
            self.write("some.csv", rows[some], header)
            job = "predict m.safetensors some.csv --explain"
            for done in [
                self.lockstep(job),
                self.lockstep(job, env={"LOCKSTEP_ISA": "scalar"}),
                self.launch(2, "--", job),
            ]:
                self.assertEqual(done.stdout.splitlines(), [head, *lines[some]])

    def test_a_model_stores_no_rare_word_of_a_hashed_column(self):
        rows = [["guest" if i % 2 else f"secret{i % 200}", i % 3] for i in range(600)]
        self.write("rows.csv", rows, ["user", "y"])
        columns = json.dumps([{"type": "hash", "key": "user", "num_buckets": 500}])
        self.train("m", "rows.csv --label y --steps 5 --model linear --linear-columns", [columns])
        stored = self.newest("m").read_bytes()
        header = stored[8 : 8 + struct.unpack("<Q", stored[:8])[0]]
        self.assertIn(b"guest", header)
        self.assertNotIn(b"secret", header)

    def test_bad_input(self):
        self.write("rows.csv", [[*row, 1] for row in make_rows(50)], [*HEADER, "baseline"])
        self.train("m", "rows.csv --steps 5", self.job)
        self.refused("predict m rows.csv --explain --keep baseline", code=2, says=["'baseline'"])
        self.write("bad.csv", [*make_rows(3), ["x", 1, 1, "red", "shop1", "no"]])
        self.refused("predict m bad.csv --explain", code=1, says=["line 5, column 'x1'"])


if __name__ == "__main__":
    main()
