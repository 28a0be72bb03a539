"""Tensors made from nested lists that hold sizes or traced tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onnxport._native import Session


def is_symbolic_array(thing: object) -> bool:
    return type(thing).__module__ == "torch._numpy._ndarray"  # without importing it


def tensor_from(
    session: Session, data: Any, dtype: Any = None, copy: bool = True, device: Any = None
) -> Any:
    data = _without_arrays(data)
    if isinstance(data, Tensor):
        return session.call_native(data.to, (device, dtype), {"copy": copy})
    if not session.is_traced(data):
        return session.call_native(torch.tensor, (data,), {"dtype": dtype, "device": device})
    tensor: Any = session.unrecorded(torch.tensor, (data,), {"dtype": dtype, "device": device})
    leaves = _leaves(data)
    if not any(isinstance(leaf, Tensor | np.ndarray) for leaf in leaves):
        session.hold_sizes(tensor, [n.item() if isinstance(n, np.generic) else n for n in leaves])
        return tensor
    parts = [tensor_from(session, leaf, tensor.dtype, device=tensor.device) for leaf in leaves]
    flat = [session.call_native(torch.reshape, (part, (-1,)), {}) for part in parts]
    joined = session.call_native(torch.cat, (flat,), {})
    return session.call_native(torch.reshape, (joined, tensor.shape), {})


def _without_arrays(data: Any) -> Any:
    """`data` with each symbolic NumPy array replaced by its tensor."""
    if isinstance(data, list | tuple):
        return [_without_arrays(item) for item in data]
    return data.tensor if is_symbolic_array(data) else data


def _leaves(data: Any) -> list[Any]:
    return [leaf for item in data for leaf in _leaves(item)] if type(data) is list else [data]
