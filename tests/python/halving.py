"""Running a file as float16 hardware would, by another route than onnxport's own."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator


def run_in_half(model, *inputs):
    """NumPy gives each result in its declared type, so float16 rounds and overflows."""
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    names = [port.name for port in model.graph.input]
    with np.errstate(all="ignore"):
        feed = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True)}
        return ReferenceEvaluator(model).run(None, feed)


def blindly_cast(path):
    """The float32 file at `path`, with every float32 in it made float16."""
    model = onnx.load(path)

    def narrow_tensor(tensor):
        if tensor.data_type == TensorProto.FLOAT:
            with np.errstate(over="ignore"):
                half = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))

    def narrow(graph):
        for tensor in graph.initializer:
            narrow_tensor(tensor)
        for value in [*graph.input, *graph.output, *graph.value_info]:
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                value.type.tensor_type.elem_type = TensorProto.FLOAT16
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                    attribute.i = TensorProto.FLOAT16
                narrow_tensor(attribute.t)
                narrow(attribute.g)

    narrow(model.graph)
    return model


def error_of(got, expected):
    """The largest difference, as a share of the largest magnitude."""
    expected = np.asarray(expected, np.float64)
    gaps = np.abs(np.asarray(got, np.float64) - expected)
    return float(np.nan_to_num(gaps, nan=np.inf).max() / np.abs(expected).max())
