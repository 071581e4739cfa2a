"""Files that Loom 0.1.0 wrote open whole."""

import pytest

from loom import read_graph
from tests.database.samples import contents
from tests.files.make_version_1 import FOLDER, FORMATS, sample


@pytest.mark.parametrize("format", FORMATS)
def test_ids_ports_properties_and_the_next_id_are_read(format):
    graph = read_graph(FOLDER / f"sample.{format}")
    assert contents(graph) == contents(sample())
    assert (graph.out_vx(0), graph.in_vx(40), graph.in_vx(3)) == ([40, 3], [2, 0], [0, 2])
    assert graph.add_vx() == 1001
