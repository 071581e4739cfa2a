"""Expressions in SQL give what Python gives."""

import json
from random import Random

import pytest

from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import Dynamic, constant
from loom.compile.expressions.spellings import DUCKDB
from loom.compile.expressions.translate import translate
from loom.errors import AQLError
from loom.language.read_expression import Scope, read_expression
from loom.language.tokens import Source, tokenize
from tests.language.run_sql import fetch, results
from tests.support.python_meaning import NotComputable, evaluate, holds
from tests.support.random_expressions import (
    FORMS,
    NAMES,
    SMALL,
    STRINGS,
    differences,
    outcome,
    random_expression,
    random_rows,
    with_names,
)

HOSTILE = ["'; DROP TABLE given; --", "\\'", "{0}{", "$1 ? $$", "/*", "\0'", '"]', "${a}", "$.*"]


def translated(text, given):
    return translate(read_expression(tokenize(Source(text)), Scope(NAMES)), given)


def check(text, rows):
    assert list(differences(text, rows, results(text, rows))) == []


@pytest.mark.parametrize("form", FORMS)
def test_each_operation_agrees_with_python(form):
    check(with_names(form), random_rows(Random(form), 400))


@pytest.mark.parametrize("seed", range(8))
def test_random_expressions_agree_with_python(seed):
    random = Random(seed)
    for _ in range(12):
        text, rows = random_expression(random, 3), random_rows(random, 60)
        try:
            check(text, rows)
        except AQLError as error:
            assert "never be computed" in error.reason
            assert not any(holds(f"[{text}]", row) for row in rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("True == 1", False),
        ("[True] == [1.0]", False),
        ("a.missing == a.missing", False),
        ("[1, None] != [1, None]", True),
        ("None in [None]", False),
        ("a.missing.deeper is None", True),
        ("a.k == [2.0, 'null']", True),
        ("a.k[0] in {1, 2}", True),
        ("a.k or 1 // 0", [2, "null"]),
    ],
)
def test_true_is_no_number_and_none_is_unknown(text, expected):
    row = {"a": {"k": [2, "null"]}}
    ((value, _, _),) = results(text, [row])
    assert json.loads(value) == evaluate(text, row) == expected


@pytest.mark.parametrize("text", ["1 // (a - 1)", "a < 'x'", "not [1][a]", "[a] < ['x']"])
def test_what_python_cannot_compute_has_no_value_and_is_no_error(text):
    assert results(text, [{"a": 1}]) == [(None, None, None)]
    with pytest.raises(NotComputable):
        evaluate(text, {"a": 1})


def test_comparing_values_that_json_cannot_hold_fails():
    rows = [{"a": b"x", "b": b"y"}, {"a": [b"x"], "b": [b"x"]}]
    assert all("only a registered function" in failure for *_, failure in results("a != b", rows))


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_strings_stay_text(text):
    rows = [{"a": other, "b": {other: [other]}} for other in HOSTILE]
    check(f"[a + {text!r}, a == {text!r}, b[{text!r}], b[a], {text!r} in b, f'{{a}}']", rows)
    value = translated("$p + ''", lambda _: constant(text))
    ((found,),) = fetch(formula.select({"v": value.json}, "given", DUCKDB), {"n": [0]})
    assert json.loads(found) == text


def typed_sql(text):
    a, b, c = map(formula.column, NAMES)
    given = {
        "a": Dynamic(whole=formula.op("whole", a), bits=64),
        "b": Dynamic(whole=formula.op("whole", b), bits=64),
        "c": Dynamic(string=c),
    }
    expression = read_expression(tokenize(Source(text)), Scope(NAMES))
    columns = outcome(expression, lambda read: constant(None) if read.key else given[read.name])
    return formula.select(columns, "given", DUCKDB)


def test_columns_of_one_kind_agree_with_python():
    random = Random(0)
    pools = {"a": [*SMALL, 2**63 - 1, -(2**63)], "b": SMALL, "c": STRINGS}
    columns = {name: random.choices(pool, k=60) for name, pool in pools.items()}
    rows = [dict(zip(NAMES, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for text in [*map(with_names, FORMS), *(random_expression(random, 2) for _ in range(60))]:
        assert list(differences(text, rows, fetch(typed_sql(text), columns))) == []


@pytest.mark.parametrize("text", ["a < b", "a + 1 == b", "c == 'Relu'", "c.startswith('x')"])
def test_columns_of_one_kind_need_no_json_or_floats(text):
    assert not any(word in typed_sql(text) for word in ("json", "regexp", "DOUBLE"))


def nested(form, levels):
    text = "a"
    for _ in range(levels):
        text = form.replace("@", text)
    return text


@pytest.mark.parametrize(
    "text",
    [
        nested("(@ + b)", 30),
        nested("(0 < @ < 2)", 30),
        nested("[@ for i in c]", 4),
        f"max({'a, b, ' * 40}0)",
        " or ".join(f"a == {n}" for n in range(200)),
    ],
    ids=["sums", "chains", "loops", "arguments", "choices"],
)
def test_large_expressions_run(text):
    check(text, [{"a": 1, "b": 2.5, "c": [1]}])
