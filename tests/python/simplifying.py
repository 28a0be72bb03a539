"""What the tests of simplification share."""

import numpy as np
import onnx
import onnxruntime

import onnxport


def operators(graph):
    """Of every node, with those of a body after the node that holds it."""
    found = []
    for node in graph.node:
        found.append(node.op_type)
        for attribute in sorted(node.attribute, key=lambda each: each.name):
            found += operators(attribute.g)
    return found


def feed_for(model, sizes, rng):
    feed = {}
    for port in model.graph.input:
        tensor = port.type.tensor_type
        shape = [
            sizes[axis.dim_param] if axis.dim_param else axis.dim_value for axis in tensor.shape.dim
        ]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = rng.normal(size=shape) if dtype.kind == "f" else rng.integers(0, 2, shape)
        feed[port.name] = np.asarray(values, dtype)
    return feed


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def simplified(model, folder, **options):
    """Also checks that the bytes are the same each time, and that a second run keeps them."""
    source, once, again, twice = (
        folder / f"{name}.onnx" for name in ("in", "once", "again", "twice")
    )
    onnx.save(model, source)
    for before, after in ((source, once), (source, again), (once, twice)):
        onnxport.convert(before, after, verify=False, **options)
    assert once.read_bytes() == again.read_bytes()
    assert onnx.printer.to_text(onnx.load(twice)) == onnx.printer.to_text(onnx.load(once))
    assert twice.read_bytes() == once.read_bytes()
    result = onnx.load(once)
    for ports in ("input", "output"):
        assert [p.name for p in getattr(result.graph, ports)] == [
            p.name for p in getattr(model.graph, ports)
        ]
    return result


def assert_same_values(model, result, points):
    """At each of the sizes where the source runs, of which there must be one."""
    before, after = (session_of(each.SerializeToString()) for each in (model, result))
    rng, compared = np.random.default_rng(0), 0
    for sizes in points:
        feed = feed_for(model, sizes, rng)
        try:
            wanted = before.run(None, feed)
        except Exception:
            continue
        compared += 1
        for actual, expected in zip(after.run(None, feed), wanted, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
    assert compared > 0
