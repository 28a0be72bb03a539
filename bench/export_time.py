"""Times onnxport beside both of PyTorch's exporters, and prints a Markdown table.

Each export runs once, in a fresh process. Imports, building the model and one forward pass come
before the clock starts. A time says that a file was written; only onnxport's verified export also
says that the file is right.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import onnxport
from architectures import ARCHITECTURES, Subject
from timing import Benchmark, Timing, seconds_for

# Imported once, by the process that the others are forked from. The exporters would import some
# of these on first use.
IMPORTS = (
    "onnx",
    "onnxport._capture",
    "onnxport._source",
    "onnxruntime",
    "onnxscript.optimizer",
    "timm",
    "torch._dynamo",
    "torch.onnx._internal.exporter._compat",
    "transformers.modeling_utils",
)


def dynamic_axes(shape: str) -> list[int]:
    return [axis for axis, size in enumerate(shape.split(",")) if not size.isdigit()]


def with_onnxport(subject: Subject, path: Path, verify: bool) -> None:
    model, example = subject.model, subject.example
    onnxport.export(
        model, example, path, shapes=subject.shapes, ranges=subject.ranges, verify=verify
    )


def with_dynamo(subject: Subject, path: Path) -> None:
    axes = [
        dict.fromkeys(dynamic_axes(shape), torch.export.Dim.AUTO)
        for shape in subject.shapes.values()
    ]
    torch.onnx.export(subject.model, subject.example, path, dynamo=True, dynamic_shapes=tuple(axes))


def with_torchscript(subject: Subject, path: Path) -> None:
    axes = {name: dynamic_axes(shape) for name, shape in subject.shapes.items()}
    torch.onnx.export(
        subject.model,
        subject.example,
        path,
        dynamo=False,
        opset_version=20,
        input_names=list(axes),
        dynamic_axes=axes,
    )


EXPORTERS: dict[str, Callable[[Subject, Path], None]] = {
    "onnxport": partial(with_onnxport, verify=False),
    "onnxport, verified": partial(with_onnxport, verify=True),
    "dynamo=True": with_dynamo,
    "dynamo=False": with_torchscript,
}


def build(architecture: str) -> Subject:
    torch.manual_seed(0)
    subject = ARCHITECTURES[architecture]()
    with torch.no_grad():
        subject.model.eval()(*subject.example)
    return subject


def time_export(architecture: str, exporter: str) -> Timing:
    subject = build(architecture)
    with tempfile.TemporaryDirectory() as folder:
        return Timing(seconds_for(EXPORTERS[exporter], subject, Path(folder, "model.onnx")))


def main() -> None:
    bench = Benchmark(__doc__, list(ARCHITECTURES), list(EXPORTERS), IMPORTS)
    bench.start("Seconds to export", ["onnxport", "torch", "onnxruntime"], torch.get_num_threads())
    for name in bench.models:
        bench.add_row(name, {tool: bench.apart(time_export, name, tool) for tool in EXPORTERS})
    bench.print_summary()


if __name__ == "__main__":
    main()
