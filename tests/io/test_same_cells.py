import numpy as np
import pytest
import tifffile

from rpekit import evaluate, read_image, segment
from rpekit.simulate import simulate_field


@pytest.fixture(scope="module")
def field():
    tissue = simulate_field((256, 288), rng=0)
    return np.array([[tissue.nuclei] * 3, [tissue.borders] * 3, [tissue.nuclei // 2] * 3])  # CZYX


@pytest.mark.parametrize(
    ("dtype", "top", "axes"),
    [
        ("u1", 255, "CZYX"),
        ("u2", 4095, "ZCYX"),
        ("u2", 16383, "ZYXC"),
        ("u2", 65535, "CZYX"),
        ("f4", 1, "ZCYX"),
    ],
)
def test_bit_depth_and_axis_order_give_the_same_cells(tmp_path, field, dtype, top, axes):
    stored = (field * (top / 255)).astype(dtype).transpose(["CZYX".index(axis) for axis in axes])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack", metadata={"axes": axes})
    labels, expected = segment(read_image(tmp_path / "a.tif").plane(1)).labels, segment(field[1, 0]).labels
    assert expected.max() > 100
    assert evaluate(labels, expected).f1 > 0.995
