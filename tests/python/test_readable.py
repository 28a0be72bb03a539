"""What a viewer such as Netron shows of our files: names, shapes, and no path of this machine."""

import os
import sys

import onnx
import pytest
import torch
from torch import nn

import onnxport
from saving import save_program


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.LayerNorm(8)

    def forward(self, x):
        return x + self.norm(nn.functional.gelu(self.linear(x)))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())

    def forward(self, x):
        return self.blocks(x)


class Stepping(Net):
    def forward(self, x):
        state = x[:, 0]
        for step in range(x.shape[1]):
            state = self.blocks[0](state + x[:, step])
        return self.blocks[1](state) if state.sum() > 0 else -state


def export(model, path, **options):
    onnxport.export(model.eval(), torch.randn(2, 5, 8), path, shapes={"x": "B,T,8"}, **options)


def from_program(path):
    open_axes = {"x": {0: torch.export.Dim("B")}}
    saved = save_program(path.with_suffix(".pt2"), Net(), torch.randn(2, 5, 8), dynamic=open_axes)
    onnxport.convert(saved, path, verify=False)


def converted(path):
    export(Net(), path.with_name("first.onnx"), verify=False)
    onnxport.convert(path.with_name("first.onnx"), path, opset=13, verify=False)


WRITERS = {
    "plain": lambda path: export(Net(), path, verify=False),
    "flow": lambda path: export(Stepping(), path, verify=False),
    "opset": lambda path: export(Net(), path, opset=11, verify=False),
    "target": lambda path: export(Net(), path, target="tensorrt-7.2", verify=False),
    "half": lambda path: export(Net(), path, precision="float16"),
    "program": from_program,
    "converted": converted,
}


def graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_has_module_paths_and_shapes_and_no_folder(path, writer):
    WRITERS[writer](path)
    every = list(graphs(onnx.load(path).graph))
    nodes = [node for graph in every for node in graph.node]

    assert len({node.name for node in nodes} - {""}) == len(nodes)
    modules = {node.name.partition("/")[0] for node in nodes}
    assert {f"blocks.{i}.{part}" for i in (0, 1) for part in ("linear", "norm")} <= modules
    if writer != "flow":
        assert [
            node.name for node in nodes if not node.name.startswith(("blocks.", "x/", "the "))
        ] == []

    types = {
        value.name: value.type.tensor_type
        for graph in every
        for value in (*graph.value_info, *graph.input, *graph.output)
    }
    for name in (name for node in nodes for name in node.output):
        assert types[name].elem_type and types[name].HasField("shape"), name
        # `convert` cannot trust a file's labels, so it gives none to the axes of new values.
        labelled = all(axis.WhichOneof("value") for axis in types[name].shape.dim)
        assert labelled or writer == "converted", name

    for folder in (os.path.dirname(__file__), path.parent, sys.prefix, "site-packages"):
        assert os.fsencode(folder) not in path.read_bytes()
