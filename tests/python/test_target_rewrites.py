"""What a target lacks is rebuilt from other operators, with the same values."""

# ruff: noqa: E501

import itertools

import numpy as np
import pytest
import torch

import onnxport
from fitting import assert_fitted, assert_rebuilt, operators_in, profile, without
from support import Call, assert_agrees, count_operators, exported, run
from test_opsets import HEADS, IMAGE, ROWS, model_of

FLAGS = "bool[N,1,W] a, bool[H,W] b"
INDICES = "int64[N,W] i, float[N,W] u"
SCATTERS = "ScatterElements ScatterND"

# What the target lacks, the file's opset, its inputs, and its nodes.
CASES = [
    ("GridSample", 20, IMAGE + ", float[N,3,W,2] g", 'y = GridSample <mode = "cubic", padding_mode = "reflection"> (x, g)'),
    ("GridSample", 20, IMAGE + ", float[N,3,W,2] g", 'y = GridSample <mode = "nearest", padding_mode = "border", align_corners = 1> (x, g)'),
    ("GridSample Where", 20, "float[N,2,3,H,W] x, float[N,2,3,W,3] g", "y = GridSample(x, g)"),
    ("LayerNormalization", 17, "float[N,H,3] x", "y = LayerNormalization(x, {1.0, 2.0, 3.0})"),
    ("InstanceNormalization", 17, IMAGE, "y = InstanceNormalization(x, {1.0, 2.0, 3.0, 4.0}, {0.0, 1.0, 0.0, 2.0})"),
    ("GroupNormalization", 21, IMAGE, "y = GroupNormalization <num_groups = 2> (x, {1.0, 2.0, 3.0, 4.0}, {0.0, 1.0, 0.0, 2.0})"),
    ("RMSNormalization", 23, "float[N,H,3] x", "y = RMSNormalization(x, {1.0, 2.0, 3.0})"),
    ("BatchNormalization", 9, IMAGE, "y = BatchNormalization(x, s, s, s, s)  s = Abs({1.0, 2.0, 3.0, 4.0})"),
    ("Attention Softmax", 23, HEADS, "y = Attention <is_causal = 1> (q, k, v)"),
    ("RotaryEmbedding", 23, "float[N,2,H,6] x, float[N,H,3] c", "y = RotaryEmbedding(x, c, c)"),
    ("Softmax", 11, IMAGE, "y = Softmax <axis = 2> (x)"),
    ("Einsum", 13, ROWS, 'y = Einsum <equation = "...ij,...kj,...il->...kl"> (x, x, x)'),
    ("Pad", 13, ROWS, "y = Pad(x, {0, 2, -1, 1, -1, 3}, {@0.5})"),
    ("Pad", 9, ROWS, "y = Pad <pads = [0, 2, 1, 0, 0, 3], value = 2.0> (x)"),
    ("Pad", 13, ROWS, "s = Shape(x)  p = Concat <axis = 0> (s, s)  y = Pad(x, p)"),
    ("Pad Mod", 13, ROWS, 'y = Pad <mode = "reflect"> (x, {0, 2, 1, 0, 0, 3})'),
    ("Pad", 13, ROWS, 'y = Pad <mode = "edge"> (x, {0, 2, 1, 0, 0, 3})'),
    ("Pad", 13, "float[N,3] x", "y = Pad(x, {0, -4, 0, 2}, {@0.5})"),
    ("Mod", 13, ROWS, "a = Mul(x, {1000.0})  y = Mod <fmod = 1> (a, {-2.0})"),
    ("Mod", 13, "int64[N,W] x", "y = Mod(x, {-3})"),
    ("CumSum", 14, ROWS, "y = CumSum <reverse = 1> (x, {@1})"),
    ("CumSum Loop", 14, "int64[N,W] x", "y = CumSum <exclusive = 1> (x, {@1})"),
    ("Trilu", 14, ROWS, "y = Trilu(x, {@-1})"),
    ("Trilu Where", 14, ROWS, "e = Div(x, {0.0})  y = Trilu <upper = 0> (e)"),
    ("Where", 16, FLAGS + ", float[W] x", "y = Where(a, x, {@0.5})"),
    ("Where", 16, FLAGS + ", int64[W] x", "y = Where(b, x, {@7})"),
    ("And Or Xor Not", 16, FLAGS, "c = And(a, b)  d = Not(a)  e = Or(c, d)  y = Xor(e, b)"),
    ("Equal", 16, FLAGS, "y = Equal(a, b)"),
    ("Equal", 16, "int64[N,W] x, int64[W] z", "y = Equal(x, z)"),
    ("Split", 18, ROWS, "a, y = Split <axis = 1, num_outputs = 2> (x)"),
    ("Tile", 13, ROWS, "y = Tile(x, {2, 1, 3})"),
    ("Squeeze Unsqueeze", 13, "float[N,1,W] x", "a = Squeeze(x, {1})  b = Relu(a)  y = Unsqueeze(b, {0, 3})"),
    ("DepthToSpace", 13, IMAGE, "y = DepthToSpace <blocksize = 2> (x)"),
    *((op, 20, ROWS, f"a = Mul(x, {{3.0}})  y = {op}(a)") for op in ["Relu", "LeakyRelu", "Elu", "Selu", "Sigmoid", "Softsign", "HardSigmoid", "Reciprocal", "Ceil", "Gelu", "Round"]),
]  # fmt: skip


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(("lacking", "opset", "inputs", "nodes"), CASES)
def test_an_operator_is_rebuilt(tmp_path, lacking, opset, inputs, nodes, fixed):
    target = without(tmp_path, *lacking.split())
    graph = assert_rebuilt(tmp_path, opset, inputs, nodes, target, fixed=fixed)
    assert not operators_in(graph) & set(lacking.split())


COORDINATES = [
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "asymmetric",
    "align_corners",
]
FILTERS = [
    *(f'mode = "nearest", nearest_mode = "{m}"' for m in ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    'mode = "linear"', 'mode = "cubic"', 'mode = "cubic", exclude_outside = 1, cubic_coeff_a = -0.5',
]  # fmt: skip
EXTENTS = [", {1.0, 1.0, 2.0, 3.0}", ", {1.0, 1.0, 0.6, 1.7}", ", , s"]


@pytest.mark.parametrize(("coordinates", "mode"), [*itertools.product(COORDINATES, FILTERS)])
def test_resize_in_every_mode(tmp_path, coordinates, mode):
    gathering = without(tmp_path, "Resize")
    multiplying = without(tmp_path, "Resize", "Gather", "Slice", name="small", fixed_sizes=True)
    for extent, (target, fixed) in itertools.product(
        EXTENTS, [(gathering, False), (multiplying, True)]
    ):
        nodes = f"""h = Shape <end = 2> (x)  s = Concat <axis = 0> (h, {{1, 12}})
            y = Resize <{mode}, coordinate_transformation_mode = "{coordinates}"> (x, {extent})"""
        assert_rebuilt(tmp_path, 19, IMAGE, nodes, target, fixed=fixed)


@pytest.mark.parametrize(
    "nodes",
    [
        'y = Resize <mode = "linear"> (x, , {1.0, 1.0, 1.0, 4.0})',
        'y = Resize <mode = "linear", antialias = 1> (x, , {1.0, 1.0, 0.5, 0.5})',
        'y = Resize <mode = "linear", axes = [2, 3], keep_aspect_ratio_policy = "not_larger"> (x, , , {9, 9})',
        'y = Resize <axes = [2, 3], keep_aspect_ratio_policy = "not_smaller"> (x, , , {9, 9})',
        'y = Resize <mode = "linear", axes = [2, 3], extrapolation_value = 7.0, coordinate_transformation_mode = "tf_crop_and_resize"> (x, {0.2, -0.1, 0.9, 1.3}, , {4, 6})',
    ],
)
def test_resize_with_the_attributes_of_opset_18(tmp_path, nodes):
    assert_rebuilt(tmp_path, 18, IMAGE, nodes, without(tmp_path, "Resize"))


@pytest.mark.parametrize(
    ("target", "attributes"),
    [
        ("tensorrt-7.0", 'nearest_mode = "round_prefer_floor"'),
        ("tensorrt-7.2", 'mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel"'),
    ],
)
def test_resize_stays_native_under_another_name(tmp_path, target, attributes):
    nodes = f"y = Resize <{attributes}> (x, , {{1.0, 1.0, 2.0, 3.0}})"
    assert operators_in(assert_rebuilt(tmp_path, 13, IMAGE, nodes, target)) == {"Resize"}


@pytest.mark.parametrize("align_corners", [False, True])
def test_bilinear_upsampling_with_open_sizes_fits_the_oldest_tensorrt(tmp_path, align_corners):
    model = torch.nn.Upsample(scale_factor=2, mode="bilinear", align_corners=align_corners)
    options = {"shapes": {"input": "B,3,H,W"}, "target": "tensorrt-7.0"}
    path = exported(model, torch.randn(1, 3, 6, 5), tmp_path, **options)
    assert onnxport.check(path, "tensorrt-7.0").ok
    assert not {"Resize", "MatMul", "Where"} & set(count_operators(path))
    for shape in [(2, 3, 1, 1), (1, 3, 37, 50)]:
        assert_agrees(path, model, torch.randn(shape))


def no_reductions(folder, *lacking):
    row = {"operators": SCATTERS.split(), "when": {"reduction": {"not": ["none"]}}}
    return profile(folder, limits=[row], operators={"remove": lacking})


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize(("lacking", "fixed"), [("", False), ("TopK", False), (SCATTERS, True)])
def test_scatter_reductions(tmp_path, reduction, lacking, fixed):
    target = no_reductions(tmp_path, *lacking.split())
    nodes = f'y = ScatterElements <axis = 1, reduction = "{reduction}"> (d, i, u)  d = Tile(u, {{1, 3}})'
    assert_rebuilt(tmp_path, 18, INDICES, nodes, target, fixed=fixed)
    nodes = f'y = ScatterND <reduction = "{reduction}"> (u, k, u)  k = Mod(i, {{2}})'
    assert_rebuilt(tmp_path, 18, "int64[9,1] i, float[9,W] u", nodes, target, fixed=fixed)


def test_a_scatter_with_no_scatter_operator(tmp_path):
    nodes = "y = ScatterND(x, i, u)  i = Reshape({3, -1, 0}, {3, 1})"
    inputs, target = "float[6,W] x, float[3,W] u", without(tmp_path, *SCATTERS.split())
    assert_rebuilt(tmp_path, 18, inputs, nodes, target, fixed=True)


def test_the_smallest_are_found_as_the_largest(tmp_path):
    nodes = "y, i = TopK <largest = 0> (x, {3})"
    assert_rebuilt(tmp_path, 11, ROWS, nodes, "tensorrt-7.2")


def test_infinity_is_found_without_float64(tmp_path):
    nodes = "f = Floor(x)  a = Div(x, f)  y = IsInf <detect_negative = 0> (a)"
    assert_rebuilt(tmp_path, 11, ROWS, nodes, "tensorrt-7.2")


def test_flags_are_moved_as_numbers(tmp_path):
    nodes = "a = Greater(x, {@0.0})  b = Concat <axis = 1> (a, a)  c = Slice(b, {1}, {-1}, {1})  k = Cast <to = 9> ({1})  y = And(c, k)"
    assert_rebuilt(tmp_path, 13, ROWS, nodes, "tensorrt-7.0")


def test_indices_are_narrowed_for_a_target_without_int64(tmp_path):
    target = profile(tmp_path, types=[{"operators": "Gather", "lacks": "int64"}])
    assert "Cast" in operators_in(
        assert_rebuilt(tmp_path, 13, "float[9,W] x, int64[N] i", "y = Gather(x, i)", target)
    )


def test_a_constant_beyond_32_bits_is_refused_where_int64_is_narrowed(tmp_path):
    with pytest.raises(onnxport.Error, match="clamps larger constants"):
        assert_rebuilt(tmp_path, 13, "int64[N] x", "y = Mul(x, {4294967296})", "tensorrt-8.6")


HIGH = "a = Reshape(x, {2, 3, 2, 3, 2, 4})  "
LOW = "  y = Reshape(b, {2, -1})"


@pytest.mark.parametrize(
    "nodes",
    [
        "b = Transpose <perm = [0, 1, 3, 2, 4, 5]> (a)",
        "b = Transpose <perm = [5, 3, 1, 4, 2, 0]> (a)",
        "c = Reshape(z, {2, 1, 2, 1, 2, 1})  d = Mul(a, c)  b = Tanh(d)",
        "c = Reshape(z, {2, 4})  d = Add(a, c)  b = Softmax <axis = 2> (d)",
        "b = ReduceMean <keepdims = 0> (a, {1, 3})",
        "c = Slice(a, {1, 0}, {3, 3}, {1, 5}, {1, 2})  b = Concat <axis = 3> (c, c)",
        "b = Gather <axis = 3> (a, {2, 0})",
        "b, c = Split <axis = 4, num_outputs = 2> (a)",
        'b = Pad <mode = "edge"> (a, {0, 1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0})',
        "c = Reshape(z, {2, 1, 1, 1, 4, 1})  b = MatMul(a, c)",
        "c = Reshape(z, {2, 1, 2, 1, 2, 1})  b = Expand(c, {2, 3, 2, 3, 2, 4})",
        "c = Reshape(z, {2, 4})  b = LayerNormalization <axis = 4> (a, c)",
    ],
)
def test_high_ranks_are_folded(tmp_path, nodes):
    target = profile(tmp_path, limits=[{"operators": "*", "when": {"rank(*)": {"above": 4}}}])
    assert_rebuilt(tmp_path, 18, "float[288] x, float[8] z", HIGH + nodes + LOW, target)


SQUEEZE = """s = Shape <end = 1> (x)  c = Equal(s, {1})
    a = If(c) <then_branch = t () => (u) { u = Squeeze(x, {0}) }, else_branch = e () => (v) { v = Identity(x) }>"""


@pytest.mark.parametrize(
    ("readers", "keeps_if", "sizes"),
    [
        ("y = Reshape(a, {-1, 2})", False, [1, 3]),
        ("b = Relu(a)  y = Reshape(b, {-1, 2})", True, [1, 3]),
        ("b = Relu(a)  y = Transpose <perm = [2, 0, 1]> (b)", False, [2, 3]),
        ("y = Transpose <perm = [1, 0]> (a)", False, [1]),
    ],
)
def test_an_if_whose_sides_differ_in_rank_follows_its_readers(tmp_path, readers, keeps_if, sizes):
    model = model_of(18, "float[N,4,W] x", SQUEEZE + readers)
    graph = assert_fitted(tmp_path, model, "tensorrt-10", [{"N": n, "W": 3} for n in sizes])
    assert ("If" in operators_in(graph)) == keeps_if


def test_an_if_whose_sides_differ_in_rank_is_decided_by_the_ranges_or_refused(tmp_path):
    model, sizes = model_of(18, "float[N,4,W] x", SQUEEZE + "y = Relu(a)"), [{"N": 3, "W": 2}]
    graph = assert_fitted(tmp_path, model, "tensorrt-10", sizes, ranges={"N": (2, 8)})
    assert operators_in(graph) == {"Relu"}
    with pytest.raises(onnxport.Error, match=r"same ranks(.|\n)*fixed sizes"):
        assert_fitted(tmp_path, model, "tensorrt-10", sizes)


def test_a_branch_on_values_becomes_a_choice(tmp_path):
    model = Call(lambda x: x.sin() if x.sum() > 0 else x.log())
    path = exported(model, torch.ones(2, 3), tmp_path, shapes={"x": "N,3"}, target="tensorrt-7.0")
    assert "If" not in count_operators(path)
    for x in (torch.rand(4, 3), -torch.rand(1, 3)):
        np.testing.assert_allclose(run(path, x)[0], model(x), rtol=1e-5)


BODY = "(int64 i, bool c, float[] h) => (bool d, float[] k, float[] r)"


@pytest.mark.parametrize(
    "nodes",
    [
        f"s = Shape(x)  n = Gather(s, {{@1}})  z, y = Loop(n, , x) <body = b {BODY} {{ d = Identity(c)  r = Gather <axis = 1> (h, i)  k = Tanh(h) }}>",
        f"t = Cast <to = 9> ({{@1}})  y, z = Loop(, t, x) <body = b {BODY} {{ k = Concat <axis = 1> (h, h)  s = Size(k)  d = Less(s, {{@400}})  r = Neg(x) }}>",
    ],
)
def test_a_loop_is_unrolled_at_fixed_sizes_and_else_refused(tmp_path, nodes):
    target = without(tmp_path, "Loop")
    assert "Loop" not in operators_in(assert_rebuilt(tmp_path, 18, ROWS, nodes, target, fixed=True))
    with pytest.raises(onnxport.Error, match="give the inputs fixed sizes"):
        assert_rebuilt(tmp_path, 18, ROWS, nodes, target)


def test_an_exported_loop_is_unrolled_when_its_file_gets_fixed_sizes(tmp_path):
    def scan(x):
        total, steps = x[:, 0], []
        for t in range(x.shape[1]):
            total = torch.tanh(total + x[:, t])
            steps.append(total)
        return torch.stack(steps, 1)

    model, out = Call(scan), tmp_path / "fixed.onnx"
    path = exported(model, torch.randn(2, 5, 3), tmp_path, shapes={"x": "2,T,3"})
    assert "Loop" in count_operators(path)
    onnxport.convert(path, out, shapes={"x": "2,7,3"}, target="tensorrt-7.0")
    assert not {"Loop", "If"} & set(count_operators(out))
    assert_agrees(out, model, torch.randn(2, 7, 3))
