"""Images of every format as one windowed Image; sample sheets; results and their exports."""

from rpekit.io.exports import export
from rpekit.io.formats import image_stem
from rpekit.io.image import Image, read_image
from rpekit.io.inputs import Input, collect_inputs
from rpekit.io.labels import read_labels, write_labels
from rpekit.io.regions import Shapes, contains, rasterise, read_regions
from rpekit.io.resample import Shrunk, overview, overview_labels
from rpekit.io.results import (
    CELLS_FILE,
    FORMAT_VERSION,
    LABELS_FILE,
    SUMMARY_FILE,
    Result,
    file_hash,
    open_result,
)
from rpekit.io.sheet import Sheet, read_sheet
from rpekit.io.staging import staged_file, staged_folder
from rpekit.io.tables import read_table, write_table

__all__ = [
    "CELLS_FILE",
    "FORMAT_VERSION",
    "LABELS_FILE",
    "SUMMARY_FILE",
    "Image",
    "Input",
    "Result",
    "Shapes",
    "Sheet",
    "Shrunk",
    "collect_inputs",
    "contains",
    "export",
    "file_hash",
    "image_stem",
    "open_result",
    "overview",
    "overview_labels",
    "rasterise",
    "read_image",
    "read_labels",
    "read_regions",
    "read_sheet",
    "read_table",
    "staged_file",
    "staged_folder",
    "write_labels",
    "write_table",
]
