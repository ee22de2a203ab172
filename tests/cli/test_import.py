"""`lockstep import`, on checkpoints that TensorFlow wrote."""

import json
import shutil
import struct
import tarfile

import harness
from harness import ROOT, read_csv

GOLDEN = ROOT / "tests/golden"
DNN, WIDE_DEEP = GOLDEN / "dnn_classifier", GOLDEN / "wide_deep_partitioned"
ESTIMATORS, GRAPHS = GOLDEN / "estimators", GOLDEN / "graphs"


def load(path):
    return json.loads(path.read_text())


def job_for(golden):
    keys = load(golden / "model.json")
    job = {key: keys[key] for key in ("inputs", "dnn_columns", "linear_columns") if key in keys}
    return (
        job | {"activation": "relu"} | ({"sparse_combiner": "sum"} if golden == WIDE_DEEP else {})
    )


def tensors(path):
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    del header["__metadata__"]
    result = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        result[name] = struct.unpack_from(f"<{(end - first) // 4}f", content, start + first)
    return result


def our_name(name):
    name = name.removeprefix("training/Adagrad/")
    for theirs, ours in (("Adagrad", "accumulator"), ("Ftrl_1", "linear"), ("Ftrl", "accumulator")):
        name = name.replace(f"/{theirs}", f"/{ours}")
    return name


class Importing(harness.Case):
    rows = ESTIMATORS / "rows.csv"

    def command(self, source, job, model="m"):
        (self.dir / "job.json").write_text(json.dumps(job, indent=1))
        return ["import", str(source), "--config", "job.json", "--model-dir", model]

    def bring(self, source, job, model="m"):
        return self.report(self.command(source, job, model))

    def assert_close(self, got, wanted, what="", tolerance=1e-5):
        self.assertAlmostEqual(float(got), wanted, delta=tolerance * (1 + abs(wanted)), msg=what)

    def assert_logits(self, model, wanted):
        rows = self.predict(model, [self.rows], "--logits")
        for row, logits in zip(rows, wanted, strict=True):
            got = [value for key, value in row.items() if "logit" in key]
            for ours, theirs in zip(got, logits, strict=True):
                self.assert_close(ours, theirs)


class Checkpoints(Importing):
    def check_golden(self, golden):
        facts = load(golden / "model.json")
        report = self.bring(golden, job_for(golden))
        self.assertEqual((report["api"], report["step"]), (facts["api"], 150))
        self.assertEqual(report["settings"]["hidden_units"], facts["hidden_units"])
        self.assertEqual(report["weights_digest"], self.report("inspect m")["weights_digest"])

        rows = read_csv((golden / "inputs.csv").read_text())
        header = [key for key in rows[0] if key != "label"]
        self.write("unlabelled.csv", [[row[key] for key in header] for row in rows], header)
        wanted = read_csv((golden / "predictions.csv").read_text())
        for got, row in zip(self.predict("m unlabelled.csv --logits"), wanted, strict=True):
            self.assertEqual(got["prediction"], row["class_id"])
            self.assert_close(got["probability_0"], float(row["prob_0"]))
            self.assert_close(got["probability_1"], float(row["prob_1"]))
            self.assert_close(list(got.values())[-1], float(row["logit_0"]))

        metrics = self.report("evaluate m", [golden / "inputs.csv"])
        self.assert_close(metrics["loss"], facts["eval_metrics"]["average_loss"])
        approximate = {"loss", "average_loss", "auc", "auc_precision_recall", "global_step"}
        for key in facts["eval_metrics"].keys() - approximate:
            self.assert_close(metrics[key], facts["eval_metrics"][key], key)

        stored = tensors(self.newest("m"))
        sums = {our_name(k): v["sum"] for k, v in facts["variables"].items() if v["shape"]}
        self.assertEqual(stored.keys(), sums.keys())
        for name, total in sums.items():
            self.assert_close(sum(stored[name]), total, name)
        again = self.report("import", [golden], "--config m/job.json --model-dir again")
        self.assertEqual(again["notes"], [])
        self.assertEqual(tensors(self.newest("again")), stored)
        return report["settings"]

    def test_v2_dnn(self):
        settings = self.check_golden(DNN)
        self.assertEqual((settings["optimizer"], settings["learning_rate"]), ("adagrad", 0.1))

    def test_v1_wide_and_deep_in_shards(self):
        settings = self.check_golden(WIDE_DEEP)
        self.assertEqual((settings["loss_reduction"], settings["epsilon"]), ("sum", 0))
        self.assertEqual(settings["linear_learning_rate"], 0.05)

    def test_predictions_and_the_next_step_are_tensorflows(self):
        cases = sorted(path.parent for path in ESTIMATORS.glob("*/job.json"))
        self.assertGreater(len(cases), 15)
        for case in cases:
            with self.subTest(case.name):
                wanted = load(case / "logits.json")
                self.bring(case, load(case / "job.json"), case.name)
                self.assert_logits(case.name, wanted["before"])
                # v2 never trains a shared table, and we have no proximal Adagrad.
                if case.name in ("v2_shared", "v1_proximal"):
                    continue
                run = self.train(case.name, [ESTIMATORS / "rows.csv"], "--epochs 1")
                self.assertEqual(run["step"], 6)
                self.assert_logits(case.name, wanted["after"])

    def test_continuing_starts_from_the_old_loss_and_state(self):
        self.bring(WIDE_DEEP, job_for(WIDE_DEEP))
        rows = read_csv((WIDE_DEEP / "inputs.csv").read_text())
        new = [list((row | {"color": "red", "score": 0.5}).values()) for row in rows[:8]]
        self.write("new.csv", new, list(rows[0]))
        run = self.train("next", "new.csv --continue-from m --steps 1")
        self.assertEqual(run["step"], 151)
        old = load(WIDE_DEEP / "model.json")["eval_metrics"]["average_loss"]
        loss = self.report("evaluate next", [WIDE_DEEP / "inputs.csv"])["loss"]
        self.assert_close(loss, old, tolerance=0.005)

        before, after = tensors(self.newest("m")), tensors(self.newest("next"))
        colour = "linear/linear_model/color/weights"
        for name in (colour, f"{colour}/accumulator", f"{colour}/linear"):
            self.assertEqual(before[name][1:], after[name][1:], "no new row is green or blue")
            self.assertNotEqual(before[name][0], after[name][0])
        bias = "linear/linear_model/bias_weights/accumulator"
        self.assertTrue(0 < after[bias][0] - before[bias][0] < 8**2)

    def test_the_job_wins_and_hears_what_is_lost(self):
        report = self.bring(DNN, job_for(DNN) | {"optimizer": "adam", "label": "y"})
        self.assertIn("trained by Adagrad", " ".join(report["notes"]))
        self.assertEqual(set(tensors(self.newest("m"))["dnn/logits/kernel/v"]), {0})
        report = self.bring(WIDE_DEEP, job_for(WIDE_DEEP) | {"linear_learning_rate": 1}, "n")
        self.assertIn("shows that it was 0.05", " ".join(report["notes"]))
        self.assertEqual(report["settings"]["linear_learning_rate"], 1)

    def test_another_ftrl_rate_keeps_the_model(self):
        rows, job = [WIDE_DEEP / "inputs.csv"], job_for(WIDE_DEEP)
        self.bring(WIDE_DEEP, job)
        self.bring(WIDE_DEEP, job | {"linear_learning_rate": 0.005}, "slow")
        before = self.report("evaluate m", rows)["loss"]
        self.train("new", rows, "--continue-from m --steps 1 --linear-learning-rate 0.005")
        self.train("slow", rows, "--steps 1")
        for model in ("new", "slow"):
            self.assertLess(self.report("evaluate", model, rows)["loss"], before + 0.02)

    def test_a_checkpoint_given_as_a_model_names_import(self):
        rows = [DNN / "inputs.csv"]
        for model in (DNN, DNN / "model.ckpt-150", DNN / "model.ckpt-150.index"):
            for command in (
                ("predict", [model], rows),
                ("evaluate", [model], rows),
                ("inspect", [model]),
                ("train --model-dir new --label label", rows, "--warm-start", [model]),
                ("train --model-dir new", rows, "--continue-from", [model]),
            ):
                self.refused(*command, code=1, says=["TensorFlow", "lockstep import"])

    def test_which_checkpoint_is_read(self):
        shutil.copytree(DNN, self.dir / "tf")
        listed = self.dir / "tf/checkpoint"
        listed.unlink()
        listed.write_text('model_checkpoint_path: "/gone/model.ckpt-150"\n')
        (self.dir / "tf/model.ckpt-900.index").write_text("unfinished")
        for i, path in enumerate(("tf", "tf/model.ckpt-150", "tf/model.ckpt-150.index")):
            self.assertEqual(self.bring(path, job_for(DNN), f"m{i}")["step"], 150)
        listed.write_text('model_checkpoint_path: "model.ckpt-7"\n')
        self.refused(self.command("tf", job_for(DNN)), code=1, says=["ckpt-7.index is missing"])
        self.refused(self.command("m0", job_for(DNN)), code=1, says=["no TensorFlow checkpoint"])

    def test_a_job_that_does_not_fit(self):
        def refused(change, *says, code=1):
            job = job_for(WIDE_DEEP)
            change(job)
            self.refused(self.command(WIDE_DEEP, job), code=code, says=says)
            self.assertFalse((self.dir / "m").exists())

        table = "city_embedding/embedding_weights"
        refused(lambda job: job["dnn_columns"][1].update(dimension=5), table, "[20, 4]", "[20, 5]")
        refused(lambda job: job["dnn_columns"].pop(0), "_0/kernel", "[10, 6]", "[9, 6]")
        refused(lambda job: job["dnn_columns"].pop(1), "does not use", table)
        refused(
            lambda job: [job.pop("linear_columns"), job.pop("sparse_combiner")],
            "does not use",
            "linear/",
        )
        refused(lambda job: job["dnn_columns"][1].update(name="c"), "no variable", "/c/", table)
        refused(lambda job: job.update(batch_norm=True), "no variable", "gamma")
        refused(lambda job: job.update(hidden_units=[6, 4]), "[6, 3]", "[6, 4]")
        refused(lambda job: job.update(n_classes=3), "logits/kernel", "[3, 1]", "[3, 3]")
        refused(lambda job: job["linear_columns"][3].update(num_buckets=2**31 - 1), "[11, 1]")
        refused(lambda job: job["inputs"].pop("city"), "'city'", "inputs", code=2)
        refused(lambda job: job["dnn_columns"][0].update(kye=1), "job.json, line", code=2)
        refused(lambda job: job.pop("activation"), "give --activation", code=2)
        refused(lambda job: job.pop("sparse_combiner"), "give --sparse-combiner", code=2)
        refused(lambda job: job.clear(), "dnn_columns", code=2)

    def test_nothing_is_overwritten(self):
        self.bring(DNN, job_for(DNN))
        files = self.files("m")
        self.refused(self.command(WIDE_DEEP, job_for(WIDE_DEEP)), code=1, says=["m is not empty"])
        self.assertEqual(self.files("m"), files)


class Graphs(Importing):
    """Model directories as the estimator left them, and SavedModels."""

    rows = GRAPHS / "rows.csv"
    heads = tuple({"label": key} for key in ("answer", "n_1", "shares", "tags", "three"))

    def unpack(self, name):
        with tarfile.open(GRAPHS / f"{name}.tar.xz") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                path = self.dir / name / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
        outputs = load(self.dir / name / "outputs.json")
        return {"label": outputs["label"]} if outputs["label"] else {"heads": self.heads}, outputs

    def columns_of(self, name):
        """A whole job, which a test can then spoil."""
        job, outputs = self.unpack(name)
        found = self.bring(name, job, "found")["settings"]
        return job | {key: found[key] for key in found if key.endswith("_columns")}, outputs

    def test_a_label_is_all_that_a_job_needs(self):
        names = ["v2_columns", "v1_columns", "normalizers", "examples", "shared", "heads"]
        for name in [*names, "mirrored"]:
            job, wanted = self.unpack(name)
            for graph in ("model.ckpt-5.meta", "graph.pbtxt"):
                with self.subTest(name, graph=graph):
                    model = f"{name}-{graph}"
                    self.assertEqual(self.bring(name, job, model)["graph"], f"{name}/{graph}")
                    self.assert_logits(model, wanted["before"])
                    self.train(model, [self.rows], "--epochs 1")
                    self.assert_logits(model, wanted["after"])
                (self.dir / name / graph).unlink()
            with self.subTest(name, graph="SavedModel"):
                self.bring(f"{name}/export/1700000000", job, f"{name}-served")
                self.assert_logits(f"{name}-served", wanted["served"])

    def test_a_job_is_completed_and_can_be_repeated(self):
        job, wanted = self.columns_of("v2_columns")
        lacking = {"boundaries", "vocabulary", "num_oov_buckets", "default_value", "hash_key"}
        lacking |= {"normalizer", "max_norm", "combiner", "trainable", "dtype", "num_buckets"}
        bare = json.loads(
            json.dumps(job), object_hook=lambda keys: {k: keys[k] for k in keys.keys() - lacking}
        )
        cross = next(each for each in bare["linear_columns"] if "keys" in each)
        cross["keys"] = [key["key"] if key["type"] == "raw" else key for key in cross["keys"][::-1]]
        notes = self.bring("v2_columns", bare)["notes"]
        self.assertIn("column 'city_embedding' takes its 'max_norm' from the graph", notes)
        self.assert_logits("m", wanted["before"])
        self.assertEqual(self.report("inspect m")["heads"][0]["classes"], ["c", "a", "b"])
        again = self.report("import v2_columns --config m/job.json --model-dir again")
        self.assertEqual(again["notes"], [])
        self.assert_logits("again", wanted["before"])

    def test_a_job_that_would_predict_otherwise_is_refused(self):
        job, _ = self.columns_of("v2_columns")
        for right, wrong, *says in [
            ('"Oslo", "Pune", "Lima"', '"Oslo", "Lima", "Pune"', "item 2 of the 'vocabulary'"),
            ('["Oslo", "Lima", "Cairo"]', '["Lima", "Oslo", "Cairo"]', "'home_indicator'"),
            ("0.1, 0.7]", "0.2, 0.7]", "'boundaries'", "0.2 in the job, and 0.1 in the graph"),
            ('"sqrtn"', '"mean"', "'combiner'"),
            ('"max_norm": 0.7', '"max_norm": 7', "'max_norm'"),
            ('"combiner": "sum"', '"max_norm": 7', "'max_norm' of column 'uid_embedding'"),
            ('"hash_key": 77', '"hash_key": 78', "'hash_key'"),
            ('"default_value": 1', '"default_value": 0', "'default_value'"),
            ('"num_oov_buckets": 2', '"default_value": 0', "'default_value'", "-1 in the graph"),
            ('"hash", "dtype": "int64"', '"hash", "dtype": "string"', "'dtype'"),
            ('"identity", "key"', '"hash", "key"', "'type' of column 'two'"),
            ('"log1p"', '"sqrt"', "column 'x' turns"),
            ('"key": "n_1"', '"key": "n"', "no column 'n'"),
            ('"label"', '"activation": "relu", "label"', "activation is", '"tanh" in the graph'),
            ('"label"', '"sparse_combiner": "sum", "label"', "sparse_combiner is"),
            ('"label"', '"label_vocabulary": ["a", "b", "c"], "label"', "of label_vocabulary"),
            ('"label"', '"task": "multilabel", "label"', "task is"),
        ]:
            with self.subTest(wrong):
                self.assertIn(right, json.dumps(job))
                spoiled = json.loads(json.dumps(job).replace(right, wrong))
                self.refused(self.command("v2_columns", spoiled), code=1, says=says)
        job["dnn_columns"].pop()
        self.refused(self.command("v2_columns", job), code=1, says=["lacks the column 'x'"])

    def test_a_mean_and_a_deviation_may_spell_a_normalizer(self):
        job, wanted = self.columns_of("v2_columns")
        column = next(each for each in job["dnn_columns"] if each.get("key") == "n_1")
        del column["normalizer"]
        column |= {"mean": 3, "deviation": 2}
        self.bring("v2_columns", job)
        self.assert_logits("m", wanted["before"])
        column["deviation"] = 3
        self.refused(self.command("v2_columns", job, "n"), code=1, says=["column 'n_1' turns"])

    def test_heads_keep_their_order_and_classes(self):
        job, _ = self.unpack("heads")
        self.refused(self.command("heads", {}), code=1, says=["5 heads"])
        swapped = {"heads": self.heads[::-1]}
        self.refused(self.command("heads", swapped), code=1, says=["'answer' is head 5"])
        heads = self.bring("heads/export", job)["heads"]
        tasks = ["binary", "poisson", "regression", "multilabel", "multiclass"]
        self.assertEqual([head["task"] for head in heads], tasks)
        self.assertEqual((heads[0]["classes"], heads[3]["classes"]), (["yes", "no"], [*"fedcba"]))

    def test_a_frozen_table_stays_frozen_whatever_shows_it(self):
        table = "dnn/input_from_feature_columns/input_layer/city_embedding/embedding_weights"
        job, _ = self.columns_of("v2_columns")
        job = json.loads(json.dumps(job).replace(', "trainable": false', ""))
        job |= {"activation": "tanh", "sparse_combiner": "mean", "label_vocabulary": [*"cab"]}
        job |= {"inputs": {"home": "string"}}
        for graph in ("model.ckpt-5.meta", "graph.pbtxt"):
            (self.dir / "v2_columns" / graph).unlink()
        for source in ("v2_columns", "v2_columns/export"):
            model = source.replace("/", "-") + "-model"
            self.bring(source, job, model)
            self.train(f"{model}-on", [self.rows], "--steps 3 --continue-from", model)
            before, after = tensors(self.newest(model)), tensors(self.newest(f"{model}-on"))
            self.assertEqual(before[table], after[table])
            self.assertNotEqual(before["dnn/logits/kernel"], after["dnn/logits/kernel"])

    def test_every_way_to_name_a_saved_model(self):
        job, wanted = self.unpack("dropout")
        (self.dir / "dropout/export/9").mkdir()
        (self.dir / "dropout/export/9/saved_model.pb").write_text("an earlier one")
        (self.dir / "dropout/words.txt").unlink()
        export = "dropout/export/1700000000"
        paths = [export, f"{export}/saved_model.pbtxt", f"{export}/variables/variables"]
        for i, path in enumerate([*paths, "dropout/export"]):
            self.assertEqual(self.bring(path, job, f"m{i}")["api"], "v2")
            self.assert_logits(f"m{i}", wanted["served"])
        self.refused("predict", export, [self.rows], code=1, says=["SavedModel", "lockstep import"])

    def test_what_only_training_used(self):
        job, _ = self.unpack("dropout")
        report = self.bring("dropout", job)
        self.assertEqual(report["settings"]["dropout"], 0.1)
        self.assertIn("--weight", " ".join(report["notes"]))
        self.assertEqual(self.bring("dropout", job | {"dropout": 0}, "n")["settings"]["dropout"], 0)

    def test_words_outside_the_directory_are_only_compared(self):
        job, wanted = self.columns_of("dropout")
        (self.dir / "dropout/words.txt").rename(self.dir / "words.txt")
        self.refused(self.command("dropout", {}), code=2, says=["dropout/words.txt"])
        (self.dir / "dropout/words.txt").symlink_to(self.dir / "words.txt")
        self.refused(self.command("dropout", {}), code=2, says=["dropout/words.txt"])
        self.bring("dropout", job)
        self.assert_logits("m", wanted["before"])
        job["dnn_columns"][0]["of"]["vocabulary"].reverse()
        self.refused(self.command("dropout", job, "n"), code=1, says=["item 1 of the 'vocabulary'"])

    def test_words_are_no_more_readable_than_their_file(self):
        job, _ = self.unpack("dropout")
        for i, private in enumerate(["words.txt", "model.ckpt-5.meta"]):
            (self.dir / "dropout" / private).chmod(0o600)
            self.bring("dropout", job, f"m{i}")
            self.assertEqual((self.dir / f"m{i}/job.json").stat().st_mode & 0o077, 0)
            (self.dir / "dropout" / private).chmod(0o644)

    def test_what_cannot_be_expressed_is_refused(self):
        job, _ = self.unpack("elu")
        self.refused(self.command("elu", job | {"activation": "relu"}), code=1, says=["op Elu"])
        job, _ = self.unpack("sine")
        column = {"type": "numeric", "key": "x"}
        for given in (job, job | {"dnn_columns": [column]}):
            self.refused(self.command("sine", given), code=2, says=["op Sin", "normalizer: []"])
        report = self.bring("sine", job | {"dnn_columns": [column | {"normalizer": []}]})
        self.assertIn("unchecked", " ".join(report["notes"]))

    def test_damage_is_placed(self):
        job, _ = self.unpack("sine")
        meta, text = self.dir / "sine/model.ckpt-5.meta", self.dir / "sine/graph.pbtxt"
        meta.write_bytes(meta.read_bytes()[:-9])
        self.refused(self.command("sine", job), code=1, says=["5.meta is damaged", "at byte "])
        meta.unlink()
        whole = text.read_text()
        for content, says in [
            (whole[: whole.rindex("\nnode {")], "ends before"),
            (whole[: whole.index("attr {") + 7], "cut short"),
            (whole.replace("op: ", "op ", 1), "line 3: 'op' lacks a value"),
            (whole.replace('"Const"', '"Const', 1), "no closing quote"),
            (whole.replace('"Const"', '"\\777"', 1), "bad escape"),
            (whole.replace('input: "', 'input: "gone/', 1), "not in the graph"),
            (whole + whole, "two nodes are named"),
            ("a {" * 100_000, "more than 100 deep"),
        ]:
            text.write_text(content)
            self.refused(self.command("sine", job), code=1, says=["graph.pbtxt is damaged", says])


if __name__ == "__main__":
    harness.main()
