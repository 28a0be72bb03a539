"""Times `onnxport convert` beside onnxsim and OnnxSlim, and prints a Markdown table.

All get the same file, which PyTorch's TorchScript exporter wrote with dynamic axes. Each runs once,
from file to file, in a fresh process whose imports are done. Only onnxport's verified conversion
compares outputs. The number of nodes in the result follows each time.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import onnxsim
import onnxslim
import torch

import export_time
import onnxport
from architectures import ARCHITECTURES
from timing import Benchmark, Timing, seconds_for

IMPORTS = (*export_time.IMPORTS, "onnxsim", "onnxslim.core", "onnxslim.utils")

CONVERTERS: dict[str, Callable[[str, str], object]] = {
    "onnxport": partial(onnxport.convert, verify=False),
    "onnxport, verified": onnxport.convert,
    "onnxsim": lambda source, path: onnxsim.simplify(source, output_path=path),
    "OnnxSlim": onnxslim.slim,
}


def count_nodes(graph: onnx.GraphProto) -> int:
    bodies = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return len(graph.node) + sum(map(count_nodes, bodies))


def write_source(architecture: str, path: Path) -> Timing:
    return Timing(seconds_for(export_time.with_torchscript, export_time.build(architecture), path))


def time_conversion(source: Path, converter: str) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/converted.onnx"
        seconds = seconds_for(CONVERTERS[converter], str(source), path)
        return Timing(seconds, count_nodes(onnx.load(path, load_external_data=False).graph))


def main() -> None:
    bench = Benchmark(__doc__, list(ARCHITECTURES), list(CONVERTERS), IMPORTS)
    packages = ["onnxport", "onnxsim", "onnxslim", "onnxruntime"]
    bench.start("Seconds to convert (nodes)", packages, torch.get_num_threads())
    for name in bench.models:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, f"{name}.onnx")
            if isinstance(bench.apart(write_source, name, source), Timing):
                row = {tool: bench.apart(time_conversion, source, tool) for tool in CONVERTERS}
            else:
                row = dict.fromkeys(CONVERTERS, "not exported")
        bench.add_row(name, row)
    bench.print_summary()


if __name__ == "__main__":
    main()
