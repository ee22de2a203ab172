"""Object storage against a real S3 server, which checks every signature."""

import hashlib
import hmac
import json
import shutil
import signal
import sys
import tempfile
import time
import urllib.parse
from pathlib import Path

from harness import BUILD, FOREVER, main
from object_store import JOB, LoopbackCase, loopback_s3

WEED = loopback_s3.find_weed(BUILD)


def put(key, content):
    assert loopback_s3.filer("PUT", key, content)[0] == 201


def names_in(directory):
    status, text = loopback_s3.filer("GET", directory + "/")
    entries = json.loads(text)["Entries"] if status == 200 else None
    return [entry["FullPath"].rpartition("/")[2] for entry in entries or []]


def signed_url(key):
    host, now = f"127.0.0.1:{loopback_s3.S3_PORT}", time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    fields = {"Algorithm": "AWS4-HMAC-SHA256", "Credential": f"{loopback_s3.KEY_ID}/{scope}"}
    fields |= {"Date": now, "Expires": 600, "SignedHeaders": "host"}
    query = urllib.parse.urlencode({f"X-Amz-{name}": value for name, value in fields.items()})
    request = f"GET\n/bucket/{key}\n{query}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
    claim = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    signature = f"AWS4{loopback_s3.SECRET}".encode()
    for part in [*scope.split("/"), claim]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    return f"http://{host}/bucket/{key}?{query}&X-Amz-Signature={signature.hex()}"


class SeaweedFS(LoopbackCase):
    @classmethod
    def setUpClass(cls):
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="lockstep-"))
        cls.enterClassContext(loopback_s3.seaweedfs(WEED, Path(folder)))

    def setUp(self):
        super().setUp()
        self.point_at(loopback_s3.S3_PORT)
        put("rows.csv", self.rows())

    def test_only_the_right_key_or_a_signed_url_gets_in(self):
        wrong, none = {"AWS_SECRET_ACCESS_KEY": "wrong"}, {"AWS_ACCESS_KEY_ID": ""}
        says = ["s3://bucket/rows.csv", "403 SignatureDoesNotMatch"]
        self.refused("inspect s3://bucket/rows.csv", env=wrong, code=1, says=says)
        none["AWS_SECRET_ACCESS_KEY"] = ""
        self.refused("inspect s3://bucket/rows.csv", env=none, code=1, says=["403 AccessDenied"])
        self.assertEqual(self.digest([signed_url("rows.csv")], env=none), self.digest("rows.csv"))

    def test_keys_that_need_encoding_are_signed_and_listed(self):
        for seed, name in enumerate(["day=1/a b.csv", "day=2/é+&%41.csv", "day=2/~(x)!.csv"]):
            put(f"a set=1/{name}", self.rows(f"a set=1/{name}", 100, seed))
        local = self.digest(["a set=1"])
        self.assertEqual(self.digest(["s3://bucket/a set=1"]), local)
        self.assertEqual(self.digest(["s3://bucket/a set=1/day=*/*.csv"]), local)

    def test_a_listing_of_several_pages(self):
        for i in range(1001):
            put(f"pages/_{i:04}", b"")
        put("pages/last.csv", self.rows())
        self.assertEqual(self.digest("s3://bucket/pages/"), self.digest("rows.csv"))

    def test_the_local_digest_through_a_proxy_that_cuts_connections(self):
        put("many.csv", self.many_rows(12))
        local = self.digest("many.csv --ignore note")
        self.assertEqual(self.digest("s3://bucket/many.csv --ignore note"), local)
        with loopback_s3.CuttingProxy(limit=900_000) as proxy:
            self.point_at(proxy.port)
            self.assertEqual(self.digest("s3://bucket/many.csv --ignore note"), local)
            self.assertGreater(proxy.cuts, 10)

    def test_a_large_checkpoint_goes_up_in_parts_and_scores(self):
        large = "--label y --hidden-units 1024,1024 --ensemble 1 --steps 1 --validation 0"
        self.train("local", "rows.csv", large)
        self.train("s3://bucket/large", "s3://bucket/rows.csv", large)
        checkpoint = self.newest("local")
        self.assertGreater(checkpoint.stat().st_size, 8 << 20)
        stored = loopback_s3.filer("GET", f"large/{checkpoint.name}")[1]
        self.assertTrue(stored == checkpoint.read_bytes())
        self.lockstep("predict s3://bucket/large s3://bucket/rows.csv --output s3://bucket/out.csv")
        expected = self.lockstep("predict local rows.csv").stdout
        self.assertEqual(loopback_s3.filer("GET", "out.csv")[1].decode(), expected)

    def test_a_killed_job_resumes_from_the_bucket_alone(self):
        job = JOB.replace("--epochs 2", "--validation 0")
        command = "train --model-dir s3://bucket/killed s3://bucket/rows.csv"
        run = self.start(command, job, "--steps", FOREVER, "--checkpoint-steps 50")
        self.wait_until(lambda: any("checkpoint" in name for name in names_in("killed")), run)
        run.send_signal(signal.SIGKILL)
        run.wait()
        shutil.rmtree(self.dir / "tmp")
        (self.dir / "tmp").mkdir()
        saved = self.report("inspect s3://bucket/killed")["step"]
        steps = f"--steps {saved + 120}"
        done = self.lockstep(command, job, steps, "--json")
        self.assertRegex(done.stderr, "Resuming from step [1-9]")
        whole = self.train("local", "rows.csv", job, steps)
        self.assertEqual(json.loads(done.stdout)["weights_digest"], whole["weights_digest"])


if __name__ == "__main__":
    if not WEED.exists():
        print(f"skipped: {WEED} is absent; scripts/seaweedfs.sh installs it")
        sys.exit(77)
    loopback_s3.leave_the_network()
    main()
