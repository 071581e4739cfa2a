"""A pattern as plain data, so that the oracle does not depend on Loom's parser."""

import json
from dataclasses import dataclass, field


@dataclass
class Shape:
    nodes: dict = field(default_factory=dict)  # name: values
    edges: dict = field(default_factory=dict)  # (source, target): values
    rewire_in: dict = field(default_factory=dict)  # receiver: deleted node
    rewire_out: dict = field(default_factory=dict)

    @property
    def text(self):
        """AQL in which nodes and edges first appear in the order of the dicts."""
        parts = [name + _braces(values, self._rewires(name)) for name, values in self.nodes.items()]
        parts += [f"{s} ={_braces(values)}> {t}" for (s, t), values in self.edges.items()]
        return "; ".join(parts) or "0"

    def _rewires(self, name):
        sources = {"rewire_in": self.rewire_in.get(name), "rewire_out": self.rewire_out.get(name)}
        if sources["rewire_in"] == sources["rewire_out"]:
            sources = {"rewire": sources["rewire_in"]}
        return [f"{key}: {source}" for key, source in sources.items() if source]

    def __repr__(self):
        return repr(self.text)


def _braces(values, rewires=()):
    items = [_literal(values["_type"])] if "_type" in values else []
    items += [f"{key}: {_literal(value)}" for key, value in values.items() if key != "_type"]
    items += rewires
    return "{" + ", ".join(items) + "}" if items else ""


def _literal(value):
    return json.dumps(value) if isinstance(value, str) else repr(value)
