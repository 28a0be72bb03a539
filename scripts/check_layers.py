"""Fails if a file includes a layer that is not above its own in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]


def faults() -> Iterator[str]:
    page = (ROOT / "docs/architecture.md").read_text()
    layers = re.findall(r"^\| `(\w+)` \|", page.split("## Layers")[1].split("\n## ")[0], re.M)
    folders = {folder.name for folder in (ROOT / "src").iterdir()}
    for name in sorted(folders ^ set(layers)):
        yield f"`{name}` must be both a folder of src/ and a layer on the page"
    for position, layer in enumerate(layers):
        for path in sorted((ROOT / "src" / layer).glob("*.*")):
            for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.M):
                if used in layers[position + 1 :]:
                    yield f"{path.relative_to(ROOT)} includes `{used}`, which is below it"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
