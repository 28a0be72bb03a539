"""The process around the command line, which is itself written in C++."""

import inspect
import os
import sys
from pathlib import Path

from onnxport import _native
from onnxport._api import export_with, require_torch
from onnxport._arrays import RawTensor, load_arrays
from onnxport._runtime import OnnxRuntime


class Host:
    """The methods of the C++ `Host`."""

    load_arrays = staticmethod(load_arrays)

    def __init__(self) -> None:
        self.runtime = OnnxRuntime()

    def build_model(self, factory: str, weights: Path | None) -> bool:
        require_torch()
        from onnxport._factory import build

        self._model, self._args, self._kwargs = build(factory, weights)
        return self._args is not None or self._kwargs is not None

    def parameters(self) -> list[str]:
        from onnxport._source import checked_model

        return list(inspect.signature(checked_model(self._model).forward).parameters)

    def export_model(
        self, keywords: dict[str, RawTensor], options: _native.ExportOptions
    ) -> _native.Report:
        from onnxport._factory import with_inputs

        kwargs = with_inputs(self._kwargs or {}, keywords) if keywords else self._kwargs
        return export_with(options, self._model, () if self._args is None else self._args, kwargs)


def run(arguments: list[str]) -> tuple[int, str, str]:
    """The exit status, and the text for stdout and for stderr."""
    return _native.run_command(list(map(os.fsencode, arguments)), Host())


def main() -> int:
    arguments = sys.argv[1:]
    del sys.argv[1:]  # the model's module may parse arguments of its own on import
    # From here on, whatever the model's code prints goes to stderr, even from C or at exit.
    with open(os.dup(1), "w", errors="backslashreplace") as results:
        os.dup2(2, 1)
        status, out, err = run(arguments)
        sys.stdout.flush()
        sys.stderr.write(_native.for_reader(err, 2))
        results.write(_native.for_reader(out, results.fileno()))
    return status
