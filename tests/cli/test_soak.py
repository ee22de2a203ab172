"""A run that is killed at random, and resumed in another place each time, ends on the same bytes.

`make test-full` kills it 200 times, and other runs a few.
"""

import contextlib
import os
import random
import signal
import time

from harness import DEADLINE, FOREVER, SMALL, main

from cluster import ClusterCase, tasks_of

KILLS = 200 if os.environ.get("LOCKSTEP_TEST_FULL") else 5
JOB = f"in.csv --label y {SMALL}"


def any_place(draw):
    """The words before `train`, and those after it."""
    threads = f"--threads {draw.randint(1, 4)}"
    workers = f"launch --workers {draw.randint(2, 4)}"
    return draw.choice(
        [
            ("", threads),
            ("", f"{threads} --replicas {draw.randint(2, 9)} --no-packed-variables"),
            (f"{workers} --", threads),
            (f"{workers} --", f"{threads} --shard-tables"),
            (f"{workers} --ps {draw.randint(1, 2)} --", "--threads 1 --max-staleness 0"),
        ]
    )


class Soak(ClusterCase):
    def kill_once(self, draw):
        launcher, place = any_place(draw)
        length = f"--steps {FOREVER} --checkpoint-steps {draw.choice([1, 3, 20])}"
        before = self.last_step("m")
        process = self.start(launcher, "train --model-dir m", JOB, place, length)
        count = sum(int(word) for word in launcher.split() if word.isdigit())
        self.wait_until(lambda: len(tasks_of(process)) == count, process)
        if draw.random() < 0.8:  # or else while it starts
            self.wait_until(lambda: self.last_step("m") > before, process)
        time.sleep(draw.uniform(0, 0.03))
        tasks = tasks_of(process)
        # A job with servers outlives a worker, so there all are killed.
        victims = tasks if "--ps" in launcher else draw.sample(tasks, min(len(tasks), 1))
        for victim in victims:
            with contextlib.suppress(ProcessLookupError):  # it ended with an earlier one
                os.kill(victim, signal.SIGKILL)
        if not victims:
            process.kill()
        self.assertNotEqual(process.wait(DEADLINE), 0, process.log())
        self.assertNotIn("damaged", process.log())

    def test_random_kills(self):
        draw = random.Random(2)
        for _ in range(KILLS):
            self.kill_once(draw)
        length = f"--steps {self.last_step('m') + 5}"
        self.train("m", JOB, length)
        self.train("unbroken", JOB, length, "--threads 1")
        self.assert_same_checkpoint("m", "unbroken")
        self.assert_no_stray_files("m")


if __name__ == "__main__":
    main()
