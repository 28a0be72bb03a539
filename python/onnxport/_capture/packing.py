"""Any number of like items, held in one tensor for each of their leaves."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from onnxport._capture import context
from onnxport._capture.context import Stretch
from onnxport._capture.sequences import length_of

_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}


class Unpackable(Exception):
    """The items differ in more than the length of one axis."""


class Column(NamedTuple):
    """One leaf of every item. They are stacked, or follow each other along `axis`."""

    data: Tensor
    is_number: bool = False
    axis: int | None = None
    lengths: Tensor | None = None

    def item(self, place: Any) -> Any:
        if self.is_number:
            return self.data.select(0, place).item()
        view = self.data[place] if self.axis is None else self.cut(place, 1).data
        # The list may hold one tensor many times, so a write cannot go to just this place.
        item = view.clone()
        context.session().make_twins(self.data, item)
        return item

    def cut(self, start: Any, count: Any) -> "Column":
        if self.axis is None or self.lengths is None:
            return self._replace(data=self.data.narrow(0, start, count))
        lengths = self.lengths.narrow(0, start, count)
        offset, length = self.lengths[:start].sum().item(), lengths.sum().item()
        context.session().require(offset, "ge", 0)
        return self._replace(data=self.data.narrow(self.axis, offset, length), lengths=lengths)  # type: ignore[arg-type]

    def along(self, axis: int) -> "Column":
        if self.axis == axis:
            return self
        data = self.stacked()
        lengths = torch.full((data.shape[0],), data.shape[axis + 1], device=data.device)
        return Column(data.movedim(0, axis).flatten(axis, axis + 1), False, axis, lengths)

    def stacked(self) -> Tensor:
        if self.axis is None or self.lengths is None:
            return self.data
        count = self.lengths.shape[0]
        each = self.data.shape[self.axis] // torch.sym_max(count, 1)
        context.session().require_true(self.lengths.eq(each).all())
        return self.data.unflatten(self.axis, (count, each)).movedim(self.axis, 0)  # type: ignore[no-any-return, no-untyped-call]

    def shape(self) -> list[Any]:
        """Of an item, with None for the axis that differs."""
        shape = [*self.data.shape]
        return (
            shape[1:] if self.axis is None else [*shape[: self.axis], None, *shape[self.axis + 1 :]]
        )


class Packed(Stretch):
    def __init__(self, count: Any, spec: Any, columns: list[Any]) -> None:
        """A leaf that is no tensor or number is the same in all items, and is its own column."""
        self.count, self.spec, self.columns = count, spec, columns

    def item(self, place: Any) -> Any:
        leaves = [c.item(place) if isinstance(c, Column) else c for c in self.columns]
        item = tree_unflatten(leaves, self.spec)
        for container in containers_in(item):
            context.active().copies.watch(container)
        return item

    def cut(self, start: Any, count: Any) -> "Packed":
        columns = [c.cut(start, count) if isinstance(c, Column) else c for c in self.columns]
        return Packed(count, self.spec, columns)

    @staticmethod
    def of(part: Any) -> "Packed":
        if isinstance(part, Packed):
            return part
        if isinstance(part, Stretch):
            raise Unpackable
        leaves, spec = tree_flatten(part)
        return Packed(1, spec, [*map(_column_of, leaves)])

    def axes(self) -> list[int | None]:
        return [getattr(column, "axis", None) for column in self.columns]


def containers_in(item: Any) -> list[Any]:
    """Those that packing takes apart, and that can be changed."""
    nodes: list[Any] = []
    leaves = {*map(id, tree_flatten(item, is_leaf=lambda node: bool(nodes.append(node)))[0])}  # type: ignore[func-returns-value]
    return [node for node in nodes if id(node) not in leaves and not isinstance(node, tuple)]


def _column_of(leaf: Any) -> Any:
    if isinstance(leaf, Tensor):
        return Column(leaf.unsqueeze(0))
    if leaf.__class__ in _NUMBERS:
        return Column(torch.tensor([leaf], dtype=_NUMBERS[leaf.__class__]), is_number=True)
    return leaf


def check_alike(items: list[Packed]) -> None:
    def kind(column: Any) -> Any:
        if not isinstance(column, Column):
            return column if isinstance(column, str) else id(column)
        return column.is_number, column.data.dtype, column.data.dim() - (column.axis is None)

    kinds = [(item.spec, [*map(kind, item.columns)]) for item in items]
    if any(other != kinds[0] for other in kinds):
        raise Unpackable


def differing_axes(items: list[Packed]) -> list[set[int]]:
    """For each leaf, the axes that are not known to have one length in all items."""
    holds = context.session().holds

    def differing(columns: tuple[Any, ...]) -> set[int]:
        if not isinstance(columns[0], Column):
            return set()
        by_axis = enumerate(zip(*map(Column.shape, columns), strict=True))
        return {
            axis
            for axis, sizes in by_axis
            if any(n is None for n in sizes) or not all(holds(n, "eq", sizes[0]) for n in sizes)
        }

    return [*map(differing, zip(*(item.columns for item in items), strict=True))]


def packed(items: list[Packed], axes: list[int | None]) -> Packed:
    def joined(axis: int | None, columns: tuple[Any, ...]) -> Any:
        if not isinstance(columns[0], Column):
            return columns[0]
        laid = [column if axis is None else column.along(axis) for column in columns]
        if len(laid) == 1:
            return laid[0]
        data = torch.cat([column.data for column in laid], axis or 0)
        for column in laid:  # the items are the model's own tensors, not copies
            context.session().make_twins(column.data, data)
        lengths = None if axis is None else torch.cat([column.lengths for column in laid])
        return Column(data, laid[0].is_number, axis, lengths)

    by_leaf = zip(*(item.columns for item in items), strict=True)
    return Packed(length_of(items), items[0].spec, [*map(joined, axes, by_leaf)])


def emptied(like: Packed, shapes: list[Any]) -> Packed:
    """`shapes` are those to give the data of each column, apart from their having no items."""

    def empty(column: Any, shape: Any) -> Any:
        if not isinstance(column, Column):
            return column
        shape[column.axis or 0] = 0
        data = torch.zeros(shape, dtype=column.data.dtype, device=column.data.device)
        lengths = None if column.axis is None else data.new_zeros(0, dtype=torch.int64)
        return column._replace(data=data, lengths=lengths)

    return Packed(0, like.spec, [*map(empty, like.columns, shapes)])
