"""What valid AQL means."""

import subprocess
import sys

import pytest

import loom.aql
from loom import LoomError
from loom.aql import parse


def arrows(text):
    return " ".join(edge.source + edge.target for edge in parse(text).edges)


def test_the_package_exports_three_names():
    assert sorted(loom.aql.__all__) == ["AQLError", "Pattern", "parse"]


@pytest.mark.parametrize(
    ("text", "names", "edges"),
    [
        ("a", "a", ""),
        ("a => b => c", "abc", "ab bc"),
        ("a => b; a => c", "abc", "ab ac"),
        ("a => b; a => b", "ab", "ab"),
        ("b => a => b", "ba", "ba ab"),
        ("a => A", "aA", "aA"),
        ("q => (a | b | c) => d", "qabcd", "qa qb qc ad bd cd"),
        ("(a | b) => (c | d)", "abcd", "ac ad bc bd"),
        ("a => (b => c | d) => e", "abcde", "ab ad bc ce de"),
        ("(a | a) ={w: 1}> ((b))", "ab", "ab"),
        ("a => 0 => b", "ab", ""),
        ("a => (0 | b) => (c => 0) => d", "abcd", "ab bc"),
        (" a\n=>\tb ;;\r\n c ;", "abc", "ab"),
        ("a = { w: 1 } > b", "ab", "ab"),
        ("0", "", ""),
        ("", "", ""),
    ],
)
def test_nodes_and_edges_are_in_order_of_first_appearance(text, names, edges):
    assert parse(text).names == tuple(names)
    assert arrows(text) == edges


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Conv_2", "Conv_2"),
        ("Truely", "Truely"),
        ("True", True),
        ("False", False),
        ("None", None),
        ('"True"', "True"),
        ('""', ""),
        ('"a; b => }"', "a; b => }"),
        (r'"\"\\\n\u00e9\ud83d\ude00"', '"\\\né😀'),
        ("0", 0),
        ("-7", -7),
        ("+007", 7),
        ("123456789012345678901234567890", 123456789012345678901234567890),
        ("1.", 1.0),
        ("-.5", -0.5),
        ("1e3", 1000.0),
        ("2.5E-1", 0.25),
    ],
)
def test_a_literal_keeps_its_type(text, value):
    node = parse(f"a {{{text}, key: {text}}}").node("a")
    assert repr((node.args, node.kwargs)) == repr(((value,), {"key": value}))


def test_arguments_stay_with_their_node_or_edge():
    pattern = parse('t => op; t {input, shape: 16, x} ={index: 0, channel: "data"}> op {dense}')
    assert (pattern.node("t").args, pattern.node("t").kwargs) == (("input", "x"), {"shape": 16})
    assert pattern.edge("t", "op").kwargs == {"index": 0, "channel": "data"}
    assert pattern.node("op").args == ("dense",)


def test_an_arrow_into_a_group_gives_its_arguments_to_every_edge():
    assert [edge.kwargs for edge in parse("a ={w: 1}> (b | c)").edges] == [{"w": 1}] * 2


def test_a_key_may_be_repeated_with_the_same_value():
    assert parse('a {k: x, k: "x"}') == parse("a {k: x}")


def test_the_names_of_literals_may_name_nodes_and_keys():
    assert parse("True {None: 1} => None").node("True").kwargs == {"None": 1}


def test_patterns_are_equal_by_meaning():
    assert {parse("a => b {k: 1}")} == {parse("a; b{k:1}; a=>b")}
    assert len({parse(f"a {{k: {value}}}") for value in ["1", "1.0", "True", '"1"']}) == 4


def test_text_is_parsed_once_and_a_pattern_is_passed_through():
    pattern = parse("a => b")
    assert parse("a => b") is pattern
    assert parse(pattern) is pattern
    assert str(pattern) == "a => b"


@pytest.mark.parametrize("source", [None, 0, b"a", ["a"]])
def test_what_is_not_a_pattern_is_a_type_error(source):
    with pytest.raises(TypeError, match=type(source).__name__) as caught:
        parse(source)
    assert isinstance(caught.value, LoomError)


def test_parsing_does_not_import_heterograph():
    code = "import sys, loom.aql; loom.aql.parse('a'); sys.exit('heterograph' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
