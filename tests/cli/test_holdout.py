"""The held-out score foretells that of new rows."""

import datetime
import json
import random
import shutil

from harness import SMALL, main

from cluster import ClusterCase

JOB = f"--label y {SMALL}"
NAMES = [*"abcde", "y"]


def noise(count, seed):
    """Rows whose label can only be learnt by heart."""
    draw = random.Random(seed)
    return [[*(round(draw.gauss(0, 1), 3) for _ in "abcde"), i % 2] for i in range(count)]


def series(count):
    """The level jumps, and a new shop opens, in the last tenth."""
    draw = random.Random(1)
    rows = []
    for i in range(count):
        late, x = i >= 0.92 * count, round(draw.gauss(0, 1), 3)
        shop = "new" if late and i % 2 else f"s{i % 70}"
        day = datetime.date(2020, 1, 1) + datetime.timedelta(i // 2)
        rows.append([day, x, shop, round(x + 10 * late + 10 * (shop == "new"), 3)])
    return rows


class Holdout(ClusterCase):
    def plan(self, model="m"):
        return json.loads((self.dir / model / "job.json").read_text())["holdout"]

    def test_copies_stay_on_one_side_even_with_ids_of_their_own(self):
        rows = random.Random(0).sample(noise(200, 1) * 8, 1600)
        self.write(
            "in.csv", [[i, f"r{i * 7}", *row] for i, row in enumerate(rows)], ["n", "key", *NAMES]
        )
        job = "in.csv --label y --validation 0.3 --overwrite --epochs 20"
        self.assertGreater(self.train("m", job, "--holdout {}")["validation"]["auc"], 0.9)
        self.assertLess(self.train("m", job)["validation"]["auc"], 0.7)
        self.assertEqual(self.plan()["equal"], NAMES[:-1])

    def test_copies_are_found_beside_unordered_serial_numbers_and_times(self):
        draw = random.Random(0)
        start = datetime.datetime(2024, 1, 1)
        rows = [
            [serial, start + datetime.timedelta(seconds=draw.randrange(10**7)), *row]
            for serial, row in zip(draw.sample(range(400), 400), noise(100, 1) * 4, strict=True)
        ]
        self.train("m", self.write("in.csv", rows, ["n", "loaded", *NAMES]), JOB, "--patience 1")
        self.assertEqual(self.plan()["equal"], NAMES[:-1])

    def test_an_earlier_runs_split_does_not_silence_a_group_or_a_time(self):
        self.write("in.csv", [[*row, i // 4] for i, row in enumerate(noise(400, 1))], [*NAMES, "g"])
        self.train("m", "in.csv --ignore g --patience 1", JOB)
        for option in ["--group", "--time"]:
            job = f"train in.csv --config m/job.json --ignore= --model-dir n {option} g"
            self.refused(job, code=2, says=[option, "holdout does not split by it"])
        wanted = self.train("grouped", "in.csv --group G --patience 1", JOB)["weights_digest"]
        again = self.train("again", "in.csv --config grouped/job.json")
        self.assertEqual(again["weights_digest"], wanted)

    def test_rows_that_are_equal_by_chance_are_drawn_one_by_one(self):
        draw = random.Random(2)
        items = [draw.randrange(100) for _ in range(2000)]
        tables = [
            [[f"i{item}", "", item % 2] for item in items],
            [[f"i{item}", f"k{item // 3}", int(draw.random() < item / 100)] for item in items],
        ]
        for rows in tables:
            self.train(
                "m",
                self.write("in.csv", rows, ["item", "kind", "y"]),
                JOB,
                "--overwrite --patience 1",
            )
            self.assertEqual(self.plan(), {"stratify": "y"})

    def test_a_group_stays_on_one_side_and_is_no_input(self):
        draw = random.Random(3)
        rows = [
            [*(round(x + draw.gauss(0, 0.01), 3) for x in row[:-1]), row[-1], patient]
            for patient, row in enumerate(noise(200, 4))
            for _ in range(6)
        ]
        self.write("in.csv", rows, [*NAMES, "Patient"])
        job = "in.csv --label y --validation 0.3 --epochs 20"
        self.assertGreater(self.train("plain", job, "--ignore Patient")["validation"]["auc"], 0.9)
        scores = self.train("m", job, "--group patient")["validation"]
        self.assertLess(scores["auc"], 0.7)
        self.assertEqual(scores["examples"], 360)
        self.assertEqual(len(self.predict("m", self.write("new.csv", noise(3, 5), NAMES))), 3)
        self.write("one.csv", [[*row[:-1], 1] for row in rows], [*NAMES, "patient"])
        self.refused("train one.csv --group patient --model-dir n", JOB, code=1, says=["'patient'"])

    def test_a_rare_class_is_always_among_the_held_rows(self):
        self.write(
            "in.csv", [[*row[:-1], int(i % 80 == 0)] for i, row in enumerate(noise(400, 6))], NAMES
        )
        for seed in range(6):
            scores = self.train(f"m{seed}", "in.csv --steps 1 --patience 1 --seed", seed, JOB)[
                "validation"
            ]
            self.assertEqual(scores["label/mean"], 1 / 40)

    def test_a_score_from_too_few_rows_is_marked(self):
        done = self.lockstep(
            "train", self.write("few.csv", noise(20, 7), NAMES), JOB, "--patience 1"
        )
        self.assertIn("(too few rows to rely on)", done.stdout)
        self.assertIn("only 20 rows", done.stderr)
        self.assertTrue(self.train("model", "few.csv", JOB)["validation"]["too_few_rows"])
        self.assertNotIn(
            "too_few_rows", self.train("m", self.data, JOB, "--patience 1")["validation"]
        )

    def test_the_split_is_the_same_beyond_memory_and_on_resuming(self):
        rows = noise(30_000, 8)
        wide = [
            [*row, f"g{i % 9000}", "x" * 200 + str(i % 40_000)] for i, row in enumerate(rows * 3)
        ]
        self.write("in.csv", wide, [*NAMES, "g", "pad"])
        for i, option in enumerate(["--ignore pad,g", "--ignore pad --group g"]):
            job = f"in.csv {JOB} {option} --validation 0.1 --batch-size 8192"
            wanted = self.train(f"whole{i}", job, "--epochs 2")
            self.train(f"m{i}", job, "--epochs 1 --memory 1M --threads 1")
            got = self.train(f"m{i}", job, "--epochs 2 --memory 1M")
            self.assertEqual(got["validation"], wanted["validation"])
            self.assertEqual(got["validation"]["examples"] % (3, 10)[i], 0)


class Time(ClusterCase):
    def setUp(self):
        super().setUp()
        self.rows = series(600)
        self.names = ["date", "x", "shop", "y"]
        self.write("in.csv", self.rows, self.names)
        self.job = f"in.csv {JOB} --epochs 4 --validation 0.1 --threads 1"

    def digest(self, model):
        return self.report("inspect", model)["weights_digest"]

    def test_the_latest_rows_are_held_out_and_then_learnt(self):
        latest = sum(row[-1] for row in self.rows[540:]) / 60
        self.write("newest_first.csv", self.rows[::-1], self.names)
        self.write("shuffled.csv", random.Random(1).sample(self.rows, 600), self.names)
        for data in ["newest_first.csv", "shuffled.csv --time date --ignore date", "in.csv"]:
            report = self.train("m", data, JOB, "--overwrite --steps 1 --validation 0.1")
            self.assertAlmostEqual(report["validation"]["label/mean"], latest)
        self.assertNotIn("refit", self.train("n", "shuffled.csv --patience 1", JOB))

        self.write("late.csv", self.rows[560:], self.names)
        report = self.train("kept", "in.csv --label y --eval late.csv")
        self.assertGreater(report["validation"]["rmse"], 10)
        self.assertLess(report["eval"]["rmse"], 3)
        self.assertEqual(self.report("evaluate kept late.csv"), report["eval"])
        self.assertEqual(self.digest("kept"), report["weights_digest"])

    def test_numbers_are_times_by_their_name_and_their_range(self):
        seconds = [1_600_000_000 + 86_400 * (i // 2) for i in range(600)]
        days = [int(f"{row[0]:%Y%m%d}") for row in self.rows]
        times = {"timestamp": seconds, "eventTs": [1000 * each for each in seconds], "DAY": days}
        times["created_at"] = [f"{day}0930" for day in days]
        others = {"account": seconds, "candidate": days, "time_spent": range(100, 1300, 2)}
        others["time"] = random.Random(1).sample(seconds, 600)
        for name, values in (times | others).items():
            with self.subTest(name):
                rows = [[value, *row[1:]] for value, row in zip(values, self.rows, strict=True)]
                self.write("numbers.csv", rows, [name, *self.names[1:]])
                self.train("m", "numbers.csv --overwrite --steps 1 --validation 0.1", JOB)
                plan = json.loads((self.dir / "m/job.json").read_text())["holdout"]
                self.assertEqual(plan, {"time": name} if name in times else {})

    def test_unix_times_get_no_folds_and_no_false_warnings(self):
        def write(name, hours, unit=1):
            rows = [[unit * (1_600_000_000 + 3600 * hour), hour / 7] for hour in hours]
            return self.write(name, rows, ["ts", "y"])

        old, new = write("old.csv", range(300)), write("new.csv", range(300, 600))
        for data in [f"{old} --model-dir m", f"{new} --model-dir n --continue-from m"]:
            done = self.lockstep("train", data, JOB, "--patience 1 --json --quiet")
            self.assertIn("refit", json.loads(done.stdout))
            self.assertEqual(done.stderr, "")
        self.assertEqual(self.lockstep("evaluate m", new, "--quiet").stderr, "")
        finer = write("finer.csv", range(300, 600), unit=1000)
        self.assertIn("check their unit", self.lockstep("evaluate m", finer, "--quiet").stderr)

    def test_short_series_one_after_another_hold_out_their_last_date(self):
        rows = [
            [datetime.date(2024, month, 1), shop % 7, f"s{shop}", month + shop % 2 / 2]
            for shop in range(53)
            for month in range(1, 7)
        ]
        report = self.train(
            "m",
            self.write("panel.csv", rows, self.names),
            JOB,
            "--task regression --steps 1 --patience 1",
        )
        self.assertGreater(report["validation"]["label/mean"], 6)

    def test_the_kept_model_is_that_of_all_rows_for_the_best_length(self):
        job = f"{JOB} --weight-decay 0.1"
        report = self.train("m", "in.csv --patience 2", job)
        plan = json.loads((self.dir / "m/job.json").read_text())["holdout"]
        job += f" --holdout {json.dumps(plan, separators=(',', ':'))}"
        plain = self.train("plain", "in.csv --epochs", round(report["refit"]["epochs"]), job)
        self.assertEqual(report["weights_digest"], plain["weights_digest"])

    def test_a_model_that_ranks_the_latest_rows_is_not_refitted_for_long(self):
        """Their classes have other shares, so no loss beats an untrained model's."""
        for says, epochs in [(1, 2), (0, 5)]:
            rows = [
                [i, x, int(says * x + (1 - says) * other > (1 if i >= 1800 else -1.5))]
                for i, (x, other, *_) in enumerate(noise(2000, 1))
            ]
            job = "--time i --ignore i --batch-size 16 --epochs 5 --validation 0.1 --overwrite"
            report = self.train("m", self.write("shift.csv", rows, ["i", "x", "y"]), JOB, job)
            self.assertEqual(report["refit"]["epochs"], epochs)

    def test_its_job_file_a_pipe_and_a_longer_run_give_the_same_model(self):
        wanted = self.train("m", self.job)["weights_digest"]
        self.assertEqual(
            self.train("again", "in.csv --config m/job.json")["weights_digest"], wanted
        )
        piped = self.train(
            "piped", self.job.replace("in.csv", "-"), stdin=(self.dir / "in.csv").read_bytes()
        )
        self.assertEqual(piped["weights_digest"], wanted)
        refit = self.train("refit", "in.csv --config m/refit/job.json")
        self.assertEqual(refit["weights_digest"], wanted)
        self.train("longer", self.job, "--epochs 1")
        self.assertEqual(self.train("longer", self.job)["weights_digest"], wanted)
        self.assertEqual(self.digest("longer"), wanted)

    def test_any_placement_gives_the_same_model(self):
        wanted = self.train("m", self.job)["weights_digest"]
        layouts = [
            "-- train",
            "-- train --shard-tables",
            "-- train --input-mode broadcast",
            "--ps 1 -- train --max-staleness 0",
            "--evaluator -- train --eval in.csv",
        ]
        for i, layout in enumerate(layouts):
            with self.subTest(layout):
                self.launch(2, layout, self.job, f"--model-dir m{i}")
                self.assertEqual(self.digest(f"m{i}"), wanted)

    def test_a_stop_in_the_second_run_leaves_the_first_model_and_resumes(self):
        report = self.train("m", self.job, "--checkpoint-steps 3 --keep-checkpoints 99")
        for step in self.steps("m/refit")[1:]:
            (self.dir / f"m/refit/checkpoint-{step:09}.safetensors").unlink()
        validated = self.digest(f"m/checkpoint-{report['model_step']:09}.safetensors")
        self.assertEqual(self.digest("m"), validated)
        self.assertNotEqual(validated, report["weights_digest"])
        self.assertEqual(self.train("m", self.job)["weights_digest"], report["weights_digest"])

    def test_a_continued_run_is_refitted_from_where_it_began(self):
        self.train("old", self.write("old.csv", self.rows[:300], self.names), JOB, "--epochs 1")
        job = "in.csv --validation 0.1 --epochs 3"
        report = self.train("m", job, "--continue-from old")
        plain = self.train(
            "plain", "in.csv --continue-from old --epochs", round(report["refit"]["epochs"])
        )
        self.assertEqual(report["weights_digest"], plain["weights_digest"])
        shutil.rmtree(self.dir / "m/refit")
        self.assertEqual(self.train("m", job)["weights_digest"], report["weights_digest"])

    def test_overwrite_removes_the_second_run_too(self):
        self.train("m", self.job)
        self.train("m", "in.csv --overwrite --steps 1", JOB)
        self.assertFalse((self.dir / "m/refit").exists())

    def test_a_time_must_be_a_date_or_a_number(self):
        self.refused("train --time shop", self.job, code=1, says=["line 2", "--time"])
        self.refused("train --time y", self.job, code=2, says=["--label and --time"])


class MeansByTime(ClusterCase):
    """The tests of `Time` cover resuming and placements, as its shops get label means."""

    NET = "--label y --hidden-units 16 --batch-size 32 --threads 1"

    def visits(self, name, hours, shop_at, x_by_shop=False, level=1):
        draw, rows = random.Random(name), []
        for hour in hours:
            own = random.Random(shop := shop_at(hour))
            effect, x = level * own.gauss(0, 1), (own if x_by_shop else draw).gauss(0, 1)
            y = effect + x + draw.gauss(0, 0.2)
            rows.append([1_600_000_000 + 3600 * hour, f"s{shop}", round(x, 3), round(y, 3)])
        return self.write(name, rows, ["ts", "shop", "x", "y"])

    def has_means(self, model):
        return "label_means" in [each["type"] for each in self.report("inspect", model)["columns"]]

    def test_they_help_and_leak_nothing(self):
        for level in (1, 0):
            data = self.visits("in.csv", range(2000), lambda hour: hour * hour % 997, level=level)
            new = self.visits("new.csv", range(2000, 2500), lambda i: i * i % 997, level=level)
            job = f"{data} {self.NET} --eval {new} --validation 0.1 --epochs 4 --overwrite"
            means, plain = self.train("m", job), self.train("plain", job, "--folds 1")
            self.assertEqual([self.has_means("m"), self.has_means("plain")], [True, False])
            self.assertLess(means["eval"]["rmse"], (0.95 if level else 1.1) * plain["eval"]["rmse"])
            self.assertAlmostEqual(means["validation"]["rmse"], means["eval"]["rmse"], delta=0.1)

    def test_ids_that_never_come_back_do_not_displace_other_columns(self):
        """Means from random parts would tell nearly all of the label, and nothing of new rows."""
        old, more, new = (
            self.visits(f"{n}.csv", range(2000 * n, 2000 * n + 2000), lambda i: i // 10, True, 0.3)
            for n in range(3)
        )
        job = f"{self.NET} --time ts --ignore ts --eval {new} --epochs 8"
        self.assertLess(self.train("m", old, job, "--validation 0.1")["eval"]["rmse"], 0.6)
        self.assertTrue(self.has_means("m"))
        for start in ("--continue-from", "--warm-start"):
            report = self.train("later", more, job, start, "m --overwrite")
            self.assertEqual(report["retraining"]["label_means"], "added")
            at_random = self.train("later", more, job, start, "m --overwrite --holdout {}")
            self.assertLess(report["eval"]["rmse"], 0.95 * at_random["eval"]["rmse"])
            self.train("resumed", more, job, start, "m --overwrite --epochs 1")
            resumed = self.train("resumed", more, job, start, "m")
            self.assertEqual(resumed["weights_digest"], report["weights_digest"])
        again = self.train("again", old, "--continue-from m --steps 1")
        self.assertEqual(again["retraining"]["label_means"], "renewed")
        self.train("anew", more, self.NET, "--warm-start m --max-vocabulary 0 --steps 1 --time ts")
        self.assertTrue(self.has_means("anew"))

    def test_too_few_times_give_none(self):
        for days in ([i // 100 for i in range(400)], [0] * 300 + list(range(100))):
            rows = [[day, f"s{i % 80}", i % 80 / 7] for i, day in enumerate(days)]
            self.write("in.csv", rows, ["day", "shop", "y"])
            self.train("m", "in.csv --time day --validation 0.2 --steps 1 --overwrite", self.NET)
            self.assertFalse(self.has_means("m"))


if __name__ == "__main__":
    main()
