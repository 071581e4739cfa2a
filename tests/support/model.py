"""A graph as plain dicts and lists, and the one notion of equal values."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class Model:
    vertices: dict = field(default_factory=dict)  # ID: properties
    edges: dict = field(default_factory=dict)  # (source, target): properties
    ins: dict = field(default_factory=dict)  # ID: sources in port order
    outs: dict = field(default_factory=dict)  # ID: targets in port order
    props: dict = field(default_factory=dict)
    next_id: int = 0
    loops: bool = False

    def add_vertex(self, props):
        vertex = self.next_id
        self.next_id += 1
        self.vertices[vertex], self.ins[vertex], self.outs[vertex] = props, [], []
        return vertex

    def add_edge(self, source, target, props):
        self.edges[source, target] = props
        self.outs[source].append(target)
        self.ins[target].append(source)

    def remove_edge(self, source, target):
        del self.edges[source, target]
        self.outs[source].remove(target)
        self.ins[target].remove(source)

    def remove_vertex(self, vertex):
        for edge in [edge for edge in self.edges if vertex in edge]:
            self.remove_edge(*edge)
        del self.vertices[vertex], self.ins[vertex], self.outs[vertex]

    def state(self):
        """Everything observable, in the form that `graphs.state` gives for a host."""
        return {
            "vertices": list(self.vertices),
            "edges": sorted(self.edges),
            "ins": plain(self.ins),
            "outs": plain(self.outs),
            "vertex properties": plain(self.vertices),
            "edge properties": plain(self.edges),
            "graph properties": plain(self.props),
        }


@dataclass(frozen=True)
class Bool:
    """A bool that does not equal a number."""

    value: bool


def plain(value):
    """A deep copy on which `==` is Loom's equality: 1 equals 1.0, and True equals neither."""
    if isinstance(value, bool):
        return Bool(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def holds(props, wanted):
    """Whether the properties have every wanted value. A missing key is `None`."""
    return all(plain(props.get(key)) == plain(wanted[key]) for key in wanted)
