"""The pages of `function fit` and `function benchmark`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rpekit.function.breakdown import Breakdown
from rpekit.function.cells import CellFeatures
from rpekit.function.comparison import BY_GROUP, BY_TILE, CROSS_VALIDATION, MEAN, Comparison
from rpekit.function.model import FunctionModel
from rpekit.function.target import DISCLAIMER, UNITS
from rpekit.report import function_plots as plots
from rpekit.report.page import render
from rpekit.tiles import Array

_TITLES = {
    "approach": "Approach", "learner": "Regressor", "level": "Level", "n": "Rows",
    "mean_measured": "Mean measured", "mean_predicted": "Mean predicted", "mean_error": "Mean error",
    "rmse": "RMSE", "mape": "MAPE (%)", "r2": "R²", "squared_correlation": "Correlation²",
    "fit_seconds": "Fit (s)", "predict_ms_per_tile": "Predict (ms a tile)", "n_parameters": "Parameters",
    "first": "First", "second": "Second", "difference_in_absolute_error": "First's absolute error − second's",
    "tiles": "Training tiles", "start": "Start", "contour_dice": "Contour Dice", "region_dice": "Region Dice",
    "count_error": "Count error", "chi_squared": "Feature distance (χ²)",
}  # fmt: skip
_CURVES = (
    ("tiles", "contour_dice"), ("tiles", "region_dice"), ("tiles", "count_error"),
    ("tiles", "chi_squared"), ("region_dice", "chi_squared"), ("chi_squared", "rmse"),
)  # fmt: skip
_FEATURES_SHOWN = 10


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=_TITLES)


def write_fit_report(
    path: Path,
    model: FunctionModel,
    summary: Mapping[str, Any],
    held_out: pd.DataFrame,
    breakdowns: Sequence[Breakdown],
    telling: Breakdown | None,
    warnings: Sequence[str],
) -> None:
    """`telling` is a column that explains most of the score: it colours the plots, and comes first."""
    target, first = model.target, held_out["repeat"].to_numpy() == 0
    labels = telling.labels[first] if telling else None
    settings = {
        "Method": str(model.method),
        "Chosen in the folds": ", ".join(f"{name} × {n}" for name, n in summary["chosen_in_folds"].items()),
        "Parameters": f"{model.predictor.n_parameters:,}",
        "R² of each repeat": ", ".join(f"{r2:.3f}" for r2 in summary["r2_by_repeat"]),
        "Healthy above": "not set"
        if target.threshold is None
        else f"{target.threshold:g} {UNITS[target.unit]}",
    }
    if optics := model.optics:
        settings["Images"] = f"{optics.calibration}; channels {', '.join(optics.channels)}"
        settings["Pixel size"] = f"{optics.pixel_size_um:g} µm" if optics.pixel_size_um else "unknown"
    if isinstance(cells := model.describer, CellFeatures):
        settings["Cells"] = f"{cells.diameter:g} px wide, with {cells.borders} borders"
    render(
        "function_fit.html",
        path,
        model=model,
        unit=UNITS[target.unit],
        summary=summary,
        warnings=warnings,
        sentences=[line for line in summary["findings"] if line not in (*warnings, DISCLAIMER)],
        disclaimer=DISCLAIMER,
        scatter=plots.predictions(held_out[first], target.name, target.threshold, labels),
        residuals=plots.predictions(held_out[first], target.name, None, labels, residual=True),
        breakdowns=sorted(breakdowns, key=lambda breakdown: breakdown is not telling),
        titled=_titled,
        settings=settings,
    )


def write_benchmark_report(
    path: Path,
    comparison: Comparison,
    tables: Mapping[str, pd.DataFrame],
    breakdowns: Sequence[Breakdown],
    findings: Sequence[str],
    notes: Sequence[str],
    tile: Array | None,
    outlines: Mapping[str, Array],
) -> None:
    target, best, scores = comparison.data.target, comparison.best(), comparison.scores
    held_out = {str(method): comparison.held_out(method, BY_GROUP) for method in (*best, MEAN)}
    folded = scores[scores["scheme"] == CROSS_VALIDATION].assign(
        method=scores["approach"] + " " + scores["learner"]
    )
    names, costs = ["approach", "learner"], ["fit_seconds", "predict_ms_per_tile", "n_parameters"]

    def by_split(score: str) -> str:
        table = folded.pivot_table(score, "method", "split", sort=False, dropna=False)
        return plots.bars(table[[BY_GROUP, BY_TILE]], _TITLES[score])

    render(
        "function_benchmark.html",
        path,
        target=target.name,
        findings=findings,
        notes=notes,
        disclaimer=DISCLAIMER,
        rmse_bars=by_split("rmse"),
        mape_bars=by_split("mape") if scores["mape"].notna().all() else None,
        boxes=plots.error_boxes(
            {name: (t["predicted"] - t["measured"]).to_numpy() for name, t in held_out.items()}
        ),
        scores={
            key: rows.drop(columns=["split", "scheme", *costs])
            for key, rows in scores.groupby(["scheme", "split"])
        },
        by_group=BY_GROUP,
        costs=folded[folded["split"] == BY_GROUP][names + costs].dropna().astype({"n_parameters": int}),
        scatters={str(m): plots.predictions(held_out[str(m)], target.name, target.threshold) for m in best},
        residuals={
            str(m): plots.predictions(held_out[str(m)], target.name, None, residual=True) for m in best
        },
        importance={
            method: plots.bars(
                rows.head(_FEATURES_SHOWN).set_index("feature")[["r2_lost"]], "R² lost if shuffled"
            )
            for method, rows in comparison.importance.groupby("method", sort=False)
        },
        tables=tables,
        breakdowns=breakdowns,
        titled=_titled,
        pictures={}
        if tile is None
        else {n: plots.outlined(tile, x) for n, x in {"Tile": None, **outlines}.items()},
        curves=[plots.training_curve(tables["training_size"], *pair, _TITLES) for pair in _CURVES]
        if "training_size" in tables
        else [],
    )
