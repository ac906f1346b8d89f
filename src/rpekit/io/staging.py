"""Writing a folder or a file whole or not at all, without touching what isn't ours."""

import errno
import glob
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from rpekit.errors import RpekitError

_MANIFEST = ".rpekit"  # lists what rpekit wrote in a folder; anything else there is the user's
_ADVICE = {
    errno.ENOSPC: "the disk is full. Free some space or choose another folder",
    errno.EDQUOT: "the disk quota is used up. Free some space or choose another folder",
    errno.EFBIG: "a file is too large for this disk. Choose another folder",
    errno.EROFS: "the folder is read-only. Choose another folder",
    errno.EACCES: "permission is denied: it is read-only or in use. Close it or choose another folder",
}


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Give an empty folder that becomes `target` when the block ends without an error.

    An earlier `target` stays until then, and files that the user added to it are kept. A folder that rpekit
    didn't write is refused. Scratch files go beside the given folder, in its parent, which is removed.
    """
    shown, target = target, target.resolve()
    with _writing(shown), _workspace(target) as work:
        _check_ours(target, shown)
        (new := work / "new").mkdir()
        yield new
        _write_manifest(new, {path.relative_to(new).as_posix() for path in new.rglob("*")})
        _check_ours(target, shown)
        if target.exists():
            if clash := next((name for name in _users_entries(target, new) if (new / name).exists()), None):
                raise RpekitError(f"{shown / clash}: rpekit didn't write this and won't replace it. Move it.")
            target.rename(work / "old")
        new.rename(target)


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """Give a path of the same name, whose file replaces `target` when the block ends without an error."""
    with _writing(target), _workspace(target.resolve()) as work:
        (work / "new").mkdir()
        yield work / "new" / target.name
        (work / "new" / target.name).replace(target)


def is_ours(folder: Path) -> bool:
    """Whether `staged_folder` wrote this folder."""
    return (folder / _MANIFEST).is_file()


def claim(folder: Path, name: str) -> None:
    """Record that rpekit is about to add `name` to a folder, so that it goes when the folder is replaced."""
    ours = _read_manifest(folder)
    if (folder / name).exists() and name not in ours:
        raise RpekitError(f"{folder / name}: rpekit didn't write this and won't replace it. Move it.")
    with staged_file(folder / _MANIFEST) as manifest:
        _write_manifest(manifest.parent, ours | {name})


def recover(target: Path) -> None:
    """Put back a folder that a killed run had set aside to replace it."""
    for work in _leftovers(target):
        if (work / "old").exists() and not target.exists():
            (work / "old").rename(target)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, error)
        raise RpekitError(f"{target}: not written, as {advice}. Earlier results are intact.") from error


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A hidden folder beside the target, and so on the same disk. Those of killed runs are cleared first."""
    work = target.parent / f".{target.name}.partial-{uuid4().hex[:8]}"
    for leftover in _leftovers(target):
        # Renamed first, so that a run which still uses it fails, and can't finish with half its files.
        _clear(leftover.rename(work), target)
    work.mkdir(parents=True)
    try:
        yield work
    finally:
        _clear(work, target)


def _leftovers(target: Path) -> list[Path]:
    return list(target.parent.glob(f".{glob.escape(target.name)}.partial-{'[0-9a-f]' * 8}"))


def _clear(work: Path, target: Path) -> None:
    """Remove a workspace, at whatever step it stopped, once nothing of value is left in it."""
    recover(target)
    old = work / "old"
    if is_ours(old):
        for name in _users_entries(old, target):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(target / name)
        old.rename(work / "replaced")
    shutil.rmtree(work, ignore_errors=True)


def _check_ours(target: Path, shown: Path) -> None:
    if target.exists() and (not target.is_dir() or (not is_ours(target) and any(target.iterdir()))):
        raise RpekitError(
            f"{shown}: this exists and rpekit didn't write it, so it stays. Choose another name."
        )


def _users_entries(folder: Path, successor: Path) -> list[Path]:
    """The topmost paths in a folder that rpekit didn't write and that its successor has no folder for."""
    ours = _read_manifest(folder) | {_MANIFEST}

    def walk(parent: Path) -> Iterator[Path]:
        for path in parent.iterdir():
            name = path.relative_to(folder)
            is_plain_folder = path.is_dir() and not path.is_symlink() and not is_ours(path)
            if is_plain_folder and (name.as_posix() in ours or (successor / name).is_dir()):
                yield from walk(path)
            elif name.as_posix() not in ours:
                yield name

    return list(walk(folder))


def _read_manifest(folder: Path) -> set[str]:
    return set(json.loads((folder / _MANIFEST).read_bytes())) if is_ours(folder) else set()


def _write_manifest(folder: Path, names: set[str]) -> None:
    (folder / _MANIFEST).write_text(json.dumps(sorted(names)), encoding="ascii")
