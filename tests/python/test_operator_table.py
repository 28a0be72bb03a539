"""The table of lowerings is covered by the tables of tests, and listed in the manual."""

import runpy
from pathlib import Path

import rows
import test_lowerings
import test_network_lowerings
from onnxport import _native

# These have tests of their own.
ELSEWHERE = ("complex", "fft", "stft", "linalg")


def unreached():
    # An in-place operator is lowered as its functional twin.
    reached = rows.reached | {name.replace("_.", ".").removesuffix("_") for name in rows.reached}
    return [
        names[0]
        for family, names in _native.lowerings()
        if not family.startswith(ELSEWHERE) and reached.isdisjoint(names)
    ]


def test_a_row_reaches_every_lowering():
    if unreached():  # in a full run, the tables have run already
        for name in test_lowerings.FORMULAS:
            test_lowerings.test_agrees_at_other_sizes(name)
        for layer in test_network_lowerings.LAYERS:
            test_network_lowerings.test_layer_agrees_at_other_sizes(*layer.values)
    assert not unreached(), " ".join(unreached())


def test_the_manual_lists_the_table():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/operator_page.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/operator_page.py"
