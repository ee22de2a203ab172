"""The two-tower model, its towers alone, and `recommend`."""

import json
import math
from collections import Counter, defaultdict

import pypi
from harness import main, read_csv
from matches import BRIEF, HEADER, SIDES, SMALL, describe_item, make_matches, write_matches
from serving import PREDICT, ServingCase, as_objects, single

from cluster import ClusterCase

RUN_ONNX = """
    import numpy as np, onnxruntime
    kinds = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    cells, results = json.loads(sys.argv[1]), {}
    for name in ("user", "item", "whole"):
        session = onnxruntime.InferenceSession(name + ".onnx")
        feeds = {x.name: np.array([cells[x.name]], kinds[x.type]) for x in session.get_inputs()}
        results[name] = [sorted(feeds), session.run(["predictions"], feeds)[0][0].tolist()]
    print(json.dumps(results))
"""


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


class TowerCase(ClusterCase):
    def setUp(self):
        super().setUp()
        self.rows = write_matches(self)

    def vectors(self, *arguments):
        return [list(map(float, row.values())) for row in self.predict(*arguments)]

    def recommend(self, *arguments, **options):
        return read_csv(self.lockstep("recommend", *arguments, **options).stdout)

    def picks(self, *arguments):
        found = defaultdict(list)
        for row in self.recommend(*arguments):
            found[row["user"]].append(int(row["item"]))
        return found


class Training(TowerCase):
    def test_it_learns_tastes_and_popularity_and_a_new_user_gets_what_is_popular(self):
        rows = make_matches(3000) + [[30 + n % 9, 0, 100 + n, "", 0, 1, 0, 1] for n in range(90)]
        self.write("many.csv", rows, HEADER)
        job = "many.csv --user-columns user --item-columns item --embedding-dim 16 --threads 1"
        self.assertGreater(self.train("m", job)["validation"]["recall_at_10"], 0.8)
        self.write("users.csv", [[0], [1], [2], ["new"]], ["user"])
        found = self.picks("m users.csv --items many.csv --top 3")
        for user in range(3):
            self.assertEqual(found[str(user)][0], user)
            self.assertEqual({item % 3 for item in found[str(user)]}, {user})
        self.assertLess(min(found["new"]), 3)
        self.assertLess(max(found["new"]), 24, "rare items share a slot, but not their counts")

    def test_a_new_user_gets_each_items_share_though_no_user_was_rare(self):
        taken = [0, 1, 1, 2, 2, 2, 3, 3, 3, 3]
        self.write("loyal.csv", list(enumerate(taken)) * 100, ["user", "item"])
        job = "loyal.csv --user-columns user --item-columns item --hidden-units 8 --vector-dim 8"
        self.train("m", job, "--batch-size 64 --steps 1000 --threads 1")
        self.write("new.csv", [["new", item] for item in range(4)], ["user", "item"])
        odds = [math.exp(score) for (score,) in self.vectors("m new.csv")]
        for item, own in enumerate(odds):
            self.assertAlmostEqual(own / sum(odds), taken.count(item) / len(taken), delta=0.04)

    def test_the_metrics_rank_each_item_among_all(self):
        rows = make_matches(450, seed=2, items=3000)
        self.write("wide.csv", rows, HEADER)
        self.write("back.csv", rows[::-1], HEADER)
        self.train("m", "wide.csv --weight w --steps 9 --hash-buckets 5000", SMALL)
        users, items = (self.vectors("m wide.csv --tower", side) for side in ("user", "item"))
        catalogue = dict(zip((row[2] for row in rows), items, strict=True))
        self.assertGreater(len(catalogue), 256)
        sums = Counter()
        for row, user in zip(rows, users, strict=True):
            scores = {item: dot(user, vector) for item, vector in catalogue.items()}
            rank = sum(score >= scores[row[2]] for score in scores.values())
            sums["loss"] += row[5] * (
                math.log(sum(map(math.exp, scores.values()))) - scores[row[2]]
            )
            sums["recall_at_10"] += row[5] * (rank <= 10)
            sums["recall_at_100"] += row[5] * (rank <= 100)
            sums["ndcg_at_10"] += row[5] * (rank <= 10) / math.log2(1 + rank)
        metrics = self.report("evaluate m wide.csv --threads 1")
        self.assertEqual(metrics["items"], len(catalogue))
        for name, total in sums.items():
            self.assertAlmostEqual(metrics[name], total / sum(row[5] for row in rows), 4, name)
        scalar = self.report("evaluate m back.csv --threads 3", env={"LOCKSTEP_ISA": "scalar"})
        self.assertEqual(scalar, metrics)

    def test_the_same_bits_anywhere_and_from_the_resolved_job(self):
        job = f"matches.csv {SMALL} --weight w --batch-size 50 --epochs 2 --validation 0.2"
        wanted = self.train("m", job, "--threads 1")
        reports = [
            self.train("threads", job, "--threads 3 --replicas 2"),
            self.train("again", "matches.csv --config m/job.json"),
            self.report("launch --workers 2 -- train --model-dir workers", job),
            self.report("launch --workers 2 --ps 1 -- train --model-dir ps --max-staleness 0", job),
        ]
        for report in reports:
            self.assertEqual(report["weights_digest"], wanted["weights_digest"])
            self.assertEqual(report["validation"], wanted["validation"])

    def test_with_a_label_it_is_like_any_model_and_scores_are_its_predictions(self):
        job = "matches.csv --label liked --eval matches.csv --steps 150 --importance --threads 1"
        self.assertGreater(self.train("m", job, SMALL, "--dropout 0")["eval"]["auc"], 0.9)
        self.train("stars", BRIEF, "--label stars --task regression --quantiles 0.1,0.9")
        for model, column in (("m", "probability_1"), ("stars", "prediction")):
            self.lockstep(f"recommend {model} users.csv --items items.csv --output top.csv")
            for row in self.predict(model, "top.csv --keep score"):
                self.assertAlmostEqual(float(row["score"]), float(row[column]), 4)
        self.train("classes", BRIEF, "--label stars")
        self.refused("recommend classes users.csv --items items.csv", code=2, says=["regression"])

    def test_retraining_keeps_what_was_learnt_and_adds_new_ids(self):
        self.train("m", BRIEF, "--no-average-weights")
        self.write("new.csv", make_matches(300, seed=3, users=40, items=30), HEADER)
        self.write("some.csv", [row[:2] for row in self.rows[:20]], HEADER[:2])
        before = self.vectors("m some.csv --tower user")
        for name, start in (("on", "--continue-from m"), ("warm", f"--warm-start m {SMALL}")):
            self.train(name, "new.csv --steps 1 --learning-rate 0", start)
            for old, new in zip(before, self.vectors(name, "some.csv --tower user"), strict=True):
                self.assertLess(math.dist(old, new), 1e-4)
        self.train("more", "new.csv --continue-from m --steps 9")
        self.write("fresh.csv", [[35, 30], [36, 30]], HEADER[:2])
        self.assertNotEqual(*self.vectors("more fresh.csv --tower user"))

    def test_a_refit_follows_a_split_by_time_or_one_of_many_matches(self):
        job = (
            "matches.csv --user-columns age --item-columns price --epochs 1 --threads 1 --overwrite"
        )
        for options, rows in [
            ("--validation 0.2", len(self.rows)),
            ("--validation 0.04", None),
            ("--validation 0.04 --time stars", len(self.rows)),
            ("--validation 0.2 --label liked", None),
        ]:
            report = self.train("m", job, options)
            self.assertEqual(report.get("refit", {}).get("examples"), rows, options)

    def test_a_query_that_a_tower_takes_is_an_input_under_any_name(self):
        self.write("searches.csv", self.rows, ["query", *HEADER[1:]])
        job = "searches.csv --user-columns query --item-columns item --label liked --query query"
        self.train("m", job, "--loss listwise --steps 3 --threads 1")
        self.write("two.csv", [[1], [2]], ["query"])
        self.assertNotEqual(*self.vectors("m two.csv --tower user"))

    def test_refusals(self):
        for options, says in [
            ("--model two-tower", "needs --user-columns"),
            ("--user-columns user", "needs --item-columns"),
            ("--user-columns usr --item-columns item", "'user'"),
            ("--user-columns user --item-columns item,user", "both"),
            (f"{SIDES} --label price", "both"),
            (f"{SIDES} --model dnn", "no effect"),
            (f"{SIDES} --folds 3", "no --folds"),
            (f"{SIDES} --importance", "needs a --label"),
            (f"{SIDES} --query user", "leave out --query"),
            (f"{SIDES} --batch-size 9000", "8192"),
            ("--task retrieval", "needs --user-columns"),
        ]:
            with self.subTest(options):
                self.refused("train matches.csv", options, code=2, says=[says])
        self.train("dnn", "matches.csv --label liked --steps 1")
        self.refused("recommend dnn users.csv --items items.csv", code=2, says=["two-tower"])


class Towers(TowerCase):
    def test_an_exported_tower_has_only_its_own_columns(self):
        self.train("m", BRIEF)
        vectors = {}
        for side, other in (("user", b"t0"), ("item", b"age")):
            self.lockstep(f"export m --tower {side} --output {side}.safetensors")
            vectors[side] = self.vectors(f"{side}.safetensors matches.csv")
            self.assertEqual(
                self.vectors(f"{side}.safetensors {side}s.csv"),
                self.vectors(f"m {side}s.csv --tower {side}"),
            )
            columns = self.report(f"inspect {side}.safetensors")["columns"]
            self.assertNotIn(f'"{other.decode()}"', json.dumps(columns))
        for [score], *pair in zip(self.vectors("m matches.csv"), *vectors.values(), strict=True):
            self.assertAlmostEqual(score, dot(*pair), 4)
        self.assertNotIn(b"item_tower", (self.dir / "user.safetensors").read_bytes())
        self.refused("evaluate user.safetensors matches.csv", code=2, says=["whole model"])
        self.refused("predict user.safetensors items.csv --tower item", code=2, says=["no item"])

    def test_towers_may_share_a_table(self):
        members = [{"type": "identity", "key": key, "num_buckets": 30} for key in ("user", "item")]
        columns = json.dumps([{"type": "shared_embedding", "of": members, "dimension": 4}])
        job = "matches.csv --user-columns user --item-columns item --steps 3 --dnn-columns"
        self.train("m", job, [columns])
        self.lockstep("recommend m users.csv --items items.csv --output top.csv")
        for row in self.predict("m top.csv --keep score"):
            self.assertAlmostEqual(float(row["score"]), float(row["prediction"]), 4)

    def test_onnx_runtime_agrees(self):
        pypi.require(self)
        self.train("m", BRIEF)
        self.write("one.csv", [[4, 24.5, 3, "t0|v", 4.5]], HEADER[:5])
        wanted = {}
        for name, option in (("user", "--tower user"), ("item", "--tower item"), ("whole", "")):
            self.lockstep(f"export m --output {name}.onnx", option)
            wanted[name] = self.vectors("m one.csv", option)[0]
        cells = {"user": ["4"], "age": [24.5], "item": ["3"], "tags": ["t0", "v"], "price": [4.5]}
        results = pypi.run(self, RUN_ONNX, json.dumps(cells))
        self.assertEqual(results["user"][0], ["age", "user"])
        for name, (_, values) in results.items():
            self.assertLess(math.dist(values, wanted[name]), 1e-4, name)


class Serving(ServingCase):
    def test_a_tower_and_the_whole_model_give_what_predict_does(self):
        rows = as_objects([row[:5] for row in write_matches(self)], HEADER)
        self.train("m", BRIEF)
        for tower, columns in (("--tower user", HEADER[:2]), ("", HEADER[:5])):
            self.lockstep("export m --output model.safetensors", tower)
            instances = [{name: row[name] for name in columns} for row in rows]
            reply = self.serve("model.safetensors").ask(PREDICT, {"instances": instances})
            wanted = self.predict("m matches.csv", tower)
            for got, row in zip(reply["predictions"], wanted, strict=True):
                self.assertEqual([*map(single, got["predictions"])], [*map(single, row.values())])


class Recommending(TowerCase):
    def setUp(self):
        super().setUp()
        self.train("m", BRIEF)

    def test_the_search_is_exact_and_ties_go_to_the_earlier_item(self):
        items = [[item, "t1", 1 + item * 37 % 101 / 16] for item in range(601, 0, -1)]
        self.write("items.csv", items, HEADER[2:5])
        self.write("users.csv", [[n, 20 + n / 16] for n in range(520)], HEADER[:2])
        job = "recommend m users.csv --items items.csv --top 13"
        text = self.lockstep(job, "--threads 1").stdout
        self.assertEqual(text.partition("\n")[0], "user,age,rank,item,tags,price,score")
        self.assertEqual(
            self.lockstep(job, "--threads 3", env={"LOCKSTEP_ISA": "scalar"}).stdout, text
        )
        rows, users = read_csv(text), self.vectors("m users.csv --tower user")
        vectors = self.vectors("m items.csv --tower item")
        self.assertEqual([int(row["rank"]) for row in rows], [*range(1, 14)] * 520)
        for user in range(0, 520, 37):
            order = sorted(range(601), key=lambda i, user=user: -dot(users[user], vectors[i]))
            found = [int(row["item"]) for row in rows[13 * user : 13 * user + 13]]
            self.assertEqual(found, [items[i][0] for i in order[:13]])

    def test_repeats_and_what_was_seen_are_left_out(self):
        everything = self.picks("m users.csv --items items.csv --top 1000")
        self.assertEqual({len(items) for items in everything.values()}, {24})
        self.write("seen.csv", [[f"{row[2]}.0", row[0]] for row in self.rows], ["item", "user"])
        seen, known = {(row[0], row[2]) for row in self.rows}, {row[2] for row in self.rows}
        found = self.picks("m matches.csv --items matches.csv --exclude seen.csv --top 5")
        self.assertEqual(list(found), list(dict.fromkeys(str(row[0]) for row in self.rows)))
        for user, items in found.items():
            left = [i for i in everything[user] if i in known and (int(user), i) not in seen]
            self.assertEqual(items, left[:5])

    def test_kept_columns_are_safe_for_spreadsheets_and_no_input_is_replaced(self):
        header = [*HEADER[2:5], "score"]
        self.write("items.csv", [[*describe_item(1), '=1+1,"a"']], header)
        self.write("users.csv", [["@new", "", "x"]], ["user", "age", "mail"])
        job = "m users.csv --items items.csv --keep score,mail"
        [row] = self.recommend(job)
        self.assertEqual([row["user"], row["mail"]], ["'@new", "x"])
        self.assertEqual(row["item_score"], '\'=1+1,"a"')
        self.assertTrue(math.isfinite(float(row["score"])))
        self.assertEqual(self.recommend(job, "--raw")[0]["user"], "@new")
        for _ in range(2):
            self.assertEqual(self.report("recommend", job, "--output top.csv")["guarded_cells"], 2)
        self.refused("recommend", job, "--output items.csv", code=2, says=["an input"])
        self.refused("recommend", job, "--exclude users.csv", code=1, says=["'item'"])
        self.refused("recommend m users.csv", code=2, says=["--items"])


if __name__ == "__main__":
    main()
