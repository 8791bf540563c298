"""Every operation in every interface, as a table. Each row gets all of fault_guarantees.py.

A new operation needs one row for each of its interfaces, and a function that says what is right.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from detection_oracle import range_doppler
from fault_sessions import GATE, HAS_CUPY, Arrays, ArraysOnCard, Command, PduBlock, StreamBlock
from gnuradio import pulsecomp
from oracle import compressed, correlate, noise

from pulsecomp import Live

LENGTH = 9
REFERENCE, LIVE = noise(LENGTH, 1), Live(LENGTH)
INTERVAL = (32, 8, 1, 1)  # samples_per_pulse, pulses, sample_rate and pri
SEARCH = {"pfa": 1e-4, "overlap": 4, "guard": 1, "train": (1, 4)}
SEARCH_FLAGS = "--json --pulses 8 --overlap 4 --pfa 1e-4 --guard 1 --train 1,4"


# Inputs. Each function takes a shape and a seed, and returns one array for each input.


def pulses(shape, seed, sent=REFERENCE):
    """Noise, with an echo of what was sent at bin 10 of each pulse."""
    x = noise(shape, seed)
    x[..., 10 : 10 + sent.shape[-1]] += 2 * sent
    return [x]


def pulses_and_references(shape, seed, waveform=REFERENCE):
    """Each pulse is sent with its own phase and amplitude, so a misplaced reference shows."""
    gains = np.exp(noise((shape[-2], 1), seed + 1_000_000).imag * (0.1 + 1j))
    sent = (gains * waveform).astype(np.complex64)
    return [*pulses(shape, seed, sent), sent]


def powers(shape, seed):
    return [abs(noise(shape, seed)) ** 2]


# What is right. Each function takes the reference and the inputs, and returns outputs by name.


def compression(reference, x, references=None):
    if isinstance(reference, pulsecomp.Filter):
        references = PER_PULSE
    if references is None:
        return {"samples": compressed(x, reference)}
    rows = references.astype(np.complex128)
    return {"samples": correlate(x, rows / np.sum(abs(rows) ** 2, axis=-1, keepdims=True))}


def gated(reference, x, *references):
    return {
        "samples": compression(reference, x[:, : GATE + LENGTH], *references)["samples"][:, :GATE]
    }


def summed_in_pairs(reference, *inputs):
    y = compression(reference, *inputs)["samples"]
    return {"samples": (y[::2] + y[1::2]) / 2}


def maps(reference, *inputs):
    return {"maps": range_doppler(compression(reference, *inputs)["samples"], [1])}


def targets(reference, *inputs):
    """The detector sets its own thresholds, so the CPU says which targets are right."""
    on_cpu = pulsecomp.PulseDoppler(reference, *INTERVAL, device="cpu", **SEARCH)
    return {"targets": call_detector(on_cpu, *inputs)["targets"]}


def search(reference, *inputs):
    y = compression(reference, *inputs)["samples"]
    intervals = np.stack([y[first : first + 8] for first in range(0, len(y) - 7, 4)])
    return maps([1], intervals) | targets(reference, *inputs)


def peaks(_, power):
    return call_cfar(cfar(None, device="cpu"), power)


# Calls on arrays. Each takes what `build` returned and the inputs, and returns outputs by name.


def live_keyword(references):
    return {} if references is None else {"references": references}


def bins_by(found, field, count):
    return [found["range_bin"][found[field] == number] for number in range(count)]


def call_compressor(compressor, x, references=None):
    return {"samples": compressor(x, **live_keyword(references))}


def call_detector(detector, x, references=None):
    found, _, power = detector(x, maps=True, **live_keyword(references))
    return {"maps": power, "targets": bins_by(found, "interval", power.shape[0])}


def call_range_doppler(function, x):
    return {"maps": function(x)}


def call_cfar(function, power):
    return {"targets": bins_by(function(power), "map", power.shape[0])}


# Builders. Each takes the reference and options such as `device`.


def detector(reference, **options):
    return pulsecomp.PulseDoppler(reference, *INTERVAL, **SEARCH, **options)


def mapper(reference, **options):
    return partial(pulsecomp.range_doppler, reference=reference, **options)


def cfar(_, **options):
    return partial(pulsecomp.cfar, guard=1, train=2, pfa=0.03, **options)


def pulse_compressor(reference, **options):
    return pulsecomp.pulse_compressor(reference, 1000, **options)


def pulse_doppler(reference, interval=INTERVAL, **options):
    return pulsecomp.pulse_doppler(reference, *interval, **SEARCH, **options)


class Subject(NamedTuple):
    """How to build one operation in one interface, feed it, and know its right result.

    Attributes:
        interface: The class from fault_sessions.py that drives it.
        build: A builder. For a command it is the subcommand and its flags, as text.
        right: Says what is right.
        piece: The shape of the input that is fed at a time. In a stream its first axis is items.
        call: For arrays, how to call what was built.
        gives: The output items that each piece of a stream yields.
        ahead: The further input items that a stream must have before its first piece comes out.
        draw: Makes the inputs.
        reference: What `build` and `right` are given.
        other: Another shape of input, if the subject takes more than one.
        large: A shape of input whose batches can be halved, if those of `piece` cannot.
        long: A shape of input that takes several batches, if the interface has more than one in
            flight.
        downloads: Whether it copies a result from the card. Detections alone need no copy.
        paths: Each set of options that takes another way through the GPU, the usual one first.
        hungry: For a stream block, the arguments with which `build` makes one that needs more
            input at once than a ring of GNU Radio's usual size holds.
    """

    interface: type
    build: Callable | str
    right: Callable
    piece: tuple[int, ...]
    call: Callable | None = None
    gives: int = 1
    ahead: int = 0
    draw: Callable = pulses
    reference: object = REFERENCE
    other: tuple[int, ...] | None = None
    large: tuple[int, ...] | None = None
    long: tuple[int, ...] | None = None
    downloads: bool = True
    paths: tuple[dict, ...] = ({},)
    hungry: dict | None = None


PER_PULSE = noise((8, LENGTH), 2)
PATHS = ({}, {"max_latency": 0}, {"resident": True}, {"method": "cufft"})
# With 65,536 values or fewer, an array would be compressed in mapped memory, with no copy to fail.
PULSES = {"piece": (8, 8400), "other": (8, 101), "long": (72, 8400)}
MAPS = {"piece": (1, 8, 32), "other": (1, 16, 40), "large": (16, 8, 32)}
INTERVALS = {"piece": (8, 32), "other": (24, 32), "large": (68, 32)}

# These take a stored reference here, and a live one below.
WITH_EITHER_REFERENCE = {
    "Compressor": Subject(
        Arrays, pulsecomp.Compressor, compression, call=call_compressor, **PULSES
    ),
    "PulseDoppler": Subject(Arrays, detector, search, call=call_detector, **INTERVALS),
    "pulse_compressor": Subject(
        StreamBlock,
        pulse_compressor,
        compression,
        (10, 1000),
        gives=10,
        long=(600, 1000),
        paths=PATHS,
        hungry={"presum": 256},
    ),
    "pulse_doppler": Subject(
        StreamBlock,
        pulse_doppler,
        search,
        (4, 32),
        ahead=4,
        long=(1100, 32),
        hungry={"interval": (32, 512, 1, 1)},
    ),
    # The command compresses a pipe 2**18 samples at a time.
    "compress": Subject(Command, f"compress -o - --gate 0:{GATE}", gated, (64, 4096), gives=64),
    "detect": Subject(
        Command,
        f"detect {SEARCH_FLAGS}",
        targets,
        (4, 32),
        ahead=4,
        large=(64, 32),
        downloads=False,
    ),
}

SUBJECTS = {
    **WITH_EITHER_REFERENCE,
    **{
        f"{name}(Live)": subject._replace(reference=LIVE, draw=pulses_and_references)
        for name, subject in WITH_EITHER_REFERENCE.items()
    },
    "Compressor(per_pulse)": WITH_EITHER_REFERENCE["Compressor"]._replace(
        reference=pulsecomp.Filter(PER_PULSE, per_pulse=True), long=None
    ),
    "range_doppler": Subject(Arrays, mapper, maps, call=call_range_doppler, **MAPS),
    "cfar": Subject(
        Arrays, cfar, peaks, call=call_cfar, draw=powers, reference=None, downloads=False, **MAPS
    ),
    "matched_filter": Subject(
        StreamBlock,
        pulsecomp.matched_filter,
        compression,
        (1000,),
        gives=1000,
        long=(600_000,),
        ahead=LENGTH - 1,
        paths=PATHS,
        hungry={"reference": noise(9000)},
    ),
    "pdu_compressor": Subject(
        PduBlock,
        partial(pulsecomp.pdu_compressor, pulses=8),
        compression,
        (8, 8400),
        other=(8, 101),
    ),
}

if HAS_CUPY:
    SUBJECTS |= {
        f"{name}@card": subject._replace(interface=ArraysOnCard)
        for name, subject in SUBJECTS.items()
        if subject.interface is Arrays
    }


def compressors(length, piece, right=compression, **options):
    """Returns a Compressor with a stored reference of this length, and one with a live one."""
    waveform, build = noise(length, 1), partial(pulsecomp.Compressor, **options)
    stored = Subject(Arrays, build, right, piece, call_compressor, reference=waveform)
    draw = partial(pulses_and_references, waveform=waveform)
    return [stored, stored._replace(reference=Live(length), draw=draw)]


# These reach the compression kernels that the subjects above do not.
OTHER_KERNELS = [
    *compressors(100, (1, 4096)),
    *compressors(100, (8, 9000), summed_in_pairs, presum=2),
    *compressors(20_000, (2, 40_000)),
    *compressors(100, (2, 5000), method="cufft"),
]
