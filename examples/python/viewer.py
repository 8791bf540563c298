"""The end that the radar examples share: compress the pulses, and show or print the echoes."""

import argparse
import signal
import time
from typing import Any

import numpy as np
from gnuradio import blocks, gr, pulsecomp

SPEED_OF_LIGHT = 299_792_458.0
WINDOW = "hamming"
LEAKAGE_BINS = 8  # from range zero, where the transmitter's leakage peaks
MARGIN = 10  # times the power of the noise and the leakage's sidelobes, for a peak to be an echo
PULSES_AVERAGED = 32


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--seconds", type=float, help="run this long without a window, and print the strongest echo"
    )
    return result


def strongest_echo(power: Any, chirp: Any) -> int | None:
    """Return the bin of the strongest peak that neither leakage nor noise explains, if any."""
    alone = np.pad(chirp, (0, len(power)))
    response = pulsecomp.compress(alone, chirp, window=WINDOW, output="power", device="cpu")
    # The leakage may peak between samples, so take the response's outline and not its nulls.
    outline = np.maximum.accumulate(response[::-1])[::-1] / response[0]
    distance = np.maximum(np.arange(len(power)) - power[:LEAKAGE_BINS].argmax() - 1, 0)
    explained = power[:LEAKAGE_BINS].max() * outline[distance] + np.median(power)
    echoes = np.where(power > MARGIN * explained, power, 0)
    return int(echoes.argmax()) if echoes.any() else None


class Viewer:
    """Connects `pulses`, vectors of `bins` from range zero, to a compressor and an output.

    The radio's own delay must be off: by the framer's direct path, or by `calibration=`.
    """

    def __init__(
        self,
        graph: gr.top_block,
        pulses: gr.basic_block,
        chirp: Any,
        bins: int,
        sample_rate: float,
        seconds: float | None,
        **options: Any,
    ) -> None:
        self.graph = graph
        self.chirp = chirp
        self.seconds = seconds
        self.metres_per_bin = SPEED_OF_LIGHT / 2 / sample_rate
        compressor = pulsecomp.pulse_compressor(
            chirp, bins, window=WINDOW, output="power", **options
        )
        if isinstance(pulses, pulsecomp.pulse_framer):
            graph.msg_connect(pulses, "reference", compressor, "reference")
        if seconds is None:
            self.scope = pulsecomp.range_scope(bins, sample_rate, form="power")
            self.window = self.scope.widget()
            graph.connect(pulses, compressor, self.scope)
        else:
            self.probe = blocks.probe_signal_vf(bins)
            graph.connect(
                pulses, compressor, blocks.integrate_ff(PULSES_AVERAGED, bins), self.probe
            )

    def run(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.graph.start()
        if self.seconds is None:
            from PyQt5.QtWidgets import QApplication

            self.window.resize(900, 600)
            self.window.show()
            QApplication.exec()
        else:
            time.sleep(self.seconds)
        self.graph.stop()
        self.graph.wait()
        if self.seconds is not None:
            self.print_strongest_echo()

    def print_strongest_echo(self) -> None:
        power = np.array(self.probe.level()) / PULSES_AVERAGED
        if not power.any():
            raise SystemExit("No pulses arrived.")
        echo = strongest_echo(power, self.chirp)
        if echo is None:
            print("No echo stands above the leakage and the noise.")
        else:
            level = 10 * np.log10(power[echo])
            print(f"Strongest echo: {echo * self.metres_per_bin:.0f} m, at {level:.1f} dB")
