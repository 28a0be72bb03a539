"""Users' own operators: their kernels in Python, and the substitutes given for them."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import torch

from onnxport._error import Error
from onnxport._native import Diagnostic, Session, custom_node
from onnxport._substitutes import SUBSTITUTES, Substitute
from onnxport._tree import map_tensors, tensors


def raise_lacking(lacking: list[Diagnostic]) -> None:
    """Results were made up for these operators, so any other error since may be no real one."""
    by_line = {(d.message, d.location.path, d.location.line): d for d in reversed(lacking)}
    if by_line:
        raise Error(*sorted(by_line.values(), key=lacking.index)) from None


def substituted_operators() -> set[Any]:
    originals = [given.original for given in SUBSTITUTES.values()]
    return {op for op in originals if isinstance(op, torch._ops.OpOverload)}


def python_kernel(op: Any, args: Any) -> Any:
    """The dispatch keys under which `op` would run Python code for `args`, or None."""
    if op.namespace in ("aten", "prims", "onnxport"):
        return None
    device = next((x.device.type for _, x in tensors(args) if not x.is_cpu), "cpu")
    backend = torch._C._dispatch_key_for_device(device)
    for key in (backend, "CompositeExplicitAutograd", "CompositeImplicitAutograd"):
        stem = op.name().replace("::", "/")
        # A kernel that is registered under no key is implicit.
        names = {f"{stem}/{key}", f"{stem}/" if "Implicit" in key else ""}
        if not names.isdisjoint(torch.library._impls):
            return torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, backend))
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key):
            break
    return None


def call_substitute(
    session: Session, given: Substitute, original: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    try:
        arguments = inspect.signature(given.function).bind(*args, **kwargs)
    except TypeError as error:
        message = f"the substitute does not fit this call: {error}"
        session.refuse("bad-substitute", message, "give it the parameters of the original")
    except ValueError:  # a function in C has no signature
        if given.node is not None:
            raise
    if given.node is None:
        return given.function(*args, **kwargs)
    arguments.apply_defaults()
    inputs: list[torch.Tensor | None] = []
    attributes = {}
    for name, value in arguments.arguments.items():
        if held := tensors(value):
            inputs += [tensor for _, tensor in held]
        elif value is None:
            inputs.append(None)
        else:
            attributes[name] = value
    examples = given.function(*args, **kwargs)
    real = session.unrecorded(original, *map_tensors((args, kwargs), torch.clone))
    like, results = ([tensor for _, tensor in tensors(tree)] for tree in (examples, real))
    made: Iterator[Any] = iter(
        custom_node(session, given.node, given.version, inputs, attributes, like, results)
    )
    return map_tensors(real, lambda _: next(made))


@contextlib.contextmanager
def substituted(session: Session, model: torch.nn.Module) -> Iterator[None]:
    """Puts the substitutes of functions wherever a module, a class or the model names them."""
    with contextlib.ExitStack() as undo:
        stand_ins = {}
        for given in SUBSTITUTES.values():
            if isinstance(given.original, type):
                _swap_forward(session, given, undo)
            elif not isinstance(given.original, torch._ops.OpOverload):
                stand_ins[id(given.original)] = _stand_in(session, given)
        for owner in _namespaces(model) if stand_ins else ():
            for name, held in list(getattr(owner, "__dict__", {}).items()):
                function = held.__func__ if type(held) is staticmethod else held
                if stand_in := stand_ins.get(id(function)):
                    is_static = isinstance(owner, type) and type(held) is not FunctionType
                    undo.callback(setattr, owner, name, held)
                    setattr(owner, name, staticmethod(stand_in) if is_static else stand_in)
        yield


def _namespaces(model: torch.nn.Module) -> list[Any]:
    classes = {base for module in model.modules() for base in type(module).__mro__}
    return [*sys.modules.values(), *classes, *model.modules()]


def _stand_in(session: Session, given: Substitute) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if not session.is_recording or running:
            return given.original(*args, **kwargs)
        running.append(given)  # the substitute may call the original
        try:
            return call_substitute(session, given, given.original, args, kwargs)
        finally:
            running.pop()

    running: list[Substitute] = []
    return call


def _swap_forward(session: Session, given: Substitute, undo: contextlib.ExitStack) -> None:
    """`apply` is often bound once and kept, but it looks `forward` up on each call."""
    kind = given.original
    forward = kind.forward
    contexts = 1 if kind.setup_context is torch.autograd.Function.setup_context else 0

    @functools.wraps(forward)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not session.is_recording:
            return forward(*args, **kwargs)
        original = functools.partial(forward, *args[:contexts])
        return call_substitute(session, given, original, args[contexts:], kwargs)

    if "forward" in vars(kind):
        undo.callback(setattr, kind, "forward", vars(kind)["forward"])
    else:
        undo.callback(delattr, kind, "forward")
    kind.forward = staticmethod(call)
