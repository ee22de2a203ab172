"""--query, its metrics, and the pairwise and listwise losses."""

import json
import random

import numpy as np
import pypi
from harness import main

from cluster import ClusterCase

HEADER = ["user", "a", "b", "w", "y"]
NET = "--label y --query user --ignore w --hidden-units 8 --ensemble 1 --batch-size 32 --threads 1"
KEYS = ["group_auc", "ndcg_at_10", "recall_at_10", "queries", "ranked_queries"]

JUDGE = """
import numpy as np, pandas as pd
from sklearn import metrics as m

def judge(name):
    rows = pd.read_csv(f"{name}.csv", dtype={"user": str})
    scores = pd.read_csv(f"{name}-scores.csv")
    if name == "classes":
        rows["s"] = sum(k * scores[f"probability_{k}"] for k in range(4))
    else:
        rows["s"] = scores.iloc[:, -1]
    found = []
    for _, own in rows[rows.w > 0].groupby("user"):
        y, s = own.y.to_numpy(), own.s.to_numpy()
        above = y[:, None] > y
        auc = (np.sign(s[:, None] - s)[above].mean() + 1) / 2 if above.any() else np.nan
        if len(set(y)) == 2:
            auc = m.roc_auc_score(y == y.max(), s)
        ndcg = m.ndcg_score([y], [s], k=10) if len(y) > 1 else 1
        before, tied = (s[:, None] < s).sum(1), (s[:, None] == s).sum(1)
        recall = np.clip((10 - before) / tied, 0, 1)[y > 0].mean() if y.any() else np.nan
        found.append([auc, ndcg if y.any() else np.nan, recall, own.w.mean()])
    found = np.ma.masked_invalid(found)
    means = np.ma.average(found[:, :3], axis=0, weights=found[:, 3])
    return [*means, len(found), int(found[:, 0].count())]

print(json.dumps({name: judge(name) for name in sys.argv[1:]}))
"""


def make_rows(grades=2, users=40, seed=1):
    """Few distinct inputs, so scores tie. Ids have too many digits for a double."""
    draw, rows = random.Random(seed), []
    for user in range(users):
        ease = draw.gauss(0, 1)
        for _ in range(draw.choice([1, 2, 7, 15, 60])):
            a, b = draw.randrange(4), draw.randrange(2)
            y = min(max(round(a / 2 - b / 2 + ease + draw.gauss(0, 0.5)), 0), grades - 1)
            rows.append([10**18 + user if user else "", a, b, draw.randrange(4), y])
    draw.shuffle(rows)
    return rows


class Metrics(ClusterCase):
    def test_they_are_those_of_scikit_learn(self):
        pypi.require(self)
        tasks = {"binary": (2, ""), "classes": (4, ""), "grades": (4, "--task regression")}
        found = {}
        for name, (grades, task) in tasks.items():
            self.write(f"{name}.csv", make_rows(grades), HEADER)
            job = "--label y --weight w --ignore user --hidden-units 8 --ensemble 1 --steps 20"
            self.train(name, f"{name}.csv", job, task)
            self.lockstep(f"predict {name} {name}.csv --output {name}-scores.csv")
            found[name] = self.report(f"evaluate {name} {name}.csv --query user")
        for name, wanted in pypi.run(self, JUDGE, *tasks).items():
            np.testing.assert_allclose([found[name][key] for key in KEYS], wanted, rtol=1e-12)

    def test_order_threads_and_workers_change_no_bit(self):
        rows = make_rows(4, users=100)
        self.write("in.csv", rows, HEADER)
        self.write("back.csv", rows[::-1], HEADER)
        job = NET.replace("--ignore", "--weight")
        wanted = self.train("m in.csv --task regression --steps 20 --eval in.csv", job)["eval"]
        for command in [
            "evaluate m back.csv --threads 3 --memory 1M",
            "launch --workers 2 -- evaluate m back.csv",
        ]:
            found = self.report(command)
            self.assertEqual([found[key] for key in KEYS], [wanted[key] for key in KEYS])

    def test_which_cells_are_one_query(self):
        self.write("in.csv", make_rows(), HEADER)
        self.train("m in.csv --steps 5", NET)
        users = ["3", "3.0", "aB", "Ab", "", "NA"]
        self.write("few.csv", [[user, 1, 1, 1, i % 2] for i, user in enumerate(users)], HEADER)
        found = self.report("evaluate m few.csv")
        self.assertEqual((found["queries"], found["ranked_queries"]), (3, 1))

    def test_queries_that_rank_nothing(self):
        self.write("in.csv", [[f"u{i}", i % 5, 0, 1, i % 2] for i in range(80)], HEADER)
        found = self.train("m in.csv --steps 5 --eval in.csv", NET)["eval"]
        self.assertEqual([found[key] for key in KEYS], [0.5, 1, 1, 80, 0])
        self.assertIn("say nothing of the model", str(found["warnings"]))
        self.refused("train in.csv --loss pairwise", NET, code=1, says=["different labels"])

    def test_only_a_query_that_is_named_again_must_be_there(self):
        rows = make_rows()
        self.write("in.csv", rows, ["qid", *HEADER[1:]])
        self.write("bare.csv", [row[1:] for row in rows], HEADER[1:])
        self.train("m in.csv --steps 5 --loss listwise", NET.replace("user", "qid"))
        self.assertNotIn("group_auc", self.report("evaluate m bare.csv"))
        self.refused("evaluate m bare.csv --query qid", code=1, says=["qid"])
        self.lockstep("report m in.csv --output page.html")
        self.assertIn("NDCG at 10", (self.dir / "page.html").read_text())

    def test_queries_are_held_out_whole_unless_they_return(self):
        rows = [[f"u{i // 10}", i % 7, i % 3, 1, i % 7 // 4] for i in range(400)]
        for query, options, whole in [
            ("user", "", False),
            ("user", "--ignore user", True),
            ("search_id", "", True),
            ("search_id", "--categorical search_id", False),
        ]:
            self.write("in.csv", rows, [query, *HEADER[1:]])
            job = f"--label y --query {query} --validation 0.25 --steps 20 --overwrite"
            found = self.train("m in.csv --best-metric group_auc", job, options)["validation"]
            self.assertEqual(found["examples"] == 10 * found["queries"], whole, options)


def total_loss(kind, weights, x, y, w, users):
    """Of a linear model. The weights are its two slopes, its bias, and the factor's variable."""
    logits = x @ weights[:2] + weights[2]
    own = np.logaddexp(0, logits) - y * logits if y.max() == 1 else (logits - y) ** 2
    scores = logits * np.exp(4 * weights[3])
    for i in np.flatnonzero(users != ""):
        rivals = w * (users == users[i])
        leads = rivals / rivals.sum() * np.maximum(y[i] - y, 0)
        if kind == "pairwise":
            own[i] += 4 * leads @ np.logaddexp(0, scores - scores[i])
        else:
            own[i] += 4 * leads.sum() * (np.log(rivals @ np.exp(scores)) - scores[i])
    return (w * own).mean()


class Losses(ClusterCase):
    def test_steps_follow_the_gradient_of_the_documented_loss(self):
        columns = '[{"type":"numeric","key":"a"},{"type":"numeric","key":"b"}]'
        for kind, grades in [("pairwise", 2), ("pairwise", 4), ("listwise", 2), ("listwise", 4)]:
            rows = [[*row[:3], row[3] + 1, row[4]] for row in make_rows(grades, users=8)]
            self.write("in.csv", rows, HEADER)
            job = "--label y --query user --weight w --compat tensorflow --weight-unit 1"
            steps = "--optimizer sgd --learning-rate 0.05 --steps 3 --batch-size 500 --overwrite"
            self.train("m in.csv --loss", kind, job, steps, "--linear-columns", [columns])
            users = np.array([str(row[0]) for row in rows])
            table = np.array([row[1:] for row in rows], float)
            data = table[:, :2], table[:, 3], table[:, 2], users
            weights = np.zeros(4)
            for _ in range(3):
                rises = [
                    total_loss(kind, weights + nudge, *data)
                    - total_loss(kind, weights - nudge, *data)
                    for nudge in 1e-6 * np.eye(4)
                ]
                weights -= 0.05 * np.array(rises) / 2e-6
            found = self.predict("m in.csv --logits")
            logits = [float(row["logit" if grades == 2 else "prediction"]) for row in found]
            np.testing.assert_allclose(logits, data[0] @ weights[:2] + weights[2], atol=1e-5)

    def test_same_bits_on_any_placement_and_after_a_resume(self):
        self.write("in.csv", make_rows(), HEADER)
        for options in ["--loss pairwise --folds 2", "--loss listwise --validation 0"]:
            job = f"in.csv {NET} {options}"
            wanted = self.train("whole", job, "--steps 50 --overwrite")["weights_digest"]
            self.train("parts", job, "--steps 13 --overwrite")
            self.train("parts", job, "--steps 31 --threads 3 --replicas 2 --memory 1M")
            found = self.report("launch --workers 2 -- train", job, "--model-dir parts --steps 50")
            self.assertEqual(found["weights_digest"], wanted)

    def test_an_evaluator_task_gives_the_metrics_of_evaluate(self):
        self.write("in.csv", make_rows(), HEADER)
        job = f"train in.csv {NET} --loss pairwise --steps 9 --eval in.csv --model-dir m --json"
        tasks = [self.task(task, job) for task in self.cluster(chief=1, evaluator=1)]
        report, _ = map(self.finish, tasks)
        self.assertGreater(json.loads(report)["eval"]["ranked_queries"], 0)
        self.assertEqual(json.loads(report)["eval"], self.report("evaluate m in.csv"))

    def test_predictions_keep_their_meaning(self):
        self.write("in.csv", make_rows(4, users=100), HEADER)
        job = "in.csv --eval in.csv --epochs 10 --learning-rate 0.02 --group user"
        plain = self.train("plain", job, NET, "--task regression")["eval"]
        found = self.train("m", job, NET, "--loss pairwise")["eval"]
        self.assertAlmostEqual(found["loss"], found["rmse"] ** 2)
        self.assertLess(found["rmse"], 1.02 * plain["rmse"])

    def test_a_fold_learns_nothing_from_the_rows_that_it_holds_out(self):
        draw = random.Random(1)
        rows = [[i // 20, f"r{i}", 0, 1, draw.randrange(2)] for i in range(400)]
        self.write("in.csv", rows, HEADER)
        columns = '[{"type":"hash","key":"a","num_buckets":100000}]'
        job = "in.csv --label y --query user --loss pairwise --folds 2 --epochs 3 --eval in.csv"
        report = self.train("m", job, "--holdout {} --linear-columns", [columns])
        self.assertGreater(report["eval"]["group_auc"], 0.9)
        self.assertLess(report["validation"]["group_auc"], 0.6)

    def test_bad_options(self):
        self.write("in.csv", make_rows(4), HEADER)
        for options, says in [
            ("--loss pairwise", "--query"),
            ("--query y", "both --label and --query"),
            ("--query usr", "user"),
            ("--best-metric ndcg_at_10", "needs --query"),
            ("--query user --loss listwise --task multiclass", "--task regression"),
            ("--query user --loss pairwise --batch-size 5000", "at most 4096"),
        ]:
            self.refused("train in.csv --label y", options, code=2, says=[says])


if __name__ == "__main__":
    main()
