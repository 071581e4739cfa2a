"""Many graphs in groups whose dialects agree, so that a query means for each what it does alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from loom.codec import from_row
from loom.compile.json_layout import JsonLayout
from loom.compile.select_across import Namespace, Setting
from loom.graph.dialect import dialect_type
from loom.graph.graph import Graph
from loom.sql.stored.counts import among_graphs
from loom.sql.tables import Tables


class OwnProps(NamedTuple):
    """A graph's own properties as they are stored. `key` is its number, or its name."""

    key: Any
    type: str | None
    props: str
    exact: str | None = None


class Group(NamedTuple):
    keys: list[Any]
    setting: Setting


def dialect_groups(
    graphs: Iterable[OwnProps], params: Mapping[str, Any], wanted: Collection[str]
) -> list[Group]:
    """`wanted` names the parameters in use. Those that `params` lacks come from the dialects."""
    missing = sorted(set(wanted).difference(params))
    alike: defaultdict[tuple[str | None, str], list[OwnProps]] = defaultdict(list)
    for graph in graphs:
        kind = graph.type if dialect_type(graph.type) else None
        alike[kind, _what_the_dialect_reads(graph) if kind and missing else ""].append(graph)

    groups: dict[tuple[str, Namespace | None], Group] = {}
    for members in alike.values():
        own, namespace = _told_by_dialect(members[0])
        values = {name: own[name] for name in missing if name in own}
        group = Group([], Setting({**params, **values}, namespace))
        groups.setdefault((repr(values), namespace), group).keys.extend(m.key for m in members)
    # A query on no graphs still gives its columns, whatever the parameters are.
    return list(groups.values()) or [Group([], Setting({**dict.fromkeys(missing), **params}))]


def stored_groups(
    tables: Tables, params: Mapping[str, Any], wanted: Collection[str]
) -> list[tuple[Tables, Setting]]:
    """The tables of each group, of a database's graphs."""
    layout = tables.layout
    assert isinstance(layout, JsonLayout)
    rows = tables.session.execute(
        f"SELECT graph, props ->> '_type', props, exact FROM _loom.graph "
        f"WHERE {among_graphs(layout.graphs)} ORDER BY graph"
    )
    groups = dialect_groups(map(OwnProps._make, rows), params, wanted)
    if len(groups) == 1:
        return [(tables, groups[0].setting)]
    return [
        (tables._replace(layout=JsonLayout(tuple(sorted(keys)), layout.several)), setting)
        for keys, setting in groups
    ]


def _what_the_dialect_reads(graph: OwnProps) -> str:
    dialect = dialect_type(graph.type)
    if dialect is None or dialect.graph_keys is None:
        return graph.props
    props = from_row(graph.props, graph.exact)
    return repr([props.get(key) for key in dialect.graph_keys])


def _told_by_dialect(graph: OwnProps) -> tuple[Mapping[str, Any], Namespace | None]:
    if (kind := dialect_type(graph.type)) is None:
        return {}, None
    stand_in = Graph()
    stand_in.pmap = from_row(graph.props, graph.exact)
    dialect = kind(stand_in)
    if not dialect.namespace_key:
        return dialect.params(), None
    return dialect.params(), Namespace(dialect.namespace_key, frozenset(dialect.known_types()))
