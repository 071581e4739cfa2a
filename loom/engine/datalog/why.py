"""`Derivation`: the clauses and facts that give one row of a relation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from loom.compile.datalog.add_witnesses import Witness, add_witnesses
from loom.compile.datalog.push_demand import WANTED, push_demand
from loom.engine.datalog.solve import Solver, Task
from loom.errors import ArgumentError
from loom.graph.arrow_values import to_python
from loom.language.clauses import (
    EXTREMES,
    Assignment,
    Atom,
    Clause,
    Datalog,
    Generator,
    Item,
    Relation,
    constant,
)
from loom.language.inner_bodies import GUARD, INNER
from loom.language.read_clauses import GOAL
from loom.language.read_fragment import PATH
from loom.values import canonical

_DEEPEST_INDENT = 40


@dataclass(eq=False, repr=False)
class Derivation:
    """One step. A row that several steps need is one object."""

    text: str
    """Such as `reach(0, 5)`; or a part of a clause's body, with the values of its names."""
    relation: str | None = None
    """None for a pattern, a negation or a condition."""
    row: tuple[Any, ...] = ()
    rule: str | None = None
    """The clause that gives the row; None if it needs none."""
    line: int | None = None
    premises: list[Derivation] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Derivation({self.text!r})"

    def __str__(self) -> str:
        lines, shown, waiting = [], set(), [(self, 0)]
        while waiting:
            step, depth = waiting.pop()
            note = "  (a fact)" * (step.relation is not None)
            if step in shown:
                note = "  (see above)"
            elif step.rule is not None or step.premises:
                note = f"  by line {step.line}: {step.rule}" if step.rule else ""
                shown.add(step)
                waiting += ((premise, depth + 1) for premise in reversed(step.premises))
            lines.append("  " * min(depth, _DEEPEST_INDENT) + step.text + note)
        return "\n".join(lines)


def why(solver: Solver, program: Datalog, name: str, row: Sequence[Any]) -> Derivation:
    relation = program.relations[name]
    values = tuple(row) or (True,)
    variables = tuple(f"#{column}" for column in range(len(values)))
    body: list[Item] = [Atom(name, variables, relation.place)]
    for variable, value in zip(variables, values, strict=True):
        if value is not None:  # a join never matches NULL, so leave None unconstrained
            body.append(Assignment(variable, constant(value, relation.place)))
    program = program.copy()
    program.declare(GOAL, variables, relation.place, name)
    program.add(Clause(Atom(GOAL, variables, relation.place), tuple(body), relation.place))
    program = program.needed_by(GOAL)
    with_none = solver.given_with_none(program)
    programs = push_demand(program, [GOAL], with_none, keeps_shape=True)
    extended = [add_witnesses(own, GOAL, with_none) for own in programs]
    tasks = [Task(own, [witness.relation for witness in listed]) for own, listed in extended]
    task, tables, _ = solver.rows(tasks)
    program, witnesses = extended[task is not tasks[0]]
    columns = [[to_python(c.combine_chunks()) for c in table.columns] for table in tables]
    tracer = _Tracer(program, witnesses, columns)
    if not tracer.ways(GOAL, values):
        raise ArgumentError(f"{_spelt(name, row)} does not hold, so it has no derivation")
    return tracer.trace(GOAL, values).premises[0]


class _Tracer:
    def __init__(
        self, program: Datalog, witnesses: Sequence[Witness], columns: Sequence[list[list[Any]]]
    ) -> None:
        self._program = program
        self._ways: defaultdict[Any, list[tuple[Witness, tuple[Any, ...]]]] = defaultdict(list)
        for witness, own in zip(witnesses, columns, strict=True):
            key, count = witness.clause.relation, len(witness.clause.head.variables)
            for row in zip(*own, strict=True):
                self._ways[self._identity(key, row)].append((witness, row[count:]))

    def ways(self, key: str, row: Sequence[Any]) -> list[tuple[Witness, tuple[Any, ...]]]:
        """The row's shallowest derivation. A count, a sum or a list needs all its derivations."""
        ways = self._ways.get(self._identity(key, row), [])
        if set(self._program.relations[key].aggregates) - {"", *EXTREMES}:
            return [way for way in ways if way[0].clause.atoms] or ways
        return sorted(ways, key=lambda way: way[1][-1])[:1]

    def trace(self, key: str, row: tuple[Any, ...]) -> Derivation:
        steps: dict[Any, Derivation] = {}
        waiting: list[tuple[Derivation, str, tuple[Any, ...]]] = []

        def step_for(key: str, row: tuple[Any, ...]) -> Derivation:
            if (identity := self._identity(key, row)) not in steps:
                relation = self._program.relations[key]
                own = () if relation.columns == ("#",) else row
                if key.startswith(INNER):
                    steps[identity] = Derivation(_spelt_inner(relation, row))
                else:
                    steps[identity] = Derivation(_spelt(relation.name, own), relation.name, own)
                waiting.append((steps[identity], key, row))
            return steps[identity]

        root = step_for(key, row)
        for step, own_key, own_row in waiting:
            for witness, values in self.ways(own_key, own_row):
                clause, bound = witness.clause, dict(zip(witness.variables, values, strict=True))
                if own_key != GOAL and not own_key.startswith(INNER):
                    if clause.place.find(":-") is None:
                        continue
                    step.rule, step.line = f"{clause.place.one_line}.", clause.place.error("").line
                for item in _shown(clause, bound):
                    if isinstance(item, Derivation):
                        step.premises.append(item)
                    else:
                        own = tuple(bound[name] for name in item.variables)
                        step.premises.append(step_for(str(item.relation), own))
        return root

    def _identity(self, key: str, row: Sequence[Any]) -> tuple[Any, ...]:
        values = (row[column] for column in self._program.relations[key].keys)
        return key, *(v if isinstance(v, int | float | str) else (canonical(v),) for v in values)


def _shown(clause: Clause, bound: dict[str, Any]) -> Iterator[Atom | Derivation]:
    """The body as it was written: atoms that have derivations, and steps for the other parts."""
    parts: dict[int, Atom | tuple[str, dict[str, Any]]] = {}
    for item in clause.body:
        if isinstance(item, Assignment):
            if "#" not in item.variable:
                own = item.expression
                parts[own.place.start] = (
                    f"{item.variable} {'in' if isinstance(item, Generator) else '='} {own.text}",
                    dict.fromkeys(sorted(own.names)),
                )
        elif not isinstance(item, Atom):
            if item.text:
                parts[item.place.start] = item.text, dict.fromkeys(sorted(item.names))
        elif item.is_negated and str(item.relation).startswith(INNER):
            text = item.place.one_line + ("" if item.place.word(0) == "not" else " is over nothing")
            parts[item.place.start + 1] = text, dict.fromkeys(item.variables)
        elif (
            item.is_negated or not isinstance(item.relation, str) or item.relation.startswith(PATH)
        ):
            text = "not " * item.is_negated + item.place.one_line
            earlier = parts.get(item.place.start)
            names = earlier[1] if isinstance(earlier, tuple) else {}
            parts[item.place.start] = text, names | dict.fromkeys(item.variables)
        elif not item.relation.endswith((WANTED, GUARD)):
            parts[item.place.start + 1 if item.relation.startswith(INNER) else item.place.start] = (
                item
            )
    for _, part in sorted(parts.items()):
        if isinstance(part, Atom):
            yield part
        else:
            values = [f"{n} = {bound[n]!r}" for n in part[1] if n in bound and "#" not in n]
            yield Derivation(part[0] + f", with {', '.join(values)}" * bool(values))


def _spelt(name: str, row: Sequence[Any]) -> str:
    return f"{name}({', '.join(map(repr, row))})"


def _spelt_inner(relation: Relation, row: Sequence[Any]) -> str:
    named = [(relation.columns[column], row[column]) for column in relation.keys]
    values = ", ".join(f"{name} = {value!r}" for name, value in named if "#" not in name)
    text = f"{relation.name} is {row[-1]!r}" if relation.aggregates[-1] else relation.name
    return f"{text}, with {values}" if values else text
