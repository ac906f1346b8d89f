"""Errors that are meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class RpekitError(ValueError):
    """A problem that the user can fix. The message is one line: the file, the cause and the way out."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional part, so that a missing package gives the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RpekitError(
            f"This needs {error.name}, which comes with the '{extra}' extra. "
            f'In your copy of rpekit, run: pip install ".[{extra}]"'
        ) from error
