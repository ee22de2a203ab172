"""Row weights, and labels that are large, rare, missing or new."""

import json
import random

from harness import HEADER, SMALL, Case, main, make_rows

JOB = f"--label y {SMALL}"
WEIGHED = [*HEADER, "w"]


def weighed(rows, scale=1):
    return [[*row, (1 + i % 3) * scale] for i, row in enumerate(rows)]


class Weights(Case):
    def test_their_scale_changes_nothing(self):
        rows = make_rows(300)

        def digests(job):
            return {
                self.train("m", self.write("in.csv", weighed(rows, scale), WEIGHED), job)[
                    "weights_digest"
                ]
                for scale in [1, 1e-6, 3e9]
            }

        job = f"{JOB} --weight w --overwrite"
        self.assertEqual(len(digests(job)), 1)
        self.assertEqual(len(digests(f"{job} --epochs 1 --optimizer adagrad")), 1)
        self.assertEqual(len(digests(f"{job} --epochs 1 --compat tensorflow")), 3)
        self.assertEqual(len(digests(f"{job} --epochs 1 --optimizer adagrad --weight-unit 1")), 3)

    def test_a_continued_run_takes_the_scale_of_its_own_rows(self):
        rows = make_rows(200)
        self.train(
            "old", self.write("in.csv", weighed(rows), WEIGHED), JOB, "--weight w --epochs 1"
        )
        self.write("tiny.csv", weighed(rows, 1e-9), WEIGHED)
        job = "--continue-from old --epochs 1"
        first, second = (self.train(name[0], name, job) for name in ["in.csv", "tiny.csv"])
        self.assertEqual(first["weights_digest"], second["weights_digest"])
        self.refused("train --model-dir n", self.write("none.csv", rows), job, code=1, says=["'w'"])

    def test_a_row_of_weight_zero_changes_nothing(self):
        rows = weighed(make_rows(300, "regression"))
        junk = [[1e9, "n/k", "", "mauve", "shop1", label, 0] for label in [-99999, "", "unknown"]]
        self.write("without.csv", rows, WEIGHED)
        self.write("with.csv", junk * 3 + rows[:100] + junk * 9 + rows[100:], WEIGHED)
        for name in ["with", "without"]:
            self.train(name, f"{name}.csv --weight w --epochs 2 --validation 0.2", JOB)
            self.train(name, f"{name}.csv --weight w --epochs 3 --validation 0.2", JOB)
        self.assert_same_checkpoint("with", "without")
        wanted = self.report("evaluate with without.csv")
        self.assertEqual(self.report("evaluate with with.csv"), wanted | {"examples": 336})

    def test_each_head_has_its_own_rows_of_weight_zero(self):
        heads = ["--heads", json.dumps([{"label": "y"}, {"label": "spent", "weight": "w"}])]
        digests = set()
        for unknown in ["", -99999]:
            rows = [
                [*row, i % 2, 50 + row[0] if i % 2 else unknown]
                for i, row in enumerate(make_rows(200))
            ]
            self.write("in.csv", rows, [*WEIGHED, "spent"])
            digests.add(self.train("m", "in.csv --overwrite", SMALL, heads)["weights_digest"])
        self.assertEqual(len(digests), 1)


class Labels(Case):
    def test_a_large_offset_costs_no_precision(self):
        draw = random.Random(1)
        xs = [round(draw.random(), 4) for _ in range(400)]
        scores = {}
        for name, offset in [("plain", 0), ("offset", 1_700_000_000)]:
            self.write(f"{name}.csv", [[x, offset + round(300 * x)] for x in xs], ["x", "y"])
            report = self.train(name, f"{name}.csv --label y --epochs 5 --eval {name}.csv")
            values = [
                float(row["prediction"]) - offset for row in self.predict(name, f"{name}.csv")
            ]
            scores[name] = [report["eval"]["rmse"], *values]
        for ours, theirs in zip(scores["offset"], scores["plain"], strict=True):
            self.assertAlmostEqual(ours, theirs, delta=0.05)
        warnings = self.report("export offset --output m.onnx")["warnings"]
        self.assertIn("float32", warnings[0])

    def positive(self, common, rare, *options, share=10):
        rows = [[i % 7, rare if i % 100 < share else common] for i in range(100)]
        self.train(
            "m", self.write("in.csv", rows, ["x", "y"]), JOB, "--overwrite --steps 1", *options
        )
        return self.report("inspect m")["heads"][0]["classes"][1]

    def test_the_rare_class_is_positive_unless_the_words_say(self):
        self.assertEqual(self.positive("legit", "fraud"), "fraud")
        self.assertEqual(self.positive("legit", "fraud", share=45), "legit")
        self.assertEqual(self.positive("legit", "fraud", "--positive-class Legit"), "legit")
        self.assertEqual(self.positive("legit", "fraud", "--compat tensorflow"), "legit")
        pairs = [("Yes", "no"), ("1", "0"), ("True", "False"), ("churn", "no churn"), ("Y", "N")]
        for yes, no in pairs:
            self.assertEqual(self.positive(yes, no), yes)

    def test_evaluate_takes_the_other_class(self):
        self.train("m", self.write("in.csv", make_rows(200, noise=1)), JOB, "--epochs 20")
        rows = self.predict("m in.csv --keep y")
        found = [row["prediction"] == "no" for row in rows if row["y"] == "no"]
        usual, other = (
            self.report("evaluate m in.csv"),
            self.report("evaluate m in.csv --positive-class no"),
        )
        self.assertAlmostEqual(other["recall"], sum(found) / len(found))
        self.assertAlmostEqual(other["prediction/mean"], 1 - usual["prediction/mean"], 6)
        for key in ["auc", "accuracy", "loss"]:
            self.assertAlmostEqual(other[key], usual[key])
        self.refused("evaluate m in.csv --positive-class x", code=2, says=["'no' and 'yes'"])

    def test_a_missing_label_names_the_option(self):
        for blank in ["", "NA"]:
            rows = make_rows(50)
            rows[7][-1] = blank
            job = ["train", self.write("in.csv", rows), JOB, "--steps 1 --overwrite"]
            self.refused(*job, code=1, says=["line 9", "--on-bad-row skip"])
            self.assertEqual(self.report(*job, "--on-bad-row skip")["skipped_rows"], 1)

    def test_one_head_of_several_needs_no_label(self):
        rows = [[*row, "" if i % 3 else 50 + row[0]] for i, row in enumerate(make_rows(300))]
        rows[3][-2] = ""
        heads = ["--heads", json.dumps([{"label": "y"}, {"label": "spent"}])]
        self.write("in.csv", rows, [*HEADER, "spent"])
        scores = self.train("m", "in.csv --eval in.csv --on-bad-row skip", heads)["eval"]
        known = [row[-1] for row in rows if row[-1] != ""]
        self.assertAlmostEqual(scores["label/mean/spent"], sum(known) / len(known))
        self.assertLess(scores["rmse/spent"], 0.4)
        self.assertEqual(scores["examples"], 300)
        rows[3][-1] = ""
        self.refused(
            "evaluate m", self.write("in.csv", rows, [*HEADER, "spent"]), code=1, says=["line 5"]
        )

    def test_a_class_that_training_lacks_counts_as_wrong(self):
        for task in ["binary", "multiclass"]:
            rows = make_rows(200, task)
            self.write("in.csv", rows)
            self.write("new.csv", rows + [[*row[:-1], "other"] for row in rows[:50]])
            job = "--validation new.csv --eval new.csv --epochs 5 --json --quiet --overwrite"
            done = self.lockstep("train in.csv", JOB, job)
            known = self.report("evaluate model in.csv")
            for which in ["validation", "eval"]:
                scores = json.loads(done.stdout)[which]
                self.assertIn(f"--{which}: 50 rows have a class", done.stderr)
                self.assertEqual(
                    (scores["unknown_class_rows"], scores["loss"]), (50, known["loss"])
                )
                self.assertAlmostEqual(scores["accuracy"], 0.8 * known["accuracy"])


class LightRows(Case):
    def test_a_wild_label_of_tiny_weight_does_not_set_the_scale(self):
        rows = [[i % 41 / 10, i % 41 / 5 + 0.5, 1 + i % 3] for i in range(400)]
        names = ["x", "y", "w"]
        self.write("clean.csv", rows, names)
        self.write("in.csv", rows + [[2, 1e7, 1e-14]] * 3, names)
        job = "in.csv --label y --weight w --model linear --epochs 20 --eval clean.csv"
        self.assertLess(self.train("m", job)["eval"]["rmse"], 0.1)

    def test_the_weighted_scale_is_the_same_beyond_memory(self):
        rows = [[i % 41, i % 97 / 8, 1 + i % 97, "x" * 200 + str(i)] for i in range(90_000)]
        self.write("in.csv", rows, ["x", "y", "w", "pad"])
        job = "in.csv --label y --weight w --model linear --steps 3"
        self.assertEqual(
            self.train("m", job)["weights_digest"],
            self.train("n", job, "--memory 1M")["weights_digest"],
        )


if __name__ == "__main__":
    main()
