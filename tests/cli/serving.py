"""What the tests of `lockstep serve` share: a model, a running server, and ways to call it."""

import http.client
import json
import re
import socket
import struct
import subprocess
from urllib.parse import urlsplit

from harness import BUILD, DEADLINE, HEADER, Case, make_rows

INPUTS = HEADER[:-1]
PREDICT, INFER = "/v1/models/model:predict", "/v2/models/model/infer"
TINY = "--hidden-units 19,7 --ensemble 1 --folds 1 --validation 0 --epochs 2 --threads 1"
BUILT = "serve/absent.c" not in (BUILD / "compile_commands.json").read_text()


def single(value):
    """The float32 nearest to a number or its text."""
    return struct.unpack("f", struct.pack("f", float(value)))[0]


def as_objects(rows, header=INPUTS):
    return [dict(zip(header, row, strict=False)) for row in rows]


def logits_of(reply):
    return [single(row["logits"][0]) for row in reply["predictions"]]


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    def json(self):
        return json.loads(self.body.decode())


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response)


def head_of(path, length, *headers):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *headers]
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode()


class Server:
    def __init__(self, case, process):
        self.case, self.process = case, process
        line = process.stdout.readline()
        case.assertTrue(line, process.log())
        self.url = json.loads(line)["url"]
        self.port = urlsplit(self.url).port

    def client(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)

    def socket(self):
        return self.case.enterContext(socket.create_connection(("127.0.0.1", self.port), DEADLINE))

    def send(self, path, body=None, headers=None, method=None, client=None):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = client or self.client()
        try:
            connection.request(
                method or ("GET" if body is None else "POST"), path, body, headers or {}
            )
            return Reply(connection.getresponse())
        finally:
            if not client:
                connection.close()

    def ask(self, *request, **options):
        reply = self.send(*request, **options)
        self.case.assertEqual(reply.status, 200, reply.body)
        return reply.json()

    def refuses(self, *request, status=400, says=(), **options):
        reply = self.send(*request, **options)
        self.case.assertEqual(reply.status, status, reply.body)
        self.case.assertEqual(list(reply.json()), ["error"])
        for text in says:
            self.case.assertIn(text, reply.json()["error"])
        return reply

    def metric(self, name, *labels):
        """The sum of the samples that have all these labels."""
        samples = re.findall(
            rf"^lockstep_{name}(\{{.*\}})? (\S+)$", self.send("/metrics").body.decode(), re.M
        )
        return sum(float(value) for own, value in samples if all(each in own for each in labels))

    def wait_until(self, condition):
        self.case.wait_until(condition, self.process)

    def stop(self):
        self.process.terminate()
        self.case.assertEqual(self.process.wait(DEADLINE), 0, self.process.log())


class ServingCase(Case):
    def setUp(self):
        if not BUILT:
            self.skipTest("this build has no server; it needs libevent, OpenSSL and simdjson")
        super().setUp()
        self.rows = as_objects(make_rows(40, seed=2))
        self.write("new.csv", [row.values() for row in self.rows], INPUTS)

    def export(self, name="model.safetensors", *options, task="binary", data=None):
        data = data or self.write("train.csv", make_rows(200, task))
        self.lockstep("train", data, "--label y --overwrite --quiet", TINY, *options)
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        self.lockstep("export model --output", [name])
        return name

    def logits(self, model="model.safetensors", data="new.csv"):
        """What the command gives."""
        rows = self.predict([model], data, "--logits")
        name = next(name for name in rows[0] if name.startswith("logit"))
        return [single(row[name]) for row in rows]

    def serve(self, *arguments, **options):
        """It must end cleanly, which is also when a sanitizer looks for leaks."""
        process = self.start("serve --port 0 --json", *arguments, stdout=subprocess.PIPE, **options)
        self.addCleanup(process.stdout.close)
        server = Server(self, process)
        self.addCleanup(lambda: process.returncode is None and server.stop())
        return server
