"""What a dialect's `Placement` means for term rules: where new vertices go, and what they get."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from loom.engine.bindings import Bindings, Values
from loom.engine.read_values import ValueReader
from loom.engine.terms.cycles import bound_vertices, made_of
from loom.engine.terms.search import OPERATORS
from loom.graph.blocks import Blocks
from loom.graph.bulk import NONE, Flags, Integers
from loom.graph.column import Column
from loom.graph.dialect import Placement
from loom.graph.edit import Settings
from loom.graph.host import Host
from loom.language.expression import Read
from loom.language.replacement import Origin, Replacement

NOT_DOMINATED = "it would use a value that does not dominate it"


def anchors(blocks: Blocks, right: Replacement, roots: Sequence[str], found: Bindings) -> Integers:
    """The root that each match's new vertices go before: the first of those that they replace."""

    def earlier(one: Integers, other: Integers) -> Integers:
        return np.where(blocks.come_before(other, one), other, one)

    results = zip(roots, right.results, strict=True)
    served = [root for root, result in results if isinstance(result.origin, int)] or roots[:1]
    return reduce(earlier, (found.values[root].vertices for root in served))


def undominated(
    host: Host, placement: Placement, right: Replacement, roots: Sequence[str], found: Bindings
) -> Flags:
    """The matches whose result would use a value that is not there on every way to it."""
    blocks, fails = Blocks(host.store, placement), np.zeros(len(found), bool)
    # All that lies under one root comes before it, unless the way there leads through a phi.
    matches, (operators, _) = found.lists[OPERATORS].flat()
    is_doubtful = np.full(len(found), len(roots) > 1)
    is_doubtful[matches[blocks.has_type(operators, placement.phi_types)]] = True
    if not is_doubtful.any():
        return fails
    needs = _needs(blocks, right, roots, found.take(is_doubtful))
    rows, values, places = map(np.concatenate, zip(*needs, strict=True))
    fails[is_doubtful.nonzero()[0][rows[~blocks.come_before(values, places)]]] = True
    return fails


def _needs(
    blocks: Blocks, right: Replacement, roots: Sequence[str], found: Bindings
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Rows of a match, a vertex, and another that it must come before."""
    anchor = anchors(blocks, right, roots, found)
    place = blocks.places_before(anchor)
    for root, result in zip(roots, right.results, strict=True):
        own = found.values[root].vertices
        is_new = isinstance(result.origin, int)
        (rows,) = (is_new & (anchor != own)).nonzero()
        yield rows, anchor[rows], own[rows]
        for name in made_of(result, right):
            rows, values = bound_vertices(found, name)
            differs = is_new | (values != own[rows])
            yield rows[differs], values[differs], (place if is_new else own)[rows[differs]]


def inherited(
    host: Host, placement: Placement, right: Replacement, roots: Sequence[str], found: Bindings
) -> list[Settings]:
    """For each new vertex, the source location and the type that it has unless its braces say."""
    anchor = host.store.props(anchors(Blocks(host.store, placement), right, roots, found))
    location = [((key,), anchor.get((key,))) for key in placement.location_keys]
    types = _types(host, placement, right, roots, found) if placement.type_key else []
    settings: list[Settings] = []
    for number, vertex in enumerate(right.vertices):
        own = [] if vertex.type in placement.unplaced_types else list(location)
        settings.append([*own, ((placement.type_key,), types[number])] if types else own)
    return settings


def _types(
    host: Host, placement: Placement, right: Replacement, roots: Sequence[str], found: Bindings
) -> list[Column]:
    """That of the root that it replaces, or else of its first operand.

    A constant has no operand, so it takes the type of what stands beside it, or of its reader.
    """
    reader, key, types = ValueReader(host), placement.type_key, list[Column]()
    typing_operands = [
        vertex.operands[1:] if vertex.type in placement.choice_types else vertex.operands
        for vertex in right.vertices
    ]

    def type_of(origin: Origin) -> Column:
        if isinstance(origin.origin, int):
            return types[origin.origin]
        values = found.value(origin.origin)
        if origin.is_starred:
            lists = found.lists[origin.origin]
            items = Values.concat([lists.items, Values.of(np.array([NONE]))])
            values = items.take(np.where(lists.sizes > 0, lists.starts, NONE))
        elif origin.output is not None:
            values = Values.of(values.vertices, origin.output)
        return reader.read(Read("", (key,)), Bindings({"": values}))

    def first_known(columns: Sequence[Column]) -> Column:
        pieces = ((rows := own.present().nonzero()[0], own.take(rows)) for own in columns[::-1])
        return Column.assembled(len(found), pieces)

    for number, vertex in enumerate(right.vertices):
        stated = [found.computed[value] for own, value in vertex.values if own == (key,)]
        results = zip(roots, right.results, strict=True)
        replaced = [Origin(root) for root, result in results if result.origin == number]
        types.append(first_known([*stated, *map(type_of, [*replaced, *typing_operands[number]])]))
    for number, vertex in reversed(list(enumerate(right.vertices))):
        for operand in (own.origin for own in vertex.operands if isinstance(own.origin, int)):
            beside = map(type_of, typing_operands[number])
            types[operand] = first_known([types[operand], *beside, types[number]])
    return types
