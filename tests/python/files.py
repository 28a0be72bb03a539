"""What the tests of ONNX files share."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import onnxport


def parsed(text, opset=18, ir_version=10, **weights):
    """A model from ONNX's text form. It may also use the domains `ai.onnx.ml` and `mine`."""
    others = "".join(f', "{name}" : 1' for name in ("ai.onnx.ml", "mine") if f"{name}." in text)
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}{others}]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def saved(model, path):
    path.write_bytes(model.SerializeToString())
    return path


def converted(model, folder, **options):
    """The converted model. Converting that again must give the same bytes."""
    source, once, twice = (folder / f"{name}.onnx" for name in ("source", "once", "twice"))
    onnxport.convert(saved(model, source), once, **options)
    onnxport.convert(once, twice, **{**options, "verify": False})
    assert once.read_bytes() == twice.read_bytes()
    return onnx.load(once)


def outputs(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"]).run(None, inputs)


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def refusal(function, *args, **kwargs):
    with pytest.raises(onnxport.Error) as raised:
        function(*args, **kwargs)
    return raised.value.diagnostics[0]
