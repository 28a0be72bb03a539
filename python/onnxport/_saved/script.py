"""TorchScript files and modules, which capture follows as the Python that they translate to."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from onnxport import _native
from onnxport._api import export_with
from onnxport._arrays import RawTensor
from onnxport._error import bad_argument, reporting
from onnxport._source import signature_of, to_torch

_FILE_OPERATORS = ("aten::save", "aten::from_file")


class ScriptFile:
    def __init__(self, path: Path) -> None:
        self._module = _load(path)
        self._signature = signature_of(self._module)
        self.parameters = list(self._signature.parameters)

    def export(
        self, examples: list[dict[str, RawTensor]], options: _native.ExportOptions
    ) -> _native.Report:
        first, *others = map(self._arguments, examples)
        return export_with(options, self._module, (), first, others)

    def _arguments(self, example: dict[str, RawTensor]) -> dict[str, Any]:
        """Names such as `xs.0` and `batch.ids` make lists and dicts."""
        tree: dict[str, Any] = {}
        for path, raw in example.items():
            *above, last = (path or self.parameters[0]).split(".")
            branch = tree
            for key in above:
                branch = branch.setdefault(key, {})
            branch[last] = to_torch(raw)
        needed = [p.name for p in self._signature.parameters.values() if p.default is p.empty]
        if not set(needed) <= set(tree) <= set(self.parameters):
            message = f"the TorchScript module needs the inputs {', '.join(needed)}"
            raise bad_argument(message, "give each by name, as in `--input x:B,3,H,W`")
        return {name: _with_lists(tree[name]) for name in self.parameters if name in tree}


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdigit() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(branch) for key, branch in tree.items()}


def _load(path: Path) -> Any:
    try:
        from torch.jit._recursive import wrap_cpp_module

        load: Any = torch._C.import_ir_module
    except (ImportError, AttributeError):
        message = f"PyTorch {torch.__version__} no longer loads TorchScript"
        advice = "convert the file with PyTorch 2.13 to 2.16"
        raise _native.error("no-torchscript", message, advice, usage=True) from None
    with reporting("bad-archive", f"cannot load `{path}` as TorchScript", usage=True):
        code = _code_in(path)
        if b"__setstate__" in code:
            raise _runs_code("has a `__setstate__`, which would run as it loads")
        if b"ops.torchvision." in code:
            __import__("torchvision")
        unit: Any = torch._C.CompilationUnit()
        loaded = load(unit, str(path), torch.device("cpu"), {}, False)
        # A fork, an interface or a `with` reaches code that `forward` does not show.
        graphs = "".join(str(function.graph) for function in unit.get_functions())
        for name in _FILE_OPERATORS:
            if f"= {name}(" in graphs:
                raise _runs_code(f"uses `{name}`, which opens files")
        module = wrap_cpp_module(loaded)  # type: ignore[no-untyped-call]
    if not module._c._has_method("forward"):
        raise _native.error("no-model", "the TorchScript module has no `forward`", "", usage=True)
    return module


def _code_in(path: Path) -> bytes:
    most = 1 << 28
    with zipfile.ZipFile(path) as archive:
        # The loader finds entries whatever the case of their names.
        entries = [e for e in archive.infolist() if e.filename.lower().endswith(".py")]
        if sum(entry.file_size for entry in entries) > most:
            raise _native.error("too-large", f"its code has more than {most} bytes", "", usage=True)
        return b"".join(map(archive.read, entries))


def _runs_code(how: str) -> Exception:
    advice = "export the model itself; quantized modules are not supported"
    return _native.error("pickled", f"the TorchScript file {how}", advice)
