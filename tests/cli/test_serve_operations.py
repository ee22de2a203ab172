"""`lockstep serve` reloads, drains, keeps to its limits, and guards its door."""

import contextlib
import http.client
import json
import shutil
import signal
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import DEADLINE, main
from serving import PREDICT, TINY, ServingCase, head_of, logits_of, read_reply

QUICK = "--reload-seconds 0.01"


class Reloading(ServingCase):
    def put(self, source, name):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.dir / source, self.dir / ".copy")
        (self.dir / ".copy").rename(self.dir / name)

    def test_no_request_is_dropped_and_a_damaged_file_changes_nothing(self):
        names = [self.export(f"{seed}.safetensors", f"--seed {seed}") for seed in (1, 2)]
        wanted = [self.logits(name) for name in names]
        self.put(names[0], "live.safetensors")
        server, stop = self.serve("live.safetensors --threads 2", QUICK), threading.Event()

        def score():
            return logits_of(server.ask(PREDICT, {"instances": self.rows}))

        def keep_asking():
            seen = set()
            while not stop.is_set():
                seen.add(wanted.index(score()))
            return seen

        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(keep_asking) for _ in range(3)]
            try:
                for turn in [1, 0] * 5:
                    self.put(names[turn], "live.safetensors")
                    server.wait_until(lambda turn=turn: score() == wanted[turn])
            finally:
                stop.set()
            self.assertEqual(set.union(*(each.result() for each in clients)), {0, 1})

        damaged = bytearray((self.dir / names[1]).read_bytes())
        damaged[-9] ^= 1
        (self.dir / "damaged").write_bytes(damaged)
        self.put("damaged", "live.safetensors")
        server.wait_until(lambda: "the old one stays" in server.process.log())
        time.sleep(0.2)
        # It is not tried again, unless it came between a look at the last file and its loading.
        failures = server.metric("model_load_failures_total")
        self.assertIn(failures, (1, 2))
        (self.dir / "live.safetensors").unlink()
        server.wait_until(lambda: server.metric("model_load_failures_total") > failures)
        self.assertEqual(score(), wanted[0])

    def test_a_directory_of_names_and_versions(self):
        old, new = (self.export(f"{seed}.safetensors", f"--seed {seed}") for seed in (1, 2))
        self.put(old, "all/a/9.safetensors")
        self.put(old, "all/b.safetensors")
        shutil.copytree(self.dir / "model", self.dir / "all/c")
        server = self.serve("all --versions 2", QUICK)

        def served():
            return " ".join(f"{m['name']}{m['version']}" for m in server.ask("/models")["models"])

        def score(path):
            return logits_of(server.ask(f"/v1/models/{path}:predict", {"instances": self.rows}))

        self.assertEqual(served(), "a9 b1 c1")
        self.put(new, "all/a/10/model.safetensors")
        server.wait_until(lambda: served() == "a10 a9 b1 c1")
        self.assertEqual([score("a"), score("a/versions/9")], [self.logits(new), self.logits(old)])
        self.assertEqual(server.ask("/v2/models/a")["versions"], ["10", "9"])
        self.put("new.csv", "all/a/12.safetensors")
        self.put(old, "all/a/11.safetensors")
        server.wait_until(lambda: served() == "a11 a10 b1 c1")
        self.assertIn("cannot load version 12 of a", server.process.log())
        (self.dir / "all/b.safetensors").unlink()
        (self.dir / "all/a/11.safetensors").unlink()
        server.wait_until(lambda: served() == "a10 a9 b1 c1")
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: served() == "a10 a9 c1")

        self.train("all/c", "train.csv --label y --seed 2", TINY, "--epochs 3")
        trained = self.logits("all/c")
        self.assertNotEqual(trained, self.logits(new))
        server.wait_until(lambda: score("c") == trained)


class Operations(ServingCase):
    def setUp(self):
        super().setUp()
        self.model = self.export()
        self.body = json.dumps({"instances": self.rows}).encode()

    def test_what_stops_it_from_starting(self):
        (self.dir / "empty").mkdir()
        (self.dir / "blank").write_text("\n")
        port = self.serve(self.model).port
        for arguments, code, says in [
            ("absent.safetensors --port 0", 1, "absent.safetensors"),
            ("empty --port 0", 1, "holds no model"),
            (f"model --port {port}", 1, "choose another --port"),
            ("model --name a/b", 2, "--name takes"),
            ("model --token-file blank", 2, "one word"),
            ("model --tls-key blank", 2, "needs --tls-cert"),
            ("model --tls-cert blank", 1, "certificates in PEM"),
            ("model --max-body 1G", 2, "--max-buffered"),
            (f"model --request-log {self.model}", 2, "is a model's"),
        ]:
            with self.subTest(arguments):
                self.refused("serve", arguments, code=code, says=[says])

    def test_a_drain_answers_what_has_begun(self):
        (self.dir / "job.yaml").write_text("name: other\n")
        server, path = self.serve(self.model, "--config job.yaml"), "/v1/models/other:predict"
        self.assertTrue(server.url.startswith("http://127.0.0.1:"))
        slow, probe, silent = server.socket(), server.socket(), server.socket()
        slow.sendall(head_of(path, len(self.body)) + self.body[:100])
        probe.sendall(b"GET /v2/health/ready HTTP/1.1\r\n")
        server.wait_until(lambda: server.metric("connections") == 4)
        server.process.terminate()
        server.wait_until(lambda: "Stopping" in server.process.log())
        self.assertRaises(ConnectionRefusedError, server.socket)
        probe.sendall(b"\r\n")
        self.assertEqual(read_reply(probe).status, 503)
        self.assertEqual(silent.recv(1), b"")
        slow.sendall(self.body[100:])
        reply = read_reply(slow)
        self.assertEqual(
            (logits_of(reply.json()), reply.headers["Connection"]), (self.logits(), "close")
        )
        self.assertEqual(server.process.wait(DEADLINE), 0)

    def test_a_second_signal_does_not_wait(self):
        server = self.serve(self.model, "--request-timeout 9999")
        server.socket().sendall(b"POST")
        server.wait_until(lambda: server.metric("connections") == 2)
        server.process.terminate()
        server.wait_until(lambda: "Stopping" in server.process.log())
        server.process.terminate()
        self.assertEqual(server.process.wait(DEADLINE), 143)

    def test_a_slow_client_is_cut_off_though_it_keeps_sending(self):
        server = self.serve(self.model, "--request-timeout 0.2")
        slow, silent = server.socket(), server.socket()
        slow.sendall(head_of(PREDICT, 10**6))
        slow.settimeout(0.02)
        for _ in range(50 * DEADLINE):
            with contextlib.suppress(TimeoutError):
                slow.recv(1, socket.MSG_PEEK)
                break
            slow.sendall(b" ")
        self.assertEqual(read_reply(slow).status, 408)
        self.assertEqual(silent.recv(1), b"")

    def test_sizes_are_refused_before_the_body_comes(self):
        server = self.serve(self.model, "--max-body 1M")
        for head, status in [
            (head_of(PREDICT, 2**20 + 1), 413),
            (head_of(PREDICT, 1, "A: " + "a" * 17000), 400),
        ]:
            connection = server.socket()
            connection.sendall(head)
            self.assertEqual(read_reply(connection).status, status)
        server.ask(PREDICT, self.body.ljust(2**20))
        # A client that sends it all before it reads must get the reply too, and no broken pipe.
        self.assertEqual(server.send(PREDICT, bytes(2**24)).status, 413)

    def test_surplus_connections_get_503_but_probes_pass(self):
        server = self.serve(self.model, "--max-connections 2")
        held = [server.client(), server.client()]
        for client in held:
            server.ask(PREDICT, self.body, client=client)
        for _ in range(70):  # more than are let in at once
            reply = server.refuses(PREDICT, self.body, status=503, says=["connections"])
        self.assertEqual(reply.headers["Retry-After"], "1")
        crowd = [server.socket() for _ in range(70)]
        for each in crowd:
            each.close()
        server.ask("/v2/health/live")
        for client in held:
            server.ask(PREDICT, self.body, client=client)
            client.close()
        server.wait_until(lambda: server.send(PREDICT, self.body).status == 200)

    def test_unfinished_bodies_cannot_fill_the_memory(self):
        server = self.serve(self.model, "--max-body 1M --max-buffered 2M")
        body, uploads = self.body.ljust(2**20 - 9000), []
        for count in (1, 2):
            uploads.append(server.socket())
            uploads[-1].sendall(head_of(PREDICT, len(body)) + body[:-1])
            server.wait_until(
                lambda count=count: server.metric("buffered_bytes") > count * len(body)
            )
        third = server.socket()
        third.sendall(head_of(PREDICT, len(body)) + body[:30_000])
        self.assertEqual(read_reply(third).status, 503)
        for each in uploads:
            each.sendall(body[-1:])
            self.assertEqual(read_reply(each).status, 200)
        server.wait_until(lambda: server.metric("buffered_bytes") < 1000)

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.serve(self.model, "--max-body 1M --max-buffered 2M")
        deaf, request = server.socket(), head_of(PREDICT, len(self.body)) + self.body
        with self.assertRaises(ConnectionError):
            for _ in range(10**5):
                deaf.sendall(request)
        server.wait_until(lambda: server.metric("buffered_bytes") < 1000)

    def test_unread_replies_cannot_fill_the_memory(self):
        rows = [[i % 7, "class" * 200 + str(i % 10)] for i in range(200)]
        self.export(self.model, data=self.write("wordy.csv", rows, ["x", "y"]))
        server = self.serve(self.model, "--threads 2 --max-body 1M --max-buffered 2M")
        body = json.dumps({"instances": [1] * 1000}).encode()  # its reply has 11 MB
        clients = [server.socket() for _ in range(6)]
        server.wait_until(lambda: server.metric("connections") > len(clients))
        server.process.send_signal(signal.SIGSTOP)  # so that all are admitted
        for each in clients:
            each.sendall(head_of(PREDICT, len(body)) + body)
        server.process.send_signal(signal.SIGCONT)
        statuses = sorted(each.recv(12, socket.MSG_WAITALL)[-3:] for each in clients)
        self.assertEqual(statuses, [b"200"] + [b"503"] * 5)
        for each in clients:
            each.close()

    def test_overload_gives_503_and_passes(self):
        self.export(self.model, "--hidden-units 512,512")
        server = self.serve(self.model, "--threads 1 --max-queue 1")
        body = json.dumps({"instances": self.rows * 25}).encode()
        clients = [server.socket() for _ in range(12)]
        for each in clients:
            each.sendall(head_of(PREDICT, len(body)) + body[:-1])
        server.wait_until(lambda: server.metric("buffered_bytes") > len(clients) * len(body))
        server.process.send_signal(signal.SIGSTOP)  # so that all arrive at once
        for each in clients:
            each.sendall(body[-1:])
        clients.pop(0).close()  # one leaves before its reply
        server.process.send_signal(signal.SIGCONT)
        self.assertEqual({read_reply(each).status for each in clients}, {200, 503})
        server.wait_until(lambda: server.metric("pending_requests") == 0)
        server.ask(PREDICT, body)

    def test_requests_may_be_pipelined_and_chunked(self):
        server = self.serve(self.model)
        connection = server.socket()
        chunks = b"".join(
            b"%x\r\n%s\r\n" % (len(part), part) for part in (self.body[:9], self.body[9:], b"")
        )
        last = f"POST {PREDICT} HTTP/1.1\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
        connection.sendall(
            (head_of(PREDICT, len(self.body)) + self.body) * 2 + last.encode() + chunks
        )
        with connection.makefile("rb") as stream:
            self.assertEqual(stream.read().count(server.send(PREDICT, self.body).body), 3)

    def test_the_log_has_a_line_of_json_for_each_request_and_no_secret(self):
        (self.dir / "token").write_text("s3cret\n")
        server = self.serve(self.model, "--token-file token --request-log log")
        token = {"Authorization": "Bearer s3cret"}
        for given in [{}, {"Authorization": "Bearer s3cre"}, {"Authorization": "Bearer s3creT"}]:
            reply = server.refuses(PREDICT, self.body, given, status=401)
        self.assertEqual(reply.headers["WWW-Authenticate"], "Bearer")
        for path in ["/metrics", "/models", "/v1/models/absent"]:
            server.refuses(path, status=401)
        server.ask("/v2/health/ready")
        (self.dir / "log").rename(self.dir / "log.1")
        server.process.send_signal(signal.SIGHUP)
        server.wait_until((self.dir / "log").exists)
        server.ask(f"{PREDICT}?key=s3cret", self.body, token)
        connection = server.socket()
        connection.sendall(b'GET /"\x1b[2J\xff HTTP/1.1\r\n\r\n')
        self.assertEqual(read_reply(connection).status, 401)
        text = (self.dir / "log").read_text()
        self.assertNotRegex(text, "s3cret|\x1b|shop")
        scored, odd = map(json.loads, text.splitlines())
        wanted = {
            "client": "127.0.0.1",
            "path": PREDICT,
            "model": "model",
            "rows": 40,
            "status": 200,
        }
        self.assertEqual(scored, scored | wanted)
        self.assertEqual(odd["path"], '/"\x1b[2J\ufffd')
        self.assertEqual(len((self.dir / "log.1").read_text().splitlines()), 7)

    def make_certificate(self):
        self.lockstep(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test",
            "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
            program=["openssl"],
        )
        return ssl.create_default_context(cafile=self.dir / "cert.pem")

    def test_tls_and_a_renewed_certificate(self):
        trusted = self.make_certificate()
        server = self.serve(self.model, "--tls-cert cert.pem --tls-key key.pem --request-log log")
        self.assertTrue(server.url.startswith("https://"))

        def score(context):
            client = http.client.HTTPSConnection("127.0.0.1", server.port, context=context)
            with contextlib.closing(client), contextlib.suppress(ssl.SSLCertVerificationError):
                for _ in range(3):
                    reply = server.ask(PREDICT, {"instances": self.rows * 50}, client=client)
                return logits_of(reply)
            return None

        self.assertEqual(score(trusted), self.logits() * 50)
        self.assertRaises((OSError, http.client.HTTPException), server.send, "/v2")
        renewed = self.make_certificate()
        self.assertIsNone(score(renewed))
        (self.dir / "log").unlink()
        (self.dir / "log").mkdir()  # a log that cannot be opened must not hold the certificate back
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: score(renewed))


if __name__ == "__main__":
    main()
