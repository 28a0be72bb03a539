"""Stand-ins for `torch.onnx.export`, `onnxsim.simplify` and `onnxslim.slim`."""

from onnxport.compat._export import export
from onnxport.compat._program import Program
from onnxport.compat._simplifiers import simplify, slim

__all__ = ["Program", "export", "simplify", "slim"]
