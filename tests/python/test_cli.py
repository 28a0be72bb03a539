"""`onnxport export`, mostly inside this process, which saves importing torch each time."""

import json
import os
import signal
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import onnxport
from onnxport import _cli
from support import assert_agrees

FACTORIES = """
import time

import torch
from torch import nn

print("loading")


def conv():
    return nn.Conv2d(3, 4, 3)


def embedding():
    return nn.Embedding(10, 4)


def with_example():
    return nn.Linear(3, 4), (torch.randn(2, 3),)


class Broken(nn.Module):
    def forward(self, x):
        raise ValueError("out of cheese")


class Slow(nn.Module):
    def forward(self, x):
        print("running", flush=True)
        time.sleep(60)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "nets.py").write_text(FACTORIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("nets", None)


def export(factory, *options):
    return _cli.run(["export", factory, "m.onnx", *options])


def exported(factory, *options):
    status, out, err = export(factory, *options, "--json")
    assert (status, err) == (0, "")
    return json.loads(out)


def start(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "onnxport", *arguments], **pipes)


def test_only_the_report_goes_to_stdout():
    with start(
        "export", "nets:conv", "m.onnx", "--input", "input:B,3,8*H,W", "--range", "W=3:64", "--json"
    ) as process:
        out, err = process.communicate()
    assert (process.returncode, err) == (0, "loading\n")
    assert json.loads(out)["outputs"][0]["shape"] == ["B", 4, "8*H - 2", "W - 2"]


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_leaves_nothing_behind():
    with start("export", "nets:Slow", "m.onnx", "--input", "x:N") as process:
        assert "running\n" in iter(process.stderr.readline, "")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, out, err) == (130, "", "error[interrupted]: stopped by Ctrl-C\n")
    assert set(os.listdir()) <= {"nets.py", "__pycache__"}


def test_help_and_version():
    assert _cli.run(["--version"]) == (0, f"onnxport {onnxport.__version__}\n", "")
    assert "--input" in _cli.run(["export", "--help"])[1]
    assert _cli.run([])[0] == 2


@pytest.mark.parametrize(
    "option", ["input:1x3x8x8", "input=[1, 3, 8, 8]", " input : 1,3,8,8 : float32", "1x3x8x8"]
)
def test_inputs_as_people_type_them(option):
    assert exported("nets.py:conv", "--input", option)["inputs"][0]["shape"] == [1, 3, 8, 8]


def test_types_sizes_and_no_verification():
    report = exported("nets:embedding", "--input", "input:B,S:int64", "--size", "S=7")
    assert report["verification"]["trials"][0]["sizes"] == {"B": 2, "S": 7}
    assert (
        "the file was not run"
        in export("nets:with_example", "--input", "input:B,3", "--no-verify")[1]
    )


@pytest.mark.parametrize(
    ("file", "save"),
    [
        ("weights.pt", torch.save),
        ("weights.safetensors", safetensors.torch.save_file),
        ("checkpoint.pth", lambda weights, file: torch.save({"epoch": 3, "model": weights}, file)),
    ],
)
def test_weights(file, save):
    model = torch.nn.Linear(3, 4)
    save(model.state_dict(), file)
    exported("nets:with_example", "--weights", file)
    assert_agrees("m.onnx", model, torch.randn(2, 3))
    assert "size mismatch" in export("nets:conv", "--weights", file, "--input", "input:1,3,8,8")[2]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("nets", 2, "does not name a factory"),
        ("absent:conv", 2, "No module named 'absent'"),
        ("nets:absent", 2, "has no attribute 'absent'"),
        ("nets:conv", 2, "no `--input`"),
        ("nets:conv --input x:1,3,8,8", 2, "the parameters of `forward` are input"),
        ("nets:conv --input input:1,3,8,8:real", 2, "no element type `real`"),
        ("nets:conv --input input:B,3,8,8 --range B=8:1", 2, "is empty"),
        ("nets:conv --input input:B,3,8,8 --range B", 2, "needs a name and a value"),
        ("nets:conv --frobnicate", 2, "--frobnicate"),
        ("nets:with_example --weights absent.pt", 2, "cannot load the weights"),
        ("nets:Broken --input x:N", 1, "out of cheese"),
    ],
)
def test_failures(arguments, status, message):
    outcome = export(*arguments.split(), "--json")
    assert outcome[0] == status
    assert message in outcome[2]
    assert json.loads(outcome[1])["ok"] is False
    assert not os.path.exists("m.onnx")
