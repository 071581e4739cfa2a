"""A graph to the lines of a module. What is unchanged keeps the text that LLVM printed for it."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.dialects.llvm._instructions import Operand, patched, printed, with_head, with_settings
from loom.dialects.llvm._listing import TEXT, concatenated
from loom.dialects.llvm._opcodes import STRUCTURE
from loom.dialects.llvm._sources import SEPARATOR, signatures, spelt
from loom.dialects.llvm._spelling import HEAD, NAME, Head, constant_text
from loom.dialects.llvm._tables import Tables
from loom.dialects.llvm._walk import NONE, Integers

NEW_NAME = "loom."
"""Followed by its vertex's ID, it names a new instruction."""


class Lines(NamedTuple):
    texts: pa.Array
    rows: Integers
    """The vertex that each stands for."""


class Writer:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._types, self._texts = tables.texts("type"), tables.texts("_text")
        self._is_instruction = ~tables.are(*STRUCTURE, "constant", "asm", "metadata")
        for row in np.flatnonzero(self._is_instruction & (tables.holders == NONE))[:1]:
            raise tables.error(
                row, "no block holds it; make it by a term rule, or add a holds edge"
            )
        self._spellings = spelt(tables.kinds, self._names(), tables.texts("_spelling"))
        self.changed: Integers = np.zeros(0, np.int64)
        """The instructions that do not have their old text."""

    def lines(self) -> Lines:
        """The first and the last are the module's own, and only those hold line breaks."""
        tables = self._tables
        (module,), (symbols,) = tables.are("module").nonzero(), tables.are("global").nonzero()
        for row in symbols[_flags(self._texts.take(symbols).is_null())][:1]:
            raise tables.error(row, "a rule cannot make a global")
        is_alias = _flags(tables.column("alias", pa.bool_()).take(symbols))
        symbols = symbols[np.argsort(is_alias, kind="stable")]
        # LLVM 22 drops an instruction's DIAssignID if that is defined before the instruction.
        text = self._texts[module[0]].as_py()
        start, _, metadata = text.partition("\n!")
        parts = [
            Lines(pa.array([start], TEXT), module),
            Lines(self._texts.take(symbols), symbols),
            self._functions(),
            self._declarations(),
            Lines(pa.array([metadata and f"!{metadata}"], TEXT), module),
        ]
        texts, rows = zip(*parts, strict=True)
        return Lines(pa.concat_arrays(texts), np.concatenate(rows))

    def _names(self) -> pa.Array:
        tables, names = self._tables, self._tables.texts("name")
        is_constant = tables.are("constant")
        (rows,) = is_constant.nonzero()
        texts = []
        for row, props in zip(rows, tables.props(rows, "name", "type", "value"), strict=True):
            try:
                texts.append(constant_text(_with_number(props)))
            except ValueError as error:
                raise tables.error(row, str(error)) from None
        names = pc.replace_with_mask(names, is_constant, pa.array(texts, TEXT))

        has_result = _flags(pc.not_equal(self._types, "void"))
        is_nameless = self._is_instruction & has_result & _flags(names.is_null())
        prefix = NEW_NAME
        while pc.any(pc.starts_with(names, prefix)).as_py():  # from an earlier rewrite
            prefix = f"{NEW_NAME}{len(prefix)}.{prefix[len(NEW_NAME) :]}"
        new = concatenated(prefix, pa.array(tables.ids[is_nameless]))
        return pc.replace_with_mask(names, is_nameless, new)

    def _functions(self) -> Lines:
        tables = self._tables
        holders, ranks = tables.holders, tables.ranks
        (functions,) = (tables.are("function") & _flags(self._texts.is_valid())).nonzero()
        defined = functions[_flags(pc.starts_with(self._texts.take(functions), "define"))]
        (blocks,), (instructions,) = tables.are("block").nonzero(), self._is_instruction.nonzero()
        instructions = instructions[np.lexsort((ranks[instructions], holders[instructions]))]
        records, record_places = self._records()

        def keys(function: Any, block: Any, place: Any, turn: Any, count: int) -> Integers:
            return np.array([np.broadcast_to(own, count) for own in (function, block, place, turn)])

        def inside(own: Integers, place: Any, turn: Any) -> Integers:
            return keys(holders[own], ranks[own], place, turn, len(own))

        labels = concatenated(pc.utf8_slice_codeunits(self._spellings.take(blocks), 1), ":")
        places, turns = self._places(instructions) if len(records.rows) else (0, 0)
        parts = [
            (
                Lines(self._texts.take(functions), functions),
                keys(functions, NONE, 0, 0, len(functions)),
            ),
            (Lines(labels, blocks), inside(blocks, NONE, 0)),
            (self._instructions(instructions), inside(holders[instructions], places, turns)),
            (records, inside(records.rows, record_places, 1)),
            (
                Lines(pa.repeat(pa.scalar("}", TEXT), len(defined)), defined),
                keys(defined, ranks.max(initial=0) + 1, 0, 0, len(defined)),
            ),
        ]
        order = np.lexsort(np.concatenate([own for _, own in parts], axis=1)[::-1])
        texts = pa.concat_arrays([lines.texts for lines, _ in parts])
        return Lines(texts.take(order), np.concatenate([lines.rows for lines, _ in parts])[order])

    def _places(self, instructions: Integers) -> tuple[Integers, Integers]:
        """Where each stands among the debug records. A new one precedes the next old one's."""
        places = self._tables.column("_place", pa.int64()).take(instructions).fill_null(NONE)
        is_new, stride = (
            places.to_numpy() == NONE,
            (pc.max(places).as_py() or 0) + self._tables.count + 2**32,
        )
        bases = self._tables.holders[instructions] * stride
        keys = bases + np.where(is_new, stride - 1, places.to_numpy())
        keys = np.minimum.accumulate(keys[::-1])[::-1]
        is_last_there = np.diff(keys, append=NONE) != 0
        return keys - bases, np.where(is_last_there, 2, 0)

    def _records(self) -> tuple[Lines, Integers]:
        """Where a record's value is gone, it says so, as after LLVM's own passes."""
        tables = self._tables
        lists = pc.split_pattern(tables.texts("_records"), SEPARATOR)
        blocks = pc.list_parent_indices(lists).to_numpy()
        pairs = pc.split_pattern(lists.flatten(), " ", max_splits=1)
        places, texts = (pc.list_element(pairs, own) for own in (0, 1))
        if not len(texts):
            return Lines(pa.array([], TEXT), blocks), blocks
        functions = np.where(self._is_instruction, tables.holders[tables.holders], tables.holders)
        known = concatenated(pa.array(functions), self._spellings).filter(functions != NONE)
        local = f"%{NAME}(?:[,)])"
        first = pc.struct_field(pc.extract_regex(texts, f" (?P<value>%{NAME})[,)]"), 0)
        is_known = pc.is_in(concatenated(pa.array(functions[blocks]), first), known)
        is_single = pc.equal(pc.count_substring_regex(texts, local), 1)
        is_doubtful = _flags(first.is_valid()) & ~_flags(pc.and_(is_known, is_single))
        names = set(known.to_pylist()) if is_doubtful.any() else set()

        def mended(text: str, function: int) -> str:
            def value(found: re.Match[str]) -> str:
                return found[0] if f"{function}{found[0]}" in names else "poison"

            return re.sub(f"(?<= )%{NAME}(?=[,)])", value, text)

        doubtful = texts.filter(is_doubtful).to_pylist(), functions[blocks][is_doubtful].tolist()
        texts = pc.replace_with_mask(texts, is_doubtful, pa.array(map(mended, *doubtful), TEXT))
        return Lines(texts, blocks), places.cast(pa.int64()).to_numpy()

    def _instructions(self, rows: Integers) -> Lines:
        tables, old = self._tables, self._tables.texts("_operands")
        now = signatures(self._types, self._spellings, tables.uses.ids, tables.uses.owners)
        differs = _flags(pc.not_equal(old.fill_null(""), now.fill_null("")))
        for row in np.flatnonzero(differs & ~self._is_instruction)[:1]:
            raise tables.error(row, "its parts have changed, and only an instruction's may")
        texts = self._texts.take(rows)
        is_changed = differs[rows] | ~self._have_old_heads(rows, texts)
        for key, kind in (("align", pa.int64()), ("element_type", pa.string())):
            is_changed |= _flags(tables.column(key, kind).take(rows).is_valid())
        self.changed = rows[is_changed]

        keys = ("_type", "flags", "predicate", "type", "align", "element_type", "_location")
        listed = tables.props(self.changed, *keys, "_text", "_operands")
        new = []
        for row, props, own in zip(
            self.changed.tolist(), listed, now.take(self.changed).to_pylist(), strict=True
        ):
            try:
                new.append(self._rewritten(row, props, (own or "").split(SEPARATOR)))
            except ValueError as error:
                raise tables.error(row, str(error)) from None
        texts = pc.replace_with_mask(texts, is_changed, pa.array(new, TEXT))
        has_result = pc.not_equal(self._types.take(rows), "void")
        results = pc.if_else(has_result, concatenated(self._spellings.take(rows), " = "), None)
        return Lines(concatenated("  ", results.fill_null(""), texts), rows)

    def _have_old_heads(self, rows: Integers, texts: pa.Array) -> Any:
        def key(head: Head) -> str:
            return f"{head.opcode} {head.predicate or ''} {' '.join(head.flags)}"

        old = pc.struct_field(pc.extract_regex(texts, HEAD), 0).dictionary_encode()
        keys = pa.array([key(Head.read(text)) for text in old.dictionary.to_pylist()], TEXT)
        flags = pc.binary_join(self._tables.column("flags", pa.list_(pa.string())).take(rows), " ")
        predicates = self._tables.texts("predicate").take(rows).fill_null("")
        now = concatenated(self._tables.kinds.take(rows), " ", predicates, " ", flags.fill_null(""))
        return _flags(pc.equal(keys.take(old.indices), now))

    def _rewritten(self, row: int, props: dict[str, Any], now: list[str]) -> str:
        head = Head(props["_type"], props.get("flags") or (), props.get("predicate"))
        text, old = props.get("_text"), (props.get("_operands") or "").split(SEPARATOR)
        if text is not None and (len(old), old[0]) == (len(now), now[0]):
            text = text if old == now else patched(text, head.opcode, old[1:], now[1:])
            return with_settings(with_head(text, head), head.opcode, props)
        if props.get("type") is None:
            raise ValueError('it has no type; give one in braces, as in {type: "i32"}')
        location = "" if props.get("_location") is None else f", !dbg !{props['_location']}"
        return printed(head, props, self._operands(row)) + location

    def _operands(self, row: int) -> list[Operand]:
        columns = self._types, self._spellings, self._texts
        return [Operand(*(own[v].as_py() for own in columns)) for v in self._tables.operands(row)]

    def _declarations(self) -> Lines:
        """A function that a rule has named is declared as its first call uses it."""
        tables = self._tables
        is_new = tables.are("function") & _flags(self._texts.is_null())
        (uses,) = is_new[tables.uses.ids].nonzero()
        texts: dict[int, str] = {}
        for function, call in zip(
            tables.uses.ids[uses].tolist(), tables.uses.owners[uses].tolist(), strict=True
        ):
            if function not in texts and tables.operands(call)[-1] == function:
                *arguments, callee = self._operands(call)
                types = ", ".join(argument.type for argument in arguments)
                texts[function] = f"declare {self._types[call].as_py()} {callee.text}({types})"
        return Lines(pa.array(texts.values(), TEXT), np.fromiter(texts, np.int64))


def _with_number(props: dict[str, Any]) -> dict[str, Any]:
    """A table spells a float that JSON cannot hold as a dict."""
    if isinstance(value := props.get("value"), dict):
        return props | {"value": float(next(iter(value.values())))}
    return props


def _flags(array: pa.Array) -> Any:
    return array.fill_null(False).to_numpy(zero_copy_only=False)
