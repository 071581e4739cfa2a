"""An edit's substitution in NumPy: the port lists of the old values' readers, made anew."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from loom.graph.bulk import NONE, Flags, among, distinct, row_ranks
from loom.graph.delta import Delta, Resolved, Resolver, Store
from loom.graph.edit import Edit
from loom.graph.operands import relisted, uses_into, with_outputs
from loom.graph.substitution import Readers, Uses, substituted
from loom.graph.uses import carried


class SubstitutionResolver(Resolver):
    def __init__(self, store: Store, edit: Edit) -> None:
        super().__init__(edit)
        self._store = store
        old = self.substitution.old
        self._heads = distinct(store.outputs(old.roots).neighbours)
        self._old_uses = uses_into(store, self._heads, self.substitution.operand_type)
        self._rows = old.find(self._old_uses.sources, self._old_uses.outputs)

    @cached_property
    def readers(self) -> Readers:
        others = self._store.outputs(self.substitution.released)
        (rows,) = (~among(others.neighbours, self._heads)).nonzero()
        return Readers(
            np.concatenate([self._old_uses.sources, others.owners[rows]]),
            np.concatenate([self._old_uses.targets, others.neighbours[rows]]),
            np.concatenate([self._rows, np.full(len(rows), NONE)]),
        )

    def resolved(self) -> AbstractContextManager[Resolved]:
        edit, dead = self.edit, self.removed
        uses, is_changed = self._uses()
        lives = ~among(uses.targets, dead)
        heads = distinct(self._heads.compress(~among(self._heads, dead)), edit.created)
        tails = distinct(
            uses.sources.compress(is_changed & lives),
            self.substitution.old.roots,
            self._store.inputs(dead).neighbours,
        )
        tails = tails.compress(~among(tails, dead))
        inputs, outputs, added = relisted(self._store, heads, uses.take(lives), tails, dead)
        delta = Delta(edit.next_id, edit.created, edit.props, dead, inputs, outputs)
        modifies = len(edit.created) > 0 or bool(is_changed.any())
        return nullcontext(Resolved(delta, modifies, lambda: added))

    def _uses(self) -> tuple[Uses, Flags]:
        """The operands, afterwards, of the heads and of the new vertices, and which are new."""
        change, old = self.substitution, self._old_uses
        sources = substituted(old.sources, self._rows, change.new_vertices)
        outputs = substituted(old.outputs, self._rows, change.new_outputs)
        uses = with_outputs(old._replace(sources=sources), outputs).followed_by(change.operands)
        is_changed = np.ones(len(uses.sources), bool)
        is_changed[: len(sources)] = self._rows != NONE
        if keys := self.edit.source_keys:
            known = uses_into(self._store, distinct(change.operators), None)
            uses = _with_source_keys(uses, is_changed, known, keys)
        return uses, is_changed


def _with_source_keys(uses: Uses, is_changed: Flags, known: Uses, keys: Sequence[str]) -> Uses:
    """Each changed use takes these keys from a `known` use of the same value, if there is one."""
    (rows,), count = is_changed.nonzero(), len(known.sources)
    if not (count and len(rows)):
        return uses
    ranks = row_ranks(
        np.append(known.sources, uses.sources[rows]), np.append(known.outputs, uses.outputs[rows])
    )
    by_rank = np.full(int(ranks.max()) + 1, NONE)
    by_rank[ranks[:count]] = np.arange(count)
    carriers = by_rank[ranks[count:]]
    rows, carriers = rows[carriers != NONE], carriers[carriers != NONE]
    props = carried(uses.props.take(rows), known.props.take(carriers), keys)
    return uses._replace(props=uses.props.replaced(rows, props))
