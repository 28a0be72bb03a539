"""TensorRT on the first GPU, in the types that the file states."""

import contextlib
import importlib
import importlib.metadata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnxport._runtimes._cuda import Gpu, has_gpu
from onnxport._runtimes._process import ChildRuntime, Job

# The package's name depends on the CUDA version and on where it came from.
_PACKAGES = ["tensorrt", "tensorrt-cu13", "tensorrt-cu12", "tensorrt-cu11"]
_OLDEST = 10  # the first with int64 and with the file's own types

# For each input its least, usual and greatest shape; or values, if those decide shapes.
Spans = Mapping[str, Sequence[Sequence[int]]]


def adapter() -> ChildRuntime | None:
    """TensorRT-RTX is not taken, since it lacks operators that the targets have."""
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            version = importlib.metadata.version(package)
            is_usable = int(version.partition(".")[0]) >= _OLDEST and has_gpu()
            return ChildRuntime(f"tensorrt {version}", Engine) if is_usable else None
    return None


class Network:
    """A parsed file. `trt` is the module of TensorRT, or of TensorRT-RTX, which needs no GPU."""

    def __init__(self, trt: Any, file: Path) -> None:
        self._trt = trt
        self.logger = trt.Logger(trt.Logger.ERROR)
        if hasattr(trt, "init_libnvinfer_plugins"):
            trt.init_libnvinfer_plugins(self.logger, "")
        self._builder = trt.Builder(self.logger)
        as_stated = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self.definition = self._builder.create_network(as_stated)
        self._parser = parser = trt.OnnxParser(self.definition, self.logger)  # owns the weights
        if not parser.parse_from_file(str(file)):
            errors = [parser.get_error(i).desc() for i in range(parser.num_errors)]
            raise RuntimeError("the parser refused the file: " + "; ".join(errors))
        self.inputs = [self.definition.get_input(i) for i in range(self.definition.num_inputs)]

    def build(self, spans: Spans) -> Any:
        """The serialised engine. Inputs of fixed shape need no span."""
        profile = self._builder.create_optimization_profile()
        for tensor in self.inputs:
            if tensor.is_shape_tensor:
                profile.set_shape_input(tensor.name, *spans[tensor.name])
            elif -1 in tensor.shape:
                profile.set_shape(tensor.name, *spans[tensor.name])
        config = self._builder.create_builder_config()
        config.clear_flag(self._trt.BuilderFlag.TF32)
        config.add_optimization_profile(profile)
        plan = self._builder.build_serialized_network(self.definition, config)
        if plan is None:
            raise RuntimeError("the builder made no engine")
        return plan


def widened(spans: Spans, point: Mapping[str, Sequence[int]]) -> Spans | None:
    """The least spans that also hold `point`; None if these do."""
    wider = {}
    for name, here in point.items():
        least, _, greatest = spans.get(name, [here] * 3)
        wider[name] = [list(map(min, least, here)), list(here), list(map(max, greatest, here))]
    is_held = all(name in spans and spans[name][::2] == wider[name][::2] for name in wider)
    return None if is_held else wider


class Engine:
    """Is built again whenever a run leaves the sizes seen so far, so it stays dynamic."""

    def __init__(self, job: Job) -> None:
        self._job, self._gpu = job, Gpu()
        self._trt: Any = importlib.import_module("tensorrt")
        self._network = Network(self._trt, job.file)
        self._runtime = self._trt.Runtime(self._network.logger)
        self._spans: Spans = {}
        self._engine: Any = None

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        point = {
            x.name: inputs[x.name].ravel().tolist() if x.is_shape_tensor else inputs[x.name].shape
            for x in self._network.inputs
        }
        wider = widened(self._spans, point)
        if wider or self._engine is None:
            self._spans, self._engine = wider or {}, None  # never two engines in memory
            self._engine = self._runtime.deserialize_cuda_engine(self._network.build(self._spans))
        try:
            return self._execute({name: inputs[name].copy(order="C") for name in point})
        finally:
            self._gpu.free_all()

    def _execute(self, inputs: dict[str, Any]) -> list[Any]:
        context = self._engine.create_execution_context()
        for name, array in inputs.items():
            if not context.set_input_shape(name, array.shape):
                raise RuntimeError(f"the engine refused the shape of `{name}`")
            on_host = self._engine.get_tensor_location(name) == self._trt.TensorLocation.HOST
            address = array.ctypes.data if on_host else self._gpu.upload(array)
            context.set_tensor_address(name, address)
        results = _allocator(self._trt, self._gpu)
        for name, _ in self._job.outputs:
            context.set_output_allocator(name, results)
        if not context.execute_async_v3(0):
            raise RuntimeError("the engine did not run")
        self._gpu.wait()
        return [
            self._gpu.download(results.addresses.get(name, 0), results.shapes[name], dtype)
            for name, dtype in self._job.outputs
        ]


def _allocator(trt: Any, gpu: Gpu) -> Any:
    """Results may have sizes that only the run finds."""

    class Results(trt.IOutputAllocator):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IOutputAllocator.__init__(self)
            self.addresses: dict[str, int] = {}
            self.shapes: dict[str, tuple[int, ...]] = {}

        def reallocate_output(self, name: str, _: int, size: int, *unused: int) -> int:
            self.addresses[name] = gpu.allocate(size)
            return self.addresses[name]

        reallocate_output_async = reallocate_output

        def notify_shape(self, name: str, shape: Sequence[int]) -> None:
            self.shapes[name] = tuple(shape)

    return Results()
