"""`rpekit analyze`: images in, a result for each of them out."""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpekit import io
from rpekit.errors import RpekitError
from rpekit.report.index import check_index_is_ours, write_index
from rpekit.report.result import describe_settings, describe_statistics
from rpekit.segment import load_model
from rpekit.tiles import Mapper, on_threads
from rpekit.workflows.job import IN_MEMORY_PIXELS, Job
from rpekit.workflows.options import Options, PathLike
from rpekit.workflows.plan import Failure, plan, results_in
from rpekit.workflows.progress import explaining_first_run, log, time_left, with_progress

if TYPE_CHECKING:
    from rpekit.workflows.cluster import Cluster

_SKIPPED = {
    "unchanged": "unchanged, so skipped",
    "corrected": "kept as it is, since it has corrections; to start afresh, choose another output folder",
}
_FIXED_COST = 500_000  # any image takes as long as this many more pixels would
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

# A job, and a call that gives its summary or raises its error.
_Running = Iterator[tuple[Job, Callable[[], dict[str, Any]]]]


@dataclass
class Batch:
    """What `analyze` did. `results` follows the order of the inputs, and includes those that were skipped."""

    results: list[io.Result] = field(default_factory=list)
    skipped: list[io.Result] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    index: Path | None = None  # the page that lists all results, if there are several


def analyze(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    scheduler: str | None = None,
    mapper: Mapper = on_threads,
    **options: Any,
) -> Batch:
    """Outline and measure the cells of images, and write a result for each scene into a folder in `out`.

    `inputs` are image files, folders or sample sheets. The options are those of the command:
    `pixel_size_um`, `channel`, `nuclei`, `diameter`, `borders`, `model`, `labels`, `axes`, `projection`,
    `intensity_range`, `centre`, `zones`, `dorsal`, `eye`, `regions`, `include` and `exclude`.
    Tiles run through `mapper`, or on the Dask cluster whose address is `scheduler`.

    Results that are up to date or corrected stay as they are. A lone image that fails raises RpekitError;
    among several, it is listed in `failures` and the rest carry on. Progress goes to the logger "rpekit".
    """
    chosen, out = Options(**options), Path(out)
    if chosen.model:
        chosen = replace(chosen, model=load_model(chosen.model).path)
    hash_of = cache(io.file_hash)
    items = io.collect_inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    jobs, failures = plan(items, chosen, out.resolve(), hash_of)
    alone = len(jobs) + len(failures) == 1
    if alone and failures:
        raise RpekitError(failures[0].message)
    if not alone:
        check_index_is_ours(out)

    batch = Batch(failures=failures)
    todo = [job for job in jobs if not _skips(job, hash_of, batch)]
    with explaining_first_run(), ExitStack() as stack:
        if scheduler and todo:
            from rpekit.workflows.cluster import connect

            out.mkdir(parents=True, exist_ok=True)
            running = _on_cluster(todo, hash_of, stack.enter_context(connect(scheduler, out.resolve())))
        else:
            running = ((job, partial(_run, job, hash_of, with_progress(mapper))) for job in todo)
        _collect(running, todo, batch, alone)

    order = {job.folder: i for i, job in enumerate(jobs)}
    batch.results.sort(key=lambda result: order[result.folder])
    batch.index = write_index(out, results_in(out), [failure.message for failure in batch.failures])
    return batch


def _skips(job: Job, hash_of: Callable[[Path], str], batch: Batch) -> bool:
    try:
        reason = job.folder.exists() and job.reason_to_skip(hash_of(job.path))
        result = io.open_result(job.folder) if reason else None
    except RpekitError:
        return False  # running the job meets the same fault, and reports it
    if reason and result:
        log.info("%s: %s", job.folder.name, _SKIPPED[reason])
        batch.skipped.append(result)
        batch.results.append(result)
    return bool(reason)


def _run(job: Job, hash_of: Callable[[Path], str], mapper: Mapper, shared: bool = False) -> dict[str, Any]:
    return job.run(hash_of(job.path), mapper, shared=shared)


def _on_cluster(jobs: list[Job], hash_of: Callable[[Path], str], cluster: "Cluster") -> _Running:
    """Give each worker whole images, but spread the tiles of large ones that are too few to keep all busy."""
    from rpekit.workflows.cluster import result_of

    large = [job for job in jobs if job.n_pixels > IN_MEMORY_PIXELS or len(jobs) == 1]
    by_tile = large if len(large) < max(cluster.n_threads, 2) else []
    whole = [(job, cluster.submit(_run, job, io.file_hash, map)) for job in jobs if job not in by_tile]
    for job in by_tile:
        yield job, partial(_run, job, hash_of, with_progress(cluster.map), shared=True)
    for job, future in whole:
        yield job, partial(result_of, future)


def _collect(running: _Running, jobs: list[Job], batch: Batch, alone: bool) -> None:
    started, work_done, work = time.monotonic(), 0, sum(job.n_pixels + _FIXED_COST for job in jobs)
    told: set[str] = set()
    for count, (job, finish) in enumerate(running, 1):
        try:
            summary = finish()
        except Exception as error:  # whatever one image does, a night's batch must go on
            if alone or _stops_every_job(error, job.folder.parent):
                raise
            cause = str(error) if isinstance(error, RpekitError) else repr(error)
            batch.failures.append(
                Failure(job.path, cause if job.path.name in cause else f"{job.path}: {cause}")
            )
            lines = ["failed"]
        else:
            batch.results.append(io.Result(job.folder, summary))
            lines = _describe(summary, alone) + [note for note in summary["notes"] if note not in told]
            told.update(summary["notes"])
        work_done += job.n_pixels + _FIXED_COST
        left = f" ({time_left(started, work_done / work)})" if count < len(jobs) else ""
        log.info("%s%s: %s%s", "" if alone else f"[{count}/{len(jobs)}] ", job.folder.name, lines[0], left)
        for line in lines[1:]:
            log.info("  %s", line)


def _stops_every_job(error: Exception, out: Path) -> bool:
    """Whether the disk is full or the folder is read-only."""
    cause = error.__cause__
    return isinstance(cause, OSError) and (cause.errno in _NO_ROOM or not os.access(out, os.W_OK))


def _describe(summary: dict[str, Any], in_full: bool) -> list[str]:
    if not summary["n_cells"]:
        return ["no cells were found, so the table is empty"]
    lines = [f"{summary['n_cells']:,} cells, {summary['n_usable']:,} usable"]
    settings = [f"{name}: {text}" for name, text in describe_settings(summary).items()]
    lines += [*settings, describe_statistics(summary)] if in_full else ["; ".join(settings)]
    return [line for line in lines if line] + [f"Check: {flag}" for flag in summary["flags"]]
