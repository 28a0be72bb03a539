"""Shows each result inside a PyTorch model, for the search after a failed verification."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from onnxport._arrays import RawTensor
from onnxport._error import reporting

# Takes a tensor, and whether it is a weight.
Show = Callable[[torch.Tensor, bool], None]

_SHOWN_TYPES = {
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
}


def module_names(source: Any) -> dict[int, str]:
    return {id(module): name for name, module in source.model.named_modules()}


def watch(source: Any, inputs: list[RawTensor], show: Show) -> None:
    """Runs `source`, which is a `Source` or a `Reference`."""
    with reporting("model-raised", "the model cannot be watched"), contextlib.ExitStack() as undo:
        for weight in itertools.chain(source.model.parameters(), source.model.buffers()):
            _offer(weight, show, is_weight=True)
        # Fused attention would hide the steps that a file spells out.
        undo.enter_context(sdpa_kernel(SDPBackend.MATH))
        mha = torch.backends.mha
        undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
        mha.set_fastpath_enabled(False)
        with _Showing(show):
            source.run(inputs)


class _Showing(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self, show: Show) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._show = show

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which spares importing the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                _offer(leaf, self._show, is_weight=False)
        return result


def _offer(tensor: torch.Tensor, show: Show, is_weight: bool) -> None:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        return
    real = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    if real.dtype in _SHOWN_TYPES:
        show(real, is_weight)
