"""A variable that holds things of different kinds, by the way that the model took."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from onnxport._capture import context


class Unbound:
    """Stands for a variable that was not assigned."""


class Either(NamedTuple):
    label: Any  # the place of the right alternative
    alternatives: tuple[Any, ...]


def resolved(thing: Any) -> Any:
    """Rewritten code reads such variables through this, so the branch is where they are used."""
    if type(thing) is not Either:
        return thing
    session = context.session()
    bound = []
    for place, alternative in enumerate(thing.alternatives):
        if alternative is not Unbound:
            bound.append(place)
        elif not session.require(thing.label, "ne", place):
            raise RuntimeError("a variable is read that has no value here")
    return thing.alternatives[next((i for i in bound[:-1] if thing.label == i), bound[-1])]


def slice_bound(formula: Callable[..., Any], *terms: Any) -> Any:
    """`max(box[0], 0)` is a tensor or an int. A slice takes both alike, so it needs no branch."""
    things = [x for term in terms for x in (term.alternatives if type(term) is Either else [term])]
    is_mixed = len(things) > len(terms) and all(map(_is_integer, things))
    return formula(*map(_as_integer if is_mixed else resolved, terms))


def _is_integer(thing: Any) -> bool:
    if isinstance(thing, torch.Tensor):
        return thing.dim() == 0 and thing.dtype == torch.int64
    return thing.__class__ is int


def _as_integer(thing: Any) -> Any:
    if type(thing) is Either:
        thing = torch.where(torch.tensor(thing.label) == 0, *thing.alternatives)
    return thing.item() if isinstance(thing, torch.Tensor) else thing
