"""The body of a clause, and the arguments of its atoms, to items in normal form."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

from loom.errors import AQLError, did_you_mean
from loom.language.clauses import Assignment, Atom, Datalog, Item, Relation, binds, constant
from loom.language.expression import DERIVED_KEYS, Expression
from loom.language.read_expression import BUILT_INS, LAZY_KEY, Scope, read_expression
from loom.language.read_fragment import is_fragment, read_fragment
from loom.language.selection import Definitions, spell_out
from loom.language.terms import read_terms
from loom.language.tokens import Span

MAX_ITEMS = 64
"""In a body, and in an atom."""


def conjuncts(span: Span) -> list[Span]:
    """The parts between commas, and between `and`s where those bind most loosely."""
    parts = []
    for part in span.split(",") or [span]:
        is_loose = part.find("or", "if", "=") is not None
        parts += [part] if is_loose else part.split("and") or [part]
    if len(parts) > MAX_ITEMS:
        raise parts[MAX_ITEMS].error(f"a body has at most {MAX_ITEMS} parts")
    return parts


def is_atom(span: Span) -> bool:
    return (
        len(span) == 2 and (span.kind(0), span.kind(1)) == ("name", "(") and span.word(0) != "not"
    )


def is_variable(span: Span) -> bool:
    return len(span) == 1 and span.kind(0) == "name" and not keyword.iskeyword(span.text)


class Body:
    """Collects one clause's items. Expressions are read last, once all its names are known."""

    def __init__(
        self, program: Datalog, definitions: Definitions, functions: Collection[str]
    ) -> None:
        self._program, self._definitions, self._functions = program, definitions, functions
        self._numbers = count()
        self._items: list[Item | tuple[str | None, Span]] = []
        self._must_be_bound: dict[str, Span] = {}

    def fresh(self) -> str:
        return f"#{next(self._numbers)}"

    def is_condition(self, span: Span) -> bool:
        """Whether a part is a plain expression."""
        span = span[1:] if span.word(0) == "not" else span
        is_call = span.word(0) in BUILT_INS or span.word(0) in self._functions
        if is_atom(span):
            return is_call and span.word(0) not in self._program.relations
        return span.find("as") is None and span.word(1) != "=" and not is_fragment(span)

    def add(self, span: Span) -> None:
        is_negated = span.word(0) == "not"
        own = span[1:] if is_negated else span
        if self.is_condition(span):
            self._items.append((None, span))
        elif own.word(1) == "=" and own.kind(2) != "{":
            if is_negated or not is_variable(own[:1]) or own.word(0) == "_":
                raise span.error("an assignment is `name = expression`; compare with == or !=")
            self._items.append((own.word(0), own[2:]))
        else:
            self._items += (replace(a, is_negated=is_negated) for a in self._atoms(own, is_negated))

    def add_item(self, item: Item) -> None:
        self._items.append(item)

    def arguments(self, spans: Sequence[Span], place: Span, *, bound: bool) -> tuple[str, ...]:
        """A variable for each. With `bound`, the rest of the body must give those their values."""
        if not spans:  # SQL has no table without columns
            self._items.append(Assignment(name := self.fresh(), constant(True, place)))
            return (name,)
        variables = []
        for span in spans:
            variables.append(span.text if is_variable(span) and span.text != "_" else self.fresh())
            if not is_variable(span):
                self._items.append((variables[-1], span))
            elif bound and span.text != "_":
                self._must_be_bound.setdefault(span.text, span)
        return tuple(variables)

    @property
    def names(self) -> list[str]:
        """Those that the text gave, and that the body binds."""
        groups = ((i[0],) if isinstance(i, tuple) else binds(i) for i in self._items)
        return list(dict.fromkeys(n for names in groups for n in names if n and "#" not in n))

    def items(self) -> tuple[Item, ...]:
        scope = Scope(self.names, (), self._functions)
        for name, span in self._must_be_bound.items():
            if name not in scope.names:
                raise _unsafe(name, span, scope.names)
        items = [
            self._read(*item, scope) if isinstance(item, tuple) else item for item in self._items
        ]
        bound = {name for item in items if isinstance(item, Atom) for name in binds(item)}
        waiting = [item for item in items if isinstance(item, Assignment)]
        while ready := [item for item in waiting if item.expression.names <= bound]:
            bound.update(item.variable for item in ready)
            waiting = [item for item in waiting if item not in ready]
        for item in waiting:
            raise _unsafe(min(item.expression.names - bound), item.expression.place, ())
        return tuple(items)

    def _atoms(self, span: Span, is_negated: bool) -> list[Atom]:
        if is_atom(span):
            name, spans = span.word(0), span.inside(1).split(",")
            check_arity(self._program, span, len(spans))
            return [Atom(name, self.arguments(spans, span, bound=is_negated), span)]
        if span.find("as") is None and not (span.kind(1) == "(" or span.word(1) == "|"):
            return read_fragment(span, self._program, self.fresh, is_whole=is_negated)
        selection = spell_out(read_terms(span), span.one_line, self._definitions)
        if selection.starred:
            raise span.error("a clause cannot bind a starred name; write `...`")
        if not selection.names:
            raise span.error("a term in a clause needs a name, as in `Mul(a, b) as v`")
        return [Atom(selection, selection.names, span)]

    def _read(self, name: str | None, span: Span, scope: Scope) -> Assignment | Expression:
        for part in span.walk():
            for i in range(len(part) - 1):
                is_call = is_atom(part[i : i + 2]) and part.word(i - 1 if i else len(part)) != "."
                if is_call and part.word(i) in self._program.relations.keys() - BUILT_INS:
                    raise part[i:].error(
                        f"the relation {part.word(i)} must stand alone between commas; "
                        "for `or`, write a clause for each case"
                    )
        expression = read_expression(span, scope)
        for key in {LAZY_KEY, *DERIVED_KEYS} & {
            read.key[0] for read in expression.reads if read.key
        }:
            raise span.error(f"a clause cannot read {key}; a rule's own condition can")
        return expression if name is None else Assignment(name, expression)


def relation_at(program: Datalog, span: Span) -> Relation:
    if (name := span.word(0)) not in program.relations:
        known = [key for key in program.relations if "#" not in key]
        advice = did_you_mean(name, known) or (
            f"; declare it with `input {name}(...)`, or for a term add `as` and a name"
        )
        raise span.error(f"there is no relation {name!r}{advice}")
    return program.relations[name]


def check_arity(program: Datalog, atom: Span, count: int) -> None:
    name, columns = atom.word(0), [c for c in relation_at(program, atom).columns if c != "#"]
    if count != len(columns):
        raise atom.error(
            f"{name}({', '.join(columns)}) has {len(columns)} column{'s' * (len(columns) != 1)}, "
            f"not {count}"
        )


def _unsafe(name: str, place: Span, known: Iterable[str]) -> AQLError:
    return place.error(
        f"the variable {name!r} is unsafe: no positive atom, pattern or assignment gives it a value"
        + did_you_mean(name, known)
    )
