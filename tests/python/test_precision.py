"""Half precision, on small models that are made to overflow or to lose their result."""

import json

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

import onnxport
from halving import blindly_cast, error_of, run_in_half
from onnxport import _cli
from support import run
from test_tensorrt import Decoder, build, spans_of

WIDTH = 32
TOLERANCE = 1e-2


class Net(torch.nn.Module):
    """Linear layers `a`, `b` and `c`, which a function combines."""

    def __init__(self, function, scales=(1, 1, 1)):
        super().__init__()
        torch.manual_seed(0)
        self.a, self.b, self.c = (torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        for layer, scale in zip((self.a, self.b, self.c), scales, strict=True):
            torch.nn.init.normal_(layer.weight, std=scale / WIDTH**0.5)
        self.function = function
        self.eval().requires_grad_(False)

    def forward(self, x):
        return self.function(self, x)


def sequence(length, seed=1, scale=1.0):
    return scale * torch.randn(length, WIDTH, generator=torch.Generator().manual_seed(seed))


def halved(model, folder, longest=64, example=None, **options):
    options = {"shapes": {"x": f"T,{WIDTH}"}, "ranges": {"T": (1, longest)}, **options}
    example = sequence(8) if example is None else example
    report = onnxport.export(model, example, folder / "half.onnx", precision="fp16", **options)
    onnx.checker.check_model(report.path, full_check=True)
    return report


def kept(report):
    return {group.reason: [node.op for node in group.nodes] for group in report.precision.kept}


def plain(net, x):
    return net.c(F.relu(net.b(F.relu(net.a(x)))))


def rms_norm(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-12)


def residual_stream(net, x):
    x = x + net.b(net.a(x))
    return net.c(rms_norm(x))


def masked(net, x):
    h = net.a(x)
    # No sample has an element this large, so the mask is all zeros in each.
    mask = (x[:, 0] > 50).float() * -1e9
    return net.c(torch.softmax(h @ h.T / 32 + mask[None] + mask[:, None], -1) @ net.b(x.tanh()))


def waves(net, x):
    angles = torch.arange(x.shape[0])[:, None] * torch.linspace(0.1, 1, WIDTH)
    return net.b(net.a(x) + angles.sin())


def positions(net, x):
    return net.c(rms_norm(net.b(net.a(x) + 8 * torch.arange(x.shape[0])[:, None])))


def total(net, x):
    return net.c(rms_norm(net.b(40 * net.a(x).abs().sum(0, keepdim=True))))


def gram(net, x):
    h = 2 * net.a(x)
    return net.c(rms_norm(h.T @ h))


def scaled_by_size(net, x):
    return net.c(net.b(net.a(x) * x.shape[0]) / x.shape[0])


def log_of_sigmoid(net, x):
    return net.b(torch.log(torch.sigmoid(net.a(x))))


def cancelling(net, x):
    h = net.a(x)
    return net.c(net.b((h + 1000).abs() - 1000))


def with_a_large_element(x):
    x[:, 0] = 60
    return x


LONG = 20000
# The model, the input that shows the hazard, and a reason that the report must give.
HAZARDS = {
    "overflow": (Net(residual_stream, (300, 300, 1)), sequence(9, 2), "overflow"),
    "headroom": (Net(residual_stream, (60, 50, 1)), sequence(9, 2, scale=12), "overflow"),
    "underflow": (Net(plain, (3e-4, 3e-4, 1e4)), sequence(9, 2), "underflow"),
    "mask": (Net(masked, (0.1, 1, 1)), with_a_large_element(sequence(9, 2)), "mask"),
    "angles": (Net(waves), sequence(3000), "position"),
    "positions": (Net(positions), sequence(LONG), "growth"),
    "long sum": (Net(total), sequence(LONG), "growth"),
    "long product": (Net(gram), sequence(LONG), "growth"),
    "size as a factor": (Net(scaled_by_size), sequence(LONG, scale=2), "growth"),
    "logarithm": (Net(log_of_sigmoid), sequence(9, 2, scale=10), "steep"),
    "cancellation": (Net(cancelling), sequence(9, 2), "accuracy"),
}


@pytest.mark.parametrize("name", HAZARDS)
def test_survives_what_a_blind_cast_does_not(name, tmp_path):
    model, x, reason = HAZARDS[name]
    report = halved(model, tmp_path, longest=max(len(x), 64))
    assert reason in kept(report), report
    assert report.precision.half_products > 0 or report.precision.half_weights > 0
    assert report.precision.error <= TOLERANCE
    assert error_of(run_in_half(report.path, x)[0], model(x)) <= TOLERANCE

    full = tmp_path / "full.onnx"
    onnxport.export(model, sequence(8), full, shapes={"x": f"T,{WIDTH}"}, verify=False)
    assert error_of(run_in_half(blindly_cast(full), x.half())[0], model(x)) > 2 * TOLERANCE


@pytest.mark.parametrize("function", [positions, gram, scaled_by_size])
def test_narrow_ranges_let_sizes_into_half_precision(function, tmp_path):
    report = halved(Net(function), tmp_path, longest=16)
    assert "growth" not in kept(report)
    assert report.precision.half_products == report.precision.products


def rectified_total(h):
    total = h[:1]
    for row in h:
        total = (total + row).relu()
    return total


GROWING = {
    "index_add": lambda h: h.new_zeros(2, WIDTH).index_add(0, torch.arange(len(h)) % 2, h),
    "scatter_add": lambda h: h.new_zeros(2, WIDTH).scatter_add(0, (h > 1).long(), h),
    "transform": lambda h: torch.fft.rfft(h, dim=0).real[:1],
    "correlation": lambda h: F.conv1d(h.T[None], h.T[:, None], groups=WIDTH)[0].T,
    "argmax": lambda h: h.argmax(0, keepdim=True) * h[:1],
    "topk": lambda h: h.topk(1, 0).indices * h[:1],
    "loop": rectified_total,
}


@pytest.mark.parametrize("name", GROWING)
def test_what_grows_with_a_size_stays_out_of_half_precision(name, tmp_path):
    model = Net(lambda net, x: net.b(GROWING[name](net.a(x).abs())))
    report = halved(model, tmp_path, longest=1_000_000, verify=False)
    assert {"Gemm", "MatMul"} & set(kept(report)["growth"])


def test_a_mean_and_an_average_by_softmax_do_not_grow(tmp_path):
    def pooled(net, x):
        h = net.a(x)
        h = torch.softmax(h @ h.T / 32, -1) @ h
        return net.c(net.b(h.sum(0, keepdim=True) / x.shape[0]))

    precision = halved(Net(pooled), tmp_path, longest=None).precision
    assert precision.half_products == precision.products == 5


def test_a_plain_network_has_one_cast_at_each_end(tmp_path):
    model = Net(plain)
    report = halved(model, tmp_path)
    graph = onnx.load(report.path).graph
    ops = [node.op_type for node in graph.node]
    assert ops.count("Cast") == report.precision.casts == 2
    assert report.nodes == len(ops)
    assert report.bytes == report.path.stat().st_size
    assert {w.data_type for w in graph.initializer if len(w.dims) == 2} == {
        onnx.TensorProto.FLOAT16
    }
    assert [(p.name, p.dtype) for p in report.inputs] == [("x", "float32")]
    assert [p.dtype for p in report.outputs] == ["float32"]
    x = sequence(5, 3)
    assert error_of(run(report.path, x)[0], model(x)) < TOLERANCE
    assert 1e-4 < report.precision.error == report.verification.largest_error
    assert report.precision.full_error < 1e-5
    assert json.loads(report.to_json())["precision"]["error"] == report.precision.error
    assert "3 of 3 products and 100% of the weights" in str(report)


def test_kept_products_still_store_their_weights_in_half(tmp_path):
    precision = halved(Net(residual_stream, (300, 300, 1)), tmp_path).precision
    assert precision.half_products < precision.products
    assert precision.half_weights == precision.weights


def test_weights_that_do_not_fit_stay_whole(tmp_path):
    model = Net(plain, (1e-6, 1e6, 1))
    report = halved(model, tmp_path)
    assert report.precision.half_weights == WIDTH * WIDTH
    assert error_of(run_in_half(report.path, sequence(4))[0], model(sequence(4))) < TOLERANCE


def test_weights_whose_rounding_matters_are_found(tmp_path):
    model = Net(lambda net, x: net.c(net.b(net.a(x - x.mean(-1, keepdim=True)))))
    model.a.weight += 50  # which the centred input cancels
    report = halved(model, tmp_path)
    assert len(kept(report)["accuracy"]) == 1
    assert report.precision.half_weights == 2 * WIDTH * WIDTH


@pytest.mark.parametrize("row", [0, 999])
def test_rows_of_an_embedding_that_the_example_lacks(row, tmp_path):
    model = Net(lambda net, x: net.c(rms_norm(net.b(net.a(net.table(x))))), (10, 10, 1))
    model.table = torch.nn.Embedding(1000, WIDTH).requires_grad_(False)
    model.table.weight[row] *= 1000
    report = onnxport.export(model, torch.arange(5, 13), tmp_path / "m.onnx", precision="fp16")
    ids = torch.full((8,), row)
    assert error_of(run_in_half(report.path, ids)[0], model(ids)) < TOLERANCE


def test_all_that_feeds_a_large_residual_stream_gets_more_headroom(tmp_path):
    def stream(net, x):
        h = x + net.a(x)
        return net.c(rms_norm(h + net.b(rms_norm(h))))

    model, x = Net(stream, (200, 4000, 1)), sequence(9, 2, scale=150)
    assert error_of(run_in_half(halved(model, tmp_path).path, x)[0], model(x)) < TOLERANCE


def test_coordinates_stay_in_float32(tmp_path):
    class Warp(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.flow, self.head = torch.nn.Conv2d(2, 2, 1), torch.nn.Conv2d(2, 2, 1)

        def forward(self, x, grid):
            moved = grid + 0.001 * self.flow(x).permute(0, 2, 3, 1)
            return self.head(F.grid_sample(x, moved, align_corners=True))

    torch.manual_seed(0)
    example = torch.randn(1, 2, 4, 400), torch.rand(1, 4, 400, 2) * 2 - 1
    report = onnxport.export(Warp().eval(), example, tmp_path / "m.onnx", precision="fp16")
    assert {"Add", "GridSample"} <= set(kept(report)["position"])
    assert "accuracy" not in kept(report)
    assert report.precision.half_products == 2


def test_both_sides_of_a_branch_are_measured(tmp_path):
    def branching(net, x):
        if x.shape[0] > 20:
            return net.c(rms_norm(net.b(net.a(x) * 300) * 300))
        return net.c(net.a(x).flip(0))

    model = Net(branching)
    report = halved(model, tmp_path)
    assert "overflow" in kept(report) and "unreached" not in kept(report)
    assert report.precision.half_products > 0
    for x in sequence(5), sequence(40):
        assert error_of(run_in_half(report.path, x)[0], model(x)) < TOLERANCE


def test_a_side_that_no_sample_takes_stays_in_float32(tmp_path):
    def rarely(net, x):
        h = net.a(x)
        if x.max() > 100:
            h = net.b(h * 1000) / 1000
        return net.c(h)

    model, x = Net(rarely), sequence(8, scale=100)
    report = halved(model, tmp_path)
    assert "unreached" in kept(report)
    assert error_of(run_in_half(report.path, x)[0], model(x)) < TOLERANCE


def test_a_loop_is_measured_in_each_pass_and_keeps_its_total(tmp_path):
    def summing(net, x):
        state = torch.zeros(WIDTH)
        for i in range(x.shape[0]):
            state = state + 100 * net.a(x[i]).abs()
        return net.b(state)

    model, x = Net(summing), sequence(1000)
    report = halved(model, tmp_path, longest=1000)
    assert report.loops and "growth" in kept(report)
    assert report.precision.half_products == 1
    assert error_of(run(report.path, x)[0], model(x)) < TOLERANCE


def chaotic(net, x):
    return torch.sin(2000 * net.c(net.b(net.a(x))))


def test_refuses_what_cannot_meet_the_tolerance(tmp_path):
    with pytest.raises(onnxport.Error, match="cannot meet the tolerance") as refusal:
        halved(Net(chaotic), tmp_path)
    assert refusal.value.diagnostics[0].code == "inaccurate"
    assert not any(tmp_path.iterdir())


def test_ranges_are_measured_without_verification(tmp_path):
    report = halved(Net(residual_stream, (300, 300, 1)), tmp_path, verify=False)
    assert "overflow" in kept(report)
    assert report.precision.error is None and report.verification is None


def test_ports_become_half_when_asked(tmp_path):
    model, x = Net(plain), sequence(5).half()
    report = halved(model, tmp_path, half_ports=True)
    assert {port.dtype for port in report.inputs + report.outputs} == {"float16"}
    assert report.precision.casts == 0
    assert error_of(run(report.path, x)[0], model(x.float())) < TOLERANCE


@pytest.mark.parametrize(
    ("scales", "scale", "port"), [((1, 1, 1), 1e5, "input `x`"), ((100, 100, 100), 1, "output")]
)
def test_ports_that_would_overflow_are_refused(scales, scale, port, tmp_path):
    with pytest.raises(onnxport.Error, match=f"{port}.*float16 cannot"):
        halved(Net(plain, scales), tmp_path, example=sequence(8, scale=scale), half_ports=True)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("opset", [9, 13, 23])
def test_other_opsets(opset, tmp_path):
    model, x = Net(positions), sequence(LONG)
    report = halved(model, tmp_path, longest=LONG, opset=opset)
    assert report.opset == opset and report.precision.half_products > 0
    assert error_of(run_in_half(report.path, x)[0], model(x)) < TOLERANCE


def test_a_profile_without_float16_for_an_operator(tmp_path):
    profile = tmp_path / "npu.json"
    profile.write_text(json.dumps({"types": [{"operators": ["Relu"], "lacks": ["float16"]}]}))
    report = halved(Net(plain), tmp_path, target=str(profile))
    assert kept(report)["target"] == ["Relu", "Relu"]


def test_a_profile_without_any_float16_is_refused(tmp_path):
    profile = tmp_path / "npu.json"
    profile.write_text(json.dumps({"types": [{"operators": "*", "lacks": ["float16"]}]}))
    with pytest.raises(onnxport.Error, match="cannot take this model in half precision"):
        halved(Net(plain), tmp_path, target=str(profile))


def test_a_check_of_sizes_is_not_taken_for_growth(tmp_path):
    def checking(net, x):
        assert x.shape[0] >= 2
        return plain(net, x)

    path = tmp_path / "full.onnx"
    onnxport.export(Net(checking), sequence(8), path, shapes={"x": f"T,{WIDTH}"}, target="mnn")
    report = onnxport.convert(path, tmp_path / "half.onnx", precision="fp16")
    assert report.precision.half_products == 3


@pytest.mark.parametrize("target", ["openvino", "mnn"])
def test_the_targets_own_runtime_runs_the_file(target, tmp_path):
    report = halved(Net(residual_stream, (300, 300, 1)), tmp_path, target=target)
    assert report.fit.ran_on_target and onnxport.check(report.path, target=target).ok
    assert report.precision.half_weights == report.precision.weights


def test_tensorrt_builds_the_file(path):
    torch.manual_seed(0)
    options = {"shapes": {"x": "B,3,4*H,4*W"}, "ranges": {"B": (1, 2), "H": (2, 8), "W": (2, 8)}}
    x = torch.randn(1, 3, 12, 16)
    report = onnxport.export(Decoder(), x, path, target="tensorrt-11", precision="fp16", **options)
    assert report.precision.half_products > 0 and onnxport.check(path, target="tensorrt-11").ok
    build(path, spans_of(report))


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "full.onnx"
    onnxport.export(Net(positions), sequence(8), path, shapes={"x": f"T,{WIDTH}"}, verify=False)
    return path


def test_convert_goes_by_the_ranges_of_labels(source, tmp_path):
    path = tmp_path / "half.onnx"
    assert onnxport.convert(source, path, precision="fp16").precision.half_products == 1
    report = onnxport.convert(source, path, ranges={"T": (1, 16)}, precision="fp16")
    assert report.precision.half_products == 3
    assert report.precision.made_up and "made-up inputs" in str(report)


def test_convert_measures_on_examples_even_unverified(source, tmp_path):
    options = {"ranges": {"T": (1, 16)}, "precision": "fp16", "verify": False}
    examples = [{"x": sequence(8, scale=1e4).numpy()}]
    report = onnxport.convert(source, tmp_path / "half.onnx", examples=examples, **options)
    assert "overflow" in kept(report) and not report.precision.made_up


def test_convert_twice_changes_nothing_more(source, tmp_path):
    options = {"ranges": {"T": (1, 16)}, "precision": "fp16"}
    once = onnxport.convert(source, tmp_path / "once.onnx", **options)
    twice = onnxport.convert(once.path, tmp_path / "twice.onnx", **options)
    x = sequence(5)
    np.testing.assert_array_equal(run_in_half(twice.path, x)[0], run_in_half(once.path, x)[0])


@pytest.mark.parametrize("verify", [True, False])
def test_a_saved_program(verify, tmp_path):
    model, x = Net(residual_stream, (300, 300, 1)), sequence(8)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "m.pt2")
    report = onnxport.convert(
        tmp_path / "m.pt2", tmp_path / "m.onnx", verify=verify, precision="fp16"
    )
    assert "overflow" in kept(report)
    assert error_of(run_in_half(report.path, x)[0], model(x)) < TOLERANCE


@pytest.mark.parametrize("spelling", ["FP16", "float16", "half", "f16"])
def test_spellings_on_the_command_line(spelling, source, tmp_path):
    arguments = ["convert", str(source), str(tmp_path / "m.onnx"), "--json"]
    status, out, _ = _cli.run([*arguments, "--precision", spelling])
    assert status == 0
    assert json.loads(out)["precision"]["half_products"] > 0


def test_a_torch_type_names_the_precision(source, tmp_path):
    assert onnxport.convert(source, tmp_path / "m.onnx", precision=torch.float16).precision
    assert onnxport.convert(source, tmp_path / "m.onnx", precision="float32").precision is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int8"}, "no precision `int8`"),
        ({"precision": None}, "`precision` must be"),
        ({"half_ports": True}, "only in half precision"),
    ],
)
def test_wrong_options(options, message, source, tmp_path):
    with pytest.raises(onnxport.Error, match=message):
        onnxport.convert(source, tmp_path / "m.onnx", **options)


def converted(text, folder, opset=17, **options):
    """Converts a graph in ONNX's text form, which may read the weight `w`."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "my": 1]> {text}')
    weight = np.random.default_rng(0).normal(0, WIDTH**-0.5, (WIDTH, WIDTH)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, folder / "full.onnx")
    report = onnxport.convert(
        folder / "full.onnx", folder / "half.onnx", precision="fp16", **options
    )
    onnx.checker.check_model(report.path, full_check=True)
    return report


GRAPHS = {
    "outputs that repeat, or are inputs": """g (float[N,32] x) => (float[N,32] x, float[N,32] y,
        float[N,32] z) { y = MatMul(x, w) z = Identity(y) }""",
    "a sequence": """g (float[4,32] x) => (seq(float[32]) y) {
        h = MatMul(x, w) y = SplitToSequence<keepdims=0>(h) }""",
    "random numbers": """g (float[N,32] x) => (float[N,32] y) {
        noise = RandomNormalLike(x) h = Add(x, noise) y = MatMul(h, w) }""",
    "a scan that reads an outer value": """g (float[4,32] x) => (float[4,32] y) {
        h = MatMul(x, w)
        y = Scan<num_scan_inputs=1, body=b (float[32] row) => (float[32] out) {
            all = Add(h, row) out = ReduceMax<axes=[0], keepdims=0>(all) }>(x) }""",
    "a branch in a loop": """g (float[4,32] x) => (float[4,32] y, float[3,4,32] each)
        <int64 n = {3}, int64 one = {1}, bool go = {1}> {
        outer = MatMul(x, w)
        y, each = Loop<body=b (int64 i, bool c, float[4,32] h)
                => (bool d, float[4,32] k, float[4,32] s) {
            d = Identity(c) first = Less(i, one) s = MatMul(h, w)
            k = If<then_branch=t () => (float[4,32] p) { p = MatMul(outer, w) },
                   else_branch=e () => (float[4,32] q) { q = Tanh(s) }>(first) }>(n, go, x) }""",
    "a local function": """g (float[N,32] x) => (float[N,32] y) { y = my.layer(x, w) }
        <domain: "my", opset_import: ["": 17]> layer (a, b) => (c) { c = MatMul(a, b) }""",
    "integer results": """g (float[N,32] x) => (int64[N] y) {
        h = MatMul(x, w) y = ArgMax<axis=1, keepdims=0>(h) }""",
    "zeros of an open size": """g (float[N,32] x) => (float[M,32] y) {
        h = MatMul(x, w) s = Shape(h) z = ConstantOfShape(s) c = Concat<axis=0>(h, z)
        y = MatMul(c, w) }""",
}


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("half_ports", [False, True])
def test_graphs_of_every_form(name, half_ports, tmp_path):
    report = converted(GRAPHS[name], tmp_path, half_ports=half_ports)
    assert report.precision.half_products == report.precision.products > 0
    assert report.precision.error < 3e-3
    full = onnx.load(tmp_path / "full.onnx").graph
    assert [port.name for port in report.outputs] == [port.name for port in full.output]


def test_the_oldest_opset(tmp_path):
    text = "g (float[N,32] x) => (float[N,32] y) { h = MatMul(x, w) y = Softmax(h) }"
    assert kept(converted(text, tmp_path, opset=7)) == {"softmax": ["Softmax"]}


def test_a_selection_that_rounding_changes_is_refused(tmp_path):
    text = """g (float[4096,32] x) => (int64[2,M] y) <float level = {0.5}> {
        h = MatMul(x, w) above = Greater(h, level) y = NonZero(above) }"""
    with pytest.raises(onnxport.Error, match="cannot meet the tolerance"):
        converted(text, tmp_path)
    assert not (tmp_path / "half.onnx").exists()


def test_what_cannot_be_run_cannot_be_measured(tmp_path):
    text = "g (float[N,32] x) => (float[N,32] y) { h = MatMul(x, w) y = my.Unknown(h) }"
    with pytest.raises(onnxport.Error, match="needs the ranges of values"):
        converted(text, tmp_path, verify=False)
    assert not (tmp_path / "half.onnx").exists()


def test_weights_in_a_data_file(source, tmp_path):
    path = tmp_path / "half.onnx"
    options = ["--precision", "fp16", "--save-as-external-data"]
    assert _cli.run(["convert", str(source), str(path), *options])[0] == 0
    assert (tmp_path / "half.onnx.data").stat().st_size < 3 * 4 * WIDTH * WIDTH
    assert error_of(run(path, sequence(5))[0], Net(positions)(sequence(5))) < TOLERANCE


def test_state_stays_in_float32(tmp_path):
    def remembering(net, x):
        net.memory.add_(net.a(x).mean(0))
        return net.b(x + net.memory)

    model = Net(remembering)
    model.register_buffer("memory", torch.zeros(WIDTH))
    report = halved(model, tmp_path)
    assert [port.dtype for port in report.inputs + report.outputs] == ["float32"] * 4
    x, memory = sequence(5), torch.full((WIDTH,), 1000.25)
    after = run_in_half(report.path, x, memory)[1]
    assert np.abs(after - (memory + model.a(x).mean(0)).numpy()).max() < 0.01
