"""--loss and --class-weight."""

import json
import random
import statistics

from harness import Case, main, make_rows

NET = "--label y --hidden-units 19 --ensemble 1 --batch-size 64 --learning-rate 0.02 --threads 1"


class LossCase(Case):
    def assert_same_bits(self, options):
        for holdout in ("--folds 2", "--validation 0"):
            job = f"in.csv {NET} {options} {holdout} --schedule constant"
            self.train("whole", job, "--epochs 2 --overwrite")
            self.train("parts", job, "--epochs 1 --overwrite")
            self.train("parts", job, "--epochs 2 --threads 3 --replicas 2")
            self.assertEqual(self.predict("whole in.csv"), self.predict("parts in.csv"))


class RobustLosses(LossCase):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(600, "regression")
        for row in self.rows[::25]:
            row[-1] *= 1000
        self.write("in.csv", self.rows)
        self.write("clean.csv", make_rows(300, "regression", seed=2))

    def test_outliers_do_not_move_them(self):
        def error(loss):
            report = self.train(loss, "in.csv --epochs 20 --eval clean.csv --loss", loss, NET)
            return report["eval"]["rmse"]

        self.assertGreater(error("squared"), 100)
        self.assertLess(error("absolute"), 5)  # the noise is 3
        self.assertLess(error("huber"), 5)

    def test_every_loss_is_shown_in_the_units_of_the_label(self):
        labels = [row[-1] for row in self.rows]
        for options, loss in [
            ("absolute", abs),
            ("huber --huber-delta 4", lambda e: e * e / 2 if abs(e) < 4 else 4 * (abs(e) - 2)),
        ]:
            still = "--steps 1 --batch-size 600 --learning-rate 0 --dropout 0 --overwrite"
            report = self.train("m in.csv --eval in.csv", NET, still, "--loss", options)
            guesses = [float(row["prediction"]) for row in self.predict("m in.csv")]
            wanted = statistics.fmean(loss(a - b) for a, b in zip(guesses, labels, strict=True))
            self.assertAlmostEqual(report["eval"]["loss"] / wanted, 1, 7)
            self.assertAlmostEqual(report["curve"][0]["loss"] / wanted, 1, 5)
            least = min(
                statistics.fmean(loss(c - y) for y in labels) for c in sorted(labels)[280:320]
            )
            self.assertAlmostEqual(report["eval"]["loss_baseline"], least, delta=0.01)

    def test_same_bits_on_any_threads_and_after_a_resume(self):
        self.assert_same_bits("--loss huber")

    def test_bad_options(self):
        self.write("classes.csv", make_rows(50))
        for options, says in [
            ("classes.csv --loss absolute", "--loss is for regression, not binary"),
            ("in.csv --huber-delta 1", "without --loss huber"),
            ("in.csv --loss huber --huber-delta 0", "--huber-delta"),
            ("in.csv --loss l1", "absolute"),
        ]:
            self.refused("train --label y", options, code=2, says=[says])


def rare_rows(count, classes, seed):
    """Nine rows in ten have the first class, and `x` tells little of the others."""
    draw = random.Random(seed)
    labels = draw.choices(classes, [9 * (len(classes) - 1)] + [1] * (len(classes) - 1), k=count)
    return [[round(draw.gauss(classes.index(label) / 2, 1), 3), label] for label in labels]


class ClassWeights(LossCase):
    def weights(self, model):
        data = self.newest(model).read_bytes()
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        return json.loads(header["__metadata__"]["lockstep"])["heads"][0]["class_weights"]

    def test_probabilities_and_metrics_stay_those_of_the_real_rows(self):
        for classes in ("ab", "abc"):
            self.write("in.csv", rare_rows(3000, classes, 1), ["x", "y"])
            self.write("new.csv", rare_rows(1000, classes, 2), ["x", "y"])
            job = f"m in.csv {NET} --overwrite --epochs 6 --folds 2 --eval new.csv"
            plain = self.train(job)
            for weights in ("balanced", "b=8"):
                report = self.train(job, "--class-weight", weights)
                self.assertNotEqual(report["weights_digest"], plain["weights_digest"])
                for rows in ("validation", "eval"):
                    self.assertAlmostEqual(report[rows]["loss"], plain[rows]["loss"], delta=0.015)
                shares = [float(row["probability_a"]) for row in self.predict("m new.csv")]
                self.assertAlmostEqual(statistics.fmean(shares), 0.9, delta=0.02)

    def test_a_step_follows_the_weighted_loss(self):
        """From logits of 0, the loss sees the weights' own shares as its probabilities."""
        self.write("in.csv", [[0, label] for label in "aaaaabbc"], ["x", "y"])
        columns = [json.dumps([{"type": "numeric", "key": "x"}])]
        step = (
            "--optimizer sgd --learning-rate 1 --steps 1 --no-average-weights --schedule constant"
        )
        self.train("m in.csv --label y --class-weight b=3,c=4", step, "--linear-columns", columns)
        row = self.predict("m in.csv --logits")[0]
        for name, rows, weight in [("a", 5, 1), ("b", 2, 3), ("c", 1, 4)]:
            wanted = (rows * weight - (5 + 6 + 4) * weight / 8) / 8
            self.assertAlmostEqual(float(row["logit_" + name]), wanted, 5)

    def test_balanced_counts_row_weights_and_takes_a_class_of_one_row(self):
        rows = [[i % 7, 1 + 2 * (i % 2), "ab"[i % 2]] for i in range(200)] + [[9, 2, "c"]]
        self.write("in.csv", rows, ["x", "w", "y"])
        job = "--weight w --class-weight balanced --label-vocabulary a,b,c,d --epochs 2 --folds 2"
        self.train("m in.csv", NET, job)
        self.assertEqual(self.weights("m"), [134 / 100, 134 / 300, 134 / 2, 1])

    def test_same_bits_on_any_threads_and_after_a_resume(self):
        self.write("in.csv", make_rows(400, "multiclass"))
        self.assert_same_bits("--class-weight balanced")

    def test_bad_weights(self):
        self.write("in.csv", make_rows(50))
        for options, says in [
            ("y --class-weight even", "balanced, or a list of CLASS=WEIGHT"),
            ("y --class-weight balanced,yes=2", "balanced, or a list of CLASS=WEIGHT"),
            ("y --class-weight maybe=2", "'maybe', which is not a class"),
            ("y --class-weight yes=0", "weights from"),
            ("y --class-weight yes=2,Yes=3", "'yes' twice"),
            ("x1 --class-weight balanced", "not regression"),
        ]:
            self.refused("train in.csv --label", options, code=2, says=[says])


if __name__ == "__main__":
    main()
