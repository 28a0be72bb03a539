"""Writes the graph of a TorchScript method as a Python function, with real branches and loops."""

import contextlib
import hashlib
import linecache
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from onnxport._capture import context
from onnxport._error import reporting
from onnxport._saved import vocabulary
from onnxport._source import signature_of

_NO_LIMIT = 2**63 - 1
_ORIGIN = re.compile(r'([\w-]+\.py)(?:", line |\(|:)(\d+)')


@contextlib.contextmanager
def translated_scripts(model: torch.nn.Module) -> Iterator[None]:
    """Gives each outermost TorchScript module a `forward` in Python."""
    with contextlib.ExitStack() as undo:
        for module in dict.fromkeys(_outermost_scripts(model)):
            undo.callback(vars(module).__setitem__, "forward", module.forward)
            with reporting(
                "unsupported-program", "cannot follow a TorchScript module", vocabulary.ADVICE
            ):
                vars(module)["forward"] = _translate(module)
        yield


def _outermost_scripts(module: torch.nn.Module) -> Iterator[Any]:
    if isinstance(getattr(module, "forward", None), torch.ScriptMethod):
        yield module
    else:
        for child in module.children():
            yield from _outermost_scripts(child)


def _translate(module: Any) -> Callable[..., Any]:
    """A `forward` that runs the translation while it is captured, and otherwise the original."""
    original, signature = module.forward, signature_of(module)
    writer = _Writer(module._c)
    source = "\n".join(writer.function(module.forward.inlined_graph)) + "\n"
    # Capture and tracebacks look the source up by this name.
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    file = f"torchscript_{digest}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"__name__": "torchscript", **vocabulary.GLOBALS, **writer.objects}
    exec(compile(source, file, "exec"), namespace)

    def forward(*args: Any, **kwargs: Any) -> Any:
        if context.recording() is None:
            return original(*args, **kwargs)
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return namespace["forward"](*bound.args)

    return forward


class _Writer:
    """Text from the graph reaches the source only as a literal, or as the name of an operator."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._known: dict[int, Any] = {}  # constants, and the attributes of modules
        self.objects: dict[str, Any] = {}  # those of them that have no literal

    def function(self, graph: Any) -> Iterator[str]:
        this, *inputs = graph.inputs()
        self._known[this.unique()] = self._root
        yield f"def forward({self._listed(inputs)}):"
        yield from _indented([*self._block(graph), f"return {self._listed(graph.outputs())}"])

    def _text(self, value: Any) -> str:
        if value.unique() not in self._known:
            return f"v{value.unique()}"
        return self._literal(self._known[value.unique()])

    def _literal(self, thing: Any) -> str:
        if isinstance(thing, list):
            return f"[{', '.join(map(self._literal, thing))}]"
        is_number = type(thing) in (bool, int, float) and math.isfinite(thing)
        if is_number or thing is None or type(thing) is str:
            return f"({thing!r})" if is_number and thing < 0 else repr(thing)
        self.objects[name := f"c{len(self.objects)}"] = thing
        return name

    def _listed(self, values: Any) -> str:
        return ", ".join(map(self._text, values))

    def _assign(self, targets: Any, values: Any) -> list[str]:
        names = self._listed(targets)
        return [f"{names} = {self._listed(values)}"] if names else []

    def _block(self, block: Any) -> Iterator[str]:
        for node in block.nodes():
            if self._learn(node):
                continue
            kinds = {"prim::If": self._branch, "prim::Loop": self._loop}
            first, *rest = kinds.get(node.kind(), self._statement)(node)
            origin = _ORIGIN.search(node.sourceRange())
            yield f"{first}  # {origin[1]}:{origin[2]}" if origin else first
            yield from rest

    def _learn(self, node: Any) -> bool:
        """Whether the node's result is the same in every call."""
        is_attribute = node.kind() == "prim::GetAttr" and node.input().unique() in self._known
        if not is_attribute and node.kind() != "prim::Constant":
            return False
        owners = [self._known[owner.unique()] for owner in node.inputs()]
        if node.output().type().kind() == "EnumType":
            value: Any = _Member(*(_enum_part(node, owners, part) for part in ("Name", "Value")))
        elif not is_attribute:
            is_function = node.output().type().kind() == "FunctionType"
            value = None if is_function else node.output().toIValue()
        else:
            value = getattr(owners[0], "_c", owners[0]).getattr(node.s("name"))
            if isinstance(value, torch.Tensor):  # a buffer that is state is another in each call
                self._literal(value)
                return False
        self._known[node.output().unique()] = value
        return True

    def _branch(self, node: Any) -> Iterator[str]:
        heads = (f"if {self._text(node.input())}:", "else:")
        for head, block in zip(heads, node.blocks(), strict=True):
            yield head
            yield from _indented(
                [*self._block(block), *self._assign(node.outputs(), block.outputs())]
            )

    def _loop(self, node: Any) -> Iterator[str]:
        (most, at_first, *initial), (block,) = node.inputs(), node.blocks()
        (counter, *carried), body = block.inputs(), list(self._block(block))
        again, *updated = block.outputs()
        body += self._assign(carried, updated)
        i, goes_on = self._text(counter), f"goes_on{counter.unique()}"
        head = f"for {i} in range({self._text(most)}):"
        yield from self._assign(carried, initial)
        if (self._text(at_first), self._text(again)) != ("True", "True"):
            yield f"{goes_on} = {self._text(at_first)}"
            # The condition may be a carried value, so it is read before those change.
            body.insert(len(body) - bool(carried), f"{goes_on} = {self._text(again)}")
            if self._text(most) == str(_NO_LIMIT) and not counter.uses():
                head = f"while {goes_on}:"
            else:
                body = [f"if not {goes_on}:", "    break", *body]
        yield head
        yield from _indented(body)
        yield from self._assign(node.outputs(), carried)

    def _statement(self, node: Any) -> list[str]:
        inputs = list(node.inputs())
        text = vocabulary.expression(node, list(map(self._text, inputs)))
        names = self._listed(node.outputs())
        if not names:
            return [text]
        return [f"[{names}] = {text}" if node.kind().endswith("Unpack") else f"{names} = {text}"]


class _Member(NamedTuple):
    name: str
    value: Any


def _enum_part(node: Any, owners: list[Any], part: str) -> Any:
    """PyTorch gives an enum to Python only as its class, which a loaded file comes without."""
    graph: Any = torch._C.Graph()
    inputs = [graph.addInput().setType(owner.type()) for owner in node.inputs()]
    member = graph.insertNode(graph.createClone(node, lambda _: inputs[0])).output()
    result = graph.insertNode(graph.create(f"prim::Enum{part}", [member])).output()
    graph.registerOutput(result.setType(torch._C.AnyType.get()))
    return torch._C._create_function_from_graph("part", graph)(*owners)


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]
