"""What scripts use of `torch.onnx.ONNXProgram`."""

import functools
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from onnxport import _native
from onnxport._error import bad_argument, reporting
from onnxport._files import File
from onnxport.compat._options import load_proto, unsupported

if TYPE_CHECKING:
    import onnx
    import torch


def _version_of(path: Path) -> tuple[int, int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class Program:
    """An exported file. `report` says what the export found, and what it verified."""

    def __init__(
        self, export_in: Callable[[Path], _native.Report], keywords: Sequence[str]
    ) -> None:
        """`export_in` may write to the folder that it is given, which lasts as long as this."""
        self._scratch = Path(tempfile.mkdtemp(prefix="onnxport-"))
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self.report = export_in(self._scratch)
        self._path = self.report.path.absolute()
        self._version = _version_of(self._path)
        self._keywords = keywords
        self._session: Any = None

    @functools.cached_property
    def model(self) -> Any:
        """The graph as the `onnx_ir` package holds it. Edits to it are saved, and not verified."""
        import onnx_ir

        return onnx_ir.from_proto(load_proto(self._exported()))

    @property
    def model_proto(self) -> "onnx.ModelProto":
        return load_proto(self._file())

    def __call__(self, *args: Any, **kwargs: Any) -> tuple["torch.Tensor", ...]:
        """Runs the file on ONNX Runtime, on arguments like the example's."""
        import torch

        from onnxport._tree import tensors

        if self._session is None:
            self.initialize_inference_session()
        ordered = {key: kwargs[key] for key in [*self._keywords, *kwargs] if key in kwargs}
        given = [tensor.numpy(force=True) for _, tensor in tensors((args, ordered))]
        names = [port.name for port in self._session.get_inputs()]
        if len(given) != len(names):
            raise bad_argument(f"the file takes {len(names)} tensors, not {len(given)}")
        with reporting("runtime-failed", "ONNX Runtime raised"):
            results = self._session.run(None, dict(zip(names, given, strict=True)))
        return tuple(map(torch.from_numpy, results))

    def initialize_inference_session(self) -> None:
        import onnxruntime

        with reporting("runtime-failed", "ONNX Runtime raised"):
            self._session = onnxruntime.InferenceSession(
                self._file(), providers=["CPUExecutionProvider"]
            )

    def release(self) -> None:
        self._session = None

    def optimize(self) -> None:
        """The export has done that."""

    def save(
        self,
        destination: File | IO[bytes],
        *,
        include_initializers: bool = True,
        keep_initializers_as_inputs: bool = False,
        external_data: bool | None = None,
    ) -> None:
        if not include_initializers:
            raise unsupported("`include_initializers=False`")
        layout = bool(external_data), bool(keep_initializers_as_inputs)
        if isinstance(destination, str | os.PathLike):
            _native.copy_model(self._file(), destination, *layout)
            if Path(destination).resolve() == self._path.resolve():
                self._version = _version_of(self._path)
            return
        with tempfile.TemporaryDirectory() as folder:
            _native.copy_model(self._file(), Path(folder, "model"), *layout)
            if Path(folder, "model.data").exists():
                raise unsupported("a buffer for a model with external data", "give a path")
            with Path(folder, "model").open("rb") as file:
                shutil.copyfileobj(file, destination)

    def _exported(self) -> Path:
        if _version_of(self._path) != self._version:
            message = f"`{self.report.path}` was changed or removed after this export wrote it"
            raise _native.error("cannot-read", message, "export each model to a path of its own")
        return self._path

    def _file(self) -> Path:
        if "model" not in vars(self):
            return self._exported()
        import onnx_ir

        edited = self._scratch / "edited.onnx"
        onnx_ir.save(self.model, edited, external_data="edited.data")
        return edited

    def __repr__(self) -> str:
        return str(self.report)
