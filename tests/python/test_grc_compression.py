"""Matched Filter and Pulse Compressor, as GNU Radio Companion builds them."""

import re
import subprocess
import sys

import pytest

pytest.importorskip("gnuradio.grc")

from companion import ROOT, compiled_example
from gnuradio import gr, pulsecomp
from gnuradio.grc.core.platform import Platform

BLOCKS = ["pulsecomp_matched_filter", "pulsecomp_pulse_compressor"]
BANK = "pulsecomp.doppler_bank(pulsecomp.barker(13), [-100, 0, 100], samp_rate)"


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "gnuradio.grc.core.Constants.CACHE_FILE", tmp_path_factory.mktemp("grc") / "c"
        )
        platform = Platform(name="test", prefs=gr.prefs(), version=gr.version())
        platform.build_library([*platform.config.block_paths, str(ROOT / "grc")])
    return platform


def place(platform, key, **values):
    graph = platform.make_flow_graph()
    graph.options_block.params["id"].set_value("test")
    for kind, settings in (
        ("variable", {"id": "samp_rate", "value": "1e6"}),
        (key, {"id": "under_test", **values}),
    ):
        block = graph.new_block(kind)
        for name, value in settings.items():
            block.params[name].set_value(value)
    graph.rewrite()
    graph.validate()
    return block


def complaints(block):
    """GRC's errors, but for the ports that nothing is connected to."""
    return [text for _, text in block.iter_error_messages() if "not connected" not in text]


def assert_ports_are_the_blocks(block):
    assert complaints(block) == []
    made = eval(block.templates.render("make"), {"pulsecomp": pulsecomp, "samp_rate": 1e6})
    for ports, signature, messages in (
        (block.sinks, made.input_signature(), made.message_ports_in()),
        (block.sources, made.output_signature(), made.message_ports_out()),
    ):
        sizes = [port.item_size for port in ports if port.domain == "stream" and not port.hidden]
        assert sizes == [signature.sizeof_stream_item(n) for n in range(signature.max_streams())]
        assert all(port.key in str(messages) for port in ports if port.domain == "message")


@pytest.mark.parametrize("key", BLOCKS)
def test_every_choice_makes_the_block_that_is_drawn(platform, key):
    for name, parameter in place(platform, key).params.items():
        for option in parameter.options:
            if option != '"cuda"':
                assert_ports_are_the_blocks(
                    place(platform, key, **{"device": '"cpu"', name: option})
                )


@pytest.mark.parametrize("key", BLOCKS)
@pytest.mark.parametrize(
    "values",
    [
        {"reference": BANK, "channels": "2"},
        {"reference": f"pulsecomp.mismatched_filter({BANK})", "type": "ci16"},
        {"reference": "[[1, 1], [1, -1]]", "output": '"db"'},
        {"reference": "[1, 1j, -1]", "window": "[0.5, 1, 0.5]"},
    ],
)
def test_banks_and_channels_shape_the_ports(platform, key, values):
    assert_ports_are_the_blocks(place(platform, key, **values))


@pytest.mark.parametrize("key", [BLOCKS[1], "pulsecomp_pulse_doppler"])
@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ({"reference": "pulsecomp.Live(samp_rate*2e-5)"}, [8000, 160]),
        ({"reference": "pulsecomp.Live(20)", "channels": "2", "type": "ci16"}, [4000, 4000, 80]),
        ({"reference": "pulsecomp.Live(20, 'ci8')"}, [8000, 40]),
        ({"reference": "pulsecomp.phase_cycle(pulsecomp.barker(13, 99), range(10**6))"}, [8000]),
    ],
)
def test_only_a_live_reference_shows_one_more_input(platform, key, values, sizes):
    block = place(platform, key, device='"cpu"', **values)
    assert_ports_are_the_blocks(block)
    assert [port.item_size for port in block.active_sinks if port.domain == "stream"] == sizes


@pytest.mark.parametrize("key", [BLOCKS[1], "pulsecomp_pulse_doppler"])
def test_a_typing_error_does_not_delete_the_live_connection(platform, key):
    block = place(platform, key, reference="pulsecomp.Live(20)")
    graph = block.parent_flowgraph
    connection = graph.connect(graph.new_block("blocks_null_source").sources[0], block.sinks[1])
    block.params["reference"].set_value("pulsecomp.Live(lenght)")
    graph.rewrite()
    assert connection in graph.connections


@pytest.mark.parametrize(("loopback", "ports"), [("0", 2), ("samp_rate*2e-5", 3)])
def test_a_loopback_adds_ports_to_the_framer(platform, loopback, ports):
    block = place(platform, "pulsecomp_pulse_framer", channels="2", loopback=loopback)
    assert_ports_are_the_blocks(block)
    for side in (block.active_sinks, block.active_sources):
        assert sum(port.domain == "stream" for port in side) == ports


def test_gate_presum_and_calibration_reach_the_block(platform, tmp_path):
    pulsecomp.Calibration([(46.3, 1j)]).save(tmp_path / "my radio.json")
    block = place(
        platform,
        BLOCKS[1],
        reference="pulsecomp.golay(16)",
        presum="2",
        gate="(samp_rate*1e-5, samp_rate*7e-5)",
        calibration=str(tmp_path / "my radio.json"),
    )
    assert_ports_are_the_blocks(block)
    assert block.sources[0].vlen == 60
    (tmp_path / "my radio.json").unlink()
    with pytest.raises(FileNotFoundError):
        assert_ports_are_the_blocks(block)


def test_sc16_connects_straight_to_a_usrp(platform):
    block = place(platform, BLOCKS[0], type="ci16")
    graph = block.parent_flowgraph
    usrp = graph.new_block("uhd_usrp_source")
    usrp.params["type"].set_value("sc16")
    graph.rewrite()
    [stream] = [port for port in usrp.sources if port.domain == "stream"]
    connection = graph.connect(stream, block.sinks[0])
    graph.validate()
    assert connection.is_valid()


@pytest.mark.parametrize(
    ("key", "name", "value"),
    [
        *((key, "reference", "[0, 0]") for key in BLOCKS),
        *((key, "window", '"hanning"') for key in BLOCKS),
        *((key, "device", '"gpu"') for key in BLOCKS),
        *((key, "channels", "0") for key in BLOCKS),
        (BLOCKS[0], "reference", "pulsecomp.golay(8)"),
        (BLOCKS[0], "reference", "pulsecomp.Live(8)"),
        ("pulsecomp_pdu_compressor", "reference", "pulsecomp.Live(8)"),
        (BLOCKS[1], "samples_per_pulse", "0"),
        (BLOCKS[1], "gate", "(10, 1001)"),
        (BLOCKS[1], "presum", "0"),
    ],
)
def test_a_bad_value_is_flagged_before_it_runs(platform, key, name, value):
    assert any(name in text for text in complaints(place(platform, key, **{name: value})))


def test_the_example_finds_its_echoes():
    program = compiled_example("matched_filter.grc")
    output = subprocess.check_output([sys.executable, program], text=True, timeout=60)
    echoes = re.findall(r"sample (\d+), amplitude (\S+)", output)
    assert [int(sample) for sample, _ in echoes] == [2000, 2300]
    assert [float(level) for _, level in echoes] == pytest.approx([1, 0.5], abs=0.15)
