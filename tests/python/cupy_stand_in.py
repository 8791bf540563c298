"""As much of CuPy 12 as pulsecomp uses, on the emulator, whose card reads any host memory."""

import contextlib
import ctypes
from types import SimpleNamespace

import numpy as np

runtime = ctypes.CDLL(None)
MANAGED = 13


class Stream:
    def __init__(self):
        self.handle = ctypes.c_void_p()
        runtime.cudaStreamCreateWithFlags(ctypes.byref(self.handle), 1)
        self.ptr = self.handle.value

    def synchronize(self):
        runtime.cudaStreamSynchronize(self.handle)

    def is_capturing(self):
        status = ctypes.c_int()
        runtime.cudaStreamIsCapturing(self.handle, ctypes.byref(status))
        return status.value != 0


class ndarray:
    """Managed memory, which may belong to an `owner`."""

    device = contextlib.nullcontext()

    def __init__(self, shape, dtype, memory=None, owner=None):
        self.memory = np.zeros(shape, dtype) if memory is None else memory
        self.owner = owner
        self.data = SimpleNamespace(ptr=self.memory.ctypes.data, device_id=0)
        for name in ("dtype", "shape", "strides", "flags", "size", "itemsize", "nbytes"):
            setattr(self, name, getattr(self.memory, name))

    def __dlpack_device__(self):
        return MANAGED, 0

    def __getitem__(self, index):
        return self._holding(self.memory[index])

    def view(self):
        return self._holding(self.memory)

    def reshape(self, *shape):
        return self._holding(self.memory.reshape(*shape))

    def astype(self, dtype, order):
        return array(self.get().astype(dtype, order))

    def get(self):
        current.synchronize()
        return self.memory.copy()

    def _holding(self, memory):
        return ndarray(memory.shape, memory.dtype, memory, self)


def array(x):
    return ndarray(x.shape, x.dtype, x.copy())


def from_dlpack(x):
    return ndarray(x.memory.shape, x.memory.dtype, x.memory, x)


def asarray(x):
    return array(x) if isinstance(x, np.ndarray) else from_dlpack(x)


current = Stream()
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDevice=lambda: 0), get_current_stream=lambda: current
)
