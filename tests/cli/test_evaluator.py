"""The --eval data, scored by the trainers or by an evaluator task."""

import json
import os
import shutil
import signal
import subprocess

from harness import DEADLINE, checkpoint_name, main

from cluster import ClusterCase


class Evaluator(ClusterCase):
    def setUp(self):
        super().setUp()
        self.train_105 = f"train in.csv {self.job} --steps 105 --eval-every 50 --json"

    def log(self, model):
        lines = (self.dir / model / "evaluations.jsonl").read_text().splitlines()
        log = {entry["step"]: entry["metrics"] for entry in map(json.loads, lines)}
        self.assertEqual(len(log), len(lines), "a step is there twice")
        return log

    def test_an_unlisted_one_beside_trainers_that_score_logs_no_step_twice(self):
        tasks = self.cluster(chief=1, worker=1)
        job = f"{self.endless} --eval in.csv --eval-every 50"
        trainers = [self.task(task, job) for task in tasks]
        evaluator = self.task(("evaluator", 0), job)
        self.wait_until(lambda: evaluator.log().count("eval loss") >= 5, evaluator)
        trainers[0].terminate()
        for process in [*trainers, evaluator]:
            self.finish(process, code=143)
        self.assertGreaterEqual(len(self.log("m")), 4)

    def test_a_resumed_run_logs_each_step_once(self):
        job = self.train_105, "--model-dir m --eval in.csv --checkpoint-steps 30"
        self.report(*job)
        whole = self.log("m")
        self.report(*job)
        for step in self.steps("m")[1:]:
            (self.dir / "m" / checkpoint_name(step)).unlink()
        self.report(*job)
        self.assertEqual(self.log("m"), whole)

    def test_other_eval_data_judges_the_export_afresh(self):
        wrong = [[*row[:-1], "no" if row[-1] == "yes" else "yes"] for row in self.rows]
        job = f"in.csv {self.job} --export-best --eval"
        self.train("m", job, "in.csv --steps 50")
        report = self.train("m", job, self.write("wrong.csv", wrong), "--steps 60")
        self.assertEqual(report["best_export"], {"step": 60, "metrics": report["eval"]})

    def test_the_trainers_score_periodically(self):
        report = self.report(self.train_105, "--model-dir m --eval in.csv --checkpoint-steps 50")
        log = self.log("m")
        self.assertEqual(list(log), [50, 100, 105])
        self.assertEqual(log[105], report["eval"])
        self.assertEqual(log[50], self.report(f"evaluate m/{checkpoint_name(50)} in.csv"))
        self.refused(self.train_105, "--model-dir n", code=2, says=["needs --eval"])

    def test_a_slow_evaluator_scores_the_last_before_the_chief_ends(self):
        chief, worker, evaluator = self.cluster(chief=1, worker=1, evaluator=1)
        (self.dir / "empty").mkdir()
        slow = self.task(
            evaluator, self.train_105, "--eval -", stdin=subprocess.PIPE, cwd=self.dir / "empty"
        )
        trainers = [self.task(task, self.train_105, "--model-dir m") for task in [chief, worker]]
        self.finish(trainers[1])
        self.assertEqual(self.last_step("m"), 105)
        self.assertIsNone(trainers[0].poll())
        slow.communicate((self.dir / "in.csv").read_bytes(), timeout=DEADLINE)
        report = json.loads(self.finish(trainers[0]))
        self.assertEqual(slow.returncode, 0, slow.log())
        self.assertEqual(self.log("m")[105], self.report("evaluate m in.csv"))
        self.assertEqual(report["eval"], self.log("m")[105])

    def test_it_scores_the_kept_model_too(self):
        job = f"train in.csv {self.job} --validation 0.3 --patience 2 --learning-rate 0.1"
        job += " --eval in.csv"
        wanted = self.report(job, "--model-dir alone")
        self.assertLess(wanted["model_step"], wanted["step"])
        self.assertEqual(wanted["eval"], self.report("evaluate alone in.csv"))
        got = json.loads(self.launch(1, "--evaluator --", job, "--model-dir m --json").stdout)
        self.assertEqual(got["eval"], wanted["eval"])
        self.assertIn(got["step"], self.log("m"))

    def test_one_that_never_starts_or_fails_blocks_nothing(self):
        chief, evaluator = self.cluster(chief=1, evaluator=1)
        process = self.task(chief, self.train_105, "--model-dir m --eval in.csv --timeout 0.5")
        self.assertNotIn("eval", json.loads(self.finish(process, says=["has not scored"])))
        failing = self.task(evaluator, self.train_105, "--eval absent.csv")
        process = self.task(chief, self.train_105, "--model-dir n")
        self.finish(process, says=["without its evaluator", "absent.csv"])
        self.finish(failing, code=1)
        self.assertEqual(self.last_step("n"), 105)

    def freeze_after_a_score(self):
        """Gives a chief that has logged a score and is frozen before its last step, its evaluator,
        and that step. If the run ends before it can be frozen, a longer one is tried."""
        for steps in (2000 * 4**i for i in range(5)):
            chief, listed = self.cluster(chief=1, evaluator=1)
            job = f"train in.csv {self.job} --steps {steps} --eval-every 50 --json"
            evaluator = self.task(listed, job, "--eval in.csv")
            trainer = self.task(chief, job, "--model-dir m")
            log = self.dir / "m" / "evaluations.jsonl"
            self.wait_until(lambda log=log: log.exists() and log.read_text(), trainer)
            trainer.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, trainer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if self.last_step("m") < steps:
                return trainer, evaluator, steps
            trainer.kill()
            trainer.wait()
            shutil.rmtree(self.dir / "m")
        self.fail("every run ended too soon")

    def test_an_earlier_score_is_not_passed_off_as_the_last(self):
        trainer, evaluator, steps = self.freeze_after_a_score()
        evaluator.kill()
        evaluator.wait()
        trainer.send_signal(signal.SIGCONT)
        says = ["without its evaluator", "has not scored the model"]
        self.assertNotIn("eval", json.loads(self.finish(trainer, says=says)))
        self.assertLess(max(self.log("m")), steps)

    def test_an_earlier_score_makes_way_for_the_last(self):
        trainer, evaluator, steps = self.freeze_after_a_score()
        trainer.send_signal(signal.SIGCONT)
        report = json.loads(self.finish(trainer))
        self.finish(evaluator)
        self.assertLess(min(self.log("m")), steps)
        self.assertEqual(report["eval"], self.report("evaluate m in.csv"))

    def test_workers_compare_their_eval_data_before_they_train(self):
        files = "in.csv", self.write("other.csv", self.rows[1:])
        tasks = zip(self.cluster(chief=1, worker=1), files, strict=True)
        job = self.train_105, "--model-dir m --eval"
        for process in [self.task(task, *job, file) for task, file in tasks]:
            self.finish(process, 1, ["the count of --eval rows"])
        self.assertEqual(self.steps("m"), [])

    def test_an_unlisted_one_joins_a_run_that_saves_at_every_step(self):
        tasks = self.cluster(chief=1, worker=3)
        job = f"{self.endless} --checkpoint-steps 1 --keep-checkpoints 2"
        trainers = [self.task(task, job) for task in tasks]
        evaluator = self.task(("evaluator", 0), job, "--eval in.csv")
        self.wait_until(lambda: evaluator.log().count("eval loss") >= 5, evaluator)
        for _ in range(10):
            self.report("evaluate m in.csv")
        trainers[0].terminate()
        for process in [*trainers, evaluator]:
            self.finish(process, code=143)
        self.assertEqual(
            sorted(self.files("m")), [*map(checkpoint_name, self.steps("m")), "evaluations.jsonl"]
        )
        self.assertEqual(len(self.steps("m")), 2)


if __name__ == "__main__":
    main()
