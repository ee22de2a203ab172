"""--warm-start: an old model's weights in a new one."""

import json
import shutil
import struct

from harness import COLOURS, checkpoint_name, main, make_rows

from cluster import ClusterCase

# One step that moves nothing, so the checkpoint shows how the run started.
STILL = "--steps 1 --optimizer sgd --learning-rate 0"
TABLE = "dnn/input_from_feature_columns/input_layer/colour_embedding/embedding_weights"


def words(key, vocabulary, buckets=0):
    return {"type": "vocabulary", "key": key, "vocabulary": vocabulary, "num_oov_buckets": buckets}


def embedded(column):
    return {"type": "embedding", "of": column, "dimension": 2}


def columns(half, *listed):
    return [f"--{half}-columns", json.dumps(listed)]


class WarmStart(ClusterCase):
    def tensor(self, model, name):
        """Its rows."""
        data = self.newest(model).read_bytes()
        start = 8 + struct.unpack_from("<Q", data)[0]
        entry = json.loads(data[8:start])[name]
        first, end = entry["data_offsets"]
        return list(
            struct.iter_unpack(f"<{entry['shape'][-1]}f", data[start + first : start + end])
        )

    def assert_predict_alike(self, old, new, data):
        for was, now in zip(self.predict(old, data), self.predict(new, data), strict=True):
            for key in [key for key in was if key != "prediction"] or ["prediction"]:
                self.assertAlmostEqual(float(was[key]), float(now[key]), delta=2e-4, msg=key)

    def test_rows_follow_their_words(self):
        def job(vocabulary, buckets):
            colour = words("colour", vocabulary, buckets)
            return "in.csv --label y --hidden-units 3", [
                *columns("dnn", embedded(colour)),
                *columns("linear", colour),
            ]

        self.train("old", *job(["red", "green", "blue"], 1), "--steps 30 --no-average-weights")
        new = job(["blue", "pink", "red"], 2)
        still = "--steps 1 --learning-rate 0 --linear-optimizer sgd --linear-learning-rate 0"
        self.train("cold", *new, still)
        report = self.train("new", *new, still, "--warm-start old")
        for name in (TABLE, "linear/linear_model/colour/weights"):
            old, cold = self.tensor("old", name), self.tensor("cold", name)
            self.assertEqual(self.tensor("new", name), [old[2], cold[1], old[0], old[3], old[3]])
        entry = next(each for each in report["warm_start"] if each["name"] == TABLE)
        self.assertEqual((entry["loaded"], entry["values"], report["step"]), (8, 10, 1))

    def test_new_scales_words_and_classes_leave_the_predictions_alone(self):
        for task in ("binary", "multiclass", "regression"):
            rows = make_rows(400, task)
            moved = [[2 * r[0] + 1, r[1] - 1, *r[2:]] for r in make_rows(300, task, seed=2)]
            moved += [[0, 0, 0, "amber", "a shop", moved[0][-1]]] * 2
            if task == "regression":
                moved = [[*row[:-1], 3 * row[-1]] for row in moved]
            self.write("old.csv", rows)
            self.write("new.csv", moved)
            order = {
                "binary": "--positive-class no",
                "multiclass": "--label-vocabulary mid,low,high",
            }
            for model in ("dnn --hidden-units 9", "dnn --hidden-units=", "linear"):
                with self.subTest(task=task, model=model):
                    job = f"--label y --model {model} --learning-rate"
                    self.train("old", "old.csv", job, "0.01 --optimizer adam --steps 40")
                    self.train(
                        "new",
                        "new.csv",
                        job,
                        "0 --optimizer sgd --steps 1 --warm-start old",
                        order.get(task, ""),
                    )
                    self.assert_predict_alike("old", "new", "old.csv")
                for name in ("old", "new"):
                    shutil.rmtree(self.dir / name, ignore_errors=True)

    def test_the_first_layer_follows_indicators_and_features(self):
        def job(vocabulary, *more):
            indicator = {"type": "indicator", "of": words("colour", vocabulary)}
            number = {"type": "numeric", "key": "x1"}
            return "in.csv --label y --hidden-units 4", columns("dnn", indicator, number, *more)

        kernel = "dnn/hiddenlayer_0/kernel"
        self.train("old", *job(["red", "blue"]), "--steps 9 --no-average-weights")
        new = job(["grey", "blue", "red"], {"type": "numeric", "key": "x2", "name": "a"})
        self.train("cold", *new, STILL)
        self.train("new", *new, STILL, "--warm-start old")
        old, cold = self.tensor("old", kernel), self.tensor("cold", kernel)
        self.assertEqual(self.tensor("new", kernel), [*cold[:2], old[1], old[0], old[2]])

    def test_a_cross_whose_ids_moved_is_not_loaded(self):
        def job(vocabulary):
            keys = ["shop", words("colour", vocabulary)]
            cross = {"type": "crossed", "keys": keys, "num_buckets": 50}
            return "in.csv --label y --steps 2", columns("linear", cross)

        self.train("old", *job(list(COLOURS)))
        for model, order, loaded in (("same", list(COLOURS), 50), ("new", sorted(COLOURS), 0)):
            report = self.train(model, *job(order), "--warm-start old")
            self.assertEqual(report["warm_start"][0]["loaded"], loaded)

    def test_choice_and_renames_from_an_export(self):
        self.train("old", "in.csv --label y --hidden-units 5,5 --steps 9 --no-average-weights")
        self.lockstep("export old --format safetensors --output old.safetensors")
        job = f"in.csv --label y --hidden-units 5,5,5,5 {STILL}"
        self.train("cold", job)
        log = self.lockstep(
            f"train {job} --model-dir new --warm-start old.safetensors",
            "--warm-start-variables dnn/hiddenlayer_[023]|logits --warm-start-renames",
            [json.dumps({"dnn/hiddenlayer_2/kernel": "dnn/hiddenlayer_1/kernel"})],
        ).stderr
        for name, model, source in (
            ("hiddenlayer_0", "old", "hiddenlayer_0"),
            ("hiddenlayer_1", "cold", "hiddenlayer_1"),
            ("hiddenlayer_2", "old", "hiddenlayer_1"),
            ("hiddenlayer_3", "cold", "hiddenlayer_3"),
            ("logits", "cold", "logits"),
        ):
            got = self.tensor("new", f"dnn/{name}/kernel")
            self.assertEqual(got, self.tensor(model, f"dnn/{source}/kernel"), name)
        self.assertIn("dnn/logits/kernel: not loaded (not chosen)", log)
        self.assertIn("dnn/hiddenlayer_3/bias: not loaded (not in the old model)", log)

    def test_it_applies_only_without_a_checkpoint_and_on_any_workers(self):
        self.train("old", "in.csv", self.job, "--steps 9")
        self.write("two.csv", make_rows(200, seed=2))
        job = f"two.csv {self.job} --warm-start old"
        self.train("whole", job, "--steps 8")
        self.launched(2, "train --model-dir m", job, "--steps 3")
        shutil.rmtree(self.dir / "old")
        self.assertNotIn("warm_start", self.train("m", job, "--steps 8"))
        self.assert_same_checkpoint("m", "whole")

    def test_mistakes(self):
        self.train("old", "in.csv --label y --hidden-units 5,6 --steps 1")
        file = f"old/{checkpoint_name(1)}"
        for options, code, says in (
            ("--hidden-units 5,7", 1, ["'dnn/hiddenlayer_1/kernel' is [5, 7]", "[5, 6]", file]),
            ("--model linear", 1, ["none of the chosen variables"]),
            ("--warm-start-variables (", 2, ["--warm-start-variables '('"]),
            ('--warm-start-renames {"a":"b"}', 2, ["'a'", "new model"]),
            ('--warm-start-renames {"dnn/logits/bias":"b"}', 2, ["'b'", file]),
            ('--warm-start-renames {"a":1}', 2, ["as text"]),
            ("--warm-start absent", 1, ["--warm-start", "absent"]),
        ):
            job = "train in.csv --label y --steps 1 --model-dir new --warm-start old"
            self.refused(job, options, code=code, says=says)
        job = "train in.csv --label y --model-dir new --warm-start-variables dnn"
        self.refused(job, code=2, says=["needs --warm-start"])


if __name__ == "__main__":
    main()
