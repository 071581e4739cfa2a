"""The matcher of the oracle: try every assignment of vertices to nodes."""

from itertools import permutations

from tests.support.model import holds


def find_matches(model, shape, *, induced=True, where=None, deduplicate=True, max_n=0):
    matches, seen = [], set()
    if not shape.nodes:
        return matches
    for vertices in permutations(sorted(model.vertices), len(shape.nodes)):
        match = dict(zip(shape.nodes, vertices, strict=True))
        if not _fits(model, shape, match, induced) or (where and not where(None, **match)):
            continue
        if not (deduplicate and frozenset(vertices) in seen):
            seen.add(frozenset(vertices))
            matches.append(match)
    return matches[: max_n or None]


def _fits(model, shape, match, induced):
    for s, t in permutations(shape.nodes, 2):
        props = model.edges.get((match[s], match[t]))
        if (s, t) not in shape.edges:
            if induced and props is not None:
                return False
        elif props is None or not any(
            holds(parallel, shape.edges[s, t]) for parallel in [props, *props.get("_also", [])]
        ):
            return False
    return all(holds(model.vertices[match[name]], shape.nodes[name]) for name in shape.nodes)
