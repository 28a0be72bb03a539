"""Writes the operator schemas of the `onnx` package as tables for src/ops/schema.cpp.

Each schema becomes one record of fields, "<length>:<bytes>", in the order in which
src/ops/schema.cpp reads them. A list is its length followed by its items.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import defs, helper

DTYPES = {f"tensor({name.lower()})": number for name, number in onnx.TensorProto.DataType.items()}


def encode(item: Any) -> bytes:
    if isinstance(item, list):
        return encode(len(item)) + encode(tuple(item))
    if isinstance(item, tuple):
        return b"".join(map(encode, item))
    if not isinstance(item, bytes):
        item = str(int(item) if isinstance(item, bool) else item).encode()
    return b"%d:%s" % (len(item), item)


def parameter(formal: Any) -> tuple[Any, ...]:
    dtypes = sum(1 << DTYPES[name] for name in formal.types if name in DTYPES)
    others = " ".join(sorted(name.replace(" ", "") for name in formal.types if name not in DTYPES))
    option = formal.option.value
    return formal.name, formal.type_str, option, formal.is_homogeneous, dtypes, others


def attribute(formal: Any) -> tuple[Any, ...]:
    default = formal.default_value
    values = [helper.get_attribute_value(default)] if default.type else []
    return formal.name, formal.type.value, formal.required, values


def bodies(schema: Any) -> Iterator[tuple[int, bytes]]:
    for opset in sorted(schema.function_opset_versions):
        body = onnx.FunctionProto.FromString(schema.get_function_with_opset_version(opset))
        body.ClearField("doc_string")
        yield opset, body.SerializeToString()


def record(schema: Any) -> tuple[Any, ...]:
    return (
        (schema.deprecated, schema.min_input, schema.max_input),
        (schema.min_output, schema.max_output),
        [parameter(formal) for formal in schema.inputs],
        [parameter(formal) for formal in schema.outputs],
        [attribute(formal) for _, formal in sorted(schema.attributes.items())],
        list(bodies(schema)),
    )


def literal(data: bytes) -> str:
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(c) if c in plain else f"\\{c:03o}" for c in data) + '"sv'


def op_of(schema: Any) -> str:
    return f"{schema.domain}::{schema.name}" if schema.domain else str(schema.name)


def lines() -> Iterator[str]:
    schemas = defs.get_all_schemas_with_history()
    yield "constexpr Row kRows[] = {"
    for schema in sorted(schemas, key=lambda s: (op_of(s), s.since_version)):
        yield f'{{"{op_of(schema)}", {schema.since_version}, {literal(encode(record(schema)))}}},'
    yield "};"
    yield "constexpr std::pair<std::string_view, int> kNewestOpsets[] = {"
    for domain, (_, newest) in sorted(defs.C.schema_version_map().items()):
        yield f'{{"{domain}", {newest}}},'
    yield "};"
    yield "constexpr Release kReleases[] = {"
    for _, ir_version, opset, *_ in helper.VERSION_TABLE:
        yield f"{{{ir_version}, {opset}}},"
    yield "};"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(lines()) + "\n")
