"""`range`, `zip`, `unbind` and their kin, where the number of items is symbolic."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from onnxport._capture import context
from onnxport._capture.numbers import is_size
from onnxport._capture.packing import containers_in
from onnxport._capture.sequences import (
    Computed,
    OpenList,
    OpenTuple,
    is_open,
    item_of,
    length_of,
    parts_of,
    steps,
)
from onnxport._native import Snapshot


class Range(OpenTuple):
    __class__ = property(lambda _: range)

    def __contains__(self, number: Any) -> bool:
        (part,) = parts_of(self)
        start, step = part.item(0), part.item(1) - part.item(0)
        return bool((number - start) % step == 0 and 0 <= (number - start) // step < part.count)


class Once(OpenTuple):
    """Stands for an iterator, which one loop uses up."""

    reader: Any = None

    def __next__(self) -> Any:
        self._refuse()

    def read_by(self, loop: Any) -> None:
        if self.reader not in (None, loop):
            self._refuse()
        self.reader = loop

    @staticmethod
    def _refuse() -> None:
        message = "this iterator has a varying number of items, and is not read by just one loop"
        context.session().refuse("loop-state", message, "make a `list` of it, and slice that")


class Bar(OpenTuple):
    """Stands for a progress bar, and shows nothing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("n", "total", "format_dict"):
            message = f"this reads `{name}` of a progress bar, which is not run"
            context.session().refuse("loop-state", message, "count the passes in a variable")
        return lambda *_args, **_kwargs: None

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def by_place(thing: Any) -> Computed | None:
    """The items of anything that can give them for a symbolic place. No count means no end."""
    if isinstance(thing, OpenList | OpenTuple) and is_open(thing):
        return _unchanging(thing)
    if isinstance(thing, range):
        return steps(thing.start, thing.stop, thing.step)
    if isinstance(thing, Tensor) and thing.dim() > 0:
        return Computed(thing.shape[0], functools.partial(thing.detach().select, 0))
    if isinstance(thing, itertools.count):
        start, second = next(thing), next(thing)
        return Computed(None, lambda i: start + i * (second - start))
    return None


def _unchanging(sequence: Any) -> Computed:
    parts = parts_of(sequence)

    def item(place: Any) -> Any:
        now = parts_of(sequence)
        if len(now) != len(parts) or not all(map(operator.is_, now, parts)):
            refuse_changed_list()
        return item_of(parts, place)

    return Computed(length_of(parts), item)


def refuse_changed_list() -> None:
    message = "a list changes while a loop goes over it"
    context.session().refuse("loop-state", message, "put the new items in another list")


def has_open_length(thing: Any) -> bool:
    if isinstance(thing, Tensor):
        return thing.dim() > 0 and is_size(thing.shape[0])
    return is_open(thing)


def _items(thing: Any) -> Computed:
    items = by_place(thing)
    if items is not None:
        return items
    if isinstance(thing, itertools.repeat) and operator.length_hint(thing, -1) < 0:
        return Computed(None, lambda _: next(thing))
    if isinstance(thing, itertools.cycle) or (isinstance(thing, Iterator) and _is_kept(thing)):
        message = "an iterator's items cannot be followed beside a varying number of others"
        context.session().refuse("loop-state", message, "index a list with the number of the pass")
    return _unchanging(thing if type(thing) is list else [*thing])


def _is_kept(iterator: Any) -> bool:
    """Whether the model could go on reading it afterwards."""
    return Snapshot(context.active().held_outside(None)).reaches(iterator)


def _range(*args: Any) -> Any:
    numbers: list[Any] = [n.item() if isinstance(n, Tensor) else n for n in args]
    if not any(map(is_size, numbers)) or not all(isinstance(n, int) for n in numbers):
        return range(*numbers)
    start, stop, step = [0, *numbers, 1] if len(numbers) == 1 else [*numbers, 1][:3]
    return Range([steps(start, stop, step)])


def _zip(*iterables: Any, strict: bool = False) -> Any:
    columns = [*map(_items, iterables)]
    counts = [column.count for column in columns if column.count is not None]
    if strict and not all(context.session().require(n, "eq", counts[0]) for n in counts):
        raise ValueError("zip() arguments have different lengths")
    count = functools.reduce(torch.sym_min, counts)
    return Once([Computed(count, lambda i: tuple(column.item(i) for column in columns))])


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    items = _items(iterable)
    return Once([Computed(items.count, lambda i: (start + i, items.item(i)))])


def _reversed(sequence: Any) -> Any:
    items = _items(sequence)
    return Once([Computed(items.count, lambda i: items.item(items.count - 1 - i))])


def mapped(function: Any, *iterables: Any) -> Any:
    """`map`, which calls the function when a loop asks for an item."""
    rows = _items(_zip(*iterables))
    return Once([Computed(rows.count, lambda i: function(*rows.item(i)))])


def _as(kind: type) -> Callable[..., Any]:
    def converted(thing: Any, *_: Any, **__: Any) -> Any:
        if isinstance(thing, Once):
            thing.read_by(object())
        return kind(parts_of(thing) if is_open(thing) else [_items(thing)])

    return converted


_ON_OPEN: dict[int, Callable[..., Any]] = {
    id(zip): _zip,
    id(enumerate): _enumerate,
    id(reversed): _reversed,
    id(list): _as(OpenList),
    id(tuple): _as(OpenTuple),
}


def replacement(function: Any, in_loop_header: bool = False) -> Callable[..., Any] | None:
    """In the header of a loop, fixed ranges and tensors stay able to give any of their items."""
    if function is range:
        return _range
    is_bar = str(getattr(function, "__module__", "")).partition(".")[0] in ("tqdm", "rich")
    name = getattr(function, "__name__", "") if is_bar else ""
    if name == "trange":
        return lambda *args, **_: _as(Bar)(_range(*args))
    on_open = _as(Bar) if name.startswith(("tqdm", "track")) else _ON_OPEN.get(id(function))
    if on_open is None:
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        if is_bar and not args and "iterable" not in kwargs:
            return Bar()
        iterables = args if function is zip else args[:1]
        are_fixed = all(isinstance(thing, range | Tensor | OpenTuple) for thing in iterables)
        is_lazy = in_loop_header and are_fixed and iterables
        wanted = is_lazy or any(map(has_open_length, iterables))
        return (on_open if wanted else function)(*args, **kwargs)

    return call


def unbind(tensor: Tensor, dim: int = 0) -> Any:
    return Computed(tensor.shape[dim], functools.partial(tensor.detach().select, dim))


def split(tensor: Tensor, split_size: Any = None, dim: int = 0, **sections: Any) -> Any:
    split_size = sections.get("split_size_or_sections", split_size)
    if not isinstance(split_size, int):
        return None
    whole, before = tensor.shape[dim], (slice(None),) * (dim % tensor.dim())
    count: Any = torch.sym_max((whole + split_size - 1) // torch.sym_max(split_size, 1), 1)
    # Products are easier to reason about than a quotient of two sizes.
    now, holds = count.node.hint if is_size(count) else count, context.session().holds
    if holds(split_size * (now - 1), "lt", whole) and holds(whole, "le", split_size * now):
        return None
    tensor = tensor.detach()  # the model may change the shape of its own in place
    return Computed(count, lambda i: tensor[(*before, slice(i * split_size, (i + 1) * split_size))])


def chunk(tensor: Tensor, chunks: Any, dim: int = 0) -> Any:
    if not is_size(chunks):
        return None
    return split(tensor, (tensor.shape[dim] + chunks - 1) // chunks, dim)


def tolist(tensor: Tensor) -> Any:
    if tensor.dim() == 0:
        return tensor.item()
    if not is_size(tensor.shape[0]):
        return [tolist(tensor.select(0, i)) for i in range(tensor.shape[0])]
    numbers = tensor.clone()  # later writes do not reach the list

    def row(place: Any) -> Any:
        made = tolist(numbers.select(0, place))
        for container in containers_in(made):
            context.active().copies.watch(container)
        return made

    return OpenList([Computed(tensor.shape[0], row)])
