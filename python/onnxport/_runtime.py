"""ONNX Runtime, behind the methods of the C++ `Runtime`."""

import ctypes
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnxport._arrays import RawTensor, from_array, to_array
from onnxport._error import reporting

_ONLY_FATAL_ERRORS = 4
_BFLOAT16 = 16  # in ONNX's numbering; NumPy has no such type


class OnnxRuntime:
    def name(self) -> str:
        return f"onnxruntime {_module().__version__}"

    def other(self, name: str) -> Any:
        """The adapter for another runtime, or None if that cannot run files here."""
        return importlib.import_module(f"onnxport._runtimes.{name}").adapter()

    def load(self, file: Path) -> None:
        self._load(file, _module().SessionOptions())

    def load_as_written(self, file: Path) -> None:
        options = _module().SessionOptions()
        options.graph_optimization_level = _module().GraphOptimizationLevel.ORT_DISABLE_ALL
        self._load(file, options)

    def _load(self, file: Path, options: Any) -> None:
        options.log_severity_level = _ONLY_FATAL_ERRORS
        # Idle threads that spin would slow PyTorch, whose runs alternate with these.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session: Any = None  # never two models in memory
        with reporting("runtime-failed", "it raised"):
            self._session = _module().InferenceSession(
                file, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def run(self, inputs: dict[str, RawTensor]) -> list[list[RawTensor]]:
        """The tensors in each output."""
        ports = [*self._session.get_inputs(), *self._session.get_outputs()]
        with reporting("runtime-failed", "it raised"):
            if all(p.type.startswith("tensor") and p.type != "tensor(string)" for p in ports):
                feed = {name: _to_value(raw) for name, raw in inputs.items()}
                return [[_from_value(v)] for v in self._session.run_with_ort_values(None, feed)]
            arrays = {name: to_array(raw) for name, raw in inputs.items()}
            return [list(_leaves(output)) for output in self._session.run(None, arrays)]


def _module() -> Any:
    install = "install it with `pip install onnxruntime`, or turn verification off"
    with reporting("no-runtime", "verifying needs ONNX Runtime", install, usage=True):
        import onnxruntime
    return onnxruntime


def _to_value(raw: RawTensor) -> Any:
    data, dtype, shape = raw
    if dtype != "bfloat16":
        return _module().OrtValue.ortvalue_from_numpy(to_array(raw))
    bits = to_array((data, "uint16", shape))
    return _module().OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)


def _from_value(value: Any) -> RawTensor:
    size = value.tensor_size_in_bytes()
    data = bytes((ctypes.c_char * size).from_address(value.data_ptr())) if size else b""
    return data, value.element_type(), value.shape()


def _leaves(output: Any) -> Iterator[RawTensor]:
    if isinstance(output, dict):
        keys = sorted(output)
        yield from (from_array(keys), from_array([output[key] for key in keys]))
    elif isinstance(output, list):
        for item in output:
            yield from _leaves(item)
    elif output is not None:
        yield from_array(output)
