"""Seeded expressions and values, and the check of SQL's results against Python's."""

import json
import math
import re

from loom.compile.expressions import formula
from loom.compile.expressions.dynamic import from_json
from loom.compile.expressions.translate import translate, translate_test
from loom.language.read_expression import Scope, read_expression
from loom.language.tokens import Source, tokenize
from loom.values import expression_text, lookup
from tests.support.python_meaning import NotComputable, PastLimit, evaluate

NAMES = ("a", "b", "c")
SMALL = [0, 1, -1, 2, -2, 3, 5, -7, 8, 25, -150]
LARGE = [
    2**31,
    2**31 - 1,
    2**53 + 1,
    -(2**53) - 2,
    10**16,
    10**22,
    2**63 - 1,
    -(2**63),
    2**64 + 2049,
]
LARGE += [12345678901234567000, 2**127 - 1, -(2**127), 2**127, 2**130, 10**400]
FLOATS = [0.0, -0.0, 1.0, 2.0, -1.0, 0.5, 2.5, -3.5, 0.1, 2.675, 1e-7, 5e-324, 2.0**53, 1e16, 1e22]
FLOATS += [1.2345678901234567e19, -(2.0**63), 2.0**127, 2.0**130, 1e308, math.inf, -math.inf]
STRINGS = [
    "",
    "a",
    "ab",
    "b",
    "B",
    "é",
    "e\u0301",
    "🙂",
    "\uffff",
    "a\0b",
    "1",
    " -1_0 ",
    "1.0",
    "null",
]
STRINGS += ["true", "-.5e1", "inf", "nan", "[1]", "it's", '"', "\\", "a,b\n", "{0}", "%s", "٣", "k"]
SCALARS = [*SMALL, *LARGE, *FLOATS, *STRINGS, None, True, False, math.nan]

FORMS = [
    *(f"(@ {sign} @)" for sign in ("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^")),
    *(f"(@ {sign} @)" for sign in ("==", "!=", "<", "<=", ">", ">=", "in", "not in", "and", "or")),
    *("(-@)", "(+@)", "(~@)", "(not @)", "(@ is None)", "(@ is not True)", "(@ < @ <= @)"),
    *("(@ if @ else @)", "[@]", "[@, @]", "(@ in (1, 'a', None, 2.5))", "(@ == [1, 2])"),
    *("(@)[@]", "(@)[0]", "(@)[-1]", "(@)[@:]", "(@)[:@]", "(@)[::@]", "(@)[@:@:@]", "(@).k"),
    *(f"{name}(@)" for name in ("len", "abs", "min", "max", "sum", "prod", "all", "any", "sorted")),
    *(f"{name}(@)" for name in ("reversed", "list", "round", "int", "float", "str", "bool")),
    *("min(@, @)", "max(@, @, @)", "max(@, 1, @, 2.0, True)", "sum(@, @)", "sorted(@, reverse=@)"),
    *("range(@)", "range(@, @, @)", "round(@, @)", "round(@, 2)", "(@ % 8)", "(@ // 2)"),
    *("isclose(@, @)", "isclose(@, @, rel_tol=@)", "isclose(@, 1, abs_tol=@)"),
    *("(@).startswith(@)", "endswith(@, @)", "(@ == 2)", "(@ == 'a')", "(@ > 0.5)"),
    *("[# for i in @]", "[i for i in @ if #]", "[[i, j] for i in @ for j in #]"),
    *("all(# for i in @)", "any(# for i in @ if #)", "sum(# for i in @)"),
    *('f"{a}_{b}"', 'f"{a:03d}"', 'f"{b:.2f}"', 'f"{c:.3e}"'),
]
"""`@` stands for an expression, and `#` for one that may use the comprehension's name."""


def random_value(random, depth=2):
    if depth == 0 or random.random() < 0.6:
        return random.choice(random.choice([SMALL, SMALL, FLOATS, STRINGS, SCALARS]))
    size = random.randrange(4)
    if random.random() < 0.5:
        return random.choices(random.choice([SMALL, SMALL + FLOATS + LARGE, STRINGS]), k=size)
    items = [random_value(random, depth - 1) for _ in range(size)]
    if random.random() < 0.6:
        return items
    return dict(zip(random.sample(["k", "a", "é", "", '"', "1"], size), items, strict=True))


def random_rows(random, count):
    """Independent values would seldom be of one kind or equal, so some rows are made to be."""
    rows = []
    for _ in range(count):
        values = [random_value(random) for _ in NAMES]
        if (chance := random.random()) < 0.3:
            pool = random.choice([SMALL, SMALL + LARGE, SMALL + LARGE + FLOATS, FLOATS, STRINGS])
            values = random.choices(pool, k=len(NAMES))
        elif chance < 0.45:
            values[1] = _respelt(values[0])
        elif chance < 0.6:
            values[1:] = random.choices([*SMALL[:6], None], k=2)
        rows.append(dict(zip(NAMES, values, strict=True)))
    return rows


def _respelt(value):
    if isinstance(value, list):
        return list(map(_respelt, value))
    if isinstance(value, dict):
        return {key: _respelt(value[key]) for key in reversed(value)}
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return float(value) if isinstance(value, int) and abs(value) < 1e300 else value


def with_names(form):
    """The form on plain names."""
    for name in NAMES * 2:
        form = form.replace("@", name, 1)
    return form.replace("#", "(i + c)")


def random_expression(random, depth, names=NAMES):
    if depth == 0 or random.random() < 0.15:
        if random.random() < 0.7:
            return random.choice(names)
        constant = random.choice([*SMALL, *FLOATS[:14], *STRINGS, *LARGE[:10], None, True, []])
        return f"({constant!r})"
    scopes = {"@": names, "#": (*names, "i", "i", "i")}
    return "".join(
        random_expression(random, random.randrange(depth), scopes[mark]) if mark in scopes else mark
        for mark in random.choice(FORMS)
    )


def compiled(text, rows, spellings):
    """The SQL over a table `given`, and that table's columns."""
    expression = read_expression(tokenize(Source(text)), Scope(list(rows[0])))
    names = {read: f"c{number}" for number, read in enumerate(expression.inputs)}
    columns = {
        name: [expression_text(lookup(row[read.name], read.key)) for row in rows]
        for read, name in names.items()
    }

    def given(read):
        return from_json(formula.column(names[read]))

    results = {"n": formula.column("n"), **outcome(expression, given)}
    return formula.select(results, "given", spellings), {"n": list(range(len(rows))), **columns}


def outcome(expression, given):
    value, test = translate(expression, given), translate_test(expression, given)
    return {"value": value.json, "truth": test.truth, "failure": test.failure}


def differences(text, rows, results):
    """The rows whose JSON, truth and failure from SQL are not what Python gives."""
    for row, (value, truth, failure) in zip(rows, results, strict=True):
        # Comparing text tells 1 from 1.0 and True, and 0.0 from -0.0.
        found = None if value is None else json.dumps(json.loads(value)), truth
        try:
            expected = _outcome(text, row, limits=True)
            # An error is right where Python raises too, though only a huge value should give one.
            if failure and expected == (None, None) and _may_be_refused(text, row):
                continue
        except PastLimit:
            if failure and truth is None:
                continue
            try:
                expected = _outcome(text, row, limits=False)
            except PastLimit:
                expected = "a failure"
        if failure or found != expected:
            yield f"{text} with {row}: SQL gives {found} {failure}, Python {expected}"


def _may_be_refused(text, row):
    has_huge_value = re.search(r"\d{39}|e\+3\d", str(row))
    return has_huge_value or re.search(r"sum|prod|sorted|min|max|%|<|>|for|round", text)


def _outcome(text, row, *, limits):
    try:
        value = evaluate(text, row, limits=limits)
    except PastLimit:
        raise
    except NotComputable:
        return None, None
    return json.dumps(json.loads(expression_text(value))), bool(value)
