"""The memory of the first GPU, through the driver's own library."""

import ctypes
import subprocess
import sys
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

_DRIVER = "libcuda.so.1"


def has_gpu() -> bool:
    """Asks a child, because a process that has started CUDA can no longer fork."""
    probe = f"import ctypes; raise SystemExit(ctypes.CDLL({_DRIVER!r}).cuInit(0) != 0)"
    return subprocess.run([sys.executable, "-Ic", probe], capture_output=True).returncode == 0


class Gpu:
    def __init__(self) -> None:
        self._driver = ctypes.CDLL(_DRIVER)
        self._held: list[c_uint64] = []
        device, context = c_int(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise RuntimeError(f"{function} failed with CUDA error {status}")

    def allocate(self, size: int) -> int:
        """Even an empty tensor needs an address."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        self._held.append(address)
        return address.value

    def free_all(self) -> None:
        while self._held:
            self._driver.cuMemFree_v2(self._held.pop())  # fails only after an earlier error

    def wait(self) -> None:
        self._call("cuCtxSynchronize")

    def upload(self, array: Any) -> int:
        address = self.allocate(array.nbytes)
        if array.nbytes:
            source = c_void_p(array.ctypes.data)
            self._call("cuMemcpyHtoD_v2", c_uint64(address), source, c_size_t(array.nbytes))
        return address

    def download(self, address: int, shape: Sequence[int], dtype: str) -> Any:
        import numpy as np

        array = np.empty(shape, dtype)
        if array.nbytes:
            target = c_void_p(array.ctypes.data)
            self._call("cuMemcpyDtoH_v2", target, c_uint64(address), c_size_t(array.nbytes))
        return array
