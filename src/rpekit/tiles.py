"""Windows into planes of any size, and running one function over many of them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


class Plane(Protocol):
    """A 2-D image that can be read by window: a NumPy array, or something larger than memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> Array: ...


class Window(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Window":
        """This window with a margin, cut to a plane of `shape`."""
        return Window(
            max(self.top - margin, 0),
            max(self.left - margin, 0),
            min(self.bottom + margin, shape[0]),
            min(self.right + margin, shape[1]),
        )

    def within(self, outer: "Window") -> "Window":
        """This window, counted from the corner of `outer`."""
        return Window(
            self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left
        )


def grid(shape: tuple[int, ...], side: int) -> list[Window]:
    """Windows that cover a plane without overlap, row by row."""
    return [
        Window(top, left, min(top + side, shape[0]), min(left + side, shape[1]))
        for top in range(0, shape[0], side)
        for left in range(0, shape[1], side)
    ]


@dataclass(frozen=True)
class DiskPlane:
    """A scratch plane in a raw file, which threads and cluster workers read and write by window.

    The file is mapped anew for each window, so that its pages don't pile up in the process's memory.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def create(cls, path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> "DiskPlane":
        # Real zeros claim the space now: writing to a sparse map on a full disk kills the process.
        row = bytes(shape[1] * np.dtype(dtype).itemsize)
        with path.open("wb") as file:
            file.writelines(row for _ in range(shape[0]))
        return cls(path, shape, np.dtype(dtype))

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        return np.array(np.memmap(self.path, self.dtype, "r", shape=self.shape)[window])

    def __setitem__(self, window: tuple[slice, slice], values: Array) -> None:
        np.memmap(self.path, self.dtype, "r+", shape=self.shape)[window] = values


class Mapper(Protocol):
    """Like `map`: results come in the order of the items. For a cluster, both must pickle."""

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]: ...


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    """The default Mapper. It runs only a little ahead of its reader, which bounds memory."""
    workers = core_count()
    pending: deque[Future[Any]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
