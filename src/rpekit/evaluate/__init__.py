"""Pixel and cell scores against true labels."""

from rpekit.evaluate.matching import Matches, match_cells
from rpekit.evaluate.scores import Scores
from rpekit.evaluate.scores import score as evaluate

__all__ = ["Matches", "Scores", "evaluate", "match_cells"]
