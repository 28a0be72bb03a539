"""Autocast, and the parts of running on a GPU that need none."""

import pytest
import torch

import onnxport
from onnxport._gpu import running_on
from support import Call, run

LINEAR, RECURRENT = torch.nn.Linear(8, 8), torch.nn.GRU(8, 8, batch_first=True)
ENCODER = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()


def partly_autocast(x):
    with torch.autocast("cpu", torch.float16):
        y = LINEAR(x)
    return y, LINEAR(y.float())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: LINEAR(x).softmax(-1),
        lambda x: torch.einsum("btc,bsc->bts", x, LINEAR(x)),
        lambda x: torch.nn.functional.pad(LINEAR(x), (1, 1), "replicate"),
        lambda x: RECURRENT(x)[0],
        ENCODER,
    ],
)
def test_under_autocast(function, path):
    model, x = Call(function), torch.randn(3, 5, 8)
    with torch.autocast("cpu", torch.float16):
        wanted = model(x)  # which also fills autocast's cache of weights
        report = onnxport.export(model, torch.randn(2, 6, 8), path, shapes={"x": "B,T,8"})
    assert "only as precise as float16" in report.notes[-1]
    torch.testing.assert_close(torch.from_numpy(run(path, x)[0]), wanted, atol=0.03, rtol=0.01)


def test_autocast_inside_the_model(path):
    report = onnxport.export(Call(partly_autocast), torch.randn(2, 8), path, shapes={"x": "B,8"})
    assert [port.dtype for port in report.outputs] == ["float16", "float32"]


def test_the_settings_for_a_gpu_are_put_back(monkeypatch):
    monkeypatch.setattr(torch.random, "fork_rng", lambda *_, **__: torch.no_grad())
    cudnn, counts = torch.backends.cudnn, torch.zeros(3, dtype=torch.long)
    before = cudnn.allow_tf32, cudnn.conv.fp32_precision, torch.get_float32_matmul_precision()
    with running_on({torch.device("cuda")}):
        assert not cudnn.allow_tf32
        counts.index_add_(0, torch.tensor([1]), torch.tensor([1]))
    assert counts.tolist() == [0, 1, 0]
    assert (cudnn.allow_tf32, cudnn.conv.fp32_precision) == before[:2]
    assert torch.get_float32_matmul_precision() == before[2]
