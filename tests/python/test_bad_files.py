"""Bad files get a cause and an exit status, and an older output survives."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxport
from files import floats, outputs, parsed, refusal, saved
from onnxport import _cli

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n"


def good():
    return parsed("g (float[N,32] x) => (float[N,32] y) { y = MatMul(x, w) }", w=floats(32, 32))


def graph_of(nodes):
    return parsed(f"g (float[2] x) => (float[2] y) {{ {nodes} }}").SerializeToString()


def with_weight(**fields):
    model = good()
    model.graph.initializer[0].CopyFrom(onnx.TensorProto(name="w", **{"data_type": 1, **fields}))
    return model.SerializeToString()


def external(**entries):
    pairs = [onnx.StringStringEntryProto(key=k, value=str(v)) for k, v in entries.items()]
    return with_weight(dims=[32, 32], data_location="EXTERNAL", external_data=pairs)


def nested(depth):
    model = good()
    graph = model.graph
    for _ in range(depth):
        attribute = graph.node.add(op_type="If").attribute.add(name="then_branch", type="GRAPH")
        graph = attribute.g
    return model.SerializeToString()


def recursive():
    return parsed("""g (float[2] x) => (float[2] y) { y = mine.F(x) }
        <domain: "mine", opset_import: ["mine" : 1]> F (a) => (b) { b = mine.F(a) }""")


BAD_FILES = {
    "empty": (b"", 2, "is empty"),
    "cut short": (good().SerializeToString()[:2000], 2, "cut short"),
    "html": (b"\n<!DOCTYPE html><html></html>", 2, "an HTML page"),
    "lfs": (LFS_POINTER, 2, "git lfs pull"),
    "checkpoint": (b"PK\3\4archive/data.pkl", 2, "ZIP archive"),
    "text": (b"not found\n", 2, "not an ONNX model"),
    "a tensor": (good().graph.initializer[0].SerializeToString(), 2, "not an ONNX model"),
    "cycle": (graph_of("[one] t = Add(x, y)  y = Neg(t)"), 1, "Add node `one` needs its own"),
    "own input": (graph_of("y = Neg(y)"), 1, "cycle"),
    "undefined input": (graph_of("y = Add(x, lost)"), 1, "reads `lost`, which nothing defines"),
    "undefined output": (graph_of("t = Neg(x)"), 1, "nothing defines the output `y`"),
    "defined twice": (graph_of("y = Neg(x)  y = Abs(x)"), 1, "`y` is defined twice"),
    "recursion": (recursive().SerializeToString(), 1, "`mine::F` calls itself"),
    "too deep": (nested(70), 1, "more than 64 deep"),
    "few bytes": (with_weight(dims=[32, 32], raw_data=b"1234"), 1, "too few bytes: 4"),
    "few numbers": (with_weight(dims=[3], data_type=7, int64_data=[1]), 1, "too few bytes"),
    "few strings": (with_weight(dims=[3], data_type=8), 1, "too few strings"),
    "negative size": (with_weight(dims=[-4]), 1, "negative size"),
    "overflow": (with_weight(dims=[2**32, 2**32]), 1, "more elements than"),
    "many axes": (with_weight(dims=[1] * 65, raw_data=b"1234"), 1, "the limit is 64"),
    "missing data": (external(location="lost.data"), 2, "`lost.data` is missing"),
    "short data": (external(location="w.data", offset=8), 2, "`w.data` is cut short"),
    "bad offset": (external(location="w.data", offset=-1), 2, "the offset `-1`"),
    "lfs data": (external(location="pointer.data"), 2, "Git LFS pointer"),
    "data above": (external(location="../w.data"), 2, "outside the model's folder"),
    "linked out": (external(location="link.data"), 2, "outside the model's folder"),
    "data folder": (external(location="."), 2, "it is a folder"),
}


@pytest.fixture
def source(tmp_path):
    """Where to put a model, in a folder with data files in and above it."""
    folder = tmp_path / "model"
    folder.mkdir()
    for place in (tmp_path, folder):
        (place / "w.data").write_bytes(floats(32, 32).tobytes())
    (folder / "link.data").symlink_to(tmp_path / "w.data")
    (folder / "pointer.data").write_bytes(LFS_POINTER)
    return folder / "in.onnx"


def assert_multiplies(path):
    (y,) = outputs(path, x=np.eye(32, dtype=np.float32))
    np.testing.assert_array_equal(y, floats(32, 32))


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file(source, path, case):
    content, wanted_status, cause = BAD_FILES[case]
    source.write_bytes(content)
    path.write_bytes(b"older")
    before = sorted(path.parent.iterdir())
    status, out, err = _cli.run(["convert", str(source), str(path)])
    assert (status, out) == (wanted_status, "")
    assert cause in err
    assert path.read_bytes() == b"older"
    assert sorted(path.parent.iterdir()) == before


def test_an_absolute_location_is_refused_even_inside_the_folder(source, path):
    source.write_bytes(external(location=source.parent / "w.data"))
    assert "outside" in refusal(onnxport.convert, source, path).message


def test_what_is_no_file(tmp_path, path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"lost": "No such file", ".": "folder", "pipe": "not a regular"}.items():
        assert cause in refusal(onnxport.convert, tmp_path / name, path).message


def test_every_prefix_of_a_file_is_refused(source, path):
    content = graph_of("t = Neg(x)  y = Softmax<axis = 0>(t)")
    for length in range(len(content)):
        source.write_bytes(content[:length])
        assert refusal(onnxport.convert, source, path, verify=False).code == "bad-file"


def test_damaged_files_are_converted_or_refused(source, path):
    model = parsed("""g (float[N,2] x, bool c) => (float[N,2] y) <int64[2] s = {0, -1}> {
        t = Reshape(x, s)
        y = If(c) <then_branch = a () => (float[N,2] r) { r = Softmax<axis = 0>(t) },
                   else_branch = b () => (float[N,2] r) { r = Transpose<perm = [0, 1]>(x) }> }""")
    draw, refused = random.Random(0), 0
    for _ in range(1500):
        content = bytearray(model.SerializeToString())
        content[draw.randrange(len(content))] = draw.choice([0, 1, 2, 127, 255, *b"xyt"])
        source.write_bytes(content)
        try:
            onnxport.convert(source, path, verify=False)
        except onnxport.Error as error:
            assert error.diagnostics[0].code != "internal", (error, bytes(content))
            refused += 1
    assert 0 < refused < 1500


def test_a_hugging_face_cache(tmp_path, path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc" / "onnx"
    for folder in (blobs, snapshot):
        folder.mkdir(parents=True)
    (blobs / "11").write_bytes(external(location="model.onnx_data"))
    (blobs / "22").write_bytes(floats(32, 32).tobytes())
    (snapshot / "model.onnx").symlink_to("../../../blobs/11")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/22")
    assert onnxport.convert(snapshot / "model.onnx", path).verification
    assert_multiplies(path)


@pytest.mark.parametrize(
    "content", [good().SerializeToString(), external(location="w.data")], ids=["inline", "external"]
)
def test_converting_a_file_onto_itself(source, content):
    source.write_bytes(content)
    assert onnxport.convert(source, source).verification
    assert_multiplies(source)


def test_the_output_may_not_replace_the_data_of_the_source(source):
    source.write_bytes(external(location="w.data"))
    assert refusal(onnxport.convert, source, source.parent / "w.data").code == "cannot-write"
    assert_multiplies(source)


def test_external_data_in_an_attribute(source, path):
    model = parsed("""g (float[N,32] x) => (float[N,32] y) {
        w = Constant<value = float[1] {0}>()  y = MatMul(x, w) }""")
    weight = onnx.ModelProto.FromString(external(location="w.data")).graph.initializer[0]
    model.graph.node[0].attribute[0].CopyFrom(helper.make_attribute("value", weight))
    onnxport.convert(saved(model, source), path)
    assert_multiplies(path)
