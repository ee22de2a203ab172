"""Accuracy on Fashion-MNIST, from Debian's dataset-fashion-mnist."""

from pathlib import Path

from harness import SANITIZE, Case, main

DATA = Path("/usr/share/datasets/fashion-mnist")
TRAIN, TEST = DATA / "train-images-idx3-ubyte.gz", DATA / "t10k-images-idx3-ubyte.gz"
# A sanitizer is too slow for ten epochs, so it gets a quarter of one and a bar to match.
LENGTH, BAR = ("--steps 60", 0.75) if SANITIZE else ("--epochs 10", 0.885)


class FashionMnist(Case):
    def test_accuracy(self):
        if not (TRAIN.exists() and TEST.exists()):
            self.skipTest(f"{DATA} is absent; install dataset-fashion-mnist")
        metrics = self.train("model", [TRAIN, "--eval", TEST], "--hidden-units 512,256", LENGTH)
        print(f"accuracy {metrics['eval']['accuracy']:.4f} with {LENGTH}; the bar is {BAR}")
        self.assertEqual(metrics["eval"]["examples"], 10000)
        self.assertGreaterEqual(metrics["eval"]["accuracy"], BAR)


if __name__ == "__main__":
    main()
