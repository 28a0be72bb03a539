"""`stack`, `cat` and other functions of a whole list, for lists of symbolic length."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onnxport._capture import context
from onnxport._capture.comprehensions import collect
from onnxport._capture.packing import Column, Packed
from onnxport._capture.sequences import Computed, OpenList, OpenTuple, is_open, length_of, parts_of


def _parts(sequence: Any) -> list[Any]:
    """Its items, in which a Column stands for any number of them."""
    if any(isinstance(part, Computed) for part in parts_of(sequence)):
        sequence = collect(list, sequence)
    parts = []
    for part in parts_of(sequence):
        if isinstance(part, Packed) and part.spec.is_leaf() and isinstance(part.columns[0], Column):
            parts.append(part.columns[0])
        else:
            parts += iter(OpenList([part]))
    return parts


def _some_parts(sequence: Any) -> list[Any]:
    if not context.session().require(length_of(parts_of(sequence)), "ge", 1):
        raise RuntimeError("expected a non-empty list of tensors")
    return _parts(sequence)


def _stack(tensors: Any, dim: int = 0, axis: int | None = None) -> Tensor:
    rows = [p.stacked() if isinstance(p, Column) else p[None] for p in _some_parts(tensors)]
    dim = dim if axis is None else axis
    return torch.cat([row.movedim(0, dim) for row in rows], dim)


def _cat(tensors: Any, dim: int = 0, axis: int | None = None) -> Tensor:
    dim = dim if axis is None else axis
    parts = _some_parts(tensors)
    laid = [p.along(dim % len(p.shape())).data if isinstance(p, Column) else p for p in parts]
    return torch.cat(laid, dim)


def _rank(tensors: Any) -> int:
    first = _parts(tensors)[0]
    return len(first.shape()) if isinstance(first, Column) else first.dim()


def _pad_sequence(
    sequences: Any, batch_first: bool = False, padding_value: float = 0, padding_side: str = "right"
) -> Tensor:
    columns = [p if isinstance(p, Column) else Column(p[None]) for p in _some_parts(sequences)]
    if len(columns) == 1 and columns[0].axis is None:
        padded = columns[0].data.clone()
    else:
        laid = [column.along(0) for column in columns]
        data = torch.cat([column.data for column in laid])
        lengths = torch.cat([column.lengths for column in laid])  # type: ignore[misc]
        places = torch.arange(lengths.max().item(), device=data.device)
        filled = (places if padding_side == "right" else places.flip(0)) < lengths[:, None]
        padded = data.new_full((*filled.shape, *data.shape[1:]), padding_value)
        padded[filled] = data
    return padded if batch_first else padded.transpose(0, 1).contiguous()


def _rows(data: Any) -> Tensor:
    rows = [
        p.stacked() if isinstance(p, Column) else torch.as_tensor(p)[None] for p in _parts(data)
    ]
    return torch.cat(rows)


def _tensor(data: Any, dtype: Any = None, device: Any = None, **_: Any) -> Tensor:
    made = _rows(collect(lambda items: [torch.tensor(item, dtype=dtype) for item in items], data))
    return made.to(device)


_ON_LISTS: dict[Any, Callable[..., Tensor]] = {
    torch.stack: _stack,
    **dict.fromkeys((torch.cat, torch.concat, torch.concatenate), _cat),
    torch.vstack: lambda tensors: (_cat if _rank(tensors) > 1 else _stack)(tensors),
    torch.hstack: lambda tensors: (
        _cat(tensors, min(_rank(tensors) - 1, 1)) if _rank(tensors) else _stack(tensors)
    ),
    torch._C._nn.pad_sequence: _pad_sequence,
    **dict.fromkeys((torch.tensor, torch.as_tensor), _tensor),
    torch.Tensor.new_tensor: lambda like, data, **how: _tensor(
        data, **{"dtype": like.dtype, "device": like.device, **how}
    ),
}


def has_open_lists(thing: Any) -> bool:
    if is_open(thing):
        return True
    return type(thing) in (tuple, list) and any(map(has_open_lists, thing))


def is_given_open_list(function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """PyTorch's parser reports a Stretch only in lists of tensors."""
    is_possible = function in _ON_LISTS or types
    return bool(is_possible) and has_open_lists((*args, *kwargs.values()))


def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls one of PyTorch's functions that is given such a list."""
    takes_it = any(map(is_open, (*args[:2], *kwargs.values())))
    if function in _ON_LISTS and takes_it and "out" not in kwargs:
        return _ON_LISTS[function](*args, **kwargs)
    return function(*_spelled_out(args), **{k: _spelled_out(v) for k, v in kwargs.items()})


def as_index(items: Any) -> Any:
    """PyTorch would ask for the length of a list in an index before any hook sees it."""
    if type(items) is not OpenList or not is_open(items):
        return items
    index = _tensor(items)
    if index.dim() > 1:  # a short list of lists would be one index for each axis
        message = "a list of varying length is an index here, and its items are no numbers"
        context.session().refuse("value-dependent", message, "make it a tensor with `torch.stack`")
    return index


def _spelled_out(thing: Any) -> Any:
    if not has_open_lists(thing):
        return thing
    return (list if isinstance(thing, list) else tuple)(map(_spelled_out, iter(thing)))


def unzipped(rows: Any) -> Any:
    """`zip(*rows)`."""

    def column(place: int) -> Any:
        return OpenTuple(parts_of(collect(lambda some: [row[place] for row in some], rows)))

    return iter([*map(column, range(len(rows[0])))] if rows else [])


def total(items: Any, start: Any = 0) -> Any:
    """Python's `sum`."""
    if not is_open(items):
        return sum(items, start)

    def summed(part: Any) -> Any:
        if not isinstance(part, Column):
            return part
        dtype = torch.int64 if part.data.dtype == torch.bool else part.data.dtype
        whole = part.stacked().sum(0, dtype=dtype)
        return whole.item() if part.is_number else whole

    # With no item, the result would be `start` itself and no tensor.
    parts = _parts(items)
    holds_tensors = any(isinstance(part, Column) and not part.is_number for part in parts)
    if holds_tensors and not items:
        return start
    return functools.reduce(operator.add, map(summed, parts), start)


def reduced(function: Any, items: Any) -> Any:
    """Python's `max`, `min`, `any` or `all`."""
    parts = _some_parts(items) if function in (max, min) else _parts(items)

    def summary(part: Any) -> Any:
        if not isinstance(part, Column):
            return part
        name = "a" + function.__name__ if function in (max, min) else function.__name__
        whole = part.stacked()
        if function in (max, min) and whole.is_floating_point():
            # What Python makes of a NaN depends on its place.
            context.session().require_true(~whole.isnan().any())
        best = getattr(whole, name)(0)
        return best.item() if part.is_number else best

    return function([*map(summary, parts)])
