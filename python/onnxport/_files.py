"""The public functions for ONNX files, which need no PyTorch."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxport import _native
from onnxport._api import Ranges, Shapes, require_torch
from onnxport._arrays import read_examples
from onnxport._error import bad_argument
from onnxport._runtime import OnnxRuntime

if TYPE_CHECKING:
    import torch

File = str | os.PathLike[str]
Example = Mapping[str, Any] | File


def convert(
    source: File,
    path: File,
    shapes: Shapes | None = None,
    ranges: Ranges | None = None,
    target: File = "onnxruntime",
    opset: int | None = None,
    verify: bool = True,
    *,
    examples: Sequence[Example] = (),
    keep_weight_inputs: bool = False,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    drop: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    precision: "str | torch.dtype" = "fp32",
    half_ports: bool = False,
) -> _native.Report:
    """Simplify the ONNX file `source` into `path`, after checking that both compute the same.

    `source` may also be a `.pt2` from `torch.export.save`, or a TorchScript file. `shapes` and
    `ranges` then mean what they do in `export`, and the options that edit a file do not apply.

    Args:
        shapes: Shapes like `"1,3,H,W"`, by input. A number fixes an axis, and a name labels it.
            An axis that the file fixes at another size is freed, if that is safe.
        ranges: The inclusive range in which to verify each labelled axis.
        target: The runtime that the file is for, or the path of a profile.
        opset: Write exactly this opset, or fail. If left out, the source's is kept.
        precision: `"fp16"` computes and stores in float16 wherever that is measured to be safe.
        half_ports: With `"fp16"`, make the float32 inputs and outputs float16 too.
        verify: Run both files at several sizes and compare them.
        examples: Real inputs to verify on: dicts of arrays by input, or .npz or .npy files.
        keep_weight_inputs: Do not make constants of inputs that have an initializer.
        inputs: Tensors to cut at, which become the first inputs.
        outputs: Tensors to cut at, which become the outputs.
        drop: Outputs to leave out, and inputs that nothing then reads.
        rename: New names for inputs and outputs. Only `examples` use these.

    Raises:
        onnxport.Error: Any older file at `path` is then as it was.
    """
    if not isinstance(source, str | os.PathLike):
        raise bad_argument(f"`source` must be the name of a file, not a {type(source).__name__}")
    options = _native.read_options(path, shapes, ranges, target, opset, verify)
    options.set_precision(precision, half_ports)
    given = read_examples(examples)
    try:
        edits = _native.Edits(inputs, outputs, drop, dict(rename or {}))
    except (TypeError, ValueError):
        raise bad_argument(
            "`inputs`, `outputs` and `drop` must be lists of names, and `rename` a dict of names"
        ) from None
    return _native.convert(source, options, given, bool(keep_weight_inputs), edits, OnnxRuntime())


def check(path: File, target: File | None = None) -> _native.CheckReport:
    """List everything that is wrong with the ONNX file `path`, without running it.

    Args:
        target: Also list what this runtime would refuse or get silently wrong.

    Returns:
        A report with `ok` and `problems`. Problems are not raised.

    Raises:
        onnxport.Error: If the file cannot be read as a model at all.
    """
    options = _native.read_options(path, None, None, target or "", None, False)
    return _native.check(options, target is not None)


def verify(
    model_or_path: "torch.nn.Module | File",
    path: File,
    *,
    target: str = "onnxruntime",
    shapes: Shapes | None = None,
    ranges: Ranges | None = None,
    examples: Sequence[Example] = (),
) -> _native.Report:
    """Check that the ONNX file `path` computes what another file or a PyTorch model does.

    Args:
        model_or_path: The reference. A model gets the file's inputs by name if `forward` has
            parameters of those names, and otherwise by position.
        target: The runtime that runs `path`. A reference file, which may be the same one, runs on
            ONNX Runtime.
        shapes: Shapes like `"1,3,H,W"` to run at, by input, in place of the declared ones.
        ranges: The inclusive range of each labelled axis.
        examples: Real inputs to run on: dicts of arrays by input, or .npz or .npy files.

    Raises:
        onnxport.Error: If the two differ, or cannot be run.
    """
    options = _native.read_options(path, shapes, ranges, target, None, True)
    given = read_examples(examples)
    if isinstance(model_or_path, str | os.PathLike):
        return _native.verify_against_file(model_or_path, options, given, OnnxRuntime())
    require_torch()
    from onnxport._reference import Reference

    reference = Reference(model_or_path, _native.input_names(path))
    return _native.verify_against_model(reference, options, given, OnnxRuntime())
