"""Published architectures with random weights, each with an example and its dynamic sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import transformers as hf
from torch import Tensor, nn
from torchvision import models


@dataclass
class Subject:
    model: nn.Module
    example: tuple[Tensor, ...]
    shapes: dict[str, str]  # one for each tensor of the example, in its order
    ranges: dict[str, tuple[int, int]]


class MainOutput(nn.Module):
    """A transformers model as a function of tensors, which is what every exporter accepts."""

    def __init__(self, model: nn.Module, second_name: str = "", **options: Any) -> None:
        super().__init__()
        self.model, self.second_name, self.options = model, second_name, options

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        second = {} if y is None else {self.second_name: y}
        return self.model(x, **second, **self.options)[0]


def on_images(model: nn.Module, low: int = 32) -> Subject:
    ranges = {"B": (1, 8), "H": (low, 1024), "W": (low, 1024)}
    return Subject(model, (torch.randn(2, 3, 224, 224),), {"x": "B,3,H,W"}, ranges)


def on_patches(model: nn.Module, patch: int, rows: int, columns: int) -> Subject:
    counts = (-(-32 // patch), 1024 // patch)
    example = torch.randn(2, 3, patch * rows, patch * columns)
    ranges = {"B": (1, 8), "H": counts, "W": counts}
    return Subject(model, (example,), {"x": f"B,3,{patch}*H,{patch}*W"}, ranges)


def on_text(model: nn.Module, **options: Any) -> Subject:
    mask = (torch.arange(32) < torch.tensor([[32], [24]])).long()
    return Subject(
        MainOutput(model, "attention_mask", **options),
        (torch.randint(1000, (2, 32)), mask),
        {"x": "B,S", "y": "B,S"},
        {"B": (1, 8), "S": (1, 256)},
    )


def dinov2() -> Subject:
    config = hf.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    return on_patches(MainOutput(hf.Dinov2Model(config)), 14, 16, 20)


def depth_anything() -> Subject:
    config = hf.DepthAnythingConfig(depth_estimation_type="metric")
    return on_patches(MainOutput(hf.DepthAnythingForDepthEstimation(config)), 14, 16, 20)


def raft() -> Subject:
    return Subject(
        models.optical_flow.raft_small(),
        (torch.randn(2, 3, 128, 160), torch.randn(2, 3, 128, 160)),
        {"image1": "B,3,8*H,8*W", "image2": "B,3,8*H,8*W"},
        {"B": (1, 4), "H": (16, 128), "W": (16, 128)},
    )


def llama() -> Subject:
    """The size of SmolLM2-135M."""
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    config = hf.LlamaConfig(hidden_size=576, intermediate_size=1536, num_hidden_layers=30, **heads)
    return on_text(hf.LlamaForCausalLM(config), use_cache=False)


def wav2vec2() -> Subject:
    model = MainOutput(hf.Wav2Vec2Model(hf.Wav2Vec2Config()))
    return Subject(
        model, (torch.randn(2, 16000),), {"x": "B,N"}, {"B": (1, 8), "N": (1000, 160000)}
    )


def whisper() -> Subject:
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig())
    return Subject(
        MainOutput(model, "decoder_input_ids", use_cache=False),
        (torch.randn(2, 80, 3000), torch.randint(1000, (2, 8))),
        {"x": "B,80,3000", "y": "B,S"},
        {"B": (1, 4), "S": (1, 448)},
    )


ARCHITECTURES: dict[str, Callable[[], Subject]] = {
    "resnet50": lambda: on_images(models.resnet50()),
    "efficientnet": lambda: on_images(timm.create_model("tf_efficientnet_b0")),
    "convnext": lambda: on_images(timm.create_model("convnext_tiny")),
    "vit": lambda: on_patches(
        timm.create_model("vit_small_patch16_224", dynamic_img_size=True), 16, 12, 16
    ),
    "swin": lambda: on_images(models.swin_t()),
    "deeplab": lambda: on_images(
        models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    ),
    "segformer": lambda: on_images(
        MainOutput(hf.SegformerForSemanticSegmentation(hf.SegformerConfig())), low=64
    ),
    "dinov2": dinov2,
    "depth_anything": depth_anything,
    "raft": raft,
    "bert": lambda: on_text(hf.BertModel(hf.BertConfig())),
    "gpt2": lambda: on_text(hf.GPT2LMHeadModel(hf.GPT2Config()), use_cache=False),
    "llama": llama,
    "t5_encoder": lambda: on_text(hf.T5EncoderModel(hf.T5Config())),
    "wav2vec2": wav2vec2,
    "whisper": whisper,
}
