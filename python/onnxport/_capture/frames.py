"""What the code on the stack is doing."""

import ast
import dis
import re
import sys
from types import CodeType, FrameType

from onnxport._capture.liveness import loaded_in, swallows
from onnxport._capture.syntax import path_to_statement

# Every call passes through these, so a region there would be everywhere.
_PLUMBING = {
    "torch._ops",
    "torch._tensor",
    "torch.functional",
    "torch.jit._trace",
    "torch.utils._pytree",
    "torch.nn.modules.module",
    "torch.overrides",
    "torch.utils._contextlib",
}
_PART_OF_THE_MODEL = "onnxport._capture.higher_order"
_IS = dis.opmap["IS_OP"]
_REPORTERS = re.compile(
    r"p?print|log|debug|info|warn(ing)?(_once)?|error|exception|critical"
    r"|_assert|_check\w*|\w*able_check"
)


def is_plumbing(frame: FrameType) -> bool:
    package = package_of(frame)
    is_standard = package in sys.stdlib_module_names and _is_installed_with_python(frame)
    is_library = is_standard or package in ("numpy", "onnxport", "tqdm")
    module = frame.f_globals.get("__name__")
    return (is_library and module != _PART_OF_THE_MODEL) or module in _PLUMBING


def is_reporting(frames: list[FrameType]) -> bool:
    """Whether the text that is being made only goes to a log or into an exception."""
    if any(package_of(frame) == "logging" for frame in frames):
        return True
    for frame in frames:
        if is_plumbing(frame):
            continue
        if _only_reports(frame):
            return True
        if package_of(frame) != "torch":
            break
    return False


def may_catch(frame: FrameType) -> bool:
    """Whether the frame is inside a `try` that goes on after some exception."""
    if not frame.f_code.co_exceptiontable or is_plumbing(frame):
        return False
    return any(swallows(parent, block) for parent, block, _ in path_to_statement(frame))


def asks_for_exact_types(code: CodeType) -> bool:
    """`type(n) is int` calls nothing of ours, so only the code itself shows it."""
    if "type" not in code.co_names:
        return False
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return "type" in names and bool(names & {"int", "float"})


def compares_identities(code: CodeType) -> bool:
    """Whether it has an `is` between two things of its own, which calls nothing of ours either."""
    if _IS not in code.co_code[::2]:
        return False
    steps = list(dis.get_instructions(code))
    return any(step.opcode == _IS and _is_local(steps[:place]) for place, step in enumerate(steps))


def _is_local(steps: list[dis.Instruction]) -> bool:
    """Whether the last value that they push is neither a constant nor a global's attribute."""
    source = next(step for step in reversed(steps) if step.opname != "LOAD_ATTR")
    return source.opname not in ("LOAD_CONST", "LOAD_GLOBAL")


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_installed_with_python(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith((sys.base_prefix, "<frozen"))


def _only_reports(frame: FrameType) -> bool:
    path = path_to_statement(frame)
    if not path:
        return False
    _, block, place = path[-1]
    match block[place]:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(ast.Name(id=name)):
            nodes = list(ast.walk(path[0][0]))
            reports = [node for node in nodes if _reports(node) and name in loaded_in(node)]
            shown = {inner for report in reports for inner in ast.walk(report)}
            uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == name and n not in shown]
            return all(isinstance(use.ctx, ast.Store) for use in uses)
    return _reports(block[place])


def _reports(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name(id=name) | ast.Attribute(attr=name))):
            return _REPORTERS.fullmatch(name) is not None
    return isinstance(statement, ast.Raise | ast.Assert)
