"""`launch`, with small scripts standing in for tasks, and with the command itself."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import DEADLINE, FOREVER, LOCKSTEP, SMALL, Case, main, make_rows

JOB = f"rows.csv --label y {SMALL}"
PRELUDE = """
import json, os, signal, socket, subprocess, sys, time
config = json.loads(os.environ["TF_CONFIG"])
me = "{type}:{index}".format(**config["task"])

def note(name, text=""):
    with open(name, "a") as file:
        file.write(f"{text}\\n")

def ready():
    note("ids", os.getpid())

def wait_for(name, lines=1):
    end = time.monotonic() + 120
    while not os.path.exists(name) or len(open(name).readlines()) < lines:
        assert time.monotonic() < end
        time.sleep(0.005)

def linger():
    time.sleep(120)
    note("lingered")
"""


def state(process_id):
    """A letter, as ps gives it. A zombie has ended, whenever its new parent gets to reap it."""
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class Launch(Case):
    def task(self, body):
        (self.dir / "task.py").write_text(f"{PRELUDE}\nif True:{body}")
        return ["--", sys.executable, "-S", "-u", "task.py"]

    def launch(self, options, body, **more):
        done = self.lockstep("launch", options, self.task(body), **more)
        self.assertNotIn("Traceback", done.stderr)
        self.assert_all_gone()
        return done

    def start_tasks(self, options, body, count, **more):
        process = self.start("launch", options, self.task(body), **more)
        self.wait_until(lambda: len(self.notes("ids")) >= count, process)
        return process

    def release_after(self, options, body, says, code):
        """Tasks that wait for "go" get it once the launcher says this. Gives its log."""
        process = self.start("launch", options, self.task(body))
        self.wait_until(lambda: says in process.log(), process)
        (self.dir / "go").write_text("\n")
        self.assert_exits(process, code)
        self.assertNotIn("Traceback", process.log())
        return process.log()

    def notes(self, name):
        path = self.dir / name
        return path.read_text().splitlines() if path.exists() else []

    def eventually(self, condition):
        end = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), end)
            time.sleep(0.005)

    def assert_all_gone(self):
        self.eventually(lambda: all(state(each) == "Z" for each in self.notes("ids")))
        self.assertEqual(self.notes("lingered"), [])

    def assert_exits(self, process, code):
        self.assertEqual(process.wait(DEADLINE), code, process.log())
        self.assert_all_gone()


class Cluster(Launch):
    TELL = """
        host, port = config["cluster"][config["task"]["type"]][config["task"]["index"]].split(":")
        socket.socket().bind((host, int(port)))
        note("told", json.dumps([me, config["cluster"], os.environ["LOCKSTEP_JOB_TOKEN"]]))
    """

    def told(self, options, **more):
        self.launch(options, self.TELL, **more)
        told = [json.loads(line) for line in self.notes("told")]
        (self.dir / "told").unlink()
        return told

    def test_each_task_gets_the_cluster_and_its_place(self):
        told = self.told("--workers 3 --ps 2 --evaluator", env={"TF_CONFIG": "stale"})
        names = "chief:0 evaluator:0 ps:0 ps:1 worker:0 worker:1"
        self.assertEqual(sorted(name for name, _, _ in told), names.split())
        _, cluster, token = told[0]
        self.assertTrue(all(each[1:] == [cluster, token] for each in told))
        addresses = {address for job in cluster.values() for address in job}
        self.assertEqual([each.split(":")[0] for each in addresses], ["127.0.0.1"] * 6)

    def test_the_token_is_fresh_unless_given(self):
        first, second = (self.told("--workers 1", env={"LOCKSTEP_JOB_TOKEN": ""}) for _ in "12")
        self.assertEqual(list(first[0][1]), ["chief"])
        self.assertRegex(first[0][2], r"\A[0-9a-f]{64}\Z")
        self.assertNotEqual(first[0][2], second[0][2])
        self.assertEqual(self.told("--workers 1", env={"LOCKSTEP_JOB_TOKEN": "mine"})[0][2], "mine")

    def test_wrong_usage(self):
        for arguments, says in (
            ("-- train", "needs --workers"),
            ("--workers 0 -- train", "--workers takes a whole number from 1"),
            ("--workers 2 --ps x -- train", "--ps takes"),
            ("--workers 2 --max-restarts -1 -- train", "--max-restarts takes"),
            ("--workers 2 --grace nan -- train", "--grace takes"),
            ("--workers 2", "too few arguments"),
            ("--workers 2 -- trian", "did you mean 'train'?"),
            ("--workers 2 -- ./absent", "cannot run './absent'"),
            ("--workers 2 -- train a --lable y", "did you mean --label?"),
            ("--workers 2 -- launch", "cannot launch itself"),
            ("--workers 2 --json -- true", "'true' is not one"),
            ("--workers 2 --max-restarts 1 -- train -", "standard input"),
            ("--workers 2 -- train -", "add --input-mode broadcast"),
            ("--workers 2 -- predict m -", "add --input-mode broadcast"),
            ("--workers 2 --max-restarts 1 -- predict m a", "--output"),
        ):
            with self.subTest(arguments):
                self.refused("launch", arguments, code=2, says=[says])
        self.assertIn("--max-restarts K", self.lockstep("launch --help").stdout)


class Streams(Launch):
    def test_only_the_chief_has_our_input_and_output(self):
        body = """
        sys.stdout.buffer.write(b"<" + sys.stdin.buffer.read() + b">")
        for piece in ("one ", "line\\n\\n", "no end"):
            sys.stderr.write(piece)
            time.sleep(0.01)
        """
        done = self.launch("--workers 2", body, stdin=b"a\r\n\0b")
        self.assertEqual(done.stdout, "<a\r\n\0b>")
        lines = [
            f"[{name}] {text}"
            for name in ("chief:0", "worker:0")
            for text in ("one line", "", "no end")
        ]
        self.assertCountEqual(done.stderr.splitlines(), [*lines, "[worker:0] <>"])

    def test_a_flood_loses_nothing(self):
        body = """
        sys.stderr.write("".join(f"{i}\\n" for i in range(30000)) + "x" * 100000 + "\\n")
        """
        lines = self.launch("--workers 3", body).stderr.splitlines()
        for label in ("[chief:0] ", "[worker:0] ", "[worker:1] "):
            own = [line.removeprefix(label) for line in lines if line.startswith(label)]
            self.assertTrue(own[:30000] == list(map(str, range(30000))))
            self.assertTrue("".join(own[30000:]) == "x" * 100000)

    def test_the_job_outlives_the_reader_of_its_log(self):
        body = """
        ready()
        wait_for("go")
        print("x\\n" * 100000, file=sys.stderr)
        """
        process = self.start_tasks("--workers 2", body, 2, stderr=subprocess.PIPE)
        process.stderr.close()
        (self.dir / "go").write_text("\n")
        self.assert_exits(process, 0)

    def test_a_closed_output_stops_the_job(self):
        command = ["--", "sh", "-c", "echo $$ >>ids; exec yes"]
        process = self.start("launch --workers 1 --max-restarts 3", command, stdout=subprocess.PIPE)
        process.stdout.close()
        self.assert_exits(process, 128 + signal.SIGPIPE)
        self.assertEqual(len(self.notes("ids")), 1)


class Signals(Launch):
    # Takes signals one at a time, so that a second would show, and saves for longer than the grace.
    COUNT = """
        numbers = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
        signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
        if me == "chief:0" and sys.stdin.isatty():
            note("typed", input())
        ready()
        last, patience = 0, 120
        while got := signal.sigtimedwait(numbers, patience):
            note("got", f"{me} {got.si_signo} from {got.si_pid}")
            if got.si_signo != signal.SIGUSR1:
                last, patience = got.si_signo, 0.6 if me == "chief:0" else 0.1
        sys.exit(128 + last)
    """
    OPTIONS = "--workers 2 --grace 0.1 --max-restarts 2"

    def assert_got(self, sender, *numbers):
        wanted = [f"{me} {n} from {sender}" for me in ("chief:0", "worker:0") for n in numbers]
        self.assertCountEqual(self.notes("got"), wanted)

    def test_each_is_passed_on_once(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number):
                self.setUp()
                process = self.start_tasks(
                    self.OPTIONS,
                    self.COUNT,
                    2,
                    start_new_session=True,
                    preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
                )
                process.send_signal(signal.SIGUSR1)
                self.wait_until(lambda: len(self.notes("got")) == 2, process)
                os.killpg(process.pid, number)
                self.assert_exits(process, 128 + number)
                self.assert_got(process.pid, signal.SIGUSR1, number)

    def test_a_terminal_reaches_the_chief_and_interrupts_once(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        os.write(ours, b"hello\n")
        process = self.start_tasks(
            self.OPTIONS,
            self.COUNT,
            2,
            stdin=theirs,
            start_new_session=True,
            preexec_fn=lambda: os.close(os.open(os.ttyname(theirs), os.O_RDWR)),
        )
        os.write(ours, b"\x03")
        self.assert_exits(process, 130)
        self.assert_got(process.pid, signal.SIGINT)
        self.assertEqual(self.notes("typed"), ["hello"])

    def test_nohup_is_respected(self):
        process = self.start_tasks(
            self.OPTIONS,
            self.COUNT,
            2,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
        )
        process.send_signal(signal.SIGHUP)
        process.terminate()
        self.assert_exits(process, 143)
        self.assert_got(process.pid, signal.SIGTERM)

    def test_ctrl_z_suspends_every_task(self):
        process = self.start_tasks("--workers 2 --grace 0", "\n ready(); wait_for('go')", 2)
        process.send_signal(signal.SIGTSTP)
        everyone = [process.pid, *self.notes("ids")]
        self.eventually(lambda: all(state(each) == "T" for each in everyone))
        (self.dir / "go").write_text("\n")
        process.send_signal(signal.SIGCONT)
        self.assert_exits(process, 0)

    def test_a_second_request_ends_deaf_tasks(self):
        body = """
        signal.signal(signal.SIGTERM, lambda *_: note("got", me))
        ready()
        linger()
        """
        process = self.start_tasks(self.OPTIONS, body, 2)
        first = time.monotonic()
        # All the signals of the first second are one request.
        self.eventually(lambda: process.terminate() or process.poll() is not None)
        self.assertGreater(time.monotonic() - first, 1)
        self.assertEqual(set(self.notes("got")), {"chief:0", "worker:0"})
        self.assert_exits(process, 1)
        self.assertIn("chief:0 did not stop when asked", process.log())
        self.assertEqual(len(self.notes("ids")), 2)

    def test_killing_the_launcher_leaves_nothing(self):
        body = """
        note("ids", subprocess.Popen(["sleep", "120"]).pid)
        ready()
        if me == "worker:0":
            os.killpg(0, signal.SIGSTOP)
        linger()
        """
        process = self.start_tasks("--workers 2", body, 4, start_new_session=True)
        self.eventually(lambda: "T" in map(state, self.notes("ids")))
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        if children.exists():  # only some kernels have it; it adds the watchdog
            with open(self.dir / "ids", "a") as file:
                print(*children.read_text().split(), sep="\n", file=file)
        os.killpg(process.pid, signal.SIGKILL)
        self.assert_exits(process, -signal.SIGKILL)


class Failures(Launch):
    def test_the_others_may_end_by_themselves(self):
        body = """
        if me == "worker:0":
            sys.exit(7)
        wait_for("go")
        sys.exit("lost a peer")
        """
        log = self.release_after("--workers 2 --grace 60", body, "exited with code 7", code=7)
        self.assertIn("[chief:0] lost a peer\n", log)
        self.assertTrue(
            log.endswith("lockstep: the job failed: worker:0 exited with code 7\n"), log
        )

    def test_deaf_and_frozen_tasks_are_ended(self):
        body = """
        signal.signal(signal.SIGTERM, lambda *_: note("got", me))
        note("ids", subprocess.Popen(["sleep", "120"]).pid)
        ready()
        wait_for("ids", 8)
        if me != "evaluator:0":
            own = {"worker:0": signal.SIGKILL, "worker:1": signal.SIGSTOP}
            os.kill(os.getpid(), own.get(me, 0))
        linger()
        """
        log = self.launch("--workers 3 --evaluator --grace 3", body, code=1).stderr
        self.assertIn("the job failed: worker:0 was killed by signal 9", log)
        self.assertIn("chief:0 has not ended; sending it SIGKILL", log)
        self.assertIn("chief:0", self.notes("got"))

    def test_a_frozen_straggler_fails_the_job(self):
        body = "\n ready(); me == 'chief:0' or os.kill(os.getpid(), signal.SIGSTOP)"
        log = self.launch("--workers 2 --grace 0.1", body, code=1).stderr
        self.assertIn("the job failed: worker:0 was frozen", log)

    def test_servers_are_ended_after_the_rest(self):
        self.launch("--workers 1 --ps 1 --grace 0.1", "\n ready(); me != 'ps:0' or linger()")

    def test_the_most_telling_code_wins(self):
        for chief, worker, evaluator, code in (
            (2, 1, 0, 2),
            (143, 1, 1, 143),
            (1, 143, 0, 1),
            (0, 130, 1, 130),
            (0, 139, 0, 1),
            (0, 4, 3, 4),
            (0, 0, 3, 3),
        ):
            codes = {"chief:0": chief, "worker:0": worker, "evaluator:0": evaluator}
            with self.subTest(codes):
                body = f"\n sys.exit({codes}[me])"
                self.launch("--workers 2 --evaluator --grace 60", body, code=code)

    def test_the_evaluator_may_be_late(self):
        body = "\n ready(); me == 'evaluator:0' and (wait_for('go'), note('scored'))"
        process = self.start_tasks("--workers 2 --evaluator --grace 0", body, 3)
        self.eventually(lambda: [*map(state, self.notes("ids"))].count("Z") >= 2)
        # Asleep again, the launcher has dealt with their ends.
        self.eventually(lambda: state(process.pid) in "SZ")
        (self.dir / "go").write_text("\n")
        self.assert_exits(process, 0)
        self.assertEqual(len(self.notes("scored")), 1)

    def test_a_failed_evaluator_neither_stops_nor_restarts_training(self):
        body = """
        if me == "evaluator:0":
            sys.exit(1)
        wait_for("go")
        note("trained")
        """
        options = "--workers 2 --evaluator --grace 0 --max-restarts 1"
        log = self.release_after(options, body, "the others go on", code=1)
        self.assertEqual(len(self.notes("trained")), 2)
        self.assertIn("the trainers finished, but evaluator:0 exited with code 1", log)

    def test_restarts_take_fresh_ports(self):
        body = """
        if me == "worker:0":
            for job in config["cluster"].values():
                note("addresses", job[0])
            sys.exit(len(open("addresses").readlines()) < 6)
        """
        log = self.launch("--workers 2 --max-restarts 5", body).stderr
        self.assertIn("restarting the job (2 of 5), because worker:0 exited with code 1", log)
        self.assertEqual(len(set(self.notes("addresses"))), 6)

    def test_only_failures_restart_and_only_so_often(self):
        for code, starts in ((1, 3), (2, 1), (143, 1)):
            body = f"\n note('starts{code}'); sys.exit({code})"
            self.launch("--workers 1 --max-restarts 2", body, code=code)
            self.assertEqual(len(self.notes(f"starts{code}")), starts)


class Commands(Launch):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(300))

    def test_results_can_be_piped(self):
        alone = self.train("alone", JOB, "--steps 20")
        rows = (self.dir / "rows.csv").read_bytes()
        train = f"train - --label y {SMALL} --steps 20 --model-dir model"
        done = self.lockstep("launch --workers 1 --json --", train, stdin=rows)
        self.assertEqual(json.loads(done.stdout)["weights_digest"], alone["weights_digest"])
        self.assertIn("[chief:0] Training", done.stderr)
        self.assertEqual(
            self.lockstep(
                "launch --workers 2 -- predict model - --input-mode broadcast", stdin=rows
            ).stdout,
            self.lockstep("predict model rows.csv").stdout,
        )
        self.assertEqual(
            self.lockstep("launch --workers 2 -- predict model rows.csv").stdout,
            self.lockstep("predict model rows.csv").stdout,
        )
        report = self.report("launch --workers 2 -- bench census --threads 1 --seconds 0.01")
        self.assertEqual(report["workload"], "census")

    def test_a_killed_job_resumes_and_a_signal_saves(self):
        script = ["sh", "-c", 'echo $$ >>ids; exec "$@"', "sh", *LOCKSTEP]
        train = f"train {JOB} --model-dir model --steps {FOREVER} --checkpoint-seconds 1e9"
        process = self.start("launch --workers 1 --max-restarts 1 --", script, train)
        self.wait_until(lambda: "Training" in process.log(), process)
        self.request_save(process)
        saved = self.last_step("model")
        os.kill(int(self.notes("ids")[0]), signal.SIGKILL)
        self.wait_until(lambda: "Resuming" in process.log(), process)
        process.terminate()
        self.assert_exits(process, 143)
        self.assertGreaterEqual(self.last_step("model"), saved)
        self.assertIn("and saved", process.log())


if __name__ == "__main__":
    main()
