"""What rewritten functions call. Without sizes, or outside a capture, all of it changes nothing."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, MethodType
from typing import Any

import torch

from onnxport._capture import arrays
from onnxport._capture.builtins import REPLACEMENTS, distinct, has_sizes
from onnxport._capture.hooks import Hooks
from onnxport._capture.regions import Statements
from onnxport._capture.sites import Site
from onnxport._capture.tables import Members, Table

_CACHED = type(functools.cache(print))


def callee(function: Any) -> Any:
    if id(function) in REPLACEMENTS:
        return REPLACEMENTS[id(function)]
    kind = type(function)
    if function is map:
        return lambda first, *rest: map(callee(first), *rest)
    if kind is _CACHED:
        return functools.partial(_past_cache, function)
    if kind is MethodType and type(function.__func__) is _CACHED:
        return functools.partial(_past_cache, function.__func__, function.__self__)
    if kind is BuiltinMethodType and isinstance(function.__self__, dict):
        return getattr(table(function.__self__), function.__name__, function)
    if kind is BuiltinMethodType and type(function.__self__) is torch.Size:
        is_numel = function.__name__ == "numel"
        return functools.partial(math.prod, function.__self__) if is_numel else function
    if arrays.is_numpy_function(function):
        return functools.partial(arrays.call, function)
    return function


def unordered(function: Any) -> Any:
    """For a call whose result is only sorted or counted."""
    return distinct if function is set else callee(function)


def table(container: Any) -> Any:
    return Table(container) if Table.fits(container) else container


def members(container: Any) -> Any:
    return Members(container) if Members.fits(container) else table(container)


def _past_cache(cached: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    function = cached.__wrapped__ if has_sizes((args, kwargs)) else cached  # type: ignore[attr-defined]
    return function(*args, **kwargs)


class _Once(contextlib.nullcontext[None]):
    values = None
    pending = True


def region(site: Site) -> Iterable[Any]:
    hooks = Hooks.current()
    if hooks is None or not hooks.session.is_recording:
        return [_Once()]
    return Statements(hooks, site, sys._getframe(1))
