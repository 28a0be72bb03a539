"""What the C++ side of a capture asks of Python."""

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, Self

import torch
from torch.utils._pytree import tree_map

from onnxport import _native
from onnxport._capture import context, numbers
from onnxport._capture.copies import Copies
from onnxport._capture.custom import call_substitute, python_kernel, substituted_operators
from onnxport._capture.frames import (
    asks_for_exact_types,
    compares_identities,
    is_plumbing,
    is_reporting,
    may_catch,
    package_of,
)
from onnxport._capture.modes import DispatchMode, FunctionMode
from onnxport._capture.plan import Plan
from onnxport._capture.shared import shared_objects
from onnxport._capture.writes import functional_twin, write_result
from onnxport._state import State, share_memory
from onnxport._substitutes import SUBSTITUTES

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class Stop(BaseException):
    """Ends an attempt. It is no Exception, so that the model's handlers let it pass."""


class Hooks:
    Stop = Stop
    Stretch = context.Stretch
    SymInt = numbers.SymInt
    SymFloat = numbers.SymFloat

    def __init__(
        self, session: _native.Session, state: State, lacking: list[_native.Diagnostic]
    ) -> None:
        model = state.model
        self.session, self.model, self.state = session, model, state
        self.more_state: set[str] = set()
        self.lacking = lacking
        self.autocast_types: set[torch.dtype] = set()
        self.substituted = substituted_operators()
        self.root = sys._getframe(1)
        self.module_names = {id(module): name for name, module in model.named_modules()}
        named = (*model.named_parameters(), *model.named_buffers())
        self._named = {id(tensor): (name, tensor) for name, tensor in named}
        self.shared = shared_objects(model)
        self.before = _native.Snapshot([model, *self.shared])
        self.plan = Plan(self.is_new)
        self.loops: list[Any] = []  # those that are running, and after a stop those that were
        self.after_attempt = contextlib.ExitStack()
        self.copies = Copies(self._place)

    def __enter__(self) -> Self:
        self.session.attach(self)
        context.of_thread[threading.get_ident()] = self
        # The collector then lists only what is made from here on.
        self._was_frozen = gc.get_freeze_count() > 0
        gc.freeze()
        return self

    def __exit__(self, *_: object) -> None:
        del context.of_thread[threading.get_ident()]
        self.plan.undo()
        if not self._was_frozen:
            gc.unfreeze()

    def end_attempt(self) -> None:
        self.session.end_attempt()
        self.after_attempt.close()
        self.copies = Copies(self._place)
        self.before.restore()

    def is_new(self, thing: object) -> bool:
        return not self.before.reaches(thing) and any(new is thing for new in gc.get_objects())

    def name_of_older(self, tensor: torch.Tensor) -> str | None:
        for name, buffer in self.state.buffers.items():
            if share_memory(tensor, buffer):
                message = f"this reads the memory of `{name}`, which is state, by another name"
                self.session.refuse("state", message, "read it from the buffer on each call")
        if id(tensor) in self._named:
            return self._named[id(tensor)][0]
        return None if self.is_new(tensor) else ""

    def before_write(self, name: str) -> None:
        """The model is about to change an older tensor."""
        self.found_state({name} & {*self.state.names.values()})

    def found_state(self, names: set[str]) -> None:
        if more := names - self.state.buffers.keys():
            self.more_state |= more
            self.session.stop()

    def before_fork(self) -> None:
        if self.plan.prepare_fork(self._frames(), self.loops):
            self.session.stop()

    def before_reuse(self) -> None:
        """A weight has been used many times."""
        if self.plan.prepare_reuse(self._frames()):
            self.session.stop()

    def held_outside(self, frame: FrameType | None) -> list[Any]:
        """What the model and the other running functions hold."""
        others = [f for f in self._frames() if f is not frame and not is_plumbing(f)]
        return [self.model, *self.shared, *(x for f in others for x in f.f_locals.values())]

    def before_escape(self) -> None:
        if self.plan.prepare_escape(self._frames()):
            self.session.stop()

    def is_reporting(self) -> bool:
        return is_reporting(self._frames())

    def callers(self) -> list[str]:
        """A note on the user's own line, for a refusal inside an installed package."""
        frames = [frame for frame in self._frames() if not is_plumbing(frame)]
        own = [f for f in frames if "-packages" not in f.f_code.co_filename]
        if not own or own[0] is next((f for f in frames if package_of(f) != "torch"), None):
            return []
        return [f"reached from {own[0].f_code.co_filename}:{own[0].f_lineno}"]

    def may_catch(self) -> bool:
        return any(map(may_catch, self._frames()))

    @staticmethod
    def outside_inference(function: Any, args: Any, kwargs: Any) -> Any:
        with torch.inference_mode(False), torch.no_grad():
            return function(*args, **kwargs)

    def meet(self, code: CodeType) -> None:
        """Called once for each function of the user's that touches a tensor or a size."""
        if asks_for_exact_types(code) or compares_identities(code):
            frames = self._frames()
            place = next(i for i, frame in enumerate(frames) if frame.f_code is code)
            if self.plan.prepare_rewrite(frames[place:]):
                self.session.stop()

    def decompose(self, op: Any, args: list[Any], kwargs: dict[str, Any], is_fixed: bool) -> Any:
        """Runs a definition of `op` in terms of other operators, if there is one."""
        args, kwargs = tree_map(numbers.adopted, (args, kwargs))
        session = self.session
        if op in self.substituted:
            self.substituted.remove(op)  # the substitute may call it
            try:
                with FunctionMode(session), DispatchMode(session):
                    return call_substitute(session, SUBSTITUTES[id(op)], op, args, kwargs)
            finally:
                self.substituted.add(op)
        if keys := python_kernel(op, args):
            with FunctionMode(session), DispatchMode(session):
                return session.call_native(op.redispatch, (keys, *args), kwargs)
        if functional_twin(op):
            with FunctionMode(session), DispatchMode(session):
                return write_result(session, op, args, kwargs)
        known = len(self.lacking)
        result = self._decompose_as_pytorch(op, args, kwargs, is_fixed)
        if len(self.lacking) == known:
            return result
        del self.lacking[known:]  # to name the user's operator, not a part of it
        return NotImplemented

    @staticmethod
    def is_composite(op: Any) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE)

    def _decompose_as_pytorch(self, op: Any, args: Any, kwargs: Any, is_fixed: bool) -> Any:
        if is_fixed and self.is_composite(op):
            with DispatchMode(self.session):
                return self.session.call_native(op._op_dk, (_COMPOSITE, *args), kwargs)
        from torch._decomp import decomposition_table

        if op not in decomposition_table:
            return NotImplemented
        with FunctionMode(self.session), DispatchMode(self.session):
            return decomposition_table[op](*args, **kwargs)

    def _place(self) -> tuple[str, int]:
        own = (f for f in self._frames() if not is_plumbing(f))
        return next(((f.f_code.co_filename, f.f_lineno) for f in own), ("", 0))

    def _frames(self) -> list[FrameType]:
        """The model's stack, innermost first."""

        def walk(frame: FrameType | None) -> Iterator[FrameType]:
            while frame is not None and frame is not self.root:
                yield frame
                frame = frame.f_back

        return list(walk(sys._getframe(1)))
