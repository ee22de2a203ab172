"""train, load and Model, with NumPy alone."""

import concurrent.futures
import ctypes
import gc
import json
import multiprocessing
import os
import pickle
import sys
import warnings
from pathlib import Path

import harness
import numpy as np
import support
import test_import
from support import QUICK, QUICK_ARGUMENTS, records

import lockstep


def train(rows=None, **options):
    return lockstep.train(rows or records(), **{"label": "y"} | QUICK | options)


class Training(support.Case):
    def test_files_and_rows_give_the_digest_of_the_command_and_write_nothing(self):
        rows = records()
        self.write_records("parts/a.csv", rows[:100])
        self.write_records("parts/b.csv", rows[100:])
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        sources = ["parts/*.csv", Path("parts"), ["parts/a.csv", "parts/b.csv"], rows, columns]
        digests = {train(source).weights_digest_ for source in sources}
        self.assertEqual(os.listdir(), ["parts"])
        self.assertEqual(digests, {self.digest_of_command("parts", QUICK_ARGUMENTS)})

    def test_the_best_weights_are_kept_and_refitted_without_a_directory(self):
        rows = [row | {"day": place // 10} for place, row in enumerate(records(600))]
        self.write_records("rows.csv", rows)
        for options in ({}, {"time": "day"}):
            model = train(rows, epochs=None, patience=2, learning_rate=0.1, eval=rows, **options)
            self.assertLess(model.report_["model_step"], model.report_["step"])
            flags = "--hidden-units 8 --ensemble 1 --patience 2 --learning-rate 0.1"
            digest = self.digest_of_command("rows.csv", flags, "--time day" if options else "")
            self.assertEqual(model.inspect()["weights_digest"], digest)
            self.assertEqual(model.report_["eval"]["loss"], model.evaluate(rows)["loss"])

    def test_a_directory_resumes_and_refuses_another_job(self):
        train(model_dir="m", epochs=1)
        self.assertEqual(train(model_dir="m").weights_digest_, train().weights_digest_)
        self.assertEqual(lockstep.load("m").weights_digest_, train().weights_digest_)
        self.raises(lockstep.ConflictError, "overwrite=True", train, model_dir="m", seed=4)
        continued = train(records(seed=2), continue_from="m")
        self.assertEqual(continued.report_["first_step"], lockstep.inspect("m")["step"])

    def test_a_job_file_gives_options_and_data_and_keywords_win(self):
        self.write_records("rows.csv", records())
        Path("job.yaml").write_text("label: y\nhidden_units: [8]\nepochs: 9\neval: rows.csv\n")
        model = lockstep.train("rows.csv", config="job.yaml", epochs=2, ensemble=1)
        self.assertEqual(model.weights_digest_, train().weights_digest_)
        self.assertEqual(model.report_["eval"]["examples"], 400)
        Path("bad.yaml").write_text("label: y\ndropout: 7\n")
        error = self.raises(lockstep.OptionError, "bad.yaml", train, config="bad.yaml")
        self.assertEqual(error.line, 2)

    def test_feature_columns_are_dictionaries(self):
        shop = {"type": "hash", "key": "shop", "num_buckets": np.int64(50)}
        columns = [
            {"type": "numeric", "key": "x1"},
            {"type": "embedding", "of": shop, "dimension": 3},
        ]
        model = train(dnn_columns=columns, strategy="mirrored", replicas=2)
        self.assertEqual(len(model.inspect()["columns"]), 2)
        self.assertIn("probability_yes", model.predict({"x1": 1, "shop": "a", "unused": object()}))

    def test_callbacks_hear_events_on_the_callers_thread_and_finish_on_time(self):
        events = []

        def finish_at_second(event):
            events.append(event)
            return (event["event"] == "validation" and event["epoch"] == 2) or "only True finishes"

        model = train(epochs=50, validation=0.3, callbacks=[finish_at_second])
        self.assertEqual((events[0]["event"], events[-1]["event"]), ("start", "end"))
        self.assertEqual(model.report_["epochs"], 2)
        self.assertEqual([point["epoch"] for point in model.history_], [1, 2])
        self.assertGreater(model.history_[0]["validation_auc"], 0)

    def test_an_exception_in_a_callback_saves_and_comes_out(self):
        def fail(event):
            if event["event"] == "progress":
                raise KeyError("mine")

        self.raises(KeyError, "mine", train, epochs=10**6, model_dir="m", callbacks=fail)
        self.assertGreater(self.last_step("m"), 0)

    def test_a_cluster_gives_the_chief_the_model_of_one_process(self):
        self.write_records("rows.csv", records())
        script = (
            "import lockstep\n"
            f"model = lockstep.train('rows.csv', label='y', model_dir='m', **{QUICK})\n"
            "open('digests', 'a').write(f'{model!r} {model.weights_digest_}\\n')"
        )
        self.lockstep("launch --workers 2 --", [sys.executable, "-c", script])
        lines = sorted(Path("digests").read_text().splitlines())
        self.assertIn("which the chief has", lines[0])
        self.assertEqual([line.split()[-1] for line in lines], [train().weights_digest_] * 2)

    def test_warnings_are_pythons_and_spell_keywords(self):
        rows = [row | {"copy": row["y"]} for row in records()]
        with self.assertWarnsRegex(lockstep.LockstepWarning, "'copy'.* with `ignore`") as caught:
            train(rows)
        self.assertEqual(caught.filename, __file__)

    def test_an_ignored_column_still_groups_the_rows(self):
        self.write_records("rows.csv", records())
        flags = "--group shop --ignore shop --validation 0.3"
        digest = self.digest_of_command("rows.csv", flags, QUICK_ARGUMENTS)
        self.assertEqual(train(group="shop", ignore="shop", validation=0.3).weights_digest_, digest)

    def test_names_with_commas_and_backslashes_stay_whole(self):
        rows = [row | {"a,b": row["x1"], "c\\": row["x2"], "d": row["x3"]} for row in records()]
        for ignore in (["c\\", "a,b", "d"], {"c\\", "a,b", "d"}):
            self.assertEqual(train(rows, ignore=ignore).weights_digest_, train().weights_digest_)


class Scoring(support.Case):
    def test_each_form_of_predictions_has_the_commands_columns(self):
        for task in ("binary", "multiclass", "regression"):
            rows = records(task=task)
            model = train(rows)
            model.save("model.safetensors")
            self.write_records("rows.csv", rows)
            text = self.lockstep("predict model.safetensors rows.csv --logits --keep shop").stdout
            loaded = lockstep.load("model.safetensors", keep="shop")
            listed = loaded.predict(rows, logits=True)
            for ours, theirs in zip(listed, harness.read_csv(text), strict=True):
                spelt = {k: v if isinstance(v, str) else f"{v:.9g}" for k, v in ours.items()}
                self.assertEqual(list(spelt.items()), list(theirs.items()))
            self.assertEqual([loaded.predict(row, logits=True) for row in rows], listed)
            columns = model.predict("rows.csv", logits=True, keep=["shop"])
            self.assertEqual(columns["prediction"].tolist(), [row["prediction"] for row in listed])
            report = loaded.predict("rows.csv", logits=True, output=f"{task}.csv")
            self.assertEqual((report["examples"], Path(f"{task}.csv").read_text()), (400, text))
            self.raises(lockstep.OptionError, "overwrite", model.predict, rows, output="rows.csv")

    def test_classes_keep_their_type(self):
        for kind, values in ((int, (3, -7)), (float, (0.5, 2.0)), (bool, (True, False))):
            rows = [row | {"y": values[row["y"] == "no"]} for row in records()]
            found = train(rows).predict(rows[0])["prediction"]
            self.assertIs(type(found), kind)
            self.assertIn(found, values)

    def test_explanations_are_those_of_the_command(self):
        self.write_records("rows.csv", records()[:20])
        model = train(model_dir="m")
        rows = model.predict(records()[:20], explain=True)
        for ours, theirs in zip(rows, self.predict("m rows.csv --explain"), strict=True):
            self.assertEqual(list(ours), list(theirs))
            for name in list(ours)[list(ours).index("baseline") :]:
                self.assertEqual(f"{ours[name]:.9g}", theirs[name])
        self.assertEqual(lockstep.load("m", explain=True).predict(records()[3]), rows[3])
        self.assertNotIn("baseline", model.predict(records()[3]))

    def test_evaluate_inspect_and_export_agree_with_the_command(self):
        self.write_records("rows.csv", records())
        model = train(model_dir="m")
        ranked = self.report("evaluate m rows.csv --importance")
        self.assertEqual(model.evaluate(records(), importance=True), ranked)
        self.assertNotIn("importance", model.evaluate("rows.csv"))
        self.assertEqual(lockstep.inspect("m"), self.report("inspect m"))
        self.assertEqual(
            lockstep.inspect(records(), label="y"), self.report("inspect rows.csv --label y")
        )
        self.lockstep("export m --output theirs.safetensors")
        self.assertEqual(model.to_bytes(), Path("theirs.safetensors").read_bytes())
        self.assertEqual(model.variable("dnn/logits/kernel").shape, (8, 1))
        self.raises(lockstep.NotFoundError, "no variable", model.variable, "dnn/logits/kernal")
        self.assertEqual(lockstep.devices()["devices"], self.report("devices")["devices"])

    def test_import_gives_the_model_of_the_command(self):
        source = test_import.GOLDEN / "dnn_classifier"
        job = test_import.job_for(source)
        Path("job.json").write_text(json.dumps(job))
        report = self.report("import", [source], "--model-dir theirs --config job.json")
        with self.assertWarns(lockstep.LockstepWarning):
            model = lockstep.import_tensorflow(source, model_dir="m", **job)
        self.assertEqual(model.inspect()["weights_digest"], report["weights_digest"])

    def test_pickles_bytes_threads_and_forks_give_the_same_predictions(self):
        model, rows = train(), records()
        wanted = model.predict(rows)
        copy = pickle.loads(pickle.dumps(model))
        self.assertEqual((copy.predict(rows), copy.history_), (wanted, model.history_))
        self.assertEqual(lockstep.load(model.to_bytes()).predict(rows), wanted)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(model.predict, rows)), wanted)

        def in_child():
            same = train().weights_digest_ == model.weights_digest_
            os._exit(not (same and model.predict(rows * 10) == wanted * 10))

        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join(harness.DEADLINE)
        self.assertEqual(child.exitcode, 0)

    def test_the_page_escapes_the_users_text(self):
        name = "<script>x</script>"
        rows = [{name: row["x1"], "<b>y": row["y"]} for row in records()]
        page = train(rows, label="<b>y", validation=0.3)._repr_html_()
        for text in ("&lt;script&gt;", "&lt;b&gt;y", "<svg", "auc"):
            self.assertIn(text, page)
        self.assertNotIn("<script", page)


class BadInput(support.Case):
    def test_options(self):
        unknown, wrong = lockstep.UnknownOptionError, lockstep.OptionError
        self.raises(unknown, "did you mean 'learning_rate'?", train, learning_rat=1)
        self.raises(TypeError, "did you mean 'seed'?", train, random_state=1)
        self.raises(unknown, "it is for predict", train, keep=["x1"])
        error = self.raises(wrong, "`batch_size` takes a whole number", train, batch_size=0.5)
        self.assertEqual(error.option, "batch_size")
        self.assertEqual(pickle.loads(pickle.dumps(error)).option, "batch_size")
        self.raises(wrong, "label=COLUMN", lockstep.train, records())
        self.raises(wrong, "model_dir=DIR", train, export_best=True)

    def test_data(self):
        model, rows = train(), records()
        mixed = [*rows[:5], rows[5] | {"x1": "a"}, *rows[6:]]
        error = self.raises(TypeError, "float in row 0 and str in row 5", train, mixed)
        self.assertEqual(error.column, "x1")
        self.assertEqual(
            train(mixed, ignore="x1").weights_digest_, train(ignore="x1").weights_digest_
        )
        for source in ({"x1": 1.0}, [{"x1": 1.0}]):
            self.raises(lockstep.DataError, "has no column", model.predict, source)
        self.raises(lockstep.DataError, "has no column", model.predict, [{"x1": 1, "z": {}}])
        vectors = [{"v": [row["x1"], row["x2"], row["x3"]], "y": row["y"]} for row in rows]
        self.raises(lockstep.DataError, "[row]", train(vectors).predict, {"v": vectors[0]["v"]})
        self.raises(lockstep.DataError, "Reshape", model.predict, np.zeros(3))
        self.raises(lockstep.DataError, "different lengths", model.predict, [[1, 2], [3]])
        self.raises(lockstep.DataError, "has 2 rows", train, {"y": [0, 1, 0], "x": [1, 2]})
        self.raises(FileNotFoundError, "absent.csv", train, "absent.csv")
        self.raises(lockstep.DamagedError, "damaged", lockstep.load, model.to_bytes()[:-1])

    def test_anything_gives_a_result_or_a_clear_exception(self):
        model, rows = train(), records(60)
        looped = []
        looped.append(looped)
        numbers = [0, -1, 2**63, 10**400, 1e300, float("nan"), float("inf"), 1j, True]
        texts = ["", "\0", "\udc80", "--x", b"\xff", "a" * 5000]
        others = [None, object(), [], {}, [[]], [{}], {1: 2}, looped, {"a": looped}, len, range(3)]
        arrays = [np.zeros(shape) for shape in ((), (0,), (0, 2), (2, 0), (2, 2, 2), (60, 0))]
        arrays += [np.zeros(60, kind) for kind in "? >i4 f2 g M8[Y] m8 S2 U2 V4 c8 O i1,i1".split()]  # noqa: SIM905
        columns = {key: [row[key] for row in rows] for key in rows[0]}
        warnings.simplefilter("ignore")
        for value in numbers + texts + others + arrays:
            calls = [
                (model.predict, value),
                (model.predict, rows[0] | {"x1": value}),
                (model.predict, rows[0] | {"shop": value}),
                (model.predict, columns | {"x1": value}),
                (model.evaluate, [row | {"y": value} for row in rows]),
                (lockstep.load, value),
                (lambda cells: train(columns | {"z": cells}), value),
                (lambda cell: train([row | {"z": cell} for row in rows]), value),
            ]
            for name in ("hidden_units", "dnn_columns", "label", "ignore", "dropout", "shuffle"):
                calls.append((lambda given, name=name: train(rows, **{name: given}), value))
            for place, (call, argument) in enumerate(calls):
                with self.subTest(value=repr(value)[:40], call=place):
                    try:  # noqa: SIM105
                        call(argument)
                    except lockstep.Error:
                        pass


class Mallinfo(ctypes.Structure):
    _fields_ = [("words", ctypes.c_size_t * 10)]


mallinfo = ctypes.CDLL(None).mallinfo2
mallinfo.restype = Mallinfo


class Leaks(support.Case):
    def held(self):
        """Bytes of C's heap, Python's blocks, and descriptors."""
        gc.collect()
        sys._clear_type_cache()
        words = mallinfo().words
        return np.array([words[4] + words[7], sys.getallocatedblocks(), len(os.listdir("/dev/fd"))])

    def test_calls_that_succeed_or_fail_keep_nothing(self):
        rows = [row | {"tags": ["a", "b"]} for row in records(40)]

        def use():
            model = pickle.loads(pickle.dumps(train(rows, epochs=1, threads=1)))
            model.predict(rows, keep="shop"), model.predict(records(1)[0] | {"tags": "a"})
            json.dumps(model.evaluate(rows))
            for bad in ({"x1": 1}, [{"x1": [[1]]}], rows[0] | {"x1": "a", "tags": "a"}):
                self.assertRaises(lockstep.Error, model.predict, bad)

        warnings.simplefilter("ignore")
        # Caches fill at first, so the quietest stretch counts. A leak would show in each.
        growth = []
        for _ in range(4):
            before = self.held()
            for _ in range(40):
                use()
            growth.append(self.held() - before)
        self.assertTrue((np.min(growth, axis=0) < [40 * 32, 40, 1]).all(), growth)


if __name__ == "__main__":
    harness.main()
