"""Retraining keeps the old ids, and adds the new day's."""

import json
import math
import random
import shutil

from harness import ROOT, main
from variables import read_variables

from cluster import ClusterCase

HEADER = ["user", "item", "tags", "site", "x", "y"]
NET = "--label y --hidden-units 8 --batch-size 64 --threads 1"
STARTS = ("--continue-from", "--warm-start")
# One step that moves nothing, so the checkpoint shows how the run started.
STILL = "--steps 1 --learning-rate 0"
USERS = "dnn/input_from_feature_columns/input_layer/user_embedding/embedding_weights"
MEANS = "label_means/user_label_means"


def clicks(users, count, seed, sites="abc", signal=1.5):
    """Users come in turn. Each user and each item has a liking that lasts from day to day."""
    draw, rows = random.Random(seed), []
    for n in range(count):
        user, item, x = users[n % len(users)], draw.randrange(20), round(draw.gauss(0, 1), 4)
        score = signal * (random.Random(user).gauss(0, 1) + 0.2 * (item % 5 - 2) + 0.3 * x)
        tags = "|".join(f"t{sites}{draw.randrange(9)}" for _ in range(draw.randrange(1, 4)))
        clicked = draw.random() < 1 / (1 + math.exp(-score))
        rows.append([f"u{user}", f"i{item}", tags, draw.choice(sites), x, int(clicked)])
    return rows


class Retraining(ClusterCase):
    def day(self, name, users, count=1000, **options):
        return self.write(f"{name}.csv", clicks(users, count, name, **options), HEADER)

    def vocabulary(self, model, key="user", kind="embedding"):
        columns = self.report("inspect", model)["columns"]
        return next(c["of"] for c in columns if c["type"] == kind and c["of"].get("key") == key)

    def change(self, report, key="user"):
        entry = next(v for v in report["retraining"]["vocabularies"] if v["column"] == key)
        return [entry[name] for name in ("kept", "added", "evicted", "left_out")]

    def logits(self, model, data):
        return [float(row["logit"]) for row in self.predict(model, data, "--logits")]

    def assert_predict_alike(self, one, other, data):
        pairs = zip(self.logits(one, data), self.logits(other, data), strict=True)
        self.assertLess(max(abs(a - b) for a, b in pairs), 1e-4)

    def counts(self, model):
        """By user, the rows that label means rest on."""
        table = read_variables(self.newest(model))[MEANS]
        words = self.vocabulary(model, kind="label_means")["vocabulary"]
        return {w: round((1 + row[-1]) ** 8 - 1, 2) for w, row in zip(words, table, strict=False)}

    def after_three_days(self, groups, start, *options):
        self.train("m0", "day0.csv --overwrite", *options)
        for n in (1, 2):
            self.train(f"m{n}", f"day{n}.csv --overwrite {start} m{n - 1}", *options)
        return [self.report("evaluate m2", group)["auc"] for group in groups]

    def test_over_three_days_old_and_new_users_score_as_with_hashing(self):
        for n in range(3):
            self.day(f"day{n}", [*range(20), *range(100 * n + 20, 100 * n + 120)], 4000)
        groups = [self.day("old", range(20, 120), 3000), self.day("new", range(220, 320), 3000)]

        def scores(start, options):
            return self.after_three_days(groups, start, NET, "--patience 3", options)

        hashed = scores("--continue-from", "--hash-buckets 4096 --folds 1")
        self.assertGreater(min(hashed), 0.75)
        for start in STARTS:
            for options in ("", "--folds 1"):
                with self.subTest(start=start, options=options):
                    for ours, wanted in zip(scores(start, options), hashed, strict=True):
                        self.assertGreater(ours, wanted - 0.01)
        frozen = scores("--continue-from", "--folds 1 --max-vocabulary 0")
        self.assertLess(frozen[1], hashed[1] - 0.1)

    def test_without_folds_users_with_few_rows_score_as_with_hashing(self):
        for n in range(3):
            users = [*range(300), *range(1200 * n + 300, 1200 * n + 1500)]
            self.day(f"day{n}", random.Random(n).choices(users, k=7500), 7500)
        groups = [self.day("old", range(300, 1500), 6000), self.day("new", range(2700, 3900), 6000)]
        net = "--label y --hidden-units 32 --folds 1 --patience 2 --threads 1"
        hashed = self.after_three_days(groups, "--continue-from", net, "--hash-buckets 32768")
        self.assertGreater(min(hashed), 0.7)
        for start in STARTS:
            for ours, wanted in zip(self.after_three_days(groups, start, net), hashed, strict=True):
                self.assertGreater(ours, wanted - 0.01, start)

    def test_a_first_run_leaves_out_only_a_long_tail(self):
        tail = [user for user in range(3000) for _ in range(3000 // (user + 1))]
        usual = [user for user in range(2000) for _ in range(2 + user % 4)]
        for users, size in ((tail, 600), (usual, 2000)):
            self.train("m", self.day("one", users, len(users)), NET, "--overwrite --steps 1")
            self.assertEqual(len(self.vocabulary("m")["vocabulary"]), size)

    def test_rows_that_come_again_keep_their_folds(self):
        # Too few users for label means, and labels of pure noise.
        self.day("one", range(60), 600, signal=0)
        self.train("old", "one.csv --folds 3 --epochs 3 --seed 0", NET)
        self.day("two", range(60), 600, signal=0)
        for start in STARTS:
            job = f"{NET} --overwrite --patience 1 {start} old"
            self.assertNotIn("folds", self.train("new", "two.csv", job)["validation"])
            report = self.train("new", "one.csv", job)
            self.assertEqual(len(report["validation"]["folds"]), 3)
            self.assertNotIn("learnt_rows", report["validation"])
            resumed = self.train("new", "one.csv", job.replace("--overwrite", ""))
            self.assertEqual(resumed["validation"], report["validation"])
            self.assertTrue(self.train("new", "one.csv --seed 1", job)["validation"]["learnt_rows"])

    def test_a_score_on_rows_that_the_old_model_has_learnt_is_marked(self):
        rows = clicks(range(300), 4000, 1)
        for n, first in enumerate((0, 1000, 2000)):
            self.write(f"from{n}.csv", rows[first : first + 2000], HEADER)
        held = f"{NET} --overwrite --validation 0.2 --epochs 1"
        self.train("old", "from0.csv", held)
        for start in STARTS:
            # The same rows are split as before, and the last are all new.
            for data, learnt in (("from0.csv", False), ("from2.csv", False), ("from1.csv", True)):
                scores = self.train("new", data, held, start, "old")["validation"]
                self.assertEqual("learnt_rows" in scores, learnt, (start, data))
        log = self.lockstep("train from1.csv --model-dir new --validation 0.2 --epochs 2", NET)
        self.assertIn("the old model has learnt held-out rows", log.stdout)
        self.assertIn("so the score flatters", log.stderr)
        report = self.train("new", "from1.csv --warm-start old --ignore site", held)
        self.assertTrue(report["validation"]["learnt_rows"])
        # A window of days that ends in new rows is validated on those.
        dated = [[*row, n] for n, row in enumerate(rows)]
        self.write("early.csv", dated[:2000], [*HEADER, "time"])
        self.write("late.csv", dated[1000:3000], [*HEADER, "time"])
        self.train("old", "early.csv --time time", held)
        report = self.train("new", "late.csv --time time --continue-from old", held)
        self.assertNotIn("learnt_rows", report["validation"])

    def test_growth_alone_changes_no_prediction(self):
        # The second day has new users, tags, and sites, which are indicators.
        self.day("one", range(100))
        self.day("two", range(50, 400), sites="cde")
        # Label means follow the new labels, so only the absent keep theirs.
        for model, data in (
            ("--ensemble 2 --input-scale --folds 1", "two.csv"),
            ("--folds 2", self.day("absent", range(50), 50)),
        ):
            self.train("old", "one.csv --overwrite --steps 20", NET, model)
            job = f"two.csv --overwrite {NET} {STILL} {model} --folds 1"
            # Even a step that learns nothing moves the averages.
            self.train("frozen", job, "--continue-from old --max-vocabulary 0")
            for start, like in zip(STARTS, ("frozen", "old"), strict=True):
                with self.subTest(model=model, start=start):
                    report = self.train("new", job, start, "old")
                    self.assertEqual(self.change(report), [100, 300, 0, 0])
                    self.assertEqual(self.change(report, "site"), [3, 2, 0, 0])
                    self.assertEqual(self.change(report, "tags"), [9, 9, 0, 0])
                    self.assert_predict_alike(like, "new", data)

    def test_a_table_may_outgrow_its_average_and_get_one_again(self):
        self.train("m0", self.day("one", range(100)), NET, "--embedding-dim 200 --steps 9")
        self.train("m1", self.day("two", range(400)), STILL, "--continue-from m0")
        self.train("m2", "one.csv --continue-from m1 --max-vocabulary 100", STILL)
        first, grown, cut = (read_variables(self.newest(f"m{n}")) for n in range(3))
        *known, unknown = first[f"{USERS}/average"]
        self.assertNotIn(f"{USERS}/average", grown)
        self.assertEqual(grown[USERS], known + [unknown] * 301)
        self.assertEqual(cut[f"{USERS}/average"], [*known, unknown])

    def test_absent_ids_keep_their_weights_and_state(self):
        self.day("one", range(100))
        self.day("two", range(50, 150), sites="cde")
        job = f"{NET} --model wide-deep --optimizer adagrad --no-average-weights --epochs 1"
        job += " --batch-norm"
        self.train("old", "one.csv", job)
        before = read_variables(self.newest("old"))
        words = self.vocabulary("old")["vocabulary"]
        absent = [i for i, word in enumerate(words) if int(word[1:]) < 50]
        linear = "linear/linear_model/user/weights"
        for start in STARTS:
            log = self.lockstep("train two.csv --model-dir new --overwrite", job, start, "old")
            self.assertIn("Values of user: 100 kept, 50 added, 0 evicted\n", log.stdout)
            self.assertEqual(self.vocabulary("new")["vocabulary"][:100], words)
            after = read_variables(self.newest("new"))
            for name in (USERS, f"{USERS}/accumulator", linear, f"{linear}/accumulator"):
                self.assertEqual(len(after[name]), 151)
                for i in absent:
                    self.assertEqual(after[name][i], before[name][i], name)
                self.assertNotEqual(after[name][100], after[name][101], name)

    def test_the_cap_evicts_the_longest_unseen(self):
        days = [range(100), range(100, 170), [*range(10), *range(200, 250)], range(300, 600)]
        for start in STARTS:
            job = f"{NET} --overwrite --epochs 1 --max-vocabulary 180 --no-average-weights"
            self.train("m0", self.day("d0", days[0]), job)
            reports = [
                self.train(f"m{n}", self.day(f"d{n}", days[n]), job, start, f"m{n - 1}")
                for n in (1, 2, 3)
            ]
            changes = [[100, 70, 0, 0], [130, 50, 40, 0], [0, 180, 180, 120]]
            self.assertEqual([self.change(report) for report in reports], changes)
            before, after = self.vocabulary("m1"), self.vocabulary("m2")
            unseen = dict(zip(after["vocabulary"], after["runs_unseen"], strict=True))
            self.assertEqual(sorted(unseen.values()), [0] * 60 + [1] * 70 + [2] * 50)
            self.assertEqual((unseen["u3"], unseen["u100"]), (0, 1))
            for i, word in enumerate(before["vocabulary"]):
                self.assertEqual(after["vocabulary"][i] == word, word in unseen)
            # A lower cap moves the words beyond it, with their rows.
            job = f"d2.csv {NET} {STILL} --overwrite --max-vocabulary 60 {start} m2"
            self.assertEqual(self.change(self.train("less", job)), [60, 0, 120, 0])
            self.assert_predict_alike("m2", "less", "d2.csv")

    def test_a_warm_start_keeps_a_column_that_the_new_rows_would_lose(self):
        self.train("old", self.day("one", range(100)), NET, "--steps 20")
        self.day("two", range(500, 700), 200, sites="a")
        report = self.train("new", "two.csv --warm-start old", NET, STILL)
        self.assertEqual(self.change(report), [100, 0, 0, 0])
        self.assert_predict_alike("old", "new", "one.csv")

    def test_recommenders_and_the_table_that_a_history_shares(self):
        for name, first in (("one", 0), ("two", 10)):
            rows = clicks(range(5 * first, 5 * first + 100), 500, name, "cde" if first else "abc")
            for n, row in enumerate(rows):
                row[1:3] = f"i{first + n % 20}", f"i{first + n % 19}|i{first + n % 7}"
            self.write(f"{name}.csv", rows, HEADER)
        for model in ("dcn", "dlrm", "dnn"):
            job = f"{NET} --overwrite --model {model} --history tags=item --no-average-weights"
            self.train("old", "one.csv --steps 9", job)
            for start in STARTS:
                with self.subTest(model=model, start=start):
                    report = self.train("new", "two.csv", job, STILL, start, "old")
                    self.assertEqual(self.change(report, "item"), [20, 10, 0, 0])
                    self.assert_predict_alike("old", "new", "one.csv")

    def test_given_vocabularies_never_grow(self):
        self.day("one", range(100))
        self.day("two", range(50, 150), sites="cde")
        users, sites = (
            {"type": "vocabulary", "key": key, "vocabulary": words, "num_oov_buckets": 1}
            for key, words in (("user", ["u1", "u60"]), ("site", ["a", "c"]))
        )
        shared = [{"type": "shared_embedding", "of": [users, sites], "dimension": 2}]
        crossed = [{"type": "crossed", "keys": [users, sites], "num_buckets": 30}]
        given = ["--dnn-columns", json.dumps(shared), "--linear-columns", json.dumps(crossed)]
        self.train("old", "one.csv --steps 5", NET, given)
        for start in STARTS:
            report = self.train("new", "two.csv --overwrite --steps 1", NET, given, start, "old")
            self.assertNotIn("retraining", report)
            self.assertEqual(*(self.report("inspect", m)["columns"] for m in ("old", "new")))
        job = "two.csv --steps 1 --warm-start old --warm-start-variables dnn/logits"
        self.train("inferred", job, NET)
        self.assertEqual(self.vocabulary("inferred", "site")["vocabulary"], ["c", "d", "e"])
        job = "train two.csv --label y --warm-start old --max-vocabulary 9"
        self.refused(job, given, code=2, says=["--max-vocabulary has no effect"])

    def test_label_means_go_on_from_their_counts(self):
        self.train("old", self.day("one", range(100)), NET, "--folds 2 --epochs 1")
        self.day("two", range(50, 150), 500)
        wanted = {f"u{n}": 10 * (n < 100) + 5 * (n >= 50) for n in range(150)}
        for start in STARTS:
            for folds in (1, 2):
                job = f"two.csv {NET} --overwrite --epochs 1 --folds {folds} {start} old"
                self.assertEqual(self.train("new", job)["retraining"]["label_means"], "added")
                self.assertEqual(self.counts("new"), wanted)
            # Rows that come again are not counted twice, and the absent keep theirs.
            job = f"one.csv {NET} --overwrite --epochs 1 {start} new"
            self.assertEqual(self.train("again", job)["retraining"]["label_means"], "renewed")
            self.assertEqual(self.counts("again"), {f"u{n}": 10 - 5 * (n > 99) for n in range(150)})

    def test_a_warm_start_renews_label_means_of_rows_that_all_have_copies(self):
        self.day("one", range(80), 2400)
        job = f"one.csv {NET} --ignore item,tags,site,x --folds 2 --epochs 1"
        self.train("old", job)
        self.train("new", job, "--warm-start old")
        self.assertEqual(set(self.counts("new").values()), {30})

    def test_no_row_sees_its_own_label(self):
        # With so few rows to a user, a mean that held the row's label would give that away.
        self.train("old", self.day("one", range(800), 2400, signal=0), NET, "--folds 2 --steps 9")
        self.day("two", range(400, 1200), 2400, signal=0)
        for data in ("two.csv", "one.csv"):
            for start in STARTS:
                job = f"{data} {NET} --overwrite --epochs 1 --learning-rate 0.03 {start} old"
                losses = [point["loss"] for point in self.train("new", job)["curve"]]
                self.assertGreater(sum(losses[-9:]) / 9, 0.65, job)

    def test_the_same_bits_anywhere_and_after_a_resume(self):
        self.train("old", self.day("one", range(100)), NET, "--folds 2 --epochs 1")
        self.day("two", range(50, 200), sites="cde")
        for start, more in zip(STARTS, ("--validation 0.2", "--folds 2"), strict=True):
            job = f"two.csv {NET} {more} --max-vocabulary 180 --schedule constant {start} old"
            wanted = self.train("whole", job, "--overwrite --epochs 2")
            self.assertEqual(self.change(wanted), [80, 100, 20, 0])
            again = self.train("again", "two.csv --overwrite --config whole/job.json")
            self.assertEqual(again["weights_digest"], wanted["weights_digest"])
            self.launched(2, "train --model-dir parts --overwrite --shard-tables", job, "--steps 9")
            self.train("parts", job, "--epochs 2 --memory 1M")
            self.assert_same_checkpoint("parts", "whole")
        job = f"two.csv {NET} --epochs 1 --continue-from old"
        self.train("alone", job)
        self.lockstep("launch --workers 2 --ps 2 -- train --model-dir served", job)
        self.assertEqual(*(read_variables(self.newest(m))[MEANS] for m in ("served", "alone")))

    def test_models_of_earlier_formats_grow(self):
        for folder in ("format-1", "format-2/folds"):
            folder = ROOT / "tests/fixtures" / folder
            header, *rows = (folder / "rows.csv").read_text().splitlines()
            columns = self.report("inspect", [folder / "model"])["columns"]
            ids = next(c["of"] for c in columns if "vocabulary" in c.get("of", {}))
            text = "\n".join([header, *rows, *rows]).replace(ids["vocabulary"][0], "fresh")
            (self.dir / "more.csv").write_text(text)
            job = ["more.csv --overwrite --epochs 1 --continue-from", [folder / "model"]]
            self.assertGreater(self.change(self.train("m", *job), ids["key"])[1], 0)

    def test_a_stored_retraining_resumes_and_goes_on(self):
        shutil.copytree(ROOT / "tests/fixtures/format-3/retrained", self.dir, dirs_exist_ok=True)
        report = self.train("model", "rows.csv --validation 0.2 --epochs 3")
        wanted = json.loads((self.dir / "resumed.json").read_text())
        self.assertAlmostEqual(report["validation"]["loss"], wanted["validation"]["loss"], 5)
        self.assertEqual(report["retraining"], wanted["retraining"])
        report = self.train("next", "rows.csv --continue-from model --steps 1 --max-vocabulary 70")
        self.assertEqual(report["retraining"]["label_means"], "renewed")
        self.assertEqual(
            set(self.vocabulary("next")["vocabulary"]), {f"u{n}" for n in range(30, 100)}
        )


if __name__ == "__main__":
    main()
