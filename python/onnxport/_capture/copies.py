"""Lists, dicts and objects that are apart here, but may be one in the model."""

import operator
from collections.abc import Callable
from typing import Any

from onnxport import _native


class Copies:
    """A change to one would have to reach the others, so none may change."""

    def __init__(self, place: Callable[[], tuple[str, int]]) -> None:
        self._place = place
        self._watched: dict[int, tuple[Any, list[Any], tuple[str, int]]] = {}
        self._refusal: Exception | None = None

    def __contains__(self, thing: Any) -> bool:
        return id(thing) in self._watched

    def watch(self, thing: Any) -> None:
        if thing not in self:
            self._watched[id(thing)] = thing, _contents(thing), self._place()

    def check(self) -> None:
        """Call before changes are undone."""
        for thing, before, (path, line) in self._watched.values():
            now = _contents(thing)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                self._refusal = self._refusal or _native.error(
                    "uncertain-alias",
                    f"a {type(thing).__name__} that may be held in several places here"
                    " is changed later",
                    "make a new one instead of changing it",
                    path=path,
                    line=line,
                )
        if self._refusal:  # also if the model caught it the first time
            raise self._refusal


def _contents(thing: Any) -> list[Any]:
    items_of = _native.Snapshot.items_of
    return [*items_of(thing), *items_of(getattr(thing, "__dict__", {}))]
