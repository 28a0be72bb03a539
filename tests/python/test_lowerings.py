"""Each formula is exported at one size and compared with PyTorch at others."""

import math

import pytest
import torch
import torch.nn.functional as F

import onnxport
from support import Call, assert_agrees, run

RANGES = {"N": (1, 9), "M": (1, 40)}
EXAMPLE = (3, 7, 4)
OTHER_SHAPES = [(1, 1, 4), (1, 6, 4), (2, 1, 4), (4, 4, 4), (9, 33, 4)]
EDGES = [0.0, 1.0, -1.0, 0.5, -2.5, 1e-9, 7.0, math.inf, -math.inf, math.nan]
MASK = torch.tensor([True, False, True, True])


def whole(x):
    """Integers of both signs."""
    return (x * 10).long()


def odd(x):
    return whole(x).flip(-1) * 2 + 1


def huge(x):
    """Integers that a double cannot hold."""
    return whole(x) * (2**50 + 1) + 3


def positions(x, axis):
    """Indices into `axis`, with repeats."""
    return whole(x).abs() % x.shape[axis]


def matrices(x):
    """Well-conditioned matrices whose rows need swapping."""
    return x[:, :1] * x[:, -1:].mT * 0.1 + 3 * torch.eye(4).roll(1, 0)


def length(x):
    return x.shape[1]


def after(write):
    """The formula that gives a copy of its input after `write` has changed it."""

    def formula(x):
        y = x.clone()
        write(y, x)
        return y

    return formula


def assigned(key, value, x):
    y = x.clone()
    y[key] = value
    return y


ALL = slice(None)

FORMULAS = {
    # Arithmetic and types
    "alpha": lambda x: (x.add(x[0], alpha=2), x.sub(1, alpha=3), torch.rsub(x, 2, alpha=4), 1 - x),
    "sizes_as_numbers": lambda x: (x * length(x) ** -0.5, x / length(x), whole(x) + length(x)),
    "promotion": lambda x: (
        whole(x) * 0.5,
        whole(x) / 3,
        whole(x).int() + whole(x),
        x.double() + x,
    ),
    "promotion_without_axes": lambda x: (x * x.double().sum(), whole(x).int() + whole(x).sum()),
    "narrow_integers": lambda x: (
        whole(x).byte() * 37 - 9,
        -whole(x).byte(),
        whole(x).short() // 3,
    ),
    "bool_arithmetic": lambda x: ((x > 0) + (x > 1), (x > 0) * (x < 1), (x > 0) * x, (x > 0) + 1),
    "half_with_large_number": lambda x: ((x * 1e-3).half() * 1e6).float() > 0.1,
    "floor_division": lambda x: (huge(x) // odd(x), huge(x) % odd(x), huge(x) // -length(x)),
    "truncating_division": lambda x: (huge(x).div(-7, rounding_mode="trunc"), huge(x).fmod(odd(x))),
    "real_division": lambda x: (x // 0.3, x % -0.3, x.fmod(0.3), 2 % x, x // x.flip(-1)),
    "quotient_that_rounds_up": lambda x: whole(x).float() // 0.1,
    "powers": lambda x: (x**2, x**3, x.abs() ** 0.5, x.abs() ** -0.5, 2**x, x.abs() ** x, x**0),
    "integer_powers": lambda x: (whole(x) ** 11, 3 ** (whole(x) % 39), whole(x).sign() ** odd(x)),
    "special": lambda x: (
        x.tanh().erfinv(),
        (x * 4).lgamma(),
        (x * 4).digamma().atan(),
        x.erfc().log(),
    ),
    "lerp": lambda x: (x.lerp(x[0], 0.2), x.lerp(x[0], 0.9), x.lerp(x[0], x.flip(1))),
    "clamp": lambda x: (
        x.clamp(-1, 1),
        x.clamp(max=length(x) / 9),
        whole(x).clamp(x[0], x.flip(1)),
        whole(x).clamp(-0.5),
    ),
    "in_place_types": lambda x: (x.clone().lt_(0), whole(x).int().floor_divide_(huge(x))),
    "comparison_types": lambda x: (whole(x) < 0.5, whole(x).byte() == 255, (x > 0) < (x > 1)),
    "bits": lambda x: (whole(x) & 6, whole(x) ^ odd(x), ~whole(x), (x > 0) | (x < -1), ~(x > 0)),
    "shifts": lambda x: (whole(x) << 3, huge(x) >> 2, whole(x).int() >> odd(x), 1 << odd(x)),
    "where": lambda x: (torch.where(x > 0, 1, 0.5), torch.where(x > 0, x > 1, x < -1)),
    "masked_fill": lambda x: (x.masked_fill(x[0] > 0, -math.inf), whole(x).masked_fill(MASK, 2)),
    "search": lambda x: (torch.isin(whole(x), odd(x)), torch.bucketize(x, torch.arange(3.0))),
    "searchsorted": lambda x: (
        torch.searchsorted(x.mT, x.mT.flip(2)),
        torch.searchsorted(whole(x), odd(x), right=True, sorter=x.argsort()),
        torch.bucketize(x, x[0, 1:, 0]),
    ),
    "casts": lambda x: (x.int(), x.bool(), x.to(whole(x)), whole(x).type_as(x), x.half().float()),
    # Views
    "reshape": lambda x: (x.view(-1, 2), x.reshape(length(x), -1), x.flatten(1), x.ravel()),
    "unflatten": lambda x: x.unflatten(-1, (2, -1)).flatten(0, 1).unflatten(0, (-1, length(x))),
    "permute": lambda x: (
        x.permute(2, 0, -2),
        x.mT,
        x[0].T,
        x.movedim((0, 1), (2, 0)),
        x[0, 0].t(),
    ),
    "squeeze": lambda x: (x[:, :, :1].squeeze(2), x.squeeze(-1), x.squeeze().sum(0).flatten()),
    "expand": lambda x: (x[:, :1].expand(2, -1, length(x), -1), x[0].expand_as(x)),
    "slices": lambda x: (
        x[:, 2:],
        x[:, :-2],
        x[:, -3:],
        x[:, 1::3],
        x[:, 5:2],
        x[:, length(x) // 2 :],
    ),
    "select": lambda x: (x[-1], x[:, length(x) // 2], x.narrow(1, -1, 1), *x.unbind(2)),
    "split": lambda x: (*x.split(3, -1), *x.split([1, length(x) - 1], 1), *x.chunk(3, 2)),
    "chunk_count": lambda x: torch.cat(x.chunk(3, 1)[::-1], 1),
    "tensor_split": lambda x: (*x.tensor_split(3, 1), *x.tensor_split([3, 1], 1)),
    "named_splits": lambda x: (*x.hsplit([2]), *x.dsplit(2), *x[0, 0].hsplit(4)),
    "unfold": lambda x: torch.cat([x, x, x], 1).unfold(1, 3, 2),
    "diagonal": lambda x: (x.diagonal(), x.diagonal(2, 2, 1), x.diagonal(-1, 0, 2)),
    # Writes through views
    "write_slice": after(lambda y, x: (y[:, 2:-1].mul_(2), y[-2:].add_(1), y[:, 9:3].zero_())),
    "write_strided": after(lambda y, x: y[:, 1::2, ::3].neg_()),
    "write_select": after(lambda y, x: (y[:, -1].fill_(length(x)), y[0, :, 2].copy_(x[-1, :, 0]))),
    "write_permuted": after(lambda y, x: y.permute(2, 0, 1)[1:].movedim(0, 2)[0].zero_()),
    "write_reshaped": after(lambda y, x: y.view(-1)[3:].unsqueeze(0).abs_()),
    "write_parts": after(lambda y, x: (y.chunk(2, -1)[1].neg_(), y.unbind(2)[2].add_(1))),
    "write_narrow": after(lambda y, x: y.narrow(1, length(x) // 2, 1).zero_()),
    "write_diagonal": after(lambda y, x: y.diagonal(1).add_(5)),
    # Layout
    "join": lambda x: (torch.cat([x, whole(x), torch.empty(0)], 1), torch.stack([x, -x], -1)),
    "stacks": lambda x: (
        torch.dstack([x[0], x[-1]]),
        torch.column_stack([x[0, :, 0], x[0]]),
        torch.vstack([x[0, 0], x[0]]),
        torch.hstack([x, x]),
    ),
    "products": lambda x: (torch.kron(x, x[0]), torch.cartesian_prod(x[:, 0, 0], x[0, :, 0])),
    "repeat": lambda x: (
        x.repeat(2, 1, 2, length(x)),
        x.tile(2),
        x.repeat_interleave(length(x), 0),
    ),
    "repeat_by_counts": lambda x: x.repeat_interleave(torch.tensor([2, 0, 1, 0]), -1),
    "roll": lambda x: (x.roll((5, -1), (1, -1)), x.roll(3), x[:, 1:].roll(-length(x) // 2, 1)),
    "flip": lambda x: (x.flip(0, -2), x[:, 1:].flip(1), x.rot90(-1)),
    "triangles": lambda x: (x.tril(), (x > 0).triu(2 - length(x)), x.diag_embed(-1, 2, 0)),
    "meshgrid": lambda x: torch.meshgrid(x[:, 0, 0], x[0, :, 1], indexing="xy"),
    "pixels": lambda x: (y := F.pixel_shuffle(x.movedim(2, 0), 2), F.pixel_unshuffle(y, 2)),
    "pixels_in_batch": lambda x: F.pixel_shuffle(torch.cat([x, -x], 2).movedim(2, 0)[None], 2),
    "channel_shuffle": lambda x: F.channel_shuffle(x.mT, 2),
    # Indexing
    "index": lambda x: (x[:, positions(x[0], 0)], x[..., [3, -1]], x[:, :, MASK]),
    "index_neighbours": lambda x: x[:, positions(x[0], 0), positions(x[0, 0], 0)],
    "index_apart": lambda x: x[positions(x, 0)[0], :, positions(x[0, 0], 0)],
    "put": lambda x: assigned(
        (ALL, torch.arange(length(x)), positions(x, 2)[0, :, 0]), x[..., 0], x
    ),
    "put_apart": lambda x: assigned((torch.arange(x.shape[0]), ALL, [2]), x[0, :, 0], x),
    "put_by_mask": lambda x: (assigned(x > 0, 2, x), assigned((ALL, x[0, :, 0] > 0), x[0, 0], x)),
    "put_rows_by_mask": lambda x: assigned((ALL, ALL, MASK), x[..., :3], x),
    "accumulate": lambda x: x.index_put(
        (positions(x, 0), positions(x, 1)), x[0, 0], accumulate=True
    ),
    "masked_scatter": lambda x: x.masked_scatter(x[0] > 0, -x),
    "gather": lambda x: (
        x.gather(1, positions(x, 1)[:1]),
        x.take_along_dim(positions(x, 0)[:, :1], 0),
    ),
    "lookups": lambda x: (
        F.embedding(positions(x, 1), x[0]),
        F.one_hot(positions(x, 1), length(x)),
    ),
    "scatter": lambda x: (
        x.scatter(1, positions(x, 1), 2),
        x.scatter_add(1, positions(x, 1)[:1], x),
    ),
    "scatter_reduce": lambda x: [
        x.scatter_reduce(1, positions(x, 1), -x, how, include_self=include_self)
        for how in ("sum", "prod", "mean", "amax", "amin")
        for include_self in (False, True)
    ],
    "index_add": lambda x: x.index_add(1, positions(x, 1)[0, :, 0], x, alpha=2),
    "histc": lambda x: x.histc(length(x), -1, 2),
    "masked_select": lambda x: x[0, 0].masked_select(MASK),
    "index_fill": lambda x: x.index_fill(1, positions(x, 1)[0, 0], 3),
    # Reductions
    "sums": lambda x: (x.sum(), x.sum((0, -1), True), (x > 0).sum(1), x.mean(1), x.prod(0)),
    "exact_integers": lambda x: (huge(x).sum(-1), huge(x)[:, 1:].sum((1, 0)), odd(x).prod(0)),
    "over_nothing": lambda x: (x[:, 1:].mean(1), (x[:, 1:] > 0).any(1), (x[:, 1:] > 0).all(1)),
    "statistics_of_nothing": lambda x: (
        x[:, 1:].var(correction=-1),
        x[:, 1:].median(),
        torch.linalg.matrix_norm(x[:, 1:], math.inf),
    ),
    "gather_of_nothing": lambda x: x.gather(0, torch.empty(0)),
    "distance_of_bytes": lambda x: F.pairwise_distance(whole(x).byte(), odd(x).byte()),
    "logspace": lambda x: (
        torch.logspace(0, 2, length(x)),
        torch.logspace(0.5, 3.5, 4, 2, dtype=torch.long),
    ),
    "extremes": lambda x: (x.max(), x.amin((0, 1)), *whole(x).max(1), *(x > 0).min(0, True)),
    "positions_of_extremes": lambda x: (x.argmax(), x.argmin(keepdim=True), whole(x).argmax(1)),
    "spread": lambda x: (x.var(), x.std(1), *torch.var_mean(x + 100, (0, 2), correction=0)),
    "norms": lambda x: [x.norm(p, dim=1) for p in (0, 1, 2, 3, math.inf, -math.inf)] + [x.norm()],
    "running": lambda x: (x.cumsum(1), (x > 0).cumsum(0), x.cumprod(1), x.logcumsumexp(1)),
    "sorting": lambda x: (*x.topk(2), *whole(x).sort(dim=1, stable=True), x.argsort(0, True)),
    "ranks": lambda x: (*x.median(1), x.median(), *x.kthvalue(2), *x.topk(length(x) // 2, 1)),
    "diff": lambda x: (x.diff(dim=1), x.diff(2, prepend=x), (x > 0).diff()),
    "running_extremes": lambda x: (*whole(x).cummax(1), *x.cummin(1)),
    "quantiles": lambda x: (
        x.quantile(0.3),
        x.quantile(torch.tensor([0.5, 1]), 1, True),
        x.log().nanquantile(0.4, 1, interpolation="nearest"),
    ),
    "matrix_norms": lambda x: [
        torch.linalg.norm(x, p, (2, 1)) for p in (None, "fro", 1, -math.inf)
    ],
    "distances": lambda x: (
        torch.cdist(x, x[0], 1),
        F.cosine_similarity(x, x[:, :1]),
        F.pairwise_distance(x, x[0]),
    ),
    # Small matrices
    "inverse": lambda x: (matrices(x).inverse(), matrices(x).det(), (matrices(x) * MASK).det()),
    "solve": lambda x: (
        torch.linalg.solve(matrices(x), x.mT),
        torch.linalg.solve(matrices(x), x[:, 0]),
    ),
    "cross": lambda x: torch.linalg.cross(x[..., :3], x[:1, :, 1:]),
    # Losses
    "regression_losses": lambda x: [
        loss(x, x.flip(2), reduction=how)
        for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss)
        for how in ("none", "mean")
    ],
    "binary_losses": lambda x: (
        F.binary_cross_entropy(x.sigmoid(), x.cos().abs()),
        F.binary_cross_entropy_with_logits(x, x.cos().abs(), pos_weight=x[0, 0].abs()),
    ),
    "margin_losses": lambda x: (
        F.soft_margin_loss(x, x.cos().sign()),
        F.margin_ranking_loss(x, x.cos(), x.sign(), 0.5),
        F.hinge_embedding_loss(x, x.cos().sign()),
    ),
    "divergence": lambda x: (
        F.kl_div(x, x.relu(), reduction="sum"),
        F.kl_div(x, -x, reduction="none", log_target=True),
    ),
    "class_losses": lambda x: (
        F.nll_loss(x, positions(x, 1)[:, 0], reduction="sum"),
        F.cross_entropy(
            x, positions(x, 1)[:, 0], x[0, :, 0].exp(), ignore_index=2, label_smoothing=0.1
        ),
        F.cross_entropy(x, x.softmax(1), label_smoothing=0.2),
    ),
    # Factories
    "windows": lambda x: (torch.hann_window(length(x)), torch.blackman_window(length(x), False)),
    "uniform": lambda x: (torch.zeros(length(x), 2), x.new_ones(x.shape[0]), torch.full_like(x, 2)),
    "full_of_a_size": lambda x: (torch.full((2,), length(x)), x.new_full(x.shape, 1 / length(x))),
    "arange": lambda x: (torch.arange(length(x), 0, -2), torch.arange(0.5, length(x), 0.3)),
    "linspace": lambda x: (
        torch.linspace(-1, 1, length(x)),
        torch.linspace(0, length(x), 5).long(),
    ),
    "eye": lambda x: (torch.eye(length(x)), torch.eye(x.shape[0], length(x), dtype=torch.bool)),
}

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


def exported(model, example, folder, **options):
    onnxport.export(model, example, folder / "model.onnx", verify=False, **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_at_other_sizes(name, tmp_path):
    torch.manual_seed(0)
    model = Call(FORMULAS[name])
    path = exported(model, torch.randn(EXAMPLE), tmp_path, shapes={"x": "N,M,4"}, ranges=RANGES)
    for shape in [EXAMPLE, *OTHER_SHAPES]:
        assert_agrees(path, model, torch.randn(shape))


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
        (lambda x: x[x > 0], "data-dependent-shape"),
        (lambda x: F.one_hot(positions(x, 1)), "data-dependent-shape"),
        (lambda x: x.repeat_interleave(positions(x, 1)[0, 0], 2), "data-dependent-shape"),
        (lambda x: torch.linalg.eig(x.mT @ x), "unsupported-operator"),
        (lambda x: x.double().atan(), "unsupported-operator"),
        (lambda x: sum(x.unbind(1)), "frozen-size"),
    ],
)
def test_refuses_what_it_cannot_keep_right(formula, code, tmp_path):
    with pytest.raises(onnxport.Error, match=code):
        exported(Call(formula), torch.randn(EXAMPLE), tmp_path, shapes={"x": "N,M,4"})
