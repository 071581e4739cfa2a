"""What `save` needs to write again all that is unchanged: properties whose keys start with `_`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.dialects.llvm._columns import spread
from loom.dialects.llvm._listing import TEXT, Listing, Locations, concatenated, joined
from loom.dialects.llvm._spelling import PLAIN_NAME, spelt_name
from loom.dialects.llvm._vertices import Vertices
from loom.dialects.llvm._walk import NONE, Integers, Values

SEPARATOR = "\n"
"""Between the items of `_operands`, and between debug records. No line holds one."""


def source_columns(
    values: Values, vertices: Vertices, listing: Listing, uses: tuple[Integers, Integers]
) -> dict[str, pa.Array]:
    """`uses` has the operands and their readers, by reader and then in order."""
    count, instructions = vertices.count, values.instructions
    module = np.array([count - 1]), joined(listing.rest, np.array([len(listing.rest)]), "\n")
    symbols = vertices.unheld.symbols, pa.array(listing.symbols, TEXT)
    functions = values.functions, listing.functions
    lines = instructions.ids, listing.instructions
    spellings = spelt(vertices.kinds.array(), vertices.names.array(), vertices.odd_spellings)
    columns = {
        "_text": spread(count, module, symbols, functions, lines),
        "_spelling": vertices.odd_spellings,
        "_operands": signatures(vertices.types.array(), spellings, *uses),
    }
    if pc.any(pc.match_substring(listing.rest, "!DILocation(")).as_py():
        nodes = np.full(count, NONE)
        for ids, texts in (functions, lines):
            nodes[ids] = Locations.nodes_of(texts)
        columns |= Locations(listing.rest).columns(nodes)
    if len(listing.records):
        # A record stays with its block, and says which instruction it stood before.
        sizes = np.bincount(instructions.owners[listing.record_places], minlength=count)
        records = joined(
            concatenated(pa.array(listing.record_places), " ", listing.records), sizes, SEPARATOR
        )
        columns["_records"] = pc.if_else(sizes > 0, records, None)
        columns["_place"] = spread(
            count, (instructions.ids, pa.array(np.arange(len(instructions.ids))))
        )
    return columns


def spelt(kinds: pa.Array, names: pa.Array, odd_spellings: pa.Array) -> pa.Array:
    """How each vertex is written as an operand."""
    is_literal = pc.is_in(kinds, pa.array(["constant", "asm"]))
    names = names.cast(TEXT)
    coded = pc.dictionary_encode(pc.if_else(is_literal, None, names))
    texts = coded.dictionary
    needs_quotes = pc.invert(pc.match_substring_regex(texts, PLAIN_NAME))
    in_quotes = pa.array(map(spelt_name, texts.filter(needs_quotes).to_pylist()), TEXT)
    identifiers = pc.replace_with_mask(texts, needs_quotes, in_quotes).take(coded.indices)
    sigils = pc.if_else(pc.is_in(kinds, pa.array(["function", "global"])), "@", "%")
    named = concatenated(sigils, pc.coalesce(odd_spellings.cast(TEXT), identifiers))
    return pc.if_else(is_literal, names, named)


def signatures(
    types: pa.Array, spellings: pa.Array, operands: Integers, readers: Integers
) -> pa.Array:
    """For each vertex that has operands, its type and their spellings."""
    sizes = np.bincount(readers, minlength=len(types))
    lists = joined(spellings.fill_null("").take(operands), sizes, SEPARATOR)
    return pc.if_else(sizes > 0, concatenated(types, SEPARATOR, lists), None)
