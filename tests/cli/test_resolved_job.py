"""job.json in a model directory trains the same weights again."""

import json

from harness import SMALL, Case, main, make_rows


class ResolvedJob(Case):
    def setUp(self):
        super().setUp()
        self.write("in.csv", make_rows(300))
        self.write("two.csv", make_rows(200, seed=2))

    def job(self, model):
        return json.loads((self.dir / model / "job.json").read_text())

    def assert_repeats(self, model, data, report):
        for directory in (f"{model}-again", model):
            again = self.train(directory, data, f"--config {model}/job.json")
            for key in ("weights_digest", "step"):
                self.assertEqual(again[key], report[key], key)

    def test_it_repeats_and_resumes_any_job(self):
        rows = make_rows(300, "regression")
        rows[3][0] = ""
        rows[4][3] = rows[5][3] = 'a: "b" #\\ é\u2028😀'
        self.write("amounts.csv", rows)
        for i, (data, options) in enumerate(
            (
                ("in.csv", f"{SMALL} --epochs 2 --seed 5 --ignore x3"),
                ("in.csv", "--hidden-units 8 --learning-rate 0.1 --best-metric auc"),
                ("in.csv", "--model linear --numeric-encoding raw --steps 5"),
                ("in.csv", "--model wide-deep --hidden-units 4 --optimizer momentum --steps 5"),
                ("in.csv", "--compat tensorflow --hidden-units 4 --positive-class no"),
                ("in.csv", "--model linear --linear-learning-rate 0.3 --l1 0.1 --steps 5"),
                ("in.csv", "--hidden-units 4 --schedule cosine --warmup-steps 2 --epochs 3"),
                ("amounts.csv", "--hidden-units 4 --categorical x3 --validation 0.3 --epochs 2"),
            )
        ):
            with self.subTest(options=options):
                self.assert_repeats(f"m{i}", data, self.train(f"m{i}", data, "--label y", options))

    def test_it_has_the_fitted_columns_and_nothing_idle(self):
        self.train("m", "in.csv --label y --hidden-units 4 --optimizer sgd --steps 2")
        self.train("m", "in.csv --label y --hidden-units 4 --optimizer sgd --steps 3")
        job = self.job("m")
        colour = next(each["of"] for each in job["dnn_columns"] if "of" in each)
        self.assertEqual(colour["vocabulary"], ["blue", "green", "grey", "red"])
        self.assertEqual((job["task"], job["steps"], job["optimizer"]), ("binary", 3, "sgd"))
        self.assertFalse({"beta_1", "sparse_combiner", "threads", "model_dir"} & set(job))
        self.assertIn('"dropout": 0.1,', (self.dir / "m/job.json").read_text())

    def test_it_remembers_the_model_that_it_started_from(self):
        self.train("old", "in.csv --label y --steps 5", SMALL)
        self.train("next", "two.csv --continue-from old --steps 2")
        self.train("warm", "two.csv --label y --warm-start old --steps 2", SMALL)
        reports = {
            "next": self.train("next", "two.csv --steps 4"),
            "warm": self.train("warm", "two.csv --label y --steps 4", SMALL),
        }
        self.train("old", "in.csv --label y --steps 9", SMALL)
        for model, report in reports.items():
            self.assert_repeats(model, "two.csv", report)


if __name__ == "__main__":
    main()
