"""Norms that update their running statistics, which no schema of theirs declares."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onnxport._native import Session


def with_updates(norm: Callable[..., Tensor]) -> Callable[..., Any]:
    """`torch.batch_norm` or `torch.instance_norm`, followed by writes that capture can see."""

    def call(session: Session, *args: Any, **kwargs: Any) -> Any:
        def run(function: Callable[..., Any], *operands: Any) -> Any:
            return session.call_native(function, operands, {})

        match args:
            case [x, weight, bias, Tensor() as mean, Tensor() as variance, True, momentum, _, _]:
                result = run(norm, x, weight, bias, None, None, *args[5:])
            case _:
                return session.call_native(norm, args, kwargs)
        if math.prod(session.shape(x)) == 0:
            return result
        axes = [*([0] if norm is torch.batch_norm else []), *range(2, x.dim())]
        found = run(torch.var_mean, run(Tensor.to, x, mean.dtype), axes)
        for running, now in zip((variance, mean), found, strict=True):
            run(Tensor.lerp_, running, run(torch.mean, now, 0) if now.dim() > 1 else now, momentum)
        return result

    return call
