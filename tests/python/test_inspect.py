"""What `inspect` says about one file, and about two."""

import json

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import onnxport
from files import floats, outputs, parsed, refusal, saved
from onnxport._cli import run
from support import count_operators


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(4, 8, 3, stride=2, groups=2)
        self.up = nn.ConvTranspose2d(8, 6, 2, stride=2)
        self.project = nn.Linear(6, 20)
        self.head = nn.Linear(20, 3)

    def forward(self, x):
        assert x.shape[2] % 2 == 0
        tokens = self.project(self.up(self.down(x).relu()).flatten(2).transpose(1, 2))
        scores = torch.einsum("bic,bjc->bij", tokens, tokens).softmax(-1)
        return self.head((scores @ tokens).mean(1))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    model, file = Mixed().eval(), tmp_path_factory.mktemp("mixed") / "mixed.onnx"
    options = {"shapes": {"x": "B,4,H,W"}, "ranges": {"H": (4, 512), "W": (4, 512)}}
    onnxport.export(model, torch.randn(2, 4, 8, 9), file, verify=False, **options)
    return model, file


SIZES = [{"B": 1, "H": 4, "W": 4}, {"B": 3, "H": 10, "W": 7}, {"B": 2, "H": 24, "W": 31}]


def image(sizes):
    return floats(sizes["B"], 4, sizes["H"], sizes["W"])


def inspected(text, path, sizes=None, **options):
    return onnxport.inspect(saved(parsed(text, **options), path), sizes=sizes)


def test_ports_requirements_operators_and_parameters(mixed):
    model, file = mixed
    found = onnxport.inspect(file)
    assert found.inputs == [{"name": "x", "dtype": "float32", "shape": ["B", 4, "H", "W"]}]
    assert found.outputs[0]["shape"] == ["B", 3]
    assert "H % 2 == 0" in found.requirements
    assert found.operators == count_operators(file)
    assert found.parameters["count"] == sum(weight.numel() for weight in model.parameters())
    assert found.targets["onnxruntime"] == []
    assert not found.problems and not found.notes


@pytest.mark.parametrize("sizes", SIZES)
def test_flops_are_those_that_pytorch_counts(mixed, sizes):
    model, file = mixed
    with FlopCounterMode(display=False) as counter:
        model(torch.from_numpy(image(sizes)))
    assert eval(onnxport.inspect(file).flops.formula, dict(sizes)) == counter.get_total_flops()
    assert onnxport.inspect(file, sizes=sizes).flops.value == counter.get_total_flops()


def measured_peak(file, x):
    """Runs the file, and follows its float tensors from their node to their last reader."""
    model = onnx.load(file)
    kept = {output.name for output in model.graph.output}
    model.graph.output.extend(model.graph.value_info)
    names = [output.name for output in model.graph.output]
    arrays = dict(zip(names, outputs(model, x=x), strict=True))
    nodes, live, peak = model.graph.node, {"x": x}, 0
    for position, node in enumerate(nodes):
        live |= {name: arrays[name] for name in node.output if arrays[name].dtype == np.float32}
        peak = max(peak, sum(array.nbytes for array in live.values()))
        needed = kept | {name for later in nodes[position + 1 :] for name in later.input}
        live = {name: array for name, array in live.items() if name in needed}
    return peak


@pytest.mark.parametrize("sizes", SIZES)
def test_memory_is_the_peak_of_a_real_run(mixed, sizes):
    _, file = mixed
    peak = measured_peak(file, image(sizes))
    assert eval(onnxport.inspect(file).memory.formula, dict(sizes)) == peak
    assert onnxport.inspect(file, sizes=sizes).memory.value == peak


def test_rough_formulas_hold_at_large_sizes(mixed):
    found, sizes = onnxport.inspect(mixed[1]), {"B": 2, "H": 2000, "W": 3001}
    for quantity in (found.flops, found.memory):
        assert "//" not in quantity.rough
        exact = eval(quantity.formula, dict(sizes))
        assert eval(quantity.rough, dict(sizes)) == pytest.approx(exact, rel=0.01)


def test_shapes_and_requirements_of_a_file_that_declares_neither(path):
    found = inspected(
        """g (float[N,4,H,W] x) => (float[N,?,H,?] y)
           { y = SpaceToDepth<blocksize = 2>(x) }""",
        path,
    )
    assert found.outputs[0]["shape"] == ["N", 16, "H//2", "W//2"]
    assert found.requirements == ["H % 2 == 0", "W % 2 == 0"]
    broken = onnxport.inspect(path, sizes={"H": 3})
    assert any("cannot run at these sizes" in note for note in broken.notes)


def test_any_label_names_a_size(path):
    model = parsed("g (float[a,b,?] x) => (float[?] y) <int64[1] s = {-1}> { y = Reshape(x, s) }")
    axes = model.graph.input[0].type.tensor_type.shape.dim
    axes[0].dim_param, axes[1].dim_param = "batch-size", "2*n"
    sizes = {"batch-size": 3, "n": 5, "x.shape[2]": 7}
    assert set(onnxport.inspect(saved(model, path)).sizes) == set(sizes)
    assert onnxport.inspect(path, sizes=sizes).outputs[0]["shape"] == [3 * 10 * 7]


def loop(count, goes_on):
    return f"""g (float[N,8] x) => (float[N,8] y) <bool yes = {{1}}, float zero = {{0}}> {{
        s = Shape<end = 1>(x)
        n = Squeeze(s)
        y = Loop({count}, yes, x) <
          body = b (int64 i, bool c, float[N,8] h) => (bool d, float[N,8] k) {{
            k = MatMul(h, w)
            most = ReduceMax<keepdims = 0>(k)
            d = {goes_on} }}> }}"""


@pytest.mark.parametrize(
    "text, formula",
    [
        (loop("n", "Identity(c)"), "128*N*N"),
        (loop("n", "Less(most, zero)"), "128*N*passes"),
        (loop("n", "Identity(d)"), "128*N*passes"),  # a cycle
        (
            """g (float[N,8] x) => (float[N,8] y) <int64[1] four = {4}> {
               s = Shape<end = 1>(x)
               c = Greater(s, four)
               y = If(c) <then_branch = t () => (float[N,8] a) { a = MatMul(x, w) },
                          else_branch = e () => (float[N,8] b) { b = Relu(x) }> }""",
            "128*N*(1 if N >= 5 else 0)",
        ),
        (
            """g (float[N,8] x, bool c) => (float[N,8] y) {
               y = If(c) <then_branch = t () => (float[N,8] a) { a = MatMul(x, w) },
                          else_branch = e () => (float[N,8] b) { b = Relu(x) }> }""",
            "128*N",
        ),
        (
            """g (float[N,8] x) => (float[N,8] y) { h = mine.Layer(x, w) y = mine.Layer(h, w) }
               <domain: "mine", opset_import: ["" : 18]>
               Layer (a, b) => (c) { c = MatMul(a, b) }""",
            "256*N",
        ),
        (
            """g (float[T,N,8] x) => (float[T,1,N,8] y) <int64[1] first = {0}>
               { v = Unsqueeze(w, first) y = RNN<hidden_size = 8>(x, v, v) }""",
            "256*N*T",
        ),
    ],
)
def test_flops_of_loops_branches_and_calls(path, text, formula):
    flops = inspected(text, path, w=floats(8, 8)).flops
    assert (flops.formula, flops.is_lower_bound) == (formula, False)


def test_what_cannot_be_counted_makes_a_lower_bound(path):
    found = inspected(
        """g (float[2,8] x) => (float[?,8] y)
           { h = MatMul(x, w) k = mine.Magic(h) y = MatMul(k, w) }""",
        path,
        w=floats(8, 8),
    )
    assert (found.flops.value, found.flops.is_lower_bound) == (256, True)
    assert found.memory.is_lower_bound
    assert "at least 256" in str(found) and "MatMul 1, mine::Magic 1" in str(found)


def test_a_target_that_does_not_fit_says_why(path):
    targets = inspected("g (float[N] x) => (float[N] y) { y = Mish(x) }", path).targets
    assert targets["onnxruntime"] == []
    assert any("Mish" in obstacle for obstacle in targets["tensorrt-7.0"])


def test_a_broken_file_is_described_and_fits_nothing(path):
    found = inspected("g (float[2] x) => (float[2] y) { h = MatMul(x) y = Add(h, lost) }", path)
    assert {"wrong-count", "undefined-value"} <= {each["code"] for each in found.problems}
    assert found.operators == {"Add": 1, "MatMul": 1}
    assert all(found.targets.values())


def test_changes_between_two_files(tmp_path):
    def file(name, ports, nodes, w):
        return saved(parsed(f"g {ports} {{ {nodes} }}", w=w), tmp_path / name)

    before = file(
        "a.onnx",
        "(float[N,8] x) => (float[N,8] y)",
        "h = MatMul(x, w) k = Elu<alpha = 1.0>(h) m = Neg(k) y = Abs(m)",
        floats(8, 8),
    )
    after = file(
        "b.onnx",
        "(float[1,8] x) => (float[1,8] y)",
        "h = MatMul(x, w) k = Elu<alpha = 2.0>(h) n = Relu(k) y = Abs(n)",
        floats(8, 8) + 1,
    )
    changes = onnxport.inspect(before, after)
    assert [(node["change"], node["name"], node["details"]) for node in changes.nodes] == [
        ("changed", "h", ["input 1: `w` has other contents"]),
        ("changed", "k", ["alpha: 1 -> 2"]),
        ("changed", "y", ["input 0: `m` -> `n`"]),
        ("added", "n", []),
        ("removed", "m", []),
    ]
    for line in ("x: float32[N, 8] -> float32[1, 8]", "Neg 1 -> 0", "128*N -> 128"):
        assert line in str(changes)
    assert changes and not onnxport.inspect(before, before)


def test_the_command_prints_what_the_function_returns(mixed):
    file = mixed[1]
    found = onnxport.inspect(file, sizes={"B": 2})
    assert run(["inspect", str(file), "--size", "B=2"]) == (0, f"{found}\n", "")
    status, out, _ = run(["inspect", str(file), str(file), "--json"])
    assert (status, json.loads(out)["changes"]) == (0, [])


def test_names_stay_text_in_a_terminal(tmp_path):
    model, hostile = parsed("g (float[N] x) => (float[N] y) { y = Neg(x) }"), "\x1b[2J\x9b\n"
    plain = saved(model, tmp_path / "plain.onnx")
    model.producer_name = model.graph.node[0].op_type = model.graph.node[0].name = hostile
    model.graph.input[0].name = model.graph.node[0].input[0] = hostile
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = hostile
    file = saved(model, tmp_path / "\x1b.onnx")
    for text in (str(onnxport.inspect(file)), str(onnxport.inspect(plain, file))):
        assert "\\x1b[2J" in text and "\x1b" not in text and "\x9b" not in text


@pytest.mark.parametrize(
    "options, words",
    [
        (["--size", "Q=3"], "the sizes are B, H, W"),
        (["--size", "H=7"], "H % 2 == 0"),
        (["--size", "H"], "--size H=224"),
        (["--size", "H=0"], "--size H=224"),
        (["--html", "other.onnx"], "cannot be the page"),
        (["--html", "no/such/folder.html"], "cannot write"),
        (["missing.onnx"], "missing.onnx"),
    ],
)
def test_wrong_usage(mixed, options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(["inspect", str(mixed[1]), *options])
    assert (status, out) == (2, "") and words in err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [{"other": 3}, {"html": True}, {"sizes": {"B": "2"}}])
def test_wrong_arguments(mixed, arguments):
    (name,) = arguments
    assert f"`{name}`" in refusal(onnxport.inspect, mixed[1], **arguments).message
