"""Python's loops become Loop."""

import itertools

import onnx
import pytest
import torch
from tqdm import tqdm

import onnxport
from support import Call, assert_agrees, assert_refused, export_sequence

SIZES = [(1, 1), (2, 2), (3, 5), (1, 8), (2, 12), (4, 17), (1, 64)]


def operators(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from operators(attribute.g)


def recurrence(x):
    state, steps = torch.zeros_like(x[:, 0]), []
    for t in range(x.shape[1]):
        state = 0.5 * state + x[:, t]
        steps.append(state)
    return torch.stack(steps, 1)


def chunks(x):
    parts = []
    for start in range(0, x.shape[1], 5):
        parts.append(x[:, start : start + 5].softmax(1))
    return torch.cat(parts, 1)


def backwards(x):
    total = x[:, -1]
    for t in range(x.shape[1] - 2, -1, -1):
        total = total * 0.9 - x[:, t] * t
    return total


def windows(x):
    out, start = torch.zeros_like(x), 0
    while start < x.shape[1] - 2:
        out[:, start : start + 4] += x[:, start : start + 4] * (start + 1)
        start += 2
    return out, torch.tensor(start)


def halving(x):
    while x.shape[1] > 3:
        x = x[:, ::2] * 2
    return x


def doubling_number(x):
    size = 1
    while size < x.shape[1]:
        size *= 2
    return torch.nn.functional.pad(x, (0, 0, 0, size - x.shape[1]))


def until_small(x):
    steps = 0
    while x.abs().max() > 0.3:
        x = x / 2
        steps += 1
    return x + steps


def over_rows(x):
    total = 0
    for row in x:
        total = total + row.cos()
    return total


def zipped(x):
    out = []
    for i, (a, b) in enumerate(zip(x.unbind(1), x[:, 1:].transpose(0, 1), strict=False), 1):
        out.append(a * b + i)
    return torch.stack(out) if out else x.new_zeros(0, x.shape[0], 8)


def over_split(x):
    return torch.cat([part - part.mean(1, keepdim=True) for part in x.split(3, 1)], 1)


def split_again(x):
    return torch.cat(x.split(4, 1)[::-1], 1)


def with_bar(x):
    y = x[:, 0]
    for t in tqdm(range(1, x.shape[1]), disable=True):
        y = torch.maximum(y, x[:, t])
    return y


def generator_sum(x):
    return sum(x[:, t] * t for t in range(x.shape[1]))


def filtered(x):
    return torch.stack([x[0, 0], *[]] + [row for row in x[0] if row.sum() > 0])


def breaks(x):
    total = torch.zeros(8)
    for t in range(x.shape[1]):
        total = total + x[0, t].abs()
        if total.sum() > 30:
            break
    else:
        total = -total
    return total, torch.tensor(t)


def continues(x):
    kept = [x[:, 0]]
    for t in range(x.shape[1]):
        if x[0, t, 0] < 0 or t % 3 == 2:
            continue
        kept.append(x[:, t] + len(kept))
    return torch.cat(kept)


def returns(x):
    for t in range(x.shape[1]):
        for b in range(x.shape[0]):
            if x[b, t, 0] > 1.2:
                return x[b, t] * t
    return x.sum((0, 1))


def nested(x):
    rows = []
    for b in range(x.shape[0]):
        running = x.new_zeros(8)
        for t in range(b, x.shape[1]):
            running = running * 0.5 + x[b, t]
        rows.append(running)
    return torch.stack(rows)


def none_first(x):
    whole = None
    for t in range(0, x.shape[1], 2):
        piece = x[:, t : t + 2].tanh()
        whole = piece if whole is None else torch.cat([whole * 0.9, piece], 1)
    return whole


def none_for_a_while(x):
    best = None
    for row in x[0]:
        if row[0] > 0.5:
            best = row if best is None else best + row
    return x[0, 0] if best is None else best


def growing(x):
    keys = x[:, :0]
    for t in range(x.shape[1]):
        keys = torch.cat([keys, x[:, t : t + 1] + keys.sum(1, keepdim=True) / 64], 1)
    return keys


def reads_its_list(x):
    out = [x[:, 0]]
    for t in range(1, x.shape[1]):
        out.append(out[-1] * 0.5 + x[:, t])
    return torch.stack(out, -1), out[len(out) // 2]


def list_of_pairs(x):
    pairs = [(row.sum(0), i * 2) for i, row in enumerate(x)]
    return torch.stack([a * n for a, n in pairs])


def in_place(x):
    state = torch.ones(8)
    for t in range(x.shape[1]):
        state *= 0.5
        state[t % 8] += x[0, t, 0]
    return state


def swaps(x):
    a, b = x[:, 0], x[:, 0] * 2
    for _ in range(x.shape[1]):
        a, b = b, (a + b) / 2
    return a, b


def in_a_dict(x):
    state = {"h": x[:, 0], "count": 0}
    for t in range(x.shape[1]):
        state["h"] = state["h"].sin() + x[:, t]
        state["count"] += 2
    return state["h"] * state["count"]


def new_list_each_pass(x):
    state = [x[:, 0], x[:, 0]]
    for t in range(x.shape[1]):
        state = [state[1] + x[:, t], state[0] * 0.5]
    return state


def fills_a_cache_first(x):
    cache = {}
    for t in range(x.shape[1]):
        cache["last"] = x[:, t] + cache.get("last", 0) * 0.5
    return cache["last"]


def float_sum(x):
    scale = 1.0
    for t in range(x.shape[1]):
        scale = scale * 0.9 + x[0, t, 0].item()
    return x * scale


def endless(x):
    y = x.abs().sum() + 1
    for step in itertools.count(3):
        y = y / 2
        if y < 1:
            return y + step


def fixed_count_with_break(x):
    tokens = []
    for step in range(20):
        tokens.append(x[0, 0, step % 8] + step * 0.2)
        if tokens[-1] > 1.5:
            break
    return torch.stack(tokens)


def ragged(x):
    pieces = [x[b, : b + 1] for b in range(x.shape[0])]
    return torch.nn.utils.rnn.pad_sequence(pieces, batch_first=True), torch.cat(pieces)


def over_values(x):
    out = torch.zeros(x.shape[1])
    for place in (x[0, :, 0] > 0).nonzero()[:, 0].tolist():
        out[place:] += 1
    return out


def complex_state(x):
    z = torch.complex(x[:, 0], x[:, 0])
    for t in range(x.shape[1]):
        z = z * 0.5j + x[:, t]
    return z.abs()


def kept_places(x):
    places = [t for t in range(x.shape[1]) if x[0, t, 0] > 0]
    return x[:, places], x[0][torch.LongTensor(places)]


def kept_by_flags(x):
    return x[:, [row[0].item() > 0 for row in x[0]]]


def beside_a_long_table(x):
    total = x[:, 0]
    for row, weight in zip(x.unbind(1), [1 / n for n in range(1, 51)], strict=False):
        total = total + row * weight
    return total


def with_a_counting_bar(x):
    total = x[:, 0]
    with tqdm(total=x.shape[1]) as bar:
        for t in range(x.shape[1]):
            total = total + x[:, t]
            bar.update()
    return total


def tagged(x):
    y = x[:, 0]
    y.scale = 1.0
    for t in range(x.shape[1]):
        scale = y.scale
        y = y + x[:, t] * scale
        y.scale = scale / 2
    return y * y.scale


def returns_with_a_flag(x):
    flag = True
    for t in range(x.shape[1]):
        for _ in range(1, x.shape[1]):
            if x.shape[1] > 4:
                return x + 1, torch.tensor(1 if flag else 0)
            flag = bool((x[:, t] > 1).any())
    return x - 1, torch.tensor(1 if flag else 0)


LOOPS = [
    returns_with_a_flag,
    *(kept_places, kept_by_flags, beside_a_long_table, with_a_counting_bar, tagged),
    *(recurrence, chunks, backwards, windows, halving, doubling_number, until_small, over_rows),
    *(zipped, over_split, split_again, with_bar, generator_sum, filtered, breaks, continues),
    *(returns, nested, none_first, none_for_a_while, growing, reads_its_list, list_of_pairs),
    *(in_place, swaps, in_a_dict, new_list_each_pass, fills_a_cache_first, float_sum, endless),
    *(fixed_count_with_break, ragged, over_values, complex_state),
]


@pytest.mark.parametrize("example", [(2, 12), (1, 1)])
@pytest.mark.parametrize("function", LOOPS)
def test_a_loop_is_right_at_every_size(function, example, tmp_path):
    model, path, _ = export_sequence(function, tmp_path, example)
    assert "Loop" in operators(onnx.load(path).graph)
    for size in SIZES:
        assert_agrees(path, model, torch.randn(*size, 8))


def test_the_file_does_not_depend_on_the_examples_length(tmp_path):
    files = [export_sequence(recurrence, tmp_path, (2, n))[1].read_bytes() for n in (3, 60)]
    assert files[0] == files[1]


def test_items_of_one_shape_are_not_copied_in_each_pass(tmp_path):
    graph = onnx.load(export_sequence(recurrence, tmp_path)[1]).graph
    (loop,) = [node for node in graph.node if node.op_type == "Loop"]
    assert "Concat" not in operators(loop.attribute[0].g)


def test_what_no_pass_changes_is_computed_once(tmp_path):
    def function(x):
        y = x[:, 0]
        for t in range(1, x.shape[1]):
            y = y * x.exp().mean() + x[:, t]
        return y

    model, path, _ = export_sequence(function, tmp_path)
    assert_agrees(path, model, torch.randn(2, 1, 8))

    def bodies(graph):
        for node in graph.node:
            for inner in (a.g for a in node.attribute if a.HasField("g")):
                yield from [inner] if node.op_type == "Loop" else bodies(inner)

    (body,) = bodies(onnx.load(path).graph)
    assert "Exp" not in operators(body)


class Repeated(torch.nn.Module):
    def __init__(self, layers, passes):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(8, 8) for _ in range(layers))
        self.passes = passes

    def forward(self, x):
        for i in range(self.passes):
            x = self.layers[i if len(self.layers) > 1 else 0](x).tanh()
        return x


@pytest.mark.parametrize(("layers", "passes", "loops"), [(1, 32, 0), (1, 33, 1), (40, 40, 0)])
def test_a_fixed_count_is_unrolled_unless_it_repeats_weights(layers, passes, loops, tmp_path):
    path = tmp_path / "model.onnx"
    onnxport.export(Repeated(layers, passes).eval(), torch.randn(2, 8), path)
    assert [*operators(onnx.load(path).graph)].count("Loop") == loops


def exits_early(x):
    for scale in (2.0, 3.0, 0.5, 4.0) * 5:
        if x.mean() > 0.2:
            break
        if x.std() > 5:
            continue
        x = x * scale + 0.01
    return x


def looks_up_by_pass(x):
    scales = {0: 1.0, 1: 2.0, 2: 3.0, 3: 4.0}
    return torch.stack([row * float(f"{scales[i]}{i}") for i, row in enumerate(x)])


@pytest.mark.parametrize("function", [exits_early, looks_up_by_pass])
def test_a_loop_with_few_passes_may_be_unrolled_instead(function, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    for size in SIZES:
        assert_agrees(path, model, torch.randn(*size, 8))


def test_verification_tries_no_pass_one_and_several(tmp_path):
    report = onnxport.export(
        Call(backwards), torch.randn(1, 9, 8), tmp_path / "m.onnx", shapes={"x": "1,T,8"}
    )
    assert {1, 2, 9} <= {trial.sizes["T"] for trial in report.verification.trials}


def changes_rank(x):
    for _ in range(x.shape[1]):
        x = x[None]
    return x.sum()


def uses_an_iterator(x):
    scales = itertools.cycle([1, 2, 3])
    for t in range(x.shape[1]):
        x = x + next(scales) * t
    return x


@pytest.mark.parametrize("function", [changes_rank, uses_an_iterator])
def test_what_no_loop_can_carry_is_refused_at_the_loop(function, tmp_path):
    assert assert_refused("loop-state", function, tmp_path).location.text.startswith("for ")
