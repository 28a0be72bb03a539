"""Buffers that a call updates. The file takes each as an input, and gives its next value."""

import itertools
from collections.abc import Iterable

import torch

from onnxport import _native

PREFIX = "state."


class MoreState(BaseException):
    """Capture met updates of these buffers, and must start again with them as inputs."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)


class State:
    def __init__(self, model: torch.nn.Module, names: Iterable[str] = ()) -> None:
        self.model = model
        self.names = {id(buffer): name for name, buffer in model.named_buffers()}  # of all buffers
        wanted = set(names)
        self.buffers = {name: buffer for name, buffer in model.named_buffers() if name in wanted}
        for (a, first), (b, second) in itertools.combinations(self.buffers.items(), 2):
            if _overlap(first, second):
                message = f"the buffers `{a}` and `{b}` are state, and share memory"
                raise _native.error("state", message, "keep one, and slice it on each call")
        # Several modules may hold one buffer.
        self._holders = {
            name: [(m, key) for m in model.modules() for key, b in m._buffers.items() if b is own]
            for name, own in self.buffers.items()
        }

    def holds(self, tensor: torch.Tensor) -> bool:
        return self.names.get(id(tensor)) in self.buffers

    def inputs(self) -> list[tuple[str, torch.Tensor]]:
        return [(PREFIX + name, buffer) for name, buffer in self.buffers.items()]

    def install(self, values: Iterable[torch.Tensor]) -> None:
        for holders, value in zip(self._holders.values(), values, strict=True):
            for module, key in holders:
                module._buffers[key] = value

    def outputs(self) -> list[tuple[str, torch.Tensor]]:
        found = []
        for name, holders in self._holders.items():
            value, *others = (getattr(module, key, None) for module, key in holders)
            if value is None or any(other is not value for other in others):
                message = f"the model removes the buffer `{name}`, or replaces one of its copies"
                raise _native.error("state", message, "update it in place")
            found.append((f"{PREFIX}{name}.next", value))
        return found

    def others_changed(self, before: _native.Snapshot) -> list[str]:
        """The attributes of the model's modules that differ, by their paths."""
        changed = {id(container): items for container, items, _ in before.changes()}
        found = []
        for path, module in self.model.named_modules():
            for attributes in (vars(module), module._buffers):
                items = changed.get(id(attributes))
                old = dict(zip(items[::2], items[1::2], strict=True)) if items else attributes
                found += [
                    f"{path}.{key}".lstrip(".")
                    for key, value in attributes.items()
                    if key != "_buffers" and (old.get(key) is not value or id(value) in changed)
                ]
        return [f"`{name}`" for name in found if name not in self.buffers]


def buffers_among(inputs: Iterable[str]) -> set[str]:
    return {name.removeprefix(PREFIX) for name in inputs if name.startswith(PREFIX)}


def share_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    is_dense = a.layout == b.layout == torch.strided
    return is_dense and bool(torch._C._is_alias_of(a, b))  # type: ignore[attr-defined]


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    if not share_memory(a, b):
        return False
    marks = torch.zeros(a.untyped_storage().nbytes(), dtype=torch.bool)

    def bytes_of(x: torch.Tensor) -> torch.Tensor:
        width = x.element_size()
        strides = [width * stride for stride in x.stride()]
        return marks.as_strided((*x.shape, width), (*strides, 1), width * int(x.storage_offset()))

    bytes_of(a).fill_(True)
    return bool(bytes_of(b).any())
