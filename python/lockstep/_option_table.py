"""The library's table of options, from which keywords and their docstrings come."""

import json
from typing import NamedTuple

from . import _core


class Option(NamedTuple):
    name: str
    group: str
    type: str
    help: str
    commands: list[str]
    value: str = ""
    default: str = ""
    default_rule: str = ""


OPTIONS = {
    row["name"]: Option(**{key: row[key] for key in Option._fields if key in row})
    for row in json.loads(_core.describe_settings())
}
# The command has no listeners, and so no use for this one.
OPTIONS["listen_every"].commands.append("train")


def names_for(*commands: str) -> tuple[str, ...]:
    return tuple(name for name, each in OPTIONS.items() if set(commands) & set(each.commands))
