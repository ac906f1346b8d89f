"""Group comparison, with the animal as the unit."""

from rpekit.study.by_animal import estimate_effects, pool_by_animal
from rpekit.study.comparison import Comparison, compare_samples
from rpekit.study.design import Design, plan
from rpekit.study.features import title
from rpekit.study.samples import Sample, find_results, join
from rpekit.study.tables import short_names, tidy_tables, wide_tables

__all__ = [
    "Comparison",
    "Design",
    "Sample",
    "compare_samples",
    "estimate_effects",
    "find_results",
    "join",
    "plan",
    "pool_by_animal",
    "short_names",
    "tidy_tables",
    "title",
    "wide_tables",
]
