"""Saved files that are damaged, hold no model, or would run code."""

import json
import os
import pickle
import random
import subprocess
import sys
import zipfile

import pytest
import safetensors.torch
import torch

import onnxport
from onnxport import _cli
from saving import refusal, repacked, save_program
from support import assert_agrees

MODEL = torch.nn.Linear(3, 4)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("saved") / "m.pt2"
    return save_program(file, MODEL, torch.randn(2, 3), dynamic=({0: torch.export.Dim("B")},))


class Marker:
    """Unpickling it makes a folder."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def replacing(entry, old, new):
    def change(name, content):
        if not name.endswith(entry):
            return content
        assert old is None or old in content
        return new if old is None else content.replace(old, new)

    return change


CONFIG, PROGRAM = "weights_config.json", "model.json"


@pytest.mark.parametrize(
    ("entry", "old", "new", "code"),
    [
        ("archive_version", None, b"7", "unknown-version"),
        ("byteorder", None, b"big", "unknown-version"),
        (PROGRAM, b'"major": 8', b'"major": 9', "unknown-version"),
        (PROGRAM, b'"name": "bias"', b'"name": "new"', "unknown-version"),
        (PROGRAM, None, None, "no-model"),
        (PROGRAM, None, b"{", "bad-archive"),
        pytest.param(PROGRAM, None, b"[" * 100_000 + b"]" * 100_000, "bad-archive", id="deep"),
        (PROGRAM, b"aten.linear.default", b"aten.from_file.default", "unsupported-operator"),
        (PROGRAM, b'"guards_code": [', b'"guards_code": ["exit(x.size())"', "unsupported-program"),
        ("weight_0", None, None, "bad-archive"),
        ("weight_0", None, b"short", "bad-archive"),
        (CONFIG, b'{"as_int": 4}', b'{"as_int": 4611686018427387904}', "bad-archive"),
        (CONFIG, b'{"as_int": 0}', b'{"as_int": -1}', "bad-archive"),
        (CONFIG, b'"use_pickle": false', b'"use_pickle": true', "pickled"),
    ],
)
def test_a_changed_archive_gets_its_error(entry, old, new, code, saved, tmp_path, path):
    file = repacked(saved, tmp_path / "bad.pt2", replacing(entry, old, new))
    assert refusal(file, path).code == code


def test_a_cut_or_flipped_archive_is_refused(saved, tmp_path, path):
    whole, file = saved.read_bytes(), tmp_path / "bad.pt2"
    weight = whole.index(MODEL.weight.detach().numpy().tobytes())
    for content in (whole[:9], whole[:-30], whole[:weight] + b"flip" + whole[weight + 4 :]):
        file.write_bytes(content)
        assert refusal(file, path).code == "bad-archive"


def test_an_entry_that_claims_to_be_huge_is_not_read(saved, tmp_path, path):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "m.pt2", "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
            if name.endswith("weight_0"):
                new.getinfo(name).file_size = 1 << 40
    assert refusal(tmp_path / "m.pt2", path).code == "too-large"


def test_random_changes_to_the_program_never_crash(saved, tmp_path, path):
    choices, codes = random.Random(0), set()

    def change(name, content):
        if not name.endswith((PROGRAM, CONFIG)) or choices.random() < 0.3:
            return content
        node = tree = json.loads(content)
        while True:
            key = choices.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or not node[key] or choices.random() < 0.1:
                node[key] = choices.choice([None, -1, 0, 2**62, "x", [], {}, {"as_none": True}])
                return json.dumps(tree)
            node = node[key]

    for _ in range(300):
        try:
            onnxport.convert(repacked(saved, tmp_path / "m.pt2", change), path, verify=False)
        except onnxport.Error as error:
            codes.add(error.diagnostics[0].code)
    assert "bad-archive" in codes and "internal" not in codes


def test_a_compressed_archive_converts(saved, tmp_path, path):
    onnxport.convert(
        repacked(saved, tmp_path / "m.pt2", lambda _, x: x, zipfile.ZIP_DEFLATED), path
    )
    assert_agrees(path, MODEL, torch.randn(5, 3))


def test_the_source_is_not_replaced(saved):
    with pytest.raises(onnxport.Error, match="would replace"):
        onnxport.convert(saved, saved)


def test_without_pytorch_the_report_says_unverified(saved, path):
    script = "import sys; sys.modules['torch'] = None; import onnxport\n"
    script += "print(onnxport.convert(*sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", script, saved, path], capture_output=True)
    assert b"no: the file was not run" in done.stdout and b"without PyTorch" in done.stdout
    assert_agrees(path, MODEL, torch.randn(5, 3))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("w.pt", torch.save),
        (
            "w.pth",
            lambda weights, file: torch.save(weights, file, _use_new_zipfile_serialization=False),
        ),
        ("w.safetensors", safetensors.torch.save_file),
    ],
)
def test_weights_alone_are_no_model(name, save, tmp_path, path):
    save(MODEL.state_dict(), tmp_path / name)
    diagnostic = refusal(tmp_path / name, path)
    assert diagnostic.code == "no-model" and f"--weights {tmp_path / name}" in diagnostic.help


def test_no_pickled_code_runs(saved, tmp_path, path):
    marker, file = tmp_path / "marker", tmp_path / "w.pt"
    torch.save({"weight": Marker(marker)}, file)
    assert refusal(file, path).code == "no-model"
    status, _, err = _cli.run(["export", "torch.nn:Identity", str(path), "--weights", str(file)])
    assert status == 2 and "runs no pickled code" in err
    for payload in (file.read_bytes(), pickle.dumps(Marker(marker))):
        change = replacing("sample_inputs/model.pt", None, payload)
        assert onnxport.convert(repacked(saved, tmp_path / "m.pt2", change), path).verification
    assert not marker.exists()
    torch.load(file, weights_only=False)
    assert marker.exists()
