"""Quantiles and class weights, as the estimators take and give them."""

import harness
import numpy as np
import support
from support import QUICK, QUICK_ARGUMENTS, records, split

import lockstep


class Losses(support.Case):
    def test_a_regressor_gives_the_quantiles_of_the_command(self):
        rows = records(task="regression")
        X, y = split(rows)
        model = lockstep.Regressor(quantiles=[0.9, 0.1], **QUICK).fit(X, y)
        self.assertEqual(model.quantiles_.tolist(), [0.1, 0.9])
        name = self.write_records("in.csv", rows)
        digest = self.digest_of_command(name, QUICK_ARGUMENTS, "--quantiles 0.1,0.9")
        self.assertEqual(model.weights_digest_, digest)
        wanted = np.array([list(row.values()) for row in self.predict("reference", name)], "f4")
        np.testing.assert_array_equal(model.predict_quantiles(X), wanted[:, 1:])
        np.testing.assert_array_equal(model.predict(X), wanted[:, 0])
        np.testing.assert_array_equal(model.predict(X[0]), wanted[:1, 0])
        self.assertEqual(model.model_.predict(X[0])["quantile_0.9"], wanted[0, 2])

        plain = lockstep.Regressor(**QUICK).fit(X, y)
        self.raises(lockstep.OptionError, "fit with quantiles=", plain.predict_quantiles, X)

    def test_class_weights_come_as_in_scikit_learn(self):
        rows = records()
        X, y = split(rows)
        name = self.write_records("in.csv", rows)
        for given, typed in [("balanced", "balanced"), ({"yes": 3, "no": 0.5}, "yes=3,no=0.5")]:
            digest = self.digest_of_command(name, QUICK_ARGUMENTS, "--class-weight", typed)
            model = lockstep.Classifier(class_weight=given, **QUICK).fit(X, y)
            self.assertEqual(model.weights_digest_, digest)
        for kind in (bool, int):
            labels = [kind(label == "yes") for label in y]
            model = lockstep.Classifier(class_weight={kind(1): 3}, **QUICK).fit(X, labels)
            self.assertEqual(model.model_._description["heads"][0]["class_weights"], [1, 3])


if __name__ == "__main__":
    harness.main()
