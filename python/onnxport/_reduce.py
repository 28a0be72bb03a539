"""`reduce`, which needs no PyTorch."""

import os
from collections.abc import Sequence

from onnxport import _native
from onnxport._api import Ranges, Shapes
from onnxport._arrays import read_examples
from onnxport._error import bad_argument
from onnxport._files import Example, File
from onnxport._runtime import OnnxRuntime


def reduce(
    source: File,
    path: File,
    *,
    target: str | None = None,
    command: Sequence[File] = (),
    match: str | None = None,
    shapes: Shapes | None = None,
    ranges: Ranges | None = None,
    examples: Sequence[Example] = (),
    timeout: float = 60,
    time_limit: float = 600,
) -> _native.Reduction:
    """Shrink the ONNX file `source` to a small one at `path` that fails in the same way.

    Its inputs are written beside it, as NAME.inputs.npz.

    Args:
        target: The runtime that cannot load or run the file, or differs from ONNX Runtime.
        command: In place of a runtime, a program and its arguments, which fail on the file.
            `{file}` and `{inputs}` in them stand for paths.
        match: Keep only a failure whose message has this text.
        shapes, ranges, examples: What to run on, as in `verify`.
        timeout: Seconds for one run of the command.
        time_limit: Seconds after which the smallest file so far is written.

    Raises:
        onnxport.Error: If the file does not fail.
    """
    if not isinstance(source, str | os.PathLike):
        raise bad_argument(f"`source` must be the name of a file, not a {type(source).__name__}")
    if not isinstance(command, list | tuple) or not all(
        isinstance(word, str | os.PathLike) for word in command
    ):
        raise bad_argument("`command` must be a list of words", "no shell reads it")
    if not isinstance(target, str | None) or not isinstance(match, str | None):
        raise bad_argument("`target` and `match` must be strings")
    if not isinstance(timeout, int | float) or not isinstance(time_limit, int | float):
        raise bad_argument("`timeout` and `time_limit` must be numbers of seconds")
    options = _native.read_options(path, shapes, ranges, "onnxruntime", None, True)
    given, words = read_examples(examples), list(map(os.fsencode, command))
    return _native.reduce(
        source, options, given, target, words, match, timeout, time_limit, OnnxRuntime()
    )
