"""The radio blocks' GRC settings that no example uses."""

import runpy

import numpy as np
import pytest
import yaml

pytest.importorskip("gnuradio.grc")

import pmt
from companion import grcc
from radio_rig import wait_until

COUNT = "samp_rate*1e-3"
# A stored flowgraph keeps the values of hidden fields, which the blocks would refuse.
LEFT_OVER = {"tag": "go", "reference": "[1, 1j]", "epoch": "5"}
BLOCKS = {
    "samp_rate": ("variable", {"value": "9e3"}),
    "source": (
        "pulsecomp_pulse_source",
        {"reference": "[1, 1j]", "pulses": COUNT, "length_tag": "n"},
    ),
    "framer": ("pulsecomp_pulse_framer", {"sync": "tag", "tag": "pulse_index"}),
    "pulses": ("blocks_vector_sink_x", {"vlen": "9"}),
    "strobe": ("blocks_message_strobe", {"msg": "pmt.init_c32vector(18, [2]*18)", "period": "5"}),
    "pdus": ("pulsecomp_pdu_compressor", {"reference": "[1]", "pulses": COUNT, "device": '"cpu"'}),
    "store": ("blocks_message_debug", {}),
    "radio": ("pulsecomp_echo_simulator", {"pulses": "3", "overflow_length": "1e-3"}),
    "counter": ("pulsecomp_pulse_framer", {"sync": "count", **LEFT_OVER}),
    "echoes": ("blocks_vector_sink_x", {"vlen": "9"}),
}
CONNECTIONS = [
    ["source", "0", "framer", "0"],
    ["framer", "0", "pulses", "0"],
    ["radio", "0", "counter", "0"],
    ["counter", "0", "echoes", "0"],
    ["strobe", "strobe", "pdus", "in"],
    ["pdus", "out", "store", "store"],
]


def compiled(folder, blocks, connections):
    """Saves a flowgraph, compiles it with grcc, and builds it."""
    state = {"state": "enabled"}
    flowgraph = {
        "options": {"parameters": {"id": "saved", "generate_options": "no_gui"}, "states": state},
        "blocks": [
            {"name": name, "id": kind, "parameters": parameters, "states": state}
            for name, (kind, parameters) in blocks.items()
        ],
        "connections": connections,
        "metadata": {"file_format": 1},
    }
    (folder / "saved.grc").write_text(yaml.safe_dump(flowgraph))
    return runpy.run_path(grcc([folder / "saved.grc"], folder)[0])["saved"]()


def test_counts_may_be_floats_and_hidden_fields_are_not_passed(tmp_path):
    graph = compiled(tmp_path, BLOCKS, CONNECTIONS)
    graph.start()
    try:
        wait_until(lambda: graph.store.num_messages() > 0 and len(graph.pulses.data()) == 81)
        wait_until(lambda: len(graph.echoes.data()) == 27)
    finally:
        graph.stop()
        graph.wait()
    np.testing.assert_array_equal(graph.pulses.data(), np.tile([1, 1j, *[0] * 7], 9))
    assert "(pulsecomp:pulses . 9)" in str(graph.store.get_message(0))


def test_a_saved_flowgraph_keeps_its_loopback_and_its_messages(tmp_path):
    radio = {"reference": "pulsecomp.lfm(8e5, 1e-4, samp_rate)", "pulses": "16", "noise": "1e-3"}
    antenna = {**radio, "targets": "[(45e3, 0, 0.1)]"}
    live = {"reference": "pulsecomp.Live(samp_rate*2e-4)", "samples_per_pulse": "600"}
    blocks = {
        "samp_rate": ("variable", {"value": "1e6"}),
        "left": ("pulsecomp_echo_simulator", {**antenna, "seed": "1"}),
        "right": ("pulsecomp_echo_simulator", {**antenna, "seed": "2"}),
        "coupler": ("pulsecomp_echo_simulator", {**radio, "targets": "[]", "leakage": "0.5"}),
        "framer": (
            "pulsecomp_pulse_framer",
            {"samples_per_pulse": "600", "loopback": "200", "channels": "2"},
        ),
        "compressor": ("pulsecomp_pulse_compressor", live),
        "detector": ("pulsecomp_pulse_doppler", {**live, "pulses": "16", "channels": "2"}),
        "profiles": ("blocks_vector_sink_x", {"vlen": "600"}),
        "store": ("blocks_message_debug", {}),
        "status": ("blocks_message_debug", {}),
    }
    connections = [
        ["left", "0", "framer", "0"],
        ["right", "0", "framer", "1"],
        ["coupler", "0", "framer", "2"],
        ["framer", "0", "compressor", "0"],
        ["framer", "2", "compressor", "1"],
        *(["framer", port, "detector", port] for port in "012"),
        ["compressor", "0", "profiles", "0"],
        ["compressor", "status", "status", "store"],
        ["detector", "detections", "store", "store"],
    ]
    graph = compiled(tmp_path, blocks, connections)
    graph.run()
    peaks = abs(np.reshape(graph.profiles.data(), (16, 600))).argmax(1)
    assert list(peaks) == [300] * 16
    assert pmt.to_python(graph.store.get_message(0))["range"] == pytest.approx([45e3], abs=20)
