"""A pattern as plain data, so that the oracle does not depend on Loom's parser."""

import json
from dataclasses import dataclass, field

from tests.support.clauses import Param, Ref, steps


@dataclass
class Shape:
    nodes: dict = field(default_factory=dict)  # name: values
    edges: dict = field(default_factory=dict)  # (source, target): values
    rewire_in: dict = field(default_factory=dict)  # receiver: deleted nodes
    rewire_out: dict = field(default_factory=dict)
    clauses: dict = field(default_factory=dict)  # name or (source, target): further clauses
    paths: dict = field(default_factory=dict)  # (source, target): clauses

    @property
    def text(self):
        """AQL in which nodes and edges first appear in the order of the dicts."""
        parts = [
            name + _braces(values, self.clauses.get(name, ()), self._rewires(name))
            for name, values in self.nodes.items()
        ]
        parts += [
            f"{s} ={_braces(values, self.clauses.get((s, t), ()))}> {t}"
            for (s, t), values in self.edges.items()
        ]
        parts += [f"{s} ={_braces({}, clauses)}>+ {t}" for (s, t), clauses in self.paths.items()]
        return "; ".join(parts) or "0"

    @property
    def params(self):
        groups = [*self.clauses.values(), *self.paths.values()]
        operands = [each for group in groups for clause in group for each in clause.operands]
        for values in [*self.nodes.values(), *self.edges.values()]:
            operands += values.values()
        return {each.name: each.value for each in operands if isinstance(each, Param)}

    def _rewires(self, name):
        sources = {"rewire_in": self.rewire_in.get(name), "rewire_out": self.rewire_out.get(name)}
        if sources["rewire_in"] == sources["rewire_out"]:
            sources = {"rewire": sources["rewire_in"]}
        return [f"{key}: {' | '.join(names)}" for key, names in sources.items() if names]

    def __repr__(self):
        return repr(self.text)


def _braces(values, clauses, rewires=()):
    items = [_operand(values["_type"])] if "_type" in values else []
    items += [f"{_key(key)}: {_operand(value)}" for key, value in values.items() if key != "_type"]
    items += [
        f"{_key(clause.subject)} {clause.operator} {' | '.join(map(_operand, clause.operands))}"
        for clause in clauses
    ]
    items += rewires
    return "{" + ", ".join(items) + "}" if items else ""


def _key(key):
    def spell(step):
        if isinstance(step, int):
            return f"[{step}]"
        return "." + (step if step.lstrip("@").isidentifier() else json.dumps(step))

    return "".join(map(spell, steps(key)))[1:]


def _operand(value):
    if isinstance(value, Ref):
        return _key((value.node, *value.key))
    if isinstance(value, Param):
        return f"${value.name}"
    if isinstance(value, list):
        return f"[{', '.join(map(_operand, value))}]"
    return json.dumps(value) if isinstance(value, str) else repr(value)
