"""`loom view`: draw a graph as a page, or the places in it that a pattern or a name picks."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loom.cli._options import (
    OutputOption,
    ParamOption,
    SourceArgument,
    UnlessOption,
    WhereOption,
    parse_parameters,
)
from loom.cli._output import print_error
from loom.cli._paths import is_database, is_model, name_of
from loom.cli._sources import open_graph
from loom.cli._writing import check_target
from loom.errors import ArgumentError, did_you_mean

if TYPE_CHECKING:
    from loom import Graph
    from loom.view.state import State

_BODIES_NAMED = 3


def view(
    source: SourceArgument,
    pattern: Annotated[
        str | None, typer.Argument(metavar="[PATTERN]", help="Show each match of a term or AQL.")
    ] = None,
    graph: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A graph in a database, or a body: 'model::path'."),
    ] = None,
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

    from loom.cli._view_places import matches, named
    from loom.cli._view_states import with_places
    from loom.language.read_options import select_option
    from loom.view.show import show

    select = None if pattern is None else select_option(pattern)
    options = {"where": where, "unless": unless, "params": parse_parameters(param or [])}
    with _open_graphs(source, graph) as graphs:
        if select is not None:
            kind, found = "Match", matches(graphs, select, options, limit + 1)
        else:
            kind, found = "Vertex", named(graphs, around or [])
        if found:
            states = with_places(graphs, kind, found[:limit], radius)
            notice = _notice_of_places(len(states), len(found), limit)
        else:
            states = [_first_graph(graphs)]
            notice = _notice_of_bodies(list(graphs)[1:])
    states = [replace(own, notice=notice, command=_command(source, own.title)) for own in states]
    if select is not None and not found:
        print_error("nothing matches, so nothing is highlighted", "warning")
        states = [replace(own, title=f"{own.title}: nothing matches {select}") for own in states]
    show(states, output)


@contextmanager
def _open_graphs(source: Path, chosen: str | None) -> Iterator[dict[str, Graph]]:
    """A graph and then its bodies, or one body alone, by the names that a database gives them."""
    from loom.sql.stored.bodies import body_name

    is_model_file = is_model(source) and not is_database(source)
    within = [] if chosen is None or is_model_file else [chosen]
    with open_graph(source, within) as (name, main):
        holder = main.pmap["_source"] if is_model_file else main
        bodies = getattr(holder, "bodies", {})
        graphs = {name: main} | {body_name(name, path): body for path, body in bodies.items()}
        if chosen is None or chosen == name:
            yield graphs
        elif chosen in graphs:
            yield {chosen: graphs[chosen]}
        else:
            hint = did_you_mean(chosen, list(graphs))
            raise ArgumentError(f"{source} has no graph or body named {chosen!r}{hint}")


def _first_graph(graphs: dict[str, Graph]) -> State:
    from loom.cli._view_states import whole_graph

    name, graph = next(iter(graphs.items()))
    state = whole_graph(name, graph)
    if len(state.drawing.vertices) < graph.num_vx:
        hint = "give a pattern or --around to see another part"
        print_error(f"only the start of {graph.num_vx:,} vertices fits; {hint}", "warning")
    return state


def _command(source: Path, name: str) -> str:
    """The command that draws this graph."""
    words = ["loom", "view", str(source)]
    if is_database(source) or name != name_of(source):
        words += ["--graph", name]
    return shlex.join(words)


def _notice_of_places(graphs: int, places: int, limit: int) -> str:
    sentences = []
    if graphs > 1:
        sentences.append(f"The places are in {graphs:,} graphs of the model: ← and → go to each.")
    if places > limit:
        sentences.append(f"More follow the first {limit:,}: raise --limit.")
    return " ".join(sentences)


def _notice_of_bodies(names: list[str]) -> str:
    if not names:
        return ""
    listed = ", ".join(map(shlex.quote, names[:_BODIES_NAMED]))
    if len(names) > _BODIES_NAMED:
        listed += f" and {len(names) - _BODIES_NAMED:,} more"
    return f"Bodies and functions are not drawn here. --graph shows each: {listed}."
