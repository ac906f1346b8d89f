"""What the user can say about an analysis, by option or in a sample sheet's row."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rpekit.errors import RpekitError
from rpekit.flatmount import ZONING_COLUMNS, Zoning
from rpekit.io import Input, Sheet

PathLike = str | Path
_FILE_COLUMNS = ("labels", "regions", "include", "exclude")
_TEXT_COLUMNS = ("channel", "nuclei", "axes", "centre", "zones", "dorsal", "eye")


@dataclass(frozen=True)
class Options:
    """The options of `analyze`. What is None is found from the image or its file, or else isn't used."""

    pixel_size_um: float | None = None
    channel: str | int | None = None
    nuclei: str | int | None = None
    diameter: float | None = None
    borders: str | None = None
    model: PathLike | None = None
    labels: PathLike | None = None
    axes: str | None = None
    projection: str | int = "sharpest"
    intensity_range: str | Sequence[float] | None = None
    centre: str | Sequence[float] | None = None
    zones: str | Sequence[float] | None = None
    dorsal: str | float | None = None
    eye: str | None = None
    regions: PathLike | None = None
    include: PathLike | None = None
    exclude: PathLike | None = None

    def __post_init__(self) -> None:
        for name, value in (("pixel size", self.pixel_size_um), ("cell diameter", self.diameter)):
            if value is not None and not 0 < value < math.inf:
                raise RpekitError(f"The {name} must be a positive number, not {value:g}.")
        if self.borders not in (None, "bright", "dark"):
            raise RpekitError(f"Borders are bright or dark, not {self.borders!r}.")
        _ = self.zoning, self.fixed_range  # so that a typing error stops the run before any work

    @cached_property
    def zoning(self) -> Zoning:
        return Zoning.parse(**{name: _as_text(getattr(self, name)) for name in ZONING_COLUMNS})

    @cached_property
    def fixed_range(self) -> tuple[float, float] | None:
        if (text := _as_text(self.intensity_range)) is None:
            return None
        try:
            low, high = map(float, text.split(","))
        except ValueError:
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise RpekitError(f"The intensity range must be LOW,HIGH, such as 0,4095, not {text!r}.")
        return low, high

    def for_input(self, item: Input) -> "Options":
        """These options, with those that the input's row fills in put in their place."""
        if item.sheet is None:
            return self
        cells: dict[str, Any] = {name: item.text(name) for name in _TEXT_COLUMNS}
        cells |= {name: item.file(name) for name in _FILE_COLUMNS}
        for name in ("channel", "nuclei"):  # a column of numbers with gaps is often saved as 1.0
            cells[name] = cells[name] and re.sub(r"^(\d+)[.,]0+$", r"\1", cells[name])
        cells["centre"] = cells["centre"] or item.text("center")
        cells["pixel_size_um"] = _pixel_size(item.sheet, item)
        try:
            return replace(self, **{name: value for name, value in cells.items() if value is not None})
        except RpekitError as error:
            raise RpekitError(
                f"{item.sheet.path}, row {item.sheet.row_numbers[item.index]}: {error}"
            ) from error


def _pixel_size(sheet: Sheet, item: Input) -> float | None:
    for name in item.row:
        if re.fullmatch(r"pixel_?size(_?[(\[]?(in_)?([uµμ]m|microns?)(/px|/pixel)?[)\]]?)?", name):
            return item.number(name)
    if other := [name for name in item.row if re.match("pixel_?size", name)]:
        raise RpekitError(
            f"{sheet.path}: the unit of column {other[0]!r} is unclear. Give µm, as `pixel_size`."
        )
    return None


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str | Path | int | float):
        return None if value is None else str(value)
    return ",".join(map(str, value))
