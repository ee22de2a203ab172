"""Runs a long call of the library on a thread of its own.

Python handles signals only on its main thread and between its own instructions, so a caller that
was inside the library would be deaf to Ctrl-C wherever that blocks. Here the caller only waits. It
also draws the progress bar and hears the events, so the user's code stays on the user's thread.
"""

from __future__ import annotations

import queue
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from . import _core

T = TypeVar("T")

STAGES = ("Reading", "Analysing", "Encoding", "Scoring")  # in the order of ls_stage
POLL_SECONDS = 0.1
BAR_DELAY_SECONDS = 0.5
# A cancelled call that has not ended by then is blocked, and is left to end by itself.
GRACE_SECONDS = 0.5
# Once set, it is Ctrl-C to a caller that is not on the main thread, as in one of Ray's actors.
INTERRUPT: ContextVar[threading.Event | None] = ContextVar("interrupt", default=None)


class Bar:
    """One line for all stages. It shows in a notebook or a terminal, if tqdm is installed."""

    def __init__(self, quiet: bool) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.due = time.monotonic() + BAR_DELAY_SECONDS if watched and not quiet else float("inf")
        self.bar: Any = None
        self.stage = ""

    def open(self) -> None:
        self.due = float("inf")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that a notebook without widgets gets text
                from tqdm.auto import tqdm
        except ImportError:
            return
        self.bar = tqdm(leave=False, unit_scale=True, mininterval=0, miniters=0)

    def show(self, stage: str, done: int, total: int | None, unit: str, note: str = "") -> None:
        if time.monotonic() >= self.due:
            self.open()
        if self.bar is None:
            return
        self.bar.total = total
        if stage != self.stage:
            self.stage, self.bar.unit = stage, " " + unit
            self.bar.set_description_str(stage, refresh=False)
            self.bar.reset(total)
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.update(max(done - self.bar.n, 0))

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class Call(Generic[T]):
    """One call, which reads this data. Training adds to it what it hears and saves."""

    def __init__(self, data: Sequence[_core.Data] = (), quiet: bool = True) -> None:
        self.data = data
        self.bar = Bar(quiet)
        # Each item is work for the caller's thread, and None says that the call has ended.
        self.inbox: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.outcome: list[T] = []
        self.failure: list[BaseException] = []

    def show_progress(self) -> None:
        if self.data:
            stage, done, total = _core.progress_of(self.data[0])
            self.bar.show(STAGES[stage], done, total or None, "rows")

    def cancel(self) -> float | None:
        """Gives the time to wait for the call to end, or None if it has something to save."""
        for data in self.data:
            _core.cancel(data)
        return GRACE_SECONDS

    def work(self, function: Callable[[], T]) -> None:
        try:
            self.outcome.append(function())
        except BaseException as error:
            self.failure.append(error)
        self.inbox.put(None)

    def wait(self) -> None:
        due = time.monotonic() + POLL_SECONDS
        interrupt = INTERRUPT.get()
        while True:
            if interrupt and interrupt.is_set():
                raise KeyboardInterrupt
            if time.monotonic() >= due:
                self.show_progress()
                due = time.monotonic() + POLL_SECONDS
            try:
                task = self.inbox.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if task is None:
                return
            task()

    def run(self, function: Callable[[], T]) -> T:
        thread = threading.Thread(target=self.work, args=[function], name="lockstep", daemon=True)
        try:
            thread.start()
            self.wait()
        except BaseException as cause:
            patience = self.cancel()
            if thread.is_alive():
                thread.join(patience)
            if self.failure and patience is None and isinstance(cause, KeyboardInterrupt):
                cause.args = self.failure[0].args  # which say what is saved, and where
            self.failure.clear()
            raise
        finally:
            self.bar.close()
        thread.join()
        if self.failure:
            raise self.failure.pop()
        return self.outcome.pop()


def run(function: Callable[[], T], data: Sequence[_core.Data] = (), quiet: bool = True) -> T:
    return Call[T](data, quiet).run(function)
