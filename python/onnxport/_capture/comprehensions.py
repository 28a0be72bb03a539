"""A comprehension over a varying number of items, as a loop that appends to a list."""

import sys
from collections.abc import Callable
from typing import Any

from onnxport._capture import context
from onnxport._capture.iterables import has_open_length
from onnxport._capture.loops import Loop
from onnxport._capture.regions import Scope
from onnxport._capture.sequences import OpenList, is_open, parts_of


def collect(comprehension: Callable[[Any], Any], iterable: Any, reader: Any = None) -> Any:
    """`comprehension(iterable)`, which gives the items that each of its own adds to a list.

    If their `reader` is `any` or `all`, only an item that decides the answer is added.
    """
    hooks = context.recording()
    if hooks is None or not has_open_length(iterable):
        return comprehension(iterable)
    site = hooks.plan.comprehension_site(comprehension)
    if site.is_given_up:
        return comprehension(iterable)
    made = OpenList()
    loop = Loop(Scope(hooks, site, sys._getframe()), site, iterable)
    for step in loop.steps():
        if step.pending:
            with step:
                for item in step.once():
                    if reader is not any and reader is not all:
                        made.extend(comprehension([item]))
                    elif reader(comprehension([item])) is (reader is any):
                        made.append(reader is any)
                        break
    return made if is_open(made) else parts_of(made)
