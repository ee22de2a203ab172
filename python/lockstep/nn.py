"""Ops and layers for a model_fn, beside the operators of `Tensor`.

As in NumPy, axis 0 is the batch. A row has one to three axes: the last is its columns, and the
others are its positions. A mask has a column for each position, which is 0 to leave it out.

A layer makes its variables in the current scope, or with `name` in a scope of that name.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from ._errors import OptionError
from ._graph import Combiner, Ids, Operand, Tensor, apply, choose, elementwise, network_of, pair

# Each is in the order of its enum in lockstep/graph.h.
Pooling: TypeAlias = Literal["max", "mean", "sum"]
Padding: TypeAlias = Literal["valid", "same"]
Window: TypeAlias = int | tuple[int, int]


def _layer(builder: str, name: str | None, *arguments: object) -> Tensor:
    if name is None:
        return apply(builder, *arguments)
    with network_of(builder, *arguments).scope(name):
        return apply(builder, *arguments)


def _sides(size: Window) -> tuple[int, int]:
    return pair(size, "a window") if isinstance(size, tuple | list) else (size, size)


def _count(ids: Ids | Tensor, size: int | None) -> int | None:
    return ids.count if size is None and isinstance(ids, Ids) else size


def sqrt(x: Tensor) -> Tensor:
    """√x."""
    return apply("sqrt", x)


def exp(x: Tensor) -> Tensor:
    """eˣ."""
    return apply("exp", x)


def log(x: Tensor) -> Tensor:
    """The natural logarithm."""
    return apply("log", x)


def relu(x: Tensor) -> Tensor:
    """max(x, 0)."""
    return apply("relu", x)


def gelu(x: Tensor) -> Tensor:
    """x Φ(x)."""
    return apply("gelu", x)


def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return apply("tanh", x)


def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + e⁻ˣ)."""
    return apply("sigmoid", x)


def select(condition: Tensor, a: Operand, b: Operand) -> Tensor:
    """`a` where the condition is not 0, and `b` where it is. What is not chosen may be NaN."""
    return elementwise("select", condition, a, b)


def stop_gradient(x: Tensor) -> Tensor:
    """The same values, through which no gradient flows back."""
    return apply("stop_gradient", x)


def dropout(x: Tensor, rate: float) -> Tensor:
    """In training, zeroes each value with this probability, and scales the others up."""
    return apply("dropout", x, rate)


def reshape(x: Tensor, shape: int | Sequence[int]) -> Tensor:
    """Gives each row this shape, which leaves out the batch. One size may be -1, for the rest."""
    sizes = list(shape) if isinstance(shape, Iterable) else [shape]
    if None in sizes or sizes.count(-1) > 1:
        raise OptionError(f"reshape takes a row's shape, not {shape}; leave out the batch")
    if sizes.count(-1) == 1 and isinstance(x, Tensor):
        sizes[sizes.index(-1)] = max(math.prod(x._row) // max(-math.prod(sizes), 1), 1)
    return apply("reshape", x, sizes)


def flatten(x: Tensor) -> Tensor:
    """Gives each row one axis."""
    return apply("flatten", x)


def transpose(x: Tensor, axis: int = -2, other_axis: int = -1) -> Tensor:
    """Swaps two axes of a row."""
    if not isinstance(x, Tensor):
        raise TypeError(f"transpose takes a tensor, not {x!r}")
    return apply("transpose", x, x._axis(axis), x._axis(other_axis))


def concat(parts: Iterable[Tensor], axis: int = -1) -> Tensor:
    """Joins tensors along an axis of their rows."""
    tensors = list(parts)
    if not tensors or not isinstance(tensors[0], Tensor):
        raise TypeError(f"concat takes a list of tensors, not {tensors!r}")
    return tensors[0]._network._tensor("concat_along", tensors, tensors[0]._axis(axis))


def lower_triangle(x: Tensor) -> Tensor:
    """The values of rows of [n, n] that lie below the diagonal, line by line."""
    return apply("lower_triangle", x)


def sum_columns(x: Tensor) -> Tensor:
    """One column, with the sum over the last axis."""
    return apply("sum_columns", x)


def sum_rows(x: Tensor) -> Tensor:
    """One row, with each column's sum over all positions and rows, on all replicas."""
    return apply("sum_rows", x)


def batch_mean(x: Tensor) -> Tensor:
    """One row, with each column's mean over the whole batch."""
    return apply("batch_mean", x)


def batch_products(a: Tensor, b: Tensor) -> Tensor:
    """In training, each row of `a` times every row of `b`. Column j is for the batch's row j."""
    return apply("batch_products", a, b)


def batch_values(column: Tensor) -> Tensor:
    """In training, one row with every row's value of this column."""
    return apply("batch_values", column)


def pool(x: Tensor, pooling: Pooling, mask: Tensor | None = None) -> Tensor:
    """Pools all the positions into one vector, which is zeros if the mask leaves none."""
    return apply("pool", x, choose(pooling, Pooling), mask)


def pool_1d(
    x: Tensor, pooling: Pooling, size: int, stride: int | None = None, padding: Padding = "valid"
) -> Tensor:
    """Pools windows of rows of [length, channels]. The stride is by default their size."""
    step = size if stride is None else stride
    return apply("pool_1d", x, choose(pooling, Pooling), size, step, choose(padding, Padding))


def pool_2d(
    x: Tensor, pooling: Pooling, size: Window, stride: int | None = None, padding: Padding = "valid"
) -> Tensor:
    """Likewise of rows of [height, width, channels]."""
    height, width = _sides(size)
    if stride is None and height != width:
        raise OptionError("pool_2d needs a stride for a window that is not square")
    how, step = choose(pooling, Pooling), height if stride is None else stride
    return apply("pool_2d", x, how, height, width, step, choose(padding, Padding))


def combine(
    table: Tensor,
    ids: Ids,
    combiner: Combiner = "mean",
    *,
    weights: Tensor | None = None,
    max_norm: float = 0,
) -> Tensor:
    """Combines the table's rows that each list names, each first cut to any length `max_norm`."""
    return apply("combine", table, ids, weights, choose(combiner, Combiner), max_norm)


def indicator(ids: Ids | Tensor, size: int | None = None, weights: Tensor | None = None) -> Tensor:
    """A column for each id, with its count or the sum of its weights. A label needs the `size`."""
    return apply("indicator", ids, weights, _count(ids, size))


def sequence(table: Tensor, ids: Ids, length: int) -> Tensor:
    """The table's row for each of a list's last `length` places, and zeros after a shorter one."""
    return apply("sequence", table, ids, length)


def sequence_mask(table: Tensor, ids: Ids, length: int) -> Tensor:
    """The mask of that sequence."""
    return apply("sequence_mask", table, ids, length)


def id_values(ids: Ids | Tensor, length: int = 1, size: int | None = None) -> Tensor:
    """The ids at those places as numbers, or -1 where there is none. A label needs the `size`."""
    return apply("id_values", ids, _count(ids, size), length)


def softmax(logits: Tensor, mask: Tensor | None = None, *, causal: bool = False) -> Tensor:
    """Over the columns, but for those whose mask is 0 or, if causal, that lie ahead."""
    return apply("masked_softmax", logits, mask, bool(causal))


def log_sum_exp(x: Tensor) -> Tensor:
    """One column, with log Σ eˣ over the last axis. It does not overflow."""
    return apply("log_sum_exp", x)


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None = None,
    *,
    heads: int = 1,
    causal: bool = False,
) -> Tensor:
    """Scaled dot-product attention, with no variables. Each head takes a share of the columns."""
    return apply("attend", queries, keys, values, mask, heads, bool(causal))


def softmax_loss(logits: Tensor, classes: Ids | Tensor) -> Tensor:
    """Each row's cross-entropy, given its one id or its label."""
    return apply("softmax_loss", logits, classes)


def sigmoid_loss(logits: Tensor, labels: Operand) -> Tensor:
    """Each value's cross-entropy, given a label from 0 to 1."""
    return elementwise("sigmoid_loss", logits, labels)


def dense(x: Tensor, units: int, *, name: str | None = None) -> Tensor:
    """x @ kernel + bias, with the same weights at every position."""
    return _layer("dense", name, x, units)


def embedding(
    ids: Ids, dimension: int, combiner: Combiner = "mean", *, name: str | None = None
) -> Tensor:
    """Combines the rows of a new table."""
    return _layer("embedding", name, ids, _count(ids, None), dimension, choose(combiner, Combiner))


def conv_1d(
    x: Tensor,
    filters: int,
    size: int,
    stride: int = 1,
    padding: Padding = "valid",
    *,
    name: str | None = None,
) -> Tensor:
    """A convolution of rows of [length, channels], with a bias."""
    return _layer("conv_1d", name, x, filters, size, stride, choose(padding, Padding))


def conv_2d(
    x: Tensor,
    filters: int,
    size: Window,
    stride: int = 1,
    padding: Padding = "valid",
    *,
    name: str | None = None,
) -> Tensor:
    """A convolution of rows of [height, width, channels], with a bias."""
    return _layer("conv_2d", name, x, filters, *_sides(size), stride, choose(padding, Padding))


def attention(
    x: Tensor,
    context: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    heads: int = 1,
    causal: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multi-head attention of `x` over the context, or over itself, with four dense layers."""
    return _layer(
        "attention", name, x, x if context is None else context, mask, heads, bool(causal)
    )


def position_embedding(x: Tensor, *, name: str | None = None) -> Tensor:
    """Adds a learned vector to each position."""
    return _layer("position_embedding", name, x)


def layer_norm(x: Tensor, *, name: str | None = None) -> Tensor:
    """Normalises over the columns."""
    return _layer("layer_norm", name, x)


def batch_norm(x: Tensor, rate: float = 0, *, name: str | None = None) -> Tensor:
    """Normalises over the batch. Scoring uses averages that move by `rate`, or by a falling one."""
    return _layer("batch_norm", name, x, rate)
