"""Sizes stay symbolic through ordinary Python. Each function is exported at one size only."""

import functools
import logging
import math
from math import log2

import einops
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from support import assert_agrees, assert_refused, export_sequence

log = logging.getLogger(__name__)


@functools.lru_cache
def cached_ramp(length):
    return torch.arange(length) / length


def size_keyed_cache(x, cache={}):  # noqa: B006
    key = (x.shape[1], x.dtype)
    if key not in cache:
        cache[key] = torch.arange(x.shape[1])[:, None]
    return x + cache[key]


def printed(x):
    print(f"shape {x.shape}, length {x.shape[1]}", x, torch.ones(2))
    message = f"{x.shape[1]:03d} steps"
    log.warning(message)
    log.warning("%d steps", x.shape[1])
    return x + 1


def numpy_grid(x):
    rows, columns = np.meshgrid(np.arange(x.shape[1]) + 0.5, np.arange(8), indexing="ij")
    grid = np.stack([rows, columns]).sum(0) * np.linspace(1, 2, 8)
    return x + torch.from_numpy(np.sin(grid).astype(np.float32))


def split_by_tolist(x):
    lengths = torch.tensor([x.shape[1], 2 * x.shape[1]]).tolist()
    first, second = x.repeat(1, 3, 1).split(lengths, 1)
    return first + 1, second


def distinct_shapes(x):
    maps = [x, x.repeat(1, 2, 1), x + 1]
    shapes = sorted(list(set([tuple(m.shape[1:]) for m in maps])))  # noqa: C403, C414
    return x.new_ones(max(shapes)) * len(shapes)


def written_into_a_constant(x):
    matrix = torch.eye(3)
    matrix[0, 2] = x.shape[1] / 2
    matrix[1, :2] = x.sum()
    return matrix


def closure(x):
    def halved(n):
        return int(n / 2) + 1

    return x[:, : halved(x.shape[1])]


class Private:
    __scale = 3

    def apply(self, x):
        return x * int(x.shape[1] / self.__scale)


class Inherited(Private):
    def apply(self, x):
        return super().apply(x) + float(x.shape[0])


FUNCTIONS = {
    "int": lambda x: x[:, : int(x.shape[1] * 0.7) + 1],
    "float": lambda x: x * float(x.shape[1]) ** -0.5,
    "len": lambda x: x.reshape(len(x), -1) * len(x[0]),
    "round": lambda x: x * round(x.shape[1] / 2),
    "max_and_min": lambda x: x[:, : min(x.shape[1], 7)] * max(x.shape),
    "math": lambda x: x * math.ceil(math.sqrt(x.shape[1])) + math.log(x.shape[1], 3),
    "log2": lambda x: x * torch.linspace(0, log2(x.shape[1]), 8) + int(log2(x.shape[1])),
    "floor_division": lambda x: x * ((3 - x.shape[1]) // 4) + (3 - x.shape[1]) % 4,
    "divmod": lambda x: x * sum(divmod(x.shape[1], 5)),
    "bits": lambda x: x * ((x.shape[1] + 7) & ~7) + (x.shape[1] >> 1) + (x.shape[1] & 3),
    "bit_length": lambda x: x * (x.shape[1] - 1).bit_length(),
    "numpy_linspace": lambda x: torch.from_numpy(np.linspace(0, 1, x.shape[1])),
    "distribution": lambda x: torch.distributions.Normal(x, 1.0).log_prob(x * 2),
    "map": lambda x: x.new_ones(list(map(int, x.shape))),
    "generator": lambda x: x.new_ones(tuple(int(n / 2) + 1 for n in x.shape)),
    "type": lambda x: x * int(x.shape[1]) if type(x.shape[1]) is int else x,
    "isinstance": lambda x: x * 2 if isinstance(x.shape[1], int) else x,
    "size_object": lambda x: x.reshape(torch.Size([x.shape[:2].numel(), 8])),
    "unflatten_module": lambda x: torch.nn.Unflatten(0, x.shape[:2])(x.flatten(0, 1)),
    "layer_norm_over_a_size": lambda x: F.layer_norm(x, x.shape[1:]),
    "numel": lambda x: x.sum() / x.numel(),
    "stride": lambda x: x / x.stride(0),
    "numpy_scalars": lambda x: x * int(np.ceil(x.shape[1] / 7)) + np.prod(x.shape[:2]),
    "numpy_scalar_first": lambda x: x * (np.sqrt(2) * x.shape[1] + np.int64(2) * x.shape[0]),
    "numpy_arrays": numpy_grid,
    "tensor": lambda x: torch.tensor([[x.shape[1], 2.5], [1, x.shape[0] / 3]]),
    "tensor_of_tensors": lambda x: torch.tensor([x.sum(), x.shape[1]]),
    "legacy_tensor": lambda x: torch.FloatTensor([x.shape[1], 1]) + x.new(x.shape[0], 2).zero_(),
    "tensor_as_a_size": lambda x: x[:, : torch.tensor(x.shape[1]) // 2 + 1],
    "item": lambda x: x * (torch.tensor(x.shape[1]) * 2).item(),
    "tolist": split_by_tolist,
    "float_argument": lambda x: F.pad(x, (1, 1), value=x.shape[1] / 2),
    "set": lambda x: x * 2 if x.shape[1] in {5, 33} else x,
    "range": lambda x: x * 2 if x.shape[1] in range(1, 40, 4) else x,
    "dict": lambda x: x * {5: 2.0, 33: 3.0}.get(x.shape[1], 0.5),
    "set_of_shapes": distinct_shapes,
    "lru_cache": lambda x: x + cached_ramp(x.shape[1])[:, None],
    "dict_cache": size_keyed_cache,
    "einops": lambda x: einops.rearrange(x, "b t (h d) -> (b h) t d", h=2),
    "einops_with_a_size": lambda x: einops.repeat(x, "b t d -> b (t k) d", k=x.shape[0]),
    "printed": printed,
    "written_into_a_constant": written_into_a_constant,
    "loop_over_few_values": lambda x: sum(x[i] * i for i in range(x.shape[0])),
    "closure": closure,
    "super_and_private_names": Inherited().apply,
    "parameter": lambda x: x + torch.nn.Parameter(x * 2),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_right_at_unseen_sizes(name, tmp_path):
    model, path, _ = export_sequence(FUNCTIONS[name], tmp_path)
    for batch, length in [(1, 1), (1, 5), (3, 33), (4, 64)]:
        assert_agrees(path, model, torch.randn(batch, length, 8))


def test_an_example_of_ones_hides_no_size(tmp_path):
    def function(x):
        return x[:, :4].transpose(0, 1).contiguous().view(-1, 8) + x[:1].mean((0, 1))

    model, path, _ = export_sequence(function, tmp_path, example=(1, 1))
    assert_agrees(path, model, torch.randn(3, 9, 8))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.stack(sorted(x.unbind(1), key=len)),
        lambda x: x * {"12": 2.0}.get(str(x.shape[1]), 0.5),
        lambda x: x * len([0] * x.shape[1]),
        lambda x: x * math.gamma(x.shape[1] / 9),
        eval("lambda x: x * int(x.shape[1])"),
    ],
)
def test_a_size_that_would_freeze_is_refused(function, tmp_path):
    diagnostic = assert_refused("frozen-size", function, tmp_path)
    assert "12 for `T`" in diagnostic.help


def test_caches_hold_no_sizes_afterwards(tmp_path):
    cache = {}
    export_sequence(lambda x: size_keyed_cache(x, cache), tmp_path)
    assert cache == {}


def test_functions_get_their_own_code_back(tmp_path):
    before = closure.__code__, torch.from_numpy, torch.compiler.is_compiling
    assert_refused("value-dependent", lambda x: closure(x) * len(str(x.sum().item())), tmp_path)
    assert (closure.__code__, torch.from_numpy, torch.compiler.is_compiling) == before
