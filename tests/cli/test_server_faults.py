"""Tasks of a job with parameter servers that die, freeze, return and are stopped."""

import os
import signal
from pathlib import Path

from harness import BUILD, FOREVER, SANITIZE, main, make_rows

from cluster import ClusterCase

CHIEF, WORKER = ("chief", 0), ("worker", 0)
JOINED = "Joined the run of"


class Faults(ClusterCase):
    def start_all(self, job, **jobs):
        processes = [self.task(task, job) for task in self.cluster(**jobs)]
        for worker in processes[1 : 1 + jobs.get("worker", 0)]:
            self.wait_until(lambda worker=worker: JOINED in worker.log(), worker)
        return processes

    def see_progress(self, chief):
        """Two more checkpoints, so that a whole stretch between them has been taken."""
        wanted = self.last_step("m") + 100
        self.wait_until(lambda: self.last_step("m") >= wanted, chief)

    def stop(self, chief, *others):
        chief.send_signal(signal.SIGTERM)
        self.finish(chief, code=143, says=["the same command resumes"])
        for process in others:
            process.communicate()
            self.assertIn(process.returncode, (0, 143), process.log())

    def test_a_worker_dies_returns_and_joins_late(self):
        tasks = self.cluster(chief=1, worker=2, ps=2)
        chief, worker, *servers = (self.task(t, self.endless) for t in tasks if t != ("worker", 1))
        self.wait_until(lambda: JOINED in worker.log(), worker)
        worker.kill()
        worker.wait()
        self.wait_until(lambda: "goes on without it" in chief.log(), chief)
        self.assertIn("/job:worker/task:0 is gone", chief.log())
        self.see_progress(chief)
        workers = [self.task(("worker", i), self.endless) for i in range(2)]
        self.wait_until(lambda: all(JOINED in each.log() for each in workers), chief)
        workers[1].send_signal(signal.SIGTERM)
        self.finish(workers[1], code=143, says=["the same command joins it again"])
        self.wait_until(lambda: "/job:worker/task:1 was stopped; training" in chief.log(), chief)
        self.see_progress(chief)
        self.stop(chief, workers[0], *servers)
        self.assert_no_stray_files("m")

    def test_a_frozen_worker_delays_nobody(self):
        job = f"{self.endless} --timeout 1000"
        chief, worker, server = self.start_all(job, chief=1, worker=1, ps=1)
        for _ in range(3):
            self.see_progress(chief)
            worker.send_signal(signal.SIGSTOP)
            self.see_progress(chief)
            worker.send_signal(signal.SIGCONT)
        worker.send_signal(signal.SIGSTOP)
        self.stop(chief, server)

    def test_a_dead_server_or_chief_ends_the_job_and_it_resumes_on_other_servers(self):
        job = f"{self.endless} --max-staleness 0 --partitioner fixed:2"
        for victim, name, servers in [(-1, "/job:ps/task:1", 2), (0, "/job:chief/task:0", 3)]:
            processes = self.start_all(job, chief=1, worker=1, ps=servers)
            self.see_progress(processes[0])
            processes.pop(victim).kill()
            for process in processes:
                self.finish(process, code=1, says=[name])
        self.assert_equals_one_process()

    def test_signals_bring_the_job_to_rest_and_save_it(self):
        job = f"train in.csv --model-dir m {self.job} --steps {FOREVER}"
        self.cluster(chief=1, worker=1, ps=1)
        chief, worker = self.task(CHIEF, job), self.task(WORKER, job)
        server = self.task(("ps", 0), "worker")
        self.wait_until(lambda: JOINED in worker.log(), worker)
        self.request_save(chief, "m")
        before = self.last_step("m")
        self.wait_until(lambda: "Holding variables" in server.log(), server)
        server.send_signal(signal.SIGTERM)
        self.finish(chief, code=143, says=["as /job:ps/task:0 asked"])
        self.finish(worker, code=143)
        self.finish(server)
        self.assertGreater(self.last_step("m"), before)

    def test_a_signal_to_a_server_ends_a_custom_loop_and_keeps_its_checkpoint(self):
        self.cluster(chief=1, ps=1)
        program = (str(BUILD / "custom_loop"),)
        # Batches of one row leave it 19,000 steps to go after its first checkpoint.
        chief = self.task(CHIEF, "saved batch_size=1", program=program)
        server = self.task(("ps", 0), "worker")
        self.wait_until((self.dir / "saved").exists, chief)
        self.wait_until(lambda: "Holding variables" in server.log(), server)
        server.send_signal(signal.SIGTERM)
        self.finish(chief, code=1, says=["/job:ps/task:0 was asked to stop"])
        self.finish(server)
        resumed = self.lockstep("saved batch_size=1", program=program).stdout
        self.assertNotIn("step 0:", resumed)
        self.assertIn("rows_seen[0] = 20060", resumed)

    def test_a_worker_with_other_data_or_options_is_turned_away(self):
        self.write("other.csv", make_rows(334))
        self.cluster(chief=1, worker=1, ps=1)
        chief, server = self.task(CHIEF, self.endless), self.task(("ps", 0), "worker")
        for job, says in [
            (self.endless.replace("in.csv", "other.csv"), "had 333 rows, and this has 334"),
            (f"{self.endless} --dropout 0.3", "--dropout"),
            ("bench census", "give every task the same command"),
        ]:
            worker = self.task(WORKER, job)
            self.finish(worker, code=1, says=[says])
            self.assertNotIn("holds another", worker.log())
        self.see_progress(chief)
        self.stop(chief, server)

    def test_a_task_that_never_comes_is_named(self):
        self.cluster(chief=1, ps=1)
        for task, says in [(CHIEF, "/job:ps/task:0 did not answer"), (("ps", 0), "did not come")]:
            self.finish(self.task(task, self.endless, "--timeout 0.3"), code=1, says=[says])

    def test_launch_starts_a_killed_worker_again(self):
        job = self.start("launch --workers 2 --ps 1 --max-restarts 1 --", self.endless)
        for joins, says in [(1, "starting it again"), (2, "it is not started again")]:
            self.wait_until(lambda joins=joins: job.log().count(JOINED) == joins, job)
            for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
                if b'"type": "worker"' in Path(f"/proc/{child}/environ").read_bytes():
                    os.kill(int(child), signal.SIGKILL)
            self.wait_until(lambda says=says: says in job.log(), job)
        self.see_progress(job)
        job.terminate()
        self.assertEqual(job.wait(), 143, job.log())

    def test_adult_with_a_worker_that_is_killed_three_times(self):
        folder = Path(os.environ.get("LOCKSTEP_TEST_DATA", "")) / "adult"
        if not (folder / "train.csv.gz").exists():
            self.skipTest("set LOCKSTEP_TEST_DATA to a directory with adult/{train,test}.csv.gz")
        model = "--hidden-units 8 --numeric-encoding standard" if SANITIZE else ""
        length = f"--steps {FOREVER} --checkpoint-steps 50 --threads 1"
        job = [
            "train",
            [str(folder / "train.csv.gz")],
            "--label income --model-dir m",
            model,
            length,
        ]
        chief, worker, *servers = (
            self.task(t, *job) for t in self.cluster(chief=1, worker=1, ps=2)
        )
        for kills in range(1, 4):
            self.wait_until(lambda worker=worker: JOINED in worker.log(), worker)
            self.see_progress(chief)
            worker.kill()
            self.wait_until(lambda n=kills: chief.log().count("goes on without it") == n, chief)
            worker.wait()
            worker = self.task(WORKER, *job)
        self.wait_until(lambda: JOINED in worker.log(), worker)
        self.stop(chief, worker, *servers)
        metrics = self.report("evaluate m", [str(folder / "test.csv.gz")])
        self.assertGreaterEqual(metrics["accuracy"], 0.82 if SANITIZE else 0.85)


if __name__ == "__main__":
    main()
