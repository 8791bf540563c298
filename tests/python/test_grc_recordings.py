"""Recording Sink and Recording Source in GNU Radio Companion."""

import pytest

pytest.importorskip("gnuradio.grc")

from test_grc_radio import COUNT, compiled

import pulsecomp


def test_a_stream_and_its_pulses_are_recorded_and_replayed(tmp_path):
    stream, pulses = (str(tmp_path / name) for name in ("stream", "pulses"))
    rate = {"samp_rate": ("variable", {"value": "9e3"})}
    blocks = {
        "radio": ("pulsecomp_echo_simulator", {"pulses": "3", "reference": "[1]", "noise": "1"}),
        "framer": ("pulsecomp_pulse_framer", {"samples_per_pulse": COUNT}),
        "stream": ("pulsecomp_recording_sink", {"path": stream}),
        "pulses": ("pulsecomp_recording_sink", {"path": pulses, "samples_per_pulse": COUNT}),
    }
    links = [("radio", "framer"), ("radio", "stream"), ("framer", "pulses")]
    compiled(tmp_path, rate | blocks, [[a, "0", b, "0"] for a, b in links]).run()
    sent = list(pulsecomp.read(stream).samples)
    assert len(sent) == 27

    # The second source is as flowgraphs were saved before it could give vectors.
    blocks = {
        "framed": ("pulsecomp_recording_source", {"path": pulses, "samples_per_pulse": COUNT}),
        "plain": ("pulsecomp_recording_source", {"path": pulses}),
        "vectors": ("blocks_vector_sink_x", {"vlen": "9"}),
        "samples": ("blocks_vector_sink_x", {}),
    }
    links = [("framed", "vectors"), ("plain", "samples")]
    graph = compiled(tmp_path, rate | blocks, [[a, "0", b, "0"] for a, b in links])
    graph.run()
    assert list(graph.vectors.data()) == list(graph.samples.data()) == sent
