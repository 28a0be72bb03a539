"""Types that ONNX Runtime has no kernel for are computed in another, and losses are reported."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import onnxport
from files import converted, floats, outputs, parsed, saved
from support import Call, assert_agrees

ROOT = Path(__file__).parents[2]


def losses(report):
    return [note for note in report.notes if "lose precision" in note]


@pytest.mark.parametrize("opset", [None, 13, 22])
def test_export_names_the_line_that_loses_precision(opset, path):
    model = Call(lambda x: x.tan() + x.exp())
    x = torch.rand(2, 3, dtype=torch.float64)
    (note,) = losses(onnxport.export(model, x, path, shapes={"x": "B,3"}, opset=opset))
    assert "Tan of float64 is computed in float32" in note
    assert f"test_kernels.py:{model.function.__code__.co_firstlineno}" in note
    assert_agrees(path, model, torch.rand(5, 3, dtype=torch.float64))


def test_export_widens_without_a_word(path):
    def forward(x):
        wide = x.bfloat16()[:, None].expand(-1, 2, -1).tril().repeat(1, 1, 2)
        return wide.float(), torch.where(x > 0, x.short(), 3), x.byte().triu()

    model = Call(forward)
    assert not losses(onnxport.export(model, torch.rand(2, 3) * 99, path, shapes={"x": "B,3"}))
    assert_agrees(path, model, torch.rand(4, 3) * 99)


def test_export_reaches_into_branches(path):
    model = Call(lambda x: x.erf() if x.shape[0] > 2 else x.atan())
    x = torch.rand(2, 3, dtype=torch.float64)
    assert len(losses(onnxport.export(model, x, path, shapes={"x": "B,3"}))) == 2
    assert_agrees(path, model, torch.rand(5, 3, dtype=torch.float64))


@pytest.mark.parametrize(
    ("kind", "body", "x", "expected", "is_lossy"),
    [
        ("double", "y = Erf(x)", [[0.0, 9.0]], [[0, 1]], True),
        ("int64", "y = Gemm<transA=1>(x, x)", [[2, -3]], [[4, -6], [-6, 9]], True),
        ("int16", "n = Neg(x) y = Max(x, n)", [[2, -32767]], [[2, 32767]], False),
        ("bool", "n = Not(x) y = Where(x, n, n)", [[True, False]], [[False, True]], False),
        ("uint64", "y = Trilu<upper=0>(x)", [[2**64 - 1, 1]], [[2**64 - 1, 0]], False),
        (
            "float",
            "h = Cast<to=16>(x) s = Add(h, h) p = Mul(s, h) y = Cast<to=1>(p)",
            [[1.5, -3]],
            [[4.5, 18]],
            False,
        ),
    ],
)
def test_convert_makes_the_file_load(kind, body, x, expected, is_lossy, tmp_path):
    source = parsed(f"g ({kind}[N,2] x) => ({kind}[M,2] y) {{ {body} }}")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(source.graph.input[0].type.tensor_type.elem_type)
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        outputs(source, x=np.array(x, dtype))
    result = converted(source, tmp_path)
    onnx.checker.check_model(result, full_check=True)
    (y,) = outputs(result, x=np.array(x, dtype))
    np.testing.assert_array_equal(y, np.array(expected, dtype), strict=True)
    report = onnxport.convert(saved(source, tmp_path / "a.onnx"), tmp_path / "b.onnx")
    assert bool(losses(report)) == is_lossy


def test_convert_keeps_what_the_runtime_can_run(tmp_path):
    source = parsed(
        "g (float16[N] x, double[N] d) => (float16[N] y, double[N] e) { y = Erf(x) e = Elu(d) }"
    )
    assert [node.op_type for node in converted(source, tmp_path).graph.node] == ["Erf", "Elu"]


@pytest.mark.parametrize("opset", [None, 11])
@pytest.mark.parametrize(
    "between",
    [
        "m = Concat<axis=0>(t)",
        "m = Identity(t)",
        "c = Constant<value_float=1.0>() m = Mul(t, c)",
    ],
)
def test_convert_writes_no_product_that_the_runtime_fuses_wrongly(between, opset, tmp_path):
    body = f"t = Transpose(a) {between} y = MatMul(m, v)"
    source = parsed(f"g (float[3,4] a, float[3] v) => (float[4] y) {{ {body} }}")
    a, v = floats(3, 4), floats(3)
    (y,) = outputs(converted(source, tmp_path, opset=opset), a=a, v=v)
    np.testing.assert_allclose(y, a.T @ v, atol=1e-5)


def test_export_writes_no_product_that_the_runtime_fuses_wrongly(path):
    model = Call(lambda x: (x.T @ x[:, 0], torch.addmv(x[0], x.T * 2, x[:, 1]), x.T @ x[:, 2]))
    onnxport.export(model, torch.randn(3, 4), path, shapes={"x": "N,4"}, verify=False)
    assert_agrees(path, model, torch.randn(5, 4))


def test_table_lists_what_the_installed_runtime_lacks():
    script = runpy.run_path(str(ROOT / "scripts/missing_kernels.py"))
    listed, found = script["listed"]("onnxruntime"), script["measured"]([20])
    assert len(found) > 100
    assert found <= listed, "run scripts/missing_kernels.py"
