"""Which matches the oracle applies when they share vertices."""

from itertools import combinations

from tests.support.brute_force import on_walks
from tests.support.clauses import dig, resolved, steps
from tests.support.model import plain


def any_overlap(matches):
    return any(set(a.values()) & set(b.values()) for a, b in combinations(matches, 2))


def without_conflicts(model, rule, matches, *, finalize=False):
    """The greedy choice of `overlap="skip"`, in match order."""
    chosen, all_used, all_changed = [], set(), set()
    for match in sorted(matches, key=lambda m: not finalize and _settled(model, rule, m)):
        used, changed = _used(model, rule, match), _changed(rule, match)
        if not (used & all_changed or changed & all_used):
            chosen.append(match)
            all_used |= used
            all_changed |= changed
    return [match for match in matches if match in chosen]


def _settled(model, rule, match):
    def has(props, values):
        written = resolved(model, match, values).items()
        return all(plain(dig(props, steps(key))) == plain(value) for key, value in written)

    if rule.created or rule.deleted or rule.lost_edges:
        return False
    edges = {(match[s], match[t]): values for (s, t), values in rule.rhs.edges.items()}
    return all(
        edge in model.edges and has(model.edges[edge], values) for edge, values in edges.items()
    ) and all(has(model.vertices[match[name]], values) for name, values in rule.rhs.nodes.items())


def _used(model, rule, match):
    edges = {(match[s], match[t]) for s, t in rule.lhs.edges}
    for (s, t), clauses in rule.lhs.paths.items():
        edges |= on_walks(model, match[s], match[t], clauses)
    return {*match.values(), *edges, *(vertex for edge in edges for vertex in edge)}


def _changed(rule, match):
    def touched(lhs, rhs):
        return [element for element in lhs if element not in rhs or rhs[element]]

    vertices = {match[name] for name in touched(rule.lhs.nodes, rule.rhs.nodes)}
    return vertices | {(match[s], match[t]) for s, t in touched(rule.lhs.edges, rule.rhs.edges)}
