"""A quick proof that many edges have no cycle, which spares walking them one by one."""

from __future__ import annotations

import numpy as np

from loom.graph.bulk import Integers, distinct, positions_in, run_starts, sorted_rows

EDGES_PER_MATCH = 1000
"""With more edges than this for each match, a walk from the matches tends to be quicker."""

_STALLED = 0.9
"""Two rounds that leave this share of the edges have met a mesh, which shrinks too slowly."""


def is_plainly_acyclic(sources: Integers, targets: Integers) -> bool:
    """True only if there is no cycle. False proves nothing. No vertex is negative.

    A vertex with one input is merged into that input, and one with none is dropped. Neither makes
    or breaks a cycle. Done forwards and backwards in turn, that soon leaves nothing of a program.
    """
    counts = [np.inf, np.inf]
    while len(sources):
        if (sources == targets).any() or len(sources) > _STALLED * counts[-2]:
            return False
        counts.append(len(sources))
        known = distinct(sources, targets)
        targets, sources = sorted_rows([positions_in(known, targets), positions_in(known, sources)])
        is_first = run_starts(targets, sources)
        sources, targets = sources[is_first], targets[is_first]
        inputs, parents = np.bincount(targets, minlength=len(known)), np.arange(len(known))
        is_only = inputs[targets] == 1
        parents[targets[is_only]] = sources[is_only]
        for _ in range(len(known).bit_length() + 1):
            if not (inputs[parents] == 1).any():
                break
            parents = parents[parents]
        else:
            return False
        sources = parents[sources]
        stays = ~is_only & (inputs[sources] > 0)
        sources, targets = targets[stays], sources[stays]
    return True
