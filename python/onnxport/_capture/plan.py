"""Which functions are rewritten, and which of their statements are regions.

Only code in which a size escaped or a condition forked is touched. Each change needs a new attempt.
"""

import ast
import gc
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType
from typing import Any

from onnxport._capture import context
from onnxport._capture.frames import is_plumbing
from onnxport._capture.liveness import LOOPS
from onnxport._capture.rewrite import rewritten
from onnxport._capture.sites import LoopSite, Site, Step
from onnxport._capture.syntax import Function, find_function, nested_codes, path_to_statement

_MOST_FRESH_FUNCTIONS = 2
_DEEPEST_RECURSION = 16
# A loop with a fixed count becomes a Loop if it has more passes than this, and may end early ...
_MOST_GUARDED_PASSES = 8
# ... or than this, and runs the same weights in each.
_MOST_REPEATED_PASSES = 32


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
        self._loops: dict[ast.stmt, LoopSite | None] = {}  # None once it was given up
        self._comprehensions: dict[Any, LoopSite] = {}
        self._given_up: set[ast.stmt] = set()
        self.obstacle = ""  # the change that would have let the last size stay symbolic
        self._changed: list[Site] = []
        self._requests: list[tuple[_Unit, FrameType]] = []

    def prepare_escape(self, frames: list[FrameType]) -> bool:
        """Whether to start again, to keep the size symbolic."""
        inner = next((frame for frame in frames if not is_plumbing(frame)), None)
        if inner is None:
            return False
        path = self._path_in(inner, frames)
        is_header = path and isinstance(_statement(path), ast.For)
        restart = bool(is_header) and self._add_loop(path, _MOST_GUARDED_PASSES)
        name = inner.f_code.co_name
        if not self._unit(inner, frames):
            self.obstacle = f"define `{name}` in a file or a notebook cell, so that it has a source"
        elif is_header and inner.f_code.co_flags & inspect.CO_GENERATOR:
            self.obstacle = f"make `{name}` return a list instead of yielding"
        else:
            self.obstacle = ""
        return self._request(inner, frames) or restart

    def prepare_rewrite(self, frames: list[FrameType]) -> bool:
        """Whether to start again, with the innermost function rewritten."""
        return self._request(frames[0], frames)

    def prepare_fork(self, frames: list[FrameType], running: list[Any]) -> bool:
        """Whether to start again, with the smallest region that can take this fork."""
        inner = next((frame for frame in frames if not is_plumbing(frame)), None)
        if inner and sum(frame.f_code is inner.f_code for frame in frames) > _DEEPEST_RECURSION:
            message = f"`{inner.f_code.co_name}` calls itself to a depth that the inputs decide"
            advice = f"write it as a `while` loop, or keep the depth below {_DEEPEST_RECURSION}"
            context.session().refuse("recursion", message, advice)
        restart = inner is not None and self._request(inner, frames)
        for frame in frames:
            own_loops = [loop.site.loop for loop in running if loop.scope.frame is frame]
            path = self._path_in(frame, frames)
            for depth in range(len(path), 0, -1):
                _, block, place = path[depth - 1]
                statement = block[place]
                in_body = depth < len(path) and path[depth][1] is getattr(statement, "body", None)
                in_test = depth == len(path) and isinstance(statement, ast.While)
                if statement in own_loops:
                    return restart
                is_repeated = isinstance(statement, LOOPS) and (in_body or in_test)
                if is_repeated and self._add_loop(path[:depth], _MOST_GUARDED_PASSES):
                    self._request(frame, frames)
                    return True
                if statement not in self._given_up and statement not in self._sites:
                    restart |= self._set(statement, Site(path[:depth]))
                sites = [self._sites.get(earlier) for earlier in block[: place + 1]]
                if any(site and site.last >= place for site in sites):
                    return self._request(frame, frames) or restart
            if own_loops:
                return restart
        return restart

    def prepare_reuse(self, frames: list[FrameType]) -> bool:
        """Whether to start again, with the loops around here able to become a Loop."""
        restart = False
        for frame in frames:
            path = self._path_in(frame, frames)
            for depth in range(1, len(path)):
                is_loop = isinstance(_statement(path[:depth]), LOOPS)
                if is_loop and self._add_loop(path[:depth], _MOST_REPEATED_PASSES):
                    self._request(frame, frames)
                    restart = True
        return restart

    def comprehension_site(self, comprehension: Any) -> LoopSite:
        """A comprehension is a loop that assigns no variable."""
        key = getattr(comprehension, "__code__", comprehension)
        if key not in self._comprehensions:
            function: Any = ast.parse("def _():\n for _ in _: pass").body[0]
            self._comprehensions[key] = LoopSite([(function, function.body, 0)], 0)
        return self._comprehensions[key]

    def give_up_loop(self, site: LoopSite) -> None:
        """After the runs of one of its passes could not be joined."""
        self._changed.append(site)
        self._loops[site.loop] = None
        site.is_given_up = True

    def widen(self, site: Site, variable: str | None) -> None:
        """After the runs of `site` could not be joined, perhaps because of one variable."""
        self._changed.append(site)
        self._set(site.statements[0], site.through_next_use(variable) if variable else None)

    def apply(self) -> bool:
        """Whether any code changed. Only a finished frame tells which function it ran."""
        stale = [u for u in self._swapped() if any(_is_inside(s, u.node) for s in self._changed)]
        for unit, frame in self._requests:
            function = next(f for f in gc.get_referents(frame) if isinstance(f, FunctionType))
            unit.functions.append(function)
            unit.fresh_functions += self._is_new(function)
            stale.append(unit)
        for unit in stale:
            code = rewritten(unit.code, unit.node, self._sites, self._loops)
            for inner in nested_codes(code):
                self._units[id(inner)] = inner, unit
                self._rewritten.add(id(inner))
            for function in unit.functions:
                function.__code__ = code
        self._changed, self._requests = [], []
        return bool(stale)

    def undo(self) -> None:
        for unit in self._swapped():
            for function in unit.functions:
                function.__code__ = unit.code

    def _swapped(self) -> list[_Unit]:
        return list({id(u): u for _, u in self._units.values() if u and u.functions}.values())

    def _path_in(self, frame: FrameType, frames: list[FrameType]) -> list[Step]:
        """Empty unless the frame runs statements that can be rewritten."""
        if is_plumbing(frame) or "<" in frame.f_code.co_name or not self._unit(frame, frames):
            return []
        return path_to_statement(frame)

    def _add_loop(self, path: list[Step], most_unrolled: int) -> bool:
        if _statement(path) in self._loops:
            return False
        site = LoopSite(path, most_unrolled)
        self._loops[site.loop] = site if site.can_repeat() else None
        self._changed.append(site)
        return site.can_repeat()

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


def _statement(path: list[Step]) -> ast.stmt:
    _, block, place = path[-1]
    return block[place]


def _is_inside(site: Site, function: Function) -> bool:
    return any(node is site.function for node in ast.walk(function))
