"""Which matches the oracle applies when they share vertices."""

from itertools import combinations

from tests.support.model import holds


def any_overlap(matches):
    return any(set(a.values()) & set(b.values()) for a, b in combinations(matches, 2))


def without_conflicts(model, rule, matches, *, finalize=False):
    """The greedy choice of `overlap="skip"`, in match order."""
    chosen = []
    for match in sorted(matches, key=lambda m: not finalize and _settled(model, rule, m)):
        if not any(_harms(rule, match, other) or _harms(rule, other, match) for other in chosen):
            chosen.append(match)
    return [match for match in matches if match in chosen]


def _settled(model, rule, match):
    if rule.created or rule.deleted or rule.lost_edges:
        return False
    edges = {(match[s], match[t]): values for (s, t), values in rule.rhs.edges.items()}
    return all(
        edge in model.edges and holds(model.edges[edge], values) for edge, values in edges.items()
    ) and all(holds(model.vertices[match[name]], values) for name, values in rule.rhs.nodes.items())


def _harms(rule, match, other):
    def touched(lhs, rhs):
        return [element for element in lhs if element not in rhs or rhs[element]]

    vertices = {match[name] for name in touched(rule.lhs.nodes, rule.rhs.nodes)}
    edges = {(match[s], match[t]) for s, t in touched(rule.lhs.edges, rule.rhs.edges)}
    return bool(
        vertices & set(other.values()) or edges & {(other[s], other[t]) for s, t in rule.lhs.edges}
    )
