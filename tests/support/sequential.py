"""The rewriter of the oracle: one element at a time, on plain dicts."""

from copy import deepcopy

from tests.support.clauses import assign, resolved
from tests.support.links import find_links


def rewrite(before, rule, matches):
    """The model that results from applying a rule at matches that do not conflict."""
    model = deepcopy(before)
    bindings = [match | {name: model.add_vertex({}) for name in rule.created} for match in matches]
    links = find_links(before, rule, bindings)
    for bound in bindings:
        _write_values(before, model, rule, bound)
    for bound in bindings:
        for s, t in rule.lost_edges:
            model.remove_edge(bound[s], bound[t])
    for bound in bindings:
        for name in rule.deleted:
            model.remove_vertex(bound[name])
    added = _add_links(model, links)
    _order_ports(before, model, added)
    return model


def _write_values(before, model, rule, bound):
    for name, values in rule.rhs.nodes.items():
        assign(model.vertices[bound[name]], resolved(before, bound, values))
    for (s, t), values in rule.rhs.edges.items():
        if (s, t) in rule.lhs.edges:
            assign(model.edges[bound[s], bound[t]], resolved(before, bound, values))


def _add_links(model, links):
    added = {}
    for link in sorted(links, key=lambda link: link.in_place):
        edge = link.source, link.target
        if edge not in model.edges:
            model.add_edge(*edge, link.props)
            added[edge] = link
        elif link.origin and model.props.get("_parallel"):
            further = link.props.pop("_also", [])
            model.edges[edge].setdefault("_also", []).extend([link.props, *further])
        else:
            assign(model.edges[edge], link.values)
    return added


def _order_ports(before, model, added):
    in_place, out_place = {}, {}
    for s, t in model.edges:
        link = added.get((s, t))
        in_place[t, s] = link.in_place if link else (before.ins[t].index(s),)
        out_place[s, t] = link.out_place if link else (before.outs[s].index(t),)
    for lists, place in (model.ins, in_place), (model.outs, out_place):
        for vertex, neighbours in lists.items():
            neighbours.sort(key={other: place[vertex, other] for other in neighbours}.get)
