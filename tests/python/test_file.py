"""What is in the written file."""

import os
import sys

import onnx
import pytest
import torch
from torch import nn

import onnxport
from support import assert_agrees


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 32)

    def forward(self, x):
        assert x.shape[1] % 2 == 0
        return torch.tanh(self.linear(x)).flatten(1) / x.shape[1]


def export_head(path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.ReLU(), nn.Sequential(Head())).eval()
    onnxport.export(model, torch.randn(2, 6, 4), path, shapes={"input": "B,N,4"})
    return onnx.load(path)


def test_one_valid_file_with_symbolic_shapes_and_named_weights(path):
    model = export_head(path)
    onnx.checker.check_model(model, full_check=True)
    assert os.listdir(path.parent) == [path.name]
    assert [axis.dim_param for axis in model.graph.output[0].type.tensor_type.shape.dim] == [
        "B",
        "32*N",
    ]
    assert {"1.0.linear.weight", "1.0.linear.bias"} <= {t.name for t in model.graph.initializer}


def test_nodes_know_their_module_and_line(path):
    nodes = export_head(path).graph.node
    places = [{entry.key: entry.value for entry in node.metadata_props} for node in nodes]
    assert all(place["source"] for place in places)
    by_op = {node.op_type: place for node, place in zip(nodes, places, strict=True)}
    source = f"test_file.py:{Head.forward.__code__.co_firstlineno + 2}"
    assert by_op["Tanh"] == {"module": "1.0", "source": source}
    assert by_op["MatMul"]["module"] == "1.0.linear"


def test_no_path_of_this_machine_is_in_the_file(path):
    export_head(path)
    for folder in (os.path.dirname(__file__), path.parent, sys.prefix, "site-packages"):
        assert os.fsencode(folder) not in path.read_bytes()


def test_the_same_model_gives_the_same_bytes(tmp_path):
    paths = [tmp_path / "first.onnx", tmp_path / "zweites Modell ü.onnx"]
    for path in paths:
        export_head(path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_tied_weight_is_stored_once(path):
    model = nn.Sequential(nn.Embedding(1000, 64), nn.Linear(64, 1000, bias=False)).eval()
    model[1].weight = model[0].weight
    report = onnxport.export(model, torch.randint(1000, (2, 5)), path, shapes={"input": "B,S"})
    assert report.bytes == path.stat().st_size < 1.1 * model[0].weight.nbytes


@pytest.mark.large
def test_above_two_gigabytes_one_data_file_goes_beside_it(path):
    model = nn.Embedding(2**19 + 1000, 1024).eval()
    ids = torch.tensor([0, 2**18, 2**19 + 999])
    report = onnxport.export(model, ids, path, shapes={"input": "N"})
    assert sorted(path.parent.iterdir()) == [path, report.data_path]
    assert report.data_path.stat().st_size == model.weight.nbytes > 2**31
    assert_agrees(path, model, ids.flip(0))
    report.data_path.unlink()  # pytest keeps the folders of recent runs
