"""What each command prints, and the forms of data that it takes."""

import gzip
import json
import math
import os
import pty
import random
import re
import select
import signal
import struct

from harness import BUILD, DEADLINE, FOREVER, HEADER, SMALL, Case, main, make_rows, read_csv

JOB = f"--label y --steps 40 {SMALL}"
TINY = "--label y --steps 2 --hidden-units 4"


def idx(shape, values):
    return struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape) + bytes(values)


def as_float32(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def mean(values, weights):
    return math.fsum(v * w for v, w in zip(values, weights, strict=True)) / math.fsum(weights)


class WithRows(Case):
    def setUp(self):
        super().setUp()
        self.write("rows.csv", make_rows(300))


class Reports(WithRows):
    def test_train_evaluate_and_inspect_agree(self):
        self.write("test.csv", make_rows(101, seed=2))
        trained = self.train("model", "rows.csv --eval test.csv", JOB)
        self.assertEqual((trained["step"], trained["examples"]), (40, 2400))
        self.assertGreater(trained["examples_per_second"], 0)
        self.assertRegex(trained["weights_digest"], r"\A[0-9a-f]{16,}\Z")
        self.assertEqual(trained["eval"], self.report("evaluate model test.csv"))
        self.assertEqual(trained["eval"]["examples"], 101)
        for model in ("model", [self.newest("model")]):
            seen = self.report("inspect", model)
            self.assertEqual(seen["step"], 40)
            self.assertEqual(seen["weights_digest"], trained["weights_digest"])
            self.assertEqual(len(seen["columns"]), 5)
            self.assertIn([19, 7], [variable["shape"] for variable in seen["variables"]])
        self.assertIn(trained["weights_digest"], self.lockstep("inspect model").stdout)
        self.assertRegex(
            self.lockstep("evaluate model test.csv").stdout,
            rf"accuracy +{trained['eval']['accuracy']:.4f}\n",
        )

    def test_inspect_data(self):
        rows = make_rows(300)
        rows[3][0] = rows[4][0] = rows[5][3] = ""
        report = self.report("inspect --ignore x3", self.write("gaps.csv", rows))
        self.assertEqual(report["rows"], 300)
        self.assertEqual(
            [(each["name"], each["type"], each["missing"]) for each in report["columns"]],
            [
                ("x1", "numeric", 2),
                ("x2", "numeric", 0),
                ("x3", "ignored", 0),
                ("colour", "categorical", 1),
                ("shop", "categorical", 0),
                ("y", "categorical", 0),
            ],
        )

    def test_inspect_shows_what_training_leaves_out(self):
        rows = [[i, f"p{i}", "", i % 2] for i in range(50)]
        self.write("ids.csv", rows, ["number", "name", "blank", "y"])
        columns = self.report("inspect ids.csv --label y")["columns"]
        self.assertEqual(
            [(each["type"], each.get("reason")) for each in columns[:3]],
            [
                ("numeric", None),
                ("ignored", "its values seldom or never repeat"),
                ("ignored", "it is empty"),
            ],
        )
        shown = self.lockstep("inspect ids.csv --label y").stdout.partition("Columns:\n")[2]
        shown = re.sub(r"(?m)^ {4}.*\n", "", shown)  # training leaves out the values
        log = self.lockstep("train ids.csv --model-dir model", TINY).stderr
        warning = columns[0]["warning"]
        self.assertIn(shown.replace(f"; warning: {warning}", ""), log)
        self.assertRegex(log, f"lockstep: warning: .*'number'.*{warning}")
        self.assertIn("never repeat", self.lockstep("inspect ids.csv --ignore number,y").stdout)

    def test_bench(self):
        report = self.report("bench census --seconds 0.05 --threads 1")
        for key in ("examples_per_second", "gflops", "peak_gflops"):
            self.assertGreater(report[key], 0, key)
        self.assertIn(report["isa"], ("scalar", "avx2", "avx512", "neon"))
        self.assertEqual((report["threads"], report["precision"]), (1, "f32"))
        report = self.report("bench census --seconds 0.01 --precision bf16")
        self.assertEqual(report["precision"], "bf16")
        self.refused("bench censor", code=2, says=["censor", "census"])

    def test_help_and_version(self):
        overview = self.lockstep("--help").stdout
        for command, option, foreign in (
            ("train", "--hidden-units", "--logits"),
            ("evaluate", "--threads", "--epochs"),
            ("predict", "--keep", "--epochs"),
            ("inspect", "--label", "--epochs"),
            ("bench", "--seconds", "--label"),
        ):
            self.assertIn(f"\n  {command} ", overview)
            text = self.lockstep(command, "--help").stdout
            self.assertIn(f"usage: lockstep {command} ", text)
            self.assertIn(f"\n  {option} ", text)
            self.assertNotIn(f"\n  {foreign} ", text)
        self.assertRegex(self.lockstep("--version").stdout, r"\Alockstep \d+\.\d+\.\d+\n\Z")
        self.assertEqual(self.lockstep(code=2).stderr, overview)

    def test_log_has_no_bar(self):
        done = self.lockstep("train rows.csv --model-dir model", JOB, env={"TERM": "xterm"})
        self.assertRegex(done.stderr, r"colour +categorical, 4 distinct")
        self.assertIn("Finished after 40 steps", done.stdout)
        self.assertEqual(self.lockstep("train rows.csv --model-dir quiet --quiet", JOB).stderr, "")
        # A bar is first drawn a tenth of a second in, so this run outlasts a terminal's first bar.
        process = self.start(f"train rows.csv {JOB} --model-dir long --steps {FOREVER}")
        self.wait_until(lambda: "Training" in process.log(), process)
        self.read_bar()
        process.send_signal(signal.SIGINT)
        process.wait(DEADLINE)
        self.assertNotIn("\033", process.log())

    def read_bar(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.start(
            f"train rows.csv {JOB} --model-dir bar --steps {FOREVER} --threads 1",
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"},
        )
        os.close(theirs)
        shown = b""
        while shown.count(b"\033[K") < 2:
            self.assertTrue(select.select([ours], [], [], DEADLINE)[0], shown)
            self.assertLess(shown.count(b"rows/s\r\n"), 1, "a terminal got the lines of a log")
            shown += os.read(ours, 4096)
        return shown.decode()

    def test_terminal_has_a_bar(self):
        self.assertRegex(self.read_bar(), r"\r\[[#.]{20}\] epoch [\d.]+, loss [^\n]+\x1b\[K\r\[")

    def test_example_program(self):
        program = [BUILD / "train_and_predict"]
        lines = self.lockstep("model", program=program).stdout.splitlines()
        digest = self.report("inspect model")["weights_digest"]
        self.assertEqual(
            lines, [f"2520 steps, digest {digest}", "cactus at 40%: wait", "fern at 40%: water"]
        )
        self.assertIn("usage", self.lockstep(program=program, code=2).stderr)


class Metrics(Case):
    """Each metric is worked out again here from what predict prints."""

    def score(self, task):
        draw = random.Random(3)
        for name, seed in (("rows.csv", 1), ("test.csv", 2)):
            rows = make_rows(150, task, seed, noise=1)
            # Repeated features under other labels give tied scores.
            rows += [[*rows[i][:-1], rows[i + 1][-1]] for i in range(30)]
            self.write(name, [[*row, draw.choice((0, 0.5, 1, 3))] for row in rows], [*HEADER, "w"])
        for model, option in (("plain", "--ignore w"), ("weighted", "--weight w")):
            self.train(model, "rows.csv --learning-rate 0.02", JOB, option)
            rows = self.predict(model, "test.csv --keep y,w --logits")
            weights = [float(row["w"]) if model == "weighted" else 1 for row in rows]
            yield self.report("evaluate", model, "test.csv"), rows, weights

    def assert_metrics(self, report, **expected):
        self.assertEqual(report["examples"], 180)
        for key, value in expected.items():
            self.assertAlmostEqual(report[key], value, delta=1e-5 * value, msg=key)

    def assert_classifier(self, report, rows, weights):
        self.assert_metrics(
            report,
            accuracy=mean([row["prediction"] == row["y"] for row in rows], weights),
            loss=mean([-math.log(float(row[f"probability_{row['y']}"])) for row in rows], weights),
        )

    def test_binary(self):
        for report, rows, weights in self.score("binary"):
            self.assert_classifier(report, rows, weights)
            scored = [
                (float(r["logit"]), r["y"] == "yes", w) for r, w in zip(rows, weights, strict=True)
            ]
            yes = [(score, w) for score, positive, w in scored if positive and w > 0]
            no = [(score, w) for score, positive, w in scored if not positive]
            pairs = [((a > b) + (a == b) / 2, v * w) for a, v in yes for b, w in no]

            def precision(least, scored=scored):
                return mean(*zip(*((y, w) for s, y, w in scored if s >= least), strict=True))

            self.assert_metrics(
                report,
                auc=mean(*zip(*pairs, strict=True)),
                auc_precision_recall=mean([precision(s) for s, _ in yes], [w for _, w in yes]),
                precision=precision(math.ulp(0)),
                recall=mean([s > 0 for s, _ in yes], [w for _, w in yes]),
            )
            self.assertGreater(report["auc"], 0.6)

    def test_multiclass(self):
        for report, rows, weights in self.score("multiclass"):
            self.assert_classifier(report, rows, weights)
            self.assertNotIn("auc", report)

    def test_regression(self):
        for report, rows, weights in self.score("regression"):
            errors = [abs(float(row["prediction"]) - float(row["y"])) for row in rows]
            square = mean([error**2 for error in errors], weights)
            self.assert_metrics(report, loss=square, rmse=square**0.5, mae=mean(errors, weights))
            self.assertLess(report["rmse"], 20)

    def test_undefined_metric_is_null(self):
        self.train("model", self.write("rows.csv", make_rows(50)), TINY)
        self.write("no.csv", [row for row in make_rows(50) if row[-1] == "no"])
        self.assertIsNone(self.report("evaluate model no.csv")["auc"])


class Tasks(Case):
    def test_task_is_inferred_and_shown(self):
        cases = (
            (["b", "a"], "", "binary on 'y', with 'b' positive", ["a", "b"]),
            ([10, 9], "", "binary on 'y', with '10' positive", [9, 10]),
            ([0.5, 1.5], "", "binary", [0.5, 1.5]),
            (["b", "a"], "--positive-class a", "binary on 'y', with 'a' positive", ["b", "a"]),
            (["c", "a", "b"], "", "multiclass", ["a", "b", "c"]),
            (range(20), "", "multiclass on 'y', with 20 classes", range(20)),
            (range(21), "", "regression", []),
            ([0, 1, 2.5], "", "regression", []),
            (range(21), "--task multiclass", "multiclass", range(21)),
            ([0, 1], "--task regression", "regression", []),
        )
        for number, (labels, option, shown, classes) in enumerate(cases):
            with self.subTest(labels=labels, option=option):
                self.write("rows.csv", [[i, labels[i % len(labels)]] for i in range(63)], "xy")
                log = self.lockstep(f"train rows.csv --model-dir m{number}", TINY, option).stderr
                self.assertRegex(log, f"Task: {shown}.*change with --task")
                self.assertEqual(
                    list(self.predict(f"m{number} rows.csv")[0]),
                    ["prediction", *(f"probability_{name}" for name in classes)],
                )

    def test_positive_class_decides_recall(self):
        self.write("rows.csv", make_rows(300))
        report = self.train("model", "rows.csv --positive-class no --eval rows.csv", JOB)
        rows = [row for row in self.predict("model rows.csv --keep y") if row["y"] == "no"]
        found = sum(row["prediction"] == "no" for row in rows)
        self.assertAlmostEqual(report["eval"]["recall"], found / len(rows))


class Predictions(WithRows):
    def with_ids(self, ids):
        """Rows with no label, and with columns in another order."""
        rows = [[*row[4::-1], name] for row, name in zip(make_rows(len(ids)), ids, strict=True)]
        return self.write("new.csv", rows, [*HEADER[4::-1], "id"])

    def test_kept_columns_come_first_and_unchanged(self):
        self.train("model", "rows.csv", JOB)
        ids = ["007", "1.50", "a,b", 'say "hi"', "two\nlines", "", "naïve", "9007199254740993"]
        rows = self.predict("model --keep id,colour", self.with_ids(ids))
        self.assertEqual(
            list(rows[0]), ["id", "colour", "prediction", "probability_no", "probability_yes"]
        )
        self.assertEqual([row["id"] for row in rows], ids)
        expected = self.predict("model rows.csv --keep colour")[: len(ids)]
        self.assertEqual([{k: v for k, v in r.items() if k != "id"} for r in rows], expected)

    def test_logits_give_the_probabilities(self):
        self.train("model", self.write("rows.csv", make_rows(300, "multiclass")), JOB)
        for row in self.predict("model rows.csv --logits"):
            powers = {
                name: math.exp(float(row[f"logit_{name}"])) for name in ("high", "low", "mid")
            }
            self.assertEqual(row["prediction"], max(powers, key=powers.get))
            for name, power in powers.items():
                share = power / sum(powers.values())
                self.assertAlmostEqual(float(row[f"probability_{name}"]), share, delta=1e-6)

    def test_numbers_read_back_exactly(self):
        # The mean over one row is that row's prediction, which the JSON gives as a double.
        rows = make_rows(300, "regression")
        self.train("model", self.write("rows.csv", rows), JOB)
        for row, printed in zip(rows[:12], self.predict("model rows.csv"), strict=False):
            exact = self.report("evaluate model", self.write("row.csv", [row]))["prediction/mean"]
            self.assertEqual(as_float32(float(printed["prediction"])), exact)

    def test_output_file(self):
        self.train("model", "rows.csv", TINY)
        (self.dir / "out").mkdir()
        (self.dir / "out/scores.csv").write_text("old\n" * 9999)
        self.assertEqual(self.lockstep("predict model rows.csv --output out/scores.csv").stdout, "")
        expected = self.lockstep("predict model rows.csv").stdout.encode()
        self.assertEqual(self.files("out"), {"scores.csv": expected})
        self.assertEqual(self.report("predict model rows.csv --output x.csv")["examples"], 300)

    def test_formulas_are_guarded(self):
        self.train("model", "rows.csv", TINY)
        formulas, harmless = ["=1+1", "+A1", "-A1", "@SUM(A1)", "-1+2"], ["-1", "+2.5e-3", "a=b"]
        command = f"predict model --keep id {self.with_ids(formulas + harmless)}"
        guarded, raw = self.lockstep(command), self.lockstep(command, "--raw")
        self.assertEqual(
            [row["id"] for row in read_csv(guarded.stdout)],
            [f"'{text}" for text in formulas] + harmless,
        )
        self.assertRegex(guarded.stderr, "5 cells.*--raw")
        self.assertEqual([row["id"] for row in read_csv(raw.stdout)], formulas + harmless)
        self.assertEqual(raw.stderr, "")

    def test_class_names_are_guarded(self):
        self.write("rows.csv", [[i, ("=A1", "=B1")[i % 2]] for i in range(50)], "xy")
        self.train("model", "rows.csv", TINY)
        self.assertIn(self.predict("model rows.csv")[0]["prediction"], ("'=A1", "'=B1"))


class Data(WithRows):
    def test_every_form_of_the_rows_gives_the_same_bytes(self):
        rows, text = make_rows(300), (self.dir / "rows.csv").read_bytes()
        (self.dir / "packed").write_bytes(gzip.compress(text))
        (self.dir / "windows.csv").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        for name, part in (("c", rows[110:]), ("a", rows[:110]), ("b", [])):
            self.write(f"parts/{name}.csv", part)
        (self.dir / "parts/_SUCCESS").touch()
        self.train("plain", "rows.csv", JOB)
        expected = self.lockstep("predict plain rows.csv").stdout
        forms = (
            ("packed", b""),
            ("windows.csv", b""),
            ("-", text),
            ("-", gzip.compress(text)),
            ("parts", b""),
            ("parts/*.csv", b""),
            ("parts/a.csv parts/c.csv", b""),
        )
        for number, (data, stdin) in enumerate(forms):
            with self.subTest(data=data):
                self.train(f"m{number}", data, JOB, stdin=stdin)
                self.assert_same_checkpoint(f"m{number}", "plain")
                self.assertEqual(self.lockstep("predict plain", data, stdin=stdin).stdout, expected)

    def test_subdirectories(self):
        rows = make_rows(300)
        (self.dir / "table/day=1/hour=0").mkdir(parents=True)
        for name, part in (
            ("z.csv", rows[250:]),
            ("day=2/a.csv", rows[150:250]),
            ("day=1/hour=0/b.csv", rows[:100]),
            ("day=10/a.csv", rows[100:150]),
            ("_temporary/a.csv", rows),
            ("day=2/.old/a.csv", rows),
        ):
            self.write(f"table/{name}", part)
        self.train("model", "rows.csv", TINY)
        expected = self.predict("model rows.csv")
        for data in ("table", "table/", "table/*", "table/*/ table/z.csv"):
            self.assertEqual(self.predict("model", data), expected, data)
        link = self.dir / "table/day=2/link"
        for target in ("..", "../day=1"):
            link.symlink_to(target)
            self.refused("inspect table", code=1, says=["table/day=2/link", "same directory"])
            link.unlink()

    def test_idx(self):
        draw = random.Random(4)
        labels = [draw.randrange(3) for _ in range(200)]
        # The bright row of each 3 x 5 image is its class.
        pixels = [draw.randrange(99) + 150 * (i // 5 == y) for y in labels for i in range(15)]
        for name, content in (
            ("images", idx((200, 3, 5), pixels)),
            ("labels", idx((200,), labels)),
            ("short", idx((199,), labels[1:])),
            ("a-images-idx3-ubyte.gz", gzip.compress(idx((200, 3, 5), pixels))),
            ("a-labels-idx1-ubyte.gz", gzip.compress(idx((200,), labels))),
        ):
            (self.dir / name).write_bytes(content)
        job = "--hidden-units 16 --steps 80 --learning-rate 0.02"
        self.train("named", "images --labels labels", job)
        self.train("found", "a-images-idx3-ubyte.gz", job)
        self.assert_same_checkpoint("named", "found")
        self.assertEqual(self.report("evaluate named images --labels labels")["accuracy"], 1)
        self.assertEqual([int(row["prediction"]) for row in self.predict("named images")], labels)
        self.refused("train images --model-dir m", job, code=2, says=["--labels"])
        for data, output in (
            ("images --labels labels", "labels"),
            ("a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte.gz"),
        ):
            self.refused("predict named", data, "--output", output, code=2, says=["an input"])
        self.refused("evaluate named images --labels short", code=1, says=["199", "200"])

    def test_validation_data_holds_no_row_out(self):
        self.write("held.csv", make_rows(77, seed=2))
        report = self.train("model", "rows.csv --label y --validation held.csv --epochs 2", SMALL)
        self.assertEqual((report["examples"], report["validation"]["examples"]), (600, 77))
        report = self.train("split", "rows.csv --label y --validation 0.2 --epochs 2", SMALL)
        self.assertEqual((report["examples"], report["validation"]["examples"]), (480, 60))

    def test_eval_data_never_steers(self):
        flipped = [[*row[:-1], "no" if row[-1] == "yes" else "yes"] for row in make_rows(300)]
        self.write("flipped.csv", flipped)
        job = f"rows.csv --label y --patience 2 --epochs 30 --learning-rate 0.02 {SMALL}"
        self.train("alone", job)
        self.assertLess(self.train("watched", job, "--eval flipped.csv")["eval"]["accuracy"], 0.3)
        self.assertEqual(self.files("watched"), self.files("alone"))

    def test_dnn_columns(self):
        colours = {"type": "vocabulary", "key": "colour", "vocabulary": ["red", "blue"]}
        buckets = {"type": "bucketized", "key": "x2", "boundaries": [-1, 0, 1]}
        columns = [
            {"type": "numeric", "key": "x1"},
            {"type": "embedding", "of": colours, "dimension": 6},
            {"type": "indicator", "of": buckets},
        ]
        self.train("model", "rows.csv", TINY, ["--dnn-columns", json.dumps(columns)])
        shapes = [each["shape"] for each in self.report("inspect model")["variables"]]
        self.assertIn([2, 6], shapes)
        self.assertIn([1 + 6 + 4, 4], shapes)
        rows = [[2, 0.1, "red"], [2, 0.9, "red"], [2, 1.1, "red"]]
        first, same_bucket, next_bucket = self.predict(
            "model", self.write("new.csv", rows, ["x1", "x2", "colour"])
        )
        self.assertEqual(first, same_bucket)
        self.assertNotEqual(first, next_bucket)


if __name__ == "__main__":
    main()
