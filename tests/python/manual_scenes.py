"""What the manual's examples take for granted, beside the files of scenes.py."""

import contextlib
import runpy
import shutil
from pathlib import Path

import onnxruntime
import torch
import torchvision
import transformers
from torch import nn

import onnxport
from files import floats, parsed, saved
from saving import save_program, save_script

IMAGES = "g (float[N,3,H,W] x) => (float[N,4,H,W] y) { c = Conv(x, w) y = Relu(c) }"
DETECTOR = """g (float[1,3,640,640] image) => (float[1,4,1,1] scores) {
    features = Conv<strides=[32,32]>(image, w) scores = GlobalMaxPool(features) }"""


class Images(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 4, 1)

    def forward(self, x):
        return torch.conv2d(x, self.weight, self.bias)


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 4)

    def forward(self, ids):
        return self.table(ids)


class Power(nn.Module):
    def forward(self, spectrum):
        return spectrum.abs() ** 2


def anew(name):
    """The scene's files are links that all tests share, so none may be written into."""
    Path(name).unlink(missing_ok=True)
    return Path(name)


def common():
    saved(parsed(IMAGES, w=floats(4, 3, 1, 1)), anew("in.onnx"))
    saved(parsed(DETECTOR, w=floats(4, 3, 1, 1)), anew("detector.onnx"))
    shutil.copy("model.onnx", anew("a.onnx"))
    shutil.copy("simplified.onnx", anew("b.onnx"))
    model = runpy.run_path("net.py")["build"]()
    modules = {"onnxport": onnxport, "onnxruntime": onnxruntime, "torch": torch}
    return modules | {"model": model, "x": torch.randn(2, 8)}


def custom_operators():
    library = torch.library.Library("mylib", "FRAGMENT")
    library.define("fused_gate(Tensor x, Tensor gate, float alpha) -> Tensor")
    library.define("warp(Tensor image, Tensor flow, str mode) -> Tensor")
    yield {}
    library._destroy()


def devices():
    yield {"x": torch.randn(2, 5, 8)}


def numerics():
    yield {"model": Power(), "spectrum": torch.randn(2, 257, 5, dtype=torch.complex64)}


def precision():
    yield {"x2": torch.randn(3, 8), "x3": torch.randn(5, 8)}


def reference():
    torch.save(torchvision.models.resnet18().state_dict(), anew("trained.pt"))
    yield {"model": Images(), "args": torch.randn(1, 3, 64, 64)}


def saved_programs():
    sizes = ({0: torch.export.Dim("B"), 2: torch.export.Dim("H"), 3: torch.export.Dim("W")},)
    save_program(anew("model.pt2"), Images(), torch.randn(2, 3, 8, 9), dynamic=sizes)
    save_script(anew("scripted.pt"), Tokens())
    yield {}


def state():
    config = transformers.GPT2Config(n_layer=1, n_inner=8, vocab_size=50)
    model, prompt = transformers.GPT2LMHeadModel(config).eval(), torch.randint(50, (1, 7))
    yield {"model": model, "prompt": prompt, "batches": floats(3, 2, 8)}


PAGES = {
    page.__name__.replace("_", "-"): contextlib.contextmanager(page)
    for page in (custom_operators, devices, numerics, precision, reference, saved_programs, state)
}


@contextlib.contextmanager
def names_for(page):
    """Writes the page's files into the current folder, and gives the variables of its examples."""
    names = common()
    with PAGES.get(page.stem, lambda: contextlib.nullcontext({}))() as own:
        yield names | own
