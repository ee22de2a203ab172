"""scikit-learn's base classes, or empty ones where it is not installed."""

import contextlib
from typing import TYPE_CHECKING


class BaseEstimator:
    pass


class ClassifierMixin:
    pass


class RegressorMixin:
    pass


class NotFittedError(ValueError, AttributeError):
    pass


class DataConversionWarning(UserWarning):
    pass


if not TYPE_CHECKING:
    with contextlib.suppress(ImportError):
        from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: F401
        from sklearn.exceptions import DataConversionWarning, NotFittedError  # noqa: F401
