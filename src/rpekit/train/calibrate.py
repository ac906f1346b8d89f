"""Fitting a network's two judges: which borders are real, and how likely each cell is to be right."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from rpekit.evaluate import match_cells
from rpekit.segment.basins import find_basins
from rpekit.segment.cells import doubtful_borders, find_cells
from rpekit.segment.evidence import Judge, border_evidence
from rpekit.segment.model import Network
from rpekit.tiles import Array

_MOST_ROWS = 150_000


@dataclass(frozen=True)
class Example:
    contrast: Array
    labels: Array
    complete: bool  # label 0 is background, rather than unknown


def fit_judges(network: Network, examples: Sequence[Example]) -> tuple[Judge, Judge]:
    maps = [network(example.contrast) for example in examples]
    is_real_border = _fit([_borders(*pair, example) for pair, example in zip(maps, examples, strict=True)])
    return is_real_border, _fit(
        [_cells(*pair, example, is_real_border) for pair, example in zip(maps, examples, strict=True)]
    )


def _borders(border: Array, tissue: Array, example: Example) -> tuple[Array, Array]:
    """A border is real if the basins on its two sides lie mostly in different true cells."""
    labels, basins = find_basins(border, tissue)
    base = int(example.labels.max()) + 1
    keys, counts = np.unique(labels.astype(np.int64) * base + example.labels, return_counts=True)
    basin, true = np.divmod(keys[np.argsort(counts, kind="stable")], base)
    lies_in = np.zeros(len(basins.totals), int)
    lies_in[basin] = true
    rows = doubtful_borders(basins)
    if not example.complete:
        rows = rows[lies_in[basins.pairs[rows]].any(axis=1)]
    first, second = lies_in[basins.pairs[rows]].T
    return border_evidence(basins, rows), first != second


def _cells(border: Array, tissue: Array, example: Example, is_real_border: Judge) -> tuple[Array, Array]:
    cells = find_cells(border, tissue, is_real_border)
    matches = match_cells(cells.labels, example.labels)
    judged = np.flatnonzero(cells.is_cell) if example.complete else matches.counted
    return cells.evidence[judged], np.isin(judged, matches.pairs[:, 0])


def _fit(parts: Sequence[tuple[Array, Array]]) -> Judge:
    evidence, answers = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    # One made-up row of each kind lets a network that found nothing be fitted, and then refused.
    evidence, answers = np.vstack([evidence, np.zeros((2, evidence.shape[1]))]), np.r_[answers, False, True]
    rows = np.random.default_rng(0).permutation(len(answers))[:_MOST_ROWS]
    mean, spread = evidence.mean(axis=0), evidence.std(axis=0) + 1e-3
    classifier = MLPClassifier(
        (24,),
        alpha=0.01,
        batch_size=min(512, len(rows)),
        learning_rate_init=3e-3,
        max_iter=40,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        classifier.fit(((evidence[rows] - mean) / spread).astype(np.float32), answers[rows])
    (hidden, output), (hidden_bias, output_bias) = classifier.coefs_, classifier.intercepts_
    hidden = hidden / spread[:, None]
    weights = hidden, hidden_bias - mean @ hidden, output[:, 0], output_bias
    return Judge(*(array.astype(np.float32) for array in weights))
