"""What every subject in fault_subjects.py promises when its GPU fails, each promise written once.

A guarantee takes a subject, and plays in a process of its own; test_faults.py runs them all.
"""

import gc
import itertools
import os
import re
import time

import numpy as np
from fault_player import log, main
from fault_rig import EMULATED, card_bytes_in_use, inject, left, rig
from fault_sessions import Arrays, ArraysOnCard, Block, Command, StreamBlock, messages_in
from fault_subjects import OTHER_KERNELS, SUBJECTS
from flowgraphs import tags_of, wait_for
from gnuradio import blocks, gr
from oracle import noise

# What the report of each fault must name.
STAGES = {
    "launch_error": "kernel",
    "skipped_kernel": "kernel",
    "upload_error": "upload",
    "download_error": "download",
    "stalled_kernel": "kernel",
}
NEW_REFERENCE = noise(5, 3)
# Subjects that play at the same time hold each other up, which must not count as a stall.
SHORT_DEADLINE, TIME_TO_DRAIN = 0.5, 0.1 if EMULATED else 0.25
OVERRUN = 0.2  # Seconds by which a stall outlasts the deadline.


def guarantee(applies_to=lambda subject: True):
    """Marks a function as a guarantee, for the subjects that `applies_to` accepts."""

    def mark(function):
        function.applies_to = applies_to
        return function

    return mark


def fails_over(subject):
    return subject.interface.fails_over


def on_gpu(subject, **options):
    """Returns a session that has done one piece, so that a fault cannot strike its self-test."""
    session = subject.interface(subject, **{"device": "cuda", "deadline": 10, **options})
    session.feed()
    return session


def can_change_reference(session):
    return isinstance(session.reference, np.ndarray) and session.set_reference


def redone(subject, faults):
    """The CPU redoes a piece that meets a fault, the user is told, and the next is on the GPU."""
    stalls = "stalled_kernel" in faults
    deadline = SHORT_DEADLINE if stalls else 10
    stall = deadline + OVERRUN if stalls else 0
    # Only the usual path makes copies, and a resident kernel is not launched for each piece.
    paths = subject.paths[: 1 if stalls or "upload_error" in faults else 2]
    for path in paths:
        session = on_gpu(subject, deadline=deadline, **path)
        # Each fault can strike only if the work is back on the GPU, and so the first comes again.
        # Blocks and commands say where they ended.
        struck = faults + ([] if isinstance(session, Command | Block) else faults[:1])
        for fault in struck:
            session.orders.inject(fault, stall=stall)
            session.feed()
            assert not session.orders.left(fault), f"{fault} found no work on the GPU"
            time.sleep(TIME_TO_DRAIN + (OVERRUN if stalls else 0))
            session.feed()
        session.finish()

        last = session.assert_told(len(struck))
        assert ("deadline" if stalls else STAGES[struck[-1]]) in last
        session.assert_stats(device="cuda:0")
        if isinstance(session, Block):
            messages = session.messages()
            assert [each["event"] for each in messages] == ["fault", "recovered"] * len(struck)
            for fault, message in zip(struck, messages[::2], strict=True):
                assert STAGES[fault] in message["stage"] and not message["sticky"]
            session.assert_stats(last_fault=last)
            assert "GPU fault 1" in log()
        if isinstance(session, StreamBlock):
            for piece, key in [(1, "gpu_fault"), (2, "gpu_recovered")]:
                right = [(piece + 2 * n) * subject.gives for n in range(len(struck))]
                assert [item for item, _ in tags_of(session.sink, key)] == right


@guarantee(fails_over)
def failed_kernel(subject):
    redone(subject, ["launch_error", "skipped_kernel"])


@guarantee(fails_over)
def stalled_kernel(subject):
    redone(subject, ["stalled_kernel"])


@guarantee(fails_over)
def failed_copy(subject):
    redone(subject, ["upload_error", "download_error"][: 1 + subject.downloads])


@guarantee(fails_over)
def each_kernel(subject):
    """Whichever of an operation's kernels is skipped, that is noticed and no stale result shows."""
    for case in [subject, *(OTHER_KERNELS if subject is SUBJECTS["Compressor"] else [])]:
        session = on_gpu(case)
        launches = session.orders.launches_in(session.feed)
        assert launches > 0
        for spared in range(launches):
            session.orders.inject("skipped_kernel", after=spared)
            while session.orders.left("skipped_kernel"):
                assert session.pieces < 100, "the work did not return to the GPU"
                session.feed()
            time.sleep(0.01)
            session.feed()
        session.finish()
        session.assert_told(launches)


@guarantee(fails_over)
def crash(subject):
    """After a crash the CPU carries on for good, with a new shape or a new reference too."""
    session = on_gpu(subject)
    spared = 0
    if subject.long:
        # It strikes the second batch, with one before it and one behind it in flight.
        spared = session.orders.launches_in(session.feed)
        if isinstance(session, Arrays):
            session.feed(subject.long)  # A new shape has a self-test of its own.
    session.orders.inject("crashed_kernel", after=spared)
    session.feed(subject.long)
    session.feed()
    wait_for(session.told, 5)
    assert re.search("illegal|launch fail", session.assert_told(1))
    session.assert_stats(device="cpu")
    if subject.other:
        session.feed(subject.other)
        # A function has a plan for each shape, and each finds the crash for itself.
        if not session.is_function:
            session.assert_told(1)
    if can_change_reference(session):
        session.set_reference(NEW_REFERENCE)
        session.feed()
    session.finish()
    session.assert_stats(device="cpu", error="")
    if isinstance(session, Block):
        assert all(message["sticky"] for message in session.messages())


@guarantee(lambda subject: not fails_over(subject))
def crash_with_no_failover(subject):
    """Where there is no failover, a crash raises an error, and so does each call after it."""
    session = on_gpu(subject)
    session.orders.inject("crashed_kernel")
    for _ in range(2):
        assert "illegal" in session.first_error()


@guarantee()
def stop(subject):
    """With on_fault="stop" a fault ends the work with its error, and gives no wrong result.

    Arrays on the card do so whatever `on_fault` is.
    """
    for fault, words in [("skipped_kernel", "did not run"), ("launch_error", r"\w kernel: ")]:
        session = on_gpu(subject, on_fault="stop" if fails_over(subject) else "cpu")
        session.orders.inject(fault)
        error = session.error()
        assert "kernel" in error and re.search(words, error), error
        assert session.told() == []


@guarantee()
def wrong_self_test(subject):
    """A card that computes wrongly is refused by name, and "auto" uses the CPU in its place."""
    inject("zeroed_upload", 1000)
    refusal = subject.interface.refusal(subject, device="cuda")
    assert re.search("self-test.*wrong results", refusal), refusal
    if not fails_over(subject):
        return

    inject("zeroed_upload", 1000)
    session = subject.interface(subject)
    session.feed()
    # On arrays, "auto" tries the GPU only after some time on the CPU. A command would need seconds.
    while left("zeroed_upload") == 1000 and not isinstance(session, Command):
        assert session.pieces < 1000, '"auto" never tried the GPU'
        session.feed(subject.large)
    session.finish()
    session.assert_told(0)
    session.assert_stats(device="cpu")
    assert "wrong results" in session.stats().get("note", "wrong results")


@guarantee()
def refused_allocation(subject):
    """When the card refuses memory, the work is planned again for smaller batches."""
    inject("out_of_memory")
    session = subject.interface(subject, device="cuda", on_fault="stop", deadline=30)
    session.feed(subject.large)
    assert not session.orders.left("out_of_memory")
    session.finish()
    session.assert_told(0)
    session.assert_stats(device="cuda:0")


@guarantee(lambda subject: subject.interface not in (ArraysOnCard, Command))
def small_card(subject):
    """Those smaller batches fit a card that has too little memory for the usual ones."""
    roomy = subject.interface(subject, device="cuda", deadline=20)
    roomy.feed(subject.large)
    usual = card_bytes_in_use()
    # That session keeps its memory. The other deadline keeps a function from reusing its plan.
    os.environ["EMULATED_MEMORY"] = str(usual + usual * 3 // 4)
    session = subject.interface(subject, device="cuda", on_fault="stop", deadline=30)
    session.feed(subject.large)
    for each in (roomy, session):
        each.finish()
    session.assert_told(0)
    session.assert_stats(device="cuda:0")


@guarantee(fails_over)
def teardown_in_a_stall(subject):
    """While a kernel hangs, the work ends, its owner is freed and the process exits."""
    session = on_gpu(subject, deadline=SHORT_DEADLINE)
    session.orders.inject("stalled_kernel", stall=3600)
    session.feed()
    session.finish()
    assert "deadline" in session.assert_told(1)
    del session
    gc.collect()


@guarantee(lambda subject: subject.interface is not Command)
def nothing_leaks(subject):
    """An object frees all that it took, even after a fault, and a function's cache is bounded."""

    def use(**options):
        session = on_gpu(subject, **options)
        if can_change_reference(session):
            session.set_reference(noise(7))
        session.feed(subject.other)
        session.feed()
        session.orders.inject("launch_error")
        (session.feed if fails_over(subject) else session.error)()
        session.finish()
        session.orders.inject("launch_error", 0)  # A resident kernel may not have needed a launch.
        assert rig.emulator_resources() > before
        return session.is_function

    def held():
        gc.collect()
        return rig.emulator_resources()

    before = held()
    if use():
        # Another deadline needs another plan, so each round pushes the last one's plans out.
        deadlines, rounds = itertools.count(11), []
        for _ in range(2):
            for deadline in itertools.islice(deadlines, 5):
                use(deadline=deadline)
            rounds.append(held())
        assert rounds[1] == rounds[0]
        return
    assert held() == before
    for path in subject.paths[1:]:
        use(**path)
        assert held() == before, f"with the options {path}"


class Join(gr.sync_block):
    """Discards the items of several branches in step, as a block that combines them would."""

    def __init__(self, *item_bytes):
        gr.sync_block.__init__(self, "Join", [(np.uint8, size) for size in item_bytes], None)

    def work(self, inputs, _):
        return len(inputs[0])


@guarantee(lambda subject: subject.interface is StreamBlock)
def starved(subject):
    """A block that needs more items at once than a fork's ring holds names that fork."""
    block = subject.build(**{"reference": subject.reference, "device": "cpu", **subject.hungry})
    top, status = gr.top_block(), blocks.message_debug()
    inputs, out_bytes = block.input_signature(), block.output_signature().sizeof_stream_item(0)
    item = inputs.sizeof_stream_item(0)
    fork, join = blocks.null_source(item), Join(item, out_bytes)
    fork.set_block_alias("the_fork")
    top.connect(fork, blocks.copy(item), block, (join, 1))
    top.connect(fork, join)
    for port in range(1, inputs.min_streams()):
        top.connect(blocks.null_source(inputs.sizeof_stream_item(port)), (block, port))
    top.msg_connect(block, "status", status, "store")
    top.start()
    wait_for(status.num_messages, 5)
    top.stop()
    top.wait()
    [message] = messages_in(status)
    assert message["event"] == "starved" and "the buffer of the_fork is full" in message["message"]


if __name__ == "__main__":
    main(globals(), SUBJECTS)
