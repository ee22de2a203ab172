"""Tells the library where pip puts the extras. It loads each only when a run needs it."""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES

from . import _core

PLUGIN_PACKAGES = ("jax_plugins", "libtpu")


def find_extras() -> None:
    places = [path for path in sys.path if isinstance(path, str) and os.path.isabs(path)]
    modules = (f"{place}/_duckdb{suffix}" for place in places for suffix in EXTENSION_SUFFIXES)
    _core.seek_duckdb_at(tuple(map(os.fsencode, modules)))
    # Child processes inherit the variable, so it is set only if there is something to find.
    if any(os.path.isdir(f"{place}/{name}") for place in places for name in PLUGIN_PACKAGES):
        os.environ.setdefault("LOCKSTEP_SITE_PACKAGES", ":".join(places))
