"""The search that a rule's atoms need, and the pass that its actions do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from loom.compile.rule import Body, Strictness, lower_body, lower_rule
from loom.engine.functions import Functions, checked_functions
from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.engine.request import Request
from loom.engine.rewrite_pass import EditPass, RewritePass
from loom.engine.search import Search
from loom.engine.terms.rewrite_pass import TermPass
from loom.engine.terms.search import TermSearch
from loom.language.replacement import Replacement


def new_search(
    select: Any,
    policy: MatchPolicy,
    *,
    where: Any = None,
    unless: Any = None,
    params: Mapping[str, Any] | None = None,
    functions: Functions | None = None,
    **options: Any,
) -> Request:
    functions = checked_functions(functions)
    callback = where if callable(where) else None
    strictness = Strictness(bool(policy.induced), bool(policy.attributes), frozenset(policy.shared))
    body = lower_body(select, None if callback else where, unless, params, functions, strictness)
    return _search(body, policy, where=callback, params=params, functions=functions, **options)


def _search(body: Body, policy: MatchPolicy, **options: Any) -> Request:
    loose = IsoMatchPolicy(induced=False)
    unless = [
        _search(
            other, loose, params=options["params"], functions=options["functions"], every_way=True
        )
        for other in body.unless
    ]
    kind = TermSearch if body.binds_values else Search
    return kind(body, policy, unless=unless, **options)


def new_pass(
    search: Request,
    rewrite: Any,
    *,
    finalize: Callable[..., Any] | None,
    overlap: str,
    safe: bool | None,
    uses_dialect: bool = False,
) -> RewritePass:
    """A rule that replaces values is always safe, and always uses the graph's dialect."""
    rule = lower_rule(search.body, rewrite, search.params, search.functions)
    if isinstance(rule.actions, Replacement):
        assert isinstance(search, TermSearch)
        return TermPass(search, rule.actions, finalize, overlap)
    assert isinstance(search, Search)
    uses_dialect = uses_dialect or safe is not False
    return EditPass(search, rule.actions, finalize, overlap, safe=safe, uses_dialect=uses_dialect)
