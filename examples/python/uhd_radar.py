"""A radar on a USRP, which sends timed bursts. It transmits.

With a calibration, the radio's clock frames the pulses. Without one the radio's own delay is not
known, so range zero is the direct path.
"""

import numpy as np
import viewer
from gnuradio import gr, pulsecomp, uhd

SAMPLE_RATE = 20e6
PRI = 1e-3
BINS = 1024

parser = viewer.parser(__doc__)
parser.add_argument("--address", default="", help="such as serial=31AB2C3")
parser.add_argument("--frequency", type=float, default=5.8e9, help="in hertz")
parser.add_argument("--tx-gain", type=float, default=10, help="in dB")
parser.add_argument("--rx-gain", type=float, default=20, help="in dB")
parser.add_argument("--calibration", help="a file from `pulsecomp calibrate`")
arguments = parser.parse_args()

receiver = uhd.usrp_source(arguments.address, uhd.stream_args(cpu_format="sc16", channels=[0]))
transmitter = uhd.usrp_sink(
    arguments.address, uhd.stream_args(cpu_format="fc32", channels=[0]), "packet_len"
)
for side, antenna, gain in (
    (receiver, "RX2", arguments.rx_gain),
    (transmitter, "TX/RX", arguments.tx_gain),
):
    side.set_samp_rate(SAMPLE_RATE)
    side.set_center_freq(arguments.frequency)
    side.set_antenna(antenna)
    side.set_gain(gain)
rate = receiver.get_samp_rate()  # the nearest that the radio can do

chirp = pulsecomp.lfm(16e6, 10e-6, rate)
burst = np.pad(chirp, (0, 64))  # the zeros push the chirp's end through the radio's filters
source = pulsecomp.pulse_source(burst, rate, PRI, "burst", amplitude=0.7, length_tag="packet_len")
calibration = arguments.calibration and pulsecomp.read_calibration(arguments.calibration, rate)
sync, leakage = ("time", None) if calibration else ("direct_path", chirp)
framer = pulsecomp.pulse_framer(
    rate, PRI, BINS, sync, "drop", reference=leakage, input_format="ci16"
)

graph = gr.top_block()
graph.connect(source, transmitter)
graph.connect(receiver, framer)
graph.msg_connect(source, "reference", framer, "reference")  # for source.set_reference()
view = viewer.Viewer(
    graph,
    framer,
    chirp,
    BINS,
    rate,
    arguments.seconds,
    input_format="ci16",
    calibration=calibration,
)
source.set_start_time(transmitter.get_time_now().get_real_secs() + 0.5)
view.run()
print(framer.stats())
