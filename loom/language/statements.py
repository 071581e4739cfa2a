"""A rule file's text to its statements. All that can be wrong without a graph is found here."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from loom.errors import FileError
from loom.language.braces import read_rewrite
from loom.language.clauses import Datalog
from loom.language.examples import Example, read_example
from loom.language.expression import Expression
from loom.language.pattern import Pattern
from loom.language.questions import Asker, Question
from loom.language.read_aql import is_spare, new_spare_names, read_aql
from loom.language.read_clauses import declare_relations, is_datalog, read_clauses
from loom.language.read_expression import Scope, read_expression
from loom.language.replacement import Replacement, read_replacement
from loom.language.selection import Alternative, Definitions, Selection, spell_out
from loom.language.split_body import Vocabulary
from loom.language.terms import Variable, has_term, names_in, read_terms, read_type
from loom.language.tokens import MAX_NESTING, Source, Span, tokenize

LIBRARY = Path(__file__).parent.parent / "library"
"""What `use "loom/..."` reads."""

_RULE_NAME = re.compile(r"[^\W\d][\w-]*")


class Sides(NamedTuple):
    """A rule's parts, in AQL or in terms. An AQL right side comes with its computed values."""

    select: Pattern | Selection
    where: list[Expression]
    unless: list[Pattern | Selection]
    rewrite: tuple[Pattern, dict[str, Expression]] | Replacement


class RuleStatement(NamedTuple):
    name: str
    description: str
    place: Span
    sides: Sides
    is_safe: bool
    stage: int
    """How many `then` statements come before it."""
    reverse: Sides | None = None
    """Of a rule with `<->`."""

    @property
    def directions(self) -> list[RuleStatement]:
        forward = self._replace(reverse=None)
        return [forward, forward._replace(sides=self.reverse)] if self.reverse else [forward]


class CostStatement(NamedTuple):
    select: Selection
    where: list[Expression]
    amount: Expression


@dataclass
class Statements:
    rules: list[RuleStatement] = field(default_factory=list)
    costs: list[CostStatement] = field(default_factory=list)
    inferred: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    """Those of the file itself, and not of the files that it uses."""
    definitions: Definitions = field(default_factory=Definitions)
    datalog: Datalog = field(default_factory=Datalog)
    questions: dict[str, Question] = field(default_factory=dict)
    """What the rules' conditions ask of the relations."""


def read_source(path: Path) -> Source:
    try:
        return Source(path.read_text("utf-8-sig"), str(path))
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error
    except ValueError as error:
        raise FileError(f"{path}: not UTF-8 text; save the file as UTF-8 ({error})") from None


def read_statements(source: Source, functions: Collection[str]) -> Statements:
    found = Statements()
    spans = list(_included(source, {Path(source.file).resolve()} if source.file else set()))
    clauses = list(filter(is_datalog, spans))
    found.datalog, rules = declare_relations(clauses), []
    stage = 0
    costs = []
    vocabulary = Vocabulary(found.datalog, found.definitions, functions)
    asker = Asker(vocabulary, found.questions)
    for span in (span for span in spans if not is_datalog(span)):
        match span.word(0):
            case "commutative":
                types = span[1:].split(",") or [span[1:]]
                found.definitions.commutative.update(map(read_type, types))
            case "pattern":
                _read_pattern(span, functions, found.definitions, asker)
            case "rule" | "unsafe":
                rules.append((span, stage))
            case "then":
                if len(span) > 1:
                    raise span[1:].expected("a full stop to end the statement")
                stage += 1
            case "inferred":
                found.inferred += map(read_type, span[1:].split(",") or [span[1:]])
            case "cost":
                costs.append(span)
            case "test":
                example = _read_test(span)
                if span.source is source:
                    found.examples.append(example)
            case _:
                raise span.expected(
                    "rule, then, pattern, commutative, inferred, cost, input, test, use or a clause"
                )
    for name, alternatives in found.definitions.patterns.items():
        for alternative in alternatives:  # so that one which no rule uses is checked too
            spell_out((alternative.term,), name, found.definitions)
    read_clauses(clauses, vocabulary)
    for span, stage in rules:
        is_safe = span.word(0) == "rule"
        if not is_safe and span.word(1) != "rule":
            raise span[1:].expected("'rule'")
        name, body = _named(span if is_safe else span[1:])
        left, right = _around_arrow(body, "->", "<->")
        sides = _read_rule(left, right, functions, found.definitions, asker)
        reverse = None
        if body.word(len(left)) == "<->":
            terms, condition = _with_condition(left)
            reverse = _read_rule(right, terms, functions, found.definitions, asker, condition)
        if not is_safe and isinstance(sides.select, Selection):
            raise span.error("only an AQL rule can be unsafe")
        found.rules.append(
            RuleStatement(name, _comment_above(span), span, sides, is_safe, stage, reverse)
        )
    found.costs = [_read_cost(span, functions, found.definitions, asker) for span in costs]
    return found


def used_files(path: Path) -> set[Path]:
    """A rule file and all that it uses, at any depth."""
    seen = {path.resolve()}
    list(_included(read_source(path), seen))
    return seen


def scope_of(select: Pattern | Selection, functions: Collection[str] = ()) -> Scope:
    names = [name for name in select.names if not is_spare(name)]
    starred = select.starred if isinstance(select, Selection) else ()
    return Scope(names, starred, functions)


def read_right_side(
    span: Span, select: Pattern | Selection, scope: Scope, spare_names: Iterator[str] | None = None
) -> tuple[Pattern, dict[str, Expression]] | Replacement:
    if isinstance(select, Selection):
        return read_replacement(span, scope, len(select.roots))
    return read_rewrite(span, scope, spare_names)


def _included(source: Source, seen: set[Path], depth: int = 0) -> Iterator[Span]:
    """The statements, with those of each file in place of the first `use` of it."""
    for span in _split(tokenize(source)):
        if span.word(0) != "use" or span.kind(1) == "(":
            yield span
            continue
        if span.kind(1) != "string":
            raise span[1:].expected("a file's name in quotes")
        if depth >= MAX_NESTING:
            raise span[1:].error(f"files use one another too deeply, over {MAX_NESTING} levels")
        name = read_type(span[1:])
        path = LIBRARY / name[5:] if name.startswith("loom/") else Path(source.file).parent / name
        try:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            used = read_source(path)
        except (ValueError, OSError, RuntimeError) as error:
            raise span[1:].error(f"cannot use {error}") from None
        yield from _included(used, seen, depth + 1)


def _split(whole: Span) -> Iterator[Span]:
    text, first = whole.source.text, 0
    for position, token in enumerate(whole.tokens):
        if token.text == "." and not text[token.stop : token.stop + 1].strip("# \t\r\n\f"):
            _check_is_one(statement := whole[first:position])
            yield statement
            first = position + 1
    if first < len(whole):
        raise whole[len(whole) :].error("expected a full stop to end the statement")


def _check_is_one(span: Span) -> None:
    """The head of a further statement shows that a full stop is missing."""
    last_colon = max((i for i in range(len(span)) if span.word(i) == ":"), default=0)
    for i in range(2, last_colon):
        if span.word(i) in ("rule", "pattern", "test") and span.kind(i + 1) in ("name", "string"):
            raise span[i:].expected("a full stop to end the statement")


def _named(span: Span) -> tuple[str, Span]:
    if (colon := span.find(":")) is None or colon == 1:
        raise span[1 if colon else 2 :].expected(
            f"a name and ':', as in `{span.word(0)} name: ...`"
        )
    name = span[1:colon]
    return name.text if _RULE_NAME.fullmatch(name.text) else read_type(name), span[colon + 1 :]


def _read_test(span: Span) -> Example:
    """Braces after the name give the graph's own properties."""
    head, braces = span, None
    if (colon := span.find(":")) and span.kind(colon - 1) == "{":
        braces = span[colon - 1 : colon]
        head = replace(span, tokens=span.tokens[: colon - 1] + span.tokens[colon:])
    name, body = _named(head)
    return read_example(name, span, braces, *_around_arrow(body, "->"))


def _around_arrow(body: Span, *arrows: str) -> tuple[Span, Span]:
    if (arrow := body.find(*arrows)) is None:
        raise body[len(body) :].expected("'->' and the right side")
    left, right = body[:arrow], body[arrow + 1 :]
    if (second := right.find("->", "<->", ":")) is not None:
        raise right[second:].expected("a full stop to end the statement")
    return left, right


def _read_rule(
    left: Span,
    right: Span,
    functions: Collection[str],
    definitions: Definitions,
    asker: Asker,
    given: Span | None = None,
) -> Sides:
    """`given` is a condition that stands elsewhere."""
    head, *exceptions = left.split("unless") or [left]
    if not right.tokens:
        raise right.expected("the right side")
    terms, condition = _with_condition(head) if given is None else (head, given)
    if not terms.tokens:
        raise terms.expected("a term or a pattern")
    spare_names = new_spare_names()

    def read_select(span: Span, *, as_terms: bool = False) -> Pattern | Selection:
        if as_terms or has_term(span):
            return spell_out(read_terms(span), span.one_line, definitions)
        return read_aql(span, spare_names)

    # Bare names are AQL, as in `v -> 0`, unless they are several roots or a term replaces them.
    as_terms = terms.find(",") is not None or (terms.find("=>", ";") is None and has_term(right))
    select = read_select(terms, as_terms=as_terms)
    scope = scope_of(select, functions)
    where: list[Expression] = []
    if condition is not None:
        where, scope = asker.conditions(condition, scope)
    unless = [read_select(span) for span in exceptions]
    return Sides(select, where, unless, read_right_side(right, select, scope, spare_names))


def _read_cost(
    span: Span, functions: Collection[str], definitions: Definitions, asker: Asker
) -> CostStatement:
    if (colon := span.find(":")) is None or colon == 1:
        raise span[1:].expected("a term and ':', as in `cost Mul(a, b): 4`")
    term, condition = _with_condition(span[1:colon])
    select = spell_out(read_terms(term), term.one_line, definitions)
    if len(select.roots) > 1:
        raise term.error("a cost is that of one operator")
    scope = scope_of(select, functions)
    where = [] if condition is None else asker.conditions(condition, scope)[0]
    return CostStatement(select, where, read_expression(span[colon + 1 :], scope))


def _with_condition(span: Span) -> tuple[Span, Span | None]:
    at = span.find("if")
    return (span, None) if at is None else (span[:at], span[at + 1 :])


def _read_pattern(
    span: Span, functions: Collection[str], definitions: Definitions, asker: Asker
) -> None:
    if (span.kind(1), span.kind(2), span.word(3)) != ("name", "(", ":"):
        raise span[1:].expected("a name, its operands and ':', as in `pattern square(x): ...`")
    parameters: list[str] = []
    for term in read_terms(span.inside(2)) if span.inside(2).tokens else ():
        if not isinstance(term, Variable) or term.name in ("_", *parameters):
            raise term.place.error("a pattern's operands are names, each given once")
        parameters.append(term.name)
    body, condition = _with_condition(span[4:])
    term, *others = read_terms(body)
    if others:
        raise others[0].place.error("a pattern is one term; give each alternative a statement")
    names, starred = names_in((term,))
    for name in parameters:
        if name not in names:
            raise body.error(f"the pattern's operand {name!r} is not in its term")
    alternatives = definitions.patterns.setdefault(span.word(1), [])
    if alternatives and len(alternatives[0].parameters) != len(parameters):
        raise span[2:].error(f"{span.word(1)} had another number of operands before")
    scope = Scope(names, starred, functions)
    conditions = [] if condition is None else asker.conditions(condition, scope)[0]
    alternatives.append(Alternative(tuple(parameters), term, conditions))


def _comment_above(span: Span) -> str:
    text, lines = span.source.text, list[str]()
    stop = text.rfind("\n", 0, span.start)
    while stop >= 0:
        start = text.rfind("\n", 0, stop)
        line = text[start + 1 : stop].strip()
        if not line.startswith("#"):
            break
        lines.append(line[1:].strip())
        stop = start
    return " ".join(reversed(lines))
