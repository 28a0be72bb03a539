"""Keeps code that runs on made-up values from acting outside the process."""

import functools
import os
import sys
from types import FrameType
from typing import Any

from onnxport._capture import context
from onnxport._capture.frames import package_of

_ACTIONS = {
    **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), "deletes a file"),
    **dict.fromkeys(("os.mkdir", "os.rename", "os.link", "os.symlink"), "changes a folder"),
    **dict.fromkeys(("open", "os.truncate", "sqlite3.connect"), "writes to a file"),
    **dict.fromkeys(("os.exec", "os.posix_spawn", "os.system"), "starts a program"),
    "subprocess.Popen": "starts a program",
    **dict.fromkeys(("socket.connect", "socket.sendto"), "uses the network"),
}
_WRITING = os.O_WRONLY | os.O_RDWR


@functools.cache
def watch_effects() -> None:
    """Python cannot remove such a hook, so it is added once and idles outside a capture."""
    sys.addaudithook(_check)


def _check(event: str, args: tuple[Any, ...]) -> None:
    if event not in _ACTIONS or (event == "open" and not args[2] & _WRITING):
        return
    hooks = context.recording()
    if hooks is not None and hooks.session.is_supposing and not _is_housekeeping(sys._getframe()):
        message = f"this {_ACTIONS[event]} in a loop or a branch, which the file cannot do"
        hooks.session.refuse("side-effect", message, "move it out of the exported call")


def _is_housekeeping(frame: FrameType | None) -> bool:
    """An import may write a cache, and a logger may open its file."""
    while frame is not None and frame is not context.active().root:
        if package_of(frame) in ("importlib", "_frozen_importlib", "logging"):
            return True
        frame = frame.f_back
    return False
