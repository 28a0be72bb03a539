"""PyTorch's part in converting the files that it saved. It is imported only once it is needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from onnxport._api import require_torch
from onnxport._error import Error

if TYPE_CHECKING:
    from onnxport._saved.exported import Exported
    from onnxport._saved.script import ScriptFile


def open_program(archive: Path, program: bytes, state: list[str]) -> "Exported | None":
    try:
        require_torch()
    except Error:
        return None
    from onnxport._saved.exported import Exported

    return Exported(archive, program, state)


def open_script(path: Path) -> "ScriptFile":
    require_torch()
    from onnxport._saved.script import ScriptFile

    return ScriptFile(path)
