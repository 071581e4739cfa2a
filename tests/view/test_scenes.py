"""However a graph is shaped, Graphviz gets only small pieces of it."""

import numpy as np
import pyarrow as pa
import pytest

from loom import Graph
from loom.engine import Processor
from loom.view import page, scenes
from tests.view.steps import chain

SHAPES = {
    "dense": np.triu_indices(70, 1),
    "star": (np.zeros(500, int), np.arange(1, 501)),
    "tangled": np.random.default_rng(0).integers(0, 150, (2, 590)),
    "apart": (np.arange(0, 400, 2), np.arange(1, 400, 2)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_sections_are_small_and_have_each_vertex_once(shape):
    sources, targets = SHAPES[shape]
    ids = np.arange(max(sources.max(), targets.max()) + 1)
    graph = Graph.from_arrow(pa.table({"id": ids}), pa.table({"src": sources, "dst": targets}))
    sections = scenes.sections(drawing := graph._drawing())
    assert sorted(vertex for own in sections for vertex in own.focus) == ids.tolist()
    for section in sections:
        assert set(section.focus) <= set(section.vertices)
        assert len(drawing.only(section.vertices).parts) <= 150


def test_the_page_says_which_matches_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_SCENES", 4)
    processor = Processor()
    processor.run(chain(Graph, 300), select="a", rewrite="a {seen: 1}")
    text = processor.snapshot_view(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "The first 40 of 300 matches were kept. The page has room for 2 of 40 places." in text
