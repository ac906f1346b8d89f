"""The `rpekit` command. Each command imports its workflow when it runs, which keeps `--help` quick."""

import sys

import typer

from rpekit.cli.evaluate import evaluate
from rpekit.errors import RpekitError

app = typer.Typer(
    help="Outline, measure and compare RPE cells.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(evaluate)


def main() -> None:
    try:
        app()
    except (RpekitError, OSError) as error:
        sys.exit(f"rpekit: {error}")
