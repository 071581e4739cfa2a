"""Terms and conditions on Spark give the rows that each graph gives alone."""

import os

import pytest

from loom import Database, Graph
from loom.errors import FileError
from tests.support.across import REQUESTS, one_by_one, sample_graphs
from tests.support.braces import pairs_graph, random_case, spellings
from tests.support.graphs import build

# Spark takes seconds for each of the first few.
CHOSEN = REQUESTS if os.environ.get("LOOM_EXAMPLES") else REQUESTS[4:]


def export(graphs, folder):
    with Database() as db:
        for name, graph in graphs.items():
            db.add(name, graph)
        db.export_parquet(folder)
    return folder


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, open_corpus):
    return open_corpus(export(sample_graphs(), tmp_path_factory.mktemp("terms")))


@pytest.mark.parametrize(("select", "options"), CHOSEN)
def test_a_request_gives_each_graphs_own_rows(corpus, select, options):
    found = [row.asDict() for row in corpus.match(select, **options).collect()]
    assert sorted(found, key=str) == sorted(one_by_one(sample_graphs(), select, **options), key=str)


def test_a_part_without_operands_serves_aql_and_refuses_terms(tmp_path, open_corpus):
    export({"one": sample_graphs()["outputs"]}, tmp_path)
    (tmp_path / "part=1" / "operands.parquet").unlink()
    corpus = open_corpus(tmp_path)
    assert corpus.match("u {Use}").count() == 3
    with pytest.raises(FileError, match="export its graphs again"):
        corpus.match("Use(x)")


def test_braces_mean_what_they_do_in_memory(tmp_path, open_corpus):
    weights = build(Graph, 3, [(0, 1, {"w": float("inf")}), (1, 2, {"w": 0})])
    corpus = open_corpus(export({"pairs": pairs_graph(Graph), "weights": weights}, tmp_path))
    assert corpus.match("a ={w > 0}> b").count() == 1
    for case in map(random_case, range(int(os.environ.get("LOOM_EXAMPLES", "4")))):
        for select, options in spellings(case):
            rows = corpus.match(select, graphs=["pairs"], **options).collect()
            assert sorted(row["b"] for row in rows) == case.expected, select
