"""`onnxport explain`, and the examples in `--help`."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from expecttest import assert_expected_inline

from onnxport import _cli
from scenes import commands, explanations

ROOT = Path(__file__).parents[2]


def test_a_code_is_explained():
    status, out, _ = _cli.run(["explain", "Wrong-Type"])
    assert status == 0
    assert_expected_inline(
        out,
        """\
wrong-type

An operator is given an element type that it does not take, or two types where
it needs one. ONNX never converts by itself.

For example:

    (float[3] x, int64[3] n) => (float[3] y) { y = Add(x, n) }

What to do: Put a `Cast` before the node.
""",
    )


def test_every_text_has_a_cause_an_example_and_advice():
    for entry in explanations().values():
        assert entry["cause"].startswith(entry["summary"]) and entry["summary"].endswith(".")
        assert entry["example"] and entry["advice"], entry


def test_the_list_has_every_code_once():
    listed = re.findall(r"^  ([a-z-]+) ", _cli.run(["explain"])[1], re.M)
    assert listed == list(explanations())


def test_a_word_that_is_like_no_code_gets_no_guess():
    status, _, err = _cli.run(["explain", "\x1b[2Jzzzzzzzzzz"])
    assert status == 2 and "lists the codes" in err and "\x1b" not in err


def test_the_page_of_codes_is_current():
    script = runpy.run_path(ROOT / "scripts/error_page.py")
    assert script["PAGE"].read_text() == script["page"](), "run scripts/error_page.py"


@pytest.mark.parametrize("command", ["", *commands()])
def test_help_has_examples_that_work(command, scene):
    examples = _cli.run([*command.split(), "--help"])[1].partition("Examples:")[2]
    lines = re.findall(rf"^  onnxport ({command}.*)", examples, re.M)
    assert lines
    for line in lines:
        status, _, err = _cli.run(shlex.split(line))
        assert status == 0, (line, err)
