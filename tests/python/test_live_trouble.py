"""Detection when a loopback jitters, misfires, is dead, or changes back and forth."""

import warnings

import numpy as np
import pytest
from scenes import Scene, near
from test_live_detection import (
    CHIRP,
    LENGTH,
    NARROW_CHIRP,
    PULSES,
    SAMPLES,
    intervals_of,
    phasors,
    radar,
    scene_of,
    waveform,
    white,
)

import pulsecomp

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.LostDataWarning")

ECHOES = [(200.3, 5.2, 45), (400, -9, 24)]


def pings(starts, real):
    """Pings that begin at `starts`, with echoes 60 and 500 bins later, and their loopback."""
    rng = np.random.default_rng(0)
    phases = phasors(rng, len(starts), 1)

    def sent(delay):
        t = np.arange(1200) - starts[:, None] - delay
        envelope = np.clip(t / 4, 0, 1) * np.clip((150 - t) / 4, 0, 1)
        return envelope * phases * np.exp(2j * np.pi * (0.15 * t + 0.1 / 150 * t**2))

    x = 30 * sent(60) + 2 * sent(500) + white(rng, len(starts), 1200)
    references = sent(0) + 1e-3 * white(rng, *x.shape)
    return (x.real, references.real) if real else (x, references)


DELAYS = {
    "under a sample": np.random.default_rng(1).normal(100, 0.4, 48),
    "jitter of 2": np.random.default_rng(1).normal(100, 2, 48),
    "jitter of 20": np.random.default_rng(1).normal(100, 20, 48),
    "a step": np.where(np.arange(48) < 32, 250.0, 40),
    "a drift": 200 - 2.5 * np.arange(48),
}


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("pulses", [1, 2, 16])
@pytest.mark.parametrize("delays", DELAYS)
def test_a_loopbacks_delay_may_move(delays, pulses, real):
    x, references = pings(DELAYS[delays], real)
    chain = pulsecomp.PulseDoppler(pulsecomp.Live(1200), 1200, pulses, 1, 1e6, pfa=1e-8)
    found = chain(x, references=references).targets
    assert found["range_bin"] == pytest.approx([60, 500] * (48 // pulses), abs=1)


def misfiring(kind, rows, count=3):
    """Intervals in which nothing is sent for these rows, whose references are 45 dB down."""
    x, references = intervals_of(kind, count, *ECHOES)
    rng = np.random.default_rng(5)
    x[rows] = white(rng, len(rows), SAMPLES)
    references[rows] = 10 ** (-45 / 20) * white(rng, len(rows), LENGTH)
    return x.astype(np.complex64), references.astype(np.complex64)


def assert_same(found, right):
    for name in ("interval", "lost_pulses"):
        assert found[name].tolist() == right[name].tolist()
    assert found["snr_db"] == pytest.approx(right["snr_db"], abs=0.1)


MISFIRES = [0, 16, 40, 41, 42, 95]


@pytest.mark.parametrize("kind", ["magnetron", "loopback", "three codes", "random code", "noise"])
def test_a_misfire_is_lost_as_a_row_of_zeros_is(kind, backend):
    x, references = misfiring(kind, MISFIRES)
    chain = radar(pfa=1e-8, **backend)
    with pytest.warns(pulsecomp.LostDataWarning):
        found = chain(x, references=references).targets
    assert chain.stats()["lost_pulses"] == len(MISFIRES)
    assert found["lost_pulses"][near(found, 400, -9, PULSES, bins=3)].tolist() == [2, 3, 1]
    references[MISFIRES] = 0
    with pytest.warns(pulsecomp.LostDataWarning):
        assert_same(found, radar(pfa=1e-8, device="cpu")(x, references=references).targets)


def test_misfires_on_the_card(emulated_cupy):
    x, references = misfiring("magnetron", [70, 200], count=7)
    x = np.stack([x, x[:, ::-1]])
    with pytest.warns(pulsecomp.LostDataWarning):
        right = radar(channels=2, device="cpu")(x, references=references).targets
    chain = radar(channels=2)
    with pytest.warns(pulsecomp.LostDataWarning):
        found = chain(emulated_cupy.array(x), references=emulated_cupy.array(references)).targets
    assert chain.stats()["lost_pulses"] == 2
    assert_same(found, right)


@pytest.mark.parametrize("chunks", [(1 << 30,), (7, 1, 30)])
def test_misfires_in_a_stream(chunks, device):
    blocks = pytest.importorskip("gnuradio.pulsecomp")
    from doppler_rig import Radar

    x, references = misfiring("magnetron", MISFIRES)
    options = {"overlap": 16, "pfa": 1e-8, "device": device}
    block = blocks.pulse_doppler(pulsecomp.Live(LENGTH), SAMPLES, PULSES, 1, 1e6, **options)
    found = Radar(block, x, references, chunks=chunks).run().detections()
    assert [each["lost_pulses"] for each in found] == [2, 4, 3, 0, 1]
    assert all(np.any(abs(each["range_bin"] - 400) < 3) for each in found)
    assert block.stats()["lost_pulses"] == len(MISFIRES)


@pytest.mark.parametrize("pulses", [1, 8])
def test_an_outage_is_lost_across_calls(pulses):
    x, references = misfiring("loopback", range(16, 40))
    chain = radar(pulses=pulses)
    with pytest.warns(pulsecomp.LostDataWarning):
        for first in range(0, len(x), pulses):
            chain(x[first : first + pulses], references=references[first : first + pulses])
    assert chain.stats()["lost_pulses"] == 24


PULSE = np.arange(4 * PULSES)
GAINS = {
    "a step down": np.where(PULSE < 45, 1, 0.003),
    "a step up": np.where(PULSE < 45, 0.003, 1),
    "a step between intervals": np.where(PULSE < 64, 1, 0.003),
    "alternating": np.where(PULSE % 2, 1, 0.03),
    "tapered": np.hamming(PULSES)[PULSE % PULSES],
}


@pytest.mark.parametrize("kind", ["magnetron", "loopback", "random code", "noise"])
@pytest.mark.parametrize("gains", GAINS)
def test_a_weaker_transmission_is_no_misfire(gains, kind):
    sent, references = (each * GAINS[gains][:, None] for each in waveform(kind, len(PULSE)))
    chain = radar()
    chain(Scene(sent, len(sent), SAMPLES, noise=0).echo(200, 20, 0).x, references=references)
    assert chain.stats()["lost_pulses"] == 0


def test_a_faint_copy_of_a_pulse_that_looks_like_noise_is_no_misfire():
    references = np.tile(white(np.random.default_rng(0), LENGTH), (PULSES, 1))
    references[9] *= 0.01
    chain = radar()
    chain(scene_of(references).echo(200, 5, 80).x, references=references)
    assert chain.stats()["lost_pulses"] == 0


def dead_loopback():
    x, _ = intervals_of("dithered", 3, (0, 0, 30), (400, -9, 24))
    references = 0.01 * white(np.random.default_rng(3), len(x), LENGTH)
    return x.astype(np.complex64), references.astype(np.complex64)


def test_a_long_outage_gives_way_to_a_faint_noise_waveform():
    before, after = intervals_of("dithered", 1, *ECHOES), intervals_of("noise", 10, ECHOES[0])
    chain = radar(pfa=1e-8)
    chain(before[0], references=before[1])
    with pytest.warns(pulsecomp.LostDataWarning):
        found = chain(after[0], references=0.01 * after[1]).targets
    assert chain.stats()["lost_pulses"] == 256
    assert found["interval"].tolist() == [8, 9]


@pytest.mark.parametrize("offset", [0, 0.05])
def test_a_dead_loopback_is_told_once(offset):
    x, references = dead_loopback()
    references += offset
    chain = radar()
    with pytest.warns(pulsecomp.LostDataWarning, match="check that the loopback is connected"):
        chain(x, references=references)
    chain(x, references=references)


def test_a_block_tells_of_a_dead_loopback():
    blocks = pytest.importorskip("gnuradio.pulsecomp")
    from doppler_rig import Radar

    block = blocks.pulse_doppler(pulsecomp.Live(LENGTH), SAMPLES, PULSES, 1, 1e6, device="cpu")
    messages = Radar(block, *dead_loopback()).run().messages()
    assert [message["event"] for message in messages] == ["no_reference"]


def test_a_noise_radar_is_doubted_only_once_its_echoes_have_long_been_gone():
    x, references = intervals_of("noise", 2, (200, 5, 25))
    chain, empty = radar(), white(np.random.default_rng(7), 8 * PULSES, SAMPLES)
    chain(x, references=references)
    chain(empty, references=waveform("noise", len(empty), 1)[1])
    with pytest.warns(pulsecomp.LostDataWarning, match="loopback"):
        chain(empty, references=waveform("noise", len(empty), 2)[1])


@pytest.mark.parametrize("kind", ["random code", "magnetron", "loopback"])
def test_an_empty_sky_casts_no_doubt_on_a_pulse(kind):
    x, references = intervals_of(kind, 2)
    with warnings.catch_warnings(record=True) as caught:
        radar(pfa=1e-9)(x, references=references)
    assert not caught


@pytest.mark.parametrize("level_db", [60, 90])
@pytest.mark.parametrize("kind", ["random code", "narrow noise"])
def test_a_noise_floor_hides_nothing_beyond_a_pulses_length(kind, level_db, device):
    weak = [(260, 5, 23), (290, -3, 23), (320, 11, 23)]
    x, references = intervals_of(kind, 6, (120, 0, level_db), *weak)
    found = radar(pfa=1e-7, device=device)(x, references=references).targets
    for start, row, _ in weak:
        assert np.count_nonzero(near(found, start, row, PULSES)) == 6
    assert len(found) <= 25


@pytest.mark.parametrize("other", ["narrow", "down", "noise"])
def test_a_change_that_is_undone_within_a_call_is_followed(other):
    rows = {"narrow": NARROW_CHIRP, "down": CHIRP.conj(), "noise": waveform("noise", PULSES)[0]}
    for outer, inner in [(CHIRP, rows[other]), (rows[other], CHIRP)]:
        modes = [np.broadcast_to(each, (PULSES, LENGTH)) for each in (outer, outer, inner, outer)]
        parts = [scene_of(sent, seed).echo(200.3, 5, 70).x for seed, sent in enumerate(modes)]
        found = radar(pfa=1e-8)(np.concatenate(parts), references=np.concatenate(modes)).targets
        apart = [
            radar(pfa=1e-8)(x, references=sent).targets
            for x, sent in zip(parts, modes, strict=True)
        ]
        assert found["interval"].tolist() == [0, 1, 2, 3]
        assert found["snr_db"] == pytest.approx(np.concatenate(apart)["snr_db"], abs=0.01)


@pytest.mark.parametrize("mti", ["two_pulse", "three_pulse"])
def test_what_a_cancelled_echo_spreads_is_not_reported(mti, device):
    x, references = intervals_of("magnetron", 20, (200.3, 0, 80), (400, -9, 24))
    found = radar(pfa=1e-7, mti=mti, device=device)(x, references=references).targets
    assert np.count_nonzero(near(found, 400, -9, PULSES, bins=3)) == 20
    assert len(found) <= 22


@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("pulses", [16, 32])
def test_blank_pulses_add_no_detections_with_a_stored_reference(pulses, blank, device):
    rng = np.random.default_rng(0)
    scene = Scene(CHIRP, 12 * pulses, SAMPLES, pri=1e6).echo(200.3, 12 * 5.2, 80)
    x = scene.echo(400, -36, 40).x.reshape(12, pulses, SAMPLES)
    for interval in x:
        interval[rng.choice(pulses, 3, replace=False)] = blank
    with warnings.catch_warnings(action="ignore"):
        found = radar(CHIRP, pulses, pfa=1e-7, gate=(50, 480), device=device)(np.vstack(x)).targets
    assert found["range_bin"] == pytest.approx([150.3, 350] * 12, abs=0.5)
