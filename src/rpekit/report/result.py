"""The report of one image."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rpekit.flatmount import Survey
from rpekit.measure import column
from rpekit.report import charts
from rpekit.report.cell_map import Picture, map_data
from rpekit.report.colours import REASONS, views_of
from rpekit.report.page import number, percent, render

REPORT_FILE = "report.html"
PATCHES_LISTED = 12
FEWEST_IN_BIN = 20

# The name and unit of each statistic that a page shows, where the result has it.
STATISTICS = {
    "density_per_mm2": ("Density", "cells/mm²"),
    "density_per_megapixel": ("Density", "cells/Mpx"),
    "mean_area_um2": ("Mean area", "µm²"),
    "mean_area_px": ("Mean area", "px²"),
    "cv_area": ("CV of area", ""),
    "percent_hexagonal": ("Hexagonal", "%"),
    "mean_aspect_ratio": ("Elongation", ""),
    "percent_multinucleate": ("Multinucleate", "%"),
}
_SHARES = {
    "tissue_area_mm2": ("Tissue", "mm²"),
    "percent_usable": ("Usable", "%"),
    "percent_doubtful": ("Doubtful", "%"),
    "percent_cell_free": ("Cell-free", "%"),
    "percent_in_patches": ("In patches", "%"),
}
_MEANINGS = {
    "Density": "of usable cells",
    "Mean area": "corrected for edges",
    "CV of area": "SD over mean",
    "Hexagonal": "have six neighbours",
    "Elongation": "major over minor axis",
    "Multinucleate": "two or more nuclei",
}
_CENTRES = {"nerve_head": "optic nerve head", "outline": "middle of the rim", "user": "as given"}


def write_report(path: Path, summary: dict[str, Any], survey: Survey, picture: Picture) -> None:
    """Write one HTML file that opens offline. `summary` is the content of summary.json."""
    cells, landmarks, pixel_size = survey.cells, survey.landmarks, summary["pixel_size_um"]
    views = {view.key: view for view in views_of(cells, survey.patches)}
    guides = {
        "pixelSize": pixel_size,
        "centre": landmarks and (landmarks.x + 0.5, landmarks.y + 0.5),
        "rings": survey.ring_edges_px,
    }
    patches = survey.patches.rename(columns={"area_um2": "area", "area_px": "area"})
    patches = patches.sort_values(["beside_damage", "area"], ascending=[True, False])
    sights = patches.head(PATCHES_LISTED)[["x", "y"]].to_numpy()
    render(
        "result.html",
        path,
        summary=summary,
        headlines=_headlines(summary),
        map=map_data(picture, cells, [*views.values()], sights) | guides | {"patches": sights.tolist()},
        heat_maps=[view for view in views.values() if view.usable_only],
        status=views["status"],
        distributions=_distributions(cells, views["area"].unit),
        exclusions=_exclusions(cells),
        cell_free=survey.zones["percent_cell_free"].iloc[0],
        zones=_zone_table(survey.zones),
        profiles=_profiles(survey, pixel_size),
        fewest_in_bin=FEWEST_IN_BIN,
        patch_view=views.get("patch"),
        patches=patches.head(PATCHES_LISTED).to_dict("records"),
        n_patches=len(patches),
        area_unit=views["area"].unit,
        settings=describe_settings(summary) | _provenance(summary),
    )


def describe_settings(summary: dict[str, Any]) -> dict[str, str]:
    """The main settings in words, saying which of them were found from the image."""
    settings, channels, landmarks = summary["settings"], summary["input"]["channels"], summary["landmarks"]

    def stated(name: str, text: str, origin: str = "found") -> str:
        return f"{text} ({origin if name in summary['inferred'] else 'given'})"

    described = {"Pixel size": "unknown, so sizes are in pixels (give --pixel-size for µm)"}
    if size := summary["pixel_size_um"]:
        described["Pixel size"] = stated("pixel_size_um", f"{size:.4g} µm", "from the file")
    if len(channels) > 1:
        described["Border channel"] = stated("channel", channels[settings["channel"]])
    if settings["borders"]:
        described["Borders"] = stated("borders", settings["borders"])
    if settings["diameter"]:
        described["Cell diameter"] = stated("diameter", f"{number(settings['diameter'])} px")
    if settings["nuclei"] is not None:
        described["Nuclei channel"] = channels[settings["nuclei"]]
    if dict(zip(summary["input"]["axes"], summary["input"]["shape"], strict=True)).get("Z", 1) > 1:
        described["Projection"] = settings["projection"]
    if landmarks:
        described["Centre"] = (
            f"x {landmarks['x']:.0f}, y {landmarks['y']:.0f} ({_CENTRES[landmarks['source']]})"
        )
    return described


def describe_statistics(summary: dict[str, Any]) -> str:
    """The headline statistics on one line; empty without usable cells."""
    figures = _headlines(summary)[1:] if summary["n_usable"] else []
    return "; ".join(f"{name}: {value} {unit}".strip() for name, value, unit, _ in figures)


def _provenance(summary: dict[str, Any]) -> dict[str, str]:
    image, model = summary["input"], summary["model"]
    parts = [Path(image["path"]).name]
    parts += [
        f"{key} {image[key] + 1} of {image[f'n_{key}s']}"
        for key in ("scene", "time")
        if image[f"n_{key}s"] > 1
    ]
    outlines = (
        f"{model['name']} (SHA-256 {model['sha256'][:12]})"
        if model
        else Path(summary["settings"]["labels"]).name
    )
    return {"Image": f"{', '.join(parts)} (SHA-256 {image['sha256'][:12]})", "Outlines from": outlines}


def _headlines(summary: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    statistics = summary["statistics"]
    share = percent(summary["n_usable"] / max(summary["n_cells"], 1))
    return [
        ("Usable cells", number(summary["n_usable"]), "", f"{share} of those outlined"),
        *(
            (name, number(statistics[key]), unit, _MEANINGS[name])
            for key, (name, unit) in STATISTICS.items()
            if key in statistics
        ),
    ]


def _distributions(cells: pd.DataFrame, area_unit: str) -> list[charts.Chart]:
    def histogram(feature: str, title: str, label: str, weight: str = "weight", **bins: Any) -> Any:
        values = cells[column(cells, feature)].to_numpy(float)
        return charts.histogram(
            title, label, values, cells[weight].to_numpy(float) * cells["usable"].to_numpy(bool), **bins
        )

    drawn = [
        histogram("area", "Area", area_unit),
        histogram("n_neighbors", "Neighbours", "per cell", "neighbor_weight", edges=np.arange(3.5, 9.6)),
        histogram("aspect_ratio", "Elongation", "major over minor axis"),
        histogram("hexagonality", "Hexagonality", "score"),
    ]
    if "n_nuclei" in cells:
        drawn.append(histogram("n_nuclei", "Nuclei", "per cell", edges=np.arange(-0.5, 4.6)))
    return [chart for chart in drawn if chart]


def _exclusions(cells: pd.DataFrame) -> list[dict[str, Any]]:
    area = cells[column(cells, "area")]
    groups = area.groupby(cells["excluded_because"])
    counts, shares = groups.size().to_dict(), (groups.sum() / area.sum()).to_dict()
    return [
        {"name": name, "meaning": meaning, "colour": colour, "count": counts[key], "area_share": shares[key]}
        for key, (name, meaning, colour) in REASONS.items()
        if key in counts
    ]


def _zone_table(zones: pd.DataFrame) -> pd.DataFrame:
    names = {"zone": "Zone", "n_usable": "Usable cells"}
    names |= {
        key: f"{name} ({unit})" if unit else name for key, (name, unit) in (STATISTICS | _SHARES).items()
    }
    return zones[[key for key in names if key in zones]].rename(columns=names)


def _profiles(survey: Survey, pixel_size: float | None) -> list[charts.Chart]:
    if (profile := survey.profile).empty:
        return []
    distances = profile[column(profile, "distance")].to_numpy(float)
    x_label = f"distance from the centre ({'µm' if pixel_size else 'px'})"
    rings = np.array(survey.ring_edges_px) * (pixel_size or 1)
    enough = profile["n_usable"] >= FEWEST_IN_BIN
    lines = [(*STATISTICS[key], profile[key].where(enough)) for key in STATISTICS if key in profile]
    lines.append(("Usable share of the tissue", "%", profile["percent_usable"]))
    drawn = (
        charts.profile(name, x_label, unit, distances, line.to_numpy(float), rings)
        for name, unit, line in lines
    )
    return [chart for chart in drawn if chart]
