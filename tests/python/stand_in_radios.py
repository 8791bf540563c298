"""Runs a program with stand-ins for GNU Radio's USRP and Pluto blocks, which look for no radio.

stand_in_radios.py ECHO PROGRAM [ARGUMENT...]

The receiver hears what the transmitter was first given, once a millisecond: the leakage, OWN_DELAY
samples late, and ECHO samples after that an echo a tenth as strong. An ECHO of 0 is none.
"""

import runpy
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr, iio, uhd
from numpy.typing import NDArray
from radio_rig import stamp

OWN_DELAY = 165
PRI = 1e-3
NOW = 100.0  # on the USRP's clock


class Air:
    """What the transmitter has sent, and the radio time at which it began."""

    sent = threading.Event()
    samples: NDArray[np.complex64]
    time: float | None = None


class Side(gr.sync_block):
    """Takes the setters that the real block has, and keeps their arguments."""

    def __init__(self, real: type, inputs: Any, outputs: Any) -> None:
        gr.sync_block.__init__(self, real.__name__, inputs, outputs)
        self.settings: dict[str, tuple[Any, ...]] = {}
        for name in set(dir(real)) - set(dir(blocks.copy)):
            if name.startswith("set_"):
                setattr(self, name, self.setter(name))

    def setter(self, name: str) -> Callable[..., None]:
        return lambda *values: self.settings.update({name: values})

    def get_samp_rate(self) -> float:
        return float((self.settings.get("set_samp_rate") or self.settings["set_samplerate"])[0])


class Transmitter(Side):
    """Takes one burst, whose tags give its length and time, or one cyclic buffer."""

    def __init__(self, real: type, length_tag: str = "", buffer: int = 0) -> None:
        super().__init__(real, [np.complex64], None)
        self.length_tag, self.buffer = length_tag, buffer

    def get_time_now(self) -> Any:
        return uhd.time_spec(NOW)

    def work(self, inputs: Any, _: Any) -> int:
        tags = {str(t.key): pmt.to_python(t.value) for t in self.get_tags_in_window(0, 0, 1)}
        length = self.buffer or tags[self.length_tag]
        if len(inputs[0]) < length:
            return 0
        Air.samples = inputs[0][:length].copy()
        Air.time = None if self.buffer else sum(tags["tx_time"])
        if Air.time is None or Air.time > NOW:  # a USRP drops a burst that is late
            Air.sent.set()
        return -1


class Receiver(Side):
    """Gives complex floats, or with `integers` pairs of int16."""

    def __init__(self, real: type, echo: int, integers: bool = False) -> None:
        super().__init__(real, None, [(np.int16, 2) if integers else np.complex64])
        self.echo, self.integers = echo, integers
        self.interval: NDArray[Any] | None = None

    def listen(self) -> NDArray[Any]:
        """Return one interval, from a third of the way through it."""
        rate = self.get_samp_rate()
        length = round(rate * PRI)
        sent = np.pad(Air.samples, (0, length - len(Air.samples)))
        heard = np.roll(sent + 0.1 * bool(self.echo) * np.roll(sent, self.echo), OWN_DELAY)
        heard += 1e-3 * np.random.default_rng(0).standard_normal(2 * length).view(complex)
        if Air.time is not None:
            self.add_item_tag(0, stamp(0, Air.time + length // 3 / rate))
        heard = np.roll(heard, -(length // 3)).astype(np.complex64)
        return np.round(heard.view(np.float32) * 32767).reshape(-1, 2) if self.integers else heard

    def work(self, _: Any, outputs: Any) -> int:
        if not Air.sent.wait(0.01):
            return 0
        if self.interval is None:
            self.interval = self.listen()
        first = self.nitems_written(0) % len(self.interval)
        part = self.interval[first:][: len(outputs[0])]
        outputs[0][: len(part)] = part
        return len(part)


def stand_in(echo: int) -> None:
    usrp_source, usrp_sink = uhd.usrp_source, uhd.usrp_sink
    pluto_source, pluto_sink = iio.fmcomms2_source_fc32, iio.fmcomms2_sink_fc32
    uhd.usrp_source = lambda _, stream: Receiver(usrp_source, echo, stream.cpu_format == "sc16")
    uhd.usrp_sink = lambda _, stream, length_tag: Transmitter(usrp_sink, length_tag)
    iio.get_pluto_uri = lambda: "stand-in"
    iio.fmcomms2_source_fc32 = lambda *_: Receiver(pluto_source, echo)
    iio.fmcomms2_sink_fc32 = lambda _, on, size, cyclic: Transmitter(pluto_sink, buffer=size)


if __name__ == "__main__":
    stand_in(int(sys.argv[1]))
    sys.argv = sys.argv[2:]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    runpy.run_path(sys.argv[0], run_name="__main__")
