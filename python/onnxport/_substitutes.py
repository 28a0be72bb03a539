"""What to export in place of users' own operators. PyTorch is imported only on first use."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, TypeVar

from onnxport._error import bad_argument

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Substitute:
    original: Any
    function: Callable[..., Any]
    node: str | None
    version: int


# By the `id` of an operator's overload, an `autograd.Function` or a function.
SUBSTITUTES: dict[int, Substitute] = {}


def substitute(
    original: Any, *, node: str | None = None, version: int = 1
) -> Callable[[Function], Function]:
    """Export the decorated function wherever the model calls `original`.

    The model itself is left alone, so verification compares the file with `original`.

    Args:
        original: An operator from `torch.ops` or `torch.library.custom_op`, a subclass of
            `torch.autograd.Function`, or any function, such as one of a C++ extension.
        node: Write one ONNX node of this type, like `"com.example::Warp"`. Tensors become its
            inputs, and the function's other parameters its attributes. The function then only
            returns tensors with the shapes and types of the results.
        version: The version of the node's domain.
    """
    if node is not None and not re.fullmatch(r"(?!ai\.onnx::)[\w.-]+::\w+", str(node)):
        message = f"`node` must name a domain of your own and an operator, not {node!r}"
        raise bad_argument(message, 'write it like "com.example::Warp"')
    if type(version) is not int or not 0 < version < 2**31:
        raise bad_argument(f"`version` must be a positive whole number, not {version!r}")
    originals = _overloads(original)

    def register(function: Function) -> Function:
        if not callable(function) or function is original:
            raise bad_argument("a substitute must be another function")
        for each in originals:
            SUBSTITUTES[id(each)] = Substitute(each, function, node, version)
        return function

    return register


def _overloads(original: Any) -> list[Any]:
    import torch

    if isinstance(original, torch._library.custom_ops.CustomOpDef):
        return [original._opoverload]
    if isinstance(original, torch._ops.OpOverloadPacket):
        return [getattr(original, name) for name in original.overloads()]  # type: ignore[no-untyped-call]
    is_class = isinstance(original, type) and not issubclass(original, torch.autograd.Function)
    owner = getattr(original, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        return [owner]  # its `apply`
    if not callable(original) or is_class or isinstance(original, torch.nn.Module):
        message = f"{original!r} is no operator, autograd.Function or function"
        raise bad_argument(message, "for a module, give the `forward` of its class")
    return [getattr(original, "__func__", original)]
