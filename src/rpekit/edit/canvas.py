"""Labels that can be changed without copying them whole."""

from typing import Any

import numpy as np

from rpekit.tiles import Array, Plane, Window

TILE = 256
IN_MEMORY_PIXELS = 2**26


class Canvas:
    """A plane that reads through to `stored`, and holds only the tiles that were written."""

    dtype: np.dtype[Any] = np.dtype(np.uint32)

    def __init__(self, stored: Plane) -> None:
        self.shape = stored.shape
        self._stored = stored[:, :] if np.prod(self.shape) <= IN_MEMORY_PIXELS else stored
        self._written: dict[Window, Array] = {}

    def __getitem__(self, slices: tuple[slice, slice]) -> Array:
        window = self._window(slices)
        pixels = np.array(self._stored[window.slices], self.dtype)
        for tile, shared in self._tiles_under(window):
            if tile in self._written:
                pixels[shared.within(window).slices] = self._written[tile][shared.within(tile).slices]
        return pixels

    def __setitem__(self, slices: tuple[slice, slice], pixels: Array) -> None:
        window = self._window(slices)
        for tile, shared in self._tiles_under(window):
            self._written[tile] = self[tile.slices]
            self._written[tile][shared.within(tile).slices] = pixels[shared.within(window).slices]

    def _window(self, slices: tuple[slice, slice]) -> Window:
        rows, columns = (range(side)[part] for part, side in zip(slices, self.shape, strict=True))
        return Window(rows.start, columns.start, rows.stop, columns.stop)

    def _tiles_under(self, window: Window) -> list[tuple[Window, Window]]:
        """Each tile that meets a window, and the part that they share."""
        return [
            (
                Window(top, left, top + TILE, left + TILE),
                Window(
                    max(top, window.top),
                    max(left, window.left),
                    min(top + TILE, window.bottom),
                    min(left + TILE, window.right),
                ),
            )
            for top in range(window.top // TILE * TILE, window.bottom, TILE)
            for left in range(window.left // TILE * TILE, window.right, TILE)
        ]
