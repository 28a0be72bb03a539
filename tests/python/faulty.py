"""Runtimes with planted faults, and a long model for them to get wrong."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from files import parsed
from onnxport._runtime import OnnxRuntime


def layers(count=8, width=24, **operators):
    """Residual layers on x[N, width]. `at3="Tanh"` gives one of them another activation."""
    lines, weights, dice = ["[start] x0 = Identity(x)"], {}, np.random.default_rng(0)
    for i in range(count):
        weights[f"w{i}"] = dice.normal(0, width**-0.5, (width, width)).astype(np.float32)
        lines += [
            f"[product{i}] p{i} = MatMul(x{i}, w{i})",
            f"[activation{i}] a{i} = {operators.get(f'at{i}', 'Sigmoid')}(p{i})",
            f"[sum{i}] x{i + 1} = Sub(x{i}, a{i})",
        ]
    ports = f"(float[N,{width}] x) => (float[N,{width}] x{count})"
    return parsed(f"g {ports} {{ {' '.join(lines)} }}", **weights)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def fuse_wrongly(model, wrong="Softsign"):
    """Gets a Tanh wrong, but only together with the MatMul before it."""
    products = {node.output[0] for node in nodes_of(model.graph) if node.op_type == "MatMul"}
    products -= {port.name for port in model.graph.output}
    for node in nodes_of(model.graph):
        if node.op_type == "Tanh" and node.input[0] in products:
            node.op_type = wrong


def changing(change):
    """A `load` that changes a copy of the file first, as an optimizer does."""
    load = OnnxRuntime.load

    def load_changed(runtime, file):
        model = onnx.load(file)
        change(model)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, copy := Path(folder, "changed.onnx"))
            load(runtime, copy)

    return load_changed


def install_target(monkeypatch, change):
    """Stands in for OpenVINO."""

    class Target(OnnxRuntime):
        load = load_as_written = changing(change)

        def name(self):
            return "openvino 2026.5.1"

    monkeypatch.setattr(OnnxRuntime, "other", lambda self, name: Target())
