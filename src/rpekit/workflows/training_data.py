"""From images, label files and corrected results to training patches."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rpekit import io
from rpekit.edit import checked_labels
from rpekit.errors import RpekitError
from rpekit.measure import tidy_labels
from rpekit.segment import Model, Probe, probe
from rpekit.segment.contrast import Borders
from rpekit.tiles import Plane
from rpekit.train.patches import Patch, pick_patches
from rpekit.workflows.job import read_mask
from rpekit.workflows.options import Options
from rpekit.workflows.plan import results_in
from rpekit.workflows.progress import log

_MOST_PATCHES = 1500
_LABEL_ENDINGS = ("", "_labels", "_label", "_masks", "_mask", "_cp_masks")


def collect_patches(
    inputs: Sequence[io.Input], options: Options, labels: Path | None, model: Model
) -> list[Patch]:
    """Each image gets an equal share of the patches."""
    sources = _label_sources(labels) if labels else {}
    patches: list[Patch] = []
    for item in inputs:
        own = options.for_input(item)
        scenes = list(_scenes(item.path, own.axes))
        for image in scenes:
            limit = max(_MOST_PATCHES // (len(inputs) * len(scenes)), 4)
            patches += _patches_of(image, own, sources, model, limit, item.text("animal") or str(item.path))
    if labels and all(patch.labels is None for patch in patches):
        raise RpekitError(
            f"{labels}: nothing here labels these images. Name each label image like its image, "
            "or mark regions of a result as checked in `rpekit view`."
        )
    return patches


def _scenes(path: Path, axes: str | None) -> Iterator[io.Image]:
    for scene in range(io.read_image(path, axes=axes).n_scenes):
        yield io.read_image(path, scene=scene, axes=axes)


def _label_sources(folder: Path) -> dict[str, list[Path]]:
    """Label images by lower-case stem, and corrected results by their image's hash and scene."""
    sources: dict[str, list[Path]] = {}
    results = (
        [folder] if (folder / io.SUMMARY_FILE).is_file() else [folder / name for name in results_in(folder)]
    )
    for result in results:
        summary = io.open_result(result).summary
        if summary["corrected"] and not summary["input"]["time"]:
            sources.setdefault(f"{summary['input']['sha256']}/{summary['input']['scene']}", []).append(result)
    if not results:
        for item in io.collect_inputs([folder]):
            sources.setdefault(io.image_stem(item.path).lower(), []).append(item.path)
    return sources


def _labels_of(
    image: io.Image, plane: Plane, own: Path | None, sources: dict[str, list[Path]]
) -> Plane | None:
    keys = [io.image_stem(image.path).lower() + ending for ending in _LABEL_ENDINGS]
    if any("/" in key for key in sources):
        keys = [f"{io.file_hash(image.path)}/{image.scene}"]
    paths = (
        [own]
        if own
        else [path for key in keys for path in sources.get(key, []) if not path.samefile(image.path)]
    )
    if len(paths) > 1:
        raise RpekitError(f"{image.path}: both {paths[0]} and {paths[1]} label it. Remove one.")
    if not paths:
        return None
    if (paths[0] / io.SUMMARY_FILE).is_file():
        return checked_labels(io.open_result(paths[0]))
    if image.n_scenes > 1:
        raise RpekitError(
            f"{paths[0]}: {image.path.name} has several scenes. Save the labelled one as its own file."
        )
    return tidy_labels(read_mask(paths[0], image, plane))


def _patches_of(
    image: io.Image, options: Options, sources: dict[str, list[Path]], model: Model, limit: int, group: str
) -> list[Patch]:
    planes = [image.plane(channel, options.projection) for channel in range(len(image.channels))]
    candidates = planes if options.channel is None else [planes[image.channel_index(options.channel)]]
    labels = _labels_of(image, planes[0], Path(options.labels) if options.labels else None, sources)
    borders: Borders | None = options.borders  # type: ignore[assignment]
    found = probe(candidates, diameter=options.diameter, borders=borders, model=model)
    if found is None and labels is not None:
        if len(candidates) > 1 or not options.diameter:
            raise RpekitError(
                f"{image.path}: its cells can't be made out. Give --channel, --diameter and --borders."
            )
        found = Probe(0, borders or "bright", options.diameter)
    if found is None:
        log.info("%s: no cells can be seen, so it is left out.", image.path.name)
        return []
    plane = candidates[found.channel]
    return pick_patches(
        plane, [other for other in planes if other is not plane], labels, found, model, limit, group
    )
