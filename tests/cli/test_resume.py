"""A run that is stopped and resumed equals an unbroken one, and nothing saved is lost."""

import math
import os
import re
import resource

from harness import SMALL, Case, checkpoint_name, main, make_rows

JOB = f"rows.csv --label y {SMALL}"
# Few noisy rows, so the validation loss soon turns upwards.
OVERFITS = "noisy.csv --label y --hidden-units 48 --batch-size 16 --learning-rate 0.02"


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


class Resume(Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(1003))
        self.write("noisy.csv", make_rows(200, noise=2))

    def test_mid_epoch_for_each_optimizer(self):
        digests = set()
        for name in ("sgd", "momentum", "adagrad", "adam", "adamw", "rmsprop", "ftrl"):
            with self.subTest(optimizer=name):
                job = f"{JOB} --optimizer {name}"
                self.train(name, job, "--steps 37")
                resumed = self.lockstep(f"train {job} --model-dir {name} --steps 100")
                self.assertIn("Resuming from step 37", resumed.stderr)
                digests.add(self.train(f"whole-{name}", job, "--steps 100")["weights_digest"])
                self.assert_same_checkpoint(name, f"whole-{name}")
        self.assertEqual(len(digests), 7)

    def test_ten_calls_with_evaluation_between(self):
        for steps in range(10, 101, 10):
            report = self.train("model", JOB, "--steps", steps)
            self.report("evaluate model rows.csv")
        whole = self.train("whole", JOB, "--steps 100")
        self.assert_same_checkpoint("model", "whole")
        self.assertEqual(report["examples"], whole["examples"])
        self.assertEqual(report["examples"], 6 * 1003 + 4 * 64)

    def test_epochs_count_every_row(self):
        report = self.train("model", JOB, "--epochs 3")
        self.assertEqual((report["step"], report["examples"]), (48, 3009))
        report = self.train("model", JOB, "--epochs 4")
        self.assertEqual((report["step"], report["examples"]), (64, 4012))

    def test_with_validation_and_early_stopping(self):
        job = f"{OVERFITS} --validation 0.25 --patience 4"
        whole = self.train("whole", job, "--steps 5000")
        self.assertTrue(whole["stopped_early"])
        self.assertLess(whole["model_step"], whole["step"])
        # Stops in the middle of epochs, before the best one and after it.
        for steps in (3, whole["model_step"] - 1, whole["model_step"] + 13, 5000):
            report = self.train("model", job, "--steps", steps)
        for key in ("step", "model_step", "weights_digest", "validation"):
            self.assertEqual(report[key], whole[key], key)
        self.assert_same_checkpoint("model", "whole")

    def test_with_no_length_it_stops_by_itself(self):
        report = self.train("model", OVERFITS)
        self.assertTrue(report["stopped_early"])
        self.assertEqual(report["validation"]["examples"], 200)
        self.assertEqual(self.train("model", OVERFITS)["step"], report["step"])

    def test_finished_run_changes_nothing(self):
        first, before = self.train("model", JOB, "--steps 20"), self.files("model")
        for steps in (20, 5):
            again = self.train("model", JOB, "--steps", steps)
            for key in ("step", "examples", "weights_digest"):
                self.assertEqual(again[key], first[key], key)
        self.assertEqual(self.files("model"), before)

    def test_another_job_is_refused(self):
        self.train("model", JOB, "--steps 5")
        before, rows = self.files("model"), make_rows(1003)
        self.write("fewer.csv", rows[:900])
        rows[500][1] += 1
        self.write("edited.csv", rows)
        for job, says in (
            (f"{JOB} --hidden-units 19,8", ["--hidden-units", "was 19,7 and is now 19,8"]),
            (f"{JOB} --optimizer sgd", ["--optimizer", "adamw", "sgd"]),
            (f"{JOB} --seed 4", ["--seed", "4"]),
            (f"{JOB} --label colour", ["--label", '"y"', '"colour"']),
            (JOB.replace("--batch-norm", ""), ["--batch-norm"]),
            (JOB.replace("rows.csv", "fewer.csv"), ["1003", "900"]),
            (JOB.replace("rows.csv", "edited.csv"), ["x2"]),
        ):
            with self.subTest(job=job):
                self.refused(f"train {job} --model-dir model --steps 9", code=1, says=says)
                self.assertEqual(self.files("model"), before)

    def test_renamed_data_is_the_same_data(self):
        self.train("model", JOB, "--steps 5")
        self.train("whole", JOB, "--steps 9")
        (self.dir / "rows.csv").rename(self.dir / "moved.csv")
        self.train("model", JOB.replace("rows.csv", "moved.csv"), "--steps 9")
        self.assert_same_checkpoint("model", "whole")

    def test_truncated_newest_checkpoint(self):
        self.train("model", JOB, "--steps 30 --checkpoint-steps 10")
        cut_short(self.newest("model"))
        log = self.lockstep(f"train {JOB} --model-dir model --steps 40").stderr
        self.assertRegex(log, rf"warning: model/{checkpoint_name(30)} is damaged")
        self.assertIn("Resuming from step 20", log)
        self.train("whole", JOB, "--steps 40")
        self.assert_same_checkpoint("model", "whole")

    def test_every_checkpoint_damaged(self):
        self.train("model", JOB, "--steps 30 --checkpoint-steps 10")
        for path in (self.dir / "model").iterdir():
            cut_short(path)
        before = self.files("model")
        self.refused(
            f"train {JOB} --model-dir model --steps 40",
            code=1,
            says=["model/checkpoint-", "no checkpoint there is whole"],
        )
        self.assertEqual(self.files("model"), before)

    def test_full_disk(self):
        self.train("model", JOB, "--steps 10")
        before, limit = self.files("model"), self.newest("model").stat().st_size // 2
        self.refused(
            f"train {JOB} --model-dir model --steps 20",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
            code=1,
            says=[checkpoint_name(20), "File too large", "step 10 is intact"],
        )
        self.assertEqual(self.files("model"), before)
        self.train("model", JOB, "--steps 20")
        self.train("whole", JOB, "--steps 20")
        self.assert_same_checkpoint("model", "whole")

    def test_old_checkpoints_are_removed_and_nothing_else(self):
        job = f"{JOB} --checkpoint-steps 4 --keep-checkpoints 2"
        self.train("model", job, "--steps 22")
        self.assertEqual(self.steps("model"), [20, 22])
        self.assert_no_stray_files("model")
        (self.dir / "model/checkpoint-notes.txt").write_text("mine")
        self.train("model", job, "--steps 32")
        self.assertEqual(self.steps("model"), [28, 32])
        self.assertEqual(self.files("model")["checkpoint-notes.txt"], b"mine")

    def test_best_checkpoint_is_kept_and_served(self):
        self.write("held.csv", make_rows(150, seed=2, noise=2))
        report = self.train("model", OVERFITS, "--validation held.csv --keep-checkpoints 1")
        self.assertEqual(self.steps("model"), [report["model_step"], report["step"]])
        best, last = (f"model/{checkpoint_name(step)}" for step in self.steps("model"))
        served = self.report("evaluate model held.csv")
        self.assertEqual(served, report["validation"])
        self.assertEqual(served, self.report("evaluate", best, "held.csv"))
        self.assertLess(served["loss"], self.report("evaluate", last, "held.csv")["loss"])
        self.assertEqual(self.report("inspect model")["weights_digest"], report["weights_digest"])

    def test_lost_best_checkpoint(self):
        job = f"{OVERFITS} --validation 0.25 --patience 4 --keep-checkpoints 1"
        for model, lose in (("missing", os.unlink), ("damaged", cut_short)):
            with self.subTest(best=model):
                first = self.train(model, job)
                best, last = (f"{model}/{checkpoint_name(step)}" for step in self.steps(model))
                lose(self.dir / best)
                for command in ("evaluate", "predict"):
                    says = [f"{best} is {model}", "best weights", f"name {last}"]
                    self.refused(command, model, "noisy.csv", code=1, says=says)

                # With no steps left there is nothing to pick from, and nothing changes.
                before = self.files(model)
                report = self.train(model, job, "--steps", first["step"])
                latest = self.report("inspect", last)
                self.assertEqual(report["weights_digest"], latest["weights_digest"])
                self.assertEqual(self.files(model), before)

                log = self.lockstep("train --model-dir", model, job).stderr
                self.assertIn(f"warning: {best} is {model}, so the best weights", log)
                self.assertIn(f"Resuming from step {first['step']}", log)
                self.assertEqual(log.count("warning"), 1)
                self.assert_no_stray_files(model)
                report, served = self.train(model, job), self.report("inspect", model)
                self.assertGreater(report["model_step"], first["step"])
                self.assertEqual(served["weights_digest"], report["weights_digest"])
        self.assert_same_checkpoint("missing", "damaged")

    def test_divergence_keeps_the_last_finite_checkpoint(self):
        for name in ("sgd", "adamw"):
            with self.subTest(optimizer=name):
                message = self.refused(
                    f"train rows.csv --label y --hidden-units 19,7 --model-dir {name} --steps 200",
                    f"--optimizer {name} --learning-rate 1e6 --checkpoint-steps 1",
                    code=1,
                    says=["diverged", "--learning-rate"],
                )
                step = int(re.search(r"diverged at step (\d+)", message)[1])
                self.assertEqual(self.last_step(name), step - 1)
                self.assertIn(f"step {step - 1} is intact", message)
                self.assertTrue(math.isfinite(self.report("evaluate", name, "rows.csv")["loss"]))


if __name__ == "__main__":
    main()
