"""One way to handle NumPy, CuPy and PyTorch arrays. It imports neither of the last two unasked."""

import importlib
import math
import sys
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _compress, _recordings

Array = Any


class NumPyArrays:
    """Arrays in host memory."""

    on_gpu = False

    def adopt(self, x: Any) -> Array:
        """Return `x` as this library's array, without a copy where it can."""
        return np.asarray(x)

    def dtype(self, x: Array) -> str:
        """Return NumPy's name for the type of `x`."""
        return _NAMES.get(x.dtype) or str(x.dtype.name)

    def holds_numbers(self, x: Array) -> bool:
        """Return whether the values of `x` can be samples."""
        return self.dtype(x).startswith(_NUMBERS)

    def card(self, x: Array) -> int | None:
        """Return the number of the GPU that holds `x`, or None for the host."""
        return None

    def beside(self, dense: Array, like: Array) -> Array:
        """Return any library's `dense` array in the memory of `like`, copied only if it must be."""
        return dense if type(dense) is np.ndarray else to_host(dense)

    def form(self, x: Array) -> tuple[Any, ...]:
        """Return all that decides how `x` is read. It must be quick, since each call asks."""
        return x.dtype, x.shape, x.strides, x.flags.aligned

    def dense(self, x: Array, dtype: str) -> Array:
        """Return `x` in C order and `dtype`, copying only if it must."""
        if x.size >= _LARGE and not (x.flags.c_contiguous and x.dtype == dtype):
            size = min(x.size * np.dtype(dtype).itemsize, 2**63)
            _recordings.check_host_memory(f"converting an array of shape {x.shape}", size)
        x = np.asarray(x, dtype, order="C")
        return x if x.flags.aligned else x.copy()

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        """Return a new array beside `like`."""
        item = _TYPES.get(dtype) or np.dtype(dtype)
        size = math.prod(shape) * item.itemsize
        if size < _LARGE:
            return np.empty(shape, item)
        pages: Any = _compress.RecycledPages(size)
        return np.ndarray(shape, item, pages)

    def can_fill(self, out: Array, x: Array) -> bool:
        """Return whether the engine can write straight to `out` while it reads the dense `x`."""
        if type(out) is not np.ndarray and _has_mask(out):
            return False
        return bool(out.flags.carray and out.dtype.isnative and not np.may_share_memory(x, out))


class GpuArrays(NumPyArrays):
    """What CuPy and PyTorch arrays have in common."""

    on_gpu = True

    def address(self, x: Array) -> int:
        """Return the device pointer of `x`."""
        return int(x.__cuda_array_interface__["data"][0])

    def stream(self, x: Array) -> tuple[int, int]:
        """Return the card that holds `x`, and the library's current stream on it."""
        raise NotImplementedError

    def is_dense(self, x: Array) -> bool:
        """Return whether the memory of `x` holds its values in C order."""
        raise NotImplementedError

    def can_fill(self, out: Array, x: Array) -> bool:
        gap = self.address(out) - self.address(x)
        return self.is_dense(out) and out.device == x.device and not -out.nbytes < gap < x.nbytes


class CuPyArrays(GpuArrays):
    """CuPy's arrays, and those of any other library that CuPy can view."""

    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")
        self.current_card = self.cupy.cuda.runtime.getDevice
        self.current_stream = self.cupy.cuda.get_current_stream

    def adopt(self, x: Any) -> Array:
        if isinstance(x, self.cupy.ndarray):
            return x
        lent = self.cupy.from_dlpack(x) if hasattr(x, "__dlpack__") else self.cupy.asarray(x)
        view = lent.view()
        weakref.finalize(view, _hand_back, lent, self._stream_of(lent)[1])
        return view

    def card(self, x: Array) -> int:
        card: int = x.data.device_id
        return card

    def beside(self, dense: Array, like: Array) -> Array:
        if type(dense) is not np.ndarray:
            dense = self.adopt(dense)
            if dense.data.device_id == like.data.device_id:
                return dense
            # The host is the one way between any two cards, and it orders their streams too.
            dense = to_host(dense)
        if like.data.device_id == self.current_card():
            return self.cupy.asarray(dense)
        with like.device:
            return self.cupy.asarray(dense)

    def form(self, x: Array) -> tuple[Any, ...]:
        return x.dtype, x.shape, x.strides, x.data.ptr % 8

    def address(self, x: Array) -> int:
        address: int = x.data.ptr
        return address

    def is_dense(self, x: Array) -> bool:
        return bool(x.flags.c_contiguous)

    def dense(self, x: Array, dtype: str) -> Array:
        if (
            _NAMES.get(x.dtype) == dtype
            and x.flags.c_contiguous
            and x.data.ptr % _alignment(x) == 0
        ):
            return x
        with x.device:
            return x.astype(dtype, order="C")

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        if like.data.device_id == self.current_card():
            return self.cupy.ndarray(shape, _TYPES.get(dtype, dtype))
        with like.device:
            return self.cupy.ndarray(shape, dtype)

    def stream(self, x: Array) -> tuple[int, int]:
        card, stream = self._stream_of(x)
        return card, stream.ptr

    def _stream_of(self, x: Array) -> tuple[int, Any]:
        # CuPy 12 tells only of the current card's stream.
        card = self.current_card()
        if x.data.device_id == card or not x.size:
            return card, self.current_stream()
        with x.device:
            return x.data.device_id, self.current_stream()


def _hand_back(lent: Array, stream: Any) -> None:
    """Hold another library's array until our work on `stream` has read it.

    That library knows nothing of the stream, and may free or overwrite the array once it is back.
    """
    # In a capture the engine has refused the work, and a wait would spoil the graph.
    if not stream.is_capturing():
        stream.synchronize()


class TorchArrays(GpuArrays):
    """PyTorch's CUDA tensors."""

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def adopt(self, x: Any) -> Array:
        return x.detach() if x.requires_grad else x

    def dtype(self, x: Array) -> str:
        return str(x.dtype).removeprefix("torch.")

    def card(self, x: Array) -> int:
        card: int = x.get_device()
        return card

    def beside(self, dense: Array, like: Array) -> Array:
        if type(dense) is np.ndarray:
            # PyTorch warns of an array that is read-only.
            dense = self.torch.from_numpy(dense if dense.flags.writeable else dense.copy())
        elif not isinstance(dense, self.torch.Tensor):
            dense = self.torch.from_dlpack(dense)
        return dense if dense.get_device() == like.get_device() else dense.to(like.device)

    def form(self, x: Array) -> tuple[Any, ...]:
        return x.is_cuda, x.dtype, x.shape, self.is_dense(x), x.data_ptr() % 8

    def address(self, x: Array) -> int:
        return int(x.data_ptr())

    def is_dense(self, x: Array) -> bool:
        return bool(x.is_contiguous() and not x.is_conj() and not x.is_neg())

    def dense(self, x: Array, dtype: str) -> Array:
        if self.dtype(x) == dtype and self.is_dense(x) and self.address(x) % _alignment(x) == 0:
            return x
        return self.empty(x, x.shape, dtype).copy_(x)

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def stream(self, x: Array) -> tuple[int, int]:
        device = x.get_device()
        return device, self.torch.cuda.current_stream(device).cuda_stream


_NAMES = {np.dtype(name): name for name in ("complex64", "float32", "int16", "int8", "uint8")}
_TYPES = {name: dtype for dtype, name in _NAMES.items()}
_NUMBERS = ("complex", "float", "bfloat", "int", "uint", "bool")
_LARGE = 1 << 20  # From this size on, the engine sees to memory.
_DLPACK_CUDA = (2, 13)  # The card's own memory, and managed memory.
# Unsigned samples are offset: these values stand for zero.
_SILENCE = {"uint8": 1 << 7, "uint16": 1 << 15, "uint32": 1 << 31}
# By handler, and by the array types that always have the same one.
_libraries: dict[type, NumPyArrays] = {np.ndarray: NumPyArrays()}


def _alignment(x: Array) -> int:
    """The kernel reads a pair of integers in one load."""
    return int(x.itemsize if x.itemsize >= 4 else 2 * x.itemsize)


def _is_tensor(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def _has_mask(x: Any) -> bool:
    return hasattr(x, "filled")


def library_of(x: Any) -> NumPyArrays:
    """Return the handler for the library that `x` belongs to."""
    kind: type[NumPyArrays]
    if known := _libraries.get(type(x)):
        return known
    if _is_tensor(x):
        kind = TorchArrays if x.is_cuda else NumPyArrays
    elif hasattr(type(x), "__dlpack_device__"):
        kind = CuPyArrays if x.__dlpack_device__()[0] in _DLPACK_CUDA else NumPyArrays
    else:
        kind = CuPyArrays if hasattr(x, "__cuda_array_interface__") else NumPyArrays
    if kind not in _libraries:
        library = _libraries[kind] = kind()
        if isinstance(library, CuPyArrays):
            _libraries[library.cupy.ndarray] = library
    return _libraries[kind]


def _fetched(x: Any) -> Array:
    """Return `x` as a NumPy array, with any mask that it has."""
    if isinstance(x, np.ndarray):
        return x
    if _is_tensor(x):
        return x.numpy(force=True)
    library = library_of(x)
    if library.on_gpu:
        return library.adopt(x).get()
    rows = isinstance(x, list | tuple) and x and isinstance(x[0], np.ndarray)
    return np.ma.asarray(x) if rows and any(map(_has_mask, x)) else np.asanyarray(x)


def to_host(x: Any) -> NDArray[Any]:
    """Return `x` as a NumPy array, copying it from the GPU if it is there. Masked values are 0."""
    array = _fetched(x)
    return np.asarray(array.filled(0) if _has_mask(array) else array)


def dense_on_host(x: Any, dtype: str) -> Array:
    """Return `x` in C order and `dtype`. The extension modules take their arrays through this."""
    return _libraries[np.ndarray].dense(to_host(x), dtype)


def adopted(x: Any) -> tuple[NumPyArrays, Array]:
    """Return the handler for `x`, and `x` as that handler's kind of array.

    Masked samples become silence. Keep the array until all the work on it has been enqueued.
    """
    library = library_of(x)
    if library.on_gpu:
        return library, library.adopt(x)
    array = _fetched(x)
    if _has_mask(array):
        array = array.filled(_SILENCE.get(array.dtype.name, 0))
    return library, library.adopt(array)


STORED_AS = {
    "cf32": "complex64",
    "ci16": "int16",
    "ci8": "int8",
    "cu8": "uint8",
    "rf32": "float32",
    "ri16": "int16",
}


def as_samples(
    library: NumPyArrays, x: Array, input_format: str | None, name: str = "x"
) -> tuple[Array, str, tuple[int, ...]]:
    """Return `x` as dense memory for the engine, its input format, and its shape in samples."""
    dtype = library.dtype(x)
    shape = tuple(x.shape)
    if not shape:
        raise ValueError(f"{name} must have at least one axis")
    if input_format in ("ci16", "ci8", "cu8", "ri16"):
        if dtype != STORED_AS[input_format]:
            raise TypeError(f"{input_format} input must be {STORED_AS[input_format]}, not {dtype}")
        if input_format != "ri16":
            if shape[-1] % 2:
                raise ValueError(f"{input_format} input needs I and Q in pairs on its last axis")
            paired = len(shape) > 1 and shape[-1] == 2
            shape = shape[:-1] if paired else (*shape[:-1], shape[-1] // 2)
    elif input_format and not dtype.startswith("complex" if input_format == "cf32" else "float"):
        raise TypeError(f"{input_format} input must be {STORED_AS[input_format]}, not {dtype}")
    elif dtype.startswith("complex"):
        input_format = "cf32"
    elif dtype == "int16":
        input_format = "ri16"
    elif dtype.startswith(_NUMBERS):
        input_format = "rf32"
        if dtype in ("int8", "uint8", "uint16", "int32", "uint32"):
            full_scale = 2.0 ** (8 * x.itemsize - 1)
            x = library.dense(x, "float64" if x.itemsize == 4 else "float32") / full_scale
            x = x - 1 if dtype.startswith("u") else x
    else:
        raise TypeError(f"{name} must hold numbers, not {dtype}")
    return library.dense(x, STORED_AS[input_format]), input_format, shape
