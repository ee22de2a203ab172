"""Tasks that die, freeze, dawdle, differ or lack the token."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import termios
import time
from pathlib import Path

from harness import DEADLINE, main, make_rows

from cluster import BRIEF, ClusterCase


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


class Faults(ClusterCase):
    def training(self, more=""):
        """Three workers that have saved at least once."""
        tasks = self.cluster(chief=1, worker=2)
        started = [self.task(task, self.endless, more) for task in tasks]
        self.wait_until(lambda: self.steps("m"), started[0])
        return started

    def test_a_killed_worker_is_named(self):
        chief, first, second = self.training()
        second.kill()
        for survivor in [chief, first]:
            self.finish(survivor, code=1, says=["/job:worker/task:1"])
        self.assert_equals_one_process()
        self.assert_no_stray_files("m")

    def test_a_killed_chief_is_named(self):
        chief, *workers = self.training()
        chief.kill()
        for survivor in workers:
            self.finish(survivor, code=1, says=["/job:chief/task:0"])
        self.assert_equals_one_process()

    def test_a_frozen_worker_is_named(self):
        chief, first, second = self.training(f"--timeout {BRIEF}")
        first.send_signal(signal.SIGSTOP)
        for survivor in [chief, second]:
            self.finish(survivor, code=1, says=["/job:worker/task:0"])
        self.assert_equals_one_process()

    def test_a_worker_that_never_starts_is_named(self):
        chief, first, _ = self.cluster(chief=1, worker=2)
        waiting = self.task(first, self.endless, f"--timeout {2 * BRIEF}")
        for process in [self.task(chief, self.endless, f"--timeout {BRIEF}"), waiting]:
            self.finish(process, code=1, says=["/job:worker/task:1"])

    def test_a_slow_scan_trips_no_timeout(self):
        chief, worker = self.cluster(chief=1, worker=1)
        job = f"{self.job} --model-dir m --steps 5 --timeout {BRIEF}"
        fast = self.task(chief, "train in.csv", job)
        slow = self.task(worker, "train -", job, stdin=subprocess.PIPE)
        rows = (self.dir / "in.csv").read_bytes()
        slow.stdin.write(rows[:1])
        slow.stdin.flush()
        self.wait_until(lambda: unread_bytes(slow.stdin) == 0, slow)
        # Its scan has begun, and lasts until a later task with a longer timeout has given up.
        self.cluster(chief=1, worker=1)
        lone = self.task(worker, self.endless, f"--timeout {BRIEF + 1}")
        self.finish(lone, code=1, says=["did not answer"])
        slow.communicate(rows[1:])
        self.finish(fast)
        self.assert_equals_one_process()

    def test_a_signal_to_one_worker_stops_all_at_one_step(self):
        started = self.training("--checkpoint-steps 1000000000 --checkpoint-seconds 0")
        started[2].terminate()
        for process in started:
            self.finish(process, code=128 + signal.SIGTERM)
        for process in started:
            self.assertIn(f"stopped at step {self.last_step('m')} ", process.log())
        self.assert_equals_one_process()

    def test_one_worker_can_ask_for_a_save(self):
        chief, worker = self.cluster(chief=1, worker=1)
        started = [
            self.task(task, self.endless, "--checkpoint-steps 1000000000")
            for task in [chief, worker]
        ]
        self.wait_until(lambda: "Training" in started[0].log(), started[0])
        started[1].send_signal(signal.SIGUSR1)
        self.wait_until(lambda: self.steps("m"), started[0])
        self.assertIsNone(started[1].poll())

    def test_launch_restarts_from_the_checkpoint(self):
        job = f"train in.csv --model-dir m {self.job} --steps 1500 --checkpoint-steps 10"
        launcher = self.start("launch --workers 3 --max-restarts 1 --", job, stdout=subprocess.PIPE)
        self.wait_until(lambda: self.steps("m"), launcher)
        for child in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
            if b'"type": "worker"' in Path(f"/proc/{child}/environ").read_bytes():
                os.kill(int(child), signal.SIGKILL)
                break
        self.finish(launcher, says=["Resuming from step"])
        self.assertEqual(self.last_step("m"), 1500)
        self.assert_equals_one_process()

    def differing(self, arguments, code, says):
        chief, worker = self.cluster(chief=1, worker=1)
        job = f"--model-dir m {self.job} --steps 5"
        started = [
            self.task(chief, "train in.csv", job),
            self.task(worker, arguments.replace("JOB", job)),
        ]
        self.finish(started[0], code, ["/job:worker/task:0", *says])
        self.finish(started[1], code, says)
        self.assertEqual(list(self.dir.glob("m/*")), [])

    def test_a_mismatch_is_named(self):
        self.differing(
            "train in.csv JOB --seed 3",
            1,
            ["--seed is 3 on /job:worker/task:0, and 0 on /job:chief/task:0"],
        )
        self.differing("train in.csv JOB --replicas 2", 1, ["the count of replicas"])
        self.differing("evaluate m in.csv", 1, ["the command"])
        self.differing("train absent.csv JOB", 1, ["absent.csv"])
        self.differing(
            f"train {self.write('fewer.csv', self.rows[1:])} JOB", 1, ["training rows is 332"]
        )
        self.rows[7][1] += 1
        self.differing(f"train {self.write('other.csv', self.rows)} JOB", 1, ["column 'x2'"])

    def test_other_rows_to_score_are_refused(self):
        self.train("m", self.data, self.job, "--steps 1")
        chief, worker = self.cluster(chief=1, worker=1)
        other = self.write("other.csv", make_rows(333, seed=2))
        for process in [
            self.task(chief, "predict m in.csv"),
            self.task(worker, "predict m", other),
        ]:
            self.assertEqual(self.finish(process, 1, ["the hash of the rows to score"]), "")

    def test_an_evaluator_refuses_what_it_could_not_show(self):
        self.train("m", self.data, self.job, "--steps 1")
        self.cluster(chief=1, evaluator=1)
        env = self.environment(("evaluator", 0))
        for command in ["evaluate m in.csv", "predict m in.csv", "bench census"]:
            self.refused(command, env=env, code=2, says=["is an evaluator", "--strategy default"])
        self.assertEqual(
            self.predict("m in.csv --strategy default", env=env), self.predict("m in.csv")
        )

    def test_a_bad_tf_config_names_its_field(self):
        self.cluster(chief=1, worker=1)
        self.refused(self.endless, env={"TF_CONFIG": "{"}, code=2, says=["TF_CONFIG"])
        self.refused(self.endless, env=self.environment(("worker", 1)), code=2, says=["task.index"])
        config = json.loads(self.environment(("chief", 0))["TF_CONFIG"]) | {"model_dir": "n"}
        self.refused(
            self.endless, env={"TF_CONFIG": json.dumps(config)}, code=2, says=["model_dir"]
        )
        self.cluster(chief=1, ps=1)
        stray = f"{self.endless} --strategy multi-worker"
        for task in [("chief", 0), ("ps", 0)]:
            self.refused(stray, env=self.environment(task), code=2, says=["ps tasks have no part"])

    def test_strays_and_a_wrong_token_harm_nothing(self):
        started = self.training()
        for address in [*self.jobs["chief"], *self.jobs["worker"]]:
            for junk in [b"", b"GET / HTTP/1.1\r\n\r\n", bytes(range(256)) * 20]:
                with socket.create_connection(tuple(address.split(":"))) as stray:
                    stray.sendall(junk)
        outsider = self.task(
            ("evaluator", 0),
            self.endless,
            "--eval in.csv",
            env={"LOCKSTEP_JOB_TOKEN": "a guess of some length"},
        )
        self.finish(outsider, code=1, says=["LOCKSTEP_JOB_TOKEN"])
        step = self.last_step("m")
        self.wait_until(lambda: self.last_step("m") > step, started[0])
        started[0].terminate()
        for process in started:
            self.finish(process, code=128 + signal.SIGTERM)
        self.assert_equals_one_process()

    def test_a_listener_that_never_ends_its_handshake_holds_no_task_past_the_timeout(self):
        # A record full of HelloRequest messages, of which a TLS client skips any number.
        record = b"\x16\x03\x03\x40\x00" + bytes(0x4000)
        task = self.cluster(chief=1, worker=1)[1]
        host, port = self.jobs["chief"][0].split(":")
        with socket.create_server((host, int(port))) as server:
            worker = self.task(task, self.endless, "--timeout 0.5")
            server.settimeout(DEADLINE)
            with server.accept()[0] as line, self.assertRaises(ConnectionError):
                deadline = time.monotonic() + DEADLINE
                while time.monotonic() < deadline:
                    line.sendall(record * 64)
        self.finish(worker, code=1, says=["did not answer"])


if __name__ == "__main__":
    main()
