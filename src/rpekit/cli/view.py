"""`rpekit view`"""

from pathlib import Path
from typing import Annotated

import typer


def view(result: Annotated[Path, typer.Argument(help="One image's folder from `rpekit analyze`.")]) -> None:
    """Check and correct a result in napari."""
    from rpekit import viewer

    viewer.view(result)
