"""The stand-ins for onnxsim and OnnxSlim, and those tools' flags on `convert`."""

import inspect
import subprocess
import sys

import numpy as np
import onnx
import onnxsim
import pytest

import onnxport
from files import parsed, refusal
from onnxport import _cli
from onnxport._runtime import OnnxRuntime
from onnxport.compat import simplify, slim


@pytest.fixture
def net():
    return parsed("""
        g (float[N,1,H,4] x) => (float[N,1,H,4] y, float[N,1,H,4] z)
          <float[1,1,1,1] w = {2}, float[1] one = {1.5}, float[1] two = {2.5}> {
          k = Add(one, two)
          c = Conv(x, w)
          b = BatchNormalization(c, one, two, one, two)
          r = Relu(b)
          again = Relu(b)
          y = Mul(r, k)
          z = Neg(again)
        }""")


@pytest.fixture
def source(net, tmp_path):
    onnx.save(net, tmp_path / "source.onnx")
    return str(tmp_path / "source.onnx")


def ops(model):
    return sorted(node.op_type for node in model.graph.node)


def names(ports):
    return [port.name for port in ports]


def axes(model):
    return [d.dim_param or d.dim_value for d in model.graph.input[0].type.tensor_type.shape.dim]


SIMPLIFIED = ["Conv", "Mul", "Neg", "Relu"]


def test_simplify_takes_the_arguments_of_onnxsim(net):
    theirs = list(inspect.signature(onnxsim.simplify).parameters.values())[1:]
    positional = [(p.name, p.default) for p in theirs if p.kind == p.POSITIONAL_OR_KEYWORD]
    ours = list(inspect.signature(simplify).parameters.values())[1:]
    assert [(p.name, p.default) for p in ours[: len(positional)]] == positional
    before = net.SerializeToString()
    model, ok = simplify(net, **{p.name: p.default for p in theirs})
    assert (ops(model), ok) == (SIMPLIFIED, True)
    assert net.SerializeToString() == before


def test_slim_returns_the_model_or_writes_it(source, path):
    assert ops(slim(source, model_check=True, verbose=False, dtype=None)) == SIMPLIFIED
    assert slim(source, path) is None
    assert ops(onnx.load(path)) == SIMPLIFIED


@pytest.mark.parametrize(
    ("for_simplify", "for_slim", "kept"),
    [
        (
            {"skip_fuse_bn": True},
            {"skip_fusion_patterns": ["FusionConvBN"]},
            ["BatchNormalization"],
        ),
        ({"skip_constant_folding": True}, {"skip_optimizations": ["constant_folding"]}, ["Add"]),
        (
            {"skipped_optimizers": ["eliminate_common_subexpression"]},
            {"skip_optimizations": ["subexpression_elimination"]},
            ["Relu"],
        ),
        (
            {"perform_optimization": False},
            {"skip_optimizations": ["graph_fusion", "subexpression_elimination"]},
            ["BatchNormalization", "Relu"],
        ),
    ],
)
def test_skips_passes(net, for_simplify, for_slim, kept):
    assert ops(simplify(net, 1, **for_simplify)[0]) == sorted(SIMPLIFIED + kept)
    assert ops(slim(net, **for_slim)) == sorted(SIMPLIFIED + kept)


def test_keeps_equal_weights_and_decided_branches_if_asked():
    model = parsed("""
        g (float[2] x) => (float[2] y) <float[2] a = {2, 3}, float[2] b = {2, 3}, bool c = {1}> {
          s = Add(x, a)
          y = If(c) <then_branch = t () => (float[2] r) { r = Mul(s, b) },
                     else_branch = e () => (float[2] q) { q = Neg(s) }>
        }""")
    assert len(slim(model).graph.initializer) == 1
    assert len(slim(model, skip_optimizations=["weight_tying"]).graph.initializer) == 2
    assert "If" in ops(simplify(model, skipped_optimizers=["eliminate_if_with_const_cond"])[0])


def test_every_default_pass_of_onnxsim_is_skipped_or_refused(net):
    command = [sys.executable, "-m", "onnxsim", "--list-default-optimizers"]
    refused = set()
    for name in set(subprocess.check_output(command, text=True).split()) - {"nop"}:
        try:
            simplify(net, skipped_optimizers=[name])
        except onnxport.Error as error:
            assert "always" in str(error)
            refused.add(name)
    assert len(refused) == 3


def test_fixes_shapes_or_only_tests_at_them(net):
    assert axes(simplify(net, overwrite_input_shapes={None: [2, 1, 5, 4]})[0]) == [2, 1, 5, 4]
    assert axes(slim(net, input_shapes=["x:2,1,5,4"])) == [2, 1, 5, 4]
    assert axes(simplify(net, test_input_shapes={"x": [2, 1, 5, 4]})[0]) == ["N", 1, "H", 4]


def test_checks_on_the_given_inputs(net, tmp_path, monkeypatch):
    shapes, run = set(), OnnxRuntime.run

    def recording(self, inputs):
        shapes.update(tuple(shape) for _, _, shape in inputs.values())
        return run(self, inputs)

    monkeypatch.setattr(OnnxRuntime, "run", recording)
    simplify(net)
    assert not shapes
    np.save(tmp_path / "x.npy", np.ones((3, 1, 5, 4), np.float32))
    simplify(net, test_input_shapes={"x": [1, 1, 5, 4]})
    simplify(net, input_data={"x": np.ones((2, 1, 5, 4), np.float32)})
    slim(net, model_check_inputs=[f"x:{tmp_path}/x.npy"])
    slim(net, model_check_inputs=["x:4,1,5,4"])
    assert shapes == {(batch, 1, 5, 4) for batch in (1, 2, 3, 4)}


def test_edits_inputs_and_outputs(net):
    assert names(simplify(net, 1, unused_output=["z"])[0].graph.output) == ["y"]
    cut = slim(net, inputs=["b"], outputs=["r"], model_check=True)
    assert (names(cut.graph.input), ops(cut), names(cut.graph.output)) == (["b"], ["Relu"], ["r"])


def test_opset_and_mutable_weights(net):
    net.graph.input.append(onnx.helper.make_tensor_value_info("w", 1, [1, 1, 1, 1]))
    assert names(simplify(net)[0].graph.input) == ["x"]
    model, _ = simplify(net, mutable_initializer=True, target_opset_version=13)
    assert names(model.graph.input) == ["x", "w"]
    assert {entry.domain: entry.version for entry in model.opset_import}[""] == 13


def test_limits_on_size(tmp_path, path):
    model = parsed("""
        g (float[2048] x) => (float[2048] y) <int64 a = {0}, int64 b = {2048}, int64 c = {1}> {
          r = Range(a, b, c)
          k = Cast<to = 1>(r)
          y = Add(x, k)
        }""")
    assert ops(simplify(model)[0]) == ["Add"]
    assert "Range" in ops(simplify(model, tensor_size_threshold="1KB")[0])
    assert "Range" in ops(slim(model, size_threshold=1000))
    slim(model, path, save_as_external_data=True)
    assert (tmp_path / "model.onnx.data").stat().st_size == 8192
    simplify(path, output_path=tmp_path / "other.onnx", external_data_threshold="1KB")
    assert (tmp_path / "other.onnx.data").stat().st_size == 8192


def test_a_difference_is_reported_as_the_originals_do(source, path, monkeypatch):
    load = OnnxRuntime.load
    wrong = onnx.load(source)
    wrong.graph.node[-1].op_type = "Exp"
    onnx.save(wrong, planted := path.with_name("wrong.onnx"))
    for method in ("load", "load_as_written"):
        monkeypatch.setattr(
            OnnxRuntime, method, lambda self, f: load(self, planted if str(f) == source else f)
        )
    with pytest.warns(RuntimeWarning, match="output `z` differs"):
        model, ok = simplify(source, 1, output_path=path)
    assert (ops(model), ok) == (SIMPLIFIED, False)
    with pytest.warns(RuntimeWarning, match="output `z` differs"):
        assert slim(source, model_check=True) is None
    assert not path.exists()


def test_a_check_that_cannot_run_is_an_error():
    model = parsed("g (float[2] x) => (float[2] y) { y = mine.Op(x) }")
    assert ops(simplify(model)[0]) == ["Op"]
    assert refusal(simplify, model, check_n=1).code == "cannot-verify"
    assert refusal(slim, model, model_check=True).code == "cannot-verify"


@pytest.mark.parametrize(
    ("function", "arguments", "code"),
    [
        (simplify, {"skip_shape_inference": True}, "unsupported-option"),
        (simplify, {"check_atol": 0.1}, "unsupported-option"),
        (simplify, {"skipped_optimizers": ["no_such_pass"]}, "unsupported-option"),
        (simplify, {"overwrite_input_shapes": {"x": [0, 1, 5, 4]}}, "unsupported-option"),
        (simplify, {"tensor_size_threshold": "large"}, "usage"),
        (simplify, {"no_such_argument": None}, "bad-argument"),
        (slim, {"dtype": "fp16"}, "unsupported-option"),
        (slim, {"skip_optimizations": ["dead_node_elimination"]}, "unsupported-option"),
        (slim, {"save_as_external_data": True}, "bad-argument"),
    ],
)
def test_refuses_what_it_cannot_honour(net, function, arguments, code):
    assert refusal(function, net, **arguments).code == code


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("3 --overwrite-input-shape 1,1,5,4 --include-subgraph", SIMPLIFIED),
        ("--skip-optimization --no-large-tensor", [*SIMPLIFIED, "BatchNormalization", "Relu"]),
        ("--skip-optimization fuse_qkv fuse_bn_into_conv", [*SIMPLIFIED, "BatchNormalization"]),
        ("--outputs c y --model-check", ["BatchNormalization", "Conv", "Mul", "Relu"]),
    ],
)
def test_flags(source, path, flags, expected):
    status, _, err = _cli.run(["convert", source, str(path), *flags.split()])
    assert status == 0, err
    assert ops(onnx.load(path)) == sorted(expected)


@pytest.mark.parametrize(
    "flags",
    [
        "--dtype fp16",
        "--no-shape-infer",
        "--cuda",
        "--emit-tflite",
        "--model-check --no-verify",
        "--opset 13 --target-opset 17",
        "extra.onnx",
    ],
)
def test_refused_flags(source, path, flags):
    assert _cli.run(["convert", source, str(path), *flags.split()])[0] == 2
    assert not path.exists()
