"""`check` finds the sizes that a file declares as open and has frozen."""

import json
import random
import warnings

import numpy as np
import onnx
import pytest
import torch

import onnxport
from files import floats, outputs, parsed, saved
from onnxport import _cli


def graph(inputs, nodes, rank=3, **constants):
    """A list of integers becomes an int64 constant, and a tuple a float one of that shape."""
    arrays = {
        name: floats(*value) if isinstance(value, tuple) else np.array(value)
        for name, value in constants.items()
    }
    result = ",".join("?" * rank)
    return parsed(f"g ({inputs}) => (float[{result}] y) {{ {nodes} }}", **arrays)


def run_at(model, shapes):
    feed = {}
    for port in model.graph.input:
        kind = port.type.tensor_type
        shape = shapes.get(port.name, [axis.dim_value for axis in kind.shape.dim])
        feed[port.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return outputs(model, **feed)


def runs_at(model, shapes):
    try:
        run_at(model, shapes)
    except Exception as error:
        assert "while running" in str(error), error
        return False
    return True


def problems(model, path):
    """ONNX Runtime must fail at each size that is said to fail."""
    found = onnxport.check(saved(model, path)).problems
    assert {problem.code for problem in found} <= {"frozen-size"}, found
    for problem in found:
        assert problem.warning == (problem.fails_at is None)
        assert problem.warning or not runs_at(model, problem.fails_at), problem
    return found


TOKENS, IMAGE = "float[B,S,8] x", "float[B,3,H,W] x"
PATCHES = "p = Conv<strides=[16,16]>(x, w) t = Reshape(p, flat)"
BRANCH = """s = Shape<start=2>(x) c = Equal(s, eight)
    y = If(c) <then_branch = yes () => (a) { a = Add(x, table) },
               else_branch = no () => (b) { b = Neg(x) }>"""

FROZEN = {
    "a table of positions": (
        graph(TOKENS, "y = Add(x, table)", table=(1, 16, 8)),
        ("y", "x.shape[1] == 16", {"x": [3, 16, 8]}),
    ),
    "a constant target": (
        graph(TOKENS, "a = Relu(x) y = Reshape(a, sizes)", sizes=[2, 12, 8]),
        ("y", "x.shape[0]*x.shape[1] == 24", {"x": [2, 12, 8]}),
    ),
    "a constant in a computed target": (
        graph(
            TOKENS,
            "b = Shape<end=1>(x) sizes = Concat<axis=0>(b, rest) y = Reshape(x, sizes)",
            rest=[24, 4],
        ),
        ("y", "x.shape[1] == 12", {"x": [5, 12, 8]}),
    ),
    "a token for one sample": (
        graph(TOKENS, "y = Concat<axis=1>(token, x)", token=(1, 1, 8)),
        ("y", "x.shape[0] == 1", {"x": [1, 5, 8]}),
    ),
    "an unrolled loop": (
        graph(TOKENS, "a, b, c = Split<axis=1>(x, ones) y = Sum(a, b, c)", ones=[1, 1, 1]),
        ("a", "x.shape[1] == 3", {"x": [2, 3, 8]}),
    ),
    "a dense layer on pixels": (
        graph(IMAGE, "f = Flatten(x) y = MatMul(f, w)", 2, w=(48, 2)),
        ("y", "x.shape[2]*x.shape[3] == 16", {"x": [2, 3, 4, 4]}),
    ),
    "positions of patches": (
        graph(
            IMAGE, f"{PATCHES} y = Add(t, table)", w=(2, 3, 16, 16), flat=[0, 2, -1], table=(2, 49)
        ),
        ("y", "== 49", {"x": [1, 3, 112, 112]}),
    ),
    "a count of patches and a token": (
        graph(
            IMAGE,
            f"{PATCHES} a = Pad(t, pads) y = Reshape(a, sizes)",
            w=(2, 3, 16, 16),
            flat=[0, 2, -1],
            pads=[0, 0, 1, 0, 0, 0],
            sizes=[2, 2, 5],
        ),
        ("y", "== 10", {"x": [2, 3, 32, 32]}),
    ),
    "a batch beside a size that cannot be followed": (
        graph(
            TOKENS,
            """s = Shape<start=1,end=2>(x) n = Pow(s, one) pads = Concat<axis=0>(four, n, zero)
            a = Pad(x, pads) y = Mul(a, scales)""",
            one=[1],
            four=[0, 0, 0, 0],
            zero=[0],
            scales=(4, 1, 8),
        ),
        ("y", "x.shape[0] == 4", {"x": [4, 3, 8]}),
    ),
    "two limits that meet": (
        graph(
            TOKENS,
            """last = Gather<axis=1>(x, five) first = Slice(x, zero, six, one)
            a = Concat<axis=2>(x, first) b = Concat<axis=2>(last, last) y = Add(a, b)""",
            five=[5],
            zero=[0],
            six=[6],
            one=[1],
        ),
        ("a", "x.shape[1] == 6", {"x": [2, 6, 8]}),
    ),
    "two inputs with the same labels": (
        graph(f"{TOKENS}, float[B,S,1] m", "a = Mul(x, m) y = Add(a, table)", table=(16, 8)),
        ("y", "== 16", {"x": [2, 16, 8], "m": [2, 16, 1]}),
    ),
    "a branch that is always taken": (
        graph(TOKENS, BRANCH, eight=[8], table=(16, 8)),
        ("a", "x.shape[1] == 16", {"x": [2, 16, 8]}),
    ),
}


@pytest.mark.parametrize(("model", "expected"), FROZEN.values(), ids=FROZEN)
def test_a_file_that_runs_at_one_size_is_an_error(model, expected, path):
    node, condition, only_size = expected
    [problem] = problems(model, path)
    assert (problem.node, problem.warning) == (node, False)
    assert condition + "`" in problem.message
    assert runs_at(model, only_size)


SOUND = {
    "an upper limit": graph(
        TOKENS,
        "s = Shape<start=1,end=2>(x) t = Slice(table, zero, s) y = Add(x, t)",
        table=(512, 8),
        zero=[0],
    ),
    "a multiple": graph(TOKENS, "y = Reshape(x, sizes)", sizes=[0, -1, 32]),
    "a tie": graph(f"{TOKENS}, float[B,T,8] z", "y = Concat<axis=2>(x, z)"),
    "one label for two sizes": graph(
        "float[N] x, float[N] z",
        "a = Concat<axis=0>(x, x) b = Concat<axis=0>(z, three) y = Add(a, b)",
        1,
        three=(3,),
    ),
    "heads": graph(TOKENS, "y = Reshape(x, sizes)", sizes=[-1, 2, 4]),
    "a row": graph("float[N] x", "y = Reshape(x, sizes)", 2, sizes=[1, -1]),
    "two halves": graph(
        TOKENS, "a = Concat<axis=1>(x, x) y = Reshape(a, sizes)", 4, sizes=[0, 2, -1, 8]
    ),
    "a column": graph(TOKENS, "y = Reshape(x, sizes)", 2, sizes=[-1, 1]),
    "a pool": graph(IMAGE, "y = GlobalAveragePool(x)", 4),
    "a node that nothing needs": graph(TOKENS, "a = Add(x, table) y = Neg(x)", table=(16, 8)),
    "a branch for one size": graph(
        TOKENS, BRANCH.replace("start=2", "start=1,end=2"), eight=[8], table=(8, 8)
    ),
    "a scale that is broadcast": graph("float[B,S] x", "y = LayerNormalization(x, w)", 2, w=(1,)),
    "an empty part": graph(TOKENS, "y = Concat<axis=1>(past, x)", past=(1, 0, 8)),
    "a pyramid": graph(
        IMAGE,
        "a = Resize(x, , , sizes) s = Shape(x) y = Resize(a, , , s)",
        4,
        sizes=[1, 3, 6, 6],
    ),
}


@pytest.mark.parametrize("model", SOUND.values(), ids=SOUND)
def test_limits_ties_and_meant_constants_are_no_problem(model, path):
    assert problems(model, path) == []


CUT = {
    "a constant size": (
        graph(
            IMAGE,
            "s = Shape<end=2>(x) t = Concat<axis=0>(s, side) a = Resize(x, , , t) y = Relu(a)",
            4,
            side=[6, 8],
        ),
        ("a", "`x.shape[2]` and `x.shape[3]`", [1, 3, 12, 16], (1, 3, 6, 8)),
    ),
    "pixels that spill into the batch": (
        graph(IMAGE, "y = Reshape(x, sizes)", 4, sizes=[-1, 3, 6, 8]),
        ("y", "`x.shape[2]` and `x.shape[3]`", [1, 3, 12, 16], (4, 3, 6, 8)),
    ),
    "tokens that spill into the batch": (
        graph("float[B,4,N] x", "y = Reshape(x, sizes)", 4, sizes=[-1, 4, 4, 4]),
        ("y", "`x.shape[2]`", [1, 4, 32], (2, 4, 4, 4)),
    ),
    "a batch that spills into the features": (
        graph("float[B,6] x", "y = Reshape(x, sizes)", 2, sizes=[2, -1]),
        ("y", "`x.shape[0]`", [4, 6], (2, 12)),
    ),
    "a batch of one": (
        graph(TOKENS, "y = Reshape(x, sizes)", sizes=[1, -1, 8]),
        ("y", "`x.shape[0]`", [3, 5, 8], (1, 15, 8)),
    ),
}


@pytest.mark.parametrize(("model", "expected"), CUT.values(), ids=CUT)
def test_an_output_that_is_cut_off_is_a_warning(model, expected, path):
    node, sizes, given, result = expected
    [problem] = problems(model, path)
    assert (problem.node, problem.warning) == (node, True)
    assert problem.message.endswith(f"cuts the output `y` off from {sizes}")
    assert run_at(model, {"x": given})[0].shape == result
    status, out, _ = _cli.run(["check", str(path)])
    assert status == 0 and out.startswith("warning[frozen-size]")


def test_each_frozen_size_is_reported_once(path):
    nodes = "a = Add(x, table) b = Mul(a, table) c = Mul(x, table) y = Concat<axis=1>(b, c, token)"
    found = problems(graph(TOKENS, nodes, table=(16, 8), token=(4, 1, 8)), path)
    assert [problem.node for problem in found] == ["a", "y"]


def test_a_file_that_runs_at_no_size_is_an_error(path):
    nodes = "a = Gather<axis=1>(x, nine) b = Concat<axis=0>(x, table) y = Add(a, b)"
    [problem] = problems(graph(TOKENS, nodes, nine=[9], table=(1, 4, 8)), path)
    assert "fails at every size" in problem.message


def test_many_inputs_with_no_labels_do_not_stall_the_proof(path):
    layers = range(40)
    inputs = ", ".join(f"float[?,?,8] past{i}" for i in layers)
    nodes = " ".join(
        f"""k{i} = Concat<axis=1>(past{i}, x{i}) t{i} = Transpose<perm=[0,2,1]>(k{i})
        a{i} = MatMul(x{i}, t{i}) m{i} = Add(a{i}, mask) x{i + 1} = MatMul(m{i}, k{i})"""
        for i in layers
    )
    inputs = f"float[?,?,8] x0, float[?,1,?] mask, {inputs}"
    [problem] = problems(graph(inputs, f"{nodes} y = Add(x40, table)", table=(16, 8)), path)
    assert problem.node == "y"


def test_the_command_fails_and_gives_the_size_as_data(path):
    model = FROZEN["a table of positions"][0]
    status, out, _ = _cli.run(["check", str(saved(model, path)), "--json"])
    [problem] = json.loads(out)["diagnostics"]
    assert (status, problem["op"]) == (1, "Add")
    assert not runs_at(model, problem["fails_at"])


def test_damaged_bytes_get_a_verdict(path):
    choices, verdicts = random.Random(0), set()
    for model, _ in [*FROZEN.values(), *CUT.values()]:
        whole = model.SerializeToString()
        for _ in range(40 if len(whole) < 2000 else 0):
            damaged = bytearray(whole)
            damaged[choices.randrange(len(damaged))] = choices.choice([0, 1, 2, 7, 64, 127, 255])
            path.write_bytes(damaged)
            try:
                verdicts.add(onnxport.check(path).ok)
            except onnxport.Error as error:
                assert error.diagnostics[0].usage, error
    assert verdicts == {True, False}


def random_chain(choices):
    """Steps on a vector, with constants that fit one length."""
    length, nodes, constants = choices.randint(2, 12), [], {}
    for step in range(choices.randint(1, 5)):
        x, y, c, d = f"v{step}", f"v{step + 1}", f"c{step}", f"d{step}"
        k = choices.randint(1, length)
        node, constants[c], constants[d], length = choices.choice(
            [
                (f"Add({x}, {c})", (length,), [0], length),
                (f"Reshape({x}, {c})", [length], [0], length),
                (f"Concat<axis=0>({x}, {c})", (k,), [0], length + k),
                (f"Tile({x}, {c})", [2], [0], 2 * length),
                (f"Slice({x}, {d}, {c})", [k], [0], k),
                (f"Slice({x}, {d}, {c})", [99], [k - 1], length - k + 1),
                (f"Slice({x}, {d}, {c}, {d}, two)", [99], [0], (length + 1) // 2),
                (f"Gather({x}, {c})", [k - 1, 0], [0], 2),
            ]
        )
        nodes.append(f"{y} = {node}")
    return graph("float[N] v0", " ".join([*nodes, f"y = Neg({y})"]), 1, two=[2], **constants)


def test_random_files_are_judged_as_the_runtime_judges_them(path):
    choices, verdicts = random.Random(0), []
    for _ in range(60):
        model = random_chain(choices)
        lengths = [n for n in range(1, 26) if runs_at(model, {"v0": [n]})]
        is_frozen = bool(problems(model, path))
        assert is_frozen or len(lengths) > 1, onnx.printer.to_text(model)
        assert not is_frozen or len(lengths) < 13, onnx.printer.to_text(model)
        verdicts.append(is_frozen)
    assert 10 < sum(verdicts) < 50


class Depth(torch.nn.Module):
    def __init__(self, as_size):
        super().__init__()
        self.patches, self.as_size = torch.nn.Conv2d(3, 1, 14, 14), as_size

    def forward(self, x):
        y = self.patches(x)
        sizes = [self.as_size(side * 14) for side in y.shape[2:]]
        return torch.nn.functional.interpolate(y, sizes, mode="bilinear").squeeze(1)


@pytest.mark.parametrize(("as_size", "count"), [(int, 1), (lambda size: size, 0)])
def test_a_size_that_tracing_froze_is_found(as_size, count, path):
    model, x = Depth(as_size).eval(), torch.ones(1, 3, 28, 42)
    axes = {"x": {0: "B", 2: "H", 3: "W"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, x, path, dynamo=False, input_names=["x"], dynamic_axes=axes)
    assert [problem.op for problem in onnxport.check(path).problems] == ["Resize"] * count
    onnxport.export(model, x, path, shapes={"x": "B,3,H,W"}, ranges={"H": (20, 30), "W": (40, 50)})
    assert onnxport.check(path).problems == []
