"""The installed program and library. `make test-native` builds what these tests run."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from expecttest import assert_expected_inline
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

BUILD = Path(__file__).parents[2] / "build"
PROGRAM = BUILD / "native/bin/onnxport"
WITHOUT_RUNTIME = BUILD / "dev/onnxport_without_runtime"
EXAMPLE = BUILD / "example/shrink"
HEADER = '<ir_version: 9, opset_import: ["" : 17, "ai.onnx.ml" : 3]>'
SCALE = "g (float[N,3] x) => (float[N,3] y) <float k = {%s}> { y = Mul(x, k) }"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text):
    onnx.save(parser.parse_model(HEADER + text), name)


def run(*arguments, program=PROGRAM):
    """The exit status and the JSON. The empty environment leaves no Python to be found."""
    done = subprocess.run([program, *arguments, "--json"], capture_output=True, env={})
    return done.returncode, json.loads(done.stdout)


def code_of(*arguments, program=PROGRAM):
    status, answer = run(*arguments, program=program)
    return status, answer["diagnostics"][0]["code"]


def test_converts_and_verifies():
    save("a.onnx", SCALE % 2)
    status, report = run("convert", "a.onnx", "b.onnx", "--input", "x:5,3")
    assert status == 0
    assert report["verification"]["runtime"].startswith("onnxruntime")
    assert onnx.load("b.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == 5


@pytest.mark.parametrize("program", [PROGRAM, WITHOUT_RUNTIME])
def test_inspects_and_writes_a_page(program):
    save("a.onnx", SCALE % 2)
    save("b.onnx", SCALE % 3)
    status, changes = run("inspect", "a.onnx", "b.onnx", "--html", "b.html", program=program)
    assert status == 0
    assert changes["after"]["memory"]["formula"] == "24*N"
    assert changes["nodes"][0]["details"] == ["input 1: 2 -> 3"]
    assert ('"is_first_fault":true' in Path("b.html").read_text()) == (program == PROGRAM)


def test_half_precision_needs_the_runtime():
    save("a.onnx", "g (float[N,8] x, float[8,8] w) => (float[N,8] y) { y = MatMul(x, w) }")
    arguments = "convert", "a.onnx", "b.onnx", "--precision", "fp16"
    precision = run(*arguments)[1]["precision"]
    assert precision["half_products"] == 1 and 0 < precision["error"] < 2e-3
    assert code_of(*arguments, program=WITHOUT_RUNTIME) == (2, "no-runtime")


def test_half_precision_of_a_saved_program_is_measured_without_pytorch():
    program = torch.export.export(torch.nn.Linear(8, 8), (torch.ones(2, 8),))
    torch.export.save(program, "a.pt2")
    report = run("convert", "a.pt2", "b.onnx", "--precision", "fp16")[1]
    assert "without PyTorch" in report["unverified"]
    assert report["precision"]["made_up"] and 0 < report["precision"]["error"] < 2e-3


def test_links_no_python():
    assert "python" not in subprocess.check_output(["ldd", PROGRAM], text=True)


@pytest.mark.parametrize(
    "graph",
    [
        SCALE,
        """g (float[N] x) => (seq(float[N]) y) <float k = {%s}>
           { m = Mul(x, k) y = SequenceConstruct(x, m) }""",
        """g (float[N,2] x) => (seq(map(int64, float)) y) <float k = {%s}>
           { m = Mul(x, k) y = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 3]>(m) }""",
        """g (float[N] x) => (string[N] y) <float k = {%s}>
           { m = Mul(x, k) y = Cast<to = 8>(m) }""",
        """g (float[N] x) => (optional(float[N]) y) <float k = {%s}>
           { m = Mul(x, k) y = Optional(m) }""",
    ],
    ids=["tensor", "sequence", "map", "string", "optional"],
)
def test_catches_a_planted_difference(graph):
    save("a.onnx", graph % 2)
    save("b.onnx", graph % 2.01)
    assert run("verify", "a.onnx", "a.onnx")[0] == 0
    assert code_of("verify", "a.onnx", "b.onnx") == (1, "verification-failed")


def test_without_a_runtime_says_that_nothing_was_run():
    save("a.onnx", SCALE % 2)
    status, report = run("convert", "a.onnx", "b.onnx", program=WITHOUT_RUNTIME)
    assert (status, report["verification"]) == (0, None)
    assert "no ONNX Runtime" in report["unverified"]
    assert code_of("verify", "a.onnx", "b.onnx", program=WITHOUT_RUNTIME) == (2, "no-runtime")


def test_no_python():
    done = subprocess.run(
        [PROGRAM, "export", "net:build", "a.onnx"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert_expected_inline(
        done.stderr,
        """\
error[no-python]: exporting needs PyTorch, which the native program cannot load
  = help: use the `onnxport` command of the Python package
""",
    )


def test_explains_a_code():
    status, report = run("explain", "no-python")
    assert status == 0 and "PyTorch" in report["codes"][0]["cause"]


def test_a_terminal_gets_colour_and_a_hint():
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "check", "missing.onnx"], stderr=theirs, env={"TERM": "xterm"})
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"\x1b[1;31merror[cannot-read]" in shown and b"onnxport explain cannot-read" in shown


def test_the_library_example():
    save("a.onnx", SCALE % 2)
    done = subprocess.run([EXAMPLE, "a.onnx", "b.onnx"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "nodes: 1, verified\n")
    done = subprocess.run([EXAMPLE, "absent.onnx", "b.onnx"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "absent.onnx" in done.stderr


NUMBERS = np.arange(24).reshape(2, 3, 4) * 5
# ONNX Runtime 1.24 fails on a constant of more strings.
WORDS = np.array(["", "é日本🙂", "long word"])


@pytest.mark.parametrize(
    "array",
    [
        *(NUMBERS.astype(dtype) for dtype in ["<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?"]),
        NUMBERS.T,
        NUMBERS.astype(">i4").T,
        np.array(1.5),
        np.zeros((0, 3)),
        WORDS,
        WORDS.astype(">U9"),
        np.array([b"a", b"bc"]),
    ],
    ids=lambda array: f"{array.dtype.str}{array.shape}",
)
@pytest.mark.parametrize("write", [np.save, np.savez, np.savez_compressed])
def test_reads_arrays_as_numpy_does(array, write):
    """One file gives its input and the other a constant, so they agree only on that array."""
    is_text = array.dtype.kind in "SU"
    plain = array.astype(str).astype(object) if is_text else array.astype(array.dtype.name)
    constant = numpy_helper.from_array(plain, "k")
    x, y = (helper.make_tensor_value_info(n, constant.data_type, array.shape) for n in "xy")
    for name in "xk":
        model = parser.parse_model(HEADER + "g () => () { y = Identity(" + name + ") }")
        model.graph.MergeFrom(onnx.GraphProto(input=[x], output=[y], initializer=[constant]))
        onnx.save(model, f"{name}.onnx")
    if write is np.save:
        write(example := "x.npy", array)
    else:
        write(example := "x.npz", x=array)
    status, answer = run("verify", "x.onnx", "k.onnx", "--example", example)
    assert status == 0, answer


def npy(descr="'<f4'", shape="(2, 3)", data=bytes(24)):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}".encode()
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"<html>", "not a NumPy array"),
        (b"PK\3\4", "damaged archive"),
        (npy()[:20], "cut short"),
        (npy(data=bytes(23)), "cut short"),
        (npy(descr="'|O'"), "element type"),
        (npy(descr="[('a', '<f4')]"), "element type"),
        (npy(descr="'<f16'"), "element type"),
        (npy(shape="(-2, 3)"), "not a count"),
        (npy(shape=f"({2**32}, {2**32})"), "too large"),
        (npy(descr="'<U1'", data=b"\xff" * 24), "Unicode"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_bad_arrays(contents, cause):
    save("a.onnx", SCALE % 2)
    Path("x.npy").write_bytes(contents)
    status, answer = run("verify", "a.onnx", "a.onnx", "--example", "x.npy")
    assert status == 2
    assert cause in answer["diagnostics"][0]["message"]


@pytest.mark.parametrize("program", [PROGRAM, WITHOUT_RUNTIME])
def test_converts_a_saved_program_and_says_that_it_is_unverified(program):
    model, x = torch.nn.Linear(3, 4), torch.randn(5, 3)
    dynamic = ({0: torch.export.Dim.DYNAMIC},)
    torch.export.save(torch.export.export(model, (x[:2],), dynamic_shapes=dynamic), "m.pt2")
    status, report = run("convert", "m.pt2", "m.onnx", "--input", "B,3", program=program)
    assert (status, report["verification"]) == (0, None)
    assert "without PyTorch" in report["unverified"]
    (y,) = ReferenceEvaluator("m.onnx").run(None, {"input": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(y), model(x).detach())
