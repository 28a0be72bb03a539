"""In-place writes reach exactly the tensors that they reach in PyTorch, at every size."""

import pytest
import torch

import onnxport
import write_programs
from support import Call, assert_agrees, assert_refused, export_sequence


@pytest.mark.parametrize("seed", range(25))
def test_random_programs(seed, tmp_path):
    write_programs.check(seed, tmp_path)


def write_to_view_or_copy(x):
    y = x + 1
    y.transpose(0, 1).reshape(-1, 8).mul_(2)
    return y


def write_behind_view_or_copy(x):
    y = x + 1
    head = y[:, :5].contiguous()
    y.neg_()
    return head


def complex_view_or_copy(x):
    z = torch.complex(x, x + 1)
    z.transpose(0, 1).reshape(-1, 8).mul_(1j)
    return z.real


def view_read_in_a_branch(x):
    y = x + 1
    head = y[:, :4]
    y.mul_(2)
    if x.shape[1] > 4:
        return head.sin()
    return head.cos()


def through_an_expanded_view(x):
    row = x[0] * 1
    repeated = row.expand(3, *row.shape)
    repeated[0, 0].add_(1)
    repeated[..., 2] = 7
    repeated.reshape(3, -1)[1, -1].neg_()
    return row, repeated


def masked_increment(x):
    y = x.clone()
    y[y > 0] += 1
    y[:, 0][x[:, 0, 0] < 0] *= 2
    y[0, 0, 0][y.sum() > 0] -= 3
    return y


def into_slices(x):
    y = torch.empty(2, *x.shape)
    torch.sin(x, out=y[0])
    torch.matmul(x, torch.eye(8).flip(0), out=y[1])
    return y


def into_unallocated(x):
    values, places, joined = torch.empty(0), torch.empty(0, dtype=torch.long), torch.empty(0)
    best = torch.max(x, 1, out=(values, places))
    torch.cat([x, x], 1, out=joined).mul_(2)
    return values, best.indices, joined


def into_another_type(x):
    total, steps = torch.empty(len(x), dtype=torch.float64), torch.empty(x.shape[1])
    torch.sum(x > 0, (1, 2), out=total)
    torch.arange(x.shape[1], out=steps)
    return total, steps, torch.gt(x, 0, out=torch.empty_like(x))


def new_data(x):
    y = x + 1
    before = y.data
    y.data = x[:, :1] * 2
    return y + before


@pytest.mark.parametrize(
    "function",
    [
        write_to_view_or_copy,
        write_behind_view_or_copy,
        complex_view_or_copy,
        view_read_in_a_branch,
        through_an_expanded_view,
        masked_increment,
        into_slices,
        into_unallocated,
        into_another_type,
        new_data,
    ],
)
@pytest.mark.parametrize("example", [(2, 12), (1, 3)])
def test_writes_agree(function, example, tmp_path):
    model, path, _ = export_sequence(function, tmp_path, example)
    for batch, length in [(1, 1), (1, 9), (3, 1), (3, 5), (3, 33)]:
        assert_agrees(path, model, torch.randn(batch, length, 8))


def write_to_either(x):
    y = x + 1
    either = y if x.shape[1] > 4 else y * 2
    either.mul_(3)
    return y


@pytest.mark.filterwarnings("ignore:An output with one or more elements")
@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("uncertain-alias", write_to_either),
        ("uncertain-alias", lambda x: x.clone().unfold(2, 2, 1).add_(1)),
        ("uncertain-alias", lambda x: torch.broadcast_tensors(x, x[0] * 1)[1][0].add_(1)),
        ("resized-tensor", lambda x: torch.neg(x, out=torch.empty(3))),
    ],
)
def test_refusals(code, function, tmp_path):
    assert assert_refused(code, function, tmp_path).location.path == __file__


def test_a_write_to_an_input_is_followed_and_reported(path):
    example = torch.ones(2, 8)
    report = onnxport.export(Call(lambda x: x[:, :4].mul_(2).sum() + x), example, path)
    assert example.eq(1).all()
    assert report.notes == ["the model writes to inputs, and the file does not: x"]
