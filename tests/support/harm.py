"""The harms that `safe=True` prevents, as the oracle sees them."""

from itertools import count

from tests.support.links import find_links
from tests.support.model import plain


def loses_consumer(model, rule, match, applied=()):
    """A vertex that an applied match deletes with its inputs is no consumer any more."""
    gone = {own[name] for own in applied for name in rule.deleted if not rule.in_heirs(name)}
    names = {vertex: name for name, vertex in match.items()}
    for name in rule.deleted:
        for target in set(model.outs[match[name]]) - gone:
            if target not in names:
                if not rule.out_heirs(name):
                    return True
            elif names[target] not in rule.deleted and (name, names[target]) not in rule.lhs.edges:
                return True
    return False


def merges(model, rule, matches):
    """For each inherited edge that lands on another edge, whether their properties differ."""
    if model.props.get("_parallel"):
        return []
    ids = count(model.next_id)
    bindings = [match | {name: next(ids) for name in rule.created} for match in matches]
    lost = {(match[s], match[t]) for match in matches for s, t in rule.lost_edges}
    edges = {edge: props for edge, props in model.edges.items() if edge not in lost}
    found = []
    for link in find_links(model, rule, bindings):
        edge = link.source, link.target
        if link.origin and edge in edges:
            found.append(plain(edges[edge]) != plain(link.props))
        elif link.origin:
            edges[edge] = link.props
    return found


def on_cycles(model):
    """The pairs of vertices that lead to each other. A vertex on a cycle pairs with itself."""
    reach = {vertex: set(targets) for vertex, targets in model.outs.items()}
    for middle in model.vertices:
        for found in reach.values():
            if middle in found:
                found |= reach[middle]
    return {(s, t) for s in reach for t in reach[s] if s in reach[t]}


def gives_several_results(model, match):
    """Whether the edges out of a matched vertex differ in a source key."""
    for vertex in match.values():
        edges = [props for (source, _), props in model.edges.items() if source == vertex]
        uses = [use for props in edges for use in (props, *props.get("_also", ()))]
        for key in model.props.get("_source_keys", []):
            if len({repr(use[key]) for use in uses if key in use}) > 1:
                return True
    return False
