"""Turns keywords into the library's settings."""

from __future__ import annotations

import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._errors import OptionError, UnknownOptionError, respell
from ._option_table import OPTIONS, Option

Path: TypeAlias = str | os.PathLike[str]
Report: TypeAlias = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])

TYPE_NAMES = {
    "flag": "bool",
    "integer": "int",
    "real": "float",
    "size": "int or str",
    "text": "str",
    "path": "path",
    "integer_list": "list of int",
    "real_list": "list of float",
    "text_list": "list of str",
    "json_list": "list of dict",
    "json_object": "dict",
}


OWN_HELP = {
    "class_weight": "'balanced', or a dict of weights by class. It weighs training alone: "
    "probabilities and metrics stay those of the real rows.",
    "model_dir": "Where checkpoints go, and a run resumes from. Without it, nothing is written.",
    "importance": "Rank the columns by how much the loss grows when each is shuffled. Classifier "
    "and Regressor do so unless this is False.",
}


def describe(names: Iterable[str]) -> str:
    """The options as a section of a docstring, in NumPy's style."""
    lines = ["Other Parameters", "----------------"]
    for option in (OPTIONS[name] for name in names):
        kind = TYPE_NAMES.get(option.type) or f"{{{str(option.value.split('|'))[1:-1]}}}"
        default = option.default.title() if option.type == "flag" else option.default
        is_shown = default and option.name not in OWN_HELP
        lines.append(f"{option.name} : {kind}" + (f", default {default}" if is_shown else ""))
        text = OWN_HELP.get(option.name) or option.help[0].upper() + option.help[1:] + "."
        if option.default_rule:
            text += f" If not given: {option.default_rule}."
        lines.append("    " + respell(text))
    return "\n".join(lines)


def takes_options(names: Iterable[str]) -> Callable[[F], F]:
    """Ends the docstring with these options."""

    def document(target: F) -> F:
        first, _, rest = (target.__doc__ or "").partition("\n")
        target.__doc__ = f"{first}\n{textwrap.dedent(rest).rstrip()}\n\n{describe(names)}\n"
        return target

    return document


def refuse(name: str, problem: str, kind: type[OptionError] = OptionError) -> OptionError:
    error = kind(problem)
    error.option = name
    return error


def check_keywords(given: Iterable[str], known: tuple[str, ...], call: str, *own: str) -> None:
    """`own` are the call's keywords that are not in the table."""
    for name in given:
        if name in known or name in own:
            continue
        problem = f"{call} has no option {name!r}"
        if name in OPTIONS and OPTIONS[name].commands:
            problem += f"; it is for {' and '.join(OPTIONS[name].commands)}"
        elif name.isprintable() and (nearest := _core.nearest_name(name, known + own)):
            problem += f"; did you mean {nearest!r}?"
        raise refuse(name, problem, UnknownOptionError)


def path_bytes(path: object, name: str) -> bytes:
    if not isinstance(path, str | os.PathLike):
        problem = f"`{name}` takes a path, not {type(path).__name__}"
        if name in ("warm_start", "continue_from"):
            problem += "; train the first model with a `model_dir`, and name that"
        raise refuse(name, problem)
    encoded = os.fsencode(os.path.expanduser(path))
    if b"\0" in encoded:
        raise refuse(name, f"`{name}` has a NUL in its path")
    return encoded


def spell_item(option: Option, value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if not isinstance(value, str | int | float | np.number):
        wanted = TYPE_NAMES.get(option.type, option.value)
        raise refuse(option.name, f"`{option.name}` takes {wanted}, not {type(value).__name__}")
    # A column's name loses its spaces when the data is read.
    return str(value).strip() if option.value == "COLUMN" else str(value)


def as_plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def as_list(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if several else [value]


def spell(option: Option, value: object) -> bytes:
    """As the command line would have it."""
    if option.type == "path":
        return path_bytes(value, option.name)
    if option.type.startswith("json"):
        try:
            text = json.dumps(value, default=as_plain, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as cause:
            problem = f"`{option.name}` takes plain lists, dicts, text and numbers: {cause}"
            raise refuse(option.name, problem) from None
    elif option.type.endswith("_list"):
        if option.name in ("class_weight", "history") and isinstance(value, Mapping):
            value = [f"{spell_item(option, k)}={spell_item(option, x)}" for k, x in value.items()]
        items = [spell_item(option, item) for item in as_list(value)]
        if option.type == "text_list":
            # The space, which is trimmed, keeps a last backslash from escaping the next comma.
            items = [item.replace(",", "\\,") + " " for item in items]
        text = ",".join(items)
    else:
        text = spell_item(option, value)
    if "\0" in text:
        raise refuse(option.name, f"`{option.name}` has a NUL in its text")
    return text.encode(errors="surrogatepass")


class Settings:
    """The keywords over any job file. None stands for an option that is not given."""

    def __init__(self, options: Mapping[str, Any], command: str | None = None) -> None:
        self.handle = _core.create_settings()
        self.given = {name: value for name, value in options.items() if value is not None}
        config = self.given.pop("config", None)
        self.from_file: Report = {}
        if config is not None:
            self.from_file = json.loads(
                _core.load_job(self.handle, path_bytes(config, "config"), command)
            )
        for name, value in self.given.items():
            _core.set_option(self.handle, name, spell(OPTIONS[name], value), False)
        # joblib, Dask and Ray share out the cores among their workers in this way.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        if self.get("threads") is None and limit.isdecimal() and int(limit) > 0:
            threads = min(int(limit), len(os.sched_getaffinity(0)))
            _core.set_option(self.handle, "threads", b"%d" % threads, False)

    def get(self, name: str) -> Any:
        return self.given.get(name, self.from_file.get(name))

    def ignored(self) -> list[str]:
        names = self.get("ignore")
        return [] if names is None else [str(name).strip() for name in as_list(names)]

    def set(self, name: str, value: object, adds: bool = False) -> None:
        _core.set_option(self.handle, name, spell(OPTIONS[name], value), adds)
        self.given[name] = value
