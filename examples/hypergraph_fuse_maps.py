"""Fuse Map(add) and Map(negate), with a right-hand side computed from the match. No extras."""

import numpy as np

from loom.dialects.hypergraph import ANY, HypergraphRule, Map, OpenHypergraph
from loom.engine import Runner

singleton = OpenHypergraph.singleton
ARRAY = ("F32", 2, 3)


def fused(match):
    f, g = (match.host.edges[edge].label.kernel for edge in match.edges.values())
    return singleton(Map(f >> g), [ANY, ANY], [ANY])


# This is one shape of fusion; MapFusion() is the rule for all.
lhs = singleton(Map(ANY), [ANY, ANY], [ANY]) >> singleton(Map(ANY), [ANY], [ANY])
runner = Runner()
runner.add_rule(HypergraphRule("fuse", lhs, fused))

add, negate = singleton("add", ["f32", "f32"], ["f32"]), singleton("negate", ["f32"], ["f32"])
program = singleton(Map(add), [ARRAY, ARRAY], [ARRAY]) >> singleton(Map(negate), [ARRAY], [ARRAY])
runner.execute(program)
assert program.is_isomorphic(singleton(Map(add >> negate), [ARRAY, ARRAY], [ARRAY]))

x, y = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
(result,) = program.evaluate([x, y], {"add": np.add, "negate": np.negative})
np.testing.assert_array_equal(result, -(x + y))
print(*(edge.label for edge in program.edges.values()), result, sep="\n")
