"""Results of the right shape, type and strides, for runs in which values mean nothing."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from onnxport._state import share_memory


def uncomputed(op: Any, args: Any, kwargs: Any) -> Any:
    """None unless PyTorch can tell the results without the values."""
    operands = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    device = max(operands, key=torch.Tensor.numel).device
    if "device" in kwargs or torch.is_autocast_enabled(device.type):
        return None
    shadows = {id(tensor): _like(tensor, "meta") for tensor in operands}
    meta_args, meta_kwargs = tree_map_only(torch.Tensor, lambda x: shadows[id(x)], (args, kwargs))
    try:
        results = op(*meta_args, **meta_kwargs)
    except (RuntimeError, TypeError, ValueError):
        return None
    originals = {id(shadows[id(tensor)]): tensor for tensor in operands}
    new = [x for x in tree_leaves(results) if id(x) not in originals]
    if any(share_memory(x, shadow) for x in new for shadow in shadows.values()):
        return None

    def real(result: torch.Tensor) -> torch.Tensor:
        return originals[id(result)] if id(result) in originals else _like(result, device)

    return tree_map_only(torch.Tensor, real, results)


def _like(tensor: torch.Tensor, device: torch.device | str) -> torch.Tensor:
    made = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)
    return made if made.is_floating_point() or made.is_meta else made.zero_()
