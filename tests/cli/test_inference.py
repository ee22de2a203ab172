"""What lockstep makes of a table when it is given only the label."""

import datetime
import json
import random

from harness import HEADER, Case, main, make_rows

QUICK = "--label y --steps 30"


class Inference(Case):
    def with_column(self, name, value_of, count=400, path="rows.csv"):
        rows = [[value_of(i, row), *row] for i, row in enumerate(make_rows(count))]
        return self.write(path, rows, [name, *HEADER])

    def first_column(self, *arguments):
        return self.report("inspect", *arguments, "--label y")["columns"][0]

    def test_ids_and_constants_are_left_out(self):
        clean = self.train("clean", self.write("clean.csv", make_rows(400)), QUICK)
        cases = [
            ("n", lambda i, _: i + 1, "counts the rows"),
            ("Id", lambda i, _: 10**17 + 7 * i, "row id"),
            ("version", lambda *_: 3.5, "same in every row"),
            ("country", lambda *_: "NZ", "same in every row"),
        ]
        for name, value_of, reason in cases:
            column = self.first_column(self.with_column(name, value_of))
            self.assertEqual(column["type"], "ignored")
            self.assertIn(reason, column["reason"])
            digest = self.train(name, "rows.csv", QUICK)["weights_digest"]
            self.assertEqual(digest, clean["weights_digest"])
        counter = self.with_column("n", lambda i, _: i)
        self.assertEqual(self.first_column(counter, "--numeric n")["type"], "numeric")

    def test_they_are_used_with_a_warning_if_nothing_else_is_left(self):
        self.write("bare.csv", [[i, 3.5, i % 3] for i in range(100)], ["n", "version", "y"])
        counter, constant, _ = self.report("inspect bare.csv --label y")["columns"]
        self.assertIn("counts the rows, and is used only", counter["warning"])
        self.assertIn("same in every row, and is used only", constant["warning"])

    def test_a_common_word_among_numbers_is_refused(self):
        self.with_column("dose", lambda i, _: "<5" if i % 4 == 3 else 5 + i / 8)
        self.refused("inspect rows.csv --label y", code=1, says=["line 5", "'<5' is not a number"])

    def test_ids_that_repeat_are_categories(self):
        for name, kind in [
            ("userId", "categorical"),
            ("user_id", "categorical"),
            ("paid", "numeric"),
        ]:
            column = self.first_column(self.with_column(name, lambda i, _: i % 50))
            self.assertEqual(column["type"], kind)

    def dated(self, path, form):
        draw = random.Random(2)
        days = [
            datetime.date(2021, 1, 1) + datetime.timedelta(draw.randrange(900)) for _ in range(600)
        ]
        rows = [[day.strftime(form), int(day.weekday() >= 5 or day.month == 12)] for day in days]
        return self.write(path, rows, ["day", "y"])

    def test_dates_give_their_parts_however_they_are_written(self):
        job = "--label y --steps 300"
        iso = self.train("iso", self.dated("iso.csv", "%Y-%m-%d"), job, "--eval iso.csv")
        self.assertEqual(iso["eval"]["accuracy"], 1)
        self.assertEqual(self.first_column("iso.csv")["type"], "datetime")
        for name, form in [("dmy", "%d.%m.%Y"), ("mdy", "%m/%d/%y"), ("named", "%B %d, %Y")]:
            other = self.train(name, self.dated(f"{name}.csv", form), job)
            self.assertEqual(other["weights_digest"], iso["weights_digest"])
        # The model remembers the order, which one row cannot show.
        self.write("new.csv", [["03/12/22"], ["12/01/22"], ["03/10/22"]], ["day"])
        self.assertEqual([row["prediction"] for row in self.predict("mdy new.csv")], list("110"))
        self.write("new.csv", [["03/12/22"], ["soon"]], ["day"])
        self.refused("predict mdy new.csv", code=1, says=["line 3", "'soon' is not a date"])

    def test_doubtful_dates_are_refused(self):
        self.with_column("day", lambda i, _: f"{i % 12 + 1}/{i % 11 + 1}/2024")
        self.refused("inspect rows.csv --label y", code=1, says=["line 13", "--date-order dmy"])
        self.assertEqual(self.first_column("rows.csv --date-order mdy")["type"], "datetime")
        self.with_column("day", lambda i, _: f"2024-02-{i % 30 + 1}")
        self.refused("inspect rows.csv --label y", code=1, says=["line 31", "'2024-02-30' is not"])
        self.assertEqual(self.first_column("rows.csv --categorical day")["type"], "categorical")

    def test_each_file_must_show_one_order_of_dates(self):
        days, months = self.dated("dmy.csv", "%d/%m/%Y"), self.dated("mdy.csv", "%m/%d/%Y")
        self.refused("inspect --label y", days, months, code=1, says=["mdy.csv", "not a date like"])
        firsts = self.dated("firsts.csv", "01/%m/%Y")
        self.refused("inspect --label y", days, firsts, code=1, says=["firsts.csv", "--date-order"])
        self.write(
            "ymd.csv",
            [[f"24/{i % 12 + 1:02}/{i % 28 + 1:02}", i % 2] for i in range(99)],
            ["day", "y"],
        )
        self.refused("inspect ymd.csv --label y", code=1, says=["--date-order ymd"])
        self.assertEqual(self.first_column("ymd.csv --date-order ymd")["type"], "datetime")

        self.train("old", days, QUICK)
        warm = [self.train(name[:3], name, QUICK, "--warm-start old") for name in (days, months)]
        self.assertEqual(warm[0]["weights_digest"], warm[1]["weights_digest"])

    def test_a_sample_does_not_fall_in_step_with_the_rows(self):
        self.write("long.csv", [[i % 2 * 5, i % 2] for i in range(1 << 17)], ["v", "y"])
        self.train("m", "long.csv --hidden-units 2", QUICK)
        self.assertEqual(self.report("inspect m")["columns"][0]["knots"], [0, 5])

    def test_a_column_that_gives_the_label_away_is_warned_of(self):
        for value_of in [
            lambda _, row: row[-1] + "!",
            lambda i, row: i % 7 + 9 * len(row[-1]),
            lambda i, row: i % 7 if row[-1] == "no" else "",
            lambda i, row: f"202{len(row[-1])}-{i % 12 + 1}-{i % 28 + 1}",
        ]:
            self.with_column("leak", value_of)
            columns = self.report("inspect rows.csv --label y")["columns"]
            self.assertEqual([each["name"] for each in columns if "warning" in each], ["leak"])
        log = self.lockstep("train rows.csv --model-dir m --quiet", QUICK).stderr
        self.assertRegex(log, "warning: column 'leak': .*gives the label away")

    def test_heavy_collisions_are_warned_of(self):
        self.with_column("code", lambda i, _: f"c{i % 5000}", count=10000)
        self.assertNotIn("warning", self.first_column("rows.csv --hash-buckets 20000"))
        hashed = {"type": "hash", "key": "code", "num_buckets": 100}
        jobs = {"all": "--hash-buckets 100", "one": ["--linear-columns", json.dumps([hashed])]}
        for model, options in jobs.items():
            log = self.lockstep("train rows.csv --model-dir", model, QUICK, options).stderr
            self.assertIn("5000 values are hashed into 100 buckets", log)

    def test_unseen_values_are_counted(self):
        rows = make_rows(400)
        self.train("m", self.write("rows.csv", rows), QUICK)
        self.assertNotIn("unseen", self.report("evaluate m rows.csv"))
        for row, colour in zip(rows, ["mauve", "mauve", "teal", ""], strict=False):
            row[3] = colour
        self.write("new.csv", rows)
        self.assertEqual(self.report("evaluate m new.csv")["unseen"], {"colour": 3})
        done = self.lockstep("predict m new.csv --output p.csv --json")
        report = json.loads(done.stdout)
        self.assertEqual((report["examples"], report["unseen"]), (400, {"colour": 3}))
        self.assertIn("3 values of column 'colour'", done.stderr)

    def test_skipped_rows_are_counted(self):
        rows = make_rows(400)
        self.write("rows.csv", [*rows[:9], [1, 2], *rows[9:], [*rows[0][:-1], ""]])
        job = "rows.csv --on-bad-row skip"
        done = self.lockstep("train --model-dir m --quiet --json", job, QUICK)
        self.assertRegex(
            done.stderr, "warning: skipped 2 bad rows, such as this: rows.csv, line 11"
        )
        reports = self.report("evaluate m", job), self.report("inspect --label y", job)
        for report in [json.loads(done.stdout), *reports]:
            self.assertEqual(report["skipped_rows"], 2)

    def test_files_may_spell_the_classes_in_their_own_ways(self):
        rows = make_rows(400)
        respelled = [[*row[:-1], row[-1].title() + "."] for row in rows[200:]]
        clean = self.train("clean", self.write("clean.csv", rows), QUICK, "--eval clean.csv")
        files = self.write("a.csv", rows[:200]), self.write("b.csv", respelled)
        mixed = self.write("mixed.csv", rows[:200] + respelled)
        joined = self.train("joined", *files, QUICK, "--eval", mixed)
        self.assertEqual(joined["weights_digest"], clean["weights_digest"])
        self.assertEqual(joined["eval"], clean["eval"])
        job = "mixed.csv", QUICK
        self.refused("train --model-dir m", *job, code=1, says=["line 202", "look like one class"])
        self.train("m", *job, "--categorical y")
        self.assertEqual(len(self.report("inspect m")["heads"][0]["classes"]), 4)

    def test_steps_spikes_and_outliers_are_learned(self):
        draw = random.Random(4)
        rows = []
        for _ in range(3000):
            size, code = draw.lognormvariate(0, 3), draw.randrange(60)
            step = 1 if 1 < size < 1.5 else 0
            rows.append(
                [size, code, draw.random(), round(step + code % 7 % 2 + draw.gauss(0, 0.05), 3)]
            )
        header = ["size", "code", "noise", "y"]
        job = self.write("rows.csv", rows[:2500], header), "--label y --epochs 8 --eval"
        job = *job, self.write("test.csv", rows[2500:], header)
        fitted = self.train("auto", *job)["eval"]["rmse"]
        plain = self.train("plain", *job, "--numeric-encoding standard")["eval"]["rmse"]
        self.assertLess(fitted, plain / 2)
        columns = self.report("inspect auto")["columns"]
        self.assertEqual(
            [each["key"] for each in columns if each["type"] == "bucketized"], ["code"]
        )
        self.assertEqual(
            [each["key"] for each in columns if "ramp_edges" in each], ["code", "size"]
        )

    def test_the_job_is_sized_to_the_table_unless_told(self):
        def settings(model, *options):
            self.train(model, "rows.csv", QUICK, *options)
            chosen = self.report("inspect", model)["settings"]
            return chosen["batch_size"], chosen["hidden_units"], chosen["ensemble"]

        self.write("rows.csv", make_rows(1100))
        self.assertEqual(settings("auto"), (32, [128, 128], 4))
        self.assertEqual(settings("told", "--batch-size 99 --hidden-units 9"), (99, [9], 1))
        self.assertEqual(settings("plain", "--numeric-encoding standard"), (256, [256, 256], 1))
        self.train("parts", "rows.csv --label y --steps 11 --replicas 3")
        self.lockstep("launch --workers 2 -- train rows.csv --model-dir parts", QUICK)
        self.assert_same_checkpoint("auto", "parts")


if __name__ == "__main__":
    main()
