"""Building the model that the command line names."""

import importlib
import importlib.util
import operator
import pickle
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from onnxport import _libraries, _native
from onnxport._arrays import RawTensor
from onnxport._error import bad_argument, reporting
from onnxport._source import to_torch
from onnxport._tree import tensors

# Where training checkpoints keep the weights, beside the optimizer's state.
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_NO_WEIGHTS = Path("none")


def build(factory: str, weights: Path | None) -> tuple[torch.nn.Module, Any, Any]:
    """The model, args and kwargs; the last two are None if the factory leaves them out."""
    library, _, name = factory.partition(":")
    if library in _libraries.LIBRARIES and name:
        model, kwargs = _libraries.build(library, name, pretrained=weights is None)
        built = model, None, kwargs
    else:
        built = _call_factory(factory)
    if weights is not None and weights != _NO_WEIGHTS:
        _load_weights(built[0], weights)
    return built


def with_inputs(example: dict[str, Any], made: dict[str, RawTensor]) -> dict[str, Any]:
    """A library's example with made-up tensors in place of its own. Integers keep their values."""
    kwargs = {name: value for name, value in example.items() if not tensors(value)}
    for name, raw in made.items():
        tensor, own = to_torch(raw), example.get(name)
        if isinstance(own, torch.Tensor) and not own.is_floating_point():
            values = own.take(torch.arange(tensor.numel()) % own.numel()).view_as(tensor)
            tensor = values if tensor.is_floating_point() else values.to(tensor.dtype)
        kwargs[name] = [tensor] if isinstance(own, list) else tensor
    return kwargs


def _call_factory(factory: str) -> tuple[torch.nn.Module, Any, Any]:
    place, _, name = factory.rpartition(":")
    if not place or not name:
        form = "write `package.module:function` or `file.py:function`"
        raise bad_argument(f"`{factory}` does not name a factory", form)
    with reporting("bad-factory", f"cannot load `{factory}`", usage=True):
        found = operator.attrgetter(name)(_import(place))
    with reporting("bad-factory", f"`{factory}` failed", usage=True):
        made = found if isinstance(found, torch.nn.Module) else found()
    parts = list(made) if isinstance(made, tuple | list) else [made]
    if not 1 <= len(parts) <= 3 or not isinstance(parts[0], torch.nn.Module):
        forms = "return a torch.nn.Module, `(model, args)` or `(model, args, kwargs)`"
        raise bad_argument(f"`{factory}` gave a {type(made).__name__}", forms)
    args, kwargs = [*parts[1:], None, None][:2]
    return parts[0], args, kwargs


def _load_weights(model: torch.nn.Module, file: Path) -> None:
    with reporting("bad-weights", f"cannot load the weights in `{file}`", usage=True):
        if file.suffix == ".safetensors":
            from safetensors.torch import load_model

            load_model(model, file, strict=True)  # it knows that tied weights are stored once
        else:
            saved = _load_tensors(file)
            inner = [saved[key] for key in _CHECKPOINT_KEYS if isinstance(saved.get(key), dict)]
            model.load_state_dict(inner[0] if inner else saved, strict=True)


def _load_tensors(file: Path) -> Any:
    try:
        return torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        message = f"`{file}` holds more than tensors, and onnxport runs no pickled code"
        advice = "if you trust it, load it yourself and save only its `state_dict`"
        raise _native.error("bad-weights", message, advice, usage=True) from error


def _import(place: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    if not place.endswith(".py"):
        return importlib.import_module(place)
    file = Path(place).resolve(strict=True)
    sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module
