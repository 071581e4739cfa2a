"""What a program reads of a graph in memory: the matches of its patterns, and properties."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from loom.aql import Pattern
from loom.compile.datalog.select_clause import Property
from loom.engine.policy import IsoMatchPolicy
from loom.engine.search import Search
from loom.engine.terms.search import TermSearch
from loom.graph.bulk import NO_IDS, NONE, Integers, distinct, run_starts, sorted_rows
from loom.graph.host import Host
from loom.language.clauses import Fragment
from loom.language.read_fragment import EDGES, VERTICES
from loom.sql.datalog.columns import Values, from_properties
from loom.sql.datalog.evaluation import Evaluation
from loom.sql.neighbourhood import Seeds


def add_memory_sources(
    evaluation: Evaluation,
    host: Host,
    sources: Iterable[Fragment | Property],
    params: Mapping[str, Any],
    region: Integers | None,
) -> None:
    """With a `region`, matches that have a vertex outside it may be left out."""
    store, found = host.store, dict[Fragment, list[Integers]]()
    vertices = store.vertex_ids() if region is None else region
    for source in sorted(sources, key=lambda source: isinstance(source, Property)):
        if isinstance(source, Property):
            own = distinct(found[source.within[0]][source.within[1]]) if source.within else vertices
            own = own[own != NONE]
            values = store.props(own).get(source.key)
            is_there = values.present()
            columns = [_ids(own[is_there]), from_properties(values.take(is_there))]
        else:
            if source == EDGES:
                ports = store.outputs(vertices)
                found[source] = [ports.owners, ports.neighbours]
            else:
                found[source] = (
                    [vertices] if source == VERTICES else _matches(host, source, params, region)
                )
            columns = list(map(_ids, found[source]))
        evaluation.add_columns(source, columns, is_set=True)


def _matches(
    host: Host, fragment: Fragment, params: Mapping[str, Any], region: Integers | None
) -> list[Integers]:
    policy = IsoMatchPolicy(induced=False, shared=fragment.names)
    if isinstance(fragment, Pattern):
        seeds = None if region is None else Seeds(region, NO_IDS)
        search = Search(fragment, policy, params=params, deduplicate=False)
        return list(search.columns(host, seeds))
    found = TermSearch(fragment, policy, params=params, every_way=True).matches(host)
    columns = sorted_rows([found.value(name).vertices + 1 for name in fragment.names])
    is_first = run_starts(*columns)
    return [column[is_first] - 1 for column in columns]


def _ids(vertices: Integers) -> Values:
    is_absent = vertices == NONE
    return Values(
        pa.array(
            vertices.astype(np.int64, copy=False), mask=is_absent if is_absent.any() else None
        ),
        "whole",
    )
