"""A trained model, and the calls that give or describe one."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._calls import run
from ._errors import DataError, UnsupportedError, public, warn
from ._option_table import OPTIONS, names_for
from ._options import Path, Report, Settings, as_list, check_keywords, path_bytes, takes_options
from ._page import Page
from ._recommendations import frame_of
from ._tables import SPARSE_IDS, Result, Rows, Table, is_path, numbered, table_of

T = TypeVar("T")

WITH_LOGITS, RAW_TEXT = 1, 2  # as in lockstep/predictions.h
# So few rows are scored in far less than a second, so the call needs no thread to wait on.
FEW_ROWS = 256


def per_call(command: str) -> tuple[str, ...]:
    """Where a model runs is settled when it is loaded."""
    return tuple(
        name
        for name in names_for(command)
        if name == "threads" or OPTIONS[name].group not in ("placement", "accelerator")
    )


LOAD_OPTIONS = names_for("evaluate", "predict")
EVALUATE_OPTIONS, PREDICT_OPTIONS = per_call("evaluate"), per_call("predict")
RECOMMEND_OPTIONS = per_call("recommend")
INSPECT_OPTIONS, IMPORT_OPTIONS = names_for("inspect"), names_for("import")
DEVICE_OPTIONS, REPORT_OPTIONS = names_for("devices"), per_call("report")


def readers(column: Any) -> Iterator[Report]:
    """The feature columns, however deep, that name a column of the data."""
    if isinstance(column, list):
        for each in column:
            yield from readers(each)
    elif isinstance(column, dict):
        if "key" in column:
            yield column
        if "weight_feature_key" in column:
            yield {"key": column["weight_feature_key"]}
        yield from readers([column.get("of"), column.get("keys")])


def told(text: bytes, key: str = "warnings") -> Report:
    """The report, once its warnings are raised."""
    report: Report = json.loads(text)
    warn(report.get(key, ()))
    return report


def note_guarded(report: Report) -> Report:
    if guarded := report.get("guarded_cells"):
        warn(
            [
                f"an apostrophe now starts {guarded} cell(s) that a spreadsheet would run as a "
                "formula; raw=True turns this off"
            ]
        )
    return report


@public
class Model:
    """A trained model, as `train` and `load` give it. It never changes, so threads may share it.

    Attributes
    ----------
    report_ : dict
        What `lockstep train --json` prints, and how the `columns` were read. Empty once loaded.
    history_ : list of dict
        The loss and metrics at each validation, or with none the points of the learning curve.
    """

    def __init__(
        self,
        handle: _core.Model | None,
        options: Report,
        report: Report | None = None,
        history: Sequence[Report] = (),
        is_local: bool = True,
    ) -> None:
        self._loaded, self._options = handle, options
        self._is_local = is_local  # or else a call may wait for other tasks, or for a compiler
        self.report_, self.history_ = report or {}, list(history)

    @property
    def _handle(self) -> _core.Model:
        if self._loaded is None:
            raise UnsupportedError("in a cluster, only the chief has the trained model; load it")
        return self._loaded

    @functools.cached_property
    def _description(self) -> Report:
        return self.inspect()

    @functools.cached_property
    def _inputs(self) -> list[str]:
        return list(dict.fromkeys(each["key"] for each in readers(self._description["columns"])))

    def _table(self, data: Any, labels: Any = None) -> Table:
        """Refuses data whose shape leaves it open which value is which."""
        table, columns = table_of(data, labels), self._description["columns"]
        if isinstance(data, Mapping) and table.count != 1:
            inputs = [np.ndim(next(iter(data[name]), [])) for name in self._inputs if name in data]
            takes_lists = ("separator" in each or "shape" in each for each in readers(columns))
            if all(takes_lists) and not any(inputs):
                raise DataError("this could be one row or several; give a list of rows, as [row]")
        if table.has_names:
            return table
        trained = self._description["settings"].get("names", [])
        widths = [each["num_buckets"] for each in readers(columns) if each["key"] == SPARSE_IDS]
        if trained and trained == numbered(len(trained)):
            table.names = numbered(len(table.names))
            ends_with_label = trained[-1] == self._description["heads"][0].get("label")
            widths = [len(trained), len(trained) - ends_with_label]
        if widths and len(table.names) not in widths:
            raise DataError(
                f"the data has {len(table.names)} columns with no names, and the model was "
                f"trained on {widths[0]}"
            )
        return table

    @property
    def weights_digest_(self) -> str:
        """A hash of the weights. Two models with one digest have the same weights."""
        return str(self.report_.get("weights_digest") or self._description["weights_digest"])

    def _score(
        self,
        call: Callable[[_core.Model, _core.Data], T],
        rows: Rows,
        options: Report,
        quiet: bool,
        is_slow: bool = False,
    ) -> T:
        def work() -> T:
            handle = self._handle
            if options:
                handle = _core.configure_model(handle, Settings(self._options | options).handle)
            return call(handle, rows.fill())

        count = rows.table.count
        is_slow |= any(map((self._options | options).get, ("importance", "explain")))
        if count is not None and count <= FEW_ROWS and self._is_local and not is_slow:
            return work()
        return run(work, [rows.handle], quiet)

    def _rows_to_predict(self, table: Table, options: Report) -> Rows:
        kept = as_list(options.get("keep", self._options.get("keep", [])))
        return table.convert([*self._inputs, *map(str, kept)])

    def _predict(self, table: Table, options: Report, quiet: bool) -> _core.Predictions:
        rows = self._rows_to_predict(table, options)
        predictions = self._score(_core.predict, rows, options, quiet)
        told(_core.report_predictions(predictions))
        return predictions

    @takes_options(PREDICT_OPTIONS)
    def predict(
        self,
        data: Any,
        *,
        logits: bool = False,
        output: Path | None = None,
        raw: bool = False,
        quiet: bool = False,
        **options: Any,
    ) -> Any:
        """Gives the columns of `lockstep predict`, in a frame of the same kind as the data.

        A dictionary for one row gives a dictionary, and a list of them a list. Files, arrays and
        a dictionary of columns give a dictionary of NumPy's arrays.

        Parameters
        ----------
        data : path, list of paths, frame, array or dictionaries
            It needs the model's input columns, in any order. Others are ignored.
        logits : bool
            Adds the last layer's outputs.
        output : path
            Writes CSV there, and gives what `lockstep predict --json` prints.
        raw : bool
            Puts no apostrophe before text of that CSV which a spreadsheet would run.
        quiet : bool
            Shows no progress bar.
        """
        flags = WITH_LOGITS if logits else 0
        if type(data) is dict and not options and output is None and self._is_local:
            row = _core.predict_row(self._handle, data, flags)
            if row is not None:
                return row
        check_keywords(options, PREDICT_OPTIONS, "predict", "logits", "output", "raw", "quiet")
        options = {name: value for name, value in options.items() if value is not None}
        table = self._table(data)
        if output is None:
            return table.answer(Result(self._predict(table, options, quiet), flags))
        flags |= RAW_TEXT if raw else 0
        path, rows = path_bytes(output, "output"), self._rows_to_predict(table, options)
        report = told(
            self._score(
                lambda model, source: _core.write_predictions(model, source, path, flags),
                rows,
                options,
                quiet,
            )
        )
        return note_guarded(report)

    @takes_options(RECOMMEND_OPTIONS)
    def recommend(
        self,
        users: Any,
        items: Any,
        *,
        exclude: Any = None,
        output: Path | None = None,
        raw: bool = False,
        quiet: bool = False,
        **options: Any,
    ) -> Any:
        """Gives each user's best items by a two-tower model, as `lockstep recommend` does.

        A frame of users gives a frame of its kind, and a list of dictionaries a list. Anything else
        gives a dictionary of NumPy's arrays.

        Parameters
        ----------
        users, items : path, list of paths, frame or dictionaries
            Each needs the columns of its tower and of its key.
        exclude : path, list of paths, frame or dictionaries
            Pairs of a user and an item to leave out, such as the training rows.
        output : path
            Writes CSV there, and gives what `lockstep recommend --json` prints.
        raw : bool
            Puts no apostrophe before text of that CSV which a spreadsheet would run.
        quiet : bool
            Shows no progress bar.
        """
        check_keywords(options, RECOMMEND_OPTIONS, "recommend", "exclude", "output", "raw", "quiet")
        settings, options = self._description["settings"], self._options | options
        kept = list(map(str, as_list(options.get("keep") or [])))
        keys = settings.get("user_key", []) + settings.get("item_key", [])
        wanted = settings.get("user_columns", []) + settings.get("item_columns", []) + keys + kept
        # A new user has an empty history.
        is_empty = isinstance(exclude, Sized) and not is_path(exclude) and len(exclude) == 0
        given = [users, items] if exclude is None or is_empty else [users, items, exclude]
        tables = [table_of(each) for each in given]
        rows = [each.convert([x for x in wanted if x in each.names] or None) for each in tables]
        files = Table(files=[path for each in tables for path in each.files]).convert()
        path = None if output is None else path_bytes(output, "output")

        def work() -> Any:
            handle = _core.configure_model(self._handle, Settings(options).handle)
            first, second, third = [*(each.fill() for each in rows), None][:3]
            assert first is not None and second is not None
            if path is None:
                return _core.recommend(handle, first, second, third)
            flags = RAW_TEXT if raw else 0
            return _core.write_recommendations(
                handle, first, second, third, files.fill(), path, flags
            )

        result = run(work, [each.handle for each in rows], quiet)
        if path is not None:
            return note_guarded(told(result))
        told(result[3])
        return frame_of(result[0], given[:2], result[1:3])

    def tower(self, side: str) -> Model:
        """One tower of a two-tower model, "user" or "item", as a model that predicts its vector."""
        options = self._options | {"tower": side}
        handle = _core.configure_model(self._handle, Settings(options).handle)
        return Model(handle, options, is_local=self._is_local)

    @takes_options(EVALUATE_OPTIONS)
    def evaluate(
        self,
        data: Any,
        *,
        labels: Path | Sequence[Path] | None = None,
        quiet: bool = False,
        **options: Any,
    ) -> Report:
        """Gives the metrics on labelled rows, as `lockstep evaluate --json` prints them.

        Parameters
        ----------
        data : path, list of paths, frame, array or dictionaries
            It needs the model's input columns and its label.
        labels : path or list of paths
            The labels of IDX files.
        quiet : bool
            Shows no progress bar.
        """
        check_keywords(options, EVALUATE_OPTIONS, "evaluate", "labels", "quiet")
        rows = self._labelled_rows(self._table(data, labels))
        return told(self._score(_core.evaluate, rows, options, quiet))

    def _labelled_rows(self, table: Table) -> Rows:
        heads = self._description["heads"]
        wanted = self._inputs + [head["label"] for head in heads if "label" in head]
        wanted += [head["weight"] for head in heads if head.get("weight") in table.names]
        if heads[0]["task"] == "retrieval":
            wanted += self._description["settings"]["item_key"]
        return table.convert(wanted)

    @takes_options(REPORT_OPTIONS)
    def report(
        self,
        data: Any,
        *,
        labels: Path | Sequence[Path] | None = None,
        quiet: bool = False,
        **options: Any,
    ) -> Page:
        """Gives the page of `lockstep report`, which a notebook shows.

        Parameters
        ----------
        data : path, list of paths, frame, array or dictionaries
            Labelled rows that training has not seen.
        labels : path or list of paths
            The labels of IDX files.
        quiet : bool
            Shows no progress bar.
        """
        check_keywords(options, REPORT_OPTIONS, "report", "labels", "quiet")
        return self._report(self._table(data, labels), options, quiet)

    def _report(self, table: Table, options: Report, quiet: bool) -> Page:
        rows = self._labelled_rows(table)
        html, metrics = self._score(_core.report, rows, options, quiet, is_slow=True)
        # The file may be no more readable than the model and the data.
        write = functools.partial(_core.save_page, self._handle, rows.handle)
        return Page(html, told(metrics), write)

    def inspect(self) -> Report:
        """Gives what `lockstep inspect MODEL --json` prints."""
        return told(run(lambda: _core.inspect_model(self._handle)))

    def variable(self, name: str) -> NDArray[np.float32]:
        """Copies one of the `variables` that `inspect` lists."""
        shapes = {each["name"]: each["shape"] for each in self._description["variables"]}
        shape = shapes.get(name, [0])
        values = _core.read_variable(self._handle, name, math.prod(shape))
        return np.frombuffer(values, np.float32).reshape(shape)

    def export(self, path: Path, format: str | None = None) -> Report:
        """Writes "safetensors" or "onnx", as `lockstep export` does. The name may say which."""
        target = path_bytes(path, "path")
        return told(run(lambda: _core.export_model(self._handle, target, format)))

    def save(self, path: Path) -> None:
        """Writes one safetensors file, which `load`, the command and the C API read."""
        self.export(path)

    def to_bytes(self) -> bytes:
        """The bytes of that file, which `load` takes too."""
        return run(lambda: _core.model_to_bytes(self._handle))

    def __getstate__(self) -> Report:
        # Paths, devices and counts of cores belong to this machine.
        names = ("keep", "explain", "thresholds", "positive_class")
        kept = {name: self._options.get(name) for name in names}
        return {
            "model": self.to_bytes(),
            "options": kept,
            "report": self.report_,
            "history": self.history_,
        }

    def __setstate__(self, state: Report) -> None:
        self.__dict__.update(load(state["model"], strategy="default", **state["options"]).__dict__)
        self.report_, self.history_ = state["report"], state["history"]

    def __repr__(self) -> str:
        if self._loaded is None:
            return "<lockstep.Model, which the chief has>"
        heads = self._description["heads"]
        tasks = " and ".join(
            head["task"] + (f" on {head['label']!r}" if "label" in head else "") for head in heads
        )
        return f"<lockstep.Model: {self._description['model']}, {tasks}, {self.weights_digest_}>"

    def _repr_html_(self) -> str | None:
        from ._html import render

        return (
            None if self._loaded is None else render(self._description, self.report_, self._inputs)
        )


@takes_options(LOAD_OPTIONS)
def load(model: Path | bytes, *, config: Path | None = None, **options: Any) -> Model:
    """Loads a model directory, a checkpoint, an exported file, or the bytes of one.

    The options hold for each of its calls.

    Parameters
    ----------
    config : path
        A job file, over which the keywords win.
    """
    check_keywords(options, LOAD_OPTIONS, "load", "config")
    if config is not None:
        job = Settings({"config": config}).from_file
        given = {name: value for name, value in options.items() if value is not None}
        options = {name: job[name] for name in LOAD_OPTIONS if name in job} | given
    settings = Settings(options)

    def work() -> Model:
        task = json.loads(_core.describe_task(settings.handle))
        if isinstance(model, bytes | bytearray | memoryview):
            handle = _core.model_from_bytes(bytes(model), settings.handle)
        else:
            handle = _core.load_model(path_bytes(model, "model"), settings.handle)
        on_cpus = not any(settings.get(name) for name in ("device", "eval_device", "tpu"))
        is_local = task["workers"] == 1 and on_cpus and task["strategy"] != "tpu"
        return Model(handle, settings.given, is_local=is_local)

    return run(work)


@takes_options(INSPECT_OPTIONS)
def inspect(
    source: Any,
    *,
    labels: Path | Sequence[Path] | None = None,
    config: Path | None = None,
    quiet: bool = False,
    **options: Any,
) -> Report:
    """Describes a model, or how training would read some data, as `lockstep inspect --json` does.

    Parameters
    ----------
    source : model, path, list of paths, frame, array or dictionaries
    labels : path or list of paths
        The labels of IDX files.
    config : path
        A job file, over which the keywords win.
    quiet : bool
        Shows no progress bar.
    """
    check_keywords(options, INSPECT_OPTIONS, "inspect", "labels", "config", "quiet")
    if is_path(source) and run(lambda: _core.is_model(path_bytes(source, "source"))):
        source = load(source, strategy="default", memory="1M")  # its tables stay in the file
    if isinstance(source, Model):
        return source.inspect()
    settings = Settings(options | {"config": config}, "inspect")
    rows = table_of(source, labels).convert(ignored=settings.ignored())
    return told(run(lambda: _core.inspect_data(rows.fill(), settings.handle), [rows.handle], quiet))


@takes_options(IMPORT_OPTIONS)
def import_tensorflow(path: Path, *, config: Path | None = None, **options: Any) -> Model:
    """Brings a model of TensorFlow's canned estimators into `model_dir`, as `lockstep import` does.

    Parameters
    ----------
    path : path
        The estimator's model directory, one checkpoint's prefix, or a SavedModel.
    config : path
        A job file, over which the keywords win.
    """
    check_keywords(options, IMPORT_OPTIONS, "import_tensorflow", "config")
    settings, source = Settings(options | {"config": config}, "import"), path_bytes(path, "path")
    report = told(run(lambda: _core.import_tensorflow(source, settings.handle)), "notes")
    model = load(settings.get("model_dir"), strategy="default")
    model.report_ = report
    return model


@takes_options(DEVICE_OPTIONS)
def devices(**options: Any) -> Report:
    """Lists the devices that this process may use, as `lockstep devices --json` does."""
    check_keywords(options, DEVICE_OPTIONS, "devices")
    settings = Settings(options)
    return told(run(lambda: _core.describe_devices(settings.handle)))
