"""Reads the #include lines, and checks that the library's dependencies run one way."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIB = ROOT / "lib"

# From the bottom up. A folder may include its own headers and those of the folders before it.
LAYERS = [
    *("core", "device", "waveform", "runtime", "framing", "simulate"),
    *("ops/ports.h", "ops/compress", "ops/doppler", "ops/cfar", "ops/detect"),
    *("io", "diagnose", "jobs", "blocks"),
]


def includes(*folders):
    """Each source file in these folders, with each name that it includes."""
    found = [
        (path, name)
        for folder in folders
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
        for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.+?)[">]', path.read_text("utf-8"))
    ]
    assert found
    return found


def layer_of(path):
    layers = [layer for layer in LAYERS if path.is_relative_to(LIB / layer)]
    assert layers, f"the folder of {path} has no place in LAYERS"
    return layers[0]


def included_layers(*folders):
    """As `includes`, but only for the headers in lib, and with the layer that holds each."""
    for path, name in includes(*folders):
        headers = [(base / name).resolve() for base in (path.parent, LIB)]
        header = next((header for header in headers if header.is_file()), None)
        if header and header.is_relative_to(LIB):
            yield path, name, layer_of(header)


def assert_none(broken):
    assert not broken, "\n".join(f"{path.relative_to(ROOT)}: {name}" for path, name in broken)


def test_each_folder_includes_only_those_below_it():
    assert_none(
        [
            (path, name)
            for path, name, layer in included_layers("lib")
            if LAYERS.index(layer) > LAYERS.index(layer_of(path))
        ]
    )


def test_the_command_and_the_bindings_include_only_public_headers_and_jobs():
    used = included_layers("apps", "python/bindings")
    assert_none([(path, name) for path, name, layer in used if layer != "jobs"])


def test_public_headers_include_nothing_from_lib():
    assert_none([(path, name) for path, name, _ in included_layers("include")])


def test_the_engine_includes_no_gnu_radio_header():
    assert_none(
        [
            (path, name)
            for path, name in includes("lib", "include/pulsecomp")
            if name.startswith(("gnuradio/", "pmt/")) and not path.is_relative_to(LIB / "blocks")
        ]
    )
