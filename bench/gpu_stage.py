"""Runs the commands of one of gpu_check.py's stages within its time, and keeps what they say."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SKIPPED = 77  # a test's exit status


@dataclass(frozen=True)
class Outcome:
    verdict: str  # ok, skipped, failed or out of time
    seconds: float = 0
    output: str = ""


class Stage:
    """Everything is appended at once, so the results outlast a kill, and later runs add to them."""

    def __init__(self, name: str, results: Path, seconds: float) -> None:
        self.name, self.results, self.deadline = name, results, time.monotonic() + seconds
        self.failures = 0
        self.lock = threading.Lock()

    def append(self, file: str, text: str) -> None:
        with self.lock, open(self.results / file, "a", encoding="utf-8") as out:
            print(text, file=out)

    def report(self, text: str) -> None:
        self.append("report.md", f"{text}\n")
        print(f"{text}\n", flush=True)

    def record(self, **figures: object) -> None:
        self.append("figures.jsonl", json.dumps({"stage": self.name} | figures))

    def fail(self, why: str) -> None:
        self.append("log.txt", why)
        with self.lock:
            self.failures += 1

    def run(
        self, command: Sequence[object], env: dict[str, str] | None = None, share: float = 0.5
    ) -> Outcome:
        """It gets a share of the time left, so that one that hangs leaves some for the others."""
        words, start = [str(word) for word in command], time.monotonic()
        limit = share * (self.deadline - start)
        if limit < 1:
            self.fail(f"$ {shlex.join(words)}\n[not started: the stage is out of time]")
            return Outcome("out of time")
        # Files, since a pipe would stay open for as long as any child lives.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            verdict = run_group(
                words, os.environ | (env or {}), out.fileno(), errors.fileno(), limit
            )
            seconds = time.monotonic() - start
            out.seek(0)
            errors.seek(0)
            output, said = (file.read().decode(errors="replace") for file in (out, errors))
        entry = (
            f"$ {shlex.join(words)}\n{output[-20_000:]}{said[-20_000:]}[{verdict}, {seconds:.1f} s]"
        )
        if verdict in ("ok", "skipped"):
            self.append("log.txt", entry)
        else:
            self.fail(entry)
        return Outcome(verdict, seconds, output)


def run_group(words: list[str], env: dict[str, str], out: int, errors: int, limit: float) -> str:
    """Ends the command's children too, or they would keep the GPU."""
    try:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=out, stderr=errors, env=env, process_group=0
        )
    except OSError as error:
        os.write(errors, f"{error}\n".encode())
        return "failed"
    try:
        return {0: "ok", SKIPPED: "skipped"}.get(process.wait(limit), "failed")
    except subprocess.TimeoutExpired:
        return "out of time"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
