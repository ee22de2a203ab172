"""Recommendations as a frame of the same kind as the users'."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._columns import is_instance

# As ls_recommendation.
LAYOUT = np.dtype([("user", "u4"), ("rank", "u4"), ("item", "u4"), ("score", "f4")])
FRAMES = (("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"))

# The rows that the distinct users or items came from, and their cells as text, by column.
Side: TypeAlias = tuple[list[int], list[tuple[str, list[str]]]]


def cells_of(source: Any, name: str, rows: list[int], texts: list[str]) -> NDArray[Any]:
    """Rows in memory keep their own types, so that the result can be joined with them."""
    if isinstance(source, list | tuple) and isinstance(source[0], Mapping) and name in source[0]:
        return np.fromiter((source[row].get(name) for row in rows), object, len(rows))
    names = getattr(source, "column_names", None) or getattr(source, "columns", source)
    is_table = isinstance(source, Mapping) or any(is_instance(source, *kind) for kind in FRAMES)
    if is_table and name in names:
        cells = source[name]
        column = np.asarray(cells, object if isinstance(cells, list | tuple) else None)
        if column.ndim <= 1:
            return np.atleast_1d(column)[rows]
    return np.array(texts, object)


def frame_of(records: bytes, sources: Sequence[Any], sides: Sequence[Side]) -> Any:
    found = np.frombuffer(records, LAYOUT)
    user, item = (
        {name: cells_of(source, name, rows, texts)[found[key]] for name, texts in columns}
        for key, source, (rows, columns) in zip(("user", "item"), sources, sides, strict=True)
    )
    table = (
        user | {"rank": found["rank"].astype(np.int64)} | item | {"score": found["score"].copy()}
    )
    for module, kind in FRAMES:
        if is_instance(sources[0], module, kind):
            if module == "pandas":
                return sys.modules[module].DataFrame(table)
            plain = {k: x.tolist() if x.dtype == object else x for k, x in table.items()}
            return getattr(sys.modules[module], "table" if kind == "Table" else kind)(plain)
    if isinstance(sources[0], list | tuple) and isinstance(sources[0][0], Mapping):
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        return [dict(zip(table, row, strict=True)) for row in rows]
    return table
