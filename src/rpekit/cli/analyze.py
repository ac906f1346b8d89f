"""`rpekit analyze`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rpekit.cli.startup import load_analysis


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def analyze(
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders of them, or a sample sheet.")],
    out: Annotated[Path, option("OUT", "The folder in which each image gets its result.", "--out", "-o")],
    pixel_size_um: Annotated[
        float | None,
        option("UM", "In µm. Default: the file's; without one, sizes are in pixels.", "--pixel-size"),
    ] = None,
    channel: Annotated[
        str | None, option("C", "The borders' channel, by name or from 0. Default: found.")
    ] = None,
    nuclei: Annotated[str | None, option("C", "Count the nuclei of each cell in this channel.")] = None,
    diameter: Annotated[float | None, option("PX", "A typical cell's width. Default: found.")] = None,
    borders: Annotated[str | None, option("bright|dark", "How the borders look. Default: found.")] = None,
    model: Annotated[Path | None, option("M", "A model from `rpekit train`.")] = None,
    labels: Annotated[
        Path | None, option("FILE", "Measure this mask, such as one from Cellpose or Fiji.")
    ] = None,
    axes: Annotated[str | None, option("ZCYX", "The order of the axes, if the file doesn't say.")] = None,
    projection: Annotated[
        str, option("sharpest|max|N", "For a Z stack. N is one plane, from 0.")
    ] = "sharpest",
    intensity_range: Annotated[
        str | None, option("LOW,HIGH", "The range for texture and entropy. Default: the camera's.")
    ] = None,
    centre: Annotated[
        str | None,
        option("X,Y", "The rings' centre in pixels. Default: the optic nerve head.", "--centre", "--center"),
    ] = None,
    zones: Annotated[str | None, option("thirds|UM,UM", "The edges of the rings. Default: thirds.")] = None,
    dorsal: Annotated[
        str | None, option("WAY", "For quadrants: up, down, left, right, or degrees clockwise from up.")
    ] = None,
    eye: Annotated[str | None, option("left|right", "With --dorsal, this tells nasal from temporal.")] = None,
    regions: Annotated[Path | None, option("FILE", "ImageJ ROIs or GeoJSON: each region is a zone.")] = None,
    include: Annotated[Path | None, option("FILE", "Count only the cells in these regions.")] = None,
    exclude: Annotated[Path | None, option("FILE", "Leave out the cells in these regions.")] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on the Dask cluster of this scheduler.")] = None,
) -> None:
    """Outline and measure every cell, and write a report.

    A rerun skips the results that are up to date, and never replaces corrected ones.
    """
    arguments = dict(locals())
    load_analysis()

    from rpekit.report.result import REPORT_FILE
    from rpekit.workflows.analyze import analyze

    batch = analyze(**arguments)
    if len(batch.results) == 1 and not batch.failures:
        typer.echo(f"Open {out / batch.results[0].folder.name / REPORT_FILE}")
        return
    done = len(batch.results) - len(batch.skipped)
    typer.echo(f"{done} analysed, {len(batch.skipped)} skipped, {len(batch.failures)} failed.")
    if batch.index:
        typer.echo(f"Open {batch.index}")
    for failure in batch.failures:
        typer.echo(f"rpekit: {failure.message}", err=True)
    if batch.failures:
        raise typer.Exit(1)
