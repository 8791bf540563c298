import functools
import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pulsecomp
from pulsecomp import _arrays

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def skip_without_gpu(reason):
    if os.environ.get("PULSECOMP_REQUIRE_GPU") == "1":
        pytest.fail(f"PULSECOMP_REQUIRE_GPU is set, but {reason}")
    pytest.skip(reason)


@functools.cache
def why_no_gpu():
    try:
        pulsecomp.Compressor([1], device="cuda")
    except pulsecomp.DeviceError as error:
        return f"there is no GPU: {error}"
    return None


@pytest.fixture(scope="session")
def gpu():
    """The name of the GPU; skips the test without one."""
    if why_no_gpu():
        skip_without_gpu(why_no_gpu())
    return "cuda"


@pytest.fixture(scope="session")
def real_gpu(gpu):
    """As `gpu`, but the emulator will not do."""
    if "cuda_emulator" in os.environ.get("LD_PRELOAD", ""):
        skip_without_gpu("the GPU is emulated")
    return gpu


@pytest.fixture
def emulated_cupy(monkeypatch):
    """A stand-in for CuPy on the emulated card; skips the test without the emulator."""
    if "cuda_emulator" not in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("the emulator is not preloaded")
    stand_in = importlib.import_module("cupy_stand_in")
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setattr(_arrays, "_libraries", {np.ndarray: _arrays.NumPyArrays()})
    return stand_in


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """Each backend's name in turn."""
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session", params=["cpu", "cuda", "cufft"])
def backend(request):
    """The options for each way to compute. A GPU fault fails the test, not hides on the CPU."""
    if request.param == "cpu":
        return {"device": "cpu"}
    method = "cufft" if request.param == "cufft" else "auto"
    gpu = request.getfixturevalue("gpu")
    return {"device": gpu, "method": method, "on_fault": "stop", "deadline": 30}


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings; skips the test without it."""
    folder = os.environ.get("PULSECOMP_RECORDINGS")
    if not folder:
        pytest.skip("PULSECOMP_RECORDINGS does not name the folder of real recordings")
    return Path(folder)


@pytest.fixture
def qt():
    """A Qt application that needs no display; skips the test without pyqtgraph."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    pytest.importorskip("PyQt5.QtWidgets")
    return pytest.importorskip("pyqtgraph").mkQApp()
