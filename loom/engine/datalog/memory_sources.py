"""What a program reads of a graph in memory: the matches of its patterns, and properties."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from loom.compile.datalog.select_clause import Property
from loom.compile.resolve_pattern import Query
from loom.engine.choose_kind import new_search
from loom.engine.policy import IsoMatchPolicy
from loom.engine.search import Search
from loom.engine.terms.search import TermSearch
from loom.graph.bulk import NO_IDS, NONE, Integers, distinct, run_starts, sorted_rows
from loom.graph.column import Column
from loom.graph.delta import Store
from loom.graph.host import Host
from loom.graph.memory import MemoryStore
from loom.graph.uses import unfolded
from loom.language.clauses import USES, Fragment, Uses
from loom.sql.datalog.columns import Values, from_properties
from loom.sql.datalog.workspace import Workspace
from loom.sql.neighbourhood import Seeds, passing_types


def add_memory_sources(
    workspace: Workspace,
    host: Host,
    sources: Iterable[Fragment | Property],
    params: Mapping[str, Any],
    region: Integers | None,
) -> None:
    """With a `region`, matches that have a vertex outside it may be left out."""
    store, found = host.store, dict[Fragment, list[Integers]]()
    uses = cache(lambda: _all_uses(store))
    for source in sorted(sources, key=lambda source: isinstance(source, Property)):
        if source == USES or (isinstance(source, Property) and source.is_of_use):
            columns = _of_uses(uses(), source)
        elif isinstance(source, Property):
            own = store.vertex_ids() if region is None else region
            own = distinct(found[source.within[0]][source.within[1]]) if source.within else own
            own = own[own != NONE]
            values = store.props(own).get(source.key)
            is_there = values.present()
            columns = [_ids(own[is_there]), from_properties(values.take(is_there))]
        else:
            found[source] = _matches(host, source, params, region)
            columns = list(map(_ids, found[source]))
        workspace.add_columns(source, columns, is_set=True)


def _all_uses(store: Store) -> tuple[Integers, Integers, Column]:
    """The source, the target and the properties of each."""
    inputs = store.inputs(store.vertex_ids())
    rows, props = unfolded(inputs.props)
    return inputs.neighbours[rows], inputs.owners[rows], props


def _of_uses(uses: tuple[Integers, Integers, Column], source: Fragment | Property) -> list[Values]:
    sources, targets, props = uses
    if not isinstance(source, Property):
        return [_ids(sources), _ids(targets), _ids(np.arange(len(sources)))]
    values = props.get(source.key)
    (rows,) = values.present().nonzero()
    return [_ids(rows), from_properties(values.take(rows))]


def _matches(
    host: Host, fragment: Fragment, params: Mapping[str, Any], region: Integers | None
) -> list[Integers]:
    assert not isinstance(fragment, Uses)
    policy = IsoMatchPolicy(induced=False, shared=fragment.names)
    search = new_search(fragment, policy, params=params, every_way=True)
    if isinstance(search, Search):
        seeds = None if region is None else Seeds(region, NO_IDS)
        store = host.store
        assert isinstance(store, MemoryStore)
        return _without_join(store, search.query, region) or list(search.columns(host, seeds))
    assert isinstance(search, TermSearch)
    found = search.matches(host)
    columns = sorted_rows([found.value(name).vertices + 1 for name in fragment.names])
    is_first = run_starts(*columns)
    return [column[is_first] - 1 for column in columns]


def _without_join(store: MemoryStore, query: Query, region: Integers | None) -> list[Integers]:
    """One node or one edge that only has types is read from the store. Others give nothing."""
    shape = len(query.names), [(edge.source, edge.target, edge.tests) for edge in query.edges]
    on_types = all(test.is_on_type for tests in query.tests for test in tests)
    if query.paths or query.annotated or not on_types or shape not in ((1, []), (2, [(0, 1, ())])):
        return []
    allowed = [passing_types(store, tests) for tests in query.tests]
    slots = None if region is None else store.slots(region)
    slots = (
        allowed[0][store.types].nonzero()[0]
        if slots is None
        else slots[allowed[0][store.types[slots]]]
    )
    if not query.edges:
        return [store.ids(slots)]
    sources, targets = store.outs.edges(slots)
    rows = allowed[1][store.types[targets]] if query.tests[1] else slice(None)
    return [store.ids(sources[rows]), store.ids(targets[rows])]


def _ids(vertices: Integers) -> Values:
    is_absent = vertices == NONE
    return Values(
        pa.array(
            vertices.astype(np.int64, copy=False), mask=is_absent if is_absent.any() else None
        ),
        "whole",
    )
