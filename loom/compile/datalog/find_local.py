"""Whether a vertex's rows in a relation depend on that vertex's own properties alone."""

from __future__ import annotations

from loom.aql import Pattern
from loom.language.clauses import Atom, Clause, Datalog


def is_local(program: Datalog, relation: str) -> bool:
    """The vertex is the first column. Its rows then stay true for as long as it is not written."""
    needed = program.needed_by(relation)
    derived = map(needed.relations.__getitem__, needed.clauses)
    is_keyed = not any(own.aggregates[0] or own.is_of_graph for own in derived)
    return is_keyed and all(_is_local(clause, needed) for clause in needed.all_clauses())


def _is_local(clause: Clause, program: Datalog) -> bool:
    vertex = clause.head.variables[0]
    reads = (read for expression in clause.expressions for read in expression.reads)
    if any(read.key and read.name != vertex for read in reads):
        return False
    return all(_stays_at(vertex, atom, program) for atom in clause.atoms)


def _stays_at(vertex: str, atom: Atom, program: Datalog) -> bool:
    if isinstance(atom.relation, str):
        return atom.relation not in program.clauses or atom.variables[0] == vertex
    if not isinstance(atom.relation, Pattern) or atom.relation.edges:
        return False
    tests = (test for node in atom.relation.nodes for test in node.clauses())
    counts_edges = any(isinstance(test.subject, str) for test in tests)
    return atom.variables == (vertex,) and not counts_edges
