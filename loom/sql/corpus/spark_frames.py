"""A corpus's files as DataFrames: the compiler's relations, the views, and the statistics."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.sql import DataFrame, SparkSession

from loom.compile.statistics import Statistics
from loom.errors import FileError
from loom.sql.corpus.folder import (
    FORMAT_FILE,
    check_format,
    has_loops,
    is_restorable,
    knows_bodies,
)
from loom.sql.stored.bodies import TYPES_WITH_BODIES, may_have_functions
from loom.sql.stored.counts import summed_statistics


def graph_number(file: str) -> str:
    """Unique in the corpus, and in the order in which the graphs were added."""
    return f"shiftleft(CAST(part AS BIGINT), 32) + {'graph' if 'counts' in file else '_number'}"


GRAPH_NUMBER = f"{graph_number('graphs')} AS graph"
MODEL = "coalesce(_model, graph)"

_ENDS = ("src", "dst", "_src_type AS src_type", "_dst_type AS dst_type")
_RELATIONS = {
    "vertex": (
        "vertices",
        ("id", "_type AS type", "in_degree AS fan_in", "out_degree AS fan_out", "_flat AS flat"),
    ),
    "edge": ("edges", (*_ENDS, "_fan_in AS fan_in", "_peer AS peer", "_peer_type AS peer_type")),
    "edge_use": ("edge_values", (*_ENDS, "_flat AS flat")),
}
_OUTPUT_KEYS = "from_json(get_json_object(props, '$._output_keys'), 'array<string>') AS output_keys"
_TERM_RELATIONS = {
    "operand": ("operands", (*_ENDS, "output", "slot", "from_end", "fan_in")),
    "output_keys": ("graphs", (_OUTPUT_KEYS,)),
}
_VIEWS = {
    "graphs": ("graphs", ("graph", "type", "props")),
    "owners": ("graphs", ("graph", f"{MODEL} AS model")),
    "vertices": ("vertices", ("graph", "id", "type", "props")),
    "edges": ("edges", ("graph", "src", "dst", "type", "props")),
    "degrees": ("vertices", ("graph", "id", "in_degree", "out_degree")),
}
_FILES = ("graphs", "vertices", "edges", "edge_values", "vertex_counts", "edge_counts")


class Frames:
    """The parts that exist now. Spark reads them all, so the path may be any that it knows."""

    def __init__(self, session: SparkSession, path: str) -> None:
        self._session, self.path = session, path
        self._numbers = self._parts()
        self.files = {name: self._read(name) for name in _FILES}
        self.statistics = self._statistics()

    def relations(self, graphs: Sequence[str] | None) -> dict[str, DataFrame]:
        """What `loom.compile.layout` describes, for these graphs or all."""
        return self._selected(_RELATIONS, graphs)

    def term_relations(self, graphs: Sequence[str] | None) -> dict[str, DataFrame]:
        """What terms and expressions read as well, which the parts of an older Loom lack."""
        try:
            if "operands" not in self.files:
                self.files["operands"] = self._read("operands")
        except AnalysisException as error:
            raise FileError(
                f"{self.path} has a part without operands.parquet, which terms and `where` need; "
                "export its graphs again, to a new folder"
            ) from error
        return self._selected(_TERM_RELATIONS, graphs)

    def views(self) -> dict[str, DataFrame]:
        return {
            view: self.files[file].selectExpr(*columns) for view, (file, columns) in _VIEWS.items()
        }

    def lacking_bodies(self) -> list[str]:
        """The models that were exported without their bodies, and seem to have some."""
        graphs = self.files["graphs"]
        unsure = graphs.where("_model IS NULL AND type = 'onnx'").select("graph", "props").collect()
        if not unsure:
            return []
        vertices = self.files["vertices"]
        owners = vertices.where(vertices["type"].isin(list(TYPES_WITH_BODIES))).select("graph")
        with_bodies = {name for (name,) in owners.distinct().collect()}
        whole = {name for (name,) in graphs.select("_model").distinct().collect()}
        return sorted(
            name
            for name, props in unsure
            if name not in whole and (name in with_bodies or may_have_functions(props))
        )

    def _selected(
        self, relations: Mapping[str, tuple[str, Sequence[str]]], graphs: Sequence[str] | None
    ) -> dict[str, DataFrame]:
        def chosen(rows: DataFrame) -> DataFrame:
            return rows if graphs is None else rows.where(rows["graph"].isin(list(graphs)))

        return {
            relation: chosen(self.files[file]).selectExpr(GRAPH_NUMBER, *columns)
            for relation, (file, columns) in relations.items()
        }

    def _read(self, name: str) -> DataFrame:
        files = (self._glob(part, f"{name}.parquet") for part in self._numbers)
        may_differ = name == "graphs" and not self.knows_bodies
        frame: DataFrame = self._reader().option("mergeSchema", may_differ).parquet(*files)
        if may_differ and "_model" not in frame.columns:
            return frame.selectExpr("*", "CAST(NULL AS STRING) AS _model")
        return frame

    def _parts(self) -> list[int]:
        try:
            formats = self._reader().text(self._glob("*", FORMAT_FILE), wholetext=True).collect()
        except AnalysisException as error:
            raise FileError(
                f"{self.path} is not a Loom corpus: it has no part=*/{FORMAT_FILE}. "
                "Make one with Database.export_parquet"
            ) from error
        except IllegalArgumentException as error:
            raise FileError(f"Spark cannot read {self.path}; no folder may have a colon") from error
        for text, part in formats:
            check_format(text, f"{self.path}/part={part}")
        self._loops = any(has_loops(text) for text, _ in formats)
        self.knows_bodies = all(knows_bodies(text) for text, _ in formats)
        self.is_restorable = all(is_restorable(text) for text, _ in formats)
        return sorted(part for _, part in formats)

    def _statistics(self) -> Statistics:
        counts: dict[str, Any] = {name: self.files[name] for name in _FILES if "counts" in name}

        def rows(sql: str) -> list[tuple[Any, ...]]:
            return list(map(tuple, self._session.sql(sql, **counts).collect()))

        codes = dict(rows("SELECT DISTINCT text, type FROM {vertex_counts} WHERE text IS NOT NULL"))
        if len(set(codes.values())) < len(codes):
            raise FileError(f"two vertex types in {self.path} have one hash; rename one of them")
        return summed_statistics(rows, codes, "{vertex_counts}", "{edge_counts}", loops=self._loops)

    def _reader(self) -> Any:
        return self._session.read.option("basePath", self.path)

    def _glob(self, part: int | str, file: str) -> str:
        return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", self.path) + f"/part={part}/{file}"
