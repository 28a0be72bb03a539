"""What rewritten functions call. Without sizes, or outside a capture, all of it changes nothing."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, MethodType
from typing import Any, NoReturn

import torch

from onnxport._capture import arrays, context, gathering, iterables
from onnxport._capture.builtins import REPLACEMENTS, distinct, has_sizes
from onnxport._capture.comprehensions import collect
from onnxport._capture.context import Stretch
from onnxport._capture.either import resolved, slice_bound
from onnxport._capture.gathering import as_index
from onnxport._capture.loops import Loop, PlainLoop, Return
from onnxport._capture.regions import Scope, Statements
from onnxport._capture.sequences import OpenList, OpenTuple, extend, is_open, parts_of, spelled_out
from onnxport._capture.sites import LoopSite, Site
from onnxport._capture.tables import Members, Table

__all__ = ["Return", "as_index", "collect", "resolved", "slice_bound"]

_CACHED = type(functools.cache(print))


def callee(function: Any) -> Any:
    if function is max or function is min or function is any or function is all:
        return functools.partial(_reduce, function)
    if id(function) in REPLACEMENTS:
        return REPLACEMENTS[id(function)]
    if function is sum:
        return gathering.total
    if replacement := iterables.replacement(function):
        return replacement
    kind = type(function)
    if function is map:
        return _map
    if kind is BuiltinMethodType and type(function.__self__) is list:
        is_extend = function.__name__ == "extend"
        return functools.partial(extend, function.__self__) if is_extend else function
    if kind is BuiltinMethodType and function.__module__ == "_heapq":  # it reads lists directly
        return lambda heap, *rest: function(spelled_out(heap), *rest)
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


def in_header(function: Any) -> Any:
    """For a call in what a `for` goes over."""
    return iterables.replacement(function, in_loop_header=True) or callee(function)


def _reduce(function: Any, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and not kwargs and is_open(args[0]):
        return gathering.reduced(function, args[0])
    return REPLACEMENTS.get(id(function), function)(*args, **kwargs)


def _map(function: Any, *columns: Any) -> Any:
    each = callee(function)
    if not any(map(iterables.has_open_length, columns)):
        return map(each, *columns)
    return collect(lambda rows: [each(*row) for row in rows], callee(zip)(*columns))


def lazy(function: Any) -> Any:
    """For a `map` whose items may be asked for later."""
    if function is not map:
        return callee(function)
    return lambda each, *columns: map(callee(each), *columns)


def lazy_in_header(function: Any) -> Any:
    def call(each: Any, *columns: Any) -> Any:
        is_long = any(map(iterables.has_open_length, columns))
        return (iterables.mapped if is_long else map)(callee(each), *columns)

    return call if function is map else in_header(function)


def spread(items: Any) -> Any:
    """For `*items` in a list or a tuple, which then goes through `opened`."""
    return parts_of(items) if is_open(items) else items


def opened(parts: Any) -> Any:
    if not any(isinstance(part, Stretch) for part in parts):
        return parts
    return (OpenList if type(parts) is list else OpenTuple)(parts)


def spreading(function: Any) -> Any:
    """For `function(*items)`, which is then given `items` whole."""

    def call(items: Any, **kwargs: Any) -> Any:
        if function is zip and is_open(items):
            return gathering.unzipped(items)
        return callee(function)(*items, **kwargs)

    return call


def unordered(function: Any) -> Any:
    """For a call whose result is only sorted or counted."""
    return distinct if function is set else callee(function)


def is_same(a: Any, b: Any) -> bool:
    """A tensor that left a branch or a loop is a new object, which may stand for the other."""
    hooks = context.recording()
    are_tensors = isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)
    if a is not b and are_tensors and hooks and hooks.session.may_be_one_tensor(a, b):
        message = "whether these are one tensor depends on a branch or a loop before here"
        hooks.session.refuse("uncertain-alias", message, "keep the answer in a flag or an index")
    return a is b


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
    hooks = context.recording()
    if hooks is None:
        return [_Once()]

    def give_up(variable: str | None) -> NoReturn:
        hooks.plan.widen(site, variable)
        hooks.session.stop()
        raise AssertionError

    return Statements(Scope(hooks, site, sys._getframe(1)), give_up).steps()


def loop(site: LoopSite, source: Any) -> Any:
    hooks = context.recording()
    if hooks is None:
        return PlainLoop(site, source)
    return Loop(Scope(hooks, site, sys._getframe(1)), site, source)
