"""Random chains of our blocks and stock ones, through overflows, locks and slow sources.

Each pulse must come at its true range and time or be counted as lost, and each flowgraph must end.
A seed settles the chain, but not where its threads stand when it is locked. PULSECOMP_CHAINS=a:b
runs the seeds from a up to b.
"""

import os
import random
import threading
import time

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import blocks, gr, pulsecomp
from radio_rig import C
from scripted_radio import PulseSink, Radio

SEEDS = range(*map(int, os.environ.get("PULSECOMP_CHAINS", "0:48").split(":")))
PULSES, WINDOW, ECHO_BIN, MAP_PULSES = 400, 128, 70, 8
TURN = 0.2  # The echo's phase advances by this many radians a pulse, and so tells its true time.
CHIRP = pulsecomp.lfm(0.7, 32, 1)


class Chain:
    """One random flowgraph, and the truth about what its sources send."""

    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        pick = self.random.choice
        self.rate = pick([48e3, 1e6, 2.4e6, 56e6])
        self.interval = pick([200, 256, 333 + 1 / 3, 1000])
        self.pri = self.interval / self.rate
        self.source = pick(["radio", "radio", "radio", "file", "recording"])
        timed = self.source != "file"
        self.sync = pick(["count", "direct_path"] + timed * ["time"] + self.live * ["time", "tag"])
        self.channels, self.on_gap = pick([1, 1, 2]), pick(["zero", "drop"])
        self.locks, self.presum = pick([0, 1, 1, 3]), pick([1, 1, 2, 3])
        # After a lock, keep_one_in_n itself puts its tags on other items than their own.
        self.keep = 1 if self.locks else pick([1, 2])
        self.detects, self.delay, self.gate = pick([False, True]), pick([0, 9]), pick([0, 20])
        self.seconds = pick([0, 1_800_000_000]) if self.live and self.sync != "time" else 0
        self.duration = pick([0.15, 0.3]) if self.locks else pick([None, 0.1])
        # A Head ends a recording that repeats for ever.
        self.heads = not self.live and not self.locks and pick([False, True])
        self.starts = np.floor(np.arange(PULSES + 1) * self.interval + 0.5).astype(int)
        self.graph, self.ours, self.receivers = gr.top_block(), [], []
        self.build(folder, np.random.default_rng(seed))

    @property
    def live(self):
        return self.source == "radio"

    def __repr__(self):
        return str({k: v for k, v in vars(self).items() if isinstance(v, str | int | float)})

    def own(self, block):
        self.ours.append(block)
        return block

    def air(self, noise):
        samples = 1e-3 * noise.standard_normal(2 * self.starts[-1]).view(complex)
        places = self.starts[:-1, None] + np.arange(len(CHIRP))
        samples[places + ECHO_BIN] += 0.3 * np.outer(np.exp(1j * TURN * np.arange(PULSES)), CHIRP)
        if self.sync == "direct_path":
            samples[places] += CHIRP
        return samples.astype(np.complex64)

    def receiver(self, air, path):
        """A source and the blocks between it and the framer."""
        pick, pace = self.random.choice, self.duration and len(air) / self.duration
        throttles = bool(pace) and (not self.live or pick([False, True]))
        if self.live:
            places = self.random.sample(range(len(air) // 10, len(air) * 8 // 10), pick([0, 1, 5]))
            source = Radio(
                air,
                self.rate,
                {place: pick([1, 37, 500, 3000]) for place in places},
                seconds=self.seconds,
                deaf_for=pick([0, 123, 2500]),
                marks=self.starts if self.sync == "tag" else (),
                chunk=pick([700, 5000]),
                pace=None if throttles else pace,
            )
        else:
            air.tofile(path)
            source = (
                blocks.file_source(8, str(path), self.heads)
                if self.source == "file"
                else pulsecomp.recording_source(str(path), sample_rate=self.rate, repeat=self.heads)
            )
        between = [
            lambda: blocks.copy(8),
            lambda: blocks.multiply_const_cc(1),
            lambda: self.own(pulsecomp.matched_filter([1.0], device="cpu")),
        ]
        parts = [make() for make in self.random.sample(between, pick([0, 1, 2]))]
        if throttles:
            parts.insert(self.random.randint(0, len(parts)), blocks.throttle(8, pace))
        if not self.heads and pick([False, True]):
            self.graph.connect(pick([source, *parts]), blocks.null_sink(8))
        return [source, *parts, *self.heads * [blocks.head(8, len(air))]]

    def build(self, folder, noise):
        found_by = {"tag": {"tag": "tx"}, "direct_path": {"reference": CHIRP}}.get(self.sync, {})
        self.framer = self.own(
            pulsecomp.pulse_framer(
                self.rate,
                self.pri,
                WINDOW,
                self.sync,
                self.on_gap,
                start_delay=self.delay / self.rate,
                channels=self.channels,
                **found_by,
            )
        )
        options = {"channels": self.channels, "device": "cpu"}
        compressor = pulsecomp.pulse_compressor(
            CHIRP, WINDOW, presum=self.presum, gate=(self.gate, WINDOW), **options
        )
        self.own(compressor)
        bins, self.sinks, self.messages = WINDOW - self.gate, [], blocks.message_debug()
        if self.detects:
            pri = self.pri * self.random.choice([1, self.stride])
            detector = pulsecomp.pulse_doppler([1], bins, MAP_PULSES, self.rate, pri, **options)
            self.graph.msg_connect(self.own(detector), "detections", self.messages, "store")
        for port in range(self.channels):
            receiver = self.receiver(self.air(noise), folder / f"{port}.cf32")
            self.receivers.append(receiver)  # The flowgraph does not keep a Python block alive.
            self.graph.connect(*receiver, (self.framer, port))
            copies = self.random.choice([0, 1]) * [blocks.copy(8 * WINDOW)]
            self.graph.connect((self.framer, port), *copies, (compressor, port))
            thinned = (self.keep > 1) * [blocks.keep_one_in_n(8 * bins, self.keep)]
            self.sinks.append(PulseSink(bins))
            end = (detector, port) if self.detects else self.sinks[-1]
            self.graph.connect((compressor, port), *thinned, end)

    @property
    def stride(self):
        return self.presum * self.keep

    def run(self):
        self.graph.start()
        for _ in range(self.locks):
            time.sleep(self.random.uniform(0, self.duration / (self.locks + 1)))
            self.graph.lock()
            self.graph.unlock()
        waiter = threading.Thread(target=self.graph.wait, daemon=True)
        waiter.start()
        waiter.join(20)
        hung = waiter.is_alive()
        self.graph.stop()
        assert not hung, "the flowgraph did not end"
        assert [block.stats()["error"] for block in self.ours] == [""] * len(self.ours)

    def pulses_until(self, pulse_time):
        """The intervals from the first pulse that was sent to a time on the radio's clock."""
        return (pulse_time[0] - self.seconds + pulse_time[1]) / self.pri


def check_pulses(chain, sink):
    times, axis = [], None
    for samples, tags in sink.pulses:
        axis = tags.get("range_axis", axis)
        times.append(chain.pulses_until(tags["pulse_time"]))
        # A sum across a break holds pulses from either side of it.
        if "missing_samples" in tags or (chain.presum > 1 and "pulse_break" in tags):
            continue
        peak = 30 + abs(samples[30:]).argmax()
        assert peak + axis["t0"] * chain.rate == pytest.approx(ECHO_BIN), tags
        level = 0.3 * tags.get("short_sum", chain.presum) / chain.presum
        assert samples[peak] == pytest.approx(level * np.exp(1j * TURN * times[-1]), abs=0.02), tags
    assert times == sorted(set(times))

    stats = chain.framer.stats()
    dropped = stats["damaged_pulses"] if chain.on_gap == "drop" else 0
    told = len(times) * chain.stride + stats["skipped_pulses"] + dropped
    slack = chain.stride - 1  # The last sum may be short.
    if chain.sync in ("time", "count") and chain.channels == 1:
        assert abs(told - PULSES) <= slack, stats
    elif times:
        assert told >= round(times[-1] - times[0]) + 1 - slack, stats
    assert chain.locks or len(times) * chain.stride >= PULSES / 2


def check_maps(chain):
    store = chain.messages
    maps = [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]
    assert chain.locks or len(maps) * MAP_PULSES * chain.stride >= PULSES / 10
    for before, found in zip([None, *maps], maps, strict=False):
        first = chain.pulses_until(found["pulse_time"]) - (chain.presum - 1) / 2
        assert first == pytest.approx(round(first), abs=0.02), found
        if before:
            passed = (found["pulse_index"] - before["pulse_index"]) / chain.stride
            assert abs(MAP_PULSES + found["skipped_pulses"] - passed) < 1, found
            later = chain.pulses_until(found["pulse_time"]) - chain.pulses_until(
                before["pulse_time"]
            )
            assert later / chain.stride == pytest.approx(passed, abs=0.02), found
        if found["lost_pulses"] == 0:
            bins = found["range"] * 2 / C * chain.rate
            echo = np.where(bins > 50, found["power"], 0).argmax()
            assert bins[echo] == pytest.approx(ECHO_BIN, abs=0.3), found
            assert found["doppler"][echo] * chain.pri * 2 * np.pi == pytest.approx(TURN, abs=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_pulse_is_in_its_place_or_counted_and_the_flowgraph_ends(seed, tmp_path):
    chain = Chain(seed, tmp_path)
    print(chain)
    chain.run()
    stats = chain.framer.stats()
    if chain.channels == 1:
        assert stats["samples"] + stats["lost_samples"] == chain.starts[-1], stats
    if chain.detects:
        check_maps(chain)
    else:
        for sink in chain.sinks:
            check_pulses(chain, sink)
