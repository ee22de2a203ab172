"""Numbers at and beyond the edge of training's range, and rows that have drifted."""

import json
import random

from harness import HEADER, SMALL, Case, main, make_rows

NONE = {"unseen": 0, "out_of_range": 0, "newly_missing": 0}


class Edges(Case):
    def predictions(self, xs, line, options, at):
        self.write("in.csv", [[x, round(line(x), 3)] for x in xs], ["x", "y"])
        report = self.train("m", "in.csv --label y --overwrite", options)
        rows = self.predict("m", self.write("new.csv", [[x] for x in at], ["x"]))
        return [float(row["prediction"]) for row in rows], report["validation"]["rmse"]

    def test_a_linear_model_follows_its_line(self):
        draw = random.Random(1)
        at = [-50, 100, 200, 1000]
        for make in [lambda: draw.uniform(0, 100), lambda: draw.lognormvariate(2, 1)]:
            xs = [round(make(), 2) for _ in range(300)]
            for options in ["--model linear", "--model linear --numeric-encoding standard"]:
                got, _ = self.predictions(xs, lambda x: 2 * x + 5, options, at)
                for x, value in zip(at, got, strict=True):
                    self.assertAlmostEqual(value, 2 * x + 5, delta=0.02 * abs(x))

    def test_the_default_model_is_right_at_the_edge_and_goes_on_beyond_it(self):
        draw = random.Random(2)
        xs = [draw.randrange(1, 401) / 4 for _ in range(400)]
        got, rmse = self.predictions(
            xs, lambda x: 3 + 2.5 * x + draw.gauss(0, 1), "", [100, 150, 1e9, 1e30]
        )
        self.assertLess(rmse, 1.4)
        self.assertAlmostEqual(got[0], 253, delta=3)
        self.assertAlmostEqual(got[1], 378, delta=20)
        self.assertEqual(got[2], got[3])

    def test_later_times_follow_a_trend_only_in_a_regression(self):
        for name, time_of in [("ts", lambda i: 10**9 + 10**5 * i), ("since", "{}-01-01".format)]:
            rows = [[time_of(i), i, int(i % 7 < (i - 1950) / 20)] for i in range(1950, 2050)]
            self.write("in.csv", rows, [name, "amount", "y"])
            # These years begin on one weekday.
            self.write("later.csv", [[time_of(i)] for i in (2049, 2055, 2077)], [name])
            for roles, count in [
                ("--label amount --ignore y", 3),
                ("--label y --ignore amount", 1),
            ]:
                self.train("m", "in.csv --overwrite --steps 5", roles, SMALL)
                scored = {tuple(row.values()) for row in self.predict("m later.csv")}
                self.assertEqual(len(scored), count, (name, roles))


class Drift(Case):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(400)
        for row in self.rows[::20]:
            row[2] = ""
        self.job = f"{self.write('in.csv', self.rows)} --label y {SMALL} --epochs 1"
        self.train("m", self.job)

    def score(self, column, change):
        at = HEADER.index(column)
        self.write("new.csv", [[*row[:at], change(row[at]), *row[at + 1 :]] for row in self.rows])
        runs = [
            self.lockstep(command, "m new.csv --json --quiet")
            for command in ["evaluate", "predict --output p.csv"]
        ]
        first, second = (json.loads(done.stdout)["drift"] for done in runs)
        self.assertEqual((first, runs[0].stderr), (second, runs[1].stderr))
        counts = first.pop(column)
        self.assertEqual(list(first.values()), [NONE] * 4)
        return counts, runs[0].stderr

    def test_rows_like_trainings_bring_no_warning(self):
        self.assertEqual(self.score("x1", lambda x: x), (NONE, ""))
        self.write("new.csv", make_rows(400, seed=2))
        self.assertEqual(self.lockstep("evaluate m new.csv --quiet").stderr, "")

    def test_each_kind_is_counted_and_warned_of(self):
        cases = [
            ("x1", lambda _: "", "newly_missing", 400),
            ("x3", lambda _: "", "newly_missing", 380),
            ("colour", lambda _: "", "newly_missing", 400),
            ("x2", lambda x: 1000 * abs(x) + 9, "out_of_range", 400),
            ("shop", lambda shop: f"new {shop}", "unseen", 400),
        ]
        for column, change, kind, count in cases:
            with self.subTest(column):
                counts, stderr = self.score(column, change)
                self.assertEqual(counts, NONE | {kind: count})
                self.assertRegex(
                    stderr, rf"\Alockstep: warning: column '{column}': 400 of 400 .*\n\Z"
                )

    def test_numbers_that_shrink_within_the_range_are_warned_of(self):
        rows = [[i % 100, int(i % 100 > 50)] for i in range(400)]
        self.train("p", self.write("p.csv", rows, ["p", "y"]), "--label y --epochs 1", SMALL)
        self.assertEqual(self.lockstep("evaluate p p.csv --quiet").stderr, "")
        self.write("new.csv", [[f"{p}%", y] for p, y in rows], ["p", "y"])
        self.assertIn(
            "column 'p': 400 of 400 values are far smaller than training's median of 50",
            self.lockstep("evaluate p new.csv --quiet").stderr,
        )

    def test_training_and_exports_report_it_too(self):
        self.score("x1", lambda _: "")
        done = self.lockstep("train --validation new.csv --eval new.csv --quiet --json", self.job)
        for which in ["validation", "eval"]:
            self.assertEqual(json.loads(done.stdout)[which]["drift"]["x1"]["newly_missing"], 400)
            self.assertIn(f"warning: --{which}: column 'x1'", done.stderr)
        self.lockstep("export m --output m.safetensors")
        self.assertEqual(
            self.report("evaluate m.safetensors new.csv"), self.report("evaluate m new.csv")
        )


if __name__ == "__main__":
    main()
