"""Feature columns, and the linear and wide-and-deep models over them."""

import json
import math
import random

from harness import Case, main, make_rows
from variables import read_variables

WORDS = ["a", "b", "c", "d"]
HEADER = ["x", "tags", "amounts", "other", "pair", "y"]
INPUTS = {"tags": "string_list", "pair": "float_list"}
TAGS = {"type": "vocabulary", "key": "tags", "vocabulary": WORDS}
OTHER = TAGS | {"key": "other"}
WEIGHED = {"type": "weighted", "of": TAGS, "weight_feature_key": "amounts"}
PLAIN = "--label y --steps 20 --batch-size 16 --compat tensorflow"
INPUT_LAYER = "dnn/input_from_feature_columns/input_layer/"


def list_rows(count=60):
    draw = random.Random(3)
    rows = []
    for _ in range(count):
        tags = draw.choices([*WORDS, "unknown"], k=draw.randrange(4))
        amounts = [draw.choice([-1, 0, 0.5, 2]) for _ in tags]
        pair = f"{draw.randrange(9)}|{draw.randrange(3)}"
        cells = ["|".join(tags), "|".join(map(str, amounts)), draw.choice(WORDS), pair]
        rows.append([draw.randrange(5), *cells, int("a" in tags)])
    return rows


def flags(**settings):
    words = []
    for name, value in settings.items():
        words += ["--" + name.replace("_", "-"), json.dumps(value)]
    return words


def combine(table, tags, amounts, combiner, max_norm=math.inf):
    tags = tags.split("|") if tags else []
    weights = [float(each) for each in amounts.split("|")] if amounts else [1] * len(tags)
    pairs = [
        (table[WORDS.index(tag)], weight)
        for tag, weight in zip(tags, weights, strict=True)
        if tag in WORDS and (combiner == "sum" or weight > 0)
    ]
    divisor = {
        "sum": 1,
        "mean": sum(weight for _, weight in pairs),
        "sqrtn": math.hypot(*(weight for _, weight in pairs)),
    }[combiner]
    return [
        sum(row[i] * weight * min(1, max_norm / math.hypot(*row)) for row, weight in pairs)
        / (divisor or 1)
        for i in range(len(table[0]))
    ]


class Columns(Case):
    def setUp(self):
        super().setUp()
        self.rows = list_rows()
        self.write("rows.csv", self.rows, HEADER)

    def fit(self, model, *arguments, **settings):
        self.train(model, "rows.csv", PLAIN, *arguments, flags(inputs=INPUTS, **settings))
        return read_variables(self.newest(model))

    def assert_logits(self, model, logit_of):
        answers = self.predict(model, "rows.csv --logits")
        for row, answer in zip(self.rows, answers, strict=True):
            self.assertAlmostEqual(float(answer["logit"]), logit_of(*row[:-1]), delta=1e-5)

    def assert_inputs(self, model, variables, inputs_of):
        """For a DNN with no hidden layer."""
        kernel, [[bias]] = variables["dnn/logits/kernel"], variables["dnn/logits/bias"]
        self.assert_logits(
            model,
            lambda *row: bias + sum(x * w for x, [w] in zip(inputs_of(*row), kernel, strict=True)),
        )

    def test_embeddings_weigh_combine_and_clip(self):
        for combiner in ["sum", "mean", "sqrtn"]:
            column = {"type": "embedding", "of": WEIGHED, "dimension": 3, "max_norm": 0.6}
            columns = [column | {"combiner": combiner}]
            variables = self.fit(combiner, ["--hidden-units", ""], dnn_columns=columns)
            table = variables[INPUT_LAYER + "tags_weighted_by_amounts_embedding/embedding_weights"]
            self.assertGreater(max(math.hypot(*row) for row in table), 0.6)
            self.assert_inputs(
                combiner,
                variables,
                lambda x, tags, amounts, *_, t=table, c=combiner: combine(t, tags, amounts, c, 0.6),
            )

    def test_a_shared_table_serves_both_columns_and_learns(self):
        columns = [{"type": "shared_embedding", "of": [TAGS, OTHER], "dimension": 2}]
        variables = self.fit("m", ["--hidden-units", ""], dnn_columns=columns)
        table = variables["other_tags_shared_embedding"]
        self.assert_inputs(
            "m",
            variables,
            lambda x, tags, _, other, pair: (
                combine(table, other, "", "mean") + combine(table, tags, "", "mean")
            ),
        )
        slow = self.fit("slow", ["--hidden-units", ""], dnn_columns=columns, learning_rate=1e-9)
        self.assertNotEqual(slow["other_tags_shared_embedding"], table)

    def test_a_frozen_embedding_stays_as_it_is(self):
        def columns(**more):
            return [
                {"type": "embedding", "of": WEIGHED, "dimension": 3, **more},
                {"type": "shared_embedding", "of": [TAGS, OTHER], "dimension": 2, **more},
            ]

        def tables(model):
            variables = read_variables(self.newest(model))
            own = INPUT_LAYER + "tags_weighted_by_amounts_embedding/embedding_weights"
            return variables[own], variables["other_tags_shared_embedding"]

        self.fit("learned", dnn_columns=columns())
        job = ["rows.csv --label y --steps 9 --warm-start learned --hidden-units 4"]
        job += ["--warm-start-variables .*embedding.* --optimizer adamw"]
        job += [flags(inputs=INPUTS, dnn_columns=columns(trainable=False))]
        self.train("frozen", *job)
        self.train("on", "rows.csv --continue-from frozen --steps 9")
        self.lockstep("launch --workers 2 --ps 1 -- train --model-dir served", *job)
        for model in ["frozen", "on", "served"]:
            self.assertEqual(tables(model), tables("learned"), model)
        self.assertNotEqual(self.predict("on rows.csv"), self.predict("frozen rows.csv"))

    def test_numbers_take_their_default_and_then_their_normalizer(self):
        self.rows[0][0] = self.rows[1][0] = ""
        self.write("rows.csv", self.rows, HEADER)
        steps = [{"subtract": [4, 1]}, {"power": 3}, "abs", {"minimum": 9}, "sqrt", {"divide": 2}]
        edges = [math.log1p(1), math.log1p(2), math.log1p(4)]
        logged = {"key": "x", "default_value": 0, "normalizer": "log1p"}
        columns = [
            {"type": "numeric", "key": "pair", "shape": 2, "normalizer": steps},
            {"type": "numeric", "mean": 1, **logged},
            {"type": "bucketized", "boundaries": edges, **logged},
        ]
        variables = self.fit("m", ["--hidden-units", ""], dnn_columns=columns)

        def inputs(x, _tags, _amounts, _other, pair):
            x, pair = x or 0, zip(pair.split("|"), [4, 1], strict=True)
            return [
                *(math.sqrt(min(abs(int(v) - mean) ** 3, 9)) / 2 for v, mean in pair),
                math.log1p(x) - 1,
                *((x >= 1) + (x >= 2) + (x >= 4) == bucket for bucket in range(4)),
            ]

        self.assert_inputs("m", variables, inputs)

    def test_the_linear_model_adds_a_term_for_each_column(self):
        columns = [
            {"type": "numeric", "key": "pair", "shape": [2]},
            {"type": "bucketized", "key": "x", "boundaries": [1, 3]},
            WEIGHED,
            {"type": "indicator", "of": WEIGHED},
        ]
        variables = self.fit("m", "--sparse-combiner sqrtn", linear_columns=columns)
        self.assertEqual(self.report("inspect m")["model"], "linear")

        def weights(name):
            return variables[f"linear/linear_model/{name}/weights"]

        def logit(x, tags, amounts, _, pair):
            return (
                variables["linear/linear_model/bias_weights"][0][0]
                + sum(float(v) * w for v, [w] in zip(pair.split("|"), weights("pair"), strict=True))
                + weights("x_bucketized")[(x >= 1) + (x >= 3)][0]
                + combine(weights("tags_weighted_by_amounts"), tags, amounts, "sqrtn")[0]
                + combine(weights("tags_weighted_by_amounts_indicator"), tags, amounts, "sum")[0]
            )

        self.assert_logits("m", logit)

    def test_every_column_gives_the_same_bits_anywhere(self):
        cross = {"type": "crossed", "keys": ["tags", "other"], "num_buckets": 31}
        hashed = {"type": "hash", "key": "x", "dtype": "int64", "num_buckets": 7}
        deep = [
            {"type": "embedding", "of": WEIGHED, "dimension": 3, "max_norm": 0.6},
            {"type": "embedding", "of": cross, "dimension": 5, "combiner": "sqrtn"},
            {"type": "shared_embedding", "of": [TAGS, OTHER], "dimension": 2},
        ]
        job = flags(inputs=INPUTS, dnn_columns=deep, linear_columns=[cross, hashed, WEIGHED])
        job += [
            "rows.csv",
            "--label",
            "y",
            "--steps",
            "9",
            "--batch-size",
            "25",
            "--hidden-units",
            "5",
        ]
        self.train("one", job, "--threads 1", env={"LOCKSTEP_ISA": "scalar"})
        self.train("many", job, "--threads 3 --replicas 5")
        self.lockstep("launch --workers 3 -- train --model-dir workers", job)
        self.assert_same_checkpoint("one", "many")
        self.assert_same_checkpoint("one", "workers")
        # Alone, a row's lists are padded less.
        alone = self.predict("one", self.write("first.csv", self.rows[4:5], HEADER))
        self.assertEqual(alone, self.predict("one rows.csv")[4:5])

    def test_a_vocabulary_file_is_kept_in_the_model(self):
        (self.dir / "words.txt").write_text("a\r\nb\nc\nd\ne")
        column = {"type": "vocabulary", "key": "tags", "vocabulary_file": "words.txt"}
        from_file = self.fit("m", linear_columns=[column | {"vocabulary_size": 4}])
        self.assertEqual(from_file, self.fit("listed", linear_columns=[TAGS]))
        job = ["train rows.csv --model-dir bad", PLAIN]
        too_long = flags(linear_columns=[column | {"vocabulary_size": 9}])
        self.refused(*job, too_long, code=2, says=["words.txt has 5 lines"])
        (self.dir / "words.txt").unlink()
        self.refused(*job, flags(linear_columns=[column]), code=1, says=["column 1", "words.txt"])
        self.assertEqual(self.predict("m rows.csv"), self.predict("listed rows.csv"))

    def test_words_are_written_as_cells_are_read(self):
        spaced = TAGS | {"vocabulary": [f" {word}" for word in WORDS]}
        self.assertEqual(
            self.fit("a", linear_columns=[spaced]), self.fit("b", linear_columns=[TAGS])
        )
        padded = {"type": "vocabulary", "key": "x", "dtype": "int64", "vocabulary": ["01", "+2"]}
        plain = padded | {"vocabulary": [1, 2]}
        self.assertEqual(
            self.fit("c", linear_columns=[padded]), self.fit("d", linear_columns=[plain])
        )

    def test_a_separator_finds_the_lists(self):
        job = "rows.csv --label y --ignore amounts,pair --list-separator |"
        types = {each["name"]: each["type"] for each in self.report("inspect", job)["columns"]}
        self.assertEqual((types["tags"], types["other"]), ("list", "categorical"))
        report = self.train("m", job, "--model linear --steps 300 --eval rows.csv")
        self.assertEqual(report["eval"]["auc"], 1)

    def test_each_model_learns_with_no_columns_given(self):
        self.write("made.csv", make_rows(1500))
        for model in ["linear", "wide-deep"]:
            report = self.train(model, "made.csv --label y --eval made.csv --model", model)
            self.assertGreater(report["eval"]["accuracy"], 0.88)
            self.assertIn("Linear columns:", self.lockstep("inspect", model).stdout)

    def test_mistakes_in_the_rows_are_placed(self):
        job = ["train bad.csv --model-dir m", PLAIN]
        integers = {"type": "hash", "key": "other", "dtype": "int64", "num_buckets": 3}
        logged = {"type": "numeric", "key": "x", "normalizer": "log"}
        cases = [
            ([1, "a|b", "1", "7", "1|2", 0], WEIGHED, ["column 'amounts'", "one weight for each"]),
            ([1, "a", "1|2", "7", "1|2", 0], WEIGHED, ["column 'amounts'", "has 1 here"]),
            ([1, "a", "1", "7.5", "1|2", 0], integers, ["column 'other'", "'7.5' is not a whole"]),
            ([1, "a", "1", "7", "1", 0], {"type": "numeric", "key": "pair", "shape": 2}, ["pair"]),
            ([0, "a", "1", "7", "1|2", 0], logged, ["column 'x'", "no finite number for 0"]),
        ]
        for row, column, says in cases:
            self.write("bad.csv", [[1, "a", "1", "7", "1|2", 1], row], HEADER)
            options = flags(inputs=INPUTS, linear_columns=[column])
            self.refused(*job, options, code=1, says=["bad.csv, line 3", *says])

    def test_mistakes_in_the_columns_are_named(self):
        def cross(*keys):
            return [{"type": "crossed", "keys": keys, "num_buckets": 5}]

        def normalized(steps):
            return flags(dnn_columns=[{"type": "numeric", "key": "x", "normalizer": steps}])

        hashed = {"type": "hash", "key": "other", "num_buckets": 3}
        shared = {"type": "shared_embedding", "of": [TAGS, hashed], "dimension": 2}
        cases = [
            (normalized("log1"), "did you mean 'log"),
            (normalized(["add"]), "write {add: NUMBER}"),
            (normalized({"add": [1, 2]}), "for each value of the column's 'shape'"),
            (normalized({"log": 2}), "log takes no number"),
            (normalized([2]), "must list steps"),
            (flags(linear_columns=cross("tags")), "from 2 to 64"),
            (flags(linear_columns=cross("tags", hashed)), "give the name of its key"),
            (flags(linear_columns=cross("tags", "x"), inputs={"x": "float"}), "holds floats"),
            (flags(dnn_columns=[shared]), "'tags' and 'other' share a table"),
            (flags(linear_columns=[TAGS], inputs={"tag": "string_list"}), "did you mean 'tags'"),
            (
                flags(linear_columns=[TAGS | {"dtype": "int64"}]),
                "'a' in 'vocabulary' is not a whole",
            ),
            (flags(inputs={"x": "flaot"}), "did you mean 'float'"),
            (flags(linear_columns=[TAGS], hidden_units=3), "no effect on --model linear"),
            ([*flags(linear_columns=[TAGS]), "--model", "wide-deep"], "takes both"),
        ]
        for options, text in cases:
            self.refused("train rows.csv --model-dir m", PLAIN, options, code=2, says=[text])

    def test_importance_ranks_the_columns(self):
        self.write("made.csv", make_rows(600))
        self.train("m", "made.csv --label y --hidden-units 16 --steps 400")
        report = self.report("evaluate m made.csv --importance")
        rises = {each["column"]: each["loss_increase"] for each in report["importance"]}
        self.assertEqual(set(list(rises)[:2]), {"x1", "x2"})
        self.assertEqual(list(rises)[2:], ["colour", "shop", "x3"])
        self.assertLess(abs(rises["x3"]), 0.02 * rises["x1"])
        shared = self.lockstep("launch --workers 2 -- evaluate m made.csv --importance --json")
        self.assertEqual(json.loads(shared.stdout), report)
        self.assertRegex(self.lockstep("evaluate m made.csv --importance").stdout, r"x1 +\S+ #+")

    def test_weights_are_shuffled_with_their_ids(self):
        self.fit("m", linear_columns=[WEIGHED])
        [only] = self.report("evaluate m rows.csv --importance")["importance"]
        self.assertEqual(only["column"], "tags")


if __name__ == "__main__":
    main()
