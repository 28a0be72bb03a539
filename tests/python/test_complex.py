"""Complex tensors and Fourier transforms, exported at one size and compared at others."""

import math

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import fft

import onnxport
from support import Call, assert_agrees, export_sequence, exported, run

RANGES = {"N": (1, 9), "M": (1, 40)}
SHAPES = [(3, 7, 4), (1, 1, 4), (1, 6, 4), (2, 1, 4), (4, 4, 4), (9, 33, 4)]
WEIGHT = torch.randn(4, 4, dtype=torch.complex64, generator=torch.Generator().manual_seed(1))
FUNCTIONS = """abs angle neg conj conj_physical real imag sgn square reciprocal sqrt rsqrt exp expm1
log log2 log10 log1p sin cos tan sinh cosh tanh sigmoid isnan isinf isfinite isreal adjoint"""


def as_pairs(results):
    return [torch.view_as_real(z.resolve_conj()) if z.is_complex() else z.clone() for z in results]


def written(z, x):
    z, pairs = z.clone(), torch.stack([x, -x], -1)
    z.real.mul_(2)
    z[:, 0] = 1j
    z[..., 1:3] *= x[..., :2]
    z.conj()[..., 3].add_(2 + 1j)
    z.mH[:, 0].imag.sub_(1)
    z.diagonal(0, 1, 2).mul_(1j)
    torch.view_as_real(z)[..., 0, 1] = 5
    torch.view_as_complex(pairs).mul_(z)
    return z, pairs


def spectral_layer(z, x):
    out = torch.zeros(*x.shape[:2], 3, dtype=torch.cfloat)
    out[..., :2] = torch.einsum("nmi,io->nmo", fft.rfft(x)[..., :2], WEIGHT[:2, :2])
    blank = torch.zeros(4, dtype=torch.cfloat)
    blank.imag = x[0, 0]
    return fft.irfft(out), blank


def branching(z, x):
    y = z.exp() if x.shape[1] > 5 else z[:, :1] * 1j
    return (y + 1,)


FORMULAS = {
    "functions": lambda z, x: [getattr(torch, name)(z) for name in FUNCTIONS.split()],
    "arithmetic": lambda z, x: (
        *(z + x, x - z, 1 - z, z * z.flip(1), z * x, x * 2j, z / (z + 3), x / z, 2j / z, z / 3),
        *(z.add(z.conj(), alpha=1j), z + (1 + 2j), z / x.shape[1], z.lerp(z * z, 0.3)),
        *(z**3, z**-2, z**0.5, z**0, z**1.5, 2**z, z**z, z.addcmul(z, z, value=2)),
    ),
    "making": lambda z, x: (
        *(torch.polar(x.abs(), x), torch.complex(x, x[:1]), x.to(torch.cfloat), x.angle()),
        *(torch.ones_like(z), torch.full_like(z, 2j), z.new_zeros(x.shape[1]), z.to(torch.cdouble)),
        *(torch.eye(x.shape[1], dtype=torch.cfloat), z.bool(), x.type_as(z), x.view_as(z)),
    ),
    "moving": lambda z, x: (
        *(z.flatten(1), z.mT, z[:, ::2], z[x[:, 0, 0].argsort()], *z.chunk(2, -1), z.tril()),
        *(torch.cat([z, x], 1), z.roll(1, 1), torch.where(x > 0, z, 1), z.masked_fill(x > 0, 1j)),
        *(F.pad(z, (1, 2), value=3), z.repeat(1, 2, 1), *torch.broadcast_tensors(z[:1], x)),
    ),
    "reductions": lambda z, x: (
        *(z.sum(1), z.mean(), z.cumsum(1), z.sgn().cumprod(-2), z.norm(), z.var(-1), z.std(-1)),
        *(torch.linalg.vector_norm(z, 1, 1), torch.linalg.vecdot(z, z.flip(0)), z.any(1)),
        *(z.sgn().prod(), z.prod(-1, True), torch.linalg.norm(z), torch.linalg.matrix_norm(z, 1)),
    ),
    "products": lambda z, x: (
        *(z @ z.mH, z @ WEIGHT, z @ WEIGHT.mH, F.linear(z, WEIGHT, WEIGHT[0])),
        *(torch.einsum("nmi,nmj,ij->nm", z, z.conj(), WEIGHT), torch.vdot(z[0, 0], WEIGHT[1])),
        *(torch.addmm(WEIGHT[0], z[0], WEIGHT), F.conv1d(z.mT, WEIGHT[..., None], WEIGHT[2])),
    ),
    "comparisons": lambda z, x: (z == z.flip(1), z != z.conj(), z * 0 + 0.1j == 0.1j, z == x),
    "masks": lambda z, x: (
        z[x > 0] * 2j,
        z.masked_select(x < 0),
        z.index_put((x > 0,), z[x > 0] ** 2),
    ),
    "complex128": lambda z, x: [f(z.cdouble()) for f in (torch.angle, torch.exp, torch.tanh)],
    "writes": written,
    "spectral layer": spectral_layer,
    "branch": branching,
    "fft": lambda z, x: [
        transform(z, n, axis, norm)
        for transform in (fft.fft, fft.ifft)
        for n, axis, norm in [
            (None, 1, None),
            (None, 0, "ortho"),
            (5, 1, "forward"),
            (515, 2, None),
            (6, 2, None),
        ]
    ],
    "rfft": lambda z, x: [
        transform(x, n, axis, "ortho")
        for transform in (fft.rfft, fft.ihfft, fft.fft)
        for n, axis in [(None, 1), (None, 2), (256, 1), (2 * x.shape[1] + 1, 1), (x.shape[0], 1)]
    ],
    "irfft": lambda z, x: [
        transform(z, n, axis)
        for transform in (fft.irfft, fft.hfft)
        for n, axis in [(None, 2), (x.shape[1], 1), (2 * x.shape[1], 1), (7, 1), (600, 0)]
    ],
    "several axes": lambda z, x: (
        *(fft.fft2(z), fft.ifftn(z, norm="ortho"), fft.rfftn(x, dim=(2, 1)), fft.ihfft2(x)),
        *(fft.irfft2(fft.rfft2(x.mT), x.mT.shape[1:]), fft.hfftn(z), fft.fftn(z, (3, -1))),
        *(fft.fft(x.long()), fft.rfft(x.double(), dim=1), fft.irfft(x)),
    ),
    "shifts": lambda z, x: (
        *(fft.fftshift(z), fft.ifftshift(x, 1), fft.fftfreq(x.shape[1], 0.5)),
        fft.rfftfreq(x.shape[1]),
    ),
    "windows": lambda z, x: (
        *(torch.bartlett_window(x.shape[1]), torch.bartlett_window(x.shape[1], False)),
        torch.hamming_window(x.shape[1], False, 0.6, 0.3),
        *(torch.kaiser_window(x.shape[1]), torch.kaiser_window(x.shape[1], False, 5.0)),
    ),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_at_other_sizes(name, tmp_path):
    torch.manual_seed(0)
    model = Call(lambda x: as_pairs(FORMULAS[name](torch.complex(x.flip(-1), x * 0.5), x)))
    path = exported(model, torch.randn(SHAPES[0]), tmp_path, shapes={"x": "N,M,4"}, ranges=RANGES)
    for shape in SHAPES:
        assert_agrees(path, model, torch.randn(shape))


def short_time(x):
    window, results = torch.hann_window(12), []
    for frame, hop, options in [
        (12, 3, {"window": window}),
        (16, 5, {"window": window, "win_length": 12, "normalized": True}),
        (15, 4, {"window": window + 1, "win_length": 12, "onesided": False}),
        (12, 6, {"window": window + 1, "center": False}),
        (20, 1, {"window": torch.ones(20)}),
    ]:
        z = torch.stft(x, frame, hop, **options, return_complex=True)
        shaped = z * z.abs()
        results += [z, torch.istft(shaped, frame, hop, **options)]
        results.append(torch.istft(shaped[0], frame, hop, **options, length=x.shape[1]))
    z = torch.stft(x * (1 + 2j), 8, window=torch.ones(8))
    loose = {"window": window, "center": False, "align_to_window": True, "return_complex": True}
    results += [z, torch.stft(x, 16, 4, 12, **loose)]
    return as_pairs([*results, torch.istft(z, 8, window=torch.ones(8), return_complex=True)])


@pytest.mark.filterwarnings("ignore:The length of signal is shorter")
@pytest.mark.parametrize("opset", [13, 20])
def test_short_time_transforms(opset, tmp_path):
    torch.manual_seed(0)
    model, sizes = Call(short_time), {"shapes": {"x": "B,T"}, "ranges": {"T": (24, 999)}}
    if opset < 16:  # which cannot scatter with a sum
        model = Call(lambda x: short_time(x)[:12])
    path = exported(model, torch.randn(2, 40), tmp_path, **sizes, opset=opset)
    for shape in [(1, 24), (3, 41), (2, 203)]:
        assert_agrees(path, model, torch.randn(shape))


@pytest.mark.parametrize("opset", [13, 17])
def test_transforms_at_older_opsets(opset, tmp_path):
    torch.manual_seed(0)
    model = Call(lambda x: fft.irfft(fft.rfft(x) ** 2, x.shape[1]))
    path = exported(model, torch.randn(2, 9), tmp_path, shapes={"x": "B,T"}, opset=opset)
    for shape in [(1, 1), (3, 16), (2, 101)]:
        assert_agrees(path, model, torch.randn(shape))


@pytest.mark.parametrize("shape", ["T", "16000", "16384", "1031", "1200", "400"])
def test_long_transforms_keep_their_digits(shape, tmp_path):
    torch.manual_seed(0)
    x = torch.randn(16000 if shape == "T" else int(shape))
    (actual,) = run(exported(Call(fft.rfft), x, tmp_path, shapes={"x": shape}), x)
    expected = torch.view_as_real(fft.rfft(x.double())).numpy()
    assert abs(actual - expected).max() < 3e-6 * abs(expected).max()


def test_complex_inputs_outputs_and_weights_are_pairs(tmp_path):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.randn(40, 4, dtype=torch.cdouble).T)
            self.register_buffer("turn", torch.randn(40, dtype=torch.cdouble).conj())

        def forward(self, z):
            return z.conj(), (z @ self.weight) * self.turn, self.turn

    torch.manual_seed(0)
    model, path = Model(), tmp_path / "model.onnx"
    onnxport.export(model, torch.randn(3, 4, dtype=torch.cdouble), path, shapes={"z": "N,4"})
    onnx.checker.check_model(path, full_check=True)
    z = torch.randn(5, 4, dtype=torch.cdouble)
    for actual, expected in zip(run(path, *as_pairs([z])), as_pairs(model(z)), strict=True):
        torch.testing.assert_close(torch.from_numpy(actual), expected)


def test_functions_at_zero_on_the_axes_and_far_out(tmp_path):
    def formula(x):
        z = torch.view_as_complex(x)
        return as_pairs([z.abs(), z.angle(), z.sqrt(), z.sgn(), z.log(), z / (z + 3), z**0.3])

    edges = torch.tensor([0, 1, -1, 1e-30, -2.5, 1e30])
    x = torch.cartesian_prod(edges, edges)
    for actual, expected in zip(
        run(exported(Call(formula), x, tmp_path), x), formula(x), strict=True
    ):
        torch.testing.assert_close(torch.from_numpy(actual), expected, rtol=1e-4, atol=1e-6)


def test_istft_is_not_a_number_where_the_windows_leave_a_gap(tmp_path):
    spectrum = torch.ones(5, 4, dtype=torch.cfloat)
    model = Call(lambda window: torch.istft(spectrum, 8, 8, window=window))
    (actual,) = run(exported(model, torch.ones(8), tmp_path), torch.hann_window(8))
    assert all(map(math.isnan, actual))


def test_refuses_an_operator_without_a_complex_form(tmp_path):
    with pytest.raises(onnxport.Error) as refusal:
        export_sequence(lambda x: (x * 1j).acos().abs(), tmp_path)
    (diagnostic,) = refusal.value.diagnostics
    assert diagnostic.code == "unsupported-operator"
    assert "acos" in diagnostic.message
