"""Files of facts give the rows that their authors meant."""

import json
from pathlib import Path

import pytest

PATH = "input edge(src, dst). p(a, b) :- edge(a, b). p(a, c) :- p(a, b), edge(b, c)."


@pytest.fixture
def query(loom):
    def run(rules, *options, **files):
        Path("r.loom").write_text(rules)
        Path("facts").mkdir(exist_ok=True)
        for name, text in files.items():
            Path("facts", name.replace("_", ".")).write_text(text)
        options = options or ("--format", "json")
        status, out, err = loom("query", "r.loom", "--facts", "facts", "--show", "p", *options)
        return err if status else [tuple(row.values()) for row in json.loads(out or "[]")]

    return run


@pytest.mark.parametrize("files", [{"w_csv": ""}, {"w_csv": "x\n"}, {"w_facts": ""}])
def test_a_file_without_rows_fits_any_type(query, files):
    assert query("input w(x). p(sum(x)) :- w(x).", **files) == [(0,)]


def test_a_header_is_matched_whatever_its_case(query):
    assert query(PATH, edge_csv="Dst,Src\n2,1\n") == [(1, 2)]
    assert query("input e(a, A). p(a, A) :- e(a, A).", e_csv="A,a\n2,1\n") == [(1, 2)]


@pytest.mark.parametrize("header", ["dst,from", "src,to"])
def test_a_header_with_only_some_names_is_refused(query, header):
    assert "not src, dst" in query(PATH, edge_csv=f"{header}\n2,1\n")


def test_spaces_around_a_cell_are_not_part_of_it(query):
    found = query(PATH, edge_csv="src,dst\nmain, parse\nparse , lex\n")
    assert found == [("main", "lex"), ("main", "parse"), ("parse", "lex")]


def test_distinct_cells_stay_distinct(query):
    assert query("input v(x). p(x) :- v(x).", v_csv="x\n3.1\n3.10\n") == [("3.1",), ("3.10",)]
    both = "input v(x). input w(x). p(x) :- v(x), w(x)."
    assert query(both, v_csv="x\n3.1\n", w_csv="x\n3.10\n") == []


def test_quantities_are_numbers_however_they_are_spelt(query):
    assert query("input w(k, x). p(sum(x)) :- w(k, x).", w_csv="k,x\na,2.5\nb,2.50\n") == [(5.0,)]


@pytest.mark.parametrize(
    ("cells", "body", "expected"),
    [
        (["08", "09", "10"], "b > 9, c = b", [10]),
        ([".5", "10.5", "-.5"], "b > 9, c = b", [10.5]),
        (["+10", "-3", ""], "b > 9, c = b", [10]),
        (["09", "10"], "b != 10, c = b", [9]),
        (["05", "10"], "c = b + b", [10, 20]),
        (["09", "10"], "c = b * 2", [18, 20]),
        (["9.50", "10.5", "9.5"], "b in [9.5], c = b", [9.5]),
        (["9.50", "9.5"], "c = round(b)", [10]),
        (["9.50", "10.5", "9.5"], 'c = b if a != "q" else 0.0, c > 10', [10.5]),
        (["007", "08"], "v(_, c), c < b", ["007"]),
    ],
)
def test_a_column_that_is_used_as_numbers_has_numbers(query, cells, body, expected):
    text = "".join(f"x\t{cell}\n" for cell in cells)
    found = query(f"input v(a, b). p(c) :- v(a, b), {body}.", v_facts=text)
    assert found == [(value,) for value in expected]


@pytest.mark.parametrize(
    ("cells", "message"),
    [("1\nn/a", "is used as numbers, but has 'n/a'"), (f"0.5\n{2**53 + 1}", "no float equals")],
)
def test_a_cell_that_is_no_such_number_is_refused(query, cells, message):
    assert message in query("input v(x). p(x) :- v(x), x > 0.", v_csv=f"x\n{cells}\n")


def test_a_column_that_meets_text_is_text(query):
    found = query(PATH, edge_facts="entry\t1\n1\t2\n")
    assert found == [("1", "2"), ("entry", "1"), ("entry", "2")]
    for test in 'x == "1"', 'x in ["1", "a"]', 'start(x). start("1")':
        assert query(f"input v(x). p(x) :- v(x), {test}.", v_csv="x\n1\n2\n") == [("1",)]


def test_a_count_of_text_is_no_text(query):
    rules = "input v(x). input n(x). c(count(x)) :- v(x). p(x) :- c(x), n(x)."
    assert query(rules, v_csv="x\na\nb\n", n_csv="x\n2\n") == [(2,)]


def test_declared_types(query):
    rules = "input v(a: str, b: float, c: int, d: bool). p(a, b, c, d) :- v(a, b, c, d)."
    assert query(rules, v_csv="a,b,c,d\n1,2,007,TRUE\n") == [("1", 2.0, 7, True)]
    assert "column 'c' is declared int" in query(rules, v_csv="a,b,c,d\n1,2,x,true\n")
    assert query("input v(a: int). p(a) :- v(a).", v_csv="a\n1.0\n+2\n") == [(1,), (2,)]
    assert "int, float, str or bool" in query("input v(a: text). p(a) :- v(a).")


@pytest.mark.parametrize(
    "values",
    [
        ["-O2", "=1+1", " a", "b ", '"q"', "", "a,b", "x\ny", "1", None],
        ["1", "2"],
        ["true"],
        ["[1]"],
        [-1, 2, None],
        [0.5, 1e300],
        [True, False],
        [[1, 2], [3]],
    ],
)
def test_its_own_output_reads_back_the_same(query, values):
    stated = " ".join(f"p({value!r})." for value in values)
    query(stated, "-o", "v.csv")
    written = Path("v.csv").read_text()
    assert query("input v(c0). p(x) :- v(x).", v_csv=written) == query(stated)
