"""`torch.cond` and `torch.while_loop` in plain Python, which is rewritten like the model's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

Function = Callable[..., Any]


def cond(pred: Any, true_fn: Function, false_fn: Function, operands: Any = ()) -> Any:
    return true_fn(*operands) if pred else false_fn(*operands)


class _Results:
    """Snapshots skip onnxport's own objects, so the layout outlasts the run that found it."""

    def __init__(self, layout: TreeSpec) -> None:
        self.layout = layout

    def leaves_of(self, result: Any) -> tuple[Any, ...]:
        leaves, self.layout = tree_flatten(result)
        return tuple(leaves)


def while_loop(cond_fn: Function, body_fn: Function, carried_inputs: Any) -> Any:
    """The result is nested as the body's results are, and is a copy even after no pass."""
    leaves, layout = tree_flatten(tuple(carried_inputs))
    carried = tuple(leaf.clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves)
    results = _Results(layout)
    while cond_fn(*tree_unflatten(carried, layout)):
        carried = results.leaves_of(body_fn(*tree_unflatten(carried, layout)))
    return tree_unflatten(carried, results.layout)
