"""Files from `torch.export.save`, held against the models that they were made from."""

import collections
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import onnxport
from onnxport import _cli
from saving import refusal, save_program
from support import Call, assert_agrees, run

SEQUENCE = {"x": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}}
Pair = collections.namedtuple("Pair", "low high")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


def ports(path):
    graph = onnx.load(path).graph
    return [port.name for port in graph.input], [port.name for port in graph.output]


def written_through_views(x):
    y = x * 2
    row = y[:, 0]
    y.transpose(1, 2)[:, 1:3].mul_(3)
    y.reshape(-1, 8)[:, 5] = 7
    y.to(torch.float32).chunk(2, -1)[1].add_(1)
    y.to(torch.float64).zero_()
    return y, row + 1


def reshaped_in_place(x):
    y = x + 1
    view = y[..., :2]
    y.unsqueeze_(0).mul_(2)
    return y, view


def size_arithmetic(x):
    n = x.shape[1]
    padded = F.pad(x, (0, 0, 0, -n % 4))
    return (
        padded * (n / 3) + torch.sym_max(n, 7) - n**2 // 5,
        torch.arange(n) * n**0.5,
        torch.tensor([n, 2]),
    )


def without_gradients(x):
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        values, places = x.max(1)
    return values.clamp(max=float("inf")) + torch.tensor([1.0] * 8), places


def on_a_size(x):
    return torch.cond(x.shape[1] > 6, lambda x: x.sin(), lambda x: x.cos(), (x,))


def on_values(x):
    def inner(x):
        return torch.cond(x[0, 0, 0] > 0, lambda x: x + 1, lambda x: x * 3, (x,))

    return torch.cond(x.sum() > 0, inner, lambda x: -x, (x,))


def halving(x):
    def step(n, y):
        return n + 1, y / 2 + x.tanh() / 8

    return torch.while_loop(
        lambda n, y: y.abs().sum() > 5 * x.numel() / 8, step, (torch.tensor(0), x * 1)
    )


def selecting(x):
    count = (x[0, :, 0] > 0).sum().item()
    torch._check(count <= x.shape[1])
    return (x > 1).nonzero(), x[x > 0] * x.max().item(), x.new_ones(count)


PROGRAMS = {
    "cond on values": on_values,
    "while_loop": halving,
    "unbacked sizes": selecting,
    "views": written_through_views,
    "view in place": reshaped_in_place,
    "sizes": size_arithmetic,
    "wrappers": without_gradients,
    "defaults": lambda x: F.gelu(F.avg_pool1d(x, 2)).softmax(-1).std(-1),
    "complex": lambda x: torch.fft.irfft(torch.fft.rfft(x) * 2j),
    "cond on a size": on_a_size,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_at_unseen_sizes(name, tmp_path, path):
    model = Call(PROGRAMS[name])
    saved = save_program(tmp_path / "m.pt2", model, torch.randn(3, 9, 8), dynamic=SEQUENCE)
    assert onnxport.convert(saved, path).verification
    for shape in [(1, 2, 8), (4, 23, 8), (2, 5, 8)]:
        for scale in (0.1, -1, 9):
            assert_agrees(path, model, torch.randn(shape) * scale)


class Nested(torch.nn.Module):
    def forward(self, pair, extra, scale):
        return {"sum": pair.low + extra["a"][0] * scale, "more": [pair.high, None, 3]}


def test_inputs_and_outputs_are_named_as_in_an_export(tmp_path, path):
    x, y, z = torch.randn(3, 4)
    keywords = {"extra": {"a": [z]}, "scale": 2}
    report = onnxport.convert(
        save_program(tmp_path / "m.pt2", Nested(), Pair(x, y), kwargs=keywords), path
    )
    assert ports(path) == (["pair.low", "pair.high", "extra.a.0"], ["sum", "more.0"])
    assert "fixed in the file: scale" in str(report)
    assert_agrees(path, Nested(), Pair(y, z), extra={"a": [x]}, scale=2)


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(2, 4))
        self.register_buffer("fixed", torch.arange(8.0).reshape(4, 2).t())

    def forward(self, x):
        with torch.no_grad():
            self.total[1].add_(x.sum(0))
        return x + self.total[1] * self.fixed[1]


@pytest.mark.parametrize("decompose", [False, True])
def test_a_changed_buffer_is_state(decompose, tmp_path, path):
    saved = save_program(tmp_path / "m.pt2", Counter(), torch.randn(3, 4), decompose=decompose)
    onnxport.convert(saved, path)
    assert ports(path) == (["x", "state.total"], ["output", "state.total.next"])
    model, state = Counter(), torch.ones(2, 4)
    for x in torch.randn(3, 3, 4):
        y, state = map(torch.from_numpy, run(path, x, state))
        torch.testing.assert_close((y, state), (model(x), model.total))


@pytest.fixture(scope="module")
def image_program(tmp_path_factory):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 2, 2), torch.nn.BatchNorm2d(4))
    dynamic = ({0: Dim("batch", max=8), 2: 2 * Dim("half", min=4, max=40)},)
    file = tmp_path_factory.mktemp("saved") / "m.pt2"
    return model, save_program(file, model, torch.randn(2, 3, 12, 6), dynamic=dynamic)


def test_sizes_are_renamed_and_narrowed(image_program, path):
    model, saved = image_program
    options = "--input", "input:B,3,4*H,6", "--range", "H=5:9", "--range", "B=1:4"
    status, out, _ = _cli.run(["convert", str(saved), str(path), *options])
    assert status == 0 and "float32[B, 4, 2*H, 3]" in out and "B in 1..4, H in 5..9" in out
    assert_agrees(path, model, torch.randn(3, 3, 28, 6))


@pytest.mark.parametrize("shape", [(9, 3, 8, 6), (1, 3, 6, 6), (1, 3, 82, 6), (1, 3, 11, 6)])
def test_the_file_checks_the_saved_ranges(shape, image_program, path):
    onnxport.convert(image_program[1], path, {"input": "B,3,H,6"}, verify=False)
    run(path, torch.randn(8, 3, 80, 6))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(shape))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"shapes": {"input": "B,3,H,W"}}, "outside-program"),
        ({"shapes": {"input": "B,3,H"}}, "outside-program"),
        ({"shapes": {"input": "9,3,8,6"}}, "outside-program"),
        ({"shapes": {"input": "B,3,8,6"}, "ranges": {"B": (1, 9)}}, "outside-program"),
        ({"shapes": {"x": "B,3,8,6"}}, "unknown-input"),
        ({"ranges": {"N": (1, 2)}}, "unknown-size"),
        ({"rename": {"input": "x"}}, "usage"),
        ({"examples": [{"input": np.zeros((2, 3, 7, 6), "f")}]}, "shape-mismatch"),
    ],
)
def test_asking_for_more_than_was_saved(options, code, image_program, path):
    assert refusal(image_program[1], path, **options).code == code


def guarded(x):
    return x + 1 if x.shape[0] * x.shape[1] % 3 == 0 else x - 1


def test_the_file_checks_the_branch_that_pytorch_took(tmp_path, path):
    saved = save_program(tmp_path / "m.pt2", Call(guarded), torch.randn(3, 5), dynamic=SEQUENCE)
    onnxport.convert(saved, path)
    assert_agrees(path, Call(guarded), torch.randn(2, 6))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(2, 5))


def asserting(x):
    count = x.sum().item()
    torch._check(count >= 3)
    return x * 2


def test_the_file_checks_assertions_on_values(tmp_path, path):
    onnxport.convert(save_program(tmp_path / "m.pt2", Call(asserting), torch.tensor([2, 5])), path)
    assert_agrees(path, Call(asserting), torch.tensor([2, 1]))
    with pytest.raises(Exception, match="the model fails on these inputs"):
        run(path, torch.tensor([1, 1]))


def test_every_missing_operator_is_listed_with_its_line(tmp_path, path):
    model = Call(lambda x: torch.linalg.eigvals(x).real + torch.poisson(x))
    with pytest.raises(onnxport.Error) as caught:
        onnxport.convert(save_program(tmp_path / "m.pt2", model, torch.rand(3, 3)), path)
    first, second = caught.value.diagnostics
    assert "linalg_eigvals" in first.message and "poisson" in second.message
    assert second.location.text == "return self.function(x)"


def test_a_program_in_training_mode_is_refused(tmp_path, path):
    program = torch.export.export(torch.nn.BatchNorm1d(3), (torch.randn(4, 3),))
    torch.export.save(program, tmp_path / "m.pt2")
    assert "eval()" in refusal(tmp_path / "m.pt2", path).help


def test_the_table_of_schemas_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/aten_schemas.py"))
    header, *listed = script["TABLE"].read_text().splitlines()
    rows = script["rows"]()
    if header != script["header"]():  # another PyTorch may know other operators
        listed = [row for row in listed if row.split('"')[1] in rows]
        rows = {row: rows[row.split('"')[1]] for row in listed}
    assert listed == list(rows.values()), "run `make schemas`"
