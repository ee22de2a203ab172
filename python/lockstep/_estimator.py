"""What Classifier and Regressor share: the conventions of scikit-learn."""

from __future__ import annotations

import abc
import importlib
import inspect
import itertools
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _sklearn
from ._columns import Column, from_array, is_instance
from ._errors import DataError, Error, public
from ._graph import ModelFn, Unpickled
from ._model import Model, load
from ._options import Path, Report, Settings, as_list, check_keywords, refuse
from ._page import Page
from ._tables import SPARSE_IDS, SPARSE_VALUES, Table, from_sparse, in_memory, is_path, numbered
from ._training import TRAINING_OPTIONS, Callback, fit

E = TypeVar("E", bound="Estimator")

# An estimator has one head, whose label is y, and reads no files.
LEFT_OUT = (
    "label heads head_weights header names delimiter encoding quoting sheet skip_lines on_bad_row"
)
OPTION_NAMES = tuple(name for name in TRAINING_OPTIONS if name not in LEFT_OUT.split())
PARAMETERS = (*OPTION_NAMES, "config", "quiet", "model_fn")
COLUMN_SETS = ("categorical", "numeric", "text", "ignore")
SPARSE_DIMENSION = 64


@public
class NotFittedError(Error, _sklearn.NotFittedError):
    """The estimator needs `fit` first."""


def free_name(wanted: object, fallback: str, taken: Iterable[str]) -> str:
    name = wanted.strip() if isinstance(wanted, str) and wanted.isprintable() else ""
    name, names = name or fallback, {each.casefold() for each in taken}
    while name.casefold() in names:
        name += "_"
    return name


def vector(values: Any, name: str, table: Table, most_axes: int = 1) -> NDArray[Any]:
    """One of the arguments that go with the rows."""
    if is_instance(values, "scipy.sparse", "spmatrix", "sparray"):
        raise DataError(f"{name} is sparse; give it as an array")
    if isinstance(values, str):
        raise DataError(f"{name} takes a value for each row; lockstep.train takes a column's name")
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)  # so that None and numbers do not become text
    if name == "y" and array.ndim == 2 and array.shape[1] == 1:
        if most_axes == 1:
            message = "A column-vector y was passed when a 1d array was expected; use ravel()"
            warnings.warn(message, _sklearn.DataConversionWarning, stacklevel=4)
            array = array[:, 0]
    elif not 1 <= array.ndim <= most_axes:
        raise DataError(f"{name} should be a 1d array, and has the shape {array.shape}")
    if table.count not in (None, len(array)):
        raise DataError(f"X has {table.count} rows, and {name} has {len(array)}")
    return array


def sparse_columns(width: int, dimension: int | None, settings: Settings) -> None:
    """An embedding that sums its weighted ids is a dense layer over the sparse row."""
    ids = {"type": "identity", "key": SPARSE_IDS, "num_buckets": width}
    weighted = {"type": "weighted", "of": ids, "weight_feature_key": SPARSE_VALUES}
    dimension = dimension or SPARSE_DIMENSION
    embedding = {"type": "embedding", "of": weighted, "dimension": dimension, "combiner": "sum"}
    settings.set("inputs", {SPARSE_IDS: "int64_list", SPARSE_VALUES: "float_list"})
    if settings.get("model") != "linear":
        settings.set("dnn_columns", [embedding])
    if settings.get("model") in ("linear", "wide-deep"):
        settings.set("linear_columns", [weighted])


class Estimator(_sklearn.BaseEstimator):
    _label_axes = 1

    config: Path | None
    quiet: bool | None
    model_fn: ModelFn | None

    model_: Model
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(self, **options: Any) -> None:
        check_keywords(options, PARAMETERS, type(self).__name__)
        for name in PARAMETERS:
            setattr(self, name, options.get(name))
        # Ours belongs to a schedule, and tools that find the attribute take it for a penalty.
        if options.get("alpha") is None:
            delattr(self, "alpha")

    # scikit-learn, help() and editors find the keywords here.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            *(
                inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None)
                for n in PARAMETERS
            ),
        ]
    )

    def get_params(self, deep: bool = True) -> Report:
        """Gives every keyword. None leaves an option to lockstep."""
        found = inspect.signature(type(self).__init__).parameters.values()
        names = [each.name for each in found if each.kind != each.VAR_KEYWORD][1:]
        passes_on = any(each.kind == each.VAR_KEYWORD for each in found)
        names += PARAMETERS if passes_on else ()
        return {name: getattr(self, name, None) for name in names}

    def set_params(self: E, **params: Any) -> E:
        """Changes keywords, for the next `fit`."""
        check_keywords(params, tuple(self.get_params()), type(self).__name__)
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        given = (f"{k}={v!r}" for k, v in self.get_params().items() if v is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def __getstate__(self) -> Report:
        state = dict(vars(self))
        # The model holds its graph, and the function may be unknown where the pickle is loaded.
        if self.model_fn is not None and self.__sklearn_is_fitted__():
            state["model_fn"] = Unpickled(self.model_fn)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    @abc.abstractmethod
    def _label(self, y: NDArray[Any], name: str, settings: Settings | None) -> Column:
        """With the settings, these are the training labels, which decide the task."""

    def _finish_fit(self, model: Model) -> None:
        """Notes what predicting needs of the trained model."""

    def _table(self, X: Any, names: list[str] | None = None) -> Table:
        """Columns without names go by their places among those that `fit` had."""
        if is_path(X):
            raise DataError("X is a path; lockstep.train and lockstep.load's predict take files")
        table = in_memory(X)
        if names is None:
            table.names = table.names if table.has_names else numbered(len(table.names))
        elif not table.has_names or not self._had_names:
            if len(table.names) != len(names):
                raise DataError(
                    f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                    f"{len(names)} features as input"
                )
            if self._is_sparse and table.sparse is None:
                table = in_memory(importlib.import_module("scipy.sparse").csr_array(np.asarray(X)))
            elif table.sparse is not None and not self._is_sparse:
                table = from_sparse(table.sparse, as_columns=True)
            elif table.stream is not None and table.names != names:
                if not hasattr(X, "__array__"):
                    raise DataError("fit had no names for its columns; give X as an array again")
                table = in_memory(np.asarray(X))
            table.names = names
        return table

    def fit(
        self: E,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        eval_set: Any = None,
        callbacks: Iterable[Callback] = (),
    ) -> E:
        """Trains a model. It writes nothing unless the estimator has a `model_dir`.

        Parameters
        ----------
        X : frame, array, sparse matrix or dictionaries
            Numbers, categories, text, dates and lists, with any values missing.
        y : array
            The label of each row.
        sample_weight : array
            The weight of each row, in the loss and the metrics.
        groups : array
            Rows of one group stay on one side of the validation split.
        eval_set : (X, y) or (X, y, sample_weight), alone or in a list
            Rows to stop early by, in place of held-out ones.
        callbacks : list of functions
            Each gets every event as a dictionary. Training finishes when one returns True.
        """
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        for name in ("model_", "feature_names_in_", "n_features_in_", "classes_"):
            self.__dict__.pop(name, None)
        table = self._table(X)
        names, self._is_sparse = table.names, table.sparse is not None
        self._had_names = table.has_names
        if table.count is not None and table.count < 2:
            raise DataError(f"X has {table.count} sample(s), and training needs more")
        settings = self._settings(names, table)

        label = free_name(getattr(y, "name", None), "label", names)
        if settings.get("continue_from") is not None:
            label = load(settings.get("continue_from"), strategy="default", memory="1M").inspect()[
                "heads"
            ][0]["label"]
        settings.set("label", label)
        table.added[label] = self._label(vector(y, "y", table, self._label_axes), label, settings)
        for option, argument, values in (
            ("weight", "sample_weight", sample_weight),
            ("group", "groups", groups),
        ):
            if values is None:
                continue
            if settings.get(option) is not None:
                raise refuse(option, f"give `{option}` or {argument}, and not both")
            name = free_name(None, argument, [*names, label])
            array = vector(values, argument, table)
            table.added[name] = from_array(name, array)
            settings.set(option, name)

        validation = self._validation(eval_set, names, settings)
        model = fit(settings, [table, validation, None], callbacks, bool(self.quiet), self.model_fn)
        self._finish_fit(model)
        self._names, self.n_features_in_, self.model_ = names, len(names), model
        if table.has_names:
            self.feature_names_in_ = np.array(table.given_names, object)
        return self

    def _settings(self, names: list[str], table: Table) -> Settings:
        options = {name: getattr(self, name, None) for name in (*OPTION_NAMES, "config")}
        if options["warm_start"] is False:  # scikit-learn's way to ask for none
            options["warm_start"] = None
        for option in COLUMN_SETS:
            if options[option] is not None:
                options[option] = names_among(option, as_list(options[option]), names)
        if table.sparse is None:
            settings = Settings(options, "train")
            if settings.get("importance") is None:
                settings.set("importance", True)
            return settings
        settings = Settings(options | {"embedding_dim": None}, "train")
        sparse_columns(len(names), options["embedding_dim"], settings)
        return settings

    def _validation(self, eval_set: Any, names: list[str], settings: Settings) -> Table | None:
        if eval_set is None:
            return None
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        is_set = isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3)
        if not is_set or all(isinstance(each, tuple) for each in eval_set):
            raise refuse(
                "eval_set", "`eval_set` takes one (X, y) to stop early by, alone or in a list"
            )
        table, label = self._table(eval_set[0], names), settings.get("label")
        y = vector(eval_set[1], "y", table, self._label_axes)
        table.added[label] = self._label(y, label, None)
        if len(eval_set) == 3:
            if settings.get("weight") is None:
                raise refuse("eval_set", "`eval_set` has weights, so give sample_weight too")
            name = settings.get("weight")
            table.added[name] = from_array(name, vector(eval_set[2], "sample_weight", table))
        return table

    def _values(self, X: Any, dtype: type[np.generic]) -> NDArray[Any]:
        """Each row's probabilities or quantities, in a flat array."""
        model = self._fitted
        if type(X) is dict and self._had_names and (row := _core.predict_row(model._handle, X, 0)):
            wanted = "probability" if dtype is np.float32 else "prediction"
            return np.array([row[name] for name in row if name.startswith(wanted)], dtype)
        predictions = model._predict(self._table(X, self._names), {}, bool(self.quiet))
        return np.frombuffer(_core.predicted_values(predictions), dtype)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the rise in the loss when it is shuffled, on held-out rows."""
        ranked = self._fitted.report_.get("importance")
        if ranked is None:
            raise AttributeError(
                "there are no importances with importance=False, or for a wide sparse matrix"
            )
        rises = {each["column"]: each["loss_increase"] or 0.0 for each in ranked}
        shares = np.maximum([rises.get(name, 0.0) for name in self._names], 0.0)
        return np.asarray(shares / (shares.sum() or 1.0))

    @property
    def weights_digest_(self) -> str:
        """A hash of the weights. Two models with one digest have the same weights."""
        return self._fitted.weights_digest_

    @property
    def history_(self) -> list[Report]:
        """The loss and metrics at each validation, or with none the learning curve's points."""
        return self._fitted.history_

    @property
    def report_(self) -> Report:
        """What `lockstep train --json` prints, and how the `columns` were read."""
        return self._fitted.report_

    def report(self, X: Any, y: Any) -> Page:
        """Gives the page of `lockstep report` for rows that `fit` has not seen."""
        model = self._fitted
        table, label = self._table(X, self._names), model._description["heads"][0]["label"]
        table.added[label] = self._label(vector(y, "y", table, self._label_axes), label, None)
        return model._report(table, {}, bool(self.quiet))

    def save(self, path: Path) -> None:
        """Writes one safetensors file, which `lockstep.load`, the command and the C API read."""
        self._fitted.save(path)

    def _repr_html_(self) -> str | None:
        return self.model_._repr_html_() if self.__sklearn_is_fitted__() else None

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        page = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": page} if page else {})


def names_among(option: str, chosen: list[Any], names: list[str]) -> list[Any]:
    """Columns may be chosen by their names, by their places, or by a flag for each."""
    if any(isinstance(each, bool | np.bool_) for each in chosen):
        if len(chosen) != len(names):
            raise refuse(option, f"`{option}` has {len(chosen)} flags for {len(names)} columns")
        return list(itertools.compress(names, chosen))
    places = range(len(names))
    return [names[n] if isinstance(n, int | np.integer) and n in places else n for n in chosen]
