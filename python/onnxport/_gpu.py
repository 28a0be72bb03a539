"""Running a model on its GPU: exactly enough to compare with, and safely on made-up inputs."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

_TAKES_INDICES = re.compile(
    r"index|gather|scatter|embedding|take|put|one_hot|nll_loss|cross_entropy"
)


class IndexCheck(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """A bad index leaves CUDA unusable for the rest of the process, so the CPU sees each first."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace == "aten" and _TAKES_INDICES.search(func.__name__):
            on_cpu, named = tree_map_only(torch.Tensor, _indices_on_cpu, (args, kwargs))
            with contextlib.suppress(NotImplementedError):
                func(*on_cpu, **named)
        return func(*args, **kwargs)


def _indices_on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_floating_point():
        return torch.empty_like(tensor, device="cpu")
    return tensor.to("cpu", copy=True)


@contextlib.contextmanager
def running_on(gpus: set[torch.device]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        if gpus:
            _turn_tf32_off(undo)
            undo.enter_context(IndexCheck())  # type: ignore[no-untyped-call]
        yield


def _turn_tf32_off(undo: contextlib.ExitStack) -> None:
    """Its three digits would hide faults. PyTorch's older and newer switches must agree."""
    backends: Any = torch.backends
    newer = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)
    for switch in newer:
        undo.callback(setattr, switch, "fp32_precision", switch.fp32_precision)
    with contextlib.suppress(RuntimeError):  # the newer ones are in use
        undo.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
        backends.cudnn.allow_tf32 = False
    with contextlib.suppress(RuntimeError):
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    for switch in newer:
        switch.fp32_precision = "ieee"
