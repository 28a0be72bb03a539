"""Lists and tuples whose length is symbolic."""

import dis
import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from onnxport import _native
from onnxport._capture import context
from onnxport._capture.context import Stretch
from onnxport._capture.numbers import is_size, plain

# Each part of a list that a symbolic place may fall in is one more nested If.
_MOST_BRANCHES = 16


class Computed(Stretch):
    """Items that follow from their place, as those of a `range` do."""

    def __init__(self, count: Any, item: Callable[[Any], Any]) -> None:
        self.count, self.item = count, item

    def cut(self, start: Any, count: Any) -> "Computed":
        return Computed(count, lambda i: self.item(start + i))


def parts_of(sequence: Any) -> list[Any]:
    """Its items, in which a Stretch stands for any number of them."""
    return [*(list if isinstance(sequence, list) else tuple).__iter__(sequence)]


def is_open(thing: Any) -> bool:
    return isinstance(thing, _Open) and any(isinstance(p, Stretch) for p in parts_of(thing))


def length_of(parts: list[Any]) -> Any:
    return sum(part.count if isinstance(part, Stretch) else 1 for part in parts)


def item_of(parts: list[Any], place: Any) -> Any:
    """`place` is in range, and counts from the front."""
    if len(parts) > _MOST_BRANCHES and is_size(place):
        kinds = {part.__class__ for part in parts}
        if kinds in ({int}, {float}):
            dtype = torch.int64 if int in kinds else torch.float64
            return torch.tensor(parts, dtype=dtype)[place].item()
        if not any(isinstance(part, Stretch) for part in parts):
            return parts[plain(place, "to pick from a long list")]
    for part in parts[:-1]:
        count = length_of([part])
        if place < count:
            return part.item(place) if isinstance(part, Stretch) else part
        place = place - count
    return parts[-1].item(place) if isinstance(parts[-1], Stretch) else parts[-1]


def _between(parts: list[Any], start: Any, stop: Any) -> list[Any]:
    kept, holds = [], context.session().holds
    for part in parts:
        count = length_of([part])
        low = torch.sym_min(torch.sym_max(start, 0), count)
        taken = torch.sym_max(torch.sym_min(stop, count) - low, 0)
        if holds(taken, "eq", count) or (not isinstance(part, Stretch) and taken == 1):
            kept.append(part)
        elif not holds(taken, "eq", 0):
            kept.append(part.cut(low, taken))
        start, stop = start - count, stop - count
    return kept


def _sliced(parts: list[Any], cut: slice) -> list[Any]:
    length, step = length_of(parts), 1 if cut.step is None else operator.index(cut.step)
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def place(given: Any, otherwise: Any) -> Any:
        if given is None:
            return otherwise
        given = _as_index(given)
        return torch.sym_max(given + length, low) if given < 0 else torch.sym_min(given, high)

    start = place(cut.start, low if step > 0 else high)
    stop = place(cut.stop, high if step > 0 else low)
    if step == 1 and not any(isinstance(part, Computed) for part in parts):
        return _between(parts, start, stop)
    places = steps(start, stop, step)
    return [Computed(places.count, lambda i: item_of(parts, places.item(i)))]


def steps(start: Any, stop: Any, step: Any) -> Computed:
    """What `range` gives."""
    if step == 0:
        raise ValueError("range() arg 3 must not be zero")
    span, stride = (stop - start, step) if step > 0 else (start - stop, -step)
    return Computed(torch.sym_max((span + stride - 1) // stride, 0), lambda i: start + i * step)


def _as_index(thing: Any) -> Any:
    if isinstance(thing, torch.Tensor):
        thing = thing.item()
    return thing if is_size(thing) and isinstance(thing, int) else operator.index(thing)


class _Open:
    """With no Stretch among its parts, it acts as its plain base class."""

    __slots__ = ()
    _base: Any

    def __len__(self) -> Any:
        return length_of(parts_of(self))

    def __bool__(self) -> bool:
        return bool(self.__len__() > 0)

    def __iter__(self) -> Iterator[Any]:
        hooks, parts = context.recording(), parts_of(self)
        if hooks is None or not is_open(self):
            return self._base.__iter__(self)  # type: ignore[no-any-return]
        return (item for part in parts for item in _listed(part))

    def __reversed__(self) -> Any:
        return iter(self[::-1])

    def __getitem__(self, key: Any) -> Any:
        parts = parts_of(self)
        if not is_open(self):
            return self._base.__getitem__(self, key)
        if isinstance(key, slice):
            return self._like(parts if key == slice(None) else _sliced(parts, key))
        return item_of(parts, self._place_of(key))

    def _like(self, parts: list[Any]) -> Any:
        return OpenList(parts) if self._base is list else OpenTuple(parts)

    def _place_of(self, key: Any) -> Any:
        length, place = self.__len__(), _as_index(key)
        if place < 0:
            place = place + length
        require = context.session().require
        if not (require(place, "ge", 0) and require(place, "lt", length)):
            raise IndexError(f"{self._base.__name__} index out of range")
        return place

    def __contains__(self, item: Any) -> bool:
        return item in [*iter(self)]

    def __add__(self, other: Any) -> Any:
        fits = isinstance(other, self._base)
        return self._like(parts_of(self) + parts_of(other)) if fits else NotImplemented

    def __radd__(self, other: Any) -> Any:
        fits = isinstance(other, self._base)
        return self._like(parts_of(other) + parts_of(self)) if fits else NotImplemented

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, self._base):
            return NotImplemented
        return bool(self.__len__() == other.__len__()) and [*iter(self)] == [*iter(other)]

    def __ne__(self, other: Any) -> Any:
        return not self == other

    def __repr__(self) -> str:
        is_shown = not is_open(self) or not context.recording() or context.active().is_reporting()
        return repr(self._base(parts_of(self) if is_shown else iter(self)))


def _listed(part: Any) -> Iterator[Any]:
    if not isinstance(part, Stretch):
        return iter([part])
    return map(part.item, range(plain(part.count, "as the length of a list")))


class OpenTuple(_Open, tuple[Any, ...]):
    __slots__ = ()
    _base = tuple


class OpenList(_Open, list[Any]):
    __slots__ = ()
    _base = list

    def extend(self, items: Any) -> None:
        list.extend(self, parts_of(items) if isinstance(items, _Open) else items)

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def __radd__(self, other: Any) -> Any:
        if type(other) is not list or not _adds_in_place(sys._getframe(1)):
            return super().__radd__(other)
        extend(other, self)
        return other

    def __setitem__(self, key: Any, item: Any) -> None:
        if is_open(self) and not isinstance(key, slice):
            self._replace(key, [item])
        else:
            list.__setitem__(spelled_out(self), key, item)

    def __delitem__(self, key: Any) -> None:
        if is_open(self) and not isinstance(key, slice):
            self._replace(key, [])
        else:
            list.__delitem__(spelled_out(self), key)

    def pop(self, key: Any = -1) -> Any:
        item = self[key]
        del self[key]
        return item

    def _replace(self, key: Any, items: list[Any]) -> None:
        parts, place = parts_of(self), self._place_of(key)
        before, after = _between(parts, 0, place), _between(parts, place + 1, self.__len__())
        list.__setitem__(self, slice(None), before + items + after)

    def copy(self) -> Any:
        return self[:]

    __copy__ = copy

    def reverse(self) -> None:
        list.__setitem__(self, slice(None), parts_of(self[::-1]))

    def insert(self, place: Any, item: Any) -> None:
        if place != 0:
            spelled_out(self)
        list.insert(self, place, item)


def _adds_in_place(frame: FrameType) -> bool:
    """For `plain += open`, Python asks the subclass on the right first."""
    steps = dis.get_instructions(frame.f_code)
    return any(step.offset == frame.f_lasti and step.argrepr == "+=" for step in steps)


def extend(target: list[Any], items: Any) -> None:
    if is_open(items):
        open_up(target)
    target.extend(items)


def spelled_out(sequence: Any) -> Any:
    """Fixes its length, for what only plain lists and tuples can do."""
    items = [*iter(sequence)]
    if isinstance(sequence, tuple):
        return tuple(items)
    if is_open(sequence):
        list.__setitem__(sequence, slice(None), items)
    return sequence


def _add_plain_methods() -> None:
    def method(base: type, name: str) -> Callable[..., Any]:
        return lambda self, *a, **k: getattr(base, name)(spelled_out(self), *a, **k)

    shared = ["__mul__", "__rmul__", "__lt__", "__le__", "__gt__", "__ge__", "count", "index"]
    changing = ["__imul__", "remove", "sort"]
    for kind, names in ((OpenTuple, [*shared, "__hash__"]), (OpenList, shared + changing)):
        for name in names:
            setattr(kind, name, method(kind._base, name))


_add_plain_methods()


def open_up(plain_list: list[Any]) -> None:
    """Lets a list hold a Stretch. It stays the same object, so all who hold it see that."""
    if type(plain_list) is list:
        _native.set_list_class(plain_list, OpenList)
        context.active().after_attempt.callback(_native.set_list_class, plain_list, list)
