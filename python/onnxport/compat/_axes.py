"""Reading `dynamic_axes` and `dynamic_shapes`."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils import _pytree

from onnxport._error import bad_argument
from onnxport._native import AxisKind, AxisRequest
from onnxport._source import signature_of
from onnxport._tree import map_tensors, tensors
from onnxport.compat._call import Args, Kwargs
from onnxport.compat._options import unsupported

_HINTS = {"AUTO": AxisKind.MAY_VARY, "DYNAMIC": AxisKind.VARIES}
_LARGEST = 2**62


def from_dynamic_axes(given: Any) -> Iterator[AxisRequest]:
    form = "write it like `{'x': {0: 'batch'}}` or `{'x': [0]}`"
    if not isinstance(given, Mapping):
        raise bad_argument("`dynamic_axes` must be a dict", form)
    for name, axes in given.items():
        if isinstance(axes, list | tuple | set | range):
            axes = {axis: f"{name}_dynamic_axes_{i + 1}" for i, axis in enumerate(axes)}
        if not isinstance(name, str) or not isinstance(axes, Mapping | None):
            raise bad_argument(f"cannot read the dynamic axes of `{name}`", form)
        for axis, label in (axes or {}).items():
            if label is not None:
                yield _request(name, _index(axis), label)


def from_dynamic_shapes(
    given: Any, model: torch.nn.Module, args: Args, kwargs: Kwargs
) -> Iterator[AxisRequest]:
    if isinstance(given, torch.export.ShapesCollection | torch.export.AdditionalInputs):
        collection: Any = given
        given = collection.dynamic_shapes(model, args, kwargs)
    if not isinstance(given, Mapping | list | tuple):
        raise unsupported(f"a {type(given).__name__} as `dynamic_shapes`", "give a dict or a tuple")
    args, kwargs = map_tensors((args, kwargs), torch.Tensor.detach)  # one may stand in two places
    positions = {id(x): i for i, (_, x) in enumerate(tensors((args, kwargs)))}
    bound = signature_of(model).bind(*args, **kwargs).arguments
    if isinstance(given, Mapping):
        arguments: Any = {**bound, **kwargs}
    else:
        arguments = list(bound.values()) if len(given) == len(bound) else [*args, *kwargs.values()]
    for path, tensor, axes in _paired("dynamic_shapes", arguments, given):
        for axis, dim in axes.items() if isinstance(axes, Mapping) else enumerate(axes):
            if isinstance(dim, int):
                if tensor.shape[_index(axis) : axis + 1 or None] != (dim,):
                    raise bad_argument(f"`{path}` has {dim} for axis {axis}, unlike the example")
            elif dim is not None and _hint(dim) != "STATIC":
                yield _request(positions[id(tensor)], _index(axis), dim)


def from_program(program: torch.export.ExportedProgram) -> Iterator[AxisRequest]:
    """The axes that it was exported with."""
    names = program.graph_signature.user_inputs
    values = [
        n.meta["val"] for n in program.graph.nodes if n.op == "placeholder" and n.name in names
    ]
    for position, tensor in enumerate(filter(torch.is_tensor, values)):
        for axis, size in enumerate(tensor.shape):
            if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                yield AxisRequest(position, axis, AxisKind.VARIES)


def _paired(path: str, value: Any, given: Any) -> Iterator[tuple[str, torch.Tensor, Any]]:
    """Each tensor in `value`, with what stands in the same place in `given`."""
    if given is None:
        return
    if isinstance(value, torch.Tensor):
        is_list = isinstance(given, list | tuple) and len(given) in (0, value.dim())
        if not is_list and not isinstance(given, Mapping):
            raise bad_argument(f"`{path}` must be a dict by axis, or list all {value.dim()} axes")
        yield path, value, given
        return
    if not isinstance(given, Mapping | list | tuple):
        if isinstance(given, int) or _hint(given) == "STATIC":
            return
        raise unsupported(f"`{path}`, which is not for a tensor", "pass that argument as a tensor")
    if isinstance(given, Mapping):
        children = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        if unknown := [key for key in given if key not in children]:
            known = "the keys there are " + ", ".join(map(str, children))
            raise bad_argument(f"`{path}` has `{unknown[0]}`, which the example lacks", known)
    else:
        children = _pytree.tree_leaves(value, is_leaf=lambda node: node is not value)
        if len(children) != len(given) or any(child is value for child in children):
            raise bad_argument(f"`{path}` does not have the form of the example")
    for key, part in given.items() if isinstance(given, Mapping) else enumerate(given):
        yield from _paired(f"{path}[{key!r}]", children[key], part)


def _request(port: str | int, axis: int, dim: Any) -> AxisRequest:
    if isinstance(dim, str):
        return AxisRequest(port, axis, AxisKind.VARIES, dim)
    if isinstance(dim, torch.export.Dim):
        root, length = getattr(dim, "root", dim), getattr(dim, "fn", lambda n: n)
        formula = int(length(1) - length(0)), int(length(0))
        return AxisRequest(port, axis, AxisKind.FORMULA, root.__name__, *_ends(root), *formula)
    if _hint(dim) in _HINTS:
        return AxisRequest(port, axis, _HINTS[_hint(dim)], "", *_ends(dim))
    raise bad_argument(f"axis {axis} has {dim!r}", "give a name or a `torch.export.Dim`")


def _hint(dim: Any) -> str:
    """The word AUTO for `Dim.AUTO`, and so on; empty for anything else."""
    return str(getattr(getattr(dim, "type", None), "name", ""))


def _ends(dim: Any) -> tuple[int, int | None]:
    is_open = dim.max is None or dim.max > _LARGEST
    return int(dim.min or 0), None if is_open else int(dim.max)


def _index(axis: Any) -> int:
    if not isinstance(axis, numbers.Integral) or abs(int(axis)) > _LARGEST:
        raise bad_argument(f"an axis must be given by its number, not as {axis!r}")
    return int(axis)
