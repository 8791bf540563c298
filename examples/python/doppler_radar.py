"""A pulse-Doppler radar with no radio: prints the movers that it finds in clutter."""

import numpy as np
import pmt
from gnuradio import gr, pulsecomp

SAMPLE_RATE = 5e6
PRI = 250e-6
BINS = 1024
PULSES = 128


class Printer(gr.basic_block):
    """Stands where a tracker would."""

    def __init__(self) -> None:
        super().__init__("printer", None, None)
        self.message_port_register_in(pmt.intern("detections"))
        self.set_msg_handler(pmt.intern("detections"), self.show)

    def show(self, message: object) -> None:
        found = pmt.to_python(message)
        for metres, velocity, snr in np.c_[found["range"], found["velocity"], found["snr_db"]]:
            print(f"{found['time']:6.3f} s {metres:8.0f} m {velocity:7.1f} m/s {snr:5.1f} dB")


chirp = pulsecomp.lfm(4e6, 40e-6, SAMPLE_RATE)
targets = [
    pulsecomp.Target(range=9_000, velocity=60, amplitude=0.01),
    pulsecomp.Target(range=12_000, velocity=-150, amplitude=0.004),
    pulsecomp.Target(range=22_000, velocity=210, amplitude=0.002),
]
radio = pulsecomp.echo_simulator(
    chirp, SAMPLE_RATE, PRI, targets, noise=0.01, clutter=0.01, pulses=3 * PULSES
)
framer = pulsecomp.pulse_framer(SAMPLE_RATE, PRI, BINS)
detector = pulsecomp.pulse_doppler(
    chirp, BINS, PULSES, SAMPLE_RATE, PRI, window="hamming", mti="two_pulse"
)
printer = Printer()

graph = gr.top_block()
graph.connect(radio, framer, detector)
graph.msg_connect(radio, "reference", framer, "reference")  # for radio.set_reference()
graph.msg_connect(framer, "reference", detector, "reference")
graph.msg_connect(detector, "detections", printer, "detections")
graph.run()
