"""Each layer is exported at one size and compared with PyTorch at others."""

import copy
import itertools
from functools import cache, partial

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import rnn
from torchvision import ops

import onnxport
import rows
from support import Call, assert_agrees

aten = torch.ops.aten
CHANNELS = 4
# B, H, W. The model is exported at the first.
POINTS = [
    (2, 9, 12),
    (1, 1, 1),
    (3, 2, 3),
    (1, 3, 2),
    (2, 4, 7),
    (1, 5, 5),
    (3, 14, 6),
    (1, 23, 32),
]
EMPTY_POINTS = [POINTS[0], (0, 5, 5), (2, 0, 4), (2, 4, 0)]
SHAPES = {2: "B,4", 3: "B,4,W", 4: "B,4,H,W", 5: "B,4,3,H,W"}


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


W = {shape: noise(*shape) for shape in [(4,), (6,), (6, 4), (4, 4), (6, 4, 4)]}
KERNEL, GROUPED, EVEN = noise(6, 4, 3, 3), noise(4, 2, 3, 3), noise(6, 4, 2, 4)
VARIANCE = W[4,].abs() + 0.5
CONSTANTS = {"KERNEL": KERNEL, "GROUPED": GROUPED, "EVEN": EVEN, "VARIANCE": VARIANCE}


def case(name, function, rank=4, least=1):
    """`least` is the smallest H and W that the function takes."""
    return pytest.param(function, rank, least, id=name)


def layer(kind, *args, **kwargs):
    torch.manual_seed(0)
    return kind(*args, **kwargs).eval()


def last(x):
    return x.movedim(1, -1)


def per_sample(convolve, x, **options):
    """Each sample has its own kernel, so the batch becomes the groups."""
    batch = x.shape[0]
    weight = GROUPED.repeat(1, 2, 1, 1) * x.mean((2, 3))[:, :, None, None, None]
    return convolve(x.flatten(0, 1)[None], weight.flatten(0, 1), groups=batch, **options)


def attend(x, mask=lambda scores: None, **options):
    keys = torch.cat([x, x.flip(2) * 2], 2)
    if options.get("enable_gqa"):
        keys = keys[:, :2]
    scores = x[:, :1, :, :1] + keys[:, :1, None, :, 0]
    return F.scaled_dot_product_attention(x, keys, keys + 1, mask(scores), **options)


PRODUCTS = [
    case("linear", lambda x: F.linear(last(x), W[6, 4], W[6,])),
    case("linear-matrix", lambda x: F.linear(x, W[6, 4], W[6,]), rank=2),
    case("linear-vector", lambda x: F.linear(last(x), W[4,])),
    case("matmul", lambda x: x @ x[0].transpose(-1, -2)),
    case("matmul-integers", lambda x: (x.float() * 9).long() @ (x.float() * 5).long().mT),
    case("mv-dot-outer", lambda x: (x.mv(W[4,]), x[0].dot(W[4,]), x[:, 0].outer(W[6,])), rank=2),
    case(
        "addmm", lambda x: (W[4,].addmm(x, W[4, 4]), x.addmm(x, W[4, 4], beta=2, alpha=3)), rank=2
    ),
    case("baddbmm-ignores-nan", lambda x: (W[4,] * torch.nan).baddbmm(x, x.mT, beta=0), rank=3),
    case("addbmm", lambda x: W[4,].addbmm(x, x.mT, alpha=0.5), rank=3),
    case("addr-inner", lambda x: (x.addr(x[:, 0], x[0], alpha=2), x.inner(x)), rank=2),
    case("bilinear", lambda x: F.bilinear(last(x), last(x) + 1, W[6, 4, 4], W[6,])),
    case("tensordot", lambda x: torch.tensordot(x, x + 1, ([3, 1], [3, 1]))),
    case("einsum-attention", lambda x: torch.einsum("bhid,bhjd->bhij", x, x + 1)),
    case("einsum-implicit", lambda x: torch.einsum("...Cw,oC", x, W[6, 4]), rank=3),
    case("einsum-diagonal", lambda x: torch.einsum("bcii->ib", x @ x.mT)),
    case("einsum-broadcast", lambda x: torch.einsum("...hw,...hw->h", x, x[0, :, :, :1])),
    case("einsum-three", lambda x: torch.einsum("bchw,oc,bdhw->obd", x, W[6, 4], x)),
]

CONVOLUTIONS = [
    case("conv1d", layer(nn.Conv1d, 4, 6, 3, 2, 1), rank=3),
    case("conv2d", layer(nn.Conv2d, 4, 6, (3, 2), (2, 1), (2, 1), (2, 1), groups=2)),
    case("conv3d", layer(nn.Conv3d, 4, 2, 3, bias=False), rank=5, least=3),
    case("conv-unbatched", lambda x: F.conv2d(x[0], KERNEL, padding=1)),
    case("conv-same", lambda x: F.conv2d(x, EVEN, padding="same", dilation=(3, 1))),
    case("conv-valid", lambda x: F.conv2d(x, KERNEL, W[6,], padding="valid"), least=3),
    case("conv-reflect", layer(nn.Conv2d, 4, 2, 3, padding=1, padding_mode="reflect"), least=2),
    case("conv-varying-padding", lambda x: F.conv2d(x, KERNEL, padding=x.shape[2] // 2 + 1)),
    case("conv-varying-stride", lambda x: F.conv2d(x, KERNEL, None, x.shape[0], 1)),
    case("conv-varying-kernel", lambda x: F.conv2d(x, x, padding=1)),
    case("conv-varying-groups", partial(per_sample, F.conv2d, padding=1, stride=2)),
    case("conv-grouped", layer(nn.Conv2d, 4, 6, 3, 2, 2, 2, 2)),
    case("transposed1d", layer(nn.ConvTranspose1d, 4, 6, 4, 2, 1), rank=3),
    case("transposed2d", layer(nn.ConvTranspose2d, 4, 6, 3, 2, 1, (1, 0), groups=2)),
    case("transposed3d", layer(nn.ConvTranspose3d, 4, 2, 2, 2), rank=5),
    case("transposed-dilated", layer(nn.ConvTranspose2d, 4, 2, 3, 1, 1, 1, dilation=2)),
    case("transposed-varying-groups", partial(per_sample, F.conv_transpose2d, stride=2, padding=1)),
    case("general", lambda x: aten.convolution(x, GROUPED, None, [2], [1], [1], True, [1], 2)),
    case("unfold", lambda x: F.unfold(x, (2, 3), (2, 1), 1, (1, 2))),
    case("fold", lambda x: F.fold(F.unfold(x, 3, 1, (1, 2), 2), x.shape[2:], 3, 1, (1, 2), 2)),
    case("fold-unbatched", lambda x: F.fold(F.unfold(x[0], 3, 1, 1), x.shape[2:], 3, 1, 1)),
]

WINDOWS = [(3, 2, 1), (2, 2, 1), (3, 3, 1), (2, 3, 0), (3, 2, 0)]
POOLS = [
    *(
        case(f"max-{k}-{s}-{p}-{ceil}", nn.MaxPool2d(k, s, p, 1, True, ceil), least=k - 2 * p)
        for (k, s, p), ceil in itertools.product(WINDOWS, [False, True])
    ),
    *(
        case(f"avg-{k}-{s}-{p}-{flags}", nn.AvgPool2d(k, s, p, *flags), least=k - 2 * p)
        for (k, s, p), *flags in itertools.product(WINDOWS, [False, True], [False, True])
    ),
    case("max-overhanging", nn.MaxPool2d(3, 2, ceil_mode=True), least=2),
    case("max-dilated", nn.MaxPool2d(2, 3, 1, 2, ceil_mode=True), least=2),
    case("max-missing", nn.MaxPool2d(2, 1, 1, 2)),
    case("max-after-zeros", lambda x: F.max_pool2d(F.pad(x - 3, (1, 1, 1, 1)), 3, 2)),
    case("avg-after-zeros", lambda x: F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 2, 1, False, False)),
    case("max1d-unbatched", lambda x: F.max_pool1d(x[0], 2), rank=3, least=2),
    case("max3d", nn.MaxPool3d(3, 2, 1), rank=5),
    case("max-ties", lambda x: F.max_pool2d(x.round(), 3, 2, 1, return_indices=True)),
    case(
        "max-unpool",
        lambda x: F.max_unpool2d(*F.max_pool2d_with_indices(x, 2), 2, output_size=x.shape),
        least=2,
    ),
    case("max-whole", lambda x: F.max_pool2d(x, x.shape[2:])),
    case("avg-whole", lambda x: F.avg_pool2d(x, x.shape[2:])),
    case("avg-varying", lambda x: F.avg_pool2d(x, (x.shape[2] // 2 + 1, 1))),
    case("avg-divisor", nn.AvgPool2d(3, 2, 1, True, divisor_override=5)),
    case("avg1d", nn.AvgPool1d(4, 3, 2, True), rank=3),
    case("avg3d", nn.AvgPool3d(2, 2, 1, True), rank=5, least=2),
    *(
        case(f"adaptive-avg-{size}", nn.AdaptiveAvgPool2d(size))
        for size in [1, 3, (None, 1), (7, 2)]
    ),
    *(case(f"adaptive-max-{size}", nn.AdaptiveMaxPool2d(size, True)) for size in [1, (3, 5)]),
    case(
        "indices1d",
        lambda x: (F.max_pool1d_with_indices(x, 1), F.adaptive_max_pool1d(x, 2)),
        rank=3,
    ),
    case("indices3d", nn.MaxPool3d(3, 2, 1, return_indices=True), rank=5),
    case(
        "adaptive-avg3d",
        lambda x: (F.adaptive_avg_pool3d(x, 2), aten._adaptive_avg_pool3d(x, [1, 2, 3])),
        rank=5,
    ),
    case("adaptive-operator", lambda x: aten._adaptive_avg_pool2d(x, [2, 3])),
    case("adaptive-avg1d", nn.AdaptiveAvgPool1d(5), rank=3),
    case("adaptive-max3d", nn.AdaptiveMaxPool3d(2, True), rank=5),
    case("adaptive-varying", lambda x: F.adaptive_avg_pool2d(x, (x.shape[3], x.shape[2] // 2 + 1))),
    case("adaptive-even", lambda x: F.adaptive_avg_pool2d(x.repeat(1, 1, 2, 3), x.shape[2:])),
]

NORMS = [
    case("batch", lambda x: F.batch_norm(x, W[4,], VARIANCE, W[4,], VARIANCE)),
    case("batch-bare", lambda x: F.batch_norm(x, W[4,], VARIANCE), rank=2),
    case("batch-own-statistics", lambda x: F.batch_norm(x, None, None, W[4,], None, True), least=2),
    case("layer", lambda x: F.layer_norm(last(x), (4,), W[4,], VARIANCE)),
    case("layer-varying", lambda x: F.layer_norm(x, x.shape[1:])),
    case("layer-native", lambda x: torch.native_layer_norm(last(x), (4,), None, W[4,], 1e-3)),
    case(
        "batch-native",
        lambda x: aten.native_batch_norm(x, None, None, W[4,], VARIANCE, False, 0.1, 0.1),
    ),
    case(
        "batch-frozen",
        lambda x: aten._native_batch_norm_legit_no_training(
            x, None, None, W[4,], VARIANCE, 0.1, 0.1
        ),
    ),
    case(
        "batch-no-statistics",
        lambda x: aten._native_batch_norm_legit(x, W[4,], None, True, 0.1, 0.1),
    ),
    case(
        "batch-native-own",
        lambda x: torch.native_batch_norm(x, None, None, None, None, True, 0.1, 0.1),
    ),
    case(
        "group-native",
        lambda x: aten.native_group_norm(x, None, W[4,], x.shape[0], 4, x.shape[2], 2, 0.1),
        rank=3,
    ),
    case("group", lambda x: F.group_norm(x, 2, W[4,], VARIANCE)),
    case("group-matrix", lambda x: F.group_norm(x, 1), rank=2),
    case("instance", lambda x: F.instance_norm(x, weight=W[4,]), least=2),
    case("instance-running", lambda x: F.instance_norm(x, W[4,], VARIANCE, None, None, False)),
    case("rms", lambda x: (F.rms_norm(last(x), (4,), W[4,]), F.rms_norm(x, x.shape[2:], eps=0.1))),
    case("weight", lambda x: torch._weight_norm(x, W[4,].view(1, 4, 1), 1), rank=3),
]

FUNCTIONS = {
    **{
        name: getattr(F, name)
        for name in [
            "relu",
            "relu6",
            "silu",
            "mish",
            "hardswish",
            "hardsigmoid",
            "hardtanh",
            "leaky_relu",
            "elu",
            "selu",
            "softplus",
            "logsigmoid",
            "hardshrink",
            "softshrink",
            "rrelu",
        ]
    },
    "gelu-tanh": nn.GELU("tanh"),
    "celu": nn.CELU(0.7),
    "sharp-softplus": nn.Softplus(3, 2),
    "threshold": nn.Threshold(0.3, -2),
    "prelu": lambda x: F.prelu(x, x[0, :, 0, 0]),
    "glu": nn.GLU(1),
    "softmax": nn.Softmax(2),
    "log-softmax": nn.LogSoftmax(1),
}
ACTIVATIONS = [
    *(case(name, lambda x, f=f: (f(x * 3), f(x * 100))) for name, f in FUNCTIONS.items()),
    case("gelu", F.gelu),
    case("relu-integers", lambda x: F.relu((x.float() * 9).long())),
    case("varying-slope", lambda x: F.leaky_relu(x, 1 / x.shape[2])),
    case("softmax-scalar", lambda x: x.sum().softmax(0, torch.float64)),
    case("safe-softmax", lambda x: aten._safe_softmax(x.masked_fill(x < 0, -torch.inf), 2)),
    case("native-dropout", lambda x: [y.float() for y in aten.native_dropout(x, 0.5, False)]),
    case("dropout", lambda x: F.dropout2d(F.dropout(x, 0.0), 0.5, training=False)),
]


def flash(x):
    x = F.pad(x, (1, 0, 1, 0))  # PyTorch crashes if there are no keys or features
    return aten._scaled_dot_product_flash_attention_for_cpu(x, x, -x, 0.0, True)


ATTENTION = [
    case("plain", attend),
    case("causal", partial(attend, is_causal=True, scale=0.3)),
    case("flash", flash),
    case("shared-heads", partial(attend, enable_gqa=True)),
    case("bool-mask", partial(attend, mask=lambda scores: scores > 1)),
    case("float-mask", partial(attend, mask=lambda s: s.masked_fill(s < 1, -torch.inf))),
    case("finite-mask", partial(attend, mask=lambda s: torch.where(s < 1, -30.0, 0.0).to(s.dtype))),
]

EDGE_PADS = [aten.reflection_pad2d, aten.replication_pad2d, aten._pad_circular]
PADS = [
    *(
        case(f"{mode}-{name}", lambda x, m=mode, p=pads: F.pad(x, p(*x.shape[2:]), m), least=3)
        for mode in ["constant", "reflect", "replicate", "circular"]
        for name, pads in {
            "fixed": lambda h, w: (1, 2, 0, 1),
            "negative": lambda h, w: (-1, 2, 1, -1),
            "varying": lambda h, w: (0, -w % 3, h % 3 - 1, h // 2),
        }.items()
    ),
    case("value", lambda x: F.pad(x, (1, 0, 0, 0, 2, -1), value=-1.5)),
    case("constant-operator", lambda x: aten.constant_pad_nd(x, [1, -1], 2)),
    case("edge-operators", lambda x: [pad(x, [1, 1, 0, 1]) for pad in EDGE_PADS], least=2),
    case("bools", lambda x: F.pad(x > 0, (1, 2), value=True)),
]

MODES = {
    "nearest": {},
    "nearest-exact": {},
    "area": {},
    "bilinear": {},
    "bilinear-aligned": {"align_corners": True},
    "bilinear-smooth": {"antialias": True},
    "lanczos": {"antialias": True},
    "inter-area": {},
    "bicubic": {},
    "bicubic-aligned": {"align_corners": True},
    "bicubic-smooth": {"antialias": True},
    "bicubic-smooth-aligned": {"antialias": True, "align_corners": True},
}
TARGETS = {
    "double": lambda h, w: {"scale_factor": 2},
    "halved": lambda h, w: {"scale_factor": (0.5, 4)},
    "odd": lambda h, w: {"scale_factor": (3, 41)},
    "fraction": lambda h, w: {"scale_factor": (1.25, 2.3)},
    "shrink": lambda h, w: {"scale_factor": (0.7, 0.5)},
    "recomputed": lambda h, w: {"scale_factor": 1.7, "recompute_scale_factor": True},
    "varying-scale": lambda h, w: {"scale_factor": ((w + 0.1) / h, 7.1 / w)},
    "fixed": lambda h, w: {"size": (1, 141)},
    "swapped": lambda h, w: {"size": (w, 2 * h + 1)},
}


def resized(mode, target, x):
    name = mode if mode.startswith(("nearest", "inter")) else mode.split("-")[0]
    return F.interpolate(x, mode=name, **MODES[mode], **TARGETS[target](*x.shape[2:]))


def warped(x, **options):
    base = W[6,].view(2, 3) if x.dim() == 4 else W[6, 4][:3]
    theta = x.flatten(1)[:, :1, None] * 0.1 + base
    grid = F.affine_grid(theta, x.shape, options.get("align_corners", False))
    return grid, F.grid_sample(x, grid, **{"align_corners": False, **options})


def upsampled(name, x):
    """By the operator itself, which F.interpolate does not reach."""
    resize, rank = getattr(aten, name), x.dim() - 2
    how = [] if "nearest" in name or "area" in name else [False]
    return resize.default(x, [5] * rank, *how), resize.vec(x, None, *how, [1.5] * rank)


UPSAMPLERS = {
    3: "upsample_nearest1d _upsample_nearest_exact1d upsample_linear1d",
    4: "upsample_nearest2d _upsample_nearest_exact2d upsample_bilinear2d upsample_bicubic2d "
    "_upsample_bilinear2d_aa _upsample_bicubic2d_aa _upsample_lanczos2d_aa _upsample_inter_area2d",
    5: "upsample_nearest3d _upsample_nearest_exact3d upsample_trilinear3d",
}
RESAMPLING = [
    *(
        case(name, partial(upsampled, name), rank)
        for rank, names in UPSAMPLERS.items()
        for name in names.split()
    ),
    *(
        case(
            f"{mode}-{to}", partial(resized, mode, to), least=2 if to in ("shrink", "halved") else 1
        )
        for mode, to in itertools.product(MODES, TARGETS)
    ),
    case("linear", nn.Upsample(scale_factor=1.6, mode="linear"), rank=3),
    case("trilinear", nn.Upsample((2, 5, 8), mode="trilinear"), rank=5),
    case("trilinear-scaled", nn.Upsample(scale_factor=1.3, mode="trilinear"), rank=5),
    case("nearest1d", nn.Upsample(scale_factor=2.3), rank=3),
    case("nearest3d", nn.Upsample(scale_factor=(1, 2, 1.25)), rank=5),
    case("nearest-bytes", lambda x: F.interpolate((x.float().abs() * 9).byte(), scale_factor=2)),
    case("operator", lambda x: aten.upsample_bilinear2d(x, [7, 9], False, 1.5, None)),
    case("operator-list", lambda x: aten.upsample_nearest2d.vec(x, None, [1.5, 2.0])),
    case("warp", warped),
    case("warp-cubic", partial(warped, mode="bicubic", padding_mode="border")),
    case("warp-aligned", partial(warped, align_corners=True, padding_mode="reflection")),
    *(
        case(
            f"warp-volume-{how}-{aligned}",
            partial(warped, mode="bicubic", padding_mode=how, align_corners=aligned),
            rank=5,
        )
        for how, aligned in itertools.product(["zeros", "border", "reflection"], [False, True])
    ),
]


class Steps(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.layer = layer(kind, CHANNELS, 5, **options)

    def forward(self, x):
        return self.layer(last(x))


class PackedSteps(Steps):
    def forward(self, x):
        lengths = (x[:, 0, 0].float() * 10).long().abs() % x.shape[2] + 1
        packed = rnn.pack_padded_sequence(last(x), lengths, True, False)
        y, states = self.layer(packed, self.layer(packed)[1])
        return rnn.pad_packed_sequence(y, batch_first=True), states


STACKS = {
    "lstm": nn.LSTM,
    "projected": partial(nn.LSTM, proj_size=3),
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
}
DEEP = {"num_layers": 2, "bidirectional": True, "batch_first": True, "dropout": 0.5}


class Continued(Steps):
    """Starts from the state that a first run has left."""

    def forward(self, x):
        return self.layer(last(x), self.layer(last(x))[1])


RECURRENT = [
    *(case(f"{name}-plain", Steps(kind, bias=False), rank=3) for name, kind in STACKS.items()),
    *(case(f"{name}-deep", Continued(kind, **DEEP), rank=3) for name, kind in STACKS.items()),
    *(case(f"{name}-packed", PackedSteps(kind, **DEEP), rank=3) for name, kind in STACKS.items()),
    *(case(kind.__name__, Steps(kind), rank=2) for kind in [nn.LSTMCell, nn.GRUCell, nn.RNNCell]),
    case("relu-cell", Steps(nn.RNNCell, nonlinearity="relu"), rank=2),
]


def boxes(x):
    """One for each pixel of a row; some are inverted, empty or outside the image."""
    corners = x[0, :, 0].T
    return torch.cat([corners[:, :2] * 2 + 3, corners[:, :2] * 2 + 5 + corners[:, 2:] * 2], 1)


def regions(x):
    """As many as the values decide, which may be none."""
    chosen = boxes(x)[x[0, 0, 0] > -0.5]
    return F.pad(chosen, (1, 0), value=x.shape[0] - 1)


def upright(x):
    found = regions(x)
    return torch.cat([found[:, :3], found[:, 3:].maximum(found[:, 1:3])], 1)


def deformed(x, masked):
    offsets = x.repeat(1, 9, 1, 1) * 2
    mask = offsets[:, :18].sigmoid() if masked else None
    return ops.deform_conv2d(x, offsets, GROUPED, W[4,] if masked else None, padding=1, mask=mask)


DETECTION = [
    case("nms", lambda x: ops.nms(boxes(x), x[-1, 0, -1], 0.1)),
    case("nms-ties", lambda x: ops.nms(boxes(x).round(), x[-1, 0, -1].round().log(), 0.2)),
    case("nms-chosen", lambda x: ops.nms(regions(x)[:, 1:], regions(x)[:, 1], 0.0)),
    case("roi-align", lambda x: ops.roi_align(x, regions(x), (2, 3), 0.5)),
    case("roi-align-exact", lambda x: ops.roi_align(x, regions(x), 2, 0.7, 2, aligned=True)),
    case("roi-align-adaptive", lambda x: ops.roi_align(x, upright(x), 2, aligned=True)),
    case("roi-pool", lambda x: ops.roi_pool(x, regions(x), (3, 2), 0.8)),
    case("ps-roi-align", lambda x: ops.ps_roi_align(x, upright(x), (1, 2), 0.8)),
    case("ps-roi-pool", lambda x: ops.ps_roi_pool(x, regions(x), (2, 1), 0.8)),
    case("deformed", partial(deformed, masked=False)),
    case("deformed-masked", partial(deformed, masked=True)),
]

LAYERS = [*PRODUCTS, *CONVOLUTIONS, *POOLS, *NORMS, *ACTIVATIONS, *ATTENTION, *PADS]
LAYERS += [*RESAMPLING, *RECURRENT, *DETECTION]


@cache
def sample(rank, point, dtype):
    sizes = dict(zip("BHW", point, strict=True))
    return rows.converted(noise(*(int(sizes.get(a, a)) for a in SHAPES[rank].split(","))), dtype)


def export(function, x, path, **options):
    onnxport.export(Call(function), x, path, verify=False, **options)
    return [node.op_type for node in onnx.load(path).graph.node]


def check(function, rank, least, dtype=torch.float32):
    inputs = [sample(rank, point, dtype) for point in POINTS if min(point[1:]) >= least]
    required = range(len(inputs)) if dtype == torch.float32 else ()
    rows.check([function], inputs, required, shapes={"x": SHAPES[rank]})


@pytest.mark.parametrize(("function", "rank", "least"), LAYERS)
def test_layer_agrees_at_other_sizes(function, rank, least):
    check(function, rank, least)


@pytest.mark.parametrize(("function", "rank", "least"), LAYERS)
def test_layer_agrees_when_empty(function, rank, least):
    inputs = [sample(rank, point, torch.float32) for point in EMPTY_POINTS]
    ranges = {axis: (0, 32) for axis in "BHW" if axis in SHAPES[rank]}
    rows.check([function], inputs, shapes={"x": SHAPES[rank]}, ranges=ranges)


UNCOMPARED = {
    torch.float64: ("nms",),  # which is refused
    # These magnify the rounding of positions or scores, which ONNX Runtime does at other steps.
    torch.float16: ("warp", "deformed", "softmax", "bool-mask"),
}
TYPED = [
    pytest.param(*each.values, dtype, id=f"{each.id}-{dtype}")
    for each, dtype in itertools.product(LAYERS, rows.DTYPES)
    if not each.id.startswith(UNCOMPARED.get(dtype, ()))
]


@pytest.mark.parametrize(("function", "rank", "least", "dtype"), TYPED)
def test_layer_agrees_in_other_types(function, rank, least, dtype, monkeypatch):
    for name, constant in CONSTANTS.items():
        monkeypatch.setitem(globals(), name, rows.converted(constant, dtype))
    for shape, constant in W.items():
        monkeypatch.setitem(W, shape, rows.converted(constant, dtype))
    if isinstance(function, nn.Module) and dtype.is_floating_point:
        function = copy.deepcopy(function).to(dtype)
    check(function, rank, least, dtype)


@pytest.mark.parametrize(
    ("function", "shape", "operators"),
    [
        (nn.Upsample(scale_factor=2), "B,4,H,W", ["Resize"]),
        (nn.Upsample(scale_factor=0.5, mode="bilinear"), "B,4,2*H,2*W", ["Resize"]),
        (nn.Upsample(scale_factor=0.5), "B,4,H,W", ["Resize"]),
        (nn.Upsample(scale_factor=1.7, mode="bicubic"), "B,4,H,W", ["Resize"]),
        (nn.Upsample((20, 30)), "B,4,8,12", ["Resize"]),
        (nn.MaxPool2d(3, 2, ceil_mode=True), "B,4,H,W", ["MaxPool"]),
        (nn.AdaptiveAvgPool2d(1), "B,4,H,W", ["GlobalAveragePool"]),
        (nn.AdaptiveAvgPool2d(4), "B,4,8,12", ["AveragePool"]),
        (layer(nn.BatchNorm2d, 4), "B,4,H,W", ["BatchNormalization"]),
    ],
)
def test_common_layer_is_one_operator(function, shape, operators, tmp_path):
    found = export(function, noise(2, 4, 8, 12), tmp_path / "layer.onnx", shapes={"x": shape})
    assert [name for name in found if name in [*operators, "Range"]] == operators


def test_batched_nms_agrees_on_both_sides_of_its_size_limit():
    def suppress(x):
        return ops.batched_nms(boxes(x), x[0, 0, 0], (x[0, 1, 0] * 2).long().abs(), 0.2)

    inputs = [noise(1, 4, 1, count) for count in (12, 1, 300, 1200)]
    rows.check([suppress], inputs, range(4), shapes={"x": "1,4,1,W"})


@pytest.mark.parametrize("kind", [nn.AdaptiveAvgPool2d, nn.Upsample])
def test_node_count_does_not_grow_with_the_output(kind, tmp_path):
    write = partial(export, path=tmp_path / "layer.onnx", shapes={"x": "B,4,H,W"})
    assert write(kind(7), noise(2, 4, 8, 12)) == write(kind(31), noise(2, 4, 8, 12))


def test_scale_just_under_a_whole_size_passes_shape_inference(tmp_path):
    path, x = tmp_path / "layer.onnx", noise(1, 2, 10, 3)
    resize = nn.Upsample(scale_factor=2.1, mode="bilinear")
    export(resize, x, path)
    onnx.checker.check_model(path, full_check=True)
    assert_agrees(path, resize, x)


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: F.dropout(x, 0.5), "eval"),
        (lambda x: ops.nms(boxes(x).double(), x[0, 0, 0].double(), 0.5), "float32"),
        (lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5), "dropout_p"),
        (lambda x: F.batch_norm(x, VARIANCE, VARIANCE, training=True), "register_buffer"),
    ],
)
def test_refusal_says_what_to_do(function, advice, tmp_path):
    with pytest.raises(onnxport.Error, match=advice):
        export(function, noise(2, 4, 3, 3), tmp_path / "layer.onnx")
