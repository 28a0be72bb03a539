"""ONNX Runtime, behind the methods of the C++ `Runtime`."""

from pathlib import Path
from typing import Any

from onnxport._error import reporting

# How C++ hands over a tensor: its bytes, its element type and its shape.
RawTensor = tuple[bytearray, str, list[int]]

_ONLY_FATAL_ERRORS = 4
_BFLOAT16 = 16  # in ONNX's numbering; NumPy has no such type


class OnnxRuntime:
    def name(self) -> str:
        install = "install it with `pip install onnxruntime`, or turn verification off"
        with reporting("no-runtime", "verifying needs ONNX Runtime", install, usage=True):
            import onnxruntime
        return f"onnxruntime {onnxruntime.__version__}"

    def load(self, file: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL_ERRORS
        # Idle threads that spin would slow PyTorch, whose runs alternate with these.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with reporting("runtime-failed", "it raised"):
            self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def run(self, inputs: dict[str, RawTensor]) -> list[Any]:
        with reporting("runtime-failed", "it raised"):
            feed = {name: _to_value(*raw) for name, raw in inputs.items()}
            return list(map(_from_value, self._session.run_with_ort_values(None, feed)))


def _to_value(data: bytearray, dtype: str, shape: list[int]) -> Any:
    import numpy as np
    from onnxruntime import OrtValue

    if dtype != "bfloat16":
        return OrtValue.ortvalue_from_numpy(np.frombuffer(data, dtype).reshape(shape))
    bits = np.frombuffer(data, np.uint16).reshape(shape)
    return OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)


def _from_value(value: Any) -> Any:
    from torch.utils.dlpack import from_dlpack

    return from_dlpack(value) if value.element_type() == _BFLOAT16 else value.numpy()
