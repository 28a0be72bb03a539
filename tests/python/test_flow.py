"""Branches and loops: random programs, and state that is easy to miss."""

import functools
import heapq
import random

import numpy as np
import pytest
import torch

import counting
import flow_programs
import flow_trials
from support import assert_agrees, assert_refused, export_sequence


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_random_programs(first, tmp_path):
    outcomes = {}
    for seed in range(first, first + 20):
        outcomes[seed], details = flow_trials.trial(flow_programs.draw(seed), seed, tmp_path)
        assert outcomes[seed] not in flow_trials.FAULTS, f"seed {seed}: {details}"
    assert [*outcomes.values()].count("right") >= 16, outcomes


@pytest.mark.parametrize("seed", [10156, 20880, 23715])
def test_runs_that_build_an_earlier_loop_differently(seed, tmp_path):
    assert flow_trials.trial(flow_programs.draw(seed), seed, tmp_path) == ("right", "")


TICKS = 0


def rows_of(x):
    rows = []
    for t in range(x.shape[1]):
        rows.append(x[:, t] + t)
    return rows


def bump(items):
    items[0] += 1
    return items[0]


def count_in_a_default(reset=False, seen=[0]):  # noqa: B006
    seen[0] = 0 if reset else seen[0] + 1
    return seen[0]


def count_in_an_attribute():
    count_in_an_attribute.n += 1
    return count_in_an_attribute.n


class Ticker:
    def reset(self):
        global TICKS
        TICKS = 0

    def tick(self):
        global TICKS
        TICKS += 1
        return TICKS


def remainder_of_one(x):
    return x[:, 1 % x.shape[1]]


def whole_reciprocal(x):
    n = x[0, :, 0].long().abs() + 1
    return torch.div(torch.ones(1, dtype=torch.long), n, rounding_mode="trunc") * (n + 3)


def view_of_a_joined_constant(x):
    B = x.shape[0]
    counts = []
    for _ in (2, 0, 1):
        if B > 1:
            break
        counts.append(3)
    return [torch.tensor([*counts, 0])]


def draws_in_a_branch(x):
    r = random.Random(0)
    if x.sum() > 0:
        x = x + r.randint(0, 99)
    return x + r.randint(0, 99)


def global_of_another_module(x):
    counting.reset()
    for _ in range(x.shape[1]):
        x = x + counting.tick()
    return x


def attribute_of_a_module(x):
    counting.COUNT = 0
    for _ in range(x.shape[1]):
        counting.COUNT += 1
        x = x + counting.COUNT
    return x


def mutable_default(x):
    count_in_a_default(True)
    for _ in range(x.shape[1]):
        x = x + count_in_a_default()
    return x


def attribute_of_a_function(x):
    count_in_an_attribute.n = 0
    for _ in range(x.shape[1]):
        x = x + count_in_an_attribute()
    return x


def global_of_a_method(x):
    k = Ticker()
    k.reset()
    for _ in range(x.shape[1]):
        x = x + k.tick()
    return x


def inside_a_partial(x):
    f = functools.partial(bump, [0])
    for _ in range(x.shape[1]):
        x = x + f()
    return x


def listed_before_a_write(x):
    y = x[0, :, 0].clone()
    v = y.tolist()
    y += 1
    return x + v[0]


def adds_to_a_plain_list(x):
    a = [x[:, 0]]
    b = a
    a += rows_of(x)
    return torch.stack(b)


def lazy_map(x):
    s = [x[:, 0]]
    for y in map(lambda r: r + s[0], x.unbind(1)):  # noqa: C417
        s[0] = y
    return s[0]


def any_stops_early(x):
    c = [0]
    any(bump(c) > 1 for r in x.unbind(1))
    return x + c[0]


def condition_with_an_effect(x):
    c = [0]
    T = x.shape[1]
    st = {}
    while bump(c) <= T:
        st["a"] = x
        x = x + c[0]
    return x


def leaves_a_generator(x):
    c = [0]

    def g():
        for i in range(4):
            c[0] += 1
            yield i

    for i in g():
        if x.sum() > i * 9:
            break
        x = x + 1
    return x + c[0]


def returns_past_a_handler(x):
    for t in range(x.shape[1]):
        try:
            if x[:, t].sum() > 0:
                return x + t
        except:  # noqa: E722
            pass
    return x - 1


def breaks_in_else(x):
    for _ in range(2):
        for t in range(x.shape[1]):
            y = x[:, t]
            if y.sum() > 5:
                break
        else:
            break
        y = x[:, 0] * 9
    return y


def function_of_the_last_pass(x):
    for t in range(x.shape[1]):
        f = lambda: t  # noqa: B023, E731
    return x + f()


def largest_of_rows(x):
    return max([r.sum().reshape(1) for r in x.unbind(1)])


def list_of_flags(x):
    items = [bool(r.sum() > 0) for r in x.unbind(1)]
    return (torch.tensor(items), torch.tensor(sum(items)))


def unzips(x):
    a, b = zip(*[(r, r + 1) for r in x.unbind(1)], strict=True)
    return (torch.stack(a), torch.stack(b))


def spreads(x):
    rows = rows_of(x)
    return torch.stack([x[:, 0], *rows, *(x[:, -1], *rows)])


def edits_a_list(x):
    rows = [x[:, 0]]
    for t in range(x.shape[1]):
        rows.append(x[:, t] + rows[0])
        rows[-1] = rows[-1] * 2
        if x[:, t].sum() > 0:
            rows.pop(0)
        rows = rows[-3:]
    return torch.stack(rows)


def writes_to_old_or_new(x):
    a = x[:, 0] + 1
    for t in range(x.shape[1]):
        if x[:, t].sum() > 0:
            a = x[:, t] * 2
        a += 1
    return a


def writes_on_the_other_side(x):
    a = x + 1
    if x.shape[0] > 1:
        if x.sum() > 0:
            a = x * 2
    else:
        a.clamp_(max=0)
    return a


def writes_to_a_joined_constant(x):
    total = torch.zeros(8)
    if x.shape[1] != 4:
        if x.shape[1] < 3:
            total = total + x[0, 0]
        total += 1
    return x + total


def reads_an_earlier_loop(x):
    places = [1]
    for t in range(x.shape[1]):
        places.append(t)
    return torch.tensor([*places, 0])


def swaps_sizes(x):
    n, m = x.shape[1], x.shape[0]
    for row in x.unbind(1):
        if row.sum() > 0:
            n, m = m, n
        m += 1
    return x + n - 2 * m


TABLE = torch.randn(64, 8)


def views_a_slice_of_a_table(x):
    table = TABLE[: x.shape[1]]
    return x + table[14] if x.shape[1] > 14 else x - table[0]


FOLLOWED = [
    reads_an_earlier_loop,
    *(writes_on_the_other_side, writes_to_a_joined_constant, swaps_sizes, views_a_slice_of_a_table),
    *(remainder_of_one, whole_reciprocal, view_of_a_joined_constant, draws_in_a_branch),
    *(global_of_another_module, attribute_of_a_module, mutable_default),
    *(attribute_of_a_function, global_of_a_method, inside_a_partial, listed_before_a_write),
    *(adds_to_a_plain_list, lazy_map, any_stops_early, condition_with_an_effect),
    *(leaves_a_generator, returns_past_a_handler, breaks_in_else),
    *(function_of_the_last_pass, largest_of_rows, list_of_flags, unzips),
    *(spreads, edits_a_list, writes_to_old_or_new),
]


@pytest.mark.parametrize("function", FOLLOWED)
def test_what_is_followed(function, tmp_path):
    model, path, _ = export_sequence(function, tmp_path)
    for size in [*flow_trials.SIZES, (2, 17)]:
        assert_agrees(path, model, torch.randn(*size, 8))


def draws(x):
    r = random.Random(0)
    for _ in range(x.shape[1]):
        x = x + r.randint(0, 9)
    return x


def draws_from_the_module(x):
    random.seed(0)
    for _ in range(x.shape[1]):
        x = x + random.randint(0, 9)
    return x


def draws_with_numpy(x):
    r = np.random.default_rng(0)
    for _ in range(x.shape[1]):
        x = x + int(r.integers(0, 9))
    return x


def draws_from_numpys_module(x):
    np.random.seed(0)
    for _ in range(x.shape[1]):
        x = x + int(np.random.randint(0, 9))
    return x


def counts_in_bytes(x):
    b = bytearray(1)
    for _ in range(x.shape[1]):
        b[0] += 1
        x = x + b[0]
    return x


def grows_what_it_goes_over(x):
    rows = rows_of(x)
    n = 0
    for r in rows:
        n += 1
        if n == 1:
            rows.append(r)
    return x + n


def changes_what_it_goes_back_over(x):
    rows, total = rows_of(x), 0
    for row in reversed(rows):
        total = total + row
        rows[0] = row * 2
    return total


def reads_an_iterator_twice(x):
    z = zip(x.unbind(1), x.unbind(1), strict=True)
    n = 0
    for _ in z:
        n += 1
    for _ in z:
        n += 1
    return x + n


def grows_a_string(x):
    s = ""
    for _ in range(x.shape[1]):
        s += "a"
    return x + len(s)


def one_list_or_two(x):
    if x.sum() > 0:
        p = q = [x]
    else:
        p, q = ([x], [x + 1])
    p[0] = x * 2
    return q[0]


def one_dict_or_two(x):
    cur = {"h": x}
    old = {"h": x}
    for _ in range(x.shape[1] - 1):
        cur = {"h": cur["h"] + 1}
        old = cur
    cur["h"] = x * 5
    return old["h"]


def changes_items(x):
    outs = []
    for t in range(x.shape[1]):
        outs.append({"h": x[:, t]})
    for d in outs:
        d["h"] = d["h"] * 2
    return torch.stack([d["h"] for d in outs])


def changes_the_last_item(x):
    outs = []
    for t in range(x.shape[1]):
        d = {"h": x[:, t]}
        outs.append(d)
    d["h"] = d["h"] * 2
    return torch.stack([d["h"] for d in outs])


def appends_one_dict(x):
    outs = []
    d = {"h": x[:, 0]}
    for t in range(x.shape[1]):
        d["h"] = x[:, t]
        outs.append(d)
    return torch.stack([d["h"] for d in outs])


def appends_one_tensor(x):
    a = x[:, 0] + 1
    rows = []
    for _ in range(x.shape[1]):
        rows.append(a)
    rows[0].add_(1)
    return torch.stack(rows)


def changes_a_listed_row(x):
    v = x[0].tolist()
    v[0][0] = 77.0
    return x + v[0][0]


def generator_read_later(x):
    k = 1
    g = (r * k for r in x.unbind(1))
    k = 2
    return sum(g)


def generator_beside_a_loop(x):
    s = x[:, 0]
    for y in (r + s for r in x.unbind(1)):
        s = y
    return s


def heap(x):
    items = [2 * t for t in range(x.shape[1])]
    heapq.heappop(items)
    return x + len(items)


REFUSED = {
    "loop-state": [
        draws,
        draws_from_the_module,
        draws_with_numpy,
        draws_from_numpys_module,
        counts_in_bytes,
        grows_what_it_goes_over,
        changes_what_it_goes_back_over,
        reads_an_iterator_twice,
        grows_a_string,
    ],
    "uncertain-alias": [
        one_list_or_two,
        one_dict_or_two,
        changes_items,
        changes_the_last_item,
        appends_one_dict,
        appends_one_tensor,
        changes_a_listed_row,
    ],
    "frozen-size": [generator_read_later, generator_beside_a_loop, heap],
}


@pytest.mark.parametrize(("code", "function"), [(c, f) for c in REFUSED for f in REFUSED[c]])
def test_what_is_refused(code, function, tmp_path):
    assert_refused(code, function, tmp_path)
