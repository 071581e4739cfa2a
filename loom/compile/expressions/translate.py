"""An expression's tree to a formula."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from loom.compile.expressions import arithmetic, comparison, sequences
from loom.compile.expressions.dynamic import Dynamic, chosen, constant, from_items, from_json
from loom.compile.expressions.formula import (
    FALSE,
    Maybe,
    each,
    either,
    first,
    literal,
    make,
    negation,
    op,
)
from loom.language.expression import Expression, Given, Input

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
    # The next two are for what stands in a term's braces. No text can name them.
    "is true": lambda value: Dynamic(flag=first(value.truth, FALSE)),
    "is alike": lambda *sides: Dynamic(flag=comparison.equal(*sides, none_is_known=True)),
}


def translate(expression: Expression, given: Callable[[Input], Dynamic]) -> Dynamic:
    return _Translator(given, {}).value(expression.tree)


class _Translator:
    def __init__(self, given: Callable[[Input], Dynamic], names: Mapping[str, Dynamic]) -> None:
        self._given, self._names = given, names

    def value(self, node: Any) -> Dynamic:
        value = self.value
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
                return _BINARY[type(operator)](value(left), value(right))
            case ast.UnaryOp(operator, operand):
                return _UNARY[type(operator)](value(operand))
            case ast.BoolOp(operator, operands):
                return _short_circuit(list(map(value, operands)), isinstance(operator, ast.And))
            case ast.Compare(left, operators, rights):
                sides = list(map(value, [left, *rights]))
                flags = map(_compare, operators, sides, sides[1:])
                return _short_circuit([Dynamic(flag=flag) for flag in flags], True)
            case ast.IfExp(test, then, otherwise):
                return chosen(value(test).truth, value(then), value(otherwise))
            case ast.Attribute(owner, key):
                return sequences.at_key(value(owner), key)
            case ast.Subscript(owner, ast.Slice(start, stop, step)):
                return sequences.sliced(value(owner), value(start), value(stop), value(step))
            case ast.Subscript(owner, index):
                return sequences.item_at(value(owner), value(index))
            case ast.List(items) if all(isinstance(item, ast.Constant) for item in items):
                return constant([item.value for item in items])  # type: ignore[attr-defined]
            case ast.List(items):
                return _listed(list(map(value, items)))
            case ast.ListComp() | ast.GeneratorExp():
                return from_items(self._comprehension(node.elt, node.generators))
            case ast.JoinedStr(pieces):
                texts = [value(piece).string for piece in pieces]
                return Dynamic(string=_balanced("concat", texts or [literal("")]))
            case ast.FormattedValue(shown, _, ast.Constant(str(layout))):
                return arithmetic.to_str(value(shown), layout)
            case ast.Call(ast.Name("all" | "any" as name), [ast.GeneratorExp() as lazy]):
                outcomes = self._comprehension(lazy.elt, lazy.generators)
                return sequences.decides(outcomes, name == "any")
        options = {keyword.arg: value(keyword.value) for keyword in node.keywords}
        return _FUNCTIONS[node.func.id](*map(value, node.args), **options)

    def _comprehension(self, item: ast.expr, loops: Sequence[Any]) -> Maybe:
        """The items' JSON, with NULL for one that raises."""
        loop, *inner_loops = loops

        def one(text: Maybe) -> Maybe:
            inner = _Translator(self._given, {**self._names, loop.target.id: from_json(text)})
            tests = [*map(inner.value, loop.ifs), constant(True)]
            is_kept = _short_circuit(tests, True).truth
            if not inner_loops:
                return either(is_kept, inner.value(item).json, literal(_SKIPPED))
            items = either(is_kept, inner._comprehension(item, inner_loops), make("no_items"))
            return first(items, op("single", make("no_text")))

        results = each(self.value(loop.iter).elements, one)
        if inner_loops:
            return op("flatten", results)
        return op("without", results, _SKIPPED) if loop.ifs else results


def _compare(operator: ast.cmpop, left: Dynamic, right: Dynamic) -> Maybe:
    match operator:
        case ast.Is() | ast.IsNot():
            result = comparison.is_singleton(left, right.known)
        case ast.Eq() | ast.NotEq():
            result = comparison.equal(left, right)
        case ast.In() | ast.NotIn():
            result = comparison.contains(right, left)
        case _:
            return comparison.ordered(_SIGNS[type(operator)], left, right)
    return negation(result) if isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn) else result


def _short_circuit(values: list[Dynamic], is_and: bool) -> Dynamic:
    """In halves, since both operators are associative, and so a long chain is not deep."""
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    left, right = (_short_circuit(half, is_and) for half in (values[:middle], values[middle:]))
    return chosen(left.truth, right, left) if is_and else chosen(left.truth, left, right)


def _balanced(operation: str, parts: list[Maybe]) -> Maybe:
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2
    return op(operation, _balanced(operation, parts[:middle]), _balanced(operation, parts[middle:]))
