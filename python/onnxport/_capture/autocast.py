"""Operators that autocast does not know, although it casts the ones that they are made of.

Such an operator is recorded whole, at its operands' precision or better, and its results are then
cast to the types that the model would get.
"""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from onnxport._native import Session

_C: Any = torch._C


@functools.cache
def is_composite(op: Any) -> bool:
    return op.namespace != "aten" or _has_kernel(op, "CompositeImplicitAutograd")


def _has_kernel(op: Any, key: str) -> bool:
    return bool(_C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def active_types() -> dict[str, torch.dtype]:
    """Autocast's type on each device where it is on. A dispatch mode itself runs with it off."""
    with _C._RestorePythonTLSSnapshot():
        devices = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        return {device: torch.get_autocast_dtype(device) for device in devices}


def dispatch(session: Session, types: dict[str, Any], op: Any, args: Any, kwargs: Any) -> Any:
    floats = [x for x in tree_leaves((args, kwargs)) if _is_float(x)]
    device = next((x.device.type for x in floats if not x.is_cpu), "cpu")
    is_known = device not in types or _has_kernel(op, f"Autocast{device.upper()}")
    if is_known or not floats or op.is_view or op._schema.is_mutable:
        return session.dispatch(op, args, kwargs)

    def cast(tensor: Any, dtype: Any) -> Any:
        if not _is_float(tensor) or tensor.dtype == dtype:
            return tensor
        return session.dispatch(torch.ops.aten._to_copy.default, (tensor,), {"dtype": dtype})

    def attempt(with_autocast: bool) -> Any:
        try:
            with torch.autocast(device, types[device], with_autocast, cache_enabled=False):
                return session.unrecorded(op, args, kwargs)
        except (RuntimeError, ValueError):
            return None

    wanted = attempt(with_autocast=True)
    if wanted is None:
        return session.dispatch(op, args, kwargs)
    dtypes = {x.dtype for x in floats}
    if len(dtypes) > 1 and attempt(with_autocast=False) is None:
        widest = functools.reduce(torch.promote_types, dtypes)
        args, kwargs = tree_map_only(Tensor, lambda x: cast(x, widest), (args, kwargs))
    results = session.dispatch(op, args, kwargs)
    return tree_map(lambda x, like: cast(x, getattr(like, "dtype", None)), results, wanted)


def _is_float(thing: Any) -> bool:
    return isinstance(thing, Tensor) and thing.is_floating_point()
