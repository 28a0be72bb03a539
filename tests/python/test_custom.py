"""Users' own operators are followed, substituted, or all listed."""

import json

import numpy as np
import onnx
import pytest
import torch

import onnxport
from onnxport import _cli
from onnxport._substitutes import SUBSTITUTES
from support import Call, assert_agrees, export_sequence


@pytest.fixture(autouse=True)
def no_substitutes():
    yield
    SUBSTITUTES.clear()


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, steps):
        ctx.save_for_backward(x)
        return (x * steps).round() / steps, x


@torch.library.custom_op("tests::head", mutates_args=())
def head(x: torch.Tensor, length: int) -> torch.Tensor:
    return x[:, :length].cos() if x.shape[1] > 4 else x.sin()


@torch.library.custom_op("tests::double", mutates_args=["target"])
def double(x: torch.Tensor, target: torch.Tensor) -> None:
    target.copy_(x * 2)


library = torch.library.Library("tests", "FRAGMENT")
for name, key in [("implicit", "CompositeImplicitAutograd"), ("on_cpu", "CPU")]:
    library.define(f"{name}(Tensor x, float shift=1.5) -> Tensor")
    library.impl(name, lambda x, shift=1.5: x / x.shape[1] + shift, key)


def mutating(x):
    y = x.clone()
    double(x[:, -1], y[:, 0])
    return y


def assert_exports(function, folder):
    model, path, _ = export_sequence(function, folder)
    for batch, length in [(1, 1), (3, 33)]:
        assert_agrees(path, model, torch.randn(batch, length, 8))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: Rounded.apply(x, x.shape[1]),
        lambda x: head(x, x.shape[1] // 2),
        lambda x: torch.ops.tests.implicit(x),
        lambda x: torch.ops.tests.on_cpu(x, shift=2.0),
        mutating,
        lambda x: torch.vmap(lambda a, b: (a @ b, a.sum()), (0, None), (1, 0))(x, x[0, 0]),
        lambda x: torch.vmap(torch.vmap(lambda a: {"y": a.cumsum(0)}, -1))(x),
    ],
)
def test_operators_written_in_pytorch_are_followed(function, tmp_path):
    assert_exports(function, tmp_path)


def extension(x, scale=2.0):
    return torch.from_numpy(np.tanh(x.numpy())) * scale


@torch.library.custom_op("tests::opaque", mutates_args=())
def opaque(x: torch.Tensor, scale: float) -> torch.Tensor:
    return extension(x, scale)


class Opaque(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        return extension(x, scale)


bound_early = Opaque.apply
OPAQUE = [
    (opaque, lambda x: opaque(x, 3.0)),
    (torch.ops.tests.opaque, lambda x: opaque(x, 3.0)),
    (Opaque, lambda x: bound_early(x, 3.0)),
    (extension, lambda x: extension(x, scale=3.0)),
]


@pytest.mark.parametrize(("original", "function"), OPAQUE)
def test_a_substitute_in_pytorch(original, function, tmp_path):
    before = extension, Opaque.forward
    onnxport.substitute(original)(lambda x, scale: x.tanh() * scale)
    assert_exports(function, tmp_path)
    assert (extension, Opaque.forward) == before


class Forking(torch.nn.Module):
    # With no source to rewrite, the whole model runs once for each side.
    forward = eval("lambda self, x: Opaque.apply(self.squash(x), 2.0 if x.shape[1] > 4 else 3.0)")

    def squash(self, x):
        return extension(x)


def test_substitutes_hold_on_each_side_of_a_branch(path):
    onnxport.substitute(Forking.squash)(lambda self, x: x.tanh() * 2)
    onnxport.substitute(Opaque)(lambda x, scale: x.tanh() * scale)
    report = onnxport.export(Forking(), torch.randn(2, 8), path, shapes={"x": "B,T"})
    assert len(report.branches) == 1


def test_pytorchs_own_operators_can_be_substituted(path):
    onnxport.substitute(torch.ops.aten.square)(lambda x: x.abs() * x.abs())
    onnxport.export(Call(torch.square), torch.randn(8), path)
    assert "Abs" in [node.op_type for node in onnx.load(path).graph.node]


def test_a_substitute_with_other_parameters_is_named(path):
    onnxport.substitute(torch.ops.aten.sin)(lambda x, other: x)
    with pytest.raises(onnxport.Error, match=r"substitute does not fit this call: .*'other'"):
        onnxport.export(Call(torch.sin), torch.ones(2), path)


def test_a_wrong_substitute_fails_verification(path):
    onnxport.substitute(opaque)(lambda x, scale: x * scale)
    with pytest.raises(onnxport.Error, match="verification-failed"):
        onnxport.export(Call(lambda x: opaque(x, 3.0)), torch.randn(4), path)


@pytest.mark.parametrize(("original", "function"), OPAQUE)
def test_a_custom_node_is_written_but_not_verified(original, function, path):
    as_node = onnxport.substitute(original, node="com.example::Squash", version=2)
    as_node(lambda x, scale: torch.empty_like(x))
    model = Call(lambda x: function(x) + 1)
    report = onnxport.export(model, torch.randn(2, 8), path, shapes={"x": "B,8"})
    assert report.verification is None
    assert "com.example::Squash" in report.unverified
    assert report.outputs[0].shape == ["B", 8]
    written = onnx.load(path)
    onnx.checker.check_model(written)
    (node,) = (node for node in written.graph.node if node.domain)
    assert (node.op_type, node.attribute[0].name, node.attribute[0].f) == ("Squash", "scale", 3)
    assert {entry.domain: entry.version for entry in written.opset_import}["com.example"] == 2


def quick_gelu(x, alpha):
    return x * torch.from_numpy(1 / (1 + np.exp(-alpha * x.numpy())))


@pytest.mark.parametrize("opset", [None, 15])
def test_a_custom_node_that_the_runtime_has_is_verified(opset, path):
    onnxport.substitute(quick_gelu, node="com.microsoft::QuickGelu")(lambda x, alpha: x)
    model = Call(lambda x: quick_gelu(x, 1.5))
    report = onnxport.export(model, torch.randn(2, 8), path, shapes={"x": "B,8"}, opset=opset)
    assert report.verification.largest_error < 1e-5


def test_a_custom_node_with_wrong_shapes_is_refused(path):
    onnxport.substitute(opaque, node="com.example::Squash")(lambda x, scale: x[0])
    with pytest.raises(onnxport.Error, match=r"float32\[8\].*original \(float32\[2, 8\]"):
        onnxport.export(Call(lambda x: opaque(x, 3.0)), torch.randn(2, 8), path)


@pytest.mark.parametrize(
    ("original", "options"),
    [(3, {}), (Call, {}), (opaque, {"node": "Relu"}), (opaque, {"version": 0})],
)
def test_bad_substitutes_are_usage_errors(original, options):
    with pytest.raises(onnxport.Error, match="bad-argument"):
        onnxport.substitute(original, **options)


def lacks_three(x):
    for _ in range(2):
        x = opaque(x, 3.0)
    y = torch._standard_gamma_grad(x, x).view(-1, 2, 4)
    if x.shape[1] > 20:
        y = opaque(y, 1.0)
    return y


def lacking_model():
    return Call(lacks_three), torch.randn(2, 21, 8)


def test_all_lacking_operators_are_listed(tmp_path):
    with pytest.raises(onnxport.Error) as refusal:
        export_sequence(lacks_three, tmp_path)
    first = lacks_three.__code__.co_firstlineno
    found = [(d.message.split("`")[1], d.location.line - first) for d in refusal.value.diagnostics]
    assert found == [("tests::opaque", 2), ("aten::_standard_gamma_grad", 3), ("tests::opaque", 5)]

    command = ["export", f"{__name__}:lacking_model", str(tmp_path / "m.onnx"), "--json"]
    status, out, err = _cli.run(command)
    assert (status, len(json.loads(out)["diagnostics"]), err.count("error[")) == (1, 3, 3)
