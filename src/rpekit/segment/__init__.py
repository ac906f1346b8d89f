"""From an image of cell borders to cells: cell size, contrast, network, cells, confidence."""

from rpekit.segment.contrast import Borders
from rpekit.segment.model import Model, load_model
from rpekit.segment.probe import Probe, probe
from rpekit.segment.segmentation import Segmentation, segment

__all__ = ["Borders", "Model", "Probe", "Segmentation", "load_model", "probe", "segment"]
