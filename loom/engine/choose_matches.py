"""Picks matches that can be rewritten together."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from loom.errors import RewriteError
from loom.graph.bulk import Integers

_FREE, _READ, _WRITTEN = range(3)
_BATCH_ROWS = 65536


def overlap_error(contested: pa.Table, describe: Callable[[int], Any]) -> RewriteError:
    """The error for the first two matches that share a vertex."""
    first = contested.slice(0, 1).to_pylist()[0]
    sharing = contested["m"].to_numpy()[contested["thing"].to_numpy() == first["thing"]]
    return RewriteError(
        f"matches overlap: {describe(first['m'])} and {describe(int(sharing[1]))} share vertex "
        f'{first["vertex"]}. Pick matches with where or max_n, or pass overlap="skip".'
    )


def losers(contested: pa.Table, settled: Integers) -> Integers:
    """The matches that conflict with one that is kept, when each is kept if it can be.

    Matches take their turns in order, but the `settled` ones last: they would change nothing,
    and so must not keep out, pass after pass, one that would.
    """
    matches, things = contested["m"].to_numpy(), contested["thing"].to_numpy()
    writes = contested["writes"].to_numpy()
    if len(settled):
        order = np.argsort(np.isin(matches, settled), kind="stable")
        matches, things, writes = matches[order], things[order], writes[order]
    state = bytearray(int(things.max()) + 1)
    lost = np.zeros(int(matches.max()) + 1, bool)
    for match, claims in _claims_by_match(matches, things, writes):
        if any(state[t] == _WRITTEN or (writing and state[t] == _READ) for t, writing in claims):
            lost[match] = True
        else:
            for thing, writing in claims:
                state[thing] = max(state[thing], _WRITTEN if writing else _READ)
    return np.flatnonzero(lost)


def _claims_by_match(*columns: Any) -> Iterator[tuple[int, list[tuple[int, bool]]]]:
    current = int(columns[0][0])
    claims: list[tuple[int, bool]] = []
    for start in range(0, len(columns[0]), _BATCH_ROWS):
        batch = (column[start : start + _BATCH_ROWS].tolist() for column in columns)
        for match, thing, writing in zip(*batch, strict=True):
            if match != current:
                yield current, claims
                current, claims = match, []
            claims.append((thing, writing))
    yield current, claims
