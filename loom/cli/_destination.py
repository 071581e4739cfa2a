"""Where a command's rows go, and in which format."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import typer

from loom.atomic import output_file
from loom.cli._formats import with_distinct_names, write_csv, write_json, write_text
from loom.cli._options import Format
from loom.cli._writing import check_target

if TYPE_CHECKING:
    import pyarrow as pa

_BY_SUFFIX = {
    ".json": Format.JSON,
    ".csv": Format.CSV,
    ".parquet": Format.PARQUET,
    ".txt": Format.TABLE,
}


class Destination:
    """Made before the work, so that wrong options are refused at once."""

    def __init__(
        self,
        source: Path | None,
        format: Format | None,
        output: Path | None,
        *,
        rules: Iterable[Path] = (),
        facts: Path | None = None,
        others: Iterable[Path] = (),
    ) -> None:
        """`source`, `rules`, `facts` and `others` are what the command reads."""
        if output is not None:
            sources = [] if source is None else [source]
            check_target(output, *sources, rules=rules, facts=facts, others=others)
            format = format or _BY_SUFFIX.get(output.suffix.lower())
            if format is None:
                raise typer.BadParameter("give --format, or an output named .json, .csv, .parquet")
        elif format is Format.PARQUET:
            raise typer.BadParameter("Parquet needs a file: give -o")
        self._output, self.format = output, format or Format.TABLE

    def row_limit(self, limit: int) -> int:
        """Only a table that is printed is cut: data and files are always whole."""
        return limit if self.format is Format.TABLE and self._output is None else 0

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        if self._output is None:
            yield sys.stdout
            sys.stdout.flush()  # a closed pipe is noticed here, where typer ends quietly
            return
        with (
            output_file(self._output) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            yield file

    def write(self, table: pa.Table, json_columns: Collection[int] = ()) -> None:
        table = with_distinct_names(table)
        if self._output is not None and self.format is Format.PARQUET:
            import pyarrow.parquet as pq

            with output_file(self._output) as draft, draft.open("wb") as binary:
                pq.write_table(table, binary)
            return
        with self.text() as file:
            if self.format is Format.JSON:
                write_json(table, file, json_columns)
            elif self.format is Format.CSV:
                write_csv(table, file)
            else:
                write_text(table, file)
