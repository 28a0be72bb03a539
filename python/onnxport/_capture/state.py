"""What a model keeps from one call to the next."""

import dis
from types import FunctionType
from typing import Any

import torch

from onnxport._capture.syntax import nested_codes
from onnxport._native import Session, Snapshot
from onnxport._state import State

_STORE_GLOBAL = dis.opmap["STORE_GLOBAL"]


def shared_objects(model: torch.nn.Module) -> list[Any]:
    """The model's classes, and the globals that its methods and hooks name."""
    modules = list(model.modules())
    kinds = {base for kind in set(map(type, modules)) for base in kind.__mro__}
    own = [kind for kind in kinds if kind.__module__.partition(".")[0] != "torch"]
    members = [member for kind in own for member in vars(kind).values()]
    for module in modules:
        members += [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        members += vars(module).values()
    pending = [member for member in members if type(member) is FunctionType]
    seen = set(pending)
    found: dict[int, Any] = {id(kind): kind for kind in own}
    while pending:
        function = pending.pop()
        named = [vars(function).get("__wrapped__")]
        for code in nested_codes(function.__code__):
            named += map(function.__globals__.get, code.co_names)
            if _STORE_GLOBAL in code.co_code[::2]:
                named.append(function.__globals__)
        for thing in named:
            if type(thing) is not FunctionType:
                found[id(thing)] = thing
            elif thing not in seen and thing.__module__ == function.__module__:
                seen.add(thing)
                pending.append(thing)
    return list(found.values())


def replaced_buffers(session: Session, state: State, before: Snapshot) -> set[str]:
    """The buffers that are state because the call replaced them. Other such tensors are refused."""
    owners = {id(module._buffers): module for module in state.model.modules()}
    found = set()
    for container, old_items, _ in before.changes():
        if not isinstance(container, dict):
            continue
        owner = owners.get(id(container))
        for key, old in zip(old_items[::2], old_items[1::2], strict=True):
            new = container.get(key)
            if new is old or not torch.is_tensor(old) or not torch.is_tensor(new):
                continue
            is_saved = owner is not None and key not in owner._non_persistent_buffers_set
            if state.holds(old) or not _is_state(session, old, new, is_saved):
                continue
            if owner is None:
                session.refuse_state(key, new)
            found.add(state.names[id(old)])
    return found


def _is_state(session: Session, old: torch.Tensor, new: torch.Tensor, is_saved: bool) -> bool:
    """A cache is not: only sizes and constants made it, and not from its own last value."""
    if not session.was_used(old):
        return is_saved and session.depends_on_values(new)
    if session.depends_on_values(new):
        return True
    shape = session.shape(new)
    counts = is_saved and all(type(n) is int for n in shape) and shape == list(old.shape)
    return counts and (session.is_traced(new) or not torch.equal(old, new))
