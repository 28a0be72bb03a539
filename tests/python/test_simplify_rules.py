"""Each rule fires in one case and must not in another. Values are compared in both."""

import re

import numpy as np
import onnx
import pytest

import onnxport
from simplifying import assert_same_values, operators, simplified

POINTS = [{"N": n, "M": m} for n, m in ((3, 3), (2, 5), (1, 4), (4, 1), (0, 0), (0, 2), (2, 0))]
X, IMAGE, HEADS = "float[N,M,4] x", "float[N,4,5,5] x", "float[2,2,3,4] q, float[2,2,3,4] k"
CENTRE = (
    "m=ReduceMean(x,[{0}]) d=Sub(x,m) s=Pow(d,2.) v=ReduceMean(s,[{0}]) "
    "e=Add(v,.01) r=Sqrt(e) n=Div(d,r)"
)
ROOT = (
    "s=Mul(x,x) v=ReduceMean(s,[-1]) e=Add(v,.01) r=Sqrt(e) i=Reciprocal(r) n=Mul(x,i) y=Mul($4,n)"
)
ERF = "a=Div(x,{}) b=Erf(a) c=Add(b,1.) d=Mul(x,c) y=Mul(d,.5)"
TANH = (
    "a=Pow(x,3.) b=Mul(a,{}) c=Add(x,b) d=Mul(c,.7978846) "
    "e=Tanh(d) f=Add(1.,e) h=Mul(.5,x) y=Mul(h,f)"
)
ATTEND = (
    "t=Transpose<perm=[0,1,3,2]>(k) s=MatMul(q,t) d=Div(s,2.) "
    "m=Add(d,{}) p=Softmax<axis={}>(m) y=MatMul(p,k)"
)
BRANCHES = (
    "y=If<then_branch=a()=>(t){{i=Identity(x) t=Relu(i)}},else_branch=b()=>(e){{e=Neg(x)}}>({})"
)
ROWS = "s=Shape(x) n=Gather(s,0) u=Unsqueeze(n,[0])"
NORMALISE = "v=Abs($4) y=BatchNormalization(c,$4,$4,$4,v)"
SAME = None

# inputs, nodes, the operators left (or SAME), and the opset if it is not 20. A number or a list
# among a node's inputs is a constant, and `$2x3` is a random weight of that shape.
CASES = {
    "dead node": (X, "a=Neg(x) y=Abs(x)", "Abs"),
    "common nodes": (X, "a=Neg(x) b=Neg(x) y=Mul(a,b)", "Neg Mul"),
    "other attributes": (X, "a=Elu<alpha=1.>(x) b=Elu<alpha=2.>(x) y=Mul(a,b)", SAME),
    "identity": (X, "a=Identity(x) y=Abs(a)", "Abs"),
    "identity of an input": (X, "y=Identity(x)", SAME),
    "dropout": (X, "a=Dropout(x) y=Abs(a)", "Abs"),
    "dropout with its mask": (X, "a,m=Dropout(x) y=Where(m,a,1.)", SAME),
    "constants": (X, "a=Mul($99x4,$4) b=Slice(a,[90],[0],[0],[-99]) y=Add(x,b)", "Add"),
    "constants by the runtime": (X, "a=Sin($4) b=Softmax(a) y=Add(x,b)", "Add"),
    "large constant": (X, "a=Expand($4,[9999,1,1,4]) y=Add(x,a)", SAME),
    "large constant by the runtime": (X, "a=Tile($1x1x1x4,[9999,1,1,1]) y=Add(x,a)", SAME),
    "quantized weight": (
        X,
        "q=QuantizeLinear($4,.1) w=DequantizeLinear(q,.1) y=Add(x,w)",
        "DequantizeLinear Add",
    ),
    "wholly constant": ("", "q=QuantizeLinear($4,.1) y=DequantizeLinear(q,.1)", ""),
    "fixed size": (X, "s=Shape(x) n=Gather(s,2) f=Cast<to=1>(n) y=Mul(x,f)", "Mul"),
    "free size": (X, "s=Shape(x) n=Gather(s,1) f=Cast<to=1>(n) y=Mul(x,f)", SAME),
    "equal sizes": (X, "a=Neg(x) s=Shape(x) t=Shape(a) y=Mul(s,t)", "Shape Mul"),
    "equal labels": ("float[N] x, float[N] z", "s=Shape(x) t=Shape(z) y=Mul(s,t)", SAME),
    "size after broadcasting": (
        "float[N] x, float[M] z",
        "a=Add(x,z) s=Shape(a) y=Expand(x,s)",
        SAME,
    ),
    "size that depends on values": (X, "a=NonZero(x) s=Shape(a) y=Mul(s,s)", SAME),
    "size read directly": (X, ROWS + " y=Neg(u)", "Shape Neg"),
    "size in an old opset": (X, ROWS + " y=Neg(u)", "Shape Gather Neg", 13),
    "expand to itself": (X, "s=Shape(x) a=Expand(x,s) y=Abs(a)", "Abs"),
    "expand by a constant": (X, "s=Shape(x) t=Concat<axis=0>([2],s) y=Expand(x,t)", "Expand"),
    "whole slice": (X, "a=Slice(x,[0],[9223372036854775807],[1]) y=Abs(a)", "Abs"),
    "slice that may cut": (X, "a=Slice(x,[0],[4],[1]) y=Abs(a)", SAME),
    "reversing slice": (X, "a=Slice(x,[-1],[-9],[2],[-1]) y=Abs(a)", SAME),
    "no padding": (X, "a=Pad(x,[0,0,0,0,0,0]) y=Abs(a)", "Abs"),
    "shifting pad": (X, "a=Pad(x,[0,0,1,0,0,-1]) y=Abs(a)", SAME),
    "lone operands": (X, "a=Split<num_outputs=1,axis=2>(x) b=Sum(a) y=Abs(b)", "Abs"),
    "two operands": (X, "a,b=Split<num_outputs=2,axis=2>(x) y=Sum(a,b)", SAME),
    "neutral numbers": (X, "a=Mul(1.,x) b=Sub(a,0.) c=Pow(b,1.) y=Abs(c)", "Abs"),
    "other numbers": (X, "a=Div(1.,x) b=Sub(0.,a) y=Pow(b,2.)", SAME),
    "neutral but broadcasting": ("float x", "a=Mul(x,[1.,1.]) y=Abs(a)", SAME),
    "neutral flag": ("bool[N] x", "t=Less(0,1) a=And(x,t) y=Not(a)", "Not"),
    "deciding flag": ("bool[N] x", "t=Less(0,1) a=Or(x,t) y=Not(a)", "Or Not"),
    "decided where": (X, "t=Less(0,1) a=Where(t,x,2.) y=Abs(a)", "Abs"),
    "mixed where": (X, "t=Less([0,0,2,2],1) y=Where(t,x,2.)", "Where"),
    "negated choice": (X, "t=Less(x,0.) n=Not(t) y=Where(n,x,2.)", "Less Where"),
    "negation read twice": (X, "t=Less(x,0.) n=Not(t) a=Where(n,x,2.) y=Where(n,3.,a)", SAME),
    "repeat and pair": (X, "a=Neg(x) b=Neg(a) c=Relu(b) y=Relu(c)", "Relu"),
    "no repeat or pair": (X, "a=Neg(x) b=Relu(a) c=Neg(b) y=Relu(c)", SAME),
    "cast there and back": (X, "a=Cast<to=11>(x) b=CastLike(a,x) y=Abs(b)", "Abs"),
    "rounding cast": (X, "a=Cast<to=7>(x) y=Cast<to=1>(a)", SAME),
    "cast that loses the sign": ("int8[N] x", "n=Neg(x) a=Cast<to=4>(n) y=Cast<to=7>(a)", SAME),
    "two transposes": (X, "a=Transpose<perm=[0,2,1]>(x) y=Transpose<perm=[2,0,1]>(a)", "Transpose"),
    "transposes with no order": (X, "a=Transpose(x) b=Transpose(a) y=Abs(b)", "Abs"),
    "inverse transposes": (
        X,
        "a=Transpose<perm=[1,2,0]>(x) b=Transpose<perm=[2,0,1]>(a) y=Abs(b)",
        "Abs",
    ),
    "two reshapes": (X, "a=Unsqueeze(x,[1]) b=Flatten(a) y=Reshape(b,[-1,2])", "Reshape"),
    "squeeze back": (X, "a=Unsqueeze(x,[1]) b=Squeeze(a,[1]) y=Abs(b)", "Abs"),
    "reshape that copies sizes": (X, "a=Unsqueeze(x,[0]) y=Reshape(a,[0,0,0,2,2])", SAME),
    "transpose before a reshape": (X, "a=Transpose(x) y=Reshape(a,[-1])", SAME),
    "reshape target": (X, ROWS + " t=Concat<axis=0>(u,[-1,2]) y=Reshape(x,t)", "Reshape"),
    "swapped target": (X, "s=Shape(x) t=Gather(s,[1,0,2]) y=Reshape(x,t)", SAME),
    "slices of two axes": (X, "a=Slice(x,[1],[-1],[1]) y=Slice(a,[-1],[-9],[2],[-2])", "Slice"),
    "slices of one axis": (X, "a=Slice(x,[1],[4],[1]) y=Slice(a,[1],[9],[1])", "Slice"),
    "slices from the back": (X, "a=Slice(x,[1],[4],[1]) y=Slice(a,[-2],[9],[1])", SAME),
    "concats": (X, "a=Concat<axis=-1>(x,x) y=Concat<axis=2>(a,x)", "Concat"),
    "concats of two axes": (X, "a=Concat<axis=0>(x,x) b=Neg(a) y=Concat<axis=2>(a,b)", SAME),
    "gathered axis": (X, "a=Gather<axis=2>(x,1) y=Unsqueeze(a,[-1])", "Gather"),
    "another axis": (X, "a=Gather<axis=2>(x,1) y=Unsqueeze(a,[0])", SAME),
    "decided branch": (X, "s=Size($2) c=Less(s,3) " + BRANCHES.format("c"), "Relu"),
    "open branch": (X, "s=Size(x) c=Less(s,30) " + BRANCHES.format("c"), "Size Less If Neg Relu"),
    "batch norm": (IMAGE, "c=Conv<group=2>(x,$4x2x3x3) " + NORMALISE, "Conv"),
    "batch norm, transposed": (
        IMAGE,
        "c=ConvTranspose<group=2>(x,$4x2x3x3,$4) " + NORMALISE,
        "ConvTranspose",
    ),
    "convolution read twice": (IMAGE, "c=Conv(x,$4x4x3x3) a=Mul(c,2.) y=Add(a,c)", SAME),
    "scales": (IMAGE, "c=Conv(x,$4x4x3x3) a=Mul($4x1x1,c) b=Sub(a,$1x4x1x1) y=Div(b,3.)", "Conv"),
    "scale along the width": (IMAGE, "c=Conv(x,$4x4x2x2) y=Mul(c,$4)", SAME),
    "division by zero": (IMAGE, "c=Conv(x,$4x4x2x2) y=Div(c,0.)", SAME),
    "pad": (IMAGE, "p=Pad(x,[0,0,1,2,0,0,0,1]) y=Conv<pads=[1,0,0,1]>(p,$4x4x3x3)", "Conv"),
    "pad with ones": (IMAGE, "p=Pad(x,[0,0,1,2,0,0,0,1],1.) y=Conv(p,$4x4x3x3)", SAME),
    "pad that crops": (IMAGE, "p=Pad(x,[0,0,-1,2,0,0,0,1]) y=Conv(p,$4x4x3x3)", SAME),
    "linear layer": (
        "float[4,N] x",
        "t=Transpose(x) p=MatMul(t,$4x3) b=Add($3,p) y=Mul(b,$3)",
        "Gemm",
    ),
    "scaled gemm": (
        "float[N,4] x",
        "p=Gemm<alpha=2.,beta=3.,transB=1>(x,$3x4,$1) y=Mul(p,$3)",
        "Gemm",
    ),
    "bias that adds rows": ("float[N,4] x, float[M,3] z", "p=MatMul(x,$4x3) y=Add(p,z)", SAME),
    "batched product": (X, "p=MatMul(x,$4x3) y=Add(p,$3)", SAME),
    "layer norm": (X, CENTRE.format(-1) + " g=Mul(n,$4) y=Add(g,$1x4)", "LayerNormalization"),
    "layer norm, scaled twice": (X, "n=LayerNormalization(x,$4,$4) y=Mul(n,$4)", SAME),
    "norm of another axis": (X, CENTRE.format(1) + " y=Abs(n)", SAME),
    "rms norm": (X, ROOT, "RMSNormalization", 23),
    "rms norm in an old opset": (X, ROOT, SAME),
    "gelu": (X, ERF.format(1.4142135), "Gelu"),
    "gelu in an old opset": (X, ERF.format(1.4142135), SAME, 19),
    "not quite gelu": (X, ERF.format(1.42), SAME),
    "tanh gelu": (X, TANH.format(0.044715), "Gelu"),
    "not quite tanh gelu": (X, TANH.format(0.045), SAME),
    "attention": (HEADS, ATTEND.format("$3x3", -1), "Attention", 23),
    "attention with masked rows": (
        HEADS + ", bool[3,3] b",
        "r=ReduceMin(b,[1]) e=Expand(r,[3,3]) w=Where(e,0.,-3.4028235e38) "
        + ATTEND.format("w", -1),
        "ReduceMin Expand Where Equal Where Attention",
        23,
    ),
    "attention in an old opset": (HEADS, ATTEND.format("$3x3", -1), SAME),
    "softmax over queries": (HEADS, ATTEND.format("$3x3", 2), SAME, 23),
    "mask for all queries": (HEADS, ATTEND.format("$1x3", -1), SAME, 23),
}


def model_of(inputs, nodes, opset=20):
    rng, constants = np.random.default_rng(1), []

    def constant(match):
        text = match[0]
        if text.startswith("$"):
            values = rng.normal(size=[int(n) for n in text[1:].split("x")]).astype("f")
        else:
            values = np.array(text.strip("[]").split(","), "f" if "." in text else np.int64)
            values = values if text.startswith("[") else values[0]
        constants.append(onnx.numpy_helper.from_array(np.asarray(values), f"c{len(constants)}"))
        return constants[-1].name

    literal = r"\$[\dx]+|\[[^]]*\]|(?<!\w)-?[\d.]+(e\d+)?"
    nodes = re.sub(r"\([^()]*\)", lambda call: re.sub(literal, constant, call[0]), nodes)
    model = onnx.parser.parse_model(
        f'<ir_version:10,opset_import:["":{opset}]> g({inputs})=>(y){{{nodes}}}'
    )
    model.graph.initializer.extend(constants)
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize("name", CASES)
def test_rule(name, tmp_path):
    inputs, nodes, left, *opset = CASES[name]
    model = model_of(inputs, nodes, *opset)
    result = simplified(model, tmp_path)
    assert operators(result.graph) == (operators(model.graph) if left is SAME else left.split())
    assert_same_values(model, result, POINTS)


def test_equal_weights_are_stored_once(tmp_path):
    model = model_of(X, "a=MatMul(x,$4x99) b=Add(a,$99) c=Mul(b,$99) y=Sub(c,$99)")
    _, first, equal, almost = model.graph.initializer
    equal.raw_data, almost.raw_data = first.raw_data, first.raw_data[:-4] + bytes(4)
    assert [each.name for each in simplified(model, tmp_path).graph.initializer] == [
        "c0",
        "c1",
        "c3",
    ]


@pytest.mark.parametrize(
    "nodes",
    [
        "a=RandomNormalLike($4) b=Add(x,a) y=Abs(b)",
        "a=RandomUniformLike(x) b=RandomUniformLike(x) y=Sub(a,b)",
        "t=Cast<to=9>(x) a=Dropout($4,.5,t) b=Dropout(a,.5,t) y=Sub(a,b)",
        "a=Unheard($4) b=Unheard(x) c=Unheard(x) d=Reshape(c,[0,-1]) y=Sum(a,b,d)",
        "a=Unsqueeze(x,[4,4]) b=Gather($4,9) c=Transpose<perm=[7]>(x) "
        "d=Reshape($4,[3]) y=Sum(a,b,c,d)",
    ],
)
def test_random_foreign_and_odd_nodes_stay(nodes, tmp_path):
    model = model_of(X, "y=Abs(x)")
    other = model_of(X, nodes)
    del other.graph.value_info[:]
    other.graph.output[0].CopyFrom(model.graph.output[0])
    other.opset_import.add(domain="other", version=1)
    for node in other.graph.node:
        node.domain = "other" if node.op_type == "Unheard" else ""
    assert operators(simplified(other, tmp_path).graph) == operators(other.graph)


def test_one_failing_constant_does_not_keep_the_others(tmp_path):
    model = model_of(X, "a=Sin($4) b=GatherElements($4,[9]) c=Cos($4) y=Sum(x,a,b,c)")
    assert operators(simplified(model, tmp_path).graph) == ["GatherElements", "Sum"]


def test_a_model_that_magnifies_rounding_is_converted_without_fusing(tmp_path):
    model = model_of(IMAGE, "c=Conv(x,$4x4x2x2) d=Div(c,3.) i=Identity(d) m=Pow(i,19.) y=Sin(m)")
    onnx.save(model, tmp_path / "in.onnx")
    report = onnxport.convert(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert "no operators were fused" in str(report)
    assert operators(onnx.load(tmp_path / "out.onnx").graph) == ["Conv", "Div", "Pow", "Sin"]
