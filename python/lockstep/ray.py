"""Training and batch scoring on a Ray cluster.

model = lockstep.ray.train("s3://bucket/clicks/*.parquet", label="clicked", workers=4)
dataset.map_batches(lockstep.ray.Predictor, fn_constructor_args=[model])
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

try:
    import ray
except ModuleNotFoundError as absent:
    if absent.name != "ray":
        raise
    raise ModuleNotFoundError(
        "lockstep.ray needs Ray, which pip install 'ray[data]' brings", name="ray"
    ) from None

from . import _core
from ._columns import is_instance
from ._errors import DataError, warn
from ._graph import ModelFn
from ._model import LOAD_OPTIONS, WITH_LOGITS, Model, load
from ._option_table import OPTIONS
from ._options import Path, Settings, as_list, check_keywords, refuse, takes_options
from ._ray_actors import REFUSED_OPTIONS, Actors
from ._ray_job import Supervisor
from ._ray_worker import Blocks, Job
from ._tables import Result
from ._training import TRAINING_OPTIONS, Callback, checked_callbacks

__all__ = ["Predictor", "train"]

_OPTIONS = tuple(name for name in TRAINING_OPTIONS if name not in ("coordinator", "validation"))
_LABELS = ("labels", "validation_labels", "eval_labels")
_MOST_WORKERS = 1024


def _check_count(name: str, count: object, least: int, most: int) -> None:
    if (
        isinstance(count, bool)
        or not isinstance(count, Integral)
        or not least <= int(count) <= most
    ):
        raise refuse(name, f"`{name}` takes a whole number from {least} to {most}, not {count!r}")


def _count_in(settings: Settings, name: str) -> int | None:
    value = settings.get(name)
    return None if value is None else int(float(value))  # the library also takes "4" and 4.0


def _check_strategy(settings: Settings, workers: int) -> None:
    strategy = settings.get("strategy")
    if workers > 1 and strategy not in (None, "auto", "multi-worker", "tpu"):
        problem = f"with strategy={strategy!r} the workers would not train together; leave it out"
        raise refuse("strategy", problem)


def _actor_options(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise refuse(name, f"`{name}` takes a dict of Ray's options, such as {{'num_cpus': 4}}")
    options = {key: value for key, value in (given or {}).items() if value is not None}
    for key in REFUSED_OPTIONS:
        if key in options:
            raise refuse(name, f"`{name}` cannot have {key!r}, as lockstep manages the actors")
    return options


def _blocks_in_order(dataset: Any) -> Blocks:
    """Left to itself, Ray gives a dataset's blocks in the order in which their tasks end."""
    options = dataset.context.execution_options
    preserved, options.preserve_order = options.preserve_order, True
    try:
        return Blocks(dataset.materialize().to_arrow_refs())
    finally:
        options.preserve_order = preserved


def _store(name: str, value: Any) -> Any:
    if is_instance(value, "ray.data", "Dataset"):
        value = _blocks_in_order(value)
    try:
        return ray.put(value)
    except TypeError as cause:
        raise refuse(name, f"`{name}` cannot be pickled, so it cannot go to the workers") from cause


@takes_options(_OPTIONS)
def train(
    data: Any,
    *,
    workers: int,
    remote_args: Mapping[str, Any] | None = None,
    chief_remote_args: Mapping[str, Any] | None = None,
    max_restarts: int = 3,
    model_fn: ModelFn | None = None,
    validation: Any = None,
    eval: Any = None,
    config: Path | None = None,
    callbacks: Iterable[Callback] = (),
    quiet: bool = False,
    **options: Any,
) -> Model:
    """Trains on Ray's actors, and gives the model that `lockstep.train` would.

    It takes all the keywords of that function. Callbacks and the progress bar run here, on the
    driver. Paths are opened by the workers, and `model_dir` by the first of them, the chief.

    Parameters
    ----------
    data : path, list of paths, ray.data.Dataset, frame, array or dictionaries
        The rows, all of which each worker reads. `validation` and `eval` take the same kinds.
    workers : int
        How many actors train.
    remote_args : dict
        Ray's options for each actor, such as `num_cpus`, `memory`, `resources` or
        `scheduling_strategy`. `num_cpus` and `threads` follow each other, and are otherwise 1.
    chief_remote_args : dict
        The chief's, where they differ.
    max_restarts : int
        How many times each worker may be lost and started again.
    """
    own = ("workers", "remote_args", "chief_remote_args", "max_restarts", "model_fn", "validation")
    own_too = ("eval", "config", "callbacks", "quiet", *_LABELS)
    if "coordinator" in options:
        raise refuse("coordinator", "on Ray the workers find the chief; leave out `coordinator`")
    check_keywords(options, _OPTIONS, "ray.train", *own, *own_too)
    _check_count("workers", workers, 1, _MOST_WORKERS)
    _check_count("max_restarts", max_restarts, 0, 10**9)
    hooks = checked_callbacks(callbacks, model_fn)
    given = {name: value for name, value in options.items() if name not in _LABELS}
    settings = Settings(given | {"config": config}, "train")
    _check_strategy(settings, workers)
    threads, min_workers = (_count_in(settings, name) for name in ("threads", "min_workers"))
    if min_workers is not None:
        _check_count("min_workers", min_workers, 1, workers)
    each = {"num_cpus": threads or 1} | _actor_options("remote_args", remote_args)
    chiefs = each | _actor_options("chief_remote_args", chief_remote_args)

    rows = {"data": data, "validation": validation, "eval": eval}
    arguments = options | {"model_fn": model_fn, "config": config} | rows
    stored = {name: _store(name, value) for name, value in arguments.items()}
    saves = settings.get("model_dir") is not None
    job = Job(
        stored,
        directory=None if ray.get_runtime_context().runtime_env.get("working_dir") else os.getcwd(),
        workers=workers,
        # The library then refuses an export that nobody could find.
        needs_scratch=workers > 1 and not saves and not settings.get("export_best"),
        has_callbacks=bool(hooks),
    )
    with Actors(job, [chiefs] + [each] * (workers - 1), threads) as actors:
        return Supervisor(
            actors,
            hooks,
            quiet=quiet or bool(settings.from_file.get("quiet")),
            saves=saves,
            timeout=float(settings.get("timeout") or OPTIONS["timeout"].default),
            max_restarts=max_restarts,
            min_workers=min_workers,
        ).train()


@takes_options(name for name in LOAD_OPTIONS if name != "keep")
class Predictor:
    """Scores the batches of `Dataset.map_batches`, whose actors each load the model once.

    It gives the columns of `Model.predict`, in the batch's own format.

    Parameters
    ----------
    model : Model, path or bytes
        A path is opened by each actor.
    keep : list of str
        Columns of the batch to put first, as they are.
    logits : bool
        Adds the last layer's outputs.
    """

    def __init__(
        self,
        model: Model | Path | bytes,
        *,
        keep: str | Sequence[str] = (),
        logits: bool = False,
        **options: Any,
    ) -> None:
        check_keywords(options, LOAD_OPTIONS, "Predictor", "logits")
        if isinstance(model, Model):
            options = model._options | {"keep": None, "strategy": None} | options
            model = model.to_bytes()
        # Whatever started Ray may have left a cluster's variables, but each actor works alone.
        alone = "one-device" if options.get("device") else "default"
        self._model = load(model, **options | {"strategy": options.get("strategy") or alone})
        self._keep, self._flags = as_list(keep), WITH_LOGITS if logits else 0
        self._has_warned = False

    def __call__(self, batch: Any) -> Any:
        model = self._model
        table = model._table(batch)
        if absent := [name for name in self._keep if name not in (table.given_names or ())]:
            raise DataError(f"the batch has no column {absent[0]!r} to keep")
        predictions = model._score(_core.predict, model._rows_to_predict(table, {}), {}, True)
        if not self._has_warned:  # each batch would repeat it, with other counts
            messages = json.loads(_core.report_predictions(predictions)).get("warnings", [])
            self._has_warned = bool(messages)
            warn(messages)
        return self._with_kept(batch, table.answer(Result(predictions, self._flags)))

    def _with_kept(self, batch: Any, scores: Any) -> Any:
        is_arrow = is_instance(scores, "pyarrow", "Table")
        for place, name in enumerate(self._keep):
            if name in (scores.column_names if is_arrow else scores):
                raise DataError(f"the predictions have a column {name!r} too; rename it to keep it")
            if is_arrow:
                scores = scores.add_column(place, name, batch[name])
            elif not isinstance(scores, dict):
                scores.insert(place, name, batch[name])
        if isinstance(scores, dict):
            return {name: batch[name] for name in self._keep} | scores
        return scores
