import numpy as np
import pandas as pd
import pytest

from rpekit.io import write_labels
from rpekit.io.channels import write_channels
from rpekit.simulate.brightfield import PIXEL_SIZE_UM, simulate_plates


@pytest.fixture(scope="session")
def plates(tmp_path_factory):
    """A sheet of 12 simulated wells in two weeks, with their absorbance images and masks."""
    folder, rows = tmp_path_factory.mktemp("plates"), []
    for reading in simulate_plates(2, shape=(128, 128), rng=0):
        well, field = f"{reading.plate}_{reading.well}", reading.fields[0]
        name = f"{well}_{reading.week}.ome.tif"
        write_channels(folder / name, {"absorbance": field.absorbance}, PIXEL_SIZE_UM)
        write_labels(folder / f"mask_{name}", field.labels, PIXEL_SIZE_UM)
        measured = {"ter": round(reading.ter), "count": field.labels.max()}
        rows.append({"image": name, "labels": f"mask_{name}", "well": well, "week": reading.week} | measured)
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    return folder / "sheet.csv"


@pytest.fixture
def table():
    """20 wells of two rows, whose TER follows two of three features."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(40, 3)).round(2), columns=["pigment", "size", "noise"])
    ter = 500 + 120 * features["pigment"] - 60 * features["size"] + rng.normal(0, 20, 40)
    return features.assign(well=[f"W{i // 2}" for i in range(40)], ter=ter.round(1))
