"""The estimators inside scikit-learn, Optuna and SHAP."""

import support

support.use_pypi()

import warnings

import harness
import numpy as np
import optuna
import pandas as pd
import shap
from sklearn import base, compose, metrics, model_selection, pipeline, preprocessing
from sklearn.utils.estimator_checks import check_estimator
from support import QUICK, records

import lockstep

# A batch of repeated rows is another batch, so it gives other weights.
WEIGHTS_AS_REPEATS = {
    f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")
}
LEARNS = {"hidden_units": [16], "ensemble": 1, "epochs": 20, "learning_rate": 0.02}


def frame(task="binary"):
    rows = pd.DataFrame(records(task=task))
    return rows.drop(columns="y"), rows["y"]


class Ecosystem(support.Case):
    def test_check_estimator(self):
        warnings.simplefilter("ignore")
        for estimator in (lockstep.Classifier(), lockstep.Regressor()):
            results = check_estimator(estimator, on_fail=None)
            failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
            self.assertEqual(set(failed), WEIGHTS_AS_REPEATS, failed)
            self.assertGreater(sum(r["status"] == "passed" for r in results), 50)

    def test_a_search_over_a_pipeline_in_two_processes(self):
        X, y = frame()
        encode = compose.make_column_transformer(
            (preprocessing.OneHotEncoder(), ["colour"]), ("passthrough", ["x1", "x2"])
        )
        steps = pipeline.make_pipeline(encode, lockstep.Classifier(**LEARNS))
        grid = {"classifier__learning_rate": [1e-7, 0.02]}
        search = model_selection.GridSearchCV(
            steps, grid, n_jobs=2, cv=2, scoring="roc_auc", error_score="raise"
        ).fit(X, y)
        self.assertEqual(search.best_params_, {"classifier__learning_rate": 0.02})
        self.assertGreater(search.best_score_, 0.9)

    def test_scores_are_scikit_learns(self):
        weights = np.arange(400) % 3
        for task, kind, metric in (
            ("binary", lockstep.Classifier, metrics.accuracy_score),
            ("regression", lockstep.Regressor, metrics.r2_score),
        ):
            X, y = frame(task)
            model = base.clone(kind(**QUICK)).fit(X, y)
            wanted = metric(y, model.predict(X), sample_weight=weights)
            self.assertAlmostEqual(model.score(X, y, weights), wanted)

    def test_optuna_searches_in_threads_and_prunes_from_a_callback(self):
        X, y = frame()

        def objective(trial):
            def prune(event):
                if event["event"] == "validation" and trial.number == 1:
                    raise optuna.TrialPruned

            rate = trial.suggest_float("rate", 0.01, 0.1)
            model = lockstep.Classifier(**LEARNS | {"learning_rate": rate}, validation=0.3)
            return model.fit(X, y, callbacks=[prune]).report_["validation"]["loss"]

        study = optuna.create_study()
        study.optimize(objective, n_trials=4, n_jobs=2)
        self.assertEqual([trial.state.name for trial in study.trials].count("PRUNED"), 1)
        self.assertLess(study.best_value, 0.5)

    def test_shap_explains_with_frames_and_arrays(self):
        X, y = frame("regression")
        X = X[["x1", "x2", "x3"]]
        model = lockstep.Regressor(**LEARNS).fit(X, y)
        warnings.simplefilter("ignore")
        kernel = shap.KernelExplainer(model.predict, X[:20])
        for values in (
            kernel.shap_values(X[:5], silent=True),
            shap.Explainer(model.predict, X[:20])(X[:5]).values,
        ):
            np.testing.assert_allclose(
                values.sum(1) + kernel.expected_value, model.predict(X[:5]), 1e-4
            )
            self.assertEqual(np.abs(values).mean(0).argmin(), 2)


if __name__ == "__main__":
    harness.main()
