"""What an expression means, worked out by Python's own operators. It shares no code with Loom."""

import ast
import math
import operator
import re
from functools import lru_cache, reduce

_BINARY = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
_UNARY = {
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: lambda value: ~(value + 0),
}
_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_AS_IN_PYTHON = {"len": len, "abs": abs, "all": all, "any": any, "bool": bool, "list": list}
_MOST_ITEMS = 100_000


class NotComputable(Exception):
    """Python raises, or the expression passes one of Loom's limits."""


class PastLimit(NotComputable):
    """Loom gives Python's value, or an error."""


def evaluate(text, names, *, limits=True):
    """The value, given each name's. `name.key` reads a dict, and `$p` is `names["$p"]`."""
    names = {name.replace("$", "dollar_"): value for name, value in names.items()}
    try:
        return _Meaning(names, limits).value(_parsed(text))
    except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise NotComputable(repr(error)) from error


def holds(text, names):
    """The expression as a condition."""
    try:
        return bool(evaluate(text, names))
    except NotComputable:
        return False


def equal(left, right):
    """`==`, except that True equals no number, and None equals nothing."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    return left is not None and isinstance(left, bool) == isinstance(right, bool) and left == right


@lru_cache(maxsize=64)
def _parsed(text):
    outside_strings = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\$"""
    text = re.sub(outside_strings, lambda found: found[1] or "dollar_", text)
    return ast.parse(f"({text}\n)", mode="eval").body


def _leaves(value):
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _is_unwieldy(value):
    return isinstance(value, int) and not -(2**127) <= value < 2**127


def _are(kind, *values):
    return all(isinstance(value, kind) for value in values)


class _Meaning:
    def __init__(self, names, limits):
        self.names, self.limits = names, limits

    def limit(self, is_past):
        if is_past and self.limits:
            raise PastLimit

    def value(self, node):
        if node is None:
            return None
        result = getattr(self, f"_{type(node).__name__.lower()}")(node)
        if isinstance(result, complex):
            raise PastLimit
        self.limit(any(map(_is_unwieldy, _leaves(result))))
        return list(result) if isinstance(result, tuple) else result

    def _constant(self, node):
        return node.value

    def _name(self, node):
        return self.names[node.id]

    def _list(self, node):
        return list(map(self.value, node.elts))

    _tuple = _set = _list

    def _key(self, owner, key):
        is_property = isinstance(owner, ast.Name | ast.Attribute)
        value = getattr(self, f"_{type(owner).__name__.lower()}" if is_property else "value")(owner)
        return value.get(key) if isinstance(value, dict) else None

    def _attribute(self, node):
        return self._key(node.value, node.attr)

    def _subscript(self, node):
        match node.slice:
            case ast.Constant(str(key)):
                return self._key(node.value, key)
            case ast.Slice(start, stop, step):
                owner, *bounds = map(self.value, (node.value, start, stop, step))
                self.limit(_are(int, bounds[2]) and abs(bounds[2]) >= 2**63)
                return owner[slice(*bounds)]
        return self.value(node.value)[self.value(node.slice)]

    def _unaryop(self, node):
        return _UNARY[type(node.op)](self.value(node.operand))

    def _binop(self, node):
        left, right, kind = self.value(node.left), self.value(node.right), type(node.op)
        self.limit(kind is ast.Mod and _are(str, left))
        self.limit(kind is ast.BitOr and _are(dict, left))
        if _are(int, left, right):
            self.limit(kind is ast.Div and max(abs(left), abs(right)) > 2**53)
            self.limit(kind in (ast.LShift, ast.RShift) and right > 126)
            self.limit(kind is ast.Mod and left == -(2**127))
            grows = (kind is ast.Pow and abs(left) > 1) or (kind is ast.LShift and left)
            if grows and right > 1000:
                raise PastLimit
        for items, times in (left, right), (right, left):
            is_repeated = kind is ast.Mult and _are(list | str, items) and _are(int, times)
            if is_repeated and max(len(items), 1) * times > _MOST_ITEMS:
                raise PastLimit
        return _BINARY[kind](left, right)

    def _boolop(self, node):
        for operand in node.values:
            if bool(result := self.value(operand)) == isinstance(node.op, ast.Or):
                break
        return result

    def _ifexp(self, node):
        return self.value(node.body if self.value(node.test) else node.orelse)

    def _compare(self, node):
        left = self.value(node.left)
        for sign, right in zip(node.ops, map(self.value, node.comparators), strict=True):
            if not self._related(type(sign), left, right):
                return False
            left = right
        return True

    def _related(self, sign, left, right):
        if sign in (ast.Is, ast.IsNot):
            return (left is right) == (sign is ast.Is)
        if sign in (ast.Eq, ast.NotEq):
            return self._equal(left, right) == (sign is ast.Eq)
        if sign in _ORDERS:
            self._limit_order([left, right])
            return _ORDERS[sign](left, right)
        if isinstance(right, list):
            return any(self._equal(left, item) for item in right) == (sign is ast.In)
        return (left in right) == (sign is ast.In)

    def _equal(self, left, right):
        big = {type(n) for n in _leaves([left, right]) if _are(int | float, n) and abs(n) >= 1e16}
        is_near = _are(int | float, left, right) and max(abs(left), abs(right)) < 2**127
        self.limit(len(big) > 1 and not is_near)
        return equal(left, right)

    def _limit_order(self, values):
        lists = [value for value in values if isinstance(value, list)]
        self.limit(any(_are(list | dict, item) for items in lists for item in items))
        self.limit(2.0**127 in [value for value in _leaves(values) if _are(float, value)])

    def _items(self, item, loops):
        if not loops:
            yield self.value(item)
            return
        for element in self.value(loops[0].iter):
            inner = _Meaning({**self.names, loops[0].target.id: element}, self.limits)
            if all(map(inner.value, loops[0].ifs)):
                yield from inner._items(item, loops[1:])

    def _listcomp(self, node):
        return list(self._items(node.elt, node.generators))

    _generatorexp = _listcomp

    def _joinedstr(self, node):
        return "".join(map(self.value, node.values))

    def _formattedvalue(self, node):
        layout, value = self.value(node.format_spec), self.value(node.value)
        self.limit(str(layout).endswith("f") and _are(int | float, value) and abs(value) >= 2**53)
        return format(value, layout) if layout else self._call_str(value)

    def _call(self, node):
        name, arguments = getattr(node.func, "id", None), node.args
        if name is None:
            name, arguments = node.func.attr, [node.func.value, *arguments]
        if name in ("all", "any") and isinstance(lazy := arguments[0], ast.GeneratorExp):
            return _AS_IN_PYTHON[name](self._items(lazy.elt, lazy.generators))
        function = _AS_IN_PYTHON.get(name) or getattr(self, f"_call_{name}")
        options = {keyword.arg: self.value(keyword.value) for keyword in node.keywords}
        return function(*map(self.value, arguments), **options)

    def _call_str(self, value):
        self.limit(_are(dict, value))
        for item in value if isinstance(value, list) else ():
            self.limit(_are(list | dict, item))
            self.limit(_are(str, item) and ascii(item) != f"'{item}'")
        return str(value)

    def _call_int(self, value):
        self.limit(_are(str, value) and not re.fullmatch(r"[ -~\t\n\r\f]*", value))
        return int(value)

    def _call_float(self, value):
        self.limit(_are(str, value) and not re.fullmatch(r"[ -~\t\n\r\f]*", value))
        return float(value)

    def _call_round(self, value, digits=None):
        if isinstance(digits, int):
            self.limit(not 0 <= digits <= 99 if _are(float, value) else digits < -38)
            if digits < -1000 and _are(int, value):
                raise PastLimit
        return round(value, digits)

    def _fold(self, combine, items, start):
        """From left to right. Python's own `sum` rounds differently from version to version."""

        def step(total, item):
            self.limit(not _are(int | float, item))
            self.limit(_is_unwieldy(total := combine(total, item)))
            return total

        self.limit(not _are(int | float, start) or _are(bool, start))
        if combine is operator.mul and not _are(int | float, *items):
            self.limit(True)
            if any(_are(list | str, item) for item in items):
                raise PastLimit  # the repetition may not fit in memory
        return reduce(step, items, start)

    def _call_sum(self, items, start=0):
        if isinstance(start, str):
            raise TypeError("sum cannot join strings")
        return self._fold(operator.add, items, start + 0 if _are(bool, start) else start)

    def _call_prod(self, items):
        return self._fold(operator.mul, items, 1)

    def _call_sorted(self, items, reverse=False):
        self.limit(len(items) > 1 and any(_are(list, item) or item != item for item in items))
        return sorted(items, reverse=bool(reverse))

    def _extreme(self, pick, values):
        if 1 < len(values) <= 4:
            self._limit_order(list(values))
        else:
            self._call_sorted(values[0] if len(values) == 1 else values)
        return pick(*values)

    def _call_min(self, *values):
        return self._extreme(min, values)

    def _call_max(self, *values):
        return self._extreme(max, values)

    def _call_reversed(self, items):
        return list(reversed(items))

    def _call_range(self, *bounds):
        numbers = range(*bounds)
        self.limit(any(abs(bound) >= 2**63 for bound in bounds))
        if numbers[_MOST_ITEMS:]:
            raise PastLimit
        return list(numbers)

    def _call_isclose(self, left, right, **tolerances):
        return math.isclose(left, right, **tolerances)

    def _call_startswith(self, text, affix):
        return text.startswith(tuple(affix) if isinstance(affix, list) else affix)

    def _call_endswith(self, text, affix):
        return text.endswith(tuple(affix) if isinstance(affix, list) else affix)
