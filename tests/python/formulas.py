"""The rows of test_lowerings.py: functions of x, which is (N, M, 4) and of any element type."""

import math
import operator

import torch
import torch.nn.functional as F
from torch import special
from torch.nn.utils import rnn

aten = torch.ops.aten
MASK = torch.tensor([True, False, True, True])


def whole(x):
    """Integers of both signs."""
    return (x.float() * 10).long()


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


def ranked(x, axis, found):
    """Which of several equal elements PyTorch points to is left open."""
    values, indices = found
    return values, x.gather(axis, indices if indices.dim() == x.dim() else indices.unsqueeze(axis))


def coarse(x):
    """Values that repeat."""
    return (x.float() * 1.5).round().to(x.dtype)


def lengths(x):
    """One for each sample, from 1 to M."""
    return positions(x, 1)[:, 0, 0] + 1


def ends(x):
    """Three ascending positions along M."""
    return positions(x, 1)[0, 0, :3].sort().values


def offsets(x):
    return F.pad(ends(x), (1, 0))


def repacked(x, **options):
    packed = rnn.pack_padded_sequence(x, lengths(x), batch_first=True, enforce_sorted=False)
    return packed.data, packed.batch_sizes, *rnn.pad_packed_sequence(packed, **options)


def each(space, names, *others):
    """A row for each function in `names`; `others` make their further arguments from x."""
    functions = map(operator.attrgetter, names.split())
    return [lambda x, f=f: f(space)(x, *(other(x) for other in others)) for f in functions]


def mirrored(x):
    return x.flip(2)


ALL = slice(None)

FORMULAS = {
    # Arithmetic and types
    "alpha": [
        lambda x: x.add(x[0], alpha=2),
        lambda x: x.sub(1, alpha=3),
        lambda x: torch.rsub(x, 2, alpha=4),
        lambda x: 1 - x,
    ],
    "sizes_as_numbers": [
        lambda x: x * length(x) ** -0.5,
        lambda x: x / length(x),
        lambda x: whole(x) + length(x),
    ],
    "promotion": [
        lambda x: whole(x) * 0.5,
        lambda x: whole(x) / 3,
        lambda x: whole(x).int() + whole(x),
        lambda x: x.double() + x,
    ],
    "promotion_without_axes": [
        lambda x: x * x.double().sum(),
        lambda x: whole(x).int() + whole(x).sum(),
    ],
    "narrow_integers": [
        lambda x: whole(x).byte() * 37 - 9,
        lambda x: -whole(x).byte(),
        lambda x: whole(x).short() // 3,
    ],
    "bool_arithmetic": [
        lambda x: (x > 0) + (x > 1),
        lambda x: (x > 0) * (x < 1),
        lambda x: (x > 0) * x,
        lambda x: (x > 0) + 1,
    ],
    "half_with_large_number": [lambda x: ((x * 1e-3).half() * 1e6).float() > 0.1],
    "floor_division": [
        lambda x: huge(x) // odd(x),
        lambda x: huge(x) % odd(x),
        lambda x: huge(x) // -length(x),
    ],
    "truncating_division": [
        lambda x: huge(x).div(-7, rounding_mode="trunc"),
        lambda x: huge(x).fmod(odd(x)),
    ],
    "real_division": [
        lambda x: x // 0.3,
        lambda x: x % -0.3,
        lambda x: x.fmod(0.3),
        lambda x: 2 % x,
        lambda x: x // x.flip(-1),
    ],
    "quotient_that_rounds_up": [lambda x: whole(x).float() // 0.1],
    "powers": [
        lambda x: x**2,
        lambda x: x**3,
        lambda x: x.abs() ** 0.5,
        lambda x: x.abs() ** -0.5,
        lambda x: 2**x,
        lambda x: x.abs() ** x,
        lambda x: x**0,
    ],
    "integer_powers": [
        lambda x: whole(x) ** 11,
        lambda x: 3 ** (whole(x) % 39),
        lambda x: whole(x).sign() ** odd(x),
    ],
    "special": [
        lambda x: F.softsign(x.float()).erfinv(),
        lambda x: (x * 4).lgamma(),
        lambda x: (x * 4).digamma().atan(),
        lambda x: x.clamp(max=8).erfc().log(),
    ],
    "functions": each(
        torch,
        "acos acosh asin asinh atanh sin sinh cosh tan tanh erf "
        "expm1 log10 log1p sqrt rsqrt reciprocal logit sinc deg2rad rad2deg",
    ),
    "rounding": [
        *each(torch, "ceil trunc frac nan_to_num"),
        lambda x: x.double().round(decimals=1),
    ],
    "pairs": [
        *each(torch, "atan2 clamp_max copysign float_power fmax fmin heaviside hypot", mirrored),
        *each(torch, "ldexp logaddexp logaddexp2 true_divide xlogy", mirrored),
        *each(special, "xlog1py", mirrored),
        *each(torch, "addcmul addcdiv", mirrored, odd),
    ],
    "predicates": [
        *each(torch, "isfinite isinf isnan isneginf isposinf signbit logical_not"),
        *each(torch, "ge le ne isclose logical_and logical_or logical_xor", mirrored),
    ],
    "lerp": [
        lambda x: x.lerp(x[0], 0.2),
        lambda x: x.lerp(x[0], 0.9),
        lambda x: x.lerp(x[0], x.flip(1)),
    ],
    "clamp": [
        lambda x: x.clamp(-1, 1),
        lambda x: x.clamp(max=length(x) / 9),
        lambda x: whole(x).clamp(x[0], x.flip(1)),
        lambda x: whole(x).clamp(-0.5),
    ],
    "in_place_types": [lambda x: x.clone().lt_(0), lambda x: whole(x).int().floor_divide_(huge(x))],
    "comparison_types": [
        lambda x: whole(x) < 0.5,
        lambda x: whole(x).byte() == 255,
        lambda x: (x > 0) < (x > 1),
    ],
    "bits": [
        lambda x: whole(x) & 6,
        lambda x: whole(x) ^ odd(x),
        lambda x: ~whole(x),
        lambda x: (x > 0) | (x < -1),
        lambda x: ~(x > 0),
    ],
    "shifts": [
        lambda x: whole(x) << 3,
        lambda x: huge(x) >> 2,
        lambda x: whole(x).int() >> odd(x),
        lambda x: 1 << odd(x),
    ],
    "where": [lambda x: torch.where(x > 0, 1, 0.5), lambda x: torch.where(x > 0, x > 1, x < -1)],
    "masked_fill": [
        lambda x: x.masked_fill(x[0] > 0, -math.inf),
        lambda x: whole(x).masked_fill(MASK, 2),
    ],
    "search": [
        lambda x: torch.isin(whole(x), odd(x)),
        lambda x: torch.bucketize(x, torch.arange(3.0)),
    ],
    "searchsorted": [
        lambda x: torch.searchsorted(x.mT, x.mT.flip(2)),
        lambda x: torch.searchsorted(whole(x), odd(x), right=True, sorter=x.argsort()),
        lambda x: torch.bucketize(x, x[0, 1:, 0]),
    ],
    "casts": [
        lambda x: x.int(),
        lambda x: x.bool(),
        lambda x: x.to(whole(x)),
        lambda x: whole(x).type_as(x),
        lambda x: x.half().float(),
    ],
    # Views
    "reshape": [
        lambda x: x.view(-1, 2),
        lambda x: x.reshape(length(x), -1),
        lambda x: x.flatten(1),
        lambda x: x.ravel(),
    ],
    "more_axes": [
        lambda x: [f(x[0, 0, 0]) for f in (torch.atleast_1d, torch.atleast_2d, torch.atleast_3d)],
        lambda x: x.mT.reshape_as(x),
    ],
    "replace_parts": [
        lambda x: x.slice_scatter(x[:, :1], 1, -1),
        lambda x: x.select_scatter(x[..., 0], 2, -1),
        lambda x: x.diagonal_scatter(x.diagonal().flip(0)),
    ],
    "matrix_layouts": [
        lambda x: (x.fliplr(), x.flipud(), x.vsplit([1])),
        lambda x: (x[0].diag(1), x[0, :, 0].diag(), x[:, 0, :2].diagflat(-1)),
    ],
    "unflatten": [lambda x: x.unflatten(-1, (2, -1)).flatten(0, 1).unflatten(0, (-1, length(x)))],
    "permute": [
        lambda x: x.permute(2, 0, -2),
        lambda x: x.mT,
        lambda x: x[0].T,
        lambda x: x.movedim((0, 1), (2, 0)),
        lambda x: x[0, 0].t(),
    ],
    "squeeze": [
        lambda x: x[:, :, :1].squeeze(2),
        lambda x: x.squeeze(-1),
        lambda x: x.squeeze().sum(0).flatten(),
    ],
    "expand": [lambda x: x[:, :1].expand(2, -1, length(x), -1), lambda x: x[0].expand_as(x)],
    "slices": [
        lambda x: x[:, 2:],
        lambda x: x[:, :-2],
        lambda x: x[:, -3:],
        lambda x: x[:, 1::3],
        lambda x: x[:, 5:2],
        lambda x: x[:, length(x) // 2 :],
    ],
    "select": [
        lambda x: x[-1],
        lambda x: x[:, length(x) // 2],
        lambda x: x.narrow(1, -1, 1),
        lambda x: x.unbind(2),
    ],
    "split": [
        lambda x: x.split(3, -1),
        lambda x: x.split([1, length(x) - 1], 1),
        lambda x: x.chunk(3, 2),
    ],
    "chunk_count": [lambda x: torch.cat(x.chunk(3, 1)[::-1], 1)],
    "tensor_split": [lambda x: x.tensor_split(3, 1), lambda x: x.tensor_split([3, 1], 1)],
    "named_splits": [lambda x: x.hsplit([2]), lambda x: x.dsplit(2), lambda x: x[0, 0].hsplit(4)],
    "unfold": [lambda x: torch.cat([x, x, x], 1).unfold(1, 3, 2)],
    "diagonal": [
        lambda x: x.diagonal(),
        lambda x: x.diagonal(2, 2, 1),
        lambda x: x.diagonal(-1, 0, 2),
    ],
    # Writes through views
    "write_slice": [after(lambda y, x: (y[:, 2:-1].mul_(2), y[-2:].add_(1), y[:, 9:3].zero_()))],
    "write_strided": [after(lambda y, x: y[:, 1::2, ::3].neg_())],
    "write_select": [
        after(lambda y, x: (y[:, -1].fill_(length(x)), y[0, :, 2].copy_(x[-1, :, 0])))
    ],
    "write_permuted": [after(lambda y, x: y.permute(2, 0, 1)[1:].movedim(0, 2)[0].zero_())],
    "write_reshaped": [after(lambda y, x: y.view(-1)[3:].unsqueeze(0).abs_())],
    "write_parts": [after(lambda y, x: (y.chunk(2, -1)[1].neg_(), y.unbind(2)[2].add_(1)))],
    "write_narrow": [after(lambda y, x: y.narrow(1, length(x) // 2, 1).zero_())],
    "write_diagonal": [after(lambda y, x: y.diagonal(1).add_(5))],
    # Layout
    "join": [
        lambda x: torch.cat([x, whole(x), torch.empty(0)], 1),
        lambda x: torch.stack([x, -x], -1),
    ],
    "stacks": [
        lambda x: torch.dstack([x[0], x[-1]]),
        lambda x: torch.column_stack([x[0, :, 0], x[0]]),
        lambda x: torch.vstack([x[0, 0], x[0]]),
        lambda x: torch.hstack([x, x]),
    ],
    "products": [
        lambda x: torch.kron(x, x[0]),
        lambda x: torch.cartesian_prod(x[:, 0, 0], x[0, :, 0]),
    ],
    "repeat": [
        lambda x: x.repeat(2, 1, 2, length(x)),
        lambda x: x.tile(2),
        lambda x: x.repeat_interleave(length(x), 0),
    ],
    "repeat_by_counts": [lambda x: x.repeat_interleave(torch.tensor([2, 0, 1, 0]), -1)],
    "roll": [
        lambda x: x.roll((5, -1), (1, -1)),
        lambda x: x.roll(3),
        lambda x: x[:, 1:].roll(-length(x) // 2, 1),
    ],
    "flip": [lambda x: x.flip(0, -2), lambda x: x[:, 1:].flip(1), lambda x: x.rot90(-1)],
    "triangles": [
        lambda x: x.tril(),
        lambda x: (x > 0).triu(2 - length(x)),
        lambda x: x.diag_embed(-1, 2, 0),
    ],
    "meshgrid": [lambda x: torch.meshgrid(x[:, 0, 0], x[0, :, 1], indexing="xy")],
    "pixels": [lambda x: (y := F.pixel_shuffle(x.movedim(2, 0), 2), F.pixel_unshuffle(y, 2))],
    "pixels_in_batch": [lambda x: F.pixel_shuffle(torch.cat([x, -x], 2).movedim(2, 0)[None], 2)],
    "channel_shuffle": [lambda x: F.channel_shuffle(x.mT, 2)],
    # Indexing
    "index": [
        lambda x: x[:, positions(x[0], 0)],
        lambda x: x[..., [3, -1]],
        lambda x: x[:, :, MASK],
    ],
    "index_neighbours": [lambda x: x[:, positions(x[0], 0), positions(x[0, 0], 0)]],
    "index_apart": [lambda x: x[positions(x, 0)[0], :, positions(x[0, 0], 0)]],
    "put": [
        lambda x: assigned((ALL, torch.arange(length(x)), positions(x, 2)[0, :, 0]), x[..., 0], x)
    ],
    "put_apart": [lambda x: assigned((torch.arange(x.shape[0]), ALL, [2]), x[0, :, 0], x)],
    "put_by_mask": [
        lambda x: assigned(x > 0, 2, x),
        lambda x: assigned((ALL, x[0, :, 0] > 0), x[0, 0], x),
    ],
    "put_rows_by_mask": [lambda x: assigned((ALL, ALL, MASK), x[..., :3], x)],
    "accumulate": [
        lambda x: x.index_put((positions(x, 0), positions(x, 1)), x[0, 0], accumulate=True)
    ],
    "masked_scatter": [lambda x: x.masked_scatter(x[0] > 0, -x)],
    "gather": [
        lambda x: x.gather(1, positions(x, 1)[:1]),
        lambda x: x.take_along_dim(positions(x, 0)[:, :1], 0),
    ],
    "lookups": [
        lambda x: F.embedding(positions(x, 1), x[0]),
        lambda x: F.one_hot(positions(x, 1), length(x)),
    ],
    "scatter": [
        lambda x: x.scatter(1, positions(x, 1), 2),
        lambda x: x.scatter_add(1, positions(x, 1)[:1], x),
    ],
    "scatter_reduce": [
        lambda x: [
            x.scatter_reduce(1, positions(x, 1), -x, how, include_self=include_self)
            for how in ("sum", "prod", "mean", "amax", "amin")
            for include_self in (False, True)
        ]
    ],
    "by_position": [
        lambda x: x.take(positions(x, 1)),
        lambda x: x.put(positions(x, 1), x, accumulate=True),
        lambda x: x.index_reduce(1, positions(x, 1)[0, :, 0], mirrored(x), "amax"),
        lambda x: x.log().scatter_reduce(1, positions(x, 1), mirrored(x).log(), "amin"),
    ],
    "index_add": [lambda x: x.index_add(1, positions(x, 1)[0, :, 0], x, alpha=2)],
    "histc": [lambda x: x.histc(length(x), -1, 2)],
    "masked_select": [lambda x: x[0, 0].masked_select(MASK)],
    "index_fill": [lambda x: x.index_fill(1, positions(x, 1)[0, 0], 3)],
    # Reductions
    "sums": [
        lambda x: x.sum(),
        lambda x: x.sum((0, -1), True),
        lambda x: (x > 0).sum(1),
        lambda x: x.mean(1),
        lambda x: x.prod(0),
    ],
    "totals": [
        *each(torch, "mean nanmean nansum count_nonzero aminmax msort"),
        *each(torch, "dist", mirrored),
        *each(torch.linalg, "vecdot", mirrored),
        lambda x: x[0, 0].prod(),
        lambda x: x[0].trace(),
        lambda x: x.logsumexp(1),
        lambda x: x.argsort(stable=True),
        lambda x: aten.frobenius_norm(x, [1, 2]),
        lambda x: aten.norm(x, 3),
        lambda x: torch.std_mean(x, 1, correction=0),
        *each(aten, "var.default std.default var_mean.default std_mean.default", lambda x: False),
    ],
    "exact_integers": [
        lambda x: huge(x).sum(-1),
        lambda x: huge(x)[:, 1:].sum((1, 0)),
        lambda x: odd(x).prod(0),
    ],
    "over_nothing": [
        lambda x: x[:, 1:].mean(1),
        lambda x: (x[:, 1:] > 0).any(1),
        lambda x: (x[:, 1:] > 0).all(1),
    ],
    "statistics_of_nothing": [
        lambda x: x[:, 1:].var(correction=-1),
        lambda x: x[:, 1:].float().median(),
        lambda x: torch.linalg.matrix_norm(x[:, 1:], math.inf),
    ],
    "gather_of_nothing": [lambda x: x.gather(0, torch.empty(0))],
    "distance_of_bytes": [lambda x: F.pairwise_distance(whole(x).byte(), odd(x).byte())],
    "logspace": [
        lambda x: torch.logspace(0, 2, length(x)),
        lambda x: torch.logspace(0.5, 3.5, 4, 2, dtype=torch.long),
    ],
    "extremes": [
        lambda x: x.max(),
        lambda x: x.amin((0, 1)),
        lambda x: whole(x).max(1),
        lambda x: (x > 0).min(0, True),
    ],
    "positions_of_extremes": [
        lambda x: x.argmax(),
        lambda x: x.argmin(keepdim=True),
        lambda x: whole(x).argmax(1),
    ],
    "spread": [
        lambda x: x.var(),
        lambda x: x.std(1),
        lambda x: torch.var_mean(x.float() + 100, (0, 2), correction=0),
    ],
    "norms": [lambda x: [x.norm(p, dim=1) for p in (0, 1, 2, 3, math.inf, -math.inf)] + [x.norm()]],
    "running": [
        lambda x: x.cumsum(1),
        lambda x: (x > 0).cumsum(0),
        lambda x: x.cumprod(1),
        lambda x: x.logcumsumexp(1),
    ],
    "sorting": [
        lambda x: ranked(x, 2, x.topk(2)),
        lambda x: whole(x).sort(dim=1, stable=True),
        lambda x: x.argsort(0, True),
    ],
    "ranks": [
        lambda x: ranked(x, 1, x.median(1)),
        lambda x: x.median(),
        lambda x: ranked(x, 2, x.kthvalue(2)),
        lambda x: ranked(x, 1, x.topk(length(x) // 2, 1)),
        lambda x: ranked(x.log(), 1, x.log().nanmedian(1)),
        lambda x: x.nanmedian(),
        lambda x: ranked(coarse(x), 1, coarse(x).mode(1)),
        lambda x: coarse(x).mode(keepdim=True),
    ],
    "diff": [lambda x: x.diff(dim=1), lambda x: x.diff(2, prepend=x), lambda x: (x > 0).diff()],
    "trapezoids": [
        lambda x: torch.trapezoid(x, dx=0.5, dim=1),
        lambda x: torch.trapezoid(x, x.cumsum(2)),
        lambda x: torch.cumulative_trapezoid(x, dim=-1),
        lambda x: torch.cumulative_trapezoid(x, torch.arange(4.0) ** 2),
    ],
    "running_extremes": [lambda x: whole(x).cummax(1), lambda x: x.cummin(1)],
    "quantiles": [
        lambda x: x.quantile(0.3),
        lambda x: x.quantile(torch.tensor([0.5, 1]), 1, True),
        lambda x: x.log().nanquantile(0.4, 1, interpolation="nearest"),
    ],
    "matrix_norms": [
        lambda x: [torch.linalg.norm(x, p, (2, 1)) for p in (None, "fro", 1, -math.inf)]
    ],
    "distances": [
        lambda x: torch.cdist(x, x[0], 1),
        lambda x: F.cosine_similarity(x, x[:, :1]),
        lambda x: F.pairwise_distance(x, x[0]),
    ],
    # Small matrices
    "inverse": [
        lambda x: matrices(x).inverse(),
        lambda x: matrices(x).det(),
        lambda x: (matrices(x) * MASK).det(),
    ],
    "solve": [
        lambda x: torch.linalg.solve(matrices(x), x.mT),
        lambda x: torch.linalg.solve(matrices(x), x[:, 0]),
    ],
    "cross": [lambda x: torch.linalg.cross(x[..., :3], x[:1, :, 1:])],
    # Losses
    "regression_losses": [
        lambda x: [
            loss(x, x.flip(2), reduction=how)
            for loss in (F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss)
            for how in ("none", "mean")
        ]
    ],
    "binary_losses": [
        lambda x: F.binary_cross_entropy(x.sigmoid(), x.cos().abs()),
        lambda x: F.binary_cross_entropy_with_logits(x, x.cos().abs(), pos_weight=x[0, 0].abs()),
    ],
    "margin_losses": [
        lambda x: F.soft_margin_loss(x, x.cos().sign()),
        lambda x: F.margin_ranking_loss(x, x.cos(), x.sign(), 0.5),
        lambda x: F.hinge_embedding_loss(x, x.cos().sign()),
    ],
    "embedding_losses": [
        lambda x: F.cosine_embedding_loss(x[0], x[0].cos(), x[0, :, 0].sign(), 0.1),
        lambda x: F.triplet_margin_loss(x, x.cos(), -x, reduction="none"),
        lambda x: F.triplet_margin_loss(x, x.cos(), x.sin(), 0.5, 1, swap=True),
    ],
    "count_losses": [
        lambda x: F.poisson_nll_loss(x, x.abs()),
        lambda x: F.poisson_nll_loss(x.abs() + 1, x * x, False, True, reduction="none"),
        lambda x: torch.special.xlogy(x, x.abs() + 1),
    ],
    "divergence": [
        lambda x: F.kl_div(x, x.relu(), reduction="sum"),
        lambda x: F.kl_div(x, -x, reduction="none", log_target=True),
    ],
    "class_losses": [
        lambda x: F.nll_loss(x, positions(x, 1)[:, 0], reduction="sum"),
        lambda x: F.cross_entropy(
            x, positions(x, 1)[:, 0], x[0, :, 0].exp(), ignore_index=2, label_smoothing=0.1
        ),
        lambda x: F.cross_entropy(x, x.softmax(1), label_smoothing=0.2),
    ],
    # Factories
    "windows": [
        lambda x: torch.hann_window(length(x)),
        lambda x: torch.blackman_window(length(x), False),
    ],
    "uniform": [
        lambda x: torch.zeros(length(x), 2),
        lambda x: x.new_ones(x.shape[0]),
        lambda x: torch.full_like(x, 2),
    ],
    "more_factories": [
        lambda x: (torch.ones(length(x)), torch.ones_like(x), x.new_zeros(length(x))),
        lambda x: aten.scalar_tensor(length(x)),
        lambda x: aten._to_copy(x, dtype=torch.float64),
        *(
            lambda x, f=f: (f(length(x)), f(length(x), False))
            for f in (torch.hann_window, torch.hamming_window, torch.blackman_window)
        ),
    ],
    "full_of_a_size": [
        lambda x: torch.full((2,), length(x)),
        lambda x: x.new_full(x.shape, 1 / length(x)),
    ],
    "arange": [
        lambda x: torch.arange(length(x), 0, -2),
        lambda x: torch.arange(0.5, length(x), 0.3),
    ],
    "linspace": [
        lambda x: torch.linspace(-1, 1, length(x)),
        lambda x: torch.linspace(0, length(x), 5).long(),
    ],
    "eye": [
        lambda x: torch.eye(length(x)),
        lambda x: torch.eye(x.shape[0], length(x), dtype=torch.bool),
    ],
    "triangle_indices": [
        lambda x: torch.tril_indices(length(x), 3, -1),
        lambda x: torch.triu_indices(x.shape[0], length(x), 1),
    ],
    # Sizes that depend on values
    "nonzero": [
        lambda x: coarse(x).nonzero(),
        lambda x: torch.where(coarse(x)),
        lambda x: x.sum().nonzero(),
        lambda x: x.nonzero_static(size=length(x) + 9, fill_value=-2),
    ],
    "masks": [
        lambda x: x[x > 0],
        lambda x: x[x[..., 0] > 0] * x[x[..., 0] > 0],
        lambda x: x[:, x[0, :, 0] > 0, 1:],
        lambda x: x[x > 99],
        lambda x: x[x[0, 0, 0] > 0],
        lambda x: x.masked_select(x[0] > 0),
        lambda x: assigned(x[..., 0] > 0, x[x[..., 0] > 0].flip(0), x),
        lambda x: assigned((x[:, 0, 0] > 0, ALL, [1]), 1, x),
    ],
    "unique": [
        lambda x: coarse(x).unique(),
        lambda x: coarse(x).unique(return_inverse=True, return_counts=True),
        lambda x: torch._unique(coarse(x), return_inverse=True),
        lambda x: coarse(x[..., :2]).flatten(0, 1).unique(True, True, True, 0),
        lambda x: (x[:1] > 0).unique(return_counts=True, dim=-2),
        lambda x: coarse(x).unique_consecutive(True, True),
        lambda x: (x[:1, :, :1] > 0).unique_consecutive(True, True, 1),
        lambda x: aten.unique_dim_consecutive(x[:1, :, :1] > 0, 1),
    ],
    "counts": [
        lambda x: whole(x).abs().flatten().bincount(),
        lambda x: whole(x).abs().flatten().bincount(x.flatten(), length(x)).double(),
        lambda x: F.one_hot(positions(x, 1)),
        lambda x: x.repeat_interleave(positions(x, 2)[0, :, 0], 1),
        lambda x: torch.repeat_interleave(positions(x, 2).flatten()),
    ],
    "cuts_by_values": [
        lambda x: x.tensor_split(ends(x), 1),
        lambda x: x.narrow(1, ends(x)[0], 1),
    ],
    "packed": [
        lambda x: repacked(x),
        lambda x: repacked(x, batch_first=True, padding_value=1, total_length=length(x)),
        lambda x: rnn.pad_sequence([x[0], x[:, 0]], True, 1, "left"),
    ],
    # Groups
    "bags": [
        *(
            lambda x, how=how: F.embedding_bag(positions(x, 1)[0, :, 0], x[0], offsets(x), mode=how)
            for how in ("sum", "mean", "max")
        ),
        lambda x: F.embedding_bag(positions(x, 1)[0], x[0], padding_idx=0),
        lambda x: F.embedding_bag(positions(x, 1)[0], x[0], mode="sum", per_sample_weights=x[-1]),
        lambda x: aten._embedding_bag(x[0], positions(x, 1)[0].flatten(), offsets(x))[0],
        lambda x: F.embedding(positions(x, 1)[0, 0], x[0].clone(), max_norm=1.5),
    ],
    "segments": [
        *(
            lambda x, how=how: torch.segment_reduce(x[0], how, offsets=ends(x))
            for how in ("sum", "mean", "max", "min", "prod")
        ),
        lambda x: torch.segment_reduce(
            x, "mean", lengths=torch.stack([n := lengths(x), length(x) - n], 1), axis=1, initial=2
        ),
    ],
    "experts": [
        lambda x: F.grouped_mm(
            x[0].repeat(1, 2),
            x[0, 0]
            .outer(x[-1, -1])
            .repeat(1, 6)
            .view(4, 3, 8)
            .repeat(2, 1, 1)
            .transpose(0, 1)
            .contiguous(),
            offs=F.pad(ends(x)[:2], (0, 1), value=length(x)).int(),
        ),
    ],
    "histograms": [
        lambda x: x.histc(5),
        lambda x: x.histogram(5),
        lambda x: x.histogram(3, range=(-1, 2), weight=x.abs(), density=True),
        lambda x: x.histogram(x[0, 0].sort().values),
        lambda x: aten._histogramdd_bin_edges(x[..., :2], [2, 3]),
        lambda x: aten._histogramdd_from_bin_cts(x[..., :2], [2, 3], density=True),
        lambda x: aten._histogramdd_from_bin_tensors(x[..., :2], [x[0, 0].sort().values] * 2),
    ],
    "covariance": [
        lambda x: x[0].mT.cov(correction=0),
        lambda x: x[0].mT.cov(fweights=positions(x, 2)[0, :, 0] + 2, aweights=x[0, :, 0].abs() + 1),
        lambda x: x[0].mT.corrcoef(),
        lambda x: F.pdist(x[0]),
        lambda x: x.renorm(2, 1, 1.5),
    ],
    "ctc": [
        lambda x: F.ctc_loss(
            x.transpose(0, 1),
            positions(x, 2)[:, 0, :3] % 3 + 1,
            lengths(x),
            lengths(x) % 4,
            0,
            "none",
        ),
        lambda x: F.ctc_loss(
            x[:1].transpose(0, 1), torch.tensor([1, 1]), [length(x)], [2], 3, "mean", True
        ),
    ],
    "fill_diagonal": [
        after(lambda y, x: y[0].fill_diagonal_(1)),
        after(lambda y, x: y[0].fill_diagonal_(0, wrap=True)),
    ],
    # Special functions
    "digits": [
        lambda x: x.frexp(),
        lambda x: (
            (x.nextafter(mirrored(x)).double() - x.double())
            / x.double().abs().log2().floor().exp2()
            * 1e9
        ),
        lambda x: huge(x).gcd(odd(x)),
        lambda x: whole(x).lcm(odd(x)),
    ],
    "error_functions": [
        *each(special, "erfcx log_ndtr ndtr entr"),
        lambda x: special.ndtri(x.float().square().neg().div(9).exp() / 1.1),
    ],
    "gamma_functions": [
        lambda x: (x.abs() + 1.5).mvlgamma(3),
        lambda x: (x.abs() + 0.5).polygamma(2),
        lambda x: (x.abs() + 0.5).polygamma_(1),
        lambda x: special.zeta(x.abs() + 1.5, mirrored(x).abs() + 0.5),
        lambda x: special.gammainc(x.abs() * 9, mirrored(x).abs() * 9),
        lambda x: special.gammaincc(x.abs(), mirrored(x).abs()),
    ],
    "bessel_functions": [
        *each(special, "i0 i1 i0e i1e spherical_bessel_j0 airy_ai bessel_j0 bessel_j1"),
        *each(special, "bessel_y0 bessel_y1 modified_bessel_k0 modified_bessel_k1"),
        *each(special, "scaled_modified_bessel_k0 scaled_modified_bessel_k1"),
    ],
    "polynomials": each(
        special,
        " ".join(name for name in dir(special) if "_polynomial_" in name),
        lambda x: whole(x) // 4,
    ),
}
