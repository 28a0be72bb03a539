"""Exports a Swin Transformer for any batch and image size, and prints the report.

Swin pads each image to whole windows and skips its shift on small ones, so a file that froze the
example's size would be wrong at others. The weights are random: nothing is downloaded.
"""

import sys

import torch
import torchvision

import onnxport

report = onnxport.export(
    torchvision.models.swin_t().eval(),
    torch.randn(1, 3, 224, 224),
    sys.argv[1] if len(sys.argv) > 1 else "swin.onnx",
    shapes={"x": "B,3,H,W"},
    ranges={"B": (1, 8), "H": (32, 1024), "W": (32, 1024)},
)
print(report)
