"""Bad input gets a clear error, and loses nothing."""

import builtins
import copy
import math
import os
import resource
import signal

import pytest
import torch
from torch import nn

import onnxport
from support import Call, assert_agrees

OLDER = b"an older model"


class Stateful(nn.Module):
    """In training mode but for one part. `act` is called in the middle of each forward pass."""

    def __init__(self, act=lambda: None):
        super().__init__()
        self.linear, self.norm, self.dropout = nn.Linear(8, 512), nn.BatchNorm1d(512), nn.Dropout()
        self.linear.eval()
        self.act = act

    def forward(self, x):
        self.last_length = int(x.shape[0])
        x = self.norm(self.linear(x))
        self.act()
        return self.dropout(x) * math.sqrt(len(x))


def surroundings(model):
    return (
        [
            (m.training, dict(m._forward_hooks), dict(m._forward_pre_hooks), list(vars(m)))
            for m in model.modules()
        ],
        (type(model).forward.__code__, builtins.int, builtins.len, math.sqrt, sorted(globals())),
        (
            torch.is_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch.get_rng_state().tolist(),
        ),
        (torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack()),
    )


@pytest.fixture
def failure(path):
    """Exports over an older file, checks that this raises and changes nothing, and gives why."""

    def attempt(model=None, raises=onnxport.Error, **changes):
        model = model or Stateful()
        options = {"args": torch.randn(4, 8), "path": path, "shapes": {"x": "B,8"}} | changes
        path.write_bytes(OLDER)
        weights, before = copy.deepcopy(model.state_dict()), surroundings(model)
        with pytest.raises(raises) as caught:
            onnxport.export(model, **options)
        assert (path.read_bytes(), os.listdir(path.parent)) == (OLDER, [path.name])
        assert surroundings(model) == before
        torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
        return caught.value

    return attempt


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shapes": {"x": "B,3,H,W"}}, "the rank is 2, not 4"),
        ({"shapes": {"x": "B,3*N"}}, "no whole `N` makes `3*N` equal 8"),
        ({"shapes": {"x": "B,B"}}, "axis 1 is 8, not B"),
        ({"shapes": {"x": "-1,8"}}, "give a name"),
        ({"shapes": {"x": (None, 8)}}, "the shape of `x` must be like"),
        ({"shapes": {"x": {0: "batch"}}}, "the shape of `x` must be like"),
        ({"shapes": "B,8"}, "must be a dict"),
        ({"shapes": {"image": "B,8"}}, "no input `image`"),
        ({"kwargs": {"mask": torch.ones(1)}}, "unexpected keyword argument 'mask'"),
        ({"args": ()}, "missing a required argument: 'x'"),
        ({"args": {"x": torch.ones(4, 8)}}, "keywords in `kwargs`"),
        ({"args": torch.ones(4, 8).numpy()}, "must be a tensor or a tuple"),
        ({"args": (torch.ones(4, 8).numpy(),)}, "torch.from_numpy"),
        ({"args": ({torch.ones(4, 8)},)}, "is a set, whose tensors cannot become inputs"),
        ({"args": torch.ones(4, 8, device="meta")}, "is on meta"),
        ({"ranges": {"B": (8, 1)}}, "is empty"),
        ({"ranges": {"B": (5, 8)}}, "B=4, outside its range 5..8"),
        ({"ranges": {"B": (1, 8.5)}}, "the range of `B` must be like"),
        ({"ranges": {"batch": (1, 8)}}, "no shape names it"),
        ({"examples": [torch.ones(4, 9)]}, "in examples[0]"),
        ({"target": "abacus"}, "no target `abacus`"),
        ({"opset": 6}, "cannot write opset 6"),
        ({"path": None}, "the name of a file"),
        ({"path": ""}, "cannot write"),
    ],
)
def test_wrong_arguments(failure, changes, message):
    error = failure(**changes)
    assert message in str(error)
    assert error.diagnostics[0].usage


def test_what_is_no_finished_model(path):
    with pytest.raises(onnxport.Error, match="lazy parameters"):
        onnxport.export(nn.LazyLinear(2), torch.ones(2), path)
    with pytest.raises(onnxport.Error, match=r"must be a torch\.nn\.Module, not OrderedDict"):
        onnxport.export(nn.Linear(2, 2).state_dict(), torch.ones(2), path)


def test_a_model_that_raises_is_shown_at_its_line(failure):
    def act():
        raise ValueError("out of cheese")

    error = failure(Stateful(act))
    assert "ValueError: out of cheese" in str(error)
    assert error.diagnostics[0].location.text == 'raise ValueError("out of cheese")'


def test_an_example_that_the_model_rejects(failure):
    error = failure(args=torch.randn(4, 7), shapes={"x": "B,7"})
    assert "self.linear(x)" in error.diagnostics[0].location.text
    error = failure(nn.Sequential(nn.Linear(7, 2)), shapes=None)
    assert "F.linear" in error.diagnostics[0].location.text


def test_a_model_with_no_tensor_to_return(failure):
    assert "returns no tensor" in str(failure(Call(lambda x: None)))


def test_a_destination_that_is_no_file(failure, path):
    assert "No such file" in str(failure(path=path.parent / "absent" / "m.onnx"))
    assert "not a regular file" in str(failure(path=path.parent))
    assert "Not a directory" in str(failure(path=path / "m.onnx"))


def test_a_destination_with_no_room(failure):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        error = failure()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in str(error)


@pytest.mark.parametrize("stage", ["capture", "verification"])
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c(failure, path, stage):
    def act():
        written = any(path.parent.glob("*/*.onnx"))
        if written == (stage == "verification"):
            signal.raise_signal(signal.SIGINT)

    failure(Stateful(act), raises=KeyboardInterrupt)


def test_a_model_in_training_mode_is_exported_in_eval_mode_and_told_so(path):
    model, example = Stateful(), torch.randn(4, 8)
    weights, before = copy.deepcopy(model.state_dict()), surroundings(model)
    report = onnxport.export(model, example, path, shapes={"x": "B,8"})
    assert "was in training mode" in str(report)
    assert surroundings(model) == before
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert_agrees(path, model.eval(), torch.randn(3, 8))


def test_dropout_that_ignores_eval_mode_is_refused_even_unverified(failure):
    error = failure(Call(lambda x: nn.functional.dropout(x, 0.5)), verify=False)
    assert "dropout" in str(error)


def test_an_example_that_the_model_overwrites_is_kept(path):
    example = torch.ones(3)
    onnxport.export(Call(lambda x: x.mul_(2) + 1), example, path, shapes={"x": "N"})
    assert example.tolist() == [1, 1, 1]
