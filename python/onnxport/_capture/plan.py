"""Which functions are rewritten, and which of their statements are regions.

Only code in which a size escaped or a condition forked is touched. Each change needs a new attempt.
"""

import ast
import gc
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType

from onnxport._capture.rewrite import rewritten
from onnxport._capture.sites import Site, loaded_in
from onnxport._capture.syntax import Function, find_function, nested_codes, path_to_statement

# Every call passes through these, so a region there would be everywhere.
_PLUMBING = {"torch._ops", "torch.nn.modules.module", "torch.overrides", "torch.utils._contextlib"}
_REPORTERS = re.compile(
    r"p?print|log|debug|info|warn(ing)?(_once)?|error|exception|critical|_assert|_check\w*|\w*able_check"
)
_MOST_FRESH_FUNCTIONS = 2


@dataclass
class _Unit:
    """A function whose code is swapped, along with all that is nested in it."""

    code: CodeType
    node: Function
    functions: list[FunctionType] = field(default_factory=list)
    fresh_functions: int = 0


def _is_plumbing(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    package = module.partition(".")[0]
    return module in _PLUMBING or package == "onnxport" or package in sys.stdlib_module_names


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
        inner = next((frame for frame in frames if not _is_plumbing(frame)), None)
        return inner is not None and self._request(inner, frames)

    def prepare_fork(self, frames: list[FrameType]) -> bool:
        """Whether to start again, with the smallest region that can take this fork."""
        restart = self.prepare_escape(frames)
        for frame in frames:
            if _is_plumbing(frame) or "<" in frame.f_code.co_name or not self._unit(frame, frames):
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

    def is_reporting(self, frames: list[FrameType]) -> bool:
        """Whether the text that is being made only goes to a log or into an exception."""
        inner = next((frame for frame in frames if not _is_plumbing(frame)), None)
        if inner is None or not (path := path_to_statement(inner)):
            return False
        _, block, place = path[-1]
        match block[place]:
            case ast.Assign(targets=[ast.Name(id=name)]):
                uses = [s for s in ast.walk(path[0][0]) if _is_simple(s) and name in loaded_in(s)]
                reads = [n for n in ast.walk(path[0][0]) if getattr(n, "id", None) == name]
                return len(reads) == len(uses) + 1 and all(map(_reports, uses))
        return _reports(block[place])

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
                self._units[id(code)] = code, node and _Unit(code, node)
            unit = self._units[id(code)][1]
            if unit and unit.fresh_functions < _MOST_FRESH_FUNCTIONS + (
                id(code) in self._rewritten
            ):
                return unit, outer
        return None


def _is_inside(site: Site, function: Function) -> bool:
    return any(node is site.function for node in ast.walk(function))


def _is_simple(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt) and not hasattr(node, "body")


def _reports(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(id=name) | ast.Attribute(attr=name))):
            return _REPORTERS.fullmatch(name) is not None
    return isinstance(statement, ast.Raise | ast.Assert)
