"""Merging the Python objects that the runs of a region left, into ones that are right for all."""

import collections
import copy
import enum
from typing import Any

import numpy as np
import torch

from onnxport._native import Session, Snapshot

_VALUES = (bool, str, bytes, complex, range, frozenset, enum.Enum, torch.dtype, torch.device)


class Unjoinable(Exception):
    """The runs differ in more than tensors and numbers."""


class Joiner:
    def __init__(self, session: Session, before: Snapshot) -> None:
        self._session, self._before = session, before
        self._joined: dict[tuple[int, ...], tuple[Any, list[Any]]] = {}

    def join(self, by_run: list[Any]) -> Any:
        if all(thing is by_run[0] for thing in by_run):
            return by_run[0]
        key = tuple(map(id, by_run))
        if key not in self._joined:
            self._joined[key] = (Unjoinable, by_run)  # stays if the object holds itself
            self._joined[key] = (self._join_distinct(by_run), by_run)
        if self._joined[key][0] is Unjoinable:
            raise Unjoinable
        return self._joined[key][0]

    def join_changes(self, changes_by_run: list[list[Any]]) -> None:
        """Gives each older container that a run changed the joined items."""
        runs = [{id(change[0]): change for change in changes} for changes in changes_by_run]
        for key, (container, before, _) in collections.ChainMap(*runs).items():
            self._refill(container, [run[key][2] if key in run else before for run in runs])

    def _refill(self, container: Any, items_by_run: list[list[Any]]) -> None:
        if len({len(items) for items in items_by_run}) > 1:
            raise Unjoinable
        columns = [list(column) for column in zip(*items_by_run, strict=True)]
        if isinstance(container, dict | type | set):
            keys = columns if isinstance(container, set) else columns[::2]
            if any(key is not column[0] and key != column[0] for column in keys for key in column):
                raise Unjoinable
        Snapshot.refill(container, [self.join(column) for column in columns])

    def _join_distinct(self, by_run: list[Any]) -> Any:
        first = by_run[0]
        if all(isinstance(thing, torch.Tensor) for thing in by_run):
            tensor = self._session.join_tensors(by_run)
            return Unjoinable if tensor is None else tensor
        if all(isinstance(thing, tuple) for thing in by_run):
            kinds = {tuple if type(thing) is torch.Size else type(thing) for thing in by_run}
            if len(kinds) > 1 or len(set(map(len, by_run))) > 1:
                return Unjoinable
            items = [self.join(list(column)) for column in zip(*by_run, strict=True)]
            return getattr(type(first), "_make", type(first))(items)
        if any(thing.__class__ is not first.__class__ for thing in by_run):
            return Unjoinable
        if isinstance(first, _VALUES):
            return first if all(thing == first for thing in by_run) else Unjoinable
        if first.__class__ in (int, float):
            return self._session.join_numbers(by_run)
        if isinstance(first, np.ndarray | np.generic):
            same = all(a.dtype == first.dtype and np.array_equal(a, first) for a in by_run)
            return first if same else Unjoinable
        if isinstance(first, slice):
            return slice(*self.join([(s.start, s.stop, s.step) for s in by_run]))
        return self._join_objects(by_run)

    def _join_objects(self, by_run: list[Any]) -> Any:
        first = by_run[0]
        is_container = isinstance(first, list | dict | set | collections.deque)
        has_attributes = hasattr(first, "__dict__") and not hasattr(first, "__slots__")
        # A copy of an older object would miss the later changes to that object.
        if any(map(self._before.reaches, by_run)) or callable(first):
            return Unjoinable
        if not is_container and not has_attributes:
            return Unjoinable
        joined = copy.copy(first)
        if joined is first:
            return Unjoinable
        if is_container:
            self._refill(joined, [Snapshot.items_of(thing) for thing in by_run])
        if has_attributes:
            self._refill(vars(joined), [Snapshot.items_of(vars(thing)) for thing in by_run])
        return joined
