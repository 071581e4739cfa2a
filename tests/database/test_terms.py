"""`Database.match` with terms and conditions gives the rows that each graph gives alone."""

import os
from random import Random

import pytest

from loom import Database, Program
from loom.errors import AQLError, ArgumentError
from tests.support.across import REQUESTS, one_by_one, sample_graphs
from tests.support.random_terms import RuleMaker, dag_of, sides_of

CASES = int(os.environ.get("LOOM_EXAMPLES", "40")) // 5


@pytest.fixture(scope="module")
def graphs():
    return sample_graphs()


@pytest.fixture(scope="module")
def stored(graphs):
    with Database() as db:
        for name, graph in graphs.items():
            db.add(name, graph)
        yield db


@pytest.mark.parametrize(("select", "options"), REQUESTS)
def test_a_request_gives_each_graphs_own_rows(stored, graphs, select, options):
    expected = one_by_one(graphs, select, **options)
    assert expected
    assert stored.match(select, **options).to_pylist() == expected


@pytest.mark.parametrize("seed", range(CASES))
def test_a_random_term_gives_each_graphs_own_rows(stored, graphs, seed):
    random = Random(seed)
    chosen = {name: graphs[name] for name in sorted(random.sample(list(graphs)[:6], 3))}
    rule = RuleMaker(random, dag_of(graphs[min(chosen)])).rule(random.choice([1, 1, 2]))
    select, where, unless, _ = sides_of(rule, random.choice(["", "AB"]))
    options = {"where": where or None, "unless": unless, "deduplicate": random.random() < 0.5}
    found = stored.match(select, list(chosen), **options).to_pylist()
    assert found == one_by_one(chosen, select, **options), str(rule)


def test_a_term_that_no_graph_has_gives_its_columns(stored, graphs, processor):
    found, alone = stored.match("Z(x, *xs)"), processor.match(graphs["dag 0"], "A(x, *xs)")
    assert (len(found), found.drop_columns("_graph").schema) == (0, alone.schema)


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        (lambda graph: True, ArgumentError, "give the condition as text"),
        ("x.k == $k", ArgumentError, "params has no 'k'"),
        ("y.k", AQLError, "'y' is not bound"),
    ],
)
def test_a_bad_condition_is_refused_even_where_nothing_matches(stored, where, error, message):
    with pytest.raises(error, match=message):
        stored.match("Z(x)", where=where)


def test_datalog_over_many_graphs_knows_each_ones_dialect(graphs):
    program = Program("relu(v, n) :- Relu(x) as v, n = $opset.")
    with Database() as db:
        for name in ("17", "11"):
            db.add(name, graphs[name])
        assert program.query(db["17"], "relu").to_pylist() == [{"v": 1, "n": 17}]
        assert program.query(db, "relu").to_pydict() == {
            "_graph": ["17", "11"],
            "v": [1, 1],
            "n": [17, 11],
        }
