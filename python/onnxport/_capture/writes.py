"""Operators that write to an argument, as the same operator without the write and a copy."""

import functools
from typing import Any

import torch
from torch import Tensor

from onnxport._native import Session

aten = torch.ops.aten

# An `out` argument brings these with it.
_OPTIONS = {"dtype", "layout", "device", "pin_memory", "memory_format", "generator"}


def _is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and parameter.alias_info.is_write


def _operands(op: Any) -> list[Any]:
    return [p for p in op._schema.arguments if not p.is_out]


def _takes_the_same(twin: Any, op: Any) -> bool:
    ours, theirs = _operands(op), twin._schema.arguments
    names = {p.name for p in ours}
    theirs = [p for p in theirs if p.name in names or p.name not in _OPTIONS]
    return [str(p.type) for p in theirs] == [str(p.type) for p in ours]


@functools.cache
def functional_twin(op: Any) -> Any:
    """None unless `op` writes only to `out` arguments, or in place to its first."""
    space, _, stem = op._schema.name.partition("::")
    written = [p for p in op._schema.arguments if _is_written(p)]
    if not written or torch.Tag.inplace_view in op.tags:
        return None
    if not all(p.is_out for p in written):
        if not stem.endswith("_") or len(written) > 1 or not _is_written(op._schema.arguments[0]):
            return None
        stem = stem[:-1]
    packet = getattr(getattr(torch.ops, space), stem, None)
    twins = [getattr(packet, name) for name in packet.overloads()] if packet else []
    return next((t for t in twins if not t._schema.is_mutable and _takes_the_same(t, op)), None)


def write_result(session: Session, op: Any, args: Any, kwargs: Any) -> Any:
    twin = functional_twin(op)
    outs = [kwargs.pop(p.name) for p in op._schema.arguments if p.is_out]
    targets = _flat(outs or args[:1])
    if outs and "dtype" in (names := [p.name for p in twin._schema.arguments]):
        place = names.index("dtype")
        if place >= len(args):
            kwargs["dtype"] = kwargs.get("dtype") or targets[0].dtype
        elif args[place] is None:
            args = (*args[:place], targets[0].dtype, *args[place + 1 :])
    if outs and "device" in names:
        kwargs["device"] = targets[0].device
    for target, result in zip(targets, _flat([twin(*args, **kwargs)]), strict=True):
        if not torch.can_cast(result.dtype, target.dtype):
            raise RuntimeError(f"result type {result.dtype} can't be cast to {target.dtype}")
        if outs and _is_unallocated(session, target):
            aten.set_.source_Tensor(target, result.to(target.dtype, copy=True))
        elif target.shape == result.shape:
            aten.copy_.default(target, result)
        elif outs:
            message = "this resizes an `out` tensor that has elements, which PyTorch deprecates"
            session.refuse("resized-tensor", message, "give it the shape of the result")
        else:
            raise RuntimeError("the result does not have the shape of the tensor that takes it")
    if not op._schema.returns:
        return None
    return targets[0] if len(targets) == 1 else tuple(targets)


def _is_unallocated(session: Session, tensor: Tensor) -> bool:
    if not any(type(n) is int and n == 0 for n in tensor.shape):
        return False
    return not session.unrecorded(lambda x: x.untyped_storage().nbytes(), (tensor,), {})


def _flat(nested: Any) -> list[Tensor]:
    return [nested] if isinstance(nested, Tensor) else [x for part in nested for x in _flat(part)]
