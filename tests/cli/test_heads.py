"""Each task's predictions and metrics, against formulas worked out here from its logits."""

import json
import math
import random
from statistics import fmean

from harness import Case, main

HEADER = ["u", "v", "w", "count", "share", "point", "topics", "size", "sign"]
LABELS = HEADER[3:]
TOPICS = ["big", "odd", "up"]


def make_rows(count=400):
    draw = random.Random(5)
    rows = []
    for _ in range(count):
        u, v = round(draw.gauss(0, 1), 3), round(draw.gauss(0, 1), 3)
        events = sum(draw.random() < min(1, math.exp(u) / 20) for _ in range(100))
        topics = "|".join(t for t, has in zip(TOPICS, [u > 1, v < 0, u > v], strict=True) if has)
        size = "small" if u < -0.5 else "medium" if u < 0.5 else "large"
        labels = [events, round(sigmoid(u - v), 3), f"{u + v:.3f}|{u - v:.3f}", topics, size]
        rows.append([u, v, draw.choice([0, 1, 2.5]), *labels, "plus" if u > v else "minus"])
    return rows


def sigmoid(z):
    return 1 / (1 + math.exp(-z))


def cross_entropy(z, y):
    return max(z, 0) - z * y + math.log1p(math.exp(-abs(z)))


class Heads(Case):
    def setUp(self):
        super().setUp()
        rows = make_rows()
        self.write("rows.csv", rows, HEADER)
        self.rows = [dict(zip(HEADER, row, strict=True)) for row in rows]

    def job(self, *labels):
        others = ",".join(label for label in LABELS if label not in labels)
        return f"rows.csv --weight w --hidden-units 16 --dropout 0 --ignore {others}"

    def fit(self, label, *options):
        job = self.job(label), "--steps 400 --learning-rate 0.01 --eval rows.csv --label", label
        metrics = self.train("m", *job, *options)["eval"]
        answers = self.predict("m rows.csv --logits")
        for row, answer in zip(self.rows, answers, strict=True):
            row |= {k: v if k == "prediction" else float(v) for k, v in answer.items()}
        return metrics

    def assert_mean(self, got, term):
        wanted = fmean(map(term, self.rows), [row["w"] for row in self.rows])
        self.assertAlmostEqual(got, wanted, delta=2e-5 * (1 + abs(wanted)))

    def test_poisson(self):
        def loss(row):
            z, y = row["logit"], row["count"]
            stirling = y * math.log(y) - y + math.log(2 * math.pi * y) / 2 if y > 1 else 0
            return math.exp(z) - y * z + stirling

        metrics = self.fit("count", "--task poisson --compat tensorflow --optimizer adam")
        self.assert_mean(metrics["loss"], loss)
        self.assert_mean(metrics["prediction/mean"], lambda row: math.exp(row["logit"]))
        self.assert_mean(metrics["label/mean"], lambda row: row["count"])
        self.assertLess(metrics["loss"], 2.6)

    def test_poisson_starts_near_the_mean_count(self):
        job = self.job("count"), "--label count --task poisson --steps 1 --eval rows.csv"
        metrics = self.train("m", *job)["eval"]
        self.assertAlmostEqual(metrics["prediction/mean"] / metrics["label/mean"], 1, delta=0.5)

    def test_logistic_regression(self):
        metrics = self.fit("share", "--task logistic")
        self.assert_mean(metrics["loss"], lambda row: cross_entropy(row["logit"], row["share"]))
        self.assert_mean(metrics["mae"], lambda row: abs(sigmoid(row["logit"]) - row["share"]))
        self.assertLess(metrics["rmse"], 0.02)

    def test_regression_on_several_numbers(self):
        def loss(row):
            wanted = map(float, row["point"].split("|"))
            return fmean((row[f"prediction_{i}"] - y) ** 2 for i, y in enumerate(wanted))

        metrics = self.fit("point", "--label-dimension 2")
        self.assert_mean(metrics["loss"], loss)
        self.assertLess(metrics["rmse"], 0.1)

    def test_several_labels_a_row(self):
        def over_topics(term):
            return lambda row: fmean(term(row, t, t in row["topics"].split("|")) for t in TOPICS)

        metrics = self.fit("topics", "--task multilabel --thresholds 0.9")
        self.assert_mean(
            metrics["loss"], over_topics(lambda row, t, y: cross_entropy(row[f"logit_{t}"], y))
        )
        self.assert_mean(
            metrics["accuracy/positive_threshold_0.9"],
            over_topics(lambda row, t, y: (row[f"probability_{t}"] > 0.9) == y),
        )
        self.assertGreater(metrics["auc"], 0.99)
        for row in self.rows:
            self.assertEqual(
                row["prediction"], "|".join(t for t in TOPICS if row[f"logit_{t}"] > 0)
            )

    def test_thresholds(self):
        metrics = self.fit("sign", "--thresholds 0.01,1")
        called = [row for row in self.rows if row["probability_plus"] > 0.01]
        precision = fmean([row["sign"] == "plus" for row in called], [row["w"] for row in called])
        self.assertLess(precision, metrics["precision"])
        self.assertAlmostEqual(metrics["precision/positive_threshold_0.01"], precision)
        self.assertEqual(metrics["recall/positive_threshold_1"], 0)

    def test_several_heads(self):
        heads = [
            {"label": "size"},
            {"label": "topics", "task": "multilabel", "name": "about"},
            {"label": "count", "task": "poisson", "weight": "w"},
            {"label": "sign", "positive_class": "minus"},
        ]
        job = self.job("size", "topics", "count", "sign").replace("--weight w", "")
        job = job, ["--heads", json.dumps(heads)], "--head-weights 1,2,0.5,0 --learning-rate 0.01"
        metrics = self.train("m", *job, "--steps 300 --eval rows.csv")["eval"]
        total = metrics["loss/size"] + 2 * metrics["loss/about"] + 0.5 * metrics["loss/count"]
        self.assertAlmostEqual(metrics["loss"], total)
        self.assertGreater(min(metrics["accuracy/size"], metrics["auc/about"]), 0.93)
        self.assertGreater(metrics["loss/sign"], 0.3, "a head that counts for nothing has learned")

        answers = self.predict("m rows.csv")
        for row, answer in zip(self.rows, answers, strict=True):
            row |= answer
        self.assert_mean(metrics["prediction/mean/count"], lambda r: float(r["prediction/count"]))
        right = fmean(row["prediction/size"] == row["size"] for row in self.rows)
        self.assertAlmostEqual(metrics["accuracy/size"], right)
        self.assertEqual(list(answers[0])[-2:], ["probability_plus/sign", "probability_minus/sign"])

        self.train("parts", *job, "--steps 37 --replicas 3")
        self.lockstep("launch --workers 2 -- train --model-dir parts --steps 300", *job)
        self.assert_same_checkpoint("m", "parts")

    def test_the_sum_of_the_losses_takes_longer_steps(self):
        job = self.job("sign"), "--label sign --optimizer sgd --batch-size 8 --steps 5"
        summed = self.train("sum", *job, "--loss-reduction sum --learning-rate 0.0625")
        mean = self.train("mean", *job, "--learning-rate 0.5")
        self.assertEqual(summed["weights_digest"], mean["weights_digest"])

    def test_mistakes(self):
        def heads(*each):
            return ["--heads", json.dumps(each)]

        cases = [
            ("--label u --task poisson", 1, ["line ", "column 'u'", "0 or more"]),
            ("--label count --task logistic", 1, ["line ", "from 0 to 1"]),
            ("--label point --label-dimension 3", 1, ["3 values a row, not 2"]),
            ("--label topics --task multilabel --label-vocabulary big,up", 1, ["'odd' is not"]),
            ("--label size --thresholds 0.5", 2, ["--thresholds is for a binary"]),
            ("--label size --head-weights 1", 2, ["--head-weights lists 1"]),
            (heads({"label": "size"}, {"lable": "sign"}), 2, ["head 2", "did you mean 'label'"]),
            (heads({"label": "size"}, {"label": "size"}), 2, ["two heads are named 'size'"]),
            (heads({"label": "size"}, {"label": "sign", "n_classes": 1}), 2, ["head 2", "from 2"]),
            ([*heads({"label": "u"}, {"label": "v"}), "--label", "w"], 2, ["inside each head"]),
        ]
        for options, code, says in cases:
            self.refused("train rows.csv --model-dir m --steps 1", options, code=code, says=says)


if __name__ == "__main__":
    main()
