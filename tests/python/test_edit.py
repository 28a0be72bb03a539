"""Cutting, renaming and resizing a file while it is converted."""

import json
import subprocess
import sys
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import onnxport
from support import Call, assert_agrees

TWO_HEADS = """(float[N,4] x, float[N,4] y, float[1] spare) => (float[N,4] sum, float[N,2] half) {
    positive = Relu(x)
    half, rest = Split<axis=1>(positive)
    wave = Sin(positive)
    sum = Add(wave, y)
    other = Neg(rest)
}"""


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.onnx"


def save(text, source, opset=13):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {text}')
    onnx.save(onnx.shape_inference.infer_shapes(model), source)


def run(path, **feed):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert [port.name for port in session.get_inputs()] == list(feed)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def random(*shape):
    return torch.randn(shape).numpy()


def refusal(source, path, **options):
    with pytest.raises(onnxport.Error) as raised:
        onnxport.convert(source, path, **options)
    assert not path.exists()
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    ("edits", "inputs", "outputs"),
    [
        ({"outputs": ["wave", "other"]}, ["x"], ["wave", "other"]),
        ({"inputs": ["positive"]}, ["positive", "y"], ["sum", "half"]),
        ({"inputs": ["wave"]}, ["wave", "x", "y"], ["sum", "half"]),
        ({"inputs": ["rest"], "outputs": ["other", "half"]}, ["rest", "x"], ["other", "half"]),
        ({"drop": ["sum", "y"]}, ["x", "spare"], ["half"]),
    ],
)
def test_a_part_computes_what_it_does_in_the_whole(edits, inputs, outputs, source, path):
    save(TWO_HEADS, source)
    feed = {"x": random(5, 4), "y": random(5, 4), "spare": random(1)}
    inner = ReferenceEvaluator(str(source)).run(None, feed, intermediate=True)
    assert onnxport.convert(source, path, **edits).verification
    onnx.checker.check_model(path, full_check=True)
    got = run(path, **{name: inner[name] for name in inputs})
    assert list(got) == outputs
    for name in outputs:
        np.testing.assert_allclose(got[name], inner[name], atol=1e-6)


def test_new_names_may_swap_and_may_be_those_of_inner_tensors(source, path):
    save(TWO_HEADS, source)
    onnxport.convert(source, path, rename={"x": "y", "y": "x", "sum": "wave"}, drop=["spare"])
    a, b = random(3, 4), random(3, 4)
    np.testing.assert_allclose(run(path, y=a, x=b)["wave"], np.sin(a.clip(0)) + b, atol=1e-6)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"outputs": ["nothing"]}, "no tensor `nothing`"),
        ({"outputs": ["wave", "wave"]}, "listed twice"),
        ({"outputs": "wave"}, "lists of names"),
        ({"drop": ["y"]}, "the Add node that gives `sum` reads it"),
        ({"drop": ["sum", "half"]}, "no output would be left"),
        ({"rename": {"x": "sum"}}, "both be named `sum`"),
        ({"rename": {"wave": "w"}}, "no input or output `wave`"),
        ({"shapes": {"x": "N,K", "spare": "K"}}, "fixed at 1 and at 4"),
    ],
)
def test_an_impossible_edit_is_refused(edits, words, source, path):
    save(TWO_HEADS, source)
    assert words in refusal(source, path, **edits).message


def test_edits_on_the_command_line(source, path):
    save(TWO_HEADS, source)
    options = [
        "--from",
        "positive",
        "--to",
        "wave",
        "--rename",
        "wave=out",
        "--input",
        "positive:7,4",
        "--json",
    ]
    command = [sys.executable, "-m", "onnxport", "convert", source, path, *options]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["inputs"] == [{"name": "positive", "dtype": "float32", "shape": [7, 4]}]
    assert report["outputs"] == [{"name": "out", "dtype": "float32", "shape": [7, 4]}]


class Vision(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = torch.nn.Conv2d(3, 8, 4, 4)
        self.token = torch.nn.Parameter(torch.randn(1, 1, 8))
        self.attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)
        self.memory = torch.nn.GRU(8, 4, batch_first=True)

    def forward(self, x):
        tokens = self.patches(x).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(x.shape[0], -1, -1), tokens], 1)
        tokens = tokens + self.attention(tokens, tokens, tokens)[0]
        return self.memory(tokens)[0].reshape(x.shape[0], -1), tokens[:, 0].softmax(-1)


def export_fixed(model, x, source, simplified):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (x,), source, input_names=["x"], opset_version=17, dynamo=False)
    if simplified:  # folds what is left of the arithmetic on shapes
        onnxport.convert(source, source, verify=False)


@pytest.mark.parametrize("simplified", [False, True])
@pytest.mark.parametrize("batch", [1, 2])
def test_a_freed_batch_agrees_with_the_model(batch, simplified, source, path):
    model = Vision().eval()
    export_fixed(model, torch.randn(batch, 3, 8, 12), source, simplified)
    report = onnxport.convert(source, path, {"x": "B,3,8,12"})
    assert [port.shape[0] for port in report.inputs + report.outputs] == ["B"] * 3
    assert any(
        "runs of the source" in t.purpose and not t.skipped for t in report.verification.trials
    )
    onnx.checker.check_model(path, full_check=True)
    for size in (1, 5):
        assert_agrees(path, model, torch.randn(size, 3, 8, 12))


def test_each_sample_is_indexed_by_itself(source, path):
    model = Call(lambda x: x[torch.arange(x.shape[0])[:, None], torch.tensor([[2, 0]])])
    export_fixed(model, torch.randn(1, 3, 4), source, simplified=True)
    onnxport.convert(source, path, {"x": "B,3,4"})
    assert_agrees(path, model, torch.randn(5, 3, 4))


def test_attention_needs_the_batch_in_all_its_inputs(source, path):
    save("(float[1,2,3,4] q, float[1,2,3,4] k) => (y) { y = Attention(q, k, k) }", source, opset=23)
    assert "Attention node" in refusal(source, path, shapes={"q": "B,2,3,4"}).message
    assert onnxport.convert(source, path, {"q": "B,2,3,4", "k": "B,2,3,4"}).verification


def test_a_fixed_batch_becomes_another(source, path):
    model = Call(lambda x: x.reshape(x.shape[0], -1).cumsum(1))
    export_fixed(model, torch.randn(1, 2, 3), source, simplified=True)
    assert onnxport.convert(source, path, {"x": "4,2,3"}).outputs[0].shape == [4, 6]
    assert_agrees(path, model, torch.randn(4, 2, 3))


def test_freed_height_and_width_agree_with_the_model(source, path):
    conv = torch.nn.Conv2d(3, 4, 3, 2, 1).requires_grad_(False)
    model = Call(lambda x: conv(x).flatten(2).softmax(-1).transpose(1, 2))
    export_fixed(model, torch.randn(1, 3, 8, 8), source, simplified=True)
    onnxport.convert(source, path, {"x": "B,3,H,W"})
    assert_agrees(path, model, torch.randn(2, 3, 13, 6))


@pytest.mark.parametrize(
    ("shape", "node"),
    [
        ("B,4,4", "y = Softmax<axis=0>(x)"),
        ("B,4,4", "y = ReduceMean<axes=[0]>(x)"),
        ("B,4,4", "y = Gather(x, zero)"),
        ("B,4,4", "y = Slice(x, zero, one, zero)"),
        ("B,4,4", "y = Concat<axis=0>(x, x)"),
        ("B,4,4", "y = Squeeze(x)"),
        ("B,4,4", "y = Squeeze(x, zero)"),
        ("B,4,4", "s = Shape(x) n = Gather(s, zero) f = Cast<to=1>(n) y = Div(x, f)"),
        ("B,4,4", "y, scale, offset = DynamicQuantizeLinear(x)"),
        ("B,4,4", "y = Dropout(x, , yes)"),
        ("1,S,4", "y = Reshape(x, split)"),
        ("1,S,4", "y = Add(x, table)"),
        ("1,S,4", "y = Gather<axis=1>(x, three)"),
        ("1,S,4", "y = Slice(x, one, three, one)"),
        ("1,4,S", "y = AveragePool<kernel_shape=[4]>(x)"),
        ("1,4,S", "y = Resize(x, , , sizes)"),
    ],
)
def test_a_node_that_holds_the_size_is_named(shape, node, source, path):
    constants = """int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3},
        int64[4] split = {1, -1, 2, 4}, int64[3] sizes = {1, 4, 8},
        bool yes = {1}, float[4,1] table = {1, 2, 3, 4}"""
    save(f"(float[1,4,4] x) => (y) <{constants}> {{ {node} }}", source)
    diagnostic = refusal(source, path, shapes={"x": shape}, verify=False)
    assert diagnostic.code == "frozen-size"
    assert "node that gives `y`" in diagnostic.message
