"""Checks that `convert` scales: in memory with the weights, and in time with the nodes.

Each conversion is a process of its own, without verification. Times are processor times.
It needs about 10 GB of disk, and exits with 1 if a limit is exceeded.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MOST_MEGABYTES = 500
MOST_SLOWDOWN = 15
WIDTH = 4096  # so a layer has 64 MiB

# The peak that getrusage gives would include the process that this one was forked from.
MEASURE = """
import json, re, sys, time, onnxport
start = time.process_time()
report = onnxport.convert(*sys.argv[1:], verify=False)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps([time.process_time() - start, int(peak[1]) * 1024 / 1e6, report.nodes]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    nodes: int


def save_chain(path: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto]) -> None:
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", WIDTH])
        for name in ("v0", f"v{len(nodes)}")
    )
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    path.write_bytes(model.SerializeToString())


def save_layers(path: Path, count: int, external: bool) -> None:
    weights = []
    with path.with_suffix(".weights").open("wb") as data:
        for i in range(count):
            weight = numpy_helper.from_array(np.full((WIDTH, WIDTH), i + 2, np.float32), f"w{i}")
            if external:
                place = data.tell(), data.write(weight.raw_data)
                onnx.external_data_helper.set_external_data(weight, Path(data.name).name, *place)
                weight.ClearField("raw_data")
                weight = TensorProto.FromString(weight.SerializeToString())  # frees the bytes
            weights.append(weight)
    nodes = [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"v{i + 1}"]) for i in range(count)]
    save_chain(path, nodes, weights)


def save_nodes(path: Path, count: int) -> None:
    """One long chain, stored back to front. A quarter of it can be removed."""

    def node(i: int) -> onnx.NodeProto:
        op = ("Sin", "Add", "Identity", "Tanh")[i % 4]
        inputs = [f"v{i}", f"v{i - 1}"] if op == "Add" else [f"v{i}"]
        return onnx.NodeProto(op_type=op, input=inputs, output=[f"v{i + 1}"])

    save_chain(path, [node(i) for i in reversed(range(count))], [])


def measure(title: str, save: Callable[..., None], *arguments: object) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.onnx"), Path(folder, "out.onnx")
        save(source, *arguments)
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, source, out])
    cost = Cost(*json.loads(printed))
    print(
        f"| {title} | {cost.seconds:.1f} s | {cost.megabytes:.0f} MB | {cost.nodes:,} |", flush=True
    )
    return cost


def main() -> int:
    print("| Model | Time | Peak memory | Nodes written |\n|---|---|---|---|")
    external = measure("3 GiB of external weights", save_layers, 48, True)
    inline = measure("1.5 GiB of weights in the file", save_layers, 24, False)
    small = measure("100,000 nodes", save_nodes, 100_000)
    large = measure("1,000,000 nodes", save_nodes, 1_000_000)
    slowdown = large.seconds / small.seconds
    print(f"\nTen times the nodes take {slowdown:.1f} times as long.")
    return int(
        max(external.megabytes, inline.megabytes) > MOST_MEGABYTES or slowdown > MOST_SLOWDOWN
    )


if __name__ == "__main__":
    raise SystemExit(main())
