"""The package and its command as pip installed them, outside the checkout, on Python 3.10 or later.

scripts/package_python.sh runs this in a directory that has Adult and what build/lockstep made of
it, and names the classes that suit the installation.
"""

import bz2
import csv
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import unittest
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
from workbook import workbook

import lockstep

HERE = Path(__file__).resolve().parent
TRAIN, TEST = HERE / "train.csv.gz", HERE / "test.csv.gz"
COMMAND = Path(sys.executable).with_name("lockstep")
SITE = Path(lockstep.__file__).parents[1]
JOB = HERE / "job.json"
DIGEST = json.loads((HERE / "report.json").read_text())["weights_digest"]
SMALL = {"label": "y", "model": "linear", "steps": 5, "validation": 0}
ROWS = [["x", "word", "y"], *([i, "\u0436\u044f"[i % 2], i % 3 // 2] for i in range(300))]
TEXT = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


class Case(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory(prefix="lockstep-")
        self.addCleanup(directory.cleanup)
        os.chdir(directory.name)
        Path("rows.csv").write_bytes(TEXT.encode())

    def run_command(self, *words, code=0, program=(COMMAND,), **how):
        done = subprocess.run([*program, *words], capture_output=True, text=True, **how)
        self.assertEqual(done.returncode, code, done.stderr)
        return done

    def digest_of_command(self, *words):
        return json.loads(self.run_command(*words, "--json").stdout)["weights_digest"]

    def small_digests(self, path, **options):
        """Through Python, and through the command."""
        options |= SMALL
        words = [f"--{name}={value}" for name, value in options.items()]
        return {
            lockstep.train(path, **options).weights_digest_,
            self.digest_of_command("train", path, "--overwrite", *words),
        }


class Installation(Case):
    def test_it_holds_only_the_package_and_the_command(self):
        files = metadata.files("lockstep-trainer")
        self.assertTrue(SITE.is_relative_to(sys.prefix))
        self.assertIn("lockstep/py.typed", map(str, files))
        self.assertEqual([file for file in files if file.suffix in (".h", ".a", ".c", ".pc")], [])
        self.assertEqual(metadata.version("lockstep-trainer"), lockstep.__version__)
        needs = [line for line in metadata.requires("lockstep-trainer") if "extra" not in line]
        self.assertRegex(" ".join(needs), r"^numpy\S*$")

    def test_adult_through_python(self):
        model = lockstep.train(TRAIN, config=JOB)
        self.assertEqual(model.weights_digest_, DIGEST)
        model.predict(TEST, output="scores.csv")
        self.assertEqual(Path("scores.csv").read_text(), (HERE / "scores.csv").read_text())
        model.export("model.onnx")

    def test_adult_through_a_classifier(self):
        def read(path):
            with gzip.open(path, "rt") as lines:
                rows = list(csv.DictReader(lines))
            return rows, np.array([row.pop("income") for row in rows])

        options = json.loads(JOB.read_text())
        del options["label"]
        model = lockstep.Classifier(**options).fit(*read(TRAIN))
        self.assertGreater(model.score(*read(TEST)), 0.84)

    def test_adult_through_the_command(self):
        self.assertEqual(self.digest_of_command("train", TRAIN, "--config", JOB), DIGEST)
        scores = self.run_command("predict", "model", TEST).stdout
        self.assertEqual(scores, (HERE / "scores.csv").read_text())

    def test_adult_on_two_workers(self):
        words = ["launch", "--workers", "2", "--", "train", TRAIN, "--config", JOB]
        self.assertEqual(self.digest_of_command(*words), DIGEST)

    def test_archives_workbooks_and_encodings(self):
        Path("rows.xz").write_bytes(lzma.compress(TEXT.encode()))
        Path("rows.bz2").write_bytes(bz2.compress(TEXT.encode()))
        Path("rows.xlsx").write_bytes(workbook(ROWS))
        Path("rows.koi").write_bytes(TEXT.encode("koi8-r"))
        with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write("rows.csv")
        with tarfile.open("rows.tar", "w") as archive:
            archive.add("rows.csv")
        digests = self.small_digests("rows.koi", encoding="koi8-r")
        for ending in ("csv", "xz", "bz2", "xlsx", "zip", "tar"):
            digests |= self.small_digests(f"rows.{ending}")
        self.assertEqual(len(digests), 1)

    def test_exit_codes_as_a_program_and_as_a_module(self):
        for program in ([COMMAND], [sys.executable, "-m", "lockstep"]):
            shown = self.run_command("--version", program=program).stdout
            self.assertEqual(shown, f"lockstep {lockstep.__version__}\n")
            self.run_command("inspect", "absent.csv", code=1, program=program)
            self.run_command("trian", code=2, program=program)

    def test_the_command_starts_without_numpy(self):
        log = self.run_command("--version", program=[sys.executable, "-Ximporttime", COMMAND])
        self.assertIn("lockstep._core", log.stderr)
        self.assertNotIn("numpy", log.stderr)

    def test_signals_end_the_command_as_they_do_a_c_program(self):
        os.mkfifo("pipe")
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGTERM):
            process = subprocess.Popen(
                [COMMAND, "inspect", "pipe"],
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            with open("pipe", "w"):  # which waits until the command reads
                process.send_signal(number)
            self.assertEqual(process.wait(), -number)


class WithoutExtras(Case):
    def test_parquet_asks_for_its_extra(self):
        Path("rows.parquet").write_bytes(b"PAR1\x15")
        with self.assertRaisesRegex(lockstep.UnsupportedError, "extra 'parquet'"):
            lockstep.train("rows.parquet", **SMALL)
        self.assertIn("extra 'parquet'", self.run_command("inspect", "rows.parquet", code=1).stderr)

    def test_the_environment_is_left_alone(self):
        self.assertNotIn("LOCKSTEP_SITE_PACKAGES", os.environ)


class WithExtras(Case):
    """OpenXLA's CPU plugin lies where pip puts those of `cuda` and `tpu`."""

    def test_parquet(self):
        os.mkdir("parts")
        # In another process, so that lockstep must load DuckDB itself.
        convert = "import duckdb; duckdb.read_csv('rows.csv').write_parquet('parts/0.parquet')"
        self.run_command("-c", convert, program=[sys.executable])
        digests = self.small_digests("parts/*.parquet") | self.small_digests("rows.csv")
        self.assertEqual(len(digests), 1)

    def test_plugins_are_found(self):
        for device in ("/gpu:0", "/tpu:0"):
            self.assertEqual(len(self.small_digests("rows.csv", device=device)), 1)

    def test_the_user_may_name_other_directories(self):
        words = ["train", "rows.csv", "--label=y", "--device=/gpu:0"]
        done = self.run_command(*words, code=1, env=os.environ | {"LOCKSTEP_SITE_PACKAGES": "."})
        self.assertIn("xla_cuda_plugin.so", done.stderr)


class Portable(Case):
    def test_the_wheel_asks_no_more_than_glibc_2_34(self):
        tags = metadata.distribution("lockstep-trainer").read_text("WHEEL")
        self.assertIn("Tag: cp310-abi3-manylinux_2_34_", tags)

    def test_its_libraries_have_their_licences(self):
        names = {file.name for file in metadata.files("lockstep-trainer")}
        self.assertLess({"libarchive-dev.txt", "libjansson4.txt", "libucx0.txt"}, names)


if __name__ == "__main__":
    unittest.main(warnings="ignore")
