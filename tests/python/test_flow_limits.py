"""What control flow cannot be captured, and what the user sees of the rewriting."""

import linecache
import runpy
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch

import onnxport
from support import assert_agrees, assert_refused, export_sequence, run

SOURCE = """
def summed(x):
    total = x[:, 0]
    for t in range(1, x.shape[1]):
        total = total + x[:, t]
    return total
"""


def defined(source, name):
    names = {}
    exec(compile(source, name, "exec"), names)
    return names["summed"]


@pytest.fixture
def cell(monkeypatch):
    """Defines a function as a notebook does: its source is only in `linecache`."""

    def define(source):
        name = "<ipython-input-7-0123456789ab>"
        monkeypatch.setitem(linecache.cache, name, (0, None, source.splitlines(True), name))
        return defined(source, name)

    return define


def test_a_loop_with_no_source_is_refused_with_the_way_out(tmp_path):
    diagnostic = assert_refused("frozen-size", defined(SOURCE, "<string>"), tmp_path)
    assert diagnostic.location.line == 4
    assert "define `summed` in a file or a notebook cell" in diagnostic.help


def test_a_loop_in_a_notebook_is_captured(cell, tmp_path):
    function = cell(SOURCE)
    code = function.__code__
    model, path, report = export_sequence(function, tmp_path)
    assert report.loops[0].location.text == "for t in range(1, x.shape[1]):"
    assert report.loops[0].passes == "T - 1"
    assert function.__code__ is code
    assert_agrees(path, model, torch.randn(1, 31, 8))


def test_a_refusal_in_a_notebook_shows_the_cells_line(cell, tmp_path):
    function = cell(SOURCE.replace("x[:, t]", "len(str(t))"))
    code = function.__code__
    where = assert_refused("value-dependent", function, tmp_path).location
    assert (where.path, where.line) == (code.co_filename, 5)
    assert where.text == "total = total + len(str(t))"
    assert function.__code__ is code


def test_an_exception_in_a_rewritten_function_has_the_users_line(tmp_path):
    def function(x):
        for t in range(x.shape[1]):
            x = x + t
        return x.no_such_method()

    with pytest.raises(onnxport.Error) as failure:
        export_sequence(function, tmp_path)
    where = failure.value.diagnostics[0].location
    assert (where.path, where.line) == (__file__, function.__code__.co_firstlineno + 3)


def test_a_caught_error_that_depends_on_values_is_refused(tmp_path):
    def caught(x):
        square = x[0].T @ x[0] + torch.eye(8) * x[0, 0, 0].abs()
        try:
            return torch.linalg.cholesky(square)
        except RuntimeError:
            return square

    def tested(x):
        square = torch.eye(8) * x[0, 0, 0]
        factor, info = torch.linalg.cholesky_ex(square)
        return square if info else factor

    assert_refused("caught-exception", caught, tmp_path)
    model, path, _ = export_sequence(tested, tmp_path)
    for first in (4.0, -1.0):
        assert_agrees(path, model, torch.full((1, 2, 8), first))


def pieces(x):
    for start in range(0, x.shape[1], 2):
        yield x[:, start : start + 2]


def test_a_mock_in_the_place_of_a_missing_package_is_not_searched_without_end(tmp_path):
    logger = MagicMock()
    model, path, _ = export_sequence(lambda x: x.sin() if logger else x, tmp_path)
    assert_agrees(path, model, torch.randn(1, 5, 8))


def test_a_loop_in_a_generator_is_refused_with_the_way_out(tmp_path):
    diagnostic = assert_refused("frozen-size", lambda x: torch.cat([*pieces(x)], 1), tmp_path)
    assert "make `pieces` return a list" in diagnostic.help


def shortened(x):
    return x if x.shape[1] == 1 else shortened(x[:, 1:]) + 1


def shrunk(x):
    if x.abs().max() < 1:
        return x
    return shrunk(x / 2)


@pytest.mark.parametrize("function", [shortened, shrunk])
def test_recursion_to_a_depth_that_varies_is_refused(function, tmp_path):
    diagnostic = assert_refused("recursion", function, tmp_path)
    assert diagnostic.location.path == __file__
    assert "`while` loop" in diagnostic.help


def halved(x):
    return x if x.shape[1] == 1 else halved(x[:, ::2]) + 1


def test_recursion_that_the_ranges_keep_shallow_is_captured(tmp_path):
    model, path, _ = export_sequence(halved, tmp_path)
    for length in (1, 2, 7, 64):
        assert_agrees(path, model, torch.randn(1, length, 8))


def test_a_side_that_the_example_does_not_take_touches_no_file(tmp_path):
    kept = tmp_path / "kept.txt"
    kept.write_text("mine")
    (tmp_path / "out").mkdir()

    def overwrites(x):
        if x.max() > 100:
            kept.write_text("overflow")
        return x

    def deletes(x):
        for _ in range(x.shape[1] - 12):
            kept.unlink()
        return x

    for function in (overwrites, deletes):
        assert assert_refused("side-effect", function, tmp_path / "out").location.path == __file__
    assert kept.read_text() == "mine"


def test_the_tracker_example_is_right_at_other_lengths(tmp_path):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "tracker.py")
    model, path = example["Tracker"]().eval(), tmp_path / "tracker.onnx"
    assert len(example["export"](model, path).loops) == 1
    for frames, points in [(3, 1), (8, 2), (13, 9), (50, 4)]:
        assert_agrees(path, model, *example["inputs"](frames, points))


def same_after_a_branch(x):
    y = x
    if x.sum() > 0:
        y = x * 2
    return y + 1 if y is x else y - 1


def same_in_a_list(x):
    rows, total = x.unbind(1), x[:, 0]
    for row in rows:
        if row is not rows[-1]:
            total = total + row
    return total


@pytest.mark.parametrize("function", [same_after_a_branch, same_in_a_list])
def test_an_identity_that_the_way_decides_is_refused(function, tmp_path):
    assert " is " in assert_refused("uncertain-alias", function, tmp_path).location.text


def factorial(x):
    product = 1
    for k in range(1, x.shape[1] + 1):
        product *= k
    return x / product


def powers(x):
    return sum(x[:, t] / 3**t for t in range(x.shape[1]))


@pytest.mark.parametrize("function", [factorial, powers])
def test_an_integer_that_outgrows_64_bits_fails_in_the_file(function, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    assert_agrees(path, model, torch.randn(1, 20, 8))
    with pytest.raises(Exception, match="the model fails on these inputs"):
        run(path, torch.randn(1, 45, 8))


def test_saving_on_a_side_not_taken_leaves_the_file_alone(tmp_path):
    kept = tmp_path / "best.pt"
    kept.write_text("mine")
    (tmp_path / "out").mkdir()

    def function(x):
        if x.sum() > 1e6:
            torch.save(torch.ones(2), kept)
        return x

    assert_refused("side-effect", function, tmp_path / "out")
    assert kept.read_text() == "mine"
