"""What a model keeps from one call to the next."""

import collections
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import torch

from onnxport._native import Session, Snapshot

_CONTAINERS = (dict, list, set, collections.OrderedDict, collections.defaultdict, collections.deque)


def shared_containers(model: torch.nn.Module) -> list[Any]:
    """The global and class-level containers that the model's methods and hooks name."""
    modules = list(model.modules())
    kinds = {base for kind in set(map(type, modules)) for base in kind.__mro__}
    own = [kind for kind in kinds if kind.__module__.partition(".")[0] != "torch"]
    pending = [member for kind in own for member in vars(kind).values()]
    for module in modules:
        pending += [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        pending += [member for member in vars(module).values() if type(member) is FunctionType]
    found: dict[int, Any] = {}
    while pending:
        thing = pending.pop()
        if id(thing) in found or type(thing) not in (FunctionType, *_CONTAINERS):
            continue
        found[id(thing)] = thing
        if type(thing) is FunctionType:
            named = [thing.__globals__.get(name) for name in _names(thing.__code__)]
            named.append(vars(thing).get("__wrapped__"))
            pending += [x for x in named if type(x) is not FunctionType or _is_near(x, thing)]
    return [thing for thing in found.values() if type(thing) is not FunctionType]


def _is_near(callee: FunctionType, caller: FunctionType) -> bool:
    return callee.__module__ == caller.__module__


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def refuse_state(session: Session, model: torch.nn.Module, before: Snapshot) -> None:
    """A tensor that a call reads and then replaces is state, unless only sizes made the new one."""
    owners = {id(module._buffers): module for module in model.modules()}
    for container, old_items, _ in before.changes():
        if not isinstance(container, dict):
            continue
        owner = owners.get(id(container))
        for name, old in zip(old_items[::2], old_items[1::2], strict=True):
            new = container.get(name)
            if new is old or not torch.is_tensor(old) or not torch.is_tensor(new):
                continue
            is_saved = owner is not None and name not in owner._non_persistent_buffers_set
            counts = is_saved and not session.is_traced(new) and old.shape == new.shape
            if session.was_used(old) and (
                session.depends_on_values(new) or (counts and not torch.equal(old, new))
            ):
                session.refuse_state(name, new)
