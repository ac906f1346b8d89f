"""From labels to a finished result: tables, zones, summary and report. Saving corrections uses it too."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from rpekit import io
from rpekit.flatmount import Survey, Zoning, survey
from rpekit.measure import count_nuclei, judge, measure_markers, measure_sheet, summarise
from rpekit.measure.table import to_seven_digits
from rpekit.report.cell_map import PREVIEW_FILE, Picture, preview
from rpekit.report.result import REPORT_FILE, write_report
from rpekit.tiles import Mapper, Plane, on_threads
from rpekit.workflows.quality import intensity_notes, quality_flags
from rpekit.workflows.source import Source

OVERVIEW_SIDE = 1400


def write_result(
    folder: Path,
    source: Source,
    labels: Plane,
    verdicts: pd.DataFrame | None,
    record: dict[str, Any],
    zoning: Zoning,
    mapper: Mapper = on_threads,
) -> dict[str, Any]:
    """Measure `labels`, write every file of a result into `folder`, and return its summary.

    `record` says where the labels came from. An earlier summary will do: all that is measured is replaced.
    """
    size = source.pixel_size_um
    with ThreadPoolExecutor(2) as beside:
        picturing = beside.submit(_picture, source, labels)
        measurement = measure_sheet(
            labels, source.borders, pixel_size_um=size, intensity_range=source.intensity_range, mapper=mapper
        )
        cells, contacts = judge(measurement, verdicts), measurement.contacts
        del measurement
        extras = [measure_markers(labels, source.markers, cells, mapper=mapper)]
        if source.nuclei is not None:
            extras.insert(0, count_nuclei(labels, source.nuclei, cells, mapper=mapper))
        # The survey keeps only one core busy.
        writing = [beside.submit(io.write_labels, folder / io.LABELS_FILE, labels, size)]
        picture = picturing.result()
        overviews = picture.label_overview, picture.border_overview, picture.step
        surveyed = survey(
            pd.concat([cells, *extras], axis=1), contacts, *overviews, zoning=zoning, pixel_size_um=size
        )
        del cells, contacts, extras

        summary = _summary(record, source, surveyed, zoning)
        writing.append(beside.submit(io.write_table, to_seven_digits(surveyed.cells), folder / io.CELLS_FILE))
        write_report(folder / REPORT_FILE, summary, surveyed, picture)
        (folder / PREVIEW_FILE).write_bytes(preview(picture, surveyed.cells))
        for name in ("zones", "profile", "patches"):
            io.write_table(getattr(surveyed, name), folder / f"{name}.csv")
        for task in writing:
            task.result()
    text = json.dumps(summary, indent=2, allow_nan=False)
    (folder / io.SUMMARY_FILE).write_text(text + "\n", encoding="ascii", newline="\n")
    return json.loads(text)


def _picture(source: Source, labels: Plane) -> Picture:
    label_overview, step = io.overview_labels(labels, OVERVIEW_SIDE)
    border_overview, _ = io.overview(source.borders, OVERVIEW_SIDE)
    return Picture(labels, source.borders, source.nuclei, label_overview, border_overview, step)


def _summary(record: dict[str, Any], source: Source, surveyed: Survey, zoning: Zoning) -> dict[str, Any]:
    cells, landmarks = surveyed.cells, surveyed.landmarks
    statistics = summarise(cells)
    reasons = cells["excluded_because"].value_counts().sort_index()
    measured = {
        "format_version": io.FORMAT_VERSION,
        "name": record["name"],
        "n_cells": statistics["n_cells"],
        "n_usable": statistics["n_usable"],
        "pixel_size_um": source.pixel_size_um,
        "optic_nerve_head": landmarks and {"x": landmarks.x, "y": landmarks.y},
        "statistics": statistics,
        "excluded": {reason: int(count) for reason, count in reasons.items() if reason},
        "landmarks": landmarks and asdict(landmarks),
        "flags": quality_flags(surveyed),
        "notes": [*surveyed.notes, *intensity_notes(cells, source.intensity_range)],
        "settings": source.settings | {"zoning": zoning.to_json()},
    }
    return measured | {key: value for key, value in record.items() if key not in measured}
