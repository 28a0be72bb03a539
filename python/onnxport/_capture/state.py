"""What a model keeps from one call to the next."""

import torch

from onnxport._native import Session, Snapshot
from onnxport._state import State


def replaced_buffers(session: Session, state: State, before: Snapshot) -> set[str]:
    """The buffers that are state because the call replaced them. Other such tensors are refused."""
    owners = {id(module._buffers): module for module in state.model.modules()}
    found = set()
    for container, old_items, _ in before.changes():
        if not isinstance(container, dict):
            continue
        owner = owners.get(id(container))
        for key, old in zip(old_items[::2], old_items[1::2], strict=True):
            new = container.get(key)
            if new is old or not torch.is_tensor(old) or not torch.is_tensor(new):
                continue
            is_saved = owner is not None and key not in owner._non_persistent_buffers_set
            if state.holds(old) or not _is_state(session, old, new, is_saved):
                continue
            if owner is None:
                session.refuse_state(key, new)
            found.add(state.names[id(old)])
    return found


def _is_state(session: Session, old: torch.Tensor, new: torch.Tensor, is_saved: bool) -> bool:
    """A cache is not: only sizes and constants made it, and not from its own last value."""
    if not session.was_used(old):
        return is_saved and session.depends_on_values(new)
    if session.depends_on_values(new):
        return True
    shape = session.shape(new)
    counts = is_saved and all(type(n) is int for n in shape) and shape == list(old.shape)
    return counts and (session.is_traced(new) or not torch.equal(old, new))
