"""A rule file as equalities and costs. What has no meaning in an e-graph is refused here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from loom.engine.choose_kind import new_search
from loom.engine.datalog.solve import Solver
from loom.engine.file_rule import pass_of
from loom.engine.functions import Functions
from loom.engine.policy import IsoMatchPolicy
from loom.engine.runner import unique_labels
from loom.engine.saturation.costs import Cost
from loom.engine.saturation.saturate import Theory
from loom.engine.terms.rewrite_pass import TermPass
from loom.engine.terms.search import TermSearch
from loom.graph.bulk import NO_IDS, Integers, distinct
from loom.language.clauses import Datalog
from loom.language.expression import INPUTS_KEY, Expression
from loom.language.questions import asks_relations
from loom.language.statements import LIBRARY, Statements, read_source, read_statements

_EFFECT = "effect"


def theory_of(
    statements: Statements, params: Mapping[str, Any] | None, functions: Functions
) -> Theory:
    rules = []
    names = unique_labels(statement.name for statement in statements.rules)
    for name, statement in zip(names, statements.rules, strict=True):
        for direction in statement.directions:
            rule = pass_of(direction, params, functions)
            if not isinstance(rule, TermPass):
                raise statement.place.error("saturate takes only terms, and this rule is AQL")
            if direction.sides.unless:
                raise statement.place.error("`unless` has no meaning in an e-graph; use rewrite")
            _check([*rule.search.body.conditions, *rule.values])
            rules.append((name, rule))
    costs = []
    for select, where, amount in statements.costs:
        options: dict[str, Any] = {"where": where or None, "params": params, "functions": functions}
        search = new_search(select, IsoMatchPolicy(), **options)
        assert isinstance(search, TermSearch)
        _check([*search.body.conditions, amount])
        costs.append(Cost(search, amount))
    return Theory(rules, costs, statements.inferred, params, functions)


def effects_in(solver: Solver, program: Datalog) -> Integers:
    """The vertices that have an `effect`, by the library's clauses and the program's own."""
    programs = [_library()]
    if _EFFECT in program.relations and len(program.relations[_EFFECT].columns) == 1:
        programs.append(program)
    columns = [solver.answers(own, [_EFFECT])[0].column(0).drop_null() for own in programs]
    return distinct(NO_IDS, *(own.to_numpy() for own in columns if own.type == "int64"))


@cache
def _library() -> Datalog:
    return read_statements(read_source(LIBRARY / "effects.loom"), ()).datalog


def _check(expressions: Iterable[Expression]) -> None:
    for expression in expressions:
        reads = expression.reads
        if asks_relations(expression) or any(
            r.kind == "degree" or INPUTS_KEY in r.key for r in reads
        ):
            raise expression.place.error(
                f"`{expression.text}` has no meaning in an e-graph, which holds many forms of the "
                "graph at once; leave it out, or use rewrite"
            )
