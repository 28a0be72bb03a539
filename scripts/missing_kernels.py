"""Writes a profile of the installed ONNX Runtime, by loading single nodes in it.

    missing_kernels.py          the profile `onnxruntime`, for the newest release
    missing_kernels.py NEWER    that of an older release, as what it lacks beyond the profile NEWER

Its list of kernels alone would not do: it also runs float16 through float32 kernels, and some
operators through their function bodies.
"""

import itertools
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import AttributeProto, helper
from onnx.defs import OpSchema
from onnxruntime.capi import _pybind_state as state

PROFILES = Path(__file__).parents[1] / "src/targets/profiles"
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

Gap = tuple[str, str, int, str]  # the operator, its constraint, the opset and the type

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


def load(graph: onnx.GraphProto, opset: int, ir_version: int = 8) -> None:
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=ir_version)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
    )


def loads(opset: int, ir_version: int) -> bool:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    try:
        load(
            helper.make_graph([helper.make_node("Neg", "x", "y")], "g", [x], [y]), opset, ir_version
        )
    except (state.Fail, state.InvalidArgument):
        return False
    return True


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
    try:
        load(graph, opset)
    except state.NotImplemented:
        return True
    except (state.Fail, state.InvalidArgument, state.InvalidGraph, state.RuntimeException):
        return False  # made-up attributes are refused only once a kernel has been found
    return False


def gaps_of(name: str, opset: int, whole: bool) -> dict[str, tuple[str, ...]]:
    """For each type constraint of an operator's inputs, the types that have no kernel.

    A constraint that has none at all counts only with `whole`.
    """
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
        if missing and (whole or len(missing) < len(choices)):
            gaps[constraint] = missing
    return gaps


def listed(profile: str) -> set[Gap]:
    given = json.loads((PROFILES / f"{profile}.json").read_text())
    gaps = listed(given["extends"]) if "extends" in given else set()
    for row in given["types"]:
        opsets = range(row["opsets"][0], row["opsets"][1] + 1)
        gaps |= set(itertools.product(row["operators"], [row["constraint"]], opsets, row["lacks"]))
    return gaps


def measured(opsets: range, whole: bool = False) -> set[Gap]:
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    return {
        (name, constraint, opset, dtype)
        for name in names
        if not any(word in name for word in TYPED)
        for opset in opsets
        for constraint, types in gaps_of(name, opset, whole).items()
        for dtype in types
    }


def rows(gaps: set[Gap]) -> Iterator[dict[str, Any]]:
    """Operators that lack the same types in the same run of opsets share a row."""
    lacking = defaultdict(set)
    for name, constraint, opset, dtype in gaps:
        lacking[name, constraint, opset].add(dtype)
    operators = defaultdict(list)
    for name, constraint in sorted({gap[:2] for gap in gaps}):
        by_opset = [(sorted(lacking[name, constraint, opset]), opset) for opset in OPSETS]
        for types, run in itertools.groupby(by_opset, lambda pair: pair[0]):
            alike = [opset for _, opset in run]
            if types:
                operators[constraint, (alike[0], alike[-1]), tuple(types)].append(name)
    for (constraint, opsets, types), names in operators.items():
        yield {"operators": names, "constraint": constraint, "opsets": opsets, "lacks": types}


def one_row_to_a_line(fields: dict[str, Any]) -> str:
    def text(key: str, value: Any) -> str:
        if key not in ("types", "limits"):
            return json.dumps(value)
        return "[" + ",".join(f"\n    {json.dumps(row)}" for row in value) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{k}": {text(k, v)}' for k, v in fields.items()) + "\n}\n"


def write_profile(newer: str | None) -> None:
    release = ".".join(onnxruntime.__version__.split(".")[:2])
    opsets = range(OPSETS[0], max(opset for opset in OPSETS if loads(opset, 8)) + 1)
    fields: dict[str, Any] = {"title": "ONNX Runtime, the newest release", "lenient": True}
    gaps = measured(opsets, whole=newer is not None)
    if newer is not None:
        gaps -= listed(newer)
        fields = {
            "title": f"ONNX Runtime {release}",
            "extends": newer,
            "opsets": [opsets[0], opsets[-1]],
            "ir_version": max(v for v in range(8, onnx.IR_VERSION + 1) if loads(opsets[0], v)),
        }
    fields["runtime"] = "onnxruntime"
    fields["source"] = f"measured on ONNX Runtime {onnxruntime.__version__}, CPU provider"
    fields["types"] = list(rows(gaps))
    if absent := [row for row in fields["types"] if "float32" in row["lacks"]]:
        fields["limits"] = [
            {"operators": row["operators"], "opsets": row["opsets"], "reason": "it has no kernel"}
            for row in absent
        ]
    name = "onnxruntime" if newer is None else f"onnxruntime-{release}"
    (PROFILES / f"{name}.json").write_text(one_row_to_a_line(fields))


if __name__ == "__main__":
    write_profile(sys.argv[1] if len(sys.argv) > 1 else None)
