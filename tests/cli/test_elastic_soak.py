"""Random kills, freezes, partitions and returns leave the weights of an unbroken run.

`make test-full` makes 1,000 of them, and other runs 20. ELASTIC_FAULTS sets another count.
"""

import os
import random
import signal
import statistics
import time
from collections import Counter

from elastic import ElasticCase, group_sizes
from harness import FOREVER, LOCKSTEP, SANITIZE
from network import ip, main_in_namespaces, make_network, remove_network

from cluster import BRIEF

FAULTS = int(os.environ.get("ELASTIC_FAULTS", 1000 if os.environ.get("LOCKSTEP_TEST_FULL") else 20))
HOSTS = [f"h{i}" for i in range(5)]
# A busy machine may trip it, which is only one more fault.
TIMEOUT = 1 if SANITIZE else 0.5
# Steps with several exchanges, and much to do between them.
VALIDATED = "--clip-norm 0.5 --validation 0.2 --patience 1000000 --eval in.csv --eval-every 30"


class Job:
    """The chief is worker 0. Any other is well, or has the fault that `faults` names."""

    def __init__(self, case, model, size, command):
        self.case, self.model, self.size, self.command = case, model, size, command
        self.ports, self.faults = [2222] * size, {}
        self.workers = [self.start(rank) for rank in range(size)]
        self.chief = self.workers[0]

    def start(self, rank):
        self.case.jobs = {"worker": [f"192.0.2.{i + 1}:{self.ports[i]}" for i in range(self.size)]}
        program = ("nsenter", f"--net=/run/netns/{HOSTS[rank]}", *LOCKSTEP)
        return self.case.task(("worker", rank), self.command, program=program)

    def replace(self, rank):
        self.workers[rank].stdout.close()
        self.ports[rank] += 1
        self.workers[rank] = self.start(rank)

    def strike(self, rank, fault):
        self.faults[rank] = fault
        if fault == "partition":  # those who are cut off still reach each other
            ip(f"link set to-{HOSTS[rank]} master island")
        else:
            self.workers[rank].send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)

    def heal(self, rank):
        fault = self.faults.pop(rank)
        if fault == "partition":
            ip(f"link set to-{HOSTS[rank]} master hub")
        elif fault == "freeze":
            self.workers[rank].send_signal(signal.SIGCONT)
        else:
            self.replace(rank)

    def is_settled(self):
        """As a scheduler would, it replaces those that gave up on reaching the chief."""
        for rank, worker in enumerate(self.workers):
            if rank > 0 and rank not in self.faults and worker.poll() is not None:
                self.case.assertIn("did not answer", worker.log(), self.chief.log())
                self.replace(rank)
        return group_sizes(self.chief)[-1:] == [self.size - len(self.faults)]

    def settle(self):
        self.case.wait_until(self.is_settled, self.chief)

    def end(self):
        self.case.await_steps(self.chief, self.model)
        self.case.stop(self.chief)
        for rank, worker in enumerate(self.workers):
            worker.kill()
            worker.wait()
            ip(f"link set to-{HOSTS[rank]} master hub")


class Soak(ElasticCase):
    def setUp(self):
        super().setUp()
        make_network(HOSTS)
        self.addCleanup(remove_network, HOSTS)
        ip("link add island up type bridge")
        self.addCleanup(ip, "link delete island")

    def begin(self, model, size, more=""):
        command = f"train in.csv --model-dir {model} {self.job} --steps {FOREVER}"
        command += f" --checkpoint-steps 100 --min-workers 1 --timeout {TIMEOUT} {more}"
        job = Job(self, model, size, command)
        job.settle()
        return job

    def harass(self, job, draw, count):
        """One fault in three is followed by the next at once, as the group still forms."""
        settled = True
        for _ in range(count):
            time.sleep(draw.uniform(0, 0.02))
            rank = draw.randrange(1, job.size)
            fault = "return" if rank in job.faults else draw.choice(["kill", "freeze", "partition"])
            self.made[fault] += 1
            timed, settled = settled and fault == "kill", draw.random() > 1 / 3
            groups, start = len(group_sizes(job.chief)), time.monotonic()
            job.heal(rank) if fault == "return" else job.strike(rank, fault)
            if settled:
                job.settle()
            if settled and timed and len(group_sizes(job.chief)) > groups:
                self.pauses.append(time.monotonic() - start)

    def test_random_faults(self):
        draw, self.made, self.pauses = random.Random(20), Counter(), []
        each = min(FAULTS // 2, 25)
        for number in range(FAULTS // each):
            more = [VALIDATED, ""][number // 2 % 2]
            size = [5, 3, 2, 4, 3][number % 5]
            job = self.begin(f"m{number}", size, more + " --shard-tables" * (number % 2))
            self.harass(job, draw, each)
            job.settle()
            job.end()
            self.assert_unbroken(more, job.model)
            print(end=f"{self.made.total()} ", flush=True)
        print(f"faults: {dict(self.made)}")
        if self.pauses:
            print(
                f"after {len(self.pauses)} kills, training went on in a median of "
                f"{statistics.median(self.pauses):.3f} s, and at most {max(self.pauses):.3f} s"
            )

    def cut_between_workers(self, more=""):
        """Both still reach the chief."""
        job = self.begin("m", 3, more)
        self.await_steps(job.chief)
        ip("-n h1 neighbour replace 192.0.2.3 lladdr 02:00:00:00:00:01 dev eth0 nud permanent")
        return job

    def test_one_of_two_workers_that_cannot_meet_is_left_out(self):
        job = self.cut_between_workers()
        self.wait_until(lambda: group_sizes(job.chief)[-1] < 3, job.chief)
        job.end()
        self.assert_unbroken()

    def test_the_job_ends_if_neither_can_be_spared(self):
        job = self.cut_between_workers(f"--min-workers 3 --timeout {BRIEF / 2}")
        self.finish(job.chief, code=1, says=["groups of workers failed in a row", "is saved"])
        self.assert_unbroken()


if __name__ == "__main__":
    main_in_namespaces()
