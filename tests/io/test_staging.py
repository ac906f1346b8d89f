import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rpekit import RpekitError
from rpekit.io import staged_file, staged_folder


def write(target, text):
    with staged_folder(target) as stage:
        (stage / "plots").mkdir()
        (stage / "plots" / f"{text}.svg").write_text(text)
        (stage / "summary.json").write_text(text)
        (stage.parent / "scratch").touch()


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != ".rpekit"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def earlier(tmp_path):
    write(target := tmp_path / "eye [1]", "old")
    (target / "plots/mine.txt").write_text("mine")
    return target


NEW = {"eye [1]/summary.json": "new", "eye [1]/plots/new.svg": "new", "eye [1]/plots/mine.txt": "mine"}


def test_replacing_drops_our_files_and_keeps_the_users(earlier):
    write(earlier, "new")
    write(earlier, "new")
    assert contents(earlier.parent) == NEW


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), RpekitError, "disk is full"),
        (OSError(errno.EROFS, "Read-only"), RpekitError, "read-only"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
@pytest.mark.parametrize("staged", [staged_folder, staged_file])
def test_a_failure_changes_nothing(earlier, staged, error, raised, message):
    before = contents(earlier.parent)
    with (
        pytest.raises(raised, match=message),
        staged(earlier if staged is staged_folder else earlier / "summary.json") as stage,
    ):
        (stage / "summary.json" if stage.is_dir() else stage).write_text("half")
        raise error
    assert contents(earlier.parent) == before
    assert not list(earlier.parent.rglob("*partial*"))


@pytest.mark.skipif(
    not hasattr(os, "geteuid") or os.geteuid() == 0, reason="needs a user whom permissions bind"
)
def test_read_only_folder(earlier):
    earlier.parent.chmod(0o555)
    with pytest.raises(RpekitError, match="read-only"):
        write(earlier, "new")
    earlier.parent.chmod(0o755)
    assert (earlier / "summary.json").read_text() == "old"


def test_what_is_not_ours_is_refused(earlier, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/summary.json").write_text("mine")
    (earlier / "plots/new.svg").write_text("mine")
    before = contents(tmp_path)
    for target in (tmp_path / "thesis", tmp_path / "thesis/summary.json", earlier):
        with pytest.raises(RpekitError, match="didn't write"):
            write(target, "new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("n_renames", range(4))
def test_a_rerun_cleans_up_after_a_kill_at_any_step(earlier, n_renames):
    script = f"""
import os, pathlib
from rpekit.io.staging import staged_folder
rename, left = pathlib.Path.rename, [0] * {n_renames}
pathlib.Path.rename = lambda *paths: (left.pop(), rename(*paths))[1] if left else os._exit(9)
with staged_folder(pathlib.Path({str(earlier)!r})) as stage:
    (stage / "summary.json").write_text("killed")
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert list(earlier.parent.glob("*/summary.json")) == (
        [] if n_renames == 1 else [earlier / "summary.json"]
    )
    write(earlier, "new")
    assert contents(earlier.parent) == NEW


def test_ctrl_c_between_the_two_renames_restores_the_earlier_folder(earlier, monkeypatch):
    before, rename = contents(earlier.parent), Path.rename

    def interrupted(path, target):
        if path.name == "new":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(earlier, "new")
    assert contents(earlier.parent) == before
