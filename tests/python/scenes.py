"""The files and the circumstances that the examples of `explain` and `--help` speak of."""

import json
import queue
import re
import runpy
import shlex
import sys
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import torch

import onnxport
from files import floats, parsed, saved
from onnxport import _cli
from onnxport._runtime import OnnxRuntime
from onnxport._runtimes import openvino
from onnxport._substitutes import SUBSTITUTES
from saving import repacked, save_program, save_script

NET = """import torch


class Net(torch.nn.Linear):
    def forward(self, x):
        return torch.relu(x @ self.weight.T + self.bias)


def build():
    return Net(8, 4).eval()


def loud():
    model = build()
    model.weight.data *= 1e6
    return model
"""
MODEL = "g (float[B,8] x) => (float[B,8] y) { hidden = Relu(x) y = Neg(hidden) }"
FROZEN = """g (float[B,8] x) => (float[B,8] y) <int64[2] sizes = {1, 8}> {
    hidden = Relu(x) fixed = Reshape(hidden, sizes) y = Neg(fixed) }"""
ODD = "g (float[N] x) => (float[A,B] y) <int64[2] sizes = {-1, 997}> { y = Reshape(x, sizes) }"
SCALED = MODEL.replace("Relu(x)", "MatMul(x, w)")
CHAOTIC = """g (float[B,32] x) => (float[B,32] y) {
    a = MatMul(x, w) b = MatMul(a, w) h = MatMul(b, w) angle = Mul(h, k) y = Sin(angle) }"""
PROFILES = {
    "misspelt": {"limit": []},
    "no-relu": {"operators": {"remove": ["Relu"]}},
    "leaky": {"limits": [{"operators": ["Relu"], "reason": "it leaks", "silent": True}]},
    "fixed": {"fixed_sizes": True},
}


def nested(depth):
    model = parsed("g (bool c) => (bool y) { y = Identity(c) }")
    graph = model.graph
    for _ in range(depth):
        branch = graph.node.add(op_type="If", input=["c"]).attribute.add(name="then_branch")
        branch.type, graph = branch.GRAPH, branch.g
    graph.name = "innermost"
    return model


def write_onnx_files(folder):
    models = {
        "model": parsed(MODEL, opset=13, ir_version=7),
        "simplified": parsed(MODEL),
        "changed": parsed(MODEL.replace("Relu", "Abs")),
        "foreign": parsed(MODEL.replace("Relu", "mine.Thing")),
        "frozen": parsed(FROZEN),
        "bfloat16": parsed(FROZEN.replace("float", "bfloat16")),
        "odd": parsed(ODD),
        "large": parsed(SCALED, w=1e6 * np.eye(8, dtype="f")),
        "chaotic": parsed(CHAOTIC, w=floats(32, 32) / 6, k=np.array(2000, "f")),
        "nested": nested(70),
        "training": parsed(MODEL),
        "nameless": parsed(MODEL),
    }
    models["training"].training_info.add()
    models["nameless"].graph.name = ""
    for name, model in models.items():
        saved(model, folder / f"{name}.onnx")
    weighted = parsed(SCALED, w=np.eye(8, dtype="f"))
    external = {"save_as_external_data": True, "location": "alone.onnx.data", "size_threshold": 0}
    onnx.save(weighted, folder / "alone.onnx", **external)
    (folder / "alone.onnx.data").unlink()
    (folder / "page.onnx").write_text("<!DOCTYPE html>\n<html></html>\n")
    with saved(parsed(MODEL), folder / "huge.onnx").open("ab") as huge:
        huge.truncate(3 * 10**9)  # a hole, which takes no room
    for name, profile in PROFILES.items():
        (folder / f"{name}.json").write_text(json.dumps(profile))
    np.savez(folder / "inputs.npz", x=np.ones((3, 8), "f"))


def write_torch_files(folder):
    (folder / "net.py").write_text(NET)
    model = runpy.run_path(folder / "net.py")["build"]()
    torch.save(model.state_dict(), folder / "weights.pt")
    torch.save({"scale": torch.ones(1)}, folder / "other.pt")
    save_script(folder / "scripted.pt", model, torch.ones(2, 8))
    batch = ({0: torch.export.Dim("B")},)
    program = save_program(folder / "model.pt2", model, torch.ones(2, 8), dynamic=batch)
    (folder / "cut.pt2").write_bytes(program.read_bytes()[:1000])
    for name, old, new in [
        ("future", b'"major": 8', b'"major": 99'),
        ("pickled", b'"use_pickle": false', b'"use_pickle": true'),
        ("guarded", b'"guards_code": [', b'"guards_code": ["is_fine(x.size())"'),
    ]:
        repacked(program, folder / f"{name}.pt2", lambda _, x, o=old, n=new: x.replace(o, n))


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x * torch.sigmoid(x)


def module_with(forward, **names):
    """The module that has this `forward`, which lies in example.py."""
    source = "class Example(torch.nn.Module):\n" + textwrap.indent(forward, "    ")
    return run_python(source, **names)["Example"]().eval()


def run_python(source, **names):
    Path("example.py").write_text(source + "\n")
    names |= {"onnxport": onnxport, "torch": torch, "__name__": "example"}
    exec(compile(source, str(Path("example.py").resolve()), "exec"), names)
    return names


def commands():
    return re.findall(r"^  (\w+)  ", _cli.run(["--help"])[1].partition("Subcommands:")[2], re.M)


def explanations():
    return {
        entry["code"]: entry for entry in json.loads(_cli.run(["explain", "--json"])[1])["codes"]
    }


def failure_of(code, example, monkeypatch):
    """What the user sees on following an example of `onnxport explain`, in the current folder."""
    if code in CIRCUMSTANCES:
        CIRCUMSTANCES[code](monkeypatch)
    if example.startswith("$ onnxport "):
        _, out, err = _cli.run(shlex.split(example, comments=True)[2:])
        return err or out
    if example.startswith(("(", "<")):
        model = parsed("g " + example) if example[0] == "(" else onnx.parser.parse_model(example)
        return _cli.run(["check", str(saved(model, Path("example.onnx")))])[1]
    with pytest.raises(onnxport.Error) as raised, mock.patch.dict(SUBSTITUTES):
        if example.startswith("def forward"):
            model = module_with(example, queue=queue)
        else:
            model = module_with("def forward(self, x):\n    return Gate.apply(x)", Gate=Gate)
            run_python(example, model=model, x=torch.ones(2, 12, 8), Gate=Gate)
        onnxport.export(model, torch.ones(2, 12, 8), "out.onnx", shapes={"x": "B,T,8"})
    return str(raised.value)


def hide(module):
    return lambda monkeypatch: monkeypatch.setitem(sys.modules, module, None)


def press_ctrl_c(*_):
    raise KeyboardInterrupt


class FaultyRuntime(OnnxRuntime):
    def name(self):
        return "openvino 2026.5.1"

    def load(self, file):
        model = onnx.load(file)
        for node in model.graph.node:
            node.op_type = node.op_type.replace("Relu", "Abs")
        super().load(model.SerializeToString())

    load_as_written = load


# What must be so for the example of a code to fail.
CIRCUMSTANCES = {
    "interrupted": lambda monkeypatch: monkeypatch.setattr(torch, "relu", press_ctrl_c),
    "no-runtime": hide("onnxruntime"),
    "no-torch": hide("torch"),
    "no-torchscript": hide("torch.jit._recursive"),
    "target-fault": lambda monkeypatch: monkeypatch.setattr(openvino, "adapter", FaultyRuntime),
    "old-torch": lambda monkeypatch: monkeypatch.setattr(torch, "__version__", "1.13.1"),
}
