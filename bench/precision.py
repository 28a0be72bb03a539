"""Half precision on published weights, beside a blind cast of everything.

    python bench/precision.py flan-t5-small
    python bench/precision.py dinov2-small PHOTO...

The models come from the Hugging Face hub. The first input is the example; the others are unseen.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import onnxport

Inputs = tuple[torch.Tensor, ...]
LARGEST_HALF = 65504
STORY = "The ferry left at dawn, and by noon the 214 passengers could see the island's cliffs. "
PROMPTS = [
    ["Translate to German: The house is small.", "Answer the question: what is two plus two?"],
    ["Who wrote Hamlet?"],
    ["Summarize: " + STORY * 12, "Is this positive? I loved it!", "def f(x): return x ** 2"],
    ["Traduire en anglais : le chat dort sur le canapé.", "1234567890 !!! ??? ... $$$"],
    ["Review: " + "terrible " * 60, "什么是机器学习? 🙂", "\n\n<extra_id_0> and <extra_id_1>."],
]


class Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, so_far: torch.Tensor) -> Any:
        return self.model(ids, mask, decoder_input_ids=so_far, use_cache=False).logits


class Features(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.model(pixels).last_hidden_state


def flan_t5(_: list[str]) -> tuple[torch.nn.Module, list[Inputs], dict[str, Any]]:
    name = "google/flan-t5-small"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs: list[Inputs] = []
    for prompts in PROMPTS:
        batch = tokenizer(prompts, padding=True, return_tensors="pt")
        so_far = model.generate(**batch, max_new_tokens=12)
        inputs.append((batch.input_ids, batch.attention_mask, so_far))
    shapes = {"ids": "B,S", "mask": "B,S", "so_far": "B,T"}
    ranges = {"B": (1, 8), "S": (1, 512), "T": (1, 512)}
    return Logits(model), inputs, {"shapes": shapes, "ranges": ranges}


def dinov2(photos: list[str]) -> tuple[torch.nn.Module, list[Inputs], dict[str, Any]]:
    def pixels(photo: str, size: tuple[int, int]) -> torch.Tensor:
        values = np.asarray(Image.open(photo).convert("RGB").resize(size), np.float32) / 255
        normal = (values - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        return torch.from_numpy(normal).float().permute(2, 0, 1)[None].contiguous()

    inputs: list[Inputs] = [(pixels(photos[0], (168, 140)),)]
    inputs += [(pixels(photo, (308, 224)),) for photo in photos[1:]]
    inputs += [(torch.full((1, 3, 112, 112), 2.2),), (torch.randn(1, 3, 224, 224),)]
    options = {"shapes": {"pixels": "B,3,14*H,14*W"}, "ranges": {"H": (2, 74), "W": (2, 74)}}
    return (
        Features(transformers.AutoModel.from_pretrained("facebook/dinov2-small")),
        inputs,
        options,
    )


def round_results(graph: onnx.GraphProto, dtype: int) -> None:
    """Holds everything in float32, and rounds each value of `dtype` to float16."""
    values = [*graph.value_info, *graph.output]
    rounded = {value.name for value in values if value.type.tensor_type.elem_type == dtype}
    for value in values:
        if value.name in rounded:
            value.type.tensor_type.elem_type = TensorProto.FLOAT

    def round_tensor(tensor: onnx.TensorProto) -> None:
        if tensor.data_type == dtype:  # converters clamp constants, so that masks stay finite
            half = numpy_helper.to_array(tensor).clip(-LARGEST_HALF, LARGEST_HALF).astype("f2")
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(half, "f4"), tensor.name))

    def nodes() -> Iterator[onnx.NodeProto]:
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.name == "to" and attribute.i == dtype:
                    attribute.i = TensorProto.FLOAT
                round_tensor(attribute.t)
                if attribute.HasField("g"):
                    round_results(attribute.g, dtype)
            names = list(node.output)
            node.output[:] = [name + "/full" if name in rounded else name for name in names]
            yield node
            for name in rounded.intersection(names):
                yield helper.make_node(
                    "Cast", [name + "/full"], [name + "/half"], to=TensorProto.FLOAT16
                )
                yield helper.make_node("Identity", [name + "/half"], [name + "/held"])
                yield helper.make_node("Cast", [name + "/held"], [name], to=TensorProto.FLOAT)

    for tensor in graph.initializer:
        round_tensor(tensor)
    every = list(nodes())
    del graph.node[:]
    graph.node.extend(every)


def measure(label: str, path: Path, dtype: int, cases: list[tuple[Inputs, Any]]) -> None:
    model = onnx.load(path)
    round_results(model.graph, dtype)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for inputs, expected in cases:
        feed = {p.name: x.numpy() for p, x in zip(session.get_inputs(), inputs, strict=True)}
        got = session.run(None, feed)[0]
        error = np.abs(got - expected).max() / np.abs(expected).max()
        same = (got.argmax(-1) == expected.argmax(-1)).mean()
        print(
            f"{label:9} {tuple(inputs[0].shape)!s:18} finite {np.isfinite(got).mean():4.0%}  "
            f"error {error:.1e}  same argmax {same:.1%}"
        )


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, inputs, options = {"flan-t5-small": flan_t5, "dinov2-small": dinov2}[sys.argv[1]](
        sys.argv[2:]
    )
    cases = [(each, model.eval()(*each).numpy()) for each in inputs]
    with tempfile.TemporaryDirectory() as folder:
        full = onnxport.export(model, inputs[0], Path(folder, "full.onnx"), verify=False, **options)
        start = time.process_time()
        half = onnxport.export(
            model, inputs[0], Path(folder, "half.onnx"), precision="fp16", **options
        )
        print(half)
        print(
            f"{full.bytes / 1e6:.1f} MB in float32; {time.process_time() - start:.0f} s of CPU time"
        )
        measure("onnxport", half.path, TensorProto.FLOAT16, cases)
        measure("blind", full.path, TensorProto.FLOAT, cases)


if __name__ == "__main__":
    main()
