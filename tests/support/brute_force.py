"""The matcher of the oracle: try every assignment of vertices to nodes."""

from itertools import permutations, product

from tests.support.clauses import passes, read
from tests.support.model import holds


def find_matches(model, shape, *, induced=True, unless=(), where=None, deduplicate=True, max_n=0):
    matches, seen = [], set()
    if not shape.nodes:
        return matches
    for match in _completions(model, shape, {}, induced):
        if any(any(_completions(model, other, match, False)) for other in unless):
            continue
        if where and not where(None, **match):
            continue
        vertices = frozenset(match.values())
        if not (deduplicate and vertices in seen):
            seen.add(vertices)
            matches.append(match)
    return matches[: max_n or None]


def on_walks(model, source, target, clauses):
    """The edges of all walks from one vertex to another that satisfy a path's clauses."""
    via = [clause for clause in clauses if clause.subject == "@via"]
    others = [clause for clause in clauses if clause.subject != "@via"]
    usable = [edge for edge in model.edges if _edge_fits(model, {}, edge, {}, others)]
    passable = {
        vertex
        for vertex, props in model.vertices.items()
        if all(passes(model, {}, clause, read(props, ["_type"])) for clause in via)
    }
    after, before = {source}, {target}
    for _ in model.vertices:
        after |= {t for s, t in usable if s in after} & passable
        before |= {s for s, t in usable if t in before} & passable
    return {(s, t) for s, t in usable if s in after and t in before}


def _completions(model, shape, bound, induced):
    names = [name for name in shape.nodes if name not in bound]
    for vertices in permutations(sorted(set(model.vertices) - set(bound.values())), len(names)):
        match = bound | dict(zip(names, vertices, strict=True))
        if _fits(model, shape, match, induced):
            yield match


def _fits(model, shape, match, induced):
    for pair in product(shape.nodes, repeat=2):
        edge = match[pair[0]], match[pair[1]]
        if pair in shape.edges:
            if not _edge_fits(model, match, edge, shape.edges[pair], shape.clauses.get(pair, ())):
                return False
        elif induced and edge in model.edges and pair not in shape.paths:
            return False
    return all(_vertex_fits(model, shape, match, name) for name in shape.nodes) and all(
        on_walks(model, match[s], match[t], clauses) for (s, t), clauses in shape.paths.items()
    )


def _vertex_fits(model, shape, match, name):
    vertex = match[name]
    props = model.vertices[vertex]
    degrees = {
        "@in": len(model.ins[vertex]),
        "@out": len(model.outs[vertex]),
        "@operands": sum(len(_uses(model, (source, vertex))) for source in model.ins[vertex]),
        "@uses": sum(len(_uses(model, (vertex, target))) for target in model.outs[vertex]),
    }
    return holds(props, shape.nodes[name]) and all(
        passes(model, match, clause, degrees.get(clause.subject, read(props, clause.subject)))
        for clause in shape.clauses.get(name, ())
    )


def _edge_fits(model, match, edge, values, clauses):
    return edge in model.edges and any(
        holds(props, values)
        and all(passes(model, match, clause, read(props, clause.subject)) for clause in clauses)
        for props in _uses(model, edge)
    )


def _uses(model, edge):
    return [model.edges[edge], *model.edges[edge].get("_also", [])]
