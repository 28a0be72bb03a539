"""Runs a runtime in a child process, where a crash is an error and its chatter is not seen."""

import contextlib
import dataclasses
import importlib.metadata
import multiprocessing
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from onnxport import _native
from onnxport._arrays import RawTensor, from_array, to_array
from onnxport._error import reporting

_LONGEST_QUOTE = 600
_SERVE = "import sys; sys.path[:] = sys.argv[2:]; import {0} as p; p.serve(int(sys.argv[1]))"


@dataclasses.dataclass(frozen=True)
class Job:
    """A file to load. Each port is a name and an element type, in the file's order."""

    file: Path
    inputs: list[tuple[str, str]]
    outputs: list[tuple[str, str]]
    scratch: Path  # a folder that lasts as long as the engine


class Engine(Protocol):
    """A loaded file, which exists only in the child. It may raise anything, print or crash."""

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        """NumPy arrays by name, to one array for each output."""


class ChildRuntime:
    """Has the methods of `OnnxRuntime`. `engine` must be importable by its name."""

    def __init__(self, name: str, engine: Callable[[Job], Engine]) -> None:
        self._name, self._engine = name, engine
        self._child: _Child | None = None

    @classmethod
    def if_installed(cls, package: str, engine: Callable[[Job], Engine]) -> "ChildRuntime | None":
        """Asks the package's metadata, and so runs none of its code."""
        try:
            return cls(f"{package} {importlib.metadata.version(package)}", engine)
        except importlib.metadata.PackageNotFoundError:
            return None

    def name(self) -> str:
        return self._name

    def load(self, file: Path) -> None:
        self._file = Path(file).absolute()
        inputs, outputs = _native.ports(self._file)
        if self._child is None or not self._child.alive():
            self._child = _Child()
        self._child.ask((self._engine, self._file, inputs, outputs))

    def load_as_written(self, file: Path) -> None:
        self.load(file)  # these runtimes cannot run a file without converting it

    def run(self, inputs: dict[str, RawTensor]) -> list[list[RawTensor]]:
        assert self._child is not None, "no file was loaded"
        if not self._child.alive():
            self.load(self._file)
        return [[output] for output in self._child.ask(inputs)]


class _Child:
    def __init__(self) -> None:
        with contextlib.ExitStack() as owned, reporting("runtime-failed", "it did not start"):
            folder = owned.enter_context(tempfile.TemporaryDirectory(prefix="onnxport-"))
            self._log = owned.enter_context(tempfile.TemporaryFile(buffering=0))
            self._pipe, theirs = multiprocessing.Pipe()
            owned.enter_context(self._pipe)
            paths = [str(Path(entry).absolute()) for entry in sys.path]
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-uc", _SERVE.format(__name__), str(theirs.fileno()), *paths],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    cwd=folder,  # converters leave files where they run
                )
            owned.callback(self._process.wait)
            owned.callback(self._process.kill)
            self._end = weakref.finalize(self, owned.pop_all().close)

    def alive(self) -> bool:
        return self._end.alive

    def ask(self, request: Any) -> Any:
        """Any failure ends the child, since a runtime that failed may have spoilt its memory."""
        self._log.seek(0)  # for the child too
        self._log.truncate()
        try:
            try:
                self._pipe.send(request)
                worked, answer = self._pipe.recv()
            except (EOFError, ConnectionError):
                worked, answer = False, _ending(self._process.wait())
            if not worked:
                raise _native.error("runtime-failed", answer + self._last_words())
        except BaseException:
            self._end()
            raise
        return answer

    def _last_words(self) -> str:
        self._log.seek(0)
        lines = dict.fromkeys(self._log.read().decode(errors="replace").splitlines())
        said = " ".join(" ".join(lines).split())[-_LONGEST_QUOTE:]
        return f"; it printed: {said}" if said else ""


def _ending(status: int) -> str:
    if status < 0:
        return f"it crashed ({signal.strsignal(-status)})"
    return f"it exited with status {status}"


def serve(descriptor: int) -> None:
    """The child's life: it loads and runs files until the parent goes."""
    pipe = Connection(descriptor)
    with contextlib.ExitStack() as loaded, contextlib.suppress(EOFError):
        engine: Any = None
        while True:
            request = pipe.recv()
            try:
                if isinstance(request, dict):
                    arrays = {name: to_array(raw) for name, raw in request.items()}
                    answer = [from_array(output) for output in engine.run(arrays)]
                else:
                    engine, answer = None, []  # never two models in memory
                    loaded.close()
                    scratch = loaded.enter_context(tempfile.TemporaryDirectory(dir=Path.cwd()))
                    make, file, inputs, outputs = request
                    engine = make(Job(file, inputs, outputs, Path(scratch).absolute()))
                pipe.send((True, answer))
            except Exception as error:
                said = " ".join(f"{type(error).__name__}: {error}".split())
                pipe.send((False, f"it raised: {said[-_LONGEST_QUOTE:]}"))
