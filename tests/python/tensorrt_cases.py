"""Nodes that some TensorRT refuses or gets wrong. Each is a graph of opset 19 unless it says so."""

IMAGE = "(float[1, 2, H, 5] x) => (float[] y)"
MATRIX = "(float[N, 4] x) => (float[] y)"
INTEGERS = "(int64[N, 4] x) => (int64[] y)"


def loop(inputs, body, count=3):
    return f"""(float[N, 4] x) => (float[N, 4] y)
        <int64 count = {{{count}}}, bool yes = {{1}}, int64[1] zero = {{0}}, int64 two = {{2}}> {{
        y = Loop({inputs}, x) <body = body(int64 i, bool on, float[N, 4] s) =>
                                          (bool more, float[N, 4] t) {{ {body} }}>
    }}"""


# The parser or the builder of TensorRT-RTX refuses these as they are.
REFUSED = {
    "antialias": f"""{IMAGE} <int64[4] s = {{1, 2, 2, 2}}> {{
        y = Resize<mode = "linear", antialias = 1>(x, , , s) }}""",
    "some axes of a dynamic image": f"""{IMAGE} <int64[1] s = {{8}}> {{
        y = Resize<mode = "linear", axes = [3]>(x, , , s) }}""",
    "dilated maximum": f"""{IMAGE} {{
        y = MaxPool<kernel_shape = [1, 3], dilations = [1, 2], pads = [0, 1, 0, 1]>(x) }}""",
    "dilated average": f"""{IMAGE} {{
        y = AveragePool<kernel_shape = [1, 2], dilations = [1, 2]>(x) }}""",
    "statistics": """(float[N, 4] x, float[4] w) => (float[] y, float[] mean) {
        y, mean = LayerNormalization(x, w) }""",
    "vector times batch": "(float[4] x, float[2, 4, N] w) => (float[] y) { y = MatMul(x, w) }",
    "upper case": f'{MATRIX} {{ y = Einsum<equation = "Ij,kj->Ik">(x, x) }}',
    "search in a vector": "(float[N] x) => (int64[] y) { y = ArgMax<keepdims = 0>(x) }",
    "sum of a scalar": "(float x) => (float[] y) { y = ReduceSumSquare(x) }",
    "relu of int32": "(int32[N] x) => (int32[] y) { y = Relu(x) }",
    "bytes": """(uint8[N, 4] x) => (float[] y, uint8[] z) <uint8 k = {100}> {
        t = Transpose(x) z = Mul(t, k) most = ReduceMax(z) y = Cast<to = 1>(most) }""",
    "signed bytes": """(int8[N, 4] x) => (float[] y) <int8 k = {-100}> {
        z = Mul(x, k) u = Cast<to = 2>(z) y = Cast<to = 1>(u) }""",
    "any": "(bool[N, 4] x) => (bool[] y) { y = ReduceMax(x) }, 20",
    "index of an endless loop": loop(
        "count, yes", "more = Less(i, two) f = Cast<to = 1>(i) t = Add(s, f)", count=2**63 - 1
    ),
    "no condition": loop("count, ", "more = Identity(on) t = Sin(s)"),
    "slice by the index": loop(
        "count, yes",
        """more = Identity(on) n = Unsqueeze(i, zero) head = Slice(x, zero, n, zero)
           sum = ReduceSum(head) t = Add(s, sum)""",
    ),
}

# TensorRT 11 takes these, and computes something else.
MISREAD = {
    "sampling by its new name": """(float[1, 2, H, 5] x, float[1, 3, 3, 2] at) => (float[] y) {
        y = GridSample<mode = "linear">(x, at) }, 20""",
    "sampling one layer": """(float[1, 2, 1, H, 5] x, float[1, 2, N, 3, 3] at) => (float[] y) {
        y = GridSample<padding_mode = "border">(x, at) }, 20""",
    "sampling a volume": """(float[1, 2, T, 4, 5] x, float[1, 2, N, 3, 3] at) => (float[] y) {
        y = GridSample(x, at) }, 20""",
    "scale that rounds": f"""{IMAGE} <float[4] s = {{1, 1, 1.5, 1.5}}> {{
        y = Resize<mode = "linear">(x, , s) }}""",
    "window in the padding": f"""{IMAGE} {{
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)
    }}, 22""",
    "odd norm": f"{IMAGE} {{ y = GlobalLpPool<p = 3>(x) }}",
    "large logits": f"{MATRIX} <float k = {{200}}> {{ z = Mul(x, k) y = LogSoftmax(z) }}",
    "large exponents": f"""{MATRIX} <float k = {{200}}, int64[1] a = {{-1}}> {{
        z = Mul(x, k) y = ReduceLogSumExp<keepdims = 0>(z, a) }}""",
    "upper triangle": f"{MATRIX} {{ y = Trilu(x) }}",
    "last row": f"{MATRIX} <int64 i = {{-1}}> {{ y = Gather(x, i) }}",
    "last elements": f"{MATRIX} <int64[1, 2] i = {{-1, 0}}> {{ y = GatherElements(x, i) }}",
    "last tuple": f"{MATRIX} <int64[1, 2] i = {{-1, -2}}> {{ y = GatherND(x, i) }}",
}

# Only an older version, the newest that is named, objects to these.
OUTGROWN = {
    "plain scatter": (
        "10",
        f"""{MATRIX} <int64[1, 2] i = {{0, 1}}, float[1] u = {{7}}> {{
        y = ScatterND<reduction = "none">(x, i, u) }}""",
    ),
    "part of a shape": ("8.6", "(float[N, 4] x) => (int64[] y) { y = Shape<end = 1>(x) }, 17"),
    "sign of integers": ("8.6", f"{INTEGERS} {{ y = Sign(x) }}, 17"),
    "magnitude of integers": ("7.2", f"{INTEGERS} {{ z = Abs(x) y = Neg(z) }}, 11"),
    "table": ("7.2", "(float[9, 4] x, int64[N] i) => (float[] y) { y = Gather(x, i) }, 11"),
    "computed pads": (
        "7.2",
        """(float[N, 4] x) => (float[] y) <int64[2] k = {1, 2}> {
        n = Shape(x) pads = Concat<axis = 0>(k, n) y = Pad(x, pads) }, 11""",
    ),
    "sign": ("7.2", f"{MATRIX} {{ y = Sign(x) }}, 11"),
    "either": ("7.2", "(bool[N] x, bool[N] z) => (bool[] y) { y = Xor(x, z) }, 11"),
    "matrix times vector": (
        "7.2",
        "(float[N, 4] x, float[4] v) => (float[] y) { y = MatMul(x, v) }, 11",
    ),
    "global pool": ("7.0", f"{IMAGE} {{ y = GlobalAveragePool(x) }}, 11"),
    "rounding up": (
        "7.0",
        f"{IMAGE} {{ y = MaxPool<kernel_shape = [1, 2], strides = [1, 2], ceil_mode = 1>(x) }}, 11",
    ),
}
