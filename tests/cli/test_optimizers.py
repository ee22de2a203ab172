"""Optimizers, schedules, penalties and clipping, through the command."""

import json
import os
import struct
from pathlib import Path

from harness import SANITIZE, main

from cluster import ClusterCase

COLOUR = {"type": "hash", "key": "colour", "num_buckets": 7}
WEIGHTED = {"type": "weighted", "of": COLOUR, "weight_feature_key": "x3"}
COLUMNS = [
    {"type": "numeric", "key": "x1"},
    {"type": "indicator", "of": WEIGHTED},
    {"type": "embedding", "of": WEIGHTED, "dimension": 5, "combiner": "sqrtn", "max_norm": 0.7},
]
JOBS = [
    "--optimizer momentum --nesterov",
    "--amsgrad --beta-2 0.5",
    "--optimizer rmsprop --compat tensorflow",
    "--optimizer rmsprop --momentum 0.5 --centered",
    "--optimizer ftrl --l1 0.001 --l2 0.01 --learning-rate-power -0.4",
    "--optimizer adagrad --epsilon 0",
    "--schedule cosine --warmup-steps 4 --decay-steps 30 --alpha 0.1",
    "--schedule exponential --decay-steps 5 --decay-rate 0.5",
    "--schedule exponential --decay-steps 5 --decay-rate 0.5 --staircase",
    "--l1 0.01 --l2 0.01",
    "--clip-norm 0.05",
    '--model wide-deep --clip-norm 0.05 --linear-optimizer-settings {"l1":0.001,"l2":1}',
    "",
]
LINEAR = "in.csv --label y --model linear --batch-size 64"


def wide(**settings):
    return ["--linear-optimizer-settings", json.dumps(settings)]


class Optimizers(ClusterCase):
    def tensors(self, model):
        """The newest checkpoint's tensors, as flat tuples."""
        data = self.newest(model).read_bytes()
        start = 8 + struct.unpack_from("<Q", data)[0]
        header = json.loads(data[8:start])
        del header["__metadata__"]
        spans = {name: entry["data_offsets"] for name, entry in header.items()}
        return {
            name: struct.unpack_from(f"<{(end - first) // 4}f", data, start + first)
            for name, (first, end) in spans.items()
        }

    def digest(self, model, *arguments):
        return self.train(model, *arguments)["weights_digest"]

    def test_stopped_and_resumed_on_three_workers(self):
        digests = set()
        for index, options in enumerate(JOBS):
            with self.subTest(options):
                job = f"in.csv {self.job} {options}"
                digests.add(self.digest(f"whole{index}", job, "--steps 20"))
                self.train(f"m{index}", job, "--steps 7")
                self.launched(3, f"train --model-dir m{index}", job, "--steps 20")
                self.assert_same_checkpoint(f"m{index}", f"whole{index}")
        self.assertEqual(len(digests), len(JOBS))

    def test_weights_and_max_norm_on_three_workers(self):
        job = "in.csv --label y --hidden-units 5 --batch-size 64 --steps 12 --clip-norm 0.1"
        columns = ["--dnn-columns", json.dumps(COLUMNS), "--linear-columns", json.dumps([WEIGHTED])]
        self.train("alone", job, columns)
        self.launched(3, "train --model-dir m", job, columns)
        self.assert_same_checkpoint("m", "alone")

    def test_a_schedule_keeps_the_first_runs_length(self):
        job = f"in.csv {self.job} --schedule exponential --warmup-steps 2"
        self.train("m", job, "--epochs 2")
        self.assertEqual(
            self.digest("m", job, "--steps 30"),
            self.digest("told", job, "--steps 30 --decay-steps 10"),
        )

    def test_a_schedule_follows_the_step_of_a_continued_model(self):
        job = f"in.csv {self.job} --no-shuffle --schedule cosine"
        self.train("old", job, "--decay-steps 12 --epochs 1")
        self.assertEqual(
            self.digest("new", "in.csv --continue-from old --epochs 1"),
            self.digest("whole", job, "--epochs 2"),
        )
        says = ["rate of 0 at step 12", "--decay-steps", "--alpha"]
        self.refused("train in.csv --model-dir x --continue-from old --epochs 2", code=2, says=says)
        self.refused("train --model-dir whole", job, "--epochs 3", code=2, says=says)

    def test_the_wide_half_has_its_own_optimizer(self):
        job = f"in.csv {self.job} --model wide-deep --steps 20 --no-average-weights"
        self.train("m", job, "--optimizer adagrad", wide(l1=1000))
        tensors = self.tensors("m")
        self.assertIn("dnn/logits/kernel/accumulator", tensors)
        self.assertNotIn("dnn/logits/kernel/linear", tensors)
        self.assertTrue(all(tensors["dnn/logits/kernel"]))
        for name in ("linear/linear_model/bias_weights", "linear/linear_model/colour/weights"):
            self.assertFalse(any(tensors[name]))
            self.assertTrue(any(tensors[f"{name}/linear"]))
            self.assertGreater(max(tensors[f"{name}/accumulator"]), 0.1001)
        self.train("m", job, "--optimizer adagrad", wide(l1=1000.0, l2=0))
        self.refused(
            "train --model-dir m", job, "--optimizer adagrad", wide(l1=2), code=1, says=["l1"]
        )

    def test_a_schedule_for_the_wide_half_alone(self):
        job = f"in.csv {self.job} --model wide-deep --steps 20"
        fitted = self.digest("fitted", job, wide(schedule="cosine"))
        self.assertEqual(fitted, self.digest("told", job, wide(schedule="cosine", decay_steps=20)))
        self.assertNotEqual(fitted, self.digest("constant", job))
        self.assertEqual(fitted, self.digest("fitted", job, wide(schedule="cosine")))

    def test_a_linear_model_takes_either_spelling(self):
        job = f"{LINEAR} --steps 9"
        plain = self.digest("a", job, "--optimizer adam --learning-rate 0.1 --l2 0.1")
        other = "--linear-optimizer adam --linear-learning-rate 0.1"
        self.assertEqual(self.digest("b", job, other, wide(l2=0.1)), plain)
        self.assertEqual(self.digest("c", job, other, "--l2 0.1"), plain)
        self.assertEqual(self.digest("c", job, other, "--l2 0.1"), plain)
        self.assertNotEqual(self.digest("d", job, other), plain)
        more = "in.csv --steps 3 --continue-from"
        faster = self.digest("e", more, "a --linear-learning-rate 0.5")
        self.assertEqual(self.digest("f", more, "b --learning-rate 0.5"), faster)
        self.assertNotEqual(self.digest("g", more, "b"), faster)

    def test_tensorflows_defaults(self):
        job = "in.csv --label y --compat tensorflow --steps 5 --model"
        for model, spelled in [
            ("linear", "--optimizer ftrl --learning-rate 0.2"),
            (
                "wide-deep",
                "--optimizer adagrad --learning-rate 0.001 "
                "--linear-optimizer ftrl --linear-learning-rate 0.005",
            ),
        ]:
            self.assertEqual(
                self.digest(model, job, model), self.digest(f"{model}2", job, model, spelled)
            )

    def test_refusals(self):
        both = "--model wide-deep --steps 5"
        for options, says in [
            (["--nesterov"], ["--nesterov has no effect on adamw", "--optimizer momentum"]),
            (["--optimizer ftrl --weight-decay 0.1"], ["--weight-decay has no effect on ftrl"]),
            (["--optimizer ftrl --learning-rate 0"], ["ftrl divides by --learning-rate"]),
            (["--epsilon 0"], ["--epsilon", "adagrad"]),
            (["--optimizer adagrad --epsilon 0 --initial-accumulator-value 0"], ["--epsilon"]),
            (["--alpha 0.1"], ["--alpha has no effect", "--schedule cosine"]),
            (["--schedule cosine --staircase"], ["--schedule exponential"]),
            (["--schedule cosine"], ["--decay-steps", "--steps"]),
            (["--schedule cosine --warmup-steps 5 --steps 5"], ["--warmup-steps", "5 steps"]),
            (["--clip-norm 0"], ["--clip-norm"]),
            (["--linear-optimizer sgd"], ["--linear-optimizer has no effect"]),
            (["--model linear --optimizer sgd --linear-optimizer sgd"], ["not both"]),
            (["--model linear --l1 1", wide(l1=1)], ["--l1 or l1 in", "not both"]),
            (["--model linear --beta-1 0.5"], ["--beta-1 has no effect on ftrl"]),
            ([both, "--beta 1"], ["--beta has no effect on adamw"]),
            ([both, wide(rho=0.5)], ["rho in --linear-", "--linear-optimizer rmsprop"]),
            ([both, wide(alpha=0.5)], ["alpha in --linear-", "schedule cosine"]),
            ([both, wide(warmup_step=1)], ["did you mean 'warmup_steps'"]),
            ([both, wide(l1=-1)], ["--linear-optimizer-settings", "l1", "-1"]),
            ([both, wide(learning_rate=1)], ["--linear-learning-rate"]),
            ([both, wide(clip_norm=1)], ["whole model", "--clip-norm"]),
        ]:
            with self.subTest(options):
                self.refused("train in.csv --label y --model-dir m", *options, code=2, says=says)

    def test_defaults_on_adult(self):
        root = Path(os.environ.get("LOCKSTEP_TEST_DATA", self.dir), "adult").resolve()
        if not root.exists():
            self.skipTest("LOCKSTEP_TEST_DATA has no adult/")
        # A sanitizer is too slow for a whole run. Always saying no scores 0.764.
        length, bar = ("--epochs 1", 0.83) if SANITIZE else ("", 0.845)
        for model in ("linear", "wide-deep"):
            self.train(model, [root / "train.csv.gz"], "--label income --model", model, length)
            accuracy = self.report("evaluate", model, [root / "test.csv.gz"])["accuracy"]
            print(f"{model}: accuracy {accuracy:.4f}; the bar is {bar}")
            self.assertGreaterEqual(accuracy, bar)


if __name__ == "__main__":
    main()
