"""A real S3 server on loopback, and a proxy that cuts connections, for tests and benchmarks."""

import contextlib
import http.client
import json
import os
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

KEY_ID, SECRET, BUCKET = "LOOPBACKKEYID", "loopback/secret+key", "bucket"
S3_PORT, FILER_PORT = 8333, 8888  # always free, in a network of our own
CREDENTIALS = ("AWS_", "GOOGLE_", "CLOUDSDK_", "STORAGE_EMULATOR_", "LOCKSTEP_GOOGLE_")
TRUST = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "LOCKSTEP_STORAGE_TIMEOUT")
STARTUP_SECONDS = 120


def find_weed(build: Path) -> Path:
    return Path(os.environ.get("LOCKSTEP_SEAWEEDFS") or build / "seaweedfs") / "bin/weed"


def environment(port: int, home: Path) -> dict[str, str]:
    """All variables, with every endpoint at this port and no credential or proxy of the user's."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(CREDENTIALS + TRUST) and not name.lower().endswith("_proxy")
    }
    endpoint = f"http://127.0.0.1:{port}"
    return kept | {
        "HOME": str(home),
        "AWS_ENDPOINT_URL": endpoint,
        "STORAGE_EMULATOR_HOST": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


def leave_the_network() -> None:
    """Starts the script again where there is only loopback."""
    if os.environ.get("LOCKSTEP_ONLY_LOOPBACK"):
        return
    os.environ["LOCKSTEP_ONLY_LOOPBACK"] = "1"
    unshare = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    os.execvp("unshare", [*unshare, *loopback, sys.executable, "-B", *sys.argv])


def filer(method: str, key: str, body: bytes | None = None) -> tuple[int, bytes]:
    """Reaches the bucket behind S3's back, through SeaweedFS's own interface."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", FILER_PORT, 60)) as connection:
        path = urllib.parse.quote(f"/buckets/{BUCKET}/{key}")
        # It would gzip text, and then unpack a whole chunk for each range, which S3 does not.
        headers = {"Accept": "application/json", "Content-Type": "application/zstd"}
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def is_ready() -> bool:
    try:
        socket.create_connection(("127.0.0.1", S3_PORT), 1).close()
        return filer("PUT", "ready", b"ready")[0] == 201
    except OSError:
        return False


@contextlib.contextmanager
def seaweedfs(weed: Path, folder: Path) -> Iterator[None]:
    """It checks signatures, and has BUCKET. Call leave_the_network() first."""
    identity = {
        "name": "tester",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = ["setpriv", "--pdeathsig", "KILL", str(weed), f"-logdir={folder}", "server", "-s3"]
    command += [f"-dir={folder}", f"-s3.config={folder}/s3.json", "-master.telemetry=false"]
    command += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3.ip.bind=127.0.0.1",
        "-master.peers=none",
    ]
    command += [f"-filer.localSocket={folder}/filer", f"-s3.localSocket={folder}/s3"]
    command += [
        "-master.electionTimeout=100ms",
        "-s3.port.iceberg=0",
        "-volume.max=100",
        "-master.volumeSizeLimitMB=1024",
    ]
    log = folder / "log"
    with log.open("w") as to, subprocess.Popen(command, cwd=folder, stdout=to, stderr=to) as server:
        try:
            end = time.monotonic() + STARTUP_SECONDS
            while not is_ready():
                if server.poll() is not None or time.monotonic() > end:
                    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.05)
            yield
        finally:
            server.kill()


class CuttingProxy(socketserver.ThreadingTCPServer):
    """Passes bytes to and from the S3 server, and resets each connection after so many replied."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, limit: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.limit, self.cuts, self.port = limit, 0, self.socket.getsockname()[1]
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *cause: object) -> None:
        self.shutdown()
        self.server_close()

    def process_request_thread(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with request as client, socket.create_connection(("127.0.0.1", S3_PORT)) as server:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            asking = threading.Thread(target=relay, args=[client, server, sys.maxsize], daemon=True)
            asking.start()
            if relay(server, client, self.limit):
                self.cuts += 1
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RD)
            asking.join()


def relay(source: socket.socket, target: socket.socket, limit: int) -> bool:
    """Says whether it stopped at the limit."""
    room = memoryview(bytearray(1 << 20))
    with contextlib.suppress(OSError):
        while limit > 0 and (count := source.recv_into(room, min(limit, len(room)))):
            target.sendall(room[:count])
            limit -= count
        if limit > 0:
            target.shutdown(socket.SHUT_WR)
    return limit == 0
