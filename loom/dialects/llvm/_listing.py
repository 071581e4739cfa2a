"""A module as LLVM prints it, sorted into its kinds of line. It has what llvmlite does not show."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loom.dialects.llvm._spelling import NAME, unquoted
from loom.dialects.llvm._walk import NONE, Integers

TEXT = pa.large_string()
RECORD = "#dbg_"
"""Starts a debug record, which stands between instructions."""


class Listing:
    def __init__(self, text: str) -> None:
        # Only debug records and the further lines of an instruction are indented by over two.
        text = text.replace(f"\n    {RECORD}", f"\n{RECORD}").replace("\n   ", " ")
        lines = pc.split_pattern(pa.array([text.replace("\n  ]", " ]")], TEXT), "\n").flatten()

        def starting(*prefixes: str) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
            flags = (pc.starts_with(lines, own).to_numpy(zero_copy_only=False) for own in prefixes)
            return np.any(list(flags), axis=0)

        is_instruction, is_record = starting("  "), starting(RECORD)
        is_function, is_symbol = starting("define ", "declare "), starting("@")
        depths = (starting("define ").astype(np.int64) - starting("}")).cumsum()
        is_rest = (depths == 0) & ~(is_function | is_symbol | starting("}", ";"))

        self.instructions = pc.replace_substring_regex(
            lines.filter(is_instruction), rf"^  (?:%{NAME} = )?", "", max_replacements=1
        )
        """Each without the name of its result."""
        self.records = lines.filter(is_record)
        self.record_places: Integers = is_instruction.cumsum()[is_record]
        """For each record, the number of the instruction after it."""
        self.functions = lines.filter(is_function)
        self.symbols: list[str] = lines.filter(is_symbol).to_pylist()
        """Global variables, and then aliases."""
        self.rest = lines.filter(is_rest & (pc.binary_length(lines).to_numpy() > 0))
        """Types, attributes, metadata and the like."""


class Locations:
    """The source places that debug information gives to lines."""

    def __init__(self, rest: pa.Array) -> None:
        nodes = rest.filter(
            pc.match_substring_regex(rest, r"^!\d+ = (?:distinct )?!DI(?:Loc|Lex|Subp|File)")
        )
        numbers = _numbers(nodes, r"^!")

        def by_number(values: Integers) -> Integers:
            table = np.full(int(numbers.max(initial=0)) + 2, NONE)
            table[numbers] = values
            return table

        self._lines = by_number(_numbers(nodes, r"[( ]line: "))
        self._columns = by_number(_numbers(nodes, r" column: "))
        files = by_number(_numbers(nodes, r"[( ]file: !"))
        scopes = by_number(_numbers(nodes, r"[( ]scope: !"))
        names = pc.struct_field(pc.extract_regex(nodes, r'!DIFile\(filename: (?P<x>"[^"]*")'), 0)
        is_file = names.is_valid().to_numpy(zero_copy_only=False)
        self._names = [
            unquoted(own).decode(errors="replace") for own in names.drop_null().to_pylist()
        ]
        codes = by_number(np.where(is_file, is_file.cumsum() - 1, NONE))
        self._files = codes[np.where(files == NONE, files.take(scopes, mode="wrap"), files)]

    @staticmethod
    def nodes_of(lines: pa.Array) -> Integers:
        """The number of each line's location, or NONE."""
        return _numbers(lines, " !dbg !")

    def columns(self, nodes: Integers) -> dict[str, pa.Array]:
        nodes = np.where(nodes < len(self._lines), nodes, NONE)
        files, lines, columns = (own[nodes] for own in (self._files, self._lines, self._columns))
        names = pa.array(self._names, pa.string())
        return {
            "file": pa.DictionaryArray.from_arrays(pa.array(files, mask=files == NONE), names),
            "line": pa.array(lines, mask=lines <= 0),  # LLVM's 0 means that there is none
            "column": pa.array(columns, mask=columns <= 0),
            "_location": pa.array(nodes, mask=nodes == NONE),
        }


def _numbers(lines: pa.Array, before: str) -> Integers:
    digits = pc.struct_field(pc.extract_regex(lines, rf"{before}(?P<number>\d+)"), 0)
    numbers: Integers = digits.cast(pa.int64()).fill_null(NONE).to_numpy()
    return numbers


def joined(texts: pa.Array, sizes: Integers, separator: str) -> pa.Array:
    """Each run of so many texts as one."""
    runs = pa.LargeListArray.from_arrays(np.append(0, sizes.cumsum()), texts.cast(TEXT))
    return pc.binary_join(runs, pa.scalar(separator, TEXT))


def concatenated(*pieces: pa.Array | str) -> pa.Array:
    """Row by row. It is null where a piece is."""
    texts = [pa.scalar(own, TEXT) if isinstance(own, str) else own.cast(TEXT) for own in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))
