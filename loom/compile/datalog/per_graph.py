"""One program for many graphs: a relation that depends on the graph gets a first column for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loom.compile.datalog.stratify import strata
from loom.language.clauses import Atom, Clause, Datalog

GRAPH = "#graph"
"""The variable, and the given relation that has each graph's number."""


def per_graph(program: Datalog, goals: Sequence[str]) -> Datalog:
    varying = set(goals)

    def varies(atom: Atom) -> bool:
        return not isinstance(atom.relation, str) or atom.relation in varying

    def reads_graph(clause: Clause) -> bool:
        reads = (read for expression in clause.expressions for read in expression.reads)
        return any(map(varies, clause.atoms)) or any(read.key for read in reads)

    def widened(atom: Atom) -> Atom:
        return replace(atom, variables=(GRAPH, *atom.variables)) if varies(atom) else atom

    for stratum in strata(program):
        if any(reads_graph(clause) for key in stratum for clause in program.clauses[key]):
            varying.update(stratum)
    result = program.copy()
    result.declare(GRAPH, ["_graph"], program.relations[goals[0]].place, "the graphs")
    for key in varying:
        own = program.relations[key]
        result.relations[key] = replace(
            own, columns=("_graph", *own.columns), aggregates=("", *own.aggregates)
        )
        result.clauses[key] = []
        for clause in program.clauses[key]:
            body = [widened(item) if isinstance(item, Atom) else item for item in clause.body]
            if not any(varies(atom) and not atom.is_negated for atom in clause.atoms):
                body.append(Atom(GRAPH, (GRAPH,), clause.place))
            result.add(Clause(widened(clause.head), tuple(body), clause.place))
    return result
