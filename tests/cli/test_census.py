"""The census wide-and-deep example, on $LOCKSTEP_TEST_DATA/adult/{train,test}.csv.gz."""

import os
from pathlib import Path

from harness import ROOT, SANITIZE, Case, main

JOB = ["--config", ROOT / "examples/census/job.yaml"]


class Census(Case):
    def setUp(self):
        super().setUp()
        root = Path(os.environ.get("LOCKSTEP_TEST_DATA", "")).resolve()
        self.rows, self.held = (root / f"adult/{name}.csv.gz" for name in ("train", "test"))
        if not self.rows.exists() or not self.held.exists():
            self.skipTest("LOCKSTEP_TEST_DATA does not hold the Adult data")

    def test_accuracy_and_the_same_bytes_on_three_workers(self):
        # A sanitizer is too slow for the whole run.
        job = [self.rows, *JOB, *(["--steps", "50"] if SANITIZE else [])]
        self.train("one", job)
        self.report("launch --workers 3 -- train --threads 1 --model-dir three", job)
        self.assert_same_checkpoint("one", "three")
        metrics = self.report("evaluate one", [self.held], JOB)
        print(f"accuracy {metrics['accuracy']:.4f}")
        self.assertEqual(metrics["examples"], 16281)
        if not SANITIZE:
            self.assertGreaterEqual(metrics["accuracy"], 0.844)


if __name__ == "__main__":
    main()
