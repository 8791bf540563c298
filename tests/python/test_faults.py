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
# The saboteur can spoil only kernels. Nothing can follow a crash in the same process.
ON_ANY_GPU = ["failed_kernel", "stalled_kernel", "each_kernel", "stop", "crash"]
ON_THE_EMULATOR = [
    "failed_copy",
    "crash_with_no_failover",
    "wrong_self_test",
    "refused_allocation",
    "small_card",
    "teardown_in_a_stall",
    "nothing_leaks",
    "starved",
]


def run(library, *arguments, **environment):
    result = run_with(library, sys.executable, *arguments, **LOGGING, **environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def play(library, scenario, environment=None, **arguments):
    return run(library, SCENARIOS, scenario, json.dumps(arguments), **environment or {})


def emulate(scenario, environment=None, **arguments):
    return play("cuda_emulator", scenario, environment, **arguments)


@pytest.fixture(params=["emulator", "saboteur"])
def rig(request):
    if request.param == "emulator":
        return "cuda_emulator"
    request.getfixturevalue("real_gpu")
    return "gpu_saboteur"


@pytest.mark.parametrize("guarantee", ON_ANY_GPU + ON_THE_EMULATOR)
def test_every_subject_on_the_emulator(guarantee):
    run("cuda_emulator", GUARANTEES, guarantee)


def test_every_subject_with_the_saboteur(real_gpu):
    """CUDA is slow to start, so each subject plays all of its guarantees in one process."""
    run("gpu_saboteur", GUARANTEES, ",".join(ON_ANY_GPU))


def test_a_storm_of_errors():
    errors = ["upload_error", "launch_error", "query_error", "download_error", "out_of_memory"]
    emulate("storm", faults=[*errors, "skipped_kernel"], count=150, max_latency=1e-6)


def test_a_storm_of_stalls():
    emulate("storm", faults=["stalled_kernel"], count=300, max_latency=1e-6, deadline=1e-4)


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
