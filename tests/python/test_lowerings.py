"""Each formula is exported at one size and compared with PyTorch at others."""

import itertools
import math

import pytest
import torch

import onnxport
import rows
from formulas import FORMULAS
from support import Call, exported, run

# The first is the example.
SHAPES = [(3, 7, 4), (1, 1, 4), (1, 6, 4), (2, 1, 4), (4, 4, 4), (9, 33, 4)]
EMPTY_SHAPES = [SHAPES[0], (0, 5, 4), (2, 0, 4), (0, 0, 4)]
EDGES = [0.0, 1.0, -1.0, 0.5, -2.5, 1e-9, 7.0, math.inf, -math.inf, math.nan]

UNARY = [
    "abs",
    "sign",
    "trunc",
    "frac",
    "round",
    "floor",
    "sqrt",
    "rsqrt",
    "reciprocal",
    "exp2",
    "expm1",
    "log2",
    "log10",
    "log1p",
    "erfc",
    "erfinv",
    "lgamma",
    "digamma",
    "sinc",
    "logit",
    "nan_to_num",
    "isnan",
    "isinf",
    "isfinite",
    "signbit",
    "logical_not",
]
BINARY = [
    "floor_divide",
    "remainder",
    "fmod",
    "pow",
    "maximum",
    "fmin",
    "copysign",
    "atan2",
    "hypot",
    "logaddexp",
    "xlogy",
    "clamp_min",
    "isclose",
    "ne",
    "le",
    "logical_xor",
]
ALONG_AXIS = ["amax", "amin", "argmax", "argmin", "nansum", "logsumexp", "any"]


def check(name, shapes, dtype, least=1, required=()):
    torch.manual_seed(0)
    inputs = [rows.converted(torch.randn(shape), dtype) for shape in shapes]
    ranges = {"N": (least, 9), "M": (least, 40)}
    rows.check(FORMULAS[name], inputs, required, shapes={"x": "N,M,4"}, ranges=ranges)


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_at_other_sizes(name):
    check(name, SHAPES, torch.float32, required=range(len(SHAPES)))


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_when_empty(name):
    check(name, EMPTY_SHAPES, torch.float32, least=0)


# ONNX Runtime rounds to float16 at other steps than PyTorch, and these results jump on that.
JUMPS = {(name, torch.float16) for name in ("real_division", "histc", "histograms")}
TYPED = [pair for pair in itertools.product(FORMULAS, rows.DTYPES) if pair not in JUMPS]


@pytest.mark.parametrize(("name", "dtype"), TYPED, ids=str)
def test_agrees_in_other_types(name, dtype):
    check(name, SHAPES, dtype)


@pytest.mark.parametrize("name", UNARY + BINARY + ALONG_AXIS)
def test_agrees_at_edges(name, tmp_path):
    def formula(x):
        others = [x.flip(0)] if name in BINARY else [0] if name in ALONG_AXIS else []
        return getattr(torch, name)(x, *others)

    pairs = torch.cartesian_prod(torch.tensor(EDGES), torch.tensor(EDGES)).T.contiguous()
    (actual,) = run(exported(Call(formula), torch.ones_like(pairs), tmp_path), pairs)
    # The tolerance is relative, so that digits lost near zero show.
    atol = 1e-7 if name == "sinc" else 0
    torch.testing.assert_close(
        torch.from_numpy(actual), formula(pairs), rtol=1e-5, atol=atol, equal_nan=True
    )


@pytest.mark.parametrize(
    ("formula", "code"),
    [
        (lambda x: torch.linalg.eig(x.mT @ x), "unsupported-operator"),
        (lambda x: x.unbind(1), "frozen-size"),
    ],
)
def test_refuses_what_it_cannot_keep_right(formula, code, tmp_path):
    with pytest.raises(onnxport.Error, match=code):
        exported(Call(formula), torch.randn(SHAPES[0]), tmp_path, shapes={"x": "N,M,4"})


WIDE = torch.cat([torch.linspace(-30, 30, 481) + 0.01, torch.tensor([1e-20, 1e-5, 80.0, 300.0])])
SPECIAL = {
    **{
        name: getattr(torch.special, name)
        for name in dir(torch.special)
        if "bessel" in name or name in ("i0e", "i1e", "airy_ai", "erfcx", "log_ndtr", "entr")
    },
    "ndtri": lambda x: torch.special.ndtri(x.abs() / 30),
    "polygamma": lambda x: (x.clamp(max=999) + 0.03).polygamma(3),
    "zeta": lambda x: torch.special.zeta(x, x.flip(0).abs().clamp(max=999)),
    "gammainc": lambda x: torch.special.gammainc(x * x, x * x + x),
    "gammaincc": lambda x: torch.special.gammaincc(x.abs(), x.flip(0)),
    "frexp": lambda x: torch.cat(x.frexp()),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_special_function_keeps_its_digits_over_a_wide_range(name, tmp_path):
    x = torch.cat([WIDE, torch.tensor(EDGES)]).double()
    (actual,) = run(exported(Call(SPECIAL[name]), x, tmp_path), x)
    torch.testing.assert_close(
        torch.from_numpy(actual), SPECIAL[name](x), rtol=1e-5, atol=1e-9, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_nextafter_is_exact(dtype, tmp_path):
    limits = torch.finfo(dtype)
    edges = torch.tensor([*EDGES, limits.max, limits.tiny, limits.tiny / 4], dtype=dtype)
    pairs, model = torch.cartesian_prod(edges, edges).T, Call(lambda x: x[0].nextafter(x[1]))
    (actual,) = run(exported(model, pairs, tmp_path), pairs)
    torch.testing.assert_close(
        torch.from_numpy(actual), model(pairs), rtol=0, atol=0, equal_nan=True
    )
