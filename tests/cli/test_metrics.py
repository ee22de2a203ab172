"""The metrics against scikit-learn's, on the command's own predictions."""

import json
import random

import pypi
from harness import HEADER, Case, main, make_rows

QUICK = "--label y --weight w --hidden-units 8 --ensemble 1 --steps 60"

JUDGE = """
import numpy as np, pandas as pd
from sklearn import metrics as m

def gap(p, true, w):
    bins = np.minimum(p * 10, 9).astype(int)
    return np.abs(np.bincount(bins, w * (p - true))).sum() / w.sum()

def per_class(y, called, w, names):
    found = m.precision_recall_fscore_support(y, called, sample_weight=w, zero_division=0)
    keys = ["precision", "recall", "f1", "support"]
    return {name: dict(zip(keys, map(float, own))) for name, *own in zip(names, *found)}

def classes(rows, y, w):
    names, called = sorted(set(y)), rows.prediction
    p = rows[[f"probability_{name}" for name in names]].to_numpy()
    shares = np.array([w[y == name].sum() for name in names]) / w.sum()
    cells = m.confusion_matrix(y, called, sample_weight=w)
    found = {
        "loss_baseline": m.log_loss(y, np.tile(shares, (len(y), 1)), sample_weight=w),
        "accuracy_baseline": shares.max(),
        "per_class": per_class(y, called, w, names),
        "confusion": {f"{names[a]} {names[b]}": cells[a, b] for a, b in zip(*cells.nonzero())},
        "f1": m.f1_score(y, called, average="macro", sample_weight=w),
        "calibration_error": gap(p.max(axis=1), y == called, w),
    }
    if len(names) > 2:
        return found
    positive = sys.argv[2]
    true, p = (y == positive).to_numpy(), rows[f"probability_{positive}"].to_numpy()
    precision, recall, _ = m.precision_recall_curve(true, p, sample_weight=w)
    cost = lambda t: np.average(np.where(p > t, 1 * ~true, 4 * true), weights=w)
    return found | {
        "f1": m.f1_score(true, called == positive, sample_weight=w),
        "calibration_error": gap(p, true, w),
        "cost": cost(0.5),
        "best_threshold": {
            "f1": {"f1": np.nanmax(2 * precision * recall / (precision + recall))},
            "cost": {"cost": min(map(cost, [0, *p]))},
        },
    }

def labels(rows, y, w):
    names = ["a", "b", "c"]
    true = np.array([[name in cell for name in names] for cell in y])
    p = rows[[f"probability_{name}" for name in names]].to_numpy()
    constant = lambda own: np.full(len(own), np.average(own, weights=w))
    return {
        "loss_baseline": np.mean([m.log_loss(t, constant(t), sample_weight=w) for t in true.T]),
        "f1": m.f1_score(true, p > 0.5, average="micro", sample_weight=w),
        "per_class": per_class(true, p > 0.5, w, names),
        "calibration_error": gap(p.ravel(), true.ravel(), np.repeat(w, 3)),
    }

def quantities(rows, y, w):
    square = m.mean_squared_error(y, np.full(len(y), np.average(y, weights=w)), sample_weight=w)
    r2 = m.r2_score(y, rows.prediction, sample_weight=w)
    return {"loss_baseline": square, "rmse_baseline": square**0.5, "r2": r2}

rows = pd.read_csv("p.csv")
print(json.dumps(globals()[sys.argv[1]](rows, rows.y, rows.w.to_numpy()), default=float))
"""


class Metrics(Case):
    def fit(self, rows, *options):
        draw = random.Random(2)
        self.rows = [[*row, draw.choice([0, 0.1, 1, 2.7])] for row in rows]
        self.write("rows.csv", self.rows, [*HEADER, "w"])
        return self.train("model", "rows.csv", QUICK, *options)

    def assert_has(self, ours, wanted, path=""):
        if not isinstance(wanted, dict):
            self.assertAlmostEqual(ours, wanted, delta=1e-6 * max(1, wanted), msg=path)
            return
        if path == "/per_class":
            ours = {each["class"]: each for each in ours}
        if path == "/confusion":
            ours = {f"{each['actual']} {each['predicted']}": each["count"] for each in ours}
            self.assertEqual(set(ours), set(wanted))
        for key, value in wanted.items():
            self.assert_has(ours[key], value, f"{path}/{key}")

    def judged(self, kind, options="", positive=""):
        """Also checks that neither the threads nor the rows' order change a bit."""
        ours = self.report("evaluate model rows.csv --threads 1", options)
        self.write("reversed.csv", self.rows[::-1], [*HEADER, "w"])
        self.assertEqual(self.report("evaluate model reversed.csv --threads 3", options), ours)
        self.lockstep("predict model rows.csv --keep y,w --output p.csv")
        self.assert_has(ours, pypi.run(self, JUDGE, kind, positive))
        return ours

    def test_binary_with_either_class_positive(self):
        self.fit(make_rows(1500, noise=1))
        for positive in ("yes", "no"):
            options = f"--false-negative-cost 4 --positive-class {positive}"
            for best in self.judged("classes", options, positive)["best_threshold"].values():
                again = self.report(
                    "evaluate model rows.csv --thresholds", best["threshold"], options
                )
                for key in ("precision", "recall", "f1"):
                    cut = f"{key}/positive_threshold_{best['threshold']}"
                    self.assertAlmostEqual(again[cut], best[key], 12)
        text = self.lockstep("evaluate model rows.csv --false-positive-cost 2").stdout
        self.assertRegex(text, r"Best threshold for cost: 0\.\d+, with precision")
        self.assertNotIn("undefined", text)

    def test_multiclass(self):
        self.fit(make_rows(1500, "multiclass", noise=1))
        self.judged("classes")
        done = self.lockstep("evaluate model rows.csv --false-positive-cost 2")
        self.assertRegex(done.stdout, r"By class +support +precision +recall +f1\n  high ")
        self.assertIn("are for a binary or multilabel task", done.stderr)

    def test_multilabel(self):
        tags = lambda row: "|".join(["a", "b"][row[0] > 0 :][:1] + ["c"] * (row[5] == "yes"))  # noqa: E731
        rows = [[*row[:5], tags(row)] for row in make_rows(600)]
        self.fit(rows, "--task multilabel --list-separator |")
        self.judged("labels")

    def test_regression(self):
        self.fit(make_rows(600, "regression"))
        self.judged("quantities")
        self.write("same.csv", [[*row[:5], 0.1, row[6]] for row in self.rows], [*HEADER, "w"])
        same = self.report("evaluate model same.csv")
        self.assertEqual((same["rmse_baseline"], same["r2"]), (0, None))

    def test_a_model_that_learns_only_a_constant_has_the_baseline_loss(self):
        draw = random.Random(3)
        for task, label in [("poisson", lambda: draw.randrange(9)), ("logistic", draw.random)]:
            self.write(
                "rows.csv",
                [["ab"[i % 2], y] for y in [label() for _ in range(100)] for i in (0, 1)],
                ["x", "y"],
            )
            self.train(task, "rows.csv --label y --model linear --steps 200 --task", task)
            report = self.report("evaluate", task, "rows.csv")
            self.assertAlmostEqual(report["loss"], report["loss_baseline"], 3)

    def test_many_classes_give_a_bounded_report(self):
        rows = [[i % 7, f"c{i % 3000}"] for i in range(6000)] + [[0, "c2999"]] * 5
        self.write("rows.csv", rows, ["x", "y"])
        self.train("model", "rows.csv --label y --task multiclass --model linear --steps 2")
        report = self.report("evaluate model rows.csv")
        self.assertEqual(len(report["per_class"]), 100)
        self.assertIn("c2999", [each["class"] for each in report["per_class"]])
        self.assertEqual(sum(c["actual"] != c["predicted"] for c in report["confusion"]), 100)
        self.assertAlmostEqual(report["accuracy_baseline"], 7 / 6005)
        self.assertLess(len(json.dumps(report)), 30_000)


if __name__ == "__main__":
    main()
