"""What the server's benchmark and its soak share: Adult's model and rows, a server, and wrk."""

import argparse
import contextlib
import csv
import gzip
import itertools
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from running import output_of

HERE = Path(__file__).resolve().parent
LABEL, ROUTE = "income", "/v1/models/model:predict"
SIZES = (1, 500)
SERVER_CORE, CLIENT_CORE = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))


def make_parser(description: str | None, seconds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("LOCKSTEP_TEST_DATA")
    parser.add_argument("--lockstep", default="build/lockstep")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="has adult/")
    parser.add_argument("--seconds", type=int, default=seconds)
    return parser


def train(args: argparse.Namespace, directory: Path, *options: str) -> None:
    rows = str(args.data / "adult/train.csv.gz")
    command = [args.lockstep, "train", rows, "--label", LABEL, "--model-dir", str(directory)]
    output_of([*command, *options])


def write_body(args: argparse.Namespace, size: int, work: Path) -> Path:
    with gzip.open(args.data / "adult/test.csv.gz", "rt", newline="") as file:
        rows = [
            {
                name: int(cell) if cell.isdigit() else cell
                for name, cell in row.items()
                if name != LABEL
            }
            for row in itertools.islice(csv.DictReader(file), size)
        ]
    path = work / f"rows-{size}.json"
    path.write_text(json.dumps({"instances": rows}))
    return path


def lockstep_server(args: argparse.Namespace, model: Path, *options: str) -> list[str]:
    return [args.lockstep, "serve", str(model), "--port", "0", "--json", "--quiet", *options]


@contextlib.contextmanager
def started(command: list[str]) -> Iterator[tuple["subprocess.Popen[bytes]", str]]:
    """Runs a server on one core, and gives it with the URL that it prints."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    pinned = ["taskset", "-c", str(SERVER_CORE), *command]
    with subprocess.Popen(pinned, stdout=subprocess.PIPE, env=env) as server:
        try:
            line = server.stdout.readline() if server.stdout else b""
            if not line:
                sys.exit(f"'{' '.join(command)}' did not start")
            yield server, json.loads(line)["url"]
        finally:
            server.terminate()


def fetch(url: str, body: bytes | None = None) -> bytes:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, body, timeout=60) as reply:
        return bytes(reply.read())


def run_wrk(url: str, body: Path, connections: int, seconds: int) -> dict[str, Any]:
    """From the other core. Latencies are in milliseconds."""
    command = ["taskset", "-c", str(CLIENT_CORE), "wrk", "--threads", "1", "--timeout", "30s"]
    command += ["--connections", str(connections), "--duration", f"{seconds}s"]
    command += ["--script", str(HERE / "serve_load.lua"), url + ROUTE, "--", str(body)]
    return dict(json.loads(output_of(command).splitlines()[-1]))
