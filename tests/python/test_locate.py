"""A failed verification names the node that it goes back to."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import onnxport
from faulty import changing, fuse_wrongly, install_target, layers
from files import floats, parsed, refusal, saved
from onnxport import _cli
from onnxport._runtime import OnnxRuntime
from support import Call


@pytest.fixture
def differing(tmp_path):
    def verify(reference, model, **options):
        if isinstance(reference, onnx.ModelProto):
            reference = saved(reference, tmp_path / "a.onnx")
        return refusal(onnxport.verify, reference, saved(model, tmp_path / "b.onnx"), **options)

    return verify


def named(diagnostic):
    found = re.search(r" node `(.*?)`", diagnostic.notes[0])
    assert found, diagnostic
    return found[1]


def says(diagnostic, text):
    return any(text in note for note in diagnostic.notes)


def with_names_moved(model):
    """Each inner name now stands for another value, as between two exports that count values."""
    old = [node.output[0] for node in model.graph.node][:-1]
    new = dict(zip(old, old[3:] + old[:3], strict=True))
    for node in model.graph.node:
        node.input[:] = [new.get(name, name) for name in node.input]
        node.output[:] = [new.get(name, name) for name in node.output]
    return model


def change_weight(model, name, change):
    (weight,) = (w for w in model.graph.initializer if w.name == name)
    changed = change(onnx.numpy_helper.to_array(weight)).astype(np.float32)
    weight.CopyFrom(onnx.numpy_helper.from_array(changed, name))
    return model


@pytest.mark.parametrize("disguise", [lambda model: model, with_names_moved])
@pytest.mark.parametrize("layer", [0, 3, 7])
def test_a_wrong_operator_is_named(differing, disguise, layer):
    error = differing(disguise(layers()), layers(**{f"at{layer}": "Cos"}))
    assert "at N=2" in error.message
    assert named(error) == f"activation{layer}"
    assert says(error, "so this is no rounding")


def test_a_node_that_does_nothing_is_named_although_its_result_is_in_the_source(differing):
    assert named(differing(layers(), layers(at4="Identity"))) == "activation4"


def test_one_wrong_number_in_a_weight_is_named(differing):
    model = change_weight(layers(), "w5", lambda w: w + 0.05 * np.eye(1, w.size).reshape(w.shape))
    error = differing(with_names_moved(layers()), model)
    assert named(error) == "product5"
    assert says(error, "no weight like its `w5`")


def test_a_slight_difference_does_not_hide_a_fault_after_it(differing):
    model = change_weight(layers(at5="Cos"), "w1", lambda w: w * (1 + 3e-5))
    assert named(differing(layers(), model)) == "activation5"


def test_rounding_that_grew_is_not_called_a_fault(differing):
    def waves(product):
        text = f"g (float[256] x) => (float[256] y) {{ {product}  [wave] s = Sin(t)  y = Neg(s) }}"
        return parsed(text, a=np.float32(3001), b=np.float32(3001), ab=np.float32(3001**2))

    error = differing(waves("u = Mul(x, a)  t = Mul(u, b)"), waves("t = Mul(x, ab)"))
    assert named(error) == "wave"
    assert says(error, "this is rounding that grew")


def test_a_fault_that_fades_and_comes_back_is_not_called_rounding(differing):
    def model(operator):
        nodes = f"[step] d = {operator}(x)  moved = Add(far, d)  y = Sub(moved, far)"
        return parsed(f"g (float[64] x) => (float[64] y) {{ {nodes} }}", far=4e4 * floats(64))

    assert named(differing(model("Tanh"), model("Softsign"))) == "step"


@pytest.mark.parametrize(
    ("size", "finding"), [([2, 3, 4], "that cannot run"), ([-1, 3, 2], "gives float32[4, 3, 2]")]
)
def test_a_frozen_size_is_named(differing, size, finding):
    def model(size):
        nodes = "a = Exp(x)  [fold] b = Reshape(a, size)  c = Softmax(b)  y = Flatten(c)"
        return parsed(f"g (float[N,12] x) => (float[N,12] y) {{ {nodes} }}", size=np.array(size))

    error = differing(model([0, 3, 4]), model(size))
    assert named(error) == "fold"
    assert says(error, finding)


@pytest.mark.parametrize(
    "flow",
    [
        """y = If(yes) <then_branch = t () => (float[32] r) { e = Exp(x) [inner] r = OP(e) },
                        else_branch = f () => (float[32] q) { q = Abs(x) }>""",
        """y = Loop(many, yes, x) <body = b (int64 i, bool go, float[32] h)
               => (bool on, float[32] r)
               { on = Identity(go)  e = Add(h, x)  [inner] s = OP(e)  r = Mul(s, x) }>""",
        """l = SplitToSequence(x)  m = SequenceInsert(l, one)  e = ConcatFromSequence<axis = 0>(m)
           [inner] s = OP(e)  y = Slice(s, first, last)""",
    ],
)
def test_a_fault_is_found_in_a_body_and_behind_a_sequence(differing, flow):
    def model(operator):
        weights = {"yes": np.array(True), "many": np.array(9), "one": floats(1)}
        weights |= {"first": np.array([0]), "last": np.array([32])}
        return parsed(
            f"g (float[32] x) => (float[32] y) {{ {flow} }}".replace("OP", operator), **weights
        )

    error = differing(model("Tanh"), model("Softsign"))
    assert named(error) == "inner"
    assert says(error, "so this is no rounding")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.act, self.mix_1 = nn.Tanh(), nn.Linear(8, 8)
        nn.init.uniform_(self.norm.weight, 0.5, 2)

    def forward(self, x):
        y = self.act(self.norm(self.conv(x)))
        return x + self.act(self.mix_1(y))


def blocks():
    return nn.Sequential(nn.Sequential(Block(), Block()), Block()).eval()


def legacy(model, x, path):
    torch.onnx.export(
        model, (x,), path, dynamo=False, input_names=["input"], output_names=["output"]
    )


def default(model, x, path):
    torch.onnx.export(model, (x,), path, input_names=["input"], output_names=["output"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("export", [onnxport.export, legacy, default])
def test_faults_in_any_exporters_file_are_traced_to_the_module(differing, path, export):
    model, x = blocks(), torch.randn(2, 4, 8, 8)
    export(model, x, path)
    onnxport.export(model, x, ours := path.with_name("ours.onnx"), verify=False)
    for reference in (model, ours):
        file = onnx.load(path)
        second_call = [node for node in file.graph.node if node.op_type == "Tanh"][3]
        second_call.op_type = "Softsign"
        error = differing(reference, file)
        assert (named(error), error.location.module) == (second_call.name, "0.1.act")
        assert error.location.path.endswith("test_locate.py")
        assert error.location.line == Block.forward.__code__.co_firstlineno + 2

        file = onnx.load(path)
        product = [node for node in file.graph.node if node.op_type == "MatMul"][2]
        error = differing(reference, change_weight(file, product.input[1], lambda w: w * 1.1))
        assert (named(error), error.location.module) == (product.name, "1.mix_1")


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("/layer1/0/conv1/Conv", "layer1.0.conv1"),
        ("/a/a.0/a.0.1/ln_1/Add", "a.0.1.ln_1"),
        ("/", ""),
    ],
)
def test_the_module_in_a_name_reaches_the_json(tmp_path, name, module):
    model = layers(at2="Cos")
    model.graph.node[8].name = name
    files = saved(layers(), tmp_path / "a.onnx"), saved(model, tmp_path / "b.onnx")
    (error,) = json.loads(_cli.run(["verify", *map(str, files), "--json"])[1])["diagnostics"]
    assert (error["location"] or {"module": ""})["module"] == module


def test_an_export_names_the_line_that_acts_differently(path):
    def forward(x):
        y = x.sin()
        y = y * (2 if torch.is_inference_mode_enabled() else 3)
        return y.cos() + 1

    error = refusal(onnxport.export, Call(forward), torch.randn(32), path)
    assert named(error) == "Mul"
    assert error.location.text.startswith("y = y * (2 if")


def test_an_export_tells_a_fault_of_the_optimizer_from_its_own(path, monkeypatch):
    monkeypatch.setattr(OnnxRuntime, "load", changing(fuse_wrongly))
    model = nn.Sequential(nn.Tanh(), nn.Linear(8, 8, False), nn.Tanh(), nn.Linear(8, 8)).eval()
    error = refusal(onnxport.export, model, torch.randn(2, 3, 8), path)
    assert (named(error), error.location.module) == ("2/Tanh", "2")
    assert says(error, "does not optimize it")


@pytest.mark.parametrize(("wrong", "verb"), [("Softsign", "differs"), ("Unheard", "cannot run")])
def test_one_file_is_held_against_itself_on_a_target(path, monkeypatch, wrong, verb):
    install_target(monkeypatch, lambda model: fuse_wrongly(model, wrong))
    assert _cli.run(["verify", str(saved(layers(), path)), "--target", "openvino"])[0] == 0
    status, _, err = _cli.run(
        ["verify", str(saved(layers(at5="Tanh"), path)), "--target", "openvino"]
    )
    assert status == 1
    assert f"the first node that {verb} is Tanh node `activation5`" in err
    assert "the file is right on onnxruntime" in err
    assert _cli.run(["verify", str(path)])[0] == 2


def test_an_approximation_that_adds_up_is_traced_to_its_first_use(path, monkeypatch):
    def approximate(model):
        for weight in model.graph.initializer:
            change_weight(model, weight.name, lambda k: k * (1 + 6e-5))

    install_target(monkeypatch, approximate)
    nodes = "a = Abs(x)  [first] b = Mul(a, k)  c = Mul(b, k)  d = Neg(c)  y = Mul(d, k)"
    saved(parsed(f"g (float[64] x) => (float[64] y) {{ {nodes} }}", k=np.float32(3)), path)
    error = refusal(onnxport.verify, path, path, target="openvino")
    assert named(error) == "first"
    assert says(error, "more than rounding")


def test_a_target_that_only_rounds_otherwise_is_not_blamed(path, monkeypatch):
    install_target(
        monkeypatch,
        lambda m: (
            any(w.name == "k" for w in m.graph.initializer)
            and change_weight(m, "k", lambda k: np.nextafter(k, 2 * k))
        ),
    )
    nodes = "a = Abs(x)  t = Mul(a, k)  [wave] s = Sin(t)  y = Neg(s)"
    saved(parsed(f"g (float[256] x) => (float[256] y) {{ {nodes} }}", k=np.float32(1e6)), path)
    error = refusal(onnxport.verify, path, path, target="openvino")
    assert named(error) == "wave"
    assert says(error, "this is rounding that grew")


def test_a_search_that_fails_leaves_the_error(differing, monkeypatch):
    load = OnnxRuntime.load_as_written

    def load_no_part(runtime, file):
        if "scratch" in file.name:
            raise onnxport._native.error("cannot-write", "the disk is full", usage=True)
        load(runtime, file)

    monkeypatch.setattr(OnnxRuntime, "load_as_written", load_no_part)
    error = differing(layers(), layers(at3="Cos"))
    assert (error.code, error.usage) == ("verification-failed", False)
    assert error.notes[-1] == "the node at fault was not found: the disk is full"


def test_what_the_optimizer_does_to_the_source_widens_no_tolerance(
    differing, tmp_path, monkeypatch
):
    def scaled(factor, name):
        text = f"g (float[64] x) => (float[64] y) {{ y = Mul(x, {name}) }}"
        return parsed(text, **{name: np.float32(factor)})

    def spoil_the_source(model):
        if model.graph.initializer[0].name == "k":
            change_weight(model, "k", lambda k: k * 1.001)

    monkeypatch.setattr(OnnxRuntime, "load", changing(spoil_the_source))
    assert differing(scaled(1, "k"), scaled(1.004, "c")).code == "verification-failed"
    right = saved(scaled(1, "c"), tmp_path / "b.onnx")
    assert onnxport.verify(tmp_path / "a.onnx", right).verification.largest_error < 1e-6


def test_a_range_is_tried_towards_its_upper_end(differing):
    def model(end):
        text = "g (float[B,T] x) => (float[B,?] y) { [cut] y = Slice(x, zero, end, one) }"
        return parsed(text, zero=np.array([0]), one=np.array([1]), end=np.array([end]))

    error = differing(model(10**6), model(100), ranges={"T": (1, 300)})
    assert "at B=1 T=300" in error.message
    assert named(error) == "cut"


def test_a_model_of_integers_has_rounding_noise_too(tmp_path):
    def waves(product):
        nodes = f"x = Gather(table, ids)  {product}  y = Sin(t)"
        weights = {"table": floats(50, 16), "a": np.float32(41), "aa": np.float32(41**2)}
        return parsed(f"g (int64[20] ids) => (float[20,16] y) {{ {nodes} }}", **weights)

    a = saved(waves("u = Mul(x, a)  t = Mul(u, a)"), tmp_path / "a.onnx")
    b = saved(waves("t = Mul(x, aa)"), tmp_path / "b.onnx")
    assert all(trial.needed_noise for trial in onnxport.verify(a, b).verification.trials)


def test_the_search_does_not_hold_all_results_at_once(tmp_path):
    """Each run has 400 MB of them."""

    def chain(last):
        nodes = " ".join(f"x{i + 1} = Neg(x{i})" for i in range(99))
        return parsed(
            f"g (float[1000000] x0) => (float[1000000] y) {{ {nodes} [last] y = {last}(x99) }}"
        )

    files = saved(chain("Abs"), tmp_path / "a.onnx"), saved(chain("Relu"), tmp_path / "b.onnx")
    program = "from onnxport import _cli; import sys; print(_cli.run(sys.argv[1:])[2])"
    program += "; print(open('/proc/self/status').read())"
    out = subprocess.check_output([sys.executable, "-c", program, "verify", *files], text=True)
    assert "node `last`" in out
    assert int(re.search(r"VmHWM:\s*(\d+)", out)[1]) < 350_000
