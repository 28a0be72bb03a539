"""`reduce` keeps a failure, and little else."""

import json
import os
import sys
import time

import numpy as np
import onnx
import pytest

import onnxport
from faulty import changing, fuse_wrongly, install_target, layers
from files import floats, outputs, parsed, refusal, saved
from onnxport import _cli
from onnxport._runtime import OnnxRuntime

HAS_TANH = ["sh", "-c", 'if grep -q Tanh "$0"; then echo "no Tanh in $0" >&2; exit 3; fi']


@pytest.fixture
def reduced(tmp_path):
    def reduce(model, **options):
        source = saved(model, tmp_path / "big.onnx")
        report = onnxport.reduce(source, tmp_path / "small.onnx", **options)
        assert source.read_bytes() == model.SerializeToString()
        assert sorted(os.listdir(tmp_path)) == ["big.onnx", "small.inputs.npz", "small.onnx"]
        onnx.checker.check_model(report.path)
        return report

    return reduce


def test_a_wrong_fusion_keeps_its_two_nodes(reduced, monkeypatch):
    install_target(monkeypatch, fuse_wrongly)
    report = reduced(layers(40, at23="Tanh"), target="openvino")
    assert (report.kind, report.operators) == ("differs", {"MatMul": 1, "Tanh": 1})
    assert report.bytes < 400
    assert report.attempts < 30
    again = {"target": "openvino", "examples": [report.inputs_path]}
    assert refusal(onnxport.verify, report.path, report.path, **again).code == "verification-failed"


def test_onnx_runtime_is_held_against_its_unoptimized_run(reduced, monkeypatch):
    monkeypatch.setattr(OnnxRuntime, "load", changing(fuse_wrongly))
    report = reduced(layers(at2="Tanh"))
    assert report.operators == {"MatMul": 1, "Tanh": 1}
    assert "its own unoptimized run" in report.message


def test_a_node_that_does_not_load_is_all_that_stays(reduced):
    model = parsed(
        """g (float[N,40] x) => (float[N,40] y) { a = Exp(x)  b = Cast<to = 16>(a)  c = Tan(b)
           d = Cast<to = 1>(c)  y = Neg(d) }""",
        opset=22,
    )
    report = reduced(model)
    assert (report.kind, report.operators) == ("load", {"Tan": 1})
    assert "saved as its bytes" in str(report)


def test_a_run_that_fails_keeps_the_inputs_that_make_it_fail(reduced):
    model = parsed(
        """g (int64[N] ids) => (float[N,4] y)
           { far = Mul(ids, ids)  rows = Gather(table, far)  y = Relu(rows) }""",
        table=floats(10, 4),
    )
    report = reduced(model, examples=[{"ids": np.array([1, 5, 2])}])
    assert (report.kind, report.operators) == ("run", {"Gather": 1})
    with pytest.raises(Exception, match="idx=25"):
        outputs(report.path, **np.load(report.inputs_path))


def test_a_node_that_cannot_run_keeps_the_rank_of_its_result(reduced):
    nodes = "a = Exp(x)  b = Reshape(a, size)  y = Neg(b)"
    model = parsed(f"g (float[N,6] x) => (float[1,3,2] y) {{ {nodes} }}", size=np.array([1, 3, 2]))
    report = reduced(model, shapes={"x": "5,6"})
    assert report.operators == {"Reshape": 1}
    assert len(onnx.load(report.path).graph.output[0].type.tensor_type.shape.dim) == 3


def test_a_difference_does_not_give_way_to_a_far_slighter_one(reduced, monkeypatch):
    def spoil(model):
        fuse_wrongly(model)
        for node in model.graph.node:
            if node.op_type == "Gelu":
                node.attribute.append(onnx.helper.make_attribute("approximate", "tanh"))

    install_target(monkeypatch, spoil)
    model = layers(at0="Gelu", at1="Gelu", at2="Gelu", at7="Tanh")
    model.opset_import[0].version = 20
    assert reduced(model, target="openvino").operators == {"MatMul": 1, "Tanh": 1}


def test_one_failure_does_not_give_way_to_another(reduced, monkeypatch):
    def refuse(model):
        operators = {node.op_type for node in model.graph.node}
        for operator in ("Cos", "Tanh"):
            if operator in operators:
                raise onnxport._native.error("runtime-failed", f"it lacks {operator}")

    install_target(monkeypatch, refuse)
    assert reduced(layers(at1="Tanh", at6="Cos"), target="openvino").operators == {"Cos": 1}


def test_axes_stay_open_if_the_failure_needs_that(reduced, monkeypatch):
    def refuse(model):
        is_open = not model.graph.input[0].type.tensor_type.shape.dim[0].dim_value
        if is_open and any(node.op_type == "Tanh" for node in model.graph.node):
            raise onnxport._native.error("runtime-failed", "Tanh needs a fixed size")

    install_target(monkeypatch, refuse)
    assert reduced(layers(at4="Tanh"), target="openvino").operators == {"Tanh": 1}


def test_a_fault_is_lifted_out_of_a_branch_in_a_loop(reduced, monkeypatch):
    install_target(monkeypatch, fuse_wrongly)
    model = parsed(
        """g (float[2,8] x) => (float[2,8] y) { a = Exp(x)
           y = Loop(many, yes, a) <body = b (int64 i, bool go, float[2,8] h)
             => (bool on, float[2,8] r) { on = Identity(go)  e = Add(h, x)
             r = If(go) <then_branch = t () => (float[2,8] s) { p = MatMul(e, w)  s = Tanh(p) },
                         else_branch = f () => (float[2,8] q) { q = Abs(e) }> }> }""",
        yes=np.array(True),
        many=np.array(3),
        w=floats(8, 8),
    )
    assert reduced(model, target="openvino").operators == {"MatMul": 1, "Tanh": 1}


def test_a_command_gets_copies_and_no_shell(tmp_path):
    model = layers(at3="Tanh")
    model.doc_string = model.graph.node[11].doc_string = "/home/me/secret.py"
    source, small = saved(model, tmp_path / "big.onnx"), tmp_path / "small.onnx"
    script = (
        'test -s "$1" && test "$2" = "; *" || exit 9; grep -q Tanh "$0"; s=$?; rm "$0"; test $s = 1'
    )
    command = ["--", "sh", "-c", script, "{file}", "{inputs}", "; *"]
    status, out, _ = _cli.run(["reduce", str(source), str(small), "--json", *command])
    report = json.loads(out)
    assert (status, report["operators"], report["message"]) == (
        0,
        {"Tanh": 1},
        "exits with status 1",
    )
    assert source.read_bytes() == model.SerializeToString()
    assert b"secret" not in small.read_bytes()


def test_a_command_that_hangs_is_ended_with_its_children(reduced, tmp_path_factory):
    late = tmp_path_factory.mktemp("elsewhere") / "late"
    script = 'if grep -q Tanh "$1"; then (sleep 0.8; touch "$0") & wait; fi'
    model = parsed("g (float[1] x) => (float[1] y) { a = Tanh(x)  y = Neg(a) }")
    report = reduced(model, command=["sh", "-c", script, late], timeout=0.4)
    assert (report.message, report.operators) == ("does not end within 0.4 s", {"Tanh": 1})
    time.sleep(0.6)
    assert not late.exists()


def test_the_text_to_match_picks_the_failure(reduced):
    script = 'grep -ao "Tanh\\|Cos" "$0"; exit 1'
    report = reduced(layers(at1="Tanh", at6="Cos"), command=["sh", "-c", script], match="Tanh")
    assert report.operators == {"Tanh": 1}


def test_the_best_so_far_is_written_when_the_time_is_over(reduced):
    report = reduced(layers(at3="Tanh"), command=HAS_TANH, time_limit=1e-9)
    assert (report.finished, report.nodes) == (False, 25)


@pytest.mark.parametrize(
    "array", [np.array(["", "naïve ☃"], object), np.array([True, False]), np.float16([1, 2])]
)
def test_inputs_of_each_kind_reach_numpy(reduced, array):
    kind = {"O": "string", "b": "bool", "f": "float16"}[array.dtype.kind]
    model = parsed(f"g ({kind}[2] x) => ({kind}[2] y) {{ [Tanh] y = Identity(x) }}")
    report = reduced(model, command=HAS_TANH, examples=[{"x": array}], time_limit=1e-9)
    assert np.load(report.inputs_path)["x"].tolist() == array.tolist()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "no-failure"),
        ({"command": HAS_TANH}, "no-failure"),
        ({"command": [sys.executable, "-c", "import lost"]}, "bad-command"),
        ({"command": ["./no-such-program"]}, "bad-command"),
        ({"command": "true && false"}, "bad-argument"),
        ({"command": HAS_TANH, "target": "openvino"}, "usage"),
        ({"timeout": 0}, "usage"),
        ({"target": "abacus"}, "unknown-target"),
        ({"target": "openvino"}, "no-runtime"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, options, code):
    monkeypatch.setattr(OnnxRuntime, "other", lambda self, name: None)
    source = saved(layers(2), tmp_path / "big.onnx")
    assert refusal(onnxport.reduce, source, tmp_path / "small.onnx", **options).code == code
    assert os.listdir(tmp_path) == ["big.onnx"]


def test_the_source_cannot_be_the_output(path):
    (link := path.with_name("link.onnx")).symlink_to(saved(layers(at1="Tanh"), path))
    for output in (path, link):
        assert refusal(onnxport.reduce, path, output, command=HAS_TANH).code == "cannot-write"


def test_a_file_that_is_frozen_at_a_batch_of_one_fails_at_another(reduced):
    text = """g (float[B,8] x) => (float[1,8] y) <int64[2] one = {1, 8}> {
        a = Relu(x)  b = Reshape(a, one)  y = Tanh(b)
    }"""
    assert reduced(parsed(text)).operators == {"Reshape": 1}
