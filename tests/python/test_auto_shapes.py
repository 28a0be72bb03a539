"""Shapes that onnxport finds: with `shapes="auto"`, and from several examples."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import onnxport
from support import Call, assert_agrees, run


class Two(Call):
    def forward(self, x, y):
        return self.function(x, y)


class Three(Call):
    def forward(self, x, y, z):
        return self.function(x, y, z)


def unet(x):
    skips = []
    for _ in range(3):
        skips.append(x)
        x = F.avg_pool2d(x, 2, ceil_mode=True)
    for skip in reversed(skips):
        x = F.interpolate(x, scale_factor=2) + skip
    return x


def patches(x):
    assert x.shape[2] % 14 == 0 and x.shape[3] % 14 == 0
    return F.conv2d(x, torch.ones(2, 3, 14, 14), stride=14)


def one_more(x):
    assert x.shape[0] % 8 == 1
    return x * 2


def kept(report):
    """The arguments that the report says to keep."""
    (line,) = [note for note in report.notes if note.startswith("to keep: ")]
    return eval(f"dict({line.removeprefix('to keep: ')})")


def flat(x):
    return F.avg_pool2d(x, 4).flatten(1) @ torch.ones(3 * 8 * 8, 2)


FOUND = {
    "multiple": (patches, [(1, 3, 28, 42)], {"x": "B,3,14*H,14*W"}, None),
    "skips": (
        lambda x: unet(x[:, :1].expand(-1, 2, -1, -1) + x @ torch.ones(16, 16)),
        [(1, 2, 16, 16)],
        {"x": "B,2,8*T,16"},
        None,
    ),
    "rounded": (lambda x: torch.stack([x[1::2], x[3::4].repeat(2)]), [(16,)], {"x": "4*N"}, None),
    "remainder": (one_more, [(17,)], {"x": "8*N+1"}, {"N": (0, None)}),
    "ends": (
        lambda x: F.conv1d(x + torch.ones(64)[: x.shape[2]], torch.ones(1, 2, 5)),
        [(1, 2, 9)],
        {"x": "B,2,T"},
        {"T": (5, 64)},
    ),
    "flattened": (flat, [(1, 3, 32, 32)], {"x": "B,3,32,32"}, None),
    "tied": (lambda x, y: x + y, [(1, 4), (1, 4)], {"x": "B,T", "y": "B,T"}, None),
    "broadcast": (lambda x, y: x * y, [(2, 4), (2, 1)], {"x": "B,T", "y": "B,1"}, None),
    "unrelated": (lambda x, y: x @ y.T, [(3, 3), (3, 3)], {"x": "B,T", "y": "B_1,T"}, None),
    "indexed": (lambda x, y: x + y[torch.arange(len(x))], [(2,), (2,)], {"x": "N", "y": "N"}, None),
    "reshaped": (
        lambda x, y: x.reshape(len(y), -1).sum(1) + y,
        [(2, 60), (2,)],
        {"x": "B,T", "y": "B"},
        None,
    ),
    "doubled": (lambda x, y: x + y.repeat(2), [(6,), (3,)], {"x": "2*N", "y": "N"}, None),
    "summed": (
        lambda x, y, z: torch.cat([x, y]) * z,
        [(5,), (1,), (6,)],
        {"x": "N", "y": "N_1", "z": "N+N_1"},
        {"N": (0, None)},
    ),
    "looked up": (lambda x: x * list(range(99))[x.shape[1]], [(2, 12)], {"x": "B,12"}, None),
    "squeezed": (lambda x: x.sum(1).squeeze(), [(4, 5)], {"x": "B,T"}, {"B": (2, None)}),
}


@pytest.mark.parametrize("name", FOUND)
def test_finds_shapes_that_give_the_same_file_again(name, path):
    function, sizes, shapes, ranges = FOUND[name]
    model, example = (Call, Two, Three)[len(sizes) - 1](function), tuple(map(torch.randn, sizes))
    report = onnxport.export(model, example, path, shapes="auto")
    assert kept(report) == {"shapes": shapes} | ({"ranges": ranges} if ranges else {})
    found = path.read_bytes()
    onnxport.export(model, example, path, **kept(report), verify=False)
    assert path.read_bytes() == found


def test_says_what_the_model_requires_and_checks_it(path):
    model = Call(patches)
    report = onnxport.export(model, torch.randn(1, 3, 28, 28), path, shapes="auto")
    assert re.search(r"axis 2 of `x` is a multiple of 14 +\(.*test_auto_shapes.py", str(report))
    assert_agrees(path, model, torch.randn(3, 3, 14, 70))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(1, 3, 15, 28))


def test_says_why_an_axis_stays_fixed(path):
    model = Call(lambda x: x * list(range(99))[x.shape[1]])
    report = onnxport.export(model, torch.randn(2, 12), path, shapes="auto")
    assert "axis 1 of `x` stays 12: the size" in str(report)


def test_ranges_apply_to_the_names_that_were_found(path):
    model, x = Call(patches), torch.randn(1, 3, 28, 28)
    report = onnxport.export(model, x, path, shapes="auto", ranges={"H": (2, 9)})
    assert report.ranges == {"B": (1, None), "H": (2, 9), "W": (1, None)}
    with pytest.raises(onnxport.Error, match="the shapes name `B`, `H`, `W`"):
        onnxport.export(model, x, path, shapes="auto", ranges={"T": (2, 9)})


def test_a_refusal_that_no_size_causes_stays_one(path):
    with pytest.raises(onnxport.Error, match=r"\[lost-tensor\]"):
        model = Call(lambda x: torch.from_dlpack(x.numpy() * 2))
        onnxport.export(model, torch.randn(2, 3), path, shapes="auto")


def test_many_tensors_of_one_shape_vary_together(path):
    model = Call(lambda x: torch.stack(x).sum(0))
    report = onnxport.export(model, ([torch.randn(2, 5) for _ in range(30)],), path, shapes="auto")
    assert kept(report) == {"shapes": {"x": "B,T"}}


def test_state_keeps_its_shape(path):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            return self.total.add_(x.sum(0)) * 2

    report = onnxport.export(Counter(), torch.randn(2, 3), path, shapes="auto")
    assert [port.shape for port in report.inputs] == [["B", 3], [3]]


def test_the_axes_in_which_examples_differ_are_dynamic(path):
    model = Call(patches)
    examples = [torch.randn(1, 3, 56, 56)]
    report = onnxport.export(model, torch.randn(1, 3, 28, 28), path, examples=examples)
    assert kept(report) == {"shapes": {"x": "1,3,14*H,14*W"}}
    assert_agrees(path, model, torch.randn(1, 3, 14, 42))


def test_examples_that_broadcast_keep_their_axes_apart(path):
    model = Two(torch.add)
    examples = [(torch.randn(5), torch.randn(1))]
    onnxport.export(model, (torch.randn(3), torch.randn(3)), path, examples=examples)
    assert_agrees(path, model, torch.randn(7), torch.randn(1))


def test_examples_of_one_size_leave_the_shapes_fixed(path):
    report = onnxport.export(Call(torch.relu), torch.randn(3), path, examples=[torch.randn(3)])
    assert (report.inputs[0].shape, report.notes) == ([3], [])
