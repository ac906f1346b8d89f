"""The folder that `analyze` writes for each image."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rpekit.errors import RpekitError
from rpekit.io.labels import read_labels
from rpekit.io.source import reading
from rpekit.io.staging import recover
from rpekit.io.tables import read_table
from rpekit.tiles import Plane

FORMAT_VERSION = 1
LABELS_FILE, CELLS_FILE, SUMMARY_FILE = "labels.ome.tif", "cells.csv", "summary.json"


@dataclass(frozen=True)
class Result:
    """One image's result. The labels and the table are read when they are first asked for."""

    folder: Path
    summary: dict[str, Any]

    @cached_property
    def labels(self) -> Plane:
        return read_labels(self.folder / LABELS_FILE)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """cells.csv, with "" for empty text."""
        with reading(self.folder / CELLS_FILE):
            return read_table(self.folder / CELLS_FILE)


def open_result(folder: str | os.PathLike[str]) -> Result:
    """Open a result by its folder, or by any file in it."""
    folder = Path(folder)
    folder = folder.parent if folder.is_file() else folder
    if not folder.exists():
        recover(folder)
    if missing := [name for name in (SUMMARY_FILE, LABELS_FILE, CELLS_FILE) if not (folder / name).is_file()]:
        inner = next(folder.glob(f"[!.]*/{SUMMARY_FILE}"), None)
        advice = (
            f"Give one image's folder, such as {inner.parent}"
            if inner
            else "Give a folder from `rpekit analyze`"
        )
        raise RpekitError(f"{folder}: not a result, as it has no {missing[0]}. {advice}.")
    with reading(folder / SUMMARY_FILE):
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
        version = summary.get("format_version")
    if version != FORMAT_VERSION:
        raise RpekitError(
            f"{folder}: its format_version is {version}, and this rpekit reads {FORMAT_VERSION}. "
            "Update rpekit, or analyse the image again."
        )
    return Result(folder, summary)


def file_hash(path: Path) -> str:
    """The SHA-256 of a file; for a folder, such as an OME-Zarr, that of its files' names and hashes."""
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
        return hashlib.sha256(
            json.dumps([(name, file_hash(path / name)) for name in names]).encode()
        ).hexdigest()
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
