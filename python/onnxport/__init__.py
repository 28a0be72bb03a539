"""Export unmodified PyTorch models to verified ONNX, and simplify ONNX files."""

from onnxport._api import export
from onnxport._error import Error
from onnxport._files import check, convert, verify
from onnxport._native import CheckReport, Diagnostic, Problem, Report
from onnxport._native import version as __version__
from onnxport._substitutes import substitute

__all__ = [
    "CheckReport",
    "Diagnostic",
    "Error",
    "Problem",
    "Report",
    "__version__",
    "check",
    "convert",
    "export",
    "substitute",
    "verify",
]
