"""OpenVINO on the CPU, in full float32."""

import importlib
import importlib.util
import sys
from typing import Any

from onnxport._runtimes._process import ChildRuntime, Job

# Otherwise it computes in bfloat16 or float16 wherever the processor has them.
_EXACT = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_PRECISION_HINT": "f32"}


def adapter() -> ChildRuntime | None:
    return ChildRuntime.if_installed("openvino", Compiled)


def _bindings() -> Any:
    """The native module alone. The package's `__init__` imports a tool that reports usage."""
    spec = importlib.util.find_spec("openvino")
    if spec is None:
        raise ModuleNotFoundError("No module named 'openvino'")
    sys.modules.setdefault("openvino", importlib.util.module_from_spec(spec))
    return importlib.import_module("openvino._pyopenvino")


class Compiled:
    def __init__(self, job: Job) -> None:
        core = _bindings().Core()
        model = core.read_model(str(job.file))
        self._model = core.compile_model(model, "CPU", _EXACT)
        self._request = self._model.create_infer_request()

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        tensor = _bindings().Tensor
        feed = {name: tensor(array, shared_memory=False) for name, array in inputs.items()}
        return list(self._request.infer(feed, False, True).values())
