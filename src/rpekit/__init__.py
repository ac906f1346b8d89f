"""Outline, measure and compare the cells of the retinal pigment epithelium."""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

# Otherwise ONNX Runtime reports its use to its makers, from the moment it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Loaded on first use, so that `rpekit --help` doesn't wait for NumPy, Numba and pandas.
_HOME_OF = {
    "Correction": "workflows.correct",
    "RpekitError": "errors",
    "view": "viewer",
    "compare": "workflows.compare",
    "analyze": "workflows.analyze",
    "train": "workflows.train",
    "absorbance": "workflows.absorbance",
    "fit_function": "workflows.function_fit",
    "predict_function": "workflows.function_predict",
    "benchmark_function": "workflows.function_benchmark",
    "simulate_implants": "workflows.function_simulate",
    "demo": "workflows.demo",
    "evaluate": "evaluate",
    "count_nuclei": "measure",
    "measure_markers": "measure",
    "tidy_labels": "measure",
    "measure": "measure",
    "judge": "measure",
    "summarise": "measure",
    "measure_sheet": "measure",
    "export": "io",
    "open_result": "io",
    "read_image": "io",
    "read_labels": "io",
    "segment": "segment",
}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'rpekit' has no attribute {name!r}")
    return getattr(import_module(f"rpekit.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing the package `rpekit.segment` must not hide the function `rpekit.segment`.
        if not (name in _HOME_OF and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
