"""The driver's part of a job on Ray: it starts the workers, hears the chief, and replaces the lost.

All that runs on the call's thread, in the library's place. So callbacks, the progress bar and
Ctrl-C work as they do for `lockstep.train`.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import ray

from ._calls import POLL_SECONDS
from ._errors import Error, FileError, OutOfMemoryError, StoppedError
from ._model import Model
from ._options import Report
from ._ray_actors import ANSWER_SECONDS, CHIEF, Actors, Lost, answer_of
from ._ray_worker import Failure, Rendezvous
from ._training import Callback, Training

ByRank: TypeAlias = dict[int, Any]


class WorkersLost(Exception):
    def __init__(self, lost: dict[int, Lost]) -> None:
        self.lost = lost


def task_name(rank: int) -> str:
    return f"/job:worker/task:{rank}"


def check(answers: ByRank) -> ByRank:
    """A loss comes first, since it makes the others fail. The chief knows best of a failure."""
    if lost := {rank: each for rank, each in answers.items() if isinstance(each, Lost)}:
        raise WorkersLost(lost)
    for _, each in sorted(answers.items()):
        if isinstance(each, Failure):
            raise each.error()
    return answers


class Supervisor(Training[Model]):
    def __init__(
        self,
        actors: Actors,
        callbacks: list[Callback],
        *,
        quiet: bool,
        saves: bool,
        timeout: float,
        max_restarts: int,
        min_workers: int | None,
    ) -> None:
        super().__init__([], quiet, callbacks, None)
        self.actors, self.saves, self.timeout = actors, saves, timeout
        self.ranks = range(actors.job.workers)
        self.min_workers = min_workers or len(self.ranks)
        self.is_elastic = min_workers is not None and len(self.ranks) > 1
        self.max_restarts = max_restarts
        self.restarts: Counter[int] = Counter()
        self.is_running = False  # this start's workers have joined, and read their rows
        self.finishes = False
        self.columns: Report = {}  # which the start of a resumed run does not tell

    def train(self) -> Model:
        model = self.run(self.supervise)
        model.report_ |= self.columns
        model.history_ = self.history or model.history_
        return model

    def hear(self, event: Report) -> None:
        if event["event"] == "start":  # after a restart, the steps from here are taken again
            self.history = [each for each in self.history if each["step"] <= event["step"]]
            self.columns |= {key: event[key] for key in event.keys() & {"columns"}}
        super().hear(event)

    def finish(self) -> None:
        self.finishes = True

    def supervise(self) -> Model:
        while True:
            try:
                return self.follow(self.assemble())
            except WorkersLost as news:
                lost = news.lost
            except Error as error:
                if self.started and self.actors.job.needs_scratch:  # it may say what is saved
                    error.args = (f"{error} (with no `model_dir`, no checkpoint is kept)",)
                raise
            self.is_running = False
            self.leave_if_cancelled()
            for rank, loss in lost.items():
                self.actors.kill(rank)
                if not self.may_restart(rank):
                    raise self.given_up(rank, loss) from loss.cause
                self.report_loss(rank, loss, "the job starts again from its last checkpoint")

    def leave_if_cancelled(self) -> None:
        if self.cancelled and not (self.saves and self.is_running):
            raise StoppedError("stopped with no new checkpoint")

    def may_restart(self, rank: int) -> bool:
        self.restarts[rank] += 1
        return self.restarts[rank] <= self.max_restarts

    @property
    def no_more_restarts(self) -> str:
        return f"max_restarts={self.max_restarts} allows it no more restarts"

    def given_up(self, rank: int, loss: Lost) -> Error:
        kind = OutOfMemoryError if loss.is_for_memory else FileError
        error = kind(f"{task_name(rank)} {loss.news}, and {self.no_more_restarts}")
        error.peer = task_name(rank)
        return error

    def report_loss(self, rank: int, end: Lost | Failure, sequel: str) -> None:
        news = end.news if isinstance(end, Lost) else f"failed ({end.summary})"
        message = f"{task_name(rank)} {news}; {sequel}"
        self.post({"event": "warning", "message": message, "lost": rank})

    def take_answers(self, calls: ByRank) -> ByRank:
        """Waits a moment for any, and removes their calls."""
        self.leave_if_cancelled()
        ready, _ = ray.wait(list(calls.values()), timeout=POLL_SECONDS)
        ranks = [rank for rank, call in calls.items() if call in ready]
        return {rank: answer_of(calls.pop(rank)) for rank in ranks}

    def await_answers(self, calls: ByRank, seconds: float = math.inf, spare: int = 0) -> ByRank:
        """Those that come in that time, or until only `spare` calls are left."""
        answers: ByRank = {}
        deadline = time.monotonic() + seconds
        while len(calls) > spare and time.monotonic() < deadline:
            answers |= self.take_answers(calls)
        return answers

    def call_each(self, ranks: Iterable[int], method: str) -> ByRank:
        return {rank: self.actors.call(rank, method) for rank in ranks}

    def place(self, ranks: range, least: int) -> list[int]:
        """Gives those that have started."""
        for rank in ranks:
            self.actors.start(rank)
        calls = self.call_each(ranks, "ping")
        placed = check(self.await_answers(calls, self.timeout, len(ranks) - least))
        if len(placed) >= least:
            return list(placed)
        absent = min(calls)
        error = FileError(
            f"Ray started only {len(placed)} of {len(self.ranks)} workers within "
            f"{self.timeout:g} s, and {task_name(absent)} waits for {self.actors.needs(absent)}; "
            "add nodes, ask for less, or raise `timeout`"
        )
        error.peer = task_name(absent)
        raise error

    def assemble(self) -> Rendezvous:
        if self.is_elastic and CHIEF not in self.actors.handles:
            # Where there is room for only some, the others must not take the chief's.
            self.actors.kill_all()
            self.place(self.ranks[:1], 1)
        placed = self.place(self.ranks, self.min_workers)
        check(self.await_answers(self.call_each({CHIEF, *placed}, "fetch")))
        return Rendezvous(check(self.await_answers({CHIEF: self.actors.convene()}))[CHIEF])

    def follow(self, rendezvous: Rendezvous) -> Model:
        resumes = self.started

        def run(rank: int) -> Any:
            return self.actors.call(rank, "train", rendezvous, resumes)

        chiefs_run = run(CHIEF)
        ended = self.hear_chief(run)
        if CHIEF in ended and ended[CHIEF] is None:
            ended[CHIEF] = answer_of(chiefs_run)
        if isinstance(model := ended.get(CHIEF), Model):
            return model
        if not self.cancelled and not self.is_elastic:
            # A task's failure does not tell whether another is lost, or only failed first.
            pings = self.await_answers(self.call_each(self.ranks, "ping"), ANSWER_SECONDS)
            ended |= {rank: Lost() for rank in self.ranks if rank not in pings}
            ended |= {r: each for r, each in pings.items() if each is not None and r not in ended}
        for rank in set(self.ranks) - set(ended):  # still in the library, waiting for the others
            self.actors.kill(rank)
        check(ended)
        raise AssertionError("the job ended with no model and no failure")

    def hear_chief(self, run: Callable[[int], Any]) -> ByRank:
        """Runs the other workers until the chief has ended, or is not worth waiting for. Gives how
        each has ended, if it has: with a Lost, a Failure or None."""
        calls = {rank: run(rank) for rank in self.ranks[1:]}
        ended: ByRank = {}
        due: dict[int, float] = {}  # when to act on an end, which may be only the whole job's
        stopping = None
        while True:
            if self.cancelled and self.is_running:
                stopping = stopping or self.actors.call(CHIEF, "stop")
            if CHIEF not in calls:
                calls[CHIEF] = self.actors.call(CHIEF, "take_events", self.finishes)
                silence_ends = time.monotonic() + self.timeout + ANSWER_SECONDS
            answers, now = self.take_answers(calls), time.monotonic()
            events = answers.pop(CHIEF, Lost() if not answers and now > silence_ends else [])
            ended |= answers
            if not isinstance(events, list):
                return ended | {CHIEF: events}
            if self.pass_on(events):
                return ended | {CHIEF: None}
            for rank, end in answers.items():
                if end is not None:
                    due[rank] = now if isinstance(end, Lost) else now + ANSWER_SECONDS
            for rank in [rank for rank in due if due[rank] <= now]:
                del due[rank]
                if self.is_elastic and (self.is_running or isinstance(ended[rank], Lost)):
                    if self.replace(rank, ended.pop(rank)):
                        calls[rank] = run(rank)
                elif not self.is_running:  # the chief might wait its whole timeout for that one
                    return ended

    def pass_on(self, events: list[Report | None]) -> bool:
        """Tells whether those were the last."""
        for event in filter(None, events):
            self.is_running |= event["event"] == "start"
            self.post(event)
        return None in events

    def replace(self, rank: int, end: Lost | Failure) -> bool:
        """While the others train on."""
        self.actors.kill(rank)
        if self.cancelled:
            return False
        restarts = self.may_restart(rank)
        if restarts:
            self.actors.start(rank)
        sequel = "Ray starts it again when there is room" if restarts else self.no_more_restarts
        self.report_loss(rank, end, sequel)
        return restarts
