"""A PyTorch model as the reference for a file that already exists."""

import inspect
import itertools
from typing import Any

import torch

from onnxport._arrays import RawTensor
from onnxport._source import Source, checked_model, to_torch
from onnxport._state import buffers_among


class Reference:
    """The methods of the C++ `Source`, given the names of the file's inputs."""

    def __init__(self, model: Any, names: list[str]) -> None:
        self.model = checked_model(model)
        parameters = inspect.signature(self.model.forward).parameters.values()
        keywords = {
            p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        self._state = buffers_among(names) & dict(self.model.named_buffers()).keys()
        names = names[: len(names) - len(self._state)]
        self._names = names if keywords.issuperset(names) else None

    def run(self, inputs: list[RawTensor]) -> list[torch.Tensor]:
        source = self._source(inputs)
        with source.evaluating():
            return source.run(inputs)

    def run_with_noise(self, inputs: list[RawTensor], seed: int) -> list[torch.Tensor]:
        source = self._source(inputs)
        with source.evaluating():
            return source.run_with_noise(inputs, seed)

    def _source(self, inputs: list[RawTensor]) -> Source:
        # The arguments go where the weights are.
        weights = itertools.chain(self.model.parameters(), self.model.buffers())
        device = next((tensor.device for tensor in weights), None)
        given = [to_torch(raw).to(device) for raw in inputs[: len(inputs) - len(self._state)]]
        if self._names is None:
            return Source(self.model, given, None, (), self._state)
        return Source(self.model, (), dict(zip(self._names, given, strict=True)), (), self._state)
