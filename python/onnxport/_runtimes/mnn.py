"""MNN on the CPU, in full float32.

Only its two native modules are loaded. The converter's Python wrapper runs pip and uploads usage
records.
"""

import importlib
from typing import Any

from onnxport._runtimes._process import ChildRuntime, Job

# The types in which MNN holds those that it lacks.
_HELD_AS = {"bool": "int32", "int64": "int32", "float64": "float32"}
_ITS_NAMES = {"float32": "float", "int32": "int", "uint8": "uint8"}
_WINOGRAD_LEVEL = 3  # a hint; above 0, convolutions lose about two digits


def adapter() -> ChildRuntime | None:
    return ChildRuntime.if_installed("mnn", Converted)


class Converted:
    def __init__(self, job: Job) -> None:
        self._job = job
        converted = job.scratch / "model.mnn"
        files = ["--modelFile", str(job.file), "--MNNModel", str(converted)]
        command = ["mnnconvert", "-f", "ONNX", *files, "--useGeluApproximation=0"]
        importlib.import_module("_tools").mnnconvert(command)  # returns True even if it fails
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")
        native = importlib.import_module("_mnncengine")
        self._expr = expr = native._expr
        manager = native._nn.create_runtime_manager([{"backend": "CPU", "precision": "high"}])
        manager.set_hint(_WINOGRAD_LEVEL, 0)
        self._module = native._nn.load_module_from_file(
            manager,
            [name for name, _ in job.inputs],
            [name for name, _ in job.outputs],
            str(converted),
            False,  # not for training
            True,  # shapes may change
            False,  # weights are not rearranged
            expr.Backend.CPU,
            expr.MemoryMode.Normal,
            expr.PowerMode.Normal,
            expr.PrecisionMode.High,
            1,  # thread
        )

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        feed = [self._variable(name, inputs[name]) for name, _ in self._job.inputs]
        results = self._module.onForward(feed)
        if len(results) != len(self._job.outputs):
            raise RuntimeError("the model gave no results")
        dtypes = [dtype for _, dtype in self._job.outputs]
        return list(map(self._array, results, dtypes))

    def _variable(self, name: str, array: Any) -> Any:
        expr = self._expr
        if array.dtype == "int8":  # `const` cannot make these
            return expr.cast(self._variable(name, array.astype("int32")), expr.dtype.int8)
        held = array.astype(_HELD_AS.get(array.dtype.name, array.dtype))
        if held.dtype.name not in _ITS_NAMES:
            raise TypeError(f"input `{name}` is {array.dtype}, which MNN cannot take")
        if held.dtype.kind == "i" and (held != array).any():
            raise OverflowError(f"input `{name}` does not fit MNN's 32-bit integers")
        dtype = getattr(expr.dtype, _ITS_NAMES[held.dtype.name])
        return expr.const(held, list(held.shape), expr.data_format.NCHW, dtype)

    def _array(self, result: Any, dtype: str) -> Any:
        import numpy as np

        if result.data_format == self._expr.data_format.NC4HW4:
            result = self._expr.convert(result, self._expr.data_format.NCHW)
        if 0 in result.shape:
            return np.empty(result.shape, dtype)
        array = result.read()  # borrowed from `result`
        return array.astype(dtype if _HELD_AS.get(dtype) == array.dtype.name else array.dtype)
