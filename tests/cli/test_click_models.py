"""DCN-v2, DLRM and attention over a history, from the command."""

import json
import math
import random

from clicks import HEADER, HISTORIES, JOBS, LAYERS, make_clicks, write_clicks
from harness import main
from serving import PREDICT, ServingCase, logits_of

from cluster import ClusterCase

MODELS = ["dcn", "dlrm"]
BRIEF = "--steps 5 --threads 1"


def mixed_rows(count):
    draw = random.Random(2)
    words = ["red", "green", "blue", "cheap", "dear", "good", "bad", "old", "new"]
    for i in range(count):
        x = round(draw.gauss(0, 1), 3)
        yield {
            "x": x,
            "z": draw.choice(["", 1.5, 2, 7]),
            "shop": f"s{i % 7}",
            "city": f"c{i % 3}",
            "tags": "|".join(draw.sample("abcd", draw.randrange(4))),
            "note": " ".join(draw.choices(words, k=6)),
            "vector": "|".join(f"{draw.random():.3f}" for _ in range(3)),
            "day": f"2024-{1 + i % 12:02}-{1 + i % 27:02}",
            "y": int(x > 0),
            "level": "abc"[i % 3],
            "topics": "|".join(draw.sample("pqr", 2)),
            "amount": i % 11,
        }


class ClickCase(ClusterCase):
    def setUp(self):
        super().setUp()
        self.rows = write_clicks(self)

    def logits(self, model, data="clicks.csv"):
        rows = self.predict(model, data, "--logits")
        logits = [float(row[key]) for row in rows for key in row if key.startswith("logit")]
        self.assertTrue(logits and all(map(math.isfinite, logits)))
        return logits

    def write_dicts(self, name, rows, keys=None):
        keys = keys or list(rows[0])
        return self.write(name, [[row[key] for key in keys] for row in rows], keys)

    def assert_close(self, got, wanted):
        self.assertLess(max(abs(a - b) for a, b in zip(got, wanted, strict=True)), 1e-4)


class ClickModels(ClickCase):
    def test_any_mix_of_columns(self):
        rows = list(mixed_rows(90))
        mixes = ["x", "shop", "tags", "note", "vector", "x z", "shop city"]
        for i, mix in enumerate([*mixes, "x z shop city tags note vector day"]):
            self.write_dicts("mix.csv", rows, [*mix.split(), "y"])
            for model in MODELS:
                with self.subTest(model=model, columns=mix):
                    self.train(f"{model}{i}", f"mix.csv --label y --model {model}", BRIEF)
                    self.assertGreater(len(set(self.logits(f"{model}{i}", "mix.csv"))), 2)

    def test_every_task_at_once(self):
        self.write_dicts("mix.csv", list(mixed_rows(90)))
        heads = [{"label": "y"}, {"label": "level"}, {"label": "topics", "task": "multilabel"}]
        heads += [{"label": "amount", "task": "poisson"}, {"label": "x", "task": "regression"}]
        for model in MODELS:
            job = [f"mix.csv --model {model} --hidden-units 8 --heads", [json.dumps(heads)]]
            self.train(model, *job, BRIEF)
            self.assertEqual(len(self.logits(model, "mix.csv")), 90 * 9)

    def test_a_cross_layer_and_a_dot_product_learn_what_no_sum_can(self):
        pairs = [[f"a{i % 4}", f"b{i // 4 % 4}", int(i % 4 == i // 4 % 4)] for i in range(160)]
        self.write("pairs.csv", pairs, ["a", "b", "y"])
        job = "pairs.csv --label y --eval pairs.csv --steps 200 --learning-rate 0.03 --threads 1"
        for model in MODELS:
            report = self.train(model, job, f"--model {model} --hidden-units=")
            self.assertEqual(report["eval"]["accuracy"], 1)

    def test_folds_explanations_importance_report_and_export(self):
        for i, job in enumerate(JOBS):
            report = self.train(f"m{i}", "clicks.csv --folds 2 --epochs 2 --importance", job)
            self.assertEqual({each["column"] for each in report["importance"]}, set(HEADER[:-1]))
            logits = self.logits(f"m{i}")
            self.write_dicts("few.csv", self.rows[:6])
            sums = [
                sum(float(row[key]) for key in row if key.startswith(("baseline", "contribution")))
                for row in self.predict(f"m{i} few.csv --explain")
            ]
            self.assert_close(sums, logits[:6])
            self.lockstep(f"report m{i} few.csv --output page.html")
            self.assertIn("Predicting y", (self.dir / "page.html").read_text())
            self.lockstep(f"export m{i} --output model.safetensors")
            self.assertEqual(self.logits("model.safetensors"), logits)

    def test_the_same_bits_anywhere_and_from_the_resolved_job(self):
        for i, job in enumerate(JOBS):
            job = f"clicks.csv {job} --batch-size 50 --steps 7"
            wanted = self.train(f"m{i}", job, "--threads 1")["weights_digest"]
            runs = [f"{job} --threads 3 --replicas 2", f"{job} --strategy parameter-server"]
            runs.append(f"clicks.csv --config m{i}/job.json")
            for n, run in enumerate(runs):
                self.assertEqual(self.train(f"m{i}-{n}", run)["weights_digest"], wanted, run)

    def test_a_warm_start_finds_its_weights_among_new_columns_and_words(self):
        """What is new is missing from the rows that are scored, so the logits stay."""
        more = [
            row | {"brand": f"b{n % 3}", "kind": f"k{n % 4}"} for n, row in enumerate(self.rows)
        ]
        more += [row | {"item": -5, "seen": "-5|-7", "city": "a"} for row in more[:9]]
        self.write_dicts("more.csv", more)
        self.write_dicts("blank.csv", [row | {"brand": "", "kind": ""} for row in self.rows])
        for i, job in enumerate(JOBS):
            job = job.replace("--batch-norm", "")  # whose averages start again
            self.train(f"old{i}", "clicks.csv", job, BRIEF)
            self.train(f"new{i}", f"more.csv --warm-start old{i} --learning-rate 0", job, BRIEF)
            self.assert_close(self.logits(f"new{i}", "blank.csv"), self.logits(f"old{i}"))
            self.train(f"next{i}", f"more.csv --continue-from old{i} --learning-rate 0", BRIEF)
            self.assertEqual(len(self.logits(f"next{i}")), len(self.rows))

    def test_a_dcn_takes_over_from_a_dnn(self):
        self.train("dnn", "clicks.csv", LAYERS, HISTORIES, BRIEF)
        start = "--model dcn --warm-start dnn --learning-rate 0"
        self.train("dcn", "clicks.csv", LAYERS, HISTORIES, start, BRIEF)
        self.assert_close(self.logits("dcn"), self.logits("dnn"))

    def test_refusals(self):
        wide = [[*"ab"[i % 2] * 513, i % 2] for i in range(8)]
        self.write("wide.csv", wide, [*(f"c{i}" for i in range(513)), "y"])
        numbers = json.dumps([{"type": "numeric", "key": "age"}], separators=(",", ":"))
        for options, says in [
            ("--cross-layers 2", "no effect on --model dnn"),
            ("--model dcn --bottom-units 4", "no effect on --model dcn"),
            ("--model linear --history seen=item", "no effect on --model linear"),
            ("--history-length 4", "without --history"),
            ("--history sean=item", "'seen'"),
            ("--history seen=items", "'item'"),
            ("--history seen=y", "it is the label"),
            ("--history seen=item --ignore item", "--ignore names it"),
            ("--history seen=item --numeric item", "it is read as numbers"),
            ("--history seen=item,seen=city", "twice"),
            ("--history seen=seen", "twice"),
            (f"--history seen --dnn-columns {numbers}", "which no embedding reads"),
        ]:
            with self.subTest(options):
                self.refused("train clicks.csv --label y", options, code=2, says=[says])
        self.refused("train wide.csv --label y --model dlrm", code=2, says=["up to 512"])


class Histories(ClickCase):
    def test_attention_finds_what_a_mean_blurs(self):
        self.write("many.csv", make_clicks(3000, seed=2), HEADER)
        job = "many.csv --label y --eval clicks.csv --model dcn --hidden-units 16 --threads 1"
        job += " --epochs 8 --learning-rate 0.02 --ignore age,city,price,searched"
        attended = self.train("attended", job, "--history seen=item --history-length 5")["eval"]
        pooled = self.train("pooled", job, "--categorical item")["eval"]
        self.assertGreater(attended["accuracy"], 0.97)
        self.assertLess(attended["loss"], pooled["loss"] / 2)

    def test_a_history_counts_by_its_last_items_in_their_order(self):
        self.train("m", "clicks.csv", JOBS[0], BRIEF)
        cells = ["1|2|2|3|4", "9|" * 70_000 + "1|2|2|3|4", "[1, 2, 2, 3, 4]", "4|3|2|2|1", "", "99"]
        self.write_dicts("odd.csv", [self.rows[0] | {"seen": cell} for cell in cells])
        logits = self.logits("m", "odd.csv")
        self.assertEqual(logits[1:3], logits[:1] * 2)
        self.assertEqual(len(set(logits)), 4)

    def test_a_history_may_be_divided_in_any_usual_way(self):
        digests = set()
        for i, mark in enumerate("|;, "):
            rows = [row | {"seen": row["seen"].replace("|", mark)} for row in self.rows]
            job = [self.write_dicts("marks.csv", rows), LAYERS, "--history seen=item"]
            digests.add(self.train(f"m{i}", *job, BRIEF)["weights_digest"])
        self.assertEqual(len(digests), 1)

    def test_an_item_and_its_histories_share_one_table_of_the_items_words(self):
        self.write_dicts("old.csv", [row | {"item": row["item"] % 3} for row in self.rows])
        job = f"old.csv {LAYERS} --history seen=item,searched=item"
        for model, options in [("words", "--model wide-deep"), ("hashed", "--hash-buckets 99")]:
            self.train(model, job, options, BRIEF)
            columns = self.report("inspect", model)["dnn_columns"]
            (shared,) = (each for each in columns if each["type"] == "shared_embedding")
            self.assertEqual([ids["key"] for ids in shared["of"]], ["item", "searched", "seen"])
            sizes = {ids.get("num_buckets") or len(ids["vocabulary"]) for ids in shared["of"]}
            self.assertEqual(sizes, {3 if model == "words" else 99})

    def test_words_that_only_histories_have_are_no_drift_and_are_never_added(self):
        self.write_dicts("old.csv", [row | {"item": row["item"] % 15} for row in self.rows])
        job = f"{LAYERS} --history seen=item {BRIEF}"
        self.train("m", "old.csv", job)
        self.assertEqual(self.lockstep("evaluate m old.csv --quiet").stderr, "")
        self.write_dicts("odd.csv", [row | {"item": 1, "seen": "77|78"} for row in self.rows])
        self.assertIn("column 'seen'", self.lockstep("evaluate m odd.csv --quiet").stderr)
        self.write_dicts("new.csv", [row | {"item": row["item"] % 18} for row in self.rows])
        for start in ["continue-from", "warm-start"]:
            self.train(start, f"new.csv --{start} m", job)
            columns = self.report("inspect", start)["dnn_columns"]
            (shared,) = (each for each in columns if each["type"] == "shared_embedding")
            self.assertEqual({len(ids["vocabulary"]) for ids in shared["of"]}, {18})

    def test_a_history_that_does_not_fit_its_item_brings_a_warning(self):
        rows = [row | {"seen": row["seen"].replace("|", "^")} for row in self.rows]
        self.write_dicts("carets.csv", rows * 2)
        for options, says in [
            ("clicks.csv --history seen=item", r"\A\Z"),
            ("clicks.csv --history seen=city", "'seen'.* most of its ids"),
            ("carets.csv --history seen=item", "'seen'.* --list-separator"),
            ("clicks.csv --history item=seen", "'item'.* the list first"),
        ]:
            done = self.lockstep("train", options, LAYERS, BRIEF, "--overwrite --quiet")
            self.assertRegex(done.stderr, says)

    def test_workers_share_out_the_table(self):
        job = f"clicks.csv {LAYERS} --model dlrm {HISTORIES} --batch-size 50 --steps 4"
        self.train("alone", job)
        self.lockstep("launch --workers 2 -- train", job, "--model-dir spread --shard-tables")
        self.assert_same_checkpoint("spread", "alone")


class Served(ServingCase):
    def test_a_history_comes_as_a_list_of_any_length(self):
        rows = write_clicks(self)
        self.export("model.safetensors", "--model dcn", HISTORIES, data="clicks.csv")
        for row in rows:
            row["seen"] = [int(item) for item in row["seen"].split("|") if item]
            del row["y"]
        reply = self.serve("model.safetensors").ask(PREDICT, {"instances": rows})
        self.assertEqual(logits_of(reply), self.logits(data="clicks.csv"))


if __name__ == "__main__":
    main()
