"""Tensors between NumPy and C++. NumPy is imported only once one is needed."""

import os
from collections.abc import Mapping
from typing import Any

from onnxport._error import bad_argument, reporting

# A tensor's bytes or its list of strings; its element type, by name or number; and its shape.
RawTensor = tuple[Any, Any, list[int]]


def to_array(raw: RawTensor) -> Any:
    import numpy as np

    data, dtype, shape = raw
    flat = np.array(data, object) if dtype == "string" else np.frombuffer(data, dtype)
    return flat.reshape(shape)


def from_array(given: Any) -> RawTensor:
    import numpy as np

    array = np.asarray(given)
    if array.dtype.kind in "OSU":
        return array.astype(str).ravel().tolist(), "string", list(array.shape)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return native.tobytes(), native.dtype.name, list(array.shape)


def load_arrays(path: str | os.PathLike[str]) -> dict[str, RawTensor]:
    """The one array of a .npy file has an empty name."""
    import numpy as np

    expected = "save it with `numpy.save` or `numpy.savez`"
    with reporting("bad-example", f"cannot read `{os.fspath(path)}`", expected, usage=True):
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": from_array(loaded)}
        with loaded:
            return {name: from_array(array) for name, array in loaded.items()}


def read_examples(examples: Any) -> list[dict[str, RawTensor]]:
    if not isinstance(examples, list | tuple):
        raise bad_argument("`examples` must be a list", "write `examples=[{'x': array}]`")
    return list(map(_read_example, examples))


def _read_example(example: Any) -> dict[str, RawTensor]:
    if isinstance(example, str | os.PathLike):
        return load_arrays(example)
    arrays = example if isinstance(example, Mapping) else {"": example}
    with reporting("bad-example", "an example is not made of arrays", usage=True):
        return {str(name): from_array(array) for name, array in arrays.items()}
