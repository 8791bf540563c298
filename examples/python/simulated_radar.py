"""A radar with no radio: three targets, noise, and two overflows a second."""

import viewer
from gnuradio import blocks, gr, pulsecomp

SAMPLE_RATE = 5e6
PRI = 1e-3
BINS = 1024

arguments = viewer.parser(__doc__).parse_args()
chirp = pulsecomp.lfm(4e6, 40e-6, SAMPLE_RATE)
targets = [
    pulsecomp.Target(range=9_000, amplitude=0.1),
    pulsecomp.Target(range=12_000, velocity=-300, amplitude=0.02),
    pulsecomp.Target(range=22_000, velocity=250, amplitude=0.01),
]

radio = pulsecomp.echo_simulator(
    chirp, SAMPLE_RATE, PRI, targets, leakage=0.5, noise=0.01, overflow_rate=2
)
real_time = blocks.throttle(gr.sizeof_gr_complex, SAMPLE_RATE)
framer = pulsecomp.pulse_framer(SAMPLE_RATE, PRI, BINS, on_gap="drop")

graph = gr.top_block()
graph.connect(radio, real_time, framer)
graph.msg_connect(radio, "reference", framer, "reference")  # for radio.set_reference()
viewer.Viewer(graph, framer, chirp, BINS, SAMPLE_RATE, arguments.seconds).run()
print(framer.stats())
