"""--folds: networks that each validate on rows of their own, and label means fitted within them."""

import json
import random
import statistics

import pypi
from harness import main, make_rows

from cluster import ClusterCase

NET = "--label y --hidden-units 19 --batch-size 64 --learning-rate 0.02 --threads 1"
SHOPS = ["shop", "item", "x", "y"]

RUN_ONNX = """
    import numpy as np, onnx, onnxruntime
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    cells = json.load(open("cells.json"))
    kinds = {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": np.float64}
    feeds = {x.name: np.array(cells[x.name], kinds[x.type])[:, None] for x in session.get_inputs()}
    print(json.dumps(session.run(["logits"], feeds)[0][:, 0].tolist()))
"""


def shop_rows(count, seed, signal=True):
    """Each of 100 shops sells 6 of 100 items, and only the pair says anything about the label."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        shop = draw.randrange(100)
        item = random.Random(6 * shop + draw.randrange(6)).randrange(100)
        good = (random.Random(f"{shop} {item}") if signal else draw).random() < 0.5
        label = good != (draw.random() < 0.05)
        rows.append([f"s{shop}", f"i{item}", round(draw.gauss(0, 1), 4), int(label)])
    return rows


class Folds(ClusterCase):
    def setUp(self):
        super().setUp()
        self.write("shops.csv", shop_rows(3000, 1), SHOPS)
        self.write("new.csv", shop_rows(500, 2), SHOPS)
        self.shops = f"shops.csv {NET} --folds 3 --schedule constant"

    def logits(self, model, *options):
        return [float(row["logit"]) for row in self.predict(model, "new.csv --logits", *options)]

    def assert_close(self, got, wanted):
        self.assertLess(max(abs(a - b) for a, b in zip(got, wanted, strict=True)), 1e-4)

    def test_a_small_table_has_them_unless_the_run_is_set_otherwise(self):
        self.write("few.csv", make_rows(200))
        scores = self.train("m", "few.csv", NET)["validation"]
        self.assertEqual([fold["examples"] for fold in scores["folds"]], [40] * 5)
        self.assertEqual(scores["examples"], 200)
        losses = [fold["loss"] for fold in scores["folds"]]
        self.assertAlmostEqual(scores["loss"], statistics.fmean(losses), 6)
        self.assertAlmostEqual(scores["standard_error"]["loss"], statistics.stdev(losses) / 5**0.5)
        self.train("one", "few.csv", NET, "--steps 3")
        columns = ["--dnn-columns", '[{"type": "numeric", "key": "x1"}]']
        for other in [
            "--folds 1",
            "--epochs 2 --patience 1",
            "--validation 0.2",
            "--validation few.csv",
            "--compat tensorflow --patience 1",
            "--warm-start one",
            "--continue-from one",
            columns,
        ]:
            with self.subTest(other):
                report = self.train("other", "few.csv --overwrite", NET, other)
                self.assertNotIn("folds", report["validation"])

    def test_label_means_learn_pairs_and_leak_nothing(self):
        report = self.train("m", self.shops, "--epochs 3 --eval new.csv")
        self.assertGreater(report["eval"]["auc"], 0.85)
        self.assertAlmostEqual(report["validation"]["auc"], report["eval"]["auc"], delta=0.07)
        self.write("shops.csv", shop_rows(3000, 1, signal=False), SHOPS)
        report = self.train("noise", self.shops, "--epochs 3")
        self.assertAlmostEqual(report["validation"]["auc"], 0.5, delta=0.04)

    def test_a_group_stays_in_one_fold(self):
        draw = random.Random(3)
        people = [(draw.gauss(0, 9), draw.gauss(0, 9), i % 2) for i in range(60)]
        rows = [
            [f"p{i % 60}", round(a + draw.gauss(0, 0.01), 4), round(b + draw.gauss(0, 0.01), 4), y]
            for i, (a, b, y) in enumerate(people * 10)
        ]
        self.write("people.csv", rows, ["person", "a", "b", "y"])
        job = f"people.csv {NET} --folds 3 --epochs 20 --best-metric auc"
        self.assertGreater(self.train("rows", job, "--ignore person")["validation"]["auc"], 0.9)
        self.assertLess(self.train("groups", job, "--group person")["validation"]["auc"], 0.75)
        self.write("people.csv", [row for row in rows if row[0] < "p10"], ["person", "a", "b", "y"])
        self.refused(
            f"train {job} --group person", code=1, says=["'person' has 2 distinct", "fewer folds"]
        )

    def test_by_time_no_fold_sees_a_later_label(self):
        rows = [[day, *row] for day, row in enumerate(shop_rows(2000, 4))]
        job = f"days.csv {NET} --time day --folds 3 --epochs 1"
        self.write("days.csv", rows, ["day", *SHOPS])
        before = self.train("before", job)["validation"]
        self.assertEqual([fold["examples"] for fold in before["folds"]], [500] * 3)
        for row in rows[1500:]:
            row[-1] = 1 - row[-1]
        self.write("days.csv", rows, ["day", *SHOPS])
        after = self.train("after", job)["validation"]
        first, second, last = (fold["auc"] for fold in before["folds"])
        self.assert_close([fold["auc"] for fold in after["folds"]], [first, second, 1 - last])

    def test_a_classifier_that_is_too_sure_is_scaled_back(self):
        self.write("few.csv", make_rows(300, noise=2))
        self.write("new.csv", make_rows(3000, seed=2, noise=2))
        job = f"few.csv {NET} --folds 3 --dropout 0 --best-metric recall --steps 40"
        report = self.train("m", job, "--learning-rate 0.1 --eval new.csv")
        self.assertLess(self.report("inspect m")["heads"][0]["logit_scale"], 0.7)
        self.assertLess(report["eval"]["calibration_error"], 0.06)
        self.assertEqual(self.report("evaluate m new.csv")["loss"], report["eval"]["loss"])
        wanted = self.logits("m")
        for start in ("--continue-from", "--warm-start"):
            still = "--overwrite --steps 1 --learning-rate 1e-9"
            self.train("later", "few.csv --label y", start, "m", still)
            self.assertAlmostEqual(
                statistics.stdev(self.logits("later")) / statistics.stdev(wanted), 1, delta=0.2
            )

    def test_a_class_with_one_row(self):
        rows = make_rows(150, "multiclass")
        rows[7][-1] = "alone"
        scores = self.train("m", self.write("few.csv", rows), NET)["validation"]
        self.assertEqual((scores["examples"], len(scores["folds"])), (150, 5))
        self.assertGreater(scores["accuracy"], 0.6)

    def test_same_bits_anywhere_and_after_a_resume(self):
        wanted = self.train("whole", self.shops, "--epochs 2")
        self.train("parts", self.shops, "--steps 20")
        job = f"{self.shops} --epochs 2"
        runs = {
            "resumed": self.train("parts", job, "--threads 3 --replicas 2"),
            "from its job file": self.train("again", "shops.csv --config whole/job.json"),
            "workers": self.launched(2, "train --model-dir workers", job),
            "sharded": self.launched(3, "train --shard-tables --model-dir sharded", job),
        }
        for name, got in runs.items():
            for key in ("weights_digest", "validation"):
                self.assertEqual(got[key], wanted[key], name)

    def test_every_model_takes_them(self):
        self.write("few.csv", make_rows(600))
        for options in [
            "linear",
            "wide-deep --hidden-units 8",
            "dnn --ensemble 2 --hidden-units 8",
        ]:
            with self.subTest(options):
                job = f"few.csv --label y --overwrite --folds 2 --epochs 8 --model {options}"
                self.assertGreater(self.train("m", job)["validation"]["auc"], 0.85)

    def test_exports_and_explanations_agree(self):
        report = self.train("m", self.shops, "--epochs 3 --importance")
        wanted = self.logits("m")
        self.assertEqual(report["importance"][-1]["column"], "x")
        for row, logit in zip(self.predict("m new.csv --explain"), wanted, strict=True):
            parts = [float(row[f"contribution_{name}"]) for name in SHOPS[:3]]
            self.assertAlmostEqual(float(row["baseline"]) + sum(parts), logit, 3)
        self.lockstep("export m --output m.safetensors")
        self.assertEqual(self.logits("m.safetensors"), wanted)
        shown = self.lockstep("inspect m.safetensors").stdout
        self.assertIn(report["weights_digest"], shown)
        self.assertRegex(shown, r"(item × shop|shop × item) pair of")
        self.lockstep("export m --output m.onnx")
        cells = dict(zip(SHOPS, zip(*shop_rows(500, 2), strict=True), strict=True))
        (self.dir / "cells.json").write_text(json.dumps(cells))
        self.assert_close(pypi.run(self, RUN_ONNX), wanted)

    def test_labels_reach_neither_a_warm_start_nor_the_importance(self):
        self.write("shops.csv", shop_rows(3000, 1, signal=False), SHOPS)
        self.train("m", self.shops, "--epochs 1")
        report = self.train("warm", "shops.csv --warm-start m --patience 1", NET)
        self.assertEqual(len(report["validation"]["folds"]), 3)
        self.assertLess(report["validation"]["auc"], 0.55)
        # A new hold-out is of rows that the old embeddings have learnt, and must say so.
        job = "shops.csv --warm-start m --patience 1 --validation 0.3"
        self.assertTrue(self.train("split", job, NET)["validation"]["learnt_rows"])
        report = self.train("means", job, "--warm-start-variables label_means", NET)
        self.assertLess(report["validation"]["auc"], 0.55)
        self.write("shops.csv", shop_rows(1000, 1), SHOPS)
        report = self.train("ranked", self.shops, "--epochs 6 --importance")
        seen = self.report("evaluate ranked shops.csv --importance")
        held, trained = (each["importance"][0]["loss_increase"] for each in (report, seen))
        self.assertLess(held, 0.8 * trained)

    def test_a_job_file_keeps_its_count_of_folds(self):
        self.write("few.csv", make_rows(200))
        self.train("m", "few.csv --folds 3 --epochs 1", NET)
        self.refused("train few.csv --config m/job.json --folds 4", code=2, says=["for 3 folds"])
        for start in ("--continue-from", "--warm-start"):
            first = self.train("first", "few.csv --label y --epochs 1 --overwrite", start, "m")
            again = self.train("again", "few.csv --config first/job.json --overwrite")
            self.assertEqual(again["weights_digest"], first["weights_digest"])

    def test_a_later_run_starts_from_all_the_folds(self):
        self.train("m", self.shops, "--epochs 3")
        wanted = self.logits("m")
        self.write("more.csv", shop_rows(3000, 5), SHOPS)
        still = "--steps 1 --learning-rate 1e-9"
        self.train("continued", "more.csv --continue-from m --max-vocabulary 0", still)
        # New rows move the label means, but the same rows give the same.
        self.train("again", "shops.csv --continue-from m", still)
        self.train("warm", "shops.csv --label y --warm-start m --folds 3", still)
        for model in ("continued", "again", "warm"):
            self.assertGreater(statistics.correlation(self.logits(model), wanted), 0.99, model)
        self.refused(
            "train more.csv --label y --continue-from m --folds 4", code=2, says=["has 3 folds"]
        )


if __name__ == "__main__":
    main()
