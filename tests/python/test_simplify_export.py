"""Export simplifies with the same rules as convert."""

import onnx
import pytest
import torch

import onnxport
from simplifying import operators
from support import Call, assert_agrees, run


def exported(model, folder, example, shape):
    path = folder / "model.onnx"
    onnxport.export(model, example, path, shapes={"x": shape}, verify=False)
    return path, operators(onnx.load(path).graph)


def test_batch_norm_moves_into_the_convolution_and_the_guard_stays(tmp_path):
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 2, stride=2), torch.nn.BatchNorm2d(4))
    layers(torch.randn(2, 3, 4, 4) * 3 + 1)
    model = Call(layers.eval())
    path, ops = exported(model, tmp_path, torch.randn(1, 3, 4, 4), "1,3,2*H,2*H")
    assert "BatchNormalization" not in ops
    assert_agrees(path, model, torch.randn(1, 3, 6, 6))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(1, 3, 6, 8))


def test_symbolic_elements_do_not_cost_nodes_each(tmp_path):
    model = Call(lambda x: x[(torch.arange(60) * x.shape[0] // 60).clamp(max=x.shape[0] - 1)])
    path, ops = exported(model, tmp_path, torch.randn(7), "N")
    assert len(ops) < 25
    assert_agrees(path, model, torch.randn(100))
