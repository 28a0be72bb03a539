"""Rewrites one function so that sizes stay symbolic in it, and its branches can be repeated."""

import ast
import copy
from collections.abc import Mapping
from types import CodeType
from typing import Any

from onnxport._capture.liveness import SCOPES, loaded_in
from onnxport._capture.sites import RESULT, LoopSite, Site
from onnxport._capture.syntax import Function, compile_like

# A constant that is replaced by the `runtime` module, so that no name is added to the user's.
_RUNTIME = "<onnxport>"
_ORDER_BLIND = {"sorted", "len", "max", "min", "sum"}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_LAZY = {"chain", "enumerate", "filter", "islice", "iter", "map", "next", "tqdm", "zip"}


Sites = Mapping[ast.stmt, Site]
Loops = Mapping[ast.stmt, LoopSite | None]


def rewritten(code: CodeType, function: Function, sites: Sites, loops: Loops) -> CodeType:
    from onnxport._capture import runtime

    rewriter = _Rewriter(function, sites, loops)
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


def _index(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Tuple):
        return ast.Tuple([*map(_index, node.elts)], ast.Load())
    may_be_list = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.BinOp)
    return _runtime("as_index", node) if may_be_list else node


def _called(node: ast.expr, names: set[str]) -> ast.expr | None:
    """The first argument, if `node` calls one of the names."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names and node.args:
        return node.args[0]
    return None


def _template(text: str, place: ast.AST, **holes: Any) -> list[Any]:
    """The statements of `text`. A hole is a name for an expression, or a statement for a block."""

    class Filler(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            return holes.get(getattr(node.value, "id", "")) or self.generic_visit(node)

        def visit_Name(self, node: ast.Name) -> Any:
            return holes.get(node.id, node)

    tree = ast.parse(text.replace("RUNTIME", repr(_RUNTIME)))
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return Filler().visit(tree).body  # type: ignore[no-any-return]


class _Returns(ast.NodeTransformer):
    """Makes each `return` in the body of a loop leave its passes instead."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Return):
            text = f"{RESULT} = VALUE\nraise RUNTIME.Return"
            return _template(text, node, VALUE=node.value or ast.Constant(None))
        if isinstance(node, ast.Try) and node.handlers:
            text = "try: pass\nexcept RUNTIME.Return: raise"
            node.handlers = _template(text, node)[0].handlers + node.handlers
        return node if isinstance(node, SCOPES) else self.generic_visit(node)


def _read_at_once(node: ast.AST) -> list[ast.expr]:
    """The iterables that `node` takes all items of, before anything else happens."""
    match node:
        case ast.Call(ast.Name(id=name) | ast.Attribute(attr=name)) if name in _LAZY:
            return []
        case ast.Call():
            return node.args
        case ast.Starred() | ast.AugAssign() | ast.Assign(targets=[ast.Tuple() | ast.List()]):
            return [node.value]
        case ast.comprehension():
            return [node.iter]
    return []


def _formula(node: ast.expr, terms: list[ast.expr]) -> str:
    """The sums and products in `node`, over t0, t1 and so on, which stand for `terms`."""
    if isinstance(node, ast.BinOp) and (sign := _SIGNS.get(type(node.op))):
        return f"({_formula(node.left, terms)} {sign} {_formula(node.right, terms)})"
    terms.append(node)
    return f"t{len(terms) - 1}"


def _is_movable(node: ast.AST) -> bool:
    """Whether an expression means the same inside a lambda."""
    binds = any(isinstance(n, ast.NamedExpr | ast.Await | ast.Yield) for n in ast.walk(node))
    return not binds and not {"super", "locals"} & loaded_in(node)


class _Rewriter:
    """Builds a new tree, because the original stays in use."""

    def __init__(self, function: Function, sites: Sites, loops: Loops) -> None:
        self._sites, self._loops = sites, loops
        own = [site for n in ast.walk(function) for site in (sites.get(n), loops.get(n)) if site]  # type: ignore[call-overload]
        self._watched: set[str] = set().union(*(site.watched for site in own))
        self._hooks: dict[ast.expr, str] = {}  # for the calls that need another than `callee`
        self._readers: dict[ast.AST, str] = {}  # of the generators that may not be read to the end
        self._eager = {inner for node in ast.walk(function) for inner in _read_at_once(node)}
        self.constants: dict[str, Any] = {}

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            is_block = node and isinstance(node[0], ast.stmt)
            return self._block(node, 0, len(node)) if is_block else [*map(self.visit, node)]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Slice):
            return ast.Slice(
                self._bound(node.lower), self._bound(node.upper), self.visit(node.step)
            )
        if isinstance(node, ast.Call) and (inner := _called(node, _ORDER_BLIND)):
            self._hooks[_called(inner, {"list", "tuple"}) or inner] = "unordered"
        if isinstance(inner := _called(node, {"any", "all"}), ast.GeneratorExp):
            self._readers[inner] = node.func.id
        new = copy.copy(node)
        for name, field in ast.iter_fields(node):
            if name not in ("annotation", "returns", "pattern"):
                setattr(new, name, self.visit(field))
        match new:
            case ast.Name(ctx=ast.Load()) if new.id in self._watched:
                return _runtime("resolved", new)
            case ast.Call(ast.Name(id="zip"), [ast.Starred(items)]):
                new.func, new.args = _runtime("spreading", new.func), [items]
            case ast.Call():
                hook = self._hooks.get(node, "callee")
                if _called(new, {"map"}) and node not in self._eager:
                    hook = "lazy_in_header" if hook == "in_header" else "lazy"
                new.func = _runtime(hook, new.func)
            case ast.List(ctx=ast.Load()) | ast.Tuple(ctx=ast.Load()):
                spread = [item for item in new.elts if isinstance(item, ast.Starred)]
                for item in spread:
                    item.value = _runtime("spread", item.value)
                return _runtime("opened", new) if spread else new
            case ast.Subscript() if not isinstance(new.slice, ast.Slice):
                new.value = _runtime("table", new.value)
                new.slice = _index(new.slice)
            case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                new.comparators = [_runtime("members", new.comparators[0])]
            case ast.Compare(ops=ops) if any(isinstance(op, ast.Is | ast.IsNot) for op in ops):
                if len(ops) == 1 and not isinstance(new.comparators[0], ast.Constant):
                    same = _runtime("is_same", new.left, new.comparators[0])
                    return same if isinstance(ops[0], ast.Is) else ast.UnaryOp(ast.Not(), same)
            case ast.GeneratorExp() if node not in self._eager:
                pass
            case ast.ListComp() | ast.GeneratorExp() if _is_movable(node):
                return self._comprehension(new, self._readers.get(node))
        return new

    def _bound(self, node: ast.expr | None) -> Any:
        terms: list[ast.expr] = []
        formula = node and _formula(node, terms)
        is_watched = [getattr(term, "id", None) in self._watched for term in terms]
        if node is None or not any(is_watched):
            return self.visit(node)
        names = ", ".join(f"t{place}" for place in range(len(terms)))
        given = [t if lazy else self.visit(t) for t, lazy in zip(terms, is_watched, strict=True)]
        return _runtime(
            "slice_bound", _template(f"lambda {names}: {formula}", node)[0].value, *given
        )

    def _comprehension(self, new: ast.ListComp | ast.GeneratorExp, reader: str | None) -> ast.expr:
        first = new.generators[0]
        if first.is_async:
            return new
        iterable, first.iter = first.iter, ast.Name("_onnxport_items", ast.Load())
        text = f"RUNTIME.collect(lambda _onnxport_items: COMPREHENSION, ITERABLE, {reader})"
        return _template(text, new, COMPREHENSION=new, ITERABLE=iterable)[0].value  # type: ignore[no-any-return]

    def _statement(self, statement: ast.stmt) -> list[ast.stmt]:
        if site := self._loops.get(statement):
            return self._loop(site)
        match statement:
            case ast.AugAssign(target=ast.Name(id=name)) if name in self._watched:
                resolving = _template(f"{name} = RUNTIME.resolved({name})", statement)
                return [*resolving, self.visit(statement)]
        return [self.visit(statement)]

    def _block(self, block: list[ast.stmt], begin: int, end: int) -> list[ast.stmt]:
        out: list[ast.stmt] = []
        while begin < end:
            site = self._sites.get(block[begin])
            if site is None or site.last >= end:  # the site around it takes its forks
                out += self._statement(block[begin])
                begin += 1
            else:
                rest = self._block(block, begin + 1, site.last + 1)
                out += self._region(site, self._statement(block[begin]) + rest)
                begin = site.last + 1
        return out

    def _name(self, site: Site) -> tuple[str, str]:
        """The constant that is replaced by `site`, and a variable for its steps."""
        key = f"<site {len(self.constants)}>"
        self.constants[key] = site
        return repr(key), f"_onnxport_step{len(self.constants)}"

    @staticmethod
    def _steps(site: Site, step: str, steps: str, body: list[ast.stmt]) -> list[ast.stmt]:
        loads = "".join(
            f"\n        {name} = {step}.values.get({name!r})"
            f"\n        if {name!r} not in {step}.values: del {name}"
            for name in site.stored
        )
        text = (
            f"for {step} in {steps}:"
            f"\n    if {step}.values is not None:{loads or ' pass'}"
            f"\n    if {step}.pending:"
            f"\n        with {step}: BODY"
        )
        return _template(text, site.statements[0], BODY=body)

    def _region(self, site: Site, body: list[ast.stmt]) -> list[ast.stmt]:
        key, step = self._name(site)
        after = []
        if site.returns:
            last: Any = body.pop()
            body += _template(f"{RESULT} = VALUE", last, VALUE=last.value or ast.Constant(None))
            after = _template(f"return RUNTIME.resolved({RESULT})", site.statements[0])
        return self._steps(site, step, f"RUNTIME.region({key})", body) + after

    def _loop(self, site: LoopSite) -> list[ast.stmt]:
        key, step = self._name(site)
        node, loop = site.loop, f"{step}_loop"
        body = self.visit(node.body)
        target: Any = ast.Name(f"{step}_item", ast.Store())
        if isinstance(node, ast.For):
            self._hooks |= {n: "in_header" for n in ast.walk(node.iter) if isinstance(n, ast.Call)}
            target, source = self.visit(node.target), self.visit(node.iter)
        else:
            test = self.visit(node.test)
            if not _is_movable(node.test):
                body = _template("if not TEST: break", node, TEST=test) + body
                test = ast.Constant(True)
            source = _template("lambda: TEST", node, TEST=test)[0].value
        body = _Returns().visit(ast.Module(body, [])).body
        each = _template(f"for TARGET in {step}.once(): BODY", node, TARGET=target, BODY=body)
        out = _template(f"{loop} = RUNTIME.loop({key}, SOURCE)", node, SOURCE=source)
        out += self._steps(site, step, f"{loop}.steps()", each)
        if site.returns:
            out += _template(f"if {loop}.has_returned(): return RUNTIME.resolved({RESULT})", node)
        if node.orelse:
            out += _template(f"if {loop}.ran_out(): BODY", node, BODY=self.visit(node.orelse))
        return out
