"""What a resumed or explicit job keeps, and what it refuses."""

import json

from harness import HEADER, SMALL, Case, main, make_rows


class Jobs(Case):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(300)
        self.job = f"{self.write('in.csv', self.rows)} --label y {SMALL}"

    def test_an_added_column_is_other_data(self):
        self.train("m", self.job, "--steps 2")
        self.write("in.csv", [[*row, i % 5] for i, row in enumerate(self.rows)], [*HEADER, "new"])
        self.refused("train --model-dir m", self.job, "--steps 4", code=1, says=["no column 'new'"])

    def test_the_order_of_listed_columns_means_nothing(self):
        self.train("m", self.job, "--steps 2 --ignore x2,x3")
        self.assertEqual(self.train("m", self.job, "--steps 4 --ignore x3,x2")["step"], 4)

    def test_a_longer_run_keeps_its_patience(self):
        self.train("parts", self.job, "--epochs 1 --patience 2")
        extended = self.train("parts", self.job, "--epochs 500")
        whole = self.train("whole", self.job, "--epochs 500 --patience 2")
        self.assertTrue(whole["stopped_early"])
        self.assertEqual(extended["step"], whole["step"])

    def test_the_model_may_lie_among_the_data(self):
        self.write("data/in.csv", self.rows)
        for steps in [1, 2]:
            self.assertEqual(self.train("data/m", "data --label y --steps", steps)["step"], steps)

    def test_a_shorter_length_warns(self):
        self.train("m", self.job, "--steps 9")
        done = self.lockstep("train --model-dir m", self.job, "--steps 4 --quiet")
        self.assertIn("already at step 9, past the 4", done.stderr)

    def test_a_run_cut_at_its_checkpoint_still_validates_there(self):
        job = f"{self.job} --validation 0.1"
        self.train("cut", job, "--steps 4 --checkpoint-steps 3")
        self.newest("cut").unlink()
        self.assertIn("validation", self.train("cut", job, "--steps 3"))
        self.train("whole", job, "--steps 3")
        self.assert_same_checkpoint("cut", "whole")

    def test_classes_can_be_fixed(self):
        self.train("m", self.job, "--steps 2 --label-vocabulary yes,maybe,no")
        self.assertEqual(self.report("inspect m")["heads"][0]["classes"], ["yes", "maybe", "no"])
        job = f"train --model-dir n {self.job}"
        self.refused(job, "--label-vocabulary yes,maybe", code=1, says=["'no' is not one of"])
        self.refused(job, "--label-vocabulary a,b --n-classes 3", code=2, says=["--n-classes"])
        self.refused(job, "--n-classes 3 --task binary", code=2, says=["two classes", "has 3"])

    def test_an_output_that_is_not_finite_names_its_row(self):
        columns = [
            "--dnn-columns",
            json.dumps([{"type": "numeric", "key": "x1", "deviation": 1e-3}]),
        ]
        job = "in.csv --label y --steps 1"
        self.refused(
            "train --model-dir m", job, columns, "--embedding-dim 3", code=2, says=["no effect"]
        )
        self.train("wide", job, columns, "--learning-rate 100")
        data = self.write("huge.csv", [[1], [3e38]], ["x1"])
        self.refused("predict wide", data, code=1, says=["row 1 (from 0) is not finite"])

    def test_a_tiny_last_batch_does_not_spoil_batch_norm(self):
        self.write("test.csv", make_rows(500, seed=2))
        losses = []
        for count in [256, 257]:
            data = self.write(f"in{count}.csv", make_rows(count))
            job = f"{data} --label y --batch-norm --epochs 8 --eval test.csv"
            losses.append(self.train(f"m{count}", job)["eval"]["loss"])
        self.assertLess(losses[1], 1.5 * losses[0])


if __name__ == "__main__":
    main()
