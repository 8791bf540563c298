"""The radar examples. Those for real radios run on stand-ins, and none looks for a radio."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("gnuradio.gr")

from companion import ROOT, compiled_example
from loopback import SWEEP, loopback

import pulsecomp

SOAPY_DRIVERS = Path(pulsecomp.__file__).parents[2] / "soapy"
C = 299_792_458
ECHO_DB = -23.1  # a tenth of the examples' amplitude


@pytest.fixture
def soapy_driver():
    if not SOAPY_DRIVERS.is_dir():
        pytest.skip("the loopback driver is not built: it needs SoapySDR's headers")


@pytest.fixture(params=["python", "grc"])
def command(request):
    """Makes the command that runs an example, in each of its two forms."""
    if request.param == "grc":
        pytest.importorskip("gnuradio.grc")
        pytest.importorskip("PyQt5.QtWidgets")  # first, or pyqtgraph may load another Qt
        pytest.importorskip("pyqtgraph")

    def make(name, shows=True, **parameters):
        options = [f"--{key.replace('_', '-')}={value}" for key, value in parameters.items()]
        if request.param == "python":
            program = ROOT / f"examples/python/{name}.py"
            return [sys.executable, program, *options, *(["--seconds=1"] if shows else [])]
        program = compiled_example(f"grc/{name}.grc")
        if not shows:
            return [sys.executable, program, *options]
        words = [f"{key}={value}" for key, value in parameters.items()]
        return [sys.executable, Path(__file__).with_name("watch_scope.py"), program, *words]

    return make


only_python = pytest.mark.parametrize("command", ["python"], indirect=True)


def on_stand_ins(command, echo):
    pytest.importorskip("gnuradio.uhd")
    pytest.importorskip("gnuradio.iio")
    return [sys.executable, Path(__file__).with_name("stand_in_radios.py"), str(echo), *command[1:]]


def output_of(command, home):
    environment = {
        **os.environ,
        "HOME": str(home),
        "QT_QPA_PLATFORM": "offscreen",
        "SOAPY_SDR_ROOT": str(home),  # hides the drivers of real radios
        "SOAPY_SDR_PLUGIN_PATH": str(SOAPY_DRIVERS),
    }
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_echo(command, home, metres, decibels):
    found = re.search(r"Strongest echo: (\d+) m, at (\S+) dB", output_of(command, home))
    assert found
    assert float(found[1]) == pytest.approx(metres, abs=1)
    assert float(found[2]) == pytest.approx(decibels, abs=1)


def test_simulated_radar(command, tmp_path):
    assert_echo(command("simulated_radar"), tmp_path, 300 * C / 2 / 5e6, -20)


@pytest.mark.parametrize(("model", "clock"), [("", 0), ("", 1), ("_lime", 1)])
def test_soapy_radar_through_overflows(soapy_driver, command, tmp_path, model, clock):
    device = f"echo=400,clock={clock},overflow_every=51234"
    example = command("soapy_radar", driver=f"pulsecomp_loopback{model}", device_arguments=device)
    assert_echo(example, tmp_path, 400 * C / 2 / 5e6, ECHO_DB)


@pytest.mark.parametrize("command", ["grc"], indirect=True)
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("simulated_radar", {}),
        ("soapy_radar", {"driver": "pulsecomp_loopback", "device_arguments": "echo=400"}),
    ],
)
def test_the_slider_loses_no_pulse(soapy_driver, command, tmp_path, name, parameters):
    python, watcher, *arguments = command(name, **parameters)
    output = output_of([python, watcher.with_name("slide_bandwidth.py"), *arguments], tmp_path)
    assert float(re.search(r"Weakest pulse: (\S+)", output)[1]) > 0.8


FRAMED_BY_TIME = """
import time
from gnuradio import blocks, gr, pulsecomp, soapy

device = ("driver=pulsecomp_loopback", "fc32", 1, "clock=1", "", [""], [""])
for epoch in (0, 1e-4):
    graph, framer = gr.top_block(), pulsecomp.pulse_framer(4e6, 1e-3, 512, epoch=epoch)
    graph.connect(pulsecomp.pulse_source([1], 4e6, 1e-3, pulses=20), soapy.sink(*device))
    graph.connect(soapy.source(*device), blocks.head(8, 40_000), framer, blocks.null_sink(4096))
    graph.start()
    while not (framer.stats()["error"] or framer.stats()["pulses"]):
        time.sleep(0.005)
    graph.stop()
    graph.wait()
    print(bool(framer.stats()["pulses"]), framer.stats()["error"])
"""


def test_a_soapy_devices_clock_frames_no_pulses_without_an_epoch(soapy_driver, tmp_path):
    lines = output_of([sys.executable, "-c", FRAMED_BY_TIME], tmp_path).splitlines()
    refused, framed = [line for line in lines if line.startswith(("True", "False"))]
    assert refused.startswith("False") and "sync='direct_path'" in refused
    assert framed.strip() == "True"


@pytest.mark.parametrize(("name", "rate"), [("uhd_radar", 20e6), ("pluto_radar", 4e6)])
def test_an_uncalibrated_radios_leakage_is_not_the_echo(command, tmp_path, name, rate):
    assert_echo(on_stand_ins(command(name), echo=400), tmp_path, 400 * C / 2 / rate, ECHO_DB)


@only_python
def test_a_calibrated_usrp_is_framed_by_its_clock(command, tmp_path):
    pulsecomp.Calibration([(165, 0.7)], 20e6).save(tmp_path / "radio.json")
    example = command("uhd_radar", calibration=tmp_path / "radio.json")
    assert_echo(on_stand_ins(example, echo=400), tmp_path, 400 * C / 2 / 20e6, -20)


@pytest.mark.parametrize("late", [0, 0.5, 3.3])
@pytest.mark.parametrize("echo", [None, 12, 400])
def test_the_leakages_sidelobes_and_noise_are_no_echo(late, echo):
    viewer = runpy.run_path(ROOT / "examples/python/viewer.py")
    heard = loopback(late, 1, 40, 1024) + (loopback(echo, 0.1, 100, 1024) if echo else 0)
    power = pulsecomp.compress(heard, SWEEP, window="hamming", output="power", device="cpu")
    assert viewer["strongest_echo"](power, SWEEP) == echo


def test_capture_and_compression_in_two_processes(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zmq")
    address = f"ipc://{folder}/pulses"
    with subprocess.Popen(command("remote_capture", shows=False, address=address)) as capture:
        try:
            assert_echo(command("remote_compress", address=address), folder, 300 * C / 1e7, -20)
        finally:
            capture.kill()
