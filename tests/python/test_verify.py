"""Verification can fail, and does not fail on what is only rounding."""

import os

import onnx
import pytest
import torch
from torch import nn

import onnxport
from onnxport._runtime import OnnxRuntime
from support import Call


@pytest.fixture
def plant(monkeypatch):
    """Changes each graph between writing and verifying, as a fault in a lowering would."""

    def install(change):
        load = OnnxRuntime.load

        def load_changed(runtime, file):
            model = onnx.load(file)
            change(model.graph)
            onnx.save(model, file)
            load(runtime, file)

        monkeypatch.setattr(OnnxRuntime, "load", load_changed)

    return install


def swap(right, wrong):
    def change(graph):
        (node,) = (node for node in graph.node if node.op_type == right)
        node.op_type = wrong

    return change


def refusal(path, model, example, **options):
    with pytest.raises(onnxport.Error) as caught:
        onnxport.export(model, example, path, **options)
    assert caught.value.diagnostics[0].code == "verification-failed"
    assert not os.listdir(path.parent)
    return str(caught.value)


def test_a_wrong_lowering_is_caught(path, plant):
    plant(swap("Tanh", "Softsign"))
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)).eval()
    assert "output `output` is wrong (the example)" in refusal(path, model, torch.randn(2, 4))


def test_a_wrong_lowering_is_caught_though_the_example_hides_it(path, plant):
    plant(swap("Relu", "Abs"))
    assert "(other values)" in refusal(path, Call(torch.relu), torch.zeros(16))


def test_a_frozen_size_is_caught(path, plant):
    def freeze(graph):
        (node,) = (node for node in graph.node if node.op_type == "Mul")
        graph.initializer.append(onnx.numpy_helper.from_array(torch.tensor(12.0).numpy(), "frozen"))
        node.input[1] = "frozen"

    plant(freeze)
    model = Call(lambda x: x * x.shape[0])
    assert "is wrong at N=1" in refusal(path, model, torch.randn(12), shapes={"x": "N"})


def test_a_fault_on_the_far_side_of_a_branch_is_caught(path, plant):
    def branching(x):
        if x.shape[0] == 77:
            return x.sin()
        return x + 1

    def change(graph):
        for body in (a.g for node in graph.node for a in node.attribute if a.HasField("g")):
            for node in body.node:
                node.op_type = node.op_type.replace("Sin", "Cos")

    plant(change)
    assert "is wrong at N=77" in refusal(path, Call(branching), torch.randn(12), shapes={"x": "N"})


def test_a_model_that_acts_differently_on_each_call_is_caught(path):
    factors = iter(range(1, 100))
    assert "is wrong" in refusal(path, Call(lambda x: x * next(factors)), torch.randn(3))


def test_the_report_lists_what_was_run(path):
    options = {"shapes": {"x": "B,N"}, "examples": [torch.randn(7, 50)]}
    report = onnxport.export(Call(torch.tanh), torch.randn(2, 12), path, **options)
    assert [(trial.purpose, *trial.sizes.values()) for trial in report.verification.trials] == [
        ("the example", 2, 12),
        ("examples[0]", 7, 50),
        ("other values", 2, 12),
        ("low corner", 1, 1),
        ("odd sizes", 3, 9),
        ("larger sizes", 3, 14),
    ]
    assert report.verification.largest_error < 1e-5


def test_made_up_token_ids_stay_legal(path):
    model, ids = nn.Embedding(5, 4).eval(), torch.tensor([[4, 0, 2]])
    report = onnxport.export(model, ids, path, shapes={"input": "B,S"})
    assert not any(trial.skipped for trial in report.verification.trials)


def test_a_model_that_magnifies_rounding_is_not_refused(path):
    model = nn.Sequential(
        nn.Linear(256, 256), nn.Tanh(), Call(lambda x: torch.sin(2000 * x))
    ).eval()
    report = onnxport.export(model, torch.randn(8, 256), path)
    assert any(trial.needed_noise for trial in report.verification.trials)
    assert "rounding noise" in str(report)


def test_indices_that_do_not_fit_a_shorter_axis_skip_no_trial(path):
    model = Call(lambda x: x["rows"][x["picked"]])
    example = {"rows": torch.randn(12, 2), "picked": torch.tensor([10, 11])}
    report = onnxport.export(model, (example,), path, shapes={"x.rows": "N,2"})
    assert not any(trial.skipped for trial in report.verification.trials)
    assert "zeros for integers" in str(report)


def test_an_output_with_nothing_to_compare_is_named(path):
    report = onnxport.export(Call(lambda x: (x + 1, (-x.exp()).sqrt())), torch.randn(3), path)
    assert report.verification.never_finite == ["output.1"]
    assert "only NaN or infinity" in str(report)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_each_float_type_is_verified(path, dtype):
    model, example = nn.Linear(4, 3, dtype=dtype).eval(), torch.randn(2, 4, dtype=dtype)
    report = onnxport.export(model, example, path, shapes={"input": "B,4"})
    assert report.verification.largest_error <= 4 * torch.finfo(dtype).eps
