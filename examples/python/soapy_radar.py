"""A radar on a full-duplex Soapy device, with range zero at the direct path. It transmits.

GNU Radio's Soapy sink cannot time a transmission, so the radio's clock cannot place the pulses.
"""

import viewer
from gnuradio import gr, pulsecomp, soapy

SAMPLE_RATE = 5e6
PRI = 1e-3
BINS = 1024

parser = viewer.parser(__doc__)
parser.add_argument("--driver", default="bladerf", help="as `SoapySDRUtil --find` names it")
parser.add_argument("--device-arguments", default="", help="such as serial=a662f87f")
parser.add_argument("--frequency", type=float, default=2.45e9, help="in hertz")
parser.add_argument("--tx-gain", type=float, default=10, help="in dB")
parser.add_argument("--rx-gain", type=float, default=20, help="in dB")
arguments = parser.parse_args()

device = (f"driver={arguments.driver}", "fc32", 1, arguments.device_arguments, "", [""], [""])
receiver, transmitter = soapy.source(*device), soapy.sink(*device)
receiver.set_gain_mode(0, False)  # automatic gain would follow the pulses, and ignore ours
for side, gain in ((receiver, arguments.rx_gain), (transmitter, arguments.tx_gain)):
    side.set_sample_rate(0, SAMPLE_RATE)
    side.set_bandwidth(0, SAMPLE_RATE)
    side.set_frequency(0, arguments.frequency)
    side.set_gain(0, gain)
rate = receiver.get_sample_rate(0)

chirp = pulsecomp.lfm(4e6, 40e-6, rate)
source = pulsecomp.pulse_source(chirp, rate, PRI, amplitude=0.7)
framer = pulsecomp.pulse_framer(rate, PRI, BINS, "direct_path", "drop", reference=chirp)

graph = gr.top_block()
graph.connect(source, transmitter)
graph.connect(receiver, framer)
graph.msg_connect(source, "reference", framer, "reference")  # for source.set_reference()
viewer.Viewer(graph, framer, chirp, BINS, rate, arguments.seconds).run()
print(framer.stats())
