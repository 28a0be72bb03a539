"""`torch.cond` and `torch.while_loop` in an eager model, and TorchScript's If and Loop."""

import onnx
import pytest
import torch
from torch import cond, while_loop

import onnxport
from saving import save_script
from support import Call, assert_agrees, assert_refused, count_operators, export_sequence


def on_values(x):
    return torch.cond(x.sum() > 0, torch.sin, lambda x: x[:, :1].cos(), (x,))


def on_sizes(x):
    return cond(x.shape[1] > 5, lambda x: {"y": x.cumsum(1)}, lambda x: {"y": x.tanh()}, [x])["y"]


def halving(x):
    return torch.while_loop(lambda x: x.abs().max() > 2, lambda x: x / 2, (x,))


def counting(x):
    def body(i, state):
        return i + 1, {"sum": state["sum"].tanh() + x.select(1, i)}

    count, state = while_loop(lambda i, _: i < x.shape[1] - 1, body, (0, {"sum": x[:, -1] * 2}))
    return state["sum"] + count


def nested(x):
    def body(step, x):
        return step + 1, torch.cond(x.mean() > 0, lambda x: halving(x - 1), torch.cos, (x,))

    return torch.while_loop(lambda step, _: step < 3, body, (torch.tensor(0), x))


def written_after(x):
    (y,) = torch.while_loop(lambda x: x.sum() < 0, lambda x: (x + 1,), (x,))
    return y.add_(1), x


INPUTS = [(1, 1, 0.1), (2, 4, -9.0), (3, 30, 9.0)]


def assert_agrees_everywhere(path, model):
    for batch, length, scale in INPUTS:
        assert_agrees(path, model, torch.rand(batch, length, 8) * scale)


@pytest.mark.parametrize(
    ("function", "node"),
    [(on_values, "If"), (on_sizes, "If"), (halving, "Loop"), (counting, "Loop"), (nested, "Loop")],
)
def test_both_become_nodes(function, node, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    assert count_operators(path)[node] > 0
    assert_agrees_everywhere(path, model)


def test_a_loop_with_no_pass_gives_a_copy(tmp_path):
    model, path, _ = export_sequence(written_after, tmp_path)
    assert_agrees(path, model, torch.rand(1, 3, 8))


def test_each_cond_is_one_if(tmp_path):
    def chain(x):
        for channel in range(8):
            x = torch.cond(x[0, 0, channel] > 0, torch.sin, torch.cos, (x,))
        return x

    _, path, _ = export_sequence(chain, tmp_path)
    assert [node.op_type for node in onnx.load(path).graph.node].count("If") == 8


def test_the_module_of_an_exported_program_is_followed(path):
    x = torch.randn(2, 3, 8)
    module = torch.export.export(Call(nested), (x,)).module()
    onnxport.export(module, x, path, verify=False)
    for scale in (-9, 9):
        assert_agrees(path, Call(nested), torch.rand(2, 3, 8) * scale)


def test_a_refusal_names_the_users_line_and_leaves_pytorch_as_it_was(tmp_path):
    before = torch.cond.__code__, torch.while_loop.__code__
    ranks = lambda x: torch.cond(x.sum() > 0, torch.sin, torch.sum, (x,))  # noqa: E731
    assert "torch.cond" in str(assert_refused("unjoinable-branch", ranks, tmp_path))
    assert before == (torch.cond.__code__, torch.while_loop.__code__)


class Scripted(torch.nn.Module):
    def forward(self, x):
        rows: list[torch.Tensor] = []
        for t in range(x.size(1)):
            if t % 3 == 1:
                continue
            rows.append(x[:, t] if x.size(0) > 1 else x[:, t].exp())
            if bool(x[:, t].sum() < -20):
                break
        halves = [part.flip(1) for part in torch.stack(rows, 1).split(2, 1)]
        y, count = torch.cat(halves, 1), 0
        for row in x.unbind(0):
            y = y + row.mean() / 8
        while float(y.abs().max()) > 2:
            y, count = y / 2, count + 1
        if count > 2:
            return y[:, :1]
        return y + count


def test_a_script_keeps_its_jumps_and_lists(tmp_path, path):
    onnxport.convert(save_script(tmp_path / "m.pt", Scripted()), path, {"x": "B,T,8"})
    assert count_operators(path)["Loop"] == 4
    assert_agrees_everywhere(path, Scripted())
