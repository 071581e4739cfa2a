"""`SparkCorpus`: Loom on Spark, over the folder that `export_parquet` writes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NoReturn

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import TokenError

from loom.compile.plan_match import plan_match
from loom.compile.select_across import Across, Setting
from loom.compile.select_matches import node_columns, select_matches
from loom.compile.spark_dialect import SparkLayout, SparkReading
from loom.errors import (
    ArgumentError,
    ArgumentTypeError,
    MissingExtraError,
    QueryError,
    UnknownNameError,
)
from loom.sql.corpus.partitioned import Partitioned, T
from loom.sql.database import Database
from loom.sql.dialect_groups import OwnProps, dialect_groups
from loom.sql.matcher import checked_limit
from loom.sql.stored.bodies import warn_of_lacking

try:
    from pyspark.errors import AnalysisException
    from pyspark.sql import DataFrame, SparkSession
except ImportError as error:
    raise MissingExtraError("Matching on Spark", "spark") from error

from loom.sql.corpus.spark_frames import GRAPH_NUMBER, Frames
from loom.sql.corpus.spark_partitions import Partitions
from loom.sql.corpus.spark_query import spark_query

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["SparkCorpus"]

_NO_CALLBACKS = (
    "Python callbacks cannot run on Spark; give `where` as text, or filter the DataFrame"
)
_NO_REWRITES = "a corpus cannot be rewritten in place; use Program.rewrite(corpus, output=folder)"
_REFUSED = {
    "finalize": _NO_CALLBACKS,
    "match_policy": _NO_CALLBACKS,
    "rewrite": _NO_REWRITES,
}
_MOST_ROWS = 2**31 - 1
_GAP = r"(?:\s|--[^\n]*+|/\*.*?\*/)"
_EXPLAIN = re.compile(
    rf"{_GAP}*+EXPLAIN\b(?:{_GAP}++(?:EXTENDED|CODEGEN|COST|FORMATTED)\b)?", re.I | re.S
)


class SparkCorpus(Partitioned):
    """The graphs that the corpus at `path` holds now. The session's settings are left alone."""

    def __init__(self, session: SparkSession, path: str | os.PathLike[str]) -> None:
        if not isinstance(session, SparkSession):
            raise ArgumentTypeError(f"session must be a SparkSession, not {type(session).__name__}")
        place = os.fspath(path).rstrip("/")
        if ":/" not in place:  # Spark would start from the folder in which Java was launched
            place = os.path.abspath(os.path.expanduser(place))
        self._session, self._frames = session, Frames(session, place)
        if not self._frames.knows_bodies:
            remedy = "import the files into their database again, and export that to this folder"
            warn_of_lacking(self._frames.lacking_bodies(), place, remedy)

    def __loom_graph__(self) -> NoReturn:
        raise ArgumentTypeError(f"use SparkCorpus.match to match on Spark; {_NO_REWRITES}")

    def match(
        self,
        select: Any,
        graphs: Iterable[str] | str | None = None,
        *,
        where: str | None = None,
        unless: Any = None,
        params: Mapping[str, Any] | None = None,
        max_n: int = 0,
        deduplicate: bool = True,
        induced: bool = True,
        **unsupported: Any,
    ) -> DataFrame:
        """The rows of `Database.match`, in no particular order."""
        for option, value in unsupported.items():
            if option not in _REFUSED:
                raise ArgumentTypeError(f"match() has no option {option!r}")
            if value is not None:
                raise ArgumentError(f"cannot use {option}: {_REFUSED[option]}")
        limit, frames = checked_limit(max_n), self._frames
        request = Across(select, where, unless, params, induced)
        chosen, nodes = self._checked(graphs), node_columns(len(request.names))
        if request.plain:
            plan = plan_match(request.plain, frames.statistics, deduplicate)
            tree, order = select_matches(plan, SparkLayout(), sort=False), ["graph", *nodes]
            found = spark_query(self._session, tree, frames.relations(chosen))
        else:
            groups = dialect_groups(self._own_props(chosen), request.params, request.wanted)
            parts = [
                self._match(request, keys if len(groups) > 1 else chosen, setting, deduplicate)
                for keys, setting in groups
            ]
            found = reduce(lambda one, other: one.union(other), (rows for rows, _ in parts))
            order = parts[0][1]
        if limit:
            found = found.orderBy(*order).limit(min(limit, _MOST_ROWS))
        names = frames.files["graphs"].selectExpr("graph AS name", GRAPH_NUMBER)
        return found.join(names, "graph").select("name", *nodes).toDF("_graph", *request.names)

    def sql(self, text: str, params: Any = None, **tables: DataFrame) -> DataFrame:
        """Run a Spark SQL query on the views `graphs`, `vertices`, `edges`, `degrees` and `owners`.

        Keyword arguments lend it DataFrames, such as the result of `match`.
        """
        for name, frame in tables.items():
            if not isinstance(frame, DataFrame):
                raise ArgumentTypeError(f"{name} must be a DataFrame, not {type(frame).__name__}")
        # Common table expressions neither replace the session's views nor outlive the call.
        named = self._frames.views() | tables
        # Spark lends a frame as a view, and dropping that would uncache the caller's own plan.
        frames: dict[str, Any] = {f"t{i}": f.where("true") for i, f in enumerate(named.values())}
        views = ", ".join(
            f"`{name.replace('`', '``')}` AS (SELECT * FROM {{{field}}})"
            for name, field in zip(named, frames, strict=True)
        )
        start = found.end() if (found := _EXPLAIN.match(text)) else 0
        explain, body = (
            piece.replace("{", "{{").replace("}", "}}")
            for piece in (text[:start], _without_ending(text[start:]))
        )
        try:
            return self._session.sql(f"{explain} WITH {views} ({body}\n)", params, **frames)
        except AnalysisException as error:
            raise QueryError(str(error).split("\n\n")[0].split(";\n")[0]) from error

    def _match(
        self, request: Across, graphs: list[str] | None, setting: Setting, deduplicate: bool
    ) -> tuple[DataFrame, list[str]]:
        """The rows, and the columns to sort them by."""
        frames = self._frames
        relations = frames.relations(graphs) | frames.term_relations(graphs)
        parts, sql, order = request.compiled(
            SparkReading(SparkLayout()), frames.statistics, setting, deduplicate=deduplicate
        )
        known: dict[str, Any] = {
            name: spark_query(self._session, part, relations) for name, part in parts.items()
        }
        return self._session.sql(sql, **known, **relations), order  # type: ignore[arg-type]

    def _own_props(self, graphs: list[str] | None) -> list[OwnProps]:
        chosen = None if graphs is None else set(graphs)
        return [own for own in self._all_own_props if chosen is None or own.key in chosen]

    @cached_property
    def _all_own_props(self) -> list[OwnProps]:
        return [OwnProps(*row) for row in self._frames.views()["graphs"].collect()]

    def _graph_types(self) -> list[str | None]:
        return list({own.type for own in self._all_own_props})

    def _on_each(
        self, work: Callable[[Database], T], graphs: Iterable[str] | str | None
    ) -> Sequence[T]:
        return Partitions(self._session, self._frames, self._checked(graphs)).results(work)

    def _rows_of_each(self, work: Callable[[Database], pa.Table]) -> DataFrame:
        return Partitions(self._session, self._frames, None).rows(work)

    def _checked(self, graphs: Iterable[str] | str | None) -> list[str] | None:
        """These names, and those of their bodies."""
        if graphs is None:
            return None
        names = list(dict.fromkeys([graphs] if isinstance(graphs, str) else graphs))
        known = self._frames.views()["owners"]
        is_chosen = known["graph"].isin(names) | known["model"].isin(names)
        found = [name for (name,) in known.where(is_chosen).select("graph").collect()]
        for name in names:
            if name not in found:
                raise UnknownNameError(f"there is no graph named {name!r} in the corpus")
        return found


def _without_ending(text: str) -> str:
    """Up to the last token that is no semicolon. Comments are no tokens."""
    try:
        tokens = [t for t in sqlglot.tokenize(text, "spark") if t.token_type != TokenType.SEMICOLON]
    except TokenError:
        return text  # Spark will say what is wrong
    return text[: tokens[-1].end + 1] if tokens else text
