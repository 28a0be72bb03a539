"""Naming targets, reading profiles, checking files against them, and what reports say."""

import json
import shlex

import onnx
import pytest
import torch
import torch.nn.functional as F

import onnxport
from files import parsed, refusal, saved
from fitting import profile, without
from onnxport import _cli
from support import Call, count_operators, exported, run

SAMPLE = """g (float[N,3,H,W] x, float[N,4,4,2] grid) => (float[N,3,4,4] y, int64[4,K] where) {
    y = GridSample(x, grid)
    where = NonZero(x)
}"""


@pytest.fixture
def relu(tmp_path):
    return saved(parsed("g (float[N] x) => (float[N] y) { y = Relu(x) }", 22), tmp_path / "a.onnx")


def command(*arguments):
    return _cli.run([str(each) for each in arguments])[:2]


def test_the_command_lists_every_target():
    status, text = command("targets")
    names = [each["name"] for each in json.loads(command("targets", "--json")[1])["targets"]]
    assert status == 0
    assert names == [line.split()[0] for line in text.splitlines()]
    versions = ["7.0", "7.2", "8.6", "10", "11"]
    assert names[-5:] == [f"tensorrt-{version}" for version in versions]
    assert {"onnxruntime", "onnxruntime-1.20", "openvino", "mnn", "ncnn"} <= set(names)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" TensorRT 8.6 ", "tensorrt-8.6"),
        ("tensorrt_10.3.0", "tensorrt-10"),
        ("tensorrt7", "tensorrt-7.0"),
        ("ONNX Runtime", "onnxruntime"),
        ("onnxruntime-1.21.1", "onnxruntime-1.20"),
    ],
)
def test_a_name_may_be_typed_in_many_ways(relu, typed, name):
    assert onnxport.check(relu, typed).target == name


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("tensorRT", "`tensorrt-7.0` or `tensorrt-7.2` or"),
        ("tensort-10", "did you mean `tensorrt-10`?"),
        ("tensorrt-9", "`tensorrt-8.6` or `tensorrt-10`"),
        ("openvnio", "did you mean `openvino`?"),
        ("coreml-tools", "the targets are"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(relu, typed, hint):
    found = refusal(onnxport.check, relu, typed)
    assert found.code == "unknown-target"
    assert hint in found.help


def test_an_old_onnx_runtime_gets_its_opset_and_ir_version(relu, tmp_path):
    assert len(onnxport.check(relu, "onnxruntime-1.16").problems) == 2
    report = onnxport.convert(relu, tmp_path / "b.onnx", target="onnxruntime-1.16")
    assert (report.opset, onnx.load(report.path).ir_version) == (19, 9)
    assert not report.fit.ran_on_target
    found = refusal(onnxport.convert, relu, report.path, target="onnxruntime-1.16", opset=20)
    assert "does not take opset 20" in found.message


def test_a_profile_extends_another_beside_it(relu, tmp_path):
    row = {
        "id": "no-relu",
        "operators": "Relu",
        "reason": "it leaks",
        "silent": True,
        "source": "a",
    }
    text = json.dumps(
        {"extends": "tensorrt-8.6", "limits": [row], "sources": {"a": "a bench"}}, indent=1
    )
    (tmp_path / "base.json").write_bytes(
        b"\xef\xbb\xbf// mine\r\n" + text.replace("\n", "\r\n").encode()
    )
    opset, leak = onnxport.check(relu, profile(tmp_path, extends="base.json")).problems
    assert "npu would refuse the file: it takes opsets 9 to 17" in opset.message
    assert (leak.code, leak.silent, leak.mendable, leak.op) == (
        "wrong-on-target",
        True,
        True,
        "Relu",
    )
    assert leak.notes == ["source: a bench"]
    assert onnxport.check(
        relu, profile(tmp_path, extends="base.json", lifts="no-relu", opsets=[9, 22])
    ).ok


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "parse error at line 1"),
        ("[]", "an object was expected"),
        ('{"limit": []}', "did you mean `limits`"),
        ('{"opsets": [13]}', "the oldest and the newest"),
        ('{"opsets": [1, 6]}', "only opsets 7 to"),
        ('{"opset": "13"}', "in `opset`"),
        ('{"extends": "npu.json"}', "extend each other"),
        ('{"operators": {"remove": ["gridsample"]}}', "did you mean `GridSample`"),
        ('{"limits": [{"operators": "Resize", "when": {"mod": 1}}]}', "did you mean `mode`"),
        ('{"limits": [{"operators": "Resize", "when": {"rank(Z": 1}}]}', "not a property"),
        ('{"limits": [{"operators": "Pad"}, {"when": {}}]}', "in row 2"),
        ('{"types": [{"operators": "*", "lacks": ["flaot64"]}]}', "did you mean `float64`"),
        ('{"lifts": ["nothing"]}', "no inherited row"),
        ("[" * 100000, "nested more than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_profile_is_explained(relu, tmp_path, text, words):
    (tmp_path / "npu.json").write_text(text)
    with pytest.raises(onnxport.Error) as raised:
        onnxport.check(relu, tmp_path / "npu.json")
    assert raised.value.diagnostics[0].code == "bad-profile"
    assert words in str(raised.value)
    assert len(str(raised.value)) < 500


def test_check_tells_silent_from_refused_and_mendable_from_not(tmp_path):
    path = saved(parsed(SAMPLE, 20), tmp_path / "a.onnx")
    (silent,) = onnxport.check(path, "tensorrt-10").problems
    assert (silent.op, silent.silent, silent.mendable) == ("GridSample", True, True)
    status, text = command("check", path, "--target", "tensorrt-7.2", "--json")
    found = {
        each["op"]: (each["silent"], each["mendable"]) for each in json.loads(text)["diagnostics"]
    }
    assert status == 1
    assert found == {None: (False, True), "GridSample": (False, True), "NonZero": (False, False)}


def test_check_gives_each_reason_once(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = Relu(x)  b = Relu(a)  y = Relu(b) }"
    report = onnxport.check(saved(parsed(text), tmp_path / "a.onnx"), without(tmp_path, "Relu"))
    assert len(report.problems) == 3
    assert str(report).count("it has no Relu") == 1
    assert "the same goes for 2 more: `b`, `y`" in str(report)


def test_convert_prefers_the_opset_in_which_the_operator_is_right(tmp_path):
    text = SAMPLE.replace("y = GridSample(x,", "a = Gelu(x)  b = Gelu(a)  y = GridSample(b,")
    path = saved(parsed(text, 20), tmp_path / "a.onnx")
    report = onnxport.convert(path, tmp_path / "b.onnx", target="tensorrt-10")
    assert (report.opset, report.fit.rebuilt) == (19, {"Gelu": 2})
    report = onnxport.convert(path, tmp_path / "b.onnx", target="tensorrt-10", opset=20)
    assert report.fit.rebuilt == {"GridSample": 1}


def test_a_refusal_names_the_line_and_the_nearest_target(tmp_path):
    found = refusal(
        exported, Call(lambda x: x[x > 0]), torch.randn(4), tmp_path, target="tensorrt-7.0"
    )
    assert found.code == "unfit-for-target"
    assert "x[x > 0]" in found.location.text
    assert found.help == "use the target `tensorrt-8.6`"
    assert not any(tmp_path.iterdir())


def test_a_refusal_names_the_fixed_sizes_that_work(tmp_path):
    model = Call(lambda x: F.interpolate(x, scale_factor=2, mode="bicubic"))
    x, target = torch.randn(1, 2, 5, 6), without(tmp_path, "Resize", "Gather")
    found = refusal(exported, model, x, tmp_path, shapes={"x": "1,2,H,W"}, target=target)
    assert "fixed sizes, such as H=5 W=6" in found.help
    assert onnxport.export(model, x, tmp_path / "m.onnx", target=target).verification


def test_the_report_gives_a_build_command_and_claims_no_run(tmp_path):
    model, path = Call(lambda x: x.reshape(-1, 4).relu()), tmp_path / "my $model.onnx"
    ranges = {"H": (1, 15), "W": (2, 5)}
    report = onnxport.export(
        model, torch.randn(8, 9), path, shapes={"x": "H,3*W"}, ranges=ranges, target="tensorrt-10"
    )
    words = shlex.split(report.fit.build)
    assert words[:2] == ["trtexec", f"--onnx={path}"]
    shapes = [tuple(map(int, word.split(":")[1].split("x"))) for word in words[2:5]]
    assert shapes[1] == (8, 9)
    assert shapes[0] < shapes[1] < shapes[2]
    assert all(h * w % 4 == 0 and 1 <= h <= 15 and 6 <= w <= 15 for h, w in shapes)
    assert "checked against the profile" in str(report)
    assert report.verification.runtime.startswith("onnxruntime")
    assert json.loads(report.to_json())["fit"]["ran_on_target"] is False


def test_a_converted_file_gets_its_shape_profile_from_the_ranges(relu, tmp_path):
    report = onnxport.convert(relu, tmp_path / "b.onnx", ranges={"N": (2, 8)}, target="tensorrt-11")
    assert "--minShapes=x:2 --optShapes=x:5 --maxShapes=x:8" in report.fit.build


@pytest.mark.parametrize("guard", ["expand", "reshape"])
def test_each_form_of_guard_fails_loudly(tmp_path, guard):
    options = {"shapes": {"x": "2*N"}, "target": profile(tmp_path, guard=guard)}
    path = exported(Call(torch.sin), torch.randn(4), tmp_path, **options)
    assert run(path, torch.zeros(6))[0].shape == (6,)
    with pytest.raises(Exception, match="the inputs must meet"):
        run(path, torch.zeros(5))


def test_a_target_with_no_guard_is_told_the_requirements_or_refused(tmp_path):
    path, target = tmp_path / "m.onnx", profile(tmp_path, guard="none")
    report = onnxport.export(
        Call(torch.sin), torch.randn(4), path, shapes={"x": "2*N"}, target=target
    )
    assert set(count_operators(path)) <= {"Sin", "Identity"}
    assert "its caller must" in report.notes[0]

    def positive(x):
        if (x <= 0).any():
            raise ValueError("not positive")
        return x.log()

    found = refusal(exported, Call(positive), torch.ones(3), tmp_path, target=target)
    assert "cannot make a run fail" in " ".join(found.notes)


def test_a_size_that_float32_gets_wrong_is_refused_where_there_is_no_float64(tmp_path):
    model, x = Call(lambda x: x[: int(x.shape[0] * 0.7)]), torch.randn(20)
    options = {"shapes": {"x": "N"}, "target": "tensorrt-10"}
    found = refusal(exported, model, x, tmp_path, ranges={"N": (2, 200)}, **options)
    assert "is 63 and not 62 at N=90" in found.notes[0]
    path = exported(model, x, tmp_path, ranges={"N": (2, 80)}, **options)
    assert all(len(run(path, torch.ones(n))[0]) == int(n * 0.7) for n in range(2, 81))


def test_nearest_samples_that_lie_on_an_entry_stay_on_it(tmp_path):
    text = """g (float[1,1,2,60] x) => (float[1,1,2,256] y) <int64[4] sizes = {1, 1, 2, 256}> {
        y = Resize <nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">
            (x, , , sizes)
    }"""
    path, x = saved(parsed(text, 13), tmp_path / "a.onnx"), torch.randn(1, 1, 2, 60)
    report = onnxport.convert(path, tmp_path / "b.onnx", target="tensorrt-7.0")
    assert report.verification
    assert (run(report.path, x)[0] == x[..., torch.arange(256) * 60 // 256].numpy()).all()


@pytest.mark.parametrize("test", [lambda x: (x <= 0).any(), lambda x: not (x > 0).all()])
def test_convert_keeps_a_check_of_values(tmp_path, test):
    def positive(x):
        if test(x):
            raise ValueError("not positive")
        return x.log()

    path = exported(Call(positive), torch.ones(3), tmp_path)
    onnxport.convert(path, path, verify=False)
    with pytest.raises(Exception, match="the model fails on these inputs"):
        run(path, -torch.ones(3))


def test_the_build_command_keeps_the_types_of_a_half_file(path):
    options = {"target": "tensorrt-10", "precision": "fp16"}
    report = onnxport.export(torch.nn.Linear(64, 64), torch.randn(2, 64), path, **options)
    assert report.fit.build.split(" ")[2] == "--stronglyTyped"


def test_a_result_that_may_be_empty_is_refused_for_mnn_unless_that_is_lifted(tmp_path):
    model, x = Call(lambda x: x[x > 0]), torch.randn(4)
    assert "may be empty" in refusal(exported, model, x, tmp_path, target="mnn").notes[0]
    target = profile(tmp_path, extends="mnn", lifts=["empty-results"])
    assert "NonZero" in count_operators(exported(model, x, tmp_path, target=target))
