"""The examples of convolution and attention: briefly, or in `make test-full` whole."""

import gzip
import os
import struct
import sys
from pathlib import Path

import harness
import support
from plugin import PLUGIN

FULL = "LOCKSTEP_TEST_FULL" in os.environ
IMAGES = Path("/usr/share/datasets/fashion-mnist")
RATINGS = Path(os.environ.get("LOCKSTEP_TEST_DATA", "data")) / "movielens/ratings.csv.gz"
if FULL:
    harness.DEADLINE = 900


def figures(done):
    return dict(line.rsplit(" ", 1) for line in done.stdout.splitlines())


class Convolution(support.Case):
    def setUp(self):
        if not IMAGES.exists():
            self.skipTest(f"{IMAGES} is absent; install dataset-fashion-mnist")
        super().setUp()
        for part, brief in (("train", 512), ("t10k", 100)):
            for kind, start, size in (("images-idx3", 16, 784), ("labels-idx1", 8, 1)):
                with gzip.open(IMAGES / f"{part}-{kind}-ubyte.gz") as file:
                    data = bytearray(file.read(-1 if FULL else start + brief * size))
                struct.pack_into(">I", data, 4, (len(data) - start) // size)
                (self.dir / f"{part}-{kind}-ubyte").write_bytes(data)

    def run_example(self, name, settings, **options):
        files = "train-images-idx3-ubyte t10k-images-idx3-ubyte"
        length = "" if FULL else "steps=12 batch_size=16"
        program = (str(harness.BUILD / "convolution"),)
        done = self.lockstep(name, files, settings, length, program=program, **options)
        self.assertGreaterEqual(float(figures(done)["accuracy"]), 0.91 if FULL else 0.3)
        return figures(done)

    def test_mirrored(self):
        mirrored = self.run_example("mirrored", "strategy=mirrored replicas=2")
        self.assertEqual(mirrored, self.run_example("plain", ""))
        scored = self.report("evaluate mirrored t10k-images-idx3-ubyte")
        self.assertAlmostEqual(scored["accuracy"], float(mirrored["accuracy"]), 4)

    def test_tpu(self):
        if not PLUGIN:
            self.skipTest("there is no PJRT plugin; 'make pjrt' installs one from PyPI")
        self.run_example("tpu", "strategy=tpu replicas=2", env={"XLA_FLAGS": ""})


class Transformer(support.Case):
    def test_it_beats_popularity(self):
        if not RATINGS.exists():
            self.skipTest(f"{RATINGS} is absent; set LOCKSTEP_TEST_DATA")
        program = (sys.executable, "-B", str(harness.ROOT / "examples/transformer.py"))
        length = "" if FULL else "steps=300 batch_size=64"
        scores = figures(self.lockstep([RATINGS], length, program=program))
        self.assertGreater(
            float(scores["hit rate"]), (3 if FULL else 1) * float(scores["by popularity"])
        )


if __name__ == "__main__":
    harness.main()
