"""Random programs of views and in-place writes. `python write_programs.py 300` tries that many."""

import collections
import random
import sys
import tempfile
import warnings
from pathlib import Path

import torch

import onnxport
from support import Call, run

SIZES = [(1, 1), (1, 5), (4, 1), (2, 2), (3, 4), (2, 9)]

# `a` and `b` are tensors, `i` and `j` axes of `a`, and `k` is a small number.
VIEWS = [
    *("{a}.transpose({i}, {j})", "{a}.movedim({i}, {j})", "{a}.mT", "{a}.unsqueeze({i})"),
    *("{a}[1:]", "{a}[:, :{k}]", "{a}[..., ::2]", "{a}[:, -{k}:]", "{a}[..., 1::{k}]"),
    *("{a}.select({i}, -1)", "{a}[0]", "{a}.narrow({i}, 0, ({a}.shape[{i}] + 1) // 2)"),
    *("{a}.split([1, {a}.shape[{i}] - 1], {i})[1]", "{a}.diagonal(0, {i}, {j})", "{a}.detach()"),
    *("{a}.unflatten(-1, (2, -1))", "{a}.view(-1, 2)", "{a}.unfold(-1, 2, 2)"),
    *("{a}.reshape(-1)", "{a}.flatten({i})", "{a}.flatten(0, {i})", "{a}.contiguous()"),
    *("{a}.reshape({a}.shape[::-1])", "{a}.ravel()", "{a}.transpose({i}, {j}).flatten(0, 1)"),
    *("{a}.expand(2, *{a}.shape)[1]", "{a}[None].expand(2, *{a}.shape)[:1]", "{a}.sum({i})"),
    *("{a} + 1", "{a}.clone()", "{a} * {b}", "torch.zeros({a}.shape)", "torch.ones(2, 3, 4)"),
]
WRITES = [
    *("{a}.mul_({k})", "{a} += {k}", "{a}.fill_({k})", "{a}.neg_()", "{a}.clamp_(min={k})"),
    *("{a}.add_({b}.sum())", "{a}.copy_({a}.flip({i}))", "{a}[0] = {k}", "{a}[..., -1] -= 1"),
    *("{a}[{a} > {k}] = 0", "{a}.masked_fill_({a} < 0, {k})", "{a}[[0, -1]] = {k}"),
    *("torch.add({a}.flip({i}), {k}, out={a})", "torch.cumsum({a} + 1, {i}, out={a})"),
    *("{a}[{a} > 0] += {k}", "{a}[..., {k}:] *= 2"),
]


def numbers(batch, length):
    """Whole numbers, so that no rounding hides or fakes a difference."""
    generator = torch.Generator().manual_seed(batch * 100 + length)
    return torch.randint(-9, 10, (batch, length, 4), generator=generator).float()


def compiled(lines, path):
    source = "\n    ".join(["def program(v0):", *lines]) + "\n"
    path.write_text(source)
    names = {"torch": torch}
    exec(compile(source, str(path), "exec"), names)
    return names["program"]


def draw(seed, length=10):
    """Lines that PyTorch accepts at all of `SIZES`, with the last returning every tensor."""
    rng, lines, count = random.Random(seed), [], 1

    def variables(lines, sizes):
        names = {"torch": torch, "v0": numbers(*sizes)}
        exec("\n".join(lines), names)
        return names

    while len(lines) < length:
        a = f"v{max(rng.randrange(count), rng.randrange(count))}"
        rank = max(variables(lines, SIZES[0])[a].dim(), 1)
        is_view = len(lines) < 2 or rng.random() < 0.6
        line = (f"v{count} = " + rng.choice(VIEWS) if is_view else rng.choice(WRITES)).format(
            a=a,
            b=f"v{rng.randrange(count)}",
            i=rng.randrange(rank),
            j=rng.randrange(rank),
            k=rng.randint(2, 3),
        )
        try:
            for sizes in SIZES:
                variables([*lines, line], sizes)
        except (RuntimeError, IndexError):
            continue
        lines.append(line)
        count += is_view
    return [*lines, "return " + ", ".join(f"v{i}" for i in range(count))]


def check(seed, folder):
    """Exports at one size, and demands exactly PyTorch's results at the others."""
    lines = draw(seed)
    model, path = Call(compiled(lines, folder / f"program{seed}.py")), folder / "model.onnx"
    example = numbers(*random.Random(seed).choice([(3, 6), (3, 6), (1, 6)]))
    onnxport.export(model, example, path, shapes={"x": "B,T,4"}, verify=False)
    for sizes in SIZES:
        got, wanted = run(path, numbers(*sizes)), model(numbers(*sizes))
        for i, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
            assert torch.equal(torch.from_numpy(ours), theirs), f"v{i} at {sizes}: {lines}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, sys.argv[1:])):
            try:
                check(seed, Path(scratch))
                outcomes["right"] += 1
            except Exception as error:
                outcomes["refused" if isinstance(error, onnxport.Error) else "failed"] += 1
                print(f"seed {seed}: {error}", flush=True)
    print(dict(outcomes))
    sys.exit(outcomes["failed"] > 0)
