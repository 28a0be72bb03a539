"""Writes the list of codes at the end of docs/errors.md, from the texts of `onnxport explain`."""

import itertools
import json
from pathlib import Path

from onnxport import _cli

PAGE = Path(__file__).parents[1] / "docs/errors.md"
MARK = "<!-- scripts/error_page.py writes what follows. -->\n"


def listing() -> str:
    codes = json.loads(_cli.run(["explain", "--json"])[1])["codes"]
    return "".join(
        f"\n### {topic}\n\n| Code | Cause |\n|---|---|\n"
        + "".join(f"| `{entry['code']}` | {entry['summary']} |\n" for entry in entries)
        for topic, entries in itertools.groupby(codes, lambda entry: entry["topic"])
    )


def page() -> str:
    return PAGE.read_text().split(MARK)[0] + MARK + listing()


if __name__ == "__main__":
    PAGE.write_text(page())
