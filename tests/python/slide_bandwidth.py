"""Moves the slider of a compiled GRC example, and prints what its compressor made of the leakage.

slide_bandwidth.py PROGRAM [PARAMETER=VALUE...]
"""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
from flowgraphs import Sink, tags_of, wait_for
from PyQt5.QtWidgets import QApplication

application = QApplication([])
program = Path(sys.argv[1])
graph = runpy.run_path(program)[program.stem](**dict(word.split("=", 1) for word in sys.argv[2:]))
sink = Sink(4 * graph.bins)
graph.connect(graph.compressor, sink)
graph.start()
try:
    for changes, bandwidth in enumerate((2e6, 3e6, 1e6), 1):
        wait_for(lambda: sink.items > 10)
        graph.set_bandwidth(bandwidth)
        wait_for(lambda changes=changes: len(tags_of(sink, "new_reference")) == changes, 15)
finally:
    graph.stop()
    graph.wait()
leakage = sink.data(np.float32)[:: graph.bins]
print(f"Weakest pulse: {leakage.min() / np.median(leakage):.3f} of the median", flush=True)
os._exit(0)  # PyQt5 now and then crashes in its own clean-up at exit
