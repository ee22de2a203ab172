"""Job files: what they mean, and how their mistakes are named."""

import json
import re

import harness
from harness import make_rows

JOB = """\
label: y
hidden_units: [5, 3]
steps: 6
dnn_columns:
  - {type: numeric, key: x1}
  - type: embedding
    dimension: 2
    of: &shop
      type: hash
      key: shop
      num_buckets: 9
linear_columns:
  - *shop
  - {<<: *shop, key: colour}
"""


class JobFiles(harness.Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(80))

    def job(self, text, name="job.yaml"):
        (self.dir / name).parent.mkdir(exist_ok=True)
        (self.dir / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return f"--config {name}"

    def ignored(self, *options):
        columns = self.report("inspect rows.csv --label y", *options)["columns"]
        return [column["name"] for column in columns if column["type"] == "ignored"]

    def test_lists_of_columns_add_up(self):
        self.assertEqual(self.ignored("--ignore x1 --ignore x2,x1"), ["x1", "x2"])
        job = self.job("ignore: [x3]")
        self.assertEqual(self.ignored("--ignore x1", job, "--ignore x2"), ["x1", "x2", "x3"])
        self.assertEqual(self.ignored(job, "--ignore x1 --ignore= --ignore x2"), ["x2"])
        self.train("m", "rows.csv --label y --steps 1 --ignore x1 --ignore x2")
        self.assertNotIn('"x1"', json.dumps(self.report("inspect m")["columns"]))
        self.assertEqual(list(self.predict("m rows.csv --keep x2 --keep x1")[0])[:2], ["x2", "x1"])

    def test_other_repeated_options(self):
        columns = [json.dumps([{"type": "numeric", "key": key}]) for key in ("x1", "x2")]
        repeated = ["--dnn-columns", columns[0], "--dnn-columns", columns[1]]
        job = self.job("dnn_columns: [{type: numeric, key: x3}]")
        self.train(
            "m", "rows.csv --label y --steps 1 --hidden-units 9 --hidden-units 3", job, repeated
        )
        model = self.report("inspect m")
        self.assertEqual([column["key"] for column in model["columns"]], ["x1", "x2"])
        self.assertEqual(model["settings"]["hidden_units"], [3])
        self.refused("inspect rows.csv --missing a --missing b", code=2, says=["'a' and 'b'"])

    def mistake(self, text, line, *says, code=2):
        says = [f"lockstep: job.yaml, line {line}: ", *says]
        self.refused("train rows.csv --model-dir m", self.job(text), code=code, says=says)

    def test_yaml_json_and_options_give_one_model(self):
        shop = {"type": "hash", "key": "shop", "num_buckets": 9}
        deep = [{"type": "numeric", "key": "x1"}, {"type": "embedding", "dimension": 2, "of": shop}]
        wide = [shop, shop | {"key": "colour"}]
        keys = {"label": "y", "hidden_units": [5, 3], "steps": 6, "weight": None}
        text = json.dumps(keys | {"dnn_columns": deep, "linear_columns": wide}, indent="\t")
        columns = ["--dnn-columns", json.dumps(deep), "--linear-columns", json.dumps(wide)]
        runs = [
            self.train("a", "rows.csv", self.job(JOB)),
            self.train("b", "rows.csv", self.job(text, "job.json")),
            self.train("c", "rows.csv --label y --hidden-units 5,3 --steps 6", columns),
        ]
        self.assertEqual(len({run["weights_digest"] for run in runs}), 1)

    def test_the_command_line_wins(self):
        job = self.job(JOB + "validation: 0.5\n")
        self.assertEqual(self.train("a", "rows.csv --steps 2", job)["step"], 2)
        run = self.train("b", job, "rows.csv --epochs 3 --validation rows.csv")
        self.assertEqual(run["examples"], 240)
        job = self.job(JOB + "validation: absent.csv\n")
        self.assertEqual(self.train("c", job, "rows.csv --validation 0.25")["examples"], 360)
        said = self.refused("train rows.csv --model-dir d --steps 0", job, code=2, says=["--steps"])
        self.assertNotIn("job.yaml", said)

    def test_one_file_serves_each_command_with_paths_from_its_directory(self):
        job = self.job(
            "label: y\nsteps: 2\nmodel_dir: m\neval: ../rows.csv\njson: true\noutput: out.csv\n"
            "logits: true\nraw: false\nkeep: [shop]\nworkers: 2\nlinear_columns:\n"
            "  - {type: vocabulary, key: colour, vocabulary_file: colours.txt}\n",
            "jobs/job.yaml",
        )
        (self.dir / "jobs/colours.txt").write_text("red\nblue\n")
        run = json.loads(self.lockstep("train rows.csv", job).stdout)
        metrics = json.loads(self.lockstep("evaluate jobs/m rows.csv", job).stdout)
        self.assertEqual(metrics["loss"], run["eval"]["loss"])
        self.lockstep("predict jobs/m rows.csv", job)
        header = (self.dir / "jobs/out.csv").read_text().splitlines()[0]
        self.assertRegex(header, "^shop,prediction,.*logit")

    def test_every_option_is_a_key(self):
        commands = ["train", "evaluate", "predict", "export", "import", "launch", "bench"]
        shown = "".join(self.lockstep(command, "--help-all").stdout for command in commands)
        names = set(re.findall(r"^  --(?:\[no-\])?([a-z0-9-]+)", shown, re.M))
        self.assertIn("eval-labels", names)
        keys = [
            name.replace("-", "_") for name in names - {"help", "help-all", "version", "config"}
        ]
        self.lockstep("devices", self.job("".join(f"{key}: null\n" for key in keys)))

    def test_text_stays_text(self):
        words = ["no", "007", "1.50", "null", "1e3"]
        rows = [[words[i % 5], i % 3, ["01", "true"][i % 2]] for i in range(20)]
        self.write("odd.csv", rows, ["2024", "n", "no"])
        job = self.job(
            "label: no\nlabel_vocabulary: [true, 01]\nsteps: 1\nlinear_columns:\n"
            "  - {type: vocabulary, key: 2024, vocabulary: [no, 007, 1.50, null, 1e3]}\n"
            "  - {type: vocabulary, key: n, vocabulary: [0, -2, 9007199254740993]}\n"
        )
        self.train("m", "odd.csv", job)
        model = self.report("inspect m")
        vocabularies = [column["vocabulary"] for column in model["linear_columns"]]
        self.assertEqual(vocabularies, [words, [0, -2, 9007199254740993]])
        self.assertEqual(model["heads"][0]["classes"], ["true", "01"])

    def test_all_of_json_is_read(self):
        words = ["\U0001f600", "a\x7f\x85\u2028b", "\\ud83d", "é/"]
        column = {"type": "vocabulary", "key": "colour", "vocabulary": words}
        for name, ascii_only in (("a", True), ("b", False)):
            keys = {"label": "y", "steps": 1, "linear_columns": [column]}
            text = json.dumps(keys, ensure_ascii=ascii_only, separators=",:")
            self.train(name, "rows.csv", self.job(text))
            self.assertEqual(self.report("inspect", name)["columns"][0]["vocabulary"], words)

    def test_a_mistake_is_named_by_line_and_key(self):
        self.mistake(JOB + "batchsize: 3\n", 15, "unknown key 'batchsize'", "'batch_size'?")
        self.mistake(JOB + "dropout: 2\n", 15, ": dropout takes a number from 0 to below 1")
        self.mistake(JOB + "dropout: [1]\n", 15, ": dropout takes a number")
        self.mistake(JOB + "dropout:\n", 15, ": dropout has no value")
        self.mistake(JOB + "logits: maybe\n", 15, ": logits takes true or false")
        self.mistake("hidden_units:\n  - 3\n  - many\n", 3, ": hidden_units takes", "'many'")
        self.mistake(JOB + "label: x1\n", 15, "'label' is on line 1 too")
        self.mistake(JOB + "epochs: 2\n", 15, "give epochs or steps, not both")
        self.mistake(JOB + "embedding_dim: 2\n", 15, ": embedding_dim has no effect")
        self.mistake(JOB.replace("label: y", "label: yy"), 1, "label", "'yy'")

    def test_a_mistake_deep_inside_is_too(self):
        self.mistake(JOB.replace("key: shop", "kye: shop"), 10, "dnn_columns, column 2", "'kye'")
        self.mistake(JOB.replace("buckets: 9", "buckets: 0"), 11, "column 2: 'num_buckets'")
        self.mistake(JOB.replace("type: hash", "type: hush"), 9, "did you mean 'hash'?")
        self.mistake(JOB.replace("    dimension: 2\n", ""), 6, "column 2: 'dimension'")
        self.mistake(JOB.replace("key: colour", "key: color"), 14, "linear_columns", code=1)
        self.mistake(JOB + "inputs:\n  x1: float\n  shop: text\n", 17, "inputs gives 'shop'")
        heads = "heads:\n  - label: y\n  - label: x1\n    n_classes: 1\n"
        self.mistake(heads, 4, "heads, head 2: n_classes takes")

    def test_files_that_are_not_jobs(self):
        self.mistake("label: y\nsteps: [1,\n", 3, "not YAML")
        self.mistake(b"label: y\nweight: \xff\n", 2, "not YAML")
        self.mistake("- label\n", 1, "keys with values")
        self.mistake("label: y\n---\nlabel: x1\n", 2, "second document")
        self.mistake("label: *y\n", 1, "&y")
        self.mistake("heads: &loop [*loop]\n", 1, "&loop")
        self.mistake("label: !!python/name y\n", 1, "tag")
        self.mistake('label: "y\\0"\n', 1, "zero byte")
        self.mistake("[a]: 1\n", 1, "a key must be text")
        self.mistake("heads: " + "[" * 100000, 1, "nested")
        chain = "".join(f"  - &a{i + 1} [*a{i}]\n" for i in range(40))
        self.mistake("heads:\n  - &a0 x\n" + chain, 33, "nested")
        laughs = "".join(f"  - &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(12))
        self.mistake("heads:\n  - &a0 x\n" + laughs, 8, "aliases repeat")
        self.refused("devices --config absent.yaml", code=1, says=["absent.yaml"])
        self.refused("devices --config a --config b", code=2, says=["only once"])


if __name__ == "__main__":
    harness.main()
