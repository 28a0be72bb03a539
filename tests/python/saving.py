"""Saving models in PyTorch's formats, and tampering with the files."""

import warnings
import zipfile

import pytest
import torch

import onnxport


def save_program(file, model, *args, dynamic=None, kwargs=None, decompose=False):
    program = torch.export.export(model.eval(), args, kwargs, dynamic_shapes=dynamic)
    torch.export.save(program.run_decompositions() if decompose else program, file)
    return file


def save_script(file, model, *traced_on):
    with warnings.catch_warnings(action="ignore"):
        if traced_on:
            torch.jit._trace.trace(model.eval(), traced_on, strict=False).save(file)
        else:
            torch.jit._script.script(model.eval()).save(file)
    return file


def repacked(source, file, change, compression=zipfile.ZIP_STORED):
    """`change` takes the name and the bytes of each entry, and gives new bytes or None."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(file, "w", compression) as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return file


def refusal(source, path, **options):
    with pytest.raises(onnxport.Error) as caught:
        onnxport.convert(source, path, **options)
    assert not path.exists()
    return caught.value.diagnostics[0]
