from itertools import combinations, product

import pytest
from hypothesis import given, settings

from loom.engine import IsoMatchPolicy, Processor
from tests.support.graphs import build, chain, found
from tests.support.strategies import randoms


@settings(max_examples=25)
@given(random=randoms)
def test_only_shared_nodes_may_coincide(host, random):
    names = "abcd"
    edges = {tuple(random.sample(range(5), 2)) for _ in range(random.randrange(3, 9))}
    links = {tuple(random.sample(range(4), 2)) for _ in range(3)}
    shared = random.sample(range(4), random.randrange(2, 5))
    select = "; ".join([*names, *(f"{names[s]} => {names[t]}" for s, t in sorted(links))])
    expected = [
        row
        for row in product(range(5), repeat=4)
        if all((row[s], row[t]) in edges for s, t in links)
        and all(row[i] != row[j] or {i, j} <= {*shared} for i, j in combinations(range(4), 2))
    ]
    processor = Processor(IsoMatchPolicy(induced=False, shared=[names[i] for i in shared]))
    assert found(processor, build(host, 5, sorted(edges)), select, deduplicate=False) == expected


def test_shared_nodes_are_neither_induced_nor_rewritten(host):
    with pytest.raises(ValueError, match="induced=False"):
        IsoMatchPolicy(shared=["a", "b"])
    processor = Processor(IsoMatchPolicy(induced=False, shared=["a", "b"]))
    with pytest.raises(ValueError, match="shared"):
        processor.run(chain(host, 2), select="a; b", rewrite="a")
