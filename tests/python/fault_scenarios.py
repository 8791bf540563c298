"""Faults that concern one kernel, the driver or the runtime's own workings.

What every operation promises is in fault_guarantees.py. test_faults.py runs each scenario in a
process of its own, because a crash spoils the GPU for good.
"""

import ctypes
import gc
import json
import os
import sys
import time

import numpy as np
import pytest
from fault_rig import inject, left, rig
from flowgraphs import Chain, tag, tags_of
from gnuradio import gr
from gnuradio.pulsecomp import Compressor, DeviceError, Filter, matched_filter, pulse_compressor
from oracle import BOUND, assert_exact, compressed, correlate, error, noise


def storm(faults, count, length=9, chunk=96, deadline=30.0, **options):
    """Each of `faults` strikes `count` times in one stream, which must come out whole."""
    gr.logging().set_default_level(gr.log_levels.err)
    taps = noise(length, 1)
    block = matched_filter(
        Filter(taps, 3), normalize="none", device="cuda", threads=1, deadline=deadline, **options
    )
    x = noise((12 * count + 30_000) * chunk)
    marks = range(0, len(x), 997)

    def pace(sent):
        # Small batches, with a few in flight, until the faults are spent.
        source = chain.sources[0]
        while chain.sink.items < sent - length - 3 * chunk and any(map(left, faults)):
            time.sleep(1e-5)
        if not any(map(left, faults)):
            source.items = source.items[: sent + chunk]
            source.between = None

    chain = Chain(
        block, x, tags=[tag(at, "mark", at) for at in marks], chunks=(chunk,), between=pace
    )
    chain.top.msg_disconnect(block, "status", chain.status, "store")
    for fault in faults:
        inject(fault, count, 0.3 / len(faults), stall=min(3 * deadline, 0.1))
    y = chain.run().sink.data()
    x = x[: chain.sources[0].sent]

    assert [left(fault) for fault in faults] == [0] * len(faults)
    assert_exact(y, correlate(x, taps, 3))
    assert tags_of(chain.sink, "mark") == [(at, at) for at in marks if at < len(x)]
    stats = block.stats()
    assert stats["error"] == ""
    assert stats["faults"] == len(tags_of(chain.sink, "gpu_fault")) >= count / 4
    assert len(tags_of(chain.sink, "gpu_recovered")) >= count / 10


def two_blocks(fault, samples, **options):
    """A kernel crashes, or overruns its deadline by a second, with two blocks running."""
    references, x, top = noise((2, 300), 1), noise(samples), gr.top_block()
    pieces = 16

    def strike(sent):
        nonlocal struck
        if sent >= samples // 4 and not struck:
            struck = True
            inject(fault, stall=1.5)
        time.sleep(0.15 if fault == "stalled_kernel" else 0.01)

    struck = False
    chains = [
        Chain(
            matched_filter(reference, device="cuda", deadline=0.5, **options),
            x,
            top=top,
            chunks=(samples // pieces,),
            between=strike,
        )
        for reference in references
    ]
    top.run()
    for chain, reference in zip(chains, references, strict=True):
        assert_exact(chain.sink.data(), compressed(x, reference))
    stats = [chain.block.stats() for chain in chains]
    if fault == "crashed_kernel":
        assert [(each["faults"], each["device"]) for each in stats] == [(1, "cpu")] * 2
        assert all(chain.messages()[0]["sticky"] for chain in chains)
        chains[0].block.set_reference([1, 2])
        assert "crashed" in matched_filter([1]).stats()["note"]
    else:
        assert any("deadline" in each["last_fault"] for each in stats)
        assert [each["device"] for each in stats] == ["cuda:0"] * 2


def stalled_copy():
    block = matched_filter([1, 2], device="cuda", deadline=0.1)
    inject("stalled_download", stall=3600)
    assert Chain(block, noise(3000)).run().sink.items == 0
    assert "copy into the output has stalled" in block.stats()["error"]


def long_stall_with_rings_that_cannot_be_locked():
    """Staged copies queue behind the stalled kernel, but could not land in the ring."""
    reference, x = noise(100, 1), noise((40, 1024))
    block = pulse_compressor(reference, 1024, device="cuda", deadline=0.1)
    os.environ["EMULATED_DRIVER"] = "no_page_lock"
    inject("stalled_kernel", stall=3600)
    y = Chain(block, x).run().sink.data()
    assert error(y, compressed(x, reference).ravel()) < BOUND
    assert block.stats()["faults"] == 1


def paused_host():
    """Time that the host spends suspended with a batch in flight is not the GPU's fault."""
    block = matched_filter([1], device="cuda", deadline=0.2, on_fault="stop")
    rig.pause_at_next_query(ctypes.c_double(0.5))
    assert_exact(Chain(block, noise(3000)).run().sink.data(), noise(3000))


def fault_in_a_change():
    block, x = matched_filter([1], device="cuda", normalize="none", deadline=30), noise(500_000)
    inject("launch_error")
    block.set_reference([2, 0])

    def pace(sent):
        if not any(message["event"] == "recovered" for message in chain.messages()):
            time.sleep(0.02)

    chain = Chain(block, x, chunks=(1000,), between=pace)
    assert_exact(chain.run().sink.data(), 2 * x)
    assert [message["event"] for message in chain.messages()] == ["fault", "recovered"]
    assert tags_of(chain.sink, "gpu_fault")[0][0] == 0
    assert block.stats()["device"] == "cuda:0"


def sticky_error(code):
    compressor = Compressor([1], device="cuda")
    compressor(noise(100))
    rig.crash_with(code)
    inject("crashed_kernel")
    with pytest.warns(RuntimeWarning, match=f"(?i)CUDA error {code}.*(restart the process|lost)"):
        compressor(noise(100))
    assert_exact(compressor(noise(100)), noise(100))
    assert (compressor.stats()["faults"], compressor.stats()["device"]) == (1, "cpu")


def beside_a_capture():
    """Starting the card, running blocks and freeing them leave a program's CUDA graph whole."""
    stream = ctypes.c_void_p()
    rig.cudaStreamCreateWithFlags(ctypes.byref(stream), 1)
    rig.cudaStreamBeginCapture(stream, 0)
    for options in ({}, {"max_latency": 0}, {"resident": True}):
        block = matched_filter([1, 2], device="cuda", on_fault="stop", deadline=30, **options)
        assert_exact(Chain(block, noise(3000)).run().sink.data(), compressed(noise(3000), [1, 2]))
    del block
    gc.collect()
    assert rig.cudaStreamEndCapture(stream, None) == 0


def stall_hoards_little():
    block = matched_filter([1], device="cuda", deadline=0.05)
    inject("stalled_kernel", stall=3600)
    Chain(block, noise(100)).run()
    for length in range(2, 40):
        block.set_reference(np.ones(length))
    assert rig.emulator_resources() < 500


def one_wrong_value():
    """The compression kernels' self-test looks at every value of its result."""
    inject("wrong_result")
    with pytest.raises(DeviceError, match="self-test.*wrong results"):
        matched_filter([1, 2], device="cuda")


def guilty_kernel():
    compressor = Compressor(noise(30_000), device="cuda", on_fault="stop", deadline=30)
    compressor(noise(60_000))
    inject("crashed_kernel")
    with pytest.raises(DeviceError, match="^split kernel"):
        compressor(noise(60_000))


def many_slots():
    for pulses, bank in [(17, ()), (1, (7,)), (2, (5,)), (7, (2,))]:
        reference, x = noise((*bank, 15_000), 1), noise((pulses, 17_000))
        compressor = Compressor(reference, device="cuda", on_fault="stop", deadline=60)
        assert error(compressor(x), compressed(x, reference)) < BOUND
        assert compressor.stats()["method"] == "split 32768"


def short_tails():
    taps, x = noise((2, 2, 1025), 1), noise((32, 3200))
    options = {"device": "cuda", "on_fault": "stop", "deadline": 60, "normalize": "none"}
    for lead, gate, presum in [(0, (0, 3200), 1), (9, (0, 3200), 2), (9, (70, 3150), 1)]:
        reference = Filter(taps, lead, per_pulse=True)
        compressor = Compressor(reference, gate=gate, presum=presum, output="magnitude", **options)
        right = correlate(x[:, None], taps[np.arange(32) % 2], lead)[..., slice(*gate)]
        right = abs(right.reshape(-1, presum, *right.shape[1:]).sum(1))
        assert error(compressor(x), right) < BOUND
        assert " and " in compressor.stats()["method"]
    # Longer pulses behind the same gate share the plan, but their tails meet every tap.
    longer = noise((32, 5000))
    right = abs(correlate(longer[:, None], taps[np.arange(32) % 2], lead)[..., slice(*gate)])
    assert error(compressor(longer), right) < BOUND


def odd_card(method, length=5000, device="cuda"):
    """The environment describes a card or host that is short of something."""
    reference, x = noise(length, 1), noise(300_000)
    block = matched_filter(reference, device=device, on_fault="stop", deadline=30)
    assert error(Chain(block, x).run().sink.data(), compressed(x, reference)) < BOUND
    assert block.stats()["method"].startswith(method)
    compressor = Compressor(reference, device=device, on_fault="stop", deadline=30)
    del block
    gc.collect()
    assert error(compressor(x), compressed(x, reference)) < BOUND


def card_too_small():
    with pytest.raises(DeviceError, match=r"allocate: .* MiB more is needed .* has \d+ MiB free"):
        matched_filter(noise(200_000), device="cuda")


def silent_driver():
    stats = matched_filter([1]).stats()
    assert stats["device"] == "cpu" and "did not answer" in stats["note"]


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
