"""Tensors are followed through views and writes, or the export is refused."""

import concurrent.futures
import functools

import numpy as np
import pytest
import torch
import torchvision

import onnxport
from support import assert_agrees, assert_refused, export_sequence


def through_views(x):
    y = x + 1
    row = y[:, 0]
    y.view(-1, 2, 4)[:, 1].mul_(2)
    y.transpose(0, 1)[-1] -= 3
    return y, row


def into_a_constant(x):
    canvas = torch.zeros(4, 64, 8)
    before = canvas + x.sum()
    canvas[: x.shape[0], : x.shape[1]] = x
    return canvas, before


def constant_changes_after_use(x):
    steps = torch.arange(100.0)
    first = x[..., :1] * steps
    steps[10:] += 1
    return first + steps


def array_changes_after_use(x):
    array = np.ones(8, np.float32)
    shared = torch.from_numpy(array)
    first = x * shared
    array *= 3
    return first + shared


def changes_its_own_view(x):
    y = x + 1
    y.unsqueeze_(0).transpose_(1, 2)
    return y * 2


def indexed(x):
    y = x.clone()
    y[..., [0, 2]] = x[..., None, 5]
    y[x > 1] = 0
    return y[:, -1], y[..., x[0, 0].argmax()], y[None, ..., 1::3], y[:, [0], [3]], y[True]


@pytest.mark.parametrize(
    "function",
    [
        through_views,
        into_a_constant,
        constant_changes_after_use,
        array_changes_after_use,
        changes_its_own_view,
        indexed,
    ],
)
def test_writes_are_followed(function, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    for batch, length in [(1, 1), (3, 33)]:
        assert_agrees(path, model, torch.randn(batch, length, 8))


def in_a_thread(x):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return x + pool.submit(torch.sin, x).result()


def test_random_numbers_that_stay_unused_do_no_harm(tmp_path):
    model, path, _ = export_sequence(lambda x: (torch.rand([]), x + 1)[1], tmp_path)
    assert_agrees(path, model, torch.randn(1, 3, 8))


def swallows_everything(x):
    try:
        scale = hash(x.sum().item())
    except BaseException:
        scale = 1.0
    return x * scale


@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("lost-tensor", in_a_thread),
        ("lost-tensor", lambda x: torch.from_dlpack(torch.utils.dlpack.to_dlpack(x * 2))),
        ("lost-tensor", lambda x: torch.from_numpy(x.numpy() * 2)),
        ("lost-tensor", lambda x: x * (x.data_ptr() % 7)),
        ("lost-tensor", lambda x: torch.from_numpy(np.ones(8, np.float32)).add_(x[0, 0])),
        ("value-dependent", lambda x: x * len(str(x.sum().item()))),
        ("value-dependent", swallows_everything),
        ("random", lambda x: x + torch.randn(8)),
    ],
)
def test_what_cannot_be_followed_is_refused_at_its_line(code, function, tmp_path):
    assert assert_refused(code, function, tmp_path).location.path == __file__


def test_a_refusal_inside_a_library_names_the_users_line(tmp_path):
    def function(x):
        return torchvision.ops.stochastic_depth(x, 0.5, "row")

    with pytest.raises(onnxport.Error, match=f"(?s)torchvision.*reached from {__file__}"):
        export_sequence(function, tmp_path)


def test_a_cache_filled_by_the_export_can_be_trained_with(tmp_path):
    table = functools.cache(lambda: (torch.ones(8), torch.tensor([2.0])))
    model, _, _ = export_sequence(lambda x: x * table()[0] * table()[1], tmp_path)
    x = torch.ones(1, 1, 8, requires_grad=True)
    model(x).sum().backward()
    assert x.grad.sum() == 16


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("padded", [lambda at: at > 3, lambda at: at % 2 == 1, None])
def test_transformer_encoders_with_masks(padded, tmp_path):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, 1, torch.nn.LayerNorm(8)).eval()

    def function(x):
        if padded is None:
            return encoder(x, torch.nn.Transformer.generate_square_subsequent_mask(x.shape[1]))
        return encoder(x, None, padded(torch.arange(x.shape[1])).expand(len(x), -1))

    model, path, _ = export_sequence(function, tmp_path)
    assert_agrees(path, model, torch.randn(3, 7, 8))


ACTIVATIONS = {}


class Hooked(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())
        self.inner[0].register_forward_hook(lambda *call: ACTIVATIONS.update(first=call[2]))

    def forward(self, x):
        return self.inner(x) + ACTIVATIONS["first"]


def test_hooks_may_write_to_a_global(tmp_path):
    model, path = Hooked(), tmp_path / "m.onnx"
    onnxport.export(model, torch.ones(2, 8), path, shapes={"x": "B,8"}, verify=False)
    assert ACTIVATIONS == {}
    assert_agrees(path, model, torch.randn(5, 8))


def halved(x: torch.Tensor) -> torch.Tensor:
    return x[:, : int(x.shape[1] / 2) + 1]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_function_is_followed(tmp_path):
    scripted = torch.jit._script.script(halved)
    model, path, _ = export_sequence(lambda x: scripted(x), tmp_path)
    assert_agrees(path, model, torch.randn(3, 33, 8))
