"""Statistics of the usable cells."""

import numpy as np
import pandas as pd

from rpekit.measure.table import column
from rpekit.tiles import Array

_MEANS = {
    "mean_aspect_ratio": "aspect_ratio",
    "mean_solidity": "solidity",
    "mean_intensity": "intensity_mean",
    "mean_entropy": "entropy",
}


def summarise(cells: pd.DataFrame, rows: Array | None = None) -> dict[str, float | None]:
    """Weighted statistics of the usable cells in a table from `judge`; None where no cell gives one.

    `rows` (a mask or positions) picks a zone without copying the table. Choose zones by centroid: a rule
    about touching would favour small cells again.
    """
    chosen = np.arange(len(cells))[slice(None) if rows is None else np.asarray(rows)]
    usable = chosen[cells["usable"].to_numpy(bool)[chosen]]

    def values(name: str) -> Array:
        return cells[name].to_numpy()[usable].astype(np.float64)

    weight, neighbor_weight = values("weight"), values("neighbor_weight")
    area_name = column(cells, "area")
    area, sides = values(area_name), values("n_neighbors")
    mean_area = _mean(area, weight)
    statistics = {
        "n_cells": len(chosen),
        "n_usable": len(usable),
        "n_neighbors_reliable": int(np.count_nonzero(neighbor_weight)),
        "density_per_mm2" if area_name == "area_um2" else "density_per_megapixel": 1e6 / mean_area,
        f"mean_{area_name}": mean_area,
        "cv_area": _deviation(area, weight) / mean_area,
        "percent_hexagonal": 100 * _mean(sides == 6, neighbor_weight),
        "mean_neighbors": _mean(sides, neighbor_weight),
        "mean_hexagonality": _mean(values("hexagonality"), weight),
    }
    markers = (
        name for name in cells if name.startswith("marker_") and name.endswith(("_border", "_interior"))
    )
    for key, name in (_MEANS | {f"mean_{name}": name for name in markers}).items():
        if name in cells:
            statistics[key] = _mean(values(name), weight)
    if "n_nuclei" in cells:
        nuclei = values("n_nuclei")
        # No nucleus seen means that the stain or the focus failed there, not that the cell has one.
        statistics["percent_multinucleate"] = 100 * _mean(nuclei > 1, weight * (nuclei > 0))
    return {key: None if np.isnan(value) else value for key, value in statistics.items()}


def _mean(values: Array, weight: Array) -> float:
    known = np.isfinite(values)
    total = weight[known].sum()
    return float((values * weight)[known].sum() / total) if total else np.nan


def _deviation(values: Array, weight: Array) -> float:
    """The standard deviation, with the divisor n − 1 when all weights are equal."""
    if len(values) < 2:
        return np.nan
    share = weight / weight.sum()
    return float(np.sqrt(_mean((values - _mean(values, share)) ** 2, share) / (1 - (share**2).sum())))
