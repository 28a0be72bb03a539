"""Which functions are rewritten, and which of their statements are regions.

Only code in which a size escaped or a condition forked is touched. Each change needs a new attempt.
"""

import ast
import gc
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType

from onnxport._capture.frames import is_plumbing
from onnxport._capture.rewrite import rewritten
from onnxport._capture.sites import Site
from onnxport._capture.syntax import Function, find_function, nested_codes, path_to_statement

_MOST_FRESH_FUNCTIONS = 2


@dataclass
class _Unit:
    """A function whose code is swapped, along with all that is nested in it."""

    code: CodeType
    node: Function
    functions: list[FunctionType] = field(default_factory=list)
    fresh_functions: int = 0


class Plan:
    def __init__(self, is_new: Callable[[object], bool]) -> None:
        self._is_new = is_new
        self._units: dict[int, tuple[CodeType, _Unit | None]] = {}  # by the id of any code
        self._rewritten: set[int] = set()
        self._sites: dict[ast.stmt, Site] = {}
        self._given_up: set[ast.stmt] = set()
        self._changed: list[Site] = []
        self._requests: list[tuple[_Unit, FrameType]] = []

    def prepare_escape(self, frames: list[FrameType]) -> bool:
        """Whether to start again, to keep the size symbolic."""
        inner = next((frame for frame in frames if not is_plumbing(frame)), None)
        return inner is not None and self._request(inner, frames)

    def prepare_fork(self, frames: list[FrameType]) -> bool:
        """Whether to start again, with the smallest region that can take this fork."""
        restart = self.prepare_escape(frames)
        for frame in frames:
            if is_plumbing(frame) or "<" in frame.f_code.co_name or not self._unit(frame, frames):
                continue
            path = path_to_statement(frame)
            for depth in range(len(path), 0, -1):
                _, block, place = path[depth - 1]
                if block[place] not in self._given_up and block[place] not in self._sites:
                    restart |= self._set(block[place], Site(path[:depth]))
                sites = [self._sites.get(statement) for statement in block[: place + 1]]
                if any(site and site.last >= place for site in sites):
                    return self._request(frame, frames) or restart
        return restart

    def widen(self, site: Site, variable: str | None) -> None:
        """After the runs of `site` could not be joined, perhaps because of one variable."""
        self._changed.append(site)
        self._set(site.statements[0], site.through_next_use(variable) if variable else None)

    def apply(self) -> None:
        """Call between attempts: only a finished frame tells which function it ran."""
        stale = [u for u in self._swapped() if any(_is_inside(s, u.node) for s in self._changed)]
        for unit, frame in self._requests:
            function = next(f for f in gc.get_referents(frame) if isinstance(f, FunctionType))
            unit.functions.append(function)
            unit.fresh_functions += self._is_new(function)
            stale.append(unit)
        for unit in stale:
            code = rewritten(unit.code, unit.node, self._sites)
            for inner in nested_codes(code):
                self._units[id(inner)] = inner, unit
                self._rewritten.add(id(inner))
            for function in unit.functions:
                function.__code__ = code
        self._changed, self._requests = [], []

    def undo(self) -> None:
        for unit in self._swapped():
            for function in unit.functions:
                function.__code__ = unit.code

    def _swapped(self) -> list[_Unit]:
        return list({id(u): u for _, u in self._units.values() if u and u.functions}.values())

    def _set(self, first: ast.stmt, site: Site | None) -> bool:
        if site is None or not site.can_repeat():
            self._sites.pop(first, None)
            self._given_up.add(first)
            return False
        self._sites[first] = site
        self._changed.append(site)
        return True

    def _request(self, frame: FrameType, frames: list[FrameType]) -> bool:
        found = None if id(frame.f_code) in self._rewritten else self._unit(frame, frames)
        if found and found not in self._requests:
            self._requests.append(found)
        return found is not None

    def _unit(self, frame: FrameType, frames: list[FrameType]) -> tuple[_Unit, FrameType] | None:
        """The outermost running function that holds the frame's code and can be rewritten.

        A nested function is made anew by each call of the one around it, so it must change there.
        """
        for outer in reversed(frames):
            code = outer.f_code
            if code.co_filename != frame.f_code.co_filename:
                continue
            if not any(inner is frame.f_code for inner in nested_codes(code)):
                continue
            if id(code) not in self._units:
                node = find_function(outer)
                self._units[id(code)] = code, _Unit(code, node) if node else None
            unit = self._units[id(code)][1]
            if unit and unit.fresh_functions < _MOST_FRESH_FUNCTIONS + (
                id(code) in self._rewritten
            ):
                return unit, outer
        return None


def _is_inside(site: Site, function: Function) -> bool:
    return any(node is site.function for node in ast.walk(function))
