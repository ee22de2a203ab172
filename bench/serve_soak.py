"""Keeps `lockstep serve` under the benchmark's load, with a reload every second and bad requests.

It fails if a good request is lost or gets scores that neither model gives, if a bad one is not
refused, or if the server's memory or its open files grow.
"""

import argparse
import itertools
import os
import re
import shutil
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import serve_load as load
from running import output_of

ALLOWED_GROWTH = 1024  # KiB, as the heap's top moves by about that much from one moment to the next


def post(body: bytes, kind: str = "application/json", length: int | None = None) -> bytes:
    head = f"POST {load.ROUTE} HTTP/1.1\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


def send_bad_requests(port: int, good: bytes) -> int:
    """Those with no status are abandoned."""
    requests = [
        (post(good[:-9]), 400),
        (post(good.replace(b'"age": ', b'"age": "x", "was": ')), 400),
        (post(good.replace(b'"age"', b'"aeg"')), 400),
        (post(b'{"a":' + b"[" * 999 + b"]" * 999 + b"}"), 400),
        (post(b'age\n"1', "text/csv"), 400),
        (post(good, "application/vnd.apache.arrow.stream"), 400),
        (post(b"", length=1 << 30), 413),
        (post(b"{}").replace(b"model:", b"other:"), 404),
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (post(good)[:-9], None),
        (post(good), None),
    ]
    for request, status in requests:
        with socket.create_connection(("127.0.0.1", port), 60) as connection:
            connection.sendall(request)
            if status and f" {status} ".encode() not in (reply := connection.recv(999))[:13]:
                sys.exit(f"{request[:150]!r} got {reply!r}, and not {status}")
    return len(requests)


def resident_size(process: int) -> int:
    return (
        int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 10
    )


def open_files(process: int) -> int:
    time.sleep(0.5)  # for the last connections to close
    return len(os.listdir(f"/proc/{process}/fd"))


def make_models(args: argparse.Namespace, work: Path, body: bytes) -> dict[Path, bytes]:
    """Two exports, with the reply of each."""
    replies = {}
    for seed in "12":
        export = work / f"{seed}.safetensors"
        load.train(args, work / seed, "--seed", seed, "--folds", "1", "--epochs", "1")
        output_of([args.lockstep, "export", str(work / seed), "--output", str(export)])
        with load.started(load.lockstep_server(args, export)) as (_, url):
            replies[export] = load.fetch(url + load.ROUTE, body)
    return replies


def soak(args: argparse.Namespace, work: Path) -> list[str]:
    """Prints what it saw, and gives what was wrong."""
    bodies = [load.write_body(args, size, work) for size in load.SIZES]
    good, live = bodies[-1].read_bytes(), work / "live.safetensors"
    replies = make_models(args, work, good)
    exports = itertools.cycle(replies)
    shutil.copy(next(exports), live)
    command = load.lockstep_server(
        args, live, "--reload-seconds", "0.1", "--request-log", os.devnull
    )
    sizes, bad, wrong = [], 0, 0
    with load.started(command) as (server, url), ThreadPoolExecutor() as pool:
        files = open_files(server.pid)
        loads = [pool.submit(load.run_wrk, url, body, 8, args.seconds) for body in bodies]
        start = time.monotonic()
        for second in range(1, args.seconds + 1):
            Path(shutil.copy(next(exports), work / ".next")).rename(live)
            for _ in range(3):
                wrong += load.fetch(url + load.ROUTE, good) not in replies.values()
            bad += send_bad_requests(int(url.rpartition(":")[2]), good)
            time.sleep(max(start + second - time.monotonic(), 0))
            sizes.append(resident_size(server.pid))
        results = [each.result() for each in loads]
        shown = re.findall(
            r"^lockstep_model_loads_total (\d+)", load.fetch(f"{url}/metrics").decode(), re.M
        )
        leaked_files = open_files(server.pid) - files
    reloads, lost = int(shown[0]) - 1, sum(each["lost"] for each in results)
    quarter = len(sizes) // 4
    early, late = (
        statistics.median(sizes[quarter : 2 * quarter]),
        statistics.median(sizes[-quarter:]),
    )
    for size, each in zip(load.SIZES, results, strict=True):
        print(f"{each['requests']:,} good {size}-row requests, {each['lost']} lost")
    print(f"{bad:,} bad requests and {reloads} reloads in {args.seconds} s")
    print(f"resident memory: {early:,.0f} KiB in the second quarter, {late:,.0f} KiB in the last")
    faults = {
        "good requests were lost": lost or not all(each["requests"] for each in results),
        "some scores were neither model's": wrong,
        "too few exports were loaded": reloads < 0.9 * args.seconds,
        "the memory grew": late > early + ALLOWED_GROWTH,
        "files were left open": leaked_files,
        "the server did not end cleanly": server.returncode,
    }
    return [fault for fault, found in faults.items() if found]


def main() -> None:
    parser = load.make_parser(__doc__, seconds=600)
    args = parser.parse_args()
    if args.seconds < 4:
        parser.error("--seconds must be at least 4")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit("; ".join(soak(args, Path(folder))) or None)


if __name__ == "__main__":
    main()
