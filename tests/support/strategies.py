"""Random graphs, patterns and right-hand sides.

They come from a seeded `Random`, not from one Hypothesis draw for each choice: those lean towards
empty graphs and patterns that match nothing, and each example here costs several queries.
"""

from itertools import permutations, product
from random import Random

from hypothesis import strategies as st

from tests.support.model import Model
from tests.support.rule import Rule
from tests.support.shape import Shape

randoms = st.integers(0, 2**32).map(Random)

TYPES = ["A", "A", "B"]
LITERALS = [0, 1, 1.0, "1", True, False, None, 2.5, "it's", 2**53, 2**53 + 1, 2**70]
# Names that SQL reserves, that differ only in case, or that a query might use for itself.
LHS_NAMES = ["a", "A", "b", "select", "src", "id"]
RHS_NAMES = ["x", "X", "from"]


def random_values(random, keys, chance, values=LITERALS):
    props = {"_type": random.choice(TYPES)} if random.random() < chance else {}
    return props | {key: random.choice(values) for key in keys if random.random() < chance}


def vertex_props(random):
    return random_values(random, ["k", "K"], 0.7, [*LITERALS, [1], {"k": 1}])


def edge_props(random):
    props = random_values(random, ["w", "output"], 0.6)
    if random.random() < 0.15:
        props["_also"] = [random_values(random, ["w", "output"], 0.6) for _ in range(2)]
    return props


def random_model(random, size=10, *, loops=False, gaps=()):
    """A graph that may have cycles and two-way edges, with ports in no particular order."""
    model = Model(loops=loops)
    if random.random() < 0.5:
        model.props["_parallel"] = True
    if random.random() < 0.5:
        model.props["_source_keys"] = ["output"]
    count = random.randint(size // 2, size)
    for _ in range(count):
        model.next_id += random.choice(gaps) if gaps else 0
        model.add_vertex(vertex_props(random))
    pairs = _pairs(model.vertices, loops)
    pairs += [(vertex, vertex) for vertex in model.vertices] * loops  # which makes them likelier
    for edge in random.sample(pairs, min(len(pairs), random.randint(count // 2, count * 5 // 2))):
        if edge not in model.edges:
            model.add_edge(*edge, edge_props(random))
    return model


def random_pattern(random, model, *, induced=True, attributes=True):
    """A pattern, mostly copied from part of the model so that it matches, and not always whole."""
    vertices = _some_vertices(random, model, random.choice([1, 2, 2, 2, 3, 3, 3, 4]))
    if not vertices:
        return Shape({"a": {}})
    names = dict(zip(vertices, random.sample(LHS_NAMES, len(vertices)), strict=True))
    chance = random.choice([0, 0.15, 0.4]) if attributes else 0
    shape = Shape({names[v]: _some_values(random, model.vertices[v], chance) for v in vertices})
    for s, t in _shuffled(random, _pairs(vertices, model.loops)):
        if (s, t) in model.edges and (induced or random.random() < 0.7):
            props = random.choice([model.edges[s, t], *model.edges[s, t].get("_also", [])])
            shape.edges[names[s], names[t]] = _some_values(random, props, chance)
        elif random.random() < 0.02:
            shape.edges[names[s], names[t]] = {}
    return shape


def random_rule(random, lhs, *, values=True, loops=False):
    """A valid rule for a left-hand side."""
    chance = random.choice([0, 0.3]) if values else 0
    keep = random.choice([0.3, 0.6, 0.6, 1])
    names = [name for name in lhs.nodes if random.random() < keep]
    names += random.sample(RHS_NAMES, random.choice([0, 0, 1, 1, 2]))
    rhs = Shape({name: random_values(random, ["k"], chance) for name in _shuffled(random, names)})
    rule = Rule(lhs, rhs)
    for name in names if rule.deleted else []:
        source = random.choice(rule.deleted)
        for rewires in rhs.rewire_in, rhs.rewire_out:
            if random.random() < 0.55:
                rewires[name] = [source if random.random() < 0.6 else random.choice(rule.deleted)]
    implied = rule.implied()
    for edge in _shuffled(random, permutations(names, 2)):
        if edge in implied or random.random() < (0.7 if edge in lhs.edges else 0.3):
            rhs.edges[edge] = random_values(random, ["w", "output"], chance)
    for edge in zip(names, names, strict=True) if loops else ():
        if random.random() < (0.6 if edge in lhs.edges else 0.1):
            rhs.edges[edge] = random_values(random, ["w", "output"], chance)
    return rule


def random_filter(random):
    """A `where` that depends on which node has which vertex."""
    offset = random.randrange(3)
    return lambda graph, **match: (offset + match[min(match)] + 2 * match[max(match)] // 3) % 3


def _pairs(items, loops):
    return list(product(items, repeat=2) if loops else permutations(items, 2))


def _some_vertices(random, model, count):
    chosen = []
    while len(chosen) < min(count, len(model.vertices)):
        others = [vertex for vertex in model.vertices if vertex not in chosen]
        near = [v for v in others if any(v in model.ins[c] + model.outs[c] for c in chosen)]
        chosen.append(random.choice(near if near and random.random() < 0.85 else others))
    return _shuffled(random, chosen)


def _some_values(random, props, chance):
    return {
        key: value if key == "_type" or random.random() < 0.8 else random.choice(LITERALS)
        for key, value in props.items()
        if not isinstance(value, list | dict) and random.random() < chance
    }


def _shuffled(random, items):
    items = list(items)
    random.shuffle(items)
    return items
