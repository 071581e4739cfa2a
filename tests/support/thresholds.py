"""Makes small graphs take the paths that are there for large ones."""

from contextlib import contextmanager
from importlib import import_module

import pytest

_LOWERED = {
    "graph.column.FEW_VALUES": 1,
    "graph.assign.FEW_VALUES": 1,
    "graph.arrow_parts.FEW_VALUES": 1,
    "graph.properties.FEW_VALUES": 1,
    "graph.properties.SPARE_PARTS": 1,
    "graph.bulk.WORTH_A_TABLE": 2,
    "graph.abstract_host.MATCHES_PER_FETCH": 2,
    "engine.terms.match_branches.FEWEST_ROOTS": 3,
    "engine.terms.match_branches.MOST_ROOTS": 4,
    "engine.terms.join_parts.SPARE_PAIRS": 1,
    "engine.choose_matches.STALLED": 1,
    "compile.rank_siblings.WORTH_RANKING": 2,
    "engine.search.FEW_ARRANGEMENTS": 1,
    "sql.first_matches.RANGE_SPARE_ROWS": 1,
    "sql.matcher.FIRST_RANGE_IDS": 1,
    "sql.matcher.RANGES_WORTH_ROWS": 0,
    "sql.kept_rows.MOST_KEPT_PIECES": 1,
    "sql.kept_rows.KEPT_BATCH_ROWS": 4,
    "sql.neighbourhood.WORTH_A_WALK": 1,
    "sql.neighbourhood.WORTH_A_STORED_WALK": 0,
    "sql.neighbourhood.EDGES_PER_READ": 0,
    "sql.stored.paging.CACHED_VERTICES": 8,
}


@contextmanager
def lowered():
    with pytest.MonkeyPatch.context() as patch:
        # All are imported first, so that none copies a lowered value from another for good.
        places = [name.rpartition(".") for name in _LOWERED]
        modules = [import_module(f"loom.{module}") for module, _, _ in places]
        for module, (_, _, name), value in zip(modules, places, _LOWERED.values(), strict=True):
            patch.setattr(module, name, value)
        patch.setattr("loom.graph.overlay.Overlay.page_size", 2)
        patch.setattr("loom.sql.stored.paging.PagedOverlay.page_size", 4)
        yield
