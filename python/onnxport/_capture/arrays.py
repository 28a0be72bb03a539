"""NumPy on sizes. Arrays are those of `torch._numpy`, which computes with tensors."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from torch.utils._pytree import tree_map

from onnxport._capture import context
from onnxport._capture.builtins import REPLACEMENTS, has_sizes
from onnxport._capture.creation import is_symbolic_array
from onnxport._capture.numbers import SymFloat, SymInt, calculate, is_size, plain


def _builtin(function: Any) -> Callable[..., Any]:
    return REPLACEMENTS[id(function)]


_ON_SCALARS: dict[str, Callable[..., Any]] = {
    **{name: _builtin(getattr(math, name)) for name in ("ceil", "floor", "sqrt", "exp", "tanh")},
    **{name: _builtin(getattr(math, name)) for name in ("log", "log2", "log10", "sin", "cos")},
    **dict.fromkeys(("round", "around", "rint"), round),
    **dict.fromkeys(("max", "amax", "maximum"), _builtin(max)),
    **dict.fromkeys(("min", "amin", "minimum"), _builtin(min)),
    **dict.fromkeys(("int32", "int64", "float32", "float64"), operator.pos),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "greater": operator.gt,
    "less_equal": operator.le,
    "greater_equal": operator.ge,
    "power": operator.pow,
    "absolute": abs,
    "trunc": math.trunc,
    "prod": math.prod,
    "sum": sum,
}
_REDUCTIONS = {"max", "amax", "min", "amin", "prod", "sum"}


def is_numpy_function(function: Any) -> bool:
    return type(function) is np.ufunc or getattr(function, "__module__", None) == "numpy"


def as_scalar_type(number: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "i" and dtype.itemsize >= 4:
        return _builtin(int)(number)
    if dtype == np.float32:
        return calculate("float32", np.float32, number)
    return _builtin(float)(number) if dtype == np.float64 else dtype.type(plain(number))


def call_ufunc(ufunc: Any, method: str, args: Any, kwargs: Any) -> Any:
    if method == "__call__":
        return call(ufunc, *args, **kwargs)
    return getattr(ufunc, method)(*tree_map(_plain, args), **kwargs)


def call(function: Any, *args: Any, **kwargs: Any) -> Any:
    if not has_sizes((args, kwargs)):
        return function(*args, **kwargs)
    name, hooks = function.__name__, context.recording()
    is_reduction = name in _REDUCTIONS and len(args) == 1 and isinstance(args[0], list | tuple)
    operands = [
        n.item() if isinstance(n, np.generic) else n for n in (args[0] if is_reduction else args)
    ]
    takes = len(operands) if is_reduction else getattr(function, "nin", 1)
    are_scalars = len(operands) == takes and all(isinstance(n, int | float) for n in operands)
    if name in _ON_SCALARS and are_scalars and not kwargs and is_reduction == (name in _REDUCTIONS):
        present = [n.node.hint if is_size(n) else n for n in (args[0] if is_reduction else args)]
        dtype = (function(present) if is_reduction else function(*present)).dtype
        result = _ON_SCALARS[name](*([operands] if is_reduction else operands))
        return as_scalar_type(result, dtype)
    if hooks is None or not hasattr(_on_tensors(), name):
        return function(*tree_map(_plain, args), **tree_map(_plain, kwargs))
    _let_numpy_defer(hooks)
    result = getattr(_on_tensors(), name)(*args, **kwargs)
    is_scalar = is_symbolic_array(result) and result.ndim == 0
    return result.item() if is_scalar and hooks.session.is_known(result.tensor) else result


def _plain(thing: Any) -> Any:
    return thing.tensor.numpy() if is_symbolic_array(thing) else plain(thing, "in a NumPy function")


@functools.cache
def _on_tensors() -> Any:
    import torch._numpy

    return torch._numpy


def _let_numpy_defer(hooks: Any) -> None:
    """Until the attempt ends, NumPy and its twin take each other's objects, and our sizes."""
    twin = _on_tensors()
    if "__array__" in vars(twin.ndarray):
        return
    dtype_for, make_dtype = twin._dtypes_impl._dtype_for_scalar, twin._dtypes.DType.__init__
    plain_class = {SymInt: int, SymFloat: float}

    def named(kind: Any) -> Any:
        return (
            np.dtype(kind).name if isinstance(kind, np.dtype) or is_numpy_function(kind) else kind
        )

    swaps: list[tuple[Any, str, Callable[..., Any]]] = [
        (twin.ndarray, "__array__", lambda x, *args, **kw: _plain(x).__array__(*args, **kw)),
        (twin.ndarray, "__array_ufunc__", lambda _, f, how, *xs, **kw: call_ufunc(f, how, xs, kw)),
        (twin.ndarray, "__array_function__", lambda _, f, _kinds, xs, kw: call(f, *xs, **kw)),
        (twin._dtypes.DType, "__init__", lambda self, kind: make_dtype(self, named(kind))),
        (
            twin._dtypes_impl,
            "_dtype_for_scalar",
            lambda kind: dtype_for(plain_class.get(kind, kind)),
        ),
    ]
    for swap in swaps:
        hooks.after_attempt.enter_context(mock.patch.object(*swap, create=True))
