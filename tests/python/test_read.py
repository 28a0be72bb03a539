"""Whatever a file holds comes out of `convert` again."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxport
from files import converted, floats, outputs, parsed, saved

FOREIGN = "g (float[2] x) => (float[2] y) { y = mine.Op(x, w) }"
DTYPES = [name for name in TensorProto.DataType.keys() if name != "UNDEFINED"]  # noqa: SIM118


def by_name(items):
    return {item.name: item for item in items}


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
@pytest.mark.parametrize("name", DTYPES)
def test_every_data_type(tmp_path, name, raw):
    number = TensorProto.DataType.Value(name)
    values = np.array([1, 0, 1, 1, 0, 1, 1] if "2" in name else [1, 2, 4, 1, 1, 2, 1])
    if name == "STRING":
        values = np.array(["", "é", "a\0b"], object)
    values = values.astype(helper.tensor_dtype_to_np_dtype(number))
    typed = helper.make_tensor("w", number, values.shape, values)
    model = parsed(FOREIGN)
    model.graph.initializer.append(numpy_helper.from_array(values, "w") if raw else typed)
    (weight,) = converted(model, tmp_path).graph.initializer
    assert weight.data_type == number
    assert numpy_helper.to_array(weight).tolist() == numpy_helper.to_array(typed).tolist()


def test_every_kind_of_attribute(tmp_path):
    tensor = numpy_helper.from_array(floats(2))
    sparse = helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.array([1, 3])), [5])
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(1, ["N"]))
    bodies = [parsed(f"b{i} () => (float[2] z) {{ z = Neg(x) }}").graph for i in range(11)]
    single = {"f": 0.1, "i": -3, "s": b"\xff", "t": tensor, "sp": sparse, "tp": kind}
    attributes = {**single, **{f"{key}_list": [value] * 2 for key, value in single.items()}}
    model = parsed(FOREIGN, w=floats(2))
    node = model.graph.node[0]
    node.attribute.extend(helper.make_attribute(k, v, doc_string=k) for k, v in attributes.items())
    node.attribute.append(helper.make_attribute("none", [], attr_type=onnx.AttributeProto.GRAPHS))
    node.attribute.append(helper.make_attribute("graphs", bodies))
    before = by_name(node.attribute)
    after = by_name(converted(model, tmp_path).graph.node[0].attribute)
    assert [g.name for g in after.pop("graphs").graphs] == [g.name for g in bodies]
    assert after == {name: value for name, value in before.items() if name != "graphs"}


def test_names_order_and_metadata(tmp_path):
    text = "net (float[N,2] z, float[N,?] a) => (float[N,2] y, float[K,?] b) {"
    model = parsed(text + "[first] t = Mul(z, w)  b = Neg(a)  y = Erf(t) }", w=floats(2))
    model.producer_name, model.doc_string, model.model_version = "someone", "words", 7
    graph = model.graph
    for part in (model, graph, graph.node[0], graph.input[0], graph.initializer[0]):
        part.doc_string = "words"
        helper.set_metadata_props(part, {"z": "1", "a": "2"})
    graph.input[0].type.denotation = "IMAGE"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    result = converted(model, tmp_path)
    result.graph.ClearField("value_info")
    for node in (*graph.node, *result.graph.node):
        node.domain = node.domain
    assert result == model


def test_fields_from_a_later_onnx_pass_through(tmp_path):
    unknown = b"\xfa\x07\x05later"  # field 127
    model = parsed(FOREIGN, w=floats(2))
    for part in (model, model.graph, model.graph.node[0], model.graph.initializer[0]):
        part.MergeFromString(unknown)
    assert converted(model, tmp_path).SerializeToString().count(unknown) == 4


def test_unsorted_nodes_are_sorted_also_by_what_their_bodies_read(tmp_path):
    model = parsed("""g (float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] r) { r = Sin(s)  s = Cos(t) },
                   else_branch = b () => (float[2] r) { r = Neg(x) }>
        t = Exp(x) }""")
    result = converted(model, tmp_path, verify=False)
    onnx.checker.check_model(result, full_check=True)
    (y,) = outputs(result, x=floats(2), c=np.array(True))
    np.testing.assert_allclose(y, np.sin(np.cos(np.exp(floats(2)))), rtol=1e-5)


def test_constants_of_one_name_in_two_bodies_stay_apart(tmp_path):
    model = parsed("""g (bool c) => (float y) {
        y = If(c) <then_branch = a () => (float k) { k = Constant<value_float = 1.0>() },
                   else_branch = b () => (float k) { k = Constant<value_float = 2.0>() }> }""")
    result = converted(model, tmp_path)
    onnx.checker.check_model(result, full_check=True)
    assert [outputs(result, c=np.array(c))[0] for c in (True, False)] == [1, 2]


def test_outputs_that_are_inputs_constants_or_each_other(tmp_path):
    model = parsed(
        """g (float[2] x) => (float[2] x, float[2] a, float[2] b, float[2] c, float[2] w) {
        a = Identity(x)  b = Neg(x)  c = Identity(b) }""",
        w=floats(2),
    )
    result = converted(model, tmp_path)
    onnx.checker.check_model(result, full_check=True)
    assert [port.name for port in result.graph.output] == ["x", "a", "b", "c", "w"]


def test_local_functions(tmp_path):
    model = parsed("""g (float[N] x) => (float[N] y) { t = mine.F<k = 3.0>(x)  y = mine.F(t) }
        <domain: "mine", opset_import: ["" : 18]>
        F <k: float = 2.0> (a) => (b) {
          k = Constant<value_float: float = @k>()  one = Constant<value_float = 1.0>()
          p = Mul(a, k)  b = Add(p, one) }""")
    result = converted(model, tmp_path)
    onnx.checker.check_model(result, full_check=True)
    assert outputs(result, x=np.ones(1, np.float32))[0] == 9


def test_sparse_initializers_and_left_out_results(tmp_path):
    model = parsed('g (float[4] x) => (int64[?] n) { s = Add(x, w)  u, "", "", n = Unique(s) }')
    values = numpy_helper.from_array(floats(2), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1, 3])), [4])
    model.graph.sparse_initializer.append(sparse)
    graph = converted(model, tmp_path).graph
    assert list(graph.sparse_initializer) == [sparse]
    assert graph.node[-1].output == ["u", "", "", "n"]


def test_a_file_with_no_standard_opset_and_an_output_that_is_no_tensor(tmp_path):
    model = parsed("""g (float[N,2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 5]>(x) }""")
    del model.opset_import[0]
    result = converted(model, tmp_path)
    assert (result.opset_import, result.graph.output) == (model.opset_import, model.graph.output)


def test_a_size_of_minus_one_is_unknown(tmp_path):
    model = parsed("g (float[1,2] x) => (int64[2] y) { y = Shape(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert outputs(converted(model, tmp_path), x=floats(5, 2))[0].tolist() == [5, 2]


def test_equal_labels_do_not_make_equal_sizes(tmp_path):
    model = parsed("""g (float[N] a, float[N] b) => (int64[1] y) {
        m = Shape(a)  n = Shape(b)  y = Sub(m, n) }""")
    assert outputs(converted(model, tmp_path), a=floats(5), b=floats(2))[0] == 3


def test_weights_listed_as_inputs(tmp_path, path):
    text = "g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }"
    model = parsed(text, opset=8, ir_version=3, w=floats(2))
    report = onnxport.convert(saved(model, path), tmp_path / "frozen.onnx")
    assert [port.name for port in report.inputs] == ["x"]
    assert "constants: `w`" in report.notes[0]
    onnx.checker.check_model(report.path)

    kept = converted(model, tmp_path, keep_weight_inputs=True)
    assert (kept.ir_version, kept.graph.input) == (3, model.graph.input)
    assert kept.graph.initializer == model.graph.initializer


def test_an_opset_older_than_7(tmp_path):
    model = parsed("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=6, ir_version=3)
    assert converted(model, tmp_path).opset_import[0].version == 7


def test_an_opset_that_we_do_not_know_is_left_alone(tmp_path):
    model = parsed("g (float[2] x) => (float[2] y) { t = Identity(x)  y = Neg(t) }", opset=999)
    result = converted(model, tmp_path)
    assert [node.op_type for node in result.graph.node] == ["Identity", "Neg"]
    assert result.opset_import == model.opset_import


def test_tensors_that_only_annotations_name_are_kept(tmp_path):
    model = parsed("g (float[2] x) => (float[2] y) { y = Neg(x) }", scale=floats(1), no=floats(3))
    annotation = model.graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    graph = converted(model, tmp_path).graph
    assert list(by_name(graph.initializer)) == ["scale"]
    assert list(graph.quantization_annotation) == [annotation]
