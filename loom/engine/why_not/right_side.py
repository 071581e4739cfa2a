"""Misses that match, and that the rule would skip all the same."""

from __future__ import annotations

from functools import partial

from loom.engine.bindings import Bindings
from loom.engine.evaluate import Evaluator
from loom.engine.result import CONFLICT, Outcome
from loom.engine.rewrite_pass import RewritePass
from loom.engine.terms.rewrite_pass import TermPass
from loom.engine.terms.together import Together
from loom.engine.why_not.conditions import not_computable
from loom.engine.why_not.faults import Faults, saying
from loom.engine.why_not.probe import Kind


def skipped(rule: RewritePass, evaluator: Evaluator, found: Bindings) -> list[Faults]:
    """A match that loses to another is no miss, as a later pass looks at it again."""
    faults = []
    for expression in rule.values:
        fails = evaluator.computed(expression, found).fails
        reasons = partial(not_computable, evaluator, expression)
        faults.append(Faults(Kind.RIGHT_SIDE, found.take(fails), reasons))
        found = found.take(~fails)
    if isinstance(rule, TermPass) and len(found):
        outcome = Outcome(())
        Together(evaluator.host, [rule]).choose([found], [outcome])
        idle = [("nothing uses this output of the root", rows) for rows in outcome.postponed]
        for reason, rows in (*outcome.left_out, *idle):
            assert isinstance(rows, Bindings)
            if reason != CONFLICT:
                faults.append(Faults(Kind.RIGHT_SIDE, rows, saying(reason)))
    return faults
