"""Plays one guarantee for each subject that it applies to, and names those that break it.

Each subject gets a process of its own, because a crash or a hung kernel spoils the GPU for good.
The processes are forked from one that has not yet touched CUDA, so Python starts only once.
To play a guarantee for some subjects only, name them after its arguments:

    LD_PRELOAD=build/lib/libcuda_emulator.so python tests/python/fault_guarantees.py crash {} cfar
"""

import faulthandler
import json
import os
import signal
import sys
import tempfile
import time
import traceback

TIME_LIMIT = 60  # Seconds for one subject, its process's exit included.
AT_ONCE = 4  # Subjects spend much of their time waiting, for a stall or for CUDA to start.


def log():
    """Returns what this subject's process has printed so far."""
    return os.pread(2, os.fstat(2).st_size, 0).decode()


def play_and_exit(guarantee, subject, arguments, output):
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(TIME_LIMIT)
    try:
        guarantee(subject, **arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # A flowgraph that still runs would hang an orderly exit.
    sys.exit()


def main(guarantees, subjects):
    """Takes a guarantee's name, its arguments as JSON, and any subjects from the command line."""
    title, arguments, *names = sys.argv[1:]
    guarantee = guarantees[title]
    waiting = [name for name in names or subjects if guarantee.applies_to(subjects[name])]
    assert waiting, f"{title} applies to no subject"
    playing, broken = {}, []
    while waiting or playing:
        if waiting and len(playing) < AT_ONCE:
            name, output = waiting.pop(), tempfile.TemporaryFile()  # noqa: SIM115
            child = os.fork()
            if child == 0:
                play_and_exit(guarantee, subjects[name], json.loads(arguments), output)
            playing[child] = name, output, time.monotonic()
            continue
        child, status = os.wait()
        name, output, began = playing.pop(child)
        code = os.waitstatus_to_exitcode(status)
        print(f"--- {name}: status {code} after {time.monotonic() - began:.1f} s", flush=True)
        with output:
            if code != 0:
                broken.append(name)
                output.seek(0)
                print(output.read().decode(), flush=True)
    if broken:
        sys.exit(f"{title} fails for {', '.join(broken)}")
