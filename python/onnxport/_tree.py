"""Walking nested arguments and results: containers, dataclasses and plain objects."""

import copy
import enum
import numbers
import types
from collections import UserDict, deque
from collections.abc import Callable
from typing import Any

import torch

from onnxport import _caches
from onnxport._error import bad_argument

_DEEPEST = 64
_NUMBERS = (numbers.Number, torch.SymInt, torch.SymFloat, torch.SymBool)
_LEAVES = (torch.Tensor, torch.Size, str, bytes, enum.Enum, types.ModuleType, *_NUMBERS)
_INDEXED = (list, deque, dict, UserDict)


def leaves(tree: Any, path: str = "", above: tuple[int, ...] = ()) -> list[tuple[str, Any]]:
    """Each leaf with its dotted path. `above` holds the containers on the way, to end cycles."""
    children = _children(tree)
    if children is None:
        return [(path, tree)]
    if id(tree) in above:
        return []
    if len(above) == _DEEPEST:
        raise bad_argument(f"`{path.partition('.')[0]}` is nested more than {_DEEPEST} deep")
    prefix = f"{path}." if path else ""
    above = (*above, id(tree))
    return [leaf for key, child in children for leaf in leaves(child, f"{prefix}{key}", above)]


def tensors(tree: Any, path: str = "") -> list[tuple[str, torch.Tensor]]:
    return [(name, leaf) for name, leaf in leaves(tree, path) if isinstance(leaf, torch.Tensor)]


def map_tensors(tree: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """`tree` in fresh containers, with `change` applied in the order of `tensors`."""

    def rebuild(node: Any, above: dict[int, Any]) -> Any:
        children = _children(node)
        if children is None:
            return change(node) if isinstance(node, torch.Tensor) else node
        if id(node) in above:
            return above[id(node)]
        if isinstance(node, tuple):
            items = [rebuild(child, above | {id(node): node}) for _, child in children]
            return getattr(type(node), "_make", type(node))(items)
        fresh = copy.copy(node)
        if fresh is node:  # a singleton, such as a logger
            if tensors(node):
                raise bad_argument(
                    f"an argument holds a {type(node).__name__} that cannot be copied"
                )
            return node
        assign = type(node).__setitem__ if isinstance(node, _INDEXED) else object.__setattr__
        for key, child in children:
            rebuilt = rebuild(child, above | {id(node): fresh})
            if rebuilt is not child:
                assign(fresh, key, rebuilt)
        if _caches.is_part_of_cache(fresh):
            _caches.refresh(fresh)
        return fresh

    return rebuild(tree, {})


def _children(node: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(node, _LEAVES):
        return None
    if isinstance(node, dict | UserDict):
        return list(node.items())
    if isinstance(node, tuple | list | deque):
        fields = getattr(node, "_fields", None) or getattr(node, "__match_args__", ())
        return list(zip(fields, node, strict=True) if len(fields) == len(node) else enumerate(node))
    slots = [(name, getattr(node, name)) for name in _slots(type(node)) if hasattr(node, name)]
    if callable(node) or not (slots or hasattr(node, "__dict__")):
        return None
    attributes = [*slots, *getattr(node, "__dict__", {}).items()]
    if _caches.is_part_of_cache(node):
        return [pair for pair in attributes if not _caches.is_bookkeeping(node, *pair)]
    return attributes


def _slots(kind: type) -> list[str]:
    declared = [vars(owner).get("__slots__", ()) for owner in reversed(kind.__mro__)]
    names = [name for slots in declared for name in ([slots] if isinstance(slots, str) else slots)]
    return [name for name in names if not name.startswith("__")]
