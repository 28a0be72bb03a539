"""Sizes that pass for Python numbers, and call us on every way out."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from onnxport import _native

_BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
_BITWISE = ["and_", "or_", "xor", "lshift", "rshift"]
_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def is_size(thing: object) -> bool:
    return type(thing) is SymInt or type(thing) is SymFloat


def plain(number: Any, use: str = "as a plain Python number") -> Any:
    """The value of a size, which from here on the file depends on."""
    return number.node.escape(use) if is_size(number) else number


def calculate(name: str, on_plain: Callable[..., Any], *operands: Any) -> Any:
    result = _native.calculate(name, *operands)
    return on_plain(*map(plain, operands)) if result is None else result


def adopted(thing: Any) -> Any:
    """PyTorch's C++ wraps our sizes in its own classes."""
    if type(thing) is torch.SymInt:
        return SymInt(thing.node)
    return SymFloat(thing.node) if type(thing) is torch.SymFloat else thing


class _Size:
    node: Any

    def __int__(self) -> int:
        return int(plain(self))

    def __float__(self) -> float:
        return float(plain(self))

    def __hash__(self) -> int:
        return hash(plain(self, "as a key"))

    def __bool__(self) -> bool:
        return bool(calculate("bool", bool, self))

    def __repr__(self) -> str:
        return repr(self.node.as_text())

    def __format__(self, spec: str) -> str:
        return format(self.node.as_text(), spec)

    def __round__(self, digits: int | None = None) -> Any:
        return calculate("round", round, self) if digits is None else round(plain(self), digits)

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, _memo: object) -> Any:
        return self

    def __reduce_ex__(self, _protocol: object) -> Any:
        return self.__class__, (plain(self),)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        return getattr(plain(self), name)

    def is_integer(self) -> bool:
        return bool(self == calculate("floor", math.floor, self))

    # NumPy's scalar functions give sizes too, so a size has what their results have.
    def item(self) -> Any:
        return self

    def astype(self, dtype: Any) -> Any:
        from onnxport._capture.arrays import as_scalar_type

        return as_scalar_type(self, np.dtype(dtype))

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return np.array(plain(self, "in a NumPy array")).__array__(*args, **kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        from onnxport._capture.arrays import call_ufunc

        return call_ufunc(ufunc, method, args, kwargs)


class SymInt(_Size, torch.SymInt):  # type: ignore[misc]
    """`isinstance(n, int)` holds. A real subclass of int would leak through `range(n)`."""

    __class__ = property(lambda _: int)

    def __index__(self) -> int:
        return int(plain(self))

    def bit_length(self) -> Any:
        magnitude = calculate("abs", abs, self)
        exponent = calculate("log2", math.log2, calculate("max", max, magnitude, 1))
        return math.floor(exponent) + calculate("min", min, magnitude, 1)


class SymFloat(_Size, torch.SymFloat):  # type: ignore[misc]
    __class__ = property(lambda _: float)


def _unary(name: str, on_plain: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: calculate(name, on_plain, self)


def _binary(name: str, on_plain: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, np.integer):
            other = int(other)
        if not isinstance(other, int | float | complex):
            return NotImplemented
        return calculate(name, on_plain, *((other, self) if reflected else (self, other)))

    return method


def _add_operators() -> None:
    methods = {name: _binary(name, getattr(operator, name)) for name in _COMPARISONS}
    for name in _BINARY + _BITWISE:
        methods[name.rstrip("_")] = _binary(name, getattr(operator, name))
        methods["r" + name.rstrip("_")] = _binary(name, getattr(operator, name), reflected=True)
    for module, names in ((operator, "neg pos abs invert"), (math, "floor ceil trunc")):
        methods |= {name: _unary(name, getattr(module, name)) for name in names.split()}
    methods |= {"sym_max": _binary("max", max), "sym_min": _binary("min", min)}
    methods |= {"sym_float": _unary("float", float), "sym_sqrt": _unary("sqrt", math.sqrt)}
    for name, method in methods.items():
        setattr(_Size, f"__{name}__", method)


_add_operators()
