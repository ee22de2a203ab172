"""Rows from files, frames, arrays and dictionaries, and predictions of the same kind."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._columns import (
    Column,
    Layout,
    Sparse,
    add_column,
    column_of,
    is_instance,
    lists_of,
    plain_numbers,
    refuse,
)
from ._errors import ColumnTypeError, DataError
from ._options import as_list, path_bytes

# A wider sparse matrix enters as each row's list of ids and their weights.
MOST_SPARSE_COLUMNS = 1024
SPARSE_IDS, SPARSE_VALUES = "sparse_ids", "sparse_values"


class Result:
    """Predictions, which Arrow's consumers can take as they are."""

    def __init__(self, predictions: _core.Predictions, flags: int) -> None:
        self.predictions, self.flags = predictions, flags

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _core.predicted_arrow(self.predictions, self.flags)

    def columns(self) -> dict[str, NDArray[Any]]:
        found = _core.predicted_columns(self.predictions, self.flags)
        return {
            name: np.array(cells, kind) if isinstance(cells, list) else np.frombuffer(cells, kind)
            for name, (kind, cells) in found.items()
        }

    def rows(self) -> list[dict[str, Any]]:
        columns = self.columns()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]


@dataclass
class Table:
    """Some rows, before the library has them."""

    given_names: list[Any] | None = None  # of its columns; None until they are read
    count: int | None = None  # of rows, likewise
    has_names: bool = True  # or else they are made up, and columns go by their places
    files: list[bytes] = field(default_factory=list)
    labels: list[bytes] = field(default_factory=list)
    stream: Callable[[], object] | None = None  # gives its capsule
    column_at: Callable[[int, str], Column] | None = None
    sparse: Any = None  # a matrix that is too wide for columns
    added: dict[str, Column] = field(default_factory=dict)
    answer: Callable[[Result], Any] = Result.columns

    def __post_init__(self) -> None:
        self.names = [name_of(label) for label in self.given_names or ()]

    def columns(
        self, wanted: Collection[str] | None, ignored: Collection[str]
    ) -> dict[str, Column]:
        if self.sparse is not None:
            rows = self.sparse.tocsr()
            values = plain_numbers(SPARSE_VALUES, rows.data).astype(np.float32)
            ids, weights = (lists_of(rows.indptr, each) for each in (rows.indices, values))
            return {SPARSE_IDS: ids, SPARSE_VALUES: weights, **self.added}
        # The library also finds a column whose name differs in case or spacing.
        exact = set(wanted or ())
        is_whole = wanted is not None and exact <= {*self.names, *self.added}
        found: dict[str, Column] = {}
        for place, name in enumerate(self.names):
            if name in found:
                raise refuse(name, "is there twice; rename one", DataError)
            if not self.column_at or not name or (is_whole and name not in exact):
                continue
            try:
                found[name] = self.column_at(place, name)
            except DataError:
                if name not in ignored and (wanted is None or loosely(name) in map(loosely, exact)):
                    raise
                found[name] = Layout("n", self.count or 0, ())
        return found | self.added

    def convert(self, wanted: Collection[str] | None = None, ignored: Collection[str] = ()) -> Rows:
        """`wanted` are the only columns that will be read, if that is known."""
        return Rows(self, self.columns(wanted, ignored))


class Rows:
    """A table's data in the library."""

    def __init__(self, table: Table, columns: dict[str, Column]) -> None:
        self.handle = _core.create_data()
        self.table, self.columns = table, columns

    def fill(self) -> _core.Data:
        """Listing files and draining a stream may take long, so this is part of the call."""
        for path in self.table.files:
            _core.add_files(self.handle, path, False)
        for path in self.table.labels:
            _core.add_files(self.handle, path, True)
        if self.table.stream is not None:
            _core.add_stream(self.handle, None, self.table.stream())
        for name, column in self.columns.items():
            add_column(self.handle, name, column)
        return self.handle


def name_of(label: object) -> str:
    name = str(label).strip()
    if "\0" in name or name != name.encode(errors="replace").decode():
        raise DataError(f"the name of column {name!r} is not plain text; rename it")
    return name


def loosely(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def numbered(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def from_pandas(frame: Any) -> Table:
    series: list[Any] = []

    def column_at(place: int, name: str) -> Column:
        if not series:
            series.extend(each for _, each in frame.items())
        return column_of(name, series[place])

    def answer(result: Result) -> Any:
        return sys.modules["pandas"].DataFrame(result.columns(), index=frame.index, copy=False)

    labels = frame.columns.tolist()
    has_names = any(isinstance(label, str | tuple) for label in labels)
    return Table(labels, len(frame), has_names, column_at=column_at, answer=answer)


def from_stream(source: Any) -> Table:
    is_query = is_instance(source, "duckdb", "DuckDBPyRelation")
    if is_query:
        # A connection has one stream open at a time, so each is opened only to be drained.
        table = Table(source.columns, stream=source.__arrow_c_stream__)
    else:
        capsule = source.__arrow_c_stream__()
        table = Table(_core.names_in_stream(capsule), stream=lambda: capsule)
    if table.given_names is None:
        raise wrong_shape("one column")
    if is_instance(source, "polars", "DataFrame"):
        table.count, table.answer = len(source), sys.modules["polars"].DataFrame
    elif is_instance(source, "pyarrow", "RecordBatch"):
        table.count, table.answer = len(source), sys.modules["pyarrow"].record_batch
    elif is_instance(source, "pyarrow", "Table", "RecordBatchReader"):
        table.count, table.answer = getattr(source, "num_rows", None), sys.modules["pyarrow"].table
    elif is_query and "pyarrow" in sys.modules:
        duckdb, pyarrow = sys.modules["duckdb"], sys.modules["pyarrow"]
        table.answer = lambda result: duckdb.from_arrow(pyarrow.table(result))
    return table


def from_sparse(matrix: Any, as_columns: bool = False) -> Table:
    if matrix.ndim != 2:
        raise wrong_shape(f"a {matrix.ndim}D sparse array")
    count, width = matrix.shape
    is_wide = width > MOST_SPARSE_COLUMNS and not as_columns
    # A copy, which may be put in order; checked first, as SciPy's own loops trust the indices.
    if matrix.format in ("csr", "csc", "bsr"):
        matrix = matrix.copy()
        matrix.check_format(full_check=True)
    matrix = matrix.tocsr() if is_wide else matrix.tocsc()
    matrix.sum_duplicates()
    table = Table(numbered(width), count, has_names=False, sparse=matrix if is_wide else None)

    def column_at(place: int, name: str) -> Column:
        part = slice(matrix.indptr[place], matrix.indptr[place + 1])
        values = matrix.data[part]
        values = plain_numbers(name, values.view(np.uint8) if values.dtype == bool else values)
        return Sparse(values, matrix.indices[part].astype(np.int32, copy=False), count)

    table.column_at = column_at
    return table


def wrong_shape(what: str) -> DataError:
    return DataError(
        f"expected a 2D table of rows and columns, and got {what}. Reshape your data: use "
        "reshape(-1, 1) for one column, reshape(1, -1) for one row, or reshape(len(X), -1)"
    )


def from_array(source: Any) -> Table:
    if isinstance(source, list | tuple):
        if not source:
            raise DataError("the data has no rows")
        # Left to itself, NumPy would turn the numbers of a mixed row into text.
        array = np.array(source, object)
        if array.ndim == 1 and any(isinstance(row, list | tuple | np.ndarray) for row in array):
            raise DataError("the rows have different lengths; give each the same columns")
    else:
        array = source if isinstance(source, np.ndarray) else np.asarray(source)
    if array.dtype.names and array.ndim == 1:
        return from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim == 0:
        raise ColumnTypeError(
            f"expected a frame, an array, dictionaries or a path, not {type(source).__name__}"
        )
    if array.ndim != 2:
        raise wrong_shape(f"a {array.ndim}D array of shape {array.shape}")
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    count, width = array.shape
    return Table(
        numbered(width), count, False, column_at=lambda at, name: column_of(name, array[:, at])
    )


def from_columns(columns: Mapping[Any, Any]) -> Table:
    values = list(columns.values())
    return Table(
        list(columns),
        len(values[0]),
        column_at=lambda place, name: column_of(name, values[place]),
    )


def from_records(records: Collection[Any]) -> Table:
    """A key that a row lacks is missing there."""
    keys: dict[Any, Any] = {}
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise DataError(f"row {row} is a {type(record).__name__}, and row 0 a dictionary")
        keys.update(record)
    order = list(keys)

    def column_at(place: int, name: str) -> Column:
        return column_of(name, [record.get(order[place]) for record in records])

    return Table(order, len(records), column_at=column_at, answer=Result.rows)


def from_mapping(source: Mapping[Any, Any]) -> Table:
    def is_column(values: Any) -> bool:
        is_cell = isinstance(values, str | bytes | Mapping | set) or getattr(values, "ndim", 1) == 0
        return not is_cell and hasattr(values, "__len__")

    if source and all(map(is_column, source.values())):
        return from_columns(source)
    table = from_records([source])
    table.answer = lambda result: result.rows()[0]
    return table


def in_memory(source: Any) -> Table:
    if is_instance(source, "polars", "LazyFrame"):
        source = source.collect()
    if is_instance(source, "pandas", "DataFrame"):
        table = from_pandas(source)
    elif is_instance(source, "pandas", "Series"):
        raise wrong_shape("a Series, for which to_frame() makes a column and to_dict() a row")
    elif hasattr(source, "__arrow_c_stream__"):
        table = from_stream(source)
    elif is_instance(source, "scipy.sparse", "spmatrix", "sparray"):
        table = from_sparse(source)
    elif isinstance(source, Mapping):
        table = from_mapping(source)
    elif isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        table = from_records(source)
    else:
        table = from_array(source)
    if not table.names:
        shape = (table.count or 0, 0)
        raise DataError(
            f"the data has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    return table


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def table_of(source: Any, labels: Any = None) -> Table:
    """Rows in memory, or else a path or a list of them. `labels` are the files of IDX labels."""
    if is_path(source) or (isinstance(source, list | tuple) and source and is_path(source[0])):
        files = [path_bytes(path, "data") for path in as_list(source)]
        return Table(files=files, labels=[path_bytes(p, "labels") for p in as_list(labels or [])])
    if labels is not None:
        raise DataError("`labels` is for IDX files; name a column of the data in `label`")
    return in_memory(source)
