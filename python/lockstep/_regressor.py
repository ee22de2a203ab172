"""Quantities, from y to the library and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _sklearn
from ._columns import Column, from_array
from ._errors import DataError, public
from ._estimator import OPTION_NAMES, Estimator, vector
from ._options import Settings, refuse, takes_options
from ._tables import Table


@public
@takes_options(OPTION_NAMES)
class Regressor(_sklearn.RegressorMixin, Estimator):
    """Predicts a number, or several, from a table, with no settings needed.

    Keywords are the options of `lockstep.train`, and its `model_fn`, `config`
    and `quiet`. Lists of columns may give them by name or by place.

    Attributes
    ----------
    quantiles_ : array
        Those that `quantiles` lists, in rising order.
    model_ : Model
        The trained model, to evaluate, inspect or export.
    feature_names_in_, n_features_in_, feature_importances_, history_, report_, weights_digest_
    """

    _label_axes = 2

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _label(self, y: NDArray[Any], name: str, settings: Settings | None) -> Column:
        if settings is not None:
            if settings.get("task") not in (None, "regression", "poisson", "logistic"):
                problem = "a Regressor's task is regression, poisson or logistic; use a Classifier"
                raise refuse("task", problem)
            if settings.get("task") is None:
                settings.set("task", "regression")
            self._row_shape = y.shape[1:]
        is_plain = y.dtype.kind != "b" and (y.ndim == 1 or y.dtype != object)
        return from_array(name, y if is_plain else y.astype(np.float64))

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Gives each row's value, or its values if y had columns."""
        return self._values(X, np.float64).reshape(-1, *self._row_shape)

    @property
    def quantiles_(self) -> NDArray[np.float64]:
        """The quantile that each column of `predict_quantiles` is."""
        return np.array(self._fitted._description["heads"][0].get("quantiles", []), np.float64)

    def predict_quantiles(self, X: Any) -> NDArray[np.float64]:
        """Gives each row's value for each of `quantiles_`."""
        count = len(self.quantiles_)
        if count == 0:
            raise refuse("quantiles", "the model has no quantiles; fit with quantiles=[0.05, 0.95]")
        predictions = self._fitted._predict(self._table(X, self._names), {}, bool(self.quiet))
        return np.frombuffer(_core.predicted_quantiles(predictions), np.float64).reshape(-1, count)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Gives R², averaged over the columns of y."""
        predicted = self.predict(X)
        truth = vector(y, "y", Table(count=len(predicted)), 2)
        truth = truth / np.timedelta64(1, "s") if truth.dtype.kind == "m" else truth.astype(float)
        if truth.size != predicted.size or not np.isfinite(truth).all():
            raise DataError(f"y needs finite numbers, in the shape {predicted.shape}")
        truth = truth.reshape(predicted.shape)
        mean = np.average(truth, axis=0, weights=sample_weight)
        error, spread = (
            np.average((truth - guess) ** 2, axis=0, weights=sample_weight)
            for guess in (predicted, mean)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.mean(np.where(spread > 0, 1 - error / spread, error == 0)))
