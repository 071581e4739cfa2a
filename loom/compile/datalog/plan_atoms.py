"""A clause's atoms as scans for the join planner, which also orders a pattern's edges."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from loom.compile.datalog.kinds import Table
from loom.compile.order_joins import joined, order_joins
from loom.compile.plan import Join, PlanStep
from loom.language.clauses import Atom

_UNKNOWN_ROWS = 1e12
"""Of a relation that is still growing. It is joined last."""


@dataclass(frozen=True, kw_only=True)
class AtomScan(PlanStep):
    """Its nodes are the variables."""

    atom: Atom


class AtomPlan:
    """Statistics are gathered only where they decide something."""

    def __init__(
        self,
        tables: Mapping[Atom, Table],
        constants: Collection[str],
        fan: Callable[[Table, int], float],
        start: Atom | None,
    ) -> None:
        """The joins begin at `start`, if there is one."""
        self._constants, self._start = constants, start
        self._fan = fan if len(tables) > 2 else lambda table, column: 1.0
        uses = Counter(name for atom in tables for name in set(atom.variables))
        self._keys = {name for name, count in uses.items() if count > 1 or name in constants}
        self._nodes: dict[str, int] = {}
        self._scans = {atom: self._scan(atom, table) for atom, table in tables.items()}
        self._taken: PlanStep | None = None
        self._order = self._atoms_of(order_joins(list(self._scans.values()))) if tables else []

    def position(self, atom: Atom) -> int:
        return self._order.index(atom)

    def take(self, atom: Atom) -> float:
        """Note that the atom is joined next. Gives an estimate of the rows so far."""
        scan = self._scans[atom]
        self._taken = joined(self._taken, scan) if self._taken else scan
        return self._taken.rows

    def _scan(self, atom: Atom, table: Table) -> AtomScan:
        table = table.like or table
        rows = 1.0 if atom is self._start else min(max(table.rows, 1.0), _UNKNOWN_ROWS)
        keys = {name: column for column, name in enumerate(atom.variables) if name in self._keys}
        if rows in (1.0, _UNKNOWN_ROWS):
            fans = dict.fromkeys(keys, math.sqrt(rows))
        else:
            fans = {name: self._fan(table, column) for name, column in keys.items()}
        rows = min([rows, *(fans.pop(name) for name in keys if name in self._constants)])
        # A variable that joins nothing still shows that the other atom does not only filter.
        fans |= {n: 1.0 for n in atom.variables if n not in keys}
        nodes = {self._nodes.setdefault(n, len(self._nodes)): min(rows, fans[n]) for n in fans}
        return AtomScan(atom=atom, rows=rows, fans=nodes)

    def _atoms_of(self, step: PlanStep) -> list[Atom]:
        """A clause is one chain of joins. So a join that the tree makes first comes first."""
        if isinstance(step, AtomScan):
            return [step.atom]
        assert isinstance(step, Join)
        sides = [step.probe, step.build]
        sides.sort(key=lambda side: (not isinstance(side, Join), side.rows))
        return [atom for side in sides for atom in self._atoms_of(side)]
