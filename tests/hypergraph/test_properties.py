from itertools import permutations
from random import Random

import numpy as np
import pytest

from loom.dialects.hypergraph import Map, MapFusion, OpenHypergraph
from tests.hypergraph.programs import (
    ADD_NEG,
    DOUBLE,
    NEG_NEG,
    OPERATIONS,
    PAIR,
    program,
    random_program,
    rule,
)

SIDES = [ADD_NEG, NEG_NEG, DOUBLE, PAIR]


@pytest.mark.parametrize("seed", range(20))
def test_the_laws_of_a_symmetric_monoidal_category(seed):
    rng, two = Random(seed), ["int", "int"]
    f, g, h, k = (random_program(rng, 5) for _ in range(4))
    identity, twist = OpenHypergraph.identity(two), OpenHypergraph.twist(two, two)
    assert ((f >> g) >> h).is_isomorphic(f >> (g >> h))
    assert ((f @ g) @ h).is_isomorphic(f @ (g @ h))
    assert (identity >> f >> identity).is_isomorphic(f @ OpenHypergraph())
    assert ((f @ g) >> (h @ k)).is_isomorphic((f >> h) @ (g >> k))
    assert ((f @ g) >> twist).is_isomorphic(twist >> (g @ f))
    assert (twist >> twist).is_isomorphic(identity @ identity)
    assert not twist.is_isomorphic(identity @ identity)


def brute_force(lhs, host):
    for images in permutations(host.edges, len(lhs.edges)):
        pairs = list(zip(lhs.edges.values(), map(host.edges.get, images), strict=True))
        if any(a.label != b.label for a, b in pairs):
            continue
        links = {link for a, b in pairs for link in zip(a[1] + a[2], b[1] + b[2], strict=True)}
        nodes = dict(links)
        inner = {nodes[n] for n in nodes if n not in lhs.sources + lhs.targets}
        outer = {nodes[n] for n in lhs.sources + lhs.targets} | {*host.sources, *host.targets}
        outer |= {n for e, p in host.edges.items() if e not in images for n in p[1] + p[2]}
        reached = {nodes[n] for n in lhs.targets}
        for _ in host.edges:
            reached |= {n for p in host.edges.values() if reached & set(p[1]) for n in p[2]}
        convex = reached.isdisjoint(nodes[n] for n in lhs.sources)
        if len(links) == len(nodes) and not inner & outer and convex:
            yield images


@pytest.mark.parametrize("sides", SIDES)
def test_matches_are_those_of_brute_force_and_keep_values(sides):
    tried, total = rule(*sides), 0
    for seed in range(8):
        host = random_program(Random(seed), 40)
        before = host.evaluate([3, 11], OPERATIONS)
        for _ in range(2):
            found = [tuple(match.edges.values()) for match in tried.find(host)]
            assert found == sorted(brute_force(program(sides[0]), host))
            assert tried.apply(host) == bool(found)
            assert host.evaluate([3, 11], OPERATIONS) == before
            total += len(found)
    assert total


@pytest.mark.parametrize("seed", range(8))
def test_fusing_random_maps_keeps_values(seed):
    rng, host = Random(seed), OpenHypergraph()
    nodes = host.sources = [host.new_node(("I64", 4)) for _ in range(2)]
    for _ in range(30):
        ins = rng.choices(nodes[-4:], k=rng.randint(1, 3))
        outs = [host.new_node(("I64", 4)) for _ in range(rng.randint(1, 2))]
        host.new_edge(Map(random_program(rng, 2, len(ins), len(outs))), ins, outs)
        nodes += outs
    host.targets = nodes[-3:]
    inputs = np.arange(8).reshape(2, 4)
    before = host.evaluate(inputs, OPERATIONS)
    while MapFusion().apply(host):
        np.testing.assert_array_equal(host.evaluate(inputs, OPERATIONS), before)
    assert len(host.edges) < 30


def test_fusion_composes_kernels():
    add, neg = program("x y | z = add x y | z"), program("x | z = neg x | z")
    one = OpenHypergraph.singleton
    host = one(Map(add), ["A", "A"], ["A"]) >> one(Map(neg), ["A"], ["A"])
    assert MapFusion().apply(host)
    assert host.is_isomorphic(one(Map(add >> neg), ["A", "A"], ["A"]))
