"""Moving files and exports between opsets changes no result, or is refused."""

# ruff: noqa: E501

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F

import onnxport
from support import Call, assert_agrees, run

# One in each run of opsets between which much has changed, up to the newest that the runtime has.
OPSETS = [7, 8, 9, 10, 11, 12, 13, 16, 17, 18, 20, 21, 24]
SIZES = [{"N": 2, "H": 5, "W": 7}, {"N": 1, "H": 8, "W": 4}]
IMAGE = "float[N,4,H,W] x"
ROWS = "float[N,H,W] x"
HEADS = "float[N,4,H,6] q, float[N,2,W,6] k, float[N,2,W,6] v"

# The file's opset, the lowest that works, the inputs, and the nodes that give y. A list in braces
# among the inputs of a node is a constant: of integers, of floats, or with a leading @ a scalar.
CASES = [
    (7, 7, IMAGE, "y = Softmax <axis = 2> (x)"),
    (7, 7, IMAGE, "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)"),
    (7, 7, IMAGE, "y = Pad <pads = [0, 0, 1, 2, 0, 0, 2, 0], value = 0.5> (x)"),
    (7, 7, ROWS, "a = Clip <min = -0.5> (x)  y = Slice <starts = [1], ends = [-1], axes = [2]> (a)"),
    (7, 7, IMAGE, "a, b = Split <axis = 1> (x)  c = Add(a, b)  y = ReduceMax <axes = [2]> (c)"),
    (7, 7, ROWS, "y, mask = Dropout(x)"),
    (9, 7, ROWS, "a, y = TopK <k = 2> (x)"),
    (9, 7, IMAGE, 'y = Upsample <mode = "linear"> (x, {1.0, 1.0, 2.0, 2.0})'),
    (9, 9, "float[H,W] x", "i = ArgMax(x)  u = ReduceMin <axes = [0]> (x)  y = Scatter(x, i, u)"),
    (10, 10, IMAGE, "y = Resize(x, {1.0, 1.0, 0.6, 1.7})"),
    (10, 10, IMAGE, "y = RoiAlign(x, r, {0})  r = Reshape({0.5, 1.0, 3.0, 3.5}, {1, 4})"),
    (11, 7, ROWS, "a = Unsqueeze <axes = [-1]> (x)  y = Concat <axis = -2> (a, a)"),
    (11, 7, ROWS, "y = Gather <axis = -1> (x, {-1, 0})"),
    (11, 7, ROWS, "y, i = TopK <largest = 0, axis = -2> (x, {3})"),
    (11, 7, ROWS, "a = Mul(x, {4.0})  b = Floor(a)  c = Mul(b, {0.5})  y = Round(c)"),
    (13, 7, ROWS, "y = LogSoftmax <axis = 1> (x)"),
    (13, 7, IMAGE, "y = Resize(x, , {1.0, 1.0, 2.0, 3.0})"),
    (13, 7, "float[H,W] x, float[W,W] w", "y = Gemm <transB = 1> (x, w)"),
    (13, 7, "int64[N,W] x, int64[W] z", "y = Max(x, z)"),
    (13, 7, ROWS, "y = Clip(x, {@0.5}, {@-0.5})"),
    (13, 7, "int64[N,W] x", "y = Mod(x, {-3})"),
    (13, 7, "float[N,H,W] x, float[W] z", "y = GreaterOrEqual(x, z)"),
    (13, 7, ROWS + ", float[N,W,3] z", 'y = Einsum <equation = "bij,bjk->kib"> (x, z)'),
    (13, 7, IMAGE, 'y = DepthToSpace <blocksize = 2, mode = "CRD"> (x)'),
    (13, 7, IMAGE, "y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (x)"),
    (13, 7, "int8[N,3,W] x", "y = DequantizeLinear(x, {0.5, 1.0, 2.0})"),
    (13, 7, "float[N,3,W] x", "y = QuantizeLinear(x, {0.01, 0.1, 0.002})"),
    (13, 9, "int64[N,W] x", "y = OneHot(x, {@12}, {0.0, 1.0})"),
    (13, 9, ROWS, "y = Slice(x, {-2}, {0}, {-1}, {-2})"),
    (13, 9, ROWS, "y = ArgMax <axis = 1, select_last_index = 1> (x)"),
    (13, 7, ROWS, "i = Reshape({0, -1, 0, 2}, {2, 2})  y = GatherND(x, i)"),
    (13, 9, ROWS, "i = ArgMax <axis = 1> (x)  y = GatherElements <axis = 1> (x, i)"),
    (14, 7, "uint8[N,W] x", "y = Mul(x, x)"),
    (14, 9, ROWS, "y = CumSum <exclusive = 1, reverse = 1> (x, {@-1})"),
    (14, 9, ROWS, "y = Trilu <upper = 0> (x, {@1})"),
    (14, 7, ROWS, "e = Slice(x, {0}, {0}, {2})  y = Reshape <allowzero = 1> (e, {0, 3, 2, 0})"),
    (15, 7, ROWS, "y = Shape <start = -2> (x)"),
    (16, 9, IMAGE + ", float[N,3,W,2] g", "y = GridSample(x, g)"),
    (17, 7, "float[N,H,3] x", "y = LayerNormalization(x, {1.0, 2.0, 3.0}, {0.5, 0.0, 1.0})"),
    (17, 9, "float[N,H,2] x", "y = DFT <inverse = 1> (x)"),
    (18, 7, ROWS, "y = ReduceL2 <noop_with_empty_axes = 1> (x, {-1})"),
    (18, 9, ROWS, "a, y = Split <axis = -1, num_outputs = 2> (x)"),
    (18, 9, ROWS, "y = CenterCropPad <axes = [1, 2]> (x, {6, 5})"),
    (18, 11, "int32[N,W] x, int32[W] z", "y = BitwiseXor(x, z)"),
    (18, 9, "int64[N,W] i, float[N,W] u", 'y = ScatterElements <axis = 1, reduction = "max"> (d, i, u)  d = Tile(u, {1, 3})'),
    (18, 9, "int64[3,1] i, float[3,W] u", 'y = ScatterND <reduction = "add"> (d, i, u)  d = Tile(u, {4, 1})'),
    (18, 7, "float[N,8,6] x", "y = Col2Im(x, {3, 4}, {2, 2})"),
    (19, 9, ROWS, 'y = Pad <mode = "wrap"> (x, {2, 3}, , {-1})'),
    (19, 7, IMAGE, "y = AveragePool <kernel_shape = [2, 2], dilations = [2, 2], pads = [1, 1, 1, 1]> (x)"),
    (19, 7, IMAGE, 'y = Resize <mode = "cubic", axes = [3, 2]> (x, , , {9, 6})'),
    (19, 9, IMAGE, 'y = Resize <mode = "linear", antialias = 1> (x, , {1.0, 1.0, 0.5, 0.5})'),
    (19, 9, IMAGE, 'y = Resize <mode = "cubic", antialias = 1, exclude_outside = 1> (x, , , s)  h = Shape <end = 2> (x)  s = Concat <axis = 0> (h, {3, 9})'),
    (19, 9, IMAGE, 'y = Resize <axes = [2, 3], keep_aspect_ratio_policy = "not_larger"> (x, , , {9, 9})'),
    (20, 9, ROWS, "y = Gelu(x)"),
    (21, 7, IMAGE, "y = GroupNormalization <num_groups = 2> (x, s, s)  s = Neg({1.0, 2.0, 3.0, 4.0})"),
    (21, 7, "int8[N,4] x, float[N,2] s", "y = DequantizeLinear <block_size = 2> (x, s)"),
    (22, 7, IMAGE, "y = AveragePool <kernel_shape = [2, 2], strides = [3, 3], ceil_mode = 1> (x)"),
    (23, 7, "float[N,H,3] x", "y = RMSNormalization(x, {1.0, 2.0, 3.0})"),
    (23, 9, HEADS, "y = Attention <is_causal = 1, softcap = 2.0> (q, k, v)"),
    (23, 9, HEADS + ", bool[H,W] m", "y = Attention(q, k, v, m)"),
    (23, 7, "float[N,2,H,6] x, float[N,H,2] c", "y = RotaryEmbedding <rotary_embedding_dim = 4> (x, c, c)"),
]  # fmt: skip


def model_of(opset, inputs, nodes, functions=""):
    constants = []

    def hoist(match):
        dtype = "float" if "." in match[2] else "int64"
        shape = "" if match[1] else f"[{match[2].count(',') + 1}]"
        constants.append(f"{dtype}{shape} c{len(constants)} = {{{match[2]}}}")
        return f"c{len(constants) - 1}"

    nodes = re.sub(r"\{(@?)([-\d., ]+)\}", hoist, nodes)
    imports = f'"" : {opset}' + ', "local" : 1' * bool(functions)
    header = f"<ir_version: 10, opset_import: [{imports}]>"
    stored = f"<{', '.join(constants)}>" if constants else ""
    model = onnx.parser.parse_model(
        f"{header} g ({inputs}) => (y) {stored} {{{nodes}}} {functions}"
    )
    # The line that gives y comes first in some cases, to be read first.
    ordered = sorted(model.graph.node, key=lambda node: "y" in node.output)
    model.graph.ClearField("node")
    model.graph.node.extend(ordered)
    return model


def feed_for(model, sizes):
    random, feed = np.random.default_rng(0), {}
    for port in model.graph.input:
        tensor = port.type.tensor_type
        shape = [sizes.get(axis.dim_param, axis.dim_value) for axis in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if dtype.kind == "f":
            feed[port.name] = random.standard_normal(shape).astype(dtype)
        else:
            low, high = {"b": (0, 2), "u": (0, 200), "i": (-9, 9)}[dtype.kind]
            feed[port.name] = np.asarray(random.integers(low, high, shape)).astype(dtype)
    return feed


def results(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [session.run(None, feed)[0] for feed in feeds]


class Source:
    """A model in a file, with what it computes at each of the sizes."""

    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.feeds = [feed_for(model, sizes) for sizes in SIZES]
        self.wanted = results(model, self.feeds)
        y = self.wanted[0]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(y.dtype)
        model.graph.output[0].CopyFrom(
            onnx.helper.make_tensor_value_info("y", dtype, [None] * y.ndim)
        )
        onnx.save(model, folder / "in.onnx")

    def converted(self, opset):
        onnxport.convert(
            self.folder / "in.onnx", self.folder / "out.onnx", opset=opset, verify=False
        )
        written = onnx.load(self.folder / "out.onnx")
        onnx.checker.check_model(written)
        versions = {entry.domain: entry.version for entry in written.opset_import}
        assert versions[""] == (opset or self.model.opset_import[0].version)
        for got, wanted in zip(results(written, self.feeds), self.wanted, strict=True):
            np.testing.assert_allclose(
                got, wanted, 1e-4, 1e-5, err_msg=f"opset {opset}", strict=True
            )
        return written

    def refusal(self, opset):
        with pytest.raises(onnxport.Error) as caught:
            self.converted(opset)
        assert caught.value.diagnostics[0].code == "unsupported-opset"
        return str(caught.value)


@pytest.mark.parametrize(("opset", "lowest", "inputs", "nodes"), CASES)
def test_a_file_moves_to_every_opset_from_the_lowest(tmp_path, opset, lowest, inputs, nodes):
    source = Source(tmp_path, model_of(opset, inputs, nodes))
    assert len(source.converted(None).graph.node) <= len(source.model.graph.node)
    for target in OPSETS:
        if target >= lowest and (target < 22 or "RoiAlign" not in nodes):  # the runtime lacks it
            source.converted(target)
    if lowest > 7:
        assert f"the lowest opset that works is {lowest}" in source.refusal(7)


def test_a_refusal_lists_every_node(tmp_path):
    nodes = "[first] a = Erf(x)  b = Relu(a)  [second] c = MatMul(b, x)  [third] y = Det(c)"
    text = Source(tmp_path, model_of(13, "float[H,H] x", nodes)).refusal(8)
    assert "`first`" in text and "`third`" in text and "`second`" not in text
    assert "the lowest opset that works is 11" in text
    assert not (tmp_path / "out.onnx").exists()


def test_before_opset_7_only_unchanged_meanings_move(tmp_path):
    source = Source(tmp_path, model_of(7, ROWS, "a = Add(x, x)  y = Relu(a)"))
    source.model.opset_import[0].version = 5
    onnx.save(source.model, tmp_path / "in.onnx")
    source.converted(13)
    source.model.graph.node[0].op_type = "PRelu"
    onnx.save(source.model, tmp_path / "in.onnx")
    assert "PRelu changed its meaning in opset 7" in source.refusal(13)


@pytest.mark.parametrize(
    ("opset", "inputs", "nodes"),
    [
        (13, "int32[3] x", 'y = Max(x, "")'),
        (18, "float x, int64[2] axes", "y = ReduceL1 <keepdims = 0> (x, axes)"),
        (17, "float[3] x", "y = LayerNormalization <axis = -1099511627776> (x, x)"),
        (23, "float[3] x", "y = Attention(x, x, x)"),
        (
            27,
            "float[1,2,4] x",
            "y, s = LinearAttention <q_num_heads = 1, kv_num_heads = 1> (x, x, x)",
        ),
    ],
)
def test_a_malformed_node_is_refused(tmp_path, opset, inputs, nodes):
    onnx.save(model_of(opset, inputs, nodes), tmp_path / "in.onnx")
    with pytest.raises(onnxport.Error, match="no exact form in opset 11"):
        onnxport.convert(tmp_path / "in.onnx", tmp_path / "out.onnx", opset=11, verify=False)


def test_bodies_move_too(tmp_path):
    nodes = """
        s = ReduceSum <keepdims = 0> (x)  c = Greater(s, {@0.0})
        y = If (c) <then_branch = a () => (float[N,H,W] p) { p = Gelu(x) },
                    else_branch = b () => (float[N,H,W] q) { q = Softmax <axis = 0> (x) }>"""
    source = Source(tmp_path, model_of(20, ROWS, nodes))
    for target in (11, 17, 24):
        source.converted(target)


@pytest.mark.parametrize(
    ("body", "stays"),
    [
        ("b = Softmax <axis = -1> (a)", True),
        ("b = Softmax <axis : int = @axis> (a)", False),
        ("t = Gelu(a)  b = Neg(t)", False),
    ],
)
def test_a_function_moves_or_takes_the_place_of_its_calls(tmp_path, body, stays):
    header = '<domain: "local", opset_import: ["" : 20, "local" : 1]>'
    functions = f"""
        {header} inner <axis> (a) => (b) {{ {body} }}
        {header} outer <axis> (a) => (b) {{ b = local.inner <axis : int = @axis> (a) }}"""
    nodes = "t = local.outer <axis = 1> (x)  y = local.inner <axis = 2> (t)"
    written = Source(tmp_path, model_of(20, ROWS, nodes, functions)).converted(11)
    assert stays or not written.functions


def attend(x):
    heads = x.unflatten(-1, (2, 4)).transpose(1, 2)
    y = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    return F.gelu(F.layer_norm(y.transpose(1, 2).flatten(2), (8,))).cumsum(1)


@pytest.mark.parametrize("opset", [9, 11, 13, 16, 23])
def test_export_writes_the_opset_asked_for(tmp_path, opset):
    model, path = Call(attend), tmp_path / "model.onnx"
    report = onnxport.export(model, torch.randn(2, 5, 8), path, shapes={"x": "B,T,8"}, opset=opset)
    written = onnx.load(path)
    onnx.checker.check_model(written, full_check=True)
    assert report.opset == written.opset_import[0].version == opset
    assert written.ir_version == onnx.helper.find_min_ir_version_for(written.opset_import)
    assert_agrees(path, model, torch.randn(3, 11, 8))


@pytest.mark.parametrize("opset", [7, 8, 11, 13])
def test_the_guard_survives(tmp_path, opset):
    model, path = Call(lambda x: x + 1 if x.shape[0] < 10 else x - 1), tmp_path / "model.onnx"
    onnxport.export(
        model, torch.randn(3), path, shapes={"x": "N"}, ranges={"N": (1, 9)}, opset=opset
    )
    assert_agrees(path, model, torch.randn(9))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(10))
