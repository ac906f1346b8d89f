"""Opening a result for correction, and saving the corrections."""

import json
import os
import shutil
from pathlib import Path

from rpekit import io
from rpekit.edit import EDITS_FILE, Draft, read_log
from rpekit.errors import RpekitError
from rpekit.report.index import PAGE, write_index
from rpekit.report.result import REPORT_FILE
from rpekit.workflows.job import read_summary
from rpekit.workflows.plan import results_in
from rpekit.workflows.result import write_result
from rpekit.workflows.source import Source

AUTOMATIC = "automatic"
_KEPT = (
    io.LABELS_FILE,
    io.CELLS_FILE,
    io.SUMMARY_FILE,
    REPORT_FILE,
    "zones.csv",
    "profile.csv",
    "patches.csv",
)


class Correction(Draft):
    """A result opened with its image, to be changed by the functions of `rpekit.edit` and then saved."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        result = io.open_result(Path(folder).resolve())
        self.source = Source.from_summary(result.summary, result.folder)
        super().__init__(result, self.source.borders)
        self._log_on_disk = self.log

    def save(self) -> io.Result:
        """Measure the corrected labels afresh and replace the result, whole or not at all.

        The first save keeps the automatic result in `automatic/`. Edits can still be undone afterwards.
        """
        if self.is_saved:
            return self.result
        folder, earlier = self.result.folder, self.result.summary
        automatic = folder / AUTOMATIC if earlier["corrected"] else folder
        self._check_untouched()
        with io.staged_folder(folder) as stage:
            record = earlier | {"corrected": True}
            summary = write_result(stage, self.source, self.labels, self.verdicts, record, self.zoning)
            (stage / EDITS_FILE).write_text(_one_per_line(self.log), encoding="ascii", newline="\n")
            (stage / AUTOMATIC).mkdir()
            for name in _KEPT:
                if (automatic / name).is_file():
                    shutil.copy2(automatic / name, stage / AUTOMATIC / name)
            self._check_untouched()
        self.rebase(io.Result(folder, summary))
        self._log_on_disk = self.log
        if (folder.parent / PAGE).exists():
            write_index(folder.parent, results_in(folder.parent), [])
        return self.result

    def _check_untouched(self) -> None:
        folder = self.result.folder
        if read_summary(folder) != self.result.summary or read_log(self.result) != self._log_on_disk:
            raise RpekitError(
                f"{folder}: another window or run changed it meanwhile, and saving would undo that. "
                "Open it again."
            )


def _one_per_line(entries: list[dict]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n"
