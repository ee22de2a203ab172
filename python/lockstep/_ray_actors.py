"""A job's actors, as the driver sees them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray

from ._errors import UnsupportedError
from ._options import refuse
from ._ray_worker import Failure, Job, Worker

CHIEF = 0
# A live actor answers well within this.
ANSWER_SECONDS = 5.0
# Ray's own restart would leave it open whether an actor that did not answer is still training. A
# new actor in the place of a killed one does not.
OWN_OPTIONS = {"max_restarts": 0, "max_task_retries": 0, "max_concurrency": Worker.MOST_CALLS}
REFUSED_OPTIONS = (*OWN_OPTIONS, "name", "lifetime", "get_if_exists", "max_pending_calls")


@dataclass
class Lost:
    """In place of the answer of an actor that has died, or is silent."""

    cause: BaseException | None = None

    @property
    def is_for_memory(self) -> bool:
        return isinstance(self.cause, ray.exceptions.OutOfMemoryError)

    @property
    def news(self) -> str:
        return "ran out of memory" if self.is_for_memory else "was lost"


def answer_of(call: Any) -> Any:
    """What the method returned, or else a Lost or a Failure."""
    try:
        return ray.get(call)
    except ray.exceptions.RayError as cause:
        deaths = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)
        if isinstance(cause, deaths) and not getattr(cause, "actor_init_failed", False):
            return Lost(cause)
        return Failure(UnsupportedError(f"Ray cannot run a worker: {cause}"))


class Actors:
    """By rank. Leaving the context kills them all, even while another thread is starting more."""

    def __init__(self, job: Job, options: Sequence[dict[str, Any]], threads: int | None) -> None:
        self.job, self.options, self.threads = job, options, threads
        self.handles: dict[int, Any] = {}
        self.lock = threading.Lock()
        self.is_closed = self.has_scratch = False
        self.kind: Any = ray.remote(Worker)

    def start(self, rank: int) -> None:
        options = self.options[rank]
        threads = self.threads or max(int(options["num_cpus"]), 1)
        with self.lock:
            if self.is_closed or rank in self.handles:
                return
            try:
                kind = self.kind.options(**options, **OWN_OPTIONS)
                self.handles[rank] = kind.remote(self.job, rank, threads)
            except (TypeError, ValueError) as cause:
                raise refuse("remote_args", f"Ray refuses a worker's options: {cause}") from None

    def needs(self, rank: int) -> str:
        """For messages. A runtime_env may hold the user's secrets."""
        options = self.options[rank].items()
        return ", ".join(f"{name}={value!r}" for name, value in options if name != "runtime_env")

    def call(self, rank: int, method: str, *arguments: Any) -> Any:
        return getattr(self.handles[rank], method).remote(*arguments)

    def convene(self) -> Any:
        self.has_scratch = self.job.needs_scratch
        return self.call(CHIEF, "convene")

    def kill(self, rank: int) -> None:
        with self.lock:
            handle = self.handles.pop(rank, None)
        if handle is None:
            return
        try:
            if rank == CHIEF and self.has_scratch:  # a killed process tidies nothing
                self.has_scratch = False
                ray.wait([handle.remove_scratch.remote()], timeout=ANSWER_SECONDS)
        finally:
            ray.kill(handle)

    def __enter__(self) -> Actors:
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.is_closed = True
        self.kill_all()

    def kill_all(self) -> None:
        with self.lock:
            ranks = list(self.handles)
        for rank in sorted(ranks, reverse=True):  # the chief last, as that may be interrupted
            self.kill(rank)
