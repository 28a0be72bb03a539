"""Counts the models that each target's real runtime gets right, from our files and PyTorch's.

Each file is written unverified, loaded by the runtime, and compared with PyTorch at the example
and at other sizes. A model is `ok`; `refused` if no file was written; `loud` if the runtime fails;
or `WRONG` if it gives other values.
"""

import argparse
import collections
import importlib
import multiprocessing
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import onnxport
from architectures import ARCHITECTURES, Subject
from export_time import IMPORTS, with_dynamo
from onnxport import _native
from onnxport._arrays import from_array, to_array
from timing import print_row, run_quietly

TOLERANCE = 1e-3  # of the largest magnitude in the output
Inputs = tuple[torch.Tensor, ...]


def awake(name: str) -> Subject:
    """Parameters that start at zero, and batch norms that let the signal die, would hide faults."""
    torch.manual_seed(0)
    subject = ARCHITECTURES[name]()
    model = subject.model.eval().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.abs().max() < 1e-3:
            parameter.normal_(0, 0.05)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    model(*subject.example)
    for norm in norms:
        norm.eval().running_var.add_(0.05 * norm.running_var.mean())
    return subject


def inputs_at(subject: Subject, sizes: dict[str, int]) -> Inputs:
    """The example's own values, repeated or cut, so that token ids and masks stay legal."""

    def length(axis: str) -> int:
        return int(np.prod([sizes.get(factor) or int(factor) for factor in axis.split("*")]))

    shapes = ([length(axis) for axis in shape.split(",")] for shape in subject.shapes.values())
    pairs = zip(subject.example, shapes, strict=True)
    return tuple(torch.from_numpy(np.resize(tensor.numpy(), shape)) for tensor, shape in pairs)


def trials(subject: Subject, fixed: bool) -> list[Inputs]:
    if fixed:
        return [subject.example]
    ranges = subject.ranges.items()
    lowest = {name: low for name, (low, _) in ranges}
    odd = {name: min(low + 2 + 5 * i, high) for i, (name, (low, high)) in enumerate(ranges)}
    return [subject.example, inputs_at(subject, lowest), inputs_at(subject, odd)]


def agrees(got: Any, wanted: Any) -> bool:
    limit = TOLERANCE * np.abs(wanted).max()
    return got.shape == wanted.shape and bool(np.abs(got - wanted).max() <= limit)


def outcome(file: Path, target: str, subject: Subject, fixed: bool) -> str:
    runtime = importlib.import_module(f"onnxport._runtimes.{target}").adapter()
    names = [name for name, _ in _native.ports(file)[0]]
    try:
        runtime.load(file)
        for inputs in trials(subject, fixed):
            feed = {name: from_array(x.numpy()) for name, x in zip(names, inputs, strict=True)}
            got = [to_array(output) for (output,) in runtime.run(feed)]
            wanted = [y.numpy() for y in tree_leaves(subject.model(*inputs))]
            if len(got) != len(wanted) or not all(map(agrees, got, wanted)):
                return "WRONG"
    except onnxport.Error:
        return "loud"
    return "ok"


def ours(name: str, targets: list[str], fixed: bool) -> list[str]:
    subject, outcomes = awake(name), []
    sizes = {} if fixed else {"shapes": subject.shapes, "ranges": subject.ranges}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        for target in targets:
            try:
                onnxport.export(
                    subject.model, subject.example, file, target=target, verify=False, **sizes
                )
            except onnxport.Error:
                outcomes.append("refused")
            else:
                outcomes.append(outcome(file, target, subject, fixed))
    return outcomes


def theirs(name: str, targets: list[str], fixed: bool) -> list[str]:
    subject = awake(name)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        try:
            if fixed:
                torch.onnx.export(subject.model, subject.example, file, dynamo=True)
            else:
                with_dynamo(subject, file)
        except Exception:
            return ["refused"] * len(targets)
        return [outcome(file, target, subject, fixed) for target in targets]


EXPORTERS = {"onnxport": ours, "dynamo": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=["openvino", "mnn", "ncnn"])
    parser.add_argument("--models", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=list(EXPORTERS))
    parser.add_argument("--fixed", action="store_true", help="only the example's sizes")
    options = parser.parse_args()
    for target in options.targets:
        if importlib.import_module(f"onnxport._runtimes.{target}").adapter() is None:
            parser.error(f"{target} is not installed")
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload(list(IMPORTS))

    columns = [f"{tool}, {target}" for tool in options.exporters for target in options.targets]
    print_row("model", columns)
    print_row("-" * 24, ["-" * 17 + ":"] * len(columns))
    right: collections.Counter[str] = collections.Counter()
    for name in options.models:
        row = []
        for tool in options.exporters:
            with multiprocessing.Pool(1) as pool:
                work = (IMPORTS, EXPORTERS[tool], name, options.targets, options.fixed)
                row += pool.apply(run_quietly, work)
        print_row(name, row)
        right.update(column for column, cell in zip(columns, row, strict=True) if cell == "ok")
    print_row(f"ok, of {len(options.models)}", [str(right[column]) for column in columns])


if __name__ == "__main__":
    main()
