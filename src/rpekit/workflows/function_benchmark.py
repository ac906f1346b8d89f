"""The paper's comparison of approaches, on the user's data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rpekit import io
from rpekit.errors import RpekitError
from rpekit.function.breakdown import break_down, shortcut
from rpekit.function.cells import CellFeatures
from rpekit.function.comparison import BY_GROUP, BY_TILE, compare_methods
from rpekit.function.images import Micrograph
from rpekit.function.masks import MaskedTile, score_masks
from rpekit.function.methods import APPROACHES
from rpekit.function.target import DISCLAIMER, Target
from rpekit.function.training_size import STUDY_NETWORKS, study_training_size
from rpekit.measure import tidy_labels
from rpekit.report.function import write_benchmark_report
from rpekit.workflows import function_data
from rpekit.workflows.job import read_mask
from rpekit.workflows.options import PathLike
from rpekit.workflows.progress import log

_MOST_MASKED_TILES = 1000


@dataclass(frozen=True)
class Benchmark:
    """`scores` has a row for each method, split and scheme."""

    folder: Path
    scores: pd.DataFrame
    findings: list[str]


def benchmark_function(
    sheet: PathLike,
    out: PathLike,
    *,
    target: str,
    group: str | None = None,
    approaches: Sequence[str] = (),
    features: Sequence[str] = (),
    segmenter: PathLike | None = None,
    unit: str | None = None,
    insert_area_cm2: float | None = None,
    blank_ohm: float | None = None,
    by: Sequence[str] = (),
    pixel_size_um: float | None = None,
    preset: str = "compact",
    steps: int | None = None,
    study: str = "compact",
    seed: int = 0,
) -> Benchmark:
    """Score every approach and regressor, and write `report.html` and its tables to the folder `out`.

    A `labels` or `mask` column adds segmentation scores and the training-size study, on the network `study`.
    """
    table = io.read_sheet(sheet)
    group, by = function_data.required_group(table, group), [table.name(column) for column in by]
    goal = Target.stated(table.name(target), unit, None, insert_area_cm2, blank_ohm)
    function_data.check_choice("study", study, [*STUDY_NETWORKS, "none"])
    approaches, notes = approaches or APPROACHES, []
    if "image" in table and not features and (missing := _missing_extra()):
        if list(approaches) == ["network"]:
            raise RpekitError(missing)
        approaches, study = [name for name in approaches if name != "network"], "none"
        notes.append(f"No network was trained. {missing}")
    with io.staged_folder(Path(out)) as stage:
        data = function_data.load_data(
            table,
            goal,
            group,
            approaches,
            features=features,
            segmenter=segmenter,
            pixel_size_um=pixel_size_um,
        )
        cells = data.describers.get("cells")
        masked = _masked_tiles(table, pixel_size_um) if cells else []
        methods = function_data.list_methods(data, approaches, None, preset, steps, seed)
        sample = Micrograph(io.Input(table.images()[0])).middle if data.optics else None
        comparison = compare_methods(data, methods, sample, seed, function_data.with_time_left)
        tables = {"scores": comparison.scores, "tests": comparison.tests, "importance": comparison.importance}
        outlines = {}
        if masked and isinstance(cells, CellFeatures):
            tables["masks"] = pd.DataFrame([score_masks(masked, cells)])
            outlines = {
                "True mask": masked[0].labels,
                "Segmenter in use": cells.outline(masked[0].pixels).labels[:, :],
            }
            if study != "none":
                log.info("Training segmenters on more and more tiles.")
                try:
                    tables["training_size"], outlines, shown = study_training_size(
                        data, masked, cells, study, steps, seed, stage.parent, function_data.with_time_left
                    )
                    masked = [shown]
                except RpekitError as error:
                    notes.append(f"No training-size study. {error}")
        for name, frame in tables.items():
            io.write_table(frame, stage / f"{name}.csv")

        best = comparison.best()
        held_out = comparison.held_out(best[0], BY_GROUP)
        breakdowns = break_down(held_out, table, by, ["image", goal.name, *data.tiles.names.get("table", [])])
        notes += [telling[1]] if (telling := shortcut(held_out, breakdowns)) else []
        findings = function_data.describe(table, data, group) + [
            f"{method}: R² {comparison.r2(method, BY_GROUP):.2f} by group, and "
            f"{comparison.r2(method, BY_TILE):.2f} by tile, which leaks."
            for method in best
        ]
        tile = masked[0].pixels if masked else None
        write_benchmark_report(
            stage / "report.html", comparison, tables, breakdowns, findings, notes, tile, outlines
        )
    return Benchmark(Path(out), comparison.scores, [*findings, *notes, DISCLAIMER])


def _missing_extra() -> str | None:
    try:
        import rpekit.train  # noqa: F401
    except RpekitError as error:
        return str(error)
    return None


def _masked_tiles(sheet: io.Sheet, pixel_size_um: float | None) -> list[MaskedTile]:
    sources = [io.Input(path, sheet, index) for index, path in enumerate(sheet.images())]
    masks = [(source, path) for source in sources if (path := source.file("labels") or source.file("mask"))]
    tiles = []
    for source, path in masks:
        image, micrograph = io.read_image(source.path), Micrograph(source, pixel_size_um)
        labels = tidy_labels(read_mask(path, image, image.plane(0)))
        pairs = zip(micrograph.windows, micrograph.tiles(), strict=True)
        own = [MaskedTile(source.index, pixels, labels[window.slices]) for window, pixels in pairs]
        tiles += [tile for tile in own if tile.is_usable][: max(_MOST_MASKED_TILES // len(masks), 1)]
    return tiles
