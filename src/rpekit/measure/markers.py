"""Further channels, measured at the border of each cell and in its interior."""

import math
from collections.abc import Mapping, Sequence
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


def measure_markers(
    labels: Plane, planes: Mapping[str, Plane], cells: pd.DataFrame, *, mapper: Mapper = on_threads
) -> pd.DataFrame:
    """Columns `marker_<name>_mean`, `_border` and `_interior` of each plane, for a table from `measure`.

    They are means in the plane's own units. The border is the cell's outer band, a tenth of the typical
    cell's width deep and at least 1 px; the interior is the rest.
    """
    for plane in planes.values():
        check_planes(labels, plane)
    means = np.empty((len(cells), 3 * len(planes)))
    if means.size:
        boxes = cells_of(cells)
        depth = max(round(BORDER_DEPTH * typical_width(boxes)), 1)
        work = batches(boxes, margin=1)
        results = mapper(partial(_means, labels, list(planes.values()), depth), work)
        for batch, found in zip(work, results, strict=True):
            means[batch.rows] = found
    names = [f"marker_{name}_{part}" for name in planes for part in ("mean", "border", "interior")]
    return pd.DataFrame(means, columns=names, index=cells.index)


def _means(labels: Plane, planes: Sequence[Plane], depth: int, batch: Batch) -> Array:
    ids = batch.read(labels, np.uint32)
    distance = cv2.distanceTransform((~outline(ids)).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    interior, sums = distance > depth - 0.5, np.zeros((len(planes), len(batch.rows), 2, 2))
    for plane, own in zip(planes, sums, strict=True):
        _add_up(ids, batch.read(plane, np.float64), interior, batch.local_cells, own)
    totals, counts = np.moveaxis(np.concatenate([sums.sum(axis=2, keepdims=True), sums], axis=2), -1, 0)
    return np.hstack(totals / np.where(counts, counts, np.nan))


@numba.njit(cache=True, nogil=True)
def _add_up(labels: Array, pixels: Array, interior: Array, cells: Array, sums: Array) -> None:
    for cell in range(len(cells)):
        for y in range(cells[cell, 1], cells[cell, 3]):
            for x in range(cells[cell, 2], cells[cell, 4]):
                if labels[y, x] == cells[cell, 0] and math.isfinite(pixels[y, x]):
                    sums[cell, int(interior[y, x]), 0] += pixels[y, x]
                    sums[cell, int(interior[y, x]), 1] += 1
