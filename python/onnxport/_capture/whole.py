"""PyTorch functions whose C++ would read plain sizes or values, written again for sizes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from onnxport._capture import indexing, iterables
from onnxport._capture.creation import tensor_from
from onnxport._capture.statistics import with_updates
from onnxport._native import Session

aten = torch.ops.aten

# Registering a schema lets F.interpolate be recorded like any operator.
_library: Any = torch.library.Library("onnxport", "DEF")  # type: ignore[no-untyped-call]
_library.define(
    "interpolate(Tensor input, SymInt[]? size, Scalar[]? scale_factor, str mode,"
    " bool? align_corners, bool? recompute_scale_factor, bool antialias) -> Tensor"
)
_library.impl("interpolate", F.interpolate, "CompositeExplicitAutograd")


def refuse_raw_access(session: Session, *_args: Any, **_kwargs: Any) -> None:
    message = "this takes a tensor's memory out of PyTorch, where it cannot be followed"
    session.refuse("lost-tensor", message, "compute it with PyTorch operators instead")


def _size(session: Session, tensor: Tensor, dim: int | None = None) -> Any:
    shape = session.shape(tensor)
    return torch.Size(shape) if dim is None else shape[dim]


def _numel(session: Session, input: Tensor) -> Any:
    return math.prod(session.shape(input))


def _length(session: Session, tensor: Tensor) -> Any:
    return _size(session, tensor, 0) if tensor.dim() else len(tensor)


def _stride(session: Session, tensor: Tensor, dim: int | None = None) -> Any:
    shape = session.shape(tensor)
    strides = list(tensor.stride())
    is_unit = dim is not None and strides[dim] == 1 and type(shape[dim]) is int and shape[dim] > 1
    if session.is_dense(tensor):
        strides = [
            math.prod(torch.sym_max(n, 1) for n in shape[i + 1 :]) for i in range(len(shape))
        ]
    elif not is_unit and not session.has_fixed_layout(tensor):
        message = "this reads strides that depend on the sizes in ways that cannot be followed"
        session.refuse("frozen-size", message, "use the shape instead")
    return tuple(strides) if dim is None else strides[dim]


def _item(session: Session, tensor: Tensor) -> Any:
    return session.item(tensor)


def _is_equal(session: Session, a: Tensor, b: Tensor) -> bool:
    return session.shape(a) == session.shape(b) and _all(session, torch.eq, a, b)


def _is_close(session: Session, *args: Any, **kwargs: Any) -> bool:
    return _all(session, torch.isclose, *args, **kwargs)


def _all(session: Session, compare: Any, *args: Any, **kwargs: Any) -> bool:
    each = session.call_native(compare, args, kwargs)
    return bool(session.item(session.call_native(torch.all, (each,), {})))


def _converted(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda session, tensor: convert(_item(session, tensor))


def _as_text(function: Callable[..., str]) -> Callable[..., str]:
    def show(session: Session, tensor: Tensor, *spec: str, **_: Any) -> str:
        if session.is_traced(tensor) and not session.is_reporting():
            if tensor.dim() == 0 and function is format:
                return function(_item(session, tensor), *spec)
            session.refuse_text()
        return str(session.unrecorded(function, (tensor, *spec), {}))

    return show


def _set_data(session: Session, tensor: Tensor, data: Tensor) -> None:
    if tensor.dtype != data.dtype or tensor.device != data.device:
        message = "this changes the type or the device of a tensor's `data`"
        session.refuse("state", message, "compute with the new tensor instead of storing it")
    session.call_native(aten.set_.source_Tensor, (tensor, data), {})


def _operator(op: Any) -> Callable[..., Any]:
    return lambda session, *args, **kwargs: session.call_native(op, args, kwargs)


def _new_tensor(session: Session, like: Tensor, data: Any, dtype: Any = None, **how: Any) -> Any:
    return tensor_from(session, data, dtype or like.dtype, device=how.get("device", like.device))


def _new(session: Session, like: Tensor, *args: Any, **_: Any) -> Any:
    shape = args[0] if len(args) == 1 and isinstance(args[0], torch.Size) else args or (0,)
    if all(isinstance(n, int) for n in shape):
        return session.call_native(Tensor.new_empty, (like, shape), {})
    return tensor_from(session, args[0], like.dtype, device=like.device)


def _tensor(session: Session, data: Any, dtype: Any = None, *_: Any, **how: Any) -> Any:
    return tensor_from(session, data, dtype, device=how.get("device"))


def _as_tensor(
    session: Session, data: Any, dtype: Any = None, device: Any = None, **how: Any
) -> Any:
    return tensor_from(session, data, dtype, bool(how.get("copy")), device)


def _interpolate(
    session: Session,
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    def by_axis(given: Any) -> list[Any] | None:
        if given is None:
            return None
        items = given if isinstance(given, list | tuple) else [given] * (input.dim() - 2)
        return [indexing.as_number(session, item) for item in items]

    options = (mode, align_corners, recompute_scale_factor, antialias)
    arguments = (input, by_axis(size), by_axis(scale_factor), *options)
    return session.call_native(torch.ops.onnxport.interpolate.default, arguments, {})


# These give as many items as the sizes say. They run under the hooks.
LISTING: dict[Any, Callable[..., Any]] = {
    Tensor.unbind: iterables.unbind,
    torch.unbind: iterables.unbind,
    Tensor.split: iterables.split,
    torch.split: iterables.split,
    Tensor.chunk: iterables.chunk,
    torch.chunk: iterables.chunk,
    Tensor.tolist: iterables.tolist,
}
# These go around the hooks for constants too.
ALWAYS_WHOLE: dict[Any, Callable[..., Any]] = {
    Tensor.data.__set__: _set_data,  # type: ignore[attr-defined]
    Tensor.__repr__: _as_text(repr),
    Tensor.__format__: _as_text(format),
    **{norm: with_updates(norm) for norm in (torch.batch_norm, torch.instance_norm)},
}
WHOLE: dict[Any, Callable[..., Any]] = {
    Tensor.shape.__get__: _size,  # type: ignore[attr-defined]
    Tensor.size: _size,
    Tensor.numel: _numel,
    Tensor.nelement: _numel,
    torch.numel: _numel,
    Tensor.__len__: _length,
    Tensor.stride: _stride,
    Tensor.item: _item,
    Tensor.__bool__: _converted(bool),
    Tensor.is_nonzero: _converted(bool),
    torch.is_nonzero: _converted(bool),
    Tensor.equal: _is_equal,
    torch.equal: _is_equal,
    Tensor.allclose: _is_close,
    torch.allclose: _is_close,
    Tensor.__int__: _converted(int),
    Tensor.__float__: _converted(float),
    Tensor.__index__: _converted(operator.index),
    Tensor.__getitem__: indexing.get_item,
    Tensor.__setitem__: indexing.set_item,
    Tensor.contiguous: _operator(aten.contiguous.default),
    Tensor.__deepcopy__: lambda session, tensor, _: session.call_native(torch.clone, (tensor,), {}),
    Tensor.new_tensor: _new_tensor,
    Tensor.new: _new,
    torch.tensor: _tensor,
    torch.as_tensor: _as_tensor,
    torch.asarray: _as_tensor,
    F.interpolate: _interpolate,
    # These change or hand out memory, and return nothing that would show it.
    Tensor.apply_: refuse_raw_access,
    Tensor.map_: refuse_raw_access,
    Tensor.map2_: refuse_raw_access,
    Tensor.numpy: refuse_raw_access,
}
