"""The caches of `transformers`, which keep in Python numbers what their tensors' sizes tell."""

import sys
from typing import Any

import torch

from onnxport import _native

_MODULE = "transformers.cache_utils"
_UNDERSTOOD = {
    *("DynamicCache", "DynamicLayer", "DynamicSlidingWindowLayer"),
    *("EncoderDecoderCache", "StaticCache", "StaticLayer"),
}


def is_part_of_cache(node: Any) -> bool:
    return any(kind.__module__ == _MODULE for kind in type(node).__mro__)


def is_bookkeeping(node: Any, name: str, attribute: Any) -> bool:
    """Whether this attribute of a cache is neither an input nor worth a line in the report."""
    is_setting = isinstance(attribute, int | str | type | torch.dtype | torch.device)
    is_derived = name in ("is_updated", "_sliding_window_tensor")
    return is_derived or (is_setting and type(node).__name__ in _UNDERSTOOD)


def refresh(cache: Any) -> None:
    """Works the numbers out again, after the tensors were replaced."""
    library = sys.modules[_MODULE]
    if isinstance(cache, library.EncoderDecoderCache):
        cross = cache.cross_attention_cache
        cache.is_updated = {i: bool(cross.get_seq_length(i) > 0) for i in range(len(cross))}
    elif isinstance(cache, library.Cache):
        whole = [layer for layer in cache.layers if type(layer) is library.DynamicLayer]
        for layer in filter(_has_counted, cache.layers):
            if type(layer) is not library.DynamicSlidingWindowLayer:
                message = f"a {type(layer).__name__} counts its tokens in a Python number"
                raise _native.error("state", message, "pass a `DynamicCache`")
            layer.cumulative_length = (whole[0] if whole else layer).keys.shape[-2]
            if not whole and layer.cumulative_length >= layer.sliding_window - 1:
                raise ValueError("a full sliding window does not tell how many tokens it has seen")


def _has_counted(layer: Any) -> bool:
    counts = [n for name, n in vars(layer).items() if name.startswith("cumulative_length")]
    return any(isinstance(n, int) for n in counts) and layer.is_initialized
