"""Loads GNU Radio's own bindings, and says what to do if NumPy is what stops them."""

import importlib
import traceback

import numpy as np

try:
    importlib.import_module("gnuradio.gr")
except ImportError as error:
    # NumPy's complaint is not the error itself, but lies deep in the chain of its causes.
    if "multiarray failed to import" not in "".join(traceback.format_exception(error)):
        raise
    raise ImportError(
        f"this GNU Radio was built for an older NumPy than {np.__version__}, which is in "
        f"{np.__path__[0]}. To use the blocks, install the NumPy that it was built for, as with "
        "pip install 'numpy<2' (CuPy must then be 13 or older), or use a GNU Radio that was built "
        "for NumPy 2, such as conda-forge's. 'import pulsecomp' works with either NumPy."
    ) from None
