"""ONNX Runtime, given raw values, agrees with `predict`."""

import csv
import gzip
import json
import os
import random
import re
from pathlib import Path

import clicks
import pypi
from harness import BUILD, HEADER, ROOT, Case, main, make_rows

RUN = """
    import numpy as np, onnx, onnxruntime
    onnx.checker.check_model(sys.argv[1], full_check=True)
    session = onnxruntime.InferenceSession(sys.argv[1])
    cells = json.load(open("cells.json"))
    kinds = {
        "tensor(string)": (str, "", object),
        "tensor(int64)": (int, -1, np.int64),
        "tensor(float)": (float, np.nan, np.float32),
        "tensor(double)": (float, np.nan, np.float64),
    }

    def feed(port, rows):
        parse, blank, dtype = kinds[port.type]
        lists = [cell.split("|") for cell in cells[port.name][rows]]
        width = port.shape[1] if isinstance(port.shape[1], int) else max(map(len, lists))
        padded = [items + [""] * (width - len(items)) for items in lists]
        return np.array([[parse(x) if x else blank for x in items] for items in padded], dtype)

    def run(rows):
        results = session.run(None, {port.name: feed(port, rows) for port in session.get_inputs()})
        return {port.name: x.tolist() for port, x in zip(session.get_outputs(), results)}

    model = onnx.load(sys.argv[1])
    docs = {port.name: port.doc_string for port in model.graph.input} | {"": model.doc_string}
    print(json.dumps([run(slice(None)), run(slice(1)), docs]))
"""


def documented_functions(*wanted):
    """The manual's own code for computing ids."""
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/export.md").read_text(), re.DOTALL
    )
    names = {}
    exec(next(block for block in blocks if "def fingerprint" in block), names)
    return [names[name] for name in wanted]


def every_kind_of_row(count, seed):
    draw = random.Random(seed)

    def maybe(value):
        return draw.choice(["", "-999"]) if draw.random() < 0.15 else value

    def several(choices):
        return [draw.choice(choices) for _ in range(draw.randrange(5))]

    rows = []
    for _ in range(count):
        tags, x = several("abcdez"), round(draw.gauss(0, 1), 3)
        row = {
            "x": maybe(x),
            "big": maybe(round(1e9 + 40 * draw.gauss(0, 1), 2)),
            "pair": "|".join(str(draw.randrange(9)) for _ in range(draw.randrange(1, 3))),
            "age": maybe(draw.choice([10, 25, 25.5, 40, 70])),
            "plan": maybe(draw.randrange(-2, 7)),
            "slots": "|".join(several("01237")),
            "colour": maybe(draw.choice(["red", "green", "blü", "odd", "other"])),
            "classes": maybe(draw.choice(["1", "2", "2.5", "NA"])),
            "code": maybe(draw.choice([3, 5, 8, 2**60 + 1, 2**60, -1])),
            "size": maybe(draw.randrange(5)),
            "tags": "|".join(tags),
            "counts": "|".join(str(draw.choice([-1, 0, 0.5, 2])) for _ in tags),
            "city": draw.choice(["Oslo", "Lima", "Pune", "Kyiv", ""]),
            "user": draw.randrange(1000),
            "yes": "yes" if x > 0 else "no",
            "level": "low" if x < -0.5 else "mid" if x < 0.5 else "high",
            "topics": "|".join(sorted(set(several("pqr")))),
            "price": f"{100 + 10 * x:.2f}|{80 - 5 * x:.2f}",
            "visits": draw.randrange(4),
            "share": round(draw.random(), 2),
        }
        rows.append({key: str(value) for key, value in row.items()})
    return rows


def every_kind_of_column():
    def column(kind, key, **more):
        return {"type": kind, "key": key, **more}

    def embedding(name, of, **more):
        return {"type": "embedding", "name": name, "of": of, "dimension": 3, **more}

    def indicator(name, of):
        return {"type": "indicator", "name": name, "of": of}

    def weighted(of):
        return {"type": "weighted", "of": of, "weight_feature_key": "counts"}

    colours = ["red", "green", "blü"]
    age = column("bucketized", "age", boundaries=[25, 40, 60])
    colour = column("vocabulary", "colour", vocabulary=colours)
    tags = column("vocabulary", "tags", vocabulary=list("abcde"), separator="|")
    hashed_tags = column("hash", "tags", num_buckets=7, separator="|")
    slots = column("identity", "slots", num_buckets=4, default_value=1, separator="|")
    plan = column("identity", "plan", num_buckets=4, default_value=0)
    bends = ["abs", {"maximum": 0.1}, "sqrt", {"power": 3}, "log", "floor", {"add": 1}, "sigmoid"]
    deep = [
        column("numeric", "x", default_value=0.25, clip=1.5, missing_flag=True),
        column("numeric", "big", mean=1e9, deviation=40, default_value=1e9),
        column("numeric", "pair", shape=2, separator="|", default_value=4, missing_flag=True),
        column("numeric", "classes", default_value=0),
        column("numeric", "size", default_value=0),
        column("bucketized", "pair", shape=2, separator="|", boundaries=[2, 5]),
        age,
        age | {"name": "filled", "default_value": 0},
        age | {"name": "logged", "normalizer": [{"minimum": 50}, "log1p", {"multiply": 10}]},
        column("numeric", "age", default_value=0, normalizer="log1p", mean=3, missing_flag=True),
        column("numeric", "x", name="bent", default_value=1, normalizer=bends),
        column("numeric", "pair", name="scaled", shape=2, separator="|", default_value=4)
        | {"normalizer": [{"subtract": [4, 2]}, {"divide": [3, 5]}, "tanh", "exp"]},
        embedding("frozen", colour, trainable=False),
        indicator("i1", column("vocabulary", "classes", vocabulary=["1", "NA"])),
        indicator("i2", column("vocabulary", "size", vocabulary=[1, 3], default_value=1)),
        indicator("i3", column("identity", "plan", num_buckets=3)),
        indicator("i4", tags),
        indicator("i5", weighted(tags)),
        embedding("e1", colour | {"num_oov_buckets": 1}, max_norm=0.3),
        embedding("e2", column("vocabulary", "code", vocabulary=[5, 2**60 + 1], num_oov_buckets=1)),
        embedding("e3", column("hash", "city", num_buckets=5)),
        embedding("e4", weighted(hashed_tags)),
        embedding("e5", slots, max_norm=0.5),
        {"type": "shared_embedding", "dimension": 2, "of": [slots, plan]},
    ]
    for combiner in ("sum", "mean", "sqrtn"):
        deep.append(embedding(f"plain_{combiner}", tags, combiner=combiner))
        deep.append(embedding(f"cut_{combiner}", weighted(tags), combiner=combiner, max_norm=0.6))
    wide = [
        column("numeric", "x", default_value=0),
        age,
        colour,
        weighted(tags),
        column("vocabulary", "colour", name="buckets", vocabulary=colours, num_oov_buckets=3),
        {"type": "crossed", "keys": [age, "city"], "num_buckets": 31},
        {"type": "crossed", "keys": ["user", tags], "num_buckets": 17, "hash_key": 5},
    ]
    return ["--dnn-columns", json.dumps(deep), "--linear-columns", json.dumps(wide)]


def ids_for(row):
    """For the inputs that take ids, by the formulas of the manual."""
    fingerprint, cross = documented_functions("fingerprint", "cross")
    tags, colours = row["tags"].split("|") if row["tags"] else [], ["red", "green", "blü"]
    age = 3 if row["age"] in ("", "-999") else sum(float(row["age"]) >= b for b in (25, 40, 60))
    colour = [] if row["colour"] in ("", "-999") else [row["colour"]]
    ids = {
        "city_ids": [fingerprint(row["city"]) % 5] if row["city"] else [],
        "tags_ids": [fingerprint(tag) % 7 for tag in tags],
        "colour_ids": [
            colours.index(each) if each in colours else 3 + fingerprint(each) % 3 for each in colour
        ],
        "age_bucketized_X_city_ids": [
            each % 31 for each in cross([[age], [fingerprint(row["city"])]], 0xDECAFCAFFE)
        ],
        "tags_X_user_ids": [
            each % 17 for each in cross([["abcde".find(t) for t in tags], [int(row["user"])]], 5)
        ],
    }
    return {name: "|".join(map(str, values)) for name, values in ids.items()}


class Onnx(Case):
    def setUp(self):
        super().setUp()
        pypi.require(self)

    def run_onnx(self, name, rows):
        """Gives the outputs and the doc strings, once the first row has also been run alone."""
        cells = {key: [str(row[key]) for row in rows] for key in rows[0]}
        (self.dir / "cells.json").write_text(json.dumps(cells))
        outputs, first, docs = pypi.run(self, RUN, name)
        for key in outputs:
            if key.startswith("logits"):
                self.assert_close(first[key], outputs[key][:1], key)
        return outputs, docs

    def assert_close(self, got, wanted, what):
        self.assertTrue(wanted and wanted[0], what)
        for number, (ours, theirs) in enumerate(zip(wanted, got, strict=True)):
            for a, b in zip(map(float, ours), theirs, strict=True):
                self.assertLessEqual(abs(a - b), 1e-5 * max(1, abs(a)), f"{what}, row {number}")

    def assert_head_agrees(self, outputs, predicted, head=""):
        def columns(stem):
            keys = [key for key in predicted[0] if key.startswith(stem) and key.endswith(head)]
            return [[row[key] for key in keys] for row in predicted]

        self.assert_close(outputs["logits" + head], columns("logit"), "logits" + head)
        if "predictions" + head in outputs:
            self.assert_close(outputs["predictions" + head], columns("prediction"), head)
            return
        names = outputs["all_classes" + head][-1]
        wanted = [[row[f"probability_{name}{head}"] for name in names] for row in predicted]
        self.assertEqual(wanted, columns("probability_"))
        self.assert_close(outputs["probabilities" + head], wanted, "probabilities" + head)
        classes = [["|".join(filter(None, row))] for row in outputs["classes" + head]]
        self.assertEqual(classes, columns("prediction"))
        if "class_ids" + head in outputs:
            self.assertEqual([[names[i]] for (i,) in outputs["class_ids" + head]], classes)

    def check_data_set(self, name, label):
        root = os.environ.get("LOCKSTEP_TEST_DATA")
        if not root or not Path(root, name).exists():
            self.skipTest(f"LOCKSTEP_TEST_DATA names no directory that has {name}/")
        train, test = (Path(root, name, f"{part}.csv.gz").resolve() for part in ("train", "test"))
        self.train("model", [train], "--epochs 1 --label", label)
        self.assertEqual(self.report("export model --output model.onnx")["warnings"], [])
        with gzip.open(test, "rt", newline="") as file:
            outputs, _ = self.run_onnx("model.onnx", list(csv.DictReader(file)))
        self.assert_head_agrees(outputs, self.predict("model --logits --raw", [test]))

    def test_adult(self):
        self.check_data_set("adult", "income")

    def test_housing(self):
        self.check_data_set("housing", "median_house_value")

    def test_click_models(self):
        rows = clicks.write_clicks(self)
        for i, job in enumerate(clicks.JOBS):
            self.train(f"m{i}", "clicks.csv --steps 9", job)
            self.report(f"export m{i} --output model.onnx")
            outputs, _ = self.run_onnx("model.onnx", rows)
            self.assert_head_agrees(outputs, self.predict(f"m{i} clicks.csv --logits --raw"))

    def test_every_column_and_head(self):
        heads = [
            {"label": "yes"},
            {"label": "level"},
            {"label": "topics", "task": "multilabel"},
            {"label": "price", "label_dimension": 2},
            {"label": "visits", "task": "poisson"},
            {"label": "share", "task": "logistic"},
        ]
        rows = every_kind_of_row(400, seed=2)
        for name, part in (("train.csv", every_kind_of_row(400, seed=1)), ("test.csv", rows)):
            self.write(name, [row.values() for row in part], header=list(rows[0]))
        inputs = json.dumps({"user": "int64", "age": "float"})
        job = ["--heads", json.dumps(heads), "--inputs", inputs, *every_kind_of_column()]
        layers = "--hidden-units 19,7 --batch-norm --activation gelu"
        self.train("model train.csv", layers, "--batch-size 32 --missing -999 --epochs 4", job)

        done = self.lockstep("export model --format onnx --output model.bin --json")
        ports = {port["name"]: port for port in json.loads(done.stdout)["inputs"]}
        kinds = {name: ports[name]["type"] for name in ("x", "age", "code", "classes", "size")}
        self.assertEqual(list(kinds.values()), ["double", "float", "int64", "string", "double"])
        self.assertEqual(ports["tags"]["shape"], ["batch", "tags_length"])
        self.assertNotIn("user", ports)

        outputs, docs = self.run_onnx("model.bin", [row | ids_for(row) for row in rows])
        predicted = self.predict("model test.csv --logits --raw")
        for head in heads:
            self.assert_head_agrees(outputs, predicted, "/" + head["label"])
        self.assertEqual(done.stderr.count("lockstep: warning: "), len(ids_for(rows[0])))
        for name in ids_for(rows[0]):
            self.assertIn("takes ids", docs[name])
            self.assertIn(f"input '{name}' {docs[name]}", done.stderr)
            self.assertIn(f"input '{name}' {docs[name]}", docs[""])
        self.assertIn("cross([id(tags), int(user)], 5) % 17", docs["tags_X_user_ids"])

    def test_inferred_columns_agree_beyond_their_range_and_in_other_spellings(self):
        def respelt(row, i):
            colour = [str.upper, str.title][i % 2](row[3])
            return [*(9 * x for x in row[:3]), colour, ["true", "FALSE"][i % 2], row[-1]]

        rows = [[*row[:4], i % 2 == 0, row[-1]] for i, row in enumerate(make_rows(400))]
        self.train("model", self.write("rows.csv", rows), "--label y --epochs 2")
        self.lockstep("export model --output a.onnx")
        rows = [respelt(row, i) for i, row in enumerate(rows)]
        outputs, _ = self.run_onnx("a.onnx", [dict(zip(HEADER, row, strict=True)) for row in rows])
        self.assert_head_agrees(
            outputs, self.predict("model --logits", self.write("new.csv", rows))
        )

    def test_the_manuals_formula_gives_an_inferred_columns_ids(self):
        cities = ["Zu\u0308rich", "NEW YORK", "True", "007", "4.0", "1.50", "Stra\u00dfe"]
        self.write("rows.csv", [[cities[i % 7], i % 2] for i in range(70)], ["city", "y"])
        self.train("model rows.csv --label y --epochs 2 --hash-buckets 1000")
        self.assertIn(
            "fingerprint(value(city))", self.lockstep("export model --output a.onnx").stderr
        )
        fingerprint, value = documented_functions("fingerprint", "value")
        ids = [{"city_ids": fingerprint(value(cities[i % 7])) % 1000} for i in range(70)]
        self.assert_head_agrees(
            self.run_onnx("a.onnx", ids)[0], self.predict("model rows.csv --logits")
        )

    def test_the_manuals_formula_gives_a_texts_ids(self):
        texts = [
            "Don't STOP, me now!!",
            "Zu\u0308rich's 24h Stra\u00dfe",
            "\u597d\u8d5e ok \U0001f600",
        ]
        texts += ["a", "none of it", "\u0939\u093f\u0928\u094d\u0926\u0940 \u0e19\u0e49\u0e33"]
        self.write("rows.csv", [[texts[i % 6], i % 2] for i in range(60)], ["note", "y"])
        self.train("model rows.csv --label y --epochs 20 --text note")
        self.assertIn(
            "fingerprint(term) % 1024 for each of terms(note)",
            self.lockstep("export model --output a.onnx").stderr,
        )
        fingerprint, terms = documented_functions("fingerprint", "terms")
        ids = ["|".join(str(fingerprint(term) % 1024) for term in terms(text)) for text in texts]
        self.assert_head_agrees(
            self.run_onnx("a.onnx", [{"note_ids": each} for each in ids * 10])[0],
            self.predict("model rows.csv --logits"),
        )

    def test_a_column_keeps_a_name_that_an_output_would_have(self):
        header = ["logits", "Cast_7", "constant_6", "classes", "shop", "y"]
        rows = make_rows(200)
        self.write("rows.csv", rows, header)
        self.train("model rows.csv --label y --model linear --epochs 2")
        self.assertIn("output logits_2", self.lockstep("export model --output a.onnx").stdout)
        outputs, _ = self.run_onnx("a.onnx", [dict(zip(header, row, strict=True)) for row in rows])
        outputs = {name.removesuffix("_2"): values for name, values in outputs.items()}
        self.assert_head_agrees(outputs, self.predict("model rows.csv --logits"))

    def test_a_custom_model(self):
        self.write("rows.csv", make_rows(300))
        printed = self.lockstep("rows.csv", program=[BUILD / "tests/custom_model"]).stdout
        with open(self.dir / "rows.csv", newline="") as file:
            outputs, docs = self.run_onnx("own.onnx", list(csv.DictReader(file)))
        self.assertEqual(set(docs), {"", "x1", "x2", "colour", "shop"})
        got = [a + b for a, b in zip(outputs["logits"], outputs["extra"], strict=True)]
        self.assert_close(got, [line.split() for line in printed.splitlines()], "the outputs")

        for kind in ("onnx", "safetensors"):  # the command has none of the model's code
            self.lockstep(f"export own --output again.{kind}")
            ours, again = (self.dir / f"{name}.{kind}" for name in ("own", "again"))
            self.assertEqual(ours.read_bytes(), again.read_bytes())


if os.environ.get("LOCKSTEP_TEST_FULL"):

    class TooLarge(Case):
        def test_a_model_over_2_gib_is_refused(self):
            self.write("rows.csv", make_rows(100))
            table = "--ignore colour --hash-buckets 17000000 --embedding-dim 32"
            self.train("model rows.csv --label y --optimizer sgd --steps 1", table)
            says = ["2.03 GiB", "export it as safetensors"]
            self.refused("export model --output big.onnx", code=1, says=says)
            self.assertEqual(list(self.dir.glob("*big.onnx*")), [])


if __name__ == "__main__":
    main()
