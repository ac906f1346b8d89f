"""Fluorescence images with known cells: fields and whole flatmounts."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from rpekit.simulate.damage import bare_ground, degrade, stitching, streak
from rpekit.simulate.noise import Seed, blur, log_uniform, smooth_noise
from rpekit.simulate.sheet import Sheet, grow_sheet, renumber
from rpekit.simulate.stain import Stain, draw_borders, draw_nuclei
from rpekit.tiles import Array


@dataclass(frozen=True)
class Tissue:
    borders: Array  # uint8
    nuclei: Array  # uint8
    labels: Array  # uint32, 1..n; 0 is no cell
    n_nuclei: Array  # by label
    optic_nerve_head: tuple[float, float] | None = None  # x, y
    rim_radius: float | None = None


def simulate_field(
    shape: tuple[int, int],
    diameter: float = 19.0,
    rng: Seed = None,
    *,
    damage: float = 0.0,
    giants: float = 0.0,
    binucleate: float = 0.3,
    irregularity: float = 0.4,
    size_spread: float = 0.15,
    size_drift: float = 0.0,
) -> Tissue:
    """A field full of RPE, with bright borders. `damage` (0 to 1) fades and blurs them.

    `size_drift` is the SD of log diameter between regions; the other shape settings are `simulate_sheet`'s.
    """
    rng = np.random.default_rng(rng)
    sheet = grow_sheet(shape, diameter, rng, irregularity, size_spread, giants, size_drift=size_drift)
    return _photograph(_Slide.stained(sheet, Stain(), diameter, binucleate, rng), damage, rng)


def simulate_flatmount(
    size: int = 2048,
    diameter: float = 19.0,
    rng: Seed = None,
    *,
    background: Literal["black", "white"] = "black",
    damage: float = 0.4,
) -> Tissue:
    """A whole eyecup cut into petals, with tears, folds and debris, scanned in unevenly lit tiles."""
    rng = np.random.default_rng(rng)
    shape = size, size
    sheet = grow_sheet(shape, diameter, rng, giants=0.003, size_drift=0.08)
    slide = _Slide.stained(sheet, Stain(), diameter, 0.3, rng)
    centre, rim = size * (0.5 + rng.uniform(-0.02, 0.02, 2)), 0.46 * size
    y, x = np.indices(shape, np.float32, sparse=True)
    x, y = x - float(centre[0]), y - float(centre[1])
    radius = np.hypot(x, y) / rim
    outside = _beyond_petals(radius, np.arctan2(y, x), rng)
    ground = bare_ground(shape, diameter, rng)
    for _ in range(3):
        slide.cover(streak(shape, 0.015 * size, 0.1 * size, rng), 0.1 * ground / ground.mean())
    slide.cover(streak(shape, 0.008 * size, 0.15 * size, rng), slide.folded())
    slide.cover(smooth_noise(shape, 3 * diameter, rng) > 3.2, 1.5 * ground / ground.mean())
    nerve = max(0.035, 2 * diameter / rim)
    slide.cover(radius < nerve, (0.02 + 0.8 * (radius / nerve) ** 4) * ground / ground.mean())
    slide.cover(outside, 0.0)
    tissue = _photograph(slide, damage, rng, stitching(shape, max(size // 7, 256), rng))
    if background == "white":
        tissue.borders[outside] = tissue.nuclei[outside] = 255
    return replace(tissue, optic_nerve_head=(float(centre[0]), float(centre[1])), rim_radius=rim)


def simulate_any_sheet(side: int, diameter: float, rng: np.random.Generator) -> tuple[Tissue, Array]:
    """A field with a random shape of cells, stain and damage, far beyond what RPE shows: for training.

    Also gives each pixel's distance to the nearest border.
    """
    shape = side, side
    unruly = rng.random() < 0.5
    sheet = grow_sheet(
        shape,
        diameter,
        rng,
        irregularity=rng.uniform(0.5, 1) if unruly else rng.uniform(0, 0.7),
        size_spread=rng.uniform(0.03, 0.35 if unruly else 0.2),
        giants=log_uniform(0.01, 0.08, rng) if rng.random() < 0.35 else 0,
        size_drift=rng.uniform(0, 0.45) if unruly else 0,
        stretch=1 + rng.random() ** 2 * (1.3 if unruly else 0.5),
        waviness=rng.uniform(0, 1.2),
    )
    stain = Stain.random(rng)
    slide = _Slide.stained(sheet, stain, diameter, rng.choice([0, 0, 0.3, 0.7]), rng)
    # A cluttered stain bears less damage before no cell at all can be seen.
    sturdiness = 1 / (
        1 + 3 * stain.granules + 0.2 * stain.specks + stain.perinuclear + 0.2 * abs(stain.nuclei)
    )
    slide.borders = blur(slide.borders, diameter * sturdiness * rng.uniform(0, 0.11) * rng.random())
    slide.borders /= max(float(np.median(slide.borders[sheet.depth < 0.7])), 0.1)
    if rng.random() < 0.18:
        lost = smooth_noise(shape, diameter * rng.uniform(3, 9), rng) > rng.uniform(0, 1.2)
        slide.cover(lost, bare_ground(shape, diameter, rng), whole_cells=rng.random() < 0.5)
    if rng.random() < 0.1:
        debris = smooth_noise(shape, diameter * rng.uniform(1, 3), rng) > 2
        slide.cover(debris, rng.uniform(1, 3) + bare_ground(shape, diameter, rng))
    if rng.random() < 0.05:
        slide.cover(streak(shape, diameter * rng.uniform(1, 3), 2 * side, rng), slide.folded())
    margin = streak(shape, side * rng.uniform(0.15, 0.5), 3 * side, rng) if rng.random() < 0.1 else None
    if margin is not None:
        slide.cover(blur(margin.astype(np.float32), rng.uniform(0.3, 5)) > 0.02, 0.02)
    gain = log_uniform(0.1, 2, rng) if rng.random() < 0.3 else 0.7
    lighting = gain * (stitching(shape, side, rng) if rng.random() < 0.1 else 1)
    tissue = _photograph(slide, sturdiness * rng.random() * (rng.random() < 0.85), rng, lighting)
    if margin is not None:
        tissue.borders[margin] = rng.choice([0, 255])
    return tissue, sheet.depth


@dataclass
class _Slide:
    labels: Array
    borders: Array
    nuclei: Array
    n_nuclei: Array
    diameter: float

    @classmethod
    def stained(
        cls, sheet: Sheet, stain: Stain, diameter: float, binucleate: float, rng: np.random.Generator
    ) -> "_Slide":
        nuclei, n_nuclei = draw_nuclei(sheet, stain.nucleus_radius * diameter, binucleate, rng)
        return cls(
            sheet.labels, draw_borders(sheet, nuclei, stain, diameter, rng), nuclei, n_nuclei, diameter
        )

    def cover(self, mask: Array, look: Array | float, whole_cells: bool = False) -> None:
        """Show `look` in place of the cells under `mask`. A cell that loses a third is no cell any more."""
        area = np.bincount(self.labels.ravel())
        lost = (np.bincount(self.labels[mask], minlength=len(area)) > area / 3)[self.labels] | mask
        if whole_cells:  # the survivors keep their borders
            mask = cv2.erode(lost.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        self.labels = np.where(lost, np.uint32(0), self.labels)
        self.borders += blur(mask.astype(np.float32), 0.04 * self.diameter) * (look - self.borders)
        self.nuclei[mask] = 0

    def folded(self) -> Array:
        return 0.5 + self.borders + self.borders[::-1] + self.borders[:, ::-1]


def _beyond_petals(radius: Array, angle: Array, rng: np.random.Generator) -> Array:
    """Outside the rim, or in one of the wedges that relief cuts open. `radius` is 1 at the rim."""
    count = int(rng.integers(4, 9))
    cuts = 2 * np.pi * (np.arange(count) + rng.uniform(-0.15, 0.15, count) + rng.random()) / count
    outside = radius > 1
    for cut in cuts:
        start = rng.uniform(0.25, 0.45)
        off_cut = np.abs((angle - float(cut) + np.pi) % (2 * np.pi) - np.pi)
        outside |= off_cut < (radius - start) / (1 - start) * (rng.uniform(0.7, 1.2) / count)
    return outside


def _photograph(
    slide: _Slide, damage: float, rng: np.random.Generator, lighting: Array | float = 1.0
) -> Tissue:
    def to_bytes(image: Array) -> Array:
        return np.rint(np.clip(150 * lighting * image + 4, 0, 255)).astype(np.uint8)

    table = renumber(slide.labels)
    return Tissue(
        borders=to_bytes(degrade(slide.borders, damage, slide.diameter, rng, slide.nuclei)),
        nuclei=to_bytes(degrade(slide.nuclei, 0, slide.diameter, rng)),
        labels=table[slide.labels],
        n_nuclei=np.concatenate([[0], slide.n_nuclei[np.flatnonzero(table)]]),
    )
