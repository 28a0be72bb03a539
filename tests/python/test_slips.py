"""Slips on the command line lose nothing, and get a useful answer."""

import pytest

from files import parsed, saved
from onnxport import _cli
from scenes import FROZEN


@pytest.mark.parametrize(
    "line",
    [
        "export net.py:build net.py --input x:B,8",
        "export net.py:build weights.pt --input x:B,8",
        "convert model.onnx model.pt2",
        "convert model.onnx inputs.npz --example inputs.npz",
        "convert model.onnx fixed.json --target fixed.json",
        "reduce frozen.onnx net.py",
        "inspect model.onnx --html weights.pt",
    ],
)
def test_code_and_data_are_never_replaced(line, scene):
    def identities():
        return {file.name: file.stat().st_ino for file in scene.iterdir() if file.is_file()}

    before = identities()
    status, _, err = _cli.run(line.split())
    assert status == 2 and "named like code or data" in err and identities() == before


def test_reduce_replaces_its_own_inputs(scene):
    arguments = ["reduce", "frozen.onnx", "small.onnx", "--input", "x:3,8"]
    assert [_cli.run(arguments)[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("inspec a.onnx", "did you mean `inspect`?"),
        ("--verison", "did you mean `--version`?"),
        ("convert a.onnx b.onnx --opst 13", "did you mean `--opset`?"),
        ("check a.onnx --traget=mnn", "did you mean `--target`?"),
        ("check a.onnx --zzzzzzzz", "help: see `onnxport check --help`"),
        ("check a.onnx json", "help: see `onnxport check --help`"),
    ],
)
def test_a_mistyped_word_gets_a_guess(line, advice):
    status, _, err = _cli.run(line.split())
    assert status == 2 and advice in err


def test_a_name_cannot_turn_the_line_around(path):
    model = parsed(FROZEN)
    model.graph.node[1].name = "é\u202e\u2066—"
    assert "`é\\u202e\\u2066—`" in _cli.run(["check", str(saved(model, path))])[1]
