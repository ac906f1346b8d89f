"""From the network's maps to cells: cut too finely, then keep or drop each border on its whole length."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rpekit.segment.basins import AREA, LENGTH, RIDGE, TISSUE, Basins, find_basins
from rpekit.segment.evidence import border_evidence, cell_evidence
from rpekit.tiles import Array

Verdict = Callable[[Array], Array]

_SMALLEST_CELL = 16  # working pixels; the usual cell has 280
_SURE_RIDGE = 0.75


@dataclass(frozen=True)
class Cells:
    """Regions that fill an image. Every array but `regions` is indexed by region id."""

    regions: Array  # int32, from 1
    is_cell: Array  # the other regions are background
    beside_background: Array
    area: Array
    evidence: Array

    @property
    def labels(self) -> Array:
        return np.where(self.is_cell, np.arange(len(self.is_cell), dtype=np.int32), 0).take(self.regions)

    @property
    def at_edge(self) -> Array:
        touches = np.zeros(len(self.is_cell), bool)
        touches[self.regions[[0, -1]]] = touches[self.regions[:, [0, -1]]] = True
        return touches


def by_strength(evidence: Array) -> Array:
    """A verdict on borders for a network that has no fitted judge yet."""
    return np.clip(evidence[:, 0] * 1.4, 0, 1)


def merge_rounds(basins: Basins, is_real_border: Verdict) -> Iterator[tuple[Basins, Array, Array]]:
    """The state before each round of merging, and the last.

    With the regions come the region of each first basin, and the strongest border dropped within each region.
    """
    region_of = np.arange(len(basins.totals), dtype=np.int32)
    strongest_dropped = np.zeros(len(region_of))
    while True:
        yield basins, region_of, strongest_dropped
        rows, belief = _weakest_borders(basins, is_real_border)
        if not len(rows):
            return
        kept, gone = basins.pairs[rows].T
        survives = np.ones(len(basins.totals), bool)
        survives[gone] = False
        new_ids = np.cumsum(survives, dtype=np.int32) - 1
        new_ids[gone] = new_ids[kept]
        strongest = np.maximum.reduce([belief, strongest_dropped[kept], strongest_dropped[gone]])
        basins, region_of, strongest_dropped = (
            basins.joined(new_ids),
            new_ids[region_of],
            strongest_dropped[survives],
        )
        strongest_dropped[new_ids[kept]] = strongest


def find_cells(border: Array, tissue: Array, is_real_border: Verdict) -> Cells:
    """`border` and `tissue` are probabilities, as uint8."""
    labels, basins = find_basins(border, tissue)
    basins, region_of, strongest_dropped = deque(merge_rounds(basins, is_real_border), 1)[0]
    area = basins.totals[:, AREA]
    is_cell = basins.totals[:, TISSUE] > 0.5 * area
    beside_background = np.zeros_like(is_cell)
    beside_background[basins.pairs[~is_cell[basins.pairs].all(axis=1)]] = True
    return Cells(
        region_of.take(labels), is_cell, beside_background, area, cell_evidence(basins, strongest_dropped)
    )


def doubtful_borders(basins: Basins) -> Array:
    """The rows of the borders that need a verdict. Most are plain to see, and are spared the cost."""
    weak = basins.border_totals[:, RIDGE] < _SURE_RIDGE * basins.border_totals[:, LENGTH]
    return np.flatnonzero(weak | (_smaller_area(basins) < 3 * _SMALLEST_CELL))


def _smaller_area(basins: Basins) -> Array:
    return np.minimum(basins.totals[basins.pairs[:, 0], AREA], basins.totals[basins.pairs[:, 1], AREA])


def _weakest_borders(basins: Basins, is_real_border: Verdict) -> tuple[Array, Array]:
    """The false borders that are the weakest of both their basins, and the belief in each.

    Dropping only these in a round makes the result depend on nothing far away, so that tiles agree.
    """
    rows = doubtful_borders(basins)
    belief = is_real_border(border_evidence(basins, rows))
    belief = np.where(_smaller_area(basins)[rows] < _SMALLEST_CELL, 0.2 * belief, belief)
    order = np.argsort(belief, kind="stable")[: np.count_nonzero(belief < 0.5)]
    rows, belief = rows[order], belief[order]
    ends, rank = basins.pairs[rows], np.arange(len(rows))
    best = np.full(len(basins.totals), len(rows))
    np.minimum.at(best, ends.ravel(), rank.repeat(2))
    mutual = (best[ends] == rank[:, None]).all(axis=1)
    return rows[mutual], belief[mutual]
