"""The page and the table that list every result in a folder."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from rpekit import io
from rpekit.errors import RpekitError
from rpekit.report.cell_map import PREVIEW_FILE
from rpekit.report.page import data_uri, render
from rpekit.report.result import REPORT_FILE, STATISTICS

PAGE, TABLE = "index.html", "index.csv"
# How each file starts or what it holds, which tells ours from a user's of the same name.
INDEX_FILES = {PAGE: b'<p class="kind">rpekit results</p>', TABLE: b'"result","image","corrected","flags"'}


def check_index_is_ours(out: Path) -> None:
    if foreign := _foreign_file(out):
        raise RpekitError(f"{foreign}: rpekit didn't write this and won't replace it. Choose another folder.")


def write_index(out: Path, summaries: dict[str, dict[str, Any]], failures: list[str]) -> Path | None:
    """List the results, by folder name, and the failures, worst first. One result alone needs no index."""
    if (
        not summaries
        or _foreign_file(out)
        or (len(summaries) + len(failures) < 2 and not (out / PAGE).exists())
    ):
        return None
    rows = [_row(out / name, summary) for name, summary in summaries.items()]
    rows.sort(key=lambda row: (row["n_usable"] > 0, -len(row["flags"]), -row["unclear"]))
    with io.staged_file(out / PAGE) as page:
        render("index.html", page, name=out.resolve().name, rows=rows, failures=failures)
    table = [
        {"result": name, "image": summary["input"]["path"], "corrected": summary["corrected"]}
        | {"flags": " ".join(summary["flags"]), "pixel_size_um": summary["pixel_size_um"]}
        | summary["statistics"]
        for name, summary in summaries.items()
    ]
    with io.staged_file(out / TABLE) as path:
        io.write_table(pd.DataFrame(table), path)
    return out / PAGE


def _foreign_file(out: Path) -> Path | None:
    paths = (out / name for name in INDEX_FILES)
    return next(
        (path for path in paths if path.exists() and INDEX_FILES[path.name] not in path.read_bytes()), None
    )


def _row(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    statistics, preview = summary["statistics"], folder / PREVIEW_FILE
    shown = (
        "density_per_mm2",
        "density_per_megapixel",
        "mean_area_um2",
        "mean_area_px",
        "cv_area",
        "percent_hexagonal",
    )
    return summary | {
        "name": folder.name,
        "link": f"{quote(folder.name)}/{REPORT_FILE}",
        "preview": data_uri("image/jpeg", preview.read_bytes()) if preview.is_file() else None,
        "unclear": summary["excluded"].get("unclear", 0) / max(summary["n_cells"], 1),
        "figures": [(statistics[key], STATISTICS[key][1]) for key in shown if key in statistics],
    }
