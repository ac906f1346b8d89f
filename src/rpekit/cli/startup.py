"""Loading the libraries, which is a third of the time that a flatmount takes."""

import gc
import sys
from importlib import import_module

_BLAS = "scipy.linalg.cython_blas"


def load_analysis() -> None:
    gc.disable()  # modules are no garbage, so searching them is wasted
    try:
        import_module("rpekit.workflows.analyze")
        # Numba would import all of SciPy's linear algebra, to learn if its np.correlate may use BLAS.
        if _BLAS not in sys.modules:
            sys.modules[_BLAS] = None  # type: ignore[assignment]
            try:
                import_module("numba.np.arraymath")
            finally:
                del sys.modules[_BLAS]
    finally:
        gc.freeze()
        gc.enable()
