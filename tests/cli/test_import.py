"""`lockstep import`, on checkpoints that TensorFlow wrote."""

import json
import shutil
import struct

import harness
from harness import ROOT, read_csv

GOLDEN = ROOT / "tests/golden"
DNN, WIDE_DEEP = GOLDEN / "dnn_classifier", GOLDEN / "wide_deep_partitioned"
ESTIMATORS = GOLDEN / "estimators"


def load(path):
    return json.loads(path.read_text())


def job_for(golden):
    keys = load(golden / "model.json")
    return {key: keys[key] for key in ("inputs", "dnn_columns", "linear_columns") if key in keys}


def tensors(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    del header["__metadata__"]
    result = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        result[name] = struct.unpack_from(f"<{(end - first) // 4}f", content, start + first)
    return result


def our_name(name):
    name = name.removeprefix("training/Adagrad/")
    for theirs, ours in (("Adagrad", "accumulator"), ("Ftrl_1", "linear"), ("Ftrl", "accumulator")):
        name = name.replace(f"/{theirs}", f"/{ours}")
    return name


class Import(harness.Case):
    def command(self, source, job, model="m"):
        (self.dir / "job.json").write_text(json.dumps(job, indent=1))
        return ["import", str(source), "--config", "job.json", "--model-dir", model]

    def bring(self, source, job, model="m"):
        return self.report(self.command(source, job, model))

    def assert_close(self, got, wanted, what="", tolerance=1e-5):
        self.assertAlmostEqual(float(got), wanted, delta=tolerance * (1 + abs(wanted)), msg=what)

    def assert_logits(self, model, wanted):
        rows = self.predict(model, [ESTIMATORS / "rows.csv"], "--logits")
        for row, logits in zip(rows, wanted, strict=True):
            got = [value for key, value in row.items() if key.startswith("logit")]
            for ours, theirs in zip(got, logits, strict=True):
                self.assert_close(ours, theirs)

    def check_golden(self, golden):
        facts = load(golden / "model.json")
        report = self.bring(golden, job_for(golden))
        self.assertEqual((report["api"], report["step"]), (facts["api"], 150))
        self.assertEqual(report["settings"]["hidden_units"], facts["hidden_units"])
        self.assertEqual(report["weights_digest"], self.report("inspect m")["weights_digest"])

        rows = read_csv((golden / "inputs.csv").read_text())
        header = [key for key in rows[0] if key != "label"]
        self.write("unlabelled.csv", [[row[key] for key in header] for row in rows], header)
        wanted = read_csv((golden / "predictions.csv").read_text())
        for got, row in zip(self.predict("m unlabelled.csv --logits"), wanted, strict=True):
            self.assertEqual(got["prediction"], row["class_id"])
            self.assert_close(got["probability_0"], float(row["prob_0"]))
            self.assert_close(got["probability_1"], float(row["prob_1"]))
            self.assert_close(list(got.values())[-1], float(row["logit_0"]))

        metrics = self.report("evaluate m", [golden / "inputs.csv"])
        self.assert_close(metrics["loss"], facts["eval_metrics"]["average_loss"])
        approximate = {"loss", "average_loss", "auc", "auc_precision_recall", "global_step"}
        for key in facts["eval_metrics"].keys() - approximate:
            self.assert_close(metrics[key], facts["eval_metrics"][key], key)

        stored = tensors(self.newest("m"))
        sums = {our_name(k): v["sum"] for k, v in facts["variables"].items() if v["shape"]}
        self.assertEqual(stored.keys(), sums.keys())
        for name, total in sums.items():
            self.assert_close(sum(stored[name]), total, name)
        again = self.report("import", [golden], "--config m/job.json --model-dir again")
        self.assertEqual(again["notes"], [])
        self.assertEqual(tensors(self.newest("again")), stored)
        return report["settings"]

    def test_v2_dnn(self):
        settings = self.check_golden(DNN)
        self.assertEqual((settings["optimizer"], settings["learning_rate"]), ("adagrad", 0.1))

    def test_v1_wide_and_deep_in_shards(self):
        settings = self.check_golden(WIDE_DEEP)
        self.assertEqual((settings["loss_reduction"], settings["epsilon"]), ("sum", 0))
        self.assertEqual(settings["linear_learning_rate"], 0.05)

    def test_predictions_and_the_next_step_are_tensorflows(self):
        cases = sorted(path.parent for path in ESTIMATORS.glob("*/job.json"))
        self.assertGreater(len(cases), 15)
        for case in cases:
            with self.subTest(case.name):
                wanted = load(case / "logits.json")
                self.bring(case, load(case / "job.json"), case.name)
                self.assert_logits(case.name, wanted["before"])
                # v2 never trains a shared table, and we have no proximal Adagrad.
                if case.name in ("v2_shared", "v1_proximal"):
                    continue
                run = self.train(case.name, [ESTIMATORS / "rows.csv"], "--epochs 1")
                self.assertEqual(run["step"], 6)
                self.assert_logits(case.name, wanted["after"])

    def test_continuing_starts_from_the_old_loss_and_state(self):
        self.bring(WIDE_DEEP, job_for(WIDE_DEEP))
        rows = read_csv((WIDE_DEEP / "inputs.csv").read_text())
        new = [list((row | {"color": "red", "score": 0.5}).values()) for row in rows[:8]]
        self.write("new.csv", new, list(rows[0]))
        run = self.train("next", "new.csv --continue-from m --steps 1")
        self.assertEqual(run["step"], 151)
        old = load(WIDE_DEEP / "model.json")["eval_metrics"]["average_loss"]
        loss = self.report("evaluate next", [WIDE_DEEP / "inputs.csv"])["loss"]
        self.assert_close(loss, old, tolerance=0.005)

        before, after = tensors(self.newest("m")), tensors(self.newest("next"))
        colour = "linear/linear_model/color/weights"
        for name in (colour, f"{colour}/accumulator", f"{colour}/linear"):
            self.assertEqual(before[name][1:], after[name][1:], "no new row is green or blue")
            self.assertNotEqual(before[name][0], after[name][0])
        bias = "linear/linear_model/bias_weights/accumulator"
        self.assertTrue(0 < after[bias][0] - before[bias][0] < 8**2)

    def test_the_job_wins_and_hears_what_is_lost(self):
        report = self.bring(DNN, job_for(DNN) | {"optimizer": "adam", "label": "y"})
        self.assertIn("trained by Adagrad", " ".join(report["notes"]))
        self.assertEqual(set(tensors(self.newest("m"))["dnn/logits/kernel/v"]), {0})
        report = self.bring(WIDE_DEEP, job_for(WIDE_DEEP) | {"linear_learning_rate": 1}, "n")
        self.assertIn("shows that it was 0.05", " ".join(report["notes"]))
        self.assertEqual(report["settings"]["linear_learning_rate"], 1)

    def test_another_ftrl_rate_keeps_the_model(self):
        rows, job = [WIDE_DEEP / "inputs.csv"], job_for(WIDE_DEEP)
        self.bring(WIDE_DEEP, job)
        self.bring(WIDE_DEEP, job | {"linear_learning_rate": 0.005}, "slow")
        before = self.report("evaluate m", rows)["loss"]
        self.train("new", rows, "--continue-from m --steps 1 --linear-learning-rate 0.005")
        self.train("slow", rows, "--steps 1")
        for model in ("new", "slow"):
            self.assertLess(self.report("evaluate", model, rows)["loss"], before + 0.02)

    def test_a_checkpoint_given_as_a_model_names_import(self):
        rows = [DNN / "inputs.csv"]
        for model in (DNN, DNN / "model.ckpt-150", DNN / "model.ckpt-150.index"):
            for command in (
                ("predict", [model], rows),
                ("evaluate", [model], rows),
                ("inspect", [model]),
                ("train --model-dir new --label label", rows, "--warm-start", [model]),
                ("train --model-dir new", rows, "--continue-from", [model]),
            ):
                self.refused(*command, code=1, says=["TensorFlow", "lockstep import"])

    def test_which_checkpoint_is_read(self):
        shutil.copytree(DNN, self.dir / "tf")
        listed = self.dir / "tf/checkpoint"
        listed.unlink()
        listed.write_text('model_checkpoint_path: "/gone/model.ckpt-150"\n')
        (self.dir / "tf/model.ckpt-900.index").write_text("unfinished")
        for i, path in enumerate(("tf", "tf/model.ckpt-150", "tf/model.ckpt-150.index")):
            self.assertEqual(self.bring(path, job_for(DNN), f"m{i}")["step"], 150)
        listed.write_text('model_checkpoint_path: "model.ckpt-7"\n')
        self.refused(self.command("tf", job_for(DNN)), code=1, says=["ckpt-7.index is missing"])
        self.refused(self.command("m0", job_for(DNN)), code=1, says=["no TensorFlow checkpoint"])

    def test_a_job_that_does_not_fit(self):
        def refused(change, *says, code=1):
            job = job_for(WIDE_DEEP)
            change(job)
            self.refused(self.command(WIDE_DEEP, job), code=code, says=says)
            self.assertFalse((self.dir / "m").exists())

        table = "city_embedding/embedding_weights"
        refused(lambda job: job["dnn_columns"][1].update(dimension=5), table, "[20, 4]", "[20, 5]")
        refused(lambda job: job["dnn_columns"].pop(0), "_0/kernel", "[10, 6]", "[9, 6]")
        refused(lambda job: job["dnn_columns"].pop(1), "does not use", table)
        refused(lambda job: job.pop("linear_columns"), "does not use", "linear/")
        refused(lambda job: job["dnn_columns"][1].update(name="c"), "no variable", "/c/", table)
        refused(lambda job: job.update(batch_norm=True), "no variable", "gamma")
        refused(lambda job: job.update(hidden_units=[6, 4]), "[6, 3]", "[6, 4]")
        refused(lambda job: job.update(n_classes=3), "logits/kernel", "[3, 1]", "[3, 3]")
        refused(lambda job: job["linear_columns"][3].update(num_buckets=2**31 - 1), "[11, 1]")
        refused(lambda job: job["inputs"].pop("city"), "'city'", "inputs", code=2)
        refused(lambda job: job["dnn_columns"][0].update(kye=1), "job.json, line", code=2)
        refused(lambda job: job.clear(), "dnn_columns", code=2)

    def test_nothing_is_overwritten(self):
        self.bring(DNN, job_for(DNN))
        files = self.files("m")
        self.refused(self.command(WIDE_DEEP, job_for(WIDE_DEEP)), code=1, says=["m is not empty"])
        self.assertEqual(self.files("m"), files)


if __name__ == "__main__":
    harness.main()
