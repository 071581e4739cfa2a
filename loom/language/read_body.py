"""The body of a clause, and the arguments of its atoms, to items in normal form."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from loom.errors import AQLError, did_you_mean
from loom.language.braces import condition_on
from loom.language.clauses import (
    AGGREGATES,
    USES,
    Assignment,
    Atom,
    Datalog,
    Generator,
    Item,
    Relation,
    Way,
    binds,
    computable,
    constant,
    name_at,
    variable,
)
from loom.language.expression import DERIVED_KEYS, Expression
from loom.language.inner_bodies import Inner, add_inner, shared_names
from loom.language.pattern import Attribute
from loom.language.read_expression import BUILT_INS, LAZY_KEY, Scope, read_expression
from loom.language.read_fragment import read_edge, read_fragment
from loom.language.selection import spell_out
from loom.language.split_body import (
    Vocabulary,
    alternatives,
    calls_in,
    check_ways,
    conjuncts,
    has_edge,
    is_assignment,
    is_atom,
    is_condition,
    is_group,
    is_inner_aggregate,
    is_membership,
    is_variable,
    levels,
)
from loom.language.take_apart import Unread, names_in_list, take_apart
from loom.language.terms import read_terms
from loom.language.tokens import Span


def bodies_of(
    parts: Sequence[Span], vocabulary: Vocabulary, given: Way = (), outer: Way = ()
) -> list[Body]:
    """One for each way to choose among the `or`s. Each starts with the `given` items."""
    bodies = []
    for way in alternatives(parts, vocabulary):
        bodies.append(body := Body(vocabulary, given, outer))
        for part in way:
            body.add(part)
    return bodies


class Body:
    """Collects the items of a body without `or`. Expressions are read once all names are known."""

    def __init__(self, vocabulary: Vocabulary, given: Way = (), outer: Way = ()) -> None:
        """`outer` has the items of the bodies that this one is within."""
        self._vocabulary, self._outer = vocabulary, outer
        self._items: list[Item | Unread] = list(given)
        self._inner: list[Span] = []
        self._edge_tests: list[tuple[str, Attribute, Span]] = []
        self._must_be_bound: dict[str, Span] = {}
        self._arguments: dict[str, Span] = {}
        self.edges: list[str] = []
        """The names that stand for an edge."""

    def add(self, span: Span) -> None:
        if is_condition(span, self._vocabulary):
            self._expression(span)
        elif span.word(0) == "not":
            self._negation(span)
        elif is_assignment(span):
            if not is_variable(span[:1]) or span.word(0) == "_":
                raise span.error("an assignment is `name = expression`; compare with == or !=")
            self._expression(span[2:], span.word(0))
        elif span.word(-2) == "as" and has_edge(span):
            self._edge(span)
        else:
            self._items += self._atoms(span, is_negated=False)

    def arguments(self, spans: Sequence[Span], place: Span, *, bound: bool) -> tuple[str, ...]:
        """A variable for each. With `bound`, the rest of the body must give those their values."""
        if not spans:  # SQL has no table without columns
            self._items.append(Assignment(name := name_at(place, "row"), constant(True, place)))
            return (name,)
        return tuple(self._argument(span, bound=bound) for span in spans)

    @property
    def names(self) -> list[str]:
        """Those that the text gave, and that the body binds."""
        names: list[str] = []
        for item in self._items:
            if not isinstance(item, Unread):
                names += binds(item)
            elif item.variable or is_membership(item.span):
                names.append(item.variable or item.span.word(0))
        return [name for name in dict.fromkeys(names) if "#" not in name and name != "_"]

    def ways(self) -> list[Way]:
        """The items. There are several ways if an inner aggregate may be over nothing."""
        outer_names = [name for item in self._outer for name in binds(item) if "#" not in name]
        names = list(dict.fromkeys([*outer_names, *self.names]))
        results = {span: name_at(span, "result") for span in self._inner if span.word(0) != "not"}
        scope = Scope(names, (), self._vocabulary.functions, inner=results)
        for name, span in self._must_be_bound.items():
            if name not in names:
                raise _unsafe(name, span, names)
        for name in self._arguments.keys() & self.edges:
            raise self._arguments[name].error(f"{name!r} is an edge; give one of its properties")

        ways = [self._read_items(scope, {*outer_names, *results.values()})]
        waiting = list(self._inner)
        while waiting:
            waiting.remove(span := self._next_inner(waiting, ways[0], names))
            ways = [(*way, *more) for way in ways for more in self._read_inner(span, way, names)]
            check_ways(len(ways), span)
        for way in ways:
            known = _known(way, outer_names)
            for item in (own for own in way if isinstance(own, Assignment)):
                for name in sorted(item.expression.names - known)[:1]:
                    raise _unsafe(name, item.expression.place, ())
        return ways

    def _expression(self, span: Span, name: str | None = None) -> None:
        self._items.append(Unread(span, name))
        for call in calls_in(span):
            if is_inner_aggregate(call):
                self._inner.append(call)
                if any(level.find("for") is not None for level in levels(span)):
                    raise call.error("assign this to a name before a comprehension reads it")
            elif call.word(0) in AGGREGATES and call.inside(1).find(":") is not None:
                raise call.error(
                    f"{call.word(0)} stands only in a head; give it a relation of its own"
                )
            elif call.word(0) in self._vocabulary.program.relations.keys() - BUILT_INS:
                raise call.error(
                    f"the relation {call.word(0)} must stand alone, between commas or `or`s"
                )

    def _argument(self, span: Span, *, bound: bool) -> str:
        if is_variable(span) and span.text != "_":
            self._arguments[span.text] = span
            if bound:
                self._must_be_bound.setdefault(span.text, span)
            return span.text
        name = name_at(span)
        if span.text == "None" and not bound:
            is_none = ast.Compare(variable(name), [ast.Is()], [ast.Constant(None)])
            self._items.append(Expression(is_none, "", span))
        elif names_in_list(span) and not bound:
            self._items += take_apart(name, span)
        elif span.text != "_":
            self._expression(span, name)
        return name

    def _negation(self, span: Span) -> None:
        own = span[1:]
        if is_assignment(own):
            raise span.error("an assignment is `name = expression`; compare with == or !=")
        arguments = own.inside(1).split(",") if is_atom(own) else []
        takes_apart = any("_" in names_in_list(argument) for argument in arguments)
        is_edge = own.word(-2) == "as" and has_edge(own)
        if is_group(own) or own.word(0) == "not" or takes_apart or is_edge:
            self._inner.append(span)
        else:
            atoms = self._atoms(own, is_negated=True)
            self._items += (replace(atom, is_negated=True) for atom in atoms)

    def _edge(self, span: Span) -> None:
        name, edge = span.word(-1), read_edge(span[:-2])
        if not is_variable(span[-1:]) or name in (*self.names, *edge.ends, "_"):
            raise span[-1:].expected("a new name for the edge")
        self.edges.append(name)
        self._items.append(Atom(USES, (*edge.ends, name), span))
        self._edge_tests += ((name, test, span) for test in edge.tests)
        if edge.tests_ends:
            self._items += read_fragment(span[:-2], self._vocabulary.program)

    def _atoms(self, span: Span, *, is_negated: bool) -> list[Atom]:
        program = self._vocabulary.program
        if is_atom(span):
            name, spans = span.word(0), span.inside(1).split(",")
            check_arity(program, span, len(spans))
            return [Atom(name, self.arguments(spans, span, bound=is_negated), span)]
        if (at := span.find(";")) is not None and any(map(is_atom, span.split(";"))):
            raise span[at:].error("`;` does not join relations; write `or`, or a comma for both")
        if span.find("as") is None and not (span.kind(1) == "(" or span.word(1) == "|"):
            return read_fragment(span, program, is_whole=is_negated)
        selection = spell_out(read_terms(span), span.one_line, self._vocabulary.definitions)
        if selection.starred:
            raise span.error("a clause cannot bind a starred name; write `...`")
        if not selection.names:
            raise span.error("a term in a clause needs a name, as in `Mul(a, b) as v`")
        return [Atom(selection, selection.names, span)]

    def _read_items(self, scope: Scope, given: set[str]) -> Way:
        """`x in ...` gives x its values where nothing else can."""
        items = [_read(own, scope) if isinstance(own, Unread) else own for own in self._items]
        generators = {
            position: Generator(own.span.word(0), read_expression(own.span[2:], scope))
            for position, own in enumerate(self._items)
            if isinstance(own, Unread) and own.variable is None and is_membership(own.span)
        }
        for _ in generators:
            known = _known(items, given)
            for position, own in generators.items():
                if own.variable not in known and own.expression.names <= known:
                    items[position] = own
                    break
        known = _known(items, given)
        for own in (own for own in generators.values() if own.variable not in known):
            raise _unsafe(own.variable, own.expression.place, ())
        tests = (condition_on(name, test, place, scope) for name, test, place in self._edge_tests)
        return (*items, *tests)

    def _next_inner(self, waiting: Sequence[Span], way: Way, names: Sequence[str]) -> Span:
        """One that needs no result of another."""
        unknown = set(names) - _known((*self._outer, *way), ())
        ready = (span for span in waiting if unknown.isdisjoint(re.findall(r"\w+", span.text)))
        return next(ready, waiting[0])

    def _read_inner(self, span: Span, way: Way, names: Sequence[str]) -> list[Way]:
        outer = (*self._outer, *way)
        if span.word(0) == "not":
            bodies = bodies_of([span[1:]], self._vocabulary, outer=outer)
            ways = enumerate(own for body in bodies for own in body.ways())
            inners = [Inner(span, [own], number=number) for number, own in ways]
            readings = (self._add_inner(inner, outer, names)[0] for inner in inners)
            return [tuple(item for reading in readings for item in reading)]

        written = span.inside(1)
        colon = written.find(":") or 0
        if written[:colon].text in ("", "_"):
            raise written.expected("the value to aggregate, as in `count(b: edge(a, b))`")
        parts = conjuncts(written[colon + 1 :], self._vocabulary)
        bodies = bodies_of(parts, self._vocabulary, outer=outer)
        (value,) = {body._argument(written[:colon], bound=True) for body in bodies}
        inner = Inner(span, [own for body in bodies for own in body.ways()], span.word(0), value)
        return self._add_inner(inner, outer, names)

    def _add_inner(self, inner: Inner, outer: Way, names: Sequence[str]) -> list[Way]:
        shared, known = shared_names(inner, names), _known(outer, ())
        edges = [
            own.variables[-1] for own in outer if isinstance(own, Atom) and own.relation == USES
        ]
        for name in shared:
            if name not in known:
                raise _unsafe(name, inner.place, ())
            if name in edges:
                raise inner.place.error(f"{name!r} is an edge; assign its property to a name first")
        return add_inner(self._vocabulary.program, inner, shared, outer)


def _read(item: Unread, scope: Scope) -> Assignment | Expression:
    expression = read_expression(item.span, scope)
    keys = {read.key[0] for read in expression.reads if read.key}
    for key in keys & {LAZY_KEY, *DERIVED_KEYS}:
        raise item.span.error(f"a clause cannot read {key}; a rule's own condition can")
    return expression if item.variable is None else Assignment(item.variable, expression)


def _known(items: Sequence[Item], given: Iterable[str]) -> set[str]:
    return {*given, *(name for item in computable(items, given) for name in binds(item))}


def relation_at(program: Datalog, span: Span) -> Relation:
    if (name := span.word(0)) not in program.relations:
        known = [key for key in program.relations if "#" not in key]
        advice = did_you_mean(name, known) or (
            f"; declare it with `input {name}(...)`, or for a term add `as` and a name."
        )
        advice += " A function of your own needs functions=, or --functions FILE"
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
