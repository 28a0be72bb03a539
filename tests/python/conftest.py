import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    """Where to export to, in an empty folder."""
    return tmp_path / "model.onnx"
