"""Signals save, and a directory has one trainer at a time."""

import os
import signal

from harness import DEADLINE, FOREVER, SMALL, Case, main, make_rows

JOB = f"rows.csv --label y {SMALL}"


class Signals(Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(1003))

    def start_training(self):
        """Starts a run that saves only when it is signalled."""
        process = self.start(
            f"train {JOB} --model-dir model --steps {FOREVER} --threads 2 --checkpoint-seconds 1e9"
        )
        self.wait_until(lambda: "Training" in process.log(), process)
        return process

    def stop(self, process, number):
        process.send_signal(number)
        self.assertEqual(process.wait(DEADLINE), 128 + number, process.log())
        self.assertIn(f"stopped at step {self.newest_step()} and saved", process.log())
        self.assert_no_stray_files("model")

    def newest_step(self):
        return self.report("inspect model")["step"]

    def assert_resumes_exactly(self):
        length = f"--steps {self.last_step('model') + 10}"
        self.train("model", JOB, length, "--threads 3")
        self.train("unbroken", JOB, length, "--threads 1")
        self.assert_same_checkpoint("model", "unbroken")

    def test_sigint_saves_and_exits(self):
        self.stop(self.start_training(), signal.SIGINT)
        self.assert_resumes_exactly()

    def test_sigterm_saves_and_exits(self):
        self.stop(self.start_training(), signal.SIGTERM)
        self.assert_resumes_exactly()

    def test_sigkill_during_a_save(self):
        job = f"train {JOB} --model-dir model --steps {FOREVER} --checkpoint-steps 1"
        process = self.start(job)
        self.wait_until(lambda: self.steps("model"), process)

        def frozen_in_a_save():
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if any((self.dir / "model").glob("checkpoint-*.partial")):
                return True
            process.send_signal(signal.SIGCONT)
            return False

        self.wait_until(frozen_in_a_save, process)
        process.kill()
        process.wait(DEADLINE)
        self.assertEqual(self.newest_step(), self.last_step("model"))
        self.assert_resumes_exactly()
        self.assert_no_stray_files("model")

    def test_sigusr1_saves_and_training_goes_on(self):
        process = self.start_training()
        self.assertEqual(self.steps("model"), [])
        self.request_save(process)
        self.request_save(process)
        self.assertEqual(len(set(self.steps("model")) - {0}), 2)
        self.stop(process, signal.SIGTERM)
        self.assert_resumes_exactly()

    def test_second_trainer_is_refused_but_a_reader_is_not(self):
        process = self.start_training()
        self.request_save(process)
        self.refused(
            f"train {JOB} --model-dir model --steps 5",
            code=1,
            says=["another run is training in model"],
        )
        self.assertEqual(self.report("evaluate model rows.csv")["examples"], 1003)
        self.request_save(process)
        self.stop(process, signal.SIGINT)


if __name__ == "__main__":
    main()
