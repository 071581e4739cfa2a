"""Changes the graphs of a database one by one, each in memory, and all in one transaction."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain

from loom.errors import LoomError
from loom.graph.graph import Graph
from loom.graph.host import host_of
from loom.interrupts import interruptible
from loom.sql.database import Database
from loom.sql.stored.packed import pack


def change_stored(
    db: Database,
    graphs: Iterable[str] | None,
    change: Callable[[str, Graph], bool],
    *,
    dry_run: bool,
) -> None:
    """`change` gets the name and a copy of each graph and body, and says whether to store that."""
    with interruptible(), db._side_by_side(graphs, writes=not dry_run) as stored:
        for member in chain.from_iterable(stored.stages()):
            graph = stored.graph(member)
            try:
                is_changed = change(member.name, graph)
            except LoomError as error:
                error.add_note(f"in the graph {member.name!r}")
                raise
            if is_changed and not dry_run:
                stored.write([(member, pack(host_of(graph)))])
