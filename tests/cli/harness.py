"""What the tests of the command share: seeded data, ways to run it, and a main()."""

import csv
import io
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOCKSTEP_BUILD", ROOT / "build")).resolve()
SANITIZE = os.environ.get("LOCKSTEP_SANITIZE", "")
LOCKSTEP = (str(BUILD / "lockstep"),)
DEADLINE = 600  # seconds; only there to end a hang
FOREVER = 10**12  # steps, so that a signal always finds the run still going

HEADER = ["x1", "x2", "x3", "colour", "shop", "y"]
COLOURS = {"red": -1.0, "green": 0.0, "blue": 1.0, "grey": 0.5}
# Widths that fill no vector register, with every layer whose bits could depend on placement.
SMALL = "--hidden-units 19,7 --batch-size 64 --dropout 0.2 --batch-norm --embedding-dim 3"

USUAL = re.compile(r"job\.json|events\.out\.tfevents\..*\.lockstep|validation|eval")


def make_rows(count, task="binary", seed=1, noise=0.3):
    """Rows under HEADER, with a label that the other columns predict."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        x1, x2, x3 = (round(draw.gauss(0, 1), 4) for _ in range(3))
        colour, shop = draw.choice(list(COLOURS)), draw.randrange(23)
        score = x1 - x2 + COLOURS[colour] + 0.3 * (shop % 3 - 1) + draw.gauss(0, noise)
        label = {
            "binary": "yes" if score > 0 else "no",
            "multiclass": "low" if score < -0.7 else "mid" if score < 0.7 else "high",
            "regression": round(100 + 10 * score, 3),
        }[task]
        rows.append([x1, x2, x3, colour, f"shop{shop}", label])
    return rows


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def checkpoint_name(step):
    return f"checkpoint-{step:09}.safetensors"


def words(arguments):
    """Text is split at spaces, and a list is passed word for word."""
    result = []
    for each in arguments:
        result += each if isinstance(each, list) else str(each).split()
    return [str(word) for word in result]


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


class Case(unittest.TestCase):
    """Each test has a directory of its own, where the command runs and names are relative to."""

    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="lockstep-")))
        os.environ["XDG_CACHE_HOME"] = str(self.dir / ".cache")
        os.environ["XDG_CONFIG_HOME"] = str(self.dir / ".config")

    def write(self, name, rows, header=HEADER):
        (self.dir / name).parent.mkdir(exist_ok=True)
        with open(self.dir / name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])
        return name

    def assert_no_sanitizer_report(self, stderr):
        # A sanitizer exits with 1, as a run that is meant to fail does.
        if re.search(r"Sanitizer|runtime error:", stderr):
            self.fail(stderr)

    def lockstep(self, *arguments, code=0, program=LOCKSTEP, env=None, stdin=b"", **options):
        done = subprocess.run(
            [*program, *words(arguments)],
            cwd=self.dir,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            timeout=DEADLINE,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        self.assert_no_sanitizer_report(done.stderr)
        self.assertEqual(done.returncode, code, f"{done.args}\n{done.stderr}")
        return done

    def report(self, *arguments, **options):
        output = self.lockstep(*arguments, "--json", **options).stdout
        return json.loads(output, parse_constant=refuse_constant)

    def train(self, model, *arguments, **options):
        return self.report("train --model-dir", model, *arguments, **options)

    def predict(self, *arguments, **options):
        return read_csv(self.lockstep("predict", *arguments, **options).stdout)

    def refused(self, *arguments, code, says, **options):
        """Checks for no results, and for one line of message that holds each text in `says`."""
        done = self.lockstep(*arguments, "--quiet", code=code, **options)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Alockstep: [^\n]+\n\Z")
        for text in says:
            self.assertIn(text, done.stderr)
        return done.stderr

    def start(self, *arguments, program=LOCKSTEP, **options):
        """Leaves the command running. `process.log()` gives its standard error so far."""
        descriptor, name = tempfile.mkstemp(suffix=".log", dir=self.dir)
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL} | options
        options.setdefault("stderr", descriptor)
        options.setdefault("cwd", self.dir)
        process = subprocess.Popen([*program, *words(arguments)], **options)
        os.close(descriptor)
        process.log = Path(name).read_text
        self.addCleanup(lambda: self.assert_no_sanitizer_report(process.log()))
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, condition, process):
        end = time.monotonic() + DEADLINE
        while True:
            ended = process.poll() is not None  # first, or its last act could go unseen
            if condition():
                return
            self.assertFalse(ended, f"the run ended:\n{process.log()}")
            self.assertLess(time.monotonic(), end, f"the run hangs:\n{process.log()}")
            time.sleep(0.002)

    def steps(self, model):
        """The steps that have a checkpoint, in rising order."""
        paths = (self.dir / model).glob("checkpoint-*.safetensors")
        return sorted(int(path.stem.removeprefix("checkpoint-")) for path in paths)

    def last_step(self, model):
        return max(self.steps(model), default=0)

    def request_save(self, process, model="model"):
        """Gets a checkpoint past step 0, which is what a request before the first loop saves."""
        before = self.steps(model)
        process.send_signal(signal.SIGUSR1)
        self.wait_until(lambda: self.steps(model) != before, process)
        if self.last_step(model) == 0:
            self.request_save(process, model)

    def newest(self, model):
        return self.dir / model / checkpoint_name(self.steps(model)[-1])

    def files(self, model):
        """A directory's contents, but for the resolved job and the events that any run leaves."""
        paths = (path for path in (self.dir / model).iterdir() if not USUAL.fullmatch(path.name))
        return {path.name: path.read_bytes() for path in paths}

    def assert_same_checkpoint(self, model, other):
        ours, theirs = self.newest(model), self.newest(other)
        self.assertEqual(ours.name, theirs.name)
        self.assertTrue(ours.read_bytes() == theirs.read_bytes(), f"{model} differs from {other}")

    def assert_no_stray_files(self, model):
        self.assertEqual(sorted(self.files(model)), list(map(checkpoint_name, self.steps(model))))


def main():
    result = unittest.main(exit=False, verbosity=2).result
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    if not result.wasSuccessful() or result.testsRun == 0:
        sys.exit(1)
    sys.exit(77 if result.skipped else 0)
