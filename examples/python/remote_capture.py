"""The host with the radio: frames pulses and sends them, with their tags, to remote_compress.py.

Framing here sends only the receive windows. Put a real radio in the simulator's place: like the
simulator it has a delay of its own, which framing on the direct path takes off.
"""

import argparse
import signal

from gnuradio import blocks, gr, pulsecomp, zeromq

SAMPLE_RATE = 5e6
PRI = 1e-3
BINS = 1024

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--address", default="tcp://127.0.0.1:5555", help="where to listen")
arguments = parser.parse_args()

chirp = pulsecomp.lfm(4e6, 40e-6, SAMPLE_RATE)
radio = pulsecomp.echo_simulator(
    chirp, SAMPLE_RATE, PRI, [(9_000, 0, 0.1)], leakage=0.5, noise=0.01, delay=20e-6
)
real_time = blocks.throttle(gr.sizeof_gr_complex, SAMPLE_RATE)
framer = pulsecomp.pulse_framer(SAMPLE_RATE, PRI, BINS, "direct_path", "drop", reference=chirp)
sender = zeromq.push_sink(gr.sizeof_gr_complex, BINS, arguments.address, 100, True, 16)

graph = gr.top_block()
graph.connect(radio, real_time, framer, sender)
signal.signal(signal.SIGINT, signal.SIG_DFL)
graph.run()
