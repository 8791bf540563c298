"""A receiver whose every sample and loss a test decides, and a sink that outlasts lock()."""

import time

import numpy as np
import pmt
from gnuradio import gr
from radio_rig import stamp, tag


class Radio(gr.sync_block):
    """Sends `air`, whose first sample is at `seconds` on its clock, and stamps as UHD does.

    `losses` maps a sample of `air` to how many are lost from there on, and each restart loses
    `deaf_for` more. `marks` are the samples that get a "tx" tag. It sends at most `chunk` samples
    at a time, and at most `pace` a second.
    """

    def __init__(
        self, air, rate, losses=(), *, seconds=0, deaf_for=0, marks=(), chunk=1 << 30, pace=None
    ):
        gr.sync_block.__init__(self, "Radio", None, [np.complex64])
        self.air, self.rate, self.seconds, self.deaf_for = air, rate, seconds, deaf_for
        self.losses, self.marks = sorted(dict(losses).items()), np.array(marks, int)
        self.chunk, self.pace, self.place, self.stamp_due = chunk, pace, 0, True

    def start(self):
        if 0 < self.place < len(self.air):
            self.place = min(self.place + self.deaf_for, len(self.air) - 1)
        self.stamp_due = True
        return True

    def work(self, _, outputs):
        while self.losses and self.losses[0][0] <= self.place:
            self.place = max(self.place, sum(self.losses.pop(0)))
            self.stamp_due = True
        until = self.losses[0][0] if self.losses else len(self.air)
        count = min(len(outputs[0]), self.chunk, until - self.place)
        if count <= 0:
            return -1
        first = self.nitems_written(0)
        if self.stamp_due:
            self.add_item_tag(0, stamp(first, self.place / self.rate, self.seconds))
            self.add_item_tag(0, tag(first, "rx_rate", float(self.rate)))
        for mark in self.marks[(self.marks >= self.place) & (self.marks < self.place + count)]:
            self.add_item_tag(0, tag(first + int(mark) - self.place, "tx"))
        outputs[0][:count] = self.air[self.place : self.place + count]
        self.place, self.stamp_due = self.place + count, False
        if self.pace:
            time.sleep(count / self.pace)
        return count


class PulseSink(gr.sync_block):
    """Keeps each pulse's samples with a dictionary of its tags, of which the last of a key wins."""

    def __init__(self, length):
        gr.sync_block.__init__(self, "PulseSink", [(np.complex64, length)], None)
        self.pulses = []

    def work(self, inputs, _):
        pulses = [(samples.copy(), {}) for samples in inputs[0]]
        for found in self.get_tags_in_window(0, 0, len(pulses)):
            tags = pulses[found.offset - self.nitems_read(0)][1]
            tags[str(found.key)] = pmt.to_python(found.value)
        self.pulses += pulses
        return len(pulses)
