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


if __name__ == "__main__":
    harness.main()
