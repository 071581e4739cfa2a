"""Terms and conditions on Spark give the rows that each graph gives alone."""

import os

import pytest

from loom import Database
from loom.errors import FileError
from tests.support.across import REQUESTS, one_by_one, sample_graphs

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
