"""Fitting keeps a file's checks, its loops' meaning, and what operators do in corners."""

import numpy as np
import onnx
import pytest
import torch

import onnxport
from files import parsed, refusal, saved
from fitting import assert_fitted, profile, without
from support import Call, run
from test_opsets import results

HIGH = {"operators": "ReduceMean", "when": {"rank(*)": {"above": 4}}, "reason": "too many axes"}
GUARDED = {
    "reshape": {"guard": "reshape"},
    "reshape, and a rebuilt node": {"guard": "reshape", "operators": {"remove": ["Relu"]}},
    "no Where": {"operators": {"remove": ["Where"]}},
    "no int64": {
        "types": [{"operators": ["Expand", "Where"], "constraint": "T", "lacks": ["int64"]}]
    },
}


def even(x):
    assert x.shape[0] % 2 == 0
    return x.relu()


def positive(x):
    assert x.min() > 0
    return x.relu()


@pytest.mark.parametrize("fields", GUARDED.values(), ids=GUARDED)
@pytest.mark.parametrize(
    ("function", "shape", "bad"),
    [(even, "N", torch.ones(5)), (positive, "N", -torch.ones(4)), (positive, "4", -torch.ones(4))],
)
def test_a_check_outlasts_fitting_and_converting_again(tmp_path, fields, function, shape, bad):
    x, options = torch.ones(4), {"shapes": {"x": shape}, "verify": False}
    target = profile(tmp_path, **fields)
    fitted, plain, again = (tmp_path / f"{name}.onnx" for name in ("fitted", "plain", "again"))
    onnxport.export(Call(function), x, fitted, target=target, **options)
    onnxport.export(Call(function), x, plain, **options)
    onnxport.convert(plain, plain, target=target, verify=False)
    onnxport.convert(plain, again, verify=False)
    for path in (fitted, plain, again):
        assert (run(path, x)[0] == 1).all()
        with pytest.raises(Exception, match=r"the inputs must meet|the model fails"):
            run(path, bad)


def test_a_failed_check_in_a_loop_gives_nan(tmp_path):
    def summed(x):
        total = torch.zeros(())
        for row in x:
            for number in row:
                if number >= 100:
                    raise ValueError("too large")
                total = total + number
        return total

    x, options = torch.ones(4, 3), {"shapes": {"x": "H,W"}, "target": "tensorrt-10"}
    report = onnxport.export(Call(summed), x, tmp_path / "m.onnx", verify=False, **options)
    (note,) = (note for note in report.notes if "cannot make a run fail" in note)
    assert "computes NaN" in note
    assert run(report.path, x)[0] == 12
    x[1, 1] = 100
    assert np.isnan(run(report.path, x)[0])


def loop(head, ports, body, result="float[2] y"):
    constants = "int64 n = {5}, int64 two = {2}, bool yes = {1}"
    node = f"y = Loop({head}) <body = b {ports} {{ {body} }}>"
    return parsed(f"g (float[2] x) => ({result}) <{constants}> {{ {node} }}", 17)


DOUBLING = "(int64 i, bool go, float[2] a) => (bool on, float[2] b)"
LOOPS = {
    "ended by a body that was given no condition": loop(
        "n, , x", DOUBLING, "on = Less(i, two)  b = Add(a, a)"
    ),
    "the same, with no count": loop(
        '"", , x', DOUBLING, "early = Less(i, two)  on = And(go, early)  b = Add(a, a)"
    ),
    "an index that is a vector": loop(
        "n, yes",
        "(int64[1] i, bool go) => (bool on, float[1] b)",
        "on = Identity(go)  b = Cast <to = 1> (i)",
        "float[?,?] y",
    ),
}


@pytest.mark.parametrize("target", ["tensorrt-7.0", "tensorrt-10"])
@pytest.mark.parametrize("model", LOOPS.values(), ids=LOOPS)
def test_a_loop_keeps_its_meaning(tmp_path, model, target):
    path, feed = saved(model, tmp_path / "a.onnx"), {"x": np.float32([1, 2])}
    onnxport.convert(path, path, target=target, verify=False)
    got, expected = (results(each, [feed])[0] for each in (onnx.load(path), model))
    np.testing.assert_array_equal(got, expected, strict=True)


def test_a_branch_that_runs_on_both_sides_is_noted_if_sizes_matter(tmp_path):
    def notes(side):
        text = f"""g (float[N] x, bool c) => (float[N] y) <int64[2] s = {{-1, 4}}> {{
            y = If(c) <then_branch = a () => (float[N] p) {{ {side} }},
                       else_branch = b () => (float[N] q) {{ q = Neg(x) }}>
        }}"""
        path = saved(parsed(text, 17), tmp_path / "a.onnx")
        return onnxport.convert(path, path, target=without(tmp_path, "If"), verify=False).notes

    assert not notes("p = Sin(x)")
    assert (
        "must suit both"
        in notes("r = Reshape(x, s)  m = ReduceMax <keepdims = 0> (r)  p = Add(x, m)")[0]
    )


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_resize_that_changes_no_size_copies(tmp_path, mode, fixed):
    text = f"""g (float[1,1,H,W] x) => (float[1,1,?,?] y) <float[4] s = {{1, 1, 1.1, 1.1}}> {{
        y = Resize <mode = "{mode}"> (x, , s)
    }}"""
    sizes = [{"H": 5, "W": 7}, {"H": 5, "W": 12}, {"H": 13, "W": 12}]
    assert_fitted(tmp_path, parsed(text, 18), "tensorrt-10", sizes, fixed)


def test_a_mean_of_integers_is_not_taken_axis_by_axis(tmp_path):
    text = (
        "g (int32[9,9,3,2,3] x) => (int32[9,9,1,1,1] y) { y = ReduceMean <axes = [2, 3, 4]> (x) }"
    )
    assert_fitted(tmp_path, parsed(text, 17), profile(tmp_path, limits=[HIGH]))


def test_an_empty_sequence_ends_with_zeros(tmp_path):
    text = """g (float[3,2,2] x, float[1,6,2] w, float[1,6,2] r, float[1,2,2] h) => (float[1,2,2] y)
        <int32[2] lengths = {2, 0}> { all, y = GRU <hidden_size = 2> (x, w, r, , lengths, h) }"""
    assert_fitted(tmp_path, parsed(text, 17), without(tmp_path, "GRU"))


def test_a_size_that_passes_through_float64_is_refused_by_its_axis(tmp_path):
    text = """g (float[N] x) => (float[?] y) <double k = {0.3}, int64[1] zero = {0}> {
        n = Shape(x)  wide = Cast <to = 11> (n)  scaled = Mul(wide, k)
        narrow = Cast <to = 1> (scaled)  up = Ceil(narrow)  end = Cast <to = 7> (up)
        y = Slice(x, zero, end)
    }"""
    path = saved(parsed(text, 17), tmp_path / "a.onnx")
    found = refusal(onnxport.convert, path, path, target="tensorrt-10")
    assert " at x.shape[0]=" in found.notes[0]


@pytest.mark.parametrize("options", [{"target": "tensorrt-8.6"}, {"opset": 17}])
def test_the_aspect_ratio_is_that_of_the_listed_axes(tmp_path, options):
    text = """g (float[N,4,H,W] x) => (float[N,4,?,?] y) <int64[2] s = {9, 9}> {
        y = Resize <mode = "linear", axes = [2, 3],
                    keep_aspect_ratio_policy = "not_larger"> (x, , , s)
    }"""
    path, x = saved(parsed(text, 19), tmp_path / "a.onnx"), torch.randn(2, 4, 5, 7)
    report = onnxport.convert(path, tmp_path / "b.onnx", verify=False, **options)
    np.testing.assert_allclose(run(report.path, x)[0], run(path, x)[0], atol=1e-5, strict=True)


def test_a_norm_of_nan_spreads_over_its_row(tmp_path):
    text = "g (float[2,2] x) => (float[2,2] y) { y = LpNormalization(x) }"
    path = saved(parsed(text, 17), tmp_path / "a.onnx")
    onnxport.convert(path, path, target=without(tmp_path, "LpNormalization"), verify=False)
    (y,) = run(path, torch.tensor([[1, np.nan], [0, 0]]))
    np.testing.assert_array_equal(y, [[np.nan, np.nan], [0, 0]])


def test_nested_loops_that_are_too_long_together_are_refused(tmp_path):
    body = "b0 = Sin(a0)"
    for i in range(3):
        ports = f"(int64 i{i}, bool go{i}, float[2] a{i}) => (bool on{i}, float[2] b{i})"
        graph = f"g{i} {ports} {{ on{i} = Identity(go{i})  {body} }}"
        body = f"b{i + 1} = Loop(n, yes, a{i + 1}) <body = {graph}>"
    text = f"g (float[2] a3) => (float[2] b3) <int64 n = {{1000}}, bool yes = {{1}}> {{ {body} }}"
    path = saved(parsed(text, 17), tmp_path / "a.onnx")
    assert refusal(onnxport.convert, path, path, target="tensorrt-7.0").code == "unfit-for-target"
