"""The edges that a pass wants to add, each with its properties and its two places."""

from copy import deepcopy
from dataclasses import dataclass
from math import inf

from tests.support.clauses import assign, resolved

OWN_END = (-1,)


@dataclass
class Link:
    source: int
    target: int
    origin: tuple | None
    props: dict
    values: dict  # those that the RHS gives
    in_place: tuple  # sorts among `(port,)` of the old edges
    out_place: tuple


@dataclass
class _End:
    """One end of a link, and what decides its place in that vertex's list of neighbours."""

    vertex: int
    rank: tuple
    anchor: int | None = None
    port: int = 0
    carrier: tuple | None = None


def find_links(model, rule, bindings):
    """The links of a pass. Each binding holds a match and the vertices created for it."""
    ends = _Ends(model, rule, bindings)
    return [*_crossing(model, ends), *_inner(model, rule, bindings, ends)]


def _crossing(model, ends):
    for origin in model.edges:
        deleters = [ends.owner[vertex][0] for vertex in origin if vertex in ends.owner]
        if deleters and not any(set(origin) <= set(ends.bindings[i].values()) for i in deleters):
            for source in ends.sources(origin):
                for target in ends.targets(origin):
                    if source.vertex != target.vertex:
                        yield _link(model, source, target, origin, {})


def _inner(model, rule, bindings, ends):
    implied = rule.implied()
    for index, bound in enumerate(bindings):
        for position, ((s, t), given) in enumerate(rule.rhs.edges.items()):
            values = resolved(model, bound, given)
            is_new = (s, t) not in rule.lhs.edges
            for number, (u, v) in enumerate(implied.get((s, t), [])):
                origin = bound[u], bound[v]
                [source] = [end for end in ends.sources(origin) if end.vertex == bound[s]]
                [target] = [end for end in ends.targets(origin) if end.vertex == bound[t]]
                yield _link(model, source, target, origin, values if is_new and not number else {})
            if is_new and (s, t) not in implied:
                rank = (index, 1, position)
                lost = rule.lost_input(t)
                origin = lost and (bound[lost[0]], bound[lost[1]])
                source = ends.carried(bound, s, lost and lost[0], rank, 0)
                [target] = ends.targets(origin) if origin else [_End(bound[t], rank)]
                yield _link(model, source, target, origin, values)


class _Ends:
    def __init__(self, model, rule, bindings):
        self.model, self.rule, self.bindings = model, rule, bindings
        self.owner = {
            bound[name]: (index, name)
            for index, bound in enumerate(bindings)
            for name in rule.deleted
        }

    def targets(self, origin):
        u, v = origin
        port = self.model.ins[v].index(u)
        if v not in self.owner:
            return [_End(v, OWN_END, u, port)]
        index, name = self.owner[v]
        bound, lhs_edges = self.bindings[index], self.rule.lhs.edges
        return [
            _End(
                bound[heir],
                (index, 0, self.rule.rhs.rewire_in[heir].index(name)),
                v if (name, heir) in lhs_edges else None,
                port,
            )
            for heir in self.rule.in_heirs(name)
        ]

    def sources(self, origin):
        u, v = origin
        port = self.model.outs[u].index(v)
        if u not in self.owner:
            return [_End(u, OWN_END, v, port)]
        index, name = self.owner[u]
        return [
            self.carried(
                self.bindings[index],
                heir,
                name,
                (index, 0, self.rule.rhs.rewire_out[heir].index(name)),
                port,
            )
            for heir in self.rule.out_heirs(name)
        ]

    def carried(self, bound, name, origin_source, rank, port):
        carrier = self.rule.carrier(name, origin_source)
        if carrier is None:
            return _End(bound[name], rank, None, port)
        return _End(bound[name], rank, bound[carrier], port, (bound[name], bound[carrier]))


def _link(model, source, target, origin, values):
    props = deepcopy(model.edges[origin]) if origin else {}
    if source.carrier:
        carrier = model.edges[source.carrier]
        for parallel in [props, *props.get("_also", [])]:
            keys = model.props.get("_source_keys", [])
            parallel.update({key: deepcopy(carrier[key]) for key in keys if key in carrier})
    return Link(
        source.vertex,
        target.vertex,
        origin,
        assign(props, values),
        values,
        in_place=(*_place(model.ins, target), source.vertex),
        out_place=(*_place(model.outs, source), target.vertex),
    )


def _place(neighbours, end):
    after = inf if end.anchor is None else neighbours[end.vertex].index(end.anchor)
    return after, end.rank, end.port
