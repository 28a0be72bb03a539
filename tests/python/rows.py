"""Runs a table's rows: exports them at one size, and compares them with PyTorch at others."""

import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import torch

import onnxport
from onnxport._capture.modes import DispatchMode
from onnxport._tree import tensors
from support import Call

DTYPES = [torch.float64, torch.float16, torch.int64, torch.bool]
# Of the largest finite magnitude in a result. ONNX holds attributes in float32.
TOLERANCES = {"float64": 1e-6, "float32": 1e-4, "float16": 1e-2}

# The operators that any export of rows has recorded.
reached = set()


def converted(x, dtype):
    """Normal noise as another type, with both signs or both truth values."""
    if dtype == torch.bool:
        return x > 0
    return x.to(dtype) if dtype.is_floating_point else (x * 4).to(dtype)


def outcome(row, x):
    """The row's results as arrays, or None if PyTorch rejects this type or size."""
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            return [tensor.numpy() for _, tensor in tensors(row(x.clone()))]
    except (RuntimeError, TypeError, IndexError, ValueError, ZeroDivisionError):
        return None


def export(rows, x, path, **options):
    dispatch = DispatchMode.__torch_dispatch__

    def watched(mode, op, types, args=(), kwargs=None):
        # PyTorch's parser turns sizes into numbers for some factories, and they are put back later.
        has_tensors = bool(tensors(args)) and op.name() != "aten::lift_fresh"
        if not mode._session.busy and (not has_tensors or mode._session.is_traced(args)):
            reached.add(op.name())
        return dispatch(mode, op, types, args, kwargs)

    model = Call(lambda x: [row(x) for row in rows])
    with (
        mock.patch.object(DispatchMode, "__torch_dispatch__", watched),
        warnings.catch_warnings(action="ignore"),
    ):
        onnxport.export(model, x, path, verify=False, **options)


def assert_same(actual, expected, given, label):
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, label, strict=True)
        return
    share = max(TOLERANCES[expected.dtype.name], TOLERANCES.get(given.dtype.name, 0))
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(
        actual, expected, 0, share * (scale + 0.01), True, label, strict=True
    )


def check(rows, inputs, required=(), **options):
    """Compares each row on the inputs that PyTorch accepts, which must include `required` ones.

    The first input is the example. Rows share a file if they accept the same inputs.
    """
    files = defaultdict(dict)
    for row in rows:
        outcomes = [outcome(row, x) for x in inputs]
        accepted = tuple(i for i, results in enumerate(outcomes) if results is not None)
        assert set(required) <= set(accepted), f"PyTorch rejects {place_of(row)}"
        if accepted[:1] == (0,) and len(accepted) > 1:
            files[accepted][row] = outcomes
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = 1
    for accepted, wanted in files.items():
        with tempfile.TemporaryDirectory() as folder:
            export(list(wanted), inputs[0], path := Path(folder, "model.onnx"), **options)
            session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
        for i in accepted:
            x = inputs[i].numpy()
            expected = [(row, each) for row, outcomes in wanted.items() for each in outcomes[i]]
            for actual, (row, each) in zip(session.run(None, {"x": x}), expected, strict=True):
                assert_same(actual, each, x, f"{place_of(row)} at {x.shape}")


def place_of(row):
    code = getattr(row, "__code__", None)
    return f"{Path(code.co_filename).name}:{code.co_firstlineno}" if code else repr(row)
