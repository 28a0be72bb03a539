"""Writes small valid inputs for the fuzzer into the folder given."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, parser

CONTROL_FLOW = """
<ir_version: 10, opset_import: ["" : 18, "local" : 1], metadata_props: ["key" : "value"]>
g (float[N,3] x, bool c, int64 n, seq(float[2]) s, map(int64, float) m, optional(float[1]) o)
  => (float[N,3] y, float[?,N,3] all) <float[3] w = {1, 2, 3}, float[N,3] a> {
  a = local.Scale<by = 2.0>(x)
  b = If(c) <then_branch = t () => (float[N,3] r) { r = Add(a, w) },
             else_branch = e () => (float[N,3] r) <float k = {2}> { r = Mul(a, k) }>
  y, all = Loop(n, "", b) <body = l (int64 i, bool go, float[N,3] v)
    => (bool on, float[N,3] u, float[N,3] v) { on = Identity(go) u = Relu(v) }>
}
<domain: "local", opset_import: ["" : 18]>
Scale <by, other: int = 3> (v) => (r) { k = Constant<value_float: float = @by>() r = Mul(v, k) }
"""

ATTRIBUTES = """
<ir_version: 3, opset_import: ["" : 9, "other" : 1]>
g (float[1,1,4,4] x, float[1,1,1,1] w) => (float[1,1,-1,4] y) <float[1,1,1,1] w = {2}> {
  i = Constant<value_ints = [1, 2]>()
  s = Constant<value_strings = ["a", "bc"]>()
  t = Constant<value = int32[2] {1, 2}>()
  c = Conv<pads = [0, 0, 0, 0], auto_pad = "NOTSET">(x, w)
  y = other.Op<f = 1.5, fs = [1.0, 2.0], t = double[1] {3}>(c, i, s, t)
}
"""


def reading(*tensors, sparse=()):
    """A model whose one node reads all of these."""
    names = [tensor.name for tensor in tensors] + [tensor.values.name for tensor in sparse]
    node = helper.make_node("Op", names, ["y"], domain="other", tensors=tensors[:1] or None)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    return helper.make_model(helper.make_graph([node], "g", [], [y], tensors, None, None, sparse))


def models(folder):
    for _ in range(8):  # as often as the many models of one tensor
        yield from map(parser.parse_model, (CONTROL_FLOW, ATTRIBUTES))
    for dtype in sorted(helper.get_all_tensor_dtypes() - {TensorProto.STRING}):
        array = np.ones((2, 3)).astype(helper.tensor_dtype_to_np_dtype(dtype))
        typed = helper.make_tensor("typed", dtype, array.shape, array.ravel())
        yield reading(typed, numpy_helper.from_array(array, "raw"))
    yield reading(helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b"bc"]))
    values = numpy_helper.from_array(np.ones(2, np.float32), "values")
    for indices in ([0, 5], [[0, 0], [1, 2]]):
        sparse = helper.make_sparse_tensor(
            values, numpy_helper.from_array(np.array(indices)), [2, 3]
        )
        model = reading(sparse=[sparse])
        model.graph.node.append(helper.make_node("Constant", [], ["k"], sparse_value=sparse))
        yield model
    (folder / "weights.bin").write_bytes(bytes(4096))
    for offset in (0, 8, 4088):
        onnx.external_data_helper.set_external_data(values, "weights.bin", offset, 8)
        model = reading(values)
        for tensor in (model.graph.initializer[0], model.graph.node[0].attribute[0].tensors[0]):
            tensor.ClearField("raw_data")
        yield model


def main(folder):
    folder.mkdir(parents=True)
    for index, model in enumerate(models(folder)):
        (folder / f"{index}.onnx").write_bytes(model.SerializeToString())
    for index, dtype in enumerate(["<f4", ">i8", "?", "<f2", ">c8", "<U3", "S2"]):
        array = np.arange(6).reshape(2, 3).astype(dtype)
        np.save(folder / f"{index}.npy", array.T if index % 2 else array)
        (np.savez if index % 2 else np.savez_compressed)(folder / f"{index}.npz", x=array, y=1)
    shapes = ["B,3,32*H,32*W", "1x3x224x224", "[(N+1)//2, N%4*M-1]", "(A+B)*(A-2)//(C*3)%7"]
    for index, text in enumerate(shapes):
        (folder / f"{index}.shape").write_text(text)
    for index, text in enumerate(["2:32", "2..32", "2-32", "2:", "7"]):
        (folder / f"{index}.range").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
