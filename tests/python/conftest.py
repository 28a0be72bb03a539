import os
import shutil
import signal
import sys

import pytest
import torch

import scenes


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    """Where to export to, in an empty folder."""
    return tmp_path / "model.onnx"


@pytest.fixture(scope="session")
def props(tmp_path_factory):
    folder = tmp_path_factory.mktemp("props")
    torch.manual_seed(0)
    scenes.write_onnx_files(folder)
    scenes.write_torch_files(folder)
    return folder


@pytest.fixture
def scene(props, tmp_path, monkeypatch):
    """Works in a folder with the files that examples name."""
    shutil.copytree(props, tmp_path / "scene", copy_function=os.link)
    monkeypatch.chdir(tmp_path / "scene")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return tmp_path / "scene"


@pytest.fixture
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and child processes inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
