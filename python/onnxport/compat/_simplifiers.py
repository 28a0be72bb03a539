"""Stand-ins for `onnxsim.simplify` and `onnxslim.slim`.

Each argument becomes the same tool's flag on `onnxport convert`. One that onnxport cannot honour
raises `onnxport.Error`. The models are those of the `onnx` package, which must be installed.
"""

from __future__ import annotations

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxport import _cli, _native
from onnxport._error import bad_argument, reporting
from onnxport._files import File
from onnxport.compat._options import load_proto, require_defaults

if TYPE_CHECKING:
    import onnx

Shapes = Mapping[Any, Sequence[int | str]]

_INTERRUPTED = 130
# The arguments that must keep their defaults.
_FIXED_IN_SIMPLIFY = {
    "skip_shape_inference": False,
    "custom_lib": None,
    "initializers_as_constants": True,
    "inline_functions": False,
    "import_custom_schemas": True,
    "extra_optimizers": None,
    "custom_rewriter": None,
    "function_rewrite_rules": None,
    "check_rtol": 1e-4,
    "check_atol": 1e-5,
    "input_fill": "random",
    "providers": None,
    "gemm_fusion_backend": "ort_cpu",
    "profile": None,
    "ort_profile": None,
    "merge_ort_profile": False,
    "certify": None,
    "check_hazards": False,
    "check_gradients": False,
    "gradient_precision": "fp32",
    "range_opt": False,
}
_FIXED_IN_SLIM = {
    "dtype": None,
    "no_shape_infer": False,
    "inspect": False,
    "dump_to_disk": False,
    "verbose": False,
}


def simplify(
    model: onnx.ModelProto | File,
    check_n: int = 0,
    perform_optimization: bool = True,
    skip_fuse_bn: bool = False,
    overwrite_input_shapes: Shapes | None = None,
    test_input_shapes: Shapes | None = None,
    skipped_optimizers: Sequence[str] | None = None,
    skip_constant_folding: bool = False,
    skip_shape_inference: bool = False,
    input_data: Mapping[str, Any] | None = None,
    dynamic_input_shape: bool = False,
    custom_lib: str | None = None,
    include_subgraph: bool = False,
    unused_output: Sequence[str] | None = None,
    tensor_size_threshold: str = "1.5GB",
    mutable_initializer: bool = False,
    *,
    input_shapes: Shapes | None = None,
    target_opset_version: int | str | None = None,
    output_path: File | None = None,
    external_data_threshold: str = "100MB",
    **others: Any,
) -> tuple[onnx.ModelProto, bool]:
    """The simplified model, and False if it was compared with `model` and differs.

    Outputs are compared only if `check_n` is above 0, or inputs to compare on are given.
    """
    others |= {"skip_shape_inference": skip_shape_inference, "custom_lib": custom_lib}
    require_defaults(others, _FIXED_IN_SIMPLIFY)
    flags = _flags(
        skip_optimization=not perform_optimization,
        skip_fuse_bn=bool(skip_fuse_bn),
        overwrite_input_shape=_shape_words(overwrite_input_shapes) + _shape_words(input_shapes),
        skip_optimizer=skipped_optimizers,
        skip_constant_folding=bool(skip_constant_folding),
        dynamic_input_shape=bool(dynamic_input_shape),
        include_subgraph=bool(include_subgraph),
        unused_output=unused_output,
        no_large_tensor=tensor_size_threshold,
        mutable_initializer=bool(mutable_initializer),
        target_opset=target_opset_version,
        external_data_threshold=external_data_threshold,
    )
    with tempfile.TemporaryDirectory() as folder:
        check = _flags(
            model_check=bool(check_n),
            test_input_shape=_shape_words(test_input_shapes),
            input_data_path=_array_words(input_data, folder),
        )
        source, scratch = _as_file(model, folder), Path(folder, "simplified.onnx")
        if _convert(source, output_path or scratch, flags, check):
            return load_proto(output_path or scratch), True
        _convert(source, scratch, flags, [])
        return load_proto(scratch), False


def slim(
    model: onnx.ModelProto | File,
    output_model: File | None = None,
    *,
    input_shapes: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    skip_optimizations: Sequence[str] | None = None,
    skip_fusion_patterns: Sequence[str] | None = None,
    size_threshold: int | None = None,
    save_as_external_data: bool = False,
    model_check: bool = False,
    model_check_inputs: Sequence[str] | None = None,
    **others: Any,
) -> onnx.ModelProto | None:
    """The simplified model; None if it went to `output_model`, or was compared and differs.

    Outputs are compared only if `model_check` is set, or inputs to compare on are given.
    """
    require_defaults(others, _FIXED_IN_SLIM)
    if save_as_external_data and not output_model:
        raise bad_argument("`save_as_external_data` needs `output_model`")
    flags = _flags(
        input_shapes=input_shapes,
        inputs=inputs,
        outputs=outputs,
        skip_optimizations=skip_optimizations,
        skip_fusion_patterns=skip_fusion_patterns,
        size_threshold=size_threshold or None,
        save_as_external_data=bool(save_as_external_data),
    )
    check = _flags(model_check=bool(model_check), model_check_inputs=model_check_inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = output_model or Path(folder, "simplified.onnx")
        agrees = _convert(_as_file(model, folder), path, flags, check)
        return load_proto(path) if agrees and not output_model else None


def _flags(**values: Any) -> list[str]:
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words += [flag] * value
        elif isinstance(value, Iterable) and not isinstance(value, str):
            words += [f"{flag}={item}" for item in value]
        elif value is not None:
            words.append(f"{flag}={value}")
    return words


def _shape_words(shapes: Shapes | None) -> list[str]:
    """The name None stands for the only input."""
    if not isinstance(shapes, Mapping | None):
        raise bad_argument("shapes must be a dict", "write `{'x': [1, 3, 224, 224]}`")
    return [f"{name or ''}:{','.join(map(str, axes))}" for name, axes in (shapes or {}).items()]


def _array_words(arrays: Mapping[str, Any] | None, folder: str) -> list[str]:
    words = []
    with reporting("bad-example", "`input_data` is not a dict of arrays", usage=True):
        for index, (name, given) in enumerate((arrays or {}).items()):
            array = np.asarray(given)
            np.save(f"{folder}/{index}.npy", array.astype(str) if array.dtype == object else array)
            words.append(f"{name}:{folder}/{index}.npy")
    return words


def _as_file(model: onnx.ModelProto | File, folder: str) -> File:
    if isinstance(model, str | os.PathLike):
        return model
    import onnx

    if not isinstance(model, onnx.ModelProto):
        raise bad_argument(f"`model` must be a ModelProto or a path, not a {type(model).__name__}")
    path = Path(folder, "model.onnx")
    advice = "save a model of 2 GB or more with external data, and pass its path"
    with reporting("too-large", "cannot serialize the model", advice, usage=True):
        path.write_bytes(model.SerializeToString())
    return path


def _convert(source: File, path: File, flags: list[str], check: list[str]) -> bool:
    """False, with a warning, if the result differs from the source. Nothing is then written."""
    files = [os.path.abspath(source), os.path.abspath(path)]
    status, out, err = _cli.run(["convert", *files, "--json", *flags, *(check or ["--no-verify"])])
    if status == 0:
        return True
    if status == _INTERRUPTED:
        raise KeyboardInterrupt
    cause = json.loads(out)["diagnostics"][0]
    if cause["code"] == "verification-failed":
        warnings.warn(err, RuntimeWarning, stacklevel=3)
        return False
    message = "; ".join([cause["message"], *cause["notes"]])
    raise _native.error(cause["code"], message, cause["help"] or "", usage=status == 2)
