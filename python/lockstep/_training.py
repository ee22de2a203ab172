"""Training, with its events."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._calls import Call, T
from ._errors import Error, UnsupportedError, warn
from ._graph import Builder, ModelFn
from ._model import Model
from ._option_table import names_for
from ._options import Path, Report, Settings, as_list, check_keywords, refuse, takes_options
from ._tables import Table, numbered, table_of

Callback: TypeAlias = Callable[[Report], object]

TRAINING_OPTIONS = names_for("train")
# What a model that has just been trained keeps of the run's options.
SCORING_OPTIONS = ("threads", "memory", "cache_dir")


class Training(Call[T]):
    def __init__(
        self,
        data: Sequence[_core.Data],
        quiet: bool,
        callbacks: list[Callback],
        builder: Builder | None,
    ) -> None:
        super().__init__(data, quiet)
        self.callbacks, self.builder = callbacks, builder
        self.estimator: _core.Estimator | None = None
        self.saves = self.started = self.cancelled = False
        self.heard = threading.Semaphore(0)
        self.start: Report = {}
        self.latest: Report = {}  # progress event
        self.history: list[Report] = []
        self.note = self.group = ""

    def listen(self, text: bytes) -> None:
        self.post(json.loads(text))

    def post(self, event: Report) -> None:
        """On the training thread, which waits for callbacks so that they stop it on time."""
        self.started |= event["event"] in ("start", "joined", "serving")
        self.inbox.put(lambda: self.hear(event))
        if self.callbacks and not self.cancelled:
            self.heard.acquire()

    def record(self, event: Report) -> None:
        prefix = "validation" if event["event"] == "validation" else "eval"
        if not self.history or self.history[-1]["step"] != event["step"]:
            known = self.latest if self.latest.get("step") == event["step"] else event
            self.history.append({key: known.get(key) for key in ("step", "epoch", "loss")})
        for name, value in event["metrics"].items():
            if isinstance(value, float):
                self.history[-1][f"{prefix}_{name}"] = value
        if (loss := event["metrics"].get("loss")) is not None:
            self.note = f", {prefix} {loss:.4g}"

    def hear(self, event: Report) -> None:
        kind = event["event"]
        if event.get("lacks_graph") and self.builder:  # the package runs a model by its graph alone
            raise UnsupportedError(event["message"]) from self.builder.failure
        if kind == "warning":
            warn([event["message"]])
        elif kind == "start":
            self.start = event
        elif kind == "regrouped":
            self.group = f", workers {event['workers']}"
        elif kind == "progress":
            self.latest = event
        elif kind in ("validation", "evaluation"):
            self.record(event)
        answers = [callback(event) for callback in self.callbacks]
        if any(each is True or each is np.True_ for each in answers):
            self.finish()
        self.heard.release()

    def finish(self) -> None:
        if self.estimator is not None:
            _core.end_training(self.estimator, True)

    def show_progress(self) -> None:
        if not self.latest:
            return super().show_progress()
        loss = self.latest["loss"]
        note = f"epoch {self.latest['epoch']:.1f}" + ("" if loss is None else f", loss {loss:.4g}")
        note += self.group
        stage = "Refitting" if self.latest.get("refit") else "Training"
        self.bar.show(
            stage, self.latest["step"], self.latest.get("end_step"), "steps", note + self.note
        )

    def cancel(self) -> float | None:
        self.cancelled = True
        if self.estimator is not None:
            _core.end_training(self.estimator, False)
        self.heard.release()
        patience = super().cancel()
        return None if self.saves and self.started else patience


def checked_callbacks(callbacks: Iterable[Callback], model_fn: ModelFn | None) -> list[Callback]:
    hooks = as_list(callbacks)
    if not all(map(callable, hooks)):
        raise refuse("callbacks", "`callbacks` takes a list of functions")
    if model_fn is not None and not callable(model_fn):
        raise refuse("model_fn", "`model_fn` takes a function of a lockstep.Network")
    return hooks


def fit(
    settings: Settings,
    tables: Sequence[Table | None],
    callbacks: Iterable[Callback],
    quiet: bool,
    model_fn: ModelFn | None,
) -> Model:
    """The tables are for training, validation and evaluation."""
    hooks = checked_callbacks(callbacks, model_fn)
    if tables[1] and isinstance(settings.from_file.get("validation"), Real):
        settings.set("validation", settings.given.get("validation", 0))  # not the job file's
    first = tables[0]
    by_place = first and first.sparse is None and first.names == numbered(len(first.names))
    if first and by_place and not first.has_names and settings.get("continue_from") is None:
        settings.set("names", first.names)  # so that the model knows its arrays' width
    rows = [table.convert(ignored=settings.ignored()) if table else None for table in tables]
    scoring = Settings({name: settings.get(name) for name in SCORING_OPTIONS})
    scoring.set("strategy", "default")
    builder = None if model_fn is None else Builder(model_fn)
    call: Training[tuple[Report, _core.Model | None]]
    call = Training([each.handle for each in rows if each], quiet, hooks, builder)

    def work() -> tuple[Report, _core.Model | None]:
        task = json.loads(_core.describe_task(settings.handle))
        # In a cluster, the chief has the directory, and the others must stop with it.
        call.saves = bool(settings.get("model_dir") or task.get("model_dir")) or task["workers"] > 1
        call.estimator = estimator = _core.create_estimator(settings.handle, call.listen)
        try:
            data, validation, evaluation = (each.fill() if each else None for each in rows)
            if call.cancelled:
                return {}, None
            report = _core.train(estimator, settings.handle, data, validation, evaluation, builder)
            is_chief = task["role"] == "chief"
            model = _core.trained_model(estimator, scoring.handle) if is_chief else None
            return json.loads(report), model
        except Error:
            if builder is None or builder.failure is None:
                raise
        finally:
            call.estimator = None  # it holds the listener, which holds the call
        raise builder.failure  # out here, so that its context stays its own

    report, handle = call.run(work)
    if "columns" in call.start:
        report["columns"] = call.start["columns"]
    return Model(handle, scoring.given, report, call.history or report.get("curve", []))


@takes_options(name for name in TRAINING_OPTIONS if name != "validation")
def train(
    data: Any,
    *,
    model_fn: ModelFn | None = None,
    validation: Any = None,
    eval: Any = None,
    labels: Path | Sequence[Path] | None = None,
    validation_labels: Path | Sequence[Path] | None = None,
    eval_labels: Path | Sequence[Path] | None = None,
    config: Path | None = None,
    callbacks: Iterable[Callback] = (),
    quiet: bool = False,
    **options: Any,
) -> Model:
    """Trains a model, as the command `lockstep train` does.

    Without `model_dir` it writes nothing. With one it saves checkpoints, and resumes from them.

    Parameters
    ----------
    data : path, list of paths, frame, array or dictionaries
        The rows, with the label among their columns. A path may be a directory or a glob.
    model_fn : function
        Builds a model of your own on a `Network`, and returns its logits.
    validation : float or data
        The share of rows to hold out, or else rows of their own, to stop early by.
    eval : data
        Rows to report on, in `report_["eval"]`. They never steer training.
    labels, validation_labels, eval_labels : path or list of paths
        The labels of IDX files.
    config : path
        A job file, over which the keywords win.
    callbacks : list of functions
        Each gets every event as a dictionary. Training finishes when one returns True.
    quiet : bool
        Shows no progress bar.
    """
    own = ("model_fn", "eval", "labels", "config", "callbacks", "quiet")
    check_keywords(options, TRAINING_OPTIONS, "train", *own)
    holds_out = isinstance(validation, Real)
    settings = Settings(
        options | {"config": config, "validation": validation if holds_out else None}, "train"
    )
    job = settings.from_file
    if holds_out or validation is None:
        listed = not holds_out and isinstance(job.get("validation"), list)
        validation = job.pop("validation") if listed else None
    sources = [
        (data, labels or job.get("labels")),
        (validation, validation_labels or job.get("validation_labels")),
        (job.get("eval") if eval is None else eval, eval_labels or job.get("eval_labels")),
    ]
    tables = [None if rows is None else table_of(rows, more) for rows, more in sources]
    return fit(settings, tables, callbacks, quiet or bool(job.get("quiet")), model_fn)
