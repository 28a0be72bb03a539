"""ncnn, which runs what the pnnx program makes of a file."""

import dataclasses
import importlib.metadata
import importlib.util
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from onnxport._runtimes._process import ChildRuntime, Job

_HALF_PRECISION = (
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_packed",
    "use_bf16_storage",
)
# After each of these, pnnx writes a network all the same and exits with 0.
_COMPLAINT = re.compile(r"^ignore .* param |not possible|is unknown|unsupported|not supported")


def adapter() -> ChildRuntime | None:
    if importlib.util.find_spec("pnnx") is None:
        return None
    return ChildRuntime.if_installed("ncnn", Ncnn)


class Ncnn:
    """pnnx needs the sizes of the inputs, so a file is converted when it first meets them."""

    def __init__(self, job: Job) -> None:
        for name, dtype in job.inputs:
            if dtype != "float32":
                raise TypeError(f"ncnn cannot take `{name}`, which is {dtype}")
        self._job = job
        self._shapes: str | None = None
        # pnnx writes beside the file that it is given.
        for source in job.file, job.file.with_name(job.file.name + ".data"):
            if source.exists():
                (job.scratch / source.name).symlink_to(source)

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        arrays = [inputs[name] for name, _ in self._job.inputs]
        shapes = ",".join(f"{list(x.shape)}" for x in arrays)
        if shapes != self._shapes:
            _convert(self._job, shapes.replace(" ", ""))
            self._network, self._shapes = _Network(self._job.scratch), shapes
        return self._network.run(arrays)


def _convert(job: Job, shapes: str) -> None:
    # Importing the package would import PyTorch, and its function hides the exit status.
    program = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    kept = ["pnnxparam=graph", "ncnnparam=layers", "ncnnbin=weights", "ncnnpy=example"]
    unwanted = [f"{key}={os.devnull}" for key in ("pnnxbin", "pnnxpy", "pnnxonnx")]
    done = subprocess.run(
        [str(program), f"./{job.file.name}", f"inputshape={shapes}", "fp16=0", *kept, *unwanted],
        cwd=job.scratch,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    lines = done.stdout.splitlines()
    if done.returncode != 0:
        raise RuntimeError(f"pnnx ended with status {done.returncode}: {' '.join(lines[-2:])}")
    if complaints := list(dict.fromkeys(filter(_COMPLAINT.search, lines))):
        raise RuntimeError(f"pnnx did not convert it all: {'; '.join(complaints[:3])}")


@dataclasses.dataclass(frozen=True)
class _Output:
    shape: list[int]
    batch_axis: int

    def read(self, blob: Any) -> Any:
        """ncnn drops axes of size 1 at will."""
        array = blob.numpy(batch_index=self.batch_axis).copy()
        fits = list(array.squeeze().shape) == [size for size in self.shape if size != 1]
        return array.reshape(self.shape) if fits else array


class _Network:
    def __init__(self, folder: Path) -> None:
        ncnn = importlib.import_module("ncnn")

        self._net = ncnn.Net()
        for option in _HALF_PRECISION:
            setattr(self._net.opt, option, False)
        if self._net.load_param(str(folder / "layers")) != 0:
            raise RuntimeError("ncnn has no layer for a node that pnnx left as it was")
        if self._net.load_model(str(folder / "weights")) != 0:
            raise RuntimeError("ncnn cannot load the weights that pnnx wrote")
        # Only the example that pnnx writes says which axis of each port it took for the batch.
        example = (folder / "example").read_text()
        self._batch_axes = list(map(int, re.findall(r"ex\.input.*batch_index=(\d+)", example)))
        axes = re.findall(r"out\.append.*batch_index=(\d+)", example)
        ports = re.findall(r"^pnnx\.Output .*", (folder / "graph").read_text(), re.MULTILINE)
        self._outputs = [_Output(_shape(p), int(a)) for p, a in zip(ports, axes, strict=True)]

    def run(self, arrays: list[Any]) -> list[Any]:
        ncnn = importlib.import_module("ncnn")

        with self._net.create_extractor() as extractor:
            for i, (array, axis) in enumerate(zip(arrays, self._batch_axes, strict=True)):
                blob = ncnn.Mat(array.copy(), batch_index=axis).clone()
                extractor.input(f"in{i}", blob)
            results = []
            for i, output in enumerate(self._outputs):
                status, blob = extractor.extract(f"out{i}")
                if status != 0:
                    raise RuntimeError(f"ncnn failed with status {status}")
                results.append(output.read(blob))
            return results


def _shape(line: str) -> list[int]:
    """Of a line that ends as in `#4=(2,3)f32`."""
    return [int(size) for size in re.findall(r"\d+", "".join(re.findall(r"=\((.*)\)", line)))]
