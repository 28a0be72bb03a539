"""What the stand-ins share."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from onnxport import _native
from onnxport._error import bad_argument
from onnxport._files import File

if TYPE_CHECKING:
    import onnx


def unsupported(what: str, help: str = "leave it out") -> Exception:
    return _native.error("unsupported-option", f"onnxport cannot honour {what}", help, usage=True)


def require_defaults(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in defaults:
            raise bad_argument(f"there is no argument `{name}`")
        if value != defaults[name] and not (defaults[name] is None and value in (False, [], {})):
            raise unsupported(f"`{name}={value!r}`")


def load_proto(path: File) -> "onnx.ModelProto":
    import onnx

    return onnx.load(os.fspath(path), format="protobuf")
