"""Graphs and edits for the tests of snapshots."""

import numpy as np

from loom.engine.snapshots import History
from loom.graph.host import host_of


def chain(host, length):
    graph = host()
    for vertex in graph.add_vx(length):
        graph.pmap[vertex]["_type"] = f"Op{vertex}"
        if vertex:
            graph.add_edge(vertex - 1, vertex)
    graph.vstyle["label"] = lambda graph, vertex: graph.pmap[vertex]["_type"]
    return graph


def replace(graph, vertex, *, opaque=True):
    """The history of putting a new vertex in the place of one, and marking the one after it."""
    history, host = History(), host_of(graph)
    with history.step(host, opaque=opaque) as step:
        if not opaque:
            step.before_edit([np.array([vertex]), np.array([host.next_id])])
        new = graph.add_vx()
        graph.pmap[new]["_type"] = "New"
        graph.add_edge(vertex - 1, new)
        graph.add_edge(new, vertex + 1)
        graph.rm_vx(vertex)
        graph.pmap[vertex + 1]["_type"] = "Seen"
        step.keep("after", "before")
    return history
