"""The values that no function holds, and that llvmlite does not list."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow.compute as pc
from llvmlite.binding import Linkage, ValueKind

from loom.dialects.llvm import _native as native
from loom.dialects.llvm._constants import Constants, Typed, read_symbol
from loom.dialects.llvm._listing import Listing
from loom.dialects.llvm._spelling import (
    NAME,
    decoded,
    unquoted,
)
from loom.dialects.llvm._walk import Values

_KINDS = {
    ValueKind.global_alias: "global",
    ValueKind.global_ifunc: "global",
    ValueKind.inline_asm: "asm",
    ValueKind.metadata_as_value: "metadata",
}
_LINKAGES = {
    **{name: name for name in Linkage.__members__},
    "weak": "weak_any",
    "linkonce": "linkonce_any",
}


class Unheld:
    """Aliases, constants with their parts, and the like."""

    def __init__(self, values: Values, listing: Listing) -> None:
        self.props: dict[int, dict[str, Any]] = {}
        self._count = len(values.addresses)
        aliases, constants = {}, {}
        for vertex in values.others.tolist():
            address = values.addresses[vertex]
            kind = _KINDS.get((value := native.as_value(address)).value_kind, "constant")
            props = self.props[vertex] = {
                "_type": kind,
                "type": native.type_text(native.type_of(address)),
            }
            if kind == "global":
                aliases[str(value).partition(" = ")[0]] = vertex
            elif kind != "metadata":  # printing metadata makes LLVM walk the whole module
                props["name"] = str(value).removeprefix(f"{props['type']} ")
            if kind == "constant":
                constants[Typed(props["type"], props["name"])] = vertex

        symbols = [read_symbol(line, _LINKAGES) for line in listing.symbols]
        ids = values.globals.tolist()
        for symbol in symbols[len(ids) :]:
            ids.append(aliases.get(symbol.spelling, self._count))
            self._count += symbol.spelling not in aliases
            self.props[ids[-1]] = {
                "_type": "global",
                "name": decoded(unquoted(symbol.spelling[1:])),
                "type": symbol.value.type if symbol.value else "ptr",
                "linkage": _LINKAGES[symbol.linkage],
            }
        self.symbols = np.array(ids, np.int64)
        """The vertex for each of the listing's."""
        self.aliases = self.symbols[len(values.globals) :]
        self.spellings = dict(zip((symbol.spelling for symbol in symbols), ids, strict=True))
        """Of all globals and functions."""
        headers = pc.extract_regex(listing.functions, f"(?P<name>@{NAME})\\(").field(0).to_pylist()
        self.spellings.update(zip(headers, values.functions.tolist(), strict=True))

        parts = Constants(constants, self.spellings, self._count)
        for symbol, vertex in zip(symbols, ids, strict=True):
            if symbol.value:
                parts.add_use(symbol.value, vertex, 0)
        for vertex, constant in enumerate(parts.added, self._count):
            self.props[vertex] = {"_type": "constant", "type": constant.type, "name": constant.text}
        self.count = self._count + len(parts.added)
        self.uses = np.array(parts.uses, np.int64).reshape(-1, 3)
