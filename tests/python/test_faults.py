"""Failover, on the emulated GPU and, where the fault can be had there, on a real one.

The guarantees come first, and each plays for every subject. The scenarios follow.
"""

import json
import sys
from pathlib import Path

import pytest
from preloads import run_with

pytest.importorskip("gnuradio.gr")

SCENARIOS = Path(__file__).with_name("fault_scenarios.py")
GUARANTEES = Path(__file__).with_name("fault_guarantees.py")
LOGGING = {"GR_CONF_LOG_LOG_FILE": "stderr", "GR_CONF_LOG_LOG_LEVEL": "info"}
PATHS = [{}, {"max_latency": 0}, {"resident": True}]


def play(library, scenario, environment=None, script=SCENARIOS, **arguments):
    command = sys.executable, script, scenario, json.dumps(arguments)
    result = run_with(library, *command, **LOGGING, **environment or {})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def emulate(scenario, environment=None, **arguments):
    return play("cuda_emulator", scenario, environment, **arguments)


@pytest.fixture(params=["emulator", "card"])
def rig(request):
    if request.param == "emulator":
        return "cuda_emulator"
    request.getfixturevalue("real_gpu")
    return "gpu_saboteur"


@pytest.mark.parametrize(
    "faults", [["launch_error", "skipped_kernel"], ["stalled_kernel"]], ids=["launch", "stall"]
)
def test_every_subject_redoes_a_kernel(rig, faults):
    play(rig, "redone", script=GUARANTEES, faults=faults)


def test_every_subject_redoes_a_copy():
    emulate("redone", script=GUARANTEES, faults=["upload_error", "download_error"])


@pytest.mark.parametrize("guarantee", ["storm", "crash", "stop"])
def test_every_subject(rig, guarantee):
    play(rig, guarantee, script=GUARANTEES)


@pytest.mark.parametrize(
    "guarantee",
    [
        "crash_with_no_failover",
        "wrong_self_test",
        "refused_allocation",
        "small_card",
        "teardown_in_a_stall",
        "nothing_leaks",
        "starved",
    ],
)
def test_every_subject_on_the_emulator(guarantee):
    emulate(guarantee, script=GUARANTEES)


@pytest.mark.parametrize(
    "fault",
    [
        "upload_error",
        "launch_error",
        "query_error",
        "download_error",
        "out_of_memory",
        "skipped_kernel",
    ],
)
def test_ten_thousand_faults(fault):
    emulate("storm", faults=[fault], count=10_000, max_latency=1e-6)


def test_ten_thousand_stalls():
    emulate("storm", faults=["stalled_kernel"], count=10_000, max_latency=1e-6, deadline=1e-4)


@pytest.mark.parametrize(
    "options", [{"max_latency": 1e-6}, {"max_latency": 0}, {"method": "cufft"}]
)
def test_mixed_faults(rig, options):
    faults = ["launch_error", "skipped_kernel", "stalled_kernel"]
    play(rig, "storm", faults=faults, count=30, deadline=0.005, **options)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("fault", ["crashed_kernel", "stalled_kernel"])
def test_two_blocks_survive(rig, fault, path):
    samples = 1 << (22 if rig == "gpu_saboteur" else 16)
    play(rig, "two_blocks", fault=fault, samples=samples, **path)


@pytest.mark.parametrize(
    "length, shape, options",
    [
        (100, (1, 4096), {}),
        (100, (8, 9000), {"presum": 2}),
        (20_000, (1, 70_000), {}),
        (100, (1, 5000), {"method": "cufft"}),
    ],
)
def test_arrays_survive(rig, length, shape, options):
    play(rig, "arrays", length=length, shape=shape, **options)


def test_a_refused_kernel_is_named(rig):
    play(rig, "refused_kernel_is_named")


def test_debug_setting_names_the_guilty_kernel(rig):
    play(rig, "guilty_kernel", {"PULSECOMP_DEBUG_SYNC": "1"})


@pytest.mark.parametrize(
    "scenario",
    [
        "stalled_copy",
        "long_stall_with_rings_that_cannot_be_locked",
        "one_wrong_value",
        "paused_host",
        "fault_in_a_change",
        "beside_a_capture",
        "stall_hoards_little",
    ],
)
def test_scenario(scenario):
    emulate(scenario)


@pytest.mark.parametrize(
    "environment, arguments",
    [
        ({"EMULATED_SHARED": "49152"}, {"method": "split"}),
        ({"EMULATED_SHARED": "2048"}, {"method": "cufft"}),
        ({"EMULATED_MEMORY": "8000000"}, {"method": "fused", "length": 100}),
        ({"EMULATED_DRIVER": "no_page_lock"}, {"method": "fused", "length": 100}),
        ({"EMULATED_WATCHDOG": "1"}, {"method": "fused", "length": 100}),
        ({"EMULATED_CARDS": "2"}, {"method": "fused", "length": 100, "device": "cuda:1"}),
    ],
)
def test_any_card(environment, arguments):
    emulate("odd_card", environment, **arguments)


@pytest.mark.parametrize("code", [226, 721, 810, 911])
def test_the_rarer_sticky_errors_are_known(code):
    emulate("sticky_error", code=code)


def test_a_card_with_room_for_many_long_segments():
    emulate("many_slots", {"EMULATED_PROCESSORS": "36"})


def test_a_card_so_slow_that_short_tails_get_their_own_fft():
    emulate("short_tails", {"EMULATED_PROCESSORS": "1"})


def test_too_little_memory_on_the_card():
    emulate("card_too_small", {"EMULATED_MEMORY": "8000000"})


def test_auto_does_not_hang_on_a_silent_driver():
    environment = {"EMULATED_DRIVER": "silent", "PULSECOMP_DRIVER_TIMEOUT": "0.2"}
    assert "Using the CPU" in emulate("silent_driver", environment)
