"""What the tests share."""

import collections

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import onnxport
from onnxport._tree import tensors


class Call(torch.nn.Module):
    """A module whose forward(x) calls a function."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, x):
        return self.function(x)


def run(path, *inputs):
    """The file's outputs on ONNX Runtime, as NumPy arrays."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return session.run(None, {n: t.detach().numpy() for n, t in zip(names, inputs, strict=True)})


def count_operators(path):
    """How often the file has each operator, also inside of If and Loop."""

    def operators(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from operators(attribute.g)

    return collections.Counter(operators(onnx.load(path).graph))


def assert_agrees(path, model, *args, **kwargs):
    """The file and the model give the same types, shapes and values on these arguments."""
    got = run(path, *(tensor for _, tensor in tensors((args, kwargs))))
    with torch.no_grad():
        wanted = [tensor.detach().numpy() for _, tensor in tensors(model(*args, **kwargs))]
    for actual, expected in zip(got, wanted, strict=True):
        if expected.dtype.kind == "f":
            tolerance = 1e-4 * float(np.abs(expected[np.isfinite(expected)]).max(initial=0)) + 1e-6
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


def exported(model, example, folder, **options):
    onnxport.export(model, example, folder / "model.onnx", verify=False, **options)
    return folder / "model.onnx"


def export_sequence(function, folder, example=(2, 12)):
    """Exports a function of x: (B, T, 8), unverified so that the test's own comparison decides."""
    model, path = Call(function), folder / "model.onnx"
    shapes, ranges = {"x": "B,T,8"}, {"B": (1, 4), "T": (1, 64)}
    x = torch.randn(*example, 8)
    return model, path, onnxport.export(model, x, path, shapes=shapes, ranges=ranges, verify=False)


def assert_refused(code, function, folder):
    with pytest.raises(onnxport.Error) as refusal:
        export_sequence(function, folder)
    diagnostic = refusal.value.diagnostics[0]
    assert diagnostic.code == code, diagnostic
    assert diagnostic.location.line > 0
    assert not any(folder.iterdir())
    return diagnostic
