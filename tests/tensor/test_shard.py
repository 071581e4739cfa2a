"""Sharding, as a rule and by request."""

import numpy as np
import pytest

from loom import Graph
from loom.dialects.tensor import INDEX, POLYSIG, RemoveDead, Shard
from loom.dialects.tensor._writer import Writer
from loom.engine import Runner
from loom.engine.edit import Change
from tests.support.graphs import state
from tests.tensor.programs import CONCAT, SLICE, Program, execute, polysig, simplify

UNIT = ([[1]], [1])


def boxes(program, tensors):
    """What each tensor was sliced as."""
    made = {operation.results["result"][0]: operation for operation in program.operations(SLICE)}
    return [(made[t].ext[SLICE]["start"], made[t].ext[SLICE]["end"]) for t in tensors]


def test_runs_are_near_equal_and_join_in_the_original_result(host):
    p = Program(host())
    w = p.input(3, 2)
    _, y = p.apply("matmul", "i k, k j -> i j", [p.input(10, 3), w], [10, 2])
    p.output(y)
    expected, runner = p.run(), Runner()
    runner.add_rule(Shard("i", 4))
    assert runner.execute(p) == {"iterations": 2, "modified": True}
    shards, [join] = p.operations("test/matmul"), p.operations(CONCAT)
    assert [p.shape(shard.results["y"][0])[0] for shard in shards] == [3, 3, 2, 2]
    assert [shard.inputs["x"][1] for shard in shards] == [w] * 4
    assert join.results == {"result": [y]}
    assert p.run() == expected


def test_an_external_operation_is_never_sharded_or_dropped():
    p = Program()
    operation, _ = p.neg(p.input(4, 4), external=True)
    before = state(p.graph)
    assert not execute(p, Shard("i", 2), RemoveDead())["modified"]
    with pytest.raises(RuntimeError, match=f"vertex {operation} .*: it is external"):
        p.shard(operation, "i", 2)
    assert state(p.graph) == before


@pytest.mark.parametrize(
    ("signature", "shape", "reason"),
    [
        (None, [4], "has no tapestry.io/polysig"),
        ("i k -> i", [4], r"index of its tapestry.io/polysig is \['i'\]"),
        (polysig("ik", [(np.eye(2, dtype=int).tolist(), [1, 1])], [([[1, 0]], [1])]), [4], "reduc"),
        (polysig("ik", [([[1, 0], [0, 1]], [1, 1])], [([[3, 1]], [1])]), [12], "interleave"),
    ],
)
def test_the_rule_skips_what_cannot_be_cut_and_a_request_raises(signature, shape, reason):
    p = Program()
    operation, _ = p.apply("f", signature, [p.input(4, 3)], shape)
    before = state(p.graph)
    assert not Shard("k", 2).apply(p)
    with pytest.raises(RuntimeError, match=f"vertex {operation} .*{reason}"):
        p.shard(operation, "k", 2)
    assert state(p.graph) == before


def test_one_shard_is_no_change_too_many_are_clamped_and_none_is_an_error():
    p = Program()
    operation, _ = p.neg(p.input(3, 2))
    before = state(p.graph)
    assert p.shard(operation, "i", 1) == [operation] and not Shard("i", 1).apply(p)
    for count in (0, -1, 2.0, True):
        with pytest.raises(ValueError, match="1 or more"):
            p.shard(operation, "i", count)
        with pytest.raises(ValueError, match="1 or more"):
            Shard("i", count)
    assert state(p.graph) == before
    assert [p.extension(s, INDEX).start for s in p.shard(operation, "i", 9)] == [
        [0, 0],
        [1, 0],
        [2, 0],
    ]


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_an_empty_index_is_left_whole(shape):
    p = Program()
    _, y = p.neg(p.input(*shape))
    p.output(y)
    assert not Shard("i", 2).apply(p)
    assert p.run()[f"out{y}"][0] == shape


def test_a_repeated_input_gets_a_slice_for_each_use(host):
    p = Program(host())
    _, t = p.neg(p.input(4, 1))
    operation, y = p.apply("add", "i j, i j -> i j", [t, t], [4, 1])
    p.output(y)
    expected = p.run()
    first, second = p.operation(p.shard(operation, "i", 2)[1]).inputs["x"]
    assert first != second and boxes(p, [first, second]) == [([2, 0], [4, 1])] * 2
    Shard("i", 2).apply(p)
    simplify(p)
    pieces = [operation.results["y"] * 2 for operation in p.operations("test/neg")]
    assert [operation.inputs["x"] for operation in p.operations("test/add")] == pieces
    assert p.run() == expected


@pytest.mark.parametrize(("term", "shape"), [("j", [2]), ("", [])])
def test_a_broadcast_or_rank_0_input_is_passed_whole(term, shape):
    p = Program()
    small = p.input(*shape)
    operation, y = p.apply("sub", f"i j, {term} -> i j", [p.input(4, 2), small], [4, 2])
    p.output(y)
    expected = p.run()
    assert [p.operation(shard).inputs["x"][1] for shard in p.shard(operation, "i", 2)] == [
        small
    ] * 2
    assert p.run() == expected


def test_ordering_edges_are_copied_to_each_shard(host):
    p = Program(host())
    x = p.input(2, 1)
    [start], [end], (a, _), (b, _) = p.effect(), p.effect(), p.neg(x), p.neg(x)
    for pair in [(start, a), (a, b), (b, end)]:
        p.happens_before(*pair)
    Shard("i", 2).apply(p)
    a0, a1, b0, b1 = (operation.id for operation in p.operations("test/neg"))
    between = {(a0, b0), (a0, b1), (a1, b0), (a1, b1)}
    assert p.ordering() == {(start, a0), (start, a1), *between, (b0, end), (b1, end)}


def test_a_false_signature_validates_but_changes_the_values():
    p = Program()
    operation, y = p.apply("cumsum", "i -> i", [p.input(6)], [6])
    p.output(y)
    shape, values = p.run()[f"out{y}"]
    p.shard(operation, "i", 2)
    assert p.validate().ok
    sharded_shape, sharded = p.run()[f"out{y}"]
    assert (sharded_shape, sharded[:3]) == (shape, values[:3]) and sharded != values


def toeplitz(_, x):
    return np.array([x[0][i : i + 3][::-1] for i in range(len(x[0]) - 2)])


@pytest.mark.parametrize(
    ("signature", "shapes", "kernel"),
    [
        (polysig("i", [([[1]], [3])], [UNIT]), [[9], [7]], lambda _, x: np.diff(x[0], 2)),
        (polysig("i", [([[-1]], [1], [6])], [UNIT]), [[7], [7]], lambda _, x: x[0][::-1]),
        (polysig("i", [UNIT], [([[-1]], [1], [6])]), [[7], [7]], lambda _, x: x[0][::-1]),
        (polysig("i", [([[1]], [1], [2])], [UNIT]), [[12], [7]], lambda _, x: x[0][2:-3]),
        (polysig("i", [([[2]], [1])], [UNIT]), [[14], [7]], lambda _, x: x[0][::2]),
        (polysig("i", [UNIT], [([[2]], [2])]), [[7], [14]], lambda _, x: x[0].repeat(2)),
        (
            polysig("ij", [([[1, -1]], [1], [2])], [([[1, 0], [0, 1]], [1, 1])]),
            [[9], [7, 3]],
            toeplitz,
        ),
        (
            polysig("ij", [([[1, 0], [0, 1]], [1, 1])], [([[3, 1]], [1])]),
            [[7, 3], [21]],
            lambda _, x: x[0].ravel(),
        ),
        ("i [k] -> i", [[7, 0], [7]], lambda _, x: x[0].sum(1)),
    ],
    ids=[
        "window",
        "reversed-input",
        "reversed-result",
        "margins",
        "stride",
        "blocks",
        "mixed",
        "flatten",
        "empty",
    ],
)
def test_shards_and_their_shards_compute_the_same(signature, shapes, kernel):
    p = Program()
    operation, y = p.apply("f", signature, [p.input(*shapes[0])], shapes[1])
    p.output(y)
    expected = p.run(f=kernel)
    p.shard(p.shard(operation, "i", 2)[1], "i", 2)
    assert len(p.operations("test/f")) == 3
    assert p.run(f=kernel) == expected


def test_a_shard_knows_its_part_of_the_index():
    p = Program()
    index = {INDEX: {"start": [5], "end": [9]}}
    operation, y = p.apply("iota", polysig("i", [], [([[1]], [1], [-5])]), [], [4], ext=index)
    p.output(y)
    p.shard(operation, "i", 3)
    result = p.run(iota=lambda o: np.arange(*(o.ext[str(INDEX)][k][0] for k in ("start", "end"))))
    assert result == {f"out{y}": ((4,), [5, 6, 7, 8])}


def test_the_rule_can_be_limited_to_one_signature():
    p = Program()
    x = p.input(4, 4)
    p.neg(x)
    p.apply("split", "i j -> i j, i j", [x], [4, 4], [4, 4])
    execute(p, Shard("i", 2, signature="test/split"), Shard("j", 2, signature="test/split"))
    assert [len(p.operations(name)) for name in ("test/neg", "test/split")] == [1, 4]


def test_one_invalid_projection_stops_the_whole_round():
    p = Program()
    x = p.input(4, 4)
    p.neg(x)
    operation, _ = p.neg(x)
    p.graph.pmap[operation]["ext"][str(POLYSIG)] = polysig("i", [UNIT], [UNIT])
    before = state(p.graph)
    with pytest.raises(ValueError, match=f"vertex {operation}: tapestry.io/polysig"):
        Shard("i", 2).apply(p)
    assert state(p.graph) == before


@pytest.mark.parametrize("moment", ["adding", "removing"])
def test_an_interrupted_round_is_undone(host, moment, monkeypatch):
    p = Program(host())
    p.neg(p.neg(p.input(4, 1))[1])
    before, remove = state(p.graph), Change.remove_vertices

    def interrupt(*arguments):
        if moment == "removing":
            remove(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if moment == "removing":
            patch.setattr(Change, "remove_vertices", interrupt)
        else:
            patch.setattr(Writer, "concat", interrupt)
        Shard("i", 2).apply(p)
    assert state(p.graph) == before
    assert Shard("i", 2).apply(p) and p.validate().ok


def test_rules_never_list_a_signatures_operations(monkeypatch):
    p = Program()
    _, y = p.neg(p.neg(p.input(4, 1))[1])
    p.output(y)
    in_vx, listed = Graph.in_vx, set()

    def recording(graph, vertex):
        listed.add(graph.pmap[vertex]["_type"])
        return in_vx(graph, vertex)

    monkeypatch.setattr(Graph, "in_vx", recording)
    monkeypatch.delattr(Graph, "rm_vx")
    Shard("i", 2).apply(p)
    simplify(p)
    assert listed == {"operation", "tensor"}
