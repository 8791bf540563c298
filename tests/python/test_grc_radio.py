"""The radio blocks' GRC settings that no example uses."""

import runpy

import numpy as np
import pytest
import yaml

pytest.importorskip("gnuradio.grc")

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


def test_counts_may_be_floats_and_hidden_fields_are_not_passed(tmp_path):
    state = {"state": "enabled"}
    flowgraph = {
        "options": {"parameters": {"id": "counts", "generate_options": "no_gui"}, "states": state},
        "blocks": [
            {"name": name, "id": kind, "parameters": parameters, "states": state}
            for name, (kind, parameters) in BLOCKS.items()
        ],
        "connections": CONNECTIONS,
        "metadata": {"file_format": 1},
    }
    (tmp_path / "counts.grc").write_text(yaml.safe_dump(flowgraph))
    graph = runpy.run_path(grcc([tmp_path / "counts.grc"], tmp_path)[0])["counts"]()
    graph.start()
    try:
        wait_until(lambda: graph.store.num_messages() > 0 and len(graph.pulses.data()) == 81)
        wait_until(lambda: len(graph.echoes.data()) == 27)
    finally:
        graph.stop()
        graph.wait()
    np.testing.assert_array_equal(graph.pulses.data(), np.tile([1, 1j, *[0] * 7], 9))
    assert "(pulsecomp:pulses . 9)" in str(graph.store.get_message(0))
