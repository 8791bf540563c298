"""Ways to run a compression block between stock blocks."""

import time

import numpy as np
import pmt
from gnuradio import blocks, gr


def tag(offset, key, value):
    value = value if isinstance(value, pmt.pmt_base) else pmt.to_pmt(value)
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def tags_of(sink, key):
    found = [t for t in sink.tags() if pmt.symbol_to_string(t.key) == key]
    return [(t.offset, pmt.to_python(t.value)) for t in found]


class Source(gr.sync_block):
    """Sends `data` as items of `item_bytes`, at most `chunks[i]` at a time.

    `between` is called with the items sent so far, before each chunk.
    """

    def __init__(self, data, item_bytes, tags=(), chunks=(1 << 30,), between=None):
        gr.sync_block.__init__(self, "Source", None, [(np.uint8, item_bytes)])
        self.items = np.frombuffer(np.asarray(data).tobytes(), np.uint8).reshape(-1, item_bytes)
        self.marks, self.chunks, self.between = list(tags), chunks, between
        self.sent = self.calls = 0
        self.failure = None

    def work(self, _, outputs):
        try:
            if self.between:
                self.between(self.sent)
        except Exception as failure:  # it would hang the flowgraph
            self.failure = failure
            return -1
        count = min(len(outputs[0]), self.chunks[self.calls % len(self.chunks)])
        chunk = self.items[self.sent :][:count]
        outputs[0][: len(chunk)] = chunk
        self.sent += len(chunk)
        self.calls += 1
        while self.marks and self.marks[0].offset < self.sent:
            self.add_item_tag(0, self.marks.pop(0))
        return len(chunk) or -1


class Sink(gr.sync_block):
    """Keeps what it is sent, far faster than a vector sink can hand it to Python."""

    def __init__(self, item_bytes):
        gr.sync_block.__init__(self, "Sink", [(np.uint8, item_bytes)], None)
        self.parts, self.marks, self.items = [b""], [], 0

    def work(self, inputs, _):
        self.parts.append(inputs[0].tobytes())
        self.marks += self.get_tags_in_window(0, 0, len(inputs[0]))
        self.items += len(inputs[0])
        return len(inputs[0])

    def data(self, dtype=np.complex64):
        return np.frombuffer(b"".join(self.parts), dtype)

    def tags(self):
        return self.marks


def sources_for(block, inputs, **options):
    size_of = block.input_signature().sizeof_stream_item
    return [Source(data, size_of(port), **options) for port, data in enumerate(inputs)]


class Chain:
    """A source for each input of `block`, and a sink for each output and for its status port."""

    def __init__(self, block, *channels, top=None, **source_options):
        self.block, self.top = block, top or gr.top_block()
        self.sources = sources_for(block, channels, **source_options)
        outputs = block.output_signature()
        self.sinks = [Sink(outputs.sizeof_stream_item(0)) for _ in range(outputs.min_streams())]
        self.sink, self.status = self.sinks[0], blocks.message_debug()
        for port, source in enumerate(self.sources):
            self.top.connect(source, (block, port))
        for port, sink in enumerate(self.sinks):
            self.top.connect((block, port), sink)
        self.top.msg_connect(block, "status", self.status, "store")

    def run(self):
        self.top.run()
        for source in self.sources:
            if source.failure:
                raise source.failure
        return self

    def messages(self):
        count = self.status.num_messages()
        return [pmt.to_python(self.status.get_message(n)) for n in range(count)]


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.0005)
