"""Telling the user how far a run is, as plain lines that also suit a cluster's log files."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from rpekit.tiles import Mapper

log = logging.getLogger("rpekit")
QUIET_SECONDS = 15


def time_left(started: float, share_done: float) -> str:
    seconds = (time.monotonic() - started) * (1 - share_done) / share_done
    if seconds < 90:
        return f"about {seconds:.0f} s left"
    return f"about {seconds / 60:.0f} min left" if seconds < 5400 else f"about {seconds / 3600:.1f} h left"


def with_progress(mapper: Mapper) -> Mapper:
    """A mapper that speaks up when one pass over a large image takes long."""

    def reporting(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
        started = last = time.monotonic()
        for done, result in enumerate(mapper(function, items), 1):
            if isinstance(items, Sized) and time.monotonic() - last > QUIET_SECONDS:
                last = time.monotonic()
                log.info(
                    "  tile %d of %d; %s in this pass",
                    done,
                    len(items),
                    time_left(started, done / len(items)),
                )
            yield result

    return reporting


def explaining_first_run() -> AbstractContextManager[Any]:
    """Within this, say once that Numba is compiling, if it has to."""
    return event.install_listener("numba:compile", _FirstCompile())


class _FirstCompile(event.Listener):
    said = False

    def on_start(self, event: event.Event) -> None:
        if not self.said:
            self.said = True
            log.info("First run: compiling the pixel loops for this computer. Later runs skip this.")

    def on_end(self, event: event.Event) -> None:
        pass
