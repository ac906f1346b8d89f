"""Analysing one scene of one image, on this computer or on a cluster's worker."""

import hashlib
import json
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rpekit import __version__, io
from rpekit.errors import RpekitError
from rpekit.measure import full_range, measure, tidy_labels
from rpekit.report.result import REPORT_FILE
from rpekit.segment import load_model, probe, segment
from rpekit.tiles import Mapper, Plane
from rpekit.workflows.options import Options
from rpekit.workflows.result import write_result
from rpekit.workflows.source import Source

IN_MEMORY_PIXELS = 64_000_000  # the labels of a larger image are kept on disk
_LIBRARIES = ("numpy", "numba", "onnxruntime", "pandas")


@dataclass(frozen=True)
class Job:
    """Paths are absolute, since a worker has another current folder."""

    path: Path
    scene: int
    time: int
    n_pixels: int
    options: Options
    folder: Path

    def fingerprint(self, image_hash: str) -> str:
        """A hash of all that the result depends on."""
        options = self.options
        outlines = io.file_hash(Path(options.labels)) if options.labels else load_model(options.model).sha256
        numbers = [float(value or 0) for value in (options.pixel_size_um, options.diameter)]
        texts = [
            str(getattr(options, name)) for name in ("channel", "nuclei", "borders", "axes", "projection")
        ]
        parts = [__version__, str(self.path), image_hash, self.scene, self.time, outlines, numbers, texts]
        return hashlib.sha256(
            json.dumps([parts, options.fixed_range, options.zoning.to_json()]).encode()
        ).hexdigest()

    def reason_to_skip(self, image_hash: str) -> str | None:
        """Why the result that is already there stays: it is "corrected" or "unchanged"."""
        if (earlier := read_summary(self.folder)) is None:
            return None
        if earlier["corrected"]:
            return "corrected"
        whole = all((self.folder / name).is_file() for name in (io.LABELS_FILE, io.CELLS_FILE, REPORT_FILE))
        return "unchanged" if whole and earlier["fingerprint"] == self.fingerprint(image_hash) else None

    def run(self, image_hash: str, mapper: Mapper, *, shared: bool = False) -> dict[str, Any]:
        """Write the result and return its summary. With `shared`, workers can read the labels."""
        image = io.read_image(self.path, scene=self.scene, time=self.time, axes=self.options.axes)
        with io.staged_folder(self.folder) as stage:
            scratch = stage.parent if shared or self.n_pixels > IN_MEMORY_PIXELS else None
            source, labels, verdicts = _outline(image, self.options, mapper, scratch)
            record = self._record(image, image_hash)
            record["inferred"] = [
                name
                for name in ("pixel_size_um", "channel", "borders", "diameter", "intensity_range")
                if getattr(self.options, name) is None and source.settings[name] is not None
            ]
            summary = write_result(stage, source, labels, verdicts, record, self.options.zoning, mapper)
            if (earlier := read_summary(self.folder)) and earlier["corrected"]:
                raise RpekitError(
                    f"{self.folder}: it was corrected meanwhile, so it stays. Choose another folder."
                )
        return summary

    def _record(self, image: io.Image, image_hash: str) -> dict[str, Any]:
        described = {"path": str(self.path), "relative_path": None, "sha256": image_hash}
        with suppress(ValueError):  # on Windows, there is no relative path to another drive
            described["relative_path"] = Path(os.path.relpath(self.path, self.folder)).as_posix()
        facts = ("scene", "time", "n_scenes", "n_times", "axes", "shape", "channels", "y_stretch")
        model = None if self.options.labels else load_model(self.options.model)
        return {
            "name": self.folder.name,
            "corrected": False,
            "input": described | {name: getattr(image, name) for name in facts} | {"dtype": image.dtype.name},
            "model": model and {"name": model.path.name, "sha256": model.sha256},
            "versions": {"rpekit": __version__, "python": platform.python_version()}
            | {name: import_module(name).__version__ for name in _LIBRARIES},
            "fingerprint": self.fingerprint(image_hash),
        }


def read_summary(folder: Path) -> dict[str, Any] | None:
    """The summary of the result in a folder, or None if it holds none that this rpekit can read."""
    with suppress(OSError, ValueError):
        summary = json.loads((folder / io.SUMMARY_FILE).read_bytes())
        if (
            isinstance(summary, dict)
            and summary.get("format_version") == io.FORMAT_VERSION
            and "fingerprint" in summary
        ):
            return summary
    return None


def _outline(
    image: io.Image, options: Options, mapper: Mapper, scratch: Path | None
) -> tuple[Source, Plane, pd.DataFrame | None]:
    """Settle what the user left open, and find the cells or read them from the user's mask."""
    pixel_size_um = options.pixel_size_um or image.pixel_size_um
    options.zoning.check(pixel_size_um)
    nuclei = None if options.nuclei is None else image.channel_index(options.nuclei)
    if options.channel is None:
        channels = [i for i in range(len(image.channels)) if i != nuclei]
        if not channels:
            raise RpekitError(f"{image.path}: its only channel must hold the borders. Leave out --nuclei.")
    else:
        channels = [image.channel_index(options.channel)]
    planes = [image.plane(channel, options.projection) for channel in channels]
    with ThreadPoolExecutor(1) as beside:  # a JPEG or PNG is decoded whole, while Numba starts up
        decoding = beside.submit(lambda: planes[0][:1, :1])
        _load_kernels()
        decoding.result()
    mask = read_mask(Path(options.labels), image, planes[0]) if options.labels else None
    hints: dict[str, Any] = {"diameter": options.diameter, "borders": options.borders, "model": options.model}
    found = probe(planes, **hints) if mask is None or len(planes) > 1 else None
    if found and mask is None:
        hints |= {"diameter": found.diameter, "borders": found.borders}
    settings = {
        "pixel_size_um": pixel_size_um,
        "channel": channels[found.channel if found else 0],
        "nuclei": nuclei,
        "borders": hints["borders"],
        "diameter": hints["diameter"],
        "axes": image.axes,
        "projection": str(options.projection).strip().lower(),
        "intensity_range": options.fixed_range or _camera_range(image),
        "labels": options.labels and str(options.labels),
    }
    source = Source(image, settings)
    if mask is not None:
        return source, tidy_labels(mask, mapper=mapper, scratch=scratch), None
    segmentation = segment(source.borders, **hints, mapper=mapper, scratch=scratch)
    return source, segmentation.labels, segmentation.cells


@cache
def _load_kernels() -> None:
    measure(np.ones((1, 1), np.uint32))


def read_mask(path: Path, image: io.Image, plane: Plane) -> Plane:
    mask = io.read_labels(path)
    if mask.shape == plane.shape:
        return mask
    if mask.shape == (stored := image.stored_planes(0)[0].shape):
        return image.with_square_pixels(mask, is_labels=True)
    raise RpekitError(
        f"{path}: these labels are {mask.shape[1]} x {mask.shape[0]} pixels, but {image.path.name} is "
        f"{stored[1]} x {stored[0]}. Give the labels of this image, at its size."
    )


def _camera_range(image: io.Image) -> tuple[float, float]:
    low, high = full_range(image.dtype)
    return low, float(min(high, image.intensity_range[1])) if image.intensity_range else high
