"""Writes src/opset/onnxruntime_kernels.inc, by loading single nodes in the installed ONNX Runtime.

Its list of kernels alone would not do: it also runs float16 through float32 kernels, and some
operators through their function bodies.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import AttributeProto, helper
from onnx.defs import OpSchema
from onnxruntime.capi import _pybind_state as state

TABLE = Path(__file__).parents[1] / "src/opset/onnxruntime_kernels.inc"
OPSETS = range(7, onnx.defs.onnx_opset_version() + 1)
TYPES = {
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")},
    "float16": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
}
REALS = ("float16", "bfloat16", "double")
# The types of these are part of their meaning.
TYPED = ("Cast", "Quantize", "Dequantize", "QLinear", "Integer", "Sequence", "Optional", "BitShift")
# These load, and fail when they run.
UNFINISHED = {("LSTM", "double"), ("GRU", "double")}
PLACEHOLDERS: dict[int, Any] = {AttributeProto.INT: 1, AttributeProto.INTS: [1, 1]}

KERNELS = defaultdict(list)
for kernel in state.get_all_opkernel_def():
    if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
        KERNELS[kernel.op_name].append(kernel)


def allowed(schema: OpSchema, constraint: str) -> list[str]:
    listed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    return [name for name in TYPES if f"tensor({name})" in listed.get(constraint, [constraint])]


def is_registered(schema: OpSchema, constraint: str, dtype: str) -> bool:
    return any(
        kernel.version_range[0] <= schema.since_version <= kernel.version_range[1]
        and f"tensor({dtype})" in kernel.type_constraints.get(constraint, [])
        for kernel in KERNELS[schema.name]
    )


def lacks_kernel(schema: OpSchema, opset: int, constraint: str, dtype: str) -> bool:
    """Whether a node fails to load for want of a kernel. Other real inputs get its type too."""

    def port(parameter: Any) -> onnx.ValueInfoProto:
        choices = allowed(schema, parameter.type_str)
        is_real = dtype in REALS and "int64" not in choices
        wanted = [dtype] if parameter.type_str == constraint or is_real else ["float", "int64"]
        name = next(each for each in wanted + choices if each in choices)
        code = onnx.TensorProto.DataType.Value(name.upper())
        return helper.make_tensor_value_info(parameter.name, code, None)

    inputs = [port(each) for each in schema.inputs[: max(schema.min_input, 1)]]
    if all(each.type_str != constraint for each in schema.inputs[: len(inputs)]):
        return False
    outputs = [f"y{i}" for i in range(max(schema.min_output, 1))]
    required = {k: PLACEHOLDERS.get(v.type, "") for k, v in schema.attributes.items() if v.required}
    node = helper.make_node(schema.name, [each.name for each in inputs], outputs, **required)
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name=y) for y in outputs])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    except state.NotImplemented:
        return True
    except (state.Fail, state.InvalidArgument, state.InvalidGraph, state.RuntimeException):
        return False  # made-up attributes are refused only once a kernel has been found
    return False


def gaps_of(name: str, opset: int) -> dict[str, tuple[str, ...]]:
    """For each type constraint of an operator's inputs, the types that have no kernel."""
    if not onnx.defs.has(name, opset):
        return {}
    schema = onnx.defs.get_schema(name, opset)
    is_plain = all(allowed(schema, each.type_str) for each in schema.inputs)
    if schema.deprecated or not is_plain or {"dtype", "body"} & set(schema.attributes):
        return {}
    gaps = {}
    for constraint in sorted({each.type_str for each in schema.inputs}):
        choices = allowed(schema, constraint)
        missing = tuple(
            TYPES[dtype]
            for dtype in choices
            if (name, dtype) in UNFINISHED
            or (
                not is_registered(schema, constraint, dtype)
                and lacks_kernel(schema, opset, constraint, dtype)
            )
        )
        if 0 < len(missing) < len(choices):
            gaps[constraint] = missing
    return gaps


def rows(opsets: range = OPSETS) -> Iterator[tuple[str, str, int, int, tuple[str, ...]]]:
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    for name in sorted(names):
        if any(word in name for word in TYPED):
            continue
        gaps = {opset: gaps_of(name, opset) for opset in opsets}
        for constraint in sorted(set().union(*gaps.values())):
            by_opset = [(gaps[opset].get(constraint), opset) for opset in opsets]
            for types, run in itertools.groupby(by_opset, lambda pair: pair[0]):
                alike = [opset for _, opset in run]
                if types:
                    yield name, constraint, alike[0], alike[-1], types


if __name__ == "__main__":
    lines = [
        f"// From scripts/missing_kernels.py, for ONNX Runtime {onnxruntime.__version__} on CPUs.",
        *(f'{{"{op}", "{c}", {a}, {b}, "{" ".join(types)}"}},' for op, c, a, b, types in rows()),
    ]
    TABLE.write_text("\n".join(lines) + "\n")
