"""Which cells share a pixel edge."""

import numba
import numpy as np

from rpekit.tiles import Array


def find_neighbours(labels: Array, cells: Array) -> tuple[dict[str, Array], Array]:
    """Neighbour features of `cells`, and their pairs of labels in which the cell has the lower one."""
    counts = np.zeros((len(cells), 2), np.int64)
    # Each pixel is beside at most four cells. Pages that are never written cost nothing.
    beside = np.empty(4 * labels.size, np.uint32)
    total = _list_neighbours(labels, cells, counts, beside)
    pairs = np.column_stack([np.repeat(cells[:, 0], counts[:, 0]).astype(np.uint32), beside[:total]])
    features: dict[str, Array] = {
        "n_neighbors": counts[:, 0].astype(np.int32),
        "border_or_background_neighbor": counts[:, 1].astype(np.int8),
    }
    return features, pairs[pairs[:, 0] < pairs[:, 1]]


@numba.njit(cache=True, nogil=True)
def _list_neighbours(labels: Array, cells: Array, counts: Array, beside: Array) -> int:
    total = 0
    for cell in range(len(cells)):
        label, left, first = cells[cell, 0], cells[cell, 2] - 1, total
        for y in range(cells[cell, 1], cells[cell, 3]):
            above, row, below = labels[y - 1, left:], labels[y, left:], labels[y + 1, left:]
            for x in range(1, cells[cell, 4] - left):
                around = above[x], row[x - 1], row[x + 1], below[x]
                differs = (
                    (around[0] ^ label) | (around[1] ^ label) | (around[2] ^ label) | (around[3] ^ label)
                )
                if row[x] != label or not differs:
                    continue
                for other in around:
                    if other == 0:
                        counts[cell, 1] = 1
                    elif other != label:
                        known = total - 1
                        while known >= first and beside[known] != other:
                            known -= 1
                        if known < first:
                            beside[total] = other
                            total += 1
        counts[cell, 0] = total - first
    return total
