"""Between running code and its source."""

import __future__

import ast
import dis
import functools
import itertools
import linecache
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from onnxport._capture.sites import Step, blocks_of

Function = ast.FunctionDef | ast.Lambda

# Whether a call is compiled as a method call depends on the imports of the whole file.
_INCIDENTAL = {"EXTENDED_ARG", "NOP", "PUSH_NULL"}


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


def tree_of(frame: FrameType) -> ast.Module:
    return _parse("".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals)))


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def find_function(frame: FrameType) -> Function | None:
    """The source of the frame's function, unless it is lost or has changed since it was loaded."""
    code = frame.f_code
    for node in _nodes_at(tree_of(frame), code.co_firstlineno):
        if isinstance(node, Function) and getattr(node, "name", "<lambda>") == code.co_name:
            try:
                if _behaviour(compile_like(code, node)) == _behaviour(code):
                    return node
            except SyntaxError:  # another function of this name, with other variables around it
                continue
    return None


def _nodes_at(node: ast.AST, line: int) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        first = min(getattr(n, "lineno", 0) for n in (child, *getattr(child, "decorator_list", ())))
        if first <= line <= getattr(child, "end_lineno", line):
            if first == line:
                yield child
            yield from _nodes_at(child, line)


def _behaviour(code: CodeType) -> list[Any]:
    steps: list[Any] = [code.co_varnames, code.co_freevars]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_behaviour(step.argval))
        elif step.opname not in _INCIDENTAL:
            is_jump = step.opcode in dis.hasjrel
            steps.append((step.opname.replace("METHOD", "ATTR"), None if is_jump else step.argval))
    return steps


def compile_like(code: CodeType, function: Function) -> CodeType:
    """Compiles `function` with the same closure and the same private names as `code`."""
    *scopes, _ = code.co_qualname.split(".")
    classes = [a for a, b in itertools.pairwise([*scopes, ""]) if "<" not in a and b != "<locals>"]
    owner = classes[-1] if classes else ""
    module = ast.parse(f"def outer({', '.join(code.co_freevars)}):\n class _{owner}: pass")
    holder: Any = module.body[0]
    holder.body[0].body = [function if isinstance(function, ast.stmt) else ast.Expr(function)]
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: CodeType = compile(
        ast.fix_missing_locations(module), code.co_filename, "exec", flags, True
    )
    for _ in range(3):  # down through the function and the class; defaults come before
        compiled = [c for c in compiled.co_consts if isinstance(c, CodeType)][-1]
    return compiled.replace(co_qualname=code.co_qualname)


def path_to_statement(frame: FrameType) -> list[Step]:
    """From the innermost `def` around the instruction that runs now, down to its statement."""
    positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
    line, end_line, column, end_column = next(positions)
    if line is None or column is None:
        return []

    def holds(s: ast.stmt) -> bool:
        start, end = (s.lineno, s.col_offset), (s.end_lineno, s.end_col_offset)
        return start <= (line, column) and (end_line, end_column) <= end

    path: list[Step] = []
    parent: ast.AST = tree_of(frame)
    while found := [(b, i) for b in blocks_of(parent) for i, s in enumerate(b) if holds(s)]:
        block, place = found[0]
        path = [*([] if isinstance(parent, ast.FunctionDef) else path), (parent, block, place)]
        parent = block[place]
    return path
