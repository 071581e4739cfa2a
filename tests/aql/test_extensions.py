"""What the forms that `QGraph` lacks parse to."""

import pytest

from loom.aql import parse
from loom.language.pattern import Attribute, Constant, Parameter, Reference


@pytest.mark.parametrize(
    ("text", "subject", "operator", "operands"),
    [
        ("Add | Sub", ("_type",), ":", [Constant("Add"), Constant("Sub")]),
        ("$op | b._type", ("_type",), ":", [Parameter("op"), Reference("b", ("_type",))]),
        ("_type != Add", ("_type",), "!=", [Constant("Add")]),
        ("axis: 0 | -1", ("axis",), ":", [Constant(0), Constant(-1)]),
        *((f"k{symbol}-.5", ("k",), symbol, [Constant(-0.5)]) for symbol in ["<", "<=", ">", ">="]),
        ('k: [0, [x, "y"], [], None]', ("k",), ":", [Constant((0, ("x", "y"), (), None))]),
        ("attrs.shape[-1][0].n: 1", ("attrs", "shape", -1, 0, "n"), ":", [Constant(1)]),
        ('"a b"."c.d/e": "#"', ("a b", "c.d/e"), ":", [Constant("#")]),
        ('k: b."x y"[2]', ("k",), ":", [Reference("b", ("x y", 2))]),
        ("@in >= $n", "in", ">=", [Parameter("n")]),
        ("@out: 1", "out", ":", [Constant(1)]),
        ('"@out": 1', ("@out",), ":", [Constant(1)]),
    ],
)
def test_a_clause(text, subject, operator, operands):
    clauses = parse(f"a {{{text}}}").node("a").clauses()
    assert list(clauses) == [Attribute(subject, operator, tuple(operands))]


def test_comparisons_on_one_key_all_count():
    assert len(parse("a {k != 1, k != 2, k: 3}").node("a").attributes) == 3


def test_an_edge_and_a_path_between_the_same_nodes_differ():
    pattern = parse("a ={w: 1}> b; a ={@via != X}>+ b; a =>+ (b | c)")
    assert [(e.target, e.is_path) for e in pattern.edges] == [
        ("b", False),
        ("b", True),
        ("c", True),
    ]
    assert pattern.edge("a", "b").kwargs == {"w": 1}
    via = Attribute("via", "!=", (Constant("X"),))
    assert pattern.edge("a", "b", is_path=True).attributes == (via,)


def test_a_comment_is_white_space():
    text = '# "first\na {X, # }\n k: 1} # > c\n = # {\n {w: 1} # z\n >+ b # last'
    assert parse(text) == parse("a {X, k: 1} ={w: 1}>+ b")
    assert parse("# nothing").nodes == ()
