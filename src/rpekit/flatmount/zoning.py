"""What the user says about an image's anatomy: centre, rings, orientation and regions."""

import math
import os
import re
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, Literal, Self

from rpekit import io
from rpekit.errors import RpekitError

ZONING_COLUMNS = ("centre", "zones", "dorsal", "eye", "regions", "include", "exclude")
MAX_RINGS = 50
MIN_EDGE_UM = 20  # anything smaller is a count or in mm
_DIRECTIONS = {"up": 0.0, "top": 0.0, "right": 90.0, "down": 180.0, "bottom": 180.0, "left": 270.0}

Eye = Literal["left", "right"]
Regions = dict[str, Any]  # as `io.read_regions` gives them
RegionFile = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Zoning:
    """The defaults find the centre, and divide the way to the rim in equal thirds."""

    centre: tuple[float, float] | None = None  # x, y in pixels
    ring_edges_um: tuple[float, ...] = ()
    dorsal_deg: float | None = None  # clockwise from the top of the image
    eye: Eye | None = None
    regions: Regions = field(default_factory=dict)  # each is a zone
    include: Regions = field(default_factory=dict)
    exclude: Regions = field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        *,
        centre: str | None = None,
        zones: str | None = None,
        dorsal: str | None = None,
        eye: str | None = None,
        regions: RegionFile = None,
        include: RegionFile = None,
        exclude: RegionFile = None,
    ) -> Self:
        """Read the text of options or of a sheet's cells. None or "" is not given."""
        return cls(
            centre=_centre(centre) if centre else None,
            ring_edges_um=_ring_edges(zones) if zones else (),
            dorsal_deg=_direction(dorsal) if dorsal else None,
            # A sheet may use `eye` for any label; it only matters once dorsal is known.
            eye=_eye(eye) if eye and dorsal else None,
            regions=io.read_regions(regions) if regions else {},
            include=io.read_regions(include) if include else {},
            exclude=io.read_regions(exclude) if exclude else {},
        )

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dicts that hold everything, the regions' outlines included."""
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
        }
        return cls(**values)

    def check(self, pixel_size_um: float | None) -> None:
        """Refuse what can't be applied to an image with this pixel size."""
        if self.ring_edges_um and pixel_size_um is None:
            raise RpekitError("Rings in µm need the pixel size, which is unknown. Give --pixel-size.")


def _numbers(text: str) -> list[float]:
    """The numbers in a list, or none if anything else is in it. Semicolons make commas decimal."""
    text = re.sub(r"[()\[\]°]|[µμu]m|px", " ", text)
    parts = re.split(r"[\s,;]+", text.replace(",", ".") if ";" in text else text)
    try:
        numbers = [float(part) for part in parts if part]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _centre(text: str) -> tuple[float, float]:
    match _numbers(text):
        case [x, y]:
            return x, y
    raise RpekitError(f"The centre {text!r} is not a position. Give X,Y in pixels, such as 2400,2500.")


def _ring_edges(text: str) -> tuple[float, ...]:
    if text.strip().casefold() == "thirds":
        return ()
    edges = _numbers(text)
    edges = edges[1:] if edges[:1] == [0] else edges
    if not 0 < len(edges) < MAX_RINGS or edges[0] < MIN_EDGE_UM or any(a >= b for a, b in pairwise(edges)):
        raise RpekitError(
            f"The zones {text!r} are not ring edges. Give 'thirds', or fewer than {MAX_RINGS} rising "
            f"distances of at least {MIN_EDGE_UM} µm, such as 500,1200."
        )
    return tuple(edges)


def _direction(text: str) -> float:
    if (word := text.strip().casefold()) in _DIRECTIONS:
        return _DIRECTIONS[word]
    match _numbers(text.replace(",", ".")):
        case [degrees]:
            return degrees % 360
    raise RpekitError(
        f"Dorsal {text!r} is no direction. Give up, down, left, right, or degrees clockwise from up."
    )


def _eye(text: str) -> Eye:
    match text.casefold().removesuffix("eye").replace(".", "").strip():
        case "left" | "l" | "os" | "le":
            return "left"
        case "right" | "r" | "od" | "re":
            return "right"
    raise RpekitError(f"The eye {text!r} is neither left nor right. Give left, right, OS or OD.")
