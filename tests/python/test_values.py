"""Branches and sizes that depend on the values of tensors."""

import itertools
import math

import onnx
import pytest
import torch

from support import assert_agrees, count_operators, export_sequence, run


def plain_branch(x):
    return x + 1 if x.sum() > 0 else x.cos()


def nested_branches(x):
    if x[0, 0, 0] > 0:
        if x[0, 0, 1] > 0 and x.shape[1] > 4:
            x = x[:, :3]
        else:
            x[:, 0] = 7
    elif (x > 1).any():
        return x.sum(1, keepdim=True)
    return x * 2


def sized_by_a_value(x):
    count = int(x.abs().max() * 3)
    return torch.arange(count) * count, x[:, : count // 2]


def negative_value(x):
    return x[:, : int(x[0, 0, 0] * 4)]


def float_value(x):
    top = x.max().item()
    return x / (top if top >= 1.5 else 1.0) + math.floor(top)


def size_made_in_a_branch(x):
    picked = x[0, :, 0]
    if x.mean() > 0:
        picked = picked[picked > 0]
    return picked, torch.ones(len(picked) + 1)


def none_or_tensor(x):
    bias = None
    if x.sum() > 0:
        bias = x.mean()
    x = x * 2
    return x if bias is None else x + bias


def flag_and_text(x):
    mode, big = "keep", bool(x.max() > 2)
    if x.min() < -2:
        mode = "flip"
    return (-x if mode == "flip" else x) + big


def appended_sometimes(x):
    rows = [x[0, 0]]
    for i in range(8):
        if x[0, 0, i] > 0:
            rows.append(x[0, 0] * i)
    return torch.stack(rows)


def empty_side(x):
    found = x[x > 1.5]
    if found.numel() == 0:
        return x.new_zeros(())
    return found.amin()


def compares_tensors(x):
    return x + torch.equal(x[:, 0], x[:, -1]) + 2 * torch.allclose(x, x.flip(1))


def as_a_list(x):
    a, b = (x[0, 0, :2] * 3).long().abs().tolist()
    return x.new_ones(a, b)


FUNCTIONS = [
    *(plain_branch, nested_branches, sized_by_a_value, negative_value, float_value),
    *(size_made_in_a_branch, none_or_tensor, flag_and_text, appended_sometimes, empty_side),
    *(compares_tensors, as_a_list),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_file_follows_the_values(function, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    for size in [(1, 1), (2, 5), (3, 17)] * 5:
        x = torch.randn(*size, 8)
        assert_agrees(path, lambda x: model(x.clone()), x)


def test_a_nan_compares_as_in_python(tmp_path):
    def function(x):
        first = x[0, 0, 0].item()
        return x[:, -1] + (first <= 0) + 2 * (first >= 0) + 4 * (first != first)

    model, path, _ = export_sequence(function, tmp_path)
    for value in (math.nan, 0, -1, math.inf):
        x = torch.randn(1, 2, 8)
        x[0, 0, 0] = value
        assert_agrees(path, model, x)


def test_independent_branches_cost_one_more_run_each(tmp_path):
    runs = itertools.count()
    count = runs.__next__

    def step(x, i):
        if x[0, 0, i % 8] > 0:
            count()
            x = x - 0.3
        return x.roll(1, -1)

    def function(x):
        for i in range(20):
            x = step(x, i)
        return x

    model, path, _ = export_sequence(function, tmp_path)
    assert [node.op_type for node in onnx.load(path).graph.node].count("If") == 20
    assert count() <= 25
    assert_agrees(path, model, torch.randn(2, 3, 8))


def test_an_assertion_on_values_fails_in_the_file_by_its_line(tmp_path):
    def function(x):
        assert x.abs().max() < 10
        return x + 1

    model, path, _ = export_sequence(function, tmp_path)
    assert_agrees(path, model, torch.randn(1, 3, 8))
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(Exception, match=f"test_values.py:{line}"):
        run(path, torch.full((1, 3, 8), 11.0))


def test_values_that_leave_an_output_out_fail_and_are_reported(tmp_path):
    model, path, report = export_sequence(lambda x: (x, x + 1 if x.max() < 10 else None), tmp_path)
    assert "return other outputs" in str(report)
    assert_agrees(path, model, torch.randn(1, 3, 8))
    with pytest.raises(Exception, match="the model fails on these inputs"):
        run(path, torch.full((1, 3, 8), 11.0))


def test_a_crop_between_clamped_corners_does_not_branch_on_their_kinds(tmp_path):
    def function(x):
        corners = (x[0, 0] * 4).long()
        a, b = max(corners[0], 0), min(corners[1] + 3, x.shape[0])
        c, d = max(corners[2], 0), min(corners[3] + 9, x.shape[1])
        e, f = max(corners[4], 0), min(corners[5] + 6, 8)
        g = max(corners[6], 1)
        return x[a:b, c - corners[2] : d, e : 2 * f - g]

    model, path, _ = export_sequence(function, tmp_path)
    assert count_operators(path)["Slice"] <= 3
    for _ in range(30):
        assert_agrees(path, model, torch.randn(3, 9, 8))


def test_an_earlier_look_at_all_variables_does_not_widen_a_branch(tmp_path):
    def function(x):
        scale = len(locals())
        if x.sum() > 0:
            flag = bool(x.max() > 1)
            x = x + flag
        return x.cumsum(1) * scale

    model, path, _ = export_sequence(function, tmp_path)
    assert count_operators(path)["CumSum"] == 1
    for factor in (-1, 0.5, 3):
        assert_agrees(path, model, torch.rand(2, 3, 8) * factor)
