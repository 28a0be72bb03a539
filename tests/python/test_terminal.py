"""Progress, colour and hints appear on a terminal, and nowhere else."""

import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import time

import pytest
import torch

import onnxport
from files import parsed, saved
from support import Call

WIPE = "\r\x1b[K\r"


def read_all(terminal):
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as stream:
        while piece := stream.read(4096):
            shown += piece
    return shown.decode().replace("\r\n", "\n")


def shown_by(*arguments, on=("stdout", "stderr"), **environment):
    """What Python with these arguments shows on a terminal, and what it writes to pipes."""
    ours, theirs = pty.openpty()
    streams = {name: theirs if name in on else subprocess.PIPE for name in ("stdout", "stderr")}
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    with subprocess.Popen([sys.executable, *arguments], env=environment, **streams) as child:
        os.close(theirs)
        shown = read_all(ours)
        return shown, b"".join(filter(None, child.communicate())).decode()


@pytest.fixture
def faulty(path):
    return saved(parsed("g (float[3] x) => (float[3] y) { y = Add(x) }"), path)


def test_an_error_has_colour_and_points_to_explain():
    shown, _ = shown_by("-m", "onnxport", "check", "missing.onnx")
    assert shown.startswith("\x1b[1;31merror[cannot-read]\x1b[0m")
    assert shown.endswith("run `onnxport explain cannot-read`.\n")


@pytest.mark.parametrize("environment", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_turned_off(environment, faulty):
    shown, _ = shown_by("-m", "onnxport", "check", faulty, **environment)
    assert "\x1b" not in shown and "onnxport explain wrong-count" in shown


def test_a_pipe_gets_plain_text_beside_a_terminal(faulty):
    shown, piped = shown_by("-m", "onnxport", "check", faulty, on=["stderr"])
    assert (shown, piped) == ("", f"{onnxport.check(faulty)}\n")


def test_json_stays_json_on_a_terminal(faulty):
    shown, _ = shown_by("-m", "onnxport", "check", faulty, "--json")
    assert json.loads(shown)["ok"] is False


def test_a_traceback_points_to_explain_on_a_terminal_only():
    script = "import onnxport; onnxport.check('missing.onnx')"
    assert "onnxport explain cannot-read" in shown_by("-c", script)[0]
    assert "onnxport explain" not in shown_by("-c", script, on=[])[1]


@contextlib.contextmanager
def stderr_on(descriptor):
    before = os.dup(2)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    try:
        yield
    finally:
        os.dup2(before, 2)
        os.close(before)


def export_slowly(path):
    end = time.monotonic() + 1.2

    def slow(x):
        time.sleep(max(0, end - time.monotonic()))
        return x + 1

    onnxport.export(Call(slow), torch.ones(2), path)


def test_long_work_shows_its_step_and_wipes_it(path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with stderr_on(theirs):
        export_slowly(path)
    shown = read_all(ours)
    assert re.search(r"\rExporting: recording the model, attempt 1 \(\d+ s\)\x1b\[K", shown)
    assert shown.endswith(WIPE) and "\n" not in shown


def test_progress_fits_a_narrow_terminal(path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 12, 0, 0))
    with stderr_on(theirs):
        export_slowly(path)
    assert max(map(len, read_all(ours).replace("\x1b[K", "").split("\r"))) == 11


def test_long_work_is_silent_without_a_terminal(path, capfd):
    export_slowly(path)
    assert capfd.readouterr() == ("", "")


def test_a_command_wipes_its_progress_before_its_error(tmp_path):
    (tmp_path / "net.py").write_text("import time; time.sleep(0.7); raise ValueError")
    shown, _ = shown_by("-m", "onnxport", "export", f"{tmp_path}/net.py:build", tmp_path / "m.onnx")
    progress, _, error = shown.rpartition(WIPE)
    assert "Exporting: building the model" in progress
    assert "error[bad-factory]" in error.splitlines()[0]
