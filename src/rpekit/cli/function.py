"""`rpekit function fit`, `predict`, `benchmark` and `simulate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from rpekit.cli.analyze import option

app = typer.Typer(
    help="Predict TER, VEGF ratio or cell count from bright-field images. For research only.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Sheet = Annotated[Path, typer.Argument(help="A sheet with an `image` column, or a table of features.")]
Target = Annotated[str, option("COLUMN", "What to predict.")]
Group = Annotated[str | None, option("COLUMN", "Required: the well, plate or donor, held out as a whole.")]
Features = Annotated[str, option("COLUMNS", "For a table, separated by commas. Default: all numeric ones.")]
Segmenter = Annotated[Path | None, option("M", "For `cells`: a model from `rpekit train`.")]
Unit = Annotated[
    str | None, option("ohm-cm2|ohm|vegf-ratio|count|other", "The target's. Sets the published threshold.")
]
Threshold = Annotated[float | None, option("X", "Healthy lies above this, in the target's unit.")]
InsertArea = Annotated[float | None, option("CM2", "For --unit ohm.", "--insert-area")]
BlankOhm = Annotated[
    float | None, option("OHM", "For --unit ohm: an insert without cells.", "--blank-resistance")
]
By = Annotated[str, option("COLUMNS", "Break scores down by these. Those with few levels always are.")]
PixelSize = Annotated[
    float | None, option("UM", "In µm. Default: the sheet's or the file's.", "--pixel-size")
]
Preset = Annotated[str, option("compact|paper", "For `network`.")]
Steps = Annotated[int | None, option("N", "Of a network's training. Default: the preset's.")]
Seed = Annotated[int, option("N", "For all that is random.")]


def _with_lists(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    lists = {name: [part.strip() for part in arguments[name].split(",") if part.strip()] for name in names}
    return arguments | lists


@app.command()
def fit(
    sheet: Sheet,
    out: Annotated[Path, option("MODEL", "The folder for the model and its report.", "--out", "-o")],
    target: Target,
    group: Group = None,
    approach: Annotated[
        str | None, option("cells|network|field", "Default: the better of cells and field.")
    ] = None,
    regressor: Annotated[str | None, option("linear|svr|forest|slp|mlp", "Default: the best.")] = None,
    features: Features = "",
    segmenter: Segmenter = None,
    unit: Unit = None,
    threshold: Threshold = None,
    insert_area_cm2: InsertArea = None,
    blank_ohm: BlankOhm = None,
    by: By = "",
    pixel_size_um: PixelSize = None,
    repeats: Annotated[
        int | None, option("N", "Of the cross-validation. Default: 5, or 1 for a network.")
    ] = None,
    preset: Preset = "compact",
    steps: Steps = None,
    seed: Seed = 0,
) -> None:
    """Fit a model, and validate it on groups that it hasn't seen."""
    arguments = _with_lists(dict(locals()), "features", "by")

    from rpekit.workflows.function_fit import fit_function

    typer.echo("\n".join([*fit_function(**arguments).findings, f"Open {out / 'report.html'}"]))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="The folder that `fit` wrote.")],
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders of them, or sheets.")],
    out: Annotated[Path, option("CSV", "A row for each image. Wells go to <name>_wells.csv.", "--out", "-o")],
    threshold: Threshold = None,
    pixel_size_um: PixelSize = None,
) -> None:
    """Predict for each image, and for each well and date, with a 90% interval."""
    arguments = dict(locals())

    from rpekit.workflows.function_predict import predict_function

    typer.echo("\n".join(predict_function(**arguments).findings))


@app.command()
def benchmark(
    sheet: Sheet,
    out: Annotated[Path, option("DIR", "The folder for the report and its tables.", "--out", "-o")],
    target: Target,
    group: Group = None,
    approaches: Annotated[str, option("cells,network,field", "Default: all.", "--approach")] = "",
    features: Features = "",
    segmenter: Segmenter = None,
    unit: Unit = None,
    insert_area_cm2: InsertArea = None,
    blank_ohm: BlankOhm = None,
    by: By = "",
    pixel_size_um: PixelSize = None,
    preset: Preset = "compact",
    steps: Steps = None,
    study: Annotated[
        str, option("compact|vgg16|none", "The training-size study's network, given masks.")
    ] = "compact",
    seed: Seed = 0,
) -> None:
    """Compare every approach and regressor on your data, as the paper did."""
    arguments = _with_lists(dict(locals()), "approaches", "features", "by")

    from rpekit.workflows.function_benchmark import benchmark_function

    typer.echo("\n".join([*benchmark_function(**arguments).findings, f"Open {out / 'report.html'}"]))


@app.command()
def simulate(
    out: Annotated[Path, option("DIR", "The folder for frames, masks and sheets.", "--out", "-o")],
    plates: Annotated[int, option("N", "Of six wells each; the last is kept for prediction.")] = 5,
    seed: Seed = 0,
) -> None:
    """Simulate the raw frames of implants with known TER and VEGF ratio, to try these commands on."""
    from rpekit.workflows.function_simulate import simulate_implants

    simulate_implants(out, plates=plates, seed=seed)
    typer.echo(
        f"Simulated {plates} plates. Next: rpekit absorbance {out / 'raw'} --blank {out / 'blank.tif'} "
        f"--dark {out / 'dark.tif'} -o {out / 'absorbance'}"
    )
