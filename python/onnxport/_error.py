"""The package's one exception, and the ways to it from others."""

import contextlib
import os
import textwrap
import traceback
from collections.abc import Iterator

from onnxport import _native

_LONGEST_QUOTE = 1000  # weights that do not fit list every one of their keys


class Error(Exception):
    """Why onnxport refused or failed. `str` gives the text, and `diagnostics` the data."""

    __module__ = "onnxport"

    def __init__(self, *diagnostics: _native.Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics
        if os.isatty(2) and (hint := _native.explain_hint(str(self))):
            self.add_note(hint)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def bad_argument(message: str, help: str = "") -> Exception:
    return _native.error("bad-argument", message, help, usage=True)


@contextlib.contextmanager
def reporting(code: str, what: str, help: str = "", usage: bool = False) -> Iterator[None]:
    """Turns what other people's code raises into an Error at their innermost line."""
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as error:
        path, line = _place(error)
        said = textwrap.shorten(f"{type(error).__name__}: {error}", _LONGEST_QUOTE)
        message = f"{what}: {said}"
        raise _native.error(code, message, help, usage=usage, path=path, line=line) from error


def _place(error: BaseException) -> tuple[str, int]:
    """The user's innermost line, or else that of a `forward` in PyTorch."""
    in_torch, outside = ("", 0), None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("contextlib", "importlib", "onnxport", "runpy", "torch"):
            outside = frame.f_code.co_filename, line
        elif frame.f_code.co_name == "forward":
            in_torch = frame.f_code.co_filename, line
    return outside or in_torch
