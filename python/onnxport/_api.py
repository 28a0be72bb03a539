"""`export`. PyTorch is imported only once it is called."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from onnxport import _native
from onnxport._error import reporting
from onnxport._runtime import OnnxRuntime

if TYPE_CHECKING:
    import torch

OLDEST_TORCH = (2, 13)

Shapes = Mapping[str, str | Sequence[int | str]]
Ranges = Mapping[str, tuple[int, int | None] | str | int]


def export(
    model: "torch.nn.Module",
    args: "torch.Tensor | tuple[Any, ...] | list[Any]",
    path: str | os.PathLike[str],
    kwargs: Mapping[str, Any] | None = None,
    *,
    shapes: Shapes | Literal["auto"] | None = None,
    ranges: Ranges | None = None,
    target: str | os.PathLike[str] = "onnxruntime",
    opset: int | None = None,
    verify: bool = True,
    examples: Sequence[Any] = (),
    precision: "str | torch.dtype" = "fp32",
    half_ports: bool = False,
) -> _native.Report:
    """Write `model` to `path` as ONNX, after checking that the file computes the same.

    Args:
        args, kwargs: An example call, `model(*args, **kwargs)`. `args` may be one tensor.
        shapes: Shapes like `"B,3,32*H,32*W"`, by parameter of `forward` or by a path such as
            `"past.0.1"`. An input that is left out keeps the example's shape. With `"auto"`,
            onnxport finds the axes that can vary, and the report has the shapes to keep.
        ranges: The inclusive range of each named size; 1 or more if left out.
        target: The runtime that the file is for, or the path of a profile.
        opset: Write exactly this opset, or fail.
        precision: `"fp16"` computes and stores in float16 wherever that is measured to be safe.
        half_ports: With `"fp16"`, make the float32 inputs and outputs float16 too.
        verify: Run the file at several sizes and compare it with the model.
        examples: More real inputs to verify on, each like `args` or a dict by parameter. Without
            `shapes`, the axes in which they differ are dynamic.

    Raises:
        onnxport.Error: The model and any older file at `path` are then as they were.
    """
    is_auto = isinstance(shapes, str) and shapes == "auto"
    options = _native.read_options(path, None if is_auto else shapes, ranges, target, opset, verify)
    options.set_precision(precision, half_ports)
    options.auto_shapes = is_auto
    return export_with(options, model, args, kwargs, examples)


def export_with(
    options: _native.ExportOptions,
    model: Any,
    args: Any,
    kwargs: Any,
    examples: Any = (),
    axes: Sequence[_native.AxisRequest] = (),
) -> _native.Report:
    require_torch()
    from onnxport._source import Source
    from onnxport._state import MoreState, buffers_among

    source = Source(model, args, kwargs, examples, buffers_among(options.shaped_inputs))
    with source.evaluating():
        while True:
            try:
                return _native.export(source, OnnxRuntime(), options, axes)
            except MoreState as found:
                source.add_state(found.names)


def require_torch() -> None:
    oldest = "{}.{}".format(*OLDEST_TORCH)
    install = f"install it with `pip install 'torch>={oldest}'`"
    with reporting("no-torch", "exporting needs PyTorch", install, usage=True):
        import torch
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < OLDEST_TORCH:
        message = f"onnxport needs PyTorch {oldest} or newer, and this is {torch.__version__}"
        raise _native.error("old-torch", message, install, usage=True)
