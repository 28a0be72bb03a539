"""`torch.vmap` as one call for each sample. PyTorch's own batching reads plain sizes."""

from typing import Any

import torch
from torch.utils._pytree import tree_map, tree_unflatten


def sample_by_sample(
    _original: Any,
    function: Any,
    _count: Any,
    axes: list[int | None],
    arguments: list[Any],
    layout: Any,
    out_axes: Any,
    _randomness: str,
    /,
    **kwargs: Any,
) -> Any:
    samples = {i: arguments[i].unbind(axis) for i, axis in enumerate(axes) if axis is not None}
    results = []
    for sample in zip(*samples.values(), strict=True):
        flat = dict(enumerate(arguments)) | dict(zip(samples, sample, strict=True))
        results.append(function(*tree_unflatten(flat.values(), layout), **kwargs))

    def stacked(axis: int | None, *trees: Any) -> Any:
        return trees[0] if axis is None else tree_map(lambda *xs: torch.stack(xs, axis), *trees)

    if isinstance(results[0], torch.Tensor) and isinstance(out_axes, tuple):
        (out_axes,) = out_axes
    return tree_map(stacked, out_axes, *results)
