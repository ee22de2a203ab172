"""A small store on loopback that answers as S3, Google's storage and a web server do, and fails
when it is told to. It checks no signature: test_seaweedfs.py has a server that does."""

import hashlib
import http.server
import os
import re
import sys
import threading
import urllib.parse
from unittest import mock
from xml.sax.saxutils import escape

from harness import BUILD, ROOT, Case, make_rows

sys.path.append(str(ROOT / "bench"))
import loopback_s3

JOB = "--label y --hidden-units 8 --ensemble 1 --epochs 2 --threads 1"
PAGE = 2  # keys in a page of a listing


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, code, body=b"", **headers):
        """`self.most` cuts the body short, and `self.hidden` leaves headers out."""
        body = body.encode() if isinstance(body, str) else body
        self.send_response(code)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            if name not in self.hidden:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[: self.most])
        self.close_connection = self.most < len(body) or "Content_Length" in self.hidden
        return True

    def refuse(self, code, word, **headers):
        """As S3 does, it quotes the request."""
        echo = escape(f"{self.path} {self.headers}")
        return self.reply(code, f"<Error><Code>{word}</Code><M>{echo}</M></Error>", **headers)

    def hang(self):
        self.server.hanging.set()
        self.server.released.wait(60)
        self.close_connection = True
        return True

    def serve(self):
        address = urllib.parse.urlsplit(self.path)
        self.query = dict(urllib.parse.parse_qsl(address.query, keep_blank_values=True))
        self.bucket, _, self.key = urllib.parse.unquote(address.path[1:]).partition("/")
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.range = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        self.first = int(self.range[1]) if self.range else 0
        self.most, self.hidden = sys.maxsize, []
        with self.server.lock:
            self.server.requests.append((self.command, self.key, self.headers))
        if self.server.fault(self):
            return
        if self.bucket != "bucket":
            self.refuse(404, "NoSuchBucket")
        else:
            getattr(self, self.command.lower())(self.server.objects)

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def listing(self, objects):
        after = self.query.get("continuation-token", "").removeprefix("a+b/=")
        keys = sorted(k for k in list(objects) if k.startswith(self.query["prefix"]) and k > after)
        text = "".join(
            f"<Contents><Key>{escape(key)}</Key><ETag>{hash(objects.get(key))}</ETag></Contents>"
            for key in keys[:PAGE]
        )
        text += f"<IsTruncated>{str(len(keys) > PAGE).lower()}</IsTruncated>"
        if len(keys) > PAGE:
            text += f"<NextContinuationToken>a+b/={escape(keys[PAGE - 1])}</NextContinuationToken>"
        return self.reply(200, f"<ListBucketResult>{text}</ListBucketResult>")

    def get(self, objects):
        if "list-type" in self.query:
            return self.listing(objects)
        content = objects.get(self.key)
        if content is None:
            return self.refuse(404, "NoSuchKey")
        tag = f'"{hash(content):x}"'
        if not self.range:
            return self.reply(200, content, ETag=tag)
        if self.first >= len(content):
            return self.refuse(416, "InvalidRange")
        part = content[self.first : int(self.range[2] or len(content)) + 1]
        place = f"bytes {self.first}-{self.first + len(part) - 1}/{len(content)}"
        return self.reply(206, part, ETag=tag, Content_Range=place)

    def put(self, objects):
        tag = f'"{hashlib.sha1(self.body).hexdigest()}"'
        if "uploadId" in self.query:
            self.server.uploads[self.key][self.query["partNumber"], tag] = self.body
        else:
            objects[self.key] = self.body
        return self.reply(200, ETag=tag)

    def post(self, objects):
        uploads = self.server.uploads
        if "uploads" in self.query:
            uploads[self.key] = {}
            return self.reply(200, "<Result><UploadId>an/id=</UploadId></Result>")
        if self.query["uploadId"] != "an/id=" or self.key not in uploads:
            return self.refuse(404, "NoSuchUpload")
        parts = uploads.pop(self.key)
        listed = re.findall(r"<PartNumber>(.*?)</PartNumber><ETag>(.*?)<", self.body.decode())
        objects[self.key] = b"".join(parts[each] for each in listed)
        return self.reply(200, "<CompleteMultipartUploadResult/>")

    def delete(self, objects):
        (self.server.uploads if "uploadId" in self.query else objects).pop(self.key, None)
        return self.reply(204)


class Store(http.server.ThreadingHTTPServer):
    """`fault` sees each request first, and returns true if it has dealt with it."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.requests = {}, {}, []
        self.fault = lambda request: False
        self.lock = threading.Lock()
        self.hanging, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], OSError):  # clients hang up when they have had enough
            super().handle_error(request, address)

    def __exit__(self, *cause):
        self.released.set()
        self.shutdown()
        self.server_close()

    def below(self, prefix):
        return sorted(k.removeprefix(prefix) for k in list(self.objects) if k.startswith(prefix))

    def checkpoints(self, model):
        return self.below(f"{model}/checkpoint-")


class LoopbackCase(Case):
    """Every endpoint is on loopback, and the user's credentials are out of reach."""

    def setUp(self):
        if b"built without object storage" in (BUILD / "lockstep").read_bytes():
            self.skipTest("this build has no object storage; it needs libcurl4-openssl-dev")
        super().setUp()

    def point_at(self, port):
        (self.dir / "tmp").mkdir(exist_ok=True)
        variables = loopback_s3.environment(port, self.dir) | {"TMPDIR": str(self.dir / "tmp")}
        self.enterContext(mock.patch.dict(os.environ, variables, clear=True))

    def rows(self, name="rows.csv", count=300, seed=1):
        """Writes a file, and gives its bytes."""
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        return (self.dir / self.write(name, make_rows(count, seed=seed))).read_bytes()

    def many_rows(self, megabytes):
        """Writes many.csv, whose rows are long, so that they are quick to train on."""
        header, *rows = self.rows(count=megabytes * 100).splitlines()
        lines = [header + b",note", *(row + b"," + b"n" * 10_000 for row in rows)]
        content = b"\n".join(lines) + b"\n"
        (self.dir / "many.csv").write_bytes(content)
        return content

    def digest(self, *arguments, **options):
        return self.train("m", "--overwrite", JOB, *arguments, **options)["weights_digest"]


class StoreCase(LoopbackCase):
    def setUp(self):
        super().setUp()
        self.store = self.enterContext(Store())
        self.objects = self.store.objects
        self.point_at(self.store.server_port)
        self.objects["rows.csv"] = self.rows()
