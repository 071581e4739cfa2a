"""Files and databases keep the same values, and patterns see them alike on every kind of graph."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loom import Database, Graph, read_graph, write_graph
from loom.codec import UnstorableError, dumps, from_row, loads, to_row
from loom.errors import ArgumentError, FileError
from loom.values import canonical
from tests.database import samples
from tests.database.samples import contents, exact
from tests.support.graphs import build

PARIS = ZoneInfo("Europe/Paris")
VALUES = samples.VALUES | {
    "keys": {1: 2, "1": 3, (1, b"a"): {None: 1.0}, "$=1": 4, date(2024, 2, 29): 5},
    "arrays": [np.array(["2024-02-29"], "M8[D]"), np.array(3, "m8[ns]"), np.ones(2, "i4,S2")],
    "decimals": [Decimal(text) for text in ("0.50", "-0", "1E+999999", "NaN", "0." + "1" * 38)],
    "dates": [date.min, datetime(2024, 2, 29, 1, 2, 3, 4), datetime(2024, 2, 29, tzinfo=UTC)],
    "twice": [datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)],
    "times": [time(1, 2), time(1, tzinfo=timezone(timedelta(hours=-3))), time(1, tzinfo=PARIS)],
    "spans": [timedelta(0), timedelta(seconds=10), -timedelta.resolution, timedelta.max],
    "like new tags": [{"$date": "2024-02-29"}, {"$dict": ["$date", "2024-02-29"]}],
}
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text("$=a"),
    st.sampled_from(["$dict", "$tuple", "$date"]),
    st.binary(),
    st.decimals(allow_nan=False),
    st.dates(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),  # which means nothing without a zone
    st.timedeltas(),
)
ANY = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner)
)


def everything():
    return build(Graph, [VALUES, {}], [(0, 1, VALUES)], values=VALUES)


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_a_file_keeps_every_kind_of_value(format, tmp_path):
    write_graph(everything(), path := tmp_path / f"g.{format}")
    assert contents(read_graph(path)) == contents(everything())


def test_a_database_keeps_every_kind_of_value(tmp_path):
    with Database(tmp_path / "g.duckdb") as db:
        db.add("g", everything()).pmap[1] = VALUES
    with Database(tmp_path / "g.duckdb") as db:
        assert contents(db["g"])["edges"] == contents(everything())["edges"]
        assert exact(db["g"].pmap[0]) == exact(db["g"].pmap[1]) == exact(VALUES)


@given(ANY)
def test_both_spellings_give_the_value_back(value):
    assert exact(loads(dumps(value))) == exact(value)
    assert exact(from_row(*to_row({"v": value}, str))) == exact({"v": value})


def test_plain_json_is_spelt_plainly():
    value = {"é": [1, 1.0, None, True, 2**70], "$date": "x"}
    assert dumps(value) == '{"é":[1,1.0,null,true,1180591620717411303424],"$date":"x"}'


def test_json_from_other_programs_is_read():
    assert repr(loads('[NaN, 1e999, {"\\u0024tuple": []}]')) == "[nan, inf, ()]"


def test_a_zone_that_this_machine_lacks_leaves_its_offset():
    value = loads('{"$dict": ["$datetime", "2024-02-29T12:00:00+01:00[No/Where]"]}')
    assert value.isoformat() == "2024-02-29T12:00:00+01:00"


@pytest.mark.parametrize(
    "text",
    [
        "[1",
        '{"$bytes": "?"}',
        '{"$array": "AAAA"}',
        '{"$dict": ["$decimal", "x"]}',
        '{"$dict": ["$timedelta", "x"]}',
        '{"$dict": ["$unknown", "x"]}',
    ],
)
def test_damaged_text_is_refused(text):
    with pytest.raises(FileError, match=r"not valid JSON|is damaged"):
        loads(text)


@pytest.mark.parametrize(
    ("value", "cause"),
    [({1}, "of type set"), ("\ud800", "surrogate"), (10**5000, "digits"), ({1j: 0}, "a key")],
    ids=["set", "surrogate", "huge", "key"],
)
def test_other_values_are_refused_with_cause_and_place(value, cause):
    with pytest.raises(UnstorableError, match=rf"at \['a'\]\[0\] is .*{cause}"):
        dumps({"a": [value]})
    with pytest.raises(ArgumentError, match=rf"vertex 7: props\['a'\]\[0\] is .*{cause}"):
        to_row({"a": [value]}, lambda: 7)


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UnstorableError, match="contains itself"):
        dumps(loop)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Decimal("0.50"), "0.5"),
        (Decimal("0.1"), "0.1"),
        (Decimal("1E+2"), "100"),
        (Decimal(10**37 + 1), str(10**37 + 1)),
        (Decimal("sNaN"), None),
        (Decimal("1E+999999"), None),
        (time(1, 2), '"01:02:00"'),
        (timedelta(seconds=-1.5), '"-P0DT1.5S"'),
    ],
)
def test_decimals_are_numbers_and_times_are_text(value, text):
    assert canonical(value) == text


@pytest.mark.parametrize(
    "select", ["a {w > 0}", "a {w: 0.5}", 'a {day: "2024-02-29"}', 'a {day > "2024"}']
)
def test_patterns_see_decimals_and_dates(host, processor, select):
    first = {"w": Decimal("0.50"), "day": date(2024, 2, 29)}
    graph = build(host, [first, {"w": Decimal(-1), "day": date(2023, 1, 1)}], [])
    assert processor.match(graph, select)["a"].to_pylist() == [0]


def test_a_rewrite_in_sql_edits_a_dict_with_other_keys(processor):
    def rewritten(graph):
        rewrite = "a {d.new: 1, copy: a.d.day}"
        assert processor.run(graph, select="a {d.k: 3}", rewrite=rewrite)["modified"]
        return exact(graph.pmap[0])

    graph = build(Graph, [{"d": {1: 2, "k": 3, "day": date.min}}], [])
    with Database() as db:
        assert rewritten(db.add("g", graph)) == rewritten(graph)
