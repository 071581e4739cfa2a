"""The properties of a module's values, as columns."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.dialects.llvm import _native as native
from loom.dialects.llvm._columns import Texts, spread
from loom.dialects.llvm._listing import Listing
from loom.dialects.llvm._opcodes import has_effect
from loom.dialects.llvm._spelling import (
    HEAD,
    Head,
    decoded,
    number_in,
    quoted,
    spelt_name,
    top_level,
)
from loom.dialects.llvm._unheld import Unheld
from loom.dialects.llvm._walk import NONE, Integers, Values


class Vertices:
    """Each array has an item for each vertex. `functions`, `blocks` and `callees` hold IDs."""

    def __init__(self, values: Values, listing: Listing) -> None:
        self._values, self._listing = values, listing
        self.unheld = Unheld(values, listing)
        self.count = count = self.unheld.count + 1
        """The last vertex is the module."""
        self.kinds, self.types, self.names, self._predicates, self._linkages = (
            Texts(count) for _ in range(5)
        )
        self.functions, self.blocks, self.callees = np.full((3, count), NONE)
        self._integers = np.ma.masked_all(count, np.int64)
        self._defined = np.ma.masked_all(count, bool)
        self._effects = np.zeros(count, bool)
        self.other_numbers: dict[int, int | float] = {}
        """Floats and wide integers, which do not fit the column `value`."""

        self._held = np.arange(len(values.addresses) - len(values.others))
        self.types.decode(
            self._held, [*map(native.type_of, self._addresses(self._held))], native.type_text
        )
        self._read_structure()
        self._flags = self._read_heads()
        self._read_names()
        self._read_symbols()
        self._read_others()
        self._read_callees()

    def columns(self) -> dict[str, Any]:
        values, count = self._values, self.count
        is_entry = pa.array(values.blocks.places == 0)
        is_variadic = pc.match_substring(self._listing.functions, "...)")
        return {
            "id": np.arange(count),
            "_type": self.kinds.array(),
            "name": self.names.array(),
            "type": self.types.array(),
            "function": self.names.array(self.functions),
            "block": self.names.array(self.blocks),
            "position": spread(count, (values.arguments.ids, pa.array(values.arguments.places))),
            "flags": spread(count, (values.instructions.ids, self._flags)),
            "predicate": self._predicates.array(),
            "callee": self.names.array(self.callees),
            "cases": self._cases(),
            "value": pa.array(self._integers),
            "linkage": self._linkages.array(),
            "defined": pa.array(self._defined),
            "arity": spread(count, (values.functions, self._arities())),
            "variadic": spread(count, (values.functions, is_variadic)),
            "alias": spread(count, (own := self.unheld.aliases, pa.repeat(True, len(own)))),
            "entry": spread(count, (values.blocks.ids, is_entry)),
            "effect": pa.array(self._effects, mask=~self._effects),
        }

    def _addresses(self, ids: Integers) -> list[native.Address]:
        return list(map(self._values.addresses.__getitem__, ids.tolist()))

    def _read_structure(self) -> None:
        values, instructions = self._values, self._values.instructions
        self.kinds.set(values.globals, ["global"])
        self.kinds.set(values.functions, ["function"])
        self.kinds.set(np.array([self.count - 1]), ["module"])
        for kind, members in (("argument", values.arguments), ("block", values.blocks)):
            self.kinds.set(members.ids, [kind])
            self.functions[members.ids] = members.owners
        self._effects[self.kinds.codes != NONE] = self._effects[self.unheld.aliases] = True
        self.blocks[instructions.ids] = instructions.owners
        self.functions[instructions.ids] = self.functions[instructions.owners]

    def _read_heads(self) -> pa.Array:
        """Gives each instruction's flags."""
        ids = self._values.instructions.ids
        coded = pc.extract_regex(self._listing.instructions, HEAD).field(0).dictionary_encode()
        heads, choice = list(map(Head.read, coded.dictionary.to_pylist())), coded.indices.to_numpy()
        self.kinds.set(ids, (head.opcode for head in heads), choice)
        self._predicates.set(ids, (head.predicate for head in heads), choice)
        self._effects[ids] = np.array(list(map(has_effect, heads)), bool)[choice]
        return pa.array([head.flags for head in heads], pa.list_(pa.string())).take(choice)

    def _read_names(self) -> None:
        """Values without a name get the number that LLVM prints, counted within each function."""
        ids = self._held[~self.types.among("void")[self._held]]
        names = [*map(native.name_of, self._addresses(ids))]
        self.names.decode(ids, names, decoded)
        coded = pa.array(names, pa.binary()).dictionary_encode()
        odd = [_odd_spelling(name) for name in coded.dictionary.to_pylist()]
        self.odd_spellings = spread(
            self.count, (ids, pa.array(odd, pa.string()).take(coded.indices))
        )
        """Of the names that are not spelt as one would think from their text."""

        unnamed = np.flatnonzero(self.names.among(""))
        blocks = np.where(self.blocks[unnamed] == NONE, unnamed, self.blocks[unnamed])
        unnamed = unnamed[np.lexsort((blocks, self.functions[unnamed]))]
        functions = self.functions[unnamed]
        numbers = np.arange(len(unnamed)) - np.searchsorted(functions, functions)
        self.names.set(unnamed, map(str, range(numbers.max(initial=0) + 1)), numbers)
        # Aliases are numbered too, between the variables and the functions.
        numbered = {v: text[1:] for text, v in self.unheld.spellings.items() if text[1:].isdigit()}
        self.names.set(np.fromiter(numbered, np.int64), numbered.values())

    def _read_symbols(self) -> None:
        ids = np.append(self._values.globals, self._values.functions)
        addresses = self._addresses(ids)
        self._linkages.set(ids, [native.as_value(own).linkage.name for own in addresses])
        self._defined[ids] = [not native.is_declaration(own) for own in addresses]
        self._defined[self.unheld.aliases] = True

    def _read_others(self) -> None:
        others = self.unheld.props
        columns = {
            "_type": self.kinds,
            "type": self.types,
            "name": self.names,
            "linkage": self._linkages,
        }
        for key, column in columns.items():
            column.set(np.fromiter(others, np.int64), (own.get(key) for own in others.values()))
        integers = {}
        for vertex, props in others.items():
            number = (
                number_in(props["name"], props["type"]) if props["_type"] == "constant" else None
            )
            if isinstance(number, int) and -(2**63) <= number < 2**63:
                integers[vertex] = number
            elif number is not None:
                self.other_numbers[vertex] = number
        self._integers[list(integers)] = list(integers.values())

    def _read_callees(self) -> None:
        operands = self._values.operands
        is_last = np.diff(operands.owners, append=NONE) != 0
        callers, callees = operands.owners[is_last], operands.ids[is_last]
        is_direct = self.kinds.among("call", "invoke", "callbr")[callers]
        is_direct &= self.kinds.among("function")[callees]
        self.callees[callers[is_direct]] = callees[is_direct]

    def _arities(self) -> pa.Array:
        counts = np.bincount(self._values.arguments.owners, minlength=self.count)
        return pa.array(counts[self._values.functions])

    def _cases(self) -> pa.Array:
        ids = self._values.instructions.ids
        is_switch = self.kinds.among("switch")[ids]
        lists: list[list[Any] | None] = []
        for line in self._listing.instructions.filter(is_switch).to_pylist():
            table = top_level(top_level(line, ", ")[1], " ")[-1]
            cases = [number_in(text, type) for type, text in re.findall(r" (i\d+) (\S+), ", table)]
            lists.append(cases if all(-(2**63) <= (own or 0) < 2**63 for own in cases) else None)
        return spread(self.count, (ids[is_switch], pa.array(lists, pa.list_(pa.int64()))))


def _odd_spelling(name: bytes) -> str | None:
    is_doubtful = name.isdigit() or not name.isascii()
    return quoted(name) if is_doubtful and quoted(name) != spelt_name(decoded(name)) else None
