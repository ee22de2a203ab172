"""The library's errors and warnings, as Python's."""

import re
import sys
import warnings
from collections.abc import Iterable
from typing import NoReturn, TypeVar

from ._option_table import OPTIONS

T = TypeVar("T", bound=type)


def public(cls: T) -> T:
    """Tracebacks and pickles then name the class as users do, wherever it is defined."""
    cls.__module__ = "lockstep"
    return cls


@public
class Error(Exception):
    """The base of lockstep's exceptions. An attribute is None unless the message names it."""

    option: str | None = None
    file: str | None = None
    line: int | None = None
    row: int | None = None
    column: str | None = None
    item: int | None = None
    value: str | None = None
    peer: str | None = None
    advice: str | None = None


@public
class OptionError(Error, ValueError):
    """An option or an argument is wrong."""


@public
class UnknownOptionError(OptionError, TypeError):
    """The call has no such keyword."""


@public
class NotFoundError(Error, FileNotFoundError):
    """A file, checkpoint or variable does not exist."""


@public
class DataError(Error, ValueError):
    """Rows cannot be read or used."""


@public
class ColumnTypeError(DataError, TypeError):
    """A column mixes kinds of objects, or holds some that are not data."""


@public
class FileError(Error, OSError):
    """The system refused a read or a write, or a connection was lost."""


@public
class DamagedError(Error, ValueError):
    """A model is cut short, altered or not lockstep's."""


@public
class ConflictError(Error, RuntimeError):
    """The model directory holds another job, or is in use."""


@public
class DivergedError(Error, ArithmeticError):
    """The loss or the weights blew up."""


@public
class OutOfMemoryError(Error, MemoryError):
    """Memory ran out."""


@public
class StoppedError(Error, RuntimeError):
    """Another task of the cluster asked the job to stop."""


@public
class UnsupportedError(Error, RuntimeError):
    """This build, machine or process cannot do it."""


@public
class LockstepWarning(UserWarning):
    """Something about the data or the options that may make the model worse than it seems."""


# In the orders of ls_status and ls_error_field.
BY_STATUS = {
    1: OptionError,
    2: NotFoundError,
    3: DataError,
    4: FileError,
    5: DamagedError,
    6: ConflictError,
    7: DivergedError,
    8: OutOfMemoryError,
    9: StoppedError,
    10: UnsupportedError,
}
FIELDS = ("option", "file", "line", "row", "column", "item", "value", "peer", "advice")


def as_keyword(found: re.Match[str]) -> str:
    """Turns `name`, and the word after it if that is its value, into what a user would type."""
    name, word = found["name"], found["word"]
    rest = "" if word is None else " " + word
    option = OPTIONS.get(name)
    if option is None:
        negated = name.removeprefix("no_")
        return f"{negated}=False{rest}" if negated in OPTIONS else found[0]
    if option.type == "flag":
        return f"{name}=True{rest}"
    if word and option.type == "choice" and word in option.value.split("|"):
        return f"{name}={word!r}"
    if word and (word.isupper() or word[0].isdigit()):
        return f"{name}={word}"
    return found[0]


def with_keywords(message: str) -> str:
    message = re.sub(r"\bls_graph_", "nn.", re.sub(r"\bls_network_", "Network.", message))
    return re.sub(r"`(?P<name>\w+)`(?: (?P<word>\w(?:[\w.+-]*\w)?))?", as_keyword, message)


def raise_for(status: int, message: str, fields: tuple[str | None, ...]) -> NoReturn:
    error = BY_STATUS.get(status, Error)(with_keywords(message))
    for name, text in zip(FIELDS, fields, strict=True):
        if text is not None:
            setattr(error, name, int(text) if name in ("line", "row", "item") else text)
    if error.advice:
        error.advice = with_keywords(error.advice)
    raise error


def respell(text: str) -> str:
    """For a report's sentences, which have no fields. What they quote is the user's, and stays."""

    def mark(found: re.Match[str]) -> str:
        return f"`{found[1].replace('-', '_')}`" if found[1] else found[0]

    return with_keywords(re.sub(r"(?<!\w)'[^']*'|(?<![\w-])--([a-z][a-z0-9-]*)", mark, text))


def warn(messages: Iterable[str]) -> None:
    """Each is shown as coming from the nearest line that is the user's."""
    for message in messages:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == "lockstep":
            frame, level = frame.f_back, level + 1
        warnings.warn(respell(message), LockstepWarning, stacklevel=level)
