"""docs/json.md describes exactly what `--json` prints."""

import json
import re
import shlex
from pathlib import Path

import pytest

from onnxport import _cli
from scenes import commands

PAGE = (Path(__file__).parents[2] / "docs/json.md").read_text()
PLAIN = {"boolean": (bool,), "integer": (int,), "number": (int, float), "string": (str,)}

FLOW = """import torch


class Flow(torch.nn.Module):
    def forward(self, x):
        assert x.isfinite().all()
        if x.shape[0] > 2:
            assert x.shape[1] > 1
            x = x.cos()
        for t in range(x.shape[1]):
            x = x + x[:, t, None].sin()
        return x, x.log()[:1, :1] / 0 * 0


def broken():
    raise ValueError
"""

# Between them, these give every field a value that is neither null nor empty.
RUNS = [
    ("Report", "export flow.py:Flow out.onnx --input x:B,T --range B=1:4 --range T=1:20"),
    ("Report", "export net.py:build out.onnx --input x:B,8 --target no-relu.json"),
    ("Report", "convert large.onnx out.onnx --precision fp16"),
    ("Report", "convert chaotic.onnx out.onnx --save-as-external-data"),
    ("Report", "export net.py:loud out.onnx --input x:B,8 --precision fp16"),
    ("Inspection", "inspect out.onnx"),
    ("Report", "convert foreign.onnx out.onnx"),
    ("Report", "convert model.onnx out.onnx --target tensorrt-8.6"),
    ("Report", "verify frozen.onnx model.onnx"),
    ("Check", "check frozen.onnx --target leaky.json"),
    ("Check", "check foreign.onnx"),
    ("Inspection", "inspect frozen.onnx --size B=1"),
    ("Inspection", "inspect foreign.onnx"),
    ("Inspection", "inspect odd.onnx"),
    ("Comparison", "inspect model.onnx changed.onnx"),
    ("Comparison", "inspect model.onnx foreign.onnx --html page.html"),
    ("Reduction", "reduce bfloat16.onnx small.onnx --range B=3:3"),
    ("Targets", "targets"),
    ("Explanations", "explain usage"),
    ("Failure", "export flow.py:broken out.onnx"),
    ("Failure", "check page.onnx"),
    ("Failure", "check --no-such-option"),
]


def read_forms():
    forms = {}
    for name, text in re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S):
        base = re.search(r"has the fields of a \[(\w+)\]", text)
        fields = dict(re.findall(r"^\| `(\w+)` \| `(\S+)` \|", text, re.M))
        forms[name] = (forms[base[1]] if base else {}) | fields
    return forms


FORMS = read_forms()


def hold(value, kind, place, seen):
    """Fails unless `value` is of the documented type. Adds the fields with a value to `seen`."""
    if kind.endswith("?"):
        if value is not None:
            hold(value, kind[:-1], place, seen)
    elif kind[0] in "[{":
        assert type(value) is (list if kind[0] == "[" else dict), place
        for item in value if kind[0] == "[" else value.values():
            hold(item, kind[1:-1], place, seen)
    elif kind in FORMS:
        assert type(value) is dict and set(value) == set(FORMS[kind]), place
        for field, item in value.items():
            hold(item, FORMS[kind][field], f"{kind}.{field}", seen)
    else:
        assert any(type(value) in PLAIN[each] for each in kind.split("/")), (place, value)
    if value not in (None, [], {}):
        seen.add(place)


def test_the_output_has_the_documented_forms(scene):
    (scene / "flow.py").write_text(FLOW)
    seen = set()
    for form, line in RUNS:
        status, out, _ = _cli.run([*shlex.split(line), "--json"])
        value = json.loads(out)
        assert value["ok"] == (status == 0)
        assert form in ("Failure", "Check") or status == 0, value
        hold(value, form, line, seen)
    documented = {f"{form}.{field}" for form, fields in FORMS.items() for field in fields}
    assert documented - seen <= {"Problem.location"}  # those of `check` are nodes, not lines


@pytest.mark.parametrize("command", commands())
def test_each_command_is_on_the_page_and_was_run(command):
    [row] = [
        line for line in PAGE.splitlines() if re.match(rf"\| [^|]*`{command}`[^|]*\| \[", line)
    ]
    run = {form for form, line in RUNS if line.startswith(command)} - {"Failure"}
    assert run == set(re.findall(r"\[(\w+)\]", row))


@pytest.mark.parametrize(
    "change", [{"line": "3"}, {"line": True}, {"text": None}, {"column": 1}], ids=str
)
def test_another_form_would_be_noticed(change):
    location = {"path": "net.py", "line": 3, "module": "", "text": ""}
    hold(location, "Location", "", set())
    with pytest.raises(AssertionError):
        hold(location | change, "Location", "", set())
