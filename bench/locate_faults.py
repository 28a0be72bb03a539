"""Plants faults in exported files, and counts how often `verify` names the very node.

Each fault goes into a random node of a file from one of three exporters. The file is then held
against its own original, against a copy with other names, against another exporter's file, or
against the PyTorch model. A fault that verification does not notice is drawn again.
"""

import argparse
import collections
import itertools
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import numpy_helper

import onnxport

TOOLS = ("onnxport", "dynamo=True", "dynamo=False")
REFERENCES = ("original", "renamed", "other exporter", "model")
MOST_DRAWS = 8
OTHER_OPERATOR = {
    "Relu": "Softplus",
    "Sigmoid": "HardSigmoid",
    "Tanh": "Softsign",
    "Gelu": "Relu",
    "Add": "Sub",
    "Mul": "Add",
    "GlobalAveragePool": "GlobalMaxPool",
    "ReduceMean": "ReduceMax",
}
OTHER_ATTRIBUTE: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("LayerNormalization", "epsilon"): lambda _: 0.05,
    ("InstanceNormalization", "epsilon"): lambda _: 0.05,
    ("Softmax", "axis"): lambda _: -2,
    ("HardSigmoid", "alpha"): lambda _: 0.2,
    ("Resize", "coordinate_transformation_mode"): lambda _: "asymmetric",
    ("Conv", "pads"): lambda pads: [pads[0] + pads[2], pads[1], 0, pads[3]],
}


@dataclass
class Exports:
    """One model, its file from each exporter, and inputs of two sizes."""

    name: str
    model: torch.nn.Module
    files: dict[str, Path]
    inputs: list[list[np.ndarray]]


class Victim:
    """A file to damage. Each fault returns the node that it went into, if there is one."""

    def __init__(self, path: Path, inputs: list[np.ndarray], dice: random.Random) -> None:
        self.model, self._dice = onnx.load(path), dice
        graph = self.model.graph
        self._weights = {weight.name: weight for weight in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._feed = {port.name: array for port, array in zip(graph.input, inputs, strict=True)}
        self._data = set(self._feed)  # the values that depend on more than the sizes
        for node in graph.node:
            if node.op_type != "Shape" and self._data.intersection(node.input):
                self._data.update(node.output)

    def _pick(self, fits: Callable[[onnx.NodeProto], Any]) -> onnx.NodeProto | None:
        nodes = [n for n in self.model.graph.node if n.output[0] in self._data and fits(n)]
        return self._dice.choice(nodes) if nodes else None

    def _replace_input(self, node: onnx.NodeProto, position: int, array: np.ndarray) -> None:
        self.model.graph.initializer.append(numpy_helper.from_array(array, "planted"))
        node.input[position] = "planted"

    def _change_weight(self, change: Callable[[np.ndarray], np.ndarray]) -> onnx.NodeProto | None:
        def positions(node: onnx.NodeProto) -> list[int]:
            found = enumerate(map(self._weights.get, node.input))
            return [i for i, w in found if w and w.data_type == 1 and np.prod(w.dims) >= 16]

        if node := self._pick(positions):
            position = self._dice.choice(positions(node))
            weight = numpy_helper.to_array(self._weights[node.input[position]])
            self._replace_input(node, position, change(weight).astype(weight.dtype))
        return node

    def scaled_weight(self) -> onnx.NodeProto | None:
        return self._change_weight(lambda weight: weight * 1.02)

    def one_channel(self) -> onnx.NodeProto | None:
        return self._change_weight(lambda weight: np.concatenate([weight[:1] + 0.1, weight[1:]]))

    def shuffled_weight(self) -> onnx.NodeProto | None:
        return self._change_weight(lambda weight: weight[::-1])

    def attribute(self) -> onnx.NodeProto | None:
        def changes(node: onnx.NodeProto) -> Iterator[tuple[onnx.AttributeProto, Any]]:
            for old in node.attribute:
                change = OTHER_ATTRIBUTE.get((node.op_type, old.name))
                value = onnx.helper.get_attribute_value(old)
                if change and change(value) != value:
                    yield old, change(value)

        if node := self._pick(lambda node: list(changes(node))):
            old, value = next(changes(node))
            old.CopyFrom(onnx.helper.make_attribute(old.name, value))
        return node

    def operator(self) -> onnx.NodeProto | None:
        if node := self._pick(lambda node: node.op_type in OTHER_OPERATOR):
            if node.op_type == "Gelu":
                del node.attribute[:]
            node.op_type = OTHER_OPERATOR[node.op_type]
        return node

    def inputs(self) -> onnx.NodeProto | None:
        """Swaps two operands or, where that would change nothing, reads one twice."""

        def fits(node: onnx.NodeProto) -> bool:
            is_binary = len(node.input) == 2 and self._data.issuperset(node.input)
            return is_binary and node.op_type in ("Add", "Sub", "Div", "Concat")

        if node := self._pick(fits):
            first, second = node.input
            node.input[:] = [second, second if node.op_type == "Add" else first]
        return node

    def frozen_size(self) -> onnx.NodeProto | None:
        def computes_its_size(node: onnx.NodeProto) -> bool:
            source = self._producers.get(node.input[-1])
            takes_size = node.op_type in ("Reshape", "Resize", "Expand")
            return takes_size and source is not None and source.op_type != "Constant"

        if node := self._pick(computes_its_size):
            self.model.graph.output.add(name=node.input[-1])
            session = onnxruntime.InferenceSession(self.model.SerializeToString())
            self.model.graph.output.pop()
            (size,) = session.run([node.input[-1]], self._feed)
            self._replace_input(node, len(node.input) - 1, size)
        return node


FAULTS = (
    Victim.scaled_weight,
    Victim.attribute,
    Victim.operator,
    Victim.one_channel,
    Victim.frozen_size,
    Victim.inputs,
    Victim.shuffled_weight,
)


def save_renamed(source: Path, ports_like: onnx.GraphProto, path: Path) -> Path:
    """A copy with the ports of another graph, in which no inner name says anything."""
    model = onnx.load(source)
    graph = model.graph
    ports = zip([*graph.input, *graph.output], [*ports_like.input, *ports_like.output], strict=True)
    names = {"": ""} | {ours.name: theirs.name for ours, theirs in ports}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"v{len(names)}")

    def rename(graph: onnx.GraphProto) -> None:
        del graph.value_info[:]
        for value in [*graph.input, *graph.output, *graph.initializer]:
            value.name = renamed(value.name)
        for node in graph.node:
            node.name = ""
            node.input[:], node.output[:] = (
                map(renamed, node.input[:]),
                map(renamed, node.output[:]),
            )
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)

    rename(graph)
    onnx.save(model, path)
    return path


def try_fault(
    exports: Exports, tool: str, against: str, fault: Any, dice: random.Random, folder: Path
) -> tuple[onnx.NodeProto, onnxport.Diagnostic] | None:
    """The damaged node and the error, unless the fault has no place or no effect."""
    victim = Victim(exports.files[tool], exports.inputs[0], dice)
    if (node := fault(victim)) is None:
        return None
    graph = victim.model.graph
    onnx.save(victim.model, folder / "damaged.onnx")
    reference: Any = exports.model if against == "model" else exports.files[tool]
    if against in ("renamed", "other exporter"):
        others = [other for other in exports.files if (other == tool) == (against == "renamed")]
        reference = save_renamed(exports.files[dice.choice(others)], graph, folder / "other.onnx")
    names = [port.name for port in graph.input]
    examples = [dict(zip(names, arrays, strict=True)) for arrays in exports.inputs]
    try:
        onnxport.verify(reference, folder / "damaged.onnx", examples=examples)
    except onnxport.Error as error:
        return node, error.diagnostics[0]
    return None


def run(subjects: list[Exports], count: int, seed: int, verbose: bool = False) -> None:
    dice = random.Random(seed)
    found: collections.Counter[str] = collections.Counter()
    tried: collections.Counter[str] = collections.Counter()
    print("| Model | File | Against | Fault | In | Named | Module | Seconds |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for against, fault in itertools.islice(
            zip(itertools.cycle(REFERENCES), itertools.cycle(FAULTS)), count
        ):
            for _ in range(MOST_DRAWS):
                exports = dice.choice(subjects)
                tool, start = dice.choice(list(exports.files)), time.process_time()
                if outcome := try_fault(exports, tool, against, fault, dice, Path(folder)):
                    break
            else:
                continue
            node, error = outcome
            named = re.match(r"the first node that [a-z ]+ is \w+ node `(.*)`", error.notes[0])
            is_found = named is not None and named[1] == node.name
            tried[against] += 1
            found[against] += is_found
            cells = [exports.name, tool, against, fault.__name__.replace("_", " "), node.op_type]
            cells += ["yes" if is_found else "no", error.location.module]
            print("|", " | ".join(cells), f"| {time.process_time() - start:.1f} |", flush=True)
            if verbose or not is_found:
                print(f"\nThe fault is in `{node.name}`.\n```\n{error}\n```\n")
    parts = ", ".join(f"{found[kind]} of {tried[kind]} against {kind}" for kind in tried)
    print(f"\nLocated {found.total()} of {tried.total()}: {parts}.")


def exported(name: str, folder: Path) -> Exports:
    from export_time import EXPORTERS, build

    subject = build(name)
    norms = [m for m in subject.model.modules() if isinstance(m, torch.nn.BatchNorm2d)]
    with torch.no_grad():  # with the default statistics, the signal dies out and hides every fault
        for norm in norms:
            norm.train().momentum = 1.0
        subject.model(*subject.example)
        for norm in norms:
            norm.eval().running_var.add_(0.05 * norm.running_var.mean())
    files = {tool: folder / f"{name}.{number}.onnx" for number, tool in enumerate(TOOLS)}
    for tool, path in files.items():
        EXPORTERS[tool](subject, path)
    crops = [np.s_[:, :, :128, :128], np.s_[:1, :, :128, :160]]
    inputs = [[x.numpy()[crop].copy() for x in subject.example] for crop in crops]
    return Exports(name, subject.model, files, inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["efficientnet", "deeplab", "segformer"])
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print every error")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subjects = [exported(name, Path(folder)) for name in options.models]
        run(subjects, options.count, options.seed, options.verbose)


if __name__ == "__main__":
    main()
