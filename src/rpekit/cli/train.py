"""`rpekit train`"""

from pathlib import Path
from typing import Annotated

import typer

from rpekit.cli.analyze import option


def train(
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders of them, or a sample sheet.")],
    out: Annotated[Path, option("MODEL", "The folder for the model and its report.", "--out", "-o")],
    preset: Annotated[str, option("compact|paper|vgg16", "The network and its losses.")] = "compact",
    start: Annotated[
        str | None, option("default|scratch|imagenet|M", "Default: the shipped model, for compact.")
    ] = None,
    labels: Annotated[
        Path | None, option("DIR", "Label images named like the images, or corrected results.")
    ] = None,
    teachers: Annotated[
        str | None, option("s4,simulation,labels", "What to learn from. Default: all at hand.")
    ] = None,
    minutes: Annotated[float | None, option("N", "The time for the whole run. Default: 5.")] = None,
    steps: Annotated[
        int | None, option("N", "In place of --minutes, for a run that repeats exactly.")
    ] = None,
    seed: Annotated[int, option("N", "For all that is random.")] = 0,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the same run after a kill.")] = False,
    channel: Annotated[str | None, option("C", "The borders' channel. Default: found.")] = None,
    diameter: Annotated[float | None, option("PX", "A typical cell's width. Default: found.")] = None,
    borders: Annotated[str | None, option("bright|dark", "How the borders look. Default: found.")] = None,
    axes: Annotated[str | None, option("ZCYX", "The order of the axes, if the file doesn't say.")] = None,
) -> None:
    """Teach a model your own images. It needs no labels."""
    arguments = dict(locals())
    arguments["teachers"] = None if teachers is None else teachers.lower().replace(",", " ").split()

    from rpekit.workflows.train import train

    trained = train(**arguments)
    typer.echo(
        f"Cell F1 on damaged held-back patches: {trained.before.damaged:.3f} before, "
        f"{trained.after.damaged:.3f} after.\n"
        f"Open {out / 'report.html'}, and use the model with: rpekit analyze --model {out}"
    )
