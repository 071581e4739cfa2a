"""Graphviz frees uninitialized memory if the first line of a label is empty."""

import os
import subprocess
import sys

SCRIPT = r"""
from loom import Graph

graph = Graph()
for text in ["", " ", "a"]:
    graph.pmap[graph.add_vx()] = {"_type": text, "name": text}
graph.add_edge(0, 1), graph.add_edge(1, 2)
for _ in range(10):
    assert b">a</text>" in graph.render(pipe=True)
for text in ["\na", " \n", "\t\na", r"\la", r"\ \r", r"\E\n", "a|\nb", "{<p>\nb|c}"]:
    for shape in ["box", "Mrecord"]:
        label = {"label": text, "xlabel": text}
        graph.render(pipe=True, vstyle={"shape": shape, **label}, estyle=label, gstyle=label)
print("drawn")
"""


def test_a_label_may_start_with_an_empty_line():
    # With these, glibc fills new memory with rubbish, so that the fault shows every time.
    rubbish = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=os.environ | rubbish, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "drawn\n"), done.stderr
