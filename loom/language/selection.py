"""A left side, spelt out: a form for each choice of patterns, types and optional operands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, product
from math import prod
from typing import NamedTuple, TypeAlias

from loom.language.braces import SUBJECT, read_tests
from loom.language.expression import Expression, Read
from loom.language.pattern import MAX_NODES
from loom.language.read_expression import Scope
from loom.language.terms import (
    MAX_LEVELS,
    Operator,
    Rest,
    Suffixed,
    Term,
    Variable,
    is_optional,
    names_in,
)
from loom.language.tokens import Span

MAX_FORMS = 1024
_MAX_OPERATORS = 10_000
_MAX_PATTERN_DEPTH = 16


class Alternative(NamedTuple):
    """One `pattern` statement."""

    parameters: tuple[str, ...]
    term: Term
    conditions: list[Expression]


@dataclass
class Definitions:
    """What a file's other statements say of its terms."""

    patterns: dict[str, list[Alternative]] = field(default_factory=dict)
    commutative: set[str] = field(default_factory=set)


class Same(NamedTuple):
    first: str
    second: str


class Output(NamedTuple):
    """`value` is this output of the vertex of `other`."""

    value: str
    other: str
    number: int


class Typed(NamedTuple):
    value: str
    types: tuple[str, ...]
    is_excluded: bool = False


class Applied(NamedTuple):
    """`value` is the first output of an operator. An absent optional operand is None."""

    value: str
    leading: tuple[str | None, ...]
    rest: str | None
    """The starred name, "" for `...`, or None if the operands are all listed."""
    trailing: tuple[str, ...] = ()
    commutes: bool = False


class Absent(NamedTuple):
    value: str


class Condition(NamedTuple):
    """`values` has the value that each of the expression's names stands for."""

    expression: Expression
    values: Mapping[str, str]

    @property
    def reads(self) -> list[Read]:
        """By the names of the values."""
        reads = self.expression.reads
        return [read._replace(name=self.values.get(read.name, read.name)) for read in reads]


Fact: TypeAlias = Same | Output | Typed | Applied | Absent | Condition
Form: TypeAlias = tuple[Fact, ...]


@dataclass(frozen=True, eq=False)
class Selection:
    """Values have the names that the text gave them, or names that start with `#`."""

    text: str
    names: tuple[str, ...]
    starred: tuple[str, ...]
    roots: tuple[str, ...]
    forms: list[Form]
    """In the order in which they are tried."""
    types: Mapping[str, Span]
    """Each that it names, with its place."""

    def __repr__(self) -> str:
        return f"Term({self.text!r})"

    def __str__(self) -> str:
        return self.text


def spell_out(terms: tuple[Term, ...], text: str, definitions: Definitions) -> Selection:
    speller = _Speller(definitions)
    names, starred = names_in(terms)
    values = {name: name for name in (*names, *starred)}
    roots = tuple(speller.fresh() for _ in terms)
    choices = [speller.forms(term, root, values) for term, root in zip(terms, roots, strict=True)]
    return Selection(text, names, starred, roots, _combined(choices, terms[0]), speller.types)


class _Speller:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions, self._numbers = definitions, count()
        self._open: list[str] = []
        self._operators = self._levels = 0
        self.types: dict[str, Span] = {}

    def fresh(self) -> str:
        return f"#{next(self._numbers)}"

    def forms(self, term: Term, value: str, values: Mapping[str, str]) -> list[Form]:
        """The ways in which the term describes `value`. `values` has the names in its scope."""
        if isinstance(term, Variable):
            return [() if term.name == "_" else (Same(value, values[term.name]),)]
        self._operators += isinstance(term, Operator)
        self._levels += 1
        if self._operators > _MAX_OPERATORS or self._levels > MAX_LEVELS:
            size = f"{_MAX_OPERATORS:,} terms or {MAX_LEVELS} levels"
            raise term.place.error(f"with its patterns spelt out, this has over {size}")
        if isinstance(term, Suffixed):
            forms = self._suffixed(term, value, values)
        elif term.may_be_pattern and term.types and term.types[0] in self._definitions.patterns:
            forms = self._pattern(term, value, values)
        else:
            forms = self._operator(term, value, values)
        self._levels -= 1
        return forms

    def _suffixed(self, term: Suffixed, value: str, values: Mapping[str, str]) -> list[Form]:
        inner, facts = value, list[Fact]()
        if term.output is not None:
            facts.append(Output(value, inner := self.fresh(), term.output))
        if term.name is not None:
            facts.append(Same(value, values[term.name]))
        if term.braces is not None:
            types, conditions = read_tests(term.braces, Scope(values))
            facts += [Condition(test, {**values, SUBJECT: value}) for test in conditions]
            facts += [Typed(value, types)] if types else []
            self.types |= dict.fromkeys(types or (), term.braces.inside(0))
        return [(*form, *facts) for form in self.forms(term.term, inner, values)]

    def _pattern(self, term: Operator, value: str, values: Mapping[str, str]) -> list[Form]:
        (name,), forms = term.types, []
        alternatives = self._definitions.patterns[name]
        if name in self._open or len(self._open) >= _MAX_PATTERN_DEPTH:
            circle = " -> ".join([*self._open, name])
            raise term.place.error(f"patterns use themselves, or nest too deeply: {circle}")
        wanted = len(alternatives[0].parameters)
        arguments = [a for a in term.operands if not isinstance(a, Rest) and not is_optional(a)]
        if not len(arguments) == len(term.operands) == wanted:
            reason = (
                f'takes {wanted} plain operand{"s" * (wanted != 1)}; for a type, write "{name}"'
            )
            raise term.place.error(f"the pattern {name} {reason}")
        given = [self.fresh() for _ in arguments]
        self._open.append(name)
        for parameters, body, conditions in alternatives:
            own = {local: self.fresh() for names in names_in((body,)) for local in names}
            own |= dict(zip(parameters, given, strict=True))
            tests = [Condition(condition, own) for condition in conditions]
            forms += [(*form, *tests) for form in self.forms(body, value, own)]
            _check_size(len(forms), term)
        self._open.pop()
        choices = [self.forms(a, v, values) for a, v in zip(arguments, given, strict=True)]
        return _combined([forms, *choices], term)

    def _operator(self, term: Operator, value: str, values: Mapping[str, str]) -> list[Form]:
        rests = [operand for operand in term.operands if isinstance(operand, Rest)]
        listed = [operand for operand in term.operands if not isinstance(operand, Rest)]
        if len(rests) > 1 or (rests and any(map(is_optional, listed))):
            raise rests[-1].place.error(
                "this goes with no other `...`, `*name` or optional operand"
            )
        self.types |= dict.fromkeys(term.types, term.place)
        rest = (values[rests[0].name] if rests[0].name else "") if rests else None
        before = term.operands.index(rests[0]) if rests else len(listed)
        slots = [self.fresh() for _ in listed]
        spelt = [
            self.forms(operand, slot, values) for operand, slot in zip(listed, slots, strict=True)
        ]
        options = [(True, False) if is_optional(operand) else (True,) for operand in listed]
        _check_size(prod(map(len, options)), term)
        forms = []
        for present in product(*options):
            filled = [
                slot if is_there else None for slot, is_there in zip(slots, present, strict=True)
            ]
            applied = Applied(value, tuple(filled[:before]), rest, tuple(slots[before:]))
            choices = [
                ways if is_there else [tuple(Absent(values[name]) for name in _own_names(operand))]
                for operand, ways, is_there in zip(listed, spelt, present, strict=True)
            ]
            forms += _combined([list(self._orders(applied, term.types)), *choices], term)
            _check_size(len(forms), term)
        return forms

    def _orders(self, applied: Applied, types: tuple[str, ...]) -> Iterator[Form]:
        """One form for the types whose two operands may swap, and one for the others."""
        value, commutative = applied.value, self._definitions.commutative
        swapping = tuple(sorted(commutative.intersection(types or commutative)))
        operands = (*applied.leading, *applied.trailing)
        while operands and operands[-1] is None:
            operands = operands[:-1]
        is_open = applied.rest == "" and len(operands) in (1, 2)
        is_pair = applied.rest is None and len(operands) == 2
        if None in operands or not (is_open or is_pair):
            swapping = ()
        fixed = () if is_open else swapping
        if not types or set(types) - set(fixed):
            named = tuple(name for name in types if name not in fixed)
            yield applied, *[Typed(value, named or fixed, not named)] * bool(named or fixed)
        if swapping:
            pair = (*operands, self.fresh())[:2]
            yield Applied(value, pair, None, commutes=True), Typed(value, swapping)


def _own_names(term: Term) -> Iterator[str]:
    """Those of the term's own value."""
    if not isinstance(term, Operator) and term.name not in (None, "_"):
        yield str(term.name)
    if isinstance(term, Suffixed) and term.output is None:
        yield from _own_names(term.term)


def _combined(choices: Sequence[Sequence[Form]], term: Term) -> list[Form]:
    _check_size(prod(map(len, choices)), term)
    forms = [tuple(fact for form in choice for fact in form) for choice in product(*choices)]
    for form in forms:
        operators = [fact for fact in form if isinstance(fact, Applied)]
        if sum(len(fact.leading) + len(fact.trailing) or 1 for fact in operators) > MAX_NODES:
            raise term.place.error(f"a left side has at most {MAX_NODES} operands in all")
    return forms


def _check_size(forms: int, term: Term) -> None:
    if forms > MAX_FORMS:
        raise term.place.error(
            f"this has over {MAX_FORMS:,} forms, counting each choice of patterns and of optional "
            "operands; split the rule"
        )
