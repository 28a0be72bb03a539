"""Runs a program from `torch.export.save` on PyTorch's kernels, for verification.

`torch.export.load` would unpickle parts of the archive and execute others as Python. This calls
only the operators that the program names, and the C++ reader has accepted each of those.
"""

import contextlib
import io
import json
import math
import operator
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch._export.serde.serialize import (
    _SERIALIZE_TO_TORCH_DTYPE,
    _SERIALIZE_TO_TORCH_MEMORY_FORMAT,
)

from onnxport._error import reporting
from onnxport._reference import Reference

Json = Any

_LITERALS: dict[str, Callable[[Any], Any]] = {
    "as_none": lambda _: None,
    "as_float": float,
    "as_scalar_type": _SERIALIZE_TO_TORCH_DTYPE.__getitem__,
    "as_memory_format": _SERIALIZE_TO_TORCH_MEMORY_FORMAT.__getitem__,
    "as_layout": lambda _: torch.strided,
    "as_device": lambda _: torch.device("cpu"),
}
_ITEMS = {"as_nested_tensors": "as_tensors", "as_int_lists": "as_ints"}
_SUMS = re.compile(r"aten\.(linear|conv\w*|matmul|(add|b)?mm|scaled_dot_product_attention)\.")


class Exported(Reference):
    """The methods of the C++ `SavedSource`."""

    def __init__(self, archive: Path, program: bytes, state: list[str]) -> None:
        with (
            reporting("bad-archive", "the saved program is damaged", usage=True),
            zipfile.ZipFile(archive) as entries,
        ):
            super().__init__(_Program(entries, program, state).eval(), ["inputs"])
            self._samples = _samples(entries)

    def sample_inputs(self) -> list[torch.Tensor]:
        return self._samples


class _Program(torch.nn.Module):
    def __init__(self, entries: zipfile.ZipFile, program: bytes, state: list[str]) -> None:
        super().__init__()
        module = json.loads(program)["graph_module"]
        self._graph, self._signature, self._state = module["graph"], module["signature"], state
        self._weights = _weights(entries, self._weight_paths())
        self.rounding = torch.nn.Identity()  # verification adds its noise to the results of modules

    def _weight_paths(self) -> list[str | None]:
        """One for each input of the graph."""
        specs = map(_alternative, self._signature["input_specs"])
        return [spec.get(f"{kind}_name") for kind, spec in specs]

    def _input(self, argument: Json, remaining: Iterator[torch.Tensor]) -> torch.Tensor | None:
        if "as_tensor" not in argument:
            return None
        meta = self._graph["tensor_values"][argument["as_tensor"]["name"]]
        is_complex = _SERIALIZE_TO_TORCH_DTYPE[meta["dtype"]].is_complex
        return torch.view_as_complex(next(remaining)) if is_complex else next(remaining)

    def forward(self, *given: torch.Tensor) -> list[torch.Tensor]:
        state = dict(zip(self._state, given[len(given) - len(self._state) :], strict=True))
        weights, remaining = self._weights | state, iter(given)
        inputs = [
            weights[path] if path else self._input(argument, remaining)
            for path, argument in zip(self._weight_paths(), self._graph["inputs"], strict=True)
        ]
        results = _Body(self._graph, self.rounding)(*inputs)
        outputs = []
        for result, described in zip(results, self._signature["output_specs"], strict=True):
            kind, spec = _alternative(described)
            if kind == "user_output" and torch.is_tensor(result):
                outputs.append(result)
            elif kind in ("buffer_mutation", "parameter_mutation"):
                state[spec[kind.replace("mutation", "name")]] = result
        return [*outputs, *state.values()]


class _Body:
    def __init__(self, graph: Json, shake: Callable[[Any], Any]) -> None:
        self._graph, self._shake = graph, shake

    def __call__(self, *inputs: Any) -> list[Any]:
        names: dict[str, Any] = {}
        _bind(self._graph["inputs"], inputs, names)
        for node in self._graph["nodes"]:
            given = [(each["name"], self._value(each["arg"], names)) for each in node["inputs"]]
            result = _call(node["target"], given)
            result = self._shake(result) if _SUMS.search(node["target"]) else result
            _bind(node["outputs"], torch.utils._pytree.tree_leaves(result), names)
        return [self._value(output, names) for output in self._graph["outputs"]]

    def _value(self, argument: Json, names: dict[str, Any]) -> Any:
        kind, value = _alternative(argument)
        if kind.endswith("s"):
            return [self._value({_ITEMS.get(kind, kind[:-1]): item}, names) for item in value]
        if kind.startswith(("as_sym_", "as_optional_")):
            return self._value(value, names)
        if kind in ("as_tensor", "as_name"):
            return names[value["name"] if kind == "as_tensor" else value]
        if kind == "as_graph":
            return _Body(value["graph"], self._shake)
        if kind == "as_complex":
            return complex(float(value["real"]), float(value["imag"]))
        return _LITERALS[kind](value) if kind in _LITERALS else value


def _alternative(union: Json) -> tuple[str, Any]:
    ((kind, value),) = union.items()
    return kind, value


def _bind(targets: list[Json], values: Any, names: dict[str, Any]) -> None:
    flat = [item for t in targets for item in t.get("as_tensors") or [_alternative(t)[1]]]
    for target, value in zip(flat, values, strict=False):
        if isinstance(target, dict):
            names[target.get("name") or target.get("as_name", "")] = value


def _call(target: str, given: list[tuple[str, Any]]) -> Any:
    args = [value for _, value in given]
    match target.split("."):
        case ["torch", "ops", "higher_order", "cond"]:
            return args[1 if args[0] else 2](*args[3])
        case ["torch", "ops", "higher_order", "while_loop"]:
            goes_on, body, carried, others = args
            while goes_on(*carried, *others)[0]:
                carried = body(*carried, *others)
            return carried
        case ["torch", "ops", "higher_order", _]:
            place = next(i for i, arg in enumerate(args) if isinstance(arg, _Body))
            return args[place](*args[place + 1 :])
        case ["torch", "ops", space, name, overload]:
            if space == "torchvision":
                __import__("torchvision")
            return getattr(getattr(getattr(torch.ops, space), name), overload)(**dict(given))
        case ["_operator" | "math" | "torch" as module, name]:
            return getattr({"_operator": operator, "math": math, "torch": torch}[module], name)(
                *args
            )
    raise NotImplementedError(target)


def _weights(entries: zipfile.ZipFile, wanted: list[str | None]) -> dict[str, torch.Tensor]:
    weights, storages = {}, {}
    for listing in entries.namelist():
        if not re.search(r"/data/(weights|constants)/[^/]+_config\.json$", listing):
            continue
        for path, payload in json.loads(entries.read(listing))["config"].items():
            if path not in wanted:
                continue
            entry, meta = (
                f"{listing.rpartition('/')[0]}/{payload['path_name']}",
                payload["tensor_meta"],
            )
            if entry not in storages:
                storages[entry] = bytearray(entries.read(entry))
            dtype, data = _SERIALIZE_TO_TORCH_DTYPE[meta["dtype"]], storages[entry]
            flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
            sizes, strides = ([n["as_int"] for n in meta[key]] for key in ("sizes", "strides"))
            weights[path] = flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])
    return weights


def _samples(entries: zipfile.ZipFile) -> list[torch.Tensor]:
    for entry in entries.infolist():
        if "/data/sample_inputs/" in entry.filename and entry.compress_type == zipfile.ZIP_STORED:
            # Inputs of a class of the user's do not load this way, and are made up instead.
            with contextlib.suppress(Exception):
                saved = torch.load(io.BytesIO(entries.read(entry)), "cpu", weights_only=True)
                leaves = filter(torch.is_tensor, torch.utils._pytree.tree_leaves(saved))
                return [torch.view_as_real(x) if x.is_complex() else x.detach() for x in leaves]
    return []
