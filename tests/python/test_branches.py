"""Conditions on sizes keep both sides, or become requirements."""

import contextlib
import dataclasses

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

from support import assert_agrees, assert_refused, export_sequence, run

SEEN = {}


def plain_if(x):
    if x.shape[1] > 16:
        x = x.cos()
    return x + 1


def chain(x):
    if x.shape[1] < 3:
        y = x.sin()
    elif x.shape[1] < 20 and x.shape[0] > 1:
        y = x.cos()[:, 1:]
    else:
        y = x.flip(1)
    return y * 2


def early_return(x):
    if x.shape[1] % 2 == 0:
        return x[:, ::2]
    return x - 1


def flag_used_later(x):
    is_long = x.shape[1] > 16
    y = x * 3
    return y.tanh() if is_long is True else y


def numbers_differ(x):
    stride = 4 if x.shape[1] > 16 else 2
    return x[:, ::stride] * stride


def number_types_differ(x):
    scale = 1 if x.shape[1] > 16 else 0.5
    return (x > 0).long() * scale + 0.0


def bound_on_one_side(x):
    if x.shape[1] > 16:
        tail = x[:, 16:]
    y = x.sum(1)
    if x.shape[1] > 16:
        y = y * tail.sum(1)
    return y


def writes_in_place(x):
    y, table = x + 1, torch.zeros(8)
    if x.shape[1] > 16:
        y[:, 16] = 0
        table[2] = 5
    return y + table


def list_grows(x):
    parts = [x]
    if x.shape[1] > 16:
        parts.append(x[:, :3])
    return torch.cat(parts, 1)


@dataclasses.dataclass
class Box:
    tensor: torch.Tensor
    length: int


def object_changes(x):
    box = Box(x, 1)
    if x.shape[1] > 16:
        box.tensor, box.length = x.cos(), x.shape[1] - 3
    return box.tensor[:, : box.length]


def global_changes(x):
    SEEN["x"] = x
    if x.shape[1] > 16:
        SEEN["x"] = x.cos()
    return SEEN["x"] + 1


def nonlocal_changes(x):
    def step():
        nonlocal x
        if x.shape[1] > 16:
            x = x[:, 3:]

    step()
    return x * 2


def iterator_is_consumed(x):
    scales = iter([2, 3, 5])
    if x.shape[1] > 16:
        x = x * next(scales)
    return x * next(scales)


def loop_with_break(x):
    for limit in (4, 16, 40):
        if x.shape[1] < limit:
            break
        x = x + limit
    return x


def halves_until_short(x):
    while x.shape[1] > 8:
        x = x[:, ::2] + 1
    return x


def many_conditions(x):
    for divisor in range(2, 22):
        if x.shape[1] % divisor == 0:
            x = x + divisor
    return x


def caught_exception(x):
    try:
        if x.shape[1] > 16:
            raise ValueError
        y = x + 1
    except ValueError:
        y = x - 1
    return y


def caught_index(x):
    try:
        return x[:, 20]
    except IndexError:
        return x[:, 0] - 1


def suppressed_view(x):
    with contextlib.suppress(RuntimeError):
        x = x.view(len(x), x.shape[1] // 2, 16).sum(-1, keepdim=True)
    return x + 1


def caught_by_the_caller(x):
    try:
        return raises(x)
    except ValueError:
        return x - 1


def array_changes(x):
    scales = np.ones(8, np.float32)
    if x.shape[1] > 16:
        scales[0] += 2
    return x * torch.tensor(scales)


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


class Settings:
    scale = 1


SETTINGS = Settings()


def attributes_change(x):
    slotted = Slotted()
    Settings.scale = SETTINGS.shift = 1
    if x.shape[1] > 16:
        slotted.scale, Settings.scale, SETTINGS.shift = 2.0, 3, 5
    return x * slotted.scale * Settings.scale + SETTINGS.shift


def held_iterator_is_consumed(x):
    held = {"scales": iter([2, 3, 5])}
    if x.shape[1] > 16:
        x = x * next(held["scales"])
    return x * next(held["scales"])


def in_a_generator(x):
    def pieces():
        yield x
        yield x.cos() if x.shape[1] > 16 else x

    return sum(pieces())


def rank_differs_inside(x):
    pooled = x.mean(1).squeeze()
    if pooled.dim() == 1:
        pooled = pooled[None]
    return pooled.softmax(1)


def other_side_needs_a_size(x):
    if x.shape[1] > 16:
        x = F.avg_pool1d(x.transpose(1, 2), 17, 1).transpose(1, 2)
    return x


FUNCTIONS = [
    *(plain_if, chain, early_return, flag_used_later, numbers_differ, number_types_differ),
    *(bound_on_one_side, writes_in_place, list_grows, object_changes, global_changes),
    *(nonlocal_changes, iterator_is_consumed, loop_with_break, halves_until_short),
    *(many_conditions, caught_exception, in_a_generator, rank_differs_inside),
    *(other_side_needs_a_size, caught_index, suppressed_view, caught_by_the_caller),
    *(array_changes, attributes_change, held_iterator_is_consumed),
]


@pytest.mark.parametrize("example", [(2, 12), (1, 35)])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_both_sides_are_kept(function, example, tmp_path):
    model, path, _ = export_sequence(function, tmp_path, example)
    for batch, length in [(1, 1), (2, 2), (1, 5), (3, 16), (2, 17), (3, 33), (4, 64)]:
        assert_agrees(path, model, torch.randn(batch, length, 8))


def operators_in(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_padding_on_one_side_needs_no_if(tmp_path):
    def function(x):
        if x.shape[1] % 7:
            x = F.pad(x, (0, 0, 0, 7 - x.shape[1] % 7))
        return x.unflatten(1, (-1, 7)).sum(2)

    model, path, _ = export_sequence(function, tmp_path)
    assert "If" not in operators_in(path)
    assert_agrees(path, model, torch.randn(1, 14, 8))


def test_a_side_that_the_ranges_exclude_fails_loudly(tmp_path):
    _, path, _ = export_sequence(lambda x: x.cos() if x.shape[1] > 100 else x.sin(), tmp_path)
    assert "Cos" not in operators_in(path)
    with pytest.raises(Exception, match="T <= 64"):
        run(path, torch.randn(1, 101, 8))


def asserts(x):
    assert x.shape[1] % 4 == 0, f"{x.shape[1]} is no multiple of 4"
    return x + 1


def raises(x):
    message = f"{x.shape[1]} is no multiple of 4"
    if x.shape[1] % 4:
        raise ValueError(message)
    return x + 1


def torch_asserts(x):
    torch._assert(x.shape[1] % 4 == 0, f"{x.shape[1]} is no multiple of 4")
    return x + 1


@pytest.mark.parametrize("function", [asserts, raises, torch_asserts])
def test_a_check_becomes_a_requirement(function, tmp_path):
    model, path, report = export_sequence(function, tmp_path)
    assert "T % 4 == 0" in str(report)
    assert_agrees(path, model, torch.randn(1, 20, 8))
    with pytest.raises(Exception, match="T % 4 == 0"):
        run(path, torch.randn(1, 21, 8))


def test_outputs_of_two_ranks_are_refused_with_a_range(tmp_path):
    diagnostic = assert_refused("unjoinable-branch", lambda x: x.mean(1).squeeze(), tmp_path)
    assert "`B` to 2..4" in diagnostic.help


def test_an_unsupported_operator_on_the_other_side_is_refused(tmp_path):
    assert_refused("random", lambda x: torch.rand_like(x) if x.shape[1] > 16 else x, tmp_path)
