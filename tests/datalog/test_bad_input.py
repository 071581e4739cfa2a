"""What is wrong is refused by name and place, and odd text stays text."""

import os
import re
import signal
import threading
import time
from random import Random

import pandas as pd
import pyarrow as pa
import pytest

from loom import Graph, Program
from loom.errors import AQLError, LoomError, QueryError
from tests.datalog.random_programs import RandomProgram, World, rows_of, seeds
from tests.support.graphs import build

PATH = "input edge(a, b). path(a, b) :- edge(a, b). path(a, c) :- path(a, b), edge(b, c)."
ENDLESS = "nat(0). nat(x + 1) :- nat(x)."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p(x) :- u(x), not q(x). q(x) :- p(x).", "by the cycle p -> not q -> p"),
        ("p(x, count(y)) :- p(y, x), u(x).", "p depends on its own count"),
        ("p(x, y) :- u(x).", "'y' is unsafe"),
        ("p(x) :- u(x), not u(y).", "'y' is unsafe"),
        ("p(x) :- x = y, y = x.", "is unsafe"),
        ("p(x) :- u(x), y > 1.", "'y'"),
        ("p(x) :- not x => _.", "'x' is unsafe"),
        ("p(x) :- u(x, x).", "u(a) has 1 column, not 2"),
        ("p(1). p(1, 2).", "has 1 column, not 2"),
        ("p(x) :- uu(x).", "there is no relation 'uu'"),
        ("p(_) :- u(x).", "cannot stand in a head"),
        ("p(min(x)) :- u(x). p(max(x)) :- u(x).", "had the aggregate min"),
        ("p(x) :- u(x), u(x - 1) == True.", "must stand alone"),
        ("p(n) :- n = agreed(x: u(x)).", "agreed stands only in a head"),
        ("rule r: v if u(v, v) -> 0.", "has 1 column, not 2"),
    ],
)
def test_a_bad_program_is_refused_when_read(text, message):
    with pytest.raises(AQLError, match=re.escape(message)) as raised:
        Program(f"input u(a).\n{text}")
    assert raised.value.line == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('p(1). p("a").', "mixed kinds"),
        ("p(1). p(True).", "mixed kinds"),
        ('q(1). p(x) :- q(x). p("a") :- q(_).', "would hold both"),
        ('q(1). r("a"). p(x) :- q(x), r(x).', "'x' would join"),
        ("p(x) :- v {}, x = v.k.", "the column 'x' of p would hold both"),
        ('q("a"). p(sum(x)) :- q(x).', "which have no sum"),
        ("p(2). p(x * x) :- p(x).", "over 64 bits"),
        ("q(9223372036854775807). q(1). p(sum(x)) :- q(x).", "over 64 bits"),
        ("input q(a). p(x) :- q(x).", "the input q is missing"),
    ],
)
def test_bad_values_are_refused_by_place(text, message):
    with pytest.raises(LoomError, match=re.escape(message)) as raised:
        Program(f"\n{text}").query(build(Graph, [{"k": 1}, {"k": "a"}]), "p")
    assert "line 2" in str(raised.value)


@pytest.mark.parametrize(
    "edge",
    [
        [(1, 2), [2, 3], (1, 2)],
        pa.table({"b": [2, 3], "note": ["x", "y"], "a": [1, 2]}),
        pa.table({"src": pa.array([1, 2], pa.uint8()), "dst": pa.array([2, 3], pa.float32())}),
        pd.DataFrame({"src": [1, 2], "dst": [2, 3]}, index=[7, 3]),
        pd.DataFrame({"a": pd.Categorical([1, 2]), "b": pd.array([2, 3], "Int64")}),
        pd.DataFrame([(1, 2), (2, 3)]).to_numpy(),
    ],
)
def test_facts_in_any_form(edge):
    assert rows_of(Program(PATH).query(None, "path", {"edge": edge})) == [(1, 2), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ([(1, 2)], "must be a dict"),
        ({"edges": []}, "'edge'"),
        ({1: []}, "no input"),
        ({"edge": None}, "edge(a, b)"),
        ({"edge": "edge.csv"}, "must be an Arrow or pandas table"),
        ({"edge": [(1, 2), (3,)]}, "row 2 of the facts for edge(a, b)"),
        ({"edge": [(1, 2), ("x", 3)]}, "column 'a' of edge, in row 2"),
        ({"edge": [(2**64, 2)]}, "over 64 bits"),
        ({"edge": [(object(), 2)]}, "column 'a' of edge, in row 1"),
        ({"edge": [("\ud800", "x")]}, "column 'a' of edge, in row 1"),
        ({"edge": pa.table({"x": [1]})}, "have the columns x"),
        ({"edge": pa.table({"a": pa.array([2**63], pa.uint64()), "b": [1]})}, "over 64 bits"),
        ({"edge": pa.table({"a": [b"x"], "b": [b"y"]})}, "column 'a' of edge"),
        ({"edge": pd.DataFrame({"a": [1, "x"], "b": [1, 2]})}, "edge(a, b)"),
    ],
)
def test_bad_facts_are_refused(facts, message):
    with pytest.raises(LoomError, match=re.escape(message)):
        Program(PATH).query(None, "path", facts)


def test_recursion_without_end_stops():
    with pytest.raises(QueryError, match=r"nat does not end.* 50 rounds"):
        Program(ENDLESS).query(None, "nat", max_iterations=50)
    longest = Program("d(0, max(0)). d(v, max(n + 1)) :- d(u, n), u => v.")
    with pytest.raises(QueryError, match="d does not end"):
        longest.query(build(Graph, 2, [(0, 1), (1, 0)]), "d", max_iterations=50)


def test_ctrl_c_stops_a_recursion_at_once():
    program = Program(ENDLESS + " one(1).")
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        program.query(None, "nat", max_iterations=10**7)
    assert time.monotonic() - start < 3
    assert rows_of(program.query(None, "one")) == [(1,)]


@pytest.mark.parametrize(
    "text",
    ["'); DROP TABLE r; --", '"{0} {x} $1 ? %s \\', "a\x00b\n\U0001f600", "loom-surprise 9 9 x"],
)
def test_odd_strings_stay_text(text):
    program = Program(f"""
        {PATH}
        fact({text!r}).
        own(x, list(y)) :- fact(x), path(x, y), x == $text, v {{}}, v.k == {text!r}.
    """)
    graph, facts = build(Graph, [{"k": text}]), {"edge": [(text, "b"), ("b", text)]}
    both = tuple(sorted([text, "b"]))
    assert rows_of(program.query(graph, "own", facts, params={"text": text})) == [(text, both)]
    assert rows_of(program.query(None, f"path({text!r}, y)", facts)) == [(y,) for y in both]
    assert program.why(None, "path", (text, text), facts).row == (text, text)


def test_names_of_sql_are_ordinary_names():
    program = Program("""
        input select(table, c0).
        r(order, Order) :- select(order, Order).
        R(passes, c0) :- r(c0, passes).
        recurring(größe, c0) :- R(größe, c0).
    """)
    table = program.query(None, "recurring", {"select": pa.table({'"; --': [1], "'": [2]})})
    assert table.to_pylist() == [{"größe": 2, "c0": 1}]


_WORDS = """( ) , . :- not _ {} {A} => =>+ = == a b s 0 1.5 -1 "A" None True [a] [] {"k":1} a.w $p
    count(a) min(a) list(s) sum(a) r0 r0(a) e(a,b) as if and or * + / % input 1e400 A(a) ()"""


@pytest.mark.parametrize("seed", seeds(6))
def test_damaged_text_gives_rows_or_an_error_of_looms_own(seed):
    made = RandomProgram(f"fuzz {seed}", reads_graph=True)
    random, world, refused = made.random, World(Random(seed)), 0
    graph = world.graph(Graph)
    for _ in range(40):
        tokens = re.findall(r'"\w"|\w+|:-|=>\+?|[=!>]=|\s+|.', made.text)
        places = [i for i, token in enumerate(tokens) if token.strip()]
        for place in random.sample(places, random.choice([1, 1, 2])):
            tokens[place] = random.choice(["", *_WORDS.split()])
        try:
            program = Program(text := "".join(tokens))
            program.query(graph, made.derived[-1], world.facts, params={"p": 1}, max_iterations=50)
        except LoomError as error:
            refused += 1
            assert not re.search(r"\w Error|cannot be computed", str(error)), text
    assert refused
