"""Matches in many graphs as SQL text, which gains a column for each thing that conditions read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import Dynamic, all_hold, constant, from_json
from loom.compile.expressions.translate import translate_test
from loom.compile.read_in_sql import Reading
from loom.compile.scans import has_type, scan
from loom.compile.syntax import column
from loom.language.expression import Input, Parameter, Read
from loom.language.selection import Condition

FIRST = "0"
"""In place of a column, for a value that is always its vertex's first output."""


class Operands(NamedTuple):
    """A starred name: the column of its operator, and `(graph, dst, slot, src, output)` rows."""

    operator: str
    items: str


@dataclass
class BoundRows:
    """`sql` has `graph` and `columns`. Each value is a vertex's column, and SQL for its output."""

    reading: Reading
    numbers: Iterator[int]
    sql: str
    columns: list[str]
    values: dict[str, tuple[str, str]]
    lists: dict[str, Operands] = field(default_factory=dict)
    reads: dict[Read, str] = field(default_factory=dict)

    def join(self, other: BoundRows) -> BoundRows:
        """Pairs from one graph that agree on their starred names."""
        shared = [name for name in self.lists if name in other.lists]
        keys = [(self.spelt(self.lists[n]), other.spelt(other.lists[n])) for n in shared]
        on = " AND ".join(f"a.{one} = b.{two}" for one, two in [("graph", "graph"), *keys])
        columns = self.columns + other.columns
        both = f"({self.sql}) a JOIN ({other.sql}) b ON {on}"
        return replace(
            self,
            sql=f"SELECT a.graph, {', '.join(columns)} FROM {both}",
            columns=columns,
            values=self.values | other.values,
            lists=self.lists | other.lists,
            reads=self.reads | other.reads,
        )

    def keep(self, test: str) -> None:
        self.sql = f"SELECT * FROM ({self.sql}) r WHERE {test}"

    def without_text_at(self, value: str, key: str, types: tuple[int, ...]) -> None:
        """Drop the rows in which the value has one of these types, and a text under the key."""
        reading = self.reading
        columns = {name: column(name) for name in ("id", *reading.documents)}
        typed = reading.text(scan(reading.layout, "vertex", columns, has_type("type", types)))
        text, spelt = reading.value((key,), None), reading.spellings.string
        is_text = self._op("startswith", text, spelt('"')) + f" AND {text} <> " + spelt('""')
        marked = f"SELECT graph, id FROM ({typed}) t WHERE {is_text}"
        on = f"v.graph = r.graph AND v.id = r.{self.values[value][0]}"
        self.sql = f"SELECT r.* FROM ({self.sql}) r ANTI JOIN ({marked}) v ON {on}"

    def require(self, conditions: Sequence[Condition], params: Mapping[str, Any]) -> None:
        truths = []
        for expression, names in conditions:

            def given(input: Input, names: Mapping[str, str] = names) -> Dynamic:
                if isinstance(input, Parameter):
                    return constant(params[input.name])
                assert isinstance(input, Read)
                read = input._replace(name=names.get(input.name, input.name))
                if read.name not in self.values and read.name not in self.lists:
                    return constant(None)
                return from_json(formula.column(self.read(read)))

            truths.append(translate_test(expression, given))
        if truths:
            holds = all_hold(truths)
            columns = {name: formula.column(name) for name in ("graph", *self.columns)}
            tested = formula.select(
                {**columns, "holds": holds}, f"({self.sql})", self.reading.spellings
            )
            # Filter by unnesting a list of one item or none. With a WHERE, the optimizer would
            # inline `holds`, and so repeat each part that the formula shares.
            once = self._word("rows_of", f"CASE WHEN holds THEN {self._word('list', '1')} END")
            self.sql = f"SELECT {', '.join(columns)}, {once} AS {self._fresh()} FROM ({tested}) r"

    def read(self, read: Read) -> str:
        """The name of the column that holds this value as JSON. It is added on first use."""
        if read not in self.reads:
            self.reads[read] = (self._of_list if read.name in self.lists else self._of_value)(read)
        return self.reads[read]

    def ids(self, operands: Operands) -> str:
        """Add a column that lists the operands' vertices, and give its name."""
        return self._gathered(operands, "src", f"coalesce(items, {self._word('no_ids')})")

    def spelt(self, operands: Operands) -> str:
        """Add a column with the operands as one text, so that lists can be compared by `=`."""
        item = f"coalesce({self._op('text', 'src')} || ':' || {self._op('text', 'output')}, '-')"
        return self._gathered(operands, item, self._joined())

    def _of_list(self, read: Read) -> str:
        operands = self.lists[read.name]
        if read.kind == "count":
            count = f"coalesce({self._op('size', 'items')}, 0)"
            return self._gathered(operands, "slot", self._op("text", count))
        values = {read.name: ("src", "output")}
        items = BoundRows(self.reading, self.numbers, operands.items, [], values)
        item = items.read(read)
        listed = f"'[' || {self._joined()} || ']'"
        return self._gathered(operands._replace(items=items.sql), item, listed)

    def _of_value(self, read: Read) -> str:
        (vertex, output), reading = self.values[read.name], self.reading
        if not read.key:
            name = self._new_column()
            text = f"coalesce({self._op('text', vertex)}, 'null')"
            self.sql = f"SELECT *, {text} AS {name} FROM ({self.sql}) r"
            return name
        if read.kind == "degree":
            count = self._op("text", "coalesce(degree, 0)")
            return self._added(self._degrees(read.key[0]), vertex, count)
        columns = {name: column(name) for name in ("id", *reading.documents)}
        rows, text = (
            reading.text(scan(reading.layout, "vertex", columns)),
            reading.value(read.key, None),
        )
        if output != FIRST:
            is_own = self._word("has", "output_keys", reading.spellings.string(read.key[0]))
            graphs = f"{reading.words['output_keys']} g ON g.graph = v.graph"
            rows = f"SELECT v.*, output_keys FROM ({rows}) v JOIN {graphs}"
            own = reading.value(read.key, output)
            text = f"CASE WHEN {output} > 0 AND {is_own} THEN {own} ELSE {text} END"
        return self._added(rows, vertex, f"coalesce({text}, 'null')")

    def _degrees(self, degree: str) -> str:
        reading = self.reading
        if degree in ("in", "out"):
            columns = {"id": column("id"), "degree": column(f"fan_{degree}")}
            return reading.text(scan(reading.layout, "vertex", columns))
        end = column("dst" if degree == "operands" else "src")
        uses = reading.text(scan(reading.layout, "edge_use", {"id": end}))
        return f"SELECT graph, id, count(*) AS degree FROM ({uses}) u GROUP BY graph, id"

    def _gathered(self, operands: Operands, item: str, result: str) -> str:
        """`result` reads `items`, which is NULL for an empty list."""
        lists = f"SELECT graph, dst AS id, {self._word('by_slot', item)} AS items"
        lists += f" FROM ({operands.items}) i GROUP BY graph, dst"
        return self._added(lists, operands.operator, result)

    def _added(self, rows: str, vertex: str, value: str) -> str:
        """The matches are the side that is hashed, as they are likely the fewer."""
        name, on = self._new_column(), f"v.graph = r.graph AND v.id = r.{vertex}"
        self.sql = (
            f"SELECT r.*, {value} AS {name} FROM ({rows}) v RIGHT JOIN ({self.sql}) r ON {on}"
        )
        return name

    def _joined(self) -> str:
        return f"""coalesce({self._op("join", "items", "','")}, '')"""

    def _new_column(self) -> str:
        self.columns = [*self.columns, self._fresh()]
        return self.columns[-1]

    def _fresh(self) -> str:
        return f"c{next(self.numbers)}"

    def _op(self, operation: str, *arguments: str) -> str:
        return self.reading.spellings.operations[operation].format(*arguments)

    def _word(self, word: str, *arguments: str) -> str:
        return self.reading.words[word].format(*arguments)
