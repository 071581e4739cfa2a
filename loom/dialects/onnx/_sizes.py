"""Arithmetic on sizes that are only known as symbols.

A size is an integer, a name, a formula in braces such as `{2*N + 1}`, or None if it is unknown.
A formula is a polynomial in one fixed spelling. Its factors are names and calls of the functions
below, and none of them is ever negative.
"""

from __future__ import annotations

import ast
import hashlib
import keyword
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import TypeAlias

Size: TypeAlias = int | str | None
_Terms: TypeAlias = dict[tuple[str, ...], int]
"""The coefficient of each product of factors."""

INVENTED = "?"
"""Starts a name that stands for one size, of which nothing else is known."""
LARGEST = 2**31 - 1
"""No axis is taken to be longer, since exporters write this for "to the end"."""
_LONGEST_FORMULA = 160
_cached = lru_cache(maxsize=1 << 14)


def is_invented(size: Size) -> bool:
    return isinstance(size, str) and INVENTED in size


def opaque(*causes: object) -> str:
    """A name for a size that depends on these alone."""
    return INVENTED + hashlib.blake2b(repr(causes).encode(), digest_size=8).hexdigest()


@_cached
def add(a: Size, b: Size) -> Size:
    if a is None or b is None:
        return None
    total = Counter(_terms(a))
    total.update(_terms(b))
    return _spelt(total)


def subtract(a: Size, b: Size) -> Size:
    return add(a, multiply(b, -1))


@_cached
def multiply(a: Size, b: Size) -> Size:
    if a is None or b is None:
        return None
    total: Counter[tuple[str, ...]] = Counter()
    for left, m in _terms(a).items():
        for right, n in _terms(b).items():
            total[tuple(sorted(left + right))] += m * n
    return _spelt(total)


def product(sizes: Iterable[Size]) -> Size:
    start: Size = 1
    return reduce(multiply, sizes, start)


@_cached
def divide(a: Size, b: Size) -> Size:
    """Rounded towards zero, on a run where `b` is not zero."""
    if a is None or b is None or b == 0:
        return None
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    if (exact := _quotient(a, b)) is not None:
        return exact
    return _call("div", a, b) if is_natural(a) and is_natural(b) else None


def is_natural(size: Size) -> bool:
    """Whether it is known never to be negative."""
    return size is not None and all(n >= 0 for n in _terms(size).values())


def is_positive(size: Size) -> bool:
    return is_natural(subtract(size, 1))


def minimum(a: Size, b: Size) -> Size:
    if _is_at_most(a, b) or _is_at_most(b, a):
        return a if _is_at_most(a, b) else b
    return _call("min", *sorted((a, b), key=str)) if is_natural(a) and is_natural(b) else None


def maximum(a: Size, b: Size) -> Size:
    if _is_at_most(a, b) or _is_at_most(b, a):
        return b if _is_at_most(a, b) else a
    return _call("max", *sorted((a, b), key=str)) if is_natural(a) or is_natural(b) else None


@_cached
def broadcast(a: Size, b: Size) -> Size:
    """On a run that succeeds: the two are equal, or one of them is 1."""
    if a in (1, b) or b == 1:
        return b if a == 1 else a
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    if a is None or b is None:
        return None
    for one, other in (sorted((a, b)), sorted((a, b), reverse=True)):
        if _assuming(other, _implied(one, 1), 1) == 1:
            return one
    return _call("broadcast", *sorted((a, b)))


@_cached
def nonzero(size: Size, otherwise: Size) -> Size:
    """`size`, unless that is 0. This is how Reshape reads a size."""
    if size == 0:
        return otherwise
    if size == otherwise or is_positive(size):
        return size
    if size is None or otherwise is None or not is_natural(size):
        return None
    otherwise = _assuming(otherwise, _implied(size, 0), 0)
    return size if otherwise == 0 else _call("nonzero", size, otherwise)


_FUNCTIONS: dict[str, Callable[[Size, Size], Size]] = {
    "div": divide,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
    "nonzero": nonzero,
}


def substituted(size: Size, values: dict[str, int]) -> Size:
    """With these numbers in place of names, or of whole formulas."""
    if not isinstance(size, str) or size in values:
        return values[size] if isinstance(size, str) else size
    total: Size = 0
    for factors, n in _terms(size).items():
        total = add(total, product([n, *(_substituted_factor(f, values) for f in factors)]))
    return total


def names_in(size: Size) -> set[str]:
    if not isinstance(size, str):
        return set()
    names = set()
    for factor in {factor for factors in _terms(size) for factor in factors}:
        call = _as_call(factor)
        names |= names_in(call[1]) | names_in(call[2]) if call else {factor}
    return names


def _substituted_factor(factor: str, values: dict[str, int]) -> Size:
    if factor in values or (call := _as_call(factor)) is None:
        return values.get(factor, factor)
    name, a, b = call
    return _FUNCTIONS[name](substituted(a, values), substituted(b, values))


def _assuming(size: Size, equal: Iterable[str], number: int) -> Size:
    return substituted(size, dict.fromkeys(equal, number))


def _implied(size: Size, number: int) -> list[str]:
    """The sizes that must be `number`, which is 0 or 1, if this one is."""
    if not isinstance(size, str):
        return []
    parts: list[Size] = []
    if call := _as_call(size):
        parts += call[1:] if call[0] == ("broadcast" if number else "nonzero") else ()
    elif number and list(_terms(size).values()) == [1]:
        parts += next(iter(_terms(size)))
    elif not number and is_natural(size):
        parts += (factors[0] for factors in _terms(size) if len(factors) == 1)
    return [size, *(found for part in parts if part != size for found in _implied(part, number))]


def _is_at_most(a: Size, b: Size) -> bool:
    if is_natural(subtract(b, a)):
        return True
    call = _as_call(a) if isinstance(a, str) else None
    if call is None or call[0] not in ("min", "div"):
        return False
    return _is_at_most(call[1], b) or (call[0] == "min" and _is_at_most(call[2], b))


def _quotient(a: int | str, b: int | str) -> Size:
    """`a / b`, if it leaves no remainder whatever the names stand for."""
    divisor, scale = _leading(b)
    quotient: Size = 0
    rest: Size = a
    for _ in range(4 * len(_terms(a))):
        if not rest:
            break
        factors, n = _leading(rest)
        if n % scale or Counter(divisor) - Counter(factors):
            return None
        step = _spelt({tuple((Counter(factors) - Counter(divisor)).elements()): n // scale})
        quotient, rest = add(quotient, step), subtract(rest, multiply(step, b))
    return quotient if rest == 0 else None


def _leading(size: int | str) -> tuple[tuple[str, ...], int]:
    return min(_terms(size).items(), key=lambda term: (-len(term[0]), term[0]))


def _call(name: str, a: Size, b: Size) -> Size:
    if a is None or b is None:
        return None
    formula = f"{{{name}({_inner(a)}, {_inner(b)})}}"
    return formula if len(formula) <= _LONGEST_FORMULA else opaque(formula)


def _inner(size: int | str) -> str:
    """As it is written inside a formula."""
    if isinstance(size, int):
        return str(size)
    if size.startswith("{") and _parsed(size) is not None:
        return size[1:-1]
    is_plain = size.isascii() and size.isidentifier() and not keyword.iskeyword(size)
    return size if is_plain else repr(size)


def _spelt(terms: _Terms) -> Size:
    kept = sorted((term for term in terms.items() if term[1]), key=lambda t: (-len(t[0]), t[0]))
    if not kept or not kept[0][0]:
        return kept[0][1] if kept else 0
    if len(kept) == 1 and len(kept[0][0]) == 1 and kept[0][1] == 1:
        return kept[0][0][0]
    text = ""
    for factors, n in kept:
        words = [str(abs(n))] * (abs(n) != 1 or not factors) + list(map(_inner, factors))
        text += ((" - " if n < 0 else " + ") if text else "-" * (n < 0)) + "*".join(words)
    if len(text) <= 4 * _LONGEST_FORMULA:
        return f"{{{text}}}"
    return opaque(text) if all(n > 0 for _, n in kept) else None


@_cached
def _terms(size: int | str) -> _Terms:
    if isinstance(size, int):
        return {(): size} if size else {}
    tree = _parsed(size)
    return {(size,): 1} if tree is None else _read(tree)


@_cached
def _as_call(size: str) -> tuple[str, Size, Size] | None:
    match _parsed(size):
        case ast.Call(ast.Name(name), [a, b]):
            return name, _spelt(_read(a)), _spelt(_read(b))
    return None


@_cached
def _parsed(size: str) -> ast.expr | None:
    if not size.startswith("{"):
        return None
    try:
        _read(tree := ast.parse(size[1:-1], mode="eval").body)
    except (SyntaxError, ValueError):
        return None  # a rule may write any string into a shape
    return tree


def _read(tree: ast.expr) -> _Terms:
    match tree:
        case ast.Constant(int(number)):
            return _terms(number)
        case ast.Name(name) | ast.Constant(str(name)):
            return {(name,): 1}
        case ast.Call(ast.Name(name), [a, b]) if name in _FUNCTIONS:
            return {(str(_call(name, _spelt(_read(a)), _spelt(_read(b)))),): 1}
        case ast.UnaryOp(ast.USub(), operand):
            return {factors: -n for factors, n in _read(operand).items()}
        case ast.BinOp(left, ast.Add(), right):
            return _read(left) | _read(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _read(left) | {factors: -n for factors, n in _read(right).items()}
        case ast.BinOp(left, ast.Mult(), right):
            ((first, m),), ((second, n),) = _read(left).items(), _read(right).items()
            return {first + second: m * n}
    raise ValueError("it is no formula")
