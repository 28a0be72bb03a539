"""Export unmodified PyTorch models to verified ONNX, and simplify ONNX files."""

from onnxport._api import export
from onnxport._error import Error
from onnxport._files import check, convert, verify
from onnxport._inspect import Changes, Inspection, inspect
from onnxport._native import CheckReport, Diagnostic, Problem, Reduction, Report
from onnxport._native import version as __version__
from onnxport._reduce import reduce
from onnxport._substitutes import substitute

__all__ = [
    "Changes",
    "CheckReport",
    "Diagnostic",
    "Error",
    "Inspection",
    "Problem",
    "Reduction",
    "Report",
    "__version__",
    "check",
    "convert",
    "export",
    "inspect",
    "reduce",
    "substitute",
    "verify",
]
