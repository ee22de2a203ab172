"""The ids of a model_fn's own variables follow a vocabulary that grows."""

import harness
import numpy as np
import support

import lockstep
from lockstep import nn

STILL = {"steps": 1, "learning_rate": 0}


def visits(users):
    return [{"user": f"u{n}", "x": i, "y": (n + i) % 2} for n in users for i in range(3)]


def own_tables(network):
    users = network.ids("user")
    rows = nn.combine(network.table("table", users.count, 3), users)
    inputs = nn.concat([nn.indicator(users), rows, network.features()])
    with network.scope("cross"):
        crossed = inputs * nn.dense(inputs, inputs.columns)
    return nn.dense(crossed + inputs, 1)


def padded(network):
    users = network.ids("user")
    return nn.combine(network.table("table", users.count + 1, 1), users)


def train(users, **options):
    return lockstep.train(visits(users), label="y", average_weights=False, **options)


class Retraining(support.Case):
    def test_tables_and_layers_follow_their_ids(self):
        old = train(range(20), model_fn=own_tables, model_dir="old", steps=9)
        rows = visits(range(10, 20))
        for start in ("continue_from", "warm_start"):
            # The second evicts the absent, and their places go to the new.
            for end, cap, evicted in ((30, 99, 0), (35, 25, 10)):
                options = {start: "old", "max_vocabulary": cap, **STILL}
                new = train(range(10, end), model_fn=own_tables, **options)
                (change,) = new.report_["retraining"]["vocabularies"]
                self.assertEqual((change["added"], change["evicted"]), (end - 20, evicted))
                was, now = ([row["probability_1"] for row in m.predict(rows)] for m in (old, new))
                np.testing.assert_allclose(now, was, atol=1e-4)

    def test_a_shape_that_cannot_be_followed_is_refused_with_advice(self):
        train(range(20), model_fn=padded, model_dir="old", steps=1)
        job = {"model_fn": padded, "continue_from": "old", "steps": 1}
        self.raises(lockstep.ConflictError, "max_vocabulary", train, range(30), **job)
        self.assertNotIn("retraining", train(range(30), max_vocabulary=0, **job).report_)


if __name__ == "__main__":
    harness.main()
