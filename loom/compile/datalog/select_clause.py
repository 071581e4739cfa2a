"""One clause to a SELECT: a chain of joins, with each test as early as it can run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import NamedTuple

from loom.compile.datalog.kinds import (
    NUMBERS,
    WORDS,
    Kind,
    Table,
    as_key,
    common_kind,
    facets,
    value_of,
)
from loom.compile.datalog.order_body import equal_sides, needs, order_body, solved_for
from loom.compile.datalog.per_graph import GRAPH
from loom.compile.datalog.plan_atoms import AtomPlan
from loom.compile.expressions import comparison, formula, sequences
from loom.compile.expressions.dynamic import Dynamic, all_hold, chosen, from_json, from_outcome
from loom.compile.expressions.formula import (
    FALSE,
    TRUE,
    Formula,
    Maybe,
    exists,
    first,
    op,
    when,
)
from loom.compile.expressions.spellings import DUCKDB
from loom.compile.expressions.translate import translate, translate_test
from loom.errors import QueryError
from loom.language.clauses import (
    USES,
    Assignment,
    Atom,
    Clause,
    Fragment,
    Generator,
    Item,
    mentions,
)
from loom.language.expression import Expression, FunctionCall, Input, Parameter, Read
from loom.language.tokens import Span
from loom.thresholds import SEMI_JOIN_SHARE


class Property(NamedTuple):
    """As a relation, it has vertices and their values. Those `within` a match are enough."""

    key: tuple[str, ...]
    within: tuple[Fragment, int] | None

    @property
    def is_of_use(self) -> bool:
        return self.within == (USES, USES.names.index("use"))


@dataclass
class Context:
    """What a clause's names stand for."""

    parameter: Callable[[str], Dynamic]
    functions: Mapping[str, str]
    """The SQL name of each registered one, which takes and gives JSON."""
    fan: Callable[[Table, int], float]
    """For a column of a table, how many rows tend to share a row's value."""
    tables: dict[str | Fragment | Property, Table] = field(default_factory=dict)
    is_cancelled: str = "FALSE"
    """A SQL test that raises if the query is to stop."""


def property_read(clause: Clause, read: Read) -> Property:
    patterns = [a for a in clause.atoms if not (isinstance(a.relation, str) or a.is_negated)]
    for atom in (atom for atom in patterns if read.name in atom.variables):
        assert not isinstance(atom.relation, str)
        column = atom.variables.index(read.name) - (atom.variables[0] == GRAPH)
        found = Property(read.key, (atom.relation, column))
        if found.is_of_use or atom.relation != USES:
            return found
    return Property(read.key, None)


def error_at(place: Span, reason: str) -> QueryError:
    return QueryError(str(place.error(reason)))


class _Variable(NamedTuple):
    value: Dynamic
    column: Formula | None = None
    kind: Kind = "any"


class Rows:
    """The bindings of a body. Assignments stay formulas over the columns of its atoms."""

    def __init__(
        self,
        clause: Clause,
        context: Context,
        tables: Mapping[Atom, Table] = {},
        start: Atom | None = None,
        *,
        lenient: Collection[str] = (),
        kept: Collection[str] = (),
        counts_bindings: bool = False,
    ) -> None:
        """`tables` are read in place of the context's. In a recursion, `start` has the new rows.

        A row is kept even if the value of a `lenient` variable cannot be computed. Variables
        that are neither in the head nor `kept` may be left out, unless it `counts_bindings`.
        """
        self._clause, self._context, self._tables, self._start = clause, context, tables, start
        self._source, self._columns, self._size = "", list[str](), 0.0
        self._tests: list[Dynamic] = []
        self._numbers, self._properties = count(), dict[Read, Dynamic]()
        self._constants: set[str] = set()
        self.variables: dict[str, _Variable] = {}
        counts = Counter(name for item in (clause.head, *clause.body) for name in mentions(item))
        self._unused = {name for name, count in counts.items() if count == 1} - {*kept}
        if counts_bindings:
            self._unused.clear()
        items: list[Item] = [start] if start else []
        rest = [item for item in clause.body if item is not start]
        positive = {atom: self._table(atom) for atom in clause.atoms if not atom.is_negated}
        given = {own.variable for own in rest if isinstance(own, Assignment) and own.is_constant}
        self._plan = AtomPlan(positive, given, context.fan, start)
        items += order_body(rest, self._plan.position, start.variables if start else ())
        for number, item in enumerate(items):
            if isinstance(item, Atom):
                self._join(item, items[number + 1 :])
            elif isinstance(item, Assignment):
                self._assign(item, is_lenient=item.variable in lenient)
            else:
                self._tests.append(translate_test(item, self._input))

    def select(self, columns: Sequence[Maybe]) -> str:
        self._filter()
        named = {f"c{number}": column for number, column in enumerate(columns)}
        return formula.select(named, self._source or "(SELECT 1)", DUCKDB)

    def require(self, test: Maybe) -> None:
        self._tests.append(Dynamic(flag=test))

    def column(self, atom: Atom, slot: int) -> Formula:
        """Any column of the table of the atom that the joins start from."""
        assert atom is self._start
        return formula.column(f"a0_{slot}")

    def _table(self, atom: Atom) -> Table:
        return self._tables.get(atom) or self._context.tables[atom.relation]

    def _assign(self, item: Assignment, *, is_lenient: bool) -> None:
        value = self._value(item.expression)
        if isinstance(item, Generator):
            value = self._each_item(value)
        if item.variable in self.variables:
            own = self.variables[item.variable]
            self._check_kinds(item.variable, own.value, list(facets(value)), item.expression.place)
            failure = first(own.value.failure, value.failure)
            self._tests.append(Dynamic(flag=comparison.equal(own.value, value), failure=failure))
        elif item.copied:
            self.variables[item.variable] = self.variables[item.copied]
        else:
            self.variables[item.variable] = _Variable(value)
            self._constants.update([item.variable] * item.is_constant)
            if not item.is_constant:
                is_valid = TRUE if is_lenient else when(value.is_valid, TRUE)
                self._tests.append(Dynamic(flag=is_valid, failure=value.failure))

    def _each_item(self, value: Dynamic) -> Dynamic:
        """Repeat each row for each distinct item."""
        items, item = f"k{next(self._numbers)}", f"k{next(self._numbers)}"
        self._tests.append(Dynamic(flag=when(value.is_valid, TRUE), failure=value.failure))
        self._filter({items: op("list_distinct({0})", value.elements or formula.make("no_items"))})
        self._source = f"(SELECT *, unnest({items}) AS {item} FROM {self._source})"
        self._columns.append(item)
        return from_json(formula.column(item))

    def _join(self, atom: Atom, later: Sequence[Item]) -> None:
        table = self._table(atom)
        right, names, slots = self._aliased(table)
        own, keys, tests = self._meet(atom, table, slots)
        if table.tag is not None and self._source:
            keys.append((formula.literal(table.tag), names[0]))
        elif table.tag is not None:
            tests.append(op("({0} = {1})", table.tag, formula.column(names[0])))
        if atom.is_negated:
            self._attach(right, keys, tests, "ANTI", table.rows)
            return

        new = own.keys() - self.variables.keys()
        only_tests = new and new <= self._unused and table.slots is None
        if not self._source:
            self._source, self._columns = right, names
            self._tests += (Dynamic(flag=test) for test in tests)
        elif only_tests and (self._start or table.rows <= SEMI_JOIN_SHARE * self._size):
            self._attach(right, keys, tests, "SEMI", table.rows)
            own = {}
        else:
            solved, pairs = self._equalities(later, own)
            keys += solved
            # Without a key, to hash a recursion's rows in each round beats pairing them all.
            if pairs and (table.slots is None or len(keys) == (table.tag is not None)):
                right, names, more = self._by_value(right, names, own, pairs)
                keys += more
            self._attach(right, keys, tests, "", table.rows)
            self._columns += names

        self._size = self._plan.take(atom)
        for name, variable in own.items():
            if name not in self.variables or self.variables[name].column is None:
                self.variables[name] = variable
                self._constants.discard(name)

    def _meet(
        self, atom: Atom, table: Table, slots: list[str]
    ) -> tuple[dict[str, _Variable], list[tuple[Maybe, str]], list[Maybe]]:
        """The atom's variables, and the keys and tests that tie them to those that are bound."""
        own: dict[str, _Variable] = {}
        keys: list[tuple[Maybe, str]] = []
        tests: list[Maybe] = []
        for name, slot, kind in zip(atom.variables, slots, table.kinds, strict=True):
            column = formula.column(slot)
            if old := self.variables.get(name) or own.get(name):
                self._check_kinds(name, old.value, [kind] * (kind != "none"), atom.place)
                key = self._key(old, kind)
                # DuckDB keeps an index of a recursion's rows, but only for a join on columns.
                is_filter = name in self._constants and table.slots is None
                if atom.is_negated and name in self.variables:
                    keys.append((key, slot))
                    if old.kind != kind:  # then a key is also NULL for a value of another kind
                        keys.append((first(old.value.none, FALSE), f"({slot} IS NULL)"))
                elif name not in self.variables or is_filter or not self._source:
                    tests.append(op("({0} = {1})", key, column))
                else:
                    keys.append((key, slot))
            own.setdefault(name, _Variable(value_of(column, kind), column, kind))
        return own, keys, tests

    def _equalities(
        self, later: Sequence[Item], own: dict[str, _Variable]
    ) -> tuple[list[tuple[Maybe, str]], list[tuple[Expression, Expression]]]:
        """Those between what is bound and the atom: as keys for its columns, or as they are."""
        keys, pairs, head = [], [], self._clause.head.variables
        for one, other in filter(None, (equal_sides(item, self.variables, own) for item in later)):
            if not (needs(one, head) <= self.variables.keys() and needs(other, head) <= own.keys()):
                continue
            name, value = solved_for(other, one) or ("", one)
            is_whole = name and own[name].kind == "whole"
            column = own[name].column if is_whole else None
            if column:
                keys.append((as_key(self._value(value), "whole"), column.operation))
            else:
                pairs.append((one, other))
        return keys, pairs

    def _aliased(self, table: Table) -> tuple[str, list[str], list[str]]:
        """Give the table a fresh alias and fresh column names.

        Returns the text for the FROM clause, all the column names, and the names of the relation's
        own columns.
        """
        alias = f"a{next(self._numbers)}"
        names = [f"{alias}_{slot}" for slot in range(table.width or len(table.kinds))]
        slots = names if table.slots is None else [names[slot] for slot in table.slots]
        return f"{table.name} AS {alias}({', '.join(names)})", names, slots

    def _key(self, variable: _Variable, kind: Kind) -> Maybe:
        if "none" in (kind, variable.kind):
            return None
        if variable.kind == kind and variable.column:
            return variable.column
        return as_key(variable.value, kind)

    def _attach(
        self, right: str, keys: list[tuple[Maybe, str]], tests: list[Maybe], how: str, rows: float
    ) -> None:
        computed = {f"k{next(self._numbers)}": key for key, _ in keys}
        plain = {
            name: key.operation
            for name, key in computed.items()
            if key and key.operation in self._columns
        }
        self._filter({name: key for name, key in computed.items() if name not in plain})
        equals = "IS NOT DISTINCT FROM" if how == "ANTI" else "="
        on = [
            f"{plain.get(n, n)} {equals} {slot}"
            for n, (_, slot) in zip(computed, keys, strict=True)
        ]
        on += (formula.inline(test or FALSE, DUCKDB) for test in tests)
        left, condition = self._source or "(SELECT 1)", " AND ".join(on) or "TRUE"
        # The right side is the one that is hashed. In a recursion, that is then done only once.
        if not how and not self._start and self._size < rows:
            self._source = f"{right} JOIN (SELECT * FROM {left}) ON {condition}"
        else:
            self._source = f"{left} {how} JOIN {right} ON {condition}"

    def _filter(self, computed: Mapping[str, Maybe] = {}) -> None:
        """Apply the tests so far, and add these columns."""
        tests = list(self._tests)
        self._tests.clear()
        if tests or computed:
            columns = {name: formula.column(name) for name in self._columns} | dict(computed)
            passes = {"passes": all_hold(tests)}
            rows = formula.select(columns | passes, self._source or "(SELECT 1)", DUCKDB)
            self._source = f"(SELECT * FROM ({rows}) WHERE passes)"

    def _by_value(
        self,
        right: str,
        names: list[str],
        own: dict[str, _Variable],
        pairs: list[tuple[Expression, Expression]],
    ) -> tuple[str, list[str], list[tuple[Maybe, str]]]:
        """The table with further keys, for the equalities that will be tested after the join."""
        lefts = [self._value(one) for one, _ in pairs]
        outer = self._source, self._columns, self._tests, self.variables
        self._source, self._columns, self._tests, self.variables = right, names, [], own
        keys = [
            _common_keys(left, self._value(other))
            for left, (_, other) in zip(lefts, pairs, strict=True)
        ]
        computed = {f"k{next(self._numbers)}": key for _, key in keys}
        self._filter(computed)
        right, names = f"(SELECT * FROM {self._source})", self._columns
        self._source, self._columns, self._tests, self.variables = outer
        return right, names, [(key, name) for (key, _), name in zip(keys, computed, strict=True)]

    def _value(self, expression: Expression) -> Dynamic:
        return translate(expression, self._input)

    def _input(self, input: Input) -> Dynamic:
        if isinstance(input, Parameter):
            return self._context.parameter(input.name)
        if isinstance(input, FunctionCall):
            arguments = list(map(self._value, input.arguments))
            texts = [argument.json for argument in arguments]
            places = ", ".join(f"{{{number}}}" for number in range(len(texts)))
            call = f"{self._context.functions[input.function]}(CAST([{places}] AS VARCHAR[]))"
            result = from_outcome(op(call, *texts))
            failure = first(*(argument.failure for argument in arguments), result.failure)
            return replace(result, failure=failure)
        if input.key and input not in self._properties:
            self._properties[input] = self._read(input)
        return self._properties[input] if input.key else self.variables[input.name].value

    def _read(self, read: Read) -> Dynamic:
        """An integer is taken for a vertex."""
        owner = self.variables[read.name]
        inner = reduce(sequences.at_key, read.key, owner.value)
        table = self._context.tables.get(property_read(self._clause, read))
        if table is None or owner.value.whole is None:
            return inner
        right, names, _ = self._aliased(table)
        keys = [(self._key(owner, "whole"), names[-2])]
        keys += [(self.variables[GRAPH].column, names[0])] if len(names) > 2 else []
        self._attach(right, keys, [], "LEFT", table.rows)
        self._columns.append(names[-1])
        value = value_of(formula.column(names[-1]), table.kinds[-1])
        if owner.column is not None:
            return value
        return chosen(first(exists(owner.value.whole), FALSE), value, inner)

    def _check_kinds(self, name: str, value: Dynamic, kinds: list[Kind], place: Span) -> None:
        own = list(facets(value))
        if own and kinds and not any(common_kind(a, b) for a in own for b in kinds):
            what = "this value" if "#" in name else f"the variable {name!r}"
            raise error_at(
                place, f"mixed kinds: {what} would join {WORDS[own[0]]} with {WORDS[kinds[0]]}"
            )


def _loose_key(value: Dynamic, kind: Kind) -> Maybe:
    """Unlike `as_key`, it rounds an integer: two that no float equals may equal each other."""
    return first(value.real, op("real", value.whole)) if kind == "real" else as_key(value, kind)


def _common_keys(left: Dynamic, right: Dynamic) -> tuple[Maybe, Maybe]:
    """Keys that are equal wherever the values are."""
    kinds = {*facets(left), *facets(right)}
    if len(kinds) == 1 or (kinds and kinds.issubset(NUMBERS)):
        # "real" sorts before "whole", so mixed numbers compare as floats
        kind = min(kinds)
        return _loose_key(left, kind), _loose_key(right, kind)
    return comparison.normal_json(left.json), comparison.normal_json(right.json)
