"""`loom view`: draw a graph as a page, or the places in it that a pattern or a name picks."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from loom.cli._options import (
    GraphOption,
    OutputOption,
    ParamOption,
    SourceArgument,
    UnlessOption,
    WhereOption,
    parse_parameters,
)
from loom.cli._output import print_error
from loom.cli._sources import open_graph
from loom.cli._writing import check_target
from loom.errors import ArgumentError, did_you_mean

if TYPE_CHECKING:
    from loom import Graph
    from loom.language.read_options import Select
    from loom.view.state import State

_NAMES_SEARCHED_FOR_A_HINT = 20_000

Place: TypeAlias = dict[int, str]
"""Vertices, with the names that the pattern gives them."""


def view(
    source: SourceArgument,
    pattern: Annotated[
        str | None, typer.Argument(metavar="[PATTERN]", help="Show each match of a term or AQL.")
    ] = None,
    graph: GraphOption = None,
    around: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show the vertex with this name or ID. Repeatable."),
    ] = None,
    radius: Annotated[
        int, typer.Option(min=0, metavar="N", help="Draw what is up to N edges from each place.")
    ] = 2,
    where: WhereOption = None,
    unless: UnlessOption = None,
    param: ParamOption = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Places to draw.")] = 100,
    output: OutputOption = None,
) -> None:
    """Draw a graph in the browser, or as an HTML or SVG file."""
    if pattern is None and (where is not None or unless or param):
        raise typer.BadParameter("--where, --unless and --param need a pattern")
    if pattern is not None and around:
        raise typer.BadParameter("give a pattern or --around, not both")
    if output is not None:
        check_target(output, source)

    from loom.language.read_options import select_option
    from loom.view.scenes import PAGE_ELEMENTS
    from loom.view.show import show

    select = None if pattern is None else select_option(pattern)
    options = {"where": where, "unless": unless, "params": parse_parameters(param or [])}
    with open_graph(source, [] if graph is None else [graph]) as (name, host):
        if select is not None:
            kind, places = "Match", _matches(host, select, options, limit + 1)
        else:
            kind, places = "Vertex", [{v: ""} for own in around or () for v in _named(host, own)]
        if places:
            show([_state(name, host, kind, places, radius, limit)], output)
            return
        if select is not None:
            print_error("nothing matches, so nothing is highlighted", "warning")
            name += f": nothing matches {select}"
        if host.num_vx + host.num_edges > PAGE_ELEMENTS:
            hint = "give a pattern or --around to see another part"
            print_error(f"only the start of {host.num_vx:,} vertices fits; {hint}", "warning")
        host.view(title=name, path=output)


def _matches(graph: Graph, select: Select, options: dict[str, Any], most: int) -> list[Place]:
    from loom.engine import Processor
    from loom.language.selection import Selection

    if isinstance(select, Selection):
        select = replace(select, names=(*select.roots, *select.names))
    places = []
    for row in Processor(snapshot=False).match(graph, select, max_n=most, **options).to_pylist():
        names = defaultdict[int, list[str]](list)
        for name, cell in row.items():
            # A starred name has a list, and an absent operand has None.
            for vertex in cell if isinstance(cell, list) else [cell] * (cell is not None):
                names[vertex] += [name] * name[0].isalpha()
        places.append({vertex: ", ".join(own) for vertex, own in names.items()})
    return places


def _named(graph: Graph, name: str) -> list[int]:
    """The vertices that have this name, or give a result of this name; or else have this ID."""
    import numpy as np

    from loom.graph.host import host_of

    store = host_of(graph).store
    props = store.props(ids := store.vertex_ids())
    is_named, known = np.zeros(len(ids), bool), list[str]()
    for key in ("name", "outputs", "_id"):
        if not (column := props.get((key,))).present().any():
            continue
        values, choice = column.distinct()
        names = [own if isinstance(own, list) else [own] for own in values]
        is_named |= np.array([name in map(str, own) for own in names], bool)[choice]
        known += [n for own in names[:_NAMES_SEARCHED_FOR_A_HINT] for n in own if type(n) is str]
    number = name.removeprefix("#")
    if not is_named.any() and number.isdecimal() and len(number) < 20:
        is_named = ids == int(number)
    if not is_named.any():
        raise ArgumentError(f"no vertex is named {name!r}{did_you_mean(name, known)}")
    return list(ids[is_named].tolist())


def _state(
    name: str, graph: Graph, kind: str, places: list[Place], radius: int, limit: int
) -> State:
    from loom.engine.snapshots.capture import capture
    from loom.graph.host import host_of
    from loom.view.scenes import root_first, surroundings, title
    from loom.view.state import Scene, State

    host = host_of(graph)
    regions = [surroundings(host, place, radius) for place in places[:limit]]
    drawing = capture(host, set[int]().union(*regions))
    scenes = [
        Scene(title(drawing, kind, number, root_first(drawing, place)), region, place, names=place)
        for number, (place, region) in enumerate(zip(places, regions, strict=False), 1)
    ]
    notice = f"More follow the first {limit:,}: raise --limit." if len(places) > limit else ""
    return State(name, drawing, scenes=scenes, notice=notice)
