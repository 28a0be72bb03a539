"""Export unmodified PyTorch models to verified ONNX, and simplify ONNX files."""

from onnxport._api import export
from onnxport._error import Error
from onnxport._files import convert, verify
from onnxport._native import Diagnostic, Report
from onnxport._native import version as __version__

__all__ = ["Diagnostic", "Error", "Report", "__version__", "convert", "export", "verify"]
