"""`x[index]` and `x[index] = value` as operators.

PyTorch's own indexing skips a slice that happens to cover the example's whole axis.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onnxport._capture.creation import is_symbolic_array, tensor_from
from onnxport._native import Session

aten = torch.ops.aten
_MASKS = (torch.bool, torch.uint8)


def as_number(session: Session, thing: Any) -> Any:
    if is_symbolic_array(thing):
        thing = thing.tensor
    if isinstance(thing, Tensor) and session.is_traced(thing):
        thing = session.item(thing)
    elif isinstance(thing, Tensor):
        thing = session.unrecorded(Tensor.item, (thing,), {})
    return thing.item() if isinstance(thing, np.generic) else thing


def get_item(session: Session, tensor: Tensor, index: Any) -> Any:
    view, indices = _resolve(session, tensor, index, writing=False)
    if indices:
        return session.call_native(aten.index.Tensor, (view, indices), {})
    return session.call_native(aten.alias.default, (view,), {}) if view is tensor else view


def set_item(session: Session, tensor: Tensor, index: Any, value: Any) -> None:
    view, indices = _resolve(session, tensor, index, writing=True)
    if isinstance(value, int | float) and not indices:  # a copy would reject repeated elements
        session.call_native(aten.fill_.Scalar, (view, value), {})
        return
    if not isinstance(value, Tensor):
        value = tensor_from(session, value, tensor.dtype, device=tensor.device)
    # Leading axes of one element may go beyond the target's rank.
    while value.dim() > (0 if indices else view.dim()):
        first = session.shape(value)[0]
        if (indices and type(first) is not int) or first != 1:
            break
        value = session.call_native(aten.select.int, (value, 0, 0), {})
    if indices:
        session.call_native(aten.index_put_.default, (view, indices, value), {})
    else:
        session.call_native(aten.copy_.default, (view, value), {})


def _resolve(session: Session, x: Tensor, index: Any, writing: bool) -> tuple[Tensor, list[Any]]:
    """The view that the plain indices select, and the tensor indices into that view."""

    def apply(op: Any, *args: Any) -> Any:
        return session.call_native(op, args, {})

    items = [_prepared(session, item) for item in (index if _is_tuple(index) else (index,))]
    skipped = x.dim() - sum(map(_axes_used, items))
    if skipped < 0:
        raise IndexError(f"too many indices for tensor of dimension {x.dim()}")
    only_tensor = sum(isinstance(item, Tensor | bool) for item in items) == 1
    axis = 0
    indices: list[Any] = []
    for item in items:
        if _is_one_index(item) and writing and not only_tensor:
            item = as_number(session, item)
        if item is Ellipsis:
            indices += [None] * skipped
            axis += skipped
        elif item is None or isinstance(item, bool):
            x = apply(aten.unsqueeze.default, x, axis)
            indices.append(None if item is None else tensor_from(session, [0] * item, torch.int64))
            axis += 1
        elif isinstance(item, Tensor) and item.dim() == 0 and item.dtype in _MASKS:
            x = apply(aten.unsqueeze.default, x, axis)
            indices.append(apply(aten.unsqueeze.default, item, 0))
            axis += 1
        elif isinstance(item, slice):
            start, stop, step = (as_number(session, n) for n in (item.start, item.stop, item.step))
            if not (start is stop is step is None):
                x = apply(aten.slice.Tensor, x, axis, start, stop, 1 if step is None else step)
            indices.append(None)
            axis += 1
        elif isinstance(item, int):
            x = apply(aten.select.int, x, axis, item)
        elif _is_one_index(item) and not writing:
            # PyTorch gives a view here, and we a copy.
            x, base = apply(aten.index.Tensor, x, [*[None] * axis, item]), x
            session.make_twins(base, x)
        else:
            indices.append(item)
            axis += _axes_used(item)
    while indices and indices[-1] is None:
        indices.pop()
    return x, indices


def _is_tuple(index: Any) -> bool:
    """A short list of slices, tensors or lists also counts as one index for each axis."""
    if isinstance(index, list) and len(index) < 32:
        parts = (slice, Tensor, Sequence, np.ndarray, type(None), type(Ellipsis))
        return any(isinstance(item, parts) for item in index)
    return isinstance(index, tuple)


def _prepared(session: Session, item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, int | slice):
        return item
    if isinstance(item, Sequence | np.ndarray) or is_symbolic_array(item):
        item = tensor_from(session, item, copy=False)
        if item.is_floating_point():
            item = tensor_from(session, item, torch.int64)
    if not isinstance(item, Tensor):
        return operator.index(item)
    return as_number(session, item) if _is_one_index(item) and session.is_known(item) else item


def _is_one_index(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dim() == 0 and item.dtype not in _MASKS


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis or isinstance(item, bool):
        return 0
    return item.dim() if isinstance(item, Tensor) and item.dtype in _MASKS else 1
