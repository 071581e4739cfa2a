"""Spark finds the matches that DuckDB finds, on a corpus that two databases wrote."""

import json
import os
from random import Random

import pytest

from loom import Database, Graph
from tests.support.graphs import build, from_columns
from tests.support.rich_strategies import ending_at_limits, random_unless, rich_model, rich_pattern
from tests.support.strategies import random_pattern

CASES = int(os.environ.get("LOOM_EXAMPLES", "40")) // 2

AWKWARD = ["it's", 'say "hi"', "back\\slash", "${env:HOME}", "{x}", "`", "a\0b", "a\n", "%_", ""]
AWKWARD += ["a ", "a", "A", "é", "\uffff", "\U0001f600", "--", "1", "null", "$", "#", "0", '"k"/']
BIG = [2**53, 2**53 + 1, 10**45, 10**45 + 1, 10**45 - 1, -(10**45), -(10**45) - 1]
BIG += [10**400, 10**400 + 1, -(10**400)]
NUMBERS = [0, 1, 1.0, -1, 0.1, 1e-7, 5e-324, 1.5e300, *BIG]
OTHERS = [True, False, None, [], {}, [1, "1"], (1.0, "1"), {"b": 1, "a": [2.0]}, {"a": [2], "b": 1}]
NOT_JSON = [b"1", [1, b""], {"a": [2], "b": b""}]
VALUES = [*AWKWARD, *NUMBERS, *OTHERS]


class Engines:
    def __init__(self, graphs, folder, open_corpus):
        self.db = Database()
        # Each half numbers its types and graphs in its own way.
        for half in (dict(list(graphs.items())[:1]), dict(list(graphs.items())[1:])):
            with Database() as part:
                for name, graph in half.items():
                    part.add(name, graph)
                    self.db.add(name, graph)
                part.export_parquet(folder)
        self.corpus = open_corpus(folder)

    def agree(self, select, **options):
        expected, found = self.db.match(select, **options), self.corpus.match(select, **options)
        assert found.columns == expected.column_names
        rows = sorted(zip(*(column.to_pylist() for column in expected.columns), strict=True))
        assert sorted(map(tuple, found.collect())) == rows, (select, options)
        return len(rows)


@pytest.fixture(scope="module")
def models():
    return [rich_model(Random(seed), loops=seed % 3 == 0) for seed in range(12)]


@pytest.fixture(scope="module")
def engines(models, tmp_path_factory, open_corpus):
    graphs = {f"random {i}": from_columns(model) for i, model in enumerate(models)}
    return Engines(graphs, tmp_path_factory.mktemp("corpus"), open_corpus)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory, open_corpus):
    typed = [("V", value) for value in (*VALUES, float("nan"))] + [("W", v) for v in NOT_JSON]
    values = [{"_type": kind, "k": value, "n": [[0, value], 7]} for kind, value in typed]
    keys = [{"_type": text, text: {text: i}} for i, text in enumerate(AWKWARD)]
    graphs = {"it's {v}": build(Graph, [*values, "V"]), "${k}\n": build(Graph, keys)}
    return Engines(graphs, tmp_path_factory.mktemp("corpus") / "a [b] {c}* é%20", open_corpus)


@pytest.mark.parametrize(
    "select", ["a => a", "a =>+ a", "a => b", "a {@uses > 2} => b {@operands > 2} => b"]
)
def test_loops_and_uses(engines, select):
    assert engines.agree(select)


def test_walks_stop_at_their_goals_where_ids_ascend(tmp_path, open_corpus):
    edges = [(0, 1), (1, 2), (2, 3), (0, 3), (0, 4), (3, 5), (4, 5)]
    graphs = {"one": build(Graph, 6, edges), "two": build(Graph, 6, edges[2:])}
    engines = Engines(graphs, tmp_path / "corpus", open_corpus)
    assert engines.agree("x => a; x => c; c =>+ a")


@pytest.mark.parametrize("seed", range(CASES))
@ending_at_limits()
def test_a_random_pattern(engines, models, seed):
    random = Random(seed)
    induced = random.random() < 0.6
    pattern = rich_pattern if seed % 4 else random_pattern
    shape = pattern(random, random.choice(models), induced=induced)
    unless = random_unless(random, shape)
    engines.agree(
        shape.text,
        unless=[other.text for other in unless],
        params={name: value for each in [shape, *unless] for name, value in each.params.items()},
        induced=induced,
        deduplicate=random.random() < 0.5,
        max_n=random.choice([0, 0, 0, 3]),
    )


@pytest.mark.parametrize(
    ("select", "options"),
    [
        ("a => b => c", {}),
        ("a => A; select => A", {"induced": False}),
        ("a => (b | c)", {"deduplicate": False}),
        ("a {A}; b {B}", {"graphs": ["random 0", "random 3", "random 5"]}),
        ("a {A | B} => b {_type != C}", {"max_n": 4}),
        ("a {@out >= 2, @in: 0 | 1}", {}),
        ("a ={w != 1}> b {_type: a._type}", {}),
        ("a {A} =>+ b {B}", {}),
        ("a ={@via: A | B, w != 1}>+ b; a => b", {"induced": False}),
        ("a => b", {"unless": ["b => other {A}", "b =>+ a"]}),
    ],
)
def test_each_form_finds_something(engines, select, options):
    assert engines.agree(select, **options)


@pytest.mark.parametrize("select", ["0", "a {Missing} => b"])
def test_what_cannot_match_has_its_columns(engines, select):
    assert not engines.agree(select)


@pytest.mark.parametrize("operator", [":", "!=", "<", ">="])
def test_every_value_against_every_other(awkward, operator):
    assert awkward.agree(f"a {{V}}; b {{V, k {operator} a.k}}", deduplicate=False)


@pytest.mark.parametrize("start", [0, 1])
def test_values_in_a_pattern_stay_values(awkward, start):
    params = {f"p{i}": value for i, value in enumerate(VALUES[start::2])}
    assert awkward.agree(f"a {{k: {' | '.join('$' + name for name in params)}}}", params=params)


@pytest.mark.parametrize("bound", ["${env:HOME}", "\uffff", 2**53, -(10**45)])
def test_order_against_a_value(awkward, bound):
    assert awkward.agree("a {V, k > $bound}", params={"bound": bound})


def test_a_limit_is_an_error_only_in_a_match(awkward):
    with pytest.raises(Exception, match=r"the test of a\.k cannot be computed"):
        awkward.corpus.match("a {k > 0}").count()
    assert not awkward.agree("a {W}; b {W, k: a.k}")


def test_items_of_nested_lists(awkward):
    assert awkward.agree('a {V, n[-2][-1][-1]: "1", n[0][1][0]: 1, n[-2] != 7, n[-1]: 7}') == 2
    assert awkward.agree("a {n[-3] != 7}") == 0  # there is no such item
    assert awkward.agree("a {k.a[0]: 2}") == 3


def test_awkward_keys_and_types(awkward):
    for start in range(0, len(AWKWARD), 8):
        keys = list(enumerate(map(json.dumps, AWKWARD)))[start : start + 8]
        absent = ", ".join(f"{key}.{key} != {i}" for i, key in keys)
        select = f"a {{{absent}}}"
        assert awkward.agree(select, graphs="${k}\n") == len(AWKWARD) - len(keys)
    assert awkward.agree("a {_type: $name}", params={"name": "${env:HOME}"}) == 1


@pytest.mark.parametrize("view", ["graphs", "vertices", "edges", "degrees"])
def test_the_views_are_those_of_a_database(engines, awkward, view):
    for both in (engines, awkward):
        expected, found = (side.sql(f"SELECT * FROM {view}") for side in (both.db, both.corpus))
        assert found.columns == expected.columns
        assert sorted(map(tuple, found.collect()), key=repr) == sorted(
            expected.fetchall(), key=repr
        )
