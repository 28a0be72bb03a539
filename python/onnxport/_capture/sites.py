"""Runs of statements that can be repeated, and the variables that they hand on."""

import ast
import functools
from collections.abc import Iterator

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)

RESULT = "_onnxport_result"  # holds what a final `return` returns


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for _, field in ast.iter_fields(node):
        if isinstance(field, list) and field and isinstance(field[0], ast.stmt):
            yield field
    for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield part.body


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those that run in the same function."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def _leaves(node: ast.AST, in_loop: bool = False) -> bool:
    """Whether control can leave by another way than the end or an exception."""
    if isinstance(node, ast.Break | ast.Continue):
        return not in_loop
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Await):
        return True
    body = node.body if isinstance(node, _LOOPS) else []
    children = () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return any(_leaves(child, in_loop or child in body) for child in children)


def swallows(parent: ast.AST, block: list[ast.stmt]) -> bool:
    """Whether `parent` may go on after an exception in `block`."""
    if isinstance(parent, ast.With):
        return any("suppress" in ast.unparse(item) for item in parent.items)
    if not isinstance(parent, ast.Try) or block is not parent.body:
        return False
    return any(not isinstance(handler.body[-1], ast.Raise) for handler in parent.handlers)


def loaded_in(node: ast.AST) -> set[str]:
    updated = {n.target for n in ast.walk(node) if isinstance(n, ast.AugAssign)}
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    return {n.id for n in names if not isinstance(n.ctx, ast.Store) or n in updated}


def _stored_in(node: ast.AST) -> set[str]:
    nodes = list(_own_nodes(node))
    targets = [n.target for n in nodes if isinstance(n, ast.comprehension)]
    private = {name for target in targets for name in ast.walk(target)}
    stored = set()
    for n in nodes:
        if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load) and n not in private:
            stored.add(n.id)
        elif isinstance(n, ast.alias):
            stored.add(n.asname or n.name.partition(".")[0])
        elif isinstance(name := getattr(n, "name", None), str):
            stored.add(name)
    return stored


def _is_read(name: str, statements: list[ast.stmt]) -> bool | None:
    """Whether the statements read the value that `name` has before them; None if they keep it."""
    for statement in statements:
        if name in loaded_in(statement):
            return True
        if isinstance(statement, ast.Assign) and name in _stored_in(statement):
            return False
    return None


Step = tuple[ast.AST, list[ast.stmt], int]  # a statement: its parent, its block, its place there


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
        is_generator = any(
            isinstance(n, ast.Yield | ast.YieldFrom | ast.Await)
            for _, block, _ in self.path[:1]
            for statement in block
            for n in _own_nodes(statement)
        )
        return not handled and not is_generator and not any(map(_leaves, inner))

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
        names = set().union(*map(_stored_in, self.statements))
        return sorted(names | {RESULT} if self.returns else names)

    @functools.cached_property
    def globals(self) -> set[str]:
        return self._declared(ast.Global)

    @functools.cached_property
    def live(self) -> list[str]:
        """The stored variables that later code may read."""
        inner = [n for n in ast.walk(self.function) if n is not self.function]
        closures = [n for n in inner if isinstance(n, (*_SCOPES, ast.GeneratorExp))]
        shared = {RESULT, *self.globals, *self._declared(ast.Nonlocal)}.union(
            *map(loaded_in, closures)
        )
        return [name for name in self.stored if name in shared or self._is_read_later(name)]

    def _declared(self, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
        nodes = [n for statement in self.path[0][1] for n in _own_nodes(statement)]
        return {name for n in nodes if isinstance(n, kind) for name in n.names}

    def _is_read_later(self, name: str) -> bool:
        if "locals" in loaded_in(self.function):
            return True
        if self.returns:
            return False
        for parent, block, place in reversed([*self.path[:-1], (*self.path[-1][:2], self.last)]):
            rest = block[place + 1 :]
            verdict = _is_read(name, rest)
            if verdict or (verdict is False and not any(map(_leaves, rest[:-1]))):
                return verdict
            if isinstance(parent, _LOOPS):
                test = parent.test if isinstance(parent, ast.While) else ast.Pass()
                if _is_read(name, parent.body) or _is_read(name, parent.orelse):
                    return True
                if name in loaded_in(test):
                    return True
            if isinstance(parent, ast.Try) and _is_read(name, parent.finalbody):
                return True
        return False
