"""TensorRT's profiles, against the parser and the builder of TensorRT-RTX. No engine is run."""

import re

import numpy as np
import onnx
import pytest
import tensorrt_rtx
import torch
import torch.nn.functional as F

import onnxport
from files import outputs, parsed, refusal, saved
from onnxport._runtimes import tensorrt
from support import Call, assert_agrees, count_operators, run
from tensorrt_cases import MISREAD, OUTGROWN, REFUSED

VERSIONS = ["7.0", "7.2", "8.6", "10", "11"]


def written(case, folder):
    text, _, opset = case.rpartition("}")
    model = parsed(f"g {text}}}", opset=int(opset.strip(", ") or 19))
    return saved(onnx.shape_inference.infer_shapes(model), folder / "source.onnx")


def build(path, spans=None):
    network = tensorrt.Network(tensorrt_rtx, path)
    usual = {
        x.name: [[n if n >= 0 else k for n in x.shape] for k in (2, 4, 9)] for x in network.inputs
    }
    assert network.build(spans or usual).nbytes > 0


def fits(path, version):
    return onnxport.check(path, target=f"tensorrt-{version}").ok


def mended(source, version):
    """`convert` compares the two files on ONNX Runtime."""
    path = source.with_name(f"{version}.onnx")
    assert onnxport.convert(source, path, target=f"tensorrt-{version}").verification
    assert fits(path, version)
    return path


def spans_of(report):
    """What the report's trtexec command gives."""
    ends = [re.search(rf"--{end}Shapes=(\S+)", str(report))[1] for end in ("min", "opt", "max")]
    shapes = [dict(entry.split(":") for entry in end.split(",")) for end in ends]
    return {name: [list(map(int, end[name].split("x"))) for end in shapes] for name in shapes[0]}


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_builder_refuses_is_listed_and_mended(name, tmp_path):
    source = written(REFUSED[name], tmp_path)
    with pytest.raises(RuntimeError):
        build(source)
    for version in ("10", "11"):
        assert not fits(source, version)
        build(mended(source, version))


@pytest.mark.parametrize("name", MISREAD)
def test_what_it_would_get_wrong_is_listed_and_mended(name, tmp_path):
    source = written(MISREAD[name], tmp_path)
    for version in ("10", "11"):
        assert not fits(source, version)
        build(mended(source, version))


@pytest.mark.parametrize("name", OUTGROWN)
def test_limits_of_old_versions_end_with_them(name, tmp_path):
    version, case = OUTGROWN[name]
    source = written(case, tmp_path)
    later = VERSIONS.index(version) + 1
    assert [fits(source, each) for each in VERSIONS[later - 1 : later + 1]] == [False, True]
    build(mended(source, version))


def test_shapes_from_floats_are_refused_where_they_would_be_truncated(tmp_path):
    source = written(
        """(float[N] x) => (float[M] y) <float part = {0.3}, int64[1] zero = {0}> {
            n = Shape(x) f = Cast<to = 1>(n) g = Mul(f, part) end = Cast<to = 7>(g)
            y = Slice(x, zero, end) }, 11""",
        tmp_path,
    )
    assert fits(source, "8.6")
    error = refusal(onnxport.convert, source, tmp_path / "y.onnx", target="tensorrt-7.2")
    assert "only in integers" in str(error)


def test_suppression_needs_a_bound_on_its_boxes(tmp_path):
    def suppression(count):
        case = f"""(float[1, {count}, 4] boxes, float[1, 1, {count}] scores) => (int64[K, 3] y)
            <int64[1] most = {{9}}> {{ y = NonMaxSuppression(boxes, scores, most) }}"""
        return fits(written(case, tmp_path), "10")

    assert [suppression(count) for count in (5000, 5001, "N")] == [True, False, False]


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 8, 4, stride=4)
        self.norm = torch.nn.GroupNorm(2, 8)
        self.mix = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu")
        self.eval()

    def forward(self, x):
        y = self.norm(self.stem(x))
        y = self.mix(y.flatten(2).mT).mT.reshape(y.shape)
        y = F.grid_sample(y, y[:, :2].permute(0, 2, 3, 1).tanh(), align_corners=False)
        return F.interpolate(y, size=x.shape[2:], mode="bilinear")[:, :, -1].log_softmax(1)


@pytest.mark.parametrize("target", ["tensorrt-8.6", "tensorrt-10", "tensorrt-11"])
def test_an_export_builds_with_the_shapes_of_its_report(target, path):
    model, sizes = Decoder(), {"shapes": {"x": "B,3,4*H,4*W"}}
    sizes["ranges"] = {"B": (1, 2), "H": (2, 8), "W": (2, 8)}
    report = onnxport.export(
        model, torch.randn(1, 3, 12, 16), path, target=target, verify=False, **sizes
    )
    assert spans_of(report) == {"x": [[1, 3, 8, 8], [1, 3, 12, 16], [2, 3, 32, 32]]}
    assert count_operators(path)["GridSample"] == 1
    assert_agrees(path, model, torch.randn(2, 3, 20, 8))
    build(path, spans_of(report))


def with_positions(x):
    table = torch.arange(24.0).view(1, 1, 4, 6)
    if x.shape[2] * x.shape[3] == 24:
        return x.flatten() + table.flatten()
    return (x + F.interpolate(table, size=x.shape[2:], mode="bilinear")).flatten()


@pytest.mark.parametrize("route", ["export", "convert"])
def test_the_side_that_is_not_taken_keeps_valid_shapes(route, path):
    model, plain, x = Call(with_positions), path.with_name("plain.onnx"), torch.randn(1, 1, 3, 5)
    options = {"shapes": {"x": "1,1,H,W"}, "ranges": {"H": (2, 8), "W": (2, 8)}, "verify": False}
    spans = {"x": [[1, 1, 2, 2], [1, 1, 3, 5], [1, 1, 8, 8]]}
    if route == "export":
        onnxport.export(model, x, path, target="tensorrt-10", **options)
    else:
        onnxport.export(model, x, plain, **options)
        with pytest.raises(RuntimeError, match="no engine"):
            build(plain, spans)
        onnxport.convert(plain, path, target="tensorrt-10", verify=False)
    build(path, spans)
    for size in [(4, 6), (2, 8), (7, 3)]:
        assert_agrees(path, model, torch.randn(1, 1, *size))


def test_the_builder_keeps_the_check_of_sizes(path):
    model, shapes = Call(lambda x: x.sin()), {"x": "4*N"}
    onnxport.export(model, torch.randn(8), path, shapes=shapes, target="tensorrt-10", verify=False)
    build(path, {"x": [[8]] * 3})
    with pytest.raises(RuntimeError, match="no engine"):
        build(path, {"x": [[9]] * 3})


def test_a_failed_check_of_values_gives_nan(path):
    def positive(x):
        assert x.min() > 0
        return x.log()

    report = onnxport.export(
        Call(positive), torch.rand(20, 40) + 1, path, target="tensorrt-11", verify=False
    )
    assert "computes NaN" in str(report)
    x = torch.rand(20, 40) + 1
    assert_agrees(path, Call(positive), x)
    x[0, 0] = 0
    assert np.isnan(run(path, x)[0]).all()
    build(path)


@pytest.mark.parametrize("target", ["onnxruntime", "tensorrt-10"])
def test_converting_keeps_the_check_of_sizes(target, path):
    onnxport.export(Call(torch.sin), torch.randn(8), path, shapes={"x": "4*N"}, verify=False)
    onnxport.convert(path, path.with_name("again.onnx"), target=target, verify=False)
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path.with_name("again.onnx"), torch.randn(9))


def test_an_infinite_exponent_stays_infinite(tmp_path):
    case = "(float[N, 2] x) => (float[] y) <int64[1] a = {1}> { y = ReduceLogSumExp(x, a) }"
    x = np.array([[np.inf, 0], [-np.inf, -np.inf], [500, -np.inf]], np.float32)
    (y,) = outputs(mended(written(case, tmp_path), "10"), x=x)
    assert y.ravel().tolist() == [np.inf, -np.inf, 500]


def test_without_a_gpu_nothing_is_said_to_have_run_on_tensorrt(path, monkeypatch):
    monkeypatch.setattr(tensorrt, "has_gpu", lambda: False)
    monkeypatch.setattr(tensorrt.importlib.metadata, "version", lambda package: "10.13.0")
    assert tensorrt.adapter() is None
    report = onnxport.export(Call(torch.sin), torch.randn(3), path, target="tensorrt-10")
    assert report.verification.runtime.startswith("onnxruntime")
    assert "checked against the profile" in str(report)


def test_an_engine_is_rebuilt_only_for_sizes_outside_those_seen():
    spans = tensorrt.widened({}, {"x": (1, 8)})
    spans = tensorrt.widened(spans, {"x": (2, 4)})
    assert spans == {"x": [[1, 4], [2, 4], [2, 8]]}
    assert tensorrt.widened(spans, {"x": (1, 6)}) is None
