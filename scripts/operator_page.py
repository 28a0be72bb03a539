"""Writes the list at the end of docs/operators.md, from the table of lowerings."""

import textwrap
from collections import defaultdict
from pathlib import Path

from onnxport import _native

PAGE = Path(__file__).parents[1] / "docs/operators.md"
MARK = "<!-- scripts/operator_page.py writes what follows. -->\n"


def shown(name: str) -> str:
    return name.removeprefix("aten::").split(".")[0]


def listing() -> str:
    families = defaultdict(set)
    for family, names in _native.lowerings():
        families[family] |= {shown(name) for name in names if name.count("::") == 1}
    sections = [
        f"### {family}\n\n" + textwrap.fill(" ".join(f"`{n}`" for n in sorted(names)), 100)
        for family, names in sorted(families.items())
        if names
    ]
    count = len(set().union(*families.values()))
    summary = f"{count} operators, by the file of `src/aten/` that holds them."
    return "\n" + "\n\n".join([summary, *sections]) + "\n"


def page() -> str:
    return PAGE.read_text().split(MARK)[0] + MARK + listing()


if __name__ == "__main__":
    PAGE.write_text(page())
