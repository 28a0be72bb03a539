"""Random programs of branches and loops, over an input `x` of shape (B, T, 4).

All numbers are small and whole, or halves, so that no rounding decides a branch.
"""

import random
import re

HEADER = """\
import types
import torch

def limited(row, bound):
    if row.sum() > bound:
        return row - 1
    return row

def folded(sequence):
    total = sequence[:, 0]
    for t in range(1, sequence.shape[1]):
        total = torch.maximum(total - 1, sequence[:, t])
    return total

def first_above(sequence, bound):
    for t in range(sequence.shape[1]):
        if sequence[:, t].sum() > bound:
            return t
    return -1

def record(into, row):
    if row.max() > 1:
        into.append(row + 1)

def program(x):
    B, T, _ = x.shape
"""

# For each variable: its possible first values, and what the program returns of it.
VARIABLES = {
    "a": (["x[:, 0] + 1", "torch.zeros(B, 4)", "x[:, -1].clone()", "x.amax(1)"], "a"),
    "b": (["x[:, -1] * 2", "x.new_ones(B, 4)", "x.clone()[:, 0]"], "b"),
    "out": (["torch.zeros_like(x)", "x.clone()", "torch.ones(B, T, 4)"], "out"),
    "seq": (["x + 1", "x[:, :1] * 2"], "seq"),
    "acc": (["torch.zeros(4)", "torch.arange(4.0)"], "acc"),
    "n": (["0", "1", "T", "T // 2"], "torch.tensor(n)"),
    "m": (["0", "3", "B"], "torch.tensor(m)"),
    "f": (["0.0", "1.5"], "torch.tensor(f)"),
    "flag": (["False", "True", "T > 3"], "torch.tensor(1 if flag else 0)"),
    "last": (["None"], "x[:, 0] if last is None else last"),
    "rows": (["[]", "[x[:, 0] * 3]"], "torch.stack(rows, 1) if rows else x"),
    "parts": (["[]", "[x * 2]"], "torch.cat([x, *parts], 1)"),
    "counts": (["[]", "[1]"], "torch.tensor(counts + [0])"),
    "state": (["{'h': x[:, 0] - 1, 'k': 0}"], "state['h'] + state['k']"),
    "box": (["types.SimpleNamespace(h=x[:, 0] + 2, k=1)"], "box.h + box.k"),
    "pair": (["(x[:, 0] + 3, x[:, -1] - 3)"], "pair[0] - 2 * pair[1]"),
}

# `<name>` is a random choice from the rule of that name. A loop adds to some of the rules.
RULES = {
    "k": ["1", "2", "3"],
    "c": ["-2", "0", "1", "3", "5"],
    "compare": ["<", ">", ">=", "<=", "==", "!="],
    "place": ["0", "-1", "T // 2", "<int> % T"],
    "int": ["<c>", "T", "B", "n", "n", "m", "seq.shape[1]", "<longer int>"],
    "longer int": [
        *("len(rows)", "state['k']", "box.k", "(T - <k>)", "min(<int>, <k>)", "max(n, m)"),
        *("(T + 1) // 2", "int(<row>.max())", "first_above(x, <c>)", "sum(counts) % 5"),
        *("(<int> if <test> else <c>)", "int(flag)", "int((<row> > 0).sum())"),
    ],
    "held": ["a", "a", "a", "b", "b", "state['h']", "box.h"],
    "row": ["<held>", "<held>", "x[:, <place>]", "out[:, <place>]", "<new row>"],
    "new row": [
        *("((<row> + <row>) % 7)", "(<row> - <row>).clamp(-9, 9)", "(<row> + <c>)", "(-<row>)"),
        *(
            "((<row> + <int>) % 5)",
            "((<row> + f) % 4)",
            "torch.maximum(<row>, <row>)",
            "<row>.flip(1)",
        ),
        *("<row>.clone()", "seq.amax(1)", "((<row> + acc) % 6)", "<rare row>"),
    ],
    "rare row": [
        *("limited(<row> + 0, <c>)", "folded(<sequence> + 0)", "(pair[0] + 1)", "(pair[1] * 1)"),
        *("(rows[-1] + 1 if rows else x[:, 0] + 0)", "(<row> + 1 if <test> else -<row>)"),
        "(x[:, 0] + 0 if last is None else last + 1)",
        "torch.stack([x[:, u] + u for u in range(T)]).amax(0)",
        "(sum(piece.amin(1) for piece in <sequence>.split(2, 1)) % 7)",
    ],
    "sequence": ["x", "x", "seq", "out"],
    "test": [
        *("T <compare> <k> + 1", "T % 2 == 0", "B > 1", "<int> <compare> <int>", "flag"),
        *("<row>.sum() > <c>", "<row>.sum() > <c>", "(<row> > 3).any()", "<row>[0, 0] < <c>"),
        "<longer test>",
    ],
    "longer test": [
        *("not flag", "last is None", "f > 1", "len(rows) > <k>", "<row>.max().item() > <c>"),
        *("(<test> and <test>)", "(<test> or <test>)", "not (<test>)"),
    ],
    "statement": [
        *("<assignment>", "<assignment>", "<assignment>", "<number>", "<number>", "<write>"),
        *("<write>", "<list>", "<list>"),
    ],
    "assignment": [
        *("<held> = <new row>", "<held> = <new row>", "<held> = <new row>", "a, b = b, a"),
        *("<held> = <held>", "last = <new row>", "last = <held>", "last = None"),
        *("pair = (pair[1], <new row>)", "a, b = pair", "a = out[:, <place>]"),
        *("seq = torch.cat([seq[:, -5:], <row>[:, None]], 1)", "seq = seq[:, ::2] + 1"),
        *("seq = torch.cat([seq, <row>[:, None]], 1)", "acc = (acc + <row>[0]) % 9"),
        *("state = {'h': <new row>, 'k': <int> % 9}", "state = {**state, 'h': <new row>}"),
        "box = types.SimpleNamespace(h=<new row>, k=box.k + 1)",
    ],
    "number": [
        *("n += <k>", "n -= 1", "n = (n + <int>) % 11", "m = <int>", "n, m = m, n", "m += 1"),
        *("m = (2 * m + 1) % 7", "f += 0.5", "f = -f", "f = <row>.max().item()", "f = <int> / 2"),
        *("flag = not flag", "flag = True", "flag = bool(<test>)", "state['k'] += 1", "box.k += 2"),
    ],
    "write": [
        *("out[:, <place>] = <new row>", "out[:, <place>] += <row> % 3", "<held> += <k>"),
        *("out[:, <place> :] -= 1", "<held>[:, <k>] = <int>", "<held>.clamp_(max=<c>)"),
        *(
            "out[:, <place>].neg_()",
            "acc[<int> % 4] += 1",
            "acc += <row>[0] % 3",
            "seq[:, -1] += 1",
        ),
        *("<held>.copy_(<new row>)", "out[out > <c>] -= 1"),
    ],
    "list": [
        *("rows.append(<new row>)", "rows.append(<new row>)", "rows.append(<row>)"),
        *("parts.append(<sequence>[:, : <k>] + 1)", "parts.append(<row>[:, None] * 2)"),
        *("counts.append(<int>)", "record(rows, <row>)", "<rare list>"),
    ],
    "rare list": [
        *("rows = rows + [<new row>]", "rows += [<new row>, <new row>]", "rows = []"),
        *("rows.insert(0, <new row>)", "rows = rows[-2:]", "rows = [r + 1 for r in rows]"),
        *("rows.reverse()", "counts = [u * 2 for u in range(T) if u != <k>]"),
        *("if rows: a = rows.pop()", "if rows: rows[-1] = <new row>", "if rows: rows[0] += 1"),
    ],
}

# A loop's first lines, with `#` for its depth, and what its body can use.
LOOPS = [
    *[("for i# in range(T):", {"place": "i#", "int": "i#", "row": "x[:, i#]"})] * 4,
    ("for i# in range(1, T):", {"place": "i# - 1", "int": "i#", "row": "x[:, i#]"}),
    ("for i# in reversed(range(T)):", {"place": "i#", "int": "i#"}),
    ("for i# in range(0, T - 1, <k>):", {"place": "i# + 1", "sequence": "x[:, i# : i# + 3]"}),
    ("for i# in range(<int> % 4):", {"int": "i#"}),
    ("for i# in range(<k>):", {"int": "i#"}),
    ("for i# in (2, 0, 1):", {"int": "i#"}),
    ("for r# in <sequence>.unbind(1):", {"row": "r#"}),
    ("for r# in rows[:4]:", {"row": "r#"}),
    ("for i#, r# in enumerate(x.transpose(0, 1)):", {"place": "i#", "int": "i#", "row": "r#"}),
    ("for r#, s# in zip(x.unbind(1), seq.unbind(1)):", {"row": "(r# - s#)"}),
    ("for s# in <sequence>.split(<k>, 1):", {"sequence": "s#", "row": "s#[:, -1]"}),
    ("i# = 0\nwhile i# < T:\n    i# += <k>", {"int": "i#", "place": "min(i#, T) - 1"}),
    ("i# = T\nwhile i# > 1:\n    i# //= 2", {"int": "i#", "place": "i#"}),
    ("i# = 0\nwhile <test> and i# < T:\n    i# += 1", {"int": "i#", "place": "i# - 1"}),
    ("r# = x[:, 0]\nwhile r#.max() > 0:\n    r# = r# - 2", {"row": "r#"}),
    ("i# = 0\nwhile True:\n    i# += 1\n    if i# >= T:\n        break", {"place": "i#"}),
]
RETURN = "return RESULTS"


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        # With few variables, statements meet each other.
        self.absent = {name for name in VARIABLES if name != "a" and self.rng.random() < 0.55}
        self.offered = []  # by the loops around

    def expand(self, text):
        return re.sub(r"<([a-z][a-z ]*)>", lambda found: self.pick(found[1]), text)

    def pick(self, rule):
        offered = [offer[rule] for offer in self.offered if rule in offer]
        if offered and self.rng.random() < 0.5:
            return self.rng.choice(offered)
        usable = [text for text in RULES[rule] if not self.absent & words(text)]
        return self.expand(self.rng.choice(usable)) if usable else self.pick("assignment")

    def block(self, depth, most):
        return [line for _ in range(self.rng.randint(1, most)) for line in self.statement(depth)]

    def statement(self, depth):
        draw = self.rng.random() * (1 + 1.3 * depth**2)
        if draw < 0.45 and len(self.offered) < 2:
            return self.loop(depth)
        if draw < 0.8:
            return self.branch(depth)
        if self.offered and self.rng.random() < 0.12:
            return [self.expand("if <test>:"), "    " + self.jump()]
        return [self.pick("statement")]

    def jump(self):
        return self.rng.choice(["break", "break", "continue", "continue", RETURN])

    def branch(self, depth):
        lines = [self.expand("if <test>:"), *indented(self.block(depth + 1, 2))]
        if self.rng.random() < 0.15:
            lines.append("    " + (self.jump() if self.offered else RETURN))
        if self.rng.random() < 0.1:
            lines += [self.expand("elif <test>:"), *indented(self.block(depth + 1, 1))]
        if self.rng.random() < 0.4:
            lines += ["else:", *indented(self.block(depth + 1, 2))]
        return lines

    def loop(self, depth):
        header, offer = self.rng.choice([x for x in LOOPS if not self.absent & words(x[0])])
        lines = self.expand(header.replace("#", str(depth))).split("\n")
        self.offered.append({rule: text.replace("#", str(depth)) for rule, text in offer.items()})
        lines += indented(self.block(depth + 1, 3))
        self.offered.pop()
        if any(line.endswith("break") for line in lines) and self.rng.random() < 0.25:
            lines += ["else:", "    " + self.pick("statement")]
        return lines


def words(text):
    return set(re.findall(r"\w+", text))


def indented(lines):
    return ["    " + line for line in lines]


def draw(seed):
    """The source of a module with a function `program(x)`."""
    writer = _Writer(seed)
    rng, body = writer.rng, writer.statement(0)
    while rng.random() < 0.35:
        body += writer.statement(rng.randrange(2))
    used = [name for name in VARIABLES if name in words(" ".join(body))]
    results = ["x + 1", *(VARIABLES[name][1] for name in used if rng.random() < 0.85)]
    first = [f"{name} = {rng.choice(VARIABLES[name][0])}" for name in used]
    text = "\n".join(indented([*first, *body, RETURN])) + "\n"
    return HEADER + text.replace("RESULTS", "[" + ", ".join(results) + "]")
