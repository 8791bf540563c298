"""Detection with a reference that changes with every pulse."""

import numpy as np
import pytest
from oracle import BOUND, error
from scenes import Scene, near

import pulsecomp

LENGTH, SAMPLES, PULSES = 100, 600, 32
CHIRP = np.asarray(pulsecomp.lfm(0.8, LENGTH, 1))
NARROW_CHIRP = np.asarray(pulsecomp.lfm(0.2, LENGTH, 1))


def white(rng, *shape):
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def phasors(rng, *shape):
    return np.exp(2j * np.pi * rng.random(shape))


def delayed(rows, samples):
    frequencies = np.fft.fftfreq(2 * LENGTH)
    spectra = np.fft.fft(rows, 2 * LENGTH) * np.exp(-2j * np.pi * frequencies * samples)
    return np.fft.ifft(spectra)[:, :LENGTH]


def waveform(kind, pulses, seed=0):
    """The pulses that are sent, and the references that a loopback gives for them."""
    rng = np.random.default_rng(seed)
    if kind == "noise":
        sent = white(rng, pulses, LENGTH)
    elif kind == "narrow noise":
        band = abs(np.fft.fftfreq(LENGTH)) < 0.15
        sent = np.fft.ifft(np.fft.fft(white(rng, pulses, LENGTH)) * band) / np.sqrt(band.mean())
    elif kind == "random code":
        sent = phasors(rng, pulses, LENGTH)
    elif kind == "dithered":
        sent = CHIRP * phasors(rng, pulses, 1)
    elif kind == "three codes":
        sent = phasors(np.random.default_rng(1), 3, LENGTH)[np.arange(pulses) % 3]
    elif kind == "agile":
        carrier = rng.uniform(-0.1, 0.1, (pulses, 1))
        sent = NARROW_CHIRP * np.exp(2j * np.pi * carrier * np.arange(LENGTH))
    elif kind == "magnetron":
        frequency = rng.normal(0, 0.01, (pulses, 1))
        sent = np.zeros((pulses, LENGTH), complex)
        sent[:, :8] = np.exp(2j * np.pi * frequency * np.arange(8)) * phasors(rng, pulses, 1)
    else:
        assert kind == "loopback"
        padded = np.pad(pulsecomp.lfm(0.8, LENGTH - 10, 1), 5)
        sent = delayed(padded, rng.normal(0, 0.7, (pulses, 1))) * phasors(rng, pulses, 1)
        sent *= rng.normal(1, 0.03, (pulses, 1))
        return sent, sent + 0.01 * white(rng, pulses, LENGTH)
    return sent, sent


KINDS = ["noise", "narrow noise", "random code", "dithered", "three codes"]
KINDS += ["agile", "magnetron", "loopback"]


def radar(reference=None, pulses=PULSES, **options):
    reference = pulsecomp.Live(LENGTH) if reference is None else reference
    return pulsecomp.PulseDoppler(reference, SAMPLES, pulses, 1, 1e6, **options)


def scene_of(sent, seed=0):
    return Scene(sent, len(sent), SAMPLES, seed=seed, pri=1e6)


def intervals_of(kind, count, *echoes):
    """Received pulses and references for `count` intervals, each with these echoes."""
    sent, references = waveform(kind, count * PULSES)
    parts = []
    for number, pulses in enumerate(sent.reshape(count, PULSES, LENGTH)):
        scene = scene_of(pulses, number)
        for echo in echoes:
            scene.echo(*echo)
        parts.append(scene.x)
    return np.concatenate(parts), references


def maps_of(x, references, starts):
    """The maps in float64, with a row that is unusable giving zeros."""
    compressed = np.zeros(x.shape, complex)
    for n, row in enumerate(references):
        energy = np.sum(abs(row) ** 2)
        if 0 < energy < np.inf:
            compressed[n] = np.correlate(np.pad(x[n], (0, LENGTH - 1)), row, "valid") / energy
    window = np.hanning(PULSES)[:, None] / np.hanning(PULSES).sum()
    spectra = [np.fft.fft(compressed[n : n + PULSES] * window, axis=0) for n in starts]
    return abs(np.fft.fftshift(spectra, axes=1)) ** 2


@pytest.mark.parametrize("detect", [True, False])
def test_maps_are_exact_and_each_lost_pulse_is_counted_once(detect, backend):
    sent, _ = waveform("noise", 20 * PULSES)
    x = scene_of(sent).echo(200, 100, 45).x.astype(np.complex64)
    references = sent.astype(np.complex64)
    references[[0, 30, 440]], references[639, 7] = 0, np.nan
    chain, starts = radar(overlap=16, detect=detect, **backend), range(0, 609, 16)
    if detect:
        with pytest.warns(pulsecomp.LostDataWarning):
            found = chain(x, maps=True, references=references)
        lost = dict(found.targets[["interval", "lost_pulses"]].tolist())
        assert lost == dict.fromkeys(range(39), 0) | {0: 2, 1: 1, 26: 1, 27: 1, 38: 1}
    else:
        found = chain(x, references=references)
    assert error(np.sqrt(found.maps), np.sqrt(maps_of(x, references, starts))) <= BOUND
    assert chain.stats()["lost_pulses"] == 4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:the live reference looks like plain noise")
def test_noise_alone_gives_the_false_alarm_rate(kind):
    x, references = intervals_of(kind, 40)
    found = radar(pfa=2e-3, group=False)(x, references=references).targets
    assert len(found) / x.size == pytest.approx(2e-3, rel=0.25)


@pytest.mark.parametrize("level_db", [30, 70])
@pytest.mark.parametrize("kind", KINDS)
def test_an_echo_gives_one_detection_however_strong(kind, level_db):
    x, references = intervals_of(kind, 12, (200.3, 5.2, level_db))
    found = radar(pfa=1e-7)(x, references=references).targets
    own = near(found, 200.3, 5.2, PULSES, bins=1.5)
    assert found["interval"][own].tolist() == list(range(12))
    assert np.count_nonzero(~own) <= 1


@pytest.mark.parametrize(
    "options", [{}, {"window": "hamming"}, {"mti": "two_pulse"}, {"channels": 2}], ids=str
)
def test_what_a_magnetron_spreads_hides_only_what_is_weaker(options, device):
    # Its jitter spreads the first echo over all rows, about 31 dB down and within 8 bins.
    echoes = [(200.3, 9.2, 80), (204, -11, 69), (230, -4, 30)]
    x, references = intervals_of("magnetron", 6, *echoes)
    if "channels" in options:
        x = np.stack([x, x - intervals_of("magnetron", 6)[0]])
        x[1] += white(np.random.default_rng(9), *x[1].shape)
    found = radar(pfa=1e-7, device=device, **options)(x, references=references).targets
    for start, row, _ in echoes:
        assert np.count_nonzero(near(found, start, row, PULSES, bins=2)) == 6
    assert len(found) == 18


def test_jitter_gives_no_false_alarms_where_the_pulse_leaves_the_window():
    rng = np.random.default_rng(0)
    pulses = np.exp(-(((np.arange(LENGTH) - rng.normal(40, 1, (800, 1))) / 5) ** 4))
    references = pulses + 0.003 * white(rng, 800, LENGTH)
    found = radar(pulses=8)(white(rng, 800, SAMPLES), references=references).targets
    assert len(found) <= 3


@pytest.mark.parametrize("mti", ["none", "two_pulse"])
def test_lost_references_smear_an_echo_but_add_no_detections(mti):
    x, references = intervals_of("dithered", 12, (200.3, 9.2, 80), (200, -7, 76), (400, -3, 35))
    references[np.random.default_rng(1).random(len(references)) < 0.06] = 0
    with pytest.warns(pulsecomp.LostDataWarning):
        found = radar(pfa=1e-7, mti=mti)(x, references=references).targets
    assert np.bincount(found["interval"]).tolist() == 12 * [3]


def test_a_long_stored_cycle_spreads_as_a_live_reference_does():
    x, references = intervals_of("magnetron", 6, (200.3, 5.2, 70))
    found = radar(pulsecomp.cycle(references), pfa=1e-7)(x).targets
    assert found["interval"].tolist() == list(range(6))


@pytest.mark.parametrize("row", [5, -9])
def test_a_weak_echo_is_seen_over_the_sidelobe_floor_of_a_noise_waveform(row, device):
    # The floor is about 35 dB below the strong echo, in its own row as in the others.
    x, references = intervals_of("random code", 12, (200, 5, 70), (240, row, 53))
    found = radar(device=device)(x, references=references).targets
    assert np.count_nonzero(near(found, 240, row, PULSES)) >= 11
    assert len(found) <= 25


@pytest.mark.parametrize("options", [{}, {"window": "hamming", "calibration": [(1.5, 1j)]}])
def test_dithered_phases_give_what_the_plain_chirp_does(options, backend):
    x = Scene(CHIRP, 2 * PULSES, SAMPLES, pri=1e6).echo(100.4, 9, 70).echo(380.7, -20, 25).x
    right = radar(CHIRP, **options, **backend)(x).targets
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 1_000_000)
    phases = np.exp(1j * angles[: len(x), None])
    x *= phases
    live = radar(**options, **backend)(x, references=CHIRP * phases).targets
    stored = radar(pulsecomp.phase_cycle(CHIRP, angles), **options, **backend)(x).targets
    assert len(right) == 4
    for found in (live, stored):
        for name in ("range", "doppler_bin", "snr_db"):
            assert found[name] == pytest.approx(right[name], 1e-3)


def test_a_per_pulse_filter_is_a_live_reference():
    x, references = intervals_of("noise", 3, (200, 5, 30))
    found = radar(pulsecomp.Filter(references, per_pulse=True))(x).targets
    assert len(found) == 3
    assert found["power"] == pytest.approx(radar()(x, references=references).targets["power"])


def two_chirps(first, second, change, intervals):
    """Intervals with one strong echo, whose chirp changes after `change` pulses."""
    references = np.where(np.arange(intervals * PULSES)[:, None] < change, first, second)
    return scene_of(references).echo(
        200, 5 * intervals, 60 + 10 * np.log10(intervals)
    ).x, references


def test_the_design_follows_a_change_within_a_call(device):
    x, references = two_chirps(CHIRP, NARROW_CHIRP, 3 * PULSES, 7)
    chain = radar(pfa=1e-8, device=device)
    found = chain(x, references=references).targets
    parts = [(CHIRP, x[: 3 * PULSES]), (NARROW_CHIRP, x[3 * PULSES :])]
    right = np.concatenate([radar(chirp, pfa=1e-8)(part).targets for chirp, part in parts])
    assert found["interval"].tolist() == list(range(7))
    assert found["snr_db"] == pytest.approx(right["snr_db"], abs=0.1)
    assert chain.train == radar(NARROW_CHIRP).train != radar(CHIRP).train


def test_a_radar_may_alternate_between_its_modes():
    chain, x = radar(), np.zeros((PULSES, SAMPLES), complex)
    trains = [radar(chirp).train for chirp in (CHIRP, NARROW_CHIRP)]
    for call in range(30):
        chain(x, references=np.tile((CHIRP, NARROW_CHIRP)[call % 2], (PULSES, 1)))
        assert chain.train == trains[call % 2]


def test_endless_changes_are_followed_ever_more_slowly_and_then_at_once():
    chain, x = radar(pulses=8), np.zeros((8, SAMPLES), complex)

    def train_for(bandwidth):
        chain(x, references=np.tile(pulsecomp.lfm(bandwidth, LENGTH, 1), (8, 1)))
        return chain.train

    trains = [train_for(0.9 * 0.7 ** (call % 6)) for call in range(12)]
    right = [radar(pulsecomp.lfm(0.9 * 0.7**n, LENGTH, 1), 8).train for n in range(6)]
    assert trains[:9] == (2 * right)[:9]
    assert trains[9] == trains[8]
    assert [train_for(0.9 * 0.7**3) for _ in range(20)][-1] == right[3]


@pytest.mark.parametrize("silent", [10, 31, 70])
@pytest.mark.parametrize("before", ["zeros", "noise"])
@pytest.mark.filterwarnings("ignore::pulsecomp.LostDataWarning")
def test_a_transmitter_that_starts_late(before, silent):
    sent, references = waveform("three codes", 6 * PULSES)
    sent = np.where(np.arange(len(sent))[:, None] < silent, 0, sent)
    x = scene_of(np.roll(sent, -silent, 0)).echo(200, 30, 75).x
    x = np.roll(x, silent, 0)
    references[:silent] = white(np.random.default_rng(2), silent, LENGTH) * (before == "noise")
    found = radar(pfa=1e-8)(x, references=references).targets
    whole = list(range(silent // PULSES + 1, 6))
    assert found["interval"][found["interval"] >= whole[0]].tolist() == whole


@pytest.mark.parametrize("normalize", ["peak", "noise"])
def test_real_references_get_an_analytic_filter(normalize, backend):
    ping = np.asarray(pulsecomp.lfm(0.2, LENGTH, 1)) * np.exp(0.5j * np.pi * np.arange(LENGTH))
    x = Scene(ping, PULSES, SAMPLES, pri=1e6).echo(200.3, 6, 50).x.real.astype(np.float32)
    options = {"window": "hamming", "normalize": normalize, "input_format": "rf32", **backend}
    (right,) = radar(ping.real, **options)(x).targets
    (found,) = radar(**options)(x, references=np.tile(ping.real, (PULSES, 1))).targets
    for name in ("range_bin", "doppler_bin"):
        assert found[name] == pytest.approx(right[name], abs=0.05)
    assert found["power"] == pytest.approx(right["power"], 0.02)


def test_a_real_code_on_no_carrier_is_refused():
    code = np.tile(np.sign(white(np.random.default_rng(0), LENGTH).real), (PULSES, 1))
    with pytest.raises(ValueError, match="Doppler has no sign"):
        radar(input_format="rf32")(np.ones((PULSES, SAMPLES), np.float32), references=code)


def test_references_on_the_card(emulated_cupy):
    x, references = two_chirps(CHIRP, NARROW_CHIRP, PULSES, 3)
    x, references = x.astype(np.complex64), references.astype(np.complex64)
    references[40] = 0
    with pytest.warns(pulsecomp.LostDataWarning):
        right = radar(device="cpu", pfa=1e-8)(x, references=references).targets
    with pytest.warns(pulsecomp.LostDataWarning):
        found = radar(pfa=1e-8)(emulated_cupy.array(x), references=emulated_cupy.array(references))
    assert found.targets["lost_pulses"].tolist() == [0, 1, 0]
    assert found.targets["snr_db"] == pytest.approx(right["snr_db"], abs=0.01)


@pytest.mark.parametrize("chunks", [(1 << 30,), (7, 1, 30)])
def test_a_stream_gives_what_arrays_do(chunks, device):
    blocks = pytest.importorskip("gnuradio.pulsecomp")
    from doppler_rig import Radar

    x, references = two_chirps(CHIRP, NARROW_CHIRP, 3 * PULSES, 6)
    x, references = x.astype(np.complex64), references.astype(np.complex64)
    references[50] = 0
    options = {"overlap": 16, "pfa": 1e-8, "device": device}
    block = blocks.pulse_doppler(pulsecomp.Live(LENGTH), SAMPLES, PULSES, 1, 1e6, **options)
    found = Radar(block, x, references, chunks=chunks).run().detections()
    with pytest.warns(pulsecomp.LostDataWarning):
        right = radar(**options)(x, references=references).targets
    assert [each["lost_pulses"] for each in found] == [0, 0, 1, 1] + 7 * [0]
    snr_db = np.concatenate([each["snr_db"] for each in found])
    assert snr_db == pytest.approx(right["snr_db"], abs=0.01)
    assert block.stats()["lost_pulses"] == 1
    with pytest.raises(ValueError, match="last input"):
        block.set_reference(CHIRP)
