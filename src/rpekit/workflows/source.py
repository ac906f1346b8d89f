"""The planes of an image that a result is measured on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rpekit.errors import RpekitError
from rpekit.io import Image, file_hash, read_image
from rpekit.tiles import Plane


def places_of(stored: dict[str, Any], folder: Path | None) -> list[Path]:
    """Where the `input` of a summary was, and where it is if it was moved along with the result's folder."""
    beside = [(folder / stored["relative_path"]).resolve()] if folder and stored["relative_path"] else []
    return [Path(stored["path"]), *beside]


@dataclass(frozen=True)
class Source:
    """An image with the `settings` of its summary.json."""

    image: Image
    settings: dict[str, Any]

    @classmethod
    def from_summary(cls, summary: dict[str, Any], folder: Path | None = None) -> "Source":
        """Open a result's image again. With the result's `folder`, the two may have been moved together."""
        stored = summary["input"]
        places = places_of(stored, folder)
        for path in places:
            if path.exists() and file_hash(path) == stored["sha256"]:
                image = read_image(path, scene=stored["scene"], time=stored["time"], axes=stored["axes"])
                return cls(image, summary["settings"])
        raise RpekitError(
            f"{places[0]}: this result's image is missing or has changed. Put the original back."
        )

    @property
    def pixel_size_um(self) -> float | None:
        return self.settings["pixel_size_um"]

    @property
    def intensity_range(self) -> tuple[float, float]:
        low, high = self.settings["intensity_range"]
        return low, high

    @cached_property
    def borders(self) -> Plane:
        return self.image.plane(self.settings["channel"], self.settings["projection"])

    @cached_property
    def nuclei(self) -> Plane | None:
        """Nuclei lie deeper than junctions, so their channel is projected over its own depth."""
        channel = self.settings["nuclei"]
        return None if channel is None else self.image.plane(channel, self.settings["projection"])

    @cached_property
    def markers(self) -> dict[str, Plane]:
        """Every channel but the borders', by name, at the depth of the borders unless it holds the nuclei."""
        guide, projection = self.settings["channel"], self.settings["projection"]
        return {
            name: self.nuclei
            if self.nuclei is not None and channel == self.settings["nuclei"]
            else self.image.plane(channel, projection, guide)
            for channel, name in enumerate(self.image.channels)
            if channel != guide
        }
