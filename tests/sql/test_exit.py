"""A database that is still open when Python exits writes its pending edits."""

import subprocess
import sys

from loom import Database

SCRIPT = """
import sys
import loom
from loom.graph import bulk

bulk.WORTH_A_TABLE, bulk.SORTED_IN_THREADS = 2, 4
database = loom.Database(sys.argv[1])
graph = database.add("g", loom.Graph())
graph.add_edge(graph.add_vx(3)[::-1], graph.add_vx(3))
"""


def test_pending_edits_are_written_at_exit(tmp_path):
    path = tmp_path / "g.duckdb"
    done = subprocess.run([sys.executable, "-c", SCRIPT, path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    with Database(path) as database:
        assert (database["g"].num_edges, database["g"].in_vx(5)) == (9, [2, 1, 0])
