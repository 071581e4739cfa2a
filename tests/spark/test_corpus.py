"""`SparkCorpus`: SQL, what it refuses, and corpora of earlier versions."""

import json
import shutil
from pathlib import Path

import pytest

from loom import Database, Graph, LoomError, Program
from loom.engine import Processor
from tests.spark.make_version_1 import write_corpus
from tests.support.graphs import chain


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, open_corpus):
    shutil.unpack_archive(
        Path(__file__).with_name("version_1.zip"), folder := tmp_path_factory.mktemp("corpus")
    )
    return open_corpus(folder)


def rows(frame):
    return sorted(map(tuple, frame.collect()))


def test_a_corpus_of_version_1_still_matches(corpus):
    select = "x {Input, shape[-1]: 3} ={index: 1}> m {Mul, @in: 1}"
    assert rows(corpus.match(select)) == [("square", 0, 1)]
    assert rows(corpus.match("a => b", "pair")) == [("pair", 0, 1)]


def test_a_corpus_of_version_1_can_be_added_to(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version_1.zip"), tmp_path)
    assert write_corpus(tmp_path) == []


def test_sql_joins_a_match_and_leaves_the_sessions_views_alone(spark, corpus):
    spark.range(1).createOrReplaceTempView("vertices")
    found = corpus.sql(
        """WITH typed AS (SELECT graph, id, type FROM vertices WHERE type <> :skipped)
        SELECT type, '{a}' FROM hits JOIN typed ON graph = _graph AND id = b
        ORDER BY type DESC -- a comment
        ;""",
        {"skipped": "Input"},
        hits=corpus.match("a => b"),
    )
    assert [tuple(row) for row in found.collect()] == [("Relu", "{a}"), ("Mul", "{a}")]
    assert rows(spark.table("vertices")) == [(0,)]
    assert [view.viewName for view in spark.sql("SHOW VIEWS").collect()] == ["vertices"]
    spark.catalog.dropTempView("vertices")


@pytest.mark.parametrize("ending", ["; -- done", " /* a; */ ;\n-- b\n; ", " -- c;"])
def test_sql_may_end_in_comments(corpus, ending):
    assert rows(corpus.sql("SELECT count(*), '; --' FROM graphs" + ending)) == [(2, "; --")]


@pytest.mark.parametrize("start", ["EXPLAIN", "-- {why}\nexplain /* how */ formatted"])
def test_sql_can_be_explained(corpus, start):
    ((plan,),) = rows(corpus.sql(f"{start} WITH v AS (SELECT id FROM vertices) SELECT id FROM v;"))
    assert "Scan parquet" in plan


def test_a_lent_frame_is_read_from_its_cache_and_keeps_it(corpus, capsys):
    hits = corpus.match("a => b").cache()
    corpus.sql("SELECT b FROM hits", hits=hits).explain()
    assert "InMemoryRelation" in capsys.readouterr().out
    assert hits.storageLevel.useMemory
    hits.unpersist()


def test_a_match_without_paths_runs_no_job_until_it_is_read(spark, corpus):
    context = spark.sparkContext
    context.setJobGroup("lazy", "")
    found = corpus.match("a => b", unless="b => c", max_n=1)
    assert not context.statusTracker().getJobIdsForGroup("lazy")
    assert rows(found) == [("square", 0, 1)]
    assert context.statusTracker().getJobIdsForGroup("lazy")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda corpus: corpus.match("a", where=lambda graph: True), "callbacks cannot run"),
        (lambda corpus: corpus.match("a", finalize=print), "callbacks cannot run"),
        (lambda corpus: corpus.match("a", rewrite="0"), "cannot be rewritten"),
        (lambda corpus: Processor().run(corpus, select="a", rewrite="0"), "cannot be rewritten"),
        (lambda corpus: Program("r(v) :- v {}.").query(corpus, "r"), "export its graphs again"),
        (lambda corpus: Program("r(v) :- v {}.").query(corpus, "s"), "no relation 's'"),
        (lambda corpus: Program("rule r: v -> 0.").rewrite(corpus), "new folder as output"),
        (lambda corpus: Program("").rewrite(corpus, output="s3://b/c"), "executors share"),
        (lambda corpus: corpus.match("a", maxn=1), "no option 'maxn'"),
        (lambda corpus: corpus.match("a", ["pair", "triple"]), "no graph named 'triple'"),
        (lambda corpus: corpus.match("a =>"), "line 1, column"),
        (lambda corpus: corpus.sql("SELECT colour FROM vertices"), "colour"),
        (lambda corpus: corpus.sql("SELEC 1"), "Syntax error"),
        (lambda corpus: corpus.sql("SELECT 1", hits=[1]), "hits must be a DataFrame"),
        (lambda corpus: type(corpus)("local", "."), "must be a SparkSession"),
    ],
)
def test_what_is_refused_says_why(corpus, call, message):
    with pytest.raises(LoomError, match=message):
        call(corpus)


def test_an_open_corpus_keeps_to_the_parts_that_it_saw(tmp_path, open_corpus):
    with Database() as db:
        db.export_parquet(tmp_path)
        empty = open_corpus(tmp_path)
        db.add("later", chain(Graph, 2))
        db.export_parquet(tmp_path)
    assert rows(empty.match("a => b")) == rows(empty.sql("SELECT * FROM graphs")) == []
    assert rows(open_corpus(tmp_path).match("a => b")) == [("later", 0, 1)]


def test_a_path_that_spark_cannot_read_is_named(tmp_path, open_corpus):
    write_corpus(tmp_path / "10:00")
    with pytest.raises(LoomError, match=r"10:00; .* colon"):
        open_corpus(tmp_path / "10:00")


def test_a_folder_that_is_not_a_corpus_of_this_version_is_refused(tmp_path, open_corpus):
    with pytest.raises(LoomError, match="is not a Loom corpus"):
        open_corpus(tmp_path)
    write_corpus(tmp_path)
    (tmp_path / "part=2" / "format.json").write_text(json.dumps({"loom_corpus": 4}))
    with pytest.raises(LoomError, match="part=2 has format version 4"):
        open_corpus(tmp_path)
