"""`convert` and `verify` on files: options, reports, and what verification catches."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import onnxport
from files import converted, floats, parsed, refusal, saved
from onnxport import _cli, _runtime


def unary(nodes, shape="N,4", opset=18, **weights):
    return parsed(f"g (float[{shape}] x) => (float[?,?] y) {{ {nodes} }}", opset, **weights)


@pytest.fixture
def pair(tmp_path):
    """Saves two models, or one twice, and gives their paths."""
    return lambda a, b=None: (saved(a, tmp_path / "a.onnx"), saved(b or a, tmp_path / "b.onnx"))


@pytest.fixture
def feeds(monkeypatch):
    """The inputs of each run that succeeds."""
    seen, run = [], _runtime.OnnxRuntime.run

    def recording(self, inputs):
        results = run(self, inputs)
        seen.append({name: _runtime.to_array(raw) for name, raw in inputs.items()})
        return results

    monkeypatch.setattr(_runtime.OnnxRuntime, "run", recording)
    return seen


def command(*arguments):
    return _cli.run(list(map(str, arguments)))


def test_the_report(pair):
    source, out = pair(unary("dead = Abs(x)  y = Neg(x)"))
    status, text, _ = command("convert", source, out, "--json")
    report = json.loads(text)
    assert (status, report["source"]["nodes"], report["nodes"], report["opset"]) == (0, 2, 1, 18)
    assert report["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["N", 4]}]
    assert [trial["sizes"]["N"] for trial in report["verification"]["trials"]] == [2, 1, 3]
    assert "the file was not run" in command("convert", source, out, "--no-verify")[1]


def test_convert_imports_neither_torch_nor_onnx(pair):
    check = "import onnxport, sys; onnxport.convert(*sys.argv[1:]); print(*sys.modules)"
    arguments = [sys.executable, "-c", check, *pair(unary("y = Neg(x)"))]
    modules = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.split()
    assert {"torch", "onnx", "onnxruntime"} & set(modules) == {"onnxruntime"}


def test_shapes_fix_and_label_axes(tmp_path):
    result = converted(unary("y = Neg(x)", "N,?"), tmp_path, shapes={"x": "3,W"})
    dims = result.graph.input[0].type.tensor_type.shape.dim
    assert (dims[0].dim_value, dims[1].dim_param) == (3, "W")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"shapes": {"z": "1,4"}}, "unknown-input"),
        ({"shapes": {"x": "1,0"}}, "shape-mismatch"),
        ({"shapes": {"x": "4"}}, "shape-mismatch"),
        ({"ranges": {"M": (1, 2)}}, "unknown-size"),
        ({"opset": 6}, "unsupported-opset"),
        ({"opset": 2**40}, "unsupported-opset"),
        ({"target": "abacus"}, "unknown-target"),
        ({"examples": [{"x": np.zeros((1, 4))}]}, "bad-example"),
        ({"examples": [{"z": floats(1, 4)}]}, "unknown-input"),
        ({"examples": ["lost.npz"]}, "bad-example"),
    ],
)
def test_wrong_options(pair, options, code):
    diagnostic = refusal(onnxport.convert, *pair(unary("y = Neg(x)")), **options)
    assert (diagnostic.code, diagnostic.usage) == (code, True)


def test_a_conversion_that_goes_wrong_writes_nothing(pair, monkeypatch):
    source, out = pair(unary("y = Neg(x)"), unary("y = Abs(x)"))
    older, load = out.read_bytes(), _runtime.OnnxRuntime._load
    monkeypatch.setattr(
        _runtime.OnnxRuntime,
        "_load",
        lambda self, file, how: load(self, file if file == source else out, how),
    )
    assert refusal(onnxport.convert, source, out).code == "verification-failed"
    assert out.read_bytes() == older


def test_a_source_that_the_runtime_cannot_load_is_converted_but_not_called_verified(pair):
    source, out = pair(unary("y = mine.Op(x)"))
    report = onnxport.convert(source, out)
    assert report.verification is None
    assert "cannot load the source" in report.unverified
    assert command("verify", source, out)[0] == 2


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("y = Softmax<axis = 0>(x)", "elements differ"),
        ("s = Softmax(x)  y = Transpose(s)", "the file gives (float32[4, 2])"),
        ("s = Softmax(x)  y = Reshape(s, two_rows)", "at N=1"),
        ("s = Softmax(x)  y = Mul(s, nearly_one)", "elements differ"),
    ],
)
def test_verify_catches(pair, other, cause):
    weights = {"two_rows": np.array([2, 4]), "nearly_one": np.float32([1.001])}
    status, _, err = command("verify", *pair(unary("y = Softmax(x)"), unary(other, **weights)))
    assert status == 1
    assert cause in err


def test_a_source_that_magnifies_rounding_is_named_as_a_cause(pair):
    def waves(factor):
        return unary("t = Mul(x, k)  y = Sin(t)", k=np.float32([factor]))

    notes = refusal(onnxport.verify, *pair(waves(1e7), waves(1e7 + 1))).notes
    assert "the source differs from itself" in notes[-1]


def test_outputs_are_matched_by_name(pair):
    def model(ports):
        return parsed(f"g (float[2] x) => ({ports}) {{ p = Abs(x)  q = Neg(x) }}")

    both = model("float[2] p, float[2] q")
    assert "Verified" in str(onnxport.verify(*pair(both, model("float[2] q, float[2] p"))))
    assert "different outputs" in refusal(onnxport.verify, *pair(both, model("float[2] p"))).message


def test_strings_and_sequences_are_compared(pair):
    def strings(order):
        return parsed(
            f"g (string[N] a, string[N] b) => (string[?] y) {{ y = Concat<axis = 0>({order}) }}"
        )

    def sequence(items):
        return parsed(
            f"g (float[N] a) => (seq(float[N]) y) {{ b = Neg(a)  y = SequenceConstruct({items}) }}"
        )

    for make, other in ((strings, "b, a"), (sequence, "a, a"), (sequence, "a")):
        assert onnxport.verify(*pair(make("a, b"))).verification
        assert (
            refusal(onnxport.verify, *pair(make("a, b"), make(other))).code == "verification-failed"
        )


def test_token_ids_masks_and_lengths_are_legal(pair, feeds):
    model = parsed(
        """g (int64[B,S] a, int64[B,S] b, int64[B] c) => (float[B,S,2] e, float[B,S] m, bool[B] k) {
        narrow = Cast<to = 6>(a)  e = Gather(table, narrow)
        m = Cast<to = 1>(b)  k = Less(one, c) }""",
        table=floats(50, 2),
        one=np.array(1),
    )
    onnxport.verify(*pair(model))
    ids, mask, lengths = feeds[0].values()
    assert 0 <= ids.min() < 25 < ids.max() < 50
    assert mask[0].all() and mask[1, 0] == 1 and mask[1, -1] == 0
    assert lengths.min() >= 1 and lengths.max() == ids.shape[1]


def test_axes_that_must_be_equal_and_labels_that_are_formulas(pair, feeds):
    text = 'g (float[P,"8*K"] a, float[Q,?] b) => (float[?,?] y) { y = Concat<axis = 1>(a, b) }'
    assert not any(
        trial.skipped for trial in onnxport.verify(*pair(parsed(text))).verification.trials
    )
    assert all(feed["a"].shape[1] % 8 == 0 for feed in feeds)


def test_an_example_is_asked_for_and_then_used(pair, tmp_path):
    files = pair(unary("y = Reshape(x, to)", "N,M", to=np.array([97, 1])))
    status, _, err = command("verify", *files)
    assert (status, "--example" in err) == (2, True)
    np.save(tmp_path / "x.npy", floats(1, 97))
    np.savez(tmp_path / "all.npz", x=floats(1, 97))
    for example in (tmp_path / "x.npy", f"x:{tmp_path}/x.npy", tmp_path / "all.npz"):
        assert "M=97 N=1  (example 1)" in command("convert", *files, "--example", example)[1]
    assert command("verify", *files, "--input", "x:1,97")[0] == 0
    assert command("verify", *files, "--range", "M=97:97")[0] == 0


def test_a_model_of_raw_audio_gets_enough_samples(pair):
    model = unary("y = MaxPool<kernel_shape = [400]>(x)", "N,1,L")
    assert "L=6400" in str(onnxport.convert(*pair(model)))


def test_random_operators(pair):
    draws = "p = RandomNormalLike(x)  q = RandomNormalLike(x)  r = RandomUniformLike(x)"
    model = unary(f"{draws}  d = Sub(p, q)  y = Mul(d, r)")
    assert onnxport.convert(*pair(model)).verification.seeded
    assert onnxport.verify(
        *pair(model, unary(f"u = Neg(x)  {draws}  d = Sub(p, q)  y = Mul(r, d)"))
    )
    shared = unary(f"{draws}  d = Sub(p, p)  y = Mul(d, r)")
    assert refusal(onnxport.verify, *pair(model, shared)).code == "verification-failed"


def test_a_file_against_a_pytorch_model(path):
    saved(unary("y = Softmax(x)"), path)
    assert len(onnxport.verify(torch.nn.Softmax(1), path).verification.trials) == 3
    assert refusal(onnxport.verify, torch.nn.Softmax(0), path).code == "verification-failed"
    saved(unary("y = RandomNormalLike(x)"), path)
    assert "by type and shape only" in str(onnxport.verify(torch.nn.Identity(), path))


def written(folder, text, opset=20, name="in.onnx"):
    return saved(parsed(text, opset), folder / name)


def test_a_division_that_would_trap_is_not_folded(tmp_path):
    source = written(
        tmp_path,
        """g (int32[1] x) => (int32[1] y) <int32[1] k = {-2147483648}, int32[1] i = {-1}>
        { q = Div(k, i) y = Add(x, q) }""",
    )
    assert onnxport.convert(source, tmp_path / "out.onnx", verify=False).nodes >= 1


def test_a_backward_slice_to_the_largest_int32_keeps_its_length(tmp_path):
    source = written(
        tmp_path,
        """g (float[4] x) => (int64[1] s)
        <int64[1] back = {-1}, int64[1] far = {2147483647}, int64[1] axis = {0}>
        { y = Slice(x, back, far, axis, back) s = Shape(y) }""",
    )
    assert onnxport.convert(source, tmp_path / "out.onnx").verification.largest_error == 0


def test_a_second_run_changes_nothing_after_a_new_opset(tmp_path):
    text = "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }"
    first, second = tmp_path / "first.onnx", tmp_path / "second.onnx"
    onnxport.convert(written(tmp_path, text, 11), first, opset=13)
    onnxport.convert(first, second)
    assert first.read_bytes() == second.read_bytes()


def test_verify_names_an_input_of_another_type(tmp_path):
    text = "g ({0}[2] x) => ({0}[2] y) {{ y = Neg(x) }}"
    a, b = (written(tmp_path, text.format(kind), name=kind) for kind in ("float", "double"))
    with pytest.raises(onnxport.Error, match="`x` is float32 in the source, but float64"):
        onnxport.verify(a, b)
