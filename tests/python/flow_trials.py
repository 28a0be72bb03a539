"""Compares random programs with their files. `python flow_trials.py 100 400` tries those seeds."""

import collections
import faulthandler
import random
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import flow_programs
import onnxport
from support import Call

SIZES = [(1, 1), (2, 1), (1, 2), (2, 3), (1, 4), (3, 5), (1, 6), (2, 7), (1, 10)]
FAULTS = ("wrong", "loud", "internal")


def numbers(batch, length, seed):
    generator = torch.Generator().manual_seed(seed * 1000 + batch * 100 + length)
    middle = (seed + length) % 3 * 2 - 2
    return torch.randint(middle - 4, middle + 5, (batch, length, 4), generator=generator).float()


def compiled(source, path):
    path.write_text(source)
    names = {}
    exec(compile(source, str(path), "exec"), names)
    return Call(names["program"])


def compare(model, path, seed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:
        return "loud", f"on loading: {error}"
    outcome = "right", ""
    for sizes in SIZES:
        x = numbers(*sizes, seed)
        wanted = model(x.clone())
        try:
            got = session.run(None, {"x": x.numpy()})
        except Exception as error:
            outcome = "loud", f"at {sizes}: {error}"
            continue
        for place, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
            if ours.dtype != theirs.numpy().dtype or not np.array_equal(ours, theirs):
                return "wrong", f"output {place} at {sizes}"
    return outcome


def trial(source, seed, folder):
    """The outcome, which is "right", a fault or the code of a refusal, and its details."""
    model, path = compiled(source, folder / f"program{hash(source)}.py"), folder / "model.onnx"
    example = numbers(*random.Random(seed).choice([(2, 8), (2, 8), (3, 9), (1, 3)]), seed)
    try:
        onnxport.export(model, example, path, shapes={"x": "B,T,4"}, verify=False)
    except onnxport.Error as refusal:
        code = refusal.diagnostics[0].code
        return "internal" if code in ("internal", "untraceable") else code, str(refusal)
    return compare(model, path, seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    outcomes = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, sys.argv[1:])):
            faulthandler.dump_traceback_later(300, exit=True)
            source = flow_programs.draw(seed)
            outcome, details = trial(source, seed, Path(scratch))
            outcomes[outcome] += 1
            if outcome in FAULTS:
                program = source[source.index("def program") :]
                print(f"seed {seed} is {outcome}: {details}\n{program}", flush=True)
    print(dict(outcomes.most_common()))
    sys.exit(any(outcomes[fault] for fault in FAULTS))
