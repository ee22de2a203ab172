"""Ctrl-C. Each call here would never end by itself, so no test needs a clock."""

import os
import signal
import sys
import textwrap
import threading
from pathlib import Path

import harness
import support
from support import QUICK, records

import lockstep

PREAMBLE = f"""
import pathlib, lockstep
options = {{"label": "y"}} | {QUICK}
def mark(event):
    if event["event"] == "progress":
        pathlib.Path("busy").touch()
"""


class Interrupts(support.Case):
    def setUp(self):
        super().setUp()
        self.write_records("rows.csv", records())

    def python(self, script):
        def hear_interrupts():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        source = PREAMBLE + textwrap.dedent(script)
        return self.start(["-c", source], program=[sys.executable], preexec_fn=hear_interrupts)

    def interrupt(self, process):
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(harness.DEADLINE), -signal.SIGINT, process.log())
        return process.log().splitlines()[-1]

    def test_training_saves_first_and_resumes_to_the_same_weights(self):
        process = self.python(
            f"""
            options |= dict(epochs=None, steps={harness.FOREVER})
            lockstep.train("rows.csv", model_dir="m", callbacks=[mark], **options)
            """
        )
        self.wait_until(Path("busy").exists, process)
        last = self.interrupt(process)
        step = self.last_step("m")
        self.assertIn(f"KeyboardInterrupt: stopped at step {step} and saved in m", last)
        options = QUICK | {"label": "y", "epochs": None, "steps": step + 3}
        resumed = lockstep.train("rows.csv", model_dir="m", **options)
        self.assertEqual(
            resumed.weights_digest_, lockstep.train("rows.csv", **options).weights_digest_
        )

    def test_training_without_a_directory_stops(self):
        process = self.python(
            """
            options["epochs"] = 10**9
            lockstep.train("rows.csv", callbacks=[mark], **options)
            """
        )
        self.wait_until(Path("busy").exists, process)
        self.assertEqual(self.interrupt(process), "KeyboardInterrupt")

    def test_a_read_that_is_blocked_does_not_hold_the_caller(self):
        os.mkfifo("pipe.csv")
        for call in (
            'lockstep.train("pipe.csv", model_dir="m", **options)',
            'lockstep.train("rows.csv", **options).predict("pipe.csv")',
            'lockstep.inspect(["pipe.csv"])',
        ):
            process = self.python(call)
            with open("pipe.csv", "w"):  # this waits for the reader
                self.assertEqual(self.interrupt(process), "KeyboardInterrupt")

    def test_an_endless_read_is_cancelled_and_its_thread_ends(self):
        os.mkfifo("pipe.csv")
        model = lockstep.train("rows.csv", label="y", **QUICK)
        header, rows = Path("rows.csv").read_bytes().split(b"\n", 1)

        def feed():
            try:
                with open("pipe.csv", "wb", buffering=0) as pipe:
                    pipe.write(header + b"\n")
                    signal.raise_signal(signal.SIGINT)
                    while True:
                        pipe.write(rows)
            except BrokenPipeError:
                pass  # the reader has given up

        signal.signal(signal.SIGINT, signal.default_int_handler)
        feeder = threading.Thread(target=feed, daemon=True)
        feeder.start()
        self.assertRaises(KeyboardInterrupt, model.predict, "pipe.csv")
        feeder.join(harness.DEADLINE)
        self.assertFalse(feeder.is_alive())

    def test_an_interrupted_predict_leaves_no_file(self):
        os.mkfifo("pipe.csv")
        model = lockstep.train("rows.csv", label="y", model_dir="m", **QUICK)
        process = self.python("lockstep.load('m').predict('pipe.csv', output='out.csv')")
        with open("pipe.csv", "w"):
            self.assertEqual(self.interrupt(process), "KeyboardInterrupt")
        self.assertEqual(list(Path().glob("out.csv*")), [])

        # Here the rows arrive after the caller has given up.
        given_up = threading.Event()

        def feed():
            with open("pipe.csv", "w") as pipe:
                signal.raise_signal(signal.SIGINT)
                given_up.wait(harness.DEADLINE)
                pipe.writelines(Path("rows.csv").read_text().splitlines(True)[:5])

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=feed, daemon=True).start()
        self.assertRaises(KeyboardInterrupt, model.predict, "pipe.csv", output="out.csv")
        given_up.set()
        for thread in threading.enumerate():
            if thread.name == "lockstep":
                thread.join(harness.DEADLINE)
        self.assertEqual(list(Path().glob("out.csv*")), [])


if __name__ == "__main__":
    harness.main()
