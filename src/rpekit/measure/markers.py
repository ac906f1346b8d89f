"""A further channel, measured at the border of each cell and in its interior."""

import math
from functools import partial

import cv2
import numba
import numpy as np
import pandas as pd

from rpekit.measure.boxes import Batch, batches, cells_of, typical_width
from rpekit.measure.table import check_planes
from rpekit.segment.basins import outline
from rpekit.tiles import Array, Mapper, Plane, on_threads

BORDER_DEPTH = 0.1  # of the typical cell's width


def measure_marker(
    labels: Plane, plane: Plane, name: str, cells: pd.DataFrame, *, mapper: Mapper = on_threads
) -> pd.DataFrame:
    """Columns `marker_<name>_mean`, `_border` and `_interior` for a table from `measure`.

    They are means in the plane's own units. The border is the cell's outer band, a tenth of the typical
    cell's width deep and at least 1 px; the interior is the rest.
    """
    check_planes(labels, plane)
    means = np.empty((len(cells), 3))
    if len(cells):
        boxes = cells_of(cells)
        depth = max(round(BORDER_DEPTH * typical_width(boxes)), 1)
        work = batches(boxes, margin=1)
        for batch, found in zip(work, mapper(partial(_means, labels, plane, depth), work), strict=True):
            means[batch.rows] = found
    names = [f"marker_{name}_{part}" for part in ("mean", "border", "interior")]
    return pd.DataFrame(means, columns=names, index=cells.index)


def _means(labels: Plane, plane: Plane, depth: int, batch: Batch) -> Array:
    ids = batch.read(labels, np.uint32)
    distance = cv2.distanceTransform((~outline(ids)).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    sums = np.zeros((len(batch.rows), 2, 2))
    _add_up(ids, batch.read(plane, np.float64), distance > depth - 0.5, batch.local_cells, sums)
    totals, counts = np.concatenate([sums.sum(axis=1, keepdims=True), sums], axis=1).T
    return (totals / np.where(counts, counts, np.nan)).T


@numba.njit(cache=True, nogil=True)
def _add_up(labels: Array, pixels: Array, interior: Array, cells: Array, sums: Array) -> None:
    for cell in range(len(cells)):
        for y in range(cells[cell, 1], cells[cell, 3]):
            for x in range(cells[cell, 2], cells[cell, 4]):
                if labels[y, x] == cells[cell, 0] and math.isfinite(pixels[y, x]):
                    sums[cell, int(interior[y, x]), 0] += pixels[y, x]
                    sums[cell, int(interior[y, x]), 1] += 1
