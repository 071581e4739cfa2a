"""Every call that changes a tensor program is all or nothing."""

import pytest

from loom import Graph, edit
from loom.dialects.tensor import DEVICE, OrderExternals, RemoveDead, Shard, SimplifySlices
from tests.support.graphs import state
from tests.support.interrupts import check_all_or_nothing
from tests.tensor.programs import Program


def program(host):
    """Gives each rule some work."""
    p = Program(host())
    p.x = p.input(4, 1)
    p.first, p.second = p.effect()[0], p.effect()[0]
    p.negation, p.y = p.neg(p.x)
    unused, _ = p.neg(p.x)
    p.happens_before(p.negation, unused)
    p.happens_before(unused, p.second)
    whole = p.slice(p.slice(p.y, [0, 0], [4, 1]), [0, 0], [4, 1])
    p.output(p.slice(p.apply("add", None, [whole, whole], [4, 1])[1], [1, 0], [3, 1]))
    p.spare, p.signature = p.new_tensor([4, 1], "int64"), p.new_signature("test/sub")
    return p


CHANGES = {
    "new_tensor": lambda p: p.new_tensor([1], "int64"),
    "new_input": lambda p: p.new_input("other", [1], "int64"),
    "new_signature": lambda p: p.new_signature("test/other"),
    "new_operation": lambda p: p.new_operation(p.signature, {"x": [p.x, p.x]}, {"y": p.spare}),
    "declare_output": lambda p: p.declare_output("y", p.y),
    "slice": lambda p: p.slice(p.x, [0, 0], [1, 1]),
    "concat": lambda p: p.concat([p.x, p.y, p.x]),
    "happens_before": lambda p: p.happens_before(p.first, p.second),
    "set_extension": lambda p: p.set_extension(p.negation, DEVICE, "gpu"),
    "shard": lambda p: p.shard(p.negation, "i", 2),
    "Shard": Shard("i", 2).apply,
    "SimplifySlices": SimplifySlices().apply,
    "RemoveDead": RemoveDead().apply,
    "OrderExternals": OrderExternals().apply,
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_interrupted_call_leaves_the_program_as_it_was(name):
    check_all_or_nothing(lambda: program(Graph), CHANGES[name], lambda p: state(p.graph), tries=12)


@pytest.mark.parametrize("name", ["happens_before", "concat", "SimplifySlices"])
def test_that_holds_on_every_host(host, name):
    check_all_or_nothing(lambda: program(host), CHANGES[name], lambda p: state(p.graph), tries=1)


def test_an_edit_undoes_several_calls_together(host):
    p = program(host)
    before = state(p.graph)
    with pytest.raises(KeyboardInterrupt), edit(p):
        p.concat([p.x, p.y])
        assert Shard("i", 2).apply(p) and RemoveDead().apply(p)
        raise KeyboardInterrupt
    assert state(p.graph) == before
    p.concat([p.x, p.y])
    assert p.validate().ok
