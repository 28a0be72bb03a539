"""The Python for each operator of TorchScript. Those on tensors call `torch.ops`."""

import functools
import math
import operator
import types
from typing import Any

import torch

from onnxport._capture import context

ADVICE = "export the Python module that it was made from"

# TorchScript holds an element type as its place in this list.
_DTYPES = [
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.float32, torch.float64),
    *(torch.complex32, torch.complex64, torch.complex128, torch.bool),
    *(torch.qint8, torch.quint8, torch.qint32, torch.bfloat16),
]
_INFIX = """add:+ sub:- mul:* div:/ floordiv:// remainder:% eq:== ne:!= lt:< le:<= gt:> ge:>=
    __and__:& __or__:| __xor__:^ __lshift__:<< __rshift__:>>"""
_BUILTINS = "abs all any dict len list max min sorted str sum"
_MATH = "ceil cos exp floor isinf isnan log log10 sin sqrt tan tanh"
_METHODS = "append clear copy dim extend get index insert is_floating_point item numel pop reverse"
_PROPERTIES = "data device is_cpu is_cuda is_meta is_mps is_nested is_quantized is_sparse"
_TAKING_LISTS = "cat concat concatenate hstack stack vstack"
_FALSE = "has_torch_function is_autocast_cpu_enabled is_autocast_enabled"

# By name, without the namespace. `{all}` is every argument, and `{rest}` all but the first.
_PYTHON = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (op.split(":") for op in _INFIX.split())},
    **{name: f"math.{name}({{all}})" for name in _MATH.split()},
    **{name: f"{{0}}.{name}({{rest}})" for name in _METHODS.split()},
    **{name: f"{{0}}.{name}" for name in _PROPERTIES.split()},
    **{name: f"{name}({{all}})" for name in _BUILTINS.split()},
    **{name: f"list({{0}}.{name}())" for name in ("items", "keys", "values")},
    **dict.fromkeys(_FALSE.split(), "False"),
    **dict.fromkeys(("Print", "Uninitialized", "set_grad_enabled", "warn"), "None"),
    **dict.fromkeys(
        ("ListUnpack", "TupleUnpack", "_unwrap_optional", "cpu", "unchecked_cast"), "{0}"
    ),
    **dict.fromkeys(("TupleIndex", "__getitem__"), "{0}[{1}]"),
    **dict.fromkeys(("Int", "IntImplicit"), "int({0})"),
    **dict.fromkeys(("Float", "FloatImplicit"), "float({0})"),
    "Bool": "bool({0})",
    "CreateObject": "Object()",
    "DictConstruct": "pairs({all})",
    "EnumName": "{0}.name",
    "EnumValue": "{0}.value",
    "ListConstruct": "[{all}]",
    "NumToTensor": "torch.tensor({0}, dtype=torch.float64 if isinstance({0}, float) else None)",
    "RaiseException": "raise RuntimeError({0})",
    "ScalarImplicit": "{0}.item()",
    "TupleConstruct": "(*[{all}],)",
    "__contains__": "{1} in {0}",
    "__derive_index": "{1} + {0} * {2}",
    "__is__": "same({0}, {1})",
    "__isnot__": "not same({0}, {1})",
    "__not__": "not {0}",
    "__range_length": "max(0, -(({0} - {1}) // {2}))",
    "_set_item": "set_item({all})",
    "add_": "{0}.__iadd__({1})",
    "as_tensor": "torch.as_tensor({0}, dtype=dtype_of({1}))",
    "dtype": "DTYPES.index({0}.dtype)",
    "is_grad_enabled": "True",  # as by default, which turns fused transformer layers off
    "layout": "0",
    "neg": "-{0}",
    "pow": "float({0} ** {1})",
    "requires_grad": "{0}.requires_grad",
    "round": "float(round({0}))",
    "size": "{0}.size({rest})",
    "slice": "{0}[{1}:{2}:{3}]",
    "tensor": "torch.tensor({0}, dtype=dtype_of({1}))",
    "type": "{0}.type",
    "tolist": "{0}.tolist()",
}
# Overloads that only TorchScript has.
_OVERLOADS = {
    "aten::size": "list({0}.shape)",
    "aten::device": "torch.device({0})",
    "aten::to.prim_Device": "{0}.to(dtype_of({2}) or {0}.dtype, copy={4})",
    "aten::to.prim_dtype": "{0}.to(dtype_of({1}) or {0}.dtype, copy={3})",
    "aten::copy_.Tensor": "{0}.copy_({1})",
    "aten::copy_.int": "{0}.fill_({1})",
    "aten::copy_.float": "{0}.fill_({1})",
    "aten::split": "list({0}.split({1}, {2}))",
    "aten::contiguous": "{0}.contiguous(memory_format=MEMORY_FORMATS[{1}])",
    "aten::index.Tensor_hacked_twin": "aten.index.Tensor({all})",
    "aten::index_put.hacked_twin": "aten.index_put.default({all})",
    "aten::index_put_.hacked_twin": "aten.index_put_.default({all})",
}
# Capture knows lists of symbolic length in PyTorch's functions, not in its operators.
_OVERLOADS |= {
    **{f"aten::{name}": f"torch.{name}({{all}})" for name in _TAKING_LISTS.split()},
    "aten::pad_sequence": "torch._C._nn.pad_sequence({all})",
    "aten::chunk": "list({0}.chunk({rest}))",
    "aten::split.Tensor": "list({0}.split({rest}))",
    "aten::unbind.int": "list({0}.unbind({rest}))",
}


def expression(node: Any, args: list[str]) -> str:
    space, name = node.kind().split("::")
    if name in ("GetAttr", "SetAttr"):
        return (
            f"{name[:3].lower()}_attribute({', '.join([args[0], repr(node.s('name')), *args[1:]])})"
        )
    if name in ("Enter", "Exit") and str(node.inputsAt(0).type()).endswith(".no_grad"):
        return "None"
    if name == "TupleSlice":
        return f"{args[0]}[{node.i('beg')}:{node.i('end')}]"
    if name == "format":
        return args[0] if _is_only_shown(node) else f"{args[0]}.format({', '.join(args[1:])})"
    schema = None if node.schema() == "(no schema)" else _parsed(node.schema())
    overload = f"{node.kind()}.{schema.overload_name}".rstrip(".") if schema else node.kind()
    if overload not in _OVERLOADS and schema and _is_kernel(overload, schema):
        named = zip(schema.arguments, args, strict=True)
        given = [f"{p.name}={arg}" if p.kwarg_only else arg for p, arg in named]
        owner = "aten" if space == "aten" else f"torch.ops.{space}"
        return f"{owner}.{name}.{schema.overload_name or 'default'}({', '.join(given)})"
    form = _OVERLOADS.get(overload, _PYTHON.get(name) if space in ("aten", "prim") else None)
    if form is None:
        return refusal(f"`{overload}`")
    return form.format(*args, all=", ".join(args), rest=", ".join(args[1:]))


def refusal(what: str) -> str:
    """Refusing only once it is reached lets a file have anything in code that never runs."""
    return f"unsupported({what!r})"


_parsed = functools.cache(torch._C.parse_schema)


def _is_only_shown(text: Any) -> bool:
    """Whether a node's string only goes into messages, so that the sizes in it can be left out."""
    return all(
        use.user.kind() in ("prim::RaiseException", "prim::Print", "aten::warn")
        or (use.user.kind() == "aten::add" and _is_only_shown(use.user))
        for use in text.output().uses()
    )


def _is_kernel(overload: str, schema: Any) -> bool:
    """Whether capture sees it as an operator, and not as Python that reads a size or a value."""
    if not any("Tensor" in str(result.type) for result in schema.returns):
        return False
    try:
        return bool(torch._C._dispatch_has_kernel(overload))
    except RuntimeError:
        return False


def _unsupported(what: str) -> None:
    context.session().refuse(
        "unsupported-operator", f"{what} in TorchScript is not supported", ADVICE
    )


def _get_attribute(owner: Any, name: str) -> Any:
    return vars(owner)[name] if isinstance(owner, types.SimpleNamespace) else owner.getattr(name)


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, types.SimpleNamespace):
        vars(owner)[name] = value
    elif owner.getattr(name) is not value:  # `+=` assigns the tensor that it changed
        _unsupported(f"replacing the attribute `{name}`")


def _set_item(container: Any, key: Any, value: Any) -> Any:
    container[key] = value
    return container


GLOBALS = {
    "DTYPES": _DTYPES,
    "MEMORY_FORMATS": [
        *(torch.contiguous_format, torch.preserve_format),
        *(torch.channels_last, torch.channels_last_3d),
    ],
    "Object": types.SimpleNamespace,
    "aten": torch.ops.aten,
    "dtype_of": lambda code: None if code is None else _DTYPES[code],
    "get_attribute": _get_attribute,
    "math": math,
    "pairs": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "same": operator.is_,  # Python warns of `is` after a literal
    "set_attribute": _set_attribute,
    "set_item": _set_item,
    "torch": torch,
    "unsupported": _unsupported,
}
