"""pdu_compressor, on messages laid out as gr-plasma's."""

import numpy as np
import pytest

pytest.importorskip("gnuradio.gr")

import pmt
from gnuradio import blocks, gr, pulsecomp
from radio_rig import wait_until

CHIRP = pulsecomp.lfm(0.5e6, 20e-6, 1e6)
PULSES = np.random.default_rng(0).standard_normal((4, 200)).astype(np.float32).view(np.complex64)


def pdu(samples, metadata=None):
    return pmt.cons(pmt.to_pmt(metadata or {}), pmt.to_pmt(np.ravel(samples)))


def correlated(pulses, taps=CHIRP):
    padded = np.pad(pulses.astype(complex), ((0, 0), (0, len(taps) - 1)))
    return np.ravel([np.correlate(row, taps, "valid") for row in padded]) / np.vdot(taps, CHIRP)


def exchange(block, messages, replies, status=None):
    """Posts (port, message) pairs, and returns each reply's metadata and samples."""
    store = blocks.message_debug()
    graph = gr.top_block()
    graph.msg_connect(block, "out", store, "store")
    if status:
        graph.msg_connect(block, "status", status, "store")
    graph.start()
    try:
        for port, message in messages:
            block.to_basic_block()._post(pmt.intern(port), message)
            wait_until(lambda: block.nmsgs(pmt.intern(port)) == 0)  # noqa: B023
        wait_until(lambda: store.num_messages() >= replies)
    finally:
        graph.stop()
        graph.wait()
    got = [store.get_message(n) for n in range(store.num_messages())]
    return [(pmt.to_python(pmt.car(reply)), pmt.to_python(pmt.cdr(reply))) for reply in got]


@pytest.mark.parametrize(
    ("metadata", "pulses"),
    [
        ({"n_pulse_cpi": 4}, None),
        ({"radar:n_pulse_cpi": 4}, 2),
        ({"radar:num_pulse_cpi": 4.0}, None),
        ({"core:sample_rate": 1e6, "radar:prf": 1e4}, None),
        ({"core:frequency": 5e9}, 4),
    ],
)
def test_pulses_are_split_as_the_first_pdu_says(device, metadata, pulses):
    block = pulsecomp.pdu_compressor(CHIRP, pulses, device=device)
    replies = exchange(block, [("in", pdu(PULSES, metadata)), ("in", pdu(PULSES))], 2)
    for _, samples in replies:
        np.testing.assert_allclose(samples, correlated(PULSES), atol=2e-6)
    added = {"pulsecomp:pulses": 4, "pulsecomp:bins": 100, "pulsecomp:first_bin": 0}
    assert replies[0][0] == {**metadata, **added}
    assert block.stats()["samples"] == 800


def test_pulses_wait_for_the_padded_waveform():
    block = pulsecomp.pdu_compressor(window="hamming", device="cpu")
    waveform = pdu(np.pad(CHIRP, (0, 80)), {"core:sample_rate": 1e6, "radar:prf": 1e4})
    [(_, samples)] = exchange(block, [("in", pdu(PULSES)), ("reference", waveform)], 1)
    np.testing.assert_allclose(samples, correlated(PULSES, CHIRP * np.hamming(20)), atol=2e-6)


@pytest.mark.parametrize("window", ["hamming", np.hamming(20)])
def test_a_padded_waveform_is_windowed_alike_however_it_comes(window):
    padded = np.pad(CHIRP, (0, 80))
    block = pulsecomp.pdu_compressor(padded[:, None], 4, window=window, device="cpu")
    messages = [("in", pdu(PULSES)), ("reference", pdu(np.pad(CHIRP, (0, 9)))), ("in", pdu(PULSES))]
    for _, samples in exchange(block, messages, 2):
        np.testing.assert_allclose(samples, correlated(PULSES, CHIRP * np.hamming(20)), atol=2e-6)
    assert block.stats()["refused"] == 0


@pytest.mark.parametrize(
    "options, message",
    [
        ({"calibration": [(0, 1), (1, 1)]}, "calibration has 2 channels"),
        ({"resident": True, "presum": 2}, "resident kernel cannot presum"),
        ({"device": "cuda:99"}, "CUDA|driver|card"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused_before_any_reference_comes(options, message):
    with pytest.raises((ValueError, pulsecomp.DeviceError), match=message):
        pulsecomp.pdu_compressor(**options)


def test_gate_presum_power_and_integers():
    options = {"gate": (10, 30), "presum": 2, "output": "power", "input_format": "ci16"}
    block = pulsecomp.pdu_compressor([1], device="cpu", normalize="none", **options)
    values = np.arange(800, dtype=np.int16)
    [(metadata, power)] = exchange(block, [("in", pdu(values, {"n_pulse_cpi": 4}))], 1)
    summed = (values / 32768).view(complex).reshape(2, 2, 100).sum(axis=1)
    np.testing.assert_allclose(power, abs(summed[:, 10:30].ravel()) ** 2, rtol=1e-4)
    assert (metadata["n_pulse_cpi"], metadata["pulsecomp:first_bin"]) == (2, 10)


def test_malformed_messages_are_ignored():
    block = pulsecomp.pdu_compressor([1], device="cpu")
    block.set_reference(CHIRP)
    bad = [
        ("in", pmt.intern("hello")),
        ("in", pdu(np.ones(8, np.float32))),
        ("in", pmt.make_c32vector(0, 0)),
        *[("in", pdu(PULSES, {"n_pulse_cpi": n})) for n in (3, 0, -4, 2.5, 1e30, "four")],
        ("in", pdu(PULSES, {"core:sample_rate": 1e6, "radar:prf": 9e3})),
        ("reference", pmt.PMT_NIL),
        ("reference", pdu(np.zeros(5, np.complex64))),
    ]
    status = blocks.message_debug()
    [(_, samples)] = exchange(block, [*bad, ("in", pmt.to_pmt(PULSES[0]))], 1, status)
    assert pmt.to_python(status.get_message(0))["event"] == "ignored"
    np.testing.assert_allclose(samples, correlated(PULSES[:1]), atol=2e-6)
    assert block.stats()["refused"] == len(bad)
