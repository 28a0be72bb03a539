"""Files that are fitted to OpenVINO and MNN, run on the real ones."""

# ruff: noqa: E501

import sys

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

import engines
import onnxport
from fitting import assert_fitted, profile
from onnxport._arrays import from_array, to_array
from onnxport._runtimes import mnn, openvino
from onnxport._runtimes._process import ChildRuntime
from support import Call
from test_opsets import IMAGE, ROWS, SIZES, feed_for, model_of, results

TARGETS = ["openvino", "mnn"]
BOTH = " ".join(TARGETS)
VOLUME = "float[N,2,4,H,W] x"
SEQUENCE = "float[H,N,2] x"
RANKS = "s = Shape(x)  n = Gather(s, {@1})"


def weights(name, *shape):
    """Nodes that fold into a constant of this shape."""
    values = np.random.default_rng(len(shape)).uniform(-1, 1, np.prod(shape))
    numbers = ", ".join(f"{value:.2f}" for value in values)
    return f"{name} = Reshape({{{numbers}}}, {{{', '.join(map(str, shape))}}})  "


def cell(directions, gates):
    sizes = {"w": (3 * gates, 2), "r": (3 * gates, 3), "b": (6 * gates,)}
    return "".join(weights(name, directions, *shape) for name, shape in sizes.items())


LENGTHS = "z = Shape <end = 2, start = 1> (x)  o = Expand({3}, z)  l = Cast <to = 6> (o)  "

# The targets that would refuse the file or get it wrong, its opset, its inputs, and its nodes.
CASES = [
    ("mnn", 17, ROWS, "y = Less(x, {@-0.5})"),
    ("mnn", 17, "float[H,1] x, float[W] z", "y = Greater(x, z)"),
    ("mnn", 17, "float[H,1] x, float[W] z", "y = LessOrEqual(x, z)"),
    ("mnn", 17, ROWS + ", bool[W] c, float[W] z", "y = Where(c, x, z)"),
    ("mnn", 17, ROWS, 'y = Resize <mode = "linear"> (x, , {1.0, 1.0, 2.0})'),
    ("mnn", 17, ROWS, "z = Mul(x, {@0.0})  f = Floor(x)  p = Mul(z, f)  y = Equal(p, f)"),
    ("mnn", 17, ROWS, "r = Relu(x)  b = Cast <to = 9> (r)  y = Cast <to = 1> (b)"),
    ("mnn", 17, "int64[N,W] x", "b = Cast <to = 9> (x)  y = Cast <to = 7> (b)"),
    ("mnn", 17, "int64[N,W] x", "f = Cast <to = 1> (x)  h = Mul(f, {@0.5})  y = Round(h)"),
    ("mnn", 17, ROWS, "y = Mod <fmod = 1> (x, {@-0.75})"),
    ("mnn", 17, ROWS, "w = Mul(x, {@80.0})  y = Softplus(w)"),
    ("mnn", 20, ROWS, "y = Gelu(x)"),
    (BOTH, 17, ROWS, "y = Shrink <bias = 0.25> (x)"),
    (BOTH, 17, "float[N,3,H,3] x", "y = PRelu(x, {0.1, 0.2, 0.3})"),
    ("mnn", 17, ROWS + ", float[W] z", "y = Mean(x, z, z)"),
    ("mnn", 17, ROWS + ", float[W] z", "y = Max(x, z, {@0.0})"),
    ("mnn", 18, ROWS, "y = ReduceL1(x, {1})"),
    ("mnn", 18, ROWS, "y = ReduceL2 <keepdims = 0> (x, {0, -1})"),
    ("mnn", 17, ROWS, "y = ReduceSumSquare(x)"),
    ("mnn", 17, ROWS, "e = Exp(x)  y = ReduceLogSum <axes = [1]> (e)"),
    ("mnn", 17, ROWS, "p = Mul(x, x)  m = ReduceMean <axes = [0, 2]> (p)  e = Add(m, {@0.01})  s = Sqrt(e)  y = Div(x, s)"),
    ("mnn", 17, ROWS, "r = Relu(x)  y = LpNormalization <axis = 0> (r)"),
    ("mnn", 11, ROWS, "y = Hardmax(x)"),
    ("mnn", 17, ROWS, "y = LogSoftmax(x)"),
    ("mnn", 17, "int64[N,H,W] x", "y = ArgMin <axis = 1, select_last_index = 1> (x)"),
    ("mnn", 17, "int64[N,W] x", "y = OneHot(x, {@9}, {2.0, 5.0})"),
    ("mnn", 17, "float[N,1,H,W] x, float[2,W,3] z", "y = MatMul(x, z)"),
    ("mnn", 17, "int64[H,W] x, int64[W,N] z", "y = MatMul(x, z)"),
    ("mnn", 17, "float[3,N] x", weights("w", 3, 2) + "y = Gemm <transA = 1, alpha = 0.5, beta = 2.0> (x, w, {1.0, 2.0})"),
    ("mnn", 17, "float[N,4,H] x", weights("w", 2, 2, 3) + "y = Conv <group = 2, pads = [2, 0], strides = [2]> (x, w, {1.0, 2.0})"),
    ("mnn", 17, "float[N,2,H] x", weights("w", 2, 1, 3) + "y = ConvTranspose <strides = [2], output_padding = [1]> (x, w)"),
    ("mnn", 17, VOLUME, weights("w", 2, 1, 2, 2, 2) + "y = ConvTranspose(x, w, {0.5})"),
    ("mnn", 17, VOLUME, "y = AveragePool <kernel_shape = [2, 2, 2]> (x)"),
    ("mnn", 17, IMAGE, "y = MaxPool <kernel_shape = [2, 2]> (x)"),
    (BOTH, 19, IMAGE, "y = AveragePool <kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1], ceil_mode = 1, count_include_pad = 1> (x)"),
    ("mnn", 17, IMAGE, 'y = Resize <mode = "cubic"> (x, , {1.0, 1.0, 2.0, 1.5})'),
    (BOTH, 18, IMAGE, 'y = Resize <mode = "linear", antialias = 1> (x, , {1.0, 1.0, 0.5, 0.5})'),
    ("mnn", 20, IMAGE + ", float[N,3,W,2] g", 'y = GridSample <padding_mode = "reflection"> (x, g)'),
    ("openvino", 20, VOLUME + ", float[N,2,3,W,3] g", "y = GridSample(x, g)"),
    (BOTH, 19, ROWS, 'y = Pad <mode = "wrap"> (x, {0, 2, 1, 0, 0, 3})'),
    ("mnn", 17, ROWS, "y = Slice(x, {-6}, {100}, {1})"),
    ("openvino", 17, ROWS, RANKS + "  y = Range({@7}, n, {@1})"),
    (BOTH, 17, "float[9,9] x, int64[N,W] i", "y = GatherElements <axis = 1> (x, i)"),
    ("mnn", 17, "float[N,9] x, int64[N,1] i, float[N,1] u", "y = ScatterElements <axis = 1> (x, i, u)"),
    ("mnn", 18, "float[9,W] x, int64[H,1] i, float[H,W] u", 'y = ScatterND <reduction = "max"> (x, i, u)'),
    ("openvino", 17, "float[N,3,W] x", "s = ReduceSum <keepdims = 0> (x, {2})  y = Div(s, {1.0, 2.0, 3.0})"),
    ("openvino", 17, ROWS, "r = Relu(x)  l = Log(r)  y = ReduceMax <axes = [0]> (l)"),
    ("openvino", 17, ROWS, "a = Abs(x)  n = IsNaN(a)  t = Not(n)  l = LessOrEqual(a, {@0.5})  y = And(t, l)"),
    ("openvino", 17, "uint8[N,W] x", "y = Add(x, x)"),
    ("mnn", 17, SEQUENCE, cell(2, 3) + 'y = GRU <hidden_size = 3, direction = "bidirectional"> (x, w, r, b)'),
    ("mnn", 17, SEQUENCE, cell(1, 1) + 'h, y = RNN <hidden_size = 3, direction = "reverse", activations = ["Relu"], clip = 0.5> (x, w, r, b)'),
    (BOTH, 17, SEQUENCE, cell(2, 3) + LENGTHS + 'y = GRU <hidden_size = 3, direction = "bidirectional", linear_before_reset = 1> (x, w, r, b, l)'),
    (BOTH, 17, SEQUENCE + ", float[1,N,3] s", cell(1, 4) + weights("p", 1, 9) + "a, h, y = LSTM <hidden_size = 3> (x, w, r, b, , s, s, p)"),
]  # fmt: skip


@pytest.fixture(scope="module")
def runtimes():
    return {"openvino": openvino.adapter(), "mnn": mnn.adapter()}


def outputs(runtime, feed):
    raw = {name: from_array(array) for name, array in feed.items()}
    return [to_array(output) for (output,) in runtime.run(raw)]


def saved(folder, nodes, dtype="float"):
    """A file from x to y, both vectors."""
    text = (
        f'<ir_version: 8, opset_import: ["" : 17]> g ({dtype}[N] x) => ({dtype}[N] y) {{{nodes}}}'
    )
    onnx.save(onnx.parser.parse_model(text), folder / "in.onnx")
    return folder / "in.onnx"


@pytest.mark.parametrize(
    ("target", "opset", "inputs", "nodes"),
    [
        pytest.param(t, *case, id=f"{t}-{i}")
        for i, (on, *case) in enumerate(CASES)
        for t in on.split()
    ],
)
def test_a_mended_file_is_right_on_the_runtime(tmp_path, runtimes, target, opset, inputs, nodes):
    model = model_of(opset, inputs, nodes)
    assert_fitted(tmp_path, model, target)
    runtimes[target].load(tmp_path / "out.onnx")
    # MNN keeps plans from run to run, so the first sizes come again.
    feeds = [feed_for(model, sizes) for sizes in (*SIZES, SIZES[0])]
    for feed, wanted in zip(feeds, results(model, feeds), strict=True):
        got = outputs(runtimes[target], feed)[0]
        np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)


class Network(torch.nn.Module):
    """Its results come in MNN's packed layout, and as integers and flags."""

    def __init__(self):
        super().__init__()
        self.conv, self.linear = torch.nn.Conv2d(3, 5, 3), torch.nn.Linear(5, 4)
        self.across_channels = torch.nn.Parameter(torch.randn(5))
        self.rows = torch.nn.Parameter(torch.randn(4, 1))

    def forward(self, x):
        features = F.interpolate(self.conv(x), scale_factor=2, mode="bicubic")
        scores = self.linear(F.adaptive_avg_pool2d(features, 2).flatten(2).mT) + self.rows
        corner = self.conv(x[..., :7, :7]) + self.across_channels
        return F.max_pool2d(features, 2), corner, scores, scores.argmax(1), F.gelu(scores) < -0.1


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_is_verified_on_the_runtime(path, target, capfd):
    shapes, ranges = {"x": "B,3,H,W"}, {"B": (1, 3), "H": (7, 16), "W": (7, 16)}
    report = onnxport.export(
        Network().eval(), torch.randn(2, 3, 8, 9), path, shapes=shapes, ranges=ranges, target=target
    )
    assert report.verification.runtime.startswith(target + " ")
    assert len(report.verification.trials) > 2
    assert capfd.readouterr() == ("", "")


def positive(x):
    assert x.sum() > 0
    return x * 2


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("function", "bad"),
    [(lambda x: x[: len(x) // 2] * 2, np.ones(5)), (positive, -np.ones(4))],
    ids=["sizes", "values"],
)
def test_a_guard_fails_loudly(path, runtimes, target, function, bad):
    model, good = Call(function), np.ones(6, np.float32)
    onnxport.export(model, torch.ones(4), path, shapes={"x": "2*N"}, target=target, verify=False)
    runtimes[target].load(path)
    np.testing.assert_array_equal(outputs(runtimes[target], {"x": good})[0], function(good))
    with pytest.raises(onnxport.Error, match="runtime-failed"):
        outputs(runtimes[target], {"x": bad.astype(np.float32)})


@pytest.mark.parametrize(
    "function",
    [lambda x: (x, torch.arange(0)), lambda x: (x.inverse(), x.T.inverse())],
    ids=["empty constant", "condition handed on"],
)
def test_openvino_gets_a_node_for_each_output(path, function):
    onnxport.export(Call(function), torch.randn(12, 12), path, target="openvino")


def test_a_formula_that_needs_float64_is_refused(path):
    with pytest.raises(onnxport.Error, match="too small for float32"):
        onnxport.export(Call(torch.linalg.svdvals), torch.randn(3, 3), path, target="openvino")


def test_a_fault_that_no_row_knows_is_found_by_verification(tmp_path):
    source = saved(
        tmp_path, "n = Neg(x)  a = Abs(x)  l = Sub(n, a)  b = Less(l, n)  y = Where(b, x, n)"
    )
    with pytest.raises(onnxport.Error, match="but not on mnn"):
        onnxport.convert(source, tmp_path / "out.onnx", target=profile(tmp_path, runtime="mnn"))
    assert not (tmp_path / "out.onnx").exists()


def test_mnn_is_given_no_integer_that_it_would_cut(tmp_path, runtimes):
    runtimes["mnn"].load(saved(tmp_path, "y = Neg(x)", "int64"))
    with pytest.raises(onnxport.Error, match="`x` does not fit MNN's 32-bit integers"):
        outputs(runtimes["mnn"], {"x": np.array([1, 1 << 40])})


@pytest.mark.parametrize(
    ("engine", "native", "wrappers"),
    [
        (engines.MnnModules, "_mnncengine", ("MNN", "aliyun")),
        (engines.OpenVinoModules, "openvino._pyopenvino", ("openvino.tools", "openvino_telemetry")),
    ],
)
def test_no_code_that_reports_usage_is_loaded(tmp_path, engine, native, wrappers):
    runtime = ChildRuntime("spy", engine)
    runtime.load(saved(tmp_path, "y = Neg(x)"))
    modules = list(outputs(runtime, {"x": np.ones(2, np.float32)})[0])
    assert native in modules
    assert not [name for name in (*modules, *sys.modules) if name.startswith(wrappers)]


def test_a_runtime_that_is_not_installed_has_no_adapter():
    assert ChildRuntime.if_installed("no-such-runtime", engines.Unruly) is None


def test_a_failure_in_the_child_is_an_error_and_the_next_run_works(tmp_path, capfd):
    runtime = ChildRuntime("unruly", engines.Unruly)
    runtime.load(saved(tmp_path, "y = Neg(x)"))
    endings = ["it crashed (Killed)", "it exited with status 3", "ValueError: no such thing"]
    for action, ending in enumerate(endings, 1):
        with pytest.raises(onnxport.Error) as caught:
            outputs(runtime, {"x": np.array([action])})
        assert caught.value.diagnostics[0].message.endswith(f"{ending}; it printed: about to act")
    assert outputs(runtime, {"x": np.array([0])}) == [0]
    assert capfd.readouterr() == ("", "")
