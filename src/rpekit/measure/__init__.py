"""Features of each cell, and unbiased statistics of the sheet."""

from rpekit.measure.intensity import full_range, range_note
from rpekit.measure.markers import measure_markers
from rpekit.measure.nuclei import count_nuclei
from rpekit.measure.summary import summarise
from rpekit.measure.table import Measurement, column, measure, measure_sheet
from rpekit.measure.tidy import grow_into, is_binary, tidy_labels
from rpekit.measure.verdicts import VERDICT_COLUMNS, judge

__all__ = [
    "VERDICT_COLUMNS",
    "Measurement",
    "column",
    "count_nuclei",
    "full_range",
    "grow_into",
    "is_binary",
    "judge",
    "measure",
    "measure_markers",
    "measure_sheet",
    "range_note",
    "summarise",
    "tidy_labels",
]
