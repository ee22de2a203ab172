"""No command loses, damages or exposes a file."""

import gzip
import json
import os
import shutil
import signal
import stat
import subprocess
import threading

from harness import DEADLINE, FOREVER, LOCKSTEP, ROOT, Case, checkpoint_name, main, make_rows
from workbook import workbook

JOB = "rows.csv --label y --hidden-units 4"
EVERY_FILE = "--epochs 2 --validation 0.2 --eval rows.csv --eval-every 1 --export-best"


class FileCase(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.write("rows.csv", make_rows(200))

    def contents(self, top="."):
        return {p: p.read_bytes() for p in (self.dir / top).rglob("*") if p.is_file()}

    def mode(self, name):
        return stat.S_IMODE((self.dir / name).stat().st_mode)

    def modes(self, top):
        return {self.mode(path) for path in [self.dir / top, *(self.dir / top).rglob("*")]}

    def drafts(self):
        return list(self.dir.rglob("*.partial"))

    def exports(self):
        """A name for each format that this build writes."""
        probe = subprocess.run(
            [*LOCKSTEP, "export", "m", "--output", "probe.onnx"], cwd=self.dir, capture_output=True
        )
        lacking = b"this build cannot write ONNX" in probe.stderr
        return ["out.safetensors", *([] if lacking else ["out.onnx"])]


class Outputs(FileCase):
    def setUp(self):
        super().setUp()
        self.train("m", JOB, "--epochs 1")

    def test_export_replaces_only_an_earlier_export(self):
        (self.dir / "link").symlink_to("rows.csv")
        (self.dir / "theirs.onnx").write_bytes(b"\x08\x08\x12\x07pytorch")
        (self.dir / "theirs.safetensors").write_bytes(b"\x02\0\0\0\0\0\0\0{}")
        before = self.contents()
        for name in ["rows.csv", "link", "theirs.onnx", "theirs.safetensors"]:
            self.refused("export m --output", name, code=2, says=["not an earlier export"])
        self.assertEqual(self.contents(), before)
        for name in self.exports():
            (self.dir / name).touch()
            for _ in range(2):
                self.lockstep("export m --output", name)

    def test_predict_replaces_predictions_and_not_labelled_rows(self):
        self.write("new.csv", make_rows(5, seed=2))
        self.refused("predict m new.csv --output rows.csv", code=2, says=["labelled data"])
        for _ in range(2):
            self.lockstep("predict m new.csv --keep x1,y --output out.csv")

    def test_predict_replaces_no_data_in_any_form(self):
        rows = (self.dir / "rows.csv").read_text()
        forms = {
            "upper": rows.upper().encode(),
            "titled": b"Report\n\n" + rows.encode(),
            "unlabelled": b"\xef\xbb\xbfx1\n1\n",
            "utf-16": rows.encode("utf-16"),
            "gzip": gzip.compress(rows.encode()),
            "workbook": workbook([["x1", "y"], [1, 2]]),
        }
        for name, content in forms.items():
            (self.dir / name).write_bytes(content)
            self.refused("predict m rows.csv --output", name, code=2, says=["would overwrite"])
            self.assertEqual((self.dir / name).read_bytes(), content)
        for name in ("p.parquet", "p.CSV.GZ"):
            self.refused("predict m rows.csv --output", name, code=2, says=["plain CSV", ".csv"])
            self.assertFalse((self.dir / name).exists())

    def test_exports_at_once_leave_one_whole_file(self):
        wholes = []
        for seed in range(2):
            self.train(f"m{seed}", "rows.csv --label y --steps 1 --seed", seed)
            self.lockstep(f"export m{seed} --output {seed}.safetensors")
            wholes.append((self.dir / f"{seed}.safetensors").read_bytes())
        for _ in range(3):
            runs = [self.start(f"export m{i % 2} --output out.safetensors") for i in range(6)]
            self.assertEqual([run.wait(DEADLINE) for run in runs], [0] * 6)
            self.assertTrue((self.dir / "out.safetensors").read_bytes() in wholes)
        self.assertEqual(self.drafts(), [])

    def test_links_stay_and_other_names_keep_their_content(self):
        (self.dir / "real").mkdir()
        for command in ["export m", "predict m rows.csv"]:
            name = command.split()[0]
            (self.dir / name).symlink_to(f"real/{name}")
            self.lockstep(command, "--output", name)
            self.assertTrue((self.dir / name).is_symlink())
            os.link(self.dir / "real" / name, self.dir / f"{name}.kept")
            self.lockstep(command, "--output", name)
            self.assertFalse((self.dir / name).samefile(self.dir / f"{name}.kept"))

    def test_standard_output_by_name_is_not_replaced(self):
        (self.dir / "log").write_text("earlier\n")
        appending = ("sh", "-c", 'exec "$0" "$@" >> log', *LOCKSTEP)
        self.lockstep("predict m rows.csv --output /dev/stdout", program=appending)
        self.assertTrue((self.dir / "log").read_text().startswith("earlier\nprediction,"))

    def test_a_bad_path_is_found_before_the_rows_are_read(self):
        for path in ["absent/out.csv", "m", "rows.csv/out.csv", "absent/"]:
            run = self.start("predict m - --output", path, stdin=subprocess.PIPE)
            self.addCleanup(run.stdin.close)
            self.assertEqual(run.wait(DEADLINE), 1)
            self.assertIn(f"cannot write {path}", run.log())

    def interrupt_predict(self, number):
        def restore_signal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)

        run = self.start(
            "predict m - --output out.csv", stdin=subprocess.PIPE, preexec_fn=restore_signal
        )
        self.addCleanup(run.stdin.close)
        self.wait_until(self.drafts, run)
        run.send_signal(number)
        self.assertEqual(run.wait(DEADLINE), -number)

    def test_a_signal_leaves_the_old_predictions_and_nothing_else(self):
        (self.dir / "out.csv").write_text("old")
        for number in [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]:
            self.interrupt_predict(number)
            self.assertEqual(self.drafts(), [])
        self.interrupt_predict(signal.SIGKILL)
        self.assertEqual((self.dir / "out.csv").read_text(), "old")
        self.lockstep("predict m rows.csv --output out.csv")
        self.assertEqual(self.drafts(), [])

    def test_a_signal_leaves_no_part_of_an_export(self):
        self.train("large", "rows.csv --label y --steps 1 --hidden-units 1024,1024 --ensemble 1")
        for _ in range(100):
            run = self.start("export large --output out.safetensors")
            while run.poll() is None and not self.drafts():
                pass
            run.terminate()
            code = run.wait(DEADLINE)
            self.assertEqual(self.drafts(), [])
            if code == -signal.SIGTERM and not (self.dir / "out.safetensors").exists():
                return
            (self.dir / "out.safetensors").unlink()
        self.fail("no signal came during an export")


class Permissions(FileCase):
    def test_public_data_leaves_it_to_the_umask(self):
        self.train("m", JOB, EVERY_FILE)
        self.assertEqual(self.modes("m"), {0o755, 0o644})

    def test_all_that_comes_from_private_data_is_private(self):
        self.write("public.csv", make_rows(50, seed=2))
        (self.dir / "rows.csv").chmod(0o600)
        self.train("m", "public.csv", JOB, EVERY_FILE, "--cache-dir cache")
        self.assertLessEqual(
            {"evaluations.jsonl", "best.json"}, {p.name for p in self.contents("m")}
        )
        self.assertEqual(self.modes("m") | self.modes("cache"), {0o700, 0o600})
        for name in self.exports():
            self.lockstep("export m --output", name)
            self.assertEqual(self.mode(name), 0o600)
        self.lockstep("predict m public.csv --output by-model.csv")
        self.train("public", "public.csv --label y --hidden-units 4 --steps 1")
        self.lockstep("predict public rows.csv --output by-data.csv")
        self.assertEqual({self.mode("by-model.csv"), self.mode("by-data.csv")}, {0o600})
        self.train("again", "public.csv --config m/job.json")
        self.assertEqual(self.modes("again"), {0o700, 0o600})
        for option in ["--continue-from", "--warm-start"]:
            self.train(option[2:], "public.csv --label y --hidden-units 4 --steps 1", option, "m")
            self.assertEqual({self.mode(path) for path in self.contents(option[2:])}, {0o600})

    def test_each_way_of_naming_private_data_counts(self):
        self.write("closed/rows.csv", make_rows(50))
        (self.dir / "closed").chmod(0o700)
        (self.dir / "link.csv").symlink_to("closed/rows.csv")
        (self.dir / "closed/.words").write_text("red\n")
        column = {"type": "vocabulary", "key": "colour", "vocabulary_file": "closed/.words"}
        cases = ["closed", "link.csv", "rows.csv --validation link.csv", "-"]
        cases += [["rows.csv", "--linear-columns", json.dumps([column])]]
        redirected = ("sh", "-c", 'exec "$0" "$@" < link.csv', *LOCKSTEP)
        for i, data in enumerate(cases):
            self.train(f"m{i}", data, "--label y --steps 1", program=redirected)
            self.assertEqual(self.modes(f"m{i}"), {0o700, 0o600}, data)
        self.train("closed/m", "link.csv --label y --steps 1")
        self.assertEqual(self.modes("closed/m"), {0o755, 0o644})
        self.lockstep("export closed/m --output out.safetensors")
        self.assertEqual(self.mode("out.safetensors"), 0o600)

    def test_an_import_is_as_private_as_its_source(self):
        shutil.copytree(ROOT / "tests/golden/dnn_classifier", self.dir / "theirs")
        facts = json.loads((self.dir / "theirs/model.json").read_text())
        job = {key: facts[key] for key in ("inputs", "dnn_columns")} | {"activation": "relu"}
        (self.dir / "job.yaml").write_text(json.dumps(job))
        next((self.dir / "theirs").glob("*.data-*")).chmod(0o600)
        self.lockstep("import theirs --config job.yaml --model-dir m")
        self.assertEqual(self.modes("m"), {0o700, 0o600})

    def test_a_group_that_reads_the_data_reads_the_model(self):
        group = 4242 if os.geteuid() == 0 else os.getegid()
        os.chown(self.dir / "rows.csv", -1, group)
        (self.dir / "rows.csv").chmod(0o640)
        self.train("m", JOB, EVERY_FILE)
        self.assertEqual(self.modes("m"), {0o750, 0o640})
        self.assertEqual({path.stat().st_gid for path in self.contents("m")}, {group})

    def test_a_replaced_file_keeps_its_mode(self):
        self.train("m", JOB, "--steps 1")
        commands = [f"export m --output {name}" for name in self.exports()]
        for command in [*commands, "predict m rows.csv --output out.csv"]:
            name = command.split()[-1]
            self.lockstep(command)
            (self.dir / name).chmod(0o660)
            self.lockstep(command)
            self.assertEqual(self.mode(name), 0o660)
        (self.dir / "m/job.json").chmod(0o600)
        self.train("m", JOB, "--steps 2")
        self.assertEqual(self.mode("m/job.json"), 0o600)


class Directories(FileCase):
    def test_the_default_is_model(self):
        self.assertIn("model", self.lockstep("train", JOB, "--steps 2").stdout)
        self.assertEqual(self.steps("model"), [2])

    def test_a_run_whose_directory_has_gone_fails_and_touches_nothing(self):
        for take_away in [shutil.rmtree, lambda path: path.rename(self.dir / "moved")]:
            old = self.start(
                f"train {JOB} --model-dir m --steps {FOREVER} --keep-checkpoints 1",
                "--checkpoint-steps 20 --eval rows.csv --eval-every 10 --export-best",
            )
            self.wait_until(lambda: self.steps("m"), old)
            old.send_signal(signal.SIGSTOP)
            os.waitpid(old.pid, os.WUNTRACED)
            take_away(self.dir / "m")
            self.train("m", JOB, "--steps 3 --seed 1")
            before = self.contents("m")
            old.send_signal(signal.SIGCONT)
            self.assertEqual(old.wait(DEADLINE), 1)
            self.assertIn("m was removed or moved", old.log())
            self.assertEqual(self.contents("m"), before)
            shutil.rmtree(self.dir / "m")

    def test_overwrite_removes_only_its_own_files(self):
        self.train("m", JOB, EVERY_FILE)
        (self.dir / "m" / f"{checkpoint_name(7)}.damaged").write_text("set aside")
        theirs = ["notes.txt", "export/mine", "checkpoint-1.safetensors", "events.out.tfevents.1.a"]
        for name in theirs:
            (self.dir / "m" / name).write_text(name)
        subprocess.run(["cp", "-al", "m", "backup"], cwd=self.dir, check=True)
        before, backup = self.contents("m"), self.contents("backup")
        for mistake in ["--ignore absent", "--continue-from m", "--warm-start m"]:
            code = 2 if "absent" in mistake else 1
            self.refused("train", JOB, "--model-dir m --overwrite", mistake, code=code, says=[])
        self.assertEqual(self.contents("m"), before)

        job = "rows.csv --label colour --steps 1 --save-summary-steps 0"
        self.refused("train", job, "--model-dir m", code=1, says=["--overwrite"])
        self.assertEqual(
            self.train("m", job, "--overwrite")["weights_digest"],
            self.train("fresh", job)["weights_digest"],
        )
        left = {str(path.relative_to(self.dir / "m")) for path in (self.dir / "m").rglob("*")}
        self.assertEqual(left, {*theirs, "export", "job.json", checkpoint_name(1)})
        self.assertEqual(self.contents("backup"), backup)

    def test_no_restart_overwrites_the_run_that_it_should_resume(self):
        (self.dir / "job.yaml").write_text("overwrite: true")
        for option in ["--overwrite", "--config job.yaml"]:
            launch = "launch --workers 1 --max-restarts 1 -- train"
            self.refused(launch, JOB, option, code=2, says=["--overwrite"])

    def test_a_new_run_replaces_no_file_of_the_users(self):
        for name in ["job.json", "export/best.json", "export/best.safetensors"]:
            (self.dir / "m" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / "m" / name).write_text('{"label": "y"}')
            for option in ["", "--overwrite"]:
                self.refused(
                    f"train {JOB} --model-dir m {EVERY_FILE} {option}",
                    code=2 if "safetensors" in name else 1,
                    says=[name],
                )
            self.assertEqual((self.dir / "m" / name).read_text(), '{"label": "y"}')
            shutil.rmtree(self.dir / "m")

    def test_a_log_of_the_users_is_left_alone(self):
        (self.dir / "evaluations.jsonl").write_text('{"step": 1, "y": 0}\n')
        done = self.lockstep("train", JOB, EVERY_FILE, "--model-dir . --overwrite")
        self.assertIn("is not logged", done.stderr)
        self.assertEqual((self.dir / "evaluations.jsonl").read_text(), '{"step": 1, "y": 0}\n')

    def test_a_rerun_from_another_model_is_refused(self):
        for option in ["--continue-from", "--warm-start"]:
            for seed in range(2):
                self.train(f"old{seed}", JOB, "--steps 2 --overwrite --seed", seed)
            job = f"train {JOB} --steps 2 --model-dir {option[2:]}"
            self.lockstep(job, option, "old0")
            shutil.copy(self.newest("old0"), self.dir / "copy.safetensors")
            for same in [f"{option} old0", f"{option} copy.safetensors", ""]:
                self.lockstep(job, same)
            for other in ["old1", "absent"]:
                self.refused(job, option, other, code=1, says=[f"another {option}"])
            self.train("old0", JOB, "--steps 3")
            self.refused(job, option, "old0", code=1, says=[f"another {option}"])
            shutil.rmtree(self.dir / "old0")
            self.lockstep(job, option, "old0")
            self.refused(
                f"train {JOB} --steps 2 --seed 1 --model-dir old1 {option} copy.safetensors",
                code=1,
                says=[f"did not start with {option}"],
            )
        self.refused(
            job,
            "--warm-start copy.safetensors --warm-start-variables dnn/logits",
            code=1,
            says=["--warm-start-variables"],
        )

    def test_a_model_that_is_overwritten_in_use_gives_an_error(self):
        column = {"type": "hash", "key": "shop", "num_buckets": 400_000}
        for seed in range(2):
            job = ["--linear-columns", json.dumps([column]), "--steps", seed + 1]
            self.train(f"m{seed}", "rows.csv --label y", job)
            self.lockstep(f"export m{seed} --output {seed}.safetensors")
        wanted = self.report("evaluate 0.safetensors rows.csv")
        os.mkfifo(self.dir / "pipe")

        def feed(replace):
            # Opening the pipe waits for the command, which by then has loaded the model.
            with open(self.dir / "pipe", "wb") as pipe:
                replace(self.dir / "1.safetensors", self.dir / "served.safetensors")
                pipe.write((self.dir / "rows.csv").read_bytes())

        def serve_while(replace):
            shutil.copy(self.dir / "0.safetensors", self.dir / "served.safetensors")
            threading.Thread(target=feed, args=[replace], daemon=True).start()
            return "evaluate served.safetensors pipe --memory 1M"

        self.refused(serve_while(shutil.copy2), code=1, says=["was overwritten"])
        self.assertEqual(self.report(serve_while(os.rename)), wanted)

    def test_vocabularies_that_no_header_holds_are_refused_before_training(self):
        # JSON within JSON spells a control character in seven bytes.
        words = "".join(f"{i}{chr(1) * 1000}\n" for i in range(7200))
        (self.dir / "words").write_text(words)
        columns = [
            {"type": "vocabulary", "key": key, "vocabulary_file": "words"}
            for key in ["shop", "colour"]
        ]
        self.refused(
            f"train rows.csv --label y --model-dir m --steps {FOREVER} --checkpoint-seconds 1e9",
            ["--linear-columns", json.dumps(columns)],
            code=1,
            says=["100 MB"],
        )
        self.assertEqual(self.contents("m"), {})


if __name__ == "__main__":
    main()
