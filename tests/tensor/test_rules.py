"""Ordering external operations, simplifying slices and removing dead operations."""

import sys

import pytest

from loom.dialects.tensor import OrderExternals, RemoveDead, Shard, SimplifySlices
from tests.tensor.programs import CONCAT, SLICE, Program, execute, simplify


def ids(program):
    return [operation.id for operation in program.operations()]


def test_external_operations_are_chained_by_age_subject_to_data_flow(host):
    p = Program(host())
    late = p.new_tensor([1, 1], "int64")
    [save], [log], [last] = p.effect([late]), p.effect(), p.effect()
    load, loaded = p.effect([], [1, 1])
    p.new_operation(p.new_signature("test/f"), {"x": loaded}, {"y": late})
    p.happens_before(load, last)
    assert execute(p, OrderExternals()) == {"iterations": 2, "modified": True}
    assert p.ordering() == {(log, load), (load, save), (save, last), (load, last)}
    assert p.validate().ok


def test_operations_sharded_alike_lose_the_join_between_them(host):
    p = Program(host())
    _, y = p.neg(p.neg(p.input(7, 2))[1])
    p.output(y)
    expected = p.run()
    Shard("i", 3).apply(p)
    simplify(p)
    shards = p.operations("test/neg")
    assert [s.inputs["x"] for s in shards[3:]] == [s.results["y"] for s in shards[:3]]
    assert (len(p.operations(SLICE)), len(p.operations(CONCAT))) == (3, 1)
    assert p.run() == expected


@pytest.mark.parametrize(
    ("start", "end", "slices", "pieces"),
    [
        ([1, 0], [7, 2], 2, [3]),
        ([0, 1], [8, 2], 2, [3]),
        ([3, 0], [8, 2], 0, [2]),
        ([4, 0], [5, 1], 1, []),
        ([3, 0], [5, 2], 1, []),
        ([8, 0], [8, 2], 1, []),
    ],
    ids=["spanning", "other axis", "whole pieces", "inside", "output is a piece", "empty"],
)
def test_a_slice_of_a_concat_reads_the_pieces(start, end, slices, pieces):
    p = Program()
    a, empty, b = p.input(3, 2), p.input(0, 2), p.input(2, 2)
    joined = p.concat([a, empty, b, a])
    p.output(p.slice(joined, start, end))
    expected = p.run()
    simplify(p)
    assert not p.graph.check_vx(joined) and len(p.operations(SLICE)) == slices
    assert [len(join.inputs["inputs"]) for join in p.operations(CONCAT)] == pieces
    assert p.run() == expected


def test_a_slice_of_a_slice_is_one_slice_and_keeps_its_extensions():
    p = Program()
    x = p.input(9)
    y = p.slice(p.slice(p.slice(x, [1], [9]), [2], [7]), [1], [3])
    p.output(y)
    p.set_extension(p.graph.in_vx(y)[0], "other.net/note", 1)
    simplify(p)
    [left] = p.operations()
    assert (left.inputs, left.results) == ({"inputs": [x]}, {"result": [y]})
    assert left.ext == {SLICE: {"start": [4], "end": [6]}, "other.net/note": 1}


def test_a_tensor_with_extensions_is_not_merged_into_its_piece():
    p = Program()
    part = p.slice(p.concat([p.input(2, 1), p.input(2, 1)]), [0, 0], [2, 1])
    p.set_extension(part, "other.net/note", 1)
    p.effect([part])
    simplify(p)
    assert p.extension(part, "other.net/note") == 1 and not p.operations(CONCAT)


@pytest.mark.parametrize("ordered", [0, 1])
def test_a_slice_or_concat_with_an_ordering_edge_stays(ordered):
    p = Program()
    p.output(p.slice(p.concat([p.input(2), p.input(2)]), [0], [1]))
    p.happens_before(p.effect()[0], ids(p)[ordered])
    assert not SimplifySlices().apply(p)


def test_nested_concats_of_one_tensor_do_not_multiply_slices():
    p = Program()
    t = p.input(1, 2)
    for _ in range(20):
        t = p.concat([t, t])
    p.output(p.slice(t, [0, 0], [2**20, 1]))
    simplify(p)
    assert (len(p.operations(SLICE)), len(p.operations(CONCAT))) == (1, 20)


def test_dead_operations_go_in_one_round_and_used_ones_stay(host):
    p = Program(host())
    x, unread = p.input(1, 1), p.input(1)
    split, kept, dropped = p.apply("split", None, [x], [1, 1], [1, 1])
    feeder, saved = p.neg(x)
    save, receipt = p.effect([saved], [1, 1])
    p.output(kept)
    _, *both = p.apply("split", None, [receipt], [1, 1], [1, 1])
    for tensor in (kept, dropped, saved, *both):
        p.neg(p.apply("add", None, [tensor, tensor], [1, 1])[1])
    assert RemoveDead().apply(p)
    assert ids(p) == [split, feeder, save] and not RemoveDead().apply(p)
    assert p.graph.check_vx([unread, dropped, receipt]) and not p.graph.check_vx(both[0])
    assert p.validate().ok


def test_order_that_ran_through_dead_operations_is_kept(host):
    p = Program(host())
    [last], [first], (load, loaded) = p.effect(), p.effect(), p.effect([], [1, 1])
    a, y = p.neg(loaded)
    b, _ = p.neg(y)
    p.happens_before(first, a)
    p.happens_before(b, last)
    assert RemoveDead().apply(p)
    assert ids(p) == [last, first, load] and p.ordering() == {(first, last), (load, last)}


def test_nothing_recurses_on_the_depth_of_a_program():
    p = Program()
    _, t = p.effect([], [2, 1])
    for _ in range(sys.getrecursionlimit() + 50):
        t = p.slice(t, [0, 0], [2, 1])
    p.effect([t])
    assert OrderExternals().apply(p) and len(p.schedule()) > sys.getrecursionlimit()
    simplify(p)
    load, save = p.operations("test/effect")
    assert len(ids(p)) <= 3 and p.ordering() == {(load.id, save.id)} and p.validate().ok


def test_a_reader_follows_a_chain_of_merges_made_in_one_round(host):
    p = Program(host())
    t = x = p.input(2, 1)
    for _ in range(4):
        t = p.slice(p.concat([t, t]), [2, 0], [4, 1])
    operation, _ = p.apply("add", None, [t, t], [2, 1])
    assert SimplifySlices().apply(p)
    assert p.operation(operation).inputs == {"x": [x, x]} and p.validate().ok
