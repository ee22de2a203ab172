"""Data, models and outputs at URLs, where nothing goes wrong on the way."""

import gzip
import io
import json
import signal
import struct
import zipfile

import pypi
from formats import require_duckdb, tarred
from harness import FOREVER, ROOT, main
from object_store import JOB, StoreCase


class Data(StoreCase):
    def test_every_scheme_gives_the_local_digest(self):
        local = self.digest("rows.csv")
        for root in ("s3://bucket", "gs://bucket", f"{self.store.url}/bucket"):
            self.assertEqual(self.digest(f"{root}/rows.csv"), local)

    def test_prefixes_and_globs_choose_as_directories_do(self):
        names = ["day=1/a.csv", "day=1/b&c.csv", "day=10/a.csv", "day=2/deep/a.csv"]
        hidden = ["_SUCCESS", "_temporary/a.csv", "day=1/.a.csv.crc", "day=1_$folder$"]
        for seed, name in enumerate(names + hidden):
            self.objects[f"set/{name}"] = self.rows(f"set/{name}", 60, seed)
        self.objects |= {"set": b"", "set/day=1/": b"", "settle.csv": b"not in the set"}
        for path in ("set", "set/", "set/*", "set/day=?", "set/*/", "set/*/a.csv", "se[t]/*1/*"):
            self.assertEqual(self.digest(f"s3://bucket/{path}"), self.digest(path), path)

    def test_a_prefix_with_brackets_is_not_a_glob(self):
        for seed, name in enumerate(["run[1]/a.csv", "run1/a.csv"]):
            self.objects[name] = self.rows(name, 60, seed)
        self.assertEqual(self.digest("s3://bucket/run[1]"), self.digest("run[1]"))

    def test_short_ranges_of_an_unstated_size_are_read_to_the_end(self):
        rows = self.objects["rows.csv"]

        def stingy(request):
            part = rows[request.first : rows.find(b"\n", request.first + 3000) + 1 or None]
            place = f"bytes {request.first}-{request.first + len(part) - 1}/*"
            return part and request.reply(206, part, ETag='"1"', Content_Range=place)

        self.store.fault = stingy
        self.assertEqual(self.digest(f"{self.store.url}/bucket/rows.csv"), self.digest("rows.csv"))

    def test_packed_files_and_those_that_need_seeking(self):
        rows, zipped = self.objects["rows.csv"], io.BytesIO()
        with zipfile.ZipFile(zipped, "w") as archive:
            archive.writestr("rows.csv", rows)
        packed = [gzip.compress(rows), zipped.getvalue(), tarred({"rows.csv": rows})]
        local = self.digest("rows.csv")
        for self.objects["packed"] in packed:
            self.assertEqual(self.digest("s3://bucket/packed"), local)

    def test_parquet(self):
        require_duckdb(self)
        convert = """
            import pyarrow.csv, pyarrow.parquet
            pyarrow.parquet.write_table(pyarrow.csv.read_csv("rows.csv"), "rows.parquet")
            print(0)
        """
        pypi.run(self, convert)
        self.objects["set/rows.parquet"] = (self.dir / "rows.parquet").read_bytes()
        self.assertEqual(self.digest("gs://bucket/set/*.parquet"), self.digest("rows.parquet"))

    def test_idx_finds_its_labels(self):
        images = struct.pack(">4I", 0x803, 40, 2, 2) + bytes(range(160))
        labels = struct.pack(">2I", 0x801, 40) + bytes([0, 1] * 20)
        for name, content in {"t-images-idx3": images, "t-labels-idx1": labels}.items():
            self.objects[name] = content
            (self.dir / name).write_bytes(content)
        remote = self.train("a", "s3://bucket/t-images-idx3 --steps 2")
        local = self.train("b", "t-images-idx3 --steps 2")
        self.assertEqual(remote["weights_digest"], local["weights_digest"])

    def test_the_cache_serves_until_the_etag_changes(self):
        cached = "s3://bucket/rows.csv --cache-dir cache"
        first = self.digest(cached)
        self.store.requests.clear()
        self.assertEqual(self.digest(cached), first)
        self.assertEqual({each[2]["Range"] for each in self.store.requests}, {"bytes=0-0"})
        self.objects["rows.csv"] = self.objects["rows.csv"].replace(b",-0.", b",-1.")
        (self.dir / "rows.csv").write_bytes(self.objects["rows.csv"])
        self.assertEqual(self.digest(cached), self.digest("rows.csv"))
        self.assertNotEqual(self.digest(cached), first)

    def test_mistakes(self):
        self.objects |= {"delta/_delta_log/0.json": b"{}", "delta/a.csv": b"y\n1\n"}
        for url, code, says in [
            ("s3://bucket/absent.csv", 1, "s3://bucket/absent.csv names no files"),
            ("gs://other/rows.csv", 1, "no such bucket"),
            (f"{self.store.url}/bucket/absent.csv", 1, "no such object"),
            ("s3://bucket/delta", 1, "Delta Lake"),
            ("s3:/bucket/rows.csv", 2, "s3://, gs:// or https://"),
            ("s3:///rows.csv", 2, "bucket's name"),
        ]:
            self.refused("train", url, JOB, code=code, says=[says])
        self.refused("train rows.csv --model-dir S3://bucket/m", JOB, code=2, says=["s3:// or"])
        for key in ("/m", "a//m", "m//", "./m", "a/../m"):
            untidy = f"train rows.csv --model-dir s3://bucket/{key}"
            self.refused(untidy, JOB, code=2, says=["doubled slash"])
        for user in ("me:se/cret", "me:se?cret", "me:secret"):
            url = f"{self.store.url}/bucket/m?cret".replace("//", f"//{user}@")
            says = [f"to {self.store.url}/bucket/m;"]
            self.refused("train rows.csv --model-dir", url, JOB, code=2, says=says)
        web = f"{self.store.url}/bucket/model"
        self.refused("train rows.csv --model-dir", web, JOB, code=2, says=["s3:// or gs://"])
        self.refused("train rows.csv --cache-dir s3://bucket/c", JOB, code=2, says=["local path"])


class Models(StoreCase):
    def test_a_bucket_holds_what_a_directory_would(self):
        job = JOB.replace("--epochs 2", "--epochs 6")
        job += " --export-best --checkpoint-steps 1 --keep-checkpoints 2 --eval rows.csv"
        self.objects["m/notes.txt"] = b"the user's"
        for model in ("local", "gs://bucket/m"):
            self.train(model, "rows.csv", job)
        files = [path for path in (self.dir / "local").rglob("*") if path.is_file()]
        names = [str(path.relative_to(self.dir / "local")) for path in files]
        stored = [name for name in self.store.below("m/") if name != ".lockstep-owner"]
        self.assertEqual(len(stored), len(names) + 1)
        self.assertIn("export/best.safetensors", names)
        for name, path in zip(names, files, strict=True):
            if "tfevents" not in name:  # whose names and bytes hold the time
                self.assertTrue(self.objects[f"m/{name}"] == path.read_bytes(), name)
        self.assertEqual(list((self.dir / "tmp").iterdir()), [])

        self.train("gs://bucket/m", "rows.csv --overwrite --validation 0", JOB)
        self.assertEqual(len(self.store.checkpoints("m")), 1)
        self.assertEqual(self.store.below("m/export/"), [])
        self.assertEqual(self.objects["m/notes.txt"], b"the user's")

    def test_models_load_from_a_prefix_an_object_and_the_web(self):
        self.train("local", "rows.csv", JOB)
        self.train("s3://bucket/m", "rows.csv", JOB)
        self.lockstep("export s3://bucket/m --output s3://bucket/e.safetensors")
        expected = self.predict("local rows.csv")
        web = f"{self.store.url}/bucket/e.safetensors"
        for model in ("s3://bucket/m", "gs://bucket/m/", "s3://bucket/e.safetensors", web):
            self.assertEqual(self.predict(model, "rows.csv"), expected)
            self.assertIn("weights_digest", self.report("inspect", model))
        self.refused("predict s3://bucket/none rows.csv", code=1, says=["has no checkpoint"])
        self.refused("predict s3://bucket/rows.csv rows.csv", code=1, says=["not a lockstep"])
        for option in ("--continue-from", "--warm-start"):
            remote = self.digest("rows.csv", option, "s3://bucket/m")
            self.assertEqual(remote, self.digest("rows.csv", option, "local"))
        again = "train rows.csv --model-dir s3://bucket/m --overwrite --warm-start s3://bucket/m"
        self.refused(again, JOB, code=1, says=["--overwrite would remove"])

    def test_a_refit_is_stored_and_served(self):
        job = f"rows.csv --time x3 --validation 0.2 {JOB}"
        local, remote = self.train("local", job), self.train("s3://bucket/m", job)
        self.assertIn("refit", remote)
        served = self.report("inspect s3://bucket/m")["weights_digest"]
        self.assertEqual(served, local["weights_digest"])
        self.train("s3://bucket/m", "rows.csv --overwrite", JOB)
        self.assertEqual(self.store.checkpoints("m/refit"), [])

    def test_workers_and_an_evaluator(self):
        job = "rows.csv --label y --hidden-units 8 --validation 0 --threads 1 --steps 40"
        job += " --eval rows.csv --eval-every 20 --export-best"
        self.lockstep("launch --workers 2 --evaluator -- train --model-dir s3://bucket/m", job)
        local = self.train("local", job)["weights_digest"]
        self.assertEqual(self.report("inspect s3://bucket/m")["weights_digest"], local)
        last = json.loads(self.objects["m/evaluations.jsonl"].splitlines()[-1])
        self.assertEqual(last["step"], 40)
        self.assertIn("best.safetensors", self.store.below("m/export/"))

    def test_import(self):
        source = ROOT / "tests/golden/estimators/v1_linear"
        command = [
            "import",
            source,
            "--config",
            source / "job.json",
            "--model-dir",
            "gs://bucket/m",
        ]
        digest = self.report(command)["weights_digest"]
        self.assertEqual(self.report("inspect gs://bucket/m")["weights_digest"], digest)
        self.assertIn("m/job.json", self.objects)
        self.refused(command, code=1, says=["holds a model"])

    def test_a_damaged_checkpoint_is_set_aside(self):
        job = "rows.csv --label y --hidden-units 8 --validation 0 --checkpoint-steps 5 --steps 10"
        whole = self.train("s3://bucket/m", job)["weights_digest"]
        newest = "m/checkpoint-000000010.safetensors"
        self.objects[newest] = damaged = self.objects[newest][:-1]
        done = self.lockstep("train --model-dir s3://bucket/m", job)
        self.assertIn(f"s3://bucket/{newest} is damaged", done.stderr)
        self.assertIn("Resuming from step 5", done.stderr)
        self.assertIn(whole, done.stdout)
        self.assertEqual(self.objects[newest + ".damaged"], damaged)

    def test_a_checkpoint_that_goes_after_the_listing_is_passed_over(self):
        job = "rows.csv --label y --hidden-units 8 --validation 0 --checkpoint-steps 5 --steps 10"
        whole = self.train("s3://bucket/m", job)["weights_digest"]
        oldest = "m/checkpoint-000000005.safetensors"
        self.store.fault = lambda r: r.key == oldest and r.refuse(404, "NoSuchKey")
        self.assertEqual(self.train("s3://bucket/m", job)["weights_digest"], whole)

    def test_a_late_upload_of_the_run_that_was_taken_over_is_removed(self):
        def land(request):
            if request.key == "m/job.json":
                self.objects["m/checkpoint-000999999.safetensors"] = b"the earlier run's"

        self.store.fault = land
        digest = self.train("s3://bucket/m", "rows.csv", JOB)["weights_digest"]
        self.assertEqual(self.report("inspect s3://bucket/m")["weights_digest"], digest)

    def test_the_later_of_two_runs_takes_over(self):
        job = "train rows.csv --label y --hidden-units 8 --validation 0 --model-dir s3://bucket/m"
        earlier = self.start(job, "--steps", FOREVER, "--checkpoint-steps 20")
        self.wait_until(lambda: self.store.checkpoints("m"), earlier)
        later = self.start(job, "--steps", FOREVER, "--checkpoint-steps 20")
        self.assertEqual(earlier.wait(60), 1)
        self.assertIn("another run has taken over s3://bucket/m/", earlier.log())
        later.send_signal(signal.SIGKILL)
        later.wait()
        self.assertEqual(len(list((self.dir / "tmp").iterdir())), 1)
        self.train("s3://bucket/other", "rows.csv", JOB)
        self.assertEqual(list((self.dir / "tmp").iterdir()), [])


class Outputs(StoreCase):
    def test_outputs_replace_only_their_own_kind(self):
        self.train("s3://bucket/m", "rows.csv", JOB)
        predict, report = "predict s3://bucket/m rows.csv", "report s3://bucket/m rows.csv"
        for _ in range(2):
            self.lockstep(predict, "--output s3://bucket/out.csv")
            self.lockstep(report, "--output gs://bucket/page.html")
            self.lockstep("export s3://bucket/m --output s3://bucket/e.safetensors")
        self.assertEqual(self.objects["out.csv"].decode(), self.lockstep(predict).stdout)
        self.assertIn(b"</html>", self.objects["page.html"])

        self.objects["set/a.csv"] = self.objects["rows.csv"]
        before = dict(self.objects)
        train = "train rows.csv --model-dir s3://bucket/e.safetensors"
        self.refused(train, JOB, code=1, says=["not a directory"])
        for command, target, says in [
            ("predict s3://bucket/m s3://bucket/rows.csv", "rows.csv", "an input"),
            (predict, "rows.csv", "labelled data"),
            (predict, "e.safetensors", "a model"),
            (predict, "m/job.json", "a model directory"),
            (predict, "folder/", "a directory"),
            (predict, "set", "a directory"),
            ("export s3://bucket/m --format safetensors", "m", "a directory"),
            (report, "out.csv", "not an HTML page"),
            ("export s3://bucket/m --format safetensors", "rows.csv", "not an earlier export"),
        ]:
            self.refused(command, f"--output s3://bucket/{target}", code=2, says=[says])
        self.assertTrue(self.objects == before)


if __name__ == "__main__":
    main()
