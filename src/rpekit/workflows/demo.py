"""`rpekit demo`: a first result, with no data of one's own."""

from pathlib import Path

import numpy as np
import tifffile

from rpekit import io
from rpekit.simulate import simulate_flatmount
from rpekit.workflows.analyze import analyze
from rpekit.workflows.options import PathLike
from rpekit.workflows.progress import log

IMAGE = Path("demo-image", "simulated-flatmount.ome.tif")
SIDE = 2048
PIXEL_SIZE_UM = 1.25


def demo(out: PathLike = "rpekit-demo") -> io.Result:
    """Simulate a small flatmount with stained borders and nuclei, save it in `out`, and analyse it there."""
    path = Path(out) / IMAGE
    log.info("Simulating a flatmount: %s", path)
    tissue = simulate_flatmount(SIDE, rng=0)
    metadata = {
        "axes": "CYX",
        "Channel": {"Name": ["borders", "nuclei"]},
        "PhysicalSizeX": PIXEL_SIZE_UM,
        "PhysicalSizeY": PIXEL_SIZE_UM,
        "UUID": "urn:uuid:00000000-0000-0000-0000-000000000000",  # or each run would write another file
    }
    with io.staged_folder(path.parent) as stage:
        tifffile.imwrite(stage / path.name, np.stack([tissue.borders, tissue.nuclei]), metadata=metadata)
    result = analyze(path, out, nuclei="nuclei", dorsal="up", eye="right").results[0]
    log.info("  The simulated tissue has %s cells.", f"{tissue.labels.max():,}")
    return result
