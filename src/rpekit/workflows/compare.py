"""From a folder of results and a sample sheet to effects, plots and a report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rpekit.errors import RpekitError
from rpekit.io import read_sheet, staged_folder, write_table
from rpekit.io.staging import is_ours
from rpekit.report.comparison import write_comparison
from rpekit.study import Comparison, compare_samples, find_results, join, tidy_tables, wide_tables


def compare(
    results: str | os.PathLike[str],
    samples: str | os.PathLike[str],
    by: str,
    out: str | os.PathLike[str] | None = None,
    *,
    animal: str = "animal",
    paired: bool = False,
    as_groups: bool = False,
    reference: str | None = None,
    features: Sequence[str] = (),
    zones: Sequence[str] = (),
) -> Comparison:
    """Compare the results in a folder by a column of the sample sheet, with the animal as the unit.

    A column with three or more different numbers gives a trend, unless `as_groups`. Otherwise every pair of
    groups is compared, or each group with `reference`. `paired` compares within animals. With `out`, the
    tables, plots, methods and report are written to that folder.
    """
    if out is not None and is_ours(Path(out)) and not (Path(out) / "methods.txt").exists():
        raise RpekitError(
            f"{out}: this holds other results, which stay. Give the comparison a folder of its own."
        )
    sheet, found = read_sheet(samples), find_results(Path(results))
    joined = join(found, sheet, by=by, animal=animal, as_groups=as_groups)
    comparison = compare_samples(
        joined, sheet.name(by), paired=paired, reference=reference, features=features, zones=zones
    )
    if unused := sorted({result.folder.name for result in found} - {sample.name for sample in joined}):
        left_out = (
            f"The sheet doesn't name {len(unused)} of the results, such as {unused[0]}. They are left out."
        )
        comparison = replace(comparison, warnings=[*comparison.warnings, left_out])
    if out is not None:
        with staged_folder(Path(out)) as stage:
            _write(comparison, stage)
    return comparison


def _write(comparison: Comparison, folder: Path) -> None:
    tidy = tidy_tables(comparison)
    for name, table in tidy.items():
        write_table(table, folder / f"{name}.csv")
    write_table(tidy | wide_tables(comparison), folder / "comparison.xlsx")
    (folder / "methods.txt").write_text(comparison.methods + "\n", encoding="utf-8")
    write_comparison(comparison, folder)
