"""The search, and the pass, that a pattern of either kind needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from loom.aql import Pattern
from loom.engine.policy import IsoMatchPolicy, MatchPolicy
from loom.engine.request import Request
from loom.engine.rewrite_pass import AqlPass, RewritePass
from loom.engine.search import Search
from loom.engine.terms.rewrite_pass import TermPass
from loom.engine.terms.search import TermSearch
from loom.language.read_options import Select, rewrite_option, select_option, unless_option
from loom.language.replacement import Replacement


def new_search(select: Any, policy: MatchPolicy, *, unless: Any = None, **options: Any) -> Request:
    pattern, exceptions = select_option(select), unless_option(unless)

    def apart(other: Select) -> Request:
        loose = IsoMatchPolicy(induced=False, attributes=policy.attributes)
        if isinstance(other, Pattern):
            return Search(other, loose, params=options.get("params"), deduplicate=False)
        return TermSearch(other, loose, params=options.get("params"), every_way=True)

    if not isinstance(pattern, Pattern):
        return TermSearch(pattern, policy, unless=list(map(apart, exceptions)), **options)
    within = [other for other in exceptions if isinstance(other, Pattern)]
    terms = [apart(other) for other in exceptions if not isinstance(other, Pattern)]
    return Search(pattern, policy, within, unless=terms, **options)


def new_pass(
    search: Request,
    rewrite: Any,
    *,
    finalize: Callable[..., Any] | None,
    overlap: str,
    safe: bool | None,
    uses_dialect: bool = False,
) -> RewritePass:
    """A term rule is always safe, and always uses the graph's dialect."""
    right = rewrite_option(rewrite, search.pattern, search.functions)
    if isinstance(right, Replacement):
        assert isinstance(search, TermSearch)
        return TermPass(search, right, finalize, overlap)
    assert isinstance(search, Search)
    uses_dialect = uses_dialect or safe is not False
    return AqlPass(search, *right, finalize, overlap, safe=safe, uses_dialect=uses_dialect)
