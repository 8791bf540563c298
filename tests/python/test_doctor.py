"""`pulsecomp doctor` and `pulsecomp bench`."""

import json
import subprocess

import pytest
from preloads import run_with
from recording_files import command

OPERATIONS = ["compress", "compress-live", "detect", "detect-live", "cfar"]


@pytest.mark.parametrize(
    "driver, error, remedy",
    [
        ("missing", "there is no NVIDIA driver", "Install one"),
        ("old", "too old: it runs CUDA 10.2", "Update the driver"),
        ("empty", "finds no card", "lspci"),
        ("silent", "did not answer within 0.5 s", "reload the driver"),
        ("no_code", "no kernel image", "Build again"),
    ],
)
def test_each_fault_has_its_own_message(driver, error, remedy):
    timeout = "0.5" if driver == "silent" else "60"
    environment = {"EMULATED_DRIVER": driver, "PULSECOMP_DRIVER_TIMEOUT": timeout}
    text = run_with("cuda_emulator", "pulsecomp", "doctor", **environment)
    assert text.returncode == 1 and error in text.stdout and remedy in text.stdout
    report = json.loads(
        run_with("cuda_emulator", "pulsecomp", "doctor", "--json", **environment).stdout
    )
    fault = report["fault"] or report["cards"][0]["fault"]
    assert not report["ok"] and error in fault["error"] and remedy in fault["remedy"]


def test_healthy_cuda_card(gpu):
    report = json.loads(
        subprocess.check_output(["pulsecomp", "doctor", "--json", "--soak", "10ms"])
    )
    card = report["cards"][0]
    assert report["ok"] and card["has_code"] and card["self_test_passed"] and card["page_locking"]
    assert card["operations_passed"] == OPERATIONS
    assert 0 < card["free_bytes"] <= card["total_bytes"]
    assert card["link_bytes_per_second"]["each_way"] > 0
    assert card["soak"]["samples"] > 0 and 0 < card["soak"]["worst_error"] < 4e-6


def test_bench_times_each_operation_on_each_device(device):
    sizes = "--reference-length 13 --samples-per-pulse 250 --pulses 32 --interval 16 --bank 2"
    options = f"--presum 2 --format ci16 --output power --device {device} --json --operation all"
    rows = json.loads(command("bench", *sizes.split(), *options.split(), check=True).stdout)
    devices = ["cpu", "cuda:0"][: 1 + (device == "cuda")]
    assert [(row["operation"], row["device"]) for row in rows] == [
        (operation, name) for operation in OPERATIONS for name in devices
    ]
    for row in rows:
        assert (row.get("block_samples_per_second", 0) > 0) == (row["operation"] != "cfar")
        assert row["array_samples_per_second"] * row["call_seconds"] == pytest.approx(8000)
        assert row["difference_from_cpu"] < 4e-6


def test_bench_compares_with_the_radios_rate():
    options = "--operation compress --reference-length 100 --sample-rate 48k --device cpu"
    text = command("bench", *options.split(), check=True).stdout.decode()
    assert text.count("times your 48 kS/s") == 1 and "CFAR" not in text


def test_bench_leaves_out_what_the_sizes_do_not_suit_unless_it_was_named():
    sizes = "--reference-length=300", "--samples-per-pulse=200", "--pulses=8", "--device=cpu"
    done = command("bench", *sizes, check=True)
    assert "detect was not timed" in done.stderr and b"CFAR alone" in done.stdout
    for name, message in [("detect", "within a pulse"), ("doppler", "choose from compress")]:
        done = command("bench", *sizes, "--operation", name)
        assert done.returncode == 1 and message in done.stderr
