"""Turns an array, a series or a list into one column that the library can borrow.

Values keep their types. What they mean, and how they are spelt, is decided in the library.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import itertools
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import ColumnTypeError, DataError


class Layout(NamedTuple):
    """An Arrow array over NumPy's memory. `inner` is a list's items, or else a dictionary."""

    format: str
    length: int
    buffers: tuple[NDArray[Any] | None, ...]
    inner: Layout | None = None
    ordered: bool = False


class Sparse(NamedTuple):
    values: NDArray[Any]
    positions: NDArray[np.int32]
    length: int


class Stream(NamedTuple):
    capsule: object


Column: TypeAlias = NDArray[Any] | Layout | Sparse | Stream

ARROW_FORMATS = dict(zip("i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split(), "csilCSILfg", strict=True))  # noqa: SIM905
LISTS = (list, tuple, set, frozenset, np.ndarray)


def add_column(data: _core.Data, name: str, column: Column) -> None:
    if isinstance(column, Layout):
        _core.add_layout(data, name, column)
    elif isinstance(column, Sparse):
        _core.add_sparse(data, name, *column)
    elif isinstance(column, Stream):
        _core.add_stream(data, name, column.capsule)
    else:
        _core.add_numbers(data, name, column)


def refuse(name: str, problem: str, kind: type[DataError] = ColumnTypeError) -> DataError:
    error = kind(f"column {name!r} {problem}")
    error.column = name
    return error


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Without importing the module: nothing is of its classes unless someone else has."""
    found = sys.modules.get(module)
    return any(isinstance(value, getattr(found, name, ())) for name in classes)


def bits(flags: NDArray[Any]) -> NDArray[np.uint8]:
    return np.packbits(flags, bitorder="little")


def as_layout(column: NDArray[Any] | Layout) -> Layout:
    if isinstance(column, Layout):
        return column
    values = np.ascontiguousarray(column)
    return Layout(ARROW_FORMATS[values.dtype.str[1:]], len(values), (None, values))


def lists_of(offsets: NDArray[Any], items: NDArray[Any] | Layout) -> Layout:
    return Layout("+L", len(offsets) - 1, (None, offsets.astype(np.int64)), as_layout(items))


def plain_numbers(name: str, values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "c":
        raise refuse(name, "is complex. Complex data not supported; give its parts as two columns")
    if values.dtype.kind == "f" and values.itemsize not in (4, 8):
        return values.astype(np.float32 if values.itemsize < 4 else np.float64)
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def from_times(values: NDArray[Any], zone: str = "") -> Layout:
    unit, step = np.datetime_data(values.dtype)
    is_date = values.dtype.kind == "M" and unit in ("Y", "M", "W", "D")
    if unit not in ("s", "ms", "us", "ns") or step != 1:
        unit = "ns" if unit in ("ms", "us", "ns", "ps", "fs", "as") else "ms" if is_date else "s"
    ticks = np.ascontiguousarray(values, f"{values.dtype.kind}8[{unit}]")
    form = (
        "tdm" if is_date else f"ts{unit[0]}:{zone}" if ticks.dtype.kind == "M" else f"tD{unit[0]}"
    )
    return Layout(form, len(ticks), (bits(~np.isnat(ticks)), ticks.view(np.int64)))


def from_array(name: str, values: NDArray[Any]) -> NDArray[Any] | Layout:
    """A row of several numbers is an array, such as an image or an embedding."""
    kind = values.dtype.kind
    if values.ndim == 0:
        raise refuse(name, "is a single value; give one for each row", DataError)
    if is_instance(values, "numpy.ma", "MaskedArray"):
        return from_objects(name, values.tolist())
    if values.ndim > 1 and kind in "iufcb":
        flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
        return np.ascontiguousarray(plain_numbers(name, flat), np.uint8 if kind == "b" else None)
    if kind in "iufc":
        return plain_numbers(name, values)
    if kind == "b":
        return Layout("b", len(values), (None, bits(values)))
    if kind in "mM" and values.ndim == 1:
        return from_times(values)
    return from_objects(name, values.tolist())


def plain_cell(name: str, value: Any) -> tuple[str | None, Any]:
    """The kind of a cell, and the cell as None, a float, an int, text or a list."""
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.floating):
        value = float(str(value))  # by its shortest decimal, as in an array of them
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        value = value.item()
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None, None
    if isinstance(value, bool):
        return "bool", "true" if value else "false"
    if isinstance(value, decimal.Decimal):
        return (None, None) if value.is_nan() else ("number", str(value))
    if isinstance(value, int):
        return "number", value if abs(value) < 2**53 else str(decimal.Decimal(value))
    if isinstance(value, float):
        return ("number", value) if value == value else (None, None)
    if isinstance(value, str | bytes):
        return "text", value
    if isinstance(value, LISTS):
        return "list", sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    if isinstance(value, datetime.timedelta):
        return "duration", value.total_seconds()
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.timezone.utc)  # as Arrow has it
    if isinstance(value, datetime.date | datetime.time):
        return "time", value.isoformat()
    has_text = any("__str__" in vars(each) for each in type(value).__mro__[:-1])
    if has_text and not isinstance(value, Iterable):
        return type(value).__name__, str(value)  # such as a UUID, a period or an interval
    problem = f"holds a {type(value).__name__}; each argument must be a string, a number, a time"
    raise refuse(name, problem + " or a list of those")


def from_text(name: str, cells: tuple[Any, ...]) -> Layout | None:
    try:
        packed = _core.pack_text(cells)
    except UnicodeEncodeError as cause:
        raise refuse(name, f"has text that is not Unicode: {cause}", DataError) from None
    if packed is None:
        return None
    offsets, text = np.frombuffer(packed[0], np.int64), np.frombuffer(packed[1], np.uint8)
    return Layout("U", len(cells), (None, offsets, text))


def from_lists(name: str, cells: list[Any]) -> Layout:
    lists = [() if cell is None else cell for cell in cells]
    offsets = np.fromiter(itertools.accumulate(map(len, lists), initial=0), np.int64)
    filled = [each for each in lists if len(each)]
    forms: set[tuple[Any, int]] = {
        (getattr(each, "dtype", None), getattr(each, "ndim", 0)) for each in filled
    }
    if len(forms) == 1 and all(axes == 1 and dtype.kind != "O" for dtype, axes in forms):
        return lists_of(offsets, from_array(name, np.concatenate(filled)))
    return lists_of(offsets, from_objects(name, itertools.chain(*filled), inner=True))


def from_objects(name: str, values: Iterable[Any], inner: bool = False) -> NDArray[Any] | Layout:
    """`inner` values are the items of lists, or categories, and so have no rows."""
    objects = tuple(values)
    if text := from_text(name, objects):
        return text
    if set(map(type, objects)) <= {int, float, type(None)}:
        try:
            numbers = np.array(objects, np.float64)
            if not (np.abs(numbers) >= 2**53).any():
                return numbers
        except OverflowError:
            pass  # such a number is read from its text

    first_rows: dict[str | None, int] = {}
    cells = []
    for row, value in enumerate(objects):
        kind, cell = plain_cell(name, value)
        first_rows.setdefault(kind, row)
        cells.append(cell)
    first_rows.pop(None, None)
    if len(first_rows) > 1:
        a, b = (
            type(objects[row]).__name__ + ("" if inner else f" in row {row}")
            for row in list(first_rows.values())[:2]
        )
        raise refuse(name, f"mixes kinds of objects: {a} and {b}; convert it, as astype(str) does")
    if "list" in first_rows:
        if inner:
            raise refuse(name, "holds lists of lists; flatten them")
        return from_lists(name, cells)
    if not any(isinstance(cell, str | bytes) for cell in cells):
        return np.array(cells, np.float64)
    text = from_text(name, tuple(str(c) if isinstance(c, int | float) else c for c in cells))
    assert text
    return text


def from_pandas(name: str, series: Any) -> Column:
    """Column by column, since pandas needs PyArrow for a stream, and copies some numbers for it."""
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(name, series.to_numpy())
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = as_layout(series.array.codes)
        kinds = dtype.categories.to_numpy()
        is_text = kinds.dtype.kind == "O"
        words = as_layout(
            from_objects(name, kinds, inner=True) if is_text else from_array(name, kinds)
        )
        buffers = (bits(series.array.codes >= 0), codes.buffers[1])
        return Layout(codes.format, codes.length, buffers, words, bool(dtype.ordered))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return from_times(series.array.tz_convert(None).to_numpy(), "UTC")
    if isinstance(dtype, pandas.SparseDtype):
        return from_array(name, np.asarray(series))
    is_plain = dtype.kind in "iufb" or isinstance(dtype, pandas.StringDtype | pandas.ArrowDtype)
    # pandas has imported PyArrow if it can.
    if is_plain and (pyarrow := sys.modules.get("pyarrow")):
        arrays = series.array.__arrow_array__()
        if not isinstance(arrays, pyarrow.ChunkedArray):
            arrays = pyarrow.chunked_array([arrays])
        if hasattr(arrays, "__arrow_c_stream__"):
            return Stream(arrays.__arrow_c_stream__())
    return from_objects(name, series.array)


def column_of(name: str, values: Any) -> Column:
    if is_instance(values, "pandas", "Series", "Index"):
        return from_pandas(name, values)
    if isinstance(values, np.ndarray):
        return from_array(name, np.asarray(values) if isinstance(values, np.matrix) else values)
    if isinstance(values, list | tuple | range):
        return from_objects(name, values)
    if hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns"):
        return Stream(values.__arrow_c_stream__())
    return from_array(name, np.asarray(values))
