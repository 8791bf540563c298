"""Runs a compiled GRC example until its scope shows an echo, and prints its range and level.

watch_scope.py PROGRAM [PARAMETER=VALUE...]
"""

import os
import runpy
import sys
from pathlib import Path

from PyQt5.QtWidgets import QApplication
from radio_rig import wait_until


def has_drawn():
    application.processEvents()
    return graph.scope.stats()["drawn"] >= 3


application = QApplication([])
program = Path(sys.argv[1])
names = runpy.run_path(program)
graph = names[program.stem](**dict(word.split("=", 1) for word in sys.argv[2:]))
if "snippets_main_after_init" in names:
    names["snippets_main_after_init"](graph)
graph.start()
graph.show()
try:
    wait_until(has_drawn)
finally:
    graph.stop()
    graph.wait()
ranges, levels = graph.scope.profile()
echo = 8 + levels[8:].argmax()
print(f"Strongest echo: {ranges[echo]:.0f} m, at {levels[echo]:.1f} dB", flush=True)
os._exit(0)  # PyQt5 now and then crashes in its own clean-up at exit
