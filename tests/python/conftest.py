import signal

import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    """Where to export to, in an empty folder."""
    return tmp_path / "model.onnx"


@pytest.fixture
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and child processes inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
