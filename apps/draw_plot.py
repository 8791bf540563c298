"""Draws a plot for the command, which has this text built in and runs it with `python -c`.

Standard input holds a figure as one line of JSON, as plot.cpp writes it, and then its arrays. The
picture goes to standard output. With --probe, the exit status says whether Matplotlib is installed.
"""

# ruff: noqa: E402
import sys

# With -c, a file in the current folder could otherwise stand in for a module.
sys.path[:] = filter(None, sys.path)

import importlib.util
import json
import warnings
from typing import Any

if "--probe" in sys.argv:
    sys.exit(importlib.util.find_spec("matplotlib") is None)

import matplotlib
import numpy as np
from matplotlib.figure import Figure

STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.formatter.use_mathtext": False,
    "agg.path.chunksize": 10000,
}


def edges(centres: list[float], count: int) -> tuple[float, float]:
    """Return the outer edges of `count` cells, given the centres of the first and the last."""
    half = (centres[1] - centres[0]) / (count - 1) / 2 if count > 1 else 0.5
    return centres[0] - half, centres[1] + half


def array(arrays: bytes, place: list[int], dtype: str) -> Any:
    """Return the array at `place`, which is its offset in bytes and its number of values."""
    return np.frombuffer(arrays, dtype, count=place[1], offset=place[0])


def draw_image(axes: Any, image: dict[str, Any], arrays: bytes, width: int) -> None:
    """Draw `image` in at most `width` pixels, each with the highest of the values under it."""
    values = array(arrays, image["values"], "f4").reshape(-1, image["columns"])
    extent = edges(image["x"], values.shape[1]) + edges(image["y"], values.shape[0])
    for axis, pixels in enumerate((300, width)):
        if values.shape[axis] > pixels:
            starts = np.arange(pixels) * values.shape[axis] // pixels
            values = np.fmax.reduceat(values, starts, axis)
    low, high = image["limits"] or (None, None)
    if image["limits"]:
        values = values.clip(low, high)
    layout = {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    drawn = axes.imshow(values, vmin=low, vmax=high, **layout)
    axes.figure.colorbar(drawn, ax=axes, label=image["label"])


def draw_panel(axes: Any, panel: dict[str, Any], arrays: bytes, width: int) -> None:
    axes.set(title=panel["title"], xlabel=panel["x_label"], ylabel=panel["y_label"])
    if panel["image"]:
        draw_image(axes, panel["image"], arrays, width)
    else:
        axes.grid(alpha=0.3)
    for line in panel["lines"]:
        x, y = array(arrays, line["x"], "f8"), array(arrays, line["y"], "f8")
        axes.plot(x, y, linewidth=0.9, label=line["label"])
    if any(line["label"] for line in panel["lines"]):
        axes.legend(loc="upper right")
    marks = [mark for mark in panel["marks"] if None not in mark]
    xs, ys = [mark[0] for mark in marks], [mark[1] for mark in marks]
    axes.scatter(xs, ys, s=70, facecolors="none", edgecolors="red", zorder=3)
    color = "white" if panel["image"] else "black"
    for x, y, label in marks:
        if label:
            axes.annotate(
                label, (x, y), (7, 3), textcoords="offset points", fontsize=9, color=color
            )
    if panel["x_limits"]:
        axes.set_xlim(panel["x_limits"])
    if panel["y_limits"]:
        axes.set_ylim(panel["y_limits"])


def main() -> None:
    warnings.simplefilter("ignore")
    matplotlib.rcParams.update(STYLE)
    spec = json.loads(sys.stdin.buffer.readline())
    arrays = sys.stdin.buffer.read()
    columns = spec["columns"]
    rows = -(-len(spec["panels"]) // columns)
    figure = Figure(figsize=(11, 0.4 + 3.6 * rows), dpi=120, layout="constrained")
    figure.suptitle(spec["title"])
    for number, panel in enumerate(spec["panels"], 1):
        draw_panel(figure.add_subplot(rows, columns, number), panel, arrays, 1000 // columns)
    figure.savefig(sys.stdout.buffer, format=spec["format"])


if __name__ == "__main__":
    main()
