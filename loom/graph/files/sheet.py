"""The one reader of CSV and its kin. It splits text into cells with pyarrow, and gives no types."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.csv as arrow_csv

MISQUOTED = "a quote is unclosed or misplaced"

_LARGEST_BLOCK = 1 << 30


@dataclass(frozen=True)
class Sheet:
    """Text with rows of cells. Rows count from 1, and a cell in quotes may hold line breaks."""

    text: str
    delimiter: str
    has_quotes: bool = True
    skips_empty_lines: bool = False
    """Otherwise an empty line is a row of empty cells, as in a spreadsheet."""

    def columns(self, width: int) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
        """The rows that have `width` cells, and the others. A cell with nothing in it is null."""
        misfits = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        names = [str(position) for position in range(width)]
        data = self.text.encode() or b"\n"
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            # Only a single thread knows the numbers of rows, and no row may span a whole block.
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=min(len(data), _LARGEST_BLOCK)
            ),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self.has_quotes else False,
                newlines_in_values=self.has_quotes,
                ignore_empty_lines=self.skips_empty_lines,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return table, misfits

    def rows(self, usual_width: int = 1) -> list[list[str]]:
        """All rows, of whatever length. Those of the usual width are read fastest."""
        table, misfits = self.columns(usual_width)
        texts: defaultdict[int, list[str]] = defaultdict(list)
        for row in misfits:
            texts[row.actual_columns].append(row.text)
        by_width = {usual_width: _rows_of(table)}
        for width, lines in texts.items():
            alike, _ = replace(self, text="\n".join(lines)).columns(width)
            by_width[width] = _rows_of(alike)
        widths = [usual_width] * (len(table) + len(misfits))
        for row in misfits:
            widths[row.number - 1] = row.actual_columns
        return [next(by_width[width]) for width in widths]

    def first_row(self) -> list[str]:
        """The cells of the first row that is not an empty line, or none. The rest is not read."""
        row = re.search(rf'(?:{self._quoted_cell}"|[^\r\n])++', self.text)
        return replace(self, text=row[0]).rows()[0] if row else []

    def misquoted_row(self) -> int | None:
        """The first row with an opening quote that no quote at the end of a cell closes.

        pyarrow would take the rows that follow for a part of that cell.
        """
        cells = re.finditer(rf'{self._quoted_cell}("(?!{self._inside_cell}))?', self.text)
        for cell in cells:
            if cell[1] is None:
                return len(replace(self, text=self.text[: cell.start()] + '""').rows())
        return None

    @property
    def _inside_cell(self) -> str:
        return rf"[^{re.escape(self.delimiter)}\r\n]"

    @property
    def _quoted_cell(self) -> str:
        """A regular expression for a quote that starts a cell, and all up to the closing one."""
        return rf'"(?<!{self._inside_cell}")(?:[^"]++|"")*+'


def _rows_of(table: pa.Table) -> Iterator[list[str]]:
    columns = [column.fill_null("").to_pylist() for column in table.columns]
    return map(list, zip(*columns, strict=True))
