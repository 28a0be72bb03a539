"""What the benchmarks share: their options, a process for each run, and the table."""

import argparse
import gc
import importlib
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple


class Timing(NamedTuple):
    seconds: float
    nodes: int | None = None

    def __str__(self) -> str:
        return f"{self.seconds:.2f}" + ("" if self.nodes is None else f" ({self.nodes})")


def seconds_for(work: Callable[..., object], *args: Any) -> float:
    gc.collect()
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def run_quietly(imports: Sequence[str], work: Callable[..., Timing], *args: Any) -> Timing:
    with open(os.devnull, "w") as sink:  # the tools print progress and warnings
        os.dup2(sink.fileno(), 1)
        os.dup2(sink.fileno(), 2)
    for module in imports:
        importlib.import_module(module)
    try:
        return work(*args)
    except Exception as error:  # not every exception can be sent to the parent
        raise RuntimeError(f"{type(error).__name__}: {error}") from None


def print_row(label: str, cells: list[str]) -> None:
    print("|", " | ".join([label.ljust(24), *(cell.rjust(18) for cell in cells)]), "|", flush=True)


class Benchmark:
    """A Markdown table of models by tools. The first tool is the baseline."""

    def __init__(
        self, description: str, models: list[str], tools: list[str], imports: Sequence[str]
    ) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("models", nargs="*", help=f"any of {', '.join(models)}; all if none")
        parser.add_argument("--limit", type=float, default=300, help="seconds for each process")
        options = parser.parse_args()
        if unknown := [name for name in options.models if name not in models]:
            parser.error(f"there is no model {unknown[0]}; see --help")
        self.models: list[str] = options.models or models
        self._limit, self._tools, self._imports = options.limit, tools, imports
        self._rows: list[dict[str, float]] = []
        multiprocessing.set_start_method("forkserver")
        multiprocessing.set_forkserver_preload(list(imports))

    def start(self, title: str, packages: list[str], threads: int) -> None:
        versions = ", ".join(f"{name} {version(name)}" for name in packages)
        print(f"{title}, with {versions} and {threads} threads.\n")
        print_row("model", self._tools)
        print_row("-" * 24, ["-" * 17 + ":"] * len(self._tools))

    def apart(self, work: Callable[..., Timing], *args: Any) -> Timing | str:
        """What `work` gives in a fresh process, or why it gives nothing."""
        with multiprocessing.Pool(1) as pool:
            result = pool.apply_async(run_quietly, (self._imports, work, *args))
            pool.close()
            result.wait(self._limit)
            if not result.ready():
                return "out of time"
            pool.join()
        try:
            return result.get()
        except RuntimeError as error:
            print(f"{', '.join(map(str, args))}: {str(error).splitlines()[0]}", file=sys.stderr)
            return "failed"

    def add_row(self, model: str, cells: dict[str, Timing | str]) -> None:
        print_row(model, [str(cells[tool]) for tool in self._tools])
        self._rows.append(
            {t: cell.seconds for t, cell in cells.items() if isinstance(cell, Timing)}
        )

    def print_summary(self) -> None:
        rows, baseline = self._rows, self._tools[0]
        print_row("files written", [str(sum(tool in row for row in rows)) for tool in self._tools])
        means, ratios = [], []
        for tool in self._tools:
            pairs = [(row[tool], row[baseline]) for row in rows if tool in row and baseline in row]
            own_total, base_total = (sum(pair[side] for pair in pairs) for side in (0, 1))
            means.append(f"{own_total / len(pairs):.2f}" if pairs else "")
            ratios.append(f"{own_total / base_total:.1f}" if pairs else "")
        print_row("mean", means)
        print_row(f"relative to {baseline}", ratios)
        print(f"\nThe last two rows count the models that both that tool and {baseline} wrote.\n")
