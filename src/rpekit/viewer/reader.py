"""Dropping a result on napari."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rpekit.io import CELLS_FILE, LABELS_FILE, SUMMARY_FILE


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    """Accept a result's folder, or a file in it."""
    if not isinstance(path, str):
        return None
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    return (
        _read if all((folder / name).is_file() for name in (SUMMARY_FILE, LABELS_FILE, CELLS_FILE)) else None
    )


def _read(path: str) -> list[Any]:
    import napari

    from rpekit.viewer.scene import Scene

    scene = Scene(path)
    if (viewer := napari.current_viewer()) is None:
        return scene.layer_data()
    from rpekit.viewer.panel import show

    show(scene, viewer)
    return [(None,)]  # napari's sign that the reader has added its own layers
