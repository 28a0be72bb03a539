"""Python's and PyTorch's functions that would turn a size into a plain number."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from onnxport._capture.creation import is_symbolic_array
from onnxport._capture.numbers import SymInt, calculate, is_size
from onnxport._capture.sequences import OpenList, OpenTuple, is_open

_MATH = ["sqrt", "isqrt", "exp", "log2", "log10", "sin", "cos", "tanh", "fabs", "floor", "ceil"]
_LEGACY_TENSORS = ["Float", "Double", "Half", "Long", "Int", "Bool", "Byte"]


def has_sizes(thing: Any) -> bool:
    if isinstance(thing, tuple | list):
        return any(map(has_sizes, thing))
    if type(thing) is dict:
        return has_sizes([*thing.values()])
    return is_size(thing) or is_symbolic_array(thing)


def _number(thing: Any) -> Any:
    has_item = isinstance(thing, torch.Tensor | np.generic) or is_symbolic_array(thing)
    return thing.item() if has_item else thing


def _numeric(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        numbers = [*map(_number, args)]
        if kwargs or not has_sizes(numbers):
            return function(*args, **kwargs)
        return calculate(name, function, *numbers)

    return call


def _extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not args:
            return function(*args, **kwargs)
        items = [*args[0]] if len(args) == 1 else [*args]
        if not has_sizes(items) or not all(isinstance(n, int | float | np.integer) for n in items):
            return function(items)
        pick = functools.partial(calculate, function.__name__, function)
        return functools.reduce(pick, map(_number, items))

    return call


_float = _numeric("float", float)
_log = _numeric("log", math.log)


def _length(thing: Any) -> Any:
    if isinstance(thing, torch.Tensor) or is_symbolic_array(thing):
        return thing.shape[0] if thing.ndim else len(thing)
    own: Any = getattr(type(thing), "__len__", None)
    return own(thing) if hasattr(own, "__code__") else len(thing)


def _type(*args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and type(args[0]) in (OpenList, OpenTuple):
        return args[0]._base
    return args[0].__class__ if len(args) == 1 and is_size(args[0]) else type(*args, **kwargs)


def distinct(items: Iterable[Any]) -> Any:
    """`set(items)`, for callers that do not care about the order."""
    items = [*items]
    return [x for i, x in enumerate(items) if x not in items[:i]] if has_sizes(items) else {*items}


def _legacy_tensor(kind: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and is_open(args[0]):
            return torch.tensor(args[0], dtype=kind().dtype)
        return kind().new(*args) if has_sizes(args) else kind(*args, **kwargs)

    return call


REPLACEMENTS: dict[int, Callable[..., Any]] = {
    id(int): _numeric("int", int),
    id(float): _float,
    id(max): _extreme(max),
    id(min): _extreme(min),
    id(operator.index): lambda n: n if type(n) is SymInt else operator.index(n),
    id(len): _length,
    id(type): _type,
    id(math.log): lambda x, *base: _log(x) / _log(*base) if base else _log(x),
    id(math.pow): lambda x, y: _float(x) ** y if has_sizes((x, y)) else math.pow(x, y),
    id(torch.Tensor): _legacy_tensor(torch.Tensor),
    **{id(f): _numeric(f.__name__, f) for f in (getattr(math, name) for name in _MATH)},
    **{id(k): _legacy_tensor(k) for k in (getattr(torch, f"{n}Tensor") for n in _LEGACY_TENSORS)},
}
