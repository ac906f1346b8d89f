"""Pixel and cell scores against true labels."""

from rpekit.evaluate.matching import Matches, match_cells
from rpekit.evaluate.scores import Scores
from rpekit.evaluate.sets import evaluate, evaluate_each

__all__ = ["Matches", "Scores", "evaluate", "evaluate_each", "match_cells"]
