"""Starts the tasks of a cluster one by one, so that a test can treat each differently."""

import json
import os
import socket
import subprocess
from pathlib import Path

from harness import DEADLINE, FOREVER, SMALL, Case, make_rows

TOKEN = {"LOCKSTEP_JOB_TOKEN": "a secret of some length"}
BRIEF = 4  # a timeout for the tests that wait one out; a busy machine must not trip it
CLAIMS = []


def free_ports(count):
    """Below the range that the system hands out by itself, so that they stay free. Each is claimed
    until exit, under the name that `launch` and other tests respect."""
    ports = []
    for port in range(5000 + os.getpid() % 500 * 10, 30000):
        claim = socket.socket(socket.AF_UNIX)
        with socket.socket() as probe:
            try:
                claim.bind(f"\0lockstep-port-{port}".ljust(108, "\0"))
                probe.bind(("127.0.0.1", port))
            except OSError:
                claim.close()
                continue
        CLAIMS.append(claim)
        ports.append(port)
        if len(ports) == count:
            return ports
    raise AssertionError("no free ports")


def tasks_of(launcher):
    """It has a helper too, which has no TF_CONFIG."""
    listed = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    return [int(pid) for pid in listed if b"TF_CONFIG" in Path(f"/proc/{pid}/environ").read_bytes()]


class ClusterCase(Case):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(333)
        self.data = self.write("in.csv", self.rows)
        self.job = f"--label y {SMALL} --threads 1"
        self.endless = (
            f"train in.csv --model-dir m {self.job} --steps {FOREVER} --checkpoint-steps 50"
        )

    def cluster(self, **jobs):
        """Sets the jobs, as in cluster(chief=1, worker=2), and gives their tasks."""
        ports = iter(free_ports(sum(jobs.values())))
        self.jobs = {
            job: [f"127.0.0.1:{next(ports)}" for _ in range(count)] for job, count in jobs.items()
        }
        return [(job, index) for job, count in jobs.items() for index in range(count)]

    def environment(self, task):
        config = {"cluster": self.jobs, "task": {"type": task[0], "index": task[1]}}
        return TOKEN | {"TF_CONFIG": json.dumps(config)}

    def task(self, task, *arguments, env=None, **options):
        env = os.environ | self.environment(task) | (env or {})
        process = self.start(*arguments, env=env, stdout=subprocess.PIPE, **options)
        self.addCleanup(process.stdout.close)
        return process

    def finish(self, process, code=0, says=()):
        """Waits for the task, and gives its standard output."""
        output = process.communicate(timeout=DEADLINE)[0].decode()
        self.assertEqual(process.returncode, code, process.log())
        for text in says:
            self.assertIn(text, process.log())
        return output

    def launch(self, workers, *arguments, **options):
        return self.lockstep("launch --workers", workers, *arguments, **options)

    def launched(self, workers, *arguments, **options):
        return json.loads(self.launch(workers, "--", *arguments, "--json", **options).stdout)

    def assert_equals_one_process(self, model="m"):
        """The newest checkpoint is the one that a process alone has at that step."""
        self.train("alone", self.data, self.job, "--steps", self.last_step(model))
        wanted = self.report("inspect alone")["weights_digest"]
        self.assertEqual(self.report("inspect", model)["weights_digest"], wanted)
