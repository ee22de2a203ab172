"""What runs in each of Ray's actors: `lockstep.train`, as one task of a cluster."""

from __future__ import annotations

import contextlib
import functools
import os
import queue
import secrets
import socket
import threading
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray

from . import _core
from ._calls import INTERRUPT
from ._errors import DataError, Error, LockstepWarning, UnsupportedError
from ._model import Model
from ._options import Report
from ._training import train

# The chief answers the driver at least this often, so that silence means that it is lost.
HEARTBEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Blocks:
    """A Dataset's Arrow tables in Ray's object store, in their order."""

    references: list[Any]

    def join(self) -> Any:
        import pyarrow

        # An empty block may have no columns, or others.
        tables = [table for table in ray.get(self.references) if table.num_rows]
        if not tables:
            raise DataError("the dataset has no rows")
        try:
            return pyarrow.concat_tables(tables, promote_options="permissive")
        except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError) as cause:
            problem = f"the dataset's blocks differ in a column's type; cast it to one: {cause}"
            raise DataError(problem) from None


@dataclass(frozen=True)
class Job:
    arguments: dict[str, Any]  # of `lockstep.train`, each as a reference into the object store
    directory: str | None  # that relative paths start from
    workers: int
    needs_scratch: bool  # as a cluster's chief must have a model directory
    has_callbacks: bool


@dataclass(frozen=True)
class Rendezvous:
    """How the workers find and trust each other. Each start has its own, which keeps out any worker
    that is left from the last."""

    address: str
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)


class WorkerTraceback(Exception):
    """The cause of an exception that the user's code raised in a worker."""


class Failure:
    """An exception, which travels as a result. Ray would wrap one that is raised, and log each
    worker's."""

    def __init__(self, error: BaseException) -> None:
        frames = traceback.walk_tb(error.__traceback__)
        is_ours = all(frame.f_globals.get("__package__") == "lockstep" for frame, _ in frames)
        self.trace = "" if is_ours else "".join(traceback.format_exception(error))
        self.summary = f"{type(error).__name__}: {error}"
        self.pickled = b""
        with contextlib.suppress(Exception):
            self.pickled = ray.cloudpickle.dumps(error)

    def error(self) -> BaseException:
        try:
            error: BaseException = ray.cloudpickle.loads(self.pickled)
        except Exception:
            error = Error(self.summary)
        error.__cause__ = WorkerTraceback("\n" + self.trace) if self.trace else None
        return error


def returning_failure(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except BaseException as error:
            return Failure(error)

    return guarded


class Relay:
    """The chief's callback, whose events the driver takes. None follows the last."""

    def __init__(self, waits: bool) -> None:
        self.waits = waits
        self.events: queue.SimpleQueue[Report | None] = queue.SimpleQueue()
        self.heard = threading.Semaphore(0)
        self.taken: list[Report | None] = []
        self.finishes = False

    def __call__(self, event: Report) -> bool:
        self.events.put(event)
        if self.waits:
            self.heard.acquire()
        return self.finishes

    def take(self, finishes: bool) -> list[Report | None]:
        """Asking again tells that the callbacks have heard the last ones."""
        self.finishes = finishes
        if self.taken:
            self.heard.release(len(self.taken))
        self.taken = []
        with contextlib.suppress(queue.Empty):
            self.taken.append(self.events.get(timeout=HEARTBEAT_SECONDS))
            while True:
                self.taken.append(self.events.get_nowait())
        return self.taken


def fetched(name: str, reference: Any) -> Any:
    try:
        value = ray.get(reference)
        return value.join() if isinstance(value, Blocks) else value
    except ray.exceptions.RayError as cause:
        reason = getattr(cause, "client_exc", cause)  # without Ray's traceback
        raise UnsupportedError(f"a worker cannot get `{name}` from Ray: {reason}") from None


class Worker:
    """The driver calls the other methods while `train` runs."""

    MOST_CALLS = 4

    def __init__(self, job: Job, rank: int, threads: int) -> None:
        self.job, self.rank, self.threads = job, rank, threads
        self.relay = Relay(job.has_callbacks)
        self.interrupt = threading.Event()
        self.port = socket.socket()
        self.scratch: tuple[_core.Scratch, bytes] | None = None
        if job.directory is not None:
            with contextlib.suppress(OSError):  # only relative paths need this node to have it
                os.chdir(job.directory)
        if rank == 0:  # the driver raises them, from the events
            warnings.simplefilter("ignore", LockstepWarning)

    def ping(self) -> None:
        pass

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        return {name: fetched(name, at) for name, at in self.job.arguments.items()}

    @returning_failure
    def fetch(self) -> None:
        """Apart from `train`, where the others would wait only for their timeout."""
        _ = self.arguments

    @returning_failure
    def convene(self) -> str:
        """Readies the chief for a start, and gives its address."""
        self.relay = Relay(self.job.has_callbacks)
        if self.job.needs_scratch and self.scratch is None:
            self.scratch = _core.create_scratch()
        host = ray.util.get_node_ip_address()
        family, *_, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        # Linux hands a bound port to nobody else, yet the library may listen there, as both
        # sockets reuse the address and this one never listens.
        self.port.close()
        self.port = socket.socket(family)
        self.port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port.bind(address)
        return f"{f'[{host}]' if ':' in host else host}:{self.port.getsockname()[1]}"

    @returning_failure
    def train(self, rendezvous: Rendezvous, resumes: bool) -> Model | None:
        variables = {
            "TF_CONFIG": "",
            "RANK": self.rank,
            "WORLD_SIZE": self.job.workers,
            "LOCKSTEP_JOB_TOKEN": rendezvous.secret,
        }
        _core.override_environment(tuple(f"{k}={v}".encode() for k, v in variables.items()))
        own: dict[str, Any] = {"coordinator": rendezvous.address, "threads": self.threads}
        if resumes:
            own["overwrite"] = False
        if self.rank > 0:
            train(**self.arguments | own, quiet=True)
            return None
        if self.scratch is not None:
            own["model_dir"] = os.fsdecode(self.scratch[1])
        INTERRUPT.set(self.interrupt)
        try:
            return train(**self.arguments | own, callbacks=[self.relay], quiet=True)
        finally:
            self.relay.events.put(None)

    def take_events(self, finishes: bool) -> list[Report | None]:
        return self.relay.take(finishes)

    def stop(self) -> None:
        self.interrupt.set()

    def remove_scratch(self) -> None:
        self.scratch = None
