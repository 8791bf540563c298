"""Plays guarantees for each subject that they apply to, and names the subjects that break one.

Each subject gets a process of its own, because a crash or a hung kernel spoils the GPU for good.
The processes are forked from one that has not yet touched CUDA, so Python starts only once.
Commas join the guarantees that are to play in turn, and any further words name the subjects:

    LD_PRELOAD=build/lib/libcuda_emulator.so python tests/python/fault_guarantees.py stop,crash cfar
"""

import ctypes
import faulthandler
import gc
import os
import signal
import sys
import tempfile
import time
import traceback

TIME_LIMIT = 60  # Seconds for one subject, its process's exit included.
# Subjects spend much of their time waiting, for a stall or for CUDA to start.
AT_ONCE = 6


def log():
    """Returns what this subject's process has printed so far."""
    return os.pread(2, os.fstat(2).st_size, 0).decode()


def play_and_exit(guarantees, subject, output):
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(TIME_LIMIT)
    # At exit GNU Radio would wait for threads that the fork left behind. Exit handlers run from the
    # newest to the oldest, so this one ends the process after the engine's and CUDA's have run.
    libc = ctypes.CDLL(None)
    libc.on_exit(libc._exit, None)
    try:
        for guarantee in guarantees:
            guarantee(subject)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # A flowgraph that still runs would hang an orderly exit.
    sys.exit()


def main(guarantees, subjects):
    """Takes the names of some of `guarantees`, and perhaps of `subjects`, from the command line."""
    title, *names = sys.argv[1:]
    chosen = [guarantees[name] for name in title.split(",")]
    due = {
        name: [guarantee for guarantee in chosen if guarantee.applies_to(subjects[name])]
        for name in names or subjects
    }
    waiting = [name for name in due if due[name]]
    assert waiting, f"{title} applies to no subject"
    gc.freeze()  # Otherwise each process would copy every imported object to look for garbage.
    playing, broken = {}, []
    while waiting or playing:
        if waiting and len(playing) < AT_ONCE:
            name, output = waiting.pop(), tempfile.TemporaryFile()  # noqa: SIM115
            child = os.fork()
            if child == 0:
                play_and_exit(due[name], subjects[name], output)
            playing[child] = name, output, time.monotonic()
            continue
        child, status, used = os.wait3(0)
        name, output, began = playing.pop(child)
        code = os.waitstatus_to_exitcode(status)
        times = f"{time.monotonic() - began:.1f} s, {used.ru_utime + used.ru_stime:.1f} of CPU"
        print(f"--- {name}: status {code} after {times}", flush=True)
        with output:
            if code != 0:
                broken.append(name)
                output.seek(0)
                print(output.read().decode(), flush=True)
    if broken:
        sys.exit(f"{title} fails for {', '.join(broken)}")
