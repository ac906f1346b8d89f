"""Regions that users draw in ImageJ or QuPath, and what lies inside them."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rpekit.errors import RpekitError
from rpekit.io.source import reading
from rpekit.tiles import Array

Ring = list[list[float]]  # [x, y] points; pixel (0, 0) spans from 0 to 1
Shapes = list[list[Ring]]  # polygons, each an outline and its holes, as in a GeoJSON MultiPolygon


def read_regions(path: str | os.PathLike[str]) -> dict[str, Shapes]:
    """The areas in an ImageJ .roi or .zip file or a GeoJSON file, by name; namesakes are joined.

    A GeoJSON area without a name takes that of its class, or else that of the file.
    """
    path = Path(path)
    reader = {".roi": _imagej, ".zip": _imagej, ".geojson": _geojson, ".json": _geojson}.get(
        path.suffix.lower()
    )
    if reader is None:
        raise RpekitError(f"{path}: not a file of regions. Give an ImageJ .roi or .zip file, or GeoJSON.")
    regions: dict[str, Shapes] = {}
    with reading(path):
        for name, polygons in reader(path):
            name = name or path.stem
            if polygons is None:
                raise RpekitError(f"{path}: {name!r} is a point or line, which has no inside. Draw an area.")
            regions.setdefault(name, []).extend([_ring(points) for points in rings] for rings in polygons)
    if not regions:
        raise RpekitError(f"{path}: there are no regions in it. Draw an area and save it again.")
    return regions


def _ring(points: ArrayLike) -> Ring:
    ring = np.asarray(points, float)[:, :2]
    if not np.isfinite(ring).all():
        raise ValueError("a coordinate is not a number")
    return ring.tolist()


def _imagej(path: Path) -> Iterator[tuple[str, Any]]:
    from roifile import ROI_TYPE, roiread

    found = roiread(path)
    for roi in found if isinstance(found, list) else [found]:
        if roi.roitype == ROI_TYPE.OVAL:
            turn = np.linspace(0, 2 * np.pi, 256)
            x = roi.left + (roi.right - roi.left) * (1 + np.cos(turn)) / 2
            y = roi.top + (roi.bottom - roi.top) * (1 + np.sin(turn)) / 2
            yield roi.name, [[np.column_stack([x, y])]]
        elif roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
            yield roi.name, [roi.coordinates(multi=True)]
        else:
            yield roi.name, None


def _geojson(path: Path) -> Iterator[tuple[str, Any]]:
    def walk(node: Any, name: str) -> Iterator[tuple[str, Any]]:
        if isinstance(node, list):
            for item in node:
                yield from walk(item, name)
        elif node["type"] == "Feature":
            properties = node.get("properties") or {}
            kind = properties.get("classification") or ""
            name = properties.get("name") or (kind.get("name", "") if isinstance(kind, dict) else kind)
            yield from walk(node["geometry"] or [], str(name))
        elif node["type"] in ("FeatureCollection", "GeometryCollection"):
            yield from walk(node.get("features") or node.get("geometries") or [], name)
        else:
            yield (
                name,
                {"Polygon": [node["coordinates"]], "MultiPolygon": node["coordinates"]}.get(node["type"]),
            )

    return walk(json.loads(path.read_bytes()), "")


def contains(shapes: Shapes, x: ArrayLike, y: ArrayLike) -> Array:
    """Which positions lie inside. They are pixel indices, as centroids are: 0 is the first pixel's middle."""
    order = np.argsort(np.ravel(y))
    xs, ys = np.ravel(x)[order] + 0.5, np.ravel(y)[order] + 0.5
    inside = np.zeros(len(order), bool)
    for rings in shapes:
        odd = np.zeros(len(order), bool)
        for rows, crossing in _crossings(rings, ys):
            odd[rows] ^= xs[rows] >= crossing
        inside[order[odd]] = True
    return inside.reshape(np.shape(y))


def rasterise(shapes: Shapes, shape: tuple[int, ...], step: int = 1) -> Array:
    """A mask of `shape`, true where a pixel's middle lies inside. With `step`, it is an overview's mask."""
    ys, xs = ((np.arange(side) + 0.5) * step for side in shape)
    mask = np.zeros(shape, bool)
    for rings in shapes:
        flips = np.zeros((shape[0], shape[1] + 1), bool)
        for rows, crossing in _crossings(rings, ys):
            flips[np.arange(rows.start, rows.stop), np.searchsorted(xs, crossing)] ^= True
        touched = flips.any(axis=1)
        mask[touched] |= np.logical_xor.accumulate(flips[touched, :-1], axis=1)
    return mask


def _crossings(rings: list[Ring], sorted_y: Array) -> Iterator[tuple[slice, Array]]:
    """For each edge, the heights that it spans and its x at each of them."""
    for ring in rings:
        ends = np.searchsorted(sorted_y, [y for _, y in ring]).tolist()
        for i, (x1, y1) in enumerate(ring):
            if ends[i - 1] != ends[i]:
                x0, y0 = ring[i - 1]
                rows = slice(*sorted((ends[i - 1], ends[i])))
                yield rows, x0 + (sorted_y[rows] - y0) * (x1 - x0) / (y1 - y0)
