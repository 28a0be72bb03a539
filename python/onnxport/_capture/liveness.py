"""Which variables statements read and write."""

import ast
from collections.abc import Iterator

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
LOOPS = (ast.For, ast.While)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those that run in the same function."""
    yield node
    if not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def leaves(node: ast.AST, in_loop: bool = False) -> bool:
    """Whether control can leave by another way than the end or an exception."""
    if isinstance(node, ast.Break | ast.Continue):
        return not in_loop
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom | ast.Await):
        return True
    body = node.body if isinstance(node, LOOPS) else []
    children = () if isinstance(node, SCOPES) else ast.iter_child_nodes(node)
    return any(leaves(child, in_loop or child in body) for child in children)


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


def stored_in(node: ast.AST) -> set[str]:
    nodes = list(own_nodes(node))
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


def is_read(name: str, statements: list[ast.stmt]) -> bool | None:
    """True if they may read the value that `name` has before them, False if they surely replace
    it first, and None otherwise."""
    may_have_left = False
    for statement in statements:
        verdict = _is_read_by(name, statement)
        if verdict is not None:
            return verdict or (None if may_have_left else False)
        may_have_left |= any(isinstance(n, ast.Break | ast.Continue) for n in ast.walk(statement))
    return None


def is_read_in_a_pass(name: str, loop: ast.For | ast.While) -> bool:
    if isinstance(loop, ast.While):
        return name in loaded_in(loop.test) or bool(is_read(name, loop.body))
    if name in loaded_in(loop.target):
        return True
    return name not in stored_in(loop.target) and bool(is_read(name, loop.body))


def _is_read_by(name: str, statement: ast.stmt) -> bool | None:
    match statement:
        case ast.If(test, body, orelse):
            sides = is_read(name, body), is_read(name, orelse)
            if name in loaded_in(test) or any(sides):
                return True
            return False if sides == (False, False) else None
        case ast.For() | ast.While():
            in_header = isinstance(statement, ast.For) and name in loaded_in(statement.iter)
            in_body = is_read_in_a_pass(name, statement) or is_read(name, statement.orelse)
            return in_header or in_body or None
        case ast.With(items, body) if not swallows(statement, body):
            return any(name in loaded_in(item) for item in items) or is_read(name, body)
    if name in loaded_in(statement):
        return True
    replaces = isinstance(statement, ast.Assign | ast.FunctionDef) or (
        isinstance(statement, ast.AnnAssign) and statement.value is not None
    )
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement]
    return False if replaces and any(name in stored_in(target) for target in targets) else None
