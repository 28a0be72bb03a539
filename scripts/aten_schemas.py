"""Writes src/saved/schemas.inc: what the installed PyTorch declares about its operators.

A saved program names its arguments and leaves out the defaults, and the native program has no
PyTorch to ask. Operators with no lowering are listed too, so only a new PyTorch outdates the table.
"""

import json
import re
from pathlib import Path
from typing import Any

import torch
import torchvision  # noqa: F401  (it registers operators)

TABLE = Path(__file__).parents[1] / "src/saved/schemas.inc"
NEVER_IN_INFERENCE = re.compile(
    r"backward|_foreach|sparse|cudnn|mkldnn|miopen|_mps|nested|fbgemm|_test_|_fused_(ada|sgd)|dimname"
)


def name_of(schema: Any) -> str:
    return f"{schema.name}.{schema.overload_name}" if schema.overload_name else str(schema.name)


def is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and parameter.alias_info.is_write


def functional_twin(schema: Any) -> str:
    """Overload names differ between twins, as in `pow_.Scalar` and `pow.Tensor_Scalar`."""
    twin = schema.name.replace("__i", "__") if "::__i" in schema.name else schema.name[:-1]
    types = [str(parameter.type) for parameter in schema.arguments]
    for other in torch._C._jit_get_schemas_for_operator(twin) if schema.name[-1] == "_" else ():
        if [str(parameter.type) for parameter in other.arguments] == types:
            return name_of(other)
    return ""


def memory_use(schema: Any) -> str:
    space, stem = schema.name.split("::")
    op = getattr(getattr(getattr(torch.ops, space), stem), schema.overload_name or "default")
    written = list(map(is_written, schema.arguments))
    if any(written[1:]):
        return "kWritesOthers"
    if torch.Tag.inplace_view in op.tags:
        return "kChangesView"
    if any(written):
        return "kInPlace"
    if schema.arguments and schema.arguments[0].alias_info is not None:
        return "kView"
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
        return "kComposite"
    return "kFresh"


def parameter_text(parameter: Any) -> str:
    """`name`, then `?` if it may be None, then `=` and its default as JSON unless that is None."""
    text = parameter.name + ("?" if isinstance(parameter.type, torch.OptionalType) else "")
    if not parameter.has_default_value() or parameter.default_value is None:
        return str(text)
    return f"{text}={json.dumps(parameter.default_value, separators=(',', ':'), allow_nan=False)}"


def rows() -> dict[str, str]:
    dispatched = set(torch._C._dispatch_get_all_op_names())
    found = {}
    for schema in torch._C._jit_get_all_schemas():
        name = name_of(schema)
        if name not in dispatched or not name.startswith(("aten::", "torchvision::")):
            continue
        if not schema.arguments:
            continue
        if NEVER_IN_INFERENCE.search(name.lower()) or any(p.is_out for p in schema.arguments):
            continue
        parameters = json.dumps(" ".join(map(parameter_text, schema.arguments)))
        twin = functional_twin(schema)
        fields = [f'"{name}"', parameters, memory_use(schema), *([f'"{twin}"'] if twin else [])]
        found[name] = "{" + ", ".join(fields) + "},"
    return dict(sorted(found.items()))


def header() -> str:
    version = ".".join(torch.__version__.split(".")[:2])
    return f"// Written by `make schemas` from PyTorch {version}."


if __name__ == "__main__":
    TABLE.write_text("\n".join([header(), *rows().values()]) + "\n")
