"""A program on a corpus: each partition of its graphs runs as a database, and the results merge."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import pyarrow as pa

from loom.engine.runner import RunnerResult
from loom.errors import ArgumentError
from loom.graph.dialect import dialect_type, register
from loom.sql.corpus.folder import new_corpus
from loom.sql.corpus.partitioned import Partitioned, T
from loom.sql.database import Database


class _Rewritten(NamedTuple):
    result: RunnerResult
    warnings: list[tuple[str, type[Warning]]]
    part: Path | None


def query_partitions(corpus: Partitioned, query: Callable[[Database], pa.Table]) -> Any:
    return corpus._rows_of_each(_for_executors(corpus, query))


def rewrite_partitions(
    corpus: Partitioned,
    rewrite: Callable[[Database], RunnerResult],
    graphs: Iterable[str] | str | None,
    output: str | os.PathLike[str] | None,
    *,
    dry_run: bool,
) -> RunnerResult:
    """The corpus is only read, and `output` appears only once all its parts are whole."""
    if output is None and not dry_run:
        raise ArgumentError("a corpus cannot be rewritten in place; give a new folder as output")
    if output is not None and ":/" in os.fspath(output):
        raise ArgumentError(f"output must be a folder that the executors share, not {output}")
    folder = None if output is None or dry_run else Path(output).expanduser().resolve()
    with ExitStack() as stack:
        drafts, parts = stack.enter_context(new_corpus(folder)) if folder else (None, [])

        def work(db: Database) -> _Rewritten:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                result = rewrite(db)
            part = None
            if drafts:  # Spark may run a task twice, so each attempt has a folder of its own
                db.export_parquet(own := drafts / uuid4().hex)
                (part,) = own.iterdir()
            return _Rewritten(result, [(str(w.message), w.category) for w in caught], part)

        done = corpus._on_each(_for_executors(corpus, work, check=rewrite), graphs)
        _warn(done)
        parts += [own.part for own in done if own.part]
    return _summed([own.result for own in done])


def _for_executors(
    corpus: Partitioned, work: Callable[[Database], T], check: Callable[..., Any] | None = None
) -> Callable[[Database], T]:
    """Wrong arguments are refused here, by a run on no graphs, before Spark does any work."""
    with Database() as empty:
        (check or work)(empty)
    dialects = {kind: own for kind in corpus._graph_types() if kind and (own := dialect_type(kind))}

    def with_dialects(db: Database) -> T:
        register(dialects)
        return work(db)

    return with_dialects


def _warn(done: Sequence[_Rewritten]) -> None:
    """A type is misspelt only if no partition has it."""
    for given in dict.fromkeys(given for own in done for given in own.warnings):
        if given[1] is not UserWarning or all(given in own.warnings for own in done):
            warnings.warn(*given, stacklevel=4)


def _summed(results: Sequence[RunnerResult]) -> RunnerResult:
    total, *others = results
    for result in others:
        total["iterations"] = max(total["iterations"], result["iterations"])
        total["modified"] |= result["modified"]
        total.converged &= result.converged
        total.graphs |= result.graphs
        for record, more in zip(total.rules.values(), result.rules.values(), strict=True):
            record.add(more)
    return total
