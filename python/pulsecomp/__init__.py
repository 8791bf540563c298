"""Radar and sonar pulse compression on CUDA and the CPU."""

from ._compress import DeviceError as DeviceError
from ._filter import Filter as Filter
from ._references import Live as Live
from ._warnings import CalibrationWarning as CalibrationWarning
from ._warnings import GpuFaultWarning as GpuFaultWarning
from ._warnings import LostDataWarning as LostDataWarning
from .calibration import *  # noqa: F403
from .compression import Compressor as Compressor
from .compression import compress as compress
from .detection import *  # noqa: F403
from .recordings import *  # noqa: F403
from .references import barker as barker
from .references import doppler_bank as doppler_bank
from .references import lfm as lfm
from .references import window as window
from .waveforms import *  # noqa: F403
