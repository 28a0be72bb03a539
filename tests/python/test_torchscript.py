"""TorchScript, from files and inside ordinary models."""

import enum
import sys
import warnings

import pytest
import torch
import torch.nn.functional as F

import onnxport
from onnxport import _cli
from saving import refusal, save_script
from support import assert_agrees, run

SHAPES, RANGES = {"x": "B,3,H,W"}, {"H": (8, 64), "W": (8, 64)}


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(inplace=True)
        )
        self.scale = torch.rand(4, 1, 1)

    def forward(self, x, gain: float = 2.0):
        y = F.max_pool2d(self.layers(x), 2) * self.scale
        y = F.interpolate(y, size=(x.shape[2], x.shape[3] // 2), mode="bilinear")
        y[:, 0] = gain
        return y.flatten(2).transpose(1, 2), y.reshape(y.size(0), -1).to(torch.float64)


@pytest.mark.parametrize("traced", [False, True])
def test_agrees_at_unseen_sizes(traced, tmp_path, path):
    model = Net()
    saved = save_script(tmp_path / "m.pt", model, *[torch.randn(2, 3, 10, 12)] * traced)
    assert onnxport.convert(saved, path, SHAPES, RANGES).verification
    for shape in [(1, 3, 9, 31), (3, 3, 20, 8)]:
        assert_agrees(path, model, torch.randn(shape))


def test_a_scripted_transformer_layer_is_not_fused(tmp_path, path):
    model = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    onnxport.convert(save_script(tmp_path / "m.pt", model), path, {"src": "B,T,8"})
    assert_agrees(path, model, torch.randn(3, 5, 8))


class Frozen(torch.nn.Module):
    def forward(self, x):
        return x[:, : int(x.shape[1]) // 2]


def test_what_the_tracer_froze_stays_frozen(tmp_path, path):
    saved = save_script(tmp_path / "m.pt", Frozen(), torch.randn(2, 6))
    onnxport.convert(saved, path, {"x": "B,T"})
    assert run(path, torch.randn(1, 20))[0].shape == (1, 3)


class Side(str, enum.Enum):  # noqa: UP042
    LEFT = "left"
    RIGHT = "right"


class Branching(torch.nn.Module):
    side: Side

    def __init__(self):
        super().__init__()
        self.side = Side.RIGHT

    def forward(self, x):
        assert x.dim() == 2, f"the rank is {x.dim()}"
        message = f"the length is {x.size(1)}"
        assert x.size(1) < 99, message
        parts: list[torch.Tensor] = []
        for i in range(1, 6, 2):
            if i == 5:
                break
            parts.append(x * i)
        if x.size(1) % 2 == 1:
            x = F.pad(x, (0, 1) if self.side == Side.RIGHT else (1, 0))
        elif x.size(1) > 10:
            x = x[:, :10].tanh()
        return x, torch.stack(parts)


def test_branches_keep_both_sides(tmp_path, path):
    onnxport.convert(save_script(tmp_path / "m.pt", Branching()), path, {"x": "B,T"})
    for length in (3, 4, 12):
        assert_agrees(path, Branching(), torch.randn(2, length))


class Looping(torch.nn.Module):
    def forward(self, x):
        y = x[:, 0]
        for t in range(x.size(1)):
            y = y.tanh() + x[:, t]
        while bool(y.abs().sum() > 1):
            y = y / 2
        return y if x.sum() > 0 else -y


def test_loops_and_branches_on_values_stay_in_the_file(tmp_path, path):
    onnxport.convert(save_script(tmp_path / "m.pt", Looping()), path, {"x": "B,T"})
    for x in (torch.rand(1, 1), -9 * torch.rand(3, 40), torch.randn(2, 7)):
        assert_agrees(path, Looping(), x)


class Tokens(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(9, 4)

    def forward(self, ids, extras: list[torch.Tensor]):
        return {"y": self.table(ids) + extras[0] - extras[1]}


def test_the_command_line_takes_types_lists_and_sizes(tmp_path, path):
    model = Tokens()
    saved = save_script(tmp_path / "m.pt", model)
    inputs = "--input ids:B,S:int64 --input extras.0:4 --input extras.1:S,1 --size S=5"
    status, out, err = _cli.run(["convert", str(saved), str(path), *inputs.split()])
    assert status == 0 and "S=5  (the example)" in out, err
    assert_agrees(path, model, torch.randint(9, (3, 7)), [torch.randn(4), torch.randn(7, 1)])
    path.unlink()
    assert "--input" in refusal(saved, path).help
    assert "ids, extras" in refusal(saved, path, shapes={"ids": "B,S:int64"}).message


class Outer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        with warnings.catch_warnings(action="ignore"):
            self.inner = torch.jit._script.script(Net().eval())

    def forward(self, x):
        return self.inner(x + 1, gain=3.0)[0] * 2


def test_a_script_module_inside_a_model_is_followed(path):
    model = Outer()
    onnxport.export(model, torch.randn(2, 3, 10, 12), path, shapes=SHAPES, ranges=RANGES)
    assert isinstance(model.inner.forward, torch.ScriptMethod)
    assert_agrees(path, model, torch.randn(1, 3, 17, 9))


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        self.total += x
        return self.total * 2


def test_a_changed_buffer_is_state(tmp_path, path):
    report = onnxport.convert(save_script(tmp_path / "m.pt", Counter()), path, {"x": "3"})
    assert [port.name for port in report.outputs] == ["output", "state.total.next"]
    doubled, total = run(path, torch.ones(3), torch.arange(3.0))
    assert (doubled.tolist(), total.tolist()) == ([2, 4, 6], [1, 2, 3])


class Restoring(torch.nn.Module):
    def forward(self, x):
        return x

    @torch.jit.export
    def __getstate__(self):
        return self.training

    @torch.jit.export
    def __setstate__(self, state: bool):
        self.training = state


class Saving(torch.nn.Module):
    def __init__(self, file):
        super().__init__()
        self.file = str(file)

    def forward(self, x):
        if x.size(0) > 2:
            torch.save(x, self.file)
        return x


class Forking(torch.nn.Module):
    """Only verification, which runs without gradients, would reach the fork."""

    def __init__(self, file):
        super().__init__()
        self.saving = Saving(file)

    def forward(self, x):
        if torch.is_grad_enabled():
            return x
        return torch.jit._async.wait(torch.jit._async.fork(self.saving, x))


def test_a_file_that_runs_code_of_its_own_is_refused(tmp_path, path):
    for model in (Restoring(), Saving(tmp_path / "marker"), Forking(tmp_path / "marker")):
        saved = save_script(tmp_path / "m.pt", model)
        assert refusal(saved, path, shapes={"x": "N"}).code == "pickled"
    assert not (tmp_path / "marker").exists()


def test_a_pytorch_without_the_loader_is_named(tmp_path, path, monkeypatch):
    saved = save_script(tmp_path / "m.pt", Frozen())
    monkeypatch.setitem(sys.modules, "torch.jit._recursive", None)
    assert refusal(saved, path, shapes={"x": "B,T"}).code == "no-torchscript"
