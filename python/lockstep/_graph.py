"""What a model_fn works with: its network, and the tensors of that network's graph."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from types import EllipsisType
from typing import Literal, NamedTuple, NoReturn, SupportsIndex, TypeAlias, get_args

from . import _core
from ._errors import Error, OptionError, public

# Each is in the order of its enum in lockstep/graph.h.
Combiner: TypeAlias = Literal["sum", "mean", "sqrtn"]
Initializer: TypeAlias = Literal["filled", "uniform", "truncated_normal"]
Side: TypeAlias = Literal["user", "item"]
MATRIX, VECTOR, STATISTIC, TABLE = range(4)

Operand: TypeAlias = "Tensor | float"
Index: TypeAlias = SupportsIndex | slice | EllipsisType | None


def choose(value: str, choices: object) -> int:
    """Gives its place in a Literal."""
    names = get_args(choices)
    if value not in names:
        raise OptionError(f"{value!r} is not one of {', '.join(map(repr, names))}")
    return names.index(value)


def pair(sizes: Sequence[int], what: str) -> tuple[int, int]:
    if len(sizes) != 2:
        raise OptionError(f"{what} has one size or two, not {sizes}")
    return sizes[0], sizes[1]


class Node:
    """Something in a network's graph."""

    def __init__(self, network: Network, handle: _core.Tensor) -> None:
        self._network, self._handle = network, handle


def network_of(builder: str, *values: object) -> Network:
    for value in values:
        if isinstance(value, Node):
            return value._network
    raise TypeError(f"{builder} takes a tensor, not {values[0]!r}")


def apply(builder: str, *arguments: object) -> Tensor:
    """Calls a builder of python/extension/graph.c."""
    return network_of(builder, *arguments)._tensor(builder, *arguments)


def elementwise(builder: str, *operands: object) -> Tensor:
    """The same, for one whose operands may be numbers."""
    network = network_of(builder, *operands)
    tensors = (network.constant(float(x)) if isinstance(x, Real) else x for x in operands)
    return apply(builder, *tensors)


def binary(
    formula: str | Callable[[Tensor, Operand], Tensor], swapped: bool = False
) -> Callable[[Tensor, Operand], Tensor]:
    """Makes an operator of a builder's name, or of a function."""

    def method(self: Tensor, other: Operand) -> Tensor:
        if not isinstance(other, Node | Real):
            return NotImplemented  # type: ignore[no-any-return]
        if not isinstance(formula, str):
            return formula(self, other)
        return elementwise(formula, other, self) if swapped else elementwise(formula, self, other)

    return method


@public
class Tensor(Node):
    """Floats that a graph will compute. It lasts until its model_fn returns.

    Operators work as NumPy's do, and a comparison gives 1 or 0.

    Attributes
    ----------
    shape : tuple
        None for the batch, or else a fixed count of rows; and then a row's one to three axes.
    """

    __array_ufunc__ = None  # so that NumPy's numbers leave the operator to us

    def __init__(
        self, network: Network, handle: _core.Tensor, sizes: tuple[int, int, int, int]
    ) -> None:
        super().__init__(network, handle)
        self._row = tuple(size for size in sizes[1:] if size)
        self.shape: tuple[int | None, ...] = (sizes[0] or None, *self._row)

    @property
    def columns(self) -> int:
        """The size of the last axis."""
        return self._row[-1]

    __add__, __radd__ = binary("add"), binary("add", swapped=True)
    __sub__, __rsub__ = binary("subtract"), binary("subtract", swapped=True)
    __mul__, __rmul__ = binary("multiply"), binary("multiply", swapped=True)
    __truediv__, __rtruediv__ = binary("divide"), binary("divide", swapped=True)
    __gt__, __lt__ = binary("greater"), binary("greater", swapped=True)
    __ge__ = binary(lambda a, b: (a > b) + elementwise("equal", a, b))
    __le__ = binary(lambda a, b: (a < b) + elementwise("equal", a, b))
    __eq__ = binary("equal")  # type: ignore[assignment]
    __ne__ = binary(lambda a, b: 1 - elementwise("equal", a, b))  # type: ignore[assignment]
    __hash__ = Node.__hash__

    def __neg__(self) -> Tensor:
        return apply("negate", self)

    def __pow__(self, exponent: int) -> Tensor:
        if not isinstance(exponent, Integral) or exponent < 1:
            raise TypeError("** takes a whole number from 1; use nn.sqrt, or nn.exp and nn.log")
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __matmul__(self, other: Tensor) -> Tensor:
        is_fixed = isinstance(other, Tensor) and other.shape[0] is not None
        return apply("matmul" if is_fixed else "product", self, other)

    def _axis(self, axis: int) -> int:
        """NumPy's axes count the batch, and the library's do not."""
        if not 0 < abs(axis) <= len(self._row):
            raise OptionError(f"axis {axis} is not within a row of the shape {self.shape}")
        return axis - 1 if axis > 0 else axis + len(self._row)

    def _spell_out(self, index: Index | tuple[Index, ...]) -> list[Index]:
        """Gives an index for each axis of a row, among those for new axes."""
        parts = list(index) if isinstance(index, tuple) else [index]
        gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
        missing = len(self.shape) - sum(part is not None and part is not ... for part in parts)
        if missing < 0:
            raise IndexError(f"too many indices for the shape {self.shape}")
        parts[gap : gap + 1] = [slice(None)] * missing
        if not isinstance(parts[0], slice) or parts[0] != slice(None):
            raise TypeError("a tensor's rows cannot be indexed; begin with : or ..., as in x[:, 0]")
        return parts[1:]

    def __getitem__(self, index: Index | tuple[Index, ...]) -> Tensor:
        result, axis = self, 0
        shape: list[int] = []
        for part in self._spell_out(index):
            if part is None:
                shape.append(1)
                continue
            places = range(self._row[axis])
            if isinstance(part, slice):
                places = places[part]
                shape.append(len(places))
            elif isinstance(part, SupportsIndex) and -len(places) <= operator.index(part) < len(
                places
            ):
                places = range(places[part], places[part] + 1)
            else:
                raise IndexError(f"axis {axis + 1} of the shape {self.shape} has no place {part!r}")
            if places.step != 1 or not places:
                raise IndexError(f"a slice needs a step of 1, and some of the shape {self.shape}")
            result = apply("slice_along", result, axis, places.start, len(places))
            axis += 1
        return apply("reshape", result, shape or [1])

    def __bool__(self) -> NoReturn:
        raise TypeError("a tensor has no value until the model runs; choose with nn.select")

    def __repr__(self) -> str:
        return f"<lockstep.Tensor of shape {self.shape}>"


@public
class Ids(Node):
    """Each row's list of a category's ids. It has no shape, as lists may be of any length.

    Attributes
    ----------
    count : int
        How many ids there are, and so the rows that their table needs.
    """

    def __init__(self, network: Network, handle: _core.Tensor, count: int) -> None:
        super().__init__(network, handle)
        self.count = count

    def __repr__(self) -> str:
        return f"<lockstep.Ids below {self.count}>"


class FeatureColumn(NamedTuple):
    name: str
    key: str  # the column of the data that it reads, or a cross's name
    is_embedding: bool


@public
class Network:
    """What a model_fn builds on. It lasts until the function returns.

    Attributes
    ----------
    is_training : bool
        Whether this graph trains, or else scores.
    batch_size : int
        The rows of a full batch in training, over all replicas.
    logit_count : int
        How many logits the task needs.
    """

    def __init__(
        self, handle: _core.Network, is_training: bool, batch_size: int, logit_count: int
    ) -> None:
        self._handle: _core.Network | None = handle
        self._has_logits = False
        self.is_training, self.batch_size, self.logit_count = is_training, batch_size, logit_count

    def _live_handle(self) -> _core.Network:
        if self._handle is None:
            raise OptionError(
                "a network and its tensors last only until their model_fn returns; build them "
                "anew in each call"
            )
        return self._handle

    def _convert(self, value: object) -> object:
        if isinstance(value, Node):
            if value._network._live_handle() is not self._handle:
                raise OptionError("the tensor belongs to another network")
            return value._handle
        if isinstance(value, list):
            return tuple(map(self._convert, value))
        if isinstance(value, Real) and not isinstance(value, bool):
            return int(value) if isinstance(value, Integral) else float(value)
        return value

    def _build(
        self, builder: str, *arguments: object
    ) -> tuple[tuple[_core.Tensor, tuple[int, int, int, int], int], ...]:
        """Gives the handle, the sizes and any count of ids of each tensor that is made."""
        return _core.build(self._live_handle(), builder, tuple(map(self._convert, arguments)))

    def _tensor(self, builder: str, *arguments: object) -> Tensor:
        ((handle, sizes, _),) = self._build(builder, *arguments)
        return Tensor(self, handle, sizes)

    def feature_columns(self) -> list[FeatureColumn]:
        """Those that `features` joins."""
        return [FeatureColumn(*each) for each in _core.list_features(self._live_handle())]

    def features(self) -> Tensor:
        """All the feature columns side by side, in the order of their names."""
        return self._tensor("features")

    def feature(self, name: str) -> Tensor:
        """One feature column, by its name or by the column it reads. Categories are embedded."""
        return self._tensor("feature", name)

    def ids(self, name: str) -> Ids:
        """A categorical feature column's ids, for a table of your own."""
        ((handle, _, count),) = self._build("ids", name)
        return Ids(self, handle, count)

    def sequence(self, name: str, length: int) -> tuple[Tensor, Tensor]:
        """An embedded column's list by position, as `nn.sequence` gives it, and its mask.

        For the words of a text, give its feature column `"split": "words"`. An inferred one lists
        terms, which are also pairs and pieces of words.
        """
        made = self._build("feature_sequence", name, length)
        rows, mask = (Tensor(self, handle, sizes) for handle, sizes, _ in made)
        return rows, mask

    def set_feature(self, name: str, numbers: Tensor) -> None:
        """Later calls give these for the column, such as its list pooled in a way of your own."""
        self._build("set_feature", name, numbers)

    def linear(self, units: int, combiner: Combiner = "sum") -> Tensor:
        """A linear model of the job's `linear_columns`, with its variables in the current scope."""
        return self._tensor("linear", units, choose(combiner, Combiner))

    def label(self) -> Tensor:
        """0 or 1, a regression's standard score, or the ids of classes for `nn.softmax_loss`."""
        return self._tensor("label")

    def constant(self, value: float) -> Tensor:
        """One number. Operators make these by themselves."""
        return self._tensor("constant", value)

    def batch_identity(self) -> Tensor:
        """In training, `batch_size` columns with 1 in each row's own."""
        return self._tensor("batch_identity")

    def variable(
        self,
        name: str,
        shape: int | tuple[int, int],
        initializer: Initializer,
        scale: float,
        *,
        trainable: bool = True,
    ) -> Tensor:
        """A vector, which is one row, or a matrix. Only a vector may be left untrained.

        It starts filled with `scale`, uniform within ±`scale`, or with that deviation.
        """
        rows, columns = pair(shape, "a variable") if isinstance(shape, tuple | list) else (1, shape)
        kind = STATISTIC if not trainable else MATRIX if isinstance(shape, tuple | list) else VECTOR
        start = choose(initializer, Initializer)
        return self._tensor("variable", name, kind, rows, columns, start, scale)

    def table(
        self,
        name: str,
        rows: int,
        columns: int,
        initializer: Initializer = "truncated_normal",
        scale: float | None = None,
    ) -> Tensor:
        """A variable that `nn.combine` and `nn.sequence` look up. The scale is 1/√columns."""
        scale = 1 / math.sqrt(max(columns, 1)) if scale is None else scale
        start = choose(initializer, Initializer)
        return self._tensor("variable", name, TABLE, rows, columns, start, scale)

    @contextlib.contextmanager
    def scope(self, name: str, *, shared: bool = False) -> Iterator[None]:
        """Prefixes the names of variables. In a shared scope, one that exists is used again."""
        self._build("enter_shared" if shared else "enter", name)
        try:
            yield
        finally:
            with contextlib.suppress(Error):  # which is the mistake that is already on its way
                self._build("leave")

    def set_logits(self, logits: Tensor) -> None:
        """The same as returning them."""
        self._build("set_logits", logits)
        self._has_logits = True

    def add_member(self, logits: Tensor) -> None:
        """In place of that, for an ensemble. Each member learns alone, and their mean predicts."""
        self._build("add_member", logits)
        self._has_logits = True

    def side_features(self, side: Side) -> Tensor:
        """The features of `user_columns` or of `item_columns`, side by side."""
        return self._tensor("side_features", choose(side, Side))

    def set_towers(self, user: Tensor, item: Tensor) -> None:
        """The logit is their dot product. With no label, it learns by in-batch softmax."""
        self._build("set_towers", user, item)
        self._has_logits = True

    def set_losses(self, losses: Tensor) -> None:
        """Replaces the task's loss by one column with each row's. Do not scale or average it."""
        self._build("set_losses", losses)

    def add_penalty(self, penalty: Tensor) -> None:
        """Adds one number to each training step's loss."""
        self._build("add_penalty", penalty)

    def add_output(self, name: str, output: Tensor) -> None:
        """Gives predictions the columns `output_NAME`, unless it needs the label or other rows."""
        self._build("add_output", name, output)

    def add_summary(self, name: str, layer: Tensor) -> None:
        """Shows a layer in TensorBoard."""
        self._build("add_summary", name, layer)


ModelFn: TypeAlias = Callable[[Network], Tensor | None]


class Builder:
    """Runs a model_fn for the library, and keeps what its latest call raised."""

    def __init__(self, model_fn: ModelFn) -> None:
        self.model_fn = model_fn
        self.failure: BaseException | None = None

    def __call__(
        self, handle: _core.Network, is_training: int, batch_size: int, logit_count: int
    ) -> bytes | None:
        """Gives any failure as a message, which the cluster's other tasks get too."""
        network = Network(handle, bool(is_training), batch_size, logit_count)
        self.failure = None
        try:
            logits = self.model_fn(network)
            if isinstance(logits, Tensor):
                network.set_logits(logits)
            elif logits is not None or not network._has_logits:
                raise TypeError(f"the model_fn must return a tensor of logits, not {logits!r}")
        except BaseException as error:
            self.failure = error
            return f"{type(error).__name__}: {error}".encode(errors="replace")
        finally:
            network._handle = None
        return None


class Unpickled:
    """A fitted estimator's model_fn in its state. A copy keeps the function, and a pickle none."""

    def __init__(self, model_fn: ModelFn | None = None) -> None:
        self.model_fn = model_fn

    def __call__(self, network: Network) -> Tensor | None:
        if self.model_fn is None:
            raise OptionError("a pickle holds no model_fn; to fit again, give it with set_params")
        return self.model_fn(network)

    def __reduce__(self) -> tuple[type[Unpickled], tuple[()]]:
        return Unpickled, ()

    def __deepcopy__(self, memo: object) -> ModelFn:
        return self.model_fn or self

    def __repr__(self) -> str:
        return repr(self.model_fn) if self.model_fn else "<left out of the pickle>"
