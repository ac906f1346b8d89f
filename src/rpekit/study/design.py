"""Who is compared with whom."""

import re
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from rpekit.errors import RpekitError

MAX_GROUPS = 30
_CONTROL = re.compile(
    r"wt|wild.?type|\+/\+|c(on)?tro?ls?|vehicle|untreated|sham|naive|fellow|pbs|healthy|young|baseline",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Design:
    """A factor and how it is tested.

    `levels` are its values, the reference first. With `trend`, they are numbers and the effect is a slope.
    Otherwise `contrasts` lists the pairs (group, reference) whose differences are the effects.
    """

    factor: str
    levels: tuple[str, ...] | tuple[float, ...]
    contrasts: tuple[tuple[str, str], ...]
    paired: bool

    @property
    def trend(self) -> bool:
        return not self.contrasts


def plan(
    animals: pd.Series, groups: pd.Series, factor: str, *, paired: bool = False, reference: str | None = None
) -> Design:
    """The design for images of these `animals` in these `groups`. Groups that are numbers give a trend."""
    levels = list(groups.unique())
    if len(levels) < 2:
        raise RpekitError(
            f"Every sample has the same {factor}, {levels[0]!r}. Choose another column with --by."
        )
    _check_nesting(animals, groups, factor, paired)
    if pd.api.types.is_numeric_dtype(groups):
        if reference is not None:
            raise RpekitError(
                f"A trend with {factor} has no reference group. Add --as-groups, or drop --reference."
            )
        return Design(factor, tuple(sorted(map(float, levels))), (), paired)
    if len(levels) > MAX_GROUPS:
        raise RpekitError(
            f"{factor} has {len(levels)} different values, and at most {MAX_GROUPS} groups can be compared. "
            "Choose another column with --by."
        )
    levels.sort(key=lambda level: (not _CONTROL.fullmatch(level), _natural(level)))
    if reference is None:
        return Design(factor, tuple(levels), tuple((b, a) for a, b in combinations(levels, 2)), paired)
    first = next((level for level in levels if level.casefold() == reference.strip().casefold()), None)
    if first is None:
        raise RpekitError(f"--reference {reference!r} is no {factor}. Choose from: {', '.join(levels)}.")
    levels.remove(first)
    return Design(factor, (first, *levels), tuple((level, first) for level in levels), paired)


def _check_nesting(animals: pd.Series, groups: pd.Series, factor: str, paired: bool) -> None:
    spans = groups.groupby(animals).nunique()
    shared = spans.index[spans > 1]
    if paired and len(shared) < 2:
        raise RpekitError(
            f"--paired needs at least two animals that each have more than one {factor}, and there are "
            f"{len(shared)}. Give both eyes of an animal the same name, or drop --paired."
        )
    if not paired and len(shared):
        values = " and ".join(map(str, groups[animals == shared[0]].unique()))
        raise RpekitError(
            f"Animal {shared[0]!r} has more than one {factor} ({values}). If it is one animal, as with "
            "treated and fellow eyes, add --paired. If not, give each animal its own name in the sheet."
        )


def _natural(text: str) -> list[str | float]:
    """Sorts 'P9' before 'P30'."""
    parts = re.split(r"(\d+(?:\.\d+)?)", text.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]
