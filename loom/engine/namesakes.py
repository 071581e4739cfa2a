"""Operators that have the name of one of the dialect's, but belong to another namespace."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from loom.engine.bindings import Bindings
from loom.graph.bulk import distinct, positions_in
from loom.graph.dialect import dialect_of
from loom.graph.host import Host
from loom.language.expression import (
    Read,
)


def without_namesakes(
    host: Host, found: Bindings, operators: Iterable[str], reads: Iterable[Read]
) -> Bindings:
    """The matches whose operators are the dialect's own, or have had their namespace read."""
    dialect = dialect_of(host.graph) if len(found) else None
    if not (dialect and (key := dialect.namespace_key)):
        return found
    columns = np.array([found.value(name).vertices for name in operators], np.int64)
    vertices = distinct(columns.ravel())
    props = host.store.props(vertices)
    spaces, choice = props.get((key,)).distinct()
    is_foreign = np.array([isinstance(s, str) and s != "" for s in spaces], bool)[choice]
    if not is_foreign.any():
        return found
    known, (types, choice) = dialect.known_types(), props.get(("_type",)).distinct()
    is_foreign &= np.array([isinstance(t, str) and t in known for t in types], bool)[choice]
    is_refused = is_foreign[positions_in(vertices, columns.ravel())].reshape(columns.shape)
    for read in (read for read in reads if read.key == (key,)):
        is_refused &= columns != found.value(read.name).vertices
    return found.take(~is_refused.any(0))
