"""What the tests of targets share."""

import json

import numpy as np
import onnx

import onnxport
from test_opsets import SIZES, feed_for, model_of, results


def profile(folder, name="npu", **fields):
    path = folder / f"{name}.json"
    path.write_text(json.dumps(fields))
    return path


def without(folder, *operators, **fields):
    return profile(folder, operators={"remove": operators}, **fields)


def operators_in(graph):
    found = {node.op_type for node in graph.node}
    for node in graph.node:
        for attribute in node.attribute:
            found |= operators_in(attribute.g)
    return found


def assert_fitted(folder, model, target, sizes=SIZES, fixed=False, **options):
    """Converts the model, which the target objects to, and compares values. Gives the new graph."""
    source, out = folder / "in.onnx", folder / "out.onnx"
    if fixed:
        sizes = sizes[:1]
        for axis in (a for port in model.graph.input for a in port.type.tensor_type.shape.dim):
            axis.dim_value = sizes[0].get(axis.dim_param, axis.dim_value)
    feeds = [feed_for(model, each) for each in sizes]
    wanted = results(model, feeds)
    dtype = onnx.helper.np_dtype_to_tensor_dtype(wanted[0].dtype)
    model.graph.output[0].type.tensor_type.elem_type = dtype
    onnx.save(model, source)
    assert any(problem.mendable is not None for problem in onnxport.check(source, target).problems)
    onnxport.convert(source, out, target=target, verify=False, **options)
    assert not [p for p in onnxport.check(out, target).problems if p.mendable is not None]
    written = onnx.load(out)
    for got, expected in zip(results(written, feeds), wanted, strict=True):
        np.testing.assert_allclose(got, expected, 1e-4, 1e-5, strict=True)
    return written.graph


def assert_rebuilt(folder, opset, inputs, nodes, target, **options):
    return assert_fitted(folder, model_of(opset, inputs, nodes), target, **options)
