"""The few of PyTorch's names that mean something else while a model is recorded."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import torch

from onnxport._capture import higher_order
from onnxport._capture.creation import is_symbolic_array
from onnxport._capture.vmap import sample_by_sample
from onnxport._native import Session


def _encode(
    forward: Any,
    encoder: torch.nn.TransformerEncoder,
    src: torch.Tensor,
    mask: Any = None,
    src_key_padding_mask: Any = None,
    is_causal: Any = None,
) -> Any:
    """With no hooks on, this encoder skips trailing padding and gives zeros there."""
    encoded = forward(encoder, src, mask, src_key_padding_mask, is_causal)
    is_fast = torch.backends.mha.get_fastpath_enabled() and not torch.is_autocast_enabled()
    can_skip = is_fast and getattr(encoder, "use_nested_tensor", False) and src.dim() == 3
    if not can_skip or mask is not None or src_key_padding_mask is None:
        return encoded
    skipped = src_key_padding_mask != 0
    if encoder.mask_check:
        skipped = skipped & (skipped[:, 1:] | ~skipped[:, :-1]).all()
    blank = encoded.new_zeros(encoded.shape[-1])
    return torch.where(skipped[..., None], encoder.norm(blank) if encoder.norm else blank, encoded)


def _while_operator(_call: Any, _op: Any, test: Any, body: Any, carried: Any, fixed: Any) -> Any:
    return higher_order.while_loop(
        lambda *c: test(*c, *fixed), lambda *c: body(*c, *fixed), carried
    )


def _forwarding_to(target: Callable[..., Any]) -> CodeType:
    """Code that needs no globals and no closure, so that any plain function can take it."""
    code = (lambda *args, **kwargs: "target".__call__(*args, **kwargs)).__code__  # type: ignore[operator]
    return code.replace(co_consts=tuple(target if c == "target" else c for c in code.co_consts))


@contextlib.contextmanager
def swapped_names(session: Session) -> Iterator[None]:
    thread = threading.get_ident()

    def guarded(original: Any, instead: Callable[..., Any]) -> Callable[..., Any]:
        """`instead` gets the original first. Other threads notice nothing."""

        def call(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != thread or not session.is_recording:
                return original(*args, **kwargs)
            return instead(original, *args, **kwargs)

        return call

    def swap(owner: Any, name: str, instead: Callable[..., Any]) -> None:
        stored, call = vars(owner)[name], guarded(getattr(owner, name), instead)
        undo.callback(setattr, owner, name, stored)
        setattr(owner, name, staticmethod(call) if isinstance(stored, staticmethod) else call)

    def swap_code(function: Any, instead: Callable[..., Any]) -> None:
        """For a function that models also import by its name."""
        original = FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__
        )
        call = guarded(original, lambda _, *args, **kwargs: instead(*args, **kwargs))
        undo.callback(setattr, function, "__code__", function.__code__)
        function.__code__ = _forwarding_to(call)

    def assign_by_copy(name: str) -> None:
        """PyTorch's own setter goes around the function hook."""
        original = getattr(torch.Tensor, name)

        def assign(tensor: torch.Tensor, value: Any) -> None:
            original.__get__(tensor)[...] = value

        undo.callback(delattr, torch.Tensor, name)
        setattr(torch.Tensor, name, property(original.__get__, assign))

    def from_numpy(original: Any, array: Any) -> Any:
        return array.tensor if is_symbolic_array(array) else original(array)

    def parameter(original: Any, kind: type, data: Any = None, *args: Any, **kwargs: Any) -> Any:
        made = original(kind, data, *args, **kwargs)
        if data is not None:
            session.same_as(made, data)
        return made

    def scripted(original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        source = getattr(function, "_torchdynamo_inline", None)
        return source(*args, **kwargs) if source else original(function, *args, **kwargs)

    def check_values(original: Any, kind: type, condition: Any, message: Any = None) -> None:
        if not session.is_traced(condition):
            original(kind, condition, message)

    def all_true(original: Any, valid: torch.Tensor) -> Any:
        return torch.tensor(True) if session.is_traced(valid) else original(valid)

    def is_causal_mask(_: Any, _mask: Any, is_causal: Any = None, size: Any = None) -> bool:
        return is_causal is True  # only a hint: without it, the mask itself is applied

    def save(original: Any, file: Any) -> Any:
        if isinstance(file, str | os.PathLike):
            message = "this saves to a file, which the exported model cannot do"
            session.refuse("side-effect", message, "move it out of the exported call")
        return original(file)

    with contextlib.ExitStack() as undo:
        swap(torch.serialization, "_open_zipfile_writer", save)  # it opens the file in C++
        # Libraries then leave out the shortcuts that look at values.
        swap(torch.compiler, "is_compiling", lambda _: True)
        swap(torch.compiler, "is_exporting", lambda _: True)
        swap(torch, "_check_tensor_all_with", check_values)
        swap(torch, "_is_all_true", all_true)
        swap(torch.nn.modules.transformer, "_detect_is_causal_mask", is_causal_mask)
        swap(torch.nn.TransformerEncoder, "forward", _encode)
        swap(torch.nn.RNNBase, "flatten_parameters", lambda *_: None)  # it only moves weights
        swap(torch._functorch.vmap, "_flat_vmap", sample_by_sample)
        swap(torch, "from_numpy", from_numpy)
        swap(torch.nn.Parameter, "__new__", parameter)
        swap(torch.jit.ScriptFunction, "__call__", scripted)
        swap_code(torch.cond, higher_order.cond)
        swap_code(torch.while_loop, higher_order.while_loop)
        # The module of an exported program calls their operators.
        operators = torch.ops.higher_order
        swap(type(operators.cond), "__call__", lambda _, _op, *args: higher_order.cond(*args))
        swap(type(operators.while_loop), "__call__", _while_operator)
        assign_by_copy("real")
        assign_by_copy("imag")
        yield
