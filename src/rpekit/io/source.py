"""What a reader of a file format hands over, and the parts that readers share."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rpekit.errors import RpekitError
from rpekit.tiles import Array, Window

MAX_PLANE_PIXELS = 10**11
MAX_PLANES = 10**6
MAX_DECODED_BYTES = 4 * 10**9
RGB = ("red", "green", "blue")


@dataclass(frozen=True)
class Source:
    """One scene of a file, with the axes and shape that the format's own library gives."""

    axes: str
    pixels: Any  # has shape and dtype, and takes an integer for each axis but two, which take slices
    channel_names: Sequence[str | None] = ()
    spacing_um: tuple[float | None, float | None] = (None, None)  # along x and y
    significant_bits: int | None = None
    n_scenes: int = 1
    colours: tuple[str, ...] = ()  # names along the S axis
    n_alpha: int = 0  # samples at the end of the S axis that hold transparency
    tile_corners: Sequence[tuple[int, int]] = ()  # (top, left) for each index of the M axis


@dataclass(frozen=True)
class PlaneStack:
    """An array whose planes are read by window: `read(index, window)`, with an index for each other axis."""

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[tuple[int, ...], Window], Array]

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        y, x = self.axes.index("Y"), self.axes.index("X")
        window = window_of((key[y], key[x]), (self.shape[y], self.shape[x]))
        return self.read(tuple(k for k in key if not isinstance(k, slice)), window)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        pixels = np.empty(self.shape, dtype or self.dtype)
        planes = np.moveaxis(pixels, (self.axes.index("Y"), self.axes.index("X")), (-2, -1))
        for index in np.ndindex(planes.shape[:-2]):
            planes[index] = self.read(index, Window(0, 0, *planes.shape[-2:]))
        return pixels


class BlockCache:
    """Keeps the latest decoded blocks. Threads that want the same block wait for one decoding."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._blocks: OrderedDict[Hashable, Array] = OrderedDict()
        self._pending: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return BlockCache, (self._max_bytes,)

    def get(self, key: Hashable, decode: Callable[[], Array]) -> Array:
        with self._lock:
            turn = self._pending.setdefault(key, threading.Lock())
        with turn:
            block = self._blocks.get(key)
            if block is None:
                block = decode()
            with self._lock:
                self._pending.pop(key, None)
                if self._blocks.pop(key, None) is None:
                    self._bytes += block.nbytes
                self._blocks[key] = block
                while self._bytes > self._max_bytes and len(self._blocks) > 1:
                    self._bytes -= self._blocks.popitem(last=False)[1].nbytes
        return block


def window_of(slices: tuple[slice, slice], shape: tuple[int, ...]) -> Window:
    top, bottom, row_step = slices[0].indices(shape[0])
    left, right, column_step = slices[1].indices(shape[1])
    if (row_step, column_step) != (1, 1):
        raise IndexError("A window has no step: use overview() to shrink a plane")
    return Window(top, left, max(top, bottom), max(left, right))


def overlap(a: Window, b: Window) -> Window:
    return Window(max(a.top, b.top), max(a.left, b.left), min(a.bottom, b.bottom), min(a.right, b.right))


def from_blocks(
    window: Window, block_shape: tuple[int, int], dtype: np.dtype[Any], read: Callable[[Window], Array]
) -> Array:
    """Put a window together from the blocks of a regular grid. Blocks may reach past the plane's edge."""
    height, width = block_shape
    pixels = np.empty(window.shape, dtype)
    for top in range(window.top // height * height, window.bottom, height):
        for left in range(window.left // width * width, window.right, width):
            block = Window(top, left, top + height, left + width)
            shared = overlap(block, window)
            pixels[shared.within(window).slices] = read(block)[shared.within(block).slices]
    return pixels


def check_size(path: Path, height: int, width: int, n_planes: int = 1) -> None:
    if height * width > MAX_PLANE_PIXELS or n_planes > MAX_PLANES:
        raise RpekitError(
            f"{path}: its header claims {n_planes:,} plane(s) of {width:,} x {height:,} pixels, past the "
            f"limit of {MAX_PLANE_PIXELS // 10**9} gigapixels a plane and {MAX_PLANES:,} planes. "
            "If the file isn't damaged, split it."
        )


def check_decodable(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse pixels that can only be decoded in one piece and are too many for that."""
    size = math.prod(shape) * dtype.itemsize
    if size > MAX_DECODED_BYTES:
        raise RpekitError(
            f"{path}: its header claims {size / 1e9:,.1f} GB that must be decoded in one piece, past the "
            f"limit of {MAX_DECODED_BYTES // 10**9} GB. If the file isn't damaged, save it as a tiled TIFF."
        )


def check_index(path: Path, what: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise RpekitError(f"{path}: there is no {what} {index}. Choose from 0 to {count - 1}.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the many things that libraries raise for a bad file into one line."""
    try:
        yield
    except RpekitError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise RpekitError(f"{path}: can't be read ({error.strerror or error}). Check the path.") from error
    except MemoryError as error:
        raise RpekitError(f"{path}: too large for this computer's memory. Use a tiled TIFF.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise RpekitError(
            f"{path}: the file is truncated or damaged ({cause}). Copy or save it again."
        ) from error
