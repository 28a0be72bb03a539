"""The model and its example, as `torch.onnx.export` reads them."""

import contextlib
import importlib
import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxport._error import bad_argument
from onnxport._source import checked_model, signature_of
from onnxport._tree import tensors

Args = tuple[Any, ...]
Kwargs = dict[str, Any]


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function
        self.eval()


def module_for(model: Any) -> torch.nn.Module:
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    function = getattr(model, "_torchdynamo_inline", model)  # the source of a scripted function
    return _Function(function) if inspect.isfunction(function) else checked_model(model)


def split_arguments(
    given: Any, model: torch.nn.Module, args: Any, kwargs: Any
) -> tuple[Args, Kwargs]:
    """A dict at the end holds keywords, and anything but a tuple is one argument."""
    if isinstance(given, torch.export.ExportedProgram) and given.example_inputs:
        args, kwargs = given.example_inputs
        return args, dict(kwargs)
    if not isinstance(kwargs, Mapping | None):
        raise bad_argument(f"`kwargs` must be a dict, not {type(kwargs).__name__}")
    args = args if isinstance(args, tuple) else (args,)
    calls = [(args, dict(kwargs or {}))]
    if args and isinstance(args[-1], Mapping) and not kwargs:
        calls.insert(0, (args[:-1], dict(args[-1])))
    if len(args) == 1 and isinstance(args[0], list):
        calls.append((tuple(args[0]), dict(kwargs or {})))
    misfits = []
    for positional, keywords in calls:
        try:
            signature_of(model).bind(*positional, **keywords)
        except TypeError as error:
            misfits.append(error)
        else:
            return positional, keywords
    usage = f"the parameters of `forward` are {', '.join(signature_of(model).parameters)}"
    raise bad_argument(f"the example does not fit `forward`: {misfits[0]}", usage)


def in_input_order(
    model: torch.nn.Module, args: Args, kwargs: Kwargs, names: Sequence[str], as_declared: bool
) -> Kwargs:
    """PyTorch's exporters differ in the order that `input_names` gives to keywords.

    Where the names are the keywords themselves, they leave no doubt.
    """
    named = list(names[len(tensors(args)) :])
    if named and sorted(named) == sorted(name for name, _ in tensors(kwargs)):
        order = [name.partition(".")[0] for name in named]
    else:
        order = list(signature_of(model).parameters) if as_declared else []
    return {key: kwargs[key] for key in [*order, *kwargs] if key in kwargs}


def with_numbers_as_inputs(args: Args, kwargs: Kwargs, count: int) -> tuple[Args, Kwargs]:
    """The TorchScript exporter makes inputs of numbers, which shows in `count` names."""

    def as_input(value: Any) -> Any:
        if isinstance(value, float):
            return torch.tensor(value, dtype=torch.float64)
        return torch.tensor(value) if isinstance(value, int) else value

    changed = tuple(map(as_input, args)), {key: as_input(x) for key, x in kwargs.items()}
    return changed if len(tensors((args, kwargs))) < count else (args, kwargs)


@contextlib.contextmanager
def in_onnx_export(model: torch.nn.Module) -> Iterator[None]:
    """Models ask `torch.onnx.is_in_onnx_export()`, and may then return other things."""
    sources = {type(module).__module__ for module in model.modules()}
    for kind in torch.autograd.Function.__subclasses__():
        if hasattr(kind, "symbolic") and kind.__module__ in sources:
            message = f"onnxport exports `{kind.__name__}.forward`, and does not use its `symbolic`"
            warnings.warn(message, stacklevel=4)
    flags: Any = importlib.import_module("torch.onnx._internal.exporter._flags")
    before, flags._is_onnx_exporting = flags._is_onnx_exporting, True
    try:
        yield
    finally:
        flags._is_onnx_exporting = before
