"""Merging the Python objects that several runs left, into ones that are right for all."""

import collections
import copy
import enum
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch

from onnxport._capture import packing
from onnxport._capture.context import Stretch
from onnxport._capture.either import Either, Unbound
from onnxport._capture.packing import Packed, Unpackable
from onnxport._capture.sequences import OpenList, OpenTuple, open_up, parts_of
from onnxport._native import Session, Snapshot

_VALUES = (bool, str, bytes, complex, range, frozenset, enum.Enum, torch.dtype, torch.device)
_CONTAINERS = (list, dict, set, collections.deque)

# For each container that a run changed, by its id: the container, and the items that it left.
Changes = dict[int, tuple[Any, list[Any]]]


class Unjoinable(Exception):
    """The runs differ in more than tensors and numbers."""


class _Absent:
    """Stands for what nothing reads after a run."""


def changes_since(snapshot: Snapshot) -> Changes:
    return {id(container): (container, now) for container, _, now in snapshot.changes()}


class Joiner:
    """Older containers hold what they did before the runs; `changes` says what each run left."""

    def __init__(self, session: Session, before: Snapshot, changes: list[Changes]) -> None:
        self._session, self._before, self._changes = session, before, changes
        self._joined: dict[tuple[int, ...], tuple[Any, list[Any]]] = {}
        # What each run's object went into, by the run and its id. None is a packed item.
        self._became: dict[tuple[int, int], list[Any]] = {}
        self.lacking: set[int] = set()  # the runs without some alternative of an Either
        self.leaves: list[Any] = []  # the tensors and numbers that it made
        self.may_pack = False  # whether lists of different lengths can be joined
        # Whether nothing else holds an older object, so that a copy can take its place.
        self.may_copy: Callable[[Any], bool] = lambda _: False

    def join(self, by_run: list[Any]) -> Any:
        present = [thing for thing in by_run if thing is not _Absent]
        if all(thing is present[0] for thing in present) and self._stays(by_run, present[0]):
            return present[0]
        key = tuple(map(id, by_run))
        if key not in self._joined:
            self._joined[key] = (Unjoinable, by_run)  # stays if the object holds itself
            self._joined[key] = (self._join_distinct(by_run, present), by_run)
        if self._joined[key][0] is Unjoinable:
            raise Unjoinable
        return self._joined[key][0]

    def join_some(self, by_run: dict[int, Any]) -> Any:
        """For the runs that matter, by their numbers."""
        return self.join([by_run.get(run, _Absent) for run in range(len(self._changes))])

    def join_any(self, by_run: list[Any]) -> Any:
        """Gives an Either if they are of different kinds."""
        options = [t.alternatives if type(t) is Either else (t,) for t in by_run]
        if all(thing is by_run[0] for thing in by_run) and self._stays(by_run, by_run[0]):
            return by_run[0]
        kinds = [[*map(self._kind_of, alternatives)] for alternatives in options]
        # The sizes at hand decide which run comes first, and must not change the labels.
        ranked = sorted(
            kinds, key=lambda own: (-len(own), [repr(k) for k in own if type(k) is not int])
        )
        order = [*dict.fromkeys(kind for own in ranked for kind in own)]
        if any(len(set(own)) < len(own) for own in kinds):
            raise Unjoinable
        self.lacking |= {run for run, own in enumerate(kinds) if len(own) < len(order)}
        by_kind = [dict(zip(k, o, strict=True)) for k, o in zip(kinds, options, strict=True)]
        joined = tuple(self.join([run.get(kind, _Absent) for run in by_kind]) for kind in order)
        if len(joined) == 1:
            return joined[0]
        labels = []
        for thing, own in zip(by_run, kinds, strict=True):
            places, label = [*map(order.index, own)], thing.label if type(thing) is Either else 0
            is_kept = places == [*range(len(places))]
            labels.append(label if is_kept else self._session.look_up(places, label))
        return Either(self._made(self._session.join_numbers(labels, is_label=True)), joined)

    def join_changes(self) -> None:
        """Gives each older container that a run changed the joined items."""
        changed = {key: change[0] for run in self._changes for key, change in run.items()}
        older = [container for container in changed.values() if self._before.reaches(container)]
        joined = [self._join_items(old, [old] * len(self._changes)) for old in older]
        for container, items in zip(older, joined, strict=True):
            _refill(container, items)

    def _stays(self, by_run: list[Any], thing: Any) -> bool:
        """Whether an object that is the same wherever it is present needs no join."""
        if self._before.reaches(thing) or thing is Unbound:
            return True
        is_changed = any(id(thing) in run or id(_attributes(thing)) in run for run in self._changes)
        if all(other is thing for other in by_run) and not is_changed:
            return True
        holds_leaves = (torch.Tensor, int, float, tuple, slice, Stretch, *_CONTAINERS)
        return not isinstance(thing, holds_leaves) and (callable(thing) or not _attributes(thing))

    def _kind_of(self, thing: Any) -> Any:
        if isinstance(thing, torch.Tensor):
            return thing.dtype, thing.dim()
        if isinstance(thing, _VALUES):
            return type(thing), thing
        if isinstance(thing, tuple | int | float):
            return _base_of(thing)
        if callable(thing):
            return _behaviour_of(thing)
        return id(thing) if self._is_held(thing) else _base_of(thing)

    def _note_copy(self, run: int, thing: Any, made: Any) -> None:
        copies, became = self._session.hooks.copies, self._became.setdefault((run, id(thing)), [])
        became.append(made)
        if made is None and self._before.reaches(thing):
            copies.watch(thing)
        if len(became) > 1 or thing in copies:
            for copied in became:
                if copied is not None:
                    copies.watch(copied)

    def _is_held(self, thing: Any) -> bool:
        """A copy of such an object would miss the later changes to it."""
        return self._before.reaches(thing) and not self.may_copy(thing)

    def _made(self, leaf: Any) -> Any:
        self.leaves.append(leaf)
        return leaf

    def _join_distinct(self, by_run: list[Any], present: list[Any]) -> Any:
        first = present[0]
        leaves = [None if thing is _Absent else thing for thing in by_run]
        if all(isinstance(thing, torch.Tensor) for thing in present):
            if len(set(map(self._kind_of, present))) > 1:
                return Unjoinable
            return self._join_tensors(by_run, leaves)
        if any(_base_of(thing) is not _base_of(first) for thing in present):
            return Unjoinable
        if isinstance(first, _VALUES):
            return first if all(thing == first for thing in present) else Unjoinable
        if callable(first):
            return first if len(set(map(_behaviour_of, present))) == 1 else Unjoinable
        if first.__class__ in (int, float):
            return self._made(self._session.join_numbers(leaves))
        if isinstance(first, np.ndarray | np.generic):
            same = all(a.dtype == first.dtype and np.array_equal(a, first) for a in present)
            return first if same else Unjoinable
        if isinstance(first, slice):
            return slice(*self.join(_each(lambda s: (s.start, s.stop, s.step), by_run)))
        if isinstance(first, Packed):
            packing.check_alike(present)
            count, *columns = self._join_columns(_each(lambda p: [p.count, *p.columns], by_run))
            return Packed(count, first.spec, columns)
        if isinstance(first, tuple):
            items = self._join_sequences(_each(parts_of, by_run), _base_of(first) is tuple)
            if any(isinstance(item, Stretch) for item in items):
                return OpenTuple(items)
            kind: Any = tuple if isinstance(first, OpenTuple) else type(first)
            return getattr(kind, "_make", kind)(items)
        return self._join_objects(by_run, present)

    def _join_tensors(self, by_run: list[Any], leaves: list[Any]) -> Any:
        # Libraries keep their own notes on parameters, which models do not read.
        own = _each(lambda x: {} if isinstance(x, torch.nn.Parameter) else vars(x), by_run)
        has_own = any(attributes is not _Absent and attributes for attributes in own)
        items = self._join_items({}, own) if has_own else None
        joined = self._made(self._session.join_tensors(leaves))
        if items is not None:
            _refill(vars(joined), items)
        return joined

    def _join_objects(self, by_run: list[Any], present: list[Any]) -> Any:
        first = present[0]
        is_container = isinstance(first, _CONTAINERS)
        if isinstance(first, Stretch) or any(map(self._is_held, present)):
            return Unjoinable
        if not is_container and (_attributes(first) is None or Snapshot.items_of(first)):
            return Unjoinable
        joined = [] if _base_of(first) is list else copy.copy(first)
        if joined is first:
            return Unjoinable
        if is_container:
            _refill(joined, self._join_items(joined, by_run))
        if _attributes(first) is not None:
            _refill(vars(joined), self._join_items(vars(joined), _each(vars, by_run)))
        for run, thing in enumerate(by_run):
            if thing is not _Absent:
                self._note_copy(run, thing, joined)
        return joined

    def _join_items(self, like: Any, containers: list[Any]) -> list[Any]:
        def items_in(container: Any, run: Changes) -> Any:
            if container is _Absent:
                return container
            return run[id(container)][1] if id(container) in run else Snapshot.items_of(container)

        by_run = [*map(items_in, containers, self._changes)]
        if _base_of(like) is list:
            return self._join_sequences(by_run, may_pack=True)
        if isinstance(like, dict | type | set):
            keys = [r if isinstance(like, set) else r[::2] for r in by_run if r is not _Absent]
            if any(other != keys[0] for other in keys):
                raise Unjoinable
        return self._join_columns(by_run)

    def _join_columns(self, by_run: list[Any]) -> list[Any]:
        lengths = {len(items) for items in by_run if items is not _Absent}
        if len(lengths) > 1:
            raise Unjoinable
        return [self.join(_each(lambda r, i=i: r[i], by_run)) for i in range(lengths.pop())]

    def _join_sequences(self, by_run: list[Any], may_pack: bool) -> list[Any]:
        present = [parts for parts in by_run if parts is not _Absent]
        shared = 0
        while all(len(p) > shared and p[shared] is present[0][shared] for p in present):
            if not self._stays(_each(lambda p, i=shared: p[i], by_run), present[0][shared]):
                break
            shared += 1
        rests = _each(lambda parts: parts[shared:], by_run)
        is_plain = not any(isinstance(part, Stretch) for p in present for part in p[shared:])
        # True and False have no join, but a packed list can hold either.
        are_flags = {type(part) for p in present for part in p[shared:]} == {bool}
        if is_plain and len(set(map(len, present))) == 1 and not (are_flags and self.may_pack):
            return [*present[0][:shared], *self._join_columns(rests)]
        if not may_pack or not (self.may_pack or not is_plain):
            raise Unjoinable
        try:
            return [*present[0][:shared], self.join(self._packed_alike(rests))]
        except Unpackable:
            raise Unjoinable from None

    def _packed_alike(self, by_run: list[Any]) -> list[Any]:
        """Each run's parts as one Stretch, with the same layout in all runs."""
        in_run: Callable[..., Any] = self._session.in_run
        filled = [run for run, parts in enumerate(by_run) if parts is not _Absent and parts]
        items = {r: in_run(r, lambda r=r: self._packed_singly(r, by_run[r])) for r in filled}
        packing.check_alike([item for run in filled for item in items[run]])
        differing = [in_run(r, lambda r=r: packing.differing_axes(items[r])) for r in filled]
        by_leaf = [set().union(*axes) for axes in zip(*differing, strict=True)]
        if any(len(axes) > 1 for axes in by_leaf):
            raise Unpackable
        axes = [min(found, default=None) for found in by_leaf]
        whole = {r: in_run(r, lambda r=r: packing.packed(items[r], axes)) for r in filled}
        like = whole[filled[0]]
        shapes = in_run(
            filled[0], lambda: [getattr(c, "data", torch.empty(0)).shape for c in like.columns]
        )
        shapes = [self._session.neutral(shape) for shape in shapes]
        for run, parts in enumerate(by_run):
            if parts == []:
                whole[run] = in_run(run, lambda: packing.emptied(like, shapes))
        return [whole.get(run, _Absent) for run in range(len(by_run))]

    def _packed_singly(self, run: int, parts: list[Any]) -> list[Packed]:
        """With the items that their containers had in the run."""
        changes = self._changes[run].values()
        now = [(container, Snapshot.items_of(container)) for container, _ in changes]
        try:
            for container, items in changes:
                Snapshot.refill(container, items)
            taken = [container for part in parts for container in packing.containers_in(part)]
            singly = [*map(Packed.of, parts)]
        finally:
            for container, items in now:
                Snapshot.refill(container, items)
        for container in taken:
            self._note_copy(run, container, None)
        return singly


def _behaviour_of(function: Any) -> Any:
    """The same for the functions that one `def` makes in each pass, and for a method bound anew."""
    if type(function) is FunctionType and not (function.__defaults__ or function.__kwdefaults__):
        cells = map(id, function.__closure__ or ())
        return id(function) if vars(function) else (id(function.__code__), *cells)
    return function if type(function) in (MethodType, BuiltinMethodType) else id(function)


def _each(function: Callable[..., Any], by_run: list[Any]) -> list[Any]:
    return [thing if thing is _Absent else function(thing) for thing in by_run]


def _base_of(thing: Any) -> type:
    if isinstance(thing, OpenTuple | torch.Size):
        return tuple
    return list if isinstance(thing, OpenList) else thing.__class__


def _attributes(thing: Any) -> dict[str, Any] | None:
    has_attributes = hasattr(type(thing), "__dictoffset__") and type(thing).__dictoffset__ != 0
    is_plain = has_attributes and not isinstance(thing, torch.Tensor | type)
    return vars(thing) if is_plain and not getattr(type(thing), "__slots__", ()) else None


def _refill(container: Any, items: list[Any]) -> None:
    if isinstance(container, list) and any(isinstance(item, Stretch) for item in items):
        open_up(container)
    Snapshot.refill(container, items)
