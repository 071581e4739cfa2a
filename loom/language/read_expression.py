"""Text to an `Expression`, by way of Python's own parser. What SQL will not do is refused here."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from loom.errors import AQLError, did_you_mean
from loom.language.expression import Expression, FunctionCall, Given, Parameter, Read
from loom.language.never_computed import never_computed
from loom.language.operand_loops import OperandLoop, zip_operands
from loom.language.tokens import Span

MAX_DEPTH = 32
MAX_PARTS = 1000
MAX_LOOPS = 8
"""One within another. DuckDB's time to plan them doubles with each."""
LAZY_KEY = "tensor"
"""What a dialect reads only for a registered function, since it may be large."""

BUILT_INS = {
    **dict.fromkeys(("len", "abs", "prod", "all", "any", "sorted", "reversed", "list"), (1, 1)),
    **dict.fromkeys(("int", "float", "str", "bool"), (1, 1)),
    **dict.fromkeys(("min", "max"), (1, MAX_PARTS)),
    **dict.fromkeys(("sum", "round"), (1, 2)),
    **dict.fromkeys(("startswith", "endswith", "isclose"), (2, 2)),
    "range": (1, 3),
}
"""The least and the most arguments of each."""
_KEYWORDS = {"isclose": ("rel_tol", "abs_tol"), "sorted": ("reverse",)}
_PLAIN = (
    *(ast.BoolOp, ast.BinOp, ast.IfExp, ast.List, ast.Slice, ast.JoinedStr),
    *(ast.boolop, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context),
)
_FORMAT = re.compile(r"(0?[1-9][0-9]?)?d|\.[1-9]?[0-9][fe]")
_DOLLAR = "\U00011183"
"""A letter that stands in for `$`, which Python's parser would refuse."""
_INNER = "\U00011184"
"""One that starts the name which stands in for an inner aggregate."""


@dataclass(frozen=True)
class Scope:
    """What an expression may name."""

    names: Collection[str]
    starred: Collection[str] = ()
    functions: Collection[str] = ()
    values: Mapping[str, FunctionCall] = field(default_factory=dict)
    """The names that a rule's relations have bound."""
    inner: Mapping[Span, str] = field(default_factory=dict)
    """For each inner aggregate, the variable that has its result."""


def read_expression(span: Span, scope: Scope) -> Expression:
    reader = _Reader(span, scope)
    return reader.expression(reader.parse(), is_handed_on=True)


def read_conditions(span: Span, scope: Scope) -> list[Expression]:
    """The parts of a condition that `and` joins, each of which must hold."""
    reader = _Reader(span, scope)
    parts, waiting = [], [reader.parse()]
    while waiting:
        if isinstance(tree := waiting.pop(), ast.BoolOp) and isinstance(tree.op, ast.And):
            waiting += reversed(tree.values)
        else:
            parts.append(reader.expression(tree))
    return parts


class _Reader:
    def __init__(self, span: Span, scope: Scope) -> None:
        self._span, self._scope = span, scope
        self._depth = self._loops = 0
        self._handed_on: list[ast.expr] = []
        self._inner: dict[str, str] = {}
        text = re.sub(r"\$(?=[^\W\d])", _DOLLAR, span.text).replace("\r", " ")
        for inner, result in scope.inner.items():
            start, length = inner.start - span.start, len(inner.text)
            if 0 <= start < len(text):
                name = f"{_INNER}{len(self._inner)}"
                self._inner[name] = result
                text = text[:start] + name.ljust(length) + text[start + length :]
        self._text = f"({text}\n)"
        self._locals: dict[str, OperandLoop | None] = {}
        """Comprehensions' names, each with its loop if that is over a starred name."""

    def parse(self) -> ast.expr:
        if not self._span.tokens:
            raise self._span.expected("an expression")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._text, mode="eval").body
        except SyntaxError as error:
            lines = self._text.split("\n")[: (error.lineno or 1) - 1]
            offset = sum(len(line) + 1 for line in lines) + (error.offset or 1) - 1
            raise self._error_at(offset, f"this is no expression: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise self._span.error(f"this is no expression: {error or 'it is too deep'}") from None
        if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MAX_PARTS:
            raise self._span.error(f"an expression has at most {MAX_PARTS:,} parts")
        return tree

    def expression(self, tree: ast.expr, *, is_handed_on: bool = False) -> Expression:
        """One that `is_handed_on` goes to a function or a property, and may be of any type."""
        if is_handed_on:
            self._handed_on.append(tree)
        text = " ".join((ast.get_source_segment(self._text, tree) or self._span.text).split())
        if self._inner:
            text = self._span.one_line
        expression = Expression(self._visit(tree), text.replace(_DOLLAR, "$"), self._span)
        if reason := never_computed(expression.tree):
            raise self._error(tree, f"this can never be computed: {reason}")
        return expression

    def _visit(self, node: Any) -> Any:
        if self._depth > MAX_DEPTH and isinstance(node, ast.expr):
            raise self._error(node, f"an expression has at most {MAX_DEPTH} levels")
        self._depth += 1
        try:
            if visit := getattr(self, f"_{type(node).__name__.lower()}", None):
                return visit(node)
            if not isinstance(node, _PLAIN) or isinstance(getattr(node, "op", 0), ast.MatMult):
                raise self._error(node, "this kind of Python expression cannot be used here")
            return self._children(node)
        finally:
            self._depth -= 1

    def _children(self, node: Any) -> Any:
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, name, list(map(self._visit, value)))
            elif isinstance(value, ast.AST):
                setattr(node, name, self._visit(value))
        return node

    def _constant(self, node: ast.Constant) -> ast.expr:
        if isinstance(node.value, str):
            if re.search("[\ud800-\udfff]", node.value):
                raise self._error(node, "this string holds half of a surrogate pair")
            return ast.Constant(node.value.replace(_DOLLAR, "$"))
        if not isinstance(node.value, int | float | None):
            raise self._error(node, "expected a number, a string, True, False or None")
        if isinstance(node.value, int) and node.value.bit_length() > 127:
            raise self._error(node, "an integer in an expression must fit in 128 bits")
        return node

    def _unaryop(self, node: ast.UnaryOp) -> ast.expr:
        match node.op, operand := self._visit(node.operand):
            case ast.USub(), ast.Constant(int() | float() as number):
                return ast.Constant(-number)
        return ast.UnaryOp(node.op, operand)

    def _tuple(self, node: ast.Tuple) -> ast.expr:
        return ast.List(list(map(self._visit, node.elts)))

    def _set(self, node: ast.Set) -> ast.expr:
        raise self._error(node, "a set can only follow `in`; write a list")

    def _name(self, node: ast.Name) -> ast.expr:
        if node.id.startswith(_DOLLAR):
            return Given(Parameter(node.id[1:]))
        if node.id in self._inner:
            return Given(Read(self._inner[node.id]))
        if node.id in self._locals:
            loop = self._locals[node.id]
            return node if loop is None else loop.item()
        if node.id in self._scope.values:
            return Given(self._scope.values[node.id])
        known = [*self._scope.names, *self._scope.starred]
        if node.id not in known:
            raise self._error(node, f"{node.id!r} is not bound{did_you_mean(node.id, known)}")
        return Given(Read(node.id))

    def _attribute(self, node: ast.Attribute) -> ast.expr:
        value = self._key_of(self._visit(node.value), node.attr.replace(_DOLLAR, "$"))
        read = getattr(getattr(value, "value", value), "input", None)  # also of `xs[0].tensor`
        if isinstance(read, Read) and read.key == (LAZY_KEY,) and node not in self._handed_on:
            reason = f"{LAZY_KEY} can only be a registered function's argument"
            raise self._error(node, f'{reason}; for a property of that name, write x["{LAZY_KEY}"]')
        return value

    def _subscript(self, node: ast.Subscript) -> ast.expr:
        value, index = self._visit(node.value), self._visit(node.slice)
        if isinstance(index, ast.Constant) and isinstance(index.value, str):
            return self._key_of(value, index.value)
        return ast.Subscript(value, index)

    def _key_of(self, value: ast.expr, key: str) -> ast.expr:
        match value:
            case Given(input=Read(name, steps, "value")):
                return Given(Read(name, (*steps, key)))
            case ast.Subscript(Given(input=Read(name, _, "value")) as items, index) if (
                name in self._scope.starred and not isinstance(index, ast.Slice)
            ):
                return ast.Subscript(self._key_of(items, key), index)
        return ast.Attribute(value, key)

    def _compare(self, node: ast.Compare) -> ast.expr:
        for operator, right in zip(node.ops, node.comparators, strict=True):
            is_singleton = isinstance(right, ast.Constant) and isinstance(right.value, bool | None)
            if isinstance(operator, ast.Is | ast.IsNot) and not is_singleton:
                raise self._error(right, "`is` takes None, True or False; compare values with ==")
        match node.ops[-1], node.comparators[-1]:
            case ast.In() | ast.NotIn(), ast.Set(items) as last:
                node.comparators[-1] = ast.copy_location(ast.List(items), last)
        return self._children(node)  # type: ignore[no-any-return]

    def _formattedvalue(self, node: ast.FormattedValue) -> ast.expr:
        pieces: Any = getattr(node.format_spec, "values", [])
        spec = "".join(str(getattr(piece, "value", "?")) for piece in pieces)
        conversions = (-1,) if spec else (-1, ord("s"))
        if node.conversion not in conversions or (spec and not _FORMAT.fullmatch(spec)):
            raise self._error(node, "an f-string's formats are those like d, 03d, .2f and .2e")
        return ast.FormattedValue(self._visit(node.value), -1, ast.Constant(spec))

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        outer, loops = dict(self._locals), self._loops
        over_operands = []
        for position, loop in enumerate(node.generators):
            if not isinstance(loop.target, ast.Name) or loop.is_async:
                raise self._error(loop.target, "a comprehension takes one name after `for`")
            self._loops += 1
            if self._loops > MAX_LOOPS:
                raise self._error(loop.target, f"at most {MAX_LOOPS} loops can hold one another")
            loop.iter = self._visit(loop.iter)
            self._locals[loop.target.id] = None
            match loop.iter:
                case Given(input=Read(name, (), "value")) if name in self._scope.starred:
                    own = OperandLoop(name, f"#{self._loops}", position)
                    self._locals[loop.target.id] = own
                    over_operands.append(own)
            loop.ifs = list(map(self._visit, loop.ifs))
        node.elt = self._visit(node.elt)
        for own in reversed(over_operands):
            zip_operands(node, own, self._scope.starred)
        self._locals, self._loops = outer, loops
        return node

    _generatorexp = _listcomp

    def _call(self, node: ast.Call) -> ast.expr:
        arguments, name = node.args, getattr(node.func, "id", "")
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("startswith", "endswith"):
            arguments, name = [node.func.value, *arguments], node.func.attr
        elif name in self._scope.functions:
            return self._registered(node, name)
        if name not in BUILT_INS:
            name = name or getattr(node.func, "attr", "this")
            advice = did_you_mean(name, [*BUILT_INS, *self._scope.functions])
            advice = advice or "; give your own to a rule as functions=, or with --functions FILE"
            raise self._error(node, f"there is no function {name!r}{advice}")
        least, most = BUILT_INS[name]
        if not least <= len(arguments) <= most:
            raise self._error(node, f"{name} cannot take {len(node.args)} arguments")
        for keyword in node.keywords:
            if keyword.arg not in _KEYWORDS.get(name, ()):
                raise self._error(keyword, f"{name} has no option {keyword.arg!r}")
            keyword.value = self._visit(keyword.value)
        match name, arguments := list(map(self._visit, arguments)):
            case "len", [Given(input=Read(starred, (), "value"))] if starred in self._scope.starred:
                return Given(Read(starred, kind="count"))
        return ast.Call(ast.Name(name), arguments, node.keywords)

    def _registered(self, node: ast.Call, name: str) -> ast.expr:
        if node.keywords:
            raise self._error(node.keywords[0], "a registered function takes no options by name")
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and part.id in self._locals:
                reason = f"{name} runs in Python, so give it the whole list and not {part.id!r}"
                raise self._error(part, reason)
        arguments = tuple(self.expression(tree, is_handed_on=True) for tree in node.args)
        return Given(FunctionCall(name, arguments))

    def _error(self, node: Any, reason: str) -> AQLError:
        lines = self._text.split("\n")[: getattr(node, "lineno", 1)]
        before = lines[-1].encode()[: getattr(node, "col_offset", 1)].decode(errors="ignore")
        return self._error_at(sum(len(line) + 1 for line in lines[:-1]) + len(before), reason)

    def _error_at(self, offset: int, reason: str) -> AQLError:
        offset = max(0, min(offset - 1, len(self._span.text)))
        return self._span.source.error(self._span.start + offset, reason.replace(_DOLLAR, "$"))
