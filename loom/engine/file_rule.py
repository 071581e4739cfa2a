"""A rule file's statement as a `Rule`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from loom.engine.choose_kind import new_pass, new_search
from loom.engine.functions import Functions
from loom.engine.policy import IsoMatchPolicy
from loom.engine.rewrite_pass import RewritePass
from loom.engine.rules import RewriteRule, Rule
from loom.engine.semi_naive import Step
from loom.language.statements import RuleStatement


class FileRule(RewriteRule):
    """It is put together when first applied, since only then must its parameters be known."""

    def __init__(
        self, statement: RuleStatement, params: Mapping[str, Any] | None, functions: Functions
    ) -> None:
        Rule.__init__(self, statement.name, statement.description)
        self._parts = statement, params, functions
        self.stage = statement.stage

    @cached_property
    def rewrite_pass(self) -> RewritePass:
        rule = pass_of(*self._parts)
        rule.name = self.name
        return rule

    @cached_property
    def _step(self) -> Step:  # type: ignore[override]
        return Step([self.rewrite_pass])


def pass_of(
    statement: RuleStatement, params: Mapping[str, Any] | None, functions: Functions
) -> RewritePass:
    select, where, unless, rewrite = statement.sides
    search = new_search(
        select,
        IsoMatchPolicy(),
        where=where or None,
        unless=unless,
        params=params,
        functions=functions,
    )
    return new_pass(
        search, rewrite, finalize=None, overlap="skip", safe=statement.is_safe, uses_dialect=True
    )
