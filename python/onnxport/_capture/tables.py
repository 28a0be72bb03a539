"""Dicts and sets asked about sizes. A hash would fix the size, so these compare instead."""

from collections import OrderedDict, defaultdict
from collections.abc import KeysView
from typing import Any

from onnxport._capture import context
from onnxport._capture.builtins import has_sizes


class _SizeKey:
    """Stands in a dict for a key that has sizes."""

    def __init__(self, key: Any) -> None:
        self.key = key


class Table:
    """Has the methods of a dict that take a key."""

    def __init__(self, items: dict[Any, Any]) -> None:
        self._items = items

    @staticmethod
    def fits(container: Any) -> bool:
        return type(container) in (dict, OrderedDict, defaultdict)

    def _slot(self, key: Any, storing: bool = False) -> Any:
        hooks = context.recording()
        if hooks is None or not has_sizes(key):
            return key
        # Sizes stored in this call are the likeliest to match, and need no fork if they do.
        for slot in sorted(self._items, key=lambda slot: type(slot) is not _SizeKey):
            if (slot.key if type(slot) is _SizeKey else slot) == key:
                return slot
        slot = _SizeKey(key)
        if storing:
            hooks.after_attempt.callback(self._items.pop, slot, None)
        return slot

    def __contains__(self, key: Any) -> bool:
        return self._slot(key) in self._items

    def __getitem__(self, key: Any) -> Any:
        return self._items[self._slot(key, storing=type(self._items) is defaultdict)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._items[self._slot(key, storing=True)] = value

    def __delitem__(self, key: Any) -> None:
        del self._items[self._slot(key)]

    def get(self, key: Any, *default: Any, **named: Any) -> Any:
        return self._items.get(self._slot(key), *default, **named)

    def pop(self, key: Any, *default: Any, **named: Any) -> Any:
        return self._items.pop(self._slot(key), *default, **named)

    def setdefault(self, key: Any, *default: Any, **named: Any) -> Any:
        return self._items.setdefault(self._slot(key, storing=True), *default, **named)


class Members:
    """The right side of `in`."""

    def __init__(self, members: Any) -> None:
        self._members = members

    @staticmethod
    def fits(container: Any) -> bool:
        return isinstance(container, set | frozenset | range | KeysView)

    def __contains__(self, item: Any) -> bool:
        members = self._members
        if not has_sizes(item):
            return item in members
        if isinstance(members, range) and members:
            low, high = sorted((members[0], members[-1]))
            return bool(low <= item <= high and (item - low) % members.step == 0)
        return any((m.key if type(m) is _SizeKey else m) == item for m in members)
