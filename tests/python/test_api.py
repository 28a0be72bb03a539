"""What `onnxport.export` accepts, and what it reports."""

import collections
import dataclasses
import json
import math
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn

import onnxport
from support import Call, assert_agrees, run


def shapes_of(ports):
    return {port.name: port.shape for port in ports}


def test_output_shapes_are_expressions_of_the_named_sizes(path):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2, padding=1), nn.Flatten(2)).eval()
    report = onnxport.export(
        model,
        torch.randn(1, 3, 64, 9),
        path,
        shapes={"input": "B,3,32*H,W"},
        ranges={"B": (1, 8), "H": (1, math.inf)},
    )
    assert shapes_of(report.inputs) == {"input": ["B", 3, "32*H", "W"]}
    (output,) = report.outputs
    assert [eval(str(axis), {"B": 3, "H": 5, "W": 13}) for axis in output.shape] == [3, 4, 80 * 7]
    assert report.ranges == {"B": (1, 8), "H": (1, None), "W": (1, None)}
    assert_agrees(path, model, torch.randn(3, 3, 160, 13))


@pytest.mark.parametrize("shape", ["B, 3, N", "(B,3,N)", "Bx3xN", "B 3 N", ("B", 3, "N")])
def test_shapes_as_people_write_them(path, shape):
    report = onnxport.export(Call(torch.relu), torch.randn(2, 3, 4), path, shapes={"x": shape})
    assert report.inputs[0].shape == ["B", 3, "N"]


def test_an_input_with_no_shape_is_fixed(path):
    onnxport.export(Call(torch.relu), torch.randn(2, 3), path)
    with pytest.raises(Exception, match="invalid dimensions"):
        run(path, torch.randn(4, 3))


class Keywords(nn.Module):
    def forward(self, x, unused, *, scale, shift=None, double=False):
        return x * scale * (2 if double else 1)


def test_keywords_scalars_and_unused_inputs(path):
    model, args = Keywords().eval(), (torch.randn(2), torch.zeros(3))
    kwargs = {"scale": torch.tensor(3.0), "double": True}
    report = onnxport.export(model, args, path, kwargs, shapes={"x": "N", "scale": ""})
    assert shapes_of(report.inputs) == {"x": ["N"], "unused": [3], "scale": []}
    assert "double=True" in str(report)
    assert_agrees(path, model, torch.randn(5), args[1], scale=torch.tensor(-1.0), double=True)


@dataclasses.dataclass(frozen=True)
class Camera:
    focal: torch.Tensor
    name: str = "front"


class Plain:
    def __init__(self, depth):
        self.depth = depth


Pair = collections.namedtuple("Pair", ["keys", "values"])


class Nested(nn.Module):
    def forward(self, batch, past):
        x = batch["image"] * batch["camera"].focal
        present = [Pair(*(torch.cat([old, x], 1) for old in layer)) for layer in past]
        return {"result": Plain(x + 1), "present": present, "loss": None}


def nested_example(batch, length):
    past = [(torch.randn(batch, length), torch.randn(batch, 4))]
    return {"image": torch.randn(batch, 1), "camera": Camera(torch.randn(batch, 1))}, past


def test_nested_inputs_and_outputs_are_named_by_their_paths(path):
    shapes = {"batch": "B,1", "past": "B,P", "past.0.1": "B,4"}
    report = onnxport.export(Nested().eval(), nested_example(2, 3), path, shapes=shapes)
    assert list(shapes_of(report.inputs)) == [
        "batch.image",
        "batch.camera.focal",
        "past.0.0",
        "past.0.1",
    ]
    assert shapes_of(report.outputs) == {
        "result.depth": ["B", 1],
        "present.0.keys": ["B", "P + 1"],
        "present.0.values": ["B", 5],
    }
    assert_agrees(path, Nested(), *nested_example(5, 7))


def test_outputs_that_repeat_or_pass_through_or_share_an_inputs_name(path):
    model = Call(lambda x: {"x": x, "again": x, "fixed": torch.ones(2)})
    report = onnxport.export(model, torch.randn(3), path, shapes={"x": "N"})
    assert len({port.name for port in report.inputs + report.outputs}) == 4
    assert_agrees(path, model, torch.randn(5))


class Variadic(nn.Module):
    def forward(self, *terms, **extra):
        return terms[0] + terms[1], extra["bias"] * 2


def test_variadic_parameters(path):
    args, kwargs = (torch.randn(2), torch.randn(2)), {"bias": torch.randn(1)}
    report = onnxport.export(Variadic().eval(), args, path, kwargs, shapes={"terms": "N"})
    assert list(shapes_of(report.inputs)) == ["terms.0", "terms.1", "bias"]
    assert list(shapes_of(report.outputs)) == ["output.0", "output.1"]


def halves(x):
    assert x.shape[0] % 2 == 0
    return x.reshape(2, -1) + 1


def test_the_report_as_text_and_as_json(path):
    report = onnxport.export(
        Call(halves), torch.randn(12), path, shapes={"x": "N"}, ranges={"N": (2, 64)}
    )
    line = halves.__code__.co_firstlineno + 1
    text = str(report)
    for part in ["x: float32[N]", "output: float32[2, N//2]", "N in 2..64", "largest error"]:
        assert part in text
    assert f"N % 2 == 0  (test_api.py:{line})" in text
    assert len(text.splitlines()) <= 12
    record = json.loads(report.to_json())
    assert record["requirements"][0]["location"]["line"] == line
    assert [trial["sizes"]["N"] for trial in record["verification"]["trials"]] == [12, 12, 2, 8, 14]


@pytest.mark.parametrize("wrap", [nn.DataParallel, lambda m: torch.compile(m, backend="eager")])
def test_a_wrapped_model_exports_as_the_model_inside(path, wrap):
    model = nn.Linear(3, 2).eval()
    onnxport.export(wrap(model), torch.randn(2, 3), path, shapes={"input": "B,3"})
    assert_agrees(path, model, torch.randn(5, 3))


def test_an_error_carries_data_and_survives_pickling(path):
    with pytest.raises(onnxport.Error) as caught:
        onnxport.export(Call(torch.relu), torch.randn(2), path, opset=6)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.diagnostics[0].code, str(copy)) == ("unsupported-opset", str(caught.value))


def test_importing_needs_no_torch():
    script = """
import sys
sys.modules["torch"] = None
import onnxport
onnxport.export(None, (), "unwritten.onnx")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "onnxport.Error: error[no-torch]" in result.stderr


def test_an_old_torch_is_named(path, monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.9.1+cpu")
    with pytest.raises(onnxport.Error, match=r"needs PyTorch 2\.13 or newer, and this is 2\.9\.1"):
        onnxport.export(Call(torch.relu), torch.randn(2), path)
