"""SQL expressions that share their parts, and print each shared part once.

A value of unknown kind is looked at many times over, so a tree would grow exponentially. None
stands for a formula that is sure to be NULL, and whatever depends on one is left out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import TypeAlias
from weakref import WeakValueDictionary

from loom.compile.expressions.spellings import Spellings

_WORTH_A_COLUMN, _WORTH_A_FIELD = 8, 24
"""Repeating so many operations takes as long to plan as a subquery, or as a lambda's struct."""
_COSTS = {"each": 100, **dict.fromkeys(("fits", "items", "keys", "unquote", "characters"), 8)}
"""What takes long on each row counts as several operations."""

_made: WeakValueDictionary[tuple[object, ...], Formula] = WeakValueDictionary()
_variables = count()


class Formula:
    """`operation` names a spelling, or is SQL with a `{0}` for each argument.

    Equal formulas are the same object.
    """

    def __init__(self, operation: str, arguments: tuple[Formula, ...], datum: object) -> None:
        self.operation, self.arguments, self.datum = operation, arguments, datum
        self.free: frozenset[int] = frozenset().union(*(argument.free for argument in arguments))
        """The lambdas' variables that it uses. An inner one has a greater number."""
        if operation in ("variable", "each") and isinstance(datum, int):
            self.free = frozenset([datum]) if operation == "variable" else self.free - {datum}


Maybe: TypeAlias = Formula | None


def make(operation: str, *arguments: Formula, datum: object = None) -> Formula:
    key = (operation, datum, *map(id, arguments))
    if (formula := _made.get(key)) is None:
        formula = _made[key] = Formula(operation, arguments, datum)
    return formula


def op(operation: str, *arguments: Maybe | int | str) -> Maybe:
    """An operation that is NULL if an argument is. Integers and strings are literals."""
    formulas = [literal(item) if isinstance(item, int | str) else item for item in arguments]
    known = [formula for formula in formulas if formula is not None]
    return make(operation, *known) if len(known) == len(arguments) else None


def literal(value: int | str) -> Formula:
    if isinstance(value, str):
        return make("string", datum=value)
    return make(str(value).upper() if isinstance(value, bool) else f"({value})")


def column(name: str) -> Formula:
    return make(name)


TRUE, FALSE = literal(True), literal(False)


def first(*choices: Maybe) -> Maybe:
    """The first that is not NULL."""
    known = list(dict.fromkeys(choice for choice in choices if choice is not None))
    if len(known) < 2:
        return known[0] if known else None
    return make(f"coalesce({_places(len(known), ', ')})", *known)


def when(condition: Maybe, then: Maybe, otherwise: Maybe = None) -> Maybe:
    """`then` if the condition is true, and `otherwise` if it is false or NULL."""
    if condition is None or condition is FALSE or condition is TRUE:
        return then if condition is TRUE else otherwise
    if then is None and otherwise is None:
        return None
    if otherwise is None:
        return op("CASE WHEN {0} THEN {1} END", condition, then)
    return op("CASE WHEN {0} THEN {1} ELSE {2} END", condition, then or make("NULL"), otherwise)


def either(condition: Maybe, then: Maybe, otherwise: Maybe) -> Maybe:
    """Like `when`, but a NULL condition gives NULL."""
    if then is None or otherwise is None or condition is TRUE or condition is FALSE:
        return first(when(condition, then), when(negation(condition), otherwise))
    return op("CASE WHEN {0} THEN {1} WHEN NOT {0} THEN {2} END", condition, then, otherwise)


def negation(condition: Maybe) -> Maybe:
    if condition is TRUE or condition is FALSE:
        return FALSE if condition is TRUE else TRUE
    return op("(NOT {0})", condition)


def exists(formula: Maybe) -> Maybe:
    """True where the formula is not NULL. Elsewhere it may be either false or NULL."""
    if formula is not None and (formula.operation == "string" or formula in (TRUE, FALSE)):
        return TRUE
    return op("({0} IS NOT NULL)", formula)


def both(*conditions: Maybe) -> Maybe:
    """True where all the conditions are. Elsewhere it may be either false or NULL."""
    open_ones = [condition for condition in dict.fromkeys(conditions) if condition is not TRUE]
    if len(open_ones) < 2:
        return open_ones[0] if open_ones else TRUE
    return op(f"({_places(len(open_ones), ' AND ')})", *open_ones)


def some(*conditions: Maybe) -> Maybe:
    """SQL's OR."""
    known = [condition for condition in dict.fromkeys(conditions) if condition is not None]
    if len(known) < 2 or TRUE in known:
        return TRUE if TRUE in known else first(*known)
    return op(f"({_places(len(known), ' OR ')})", *known)


def _places(number: int, separator: str) -> str:
    return separator.join(f"{{{position}}}" for position in range(number))


def each(items: Maybe, function: Callable[[Formula], Maybe]) -> Maybe:
    """The list of the function's results."""
    if items is None:
        return None
    number = next(_variables)
    body = function(make("variable", datum=number)) or make("no_text")
    return make("each", items, body, datum=number)


def let(value: Maybe, function: Callable[[Maybe], Maybe], *, always: bool = False) -> Maybe:
    """The function's result, for which the value is computed only once.

    With `always`, even a column is named only once.
    """
    if value is None or not (value.arguments or always):
        return function(value)
    return op("at", each(op("single", value), function), 0)


def select(columns: Mapping[str, Maybe], source: str, spellings: Spellings) -> str:
    """A SELECT of these formulas, which name the columns of `source`."""
    printer = _Printer([formula for formula in columns.values() if formula], spellings)
    for layer in printer.layers(None, printer.order):
        texts = [printer.text(formula) for formula in layer]
        names = [printer.name(formula, "{}") for formula in layer]
        added = ", ".join(f"{text} AS {name}" for text, name in zip(texts, names, strict=True))
        source = f"(SELECT *, {added} FROM {source})"
    texts = [f"{printer.text(f) if f else 'NULL'} AS {name}" for name, f in columns.items()]
    return f"SELECT {', '.join(texts)} FROM {source}"


def inline(formula: Maybe, spellings: Spellings) -> str:
    """A small formula's SQL, in which no part is shared."""
    return _Printer([formula], spellings).text(formula) if formula else "NULL"


class _Printer:
    """A shared part becomes a column of a subquery or, within a lambda, a field of a struct."""

    def __init__(self, roots: Sequence[Formula], spellings: Spellings) -> None:
        self._spellings, self._uses = spellings, Counter(roots)
        self._names: dict[Formula, str] = {}
        self.order: list[Formula] = []
        self._numbers = count()
        seen, waiting = set(), [(root, False) for root in roots]
        while waiting:
            formula, is_done = waiting.pop()
            if is_done:
                self.order.append(formula)
            elif formula not in seen:
                seen.add(formula)
                waiting += [(formula, True), *((a, False) for a in formula.arguments)]
                for argument in self._mentions(formula):
                    self._uses[argument] += 1
        self._positions = {formula: position for position, formula in enumerate(self.order)}

    def layers(self, variable: int | None, parts: Sequence[Formula]) -> list[list[Formula]]:
        """The shared parts of one scope. Those of a layer use only those of earlier layers."""
        levels: dict[Formula, int] = {}
        costs: dict[Formula, int] = {}
        layers: list[list[Formula]] = []
        worth = _WORTH_A_COLUMN if variable is None else _WORTH_A_FIELD
        for formula in parts:
            level = cost = 0
            if formula.arguments and formula not in self._names:
                level = max(levels[argument] for argument in formula.arguments)
                cost = sum(costs[argument] for argument in self._mentions(formula))
                cost += _COSTS.get(formula.operation, 1)
            is_here = max(formula.free, default=None) == variable
            if is_here and (self._uses[formula] - 1) * cost >= worth:
                layers += [[] for _ in range(level + 1 - len(layers))]
                layers[level].append(formula)
                level, cost = level + 1, 0
            levels[formula], costs[formula] = level, cost
        return layers

    def _parts(self, root: Formula) -> list[Formula]:
        """What its SQL spells out or names, with each part after its arguments."""
        found, waiting = {root}, [root]
        while waiting:
            if (formula := waiting.pop()) not in self._names:
                new = set(formula.arguments) - found
                found |= new
                waiting += new
        return sorted(found, key=self._positions.__getitem__)

    def _mentions(self, formula: Formula) -> Iterator[Formula]:
        """Each argument, as often as the SQL has it."""
        template = self._template(formula)
        for position, argument in enumerate(formula.arguments):
            yield from [argument] * max(1, template.count(f"{{{position}}}"))

    def name(self, formula: Formula, form: str) -> str:
        name = f"_t{next(self._numbers)}"
        self._names[formula] = form.format(name)
        return name

    def text(self, formula: Formula) -> str:
        if formula in self._names:
            return self._names[formula]
        if formula.operation == "string":
            return self._spellings.string(str(formula.datum))
        if formula.operation == "each":
            return self._each(formula)
        return self._template(formula).format(*map(self.text, formula.arguments))

    def _template(self, formula: Formula) -> str:
        return self._spellings.operations.get(formula.operation, formula.operation)

    def _each(self, formula: Formula) -> str:
        assert isinstance(formula.datum, int)
        outer, spellings = dict(self._names), self._spellings
        items, body = self.text(formula.arguments[0]), formula.arguments[1]
        variable, item = make("variable", datum=formula.datum), f"_v{next(self._numbers)}"
        self._names[variable], kept = item, [variable]
        for layer in self.layers(formula.datum, self._parts(body)):
            texts = [self.text(part) for part in (*kept, *layer)]
            kept, row = [*kept, *layer], f"_v{next(self._numbers)}"
            fields = [self.name(part, f"{row}.{{}}") for part in kept]
            struct = spellings.struct(dict(zip(fields, texts, strict=True)))
            items, item = spellings.operations["transform"].format(items, item, struct), row
        text = spellings.operations["transform"].format(items, item, self.text(body))
        self._names = outer
        return text
