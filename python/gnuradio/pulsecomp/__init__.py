"""Pulse compression blocks for GNU Radio, and everything in `pulsecomp`."""

from pulsecomp import *  # noqa: F403

from . import _gnuradio  # noqa: F401
from .compression import matched_filter as matched_filter
from .compression import pulse_compressor as pulse_compressor
from .doppler import *  # noqa: F403
from .radio import *  # noqa: F403
from .replay import *  # noqa: F403
