"""Clients of other tasks' devices, and the workers that serve them."""

import json
import signal
from pathlib import Path

from harness import FOREVER, main

from cluster import ClusterCase

# A task with this timeout can end only by being told why.
PATIENT = "--timeout 100000"


def on(*tasks):
    return "--device " + ",".join(f"/job:worker/task:{task}" for task in tasks)


def has_loaded_ucx(process):
    return "libucp" in Path(f"/proc/{process.pid}/maps").read_text()


class RemoteDevices(ClusterCase):
    def setUp(self):
        super().setUp()
        self.client, *served = self.cluster(worker=3)
        self.workers = [self.task(task, "worker --threads 1") for task in served]

    def test_workers_serve_one_client_after_another(self):
        job = f"in.csv {self.job} --epochs 3 --validation 0.2 --eval in.csv"
        wanted = self.train("alone", job)
        env = self.environment(self.client)
        places = [(1,), (2, 1), (0, 1, 2), ("1/cpu:0", "1/cpu:1", "2/cpu:0", "2/cpu:1")]
        for i, tasks in enumerate(places):
            got = self.train(f"m{i}", job, on(*tasks), "--no-packed-variables", env=env)
            self.assert_same_checkpoint(f"m{i}", "alone")
            self.assertEqual(got["eval"], wanted["eval"])
        self.assertEqual(
            self.predict("alone in.csv", on(1, 2), env=env), self.predict("alone in.csv")
        )
        self.refused(
            "evaluate alone in.csv", on(3), env=env, code=2, says=["task:3", "does not list"]
        )
        self.refused(
            "evaluate alone in.csv",
            on(1, "2/cpu:0", "2/cpu:1"),
            env=env,
            code=2,
            says=["as many"],
        )

    def test_a_death_on_either_side(self):
        client = self.task(self.client, self.endless, on(1, 2))
        self.wait_until(lambda: self.steps("m"), client)
        client.kill()
        client.wait()
        step = self.last_step("m")
        client = self.task(self.client, self.endless, on(1, 2))
        self.wait_until(lambda: self.last_step("m") > step, client)
        self.workers[1].kill()
        self.finish(client, code=1, says=["/job:worker/task:2"])
        self.assert_equals_one_process()
        self.report("evaluate m in.csv", on(1), env=self.environment(self.client))

    def test_a_worker_needs_a_long_token_and_a_cluster(self):
        env = self.environment(self.client) | {"LOCKSTEP_JOB_TOKEN": "short"}
        self.refused("worker", env=env, code=2, says=["LOCKSTEP_JOB_TOKEN has fewer than 16"])
        self.refused("worker", code=2, says=["TF_CONFIG"])


class Mistakes(ClusterCase):
    def setUp(self):
        super().setUp()
        self.tasks = self.cluster(worker=4)
        self.train("m", self.data, self.job, "--steps 1")
        self.wanted = self.report("evaluate m in.csv")

    def serve(self, index, more="", **options):
        worker = self.task(self.tasks[index], "worker --threads 1", PATIENT, more, **options)
        if not more:
            self.await_log(worker, f"/job:worker/task:{index} at {self.jobs['worker'][index]}\n")
        return worker

    def await_log(self, process, text, count=1):
        self.wait_until(lambda: process.log().count(text) >= count, process)

    def evaluate(self, *devices, task=("worker", 3), **options):
        return self.task(task, "evaluate m in.csv --json", PATIENT, on(*devices), **options)

    def assert_served(self, *devices, **options):
        self.assertEqual(json.loads(self.finish(self.evaluate(*devices, **options))), self.wanted)

    def occupy(self, client, *devices):
        job = f"train in.csv --model-dir n {self.job} --steps {FOREVER}"
        return self.task(self.tasks[client], job, PATIENT, on(*devices))

    def test_a_busy_worker_refuses_by_name_and_wedges_no_other(self):
        busy, idle = self.serve(0), self.serve(1)
        rival = self.occupy(2, 0)
        self.await_log(rival, "Training")
        for order in [(0, 1), (1, 0)]:
            says = ["/job:worker/task:0: it is serving another client, /job:worker/task:2"]
            self.finish(self.evaluate(*order), code=1, says=says)
            self.assert_served(1)
        self.await_log(busy, "Refused /job:worker/task:3: it is serving", 2)
        self.await_log(idle, "task:3: the client failed: /job:worker/task:0: it is serving")
        rival.kill()
        self.await_log(busy, "Ended the session for /job:worker/task:2: /job:worker/task:2 is gone")
        self.assert_served(0, 1)
        self.await_log(busy, "Began a session for /job:worker/task:3")
        self.await_log(busy, "Ended the session for /job:worker/task:3: the client has left")

    def with_cluster(self, index, addresses):
        config = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
        return {"TF_CONFIG": json.dumps(config)}

    def test_the_first_failure_ends_the_join(self):
        self.serve(0, env=self.with_cluster(0, self.jobs["worker"][:1]))
        self.serve(1)
        says = ["/job:worker/task:0: its TF_CONFIG does not list /job:worker/task:1"]
        for order in [(0, 1), (1, 0)]:
            self.finish(self.evaluate(*order), code=1, says=says)
            self.assert_served(0)
            self.assert_served(1)

    def test_a_join_ends_with_its_client(self):
        addresses = self.jobs["worker"]
        leader = self.serve(0)
        # It seeks its leader at the address of a task that is not running.
        astray = self.serve(1, env=self.with_cluster(1, [addresses[2], addresses[1]]))
        client = self.evaluate(0, 1)
        self.await_log(astray, "Began")
        self.wait_until(lambda: has_loaded_ucx(leader), leader)
        client.kill()
        for index, worker in enumerate([leader, astray]):
            self.await_log(worker, "/job:worker/task:3 is gone")
            self.assert_served(index)

    def test_a_worker_turns_away_trainers_and_evaluators(self):
        worker = self.serve(0, "--quiet")
        job = f"{self.endless} --eval in.csv {PATIENT}"
        says = "/job:worker/task:0 runs 'lockstep worker'"
        self.finish(self.task(self.tasks[1], job), code=1, says=[says, "the same command"])
        self.finish(self.task(("evaluator", 0), job), code=1, says=[says, "'lockstep train'"])
        self.assert_served(0)
        self.assertEqual(worker.log(), "")

    def test_a_client_serves_nobody_but_itself(self):
        # It waits for task 1, which never starts, before it dials itself.
        waiting = self.occupy(2, 1, 2)
        says = ["/job:worker/task:2 is a client; run 'lockstep worker' there"]
        self.finish(self.evaluate(2, 3), code=1, says=says)
        self.serve(1)
        self.await_log(waiting, "Training")
        self.finish(self.evaluate(2), code=1, says=says)
        waiting.terminate()
        self.finish(waiting, code=128 + signal.SIGTERM)

    def test_an_evaluator_that_is_a_client_prints(self):
        self.serve(0)
        self.assert_served(0, task=("evaluator", 0))

    def test_only_silence_is_blamed_on_a_missing_worker(self):
        self.serve(0)
        advice = "needs 'lockstep worker'"
        client = self.evaluate(0, env={"LOCKSTEP_JOB_TOKEN": "a guess of some length"})
        self.finish(client, code=1, says=["/job:worker/task:0", "another LOCKSTEP_JOB_TOKEN"])
        self.assertNotIn(advice, client.log())
        client = self.task(self.tasks[3], "evaluate m in.csv --timeout 0.1", on(1))
        self.finish(client, code=1, says=[advice])


if __name__ == "__main__":
    main()
