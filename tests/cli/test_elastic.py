"""Jobs under --min-workers, whose workers die, freeze, leave and return."""

import os
import signal

from elastic import ElasticCase, group_sizes
from harness import main, make_rows

from cluster import BRIEF, free_ports, tasks_of

SECOND = "/job:worker/task:1"


class Elastic(ElasticCase):
    def training(self, more, count=3):
        self.command = f"{self.endless} {more}"
        self.tasks = self.cluster(chief=1, worker=count - 1)
        started = [self.task(task, self.command) for task in self.tasks]
        self.await_group(started[0], count)
        self.await_steps(started[0])
        return started

    def lose_and_replace(self, more=""):
        chief, first, second = self.training(f"--min-workers 2 {more}")
        second.kill()
        self.await_group(chief, 2)
        self.await_steps(chief)
        self.jobs["worker"][1] = f"127.0.0.1:{free_ports(1)[0]}"
        second = self.task(self.tasks[2], self.command)
        self.await_group(chief, 3)
        self.await_steps(chief)
        self.stop(chief)
        for worker in [first, second]:
            self.finish(worker, code=128 + signal.SIGTERM)
        self.assertEqual(group_sizes(chief)[:2], [3, 2])
        self.assertRegex(chief.log(), f"(?s){SECOND} has left: .*{SECOND} has joined")

    def test_a_killed_worker_returns_on_another_address(self):
        self.lose_and_replace("--clip-norm 0.5")
        self.assert_unbroken("--clip-norm 0.5")

    def test_sharded_tables_go_back_to_the_last_checkpoint(self):
        self.lose_and_replace("--shard-tables")
        self.assert_unbroken()

    def test_the_survivors_do_not_read_the_data_again(self):
        chief, _, second = self.training("--min-workers 2")
        (self.dir / "in.csv").rename(self.dir / "moved.csv")
        self.data = "moved.csv"
        second.kill()
        self.await_group(chief, 2)
        self.await_steps(chief)
        self.stop(chief)
        self.assert_unbroken()

    def test_a_frozen_worker_wakes_and_joins_again(self):
        chief, worker = self.training("--min-workers 1 --timeout 2", count=2)
        worker.send_signal(signal.SIGSTOP)
        self.await_group(chief, 1)
        self.await_steps(chief)
        worker.send_signal(signal.SIGCONT)
        self.await_group(chief, 2)
        self.await_steps(chief)
        self.stop(chief)
        self.assertIn("has been silent", chief.log())
        self.assert_unbroken()

    def test_a_worker_that_is_stopped_leaves_and_costs_no_step(self):
        chief, _, second = self.training("--min-workers 2 --shard-tables")
        second.terminate()
        self.finish(second, code=128 + signal.SIGTERM, says=["the same command joins it again"])
        self.await_group(chief, 2)
        self.stop(chief)
        self.assert_unbroken()

    def test_too_few_workers_wait_save_and_fail(self):
        chief, first, second = self.training(f"--min-workers 3 --timeout {BRIEF}")
        second.kill()
        for survivor in [chief, first]:
            self.finish(survivor, code=1, says=["--min-workers is 3", SECOND])
        self.assertIn("Waiting up to", chief.log())
        self.assertIn(f"step {self.last_step('m')} is saved", chief.log())
        self.assert_unbroken()

    def test_a_chief_that_waits_can_be_stopped(self):
        chief, worker = self.training("--min-workers 2", count=2)
        worker.kill()
        self.wait_until(lambda: "Waiting up to" in chief.log(), chief)
        self.stop(chief)
        self.assertIn(f"stopped at step {self.last_step('m')} and saved", chief.log())

    def test_a_lost_chief_ends_the_job(self):
        chief, *workers = self.training("--min-workers 1 --timeout 1000")
        chief.kill()
        for worker in workers:
            self.finish(worker, code=1, says=["the chief is lost", "/job:chief/task:0"])

    def test_training_starts_without_one_that_is_late(self):
        tasks = self.cluster(chief=1, worker=2)
        command = f"{self.endless} --min-workers 2 --timeout {BRIEF}"
        chief, _ = (self.task(task, command) for task in tasks[:2])
        self.await_group(chief, 2)
        self.assertIn(f"training starts without {SECOND}", chief.log())
        self.task(tasks[2], command)
        self.await_group(chief, 3)

    def test_a_newcomer_to_another_job_fails_alone(self):
        chief, worker = self.training("--min-workers 1", count=2)
        worker.kill()
        self.write("other.csv", make_rows(333, seed=2))
        for command, says in [
            (f"{self.command} --seed 7", "--seed is 7"),
            (self.command.replace("in.csv", "other.csv"), "cannot join the chief's run"),
        ]:
            self.finish(self.task(self.tasks[1], command), code=1, says=[says])
            self.wait_until(lambda says=says: says in chief.log(), chief)
        self.stop(chief)
        self.assertEqual(group_sizes(chief), [2, 1])

    def worker_that_reads(self):
        """The job waits for it, and spends no CPU, until the pipe is closed."""
        chief, lost = self.training("--min-workers 2 --timeout 1000", count=2)
        lost.kill()
        os.mkfifo(self.dir / "pipe.csv")
        worker = self.task(self.tasks[1], self.command.replace("in.csv", "pipe.csv"))
        self.jobs["worker"][0] = f"127.0.0.1:{free_ports(1)[0]}"
        pipe = (self.dir / "pipe.csv").open("wb")
        self.addCleanup(pipe.close)
        pipe.write((self.dir / "in.csv").read_bytes())
        return chief, worker, pipe

    def test_a_second_job_on_the_same_port_leaves_the_first_its_workers(self):
        chief, worker, pipe = self.worker_that_reads()
        says = "whose place is taken"
        self.finish(self.task(self.tasks[1], self.command, "--seed 7"), code=1, says=[says])
        pipe.close()
        self.wait_until(lambda: "has joined" in chief.log(), chief)
        self.stop(chief)
        self.finish(worker, code=128 + signal.SIGTERM)
        self.assertIn(says, chief.log())

    def test_a_second_process_takes_the_place_of_one_that_is_silent(self):
        chief, frozen, pipe = self.worker_that_reads()
        frozen.send_signal(signal.SIGSTOP)
        self.task(self.tasks[1], self.command)
        self.wait_until(lambda: "has joined" in chief.log(), chief)
        frozen.send_signal(signal.SIGCONT)
        pipe.close()
        self.finish(frozen, code=1, says=["took its place"])
        self.await_steps(chief)
        self.stop(chief)
        self.assert_unbroken()

    def test_a_pipe_is_refused_before_any_training(self):
        os.mkfifo(self.dir / "pipe.csv")
        for data in ["pipe.csv", "in.csv --eval pipe.csv", "in.csv --validation -"]:
            chief, worker = self.cluster(chief=1, worker=1)
            command = f"train {data} {self.job} --model-dir m --min-workers 1"
            for process in [self.task(chief, command), self.task(worker, command)]:
                self.finish(process, code=2, says=["--min-workers", "put them in a file"])

    def test_a_mistake_at_the_start_ends_the_job(self):
        chief, worker = self.cluster(chief=1, worker=1)
        command = f"{self.endless} --min-workers 1"
        for process in [self.task(chief, command), self.task(worker, command, "--seed 7")]:
            self.finish(process, code=1, says=["--seed is 7"])
            self.assertNotIn("warning", process.log())

    def test_a_worker_lost_while_it_reads(self):
        os.mkfifo(self.dir / "pipe.csv")
        tasks = self.cluster(chief=1, worker=2)
        job = f"{self.job} --model-dir m --steps 20 --min-workers 2"
        survivors = [self.task(task, "train in.csv", job) for task in tasks[:2]]
        reader = self.task(tasks[2], "train pipe.csv", job)
        with open(self.dir / "pipe.csv", "w"):
            reader.kill()
            reader.wait()
        for survivor in survivors:
            self.finish(survivor)
        self.assert_unbroken()

    def test_a_worker_that_comes_as_the_job_ends(self):
        """It is still reading its rows when the chief has gone, and learns how the job ended."""
        chief, worker = self.training("--min-workers 1", count=2)
        worker.kill()
        os.mkfifo(self.dir / "pipe.csv")
        late = self.task(self.tasks[1], self.command.replace("in.csv", "pipe.csv"))
        with open(self.dir / "pipe.csv", "wb") as pipe:
            self.stop(chief)
            pipe.write((self.dir / "in.csv").read_bytes())
        self.finish(late, code=128 + signal.SIGTERM, says=["/job:chief/task:0: stopped at step"])

    def test_launch_starts_a_worker_again_but_not_for_ever(self):
        launcher = self.start("launch --workers 2 --", self.endless, "--min-workers 1")
        self.wait_until(lambda: self.steps("m"), launcher)
        (self.dir / "in.csv").rename(self.dir / "moved.csv")
        self.data = "moved.csv"
        os.kill(tasks_of(launcher)[-1], signal.SIGKILL)
        self.wait_until(lambda: "Going on" in launcher.log(), launcher)
        # So that it spends no CPU while each new worker fails for want of its data.
        chief = tasks_of(launcher)[0]
        os.kill(chief, signal.SIGSTOP)
        self.wait_until(lambda: "it is not started again" in launcher.log(), launcher)
        self.assertEqual(launcher.log().count("starting it again"), 5)
        launcher.terminate()
        self.assertEqual(launcher.wait(), 128 + signal.SIGTERM)

    def test_what_cannot_be_elastic_is_refused(self):
        for jobs, more, says in [
            ({"chief": 1, "worker": 1}, "--min-workers 3", "only 2 workers"),
            ({"chief": 1, "worker": 1, "ps": 1}, "--min-workers 1", "parameter servers"),
            ({"chief": 1, "worker": 1}, "--min-workers 1 --input-mode broadcast", "broadcast"),
            ({"chief": 1, "worker": 1}, "--min-workers 1 --device gpu:0", "CPUs"),
            (
                {"chief": 1, "worker": 1},
                "--min-workers 1 --device /job:worker/task:0/cpu:0",
                "remote",
            ),
        ]:
            env = self.environment(self.cluster(**jobs)[0])
            self.refused(self.endless, more, env=env, code=2, says=["--min-workers", says])


if __name__ == "__main__":
    main()
