"""The stand-in for `torch.onnx.export`. PyTorch is imported only once it is called."""

import io
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from onnxport import _native
from onnxport._api import export_with, require_torch
from onnxport._error import bad_argument
from onnxport._files import File
from onnxport.compat._options import require_defaults, unsupported
from onnxport.compat._program import Program

_WARNING = "warning: "
# The arguments that must keep their defaults.
_FIXED = {
    "aten": False,
    "autograd_inlining": True,
    "custom_opsets": None,
    "custom_translation_table": None,
    "dump_exported_program": False,
    "export_modules_as_functions": False,
    "export_raw_ir": False,
    "optimize": True,
    "profile": False,
    "report": False,
}
# These steer PyTorch's own exporters, and the file computes the same at any value.
_WITHOUT_EFFECT = {
    *("_retain_param_name", "artifacts_dir", "do_constant_folding", "enable_onnx_checker"),
    *("example_outputs", "fallback", "strip_doc_string"),
}


def export(
    model: Any,
    args: Any = (),
    f: File | IO[bytes] | None = None,
    export_params: bool = True,
    verbose: bool | None = None,
    training: Any = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    opset_version: int | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Any = None,
    dynamo: bool | None = None,
    external_data: bool | None = None,
    use_external_data_format: bool | None = None,
    keep_initializers_as_inputs: bool | None = None,
    operator_export_type: Any = None,
    verify: bool = True,
    **others: Any,
) -> Program | None:
    """`torch.onnx.export` with onnxport behind it, and so with a verified file.

    Returns:
        A stand-in for `ONNXProgram`, or None with `dynamo=False`.

    Raises:
        onnxport.Error: Also for an argument that onnxport cannot honour.
    """
    require_torch()
    from onnxport.compat import _call

    require_defaults({name: others[name] for name in others if name not in _WITHOUT_EFFECT}, _FIXED)
    is_path = isinstance(f, str | os.PathLike)
    is_binary = hasattr(f, "write") and not isinstance(f, io.TextIOBase)
    if not (is_path or is_binary or (f is None and dynamo is not False)):
        raise bad_argument(f"`f` must be a path or a binary file, not {type(f).__name__}")
    module = _call.module_for(model)
    _check_modes(module, export_params, training, operator_export_type)
    inputs, outputs = _names("input_names", input_names), _names("output_names", output_names)
    is_old_call = not dynamo and kwargs is None and dynamic_shapes is None
    args, keywords = _call.split_arguments(model, module, args, kwargs)
    as_declared = is_old_call or dynamo is False or bool(dynamic_axes and not dynamic_shapes)
    if as_declared:
        args, keywords = _call.with_numbers_as_inputs(args, keywords, len(inputs))
    keywords = _call.in_input_order(module, args, keywords, inputs, as_declared)
    axes = _read_axes(model, module, args, keywords, dynamic_axes, dynamic_shapes)
    is_external = bool(external_data or use_external_data_format)
    is_direct = is_path and not keep_initializers_as_inputs

    def export_in(scratch: Path) -> _native.Report:
        path = f if is_direct else scratch / "model.onnx"
        options = _native.read_options(path, None, None, "onnxruntime", opset_version, verify)
        _native.set_layout(options, inputs, outputs, is_direct and is_external)
        with _call.in_onnx_export(module):
            return export_with(options, module, args, keywords, axes=axes)

    program = Program(export_in, list(keywords))
    if f is not None and not is_direct:
        listed = bool(keep_initializers_as_inputs)
        program.save(f, keep_initializers_as_inputs=listed, external_data=is_external)
    if verbose:
        print(program.report)
    for note in program.report.notes:
        if note.startswith(_WARNING):
            warnings.warn(note.removeprefix(_WARNING), stacklevel=2)
    return None if dynamo is False else program


def _check_modes(model: Any, export_params: Any, training: Any, operators: Any) -> None:
    if not export_params:
        raise unsupported("`export_params=False`")
    mode = getattr(training, "name", "TRAINING" if training else "EVAL")
    if mode == "TRAINING" or (mode == "PRESERVE" and any(m.training for m in model.modules())):
        raise unsupported("an export in training mode", "leave out `training`")
    # The fallbacks allow other operators than ONNX's, and do not ask for them.
    allowed = ("ONNX", "ONNX_ATEN_FALLBACK", "ONNX_FALLTHROUGH")
    if operators is not None and getattr(operators, "name", None) not in allowed:
        raise unsupported(f"`operator_export_type={operators}`")


def _names(argument: str, given: Any) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = list(given) if is_list else [] if given is None else [given]
    if not all(isinstance(name, str) for name in names):
        raise bad_argument(f"`{argument}` must be a list of strings")
    return names


def _read_axes(
    model: Any, module: Any, args: Any, kwargs: Any, dynamic_axes: Any, dynamic_shapes: Any
) -> list[_native.AxisRequest]:
    import torch

    from onnxport.compat import _axes

    if dynamic_shapes is not None and dynamic_shapes not in ((), [], {}):
        return list(_axes.from_dynamic_shapes(dynamic_shapes, module, args, kwargs))
    if dynamic_axes:
        return list(_axes.from_dynamic_axes(dynamic_axes))
    return (
        list(_axes.from_program(model)) if isinstance(model, torch.export.ExportedProgram) else []
    )
