"""Compares the verdicts of `onnxport.check` and `onnx.checker` on ONNX's node tests.

Each test is checked as it is, and then in seeded damaged copies. Differences are counted by kind.
"""

import argparse
import collections
import multiprocessing
import random
import re
import tempfile
import warnings
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import onnx
from onnx.backend.test.case.node import collect_testcases

import onnxport

TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL)


def damage(model: onnx.ModelProto, generator: random.Random) -> str:
    """Makes one change, and names it. Raises IndexError if the model has nothing to change."""
    pick, graph = generator.choice, model.graph
    node, port = pick(graph.node), pick([*graph.input, *graph.output]).type.tensor_type
    changes = {
        "unknown input": lambda: node.input.__setitem__(0, "ghost"),
        "lost input": node.input.pop,
        "extra input": lambda: node.input.append(node.input[0]),
        "cycle": lambda: node.input.__setitem__(0, node.output[0]),
        "repeated node": lambda: graph.node.append(node),
        "reversed nodes": graph.node.reverse,
        "other operator": lambda: setattr(node, "op_type", pick(["Relu", "MatMul", "Nothing"])),
        "lost attribute": node.attribute.pop,
        "extra attribute": lambda: node.attribute.append(onnx.helper.make_attribute("odd", 1)),
        "attribute value": lambda: setattr(pick([a for a in node.attribute if a.i]), "i", 9),
        "element type": lambda: setattr(port, "elem_type", pick(TYPES)),
        "size": lambda: setattr(pick(port.shape.dim), "dim_value", 13),
        "rank": lambda: port.shape.dim.pop(),
        "opset": lambda: setattr(model.opset_import[0], "version", generator.randint(7, 20)),
    }
    name = pick(list(changes))
    changes[name]()
    return name


def their_complaint(path: Path) -> str:
    try:
        onnx.checker.check_model(path, full_check=True)
    except Exception as error:
        return " ".join(str(error).split())
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=2, help="damaged copies of each test")
    parser.add_argument("--list", action="store_true", help="print every difference")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases()
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    context = multiprocessing.get_context("fork")
    checker = ProcessPoolExecutor(1, context)  # it can crash
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for test in tests:
            for copy in range(options.copies + 1):
                model = onnx.load_from_string(test.model.SerializeToString())
                try:
                    change = damage(model, random.Random(f"{test.name}{copy}")) if copy else ""
                except IndexError:
                    continue
                onnx.save(model, path)
                try:
                    theirs = checker.submit(their_complaint, path).result()
                except BrokenProcessPool:
                    theirs, checker = "crash", ProcessPoolExecutor(1, context)
                ours = onnxport.check(path).problems
                if theirs == "crash":
                    kind = "onnx.checker crashes"
                elif bool(ours) == bool(theirs):
                    kind = "both reject" if ours else "both accept"
                elif ours:
                    kind = f"only onnxport rejects: {ours[0].code}"
                else:
                    inferred = re.search("InferenceError|ShapeInference", theirs)
                    kind = f"only onnx.checker rejects: {'inference' if inferred else 'other'}"
                counts["damaged" if copy else "sound", kind] += 1
                if options.list and not kind.startswith("both"):
                    print(
                        f"{kind} | {test.name} | {change} | {ours[0].message if ours else theirs}"
                    )
    for (group, kind), count in sorted(counts.items()):
        print(f"{group:8}{count:6}  {kind}")


if __name__ == "__main__":
    main()
