"""The two hooks through which PyTorch shows us what the model does."""

from types import FunctionType, NoneType, NotImplementedType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, redispatch_function
from torch.utils._python_dispatch import TorchDispatchMode

from onnxport import _native
from onnxport._capture import autocast, gathering
from onnxport._capture.context import Stretch
from onnxport._capture.numbers import is_size
from onnxport._capture.sequences import OpenTuple
from onnxport._capture.whole import ALWAYS_WHOLE, LISTING, WHOLE, refuse_raw_access

# Results that tell nothing about the sizes or the values of a tensor, or are recorded.
_HARMLESS = (
    *(torch.Tensor, tuple, list, bool, str, NoneType, NotImplementedType),
    *(torch.dtype, torch.device, torch.layout),
)
_FIXED_NUMBERS = {
    torch.Tensor.dim,
    torch.Tensor.ndimension,
    torch.Tensor.element_size,
    torch.Tensor.get_device,
    torch.Tensor.ndim.__get__,  # type: ignore[attr-defined]
    torch.Tensor.itemsize.__get__,  # type: ignore[attr-defined]
}


class FunctionMode(TorchFunctionMode):
    """Sees calls before PyTorch's C++ reads their sizes."""

    def __init__(self, session: _native.Session) -> None:
        super().__init__()
        self._session = session
        self._inside: object = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        session, kwargs = self._session, kwargs or {}
        if session.busy or func in _FIXED_NUMBERS:
            return func(*args, **kwargs)
        if not torch.is_inference_mode_enabled():
            message = "the model turns inference mode off, which hides its sizes"
            session.refuse("hidden-code", message, "leave out `torch.inference_mode(False)`")
        if gathering.is_given_open_list(func, types, args, kwargs):
            with self:
                return gathering.call(func, args, kwargs)
        if func in LISTING and args and session.is_traced(args):
            with self:
                items = LISTING[func](*args, **kwargs)
            if not isinstance(items, Stretch | NoneType):
                return items
            if items is not None and is_size(items.count):
                return OpenTuple([items])
        if func in ALWAYS_WHOLE:
            return ALWAYS_WHOLE[func](session, *args, **kwargs)
        if func in WHOLE and session.is_traced((args, kwargs)):
            return WHOLE[func](session, *args, **kwargs)
        # A method that calls the C function of the same name comes by twice.
        if type(func) is FunctionType and func is not self._inside:
            outer, self._inside = self._inside, func
            try:
                with self:
                    return redispatch_function(func, types, args, kwargs)  # type: ignore[no-untyped-call]
            finally:
                self._inside = outer
        result = session.call_native(func, args, kwargs)
        if not isinstance(result, _HARMLESS) and session.is_traced(args):
            refuse_raw_access(session)
        return result


class DispatchMode(TorchDispatchMode):
    """Sees operators. In inference mode, composite ones such as `linear` arrive whole."""

    def __init__(self, session: _native.Session) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._session = session

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the wrapper for that would import all of torch._dynamo

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for kind in types:
            if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                message = f"tensors of the class {kind.__name__} compute in their own way"
                self._session.refuse("unsupported-tensor", message, "convert them to plain tensors")
        if (
            autocast.is_composite(func)
            and not self._session.busy
            and (on := autocast.active_types())
        ):
            self._session.hooks.autocast_types.update(on.values())
            return autocast.dispatch(self._session, on, func, args, kwargs or {})
        return self._session.dispatch(func, args, kwargs or {})
