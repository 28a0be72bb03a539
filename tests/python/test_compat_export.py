"""`onnxport.compat.export`, called as scripts call `torch.onnx.export`."""

import io

import onnx
import pytest
import torch
from torch import nn
from torch.export import Dim

import onnxport
from onnxport.compat import export
from support import Call, assert_agrees, run


class Pair(nn.Module):
    def forward(self, x, y=None, z=None):
        return x.sum(1) * 2, y.sum(1) - (0 if z is None else z.sum())


class Sum(nn.Module):
    def forward(self, x, y):
        return x + y


def ports(path):
    graph = onnx.load(path).graph
    return {
        port.name: [axis.dim_param or axis.dim_value for axis in port.type.tensor_type.shape.dim]
        for port in [*graph.input, *graph.output]
    }


def refusal(*args, **kwargs):
    with pytest.raises(onnxport.Error) as error:
        export(*args, **kwargs)
    return error.value.diagnostics[0]


def test_a_call_from_2020(path):
    model = nn.Conv2d(3, 4, 3, stride=2)
    axes = {0: "batch size", 2: "height", 3: "width"}
    export(
        *(model, torch.randn(1, 3, 9, 9, requires_grad=True), str(path), True, False),
        *(torch.onnx.TrainingMode.EVAL, ["image"], ["features"]),
        opset_version=11,
        do_constant_folding=True,
        example_outputs=None,
        enable_onnx_checker=True,
        strip_doc_string=True,
        _retain_param_name=True,
        use_external_data_format=False,
        custom_opsets={},
        operator_export_type=torch.onnx.OperatorExportTypes.ONNX_ATEN_FALLBACK,
        dynamic_axes={"image": axes, "features": axes | {3: "columns"}},
    )
    assert ports(path) == {
        "image": ["batch size", 3, "height", "width"],
        "features": ["batch size", 4, "(height + 1)//2 - 1", "columns"],
    }
    assert onnx.load(path).opset_import[0].version == 11
    assert_agrees(path, model, torch.randn(2, 3, 5, 12))


@pytest.mark.parametrize("length", [5, 7])
def test_one_name_on_unrelated_axes(length, path):
    axes = {"x": {1: "length"}, "y": {1: "length"}}
    export(Pair(), (torch.randn(2, 5), torch.randn(2, length)), path, dynamic_axes=axes)
    assert (ports(path)["x"], ports(path)["y"]) == ([2, "length"], [2, "length_1"])
    assert_agrees(path, Pair(), torch.randn(2, 3), torch.randn(2, 9))


def test_one_name_on_axes_that_the_model_ties(path):
    axes = {name: {0: "batch"} for name in ("x", "y", "output")}
    export(Sum(), (torch.randn(1, 5), torch.randn(1, 5)), path, dynamic_axes=axes)
    assert list(ports(path).values()) == [["batch", 5]] * 3


def test_a_restricted_axis_gets_a_requirement(path):
    model = Call(lambda x: x.reshape(-1, 32).sum(1))
    program = export(model, torch.randn(64), path, dynamic_axes={"x": [0]})
    assert [r.condition for r in program.report.requirements] == ["x_dynamic_axes_1 % 32 == 0"]
    assert_agrees(path, model, torch.randn(96))
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.randn(33))


def test_an_axis_that_varies_less_than_asked_warns(path):
    with pytest.warns(UserWarning, match="the model takes only 3"):
        export(nn.Linear(3, 2), torch.randn(2, 3), path, dynamic_axes={"input": [0, 1]})
    with pytest.warns(UserWarning, match=r"axis 0 of `x` is limited to 2\.\."):
        export(Call(torch.squeeze), torch.randn(4, 3), path, dynamic_axes={"x": [0]})


def test_a_name_that_matches_nothing(path):
    arguments = nn.ReLU(), torch.randn(2), path
    assert refusal(*arguments, dynamic_axes={"inptu": [0]}).code == "unknown-name"
    assert not path.exists()
    with pytest.warns(UserWarning, match="`scores`, which is no input or output"):
        export(*arguments, dynamic_axes={"input": [0], "scores": [0]})


n = Dim("n", min=2, max=9)
SHAPES = {
    "by name": ({"x": {0: n}, "y": {0: n}}, ["n", 5], ["n", 5]),
    "by position": (((n, Dim.STATIC), [n, 5]), ["n", 5], ["n", 5]),
    "derived": ({"x": {0: 2 * n, -1: n + 3}, "y": None}, ["2*n", "n + 3"], [4, 5]),
    "strings": ([{0: "rows"}, {1: "columns"}], ["rows", 5], [4, "columns"]),
    "hints": (({0: Dim.DYNAMIC(max=8)}, {0: None, 1: Dim.AUTO}), ["B", 5], [4, "T"]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_dynamic_shapes(name, path):
    given, *wanted = SHAPES[name]
    x = torch.randn(4, 5)
    export(Pair(), (x, x), path, dynamic_shapes=given, input_names=["a", "b"])
    assert [ports(path)["a"], ports(path)["b"]] == wanted


def test_the_ranges_of_dims_are_kept_and_auto_may_be_fixed(path):
    program = export(nn.Linear(3, 2), (torch.randn(2, 3),), dynamic_shapes=[(n, Dim.AUTO)])
    assert (program.report.ranges, program.report.inputs[0].shape) == ({"n": (2, 9)}, ["n", 3])


def test_dynamic_shapes_of_nested_arguments_and_from_collections(path):
    model, a, b = Call(lambda x: x["a"] + x["b"][0].sum()), torch.randn(3), torch.randn(4)
    args = ({"a": a, "b": [b]}, {})
    collection, more = torch.export.ShapesCollection(), torch.export.AdditionalInputs()
    collection[b] = {0: Dim("N")}
    more.add(({"a": a, "b": [torch.randn(6)]},))
    for given in ({"x": {"a": None, "b": [{0: "N"}]}}, collection, more):
        export(model, args, path, dynamic_shapes=given)
        assert ports(path) == {"x.a": [3], "x.b.0": ["N"], "output": [3]}


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({"input_names": ["a", "b", "c"]}, {"a": 1, "b": 2, "c": 3}),
        ({"input_names": ["a", "b", "c"], "dynamo": True}, {"a": 1, "b": 3, "c": 2}),
        ({"input_names": ["x", "y", "z"], "dynamo": True}, {"x": 1, "y": 2, "z": 3}),
        ({"input_names": ["x", "z", "y"]}, {"x": 1, "y": 2, "z": 3}),
    ],
)
def test_a_dict_at_the_end_holds_keywords(options, lengths, path):
    x, y, z = (torch.randn(2, length) for length in (1, 2, 3))
    export(Pair(), (x, {"z": z, "y": y}), path, **options)
    assert {name: ports(path)[name][1] for name in lengths} == lengths


def test_a_list_is_one_argument_and_a_named_number_an_input(path):
    export(Call(torch.cat), [torch.randn(2), torch.randn(3)], path)
    assert list(ports(path)) == ["x.0", "x.1", "output"]
    export(Sum(), (torch.ones(2), 3), path, input_names=["x", "shift"])
    assert run(path, torch.ones(2), torch.tensor(5))[0].tolist() == [6, 6]


def test_buffers_and_layouts(path):
    model, x, buffer = nn.Linear(40, 40), torch.randn(2, 40), io.BytesIO()
    assert export(model, x, buffer, dynamo=False) is None
    path.write_bytes(buffer.getvalue())
    assert_agrees(path, model, x)
    export(model, x, path, keep_initializers_as_inputs=True)
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.load(path).graph
    assert {port.name for port in graph.input} == {"input", *(w.name for w in graph.initializer)}
    assert_agrees(path, model, x)
    export(model, x, path, external_data=True)
    assert path.with_suffix(".onnx.data").stat().st_size >= 6400
    assert_agrees(path, model, x)


def test_the_program_runs_and_saves(path):
    model, x, y = Pair(), torch.randn(2, 3), torch.randn(2, 4)
    program = export(model, (x,), kwargs={"y": y, "z": x}, dynamo=True)
    torch.testing.assert_close(program(x, z=x + 1, y=y), model(x, y, x + 1))
    program.optimize()
    program.model.metadata_props["licence"] = "MIT"
    program.save(path)
    assert_agrees(path, model, x, y, x)
    for saved in (onnx.load(path), program.model_proto):
        assert {entry.key: entry.value for entry in saved.metadata_props}["licence"] == "MIT"


def test_the_model_is_told_that_it_is_exported(path):
    model = Call(lambda x: x.sigmoid() if torch.onnx.is_in_onnx_export() else x)
    export(model, torch.randn(3), path)
    assert run(path, torch.zeros(3))[0].tolist() == [0.5] * 3
    assert not torch.onnx.is_in_onnx_export()


def test_other_kinds_of_model(path):
    model, x = nn.Linear(3, 2).eval(), torch.randn(4, 3)
    program = torch.export.export(model, (x,), dynamic_shapes=[{0: Dim("n")}])
    export(program, f=path)
    assert_agrees(path, model, torch.randn(7, 3))
    export(lambda x: model(x), x, path, dynamic_axes={"x": [0]})
    assert_agrees(path, model, torch.randn(7, 3))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"export_params": False}, "unsupported-option"),
        ({"training": torch.onnx.TrainingMode.TRAINING}, "unsupported-option"),
        ({"training": torch.onnx.TrainingMode.PRESERVE}, "unsupported-option"),
        ({"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_ATEN}, "unsupported-option"),
        ({"custom_translation_table": {print: print}}, "unsupported-option"),
        ({"export_modules_as_functions": True}, "unsupported-option"),
        ({"opset_version": 3}, "unsupported-opset"),
        ({"opset": 13}, "bad-argument"),
        ({"input_names": ["a", "b"]}, "bad-argument"),
        ({"output_names": ["a", "b"]}, "bad-argument"),
        ({"input_names": ["a"], "output_names": ["a"]}, "bad-argument"),
        ({"input_names": [0]}, "bad-argument"),
        ({"dynamic_axes": {"input": [2]}}, "shape-mismatch"),
        ({"dynamic_axes": {"input": {"0": "n"}}}, "bad-argument"),
        ({"dynamic_shapes": {"x": {0: n}}}, "bad-argument"),
        ({"dynamic_shapes": [(n,)]}, "bad-argument"),
        ({"dynamic_shapes": [(n, 4)]}, "bad-argument"),
        ({"dynamic_shapes": [(n, n)]}, "shape-mismatch"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(options, code, path):
    assert refusal(nn.Linear(3, 2), torch.randn(2, 3), path, **options).code == code
    assert not any(path.parent.iterdir())


def test_a_cache_may_start_empty(path):
    class Step(nn.Module):
        def forward(self, x, past):
            present = torch.cat([past, x], 1)
            return present.softmax(1).reshape(len(x), -1), present

    args = torch.randn(2, 1, 4), torch.randn(2, 3, 4)
    program = export(Step(), args, path, dynamic_axes={"x": {1: "n"}, "past": {1: "p"}})
    assert program.report.ranges == {"n": (1, None), "p": (0, None)}
    assert_agrees(path, Step(), torch.randn(2, 5, 4), torch.randn(2, 0, 4))


def test_a_refusal_speaks_of_dynamic_axes(path):
    said = refusal(Call(torch.squeeze), torch.randn(1, 3), path, dynamic_axes={"x": [0]})
    assert said.help.startswith("do not make axis 0 of `x` dynamic, or give an example")


def test_an_output_that_is_not_listed_has_the_label_of_its_input(path):
    x, axes = torch.ones(2, 3), {"x": {0: "batch size"}, "y": {0: "batch size"}}
    export(Sum(), (x, x), path, dynamic_axes=axes)
    assert ports(path) == {name: ["batch size", 3] for name in ("x", "y", "output")}


def test_a_program_does_not_pass_off_a_later_export_as_its_own(path):
    x = torch.ones(2)
    program = export(nn.ReLU(), x, path)
    program.save(path)
    assert program.model_proto.graph.node[0].op_type == "Relu"
    export(nn.Tanh(), x, path)
    for use in (lambda: program(x), lambda: program.model, lambda: program.save(io.BytesIO())):
        with pytest.raises(onnxport.Error, match="was changed"):
            use()
