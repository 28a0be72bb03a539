"""ONNX Runtime, behind the methods of the C++ `Runtime`."""

from pathlib import Path
from typing import Any

from onnxport._error import reporting

# How C++ hands over a tensor: its bytes, its element type and its shape.
RawTensor = tuple[bytearray, str, list[int]]

_ONLY_FATAL_ERRORS = 4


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

    def run(self, inputs: dict[str, RawTensor]) -> Any:
        import numpy as np

        with reporting("runtime-failed", "it raised"):
            feed = {
                name: np.frombuffer(data, dtype).reshape(shape)
                for name, (data, dtype, shape) in inputs.items()
            }
            return self._session.run(None, feed)
