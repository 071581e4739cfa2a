"""Sends whole graphs to Spark's executors, which each run Loom on a database of their own."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

from loom.errors import ArgumentError, FileError, LoomError
from loom.sql.corpus.common_schema import common_schema, conformed, plain_type, telling_schema
from loom.sql.corpus.partitioned import T
from loom.sql.corpus.restore import COLUMNS, restored
from loom.sql.corpus.spark_frames import GRAPH_NUMBER, MODEL, Frames, graph_number
from loom.sql.database import Database

PARTITION_ROWS = 1_000_000
"""About so many vertices and edges are in an executor's memory at once, unless a graph has more."""

_PIECE_ROWS = 1 << 16
_REPLIES = pa.schema({"partition": pa.int64(), "is_piece": pa.bool_(), "pickled": pa.binary()})

Work = Callable[[Database], tuple[Any, Iterable[pa.RecordBatch]]]
"""Gives a small result for the driver, and pieces of a table, which stay on the executors."""


class Partitions:
    """Runs of graphs, in the order in which they were added. A model stays with its bodies."""

    def __init__(self, session: SparkSession, frames: Frames, graphs: Sequence[str] | None) -> None:
        if not frames.is_restorable:
            raise FileError(
                f"{frames.path} has a part from an older Loom, without the port order and exact "
                "values that programs need; export its graphs again, to a new folder"
            )
        self._session, self._frames = session, frames
        listed = frames.files["graphs"]
        listed = listed if graphs is None else listed.where(listed["graph"].isin(list(graphs)))
        columns = GRAPH_NUMBER, "graph AS name", f"{MODEL} AS model"
        size = "_vertices + _edges + 1 AS size"
        sizes = listed.selectExpr(*columns, size).toArrow().sort_by("graph")
        if alone := set(sizes["model"].to_pylist()) - set(sizes["name"].to_pylist()):
            raise ArgumentError(f"a body is rewritten with its model; choose {min(alone)!r}")
        models = sizes["model"].combine_chunks().dictionary_encode().indices.to_numpy()
        rows = np.bincount(models, sizes["size"].to_numpy()).astype(np.int64)
        share = min(PARTITION_ROWS, int(rows.sum()) // session.sparkContext.defaultParallelism + 1)
        starts, partitions = np.unique((rows.cumsum() - rows) // share, return_inverse=True)
        self._count = len(starts)
        self._assigned = pa.table([sizes["graph"], partitions[models]], ["number", "at"])

    def results(self, work: Callable[[Database], T]) -> list[T]:
        if not self._count:
            return [_on_no_graphs(work)]
        return _collected(self._replies(lambda db: (work(db), ())))

    def rows(self, work: Callable[[Database], pa.Table]) -> DataFrame:
        """A column's type depends on its values, so all are computed at once."""

        def in_pieces(db: Database) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
            table = work(db)
            # A pickled slice would hold all of its table.
            pieces = (pa.concat_batches([own]) for own in table.to_batches(_PIECE_ROWS))
            return telling_schema(table), pieces

        if not self._count:
            return self._session.createDataFrame([], _for_spark(_on_no_graphs(work).schema))
        replies = self._replies(in_pieces).localCheckpoint()
        schema = common_schema(_collected(replies))
        return replies.where("is_piece").mapInArrow(partial(_unpickled, schema), _for_spark(schema))

    def _replies(self, work: Work) -> DataFrame:
        try:
            pickled = cloudpickle.dumps(work)  # type: ignore[no-untyped-call,unused-ignore]
        except (pickle.PicklingError, TypeError) as error:
            raise ArgumentError(
                f"the program's functions, params and facts must be sent to Spark: {error}"
            ) from error
        reply = partial(_reply, pickled, dict(self._frames.statistics.codes))
        files = self._frames.files
        tables = (
            files[file].selectExpr(
                f"{graph_number(file)} AS number", f"'{table}' AS kind", *columns
            )
            for table, (file, columns) in COLUMNS.items()
        )
        rows = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), tables)
        assigned = functions.broadcast(self._session.createDataFrame(self._assigned))
        # With a count of its own, Spark does not merge partitions that are small in bytes.
        groups = rows.join(assigned, "number").repartitionByRange(self._count, "at").groupBy("at")
        replies: DataFrame = groups.applyInArrow(lambda own: reply(own), _for_spark(_REPLIES))
        return replies


def _reply(work: bytes, hashes: Mapping[str, int], rows: pa.Table) -> pa.Table:
    """Loom's errors are replies too: Spark would try the task again, and bury the message."""
    with restored(rows, hashes) as db:
        try:
            result, pieces = pickle.loads(work)(db)
        except LoomError as error:
            result, pieces = _Failure(error), ()
    pickled = [pickle.dumps(result), *map(pickle.dumps, pieces)]
    columns = [[rows["at"][0].as_py()] * len(pickled), np.arange(len(pickled)) > 0, pickled]
    return pa.table(columns, schema=_REPLIES)


class _Failure:
    def __init__(self, error: LoomError) -> None:
        self.error, self.notes = error, getattr(error, "__notes__", [])


def _collected(replies: DataFrame) -> list[Any]:
    rows = sorted(replies.where("NOT is_piece").select("partition", "pickled").collect())
    results = [pickle.loads(pickled) for _, pickled in rows]
    for result in results:
        if isinstance(result, _Failure):
            result.error.__notes__ = result.notes  # which some errors do not pickle
            raise result.error
    return results


def _unpickled(schema: pa.Schema, replies: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in replies:
        for pickled in batch["pickled"]:
            yield conformed(pickle.loads(pickled.as_py()), schema)


def _on_no_graphs(work: Callable[[Database], T]) -> T:
    with Database() as db:
        return work(db)


def _for_spark(schema: pa.Schema) -> Any:
    return from_arrow_schema(pa.schema((own.name, plain_type(own.type)) for own in schema))
