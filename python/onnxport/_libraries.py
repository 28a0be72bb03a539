"""Models by their names in transformers, timm and torchvision, each with an example call."""

import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import torch

from onnxport import _native
from onnxport._error import reporting

Built = tuple[torch.nn.Module, dict[str, Any]]

_TOKENS = 16
_SAMPLES = 16000
_USE_FACTORY = "build the model in a function of your own, and name that: `file.py:function`"


def build(library: str, name: str, pretrained: bool) -> Built:
    """The model, and its example as keywords."""
    package, builder = LIBRARIES[library]
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # it would ask a web service
    install = f"install it with `pip install {package}`"
    with reporting("bad-factory", f"`{library}:` needs {package}", install, usage=True):
        module = importlib.import_module(package)
    advice = "check the name"
    if pretrained:
        advice += "; without a download, give `--weights FILE` or `--weights none`"
    failing = reporting("bad-factory", f"cannot load `{library}:{name}`", advice, usage=True)
    with failing, torch.random.fork_rng([]):
        torch.manual_seed(0)
        model, example = builder(module, name, pretrained)
    return model.eval(), example


def _from_timm(timm: Any, name: str, pretrained: bool) -> Built:
    model = timm.create_model(name, pretrained=pretrained)
    return model, _by_position(model, torch.rand(1, *model.pretrained_cfg["input_size"]))


def _from_torchvision(torchvision: Any, name: str, pretrained: bool) -> Built:
    builder = torchvision.models.get_model_builder(name)
    weights = torchvision.models.get_model_weights(name).DEFAULT
    options = {"weights": weights if pretrained else None}
    if "weights_backbone" in inspect.signature(builder).parameters:
        options["weights_backbone"] = None
    model, family = builder(**options), builder.__module__.split(".")[2]
    side = getattr(weights.transforms(), "crop_size", [256])[0]
    image = torch.rand(1, 3, side, side)
    arguments: dict[str, list[Any]] = {
        "detection": [[image[0]]],
        "optical_flow": [image, image.flip(-1)],
        "video": [torch.rand(1, 3, 16, side, side)],
    }
    return model, _by_position(model, *arguments.get(family, [image]))


def _by_position(model: torch.nn.Module, *args: Any) -> dict[str, Any]:
    return dict(inspect.signature(model.forward).bind(*args).arguments)


def _from_transformers(transformers: Any, name: str, pretrained: bool) -> Built:
    settings, _ = transformers.PretrainedConfig.get_config_dict(name)
    if not settings:
        raise FileNotFoundError("there is no config.json")
    kind = _class_for(transformers, name, settings)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    # A configuration may name kernels on the Hub for these, which would be fetched and run.
    config._attn_implementation, config._experts_implementation = None, "eager"
    if pretrained:
        model, loaded = kind.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            output_loading_info=True,
            dtype=torch.float32,
        )
        if missing := sorted(loaded["missing_keys"]):
            message = f"`{name}` lacks {len(missing)} of a {kind.__name__}'s weights"
            raise _native.error("bad-weights", message, _USE_FACTORY, missing[:3], usage=True)
    else:
        model = kind._from_config(config, dtype=torch.float32)
    return model, _transformer_example(model)


def _class_for(transformers: Any, name: str, settings: dict[str, Any]) -> Any:
    def refusal(why: str) -> Exception:
        return _native.error("bad-factory", f"`{name}` {why}", _USE_FACTORY, usage=True)

    if "quantization_config" in settings:
        raise refusal("is quantized, and onnxport exports no quantized model")
    if settings.get("model_type") in transformers.CONFIG_MAPPING:
        listed = settings.get("architectures")
        config = transformers.CONFIG_MAPPING[settings["model_type"]]
        kind = (
            getattr(transformers, listed[0], None) if listed else transformers.MODEL_MAPPING[config]
        )
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            return kind
    raise refusal("needs code that transformers lacks, and onnxport runs none from a repository")


def _transformer_example(model: Any) -> dict[str, Any]:
    config, parameters = model.config, inspect.signature(model.forward).parameters
    parts = [config, *(getattr(config, key, None) for key in config.sub_configs)]

    def setting(key: str, otherwise: Any = None) -> Any:
        return next((value for part in parts if (value := getattr(part, key, None))), otherwise)

    def tokens(count: int) -> torch.Tensor:
        ids = torch.randint(min(setting("vocab_size", 2), 1000), (1, count))
        if isinstance(end := setting("eos_token_id"), int) and end < setting("vocab_size", 0):
            ids[ids == end] = (end + 1) % setting("vocab_size")
            ids[0, -1] = end  # some models read their result there
        return ids

    def image() -> torch.Tensor:
        size = setting("image_size", 224)
        frames = [setting("num_frames")] if setting("num_frames") else []
        sides = (size, size) if isinstance(size, int) else size
        return torch.randn(1, *frames, setting("num_channels", 3), *sides)

    makers: dict[str, Callable[[], torch.Tensor]] = {
        "input_ids": lambda: tokens(_TOKENS),
        "input_values": lambda: torch.randn(1, _SAMPLES),
        "pixel_values": image,
    }
    if setting("num_mel_bins") and setting("max_source_positions"):
        shape = 1, setting("num_mel_bins"), 2 * setting("max_source_positions")
        makers["input_features"] = lambda: torch.randn(shape)
    wanted = {model.main_input_name}
    if {"text_config", "vision_config"} <= set(config.sub_configs) and not model.can_generate():
        wanted |= {"input_ids", "pixel_values"}
    if wanted - makers.keys():
        message = f"onnxport cannot make up `{model.main_input_name}` for a {type(model).__name__}"
        raise _native.error("bad-factory", message, _USE_FACTORY, usage=True)
    example: dict[str, Any] = {key: makers[key]() for key in sorted(wanted)}
    if "input_ids" in example:
        example["attention_mask"] = torch.ones_like(example["input_ids"])
        if setting("type_vocab_size", 1) > 1:
            example["token_type_ids"] = (torch.arange(_TOKENS) >= _TOKENS // 2).long()[None]
    if config.is_encoder_decoder and model.can_generate():
        example["decoder_input_ids"] = tokens(_TOKENS // 2 - 1)
    example["use_cache"] = False
    return {key: example[key] for key in parameters if key in example}


LIBRARIES: dict[str, tuple[str, Callable[[Any, str, bool], Built]]] = {
    "hf": ("transformers", _from_transformers),
    "timm": ("timm", _from_timm),
    "torchvision": ("torchvision", _from_torchvision),
}
