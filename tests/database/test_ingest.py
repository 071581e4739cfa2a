"""Rows that are made by columns and sorted on disk are those that Python would make one by one."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loom import Database, Graph, LoomError
from loom.codec import to_row
from loom.graph.arrow import properties
from loom.sql.stored import spill
from loom.sql.stored.documents import encoded
from loom.thresholds import FEW_VALUES
from loom.values import canonical
from tests.database.samples import contents

KEYS = st.sampled_from(["b", "a", "$tuple", "$$", 'q"', "é", "\uffff", "😀", ""])
LEAVES = [
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.bool_(), st.booleans()),
    (pa.string(), st.text(max_size=4)),
    (pa.float64(), st.floats() | st.floats(-1e10, 1e10) | st.floats(-1e-3, 1e-3)),
    (pa.float32(), st.floats(width=32) | st.floats(-(2**24), 2**24, width=32)),
    (pa.binary(), st.binary(max_size=2)),
    (pa.decimal128(5, 2), st.decimals(-99, 99, places=2)),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes(dt.datetime(1900, 1, 1))),
    (pa.null(), st.none()),
]
JSON = st.sampled_from(["null", "1.0", '{"b": 1e-5, "a": [2.0]}', '{"$tuple": [1]}', "NaN"])


def list_of(item):
    return pa.list_(item[0]), st.lists(st.none() | item[1], max_size=3)


def struct_of(fields):
    values = st.fixed_dictionaries({key: st.none() | own for key, (_, own) in fields.items()})
    return pa.struct({key: kind for key, (kind, _) in fields.items()}), values


KINDS = st.just((pa.json_(), JSON)) | st.recursive(
    st.sampled_from(LEAVES),
    lambda kinds: kinds.map(list_of) | st.dictionaries(KEYS, kinds, max_size=3).map(struct_of),
    max_leaves=3,
)


@st.composite
def tables(draw):
    rows, columns = np.arange(draw(st.sampled_from([3, 2 * FEW_VALUES]))), {}
    for key, (kind, values) in draw(st.dictionaries(KEYS, KINDS, min_size=1, max_size=3)).items():
        array = pa.array(draw(st.lists(st.none() | values, min_size=1, max_size=5)), kind)
        columns[key] = array.take(rows % len(array))
        if kind == pa.string() and draw(st.booleans()):
            columns[key] = columns[key].dictionary_encode()
    return pa.table(columns)[1:]


@given(table=tables(), lossy=st.booleans())
def test_json_made_by_columns_is_that_of_the_codec(table, lossy):
    props = properties(table, ())
    dicts, columns = props.to_list(), encoded(props, str, lossy=lossy)
    rows = zip(columns["props"].to_pylist(), columns["exact"].to_pylist(), strict=True)
    assert list(rows) == [to_row(own, str, lossy=lossy) for own in dicts]
    for key in table.column_names:
        expected = [canonical(own[key]) if key in own else None for own in dicts]
        assert props.get((key,)).texts().to_pylist() == expected


@pytest.mark.parametrize("seed", range(6))
def test_many_batches_give_the_rows_of_a_graph_added_whole(monkeypatch, seed):
    monkeypatch.setattr(spill, "BATCH_ROWS", 70)
    monkeypatch.setattr(spill, "SAMPLES_PER_BATCH", 7)
    random = np.random.default_rng(seed)
    ids = random.permutation(300) * (1 + seed % 2 * 2**40) + seed
    types = random.choice(["A", "B", "C"], 300, p=[0.8, 0.15, 0.05])
    vertices = pa.table(
        {"id": ids, "_type": types, "w": random.integers(3 + 99 * seed, size=300) / 2}
    )
    # One target has more inputs than a batch has rows.
    targets = np.where(random.random(600) < 0.2, ids[0], random.choice(ids, 600))
    edges = pa.table({"src": random.choice(ids, 600), "dst": targets, "row": np.arange(600)})
    if seed > 2:
        ports = pa.array(random.integers(4, size=600), mask=random.random(600) < 0.5)
        edges = edges.append_column("_in_port", ports)
    graph = Graph.from_arrow(vertices, edges)
    with Database() as db:
        db.add("whole", graph)
        streamed = db.add_arrow("streamed", vertices.to_reader(33), edges.to_reader(200))
        assert contents(streamed) == contents(graph)
        for table, columns, order in [
            ("vertex", "*", "type, id"),
            (
                "edge",
                "src, dst, src_type, dst_type, fan_in, peer, peer_type",
                "dst_type, src_type, dst",
            ),
            ("vertex_counts", "*", None),
            ("edge_counts", "*", None),
        ]:
            rows = f"(SELECT * EXCLUDE graph FROM _loom.{table} WHERE graph = ?)"
            query = f"SELECT {columns} FROM {rows} ORDER BY ALL"
            assert db.sql(query, [2]).fetchall() == db.sql(query, [1]).fetchall()
            if order:
                keys = db.sql(f"SELECT {order} FROM {rows}", [2]).fetchall()
                assert keys == sorted(keys)


def test_a_repeat_in_a_later_batch_is_named_by_its_first_row(db, monkeypatch):
    monkeypatch.setattr(spill, "BATCH_ROWS", 4)
    monkeypatch.setattr(spill, "SAMPLES_PER_BATCH", 2)
    with pytest.raises(LoomError, match="vertices row 20: id 19 is repeated"):
        db.add_arrow("g", pa.table({"id": [*range(20), 19, 0, 19]}))


def test_a_value_that_cannot_be_stored_is_named_by_its_row(db):
    times = pa.array([0, 1000, 1001], pa.timestamp("ns"))
    with pytest.raises(LoomError, match=r"vertices row 2: props\['t'\]"):
        db.add_arrow("g", pa.table({"id": [0, 1, 2], "t": times}))
