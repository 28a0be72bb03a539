"""`check` lists every problem of a file."""

import json
import random
import subprocess
import sys

import onnx
import pytest

import onnxport

SOUND = """(float[N,3,8,8] x, bool flag) => (float[N,18] y)
    <float[2,3,1,1] w = {1, 2, 3, 4, 5, 6}, int64[2] target = {0, -1}> {
    features = Conv<strides=[3,3]>(x, w)
    chosen = If(flag) <then_branch = yes () => (float[N,2,3,3] a) { a = Relu(features) },
                       else_branch = no () => (float[N,2,3,3] b) { b = Neg(features) }>
    y = Reshape(chosen, target)
}"""


def parse(text, opsets='"": 17'):
    return onnx.parser.parse_model(f"<ir_version: 8, opset_import: [{opsets}]> g {text}")


def problems(model, path):
    onnx.save(model, path)
    return [(problem.code, problem.node) for problem in onnxport.check(path).problems]


def test_a_sound_file_has_no_problems(path):
    assert problems(parse(SOUND), path) == []
    assert onnxport.check(path).ok


def test_every_problem_is_listed_once_with_its_node(path):
    model = parse("""(float[2,3] x, float[4] z, int64[2,3] n) => (float[3,3] out, float[1] lost)
        <float[2] w = {1, 2}> {
        a = Add(x, ghost)
        b = Relu(c)
        c = Relu(b)
        d = Neg(d)
        a = Neg(w)
        e = Relu<alpha=1.0>(x)
        f = Concat(x, x)
        g = Gelu(x)
        h = Add(x, n)
        i = Add(x, z)
        follower = MatMul(i, x)
        out = Transpose(x)
    }""")
    del model.graph.initializer[0].float_data[1]
    assert problems(model, path) == [
        ("bad-tensor", None),
        ("undefined-value", None),
        ("undefined-value", "a"),
        ("cycle", "b"),
        ("cycle", "d"),
        ("defined-twice", "a"),
        ("bad-attribute", "e"),
        ("missing-attribute", "f"),
        ("unknown-operator", "g"),
        ("wrong-type", "h"),
        ("wrong-shape", "i"),
        ("wrong-declaration", "out"),
    ]


@pytest.mark.parametrize(
    ("code", "nodes"),
    [
        ("unsorted", "y = Neg(later) later = Neg(x)"),
        ("missing-opset", "y = other.Thing(x)"),
        ("unknown-operator", "y = Upsample(x, x)"),
        ("wrong-count", "y = Add(x)"),
        ("wrong-count", "y = Gemm(x, , x)"),
        ("bad-attribute", "y = Softmax<axis=1.0>(x)"),
        ("bad-attribute", "y = Softmax<axis=1, axis=0>(x)"),
        ("wrong-type", "y = Not(x)"),
        ("wrong-shape", "y = MatMul(x, x)"),
        ("wrong-shape", "y = Gemm(x, five)"),
        ("wrong-shape", "y = Reshape(x, sizes)"),
        ("wrong-shape", "y = Concat<axis=2>(x, x)"),
        ("wrong-shape", "y = Concat<axis=0>(x, five)"),
        ("wrong-shape", "y = Transpose<perm=[0,0]>(x)"),
        ("wrong-shape", "y = Tile(x, sizes)"),
        ("wrong-shape", "y = DepthToSpace<blocksize=2>(x)"),
    ],
)
def test_one_fault_is_one_problem(code, nodes, path):
    text = f"(float[2,3] x, float[5] five) => (float[A,B] y) <int64[1] sizes = {{5}}> {{ {nodes} }}"
    assert problems(parse(text), path) == [(code, "y")]


def test_bodies_and_functions_are_checked(path):
    in_body = SOUND.replace("a = Relu(features)", "x = Neg(features) a = Relu(x, x)")
    function = '<domain: "my", opset_import: ["": 17]> Twice (p) => (q) { q = Add(p) }'
    assert problems(parse(in_body + function, '"": 17, "my": 1'), path) == [
        ("defined-twice", "x"),
        ("wrong-count", "a"),
        ("wrong-count", "q"),
    ]


def test_shapes_in_a_branch_count_unless_it_is_never_taken(path):
    text = """(float[2,3] x) => (float[A,B] y) <bool flag = {%d}> {
        y = If(flag) <then_branch = yes () => (a) { a = MatMul(x, x) },
                      else_branch = no () => (b) { b = Neg(x) }>
    }"""
    assert problems(parse(text % 1), path) == [("wrong-shape", "a")]
    assert problems(parse(text % 0), path) == []


def test_foreign_operators_are_only_noted(path):
    model = parse("(float[2] x) => (float[2] y) { y = other.Thing(x) }", '"other": 1')
    assert problems(model, path) == []
    assert "other::Thing" in onnxport.check(path).notes[0]


def test_damaged_bytes_get_a_verdict(path):
    generator, sound, verdicts = random.Random(0), parse(SOUND).SerializeToString(), set()
    for _ in range(500):
        damaged = bytearray(sound)
        damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 2, 7, 100, 255])
        path.write_bytes(damaged)
        try:
            verdicts.add(json.loads(onnxport.check(path).to_json())["ok"])
        except onnxport.Error as error:
            verdicts.add(error.diagnostics[0].code)
    assert {True, False, "bad-file"} <= verdicts
    assert "internal" not in verdicts


@pytest.mark.parametrize(
    ("content", "status"),
    [(parse(SOUND), 0), (parse(SOUND.replace("Neg", "Nag")), 1), (onnx.ModelProto(), 2)],
    ids=["sound", "faulty", "empty"],
)
def test_exit_status(content, status, path):
    onnx.save(content, path)
    command = [sys.executable, "-m", "onnxport", "check", path, "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"]) == (status, status == 0)
    assert len(report["diagnostics"]) == min(status, 1)
