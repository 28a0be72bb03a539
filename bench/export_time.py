"""Times onnxport beside both of PyTorch's exporters, and prints a Markdown table.

Each export runs once, in a fresh process. Imports, building the model and one forward pass come
before the clock starts. A time says that a file was written; only onnxport's verified export also
says that the file is right.
"""

import argparse
import gc
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch

import onnxport
from architectures import ARCHITECTURES, Subject

# Imported once, by the process that the others are forked from. The exporters would import some
# of these on first use.
IMPORTS = (
    "onnx",
    "onnxport._capture",
    "onnxport._source",
    "onnxruntime",
    "onnxscript.optimizer",
    "timm",
    "torch._dynamo",
    "torch.onnx._internal.exporter._compat",
    "transformers.modeling_utils",
)


def dynamic_axes(shape: str) -> list[int]:
    return [axis for axis, size in enumerate(shape.split(",")) if not size.isdigit()]


def with_onnxport(subject: Subject, path: Path, verify: bool) -> None:
    model, example = subject.model, subject.example
    onnxport.export(
        model, example, path, shapes=subject.shapes, ranges=subject.ranges, verify=verify
    )


def with_dynamo(subject: Subject, path: Path) -> None:
    axes = [
        dict.fromkeys(dynamic_axes(shape), torch.export.Dim.AUTO)
        for shape in subject.shapes.values()
    ]
    torch.onnx.export(subject.model, subject.example, path, dynamo=True, dynamic_shapes=tuple(axes))


def with_torchscript(subject: Subject, path: Path) -> None:
    axes = {name: dynamic_axes(shape) for name, shape in subject.shapes.items()}
    torch.onnx.export(
        subject.model,
        subject.example,
        path,
        dynamo=False,
        opset_version=20,
        input_names=list(axes),
        dynamic_axes=axes,
    )


BASELINE = "onnxport"
EXPORTERS: dict[str, Callable[[Subject, Path], None]] = {
    BASELINE: partial(with_onnxport, verify=False),
    "onnxport, verified": partial(with_onnxport, verify=True),
    "dynamo=True": with_dynamo,
    "dynamo=False": with_torchscript,
}


def time_here(architecture: str, exporter: str) -> float:
    with open(os.devnull, "w") as sink:  # the exporters print progress and warnings
        os.dup2(sink.fileno(), 1)
        os.dup2(sink.fileno(), 2)
    for module in IMPORTS:
        importlib.import_module(module)
    torch.manual_seed(0)
    subject = ARCHITECTURES[architecture]()
    with torch.no_grad():
        subject.model.eval()(*subject.example)
    gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        try:
            EXPORTERS[exporter](subject, Path(folder, "model.onnx"))
        except Exception as error:  # not every exception can be sent to the parent
            raise RuntimeError(f"{type(error).__name__}: {error}") from None
        return time.perf_counter() - start


def time_apart(architecture: str, exporter: str, limit: float) -> float | str:
    """Seconds, or why there are none."""
    with multiprocessing.Pool(1) as pool:
        result = pool.apply_async(time_here, (architecture, exporter))
        pool.close()
        result.wait(limit)
        if not result.ready():
            return "out of time"
        pool.join()
    try:
        return result.get()
    except RuntimeError as error:
        print(f"{architecture}, {exporter}: {str(error).splitlines()[0]}", file=sys.stderr)
        return "failed"


def print_row(label: str, cells: list[str]) -> None:
    print("|", " | ".join([label.ljust(24), *(cell.rjust(18) for cell in cells)]), "|", flush=True)


def print_summary(rows: list[dict[str, float]]) -> None:
    print_row("files written", [str(sum(name in row for row in rows)) for name in EXPORTERS])
    means, ratios = [], []
    for name in EXPORTERS:
        pairs = [(row[name], row[BASELINE]) for row in rows if name in row and BASELINE in row]
        own_total, base_total = (sum(pair[side] for pair in pairs) for side in (0, 1))
        means.append(f"{own_total / len(pairs):.2f}" if pairs else "")
        ratios.append(f"{own_total / base_total:.1f}" if pairs else "")
    print_row("mean", means)
    print_row(f"relative to {BASELINE}", ratios)
    print(f"\nThe last two rows count the models that both that exporter and {BASELINE} wrote.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(ARCHITECTURES)}; all if none")
    parser.add_argument("--limit", type=float, default=300, help="seconds for each process")
    options = parser.parse_args()
    names = options.models or list(ARCHITECTURES)
    if unknown := [name for name in names if name not in ARCHITECTURES]:
        parser.error(f"there is no model {unknown[0]}; see --help")
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(list(IMPORTS))
    versions = ", ".join(f"{name} {version(name)}" for name in ("onnxport", "torch", "onnxruntime"))
    print(f"Seconds to export, with {versions} and {torch.get_num_threads()} threads.\n")
    print_row("model", list(EXPORTERS))
    print_row("-" * 24, ["-" * 17 + ":"] * len(EXPORTERS))
    rows = []
    for name in names:
        row = {exporter: time_apart(name, exporter, options.limit) for exporter in EXPORTERS}
        print_row(name, [cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row.values()])
        rows.append({exporter: cell for exporter, cell in row.items() if isinstance(cell, float)})
    print_summary(rows)


if __name__ == "__main__":
    main()
