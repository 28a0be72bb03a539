"""The objects outside a model that its code names, and so may change."""

import dis
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import torch

from onnxport._capture.syntax import nested_codes

_STORE_GLOBAL, _STORE_ATTR = dis.opmap["STORE_GLOBAL"], dis.opmap["STORE_ATTR"]
_WITH_GENERATORS = ("random", "numpy", "numpy.random")  # of random numbers


def shared_objects(model: torch.nn.Module) -> list[Any]:
    """The model's classes, and the globals that its methods, its hooks and their helpers name."""
    modules = list(model.modules())
    kinds = {base for kind in set(map(type, modules)) for base in kind.__mro__}
    own = [kind for kind in kinds if kind.__module__.partition(".")[0] != "torch"]
    members = [member for kind in own for member in vars(kind).values()]
    for module in modules:
        members += [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        members += vars(module).values()
    pending: list[Any] = [member for member in members if type(member) is FunctionType]
    pending += filter(_is_users, set(map(type, members)))
    found = {id(thing): thing for thing in (*own, *pending)}
    while pending:
        owner = pending.pop()
        for thing in _named_by(owner) if type(owner) is FunctionType else _members_of(owner):
            is_code = type(thing) is FunctionType or issubclass(type(thing), type)
            code = thing if is_code else type(thing)
            if id(code) not in found and (code.__module__ == owner.__module__ or _is_users(code)):
                found[id(code)] = code
                pending.append(code)
            if type(thing) is not FunctionType:
                found[id(thing)] = thing
    return list(found.values())


def _members_of(kind: type) -> Iterator[Any]:
    yield from kind.__bases__
    for member in vars(kind).values():
        function = member.__func__ if type(member) in (staticmethod, classmethod) else member
        if type(function) is FunctionType:
            yield function


def _named_by(function: FunctionType) -> Iterator[Any]:
    yield vars(function).get("__wrapped__")
    for code in nested_codes(function.__code__):
        steps, spaces = code.co_code[::2], [function.__globals__]
        spaces += [vars(sys.modules[n]) for n in _WITH_GENERATORS if n in code.co_varnames]
        if _STORE_GLOBAL in steps:
            yield function.__globals__
        for space in spaces:
            for thing in map(space.get, code.co_names):
                yield thing
                if type(thing) is not ModuleType or any(vars(thing) is s for s in spaces):
                    continue
                is_users = _is_users_module(thing)
                if is_users or thing.__name__ in _WITH_GENERATORS:
                    spaces.append(vars(thing))
                if is_users and _STORE_ATTR in steps:
                    yield vars(thing)


def _is_users(code: Any) -> bool:
    return _is_users_module(sys.modules.get(code.__module__))


def _is_users_module(module: ModuleType | None) -> bool:
    """As opposed to an installed one."""
    names = vars(module) if module else {}
    package = names.get("__name__", "").partition(".")[0]
    is_library = package in sys.stdlib_module_names or package in ("numpy", "onnxport", "torch")
    return bool(package) and not is_library and "-packages" not in (names.get("__file__") or "")
