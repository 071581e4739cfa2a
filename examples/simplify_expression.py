"""Rewrite x + (-y) to x - y in a small expression graph. Needs no extras."""

from loom import Graph
from loom.engine import Processor

graph = Graph()
x, y, negate, add, result = graph.add_vx(5)
for vertex, kind in {x: "x", y: "y", negate: "neg", add: "add", result: "result"}.items():
    graph.pmap[vertex] = {"_type": kind}
for source, target in [(y, negate), (x, add), (negate, add), (add, result)]:
    graph.add_edge(source, target)


def formula(vertex):
    operands = ", ".join(map(formula, graph.in_vx(vertex)))
    return graph.pmap[vertex]["_type"] + (f"({operands})" if operands else "")


print("before:", formula(result))
Processor(snapshot=False).run(
    graph,
    select="y => n {neg} => a {add}",
    where=lambda graph, n, a: graph.out_vx(n) == [a] and graph.in_vx(a)[1] == n,
    rewrite="y => a {sub}",
)
print("after: ", formula(result))
assert formula(result) == "result(sub(x, y))"
