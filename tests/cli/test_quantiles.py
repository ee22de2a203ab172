"""--quantiles: intervals that follow each row, and cover their share of new rows."""

import json
import random
import statistics

import pypi
from harness import Case, main

HEADER = ["x", "spread", "day", "y"]
NET = "--label y --hidden-units 19 --ensemble 1 --batch-size 64 --learning-rate 0.02 --threads 1"
INTERVAL = "--quantiles 0.95,0.05"
LOW, HIGH, COVERAGE = "quantile_0.05", "quantile_0.95", "coverage/interval_0.05_0.95"

RUN_ONNX = """
    import numpy as np, onnx, onnxruntime
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    cells = json.load(open("cells.json"))
    kinds = {"tensor(float)": np.float32, "tensor(double)": np.float64}
    feeds = {x.name: np.array(cells[x.name], kinds[x.type])[:, None] for x in session.get_inputs()}
    outputs = zip(session.get_outputs(), session.run(None, feeds))
    print(json.dumps({port.name: values.tolist() for port, values in outputs}))
"""


def noisy_rows(count, seed, offset=100):
    """The column `spread` is the deviation of the label's noise."""
    draw = random.Random(seed)
    rows = []
    for day in range(count):
        x, spread = round(draw.gauss(0, 1), 3), round(draw.uniform(0.5, 5), 3)
        rows.append([x, spread, day, round(offset + 10 * x + draw.gauss(0, spread), 3)])
    return rows


def column(rows, name):
    return [float(row[name]) for row in rows]


class Quantiles(Case):
    def setUp(self):
        super().setUp()
        self.write("in.csv", noisy_rows(1500, 1), HEADER)
        self.new = noisy_rows(1500, 2)
        self.write("new.csv", self.new, HEADER)

    def fit(self, model, *options):
        return self.train(model, "in.csv --ignore day", NET, *options)

    def test_intervals_follow_the_rows_and_cover_new_ones(self):
        for model, holdout in [("folds", "--folds 3"), ("split", "--validation 0.4")]:
            with self.subTest(holdout):
                report = self.fit(model, INTERVAL, holdout, "--epochs 15 --eval new.csv")
                self.assertAlmostEqual(report["validation"][COVERAGE], 0.9, delta=0.005)
                rows = self.predict(model, "new.csv")
                self.assertEqual(list(rows[0]), ["prediction", LOW, HIGH])
                labels, lows, highs = (
                    [r[-1] for r in self.new],
                    column(rows, LOW),
                    column(rows, HIGH),
                )
                widths = [high - low for low, high in zip(lows, highs, strict=True)]
                self.assertGreater(statistics.correlation(widths, [r[1] for r in self.new]), 0.5)

                metrics = self.report("evaluate", model, "new.csv")
                self.assertAlmostEqual(metrics[COVERAGE], 0.9, delta=0.035)
                expected = {
                    COVERAGE: [a <= y <= b for a, y, b in zip(lows, labels, highs, strict=True)],
                    "coverage/" + HIGH: [y <= b for y, b in zip(labels, highs, strict=True)],
                    "mean_width/interval_0.05_0.95": widths,
                    "pinball_loss/" + LOW: [
                        max(0.05 * (y - a), 0.95 * (a - y))
                        for a, y in zip(lows, labels, strict=True)
                    ],
                }
                for key, terms in expected.items():
                    self.assertAlmostEqual(metrics[key], statistics.fmean(terms), 5, key)
                    self.assertEqual(metrics[key], report["eval"][key])

    def test_eval_takes_the_calibration_of_the_step_that_is_kept(self):
        self.write("in.csv", noisy_rows(80, 1), HEADER)
        report = self.fit(
            "m", INTERVAL, "--validation 0.5 --epochs 90 --export-best --eval new.csv"
        )
        self.assertLess(report["model_step"], report["step"])
        for model in ("m", "m/export/best.safetensors"):
            metrics = self.report("evaluate", model, "new.csv")
            self.assertEqual(metrics["pinball_loss"], report["eval"]["pinball_loss"])

    def test_same_bits_on_any_threads_and_after_a_resume(self):
        for holdout in ("--folds 2", "--validation 0.25"):
            job = f"{INTERVAL} {holdout} --schedule constant"
            self.fit("whole", job, "--epochs 4 --overwrite")
            self.fit("parts", job, "--epochs 2 --overwrite")
            self.fit("parts", job, "--epochs 4 --threads 3 --replicas 2")
            self.assertEqual(
                self.predict("whole new.csv"), self.predict("parts new.csv --threads 3")
            )

    def test_they_never_cross_and_exports_agree(self):
        levels = [0.1, 0.49, 0.5, 0.51, 0.9]
        self.fit("m", "--folds 2 --steps 3 --quantiles", ",".join(map(str, levels)))
        rows, names = self.predict("m new.csv"), [f"quantile_{level}" for level in levels]
        for row in rows:
            values = [float(row[name]) for name in names]
            self.assertEqual(values, sorted(values))
        self.lockstep("export m --output m.safetensors")
        self.assertEqual(self.predict("m.safetensors new.csv"), rows)
        self.lockstep("export m --output m.onnx")
        (self.dir / "cells.json").write_text(
            json.dumps(dict(zip(HEADER, zip(*self.new, strict=True), strict=True)))
        )
        outputs = pypi.run(self, RUN_ONNX)
        self.assertEqual(len(outputs["logits"][0]), 1)
        for name in names:
            gaps = [abs(a - b) for [a], b in zip(outputs[name], column(rows, name), strict=True)]
            self.assertLess(max(gaps), 1e-3)

    def test_a_large_offset_keeps_its_digits(self):
        self.write("in.csv", noisy_rows(1500, 1, offset=1e12), HEADER)
        report = self.fit("m", INTERVAL, "--validation 0.4 --epochs 5")
        self.assertAlmostEqual(report["validation"][COVERAGE], 0.9, delta=0.005)
        rows = self.predict("m new.csv")
        self.assertTrue(
            all(0 < b - a < 99 for a, b in zip(column(rows, LOW), column(rows, HIGH), strict=True))
        )

    def test_without_held_out_rows_it_warns_or_keeps_a_calibration(self):
        def warns(*options):
            done = self.lockstep("train in.csv --overwrite --epochs 2", NET, INTERVAL, *options)
            return "to calibrate the quantiles" in done.stderr

        self.assertTrue(warns("--validation 0"))
        self.assertFalse(warns("--time day"))  # which trains again on all the rows
        self.assertFalse(warns("--model-dir old"))
        self.assertFalse(warns("--validation 0 --continue-from old"))

    def test_other_commands_take_such_a_model(self):
        self.fit("m", INTERVAL, "--folds 2 --epochs 10")
        self.write("few.csv", self.new[:40], HEADER)
        for row in self.predict("m few.csv --explain"):
            parts = sum(float(row[key]) for key in row if key.startswith(("base", "contribution")))
            self.assertAlmostEqual(parts, float(row["prediction"]), 3)
            self.assertLess(float(row[LOW]), float(row[HIGH]))
        self.lockstep("report m few.csv --output r.html")
        self.assertRegex((self.dir / "r.html").read_text(), r"Within the interval\D+\d+(\.\d)?%")
        before = self.report("evaluate m new.csv")
        for start in ("--continue-from m", "--warm-start m " + INTERVAL):
            after = self.fit("n --overwrite --folds 2 --steps 1 --eval new.csv", start)["eval"]
            key = "pinball_loss/" + HIGH
            self.assertLess(after[key], 1.3 * before[key], start)

    def test_a_head_has_its_own(self):
        heads = [{"label": "spread"}, {"label": "y", "quantiles": [0.05, 0.95]}]
        report = self.train(
            "m in.csv --epochs 2 --threads 1 --folds 2 --heads", [json.dumps(heads)]
        )
        self.assertAlmostEqual(report["validation"][COVERAGE + "/y"], 0.9, delta=0.005)
        names = ["prediction/spread", "prediction/y", LOW + "/y", HIGH + "/y"]
        self.assertEqual(list(self.predict("m new.csv")[0]), names)

    def test_bad_quantiles(self):
        self.write("classes.csv", [[i, "ab"[i % 2], i % 3, "1|2"] for i in range(40)], list("xabc"))
        for options, says in [
            ("in.csv --label y --quantiles 0,0.5", "between 0 and 1"),
            ("in.csv --label y --quantiles 1", "between 0 and 1"),
            ("in.csv --label y --quantiles 5,95", "--quantiles"),
            ("in.csv --label y --quantiles 0.1,0.9,0.10", "0.1 twice"),
            ("classes.csv --label a --quantiles 0.5", "for regression, not binary"),
            ("classes.csv --label b --quantiles 0.5", "give --task regression"),
            ("classes.csv --label c --label-dimension 2 --quantiles 0.5", "one number"),
        ]:
            self.refused("train", options, code=2, says=[says])


if __name__ == "__main__":
    main()
