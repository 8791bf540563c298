"""Runs a pulse_doppler block between test blocks."""

import pmt
from flowgraphs import Chain, Sink, sources_for
from gnuradio import blocks, gr


class Radar(Chain):
    """A Chain that keeps the detections too, and connects the first `maps` outputs."""

    def __init__(self, block, *channels, maps=0, **source_options):
        self.block, self.top = block, gr.top_block()
        self.sources = sources_for(block, channels, **source_options)
        self.sinks = [Sink(block.output_signature().sizeof_stream_item(0)) for _ in range(maps)]
        self.status, self.store = blocks.message_debug(), blocks.message_debug()
        for port in range(len(channels)):
            self.top.connect(self.sources[port], (block, port))
        for port in range(maps):
            self.top.connect((block, port), self.sinks[port])
        self.top.msg_connect(block, "status", self.status, "store")
        self.top.msg_connect(block, "detections", self.store, "store")

    def detections(self):
        count = self.store.num_messages()
        return [pmt.to_python(self.store.get_message(n)) for n in range(count)]
