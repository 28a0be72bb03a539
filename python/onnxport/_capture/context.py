"""The capture that this thread is running, for code that the model calls."""

import threading
from typing import TYPE_CHECKING, Any

from onnxport._native import Session

if TYPE_CHECKING:
    from onnxport._capture.hooks import Hooks

of_thread: dict[int, "Hooks"] = {}


def recording() -> "Hooks | None":
    """None also while onnxport itself is at work."""
    hooks = of_thread.get(threading.get_ident())
    return hooks if hooks is not None and hooks.session.is_recording else None


def active() -> "Hooks":
    return of_thread[threading.get_ident()]


def session() -> Session:
    return active().session


class Stretch:
    """Stands in a list or a tuple for any number of items."""

    count: Any
    item: Any  # gives the item at a place, which may be symbolic

    @classmethod
    def __torch_function__(cls, *_args: Any, **_kwargs: Any) -> Any:
        """Having this gets the list past PyTorch's parser, and to `FunctionMode`."""
        return NotImplemented
