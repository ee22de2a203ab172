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


def library_of(source: Any) -> str | None:
    return next((module for module, kind in FRAMES if is_instance(source, module, kind)), None)


def are_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and isinstance(source[0], Mapping)


def take(column: Any, library: str, rows: NDArray[Any]) -> Any:
    if library == "pandas":
        return column.take(rows).reset_index(drop=True)
    return column.gather(rows) if library == "polars" else column.take(rows)


def as_array(column: Any, library: str) -> NDArray[Any]:
    """NumPy would round ids that have gaps to floats, and drop a time's zone."""
    array: NDArray[Any] = np.asarray(column)
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and not np.isnan(array).any()):
        return array
    if library == "pandas":
        cells = column.astype(object).where(column.notna(), None)
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    else:
        cells = column.to_list() if library == "polars" else column.to_pylist()
    return np.fromiter(cells, object, len(column))


def cells_of(source: Any, name: str, rows: NDArray[Any], library: str | None) -> Any:
    """Rows in memory keep their own types, so that the result can be joined with them. None if the
    source has no such column to give."""
    if are_records(source) and name in source[0]:
        return np.fromiter((source[row].get(name) for row in rows), object, len(rows))
    if own := library_of(source):
        if name not in (source.column_names if own == "pyarrow" else source.columns):
            return None
        column = take(source[name], own, rows)
        return column if own == library else as_array(column, own)
    if not isinstance(source, Mapping) or name not in source:
        return None
    cells = source[name]
    array = np.asarray(cells, object if isinstance(cells, list | tuple) else None)
    return np.atleast_1d(array)[rows] if array.ndim <= 1 else None


def columns_of(
    source: Any, side: Side, members: NDArray[Any], library: str | None
) -> dict[str, Any]:
    rows, columns = np.array(side[0], np.int64)[members], {}
    for name, texts in side[1]:
        cells = cells_of(source, name, rows, library)
        columns[name] = np.array(texts, object)[members] if cells is None else cells
    return columns


def frame_of(records: bytes, sources: Sequence[Any], sides: Sequence[Side]) -> Any:
    found, library = np.frombuffer(records, LAYOUT), library_of(sources[0])
    user, item = (
        columns_of(source, side, found[key], library)
        for key, source, side in zip(("user", "item"), sources, sides, strict=True)
    )
    table = (
        user | {"rank": found["rank"].astype(np.int64)} | item | {"score": found["score"].copy()}
    )
    if library == "pandas":
        return sys.modules[library].DataFrame(table)
    if library:
        plain = {
            name: x.tolist() if isinstance(x, np.ndarray) and x.dtype == object else x
            for name, x in table.items()
        }
        return getattr(sys.modules[library], "table" if library == "pyarrow" else "DataFrame")(
            plain
        )
    if are_records(sources[0]):
        rows = zip(*(column.tolist() for column in table.values()), strict=True)
        return [dict(zip(table, row, strict=True)) for row in rows]
    return table
