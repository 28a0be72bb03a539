"""Statements that can be repeated, and the variables that they hand on."""

import ast
import functools
from collections.abc import Iterator

from onnxport._capture.liveness import (
    LOOPS,
    SCOPES,
    is_read,
    is_read_in_a_pass,
    leaves,
    loaded_in,
    own_nodes,
    stored_in,
    swallows,
)

RESULT = "_onnxport_result"  # holds what a `return` returns
_HARMLESS_CALLS = {"abs", "dim", "int", "len", "max", "min", "numel", "size"}

Step = tuple[ast.AST, list[ast.stmt], int]  # a statement: its parent, its block, its place there


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for _, field in ast.iter_fields(node):
        if isinstance(field, list) and field and isinstance(field[0], ast.stmt):
            yield field
    for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield part.body


class Site:
    """`path` leads from a function to the first statement."""

    def __init__(self, path: list[Step], last: int | None = None) -> None:
        self.path = path
        self.function = path[0][0]
        _, self.block, self.first = path[-1]
        self.last = self.first if last is None else last
        self.statements = self.block[self.first : self.last + 1]
        self.returns = isinstance(self.statements[-1], ast.Return)

    def can_repeat(self) -> bool:
        """A handler around it would catch what the other side of a branch raises."""
        handled = any(swallows(parent, block) for parent, block, _ in self.path)
        inner = self.statements[:-1] if self.returns else self.statements
        return not handled and not self._is_in_generator() and not any(map(leaves, inner))

    def through_next_use(self, name: str) -> "Site | None":
        for place in range(self.last + 1, len(self.block)):
            if name in loaded_in(self.block[place]):
                return Site(self.path, place)
        return None

    @functools.cached_property
    def loaded(self) -> set[str]:
        return set().union(*map(loaded_in, self.statements))

    @functools.cached_property
    def stored(self) -> list[str]:
        names = set().union(*map(stored_in, self.statements))
        return sorted(names | {RESULT} if self.returns else names)

    @functools.cached_property
    def globals(self) -> set[str]:
        return self._declared(ast.Global)

    @functools.cached_property
    def live(self) -> list[str]:
        """The stored variables that later code may read."""
        inner = [n for n in ast.walk(self.function) if n is not self.function]
        closures = [n for n in inner if isinstance(n, (*SCOPES, ast.GeneratorExp))]
        shared = {RESULT, *self._visible_elsewhere}.union(*map(_free_names, closures))
        return [n for n in self.stored if self._is_exposed or n in shared or self._is_read_later(n)]

    @functools.cached_property
    def watched(self) -> set[str]:
        """The variables whose every read is in the rewritten code."""
        return set() if self._is_exposed else {*self.live} - self._visible_elsewhere

    @functools.cached_property
    def _is_exposed(self) -> bool:
        """Whether code from here on may look at all variables at once."""
        readers = {"locals", "vars", "eval"} & loaded_in(self.function)
        return any(name in self.loaded or self._is_read_later(name) for name in readers)

    @functools.cached_property
    def _visible_elsewhere(self) -> set[str]:
        return self.globals | self._declared(ast.Nonlocal)

    def _is_in_generator(self) -> bool:
        nodes = (n for statement in self.path[0][1] for n in own_nodes(statement))
        return any(isinstance(n, ast.Yield | ast.YieldFrom | ast.Await) for n in nodes)

    def _declared(self, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
        nodes = [n for statement in self.path[0][1] for n in own_nodes(statement)]
        return {name for n in nodes if isinstance(n, kind) for name in n.names}

    def _is_read_later(self, name: str) -> bool:
        if isinstance(self.statements[-1], ast.Return):
            return False
        # A `break` in the `else` of a loop belongs to the loop around it.
        may_have_jumped = any(map(_leaves_by_else, self.statements))
        for parent, block, place in reversed([*self.path[:-1], (*self.path[-1][:2], self.last)]):
            rest = block[place + 1 :]
            verdict = is_read(name, rest)
            if verdict or (verdict is False and not may_have_jumped):
                return verdict
            may_have_jumped |= any(map(leaves, rest))
            if isinstance(parent, LOOPS):
                if is_read_in_a_pass(name, parent) or is_read(name, parent.orelse):
                    return True
                may_have_jumped &= block is not parent.body
                may_have_jumped |= _leaves_by_else(parent)
            if isinstance(parent, ast.Try) and name in loaded_in(parent):
                return True
        return False


def _leaves_by_else(statement: ast.AST) -> bool:
    return isinstance(statement, LOOPS) and any(map(leaves, statement.orelse))


def _free_names(closure: ast.AST) -> set[str]:
    nodes = list(ast.walk(closure))
    targets = [n.target for n in nodes if isinstance(n, ast.comprehension)]
    is_flat = not any(isinstance(n, (*SCOPES, ast.ListComp, ast.GeneratorExp)) for n in nodes[1:])
    own = {n.arg for n in nodes if isinstance(n, ast.arg)}.union(*map(stored_in, targets))
    header: list[ast.AST] = (
        [closure.args] if isinstance(closure, ast.FunctionDef | ast.Lambda) else []
    )
    header += [closure.generators[0].iter] if isinstance(closure, ast.GeneratorExp) else []
    return (loaded_in(closure) - (own if is_flat else set())).union(*map(loaded_in, header))


class LoopSite(Site):
    """A loop whose passes are regions, and which may become a Loop."""

    def __init__(self, path: list[Step], most_unrolled: int) -> None:
        super().__init__(path)
        loop = self.statements[0]
        assert isinstance(loop, LOOPS)
        self.loop = loop
        self.returns = any(isinstance(n, ast.Return) for s in loop.body for n in own_nodes(s))
        self.most_unrolled = most_unrolled  # passes of a loop with a fixed count
        self.may_roll = True
        self.is_given_up = False
        self.peeled = 0  # passes that run before the Loop, since they change what it carries

    def can_repeat(self) -> bool:
        # The test of such a loop moves into its body, where ending it would skip the `else`.
        binds = any(
            isinstance(n, ast.NamedExpr) for n in ast.walk(getattr(self.loop, "test", ast.Pass()))
        )
        return not self._is_in_generator() and not (binds and self.loop.orelse)

    @property
    def is_always_true(self) -> bool:
        test = getattr(self.loop, "test", None)
        return isinstance(test, ast.Constant) and bool(test.value)

    @property
    def has_harmless_test(self) -> bool:
        """Whether the test of a `while` may be evaluated once more."""
        if not isinstance(self.loop, ast.While):
            return False
        called = [n.func for n in ast.walk(self.loop.test) if isinstance(n, ast.Call)]
        return all(getattr(f, "attr", getattr(f, "id", "")) in _HARMLESS_CALLS for f in called)

    def _is_read_later(self, name: str) -> bool:
        in_loop = is_read_in_a_pass(name, self.loop) or is_read(name, self.loop.orelse)
        return in_loop or super()._is_read_later(name)
