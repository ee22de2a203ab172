"""Classes, from y to the library and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _sklearn
from ._columns import Column, Layout, as_layout, from_objects
from ._errors import DataError, public
from ._estimator import OPTION_NAMES, Estimator, vector
from ._model import Model
from ._options import Settings, as_list, refuse, takes_options
from ._tables import Table


def distinct(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """As np.unique, which would sort every row of objects."""
    if y.dtype != object:
        classes, codes = np.unique(y, return_inverse=True)
        return classes, codes.astype(np.int32)
    cells = y.tolist()
    try:
        ordered = sorted(set(cells))
    except TypeError:
        raise DataError(
            "y has missing labels or mixes kinds of them; give every row a class"
        ) from None
    places = {value: place for place, value in enumerate(ordered)}
    classes = np.fromiter(ordered, object, len(ordered))
    return classes, np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))


def class_key(value: Any) -> float | str:
    """What the library knows a class by: a number's value, or else a text."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(
        value, np.timedelta64
    ):
        if not np.isfinite(float(value)):
            raise DataError("y contains NaN or infinity; give every row a class")
        if value != int(value):
            raise DataError(
                "Unknown label type: y is continuous; use a Regressor, or give it as text"
            )
        return float(value) if abs(int(value)) < 2**53 else str(int(value))
    if isinstance(value, complex | np.complexfloating):
        raise DataError("Complex data not supported; give y as whole numbers or text")
    if value is None or (isinstance(value, np.datetime64 | np.timedelta64) and np.isnat(value)):
        raise DataError("y has missing labels; give every row a class")
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if "\0" in text:
        raise DataError(f"the class {text!r} has a NUL; remove it")
    return text.strip()


@public
@takes_options(OPTION_NAMES)
class Classifier(_sklearn.ClassifierMixin, Estimator):
    """Predicts a class from a table, with no settings needed.

    Keywords are the options of `lockstep.train`, and its `model_fn`, `config`
    and `quiet`. Lists of columns may give them by name or by place.

    Attributes
    ----------
    classes_ : array
        The classes in rising order, in the type that y had.
    model_ : Model
        The trained model, to evaluate, inspect or export.
    feature_names_in_, n_features_in_, feature_importances_, history_, report_, weights_digest_
    """

    classes_: NDArray[Any]

    def _label(self, y: NDArray[Any], name: str, settings: Settings | None) -> Column:
        classes, codes = distinct(y)
        keys = [class_key(value) for value in classes]
        numeric = all(isinstance(key, float) for key in keys)
        if not numeric:
            keys = [key if isinstance(key, str) else f"{key:.0f}" for key in keys]
        if len(set(keys)) < len(keys):
            raise DataError("y has classes that differ only in spaces; spell them alike, or apart")
        if settings is not None:
            if len(keys) < 2:
                raise DataError(f"y has only one class, {classes.tolist()}; learning needs two")
            if settings.get("task") not in (None, "binary", "multiclass"):
                raise refuse(
                    "task", "a Classifier's task is binary or multiclass; use lockstep.train"
                )
            if settings.get("task") is None:
                listed = as_list(settings.get("label_vocabulary"))
                count = max(len(keys), len(listed), settings.get("n_classes") or 0)
                settings.set("task", "binary" if count == 2 else "multiclass")
            # So "NA" and "na" stay two classes. A model that is continued has its own.
            if not numeric and settings.get("continue_from") is None:
                settings.set("categorical", [name], adds=True)
            self._classes = dict(zip(keys, classes, strict=True)), classes.dtype
        return Layout("i", len(codes), (None, codes), as_layout(from_objects(name, keys)))

    def _finish_fit(self, model: Model) -> None:
        """The options or an earlier model may give it classes that y lacks, and weights fewer."""
        by_key, dtype = self.__dict__.pop("_classes")
        if model._loaded is None:
            return
        numeric = isinstance(next(iter(by_key)), float)
        names = model._description["heads"][0]["classes"]
        try:
            keys = [float(name) if numeric else name for name in names]
        except ValueError:
            raise DataError(f"y has numbers, and the model's classes are {names}") from None
        more = {key: int(key) if numeric else key for key in keys if key not in by_key}
        ordered = sorted((by_key | more).items(), key=lambda item: item[1])
        values = [value for _, value in ordered]
        self.classes_ = np.array(values, None if more and dtype.kind in "US" else dtype)
        places = {key: place for place, (key, _) in enumerate(ordered)}
        self._places = [places[key] for key in keys]

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """Gives each row's probability for each of `classes_`."""
        values = self._values(X, np.float32).reshape(-1, len(self._places))
        if self._places == list(range(len(self.classes_))):
            return values
        ordered = np.zeros((len(values), len(self.classes_)), np.float32)
        ordered[:, self._places] = values
        return ordered

    def predict(self, X: Any) -> NDArray[Any]:
        """Gives each row's most likely class, after any `class_weight`, as in scikit-learn."""
        probabilities, weights = self.predict_proba(X), np.ones(len(self.classes_), np.float32)
        weights[self._places] = self._fitted._description["heads"][0].get("class_weights", 1)
        return np.asarray(self.classes_[(probabilities * weights).argmax(axis=1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Gives the accuracy."""
        predicted = self.predict(X)
        truth = vector(y, "y", Table(count=len(predicted)))
        found, known = (
            {type(class_key(value)) for value in each}
            for each in (distinct(truth)[0], self.classes_)
        )
        if not found & known and self.classes_.dtype != bool and truth.dtype != bool:
            raise DataError(f"y has another type than the classes, such as {self.classes_[0]!r}")
        return float(np.average(predicted == truth, weights=sample_weight))
