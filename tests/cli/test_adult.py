"""Accuracy on the Adult census data, from $LOCKSTEP_TEST_DATA/adult/{train,test}.csv.gz."""

import os
from pathlib import Path

from harness import SANITIZE, Case, main

# A sanitizer is too slow for a whole run, so it gets one epoch. Always saying no scores 0.764.
LENGTH, BAR = ("--epochs 1", 0.83) if SANITIZE else ("", 0.85)


class Adult(Case):
    def test_accuracy(self):
        root = os.environ.get("LOCKSTEP_TEST_DATA")
        if not root:
            self.skipTest("LOCKSTEP_TEST_DATA is not set")
        train, test = (Path(root, f"adult/{name}.csv.gz").resolve() for name in ("train", "test"))
        for path in (train, test):
            if not path.exists():
                self.skipTest(f"{path} is absent")
        self.train("model", [train], "--label income", LENGTH)
        metrics = self.report("evaluate model", [test])
        print(f"accuracy {metrics['accuracy']:.4f} with {LENGTH or 'defaults'}; the bar is {BAR}")
        self.assertEqual(metrics["examples"], 16281)
        self.assertGreaterEqual(metrics["accuracy"], BAR)


if __name__ == "__main__":
    main()
