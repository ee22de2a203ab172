"""--loss and --class-weight."""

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


if __name__ == "__main__":
    main()
