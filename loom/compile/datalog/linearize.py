"""`r(x, z) :- r(x, y), r(y, z)` finds a pair once for each y. One step at a time is enough."""

from __future__ import annotations

from dataclasses import replace

from loom.compile.datalog.stratify import strata
from loom.language.clauses import Atom, Clause, Datalog


def linearize(program: Datalog) -> Datalog:
    program = program.copy()
    for key, *others in strata(program):
        clauses = program.clauses[key]
        recursive = [clause for clause in clauses if clause.calls([key])]
        if others or len(recursive) != 1 or any(program.relations[key].aggregates):
            continue
        if halves := _halves(closing := recursive[0]):
            step = f"{key}#step"
            program.relations[step] = program.relations[key]
            program.clauses[step] = [
                replace(clause, head=replace(clause.head, relation=step))
                for clause in clauses
                if clause is not closing
            ]
            program.clauses[key] = [
                replace(closing, body=(replace(closing.head, relation=step),)),
                replace(closing, body=(halves[0], replace(halves[1], relation=step))),
            ]
    return program


def _halves(clause: Clause) -> tuple[Atom, Atom] | None:
    """The two atoms of a clause that says only that its relation is transitive."""
    atoms = clause.calls([clause.relation])
    if len(clause.body) == len(atoms) == len(clause.head.variables) == 2:
        for first, second in (atoms, atoms[::-1]):
            (x, y), (same, z) = first.variables, second.variables
            if y == same and len({x, y, z}) == 3 and clause.head.variables == (x, z):
                return first, second
    return None
