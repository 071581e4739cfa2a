"""Rewrite x + (-y) to x - y in an open hypergraph, and check by evaluation. Needs no extras."""

import operator

from loom.dialects.hypergraph import HypergraphRule, OpenHypergraph

neg = OpenHypergraph.singleton("neg", ["int"], ["int"])
add = OpenHypergraph.singleton("add", ["int", "int"], ["int"])
sub = OpenHypergraph.singleton("sub", ["int", "int"], ["int"])
lhs = (OpenHypergraph.identity(["int"]) @ neg) >> add
rule = HypergraphRule("add-neg", lhs, sub)

program = lhs >> neg
before = program.evaluate([5, 3], vars(operator))
rule.rewrite(program, rule.find(program)[0])
assert program.is_isomorphic(sub >> neg)
assert program.evaluate([5, 3], vars(operator)) == before
print("-(5 - 3) =", *before)
