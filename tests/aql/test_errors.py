"""What invalid and oversized AQL is told."""

import pickle

import pytest

from loom import LoomError
from loom.aql import AQLError, parse


def refusal(text):
    with pytest.raises(AQLError) as caught:
        parse(text)
    return caught.value


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("a =>  ", 1, 5, "expected a name, '(' or '0', found the end of the text"),
        ("a -> b", 1, 3, "expected '=>', '={', '{', ';' or the end of the pattern, found '->'"),
        ("a )", 1, 3, "unmatched ')'"),
        ("a\nb", 2, 1, "found 'b'"),
        ("1a", 1, 1, "found '1a'"),
        ("_a", 1, 1, "found '_a'"),
        ("(a | b", 1, 1, "this '(' is never closed"),
        ("(a; b)", 1, 3, "found ';'"),
        ("a {}", 1, 4, "expected a name, a number, a quoted string or a $parameter, found '}'"),
        ("a {k: j: 1}", 1, 8, "expected ',' or a closing bracket, found ':'"),
        ("a ={w: 1} b", 1, 11, "expected '>' to end the arrow, found 'b'"),
        ('a {"open}', 1, 4, "no closing quote"),
        (r'a {"ab\d"}', 1, 7, "after a backslash, found 'd'"),
        (r'a {"\u12"}', 1, 5, "four hexadecimal digits"),
        (r'a {"\ud800"}', 1, 4, "surrogate"),
        ("a {x};\n  a {x}", 2, 3, "node 'a' already has arguments"),
        ("a ={x}> b; a ={y}> b", 1, 14, "edge 'a => b' already has arguments"),
        ("a ={x}>+ b; a ={y}>+ b", 1, 15, "path 'a =>+ b' already has arguments"),
        ("a {@via: X}", 1, 4, "belongs on a path"),
        ("a ={@via: X}> b", 1, 5, "belongs on a path"),
        ("a ={@in: 1}> b", 1, 5, "belongs on a node"),
        ("a ={@out: 1}>+ b", 1, 5, "belongs on a node"),
        (
            "# one\na {@degree: 1}",
            2,
            4,
            "expected @in, @out, @operands, @uses or @via, found '@degree'",
        ),
        ("a {@out}", 1, 8, "expected ':' or a comparison"),
        ("a ={w: a.k}>+ b", 1, 8, "reference"),
        ("a ={a.k}>+ b", 1, 5, "reference"),
        ("a ={@via: X | a.k}>+ b", 1, 15, "reference"),
        ("a ={@via < X}>+ b", 1, 10, "':' or '!='"),
        ("a {k[1.5]: 1}", 1, 6, "integer index"),
        ("a {k: b[0]}", 1, 7, "a node's name and a key"),
        ('a {k: "b".k}', 1, 7, "a node's name and a key"),
        ("a {k: _x}", 1, 7, "needs quotes"),
        ("a {k: [1, $p]}", 1, 11, "found '$p'"),
        ("a {k: [1}", 1, 9, "expected ']', found '}'"),
        ("a {k: 1, j: 1, k: 2}", 1, 16, "another value; to match either, write `1 | 2`"),
        ("a {Relu, _type: Add}", 1, 10, "write `Relu | Add`"),
        ("a => _", 1, 6, "found '_'"),
        ("a {k == 1}", 1, 6, "found '=='"),
    ],
)
def test_an_error_says_what_and_where(text, line, column, words):
    error = refusal(text)
    assert words in error.reason
    assert (error.line, error.column) == (line, column)


def test_the_message_has_a_caret_under_the_place():
    assert str(refusal("a => b;\nb => ?")).split("\n") == [
        "expected a name, '(' or '0', found '?' (line 2, column 6)",
        "  b => ?",
        "       ^",
    ]


def test_the_error_is_a_syntax_error_that_survives_pickling():
    error = refusal("a =>")
    assert isinstance(error, SyntaxError)
    assert isinstance(error, LoomError)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_256_nodes_are_the_limit():
    text = " => ".join(f"n{i} {{type{i}}}" for i in range(256))
    assert len(parse(text).nodes) == 256
    error = refusal(text + " => more => not even grammatical")
    assert "256 nodes" in error.reason
    assert error.column == len(text + " => ") + 1


def test_64_levels_are_the_limit():
    assert parse("(" * 64 + "a" + ")" * 64 + "; (b)").names == ("a", "b")
    assert "64 levels" in refusal("(" * 65 + "a" + ")" * 65).reason
    assert "64 levels" in refusal("(" * 500_000).reason


def test_lists_count_towards_the_nesting():
    def nested(depth):
        return "a {k: " + "[" * depth + "]" * depth + "}"

    assert parse(nested(64)).names == ("a",)
    assert "64 levels" in refusal(nested(65)).reason
    assert "64 levels" in refusal(f"({nested(64)})").reason
    assert "64 levels" in refusal(nested(400_000)).reason


def test_names_after_a_path_count_as_nodes():
    assert "256 nodes" in refusal("a ={x}>+ " + " => ".join(f"n{i}" for i in range(256))).reason


def test_a_megabyte_is_the_limit():
    assert parse('a {"' + "x" * (2**20 - 6) + '"}').names == ("a",)
    assert "1 MB" in refusal("a" + " " * 2**20).reason
    assert "1 MB" in refusal('a {"' + "é" * 2**19 + '"}').reason


def test_an_integer_that_python_will_not_convert_is_refused():
    assert "too many digits" in refusal("a {" + "9" * 10_000 + "}").reason


def test_length_does_not_exhaust_the_stack():
    assert len(parse(" => ".join("ab" * 1500)).edges) == 2
    assert len(parse("a {" + ", ".join("x" * 3000) + "}").node("a").args) == 3000
