"""Bad input gives one message that names the place, and exit code 1 or, for wrong usage, 2."""

import gzip
import math

from harness import HEADER, LOCKSTEP, Case, main, make_rows

JOB = "--label y --hidden-units 8 --steps 5"
TRAIN = f"train --model-dir model {JOB}"


class Errors(Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(100))

    def with_cell(self, line, column, text):
        rows = make_rows(100)
        rows[line - 2][HEADER.index(column)] = text
        return self.write("bad.csv", rows)

    def refuse_training(self, *arguments, code=1, says):
        self.refused(TRAIN, *arguments, code=code, says=says)
        self.assertEqual(self.steps("model"), [])

    def test_missing_file(self):
        says = ["absent.csv", "No such file"]
        self.refuse_training("absent.csv", says=says)
        self.refuse_training("rows.csv --eval absent.csv", says=says)
        self.refuse_training("rows.csv --validation absent.csv", says=says)
        self.refuse_training("part-*.csv", says=["part-*.csv", "no files"])
        self.refused("inspect absent.csv", code=1, says=says)

    def test_missing_model(self):
        self.refused("evaluate absent rows.csv", code=1, says=["absent", "No such file"])
        (self.dir / "empty").mkdir()
        self.refused("predict empty rows.csv", code=1, says=["empty has no checkpoint"])

    def test_unknown_scheme(self):
        address = "hdfs://bucket.invalid/rows.csv"
        self.refuse_training(address, code=2, says=[address, "s3://, gs:// or https://"])

    def test_unknown_scheme_as_a_model(self):
        address = "hdfs://bucket.invalid/model"
        self.refused("train rows.csv", JOB, "--model-dir", address, code=2, says=["s3://"])
        self.assertFalse((self.dir / "hdfs:").exists())
        self.refused("evaluate", address, "rows.csv", code=2, says=[address, "s3://"])

    def test_unknown_label(self):
        says = ["rows.csv", "'color'", "did you mean 'colour'"]
        self.refuse_training("rows.csv --label color", code=2, says=says)
        self.refuse_training("rows.csv --ignore color", code=2, says=says)

    def test_wrong_usage(self):
        for options, says in (
            ("--hiden-units 8", ["--hiden-units", "did you mean --hidden-units"]),
            ("--optimizer adagard", ["adagard", "adagrad"]),
            ("--batch-size 0", ["--batch-size", "0"]),
            ("--dropout lots", ["--dropout", "lots"]),
            ("--seed", ["--seed needs a value"]),
            ("--batch-norm=1", ["--batch-norm takes no value"]),
            ("--epochs 2", ["--epochs", "--steps"]),
            ("--logits", ["--logits is not an option of train"]),
            ("--positive-class maybe", ["'maybe'", "'no'", "'yes'"]),
            ("--dnn-columns [{", ["--dnn-columns"]),
        ):
            with self.subTest(options=options):
                self.refuse_training("rows.csv", options, code=2, says=says)
        self.refused("trian", code=2, says=["'trian'", "did you mean 'train'"])
        self.refused("evaluate model", code=2, says=["usage: lockstep evaluate"])
        self.refused("train rows.csv --model-dir model", code=2, says=["--label"])

    def test_ragged_row(self):
        rows = make_rows(100)
        for row, place in ((rows[0][:4], "column 5 ('shop')"), (rows[0] + [1], "column 7")):
            self.write("bad.csv", [*rows[:40], row, *rows[40:]])
            self.refuse_training("rows.csv bad.csv", says=[f"bad.csv, line 42, {place}"])

    def test_lines_inside_quotes_are_counted(self):
        (self.dir / "bad.csv").write_text('a,y\n"two\nlines",0\nb,1\nc\n')
        self.refuse_training("bad.csv", says=["bad.csv, line 5, column 2"])

    def test_open_quote(self):
        (self.dir / "bad.csv").write_text('a,y\n1,0\n2,"1\n3,0\n')
        self.refuse_training("bad.csv", says=["bad.csv, line 3, column 2", "quote"])

    def test_empty_file(self):
        (self.dir / "empty.csv").touch()
        self.refuse_training("empty.csv", says=["empty.csv is empty"])
        self.refuse_training(self.write("header.csv", []), says=["header.csv", "no rows"])

    def test_truncated_gzip(self):
        packed = gzip.compress((self.dir / "rows.csv").read_bytes())
        (self.dir / "rows.gz").write_bytes(packed[: len(packed) // 2])
        self.refuse_training("rows.gz", says=["rows.gz", "cut short"])

    def test_one_class_label(self):
        self.write("bad.csv", [[*row[:-1], "yes"] for row in make_rows(100)])
        self.refuse_training("bad.csv", says=["bad.csv", "'y'", "'yes' in every row"])

    def test_blank_label(self):
        self.refuse_training(self.with_cell(9, "y", ""), says=["bad.csv, line 9, column 'y'"])

    def test_infinite_or_mistyped_feature(self):
        self.train("good", "rows.csv", JOB)
        says = ["bad.csv, line 31, column 'x2'"]
        for text in ("inf", "-Infinity", "1e39", "1.2.3"):
            with self.subTest(text=text):
                self.refuse_training(self.with_cell(31, "x2", text), says=says)
                self.refused("predict good bad.csv", code=1, says=says)

    def test_blank_and_nan_features_are_missing(self):
        digests = set()
        for number, text in enumerate(("", "NaN", "nan")):
            columns = self.report("inspect", self.with_cell(31, "x2", text))["columns"]
            self.assertEqual((columns[1]["type"], columns[1]["missing"]), ("numeric", 1))
            report = self.train(f"model{number}", "bad.csv --eval bad.csv", JOB)
            self.assertLess(report["eval"]["loss"], 2)
            digests.add(report["weights_digest"])
        self.assertEqual(len(digests), 1)

    def test_raw_numbers_cannot_be_missing(self):
        self.refuse_training(
            self.with_cell(31, "x2", ""),
            "--numeric-encoding raw",
            says=["bad.csv, line 31, column 'x2'", "missing"],
        )

    def test_huge_feature_gives_finite_results(self):
        self.with_cell(31, "x2", "1e30")
        for model, data in (("seen", "bad.csv"), ("unseen", "rows.csv")):
            self.assertLess(self.train(model, data, JOB, "--eval bad.csv")["eval"]["loss"], 2)
            row = self.predict(model, "bad.csv --logits")[29]
            self.assertTrue(math.isfinite(float(row["logit"])), row)

    def test_labels_of_which_the_model_knows_none(self):
        self.train("model", "rows.csv", JOB)
        other = self.write("other.csv", [[*row[:-1], "maybe"] for row in make_rows(5)])
        self.refused("evaluate model", other, code=1, says=["line 2, column 'y'", "'maybe'"])

    def test_bad_eval_data_fails_before_training(self):
        bad = self.with_cell(12, "y", "")
        self.refused(TRAIN, "rows.csv --eval", bad, code=1, says=["--eval", "line 12"])
        self.assertEqual(self.steps("model"), [])

    def test_missing_input_column(self):
        self.train("model", "rows.csv", JOB)
        self.write("bad.csv", [row[1:] for row in make_rows(5)], HEADER[1:])
        self.refused("predict model bad.csv", code=1, says=["bad.csv", "'x1'"])

    def test_damaged_checkpoint(self):
        self.train("model", "rows.csv", JOB)
        path = self.newest("model")
        whole = path.read_bytes()
        for name, damaged in (
            ("empty", b""),
            ("truncated", whole[:-1]),
            ("a bit of a weight", whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]),
            ("a word of the header", whole.replace(b"green", b"greet")),
        ):
            path.write_bytes(damaged)
            for command in ("inspect model", "evaluate model rows.csv", "predict model rows.csv"):
                with self.subTest(damage=name, command=command):
                    self.refused(command, code=1, says=[f"model/{path.name}"])

    def test_diverging_loss(self):
        self.refuse_training(
            "rows.csv --learning-rate 1e6 --steps 200",
            says=["diverged at step ", "--learning-rate"],
        )

    def test_failed_predict_keeps_files(self):
        self.train("model", "rows.csv", JOB)
        before = (self.dir / "rows.csv").read_bytes()
        self.refused("predict model rows.csv --output rows.csv", code=2, says=["overwrite"])
        bad = self.with_cell(99, "x1", "inf")
        self.refused("predict model --output rows.csv", bad, code=2, says=["labelled data"])
        (self.dir / "old.csv").write_text("earlier predictions")
        self.refused("predict model --output old.csv", bad, code=1, says=["line 99"])
        self.assertEqual((self.dir / "old.csv").read_text(), "earlier predictions")
        self.assertEqual(list(self.dir.glob("*.partial")), [])
        self.assertEqual((self.dir / "rows.csv").read_bytes(), before)

    def test_predict_overwrites_no_input(self):
        self.train("model", "rows.csv --checkpoint-steps 2", JOB)
        self.write("parts/a.csv", make_rows(5))
        (self.dir / "link.csv").symlink_to("parts/a.csv")
        before = self.files("parts"), self.files("model")
        for data in ("parts", "parts/*.csv", "link.csv"):
            for output in ("parts/a.csv", "link.csv"):
                self.refused("predict model", data, "--output", output, code=2, says=["an input"])
        redirected = ("sh", "-c", 'exec "$0" "$@" < parts/a.csv', *LOCKSTEP)
        self.refused(
            "predict model - --output parts/a.csv", program=redirected, code=2, says=["an input"]
        )
        for name in before[1]:
            for model in ("model", f"model/{name}"):
                command = f"predict {model} rows.csv --output model/{name}"
                self.refused(command, code=2, says=["a checkpoint"])
        self.assertEqual((self.files("parts"), self.files("model")), before)
        for _ in range(2):
            self.lockstep("predict model parts --output model/scores.csv")

    def test_label_that_looks_missing(self):
        for text in ("NA", "null", "NaN", "?"):
            says = ["bad.csv, line 9, column 'y'", f"'{text}'", "--categorical"]
            self.refuse_training(self.with_cell(9, "y", text), says=says)
        self.train("told", "bad.csv --categorical y", JOB)
        self.assertEqual(self.report("inspect told")["heads"][0]["classes"], ["?", "no", "yes"])
        self.train("none", self.with_cell(9, "y", "none"), JOB)
        countries = ["NA", *(f"A{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTU")]
        self.train("many", self.write("many.csv", enumerate(countries), "xy"), JOB)

    def test_classes_too_large_to_tell_apart(self):
        self.write("big.csv", [[i, (7, 2**53, 2**53 + 1)[i % 3]] for i in range(30)], "xy")
        for task in ("", "--task multiclass"):
            says = ["big.csv, line 3, column 'y'", "--categorical"]
            self.refuse_training("big.csv", task, says=says)
        self.train("told", "big.csv --categorical y", JOB)
        self.assertIn(str(2**53 + 1), self.report("inspect told")["heads"][0]["classes"])
        self.train("values", "big.csv --task regression", JOB)
        self.train("many", self.write("many.csv", [[i, i << 60] for i in range(21)], "xy"), JOB)

    def test_options_that_contradict_each_other(self):
        columns = ["--dnn-columns", '[{"type": "numeric", "key": "x1"}]']
        says = ["'x1'", "--ignore", "a feature column"]
        self.refuse_training("rows.csv --ignore x1", columns, code=2, says=says)
        self.write("values.csv", make_rows(100, "regression"))
        says = ["'y'", "--categorical", "--task regression"]
        self.refuse_training("values.csv --categorical y --task regression", code=2, says=says)


if __name__ == "__main__":
    main()
