"""The order in which relations are computed. Those that depend on one another go together."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from loom.language.clauses import MAY_RECURSE, Atom, Clause, Datalog


def strata(program: Datalog) -> list[list[str]]:
    """The derived relations in groups, each after those that it reads."""
    keys = list(program.clauses)
    bits = {key: 1 << number for number, key in enumerate(keys)}
    reads = [bits[key] | sum({bits[c] for c in _callees(program, key)}) for key in keys]
    for middle, bit in enumerate(bits.values()):
        reads = [own | reads[middle] if own & bit else own for own in reads]
    groups: dict[int, list[str]] = {}
    for key, own in zip(keys, reads, strict=True):
        groups.setdefault(own, []).append(key)
    return [groups[own] for own in sorted(groups, key=int.bit_count)]


def is_recursive(program: Datalog, stratum: list[str]) -> bool:
    return any(clause.calls(stratum) for key in stratum for clause in program.clauses[key])


def inner_calls(program: Datalog) -> Iterator[tuple[Clause, Atom]]:
    """The atoms that read a relation of their own clause's stratum."""
    for stratum in map(set, strata(program)):
        for clause in (c for key in sorted(stratum) for c in program.clauses[key]):
            yield from ((clause, atom) for atom in clause.calls(stratum))


def check_stratified(program: Datalog) -> None:
    for clause, atom in inner_calls(program):
        whole = sorted(set(program.relations[clause.relation].aggregates) - {"", *MAY_RECURSE})
        if atom.is_negated or whole:
            cycle = [clause.relation, *_way(program, str(atom.relation), clause.relation)]
            names = [program.relations[key].name for key in cycle]
            names[1] = "not " * atom.is_negated + names[1]
            cause = "its own negation" if atom.is_negated else f"its own {whole[0]}"
            raise atom.place.error(
                f"the program is not stratified: {names[0]} depends on {cause}, "
                f"by the cycle {' -> '.join(names)}"
            )


def _callees(program: Datalog, key: str) -> Iterator[str]:
    atoms = (atom for clause in program.clauses[key] for atom in clause.atoms)
    return (
        a.relation for a in atoms if isinstance(a.relation, str) and a.relation in program.clauses
    )


def _way(program: Datalog, start: str, end: str) -> list[str]:
    ways, waiting = {start: [start]}, deque([start])
    while end not in ways:
        for callee in _callees(program, key := waiting.popleft()):
            if callee not in ways:
                ways[callee] = [*ways[key], callee]
                waiting.append(callee)
    return ways[end]
