"""Trains neural models on tables, with the same weights on any number of cores.

model = lockstep.Classifier().fit(X, y)
model = lockstep.train("clicks/*.parquet", label="clicked", model_dir="m")
lockstep.load("m").predict(frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import nn
from ._core import version as __version__
from ._errors import (
    ColumnTypeError,
    ConflictError,
    DamagedError,
    DataError,
    DivergedError,
    Error,
    FileError,
    LockstepWarning,
    NotFoundError,
    OptionError,
    OutOfMemoryError,
    StoppedError,
    UnknownOptionError,
    UnsupportedError,
)
from ._extras import find_extras as _find_extras
from ._graph import Ids, Network, Tensor
from ._model import Model, devices, import_tensorflow, inspect, load
from ._page import Page
from ._training import train

if TYPE_CHECKING:
    from . import ray as ray
    from ._classifier import Classifier
    from ._estimator import NotFittedError
    from ._regressor import Regressor

__all__ = [
    "Classifier",
    "ColumnTypeError",
    "ConflictError",
    "DamagedError",
    "DataError",
    "DivergedError",
    "Error",
    "FileError",
    "Ids",
    "LockstepWarning",
    "Model",
    "Network",
    "NotFittedError",
    "NotFoundError",
    "OptionError",
    "OutOfMemoryError",
    "Page",
    "Regressor",
    "StoppedError",
    "Tensor",
    "UnknownOptionError",
    "UnsupportedError",
    "__version__",
    "devices",
    "import_tensorflow",
    "inspect",
    "load",
    "nn",
    "train",
]

_find_extras()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "ray":
            return import_module(".ray", __name__)
        # These import scikit-learn, which takes many times longer than all the rest.
        homes = {
            "Classifier": "classifier",
            "Regressor": "regressor",
            "NotFittedError": "estimator",
        }
        if name not in homes:
            raise AttributeError(f"module 'lockstep' has no attribute {name!r}")
        return getattr(import_module(f"._{homes[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
