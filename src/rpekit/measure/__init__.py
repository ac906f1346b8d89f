"""Features of each cell, and unbiased statistics of the sheet."""

from rpekit.measure.intensity import full_range, range_note
from rpekit.measure.summary import summarise
from rpekit.measure.table import Measurement, column, measure, measure_sheet
from rpekit.measure.verdicts import VERDICT_COLUMNS, judge

__all__ = [
    "VERDICT_COLUMNS",
    "Measurement",
    "column",
    "full_range",
    "judge",
    "measure",
    "measure_sheet",
    "range_note",
    "summarise",
]
