"""Rewrites one function so that sizes stay symbolic in it, and its branches can be repeated."""

import ast
import copy
from collections.abc import Mapping
from types import CodeType
from typing import Any

from onnxport._capture.sites import RESULT, Site
from onnxport._capture.syntax import Function, compile_like

# A constant that is replaced by the `runtime` module, so that no name is added to the user's.
_RUNTIME = "<onnxport>"
_ORDER_BLIND = {"sorted", "len", "max", "min", "sum"}


def rewritten(code: CodeType, function: Function, sites: Mapping[ast.stmt, Site]) -> CodeType:
    from onnxport._capture import runtime

    rewriter = _Rewriter(sites)
    tree = rewriter.visit(function)
    return _with_constants(compile_like(code, tree), {_RUNTIME: runtime, **rewriter.constants})


def _with_constants(code: CodeType, objects: dict[str, Any]) -> CodeType:
    def replaced(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_constants(constant, objects)
        return objects.get(constant, constant) if isinstance(constant, str) else constant

    return code.replace(co_consts=tuple(map(replaced, code.co_consts)))


def _runtime(name: str, *args: ast.expr) -> ast.expr:
    call = ast.Call(ast.Attribute(ast.Constant(_RUNTIME), name, ast.Load()), list(args), [])
    return ast.copy_location(call, args[0])


def _called(node: ast.expr, names: set[str]) -> ast.expr | None:
    """The first argument, if `node` calls one of the names."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names and node.args:
        return node.args[0]
    return None


class _Rewriter:
    """Builds a new tree, because the original stays in use."""

    def __init__(self, sites: Mapping[ast.stmt, Site]) -> None:
        self._sites = sites
        self._unordered_sets: set[ast.expr] = set()
        self.constants: dict[str, Any] = {}

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            is_block = node and isinstance(node[0], ast.stmt)
            return self._block(node, 0, len(node)) if is_block else [*map(self.visit, node)]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Call) and (inner := _called(node, _ORDER_BLIND)):
            self._unordered_sets.add(_called(inner, {"list", "tuple"}) or inner)
        new = copy.copy(node)
        for name, field in ast.iter_fields(node):
            if name not in ("annotation", "returns"):
                setattr(new, name, self.visit(field))
        match new:
            case ast.Call():
                hook = "unordered" if node in self._unordered_sets else "callee"
                new.func = _runtime(hook, new.func)
            case ast.Subscript() if not isinstance(new.slice, ast.Slice):
                new.value = _runtime("table", new.value)
            case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                new.comparators = [_runtime("members", new.comparators[0])]
        return new

    def _block(self, block: list[ast.stmt], begin: int, end: int) -> list[ast.stmt]:
        out: list[ast.stmt] = []
        while begin < end:
            site = self._sites.get(block[begin])
            if site is None or site.last >= end:  # the site around it takes its forks
                out.append(self.visit(block[begin]))
                begin += 1
            else:
                body = [self.visit(block[begin]), *self._block(block, begin + 1, site.last + 1)]
                out += self._region(site, body)
                begin = site.last + 1
        return out

    def _region(self, site: Site, body: list[ast.stmt]) -> list[ast.stmt]:
        key, run = f"<site {len(self.constants)}>", f"_onnxport_run{len(self.constants)}"
        self.constants[key] = site
        loads = "".join(
            f"\n        {name} = {run}.values.get({name!r})"
            f"\n        if {name!r} not in {run}.values: del {name}"
            for name in site.stored
        )
        scaffold = ast.parse(
            f"for {run} in {_RUNTIME!r}.region({key!r}):"
            f"\n    if {run}.values is not None:{loads or ' pass'}"
            f"\n    if {run}.pending:"
            f"\n        with {run}: pass"
            f"\n{f'return {RESULT}' if site.returns else ''}"
        ).body
        for node in (n for statement in scaffold for n in ast.walk(statement)):
            ast.copy_location(node, site.statements[0])
        if isinstance(last := body[-1], ast.Return):
            store = ast.Assign([ast.Name(RESULT, ast.Store())], last.value or ast.Constant(None))
            body[-1] = ast.copy_location(store, last)
        loop: Any = scaffold[0]
        loop.body[-1].body[0].body = body
        return scaffold
