"""Classifier and Regressor, which work without scikit-learn too."""

import datetime
import inspect
import pickle
import subprocess
import sys

import clicks
import harness
import numpy as np
import support
from support import QUICK, QUICK_ARGUMENTS, records, split

import lockstep

LEARNS = {"hidden_units": [16], "ensemble": 1, "learning_rate": 0.03, "patience": 5, "folds": 1}


def matrix(count=400):
    X = np.random.default_rng(1).normal(size=(count, 3))
    return X, X[:, 1] * 3 + X[:, 0]


class Estimators(support.Case):
    def test_fit_gives_the_digest_of_the_command(self):
        for task in ("binary", "multiclass", "regression"):
            rows = [
                row | {"w": 1 + place % 3, "g": place // 5}
                for place, row in enumerate(records(task=task))
            ]
            self.write_records("rows.csv", rows)
            X, y = split(records(task=task))
            kind = lockstep.Regressor if task == "regression" else lockstep.Classifier
            weights, groups = ([row[key] for row in rows] for key in "wg")
            model = kind(validation=0.3, **QUICK).fit(X, y, weights, groups=groups)
            flags = "--weight w --group g --validation 0.3"
            digest = self.digest_of_command("rows.csv", flags, QUICK_ARGUMENTS)
            self.assertEqual(model.weights_digest_, digest)
            self.assertEqual(model.feature_names_in_.tolist(), harness.HEADER[:-1])

    def test_a_click_model_takes_histories_as_lists(self):
        rows = clicks.write_clicks(self)
        X, y = split(
            [row | {"seen": [*map(int, row["seen"].replace("|", " ").split())]} for row in rows]
        )
        options = {"model": "dlrm", "bottom_units": [5], "history": {"seen": "item"}}
        model = lockstep.Classifier(**options, **QUICK).fit(X, y)
        flags = "--model dlrm --bottom-units 5 --history seen=item"
        digest = self.digest_of_command("clicks.csv", flags, QUICK_ARGUMENTS)
        self.assertEqual(model.weights_digest_, digest)

    def test_eval_set_takes_the_place_of_held_out_rows(self):
        self.write_records("rows.csv", records())
        self.write_records("held.csv", records(seed=2))
        digest = self.digest_of_command("rows.csv --validation held.csv", QUICK_ARGUMENTS)
        held = split(records(seed=2))
        for given in (held, [held]):
            model = lockstep.Classifier(**QUICK).fit(*split(records()), eval_set=given)
            self.assertEqual(model.weights_digest_, digest)
        self.raises(ValueError, "one (X, y)", model.fit, *held, eval_set=[held, held])

    def test_classes_come_back_as_they_went_in(self):
        X, value = matrix()
        days = [datetime.date(2020, 1, 2), datetime.date(2019, 1, 1)]
        pairs = [[7, -2], [True, False], [2.0, 1.0], ["b", "a"], ["NA", "na"], ["10", "9"], days]
        pairs += [["1", "1.0"], [b"x", b"y"], [2**62 + 1, 2**62], np.array([9, 3], np.uint8)]
        for pair in pairs:
            with self.subTest(pair):
                y = np.asarray(pair)[(value > 1).astype(int)]
                model = lockstep.Classifier(**LEARNS).fit(X, y)
                self.assertEqual(model.classes_.tolist(), sorted(np.asarray(pair).tolist()))
                self.assertEqual(model.predict(X).dtype, y.dtype)
                self.assertGreater(model.score(X, y), 0.9)
                column = model.classes_.tolist().index(y.tolist()[0])
                self.assertGreater(model.predict_proba(X)[y == y[0], column].mean(), 0.7)

    def test_classes_that_the_rows_or_the_model_lack_have_a_column(self):
        X, value = matrix()
        y = np.digitize(value, [-2, 2])
        model = lockstep.Classifier(n_classes=5, **QUICK).fit(X, y)
        self.assertEqual(
            (model.classes_.tolist(), model.predict_proba(X).shape[1]), ([*range(5)], 5)
        )
        model = lockstep.Classifier(**LEARNS).fit(X, y, sample_weight=y != 1)
        self.assertEqual(model.predict_proba(X)[:, 1].max(), 0)
        self.assertGreater(model.score(X[y != 1], y[y != 1]), 0.9)

    def test_a_regressor_never_classifies_and_may_have_several_outputs(self):
        X, value = matrix()
        model = lockstep.Regressor(**LEARNS).fit(X, value > 0)
        self.assertGreater(len(set(model.predict(X))), 2)
        y = np.column_stack([value, -2 * value])
        model.fit(X, y)
        self.assertEqual(model.predict(X).shape, y.shape)
        self.assertGreater(model.score(X, y), 0.9)

    def test_importances_follow_the_columns_and_survive_a_pickle(self):
        X, y = matrix(1000)
        model = pickle.loads(pickle.dumps(lockstep.Regressor(**LEARNS).fit(X, y)))
        self.assertEqual(model.feature_importances_.argsort().tolist(), [2, 0, 1])
        self.assertAlmostEqual(model.feature_importances_.sum(), 1)
        self.assertFalse(hasattr(model, "feature_names_in_"))
        self.assertEqual(
            lockstep.Regressor(ignore=[1], **QUICK).fit(X, y).feature_importances_[1], 0
        )

    def test_any_layout_of_an_array_gives_one_model(self):
        X, y = matrix()
        X = X.round(3)
        spaced = np.zeros((800, 6))
        spaced[::-2, ::2] = X
        forms = [X, np.asfortranarray(X), X.astype("f4"), X.astype(">f8"), X.astype(object)]
        forms += [spaced[::-2, ::2], X.tolist(), np.ma.array(X)]
        digests = {lockstep.Regressor(**QUICK).fit(each, y).weights_digest_ for each in forms}
        self.assertEqual(len(digests), 1)

    def test_columns_go_by_name_unless_fit_had_none(self):
        X, y = matrix()
        columns = {"x0": X[:, 0], "x1": X[:, 1]}
        model = lockstep.Regressor(**QUICK).fit(columns, y)
        wanted = model.predict(columns)
        np.testing.assert_array_equal(model.predict(dict(reversed(columns.items()))), wanted)
        self.assertEqual(model.predict({"x1": X[0, 1], "x0": X[0, 0]}).tolist(), [wanted[0]])

        served = lockstep.load(model.fit(X[:, :2], y).model_.to_bytes())
        np.testing.assert_array_equal(served.predict(X[:, :2])["prediction"], wanted)
        self.raises(lockstep.DataError, "3 columns with no names", served.predict, X)

    def test_columns_are_chosen_by_name_place_or_flag(self):
        X, y = matrix()
        forms = ("x2", [2], [False, False, True], np.array([False, False, True]))
        digests = {lockstep.Regressor(ignore=f, **QUICK).fit(X, y).weights_digest_ for f in forms}
        self.assertEqual(len(digests), 1)

    def test_a_classifier_continues_a_model_of_the_command(self):
        self.write_records("rows.csv", records())
        self.digest_of_command("rows.csv", QUICK_ARGUMENTS)
        X, y = split(records(seed=2))
        model = lockstep.Classifier(continue_from="reference", epochs=1)
        self.assertEqual(model.fit(X, y).classes_.tolist(), ["no", "yes"])
        self.assertEqual(model.predict_proba(X[0]).tolist(), model.predict_proba(X)[:1].tolist())

    def test_scores_refuse_labels_that_cannot_be_compared(self):
        X, y = matrix()
        self.raises(
            ValueError, "finite", lockstep.Regressor(**QUICK).fit(X, y).score, X, y * np.nan
        )
        classes = (y > 0).astype(int)
        model = lockstep.Classifier(**QUICK).fit(X, classes)
        self.raises(ValueError, "another type", model.score, X, classes.astype(str))

    def test_mistakes(self):
        X, value = matrix()
        y, model = value > 0, lockstep.Classifier(**QUICK)
        self.raises(lockstep.NotFittedError, "call fit first", model.predict, X)
        self.assertFalse(hasattr(model, "feature_importances_"))
        self.raises(TypeError, "did you mean 'threads'?", lockstep.Classifier, n_jobs=2)
        self.raises(ValueError, "did you mean 'dropout'?", model.set_params, dropuot=0)
        self.raises(ValueError, "X has 400 rows, and y has 399", model.fit, X, y[1:])
        self.raises(ValueError, "use a Regressor", model.fit, X, value)
        self.raises(ValueError, "missing labels", model.fit, X, [None, *"ab" * 199, "a"])
        self.raises(ValueError, "only one class", model.fit, X, np.zeros(400))
        self.raises(ValueError, "X has 2 features", model.fit(X, y).predict, X[:, :2])
        self.raises(ValueError, "a weight must be", model.fit, X, y, -np.ones(400))
        self.raises(lockstep.NotFittedError, "fit", model.predict, X)

    def test_keywords_and_their_help_come_from_the_table(self):
        self.assertIn("hidden_units", inspect.signature(lockstep.Classifier).parameters)
        for call in (lockstep.Regressor, lockstep.train):
            self.assertIn("hidden_units : list of int\n    The width of each", call.__doc__)
            self.assertNotRegex(call.__doc__, " --[a-z]")
        self.assertEqual(repr(lockstep.Regressor(alpha=0.1)), "Regressor(alpha=0.1)")

    def test_importing_needs_only_numpy(self):
        script = "import sys, lockstep; print(*{name.split('.')[0] for name in sys.modules})"
        found = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        self.assertIn("numpy", found)
        self.assertFalse({"sklearn", "pandas", "scipy", "pyarrow", "tqdm"} & set(found))


if __name__ == "__main__":
    harness.main()
