"""Which cells count, and how much each must weigh so that leaving out the others causes no bias."""

import numpy as np
import pandas as pd

from rpekit.measure.boxes import cells_of
from rpekit.measure.table import Measurement, column
from rpekit.tiles import Array

VERDICT_COLUMNS = ["label", "confidence", "usable", "excluded_because"]
# A neighbour that is only cut by an edge still counts as one cell, if its visible borders are this sure.
SURE = 0.5
# A band of lost cells touches about four kept ones for each cell width along one side of a zone.
CONTACTS_PER_WIDTH = 4
LARGEST_WEIGHED = 4  # mean perimeters; past this, one giant would stand for too many


def judge(measurement: Measurement, verdicts: pd.DataFrame | None = None) -> pd.DataFrame:
    """The table of cells.csv: measurements, verdicts, and the weights that `summarise` needs.

    `verdicts` has the columns of `Segmentation.cells`. A cell that has none is usable unless it touches
    the edge of the image or of the tissue. docs/columns.md explains the weights.
    """
    cells = measurement.cells
    label, top, left, bottom, right = cells_of(cells).T
    height, width = measurement.shape
    cut = (top == 0) | (left == 0) | (bottom == height) | (right == width)
    enclosed = cells["border_or_background_neighbor"].to_numpy() == 0

    confidence, reason = np.ones(len(cells)), np.full(len(cells), "", object)
    reason[~enclosed], reason[cut] = "tissue_edge", "image_edge"
    if verdicts is not None and len(verdicts):
        row = pd.Index(verdicts["label"]).get_indexer(label)
        given = row >= 0
        confidence[given] = verdicts["confidence"].to_numpy()[row[given]]
        reason[given] = verdicts["excluded_because"].fillna("").to_numpy(object)[row[given]]
    usable = reason == ""

    first, second = np.searchsorted(label, measurement.contacts).T

    def neighbours_among(chosen: Array) -> Array:
        return np.bincount(first[chosen[second]], minlength=len(cells)) + np.bincount(
            second[chosen[first]], minlength=len(cells)
        )

    # Miles-Lantuéjoul: the inverse of the share of positions at which the cell would clear the frame.
    room = np.maximum(height - (bottom - top) - 1, 1) * np.maximum(width - (right - left) - 1, 1)
    weight = np.where(usable, height * width / room, 0.0)
    neighbor_weight = np.zeros(len(cells))
    at_edge = (reason == "image_edge") | (reason == "tissue_edge")
    doubtful_neighbours = neighbours_among(~(usable | (reason == "region") | at_edge & (confidence >= SURE)))
    reliable = usable & enclosed & (doubtful_neighbours == 0)
    if usable.any():
        # What the user takes out is chosen by centroid or by hand, not by touching something.
        lost = ~usable & ~cut & (reason != "user") & (reason != "region")
        exposure = neighbours_among(lost)[usable].mean() / CONTACTS_PER_WIDTH
        perimeter = cells[column(cells, "perimeter")].to_numpy()
        weight *= np.exp(exposure * (np.minimum(perimeter / perimeter[usable].mean(), LARGEST_WEIGHED) - 1))
        weight /= weight[usable].mean()
    if reliable.any():
        exposed = usable & (doubtful_neighbours > 0)
        risk = (
            -np.log1p(-exposed.sum() / usable.sum())
            / 6
            / (doubtful_neighbours[exposed].mean() if exposed.any() else 1)
        )
        sides = np.minimum(cells["n_neighbors"].to_numpy(), 6 * LARGEST_WEIGHED)
        neighbor_weight = reliable * weight * np.exp(risk * (sides - 6))

    verdict = {"label": label, "confidence": confidence, "usable": usable}
    verdict["excluded_because"] = pd.array(reason, "str")
    weights = {"weight": weight, "neighbors_reliable": reliable, "neighbor_weight": neighbor_weight}
    features = {name: cells[name].to_numpy() for name in cells.columns.drop("label")}
    return pd.DataFrame(verdict | features | weights, copy=False)
