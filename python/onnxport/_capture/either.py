"""A variable that holds things of different kinds, by the way that the model took."""

from typing import Any, NamedTuple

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
