"""Random programs that mix layers, which have a batch, with operators on any axis."""

import math
import random

import torch
import torch.nn.functional as F


def weights(rng, *shape):
    return torch.tensor([rng.uniform(-1, 1) for _ in range(math.prod(shape))]).reshape(shape)


def reshaped(rng, x, rank):
    shape, left = [1] * rank, x.numel()
    while left > 1:
        factor = next(n for n in range(2, left + 1) if left % n == 0)
        shape[rng.randrange(rank)] *= factor
        left //= factor
    return x.reshape(shape)


def axis_of(rng, x):
    return rng.randrange(x.ndim)


def image(rng, x):
    return x if x.ndim == 4 else reshaped(rng, x, 4)


def convolve(rng, x):
    x = image(rng, x)
    return F.conv2d(x, weights(rng, 4, x.shape[1], 3, 3) / 3, weights(rng, 4), padding=1)


def add_weights(rng, x):
    shape = [rng.choice([1, size]) for size in x.shape[axis_of(rng, x) :]]
    return x + weights(rng, *shape)


def cut(rng, x):
    axis = axis_of(rng, x)
    return x[(slice(None),) * axis + (slice(x.shape[axis] // 3, None, rng.choice([1, 2])),)]


def pick(rng, x):
    axis = axis_of(rng, x)
    return x.select(axis, rng.randrange(x.shape[axis])) if x.ndim > 1 else x


def shuffle(rng, x):
    axis = axis_of(rng, x)
    return x.index_select(axis, torch.tensor(rng.choices(range(x.shape[axis]), k=3)))


def reduce(rng, x):
    how = rng.choice([torch.sum, torch.mean])
    return how(x, rng.sample(range(x.ndim), min(x.ndim, rng.choice([1, 2]))), keepdim=x.ndim < 3)


def attend(rng, x):
    x = torch.atleast_2d(x)
    return (x @ x.mT / x.shape[-1]).softmax(-1) @ x if x.shape[-2] < 50 else x


def normalise(rng, x):
    size = x.shape[-1]
    return F.layer_norm(x, [size], weights(rng, size), weights(rng, size), eps=0.1)


STEPS = [
    add_weights,
    attend,
    convolve,
    convolve,
    cut,
    normalise,
    pick,
    reduce,
    shuffle,
    lambda rng, x: reshaped(rng, x, rng.randint(1, 5)),
    lambda rng, x: x.permute(rng.sample(range(x.ndim), x.ndim)),
    lambda rng, x: x.unsqueeze(axis_of(rng, x)).sin(),
    lambda rng, x: x.softmax(axis_of(rng, x)) * 3,
    lambda rng, x: x * x.mean(axis_of(rng, x), keepdim=True).cos(),
    lambda rng, x: torch.cat([x, x.tanh()], axis_of(rng, x)),
    lambda rng, x: torch.cat(x.chunk(2, axis := axis_of(rng, x))[::-1], axis),
    lambda rng, x: x.expand(2, *x.shape) * weights(rng, 2, *[1] * x.ndim),
    lambda rng, x: F.linear(x, weights(rng, 6, x.shape[-1]), weights(rng, 6)),
    lambda rng, x: weights(rng, 3, torch.atleast_2d(x).shape[-2]) @ torch.atleast_2d(x),
    lambda rng, x: F.pad(x, [0, 0] * axis_of(rng, x) + [2, 1]),
    lambda rng, x: F.max_pool2d(image(rng, x), 3, 2, 1),
    lambda rng, x: F.interpolate(image(rng, x), (5, 4), mode="bilinear"),
]


class Program(torch.nn.Module):
    """Each output ends a chain of steps, and all the chains start at one input."""

    def __init__(self, seed, chains=3, steps=6):
        super().__init__()
        self.seed, self.chains, self.steps = seed, chains, steps

    def example(self):
        return (torch.randn(1 + self.seed % 2, 3, 4, 6),)

    def forward(self, x):
        rng, results = random.Random(self.seed), []
        for _ in range(self.chains):
            y = x
            for _ in range(self.steps):
                y = rng.choice(STEPS)(rng, y)
            results.append(y if y.ndim < 5 else y.flatten(3))
        return tuple(results)
