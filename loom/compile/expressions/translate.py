"""An expression's tree to a formula."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from loom.compile.expressions import arithmetic, comparison, sequences
from loom.compile.expressions.dynamic import (
    FAILED,
    Dynamic,
    are_valid,
    chosen,
    constant,
    from_items,
    from_json,
    from_outcome,
    is_unset,
)
from loom.compile.expressions.formula import (
    TRUE,
    Maybe,
    either,
    exists,
    first,
    literal,
    make,
    negation,
    op,
    some,
    when,
)
from loom.compile.expressions.limits import Limit, limits
from loom.language.expression import Expression, Given, Input
from loom.language.operand_loops import invariants_of

_FEW_ARGUMENTS = 4
"""`min` and `max` sort more than these, since each comparison would take a subquery."""
_SKIPPED = ""
"""In place of an item that a comprehension's `if` leaves out. It is no JSON."""

_BINARY: dict[type, Callable[[Dynamic, Dynamic], Dynamic]] = {
    ast.Add: arithmetic.add,
    ast.Sub: partial(arithmetic.simple, "subtract"),
    ast.Mult: arithmetic.multiply,
    ast.Div: arithmetic.divide,
    ast.FloorDiv: arithmetic.floor_divide,
    ast.Mod: arithmetic.modulo,
    ast.Pow: arithmetic.power,
    ast.LShift: partial(arithmetic.shift, up=True),
    ast.RShift: partial(arithmetic.shift, up=False),
    ast.BitAnd: partial(arithmetic.bits, "and_bits"),
    ast.BitOr: partial(arithmetic.bits, "or_bits"),
    ast.BitXor: partial(arithmetic.bits, "xor_bits"),
}
_UNARY: dict[type, Callable[[Dynamic], Dynamic]] = {
    ast.Not: lambda value: Dynamic(flag=negation(value.truth)),
    ast.USub: arithmetic.negative,
    ast.UAdd: lambda value: Dynamic(whole=value.integer, real=value.real),
    ast.Invert: lambda value: Dynamic(whole=op("subtract", -1, value.integer)),
}
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def _extreme(*values: Dynamic, greatest: bool) -> Dynamic:
    if len(values) == 1:
        return comparison.extreme(values[0], greatest=greatest)
    if len(values) > _FEW_ARGUMENTS:
        return comparison.extreme(_listed(values), greatest=greatest)
    sign = ">" if greatest else "<"
    return reduce(lambda best, new: chosen(comparison.ordered(sign, new, best), new, best), values)


def _range(*bounds: Dynamic) -> Dynamic:
    start, stop, *step = (constant(0), *bounds) if len(bounds) == 1 else bounds
    return sequences.integers_from(start, stop, step[0] if step else constant(1))


def _sum(values: Dynamic, start: Dynamic | None = None) -> Dynamic:
    return arithmetic.fold("sum", values, start or constant(0))


def _one_more(*counts: Dynamic) -> Dynamic:
    """Than the greatest of some small integers."""
    greatest = reduce(partial(op, "greatest({0}, {1})"), (op("small", n.whole) for n in counts))
    return Dynamic(whole=op("({0} + 1)", greatest), bits=63)


def _listed(values: Sequence[Dynamic]) -> Dynamic:
    return from_items(_balanced("append", [op("single", value.json) for value in values]))


_FUNCTIONS: dict[str, Callable[..., Dynamic]] = {
    "len": sequences.length,
    "abs": arithmetic.absolute,
    "min": partial(_extreme, greatest=False),
    "max": partial(_extreme, greatest=True),
    "sum": _sum,
    "prod": lambda values: arithmetic.fold("product", values, constant(1)),
    "all": lambda values: sequences.decides(values.elements, False),
    "any": lambda values: sequences.decides(values.elements, True),
    "sorted": comparison.in_order,
    "reversed": lambda values: Dynamic(items=op("reverse", values.elements)),
    "list": lambda values: Dynamic(items=values.elements),
    "range": _range,
    "round": arithmetic.rounded,
    "int": arithmetic.to_int,
    "float": arithmetic.to_float,
    "str": arithmetic.to_str,
    "bool": lambda value: Dynamic(flag=value.truth),
    "isclose": comparison.is_close,
    "startswith": partial(sequences.has_affix, "startswith"),
    "endswith": partial(sequences.has_affix, "endswith"),
    # The rest are for what stands in braces and in clauses. No text can name them.
    "one more": _one_more,
    "as key": lambda value: Dynamic(string=comparison.normal_json(value.json)),
    "any holds": lambda *tests: Dynamic(flag=some(*(test.truth for test in tests))),
    "all exist": lambda *values: Dynamic(flag=when(are_valid(*values), TRUE)),
    "is alike": lambda *sides: Dynamic(flag=comparison.equal(*sides, none_is_known=True)),
}


def translate(expression: Expression, given: Callable[[Input], Dynamic]) -> Dynamic:
    return _Translator(expression, given, {}).value(expression.tree)


def translate_test(expression: Expression, given: Callable[[Input], Dynamic]) -> Dynamic:
    """Whether the expression is true."""
    return _Translator(expression, given, {}).test(expression.tree)


def cannot_compute(expression: Expression, reason: str) -> str:
    """The text of a failure."""
    return (
        f"{FAILED}{expression.text} cannot be computed: {reason} ({expression.place.line}){FAILED}"
    )


class _Translator:
    def __init__(
        self,
        expression: Expression,
        given: Callable[[Input], Dynamic],
        names: Mapping[str, Dynamic],
    ) -> None:
        self._expression = expression
        self._given = given
        self._names = names

    def test(self, node: ast.expr) -> Dynamic:
        return self._applied("bool", _FUNCTIONS["bool"], self.value(node))

    def value(self, node: Any) -> Dynamic:
        value, applied = self.value, self._applied
        match node:
            case Given():
                return self._given(node.input)
            case None:
                return constant(None)
            case ast.Constant(literal_):
                return constant(literal_)
            case ast.Name(name):
                return self._names[name]
            case ast.BinOp(left, operator, right):
                return applied(type(operator), _BINARY[type(operator)], value(left), value(right))
            case ast.UnaryOp(operator, operand):
                return applied(type(operator), _UNARY[type(operator)], value(operand))
            case ast.BoolOp(operator, operands):
                is_and = isinstance(operator, ast.And)
                return self._short_circuit(list(map(value, operands)), is_and)
            case ast.Compare(left, operators, rights):
                sides = list(map(value, [left, *rights]))
                flags = [
                    applied(type(sign), partial(_compare, sign), one, other)
                    for sign, one, other in zip(operators, sides, sides[1:], strict=False)
                ]
                return self._short_circuit(flags, True)
            case ast.IfExp(test, then, otherwise):
                return _branch(self.test(test), value(then), value(otherwise))
            case ast.Attribute(owner, key):
                return applied(ast.Attribute, partial(sequences.at_key, key=key), value(owner))
            case ast.Subscript(owner, ast.Slice(start, stop, step)):
                return applied(ast.Slice, sequences.sliced, *map(value, (owner, start, stop, step)))
            case ast.Subscript(owner, index):
                return applied(ast.Subscript, sequences.item_at, value(owner), value(index))
            case ast.List(items) if all(isinstance(item, ast.Constant) for item in items):
                return constant([item.value for item in items])  # type: ignore[attr-defined]
            case ast.List(items):
                return applied(ast.List, lambda *own: _listed(own), *map(value, items))
            case ast.ListComp() | ast.GeneratorExp():
                outcomes = self._comprehension(node.elt, node.generators, value=_Translator.value)
                items_ = when(exists(outcomes.failure), None, outcomes.items)
                return replace(from_items(items_), failure=outcomes.failure)
            case ast.JoinedStr(pieces):
                return applied(ast.JoinedStr, _joined, *map(value, pieces))
            case ast.FormattedValue(shown, _, ast.Constant(str(layout))):
                show = partial(arithmetic.to_str, layout=layout)
                return applied(f"format {layout[-1:]}", show, value(shown))
            case ast.Call(ast.Name("all" | "any" as name), [ast.GeneratorExp() as lazy]):
                outcomes = self._comprehension(lazy.elt, lazy.generators, value=_Translator.test)
                decision = sequences.decides(outcomes.items, name == "any")
                return replace(
                    decision, failure=when(is_unset(decision.is_valid), outcomes.failure)
                )
        names = [keyword.arg for keyword in node.keywords]

        def call(*operands: Dynamic) -> Dynamic:
            options = dict(zip(names, operands[len(node.args) :], strict=True))
            return _FUNCTIONS[node.func.id](*operands[: len(node.args)], **options)

        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        return applied(node.func.id, call, *map(value, arguments))

    def _applied(
        self, operation: Any, compute: Callable[..., Dynamic], *operands: Dynamic
    ) -> Dynamic:
        """An operation that needs all its operands, and so fails where one of them does."""
        result = compute(*operands)
        if operation in ("any holds", "all exist"):  # which have no limits of their own
            failure = first(*(operand.failure for operand in operands))
            return replace(result, failure=when(is_unset(result.is_valid), failure))
        own = first(*map(self._failure, limits(operation, operands)))
        failure = first(*(o.failure for o in operands), when(is_unset(result.is_valid), own))
        return replace(result, failure=failure)

    def _failure(self, limit: Limit) -> Maybe:
        if limit.has_value is None:
            return None
        return when(limit.has_value, literal(cannot_compute(self._expression, limit.reason)))

    def _short_circuit(self, values: list[Dynamic], is_and: bool) -> Dynamic:
        """In halves, since both operators are associative, and so a long chain is not deep."""
        if len(values) == 1:
            return values[0]
        middle = len(values) // 2
        left = self._short_circuit(values[:middle], is_and)
        right = self._short_circuit(values[middle:], is_and)
        test = self._applied("bool", _FUNCTIONS["bool"], left)
        left = replace(left, failure=None)  # the test has it
        return _branch(test, right, left) if is_and else _branch(test, left, right)

    def _comprehension(
        self,
        item: ast.expr,
        loops: Sequence[Any],
        value: Callable[[_Translator, ast.expr], Dynamic],
    ) -> Dynamic:
        """The items' JSON, with NULL for one that raises and its text for one that fails."""
        loop, *inner_loops = loops
        may_fail = False
        is_zipped = isinstance(loop.target, ast.Tuple)
        targets = loop.target.elts if is_zipped else [loop.target]
        lists = loop.iter.args if is_zipped else [loop.iter]
        sources = [self._applied("list", _FUNCTIONS["list"], self.value(own)) for own in lists]

        def one(outer: Mapping[str, Dynamic], row: Sequence[Maybe]) -> Maybe:
            nonlocal may_fail
            names = dict(outer)
            for target, text in zip(targets, row, strict=True):
                names[target.id] = from_json(text)
            inner = _Translator(self._expression, self._given, names)
            is_kept = inner._short_circuit([*map(inner.test, loop.ifs), constant(True)], True)
            if inner_loops:
                kept = inner._comprehension(item, inner_loops, value)
                outcome = either(is_kept.truth, kept.items, make("no_items"))
            else:
                kept = value(inner, item)
                outcome = either(is_kept.truth, kept.json, literal(_SKIPPED))
            failure = first(is_kept.failure, when(is_kept.truth, kept.failure))
            may_fail = failure is not None
            if inner_loops:
                return first(outcome, op("single", first(failure, make("no_text"))))
            return first(outcome, failure)

        def every(names: Mapping[str, Dynamic]) -> Maybe:
            return sequences.each_row([source.items for source in sources], partial(one, names))

        results = self._with_invariants(invariants_of(loop), every)
        if inner_loops:
            results = op("flatten", results)
        elif loop.ifs:
            results = op("without", results, _SKIPPED)
        failure = op("at", op("starting", results, FAILED), 0) if may_fail else None
        return Dynamic(items=results, failure=first(*(own.failure for own in sources), failure))

    def _with_invariants(
        self, invariants: Sequence[ast.keyword], loop: Callable[[Mapping[str, Dynamic]], Maybe]
    ) -> Maybe:
        """The loop's result, given names for values that are computed once before it."""
        if not invariants:
            return loop(self._names)

        def once(row: Sequence[Maybe]) -> Maybe:
            names = dict(self._names)
            for invariant, text in zip(invariants, row, strict=True):
                names[str(invariant.arg)] = from_outcome(text)
            return loop(names)

        values = [self.value(invariant.value) for invariant in invariants]
        texts = [first(value.json, value.failure) or make("no_text") for value in values]
        return op("at", sequences.each_row([op("single", text) for text in texts], once), 0)


def _branch(test: Dynamic, then: Dynamic, otherwise: Dynamic) -> Dynamic:
    failure = first(test.failure, either(test.truth, then.failure, otherwise.failure))
    return replace(chosen(test.truth, then, otherwise), failure=failure)


def _joined(*pieces: Dynamic) -> Dynamic:
    texts = [piece.string for piece in pieces]
    return Dynamic(string=_balanced("concat", texts or [literal("")]))


def _compare(operator: ast.cmpop, left: Dynamic, right: Dynamic) -> Dynamic:
    match operator:
        case ast.Is() | ast.IsNot():
            result = comparison.is_singleton(left, right.known)
        case ast.Eq() | ast.NotEq():
            result = comparison.equal(left, right)
        case ast.In() | ast.NotIn():
            result = comparison.contains(right, left)
        case _:
            result = comparison.ordered(_SIGNS[type(operator)], left, right)
    is_negated = isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn)
    return Dynamic(flag=negation(result) if is_negated else result)


def _balanced(operation: str, parts: list[Maybe]) -> Maybe:
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2
    return op(operation, _balanced(operation, parts[:middle]), _balanced(operation, parts[middle:]))
