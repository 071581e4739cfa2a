"""The checks that make a match induced, but for those that the statistics make idle."""

from __future__ import annotations

from loom.compile.infer_types import Facts
from loom.compile.plan import NoEdge, NoInput
from loom.thresholds import FEW_TYPES, HUB_INPUTS, PAIRWISE_ANTI_JOINS


def rule_out_edges(facts: Facts) -> tuple[list[NoInput], list[NoEdge]]:
    """Plan the checks that a match has no edges beyond the pattern's.

    An edge's row names up to two inputs of a vertex, so `NoInput` can check those without a join.
    Other vertices need the join of `NoEdge`.
    """
    strays = _Strays(facts)
    by_target = {
        target: sources
        for target, edges in enumerate(facts.inputs)
        if (sources := strays.sources(target, _types_beyond(facts, target, len(edges))))
    }
    no_inputs: list[NoInput] = []
    no_edges: list[NoEdge] = []
    for target, sources in by_target.items():
        fan_in, most = len(facts.inputs[target]), facts.max_inputs(target)
        if fan_in == 1:
            no_inputs.append(NoInput(sources, target))
            fan_in = 2
        types = _types_beyond(facts, target, fan_in)
        if not (sources := strays.sources(target, types)):
            continue
        if target in sources and len(no_edges) < PAIRWISE_ANTI_JOINS:
            # Self-loops are rare, so a check of their own has hardly any edges to hash.
            looping = tuple(sorted(filter(facts.statistics.may_loop, types)))
            no_edges.append(NoEdge((target,), target, fan_in, looping))
            if not (sources := tuple(source for source in sources if source != target)):
                continue
        few = tuple(sorted(types)) if len(types) <= FEW_TYPES else facts.type_filter(target)
        if most > HUB_INPUTS and len(no_edges) + len(sources) <= PAIRWISE_ANTI_JOINS:
            no_edges += [NoEdge((source,), target, fan_in, few) for source in sources]
        else:
            no_edges.append(NoEdge(sources, target, fan_in, few))
    return no_inputs, no_edges


class _Strays:
    """Finds the edges that the pattern lacks but a match could have.

    Such an edge is possible only if both its ends can have more edges than the pattern gives them.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts, most = facts, facts.statistics.max_outputs
        self._with_spare_outputs = [
            {code for code in domain if most.get(code, 0) > fan_out}
            for domain, fan_out in zip(facts.domains, facts.fan_out, strict=True)
        ]

    def sources(self, target: int, types: set[int]) -> tuple[int, ...]:
        facts = self._facts
        feeding = {s for s, t in facts.statistics.edges if t in types} if types else set()
        return tuple(
            source
            for source in (facts.nodes if feeding else ())
            if (source != target or any(map(facts.statistics.may_loop, types)))
            and (source, target) not in facts.linked
            and source not in facts.below[target]
            and not feeding.isdisjoint(self._with_spare_outputs[source])
        )


def _types_beyond(facts: Facts, node: int, inputs: int) -> set[int]:
    """Those of the node's types that can have more than so many inputs."""
    most = facts.statistics.max_inputs
    return {code for code in facts.domains[node] if most.get(code, 0) > inputs}
