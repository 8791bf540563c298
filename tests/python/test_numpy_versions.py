"""scripts/test runs this under NumPy 1 and NumPy 2, of which a GNU Radio may suit only one."""

import importlib.util
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("gnuradio") or not importlib.util.find_spec("gnuradio.pulsecomp"),
    reason="the blocks are not built",
)


def last_complaint(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return done.stderr.splitlines()[-1] if done.returncode else ""


def test_the_blocks_load_where_gnu_radio_does_and_otherwise_name_the_cure():
    ours = last_complaint("from gnuradio import pulsecomp")
    if last_complaint("from gnuradio import gr"):
        assert ours.startswith("ImportError") and "pip install 'numpy<2'" in ours
    else:
        assert ours == ""


def test_numpy_is_not_blamed_for_another_fault_of_gnu_radios():
    ours = last_complaint(
        "import sys; sys.modules['gnuradio.gr'] = None; from gnuradio import pulsecomp"
    )
    assert "gnuradio.gr" in ours and "NumPy" not in ours
