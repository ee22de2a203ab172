"""Object storage that is busy, silent, cut off, changing or unlike S3."""

import itertools
import os
import signal
import socket

from harness import FOREVER, main
from object_store import JOB, StoreCase

MANY = "s3://bucket/many.csv --ignore note"
TIMEOUT = "LOCKSTEP_STORAGE_TIMEOUT"


class Reading(StoreCase):
    def put_many(self, megabytes):
        self.objects["many.csv"] = self.many_rows(megabytes)
        return self.digest("many.csv --ignore note")

    def test_a_busy_server_is_asked_again(self):
        codes = iter([429, 0, 500, 0, 503, 0, 408])
        self.store.fault = lambda r: (code := next(codes, 0)) and r.refuse(code, "SlowDown")
        self.objects["set/rows.csv"] = self.objects["rows.csv"]
        self.assertEqual(self.digest("s3://bucket/set"), self.digest("rows.csv"))
        self.assertIsNone(next(codes, None))

    def test_a_refusal_is_not(self):
        self.store.fault = lambda request: request.refuse(403, "AccessDenied")
        self.refused("train s3://bucket/rows.csv", code=1, says=["403 AccessDenied", "give keys"])
        self.assertEqual(len(self.store.requests), 1)

    def test_a_server_that_stays_busy_or_silent_or_away_is_given_up(self):
        self.store.fault = lambda request: request.refuse(503, "SlowDown", Retry_After=3600)
        says = ["503 SlowDown, after 2 tries", TIMEOUT]
        self.refused("train s3://bucket/rows.csv", env={TIMEOUT: "1.5"}, code=1, says=says)
        self.store.fault = lambda request: request.hang()
        self.refused(
            "train s3://bucket/rows.csv", env={TIMEOUT: "0.3"}, code=1, says=["gone silent"]
        )
        with socket.socket() as unheard:
            unheard.bind(("127.0.0.1", 0))
            self.point_at(unheard.getsockname()[1])
            self.refused("train s3://bucket/rows.csv", code=1, says=["3 tries", "AWS_ENDPOINT_URL"])

    def test_cut_replies_go_on_from_where_they_were(self):
        local = self.put_many(40)  # more than the reader's ring holds
        self.store.fault = lambda request: setattr(request, "most", 777_777)
        self.assertEqual(self.digest(MANY), local)
        self.assertIn("bytes=777777-1048575", [each[2]["Range"] for each in self.store.requests])

    def test_web_servers_without_ranges_lengths_or_etags(self):
        local = self.put_many(6)
        cuts = iter([])

        def answer(request):
            request.hidden = hidden
            request.most = next(cuts, request.most) if request.range[2] == "" else request.most
            request.range = request.range if ranges else None

        self.store.fault = answer
        web = f"{self.store.url}/bucket/many.csv --ignore note"
        for ranges, hidden in [(False, ["Content_Length"]), (True, ["ETag"]), (False, [])]:
            self.assertEqual(self.digest(web), local, (ranges, hidden))
        cuts = iter([2_000_000, 5_000_000])
        self.assertEqual(self.digest(web), local)
        self.assertIsNone(next(cuts, None))
        cuts, hidden = iter([2_000_000]), ["ETag"]
        self.refused("train", web, JOB, "--overwrite", code=1, says=["no ETag"])

    def test_an_object_that_changes_or_goes_in_mid_read_is_an_error(self):
        old = self.many_rows(6)
        for new in (old.replace(b"red", b"tan"), old[:1000], None):
            self.objects["many.csv"] = old
            self.store.fault = lambda r, new=new: r.first and self.objects.update({r.key: new})
            self.refused("train", MANY, JOB, code=1, says=["changed while it was being read"])

    def test_a_listing_that_cannot_be_followed_is_an_error(self):
        more = "<ListBucketResult><IsTruncated>true</IsTruncated>{}</ListBucketResult>"
        for page in (more.format(""), more.format("<NextContinuationToken/>"), "<html>Hi</html>"):
            self.store.fault = lambda request, page=page: request.reply(200, page)
            self.refused("train s3://bucket/set/", code=1, says=["not a listing"])

    def test_a_bad_row_does_not_wait_for_a_block_that_hangs(self):
        def answer(request):
            if request.first > 20 << 20:
                return request.hang()
            if request.first > 0:
                self.store.hanging.wait(60)

        lines = self.many_rows(24).split(b"\n")
        self.objects["many.csv"] = b"\n".join([*lines[:200], b"1,2", *lines[200:]])
        self.store.fault = answer
        run = self.start("train", MANY, JOB, env=os.environ | {TIMEOUT: "3600"})
        self.assertEqual(run.wait(50), 1)  # before the server lets go
        self.assertIn("s3://bucket/many.csv, line 201", run.log())
        self.assertTrue(self.store.hanging.is_set())

    def test_ctrl_c_ends_a_read_that_hangs(self):
        self.objects["many.csv"] = self.many_rows(2)
        self.store.fault = lambda request: request.first > 0 and request.hang()
        run = self.start("train", MANY, JOB)
        self.wait_until(self.store.hanging.is_set, run)
        run.send_signal(signal.SIGINT)
        self.assertEqual(run.wait(15), -signal.SIGINT)


class Writing(StoreCase):
    LARGE = "rows.csv --label y --hidden-units 1024,800 --ensemble 1 --steps 1 --validation 0"
    ENDLESS = f"rows.csv --label y --hidden-units 8 --validation 0 --steps {FOREVER}"

    def test_an_upload_in_parts_outlasts_every_kind_of_fault(self):
        def hang_up(request):
            request.close_connection = True
            return True

        def lose_the_answer(request):
            request.reply = lambda *arguments: hang_up(request)

        faults = {
            ("PUT", "partNumber"): [hang_up, lambda request: request.refuse(500, "InternalError")],
            ("POST", "uploadId"): [lambda r: r.refuse(200, "InternalError"), lose_the_answer],
        }

        def answer(request):
            with self.store.lock:
                for (method, field), left in faults.items():
                    if left and request.command == method and field in request.query:
                        return left.pop(0)(request)

        self.store.fault = answer
        digest = self.train("s3://bucket/m", self.LARGE)["weights_digest"]
        self.assertEqual(list(itertools.chain(*faults.values())), [])
        self.assertEqual(self.report("inspect s3://bucket/m")["weights_digest"], digest)

    def test_an_upload_that_fails_leaves_no_object_and_no_parts(self):
        self.store.fault = lambda r: r.query.get("partNumber") == "2" and r.refuse(403, "Denied")
        says = ["cannot write s3://bucket/m/checkpoint-000000001.safetensors", "403"]
        self.refused("train --model-dir s3://bucket/m", self.LARGE, code=1, says=says)
        self.assertEqual((self.store.checkpoints("m"), self.store.uploads), ([], {}))

    def test_a_bucket_that_cannot_be_written_fails_before_training(self):
        self.store.fault = lambda request: request.refuse(403, "AccessDenied")
        self.refused("train --model-dir s3://bucket/m", self.ENDLESS, code=1, says=["cannot write"])

    def test_ctrl_c_saves_to_the_bucket_or_soon_gives_it_up(self):
        for model in ("sound", "unlisted", "silent"):
            command = f"train --model-dir s3://bucket/{model} --checkpoint-steps 100"
            run = self.start(command, self.ENDLESS)
            self.wait_until(lambda model=model: self.store.checkpoints(model), run)
            if model != "sound":
                self.store.hanging.clear()
                self.store.fault = lambda request, model=model: (
                    ("list-type" in request.query) == (model == "unlisted") and request.hang()
                )
                self.wait_until(self.store.hanging.is_set, run)
            run.send_signal(signal.SIGINT)
            run.wait(50)  # a run that is not stopping would try for a minute
            self.store.fault = lambda request: None
            if model == "sound":
                step = self.report("inspect s3://bucket/sound")["step"]
                self.assertIn(f"stopped at step {step} and saved in s3://bucket/sound", run.log())
        self.assertRegex(run.log(), "gone silent.* is intact")


if __name__ == "__main__":
    main()
