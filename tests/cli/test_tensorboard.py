"""Event files, and the summary in the terminal."""

import json
import os
import shutil

import events
import pypi
from harness import SMALL, checkpoint_name, main

from cluster import ClusterCase

JOB = f"in.csv --label y {SMALL}"
SCALARS = ["loss", "global_step/sec", "examples/sec", "time/input_wait_ms", "time/compute_ms"]
LAYERS = {"dnn/hiddenlayer_0": 19, "dnn/hiddenlayer_1": 7, "dnn/logits": 1}


class TensorBoard(ClusterCase):
    def read(self, name):
        return events.read(self.dir / name)

    def test_a_dnn_shows_its_loss_speed_and_layers(self):
        report = self.train("m", "in.csv --label y --hidden-units 19,7 --steps 250")
        series = self.read("m")
        inner = [f"{n}/{t}" for n in LAYERS for t in ("fraction_of_zero_values", "activation")]
        self.assertCountEqual(series, SCALARS + inner)
        for tag in SCALARS:
            self.assertEqual(events.steps(series[tag]), [100, 200, 250])
            self.assertTrue(all(value > 0 for _, value in series[tag]), tag)
        # Both average the same batches: the curve's points cover 4 steps each.
        first = sum(point["loss"] for point in report["curve"][:25]) / 25
        self.assertAlmostEqual(series["loss"][0][1], first, delta=1e-6)
        for key in ("read_seconds", "input_wait_seconds", "compute_seconds"):
            self.assertGreater(report[key], 0)
        for layer, width in LAYERS.items():
            self.assertEqual(series[f"{layer}/activation"][0][0], 100)
            step, shape = series[f"{layer}/activation"][-1]
            self.assertEqual(
                (step, shape["count"], sum(shape["counts"])), (250, *[256 * width] * 2)
            )
            self.assertEqual(shape["limits"], sorted(shape["limits"]))
            zeros = series[f"{layer}/fraction_of_zero_values"][-1][1]
            self.assertTrue(zeros == 0 if width == 1 else 0.1 < zeros < 0.9, zeros)

    def test_the_histogram_of_logits_is_that_of_predict(self):
        self.write("few.csv", self.rows[:200])
        self.train("m", "few.csv --label y --steps 30", SMALL)
        rows = self.predict("m few.csv --logits")
        logits = [float(row[next(key for key in row if "logit" in key)]) for row in rows]
        shape = self.read("m")["dnn/logits/activation"][-1][1]
        wanted = {"min": min(logits), "max": max(logits), "sum": sum(logits), "count": 200}
        for key, value in (wanted | {"squares": sum(x * x for x in logits)}).items():
            self.assertAlmostEqual(shape[key], value, delta=1e-4, msg=key)
        below = sum(x < shape["limits"][14] for x in logits)
        self.assertEqual(sum(shape["counts"][:15]), below)

    def test_a_linear_model_shows_its_bias_and_sparsity(self):
        words = {"type": "vocabulary", "key": "colour", "vocabulary": ["red", "a", "b", "c"]}
        self.train("m", "in.csv --label y --steps 20 --linear-columns", [json.dumps([words])])
        series = self.read("m")
        self.assertEqual(series["fraction_of_zero_weights"], [(20, 0.75)])
        others = self.predict("m in.csv --logits --keep colour")
        row = next(row for row in others if row["colour"] != "red")
        bias = float(row[next(key for key in row if "logit" in key)])
        self.assertAlmostEqual(series["bias"][0][1], bias, delta=1e-6)

    def test_metrics_have_directories_of_their_own(self):
        job = f"{JOB} --validation 0.2 --epochs 3 --eval in.csv --eval-every 4"
        report = self.train("m", job)
        validation, scored = self.read("m/validation"), self.read("m/eval")
        self.assertEqual(events.steps(validation["auc"]), [5, 10, 15])
        self.assertEqual(events.steps(scored["accuracy"]), [4, 8, 12, 15])
        self.assertAlmostEqual(validation["loss"][-1][1], report["validation"]["loss"], delta=1e-6)
        self.assertAlmostEqual(scored["auc"][-1][1], report["eval"]["auc"], delta=1e-6)
        self.train("m", job)
        self.assertEqual((self.read("m/validation"), self.read("m/eval")), (validation, scored))

    def test_they_change_no_bit_anywhere(self):
        self.train("off", JOB, "--steps 30 --save-summary-steps 0")
        self.assertEqual(list((self.dir / "off").glob("events*")), [])
        job = f"{JOB} --steps 30 --save-summary-steps 1"
        self.train("on", job)
        self.train("mirrored", job, "--strategy mirrored --replicas 3")
        self.launched(2, "train --model-dir workers --threads 1", job)
        for model in ("on", "mirrored", "workers"):
            self.assert_same_checkpoint(model, "off")
            series = self.read(model)
            self.assertEqual(events.steps(series["loss"]), list(range(1, 31)))
            self.assertEqual(series["loss"], self.read("on")["loss"])
            tag = "dnn/hiddenlayer_1/activation"
            self.assertEqual(series[tag][-1], self.read("on")[tag][-1])

    def lose_steps_and_resume(self):
        """Leaves what a killed run does: events past its last checkpoint, the last cut short."""
        job = f"{JOB} --save-summary-steps 5 --checkpoint-steps 20 --eval in.csv --eval-every 10"
        self.train("m", job, "--steps 35")
        (self.dir / "m" / checkpoint_name(35)).unlink()
        (path,) = (self.dir / "m/eval").iterdir()
        os.truncate(path, path.stat().st_size - 3)
        self.train("m", job, "--steps 50")

    def test_a_resumed_run_shows_each_step_once(self):
        theirs = self.dir / "m/events.out.tfevents.1.tensorflow"
        theirs.parent.mkdir()
        theirs.write_text("not ours")
        self.lose_steps_and_resume()
        self.assertEqual(events.steps(self.read("m")["loss"]), list(range(5, 51, 5)))
        self.assertEqual(events.steps(self.read("m/eval")["loss"]), [10, 20, 30, 40, 50])
        for pairs in self.read("m").values():
            self.assertEqual(events.steps(pairs), sorted(set(events.steps(pairs))))
        self.assertEqual(theirs.read_text(), "not ours")

    def test_a_failure_to_write_them_is_one_warning(self):
        job = f"train {JOB} --model-dir m --validation 0.2"
        self.lockstep(job, "--epochs 1")
        shutil.rmtree(self.dir / "m/validation")
        (self.dir / "m/validation").symlink_to("nowhere/at/all")
        log = self.lockstep(job, "--epochs 4").stderr
        self.assertEqual(log.count("warning: training goes on without TensorBoard events"), 1)
        self.assertEqual(self.last_step("m"), 20)

    def test_the_real_tensorboard_reads_them(self):
        pypi.require(self)
        self.lose_steps_and_resume()
        seen = pypi.run(
            self,
            """
            from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
            from tensorboard.backend.event_processing import plugin_event_multiplexer as served
            run = EventAccumulator("m", {"histograms": 0}).Reload()
            board = served.EventMultiplexer().AddRunsFromDirectory("m").Reload()
            shape = run.Histograms("dnn/logits/activation")[-1].histogram_value
            print(json.dumps({
                "loss": [[each.step, each.value] for each in run.Scalars("loss")],
                "counts": shape.bucket,
                "scalars": sorted(board.PluginRunToTagToContent("scalars")["."]),
                "histograms": sorted(board.PluginRunToTagToContent("histograms")["."]),
                "auc": [each.step for each in board.Tensors("eval", "auc")],
            }))
            """,
        )
        series = self.read("m")
        self.assertEqual(seen["loss"], [list(pair) for pair in series["loss"]])
        self.assertEqual(seen["counts"], series["dnn/logits/activation"][-1][1]["counts"])
        self.assertCountEqual(seen["scalars"] + seen["histograms"], series)
        self.assertEqual(seen["auc"], [10, 20, 30, 40, 50])

    def test_the_learning_curve_spans_resumes(self):
        job = f"train {JOB} --validation 0.2 --patience 99"
        whole = self.report(job, "--model-dir whole --steps 200")
        self.assertEqual([point["step"] for point in whole["curve"]], list(range(4, 201, 4)))
        self.assertEqual(sum("validation_loss" in point for point in whole["curve"]), 40)
        self.assertLess(whole["curve"][-1]["loss"], whole["curve"][0]["loss"])
        self.lockstep(job, "--model-dir m --steps 63")
        text = self.lockstep(job, "--model-dir m --steps 200").stdout
        self.assertEqual(self.report(job, "--model-dir m --steps 200")["curve"], whole["curve"])
        self.assertRegex(text, r"\A[ -~\n]+\Z")
        rows = [line.split("|")[1] for line in text.splitlines() if "|" in line]
        self.assertTrue(rows[0].startswith(("*", "o", " o")), text)
        self.assertGreater("".join(rows).count("o"), 30)
        self.assertEqual("".join(rows).count("@"), 1)


if __name__ == "__main__":
    main()
