"""Magic sets: a relation that is read with some columns known is computed only for those values.

Each such way of reading it gets a copy of it, and a relation of the values that are wanted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from loom.aql import Pattern
from loom.compile.datalog.find_none import columns_with_none
from loom.compile.datalog.order_body import order_body
from loom.compile.datalog.stratify import inner_calls, is_recursive, strata
from loom.language.clauses import (
    MAY_RECURSE,
    Assignment,
    Atom,
    Clause,
    Column,
    Datalog,
    Item,
    binds,
    mentions,
)

WANTED = "#wanted"
"""Ends the key of a relation of wanted values."""

_MOST_COPIES = 500


class _Call(NamedTuple):
    relation: str
    known: tuple[int, ...] = ()
    is_single: bool = False
    """Whether the known values are constants."""
    is_wide: bool = False
    """Whether no constant narrows them. Such demand pays only where a relation is costly."""

    @property
    def key(self) -> str:
        columns = ",".join(map(str, self.known))
        marks = "!" * self.is_single + "*" * self.is_wide
        return f"{self.relation}#{columns}{marks}" if columns else self.relation


def push_demand(
    program: Datalog,
    goals: Sequence[str],
    with_none: set[Column],
    *,
    few: Iterable[str] = (),
    keeps_shape: bool = False,
) -> list[Datalog]:
    """One program, or two that give the same rows if it is open which is quicker.

    Where the values that a recursion is asked for depend on its own answers, demand may save
    nearly all of the work, or multiply it. The second program computes such relations in full.

    The given relations in `few` are small. With `keeps_shape`, rows keep their derivations.
    `with_none` has the columns of given relations that hold None.
    """
    with_none = columns_with_none(program, with_none)
    new_pusher = partial(
        _Pusher, program, few=set(few), with_none=with_none, keeps_shape=keeps_shape
    )
    whole: set[str] = set()
    programs = []
    # Each turn adds to the relations that are computed in full.
    while pusher := _stratified(new_pusher, goals, whole):
        programs.append(pusher.result.needed_by(*goals))
        if not (tangled := pusher.tangled()):
            break
        whole |= tangled
    else:
        programs.append(program)
    return [programs[0], *programs[1:][-1:]]


def _stratified(
    new_pusher: Callable[..., _Pusher], goals: Sequence[str], needed_whole: set[str]
) -> _Pusher | None:
    for is_bold in (True, False):
        whole = set(needed_whole)
        while True:
            pusher = new_pusher(whole, is_bold=is_bold)
            calls = pusher.run(goals)
            more = {call.relation for call in calls if not call.known} - whole
            if not any(call.known and call.relation in more for call in calls):
                break
            whole |= more
        if pusher.is_stratified():
            return pusher
    return None


class _Pusher:
    def __init__(
        self,
        program: Datalog,
        whole: set[str],
        few: set[str],
        with_none: set[Column],
        *,
        is_bold: bool,
        keeps_shape: bool,
    ) -> None:
        """`whole` has the relations that are needed in full anyway.

        If it `is_bold`, demand also passes into negations and aggregates.
        """
        self._program, self._whole, self._few = program, whole, few
        self._with_none = with_none
        self._is_bold, self._keeps_shape = is_bold, keeps_shape
        self.result = Datalog(dict(program.relations))
        self._calls: list[_Call] = []
        self._strata: dict[str, list[str]] = {}
        self._costly: set[str] = set()
        """Those that may have many more rows than the graph has."""
        for stratum in strata(program):
            self._strata |= dict.fromkeys(stratum, stratum)
            clauses = [clause for key in stratum for clause in program.clauses[key]]
            if is_recursive(program, stratum) or any(c.calls(self._costly) for c in clauses):
                self._costly.update(key for key in stratum if len(program.relations[key].keys) > 1)

    def run(self, goals: Sequence[str]) -> list[_Call]:
        self._calls += map(_Call, dict.fromkeys(goals))
        for call in self._calls:
            if not self._factor(call):
                for clause in self._program.clauses[call.relation]:
                    head = replace(clause.head, relation=call.key)
                    guard = _wanted(call, clause.head) if call.known else None
                    self._add(call, replace(clause, head=head), guard)
        return self._calls

    def tangled(self) -> set[str]:
        """The recursive relations whose copies are in one recursion with their own demand."""
        together = {key: stratum for stratum in strata(self.result) for key in stratum}
        return {
            call.relation
            for call in self._calls
            if call.key + WANTED in together.get(call.key, ())
            and is_recursive(self._program, self._strata[call.relation])
        }

    def is_stratified(self) -> bool:
        """Whether all that reads a negation or an aggregate still finds it complete."""
        origins = {call.key: call.relation for call in self._calls}
        for clause, atom in inner_calls(self.result):
            caller, callee = origins.get(clause.relation), origins.get(str(atom.relation))
            is_own = callee is not None and caller in self._strata[callee]
            if atom.is_negated or (not is_own and any(self._aggregates(atom))):
                return False
            if set(self._aggregates(clause.head)) - {"", *MAY_RECURSE}:
                return False
        return True

    def _aggregates(self, atom: Atom) -> tuple[str, ...]:
        return self.result.relations[str(atom.relation)].aggregates

    def _add(self, call: _Call, clause: Clause, guard: Atom | None) -> None:
        """Add the clause. For each derived atom in it, add a clause that lists the rows needed."""
        body: list[Item] = [guard] if guard else []
        known = set(guard.variables if guard else ())
        narrow = set() if call.is_wide else set(known)
        single = set(known) if call.is_single and guard and _is_wanted(guard) else set()
        for item in order_body(clause.body, self._cost, known):
            if isinstance(item, Atom) and item.relation in self._program.clauses:
                item = self._read(call, item, body, known, narrow, single)
            body.append(item)
            # Computed values never count as known: with `n + 1`, the demand could grow forever.
            if isinstance(item, Assignment) and item.is_constant:
                for names in (known, narrow, single):
                    names.add(item.variable)
            elif isinstance(item, Atom) or (isinstance(item, Assignment) and item.copied in known):
                known.update(binds(item))
                if (
                    narrow.intersection(mentions(item))
                    or getattr(item, "relation", "") in self._few
                ):
                    narrow.update(binds(item))
        self.result.add(replace(clause, body=tuple(body)))

    def _read(
        self,
        caller: _Call,
        atom: Atom,
        before: Sequence[Item],
        known: set[str],
        narrow: set[str],
        single: set[str],
    ) -> Atom:
        key, relation = str(atom.relation), self._program.relations[str(atom.relation)]
        columns = tuple(column for column in relation.keys if atom.variables[column] in known)
        if atom.is_negated:
            columns = tuple(column for column in columns if (key, column) not in self._with_none)
        names = {atom.variables[column] for column in columns}
        is_own = caller.relation in self._strata[key]
        if (
            key in self._whole
            or relation.is_of_graph
            or (is_own and not caller.known)
            or not (key in self._costly or names & narrow)
            or (not (self._is_bold or is_own) and (atom.is_negated or any(relation.aggregates)))
            or len(self._calls) > _MOST_COPIES
        ):
            columns = ()
        call = _Call(key, columns, names <= single, not names & narrow) if columns else _Call(key)
        if call not in self._calls:
            self._calls.append(call)
            self.result.relations[call.key] = relation
            wanted = [relation.columns[column] for column in columns]
            self.result.declare(call.key + WANTED, wanted, relation.place, relation.name)
        if columns:
            head, atoms = _wanted(call, atom), [i for i in before if isinstance(i, Atom)]
            if not any((a.relation, a.variables) == (head.relation, head.variables) for a in atoms):
                self.result.add(Clause(head, _what_leads_to(names, before), atom.place))
        return replace(atom, relation=call.key)

    def _cost(self, atom: Atom) -> int:
        if atom.relation in self._few:
            return 0
        if isinstance(atom.relation, Pattern):
            return 1 if any(any(node.clauses()) for node in atom.relation.nodes) else 2
        return 2 + (atom.relation in self._program.clauses) + (atom.relation in self._costly)

    def _factor(self, call: _Call) -> bool:
        """Where recursion only moves the known values and hands its answers back unchanged, collect
        the values that it moves to. Otherwise each of those would get all its own answers.
        """
        key, relation = call.relation, self._program.relations[call.relation]
        free = [column for column in range(len(relation.columns)) if column not in call.known]
        if self._keeps_shape or not (call.is_single and free) or any(relation.aggregates):
            return False
        recursive = [clause for clause in self._program.clauses[key] if clause.calls([key])]
        moving = [c for c in recursive if _hands_on(c, free) and _finds(c, call.known)]
        staying = [c for c in recursive if c not in moving and _hands_on(c, call.known)]
        if self._strata[key] != [key] or not moving or len(moving + staying) < len(recursive):
            return False
        starts, way = tuple(f"#start{column}" for column in call.known), f"{call.key}#way"
        self.result.declare(way, starts * 2, relation.place, relation.name)

        def on_way(atom: Atom) -> Atom:
            return Atom(way, (*starts, *_wanted(call, atom).variables), atom.place)

        first = Atom(call.key + WANTED, starts, relation.place)
        self.result.add(Clause(Atom(way, starts * 2, relation.place), (first,), relation.place))
        for clause in self._program.clauses[key]:
            rest = tuple(item for item in clause.body if item not in clause.calls([key]))
            head = replace(clause.head, relation=call.key)
            if clause in staying:
                own = replace(clause.calls([key])[0], relation=call.key)
                self._add(call, Clause(head, rest, clause.place), own)
                continue
            names = dict(enumerate(head.variables)) | dict(zip(call.known, starts, strict=True))
            head = replace(head, variables=tuple(names.values()))
            head = on_way(clause.calls([key])[0]) if clause in moving else head
            self._add(call, Clause(head, rest, clause.place), on_way(clause.head))
        return True


def _wanted(call: _Call, atom: Atom) -> Atom:
    return Atom(call.key + WANTED, tuple(atom.variables[c] for c in call.known), atom.place)


def _is_wanted(atom: Atom) -> bool:
    return str(atom.relation).endswith(WANTED)


def _what_leads_to(names: set[str], before: Sequence[Item]) -> tuple[Item, ...]:
    """The items of `before` to take `names` from. If all are constants, just their assignments."""
    constants = [item for item in before if isinstance(item, Assignment) and item.is_constant]
    if names <= {item.variable for item in constants}:
        return tuple(item for item in constants if item.variable in names)
    return tuple(before)


def _hands_on(clause: Clause, columns: Sequence[int]) -> bool:
    """Whether the one recursive atom gives the head these columns, and nothing else reads them."""
    counts = Counter(name for item in (clause.head, *clause.body) for name in mentions(item))
    atom, *others = clause.calls([clause.relation])
    names = [clause.head.variables[column] for column in columns]
    return not others and all(
        atom.variables[column] == name and counts[name] == 2
        for column, name in zip(columns, names, strict=True)
    )


def _finds(clause: Clause, columns: Sequence[int]) -> bool:
    """Whether the head and the other atoms give the recursive atom these columns."""
    (atom,) = clause.calls([clause.relation])
    found = {clause.head.variables[column] for column in columns}
    found.update(name for other in clause.atoms if other is not atom for name in binds(other))
    return all(atom.variables[column] in found for column in columns)
