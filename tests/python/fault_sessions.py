"""One way to drive arrays, blocks and commands, so that a guarantee is written once for all."""

import contextlib
import fcntl
import importlib.util
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
import warnings
from pathlib import Path

import fault_rig
import numpy as np
import pmt
import pytest
from flowgraphs import Sink, tags_of, wait_for
from gnuradio import blocks, gr
from oracle import BOUND, assert_exact, error

from pulsecomp import DeviceError, GpuFaultWarning, Live

if fault_rig.EMULATED:
    sys.modules["cupy"] = importlib.import_module("cupy_stand_in")
HAS_CUPY = fault_rig.EMULATED or importlib.util.find_spec("cupy") is not None

PATIENCE = 20  # Seconds to wait for one piece's result.
GATE = 1030  # The bins that `pulsecomp compress` is to keep of each pulse.


def messages_in(store):
    """Returns what a message_debug block has stored, as Python values."""
    return [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]


def assert_right(got, right, span=slice(None)):
    """Compares this span of each output's items. "targets" holds each map's range bins."""
    assert got.keys() == right.keys()
    for name in right:
        assert len(got[name]) == len(right[name]), f"{name} has the wrong number of items"
        ours, theirs = got[name][span], right[name][span]
        if name == "targets":
            for found, wanted in zip(ours, theirs, strict=True):
                assert np.asarray(found) == pytest.approx(wanted, abs=1e-3)
        else:
            assert error(ours, theirs) < BOUND
        if name == "samples":
            assert_exact(ours, theirs)


class Session:
    """One subject at work, which is fed seeded data piece by piece. Each interface adds these:

    - `feed(shape=None)` sends one piece, and waits for its result.
    - `finish()` ends the input. By then every result has been compared with the right one.
    - `told()` returns what the user was told of faults, a text for each that is told.
    - `error()` sends a piece that must stop the work, and returns the error's text.
    """

    orders = fault_rig.orders
    fails_over = True
    is_function = False
    set_reference = None

    def __init__(self, subject, **options):
        self.subject, self.options, self.reference = subject, options, subject.reference
        self.pieces = 0

    @classmethod
    def refusal(cls, subject, **options):
        """Returns the error that must come in place of the first result."""
        with pytest.raises(DeviceError) as raised:
            cls(subject, **options).feed()
        return str(raised.value)

    def draw(self, shape=None):
        self.pieces += 1
        return self.subject.draw(shape or self.subject.piece, self.pieces + 10)

    def stats(self):
        """Returns as much of `stats()` as the interface shows."""
        return {}

    def assert_stats(self, **right):
        """Checks each of these values that the interface shows."""
        stats = self.stats()
        for key in right.keys() & stats.keys():
            assert stats[key] == right[key], f"{key} is not {right[key]!r} in {stats}"

    def assert_told(self, faults):
        """Checks that this many faults were counted and told, and returns the last one's text."""
        told = self.told()
        assert len(told) == faults, f"{faults} faults struck, but the user was told {told}"
        self.assert_stats(faults=faults, error="")
        assert not told or told[-1].endswith(self.stats().get("last_fault", ""))
        return told[-1] if told else ""


class Arrays(Session):
    """An object or function that is called on NumPy arrays. A function has no `stats()`."""

    def __init__(self, subject, **options):
        super().__init__(subject, **options)
        self.built, self.warnings = subject.build(self.reference, **options), []
        self.is_function = not hasattr(self.built, "stats")
        if self.is_function:
            self.set_reference = self.rebuild

    def rebuild(self, reference):
        self.built, self.reference = self.subject.build(reference, **self.options), reference

    def compute(self, inputs):
        return self.subject.call(self.built, *inputs)

    def feed(self, shape=None):
        inputs = self.draw(shape)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            got = self.compute(inputs)
        self.warnings += caught
        assert_right(got, self.subject.right(self.reference, *inputs))

    def finish(self):
        pass

    def stats(self):
        return {} if self.is_function else self.built.stats()

    def told(self):
        assert all(each.category is GpuFaultWarning for each in self.warnings), self.warnings[-1]
        return [str(each.message) for each in self.warnings]

    def error(self):
        with pytest.raises(DeviceError) as raised:
            self.feed()
        self.feed()  # The error ends that call only.
        return str(raised.value)


class ArraysOnCard(Arrays):
    """The same on CuPy arrays. Their data is lost with the card, so a fault is always an error."""

    fails_over = False

    def compute(self, inputs):
        # The real CuPy may start CUDA when it is imported, which must come after the fork.
        cupy = importlib.import_module("cupy")
        there = [cupy.array(each) for each in inputs]
        got = self.subject.call(self.built, *there)
        return {name: each if name == "targets" else each.get() for name, each in got.items()}

    def first_error(self):
        """A call that does not wait leaves its fault for the next call to find."""
        with pytest.raises(DeviceError) as raised:
            for _ in range(2):
                self.compute(self.draw())
        return str(raised.value)

    def error(self):
        text = self.first_error()
        self.feed()
        return text


class Block(Session):
    """A block in a running flowgraph, which tells of faults on its `status` port."""

    def __init__(self, subject, **options):
        super().__init__(subject, **options)
        self.block, self.top = subject.build(self.reference, **options), gr.top_block()
        self.status, self.store = blocks.message_debug(), blocks.message_debug()
        self.top.msg_connect(self.block, "status", self.status, "store")
        self.started = False

    def start(self):
        if not self.started:
            self.top.start()
        self.started = True

    def wait_for(self, condition):
        wait_for(lambda: condition() or self.stats()["error"], PATIENCE)
        assert not self.stats()["error"], self.stats()["error"]

    def stats(self):
        return self.block.stats()

    def messages(self):
        return messages_in(self.status)

    def told(self):
        faults = [message for message in self.messages() if message["event"] == "fault"]
        assert all(each["stage"] and each["error"] and each["cause"] for each in faults)
        return [each["message"] for each in faults]

    def error(self):
        self.send()
        wait_for(lambda: self.stats()["error"] and self.messages(), PATIENCE)
        self.finish()
        assert [message["event"] for message in self.messages()] == ["stopped"]
        return self.stats()["error"]


class PduBlock(Block):
    """A block that answers each PDU on its port `in` with one on `out`."""

    def __init__(self, subject, **options):
        super().__init__(subject, **options)
        self.top.msg_connect(self.block, "out", self.store, "store")
        self.replies = 0

    @classmethod
    def refusal(cls, subject, **options):
        """It plans for the shape of its first PDU, so the error may come only then."""
        try:
            return cls(subject, **options).error()
        except DeviceError as refused:
            return str(refused)

    def send(self, shape=None):
        self.start()
        [x] = self.draw(shape)
        message = pmt.cons(pmt.make_dict(), pmt.init_c32vector(x.size, x.ravel().tolist()))
        self.block.to_basic_block()._post(pmt.intern("in"), message)
        return x

    def feed(self, shape=None):
        right = self.subject.right(self.reference, self.send(shape))
        self.wait_for(lambda: self.store.num_messages() > self.replies)
        reply = pmt.c32vector_elements(pmt.cdr(self.store.get_message(self.replies)))
        self.replies += 1
        assert_right({"samples": np.reshape(reply, right["samples"].shape)}, right)

    def set_reference(self, reference):
        self.block.set_reference(reference)
        self.reference = reference

    def finish(self):
        # Stopping discards the messages that are still on their way.
        wait_for(lambda: self.status.nmsgs(pmt.intern("store")) == 0)
        self.top.stop()
        self.top.wait()
        self.top.disconnect_all()
        assert self.store.num_messages() == self.replies


class Stream:
    """What a stream was sent so far, and how many output items that should have yielded."""

    def __init__(self, subject):
        self.subject, self.sent, self.due = subject, [], 0

    def extend(self, draw, shape):
        items, *rest = shape or self.subject.piece
        self.due += items // self.subject.piece[0] * self.subject.gives
        self.sent.append(draw((items + (0 if self.sent else self.subject.ahead), *rest)))
        return self.sent[-1]

    def right(self, reference):
        return self.subject.right(reference, *map(np.concatenate, zip(*self.sent, strict=True)))


class Feeder(gr.sync_block):
    """Sends what another thread hands it, as items of `item_bytes`, until it is closed."""

    def __init__(self, item_bytes):
        gr.sync_block.__init__(self, "Feeder", None, [(np.uint8, item_bytes)])
        self.item_bytes, self.waiting, self.items = item_bytes, queue.SimpleQueue(), ()

    def send(self, data):
        self.waiting.put(np.frombuffer(data.tobytes(), np.uint8).reshape(-1, self.item_bytes))

    def close(self):
        self.waiting.put(())

    def work(self, _, outputs):
        items = self.items if len(self.items) else self.waiting.get()
        count = min(len(items), len(outputs[0]))
        if count == 0:
            return -1
        outputs[0][:count], self.items = items[:count], items[count:]
        return count


class StreamBlock(Block):
    """A block with stream inputs, one stream output and perhaps a port `detections`."""

    def __init__(self, subject, **options):
        super().__init__(subject, **options)
        self.stream, self.changes = Stream(subject), [(0, self.reference)]
        inputs = self.block.input_signature()
        ports = range(inputs.min_streams())
        self.feeders = [Feeder(inputs.sizeof_stream_item(port)) for port in ports]
        self.sink = Sink(self.block.output_signature().sizeof_stream_item(0))
        for port in ports:
            self.top.connect(self.feeders[port], (self.block, port))
        self.top.connect(self.block, self.sink)
        if "detections" in pmt.write_string(self.block.message_ports_out()):
            self.top.msg_connect(self.block, "detections", self.store, "store")

    def send(self, shape=None):
        for feeder, data in zip(self.feeders, self.stream.extend(self.draw, shape), strict=True):
            feeder.send(data)
        self.start()

    def feed(self, shape=None):
        self.send(shape)
        self.wait_for(lambda: self.sink.items >= self.stream.due)

    def set_reference(self, reference):
        self.block.set_reference(reference)
        self.changes.append((self.stream.due, reference))

    def finish(self):
        for feeder in self.feeders:
            feeder.close()
        self.top.wait()
        self.top.disconnect_all()
        # A block that stopped gives all that came before its last piece, and nothing more.
        end = self.stream.due - self.subject.gives if self.stats()["error"] else None
        stops = [first for first, _ in self.changes[1:]] + [end]
        for (first, reference), stop in zip(self.changes, stops, strict=True):
            right = {name: items[:end] for name, items in self.stream.right(reference).items()}
            if first != stop:
                got = {name: self.output(name, items) for name, items in right.items()}
                assert_right(got, right, slice(first, stop))
        for event in ("fault", "recovered"):
            sent = [message for message in self.messages() if message["event"] == event]
            assert [value for _, value in tags_of(self.sink, f"gpu_{event}")] == sent

    def output(self, name, like):
        if name == "targets":
            return [report["range_bin"] for report in messages_in(self.store)]
        dtype = np.complex64 if np.iscomplexobj(like) else np.float32
        return self.sink.data(dtype).reshape(-1, *like.shape[1:])


class Command(Session):
    """The command between two pipes. It writes samples, or with --json a line for each target."""

    def __init__(self, subject, **options):
        super().__init__(subject, **options)
        self.stream, self.written = Stream(subject), b""
        self.folder = tempfile.TemporaryDirectory()
        folder = Path(self.folder.name)
        self.orders = fault_rig.Orders.in_file(folder / "faults")
        # Faults that have been ordered already strike the command from its start.
        for fault in fault_rig.FAULTS:
            self.orders.inject(fault, fault_rig.left(fault))
        words = f"pulsecomp {subject.build} - --format cf32_le --sample-rate 1"
        words += f" --samples-per-pulse {subject.piece[-1]}"
        if isinstance(self.reference, Live):
            words += (
                f" --channels 2 --reference-channel 1 --reference-length {self.reference.length}"
            )
        else:
            np.save(folder / "reference.npy", self.reference)
            words += " --reference reference.npy"
        for name, value in options.items():
            words += f" --{name.replace('_', '-')} {value}"
        self.words, self.process = words.split(), None

    def start(self, data):
        """Starts the command with as much of `data` waiting as a pipe holds. Returns the rest."""
        folder, (source, sink) = Path(self.folder.name), os.pipe()
        waiting = os.write(sink, data[: fcntl.fcntl(sink, fcntl.F_GETPIPE_SZ)])
        self.input = os.fdopen(sink, "wb")
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                self.words,
                cwd=folder,
                env={**os.environ, "PULSECOMP_FAULTS": str(folder / "faults")},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        os.close(source)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        return data[waiting:]

    @classmethod
    def refusal(cls, subject, **options):
        return cls(subject, **options).error()

    def log(self):
        return Path(self.folder.name, "log").read_text()

    def read(self):
        while part := self.process.stdout.read1():
            self.written += part

    def output(self):
        written = self.written
        if "--json" not in self.subject.build:
            whole = len(written) // 8 // GATE * GATE
            return {"samples": np.frombuffer(written, np.complex64, whole).reshape(-1, GATE)}
        rows = [json.loads(line) for line in written.split(b"\n")[:-1]]
        found = [[] for _ in range(rows[-1]["interval"] + 1 if rows else 0)]
        for row in rows:
            found[row["interval"]].append(row["range_bin"])
        return {"targets": found}

    def send(self, shape=None):
        x, *references = self.stream.extend(self.draw, shape)
        for rows in references:
            x = np.stack([x, np.pad(rows, [(0, 0), (0, x.shape[1] - rows.shape[1])])], axis=-1)
        data = x.tobytes() if self.process else self.start(x.tobytes())
        with contextlib.suppress(BrokenPipeError):  # Its exit status will say why.
            self.input.write(data)
            self.input.flush()

    def feed(self, shape=None):
        def arrived():
            return min(map(len, self.output().values())) >= self.stream.due

        self.send(shape)
        wait_for(lambda: arrived() or self.process.poll() is not None, PATIENCE)
        assert arrived(), self.end()

    def end(self):
        with contextlib.suppress(BrokenPipeError):
            self.input.close()
        self.process.wait(PATIENCE)
        self.reader.join()
        return self.log()

    def finish(self):
        self.end()
        assert self.process.returncode == 0, self.log()
        assert_right(self.output(), self.stream.right(self.reference))

    def stats(self):
        """Only the summary at the end names the device."""
        summary = re.search(r" on (cpu|cuda:\d+), ", self.log())
        return {"device": summary[1]} if summary else {}

    def told(self):
        """The command numbers its faults, and passes over some when they are many."""
        texts = []
        for number, text in re.findall(r"warning: .* GPU fault (\d+): (.*)", self.log()):
            texts += [text] * (int(number) - len(texts))
        return texts

    def error(self):
        self.send()
        self.end()
        assert self.process.returncode == 1, self.log()
        return self.log()
