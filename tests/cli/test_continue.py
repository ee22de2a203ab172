"""--continue-from: the same model, trained further on new rows."""

import json
import shutil

from harness import HEADER, SMALL, checkpoint_name, main, make_rows

from cluster import ClusterCase

DAY_1 = f"one.csv --label y {SMALL}"
DAY_2 = "two.csv --continue-from old"


class Continue(ClusterCase):
    def setUp(self):
        super().setUp()
        self.write("one.csv", make_rows(500))
        self.write("two.csv", make_rows(300, seed=2))

    def test_on_the_same_rows_it_equals_one_long_run(self):
        # So the weights, the optimizer's state, the average and the step were all kept.
        self.train("old", DAY_1, "--no-shuffle --epochs 2")
        new = self.train("new", "one.csv --continue-from old --epochs 3")
        whole = self.train("whole", DAY_1, "--no-shuffle --epochs 5")
        self.assertEqual(new["weights_digest"], whole["weights_digest"])
        self.assertEqual((new["first_step"], new["step"], new["epochs"]), (16, 40, 3))

    def test_epochs_and_steps_count_on_the_new_rows(self):
        self.train("old", DAY_1, "--steps 13")
        new = self.train("new", DAY_2, "--epochs 2")
        self.assertEqual((new["step"], new["examples"]), (13 + 10, 600))
        third = self.train("third", "one.csv --continue-from new --steps 4 --batch-size 10")
        self.assertEqual((third["step"], third["examples"]), (27, 40))
        columns = [self.report("inspect", model)["columns"] for model in ("old", "third")]
        self.assertEqual(*columns)

    def test_it_resumes_when_the_old_model_is_gone(self):
        self.train("old", DAY_1, "--steps 13")
        job = f"{DAY_2} --validation 0.2 --learning-rate 0.01"
        self.train("whole", job, "--steps 30")
        log = self.lockstep("train --model-dir new", job, "--steps 7").stderr
        self.assertIn("Continuing from step 13", log)
        shutil.rmtree(self.dir / "old")
        log = self.lockstep("train --model-dir new", job, "--steps 30").stderr
        self.assertIn("Resuming from step 20", log)
        self.assertIn("epoch 2: validation", log)
        self.assert_same_checkpoint("new", "whole")
        self.refused(
            "train --model-dir new", job.replace("two", "one"), code=1, says=["other data"]
        )

    def test_it_takes_the_best_checkpoint_and_validates_afresh(self):
        self.write("noisy.csv", make_rows(200, noise=2))
        old = self.train("old", "noisy.csv --label y --hidden-units 48 --learning-rate 0.05")
        self.assertLess(old["model_step"], old["step"])
        new = self.train("new", DAY_2, "--patience 2")
        self.assertEqual(new["first_step"], old["model_step"])
        self.assertGreater(new["model_step"], new["first_step"])
        self.assertEqual(new["validation"]["examples"], 30)
        last = f"old/{checkpoint_name(old['step'])}"
        named = self.train("named", "two.csv --epochs 1 --continue-from", last)
        self.assertEqual((named["first_step"], named["examples"]), (old["step"], 300))

    def test_what_shapes_the_variables_is_refused_by_name(self):
        self.train("old", DAY_1, "--steps 5 --optimizer momentum")
        for change in ("--hidden-units 19,8", "--optimizer sgd", "--label shop", "--model linear"):
            says = [f"{change.split()[0]} was", "--warm-start"]
            self.refused("train --model-dir new --steps 1", DAY_2, change, code=1, says=says)
        self.refused("train --model-dir new --beta-1 0.5", DAY_2, code=2, says=["on momentum"])
        changes = ("", "--momentum 0.5", "--seed 1", "--dropout 0", "--learning-rate 0.1")
        digests = {
            self.train(f"m{i}", DAY_2, "--steps 3", change)["weights_digest"]
            for i, change in enumerate(changes)
        }
        self.assertEqual(len(digests), len(changes))

    def test_the_linear_optimizer_may_change_in_any_spelling(self):
        first = '--linear-learning-rate 0.3 --linear-optimizer-settings {"l1":0.01,"l2":2}'
        for model, change, wanted in (
            ("linear", "--learning-rate 0.1 --l1 0.5", {"learning_rate": 0.1, "l1": 0.5, "l2": 2}),
            ("linear", "--linear-learning-rate 0.1", {"learning_rate": 0.1, "l1": 0.01}),
            ("wide-deep", '--linear-optimizer-settings {"l1":0.5}', {"l1": 0.5, "l2": 2}),
        ):
            self.train("old", "one.csv --label y --steps 3 --model", model, first)
            self.train("whole", DAY_2, change, "--steps 4")
            for steps in (2, 4):
                self.train("new", DAY_2, change, "--steps", steps)
            self.assert_same_checkpoint("new", "whole")
            job = json.loads((self.dir / "new/job.json").read_text())
            self.assertLessEqual(wanted.items(), job.get("linear_optimizer_settings", job).items())
            other = change.replace("0.1", "0.2").replace("0.5", "0.6")
            self.refused(
                "train --model-dir new --steps 9", DAY_2, other, code=1, says=["another job"]
            )
            for name in ("old", "whole", "new"):
                shutil.rmtree(self.dir / name)

    def test_thresholds_may_change(self):
        self.train("old", DAY_1, "--steps 5 --thresholds 0.2")
        self.train("whole", DAY_2, "--steps 4 --thresholds 0.7")
        for steps in (2, 4):
            self.train("new", DAY_2, "--thresholds 0.7 --steps", steps)
        self.assert_same_checkpoint("new", "whole")
        metrics = self.report("evaluate new two.csv")
        self.assertIn("recall/positive_threshold_0.7", metrics)
        self.assertNotIn("recall/positive_threshold_0.2", metrics)
        job = f"train --model-dir old {DAY_1} --steps 5 --thresholds 0.3"
        self.refused(job, code=1, says=["was 0.2 and is now 0.3"])

    def test_the_summary_counts_in_english(self):
        self.train("old", DAY_1, "--steps 5")
        done = self.lockstep("train --model-dir new", DAY_2, "--steps 1 --batch-size 300")
        self.assertIn("after 1 more step (1 epoch), at step 6", done.stdout)

    def test_mistakes(self):
        self.train("old", DAY_1, "--steps 5")
        self.lockstep("export old --format safetensors --output old.safetensors")
        self.write("thin.csv", [row[1:] for row in self.rows], HEADER[1:])
        self.write("other.csv", make_rows(9, "multiclass"))
        for job, code, says in (
            ("two.csv --continue-from absent", 1, ["--continue-from", "absent"]),
            ("two.csv --continue-from old.safetensors", 1, ["no run to continue"]),
            (f"{DAY_2} --warm-start old", 2, ["not both"]),
            ("thin.csv --continue-from old", 1, ["thin.csv", "x1"]),
            ("other.csv --continue-from old", 1, ["other.csv", "'y'"]),
        ):
            self.refused("train --model-dir new --steps 1", job, code=code, says=says)
        self.refused("train --model-dir old --steps 9", DAY_2, code=1, says=["new --model-dir"])

    def test_only_the_chief_reads_the_old_model(self):
        self.train("old", DAY_1, "--steps 13")
        self.train("alone", DAY_2, "--epochs 2")
        (self.dir / "far").mkdir()
        shutil.copy(self.dir / "two.csv", self.dir / "far")
        chief, worker = self.cluster(chief=1, worker=1)
        job = f"train {DAY_2} --model-dir m --epochs 2 --threads 1 --json"
        tasks = [self.task(chief, job), self.task(worker, job, cwd=self.dir / "far")]
        self.assertEqual(json.loads(self.finish(tasks[0]))["step"], 23)
        self.finish(tasks[1])
        self.assert_same_checkpoint("m", "alone")


if __name__ == "__main__":
    main()
