import ast
import subprocess
import sys
from pathlib import Path

import pytest

import rpekit

SOURCE = Path(rpekit.__file__).parent
LAYERS = [
    "errors", "tiles", "io", "simulate", "segment", "measure", "evaluate", "flatmount",
    "edit", "study", "train", "function", "report", "workflows", "viewer", "cli",
]  # fmt: skip


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_those_above_it(layer):
    below = LAYERS[LAYERS.index(layer) + 1 :]
    paths = [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for first, *rest in imports(path):
            assert not (first == "rpekit" and rest and rest[0] in below), path
            assert first != "torch" or layer == "train", path


def test_a_missing_extra_gives_the_line_that_installs_it(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from rpekit.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "train", "a.tif", "-o", "m"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and 'pip install ".[train]"' in done.stderr


def test_functions_are_not_hidden_by_packages_of_the_same_name():
    from rpekit.measure import measure
    from rpekit.segment import segment

    assert rpekit.segment is segment and rpekit.measure is measure
