"""`inspect`, whose reports are those of the command line's JSON."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, overload

from onnxport import _native
from onnxport._error import bad_argument
from onnxport._runtime import OnnxRuntime

File = str | os.PathLike[str]
Record = dict[str, Any]


@dataclass(frozen=True)
class Quantity:
    """A count that may depend on the sizes."""

    formula: str
    rough: str
    value: float | None
    is_lower_bound: bool


@dataclass(frozen=True, repr=False)
class _Printed:
    _text: str = field(compare=False)
    _json: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text

    def to_json(self) -> str:
        return self._json


@dataclass(frozen=True, repr=False)
class Inspection(_Printed):
    """What `inspect` found in one file."""

    path: str
    bytes: int
    nodes: int
    opset: int
    producer: str | None
    sizes: dict[str, int | None]
    inputs: list[Record]
    outputs: list[Record]
    requirements: list[str]
    operators: dict[str, int]
    parameters: Record
    flops: Quantity
    memory: Quantity
    targets: dict[str, list[str]]
    problems: list[Record]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Changes(_Printed):
    """What `inspect` found between two files. It is true if they differ."""

    before: Record
    after: Record
    changes: list[Record]
    nodes: list[Record]
    notes: list[str]

    def __bool__(self) -> bool:
        return bool(self.changes or self.nodes)


@overload
def inspect(
    path: File,
    other: None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    html: File | None = None,
) -> Inspection: ...
@overload
def inspect(
    path: File, other: File, *, sizes: Mapping[str, int] | None = None, html: File | None = None
) -> Changes: ...
def inspect(
    path: File,
    other: File | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    html: File | None = None,
) -> Inspection | Changes:
    """Describe the ONNX file `path`, or what changed from it to `other`.

    Args:
        sizes: Values for named sizes, such as `{"B": 1}`, so that formulas become numbers.
        html: Where to write the graph as a page. With `other`, the page is that file's, and both
            files are run for the error along the graph.

    Raises:
        onnxport.Error: If a file cannot be read as a model at all.
    """
    files = {
        "path": path,
        "other": "" if other is None else other,
        "html": "" if html is None else html,
    }
    for name, file in files.items():
        if not isinstance(file, str | os.PathLike):
            raise bad_argument(f"`{name}` must be the name of a file, not a {type(file).__name__}")
    text, printed = _native.inspect(path, other, _checked(sizes), html, OnnxRuntime())
    fields = json.loads(printed)
    del fields["ok"]
    if other is not None:
        return Changes(text, printed, **fields)
    for name in ("flops", "memory"):
        fields[name] = Quantity(**fields[name])
    return Inspection(text, printed, **fields)


def _checked(sizes: Mapping[str, int] | None) -> dict[str, int]:
    if sizes is None:
        return {}
    if not isinstance(sizes, Mapping) or not all(
        isinstance(name, str) and type(size) is int and 1 <= size < 2**63
        for name, size in sizes.items()
    ):
        raise bad_argument('`sizes` must give whole numbers of 1 or more by name, as in {"H": 224}')
    return dict(sizes)
