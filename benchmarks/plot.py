"""Draw the `scaling` suite: `python -m benchmarks.plot RESULTS.json PICTURE.svg`."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

LABELS = {"loom": "Loom, mirrored Graph", "loom-hgraph": "Loom, new HGraph", "ladybug": "Ladybug"}


def plot(results: Path, picture: Path) -> None:
    """One panel for each pattern, with a line for each engine."""
    measured = json.loads(results.read_text())["suites"]["scaling"]["measurements"]
    points = [point for point in measured if point["median"]]
    patterns = list(dict.fromkeys(point["pattern"] for point in points))
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    (panels,) = figure.subplots(1, len(patterns), sharey=True, squeeze=False)
    for panel, pattern in zip(panels, patterns, strict=True):
        for engine in dict.fromkeys(point["engine"] for point in points):
            own = [p for p in points if (p["pattern"], p["engine"]) == (pattern, engine)]
            sizes, times = [p["size"] for p in own], [p["median"] * 1000 for p in own]
            width = 3 if engine.startswith("loom") else 1.2
            panel.loglog(
                sizes, times, marker="o", linewidth=width, label=LABELS.get(engine, engine)
            )
        panel.set(title=pattern, xlabel="Vertices")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Milliseconds")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "loom"}):
        figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    plot(*map(Path, sys.argv[1:]))
