"""A PyTorch model and its example, seen as a function of a flat list of tensors."""

import contextlib
import inspect
import random
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import torch

from onnxport import _native
from onnxport._arrays import RawTensor
from onnxport._error import bad_argument, reporting
from onnxport._gpu import running_on
from onnxport._state import State, share_memory
from onnxport._tree import leaves, map_tensors, tensors

Named = list[tuple[str, torch.Tensor]]


class Source:
    def __init__(
        self, model: Any, args: Any, kwargs: Any, examples: Any, state: Iterable[str] = ()
    ) -> None:
        self.model = checked_model(model)
        self._signature = signature_of(self.model)
        self.parameters = list(self._signature.parameters)
        self._args, self._kwargs = _positional(args), {} if kwargs is None else kwargs
        if not isinstance(self._kwargs, Mapping):
            raise bad_argument(f"`kwargs` must be a dict, not {type(kwargs).__name__}")
        if not isinstance(examples, tuple | list):
            raise bad_argument(f"`examples` must be a list, not {type(examples).__name__}")
        self._kwargs = dict(self._kwargs)
        self._arguments = self._by_name(self._args, self._kwargs)
        self._examples = [_inputs(self._arguments), *map(self._other_example, examples)]
        self._set_state(state)
        self.autocast: torch.dtype | None = None  # the coarsest type that it used, once captured
        self._leaves_traces = False
        self._written: list[str] = []
        self._was_training = any(module.training for module in self.model.modules())
        self._left_out: dict[str, None] = {}

    def add_state(self, names: set[str]) -> None:
        """One ordinary run finds most other such buffers, and so saves a capture for each."""
        persistent = self.model.state_dict().keys() - self.state.buffers.keys()
        before = {n: b.clone() for n, b in self.model.named_buffers() if n in persistent}
        with self._running():
            self.call([tensor.clone() for tensor in self.inputs])
            changed = [
                name
                for name, now in self.model.named_buffers()
                if name in before and now.shape == before[name].shape and _differ(now, before[name])
            ]
        self._set_state({*self.state.buffers, *names, *changed})

    def _set_state(self, names: Iterable[str]) -> None:
        self.state = State(self.model, names)
        values = _inputs(dict(self.state.inputs()))
        if taken := dict(values).keys() & dict(self._examples[0]):
            message = f"`{min(taken)}` would name both an argument and a buffer that is state"
            raise _native.error("state", message, "rename one of them")
        self.examples = [example + values for example in self._examples]
        self.inputs = [_real(tensor) for _, tensor in self.examples[0]]
        self._is_complex = [tensor.is_complex() for _, tensor in self.examples[0]]

    @property
    def notes(self) -> list[str]:
        fixed = [f"{name}={reprlib.repr(leaf)}" for name, leaf in _constants(self._arguments)]
        notes = []
        if self._was_training:
            notes.append("the model was in training mode, and was exported in eval mode")
        if fixed:
            notes.append(f"not tensors, so fixed in the file: {_listed(fixed)}")
        if self._left_out:
            notes.append(f"not tensors, so not among the outputs: {_listed([*self._left_out])}")
        if self.autocast:
            precision = str(self.autocast).removeprefix("torch.")
            notes.append(f"the model ran under autocast, so it is only as precise as {precision}")
        if self._written:
            changed = _listed(self._written)
            notes.append(f"the model writes to inputs, and the file does not: {changed}")
        return notes

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        """Eval mode, after which the modes and the random generators are put back."""
        with contextlib.ExitStack() as undo:
            held = (*self.inputs, *self.model.parameters(), *self.model.buffers())
            undo.enter_context(running_on({tensor.device for tensor in held if tensor.is_cuda}))
            if torch.is_autocast_enabled("cpu"):  # PyTorch does this itself only for CUDA
                mha = torch.backends.mha
                undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
                mha.set_fastpath_enabled(False)
            undo.callback(random.setstate, random.getstate())
            undo.callback(np.random.set_state, np.random.get_state())
            if self._was_training:
                for module in self.model.modules():
                    undo.callback(setattr, module, "training", module.training)
                undo.callback(_set_training, self.model, self.model.training)
                _set_training(self.model, False)
            if any(isinstance(module, torch.jit.ScriptModule) for module in self.model.modules()):
                from onnxport._saved.translation import translated_scripts

                undo.enter_context(translated_scripts(self.model))
            yield

    def call(self, inputs: list[torch.Tensor]) -> Named:
        """Runs the model. Capture calls this too, so it must not look at sizes.

        The state may be left off `inputs`, and is then as the last call left it.
        """
        given = zip(inputs, self._is_complex, strict=False)
        remaining = (torch.view_as_complex(x) if is_complex else x for x, is_complex in given)
        args, kwargs = map_tensors((self._args, self._kwargs), lambda _: next(remaining))
        if state := list(remaining):
            self.state.install(state)
        result = self.model(*args, **kwargs)
        numbered = isinstance(result, list | tuple) and not hasattr(result, "_fields")
        found = leaves(result, "output" if numbered else "")
        outputs = [(name or "output", leaf) for name, leaf in found if torch.is_tensor(leaf)]
        outputs = [(name, _real(tensor)) for name, tensor in outputs + self.state.outputs()]
        for name, leaf in found:
            if leaf is not None and not torch.is_tensor(leaf):
                self._left_out[name] = None
        return outputs

    def run(self, inputs: list[RawTensor]) -> list[torch.Tensor]:
        return self._run(self._placed(inputs))

    def run_in_turn(self, inputs: list[RawTensor], calls: int) -> tuple[list[Any], list[str]]:
        """The results of calls with no reset between them, and the attributes that they changed."""
        if not self._leaves_traces:
            return [], []
        arguments = inputs[: len(inputs) - len(self.state.buffers)]
        with self._running() as before:
            results = [
                [_private_copy(tensor) for _, tensor in self.call(self._placed(given))]
                for given in [inputs] + [arguments] * (calls - 1)
            ]
            return results, self.state.others_changed(before)

    def note_writes(self, inputs: list[torch.Tensor], outputs: Named) -> None:
        """`inputs` are what a call left of the example."""
        for (name, before), now in zip(self._examples[0], inputs, strict=False):
            is_returned = any(share_memory(now, output) for _, output in outputs)
            if _differ(_real(before), now) and not is_returned:
                self._written.append(name)

    def run_with_noise(self, inputs: list[RawTensor], seed: int) -> list[torch.Tensor]:
        generator = torch.Generator().manual_seed(seed)

        def shake(tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_floating_point():
                return tensor
            # Kernels round many times in a row, except that they sum half precision in float32.
            size = torch.finfo(tensor.dtype).eps * (4 if tensor.element_size() > 2 else 1)
            noise = torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)
            return tensor * (1 + size * noise.to(tensor.device))

        def shake_output(_module: Any, _args: Any, output: Any) -> Any:
            return map_tensors(output, shake) if isinstance(output, torch.Tensor | tuple) else None

        with contextlib.ExitStack() as hooks:
            for module in self.model.modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_hook(shake_output))
            return self._run(list(map(shake, self._placed(inputs))))

    def _placed(self, inputs: list[RawTensor]) -> list[torch.Tensor]:
        return [to_torch(raw).to(x.device) for raw, x in zip(inputs, self.inputs, strict=False)]

    def _run(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        with self._running():
            return [_private_copy(tensor) for _, tensor in self.call(inputs)]

    @contextlib.contextmanager
    def _running(self) -> Iterator[_native.Snapshot]:
        failing = reporting("model-raised", "the model raised")
        with unchanged(self.model) as before, torch.no_grad(), failing:
            yield before
            self._leaves_traces |= bool(before.changes())

    def _by_name(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments in the order of the call."""
        try:
            self._signature.bind_partial(*args, **kwargs)  # names an unknown keyword first
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            usage = f"the parameters of `forward` are {', '.join(self.parameters)}"
            raise bad_argument(f"the example does not fit `forward`: {error}", usage) from None
        return {**self._signature.bind_partial(*args).arguments, **kwargs}

    def _other_example(self, example: Any) -> Named:
        """What `example` leaves out is as in the first one."""
        with reporting("bad-example", "an example does not fit `forward`", usage=True):
            if not isinstance(example, Mapping):
                example = self._signature.bind_partial(*_positional(example)).arguments
        arguments = {**self._arguments, **example}
        if repr(_constants(arguments)) != repr(_constants(self._arguments)):
            message = "the examples differ in arguments that are not tensors"
            raise bad_argument(message, "those are fixed in the file, so export once for each")
        return _inputs(arguments)


def to_torch(raw: RawTensor) -> torch.Tensor:
    data, name, shape = raw
    dtype = getattr(torch, name)
    flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return flat.reshape(shape).clone()


def signature_of(model: torch.nn.Module) -> inspect.Signature:
    """That of its `forward`, be it Python or TorchScript."""
    if not isinstance(model.forward, torch.ScriptMethod):
        return inspect.signature(model.forward)
    parameter, parameters = inspect.Parameter, []
    for given in model.forward.schema.arguments[1:]:
        default = given.default_value if given.has_default_value() else parameter.empty
        parameters.append(parameter(given.name, parameter.POSITIONAL_OR_KEYWORD, default=default))
    return inspect.Signature(parameters)


def checked_model(model: Any) -> torch.nn.Module:
    if not isinstance(model, torch.nn.Module):
        raise bad_argument(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return checked_model(model.module)
    if hasattr(model, "_orig_mod"):  # what torch.compile wraps
        return checked_model(model._orig_mod)
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        raise bad_argument("the model has lazy parameters", "run it once to give them values")
    return model


def _positional(args: Any) -> tuple[Any, ...]:
    if isinstance(args, torch.Tensor):
        return (args,)
    if not isinstance(args, tuple | list):
        message = f"`args` must be a tensor or a tuple of arguments, not {type(args).__name__}"
        raise bad_argument(message, "write `(value,)` for one argument, and keywords in `kwargs`")
    return tuple(args)


def _inputs(arguments: dict[str, Any]) -> Named:
    found = tensors(arguments)
    for name, leaf in _constants(arguments):
        if isinstance(leaf, np.ndarray) and not found:
            raise bad_argument(f"`{name}` is a NumPy array", "convert it with `torch.from_numpy`")
        held = leaf.values() if isinstance(leaf, Mapping) else leaf if isinstance(leaf, Set) else ()
        if tensors(list(held)):
            message = f"`{name}` is a {type(leaf).__name__}, whose tensors cannot become inputs"
            raise bad_argument(message, "pass them in a dict, a list or a tuple")
    for name, tensor in found:
        if tensor.is_meta:
            raise bad_argument(
                f"input `{name}` is on meta, so it has no values", "give a real tensor"
            )
        if tensor.is_nested or tensor.layout != torch.strided:
            message = f"input `{name}` is nested or sparse"
            raise _native.error("unsupported-input", message, "pass a dense tensor")
    return [(name, _private_copy(tensor)) for name, tensor in found]


def _real(tensor: torch.Tensor) -> torch.Tensor:
    """In a file, a complex tensor is a real one with a last axis of 2."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _private_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _differ(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.layout == torch.strided and bool(((a != b) & ((a == a) | (b == b))).any())


def _constants(arguments: dict[str, Any]) -> list[tuple[str, Any]]:
    found = leaves(arguments)
    return [(name, leaf) for name, leaf in found if leaf is not None and not torch.is_tensor(leaf)]


def _listed(items: list[str]) -> str:
    return ", ".join(items[:6]) + (f" and {len(items) - 6} more" if len(items) > 6 else "")


@contextlib.contextmanager
def unchanged(model: torch.nn.Module) -> Iterator[_native.Snapshot]:
    snapshot = _native.Snapshot([model])
    saved = [(b, b.clone()) for b in model.buffers() if b.layout == torch.strided]
    try:
        yield snapshot
    finally:
        snapshot.restore()
        with torch.inference_mode():
            for buffer, before in saved:
                if not torch.equal(buffer, before):
                    buffer.resize_as_(before).copy_(before)


def _set_training(model: torch.nn.Module, training: bool) -> None:
    """The module of an exported program refuses both modes, since its graph has one."""
    try:
        model.train() if training else model.eval()
    except NotImplementedError:
        model.training = training
        for child in model.children():
            _set_training(child, training)
