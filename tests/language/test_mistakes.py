"""Bad rule text gives an `AQLError` that points at the mistake, and never anything else."""

import re
from random import Random

import pytest

from loom.compile.resolve_term import resolve_term
from loom.errors import AQLError
from loom.language.selection import Selection
from loom.language.statements import read_statements
from loom.language.tokens import Source

# The caret is expected at the mark.
MISTAKES = {
    "rule r: Abs(val) -> §vol.": "'vol' is not bound; did you mean 'val'",
    "rule r: Abs(p) if §q.size -> p.": "'q' is not bound",
    "rule r: Abs(p) if 'é' <\n  'ü' + §q -> p.": "'q' is not bound",
    "rule r: Abs(p) if $k + §q -> p.": "'q' is not bound",
    "rule r: Abs(p) -> B(p) {k: 1 + §q.k}.": "'q' is not bound",
    "rule r: p {A} -> n {B, k: 1 + §q.k}.": "'q' is not bound",
    "rule r: Abs(p) if §lenn(p.shape) -> p.": "no function 'lenn'; did you mean 'len'",
    "rule r: Abs(p) if §__import__('os') -> p.": "no function '__import__'",
    "rule r: Abs(p) if §len(p, p) -> p.": "len cannot take 2",
    "rule r: Abs(p) if sorted(p.k, §key=1) -> p.": "no option 'key'",
    "rule r: Abs(p) if (§lambda: 1) -> p.": "cannot be used here",
    "rule r: Abs(p) if len(§{1, 1}) -> p.": "a set can only follow `in`",
    "rule r: Abs(p) if p.k is §2 -> p.": "`is` takes None",
    "rule r: Abs(p) if p.k + §* 2 -> p.": "no expression",
    "rule r: Abs(p) if §-> p.": "expected an expression",
    "rule r: Abs(p) if [fold(§i) for i in p.k] -> p.": "the whole list",
    "rule r: Abs(p) if §p.tensor -> p.": "registered function's argument",
    "rule r: Abs(p) -> p§": "full stop",
    "rule r: Abs(p) -> p\n§rule s: Neg(p) -> p.": "full stop",
    "commutative Add\n§rule s: Neg(p) -> p.": "full stop",
    "pattern f(p): Abs(p)\n§rule s: Neg(p) -> p.": "full stop",
    "rule r: Abs(p)§.": "'->'",
    "rule r: Abs(p) ->§.": "the right side",
    "rule r §Abs(p) -> p.": "a name and ':'",
    "§rules r: Abs(p) -> p.": "expected rule, then, pattern",
    "rule r: Abs§(p -> p.": "never closed",
    "rule r: Abs(p§] -> p.": "expected ')'",
    'rule r: Abs(p) if p.k == §"a -> p.': "no closing quote",
    "rule r: Abs(p §q) -> p.": "expected ','",
    "rule r: Abs(p)[§x] -> p.": "number of an output",
    "rule r: Abs(p) {k: §} -> p.": "expected",
    "rule r: Abs(p) {k: 1, §k: 2} -> p.": "already has another value",
    "rule r: Abs(p) -> B(p) {k: p.k + 1, §k: 2}.": "already has another value",
    "rule r: p {A} -> n {k: p.k + 1, §k: p.k + 2}.": "already has another value",
    "rule r: Abs(p {Relu, §MatMul}) -> p.": "write `Relu | MatMul`",
    "rule r: p => _ if §_1.k -> p.": "'_1' is not bound",
    "rule r: Cat(*ps, §...) -> Cat(*ps).": "no other",
    "rule r: Cat(*ps) -> Cat(§ps).": "write *ps",
    "rule r: Abs(p), Neg(p) -> §p.": "2 roots",
    "rule r: Abs(p) -> p §{k: 1}.": "only a new vertex",
    "rule r: Abs(p) -> §A | B(p).": "one type",
    "rule r: Abs(p) -> Neg(p) as §p.": "bound already",
    "pattern f(p): Abs(§f(p)).": "use themselves",
    "pattern f(p): §Abs(q).": "'p' is not in its term",
    "pattern f(p): Abs(p). rule r: §f(p, q) -> p.": "takes 1 plain operand",
    "use §other.": "in quotes",
}


def read(text):
    return read_statements(Source(text, "my.loom"), ["fold"])


@pytest.mark.parametrize(("marked", "reason"), MISTAKES.items())
def test_a_mistake_has_its_file_line_column_and_caret(marked, reason):
    marked = f"# A first line.\n{marked}"
    before = marked[: marked.index("§")].split("\n")
    line, column, text = len(before), len(before[-1]) + 1, marked.replace("§", "")
    with pytest.raises(AQLError, match=re.escape(reason)) as caught:
        read(text)
    heading, shown, caret = str(caught.value).split("\n")
    assert heading.endswith(f"(my.loom, line {line}, column {column})")
    assert (shown[2:], caret[2:]) == (text.split("\n")[line - 1], "^".rjust(column))


def doubling_patterns(count, body):
    steps = (f"pattern f{n + 1}(p): {body.replace('f', f'f{n}')}." for n in range(count))
    return " ".join(["pattern f0(p): p.", *steps])


def condition(text):
    return f"rule r: A(p) if {text} -> p."


TOO_LARGE = {
    "text": ("#" * (2**20 + 1), "1 MB"),
    "brackets": (f"rule r: {'A(' * 65}p{')' * 65} -> p.", "levels of nesting"),
    "operands": (f"rule r: A({'p, ' * 300}p) -> p.", "256 operands"),
    "roots": (f"rule r: {'p, ' * 5000}p -> p.", "256 roots"),
    "optional operands": (f"rule r: A({'p?, ' * 40}p) -> p.", "1,024 forms"),
    "patterns' terms": (doubling_patterns(15, "f(f(p))"), "10,000 terms"),
    "patterns' depth": (doubling_patterns(20, "f(p)"), "nest too deeply"),
    "patterns' brackets": (doubling_patterns(15, f"{'(' * 60}f(p){' as q)' * 60}"), "levels"),
    "suffixes": (f"rule r: {'(' * 60}A(p){(' as q' * 7 + ')') * 60} -> p.", "levels"),
    "levels": (condition("-" * 40 + "p"), "32 levels"),
    "levels for Python": (condition("-" * 50_000 + "p"), "expression"),
    "attributes": (condition("p" + ".k" * 50_000), "expression"),
    "parts": (condition(f"[{'p, ' * 1001}]"), "1,000 parts"),
    "loops": (condition(f"[1 {'for i in p ' * 9}]"), "8 loops"),
    "digits": (condition("9" * 50), "128 bits"),
    "digits for Python": (condition("9" * 5000), "expression"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_is_too_large_is_refused(name):
    text, reason = TOO_LARGE[name]
    with pytest.raises(AQLError, match=reason):
        read(text)


VALID = [
    "commutative Max, Min. rule a: Max(p, Min(p, q) {@uses: 1, k != 2 | 3} as m) -> p.",
    "pattern f(v): v. pattern f(v): Id(v, k?) if k is None. rule b: Exp(f(f(p)))[1] -> Log(p).",
    'rule c: Cat(p, *ps) if all(i.k[0] < $n for i in ps) -> "a.b"(*ps) {k: f"{p.k}_{1:02d}"}.',
    "rule d: _(p, ...) as s, A | B(p {C, k.j: s.k}) unless D(p) -> (N() {v: fold(p)} as n), n[1].",
    "rule e: p {A} => q {B} if p.k[1:] in ([1], 'x') -> n {C, k: -p.k ** 2, rewire_in: p | q}.",
    "test t: Neg(Neg(p)) -> p. # Done.\nrule g: p {A} -> 0.",
]
_PIECE = re.compile(r"\w+|->|=>|\.\.\.|.", re.DOTALL)
_ODD = [
    "\0",
    "\ud800",
    "\r",
    "\n",
    "\f",
    "é",
    "²",
    "\\",
    "1e999",
    "use",
    "''",
    ";",
    "()",
    "{}",
    "[]",
]


def mutated(random):
    pieces, spare = _PIECE.findall(random.choice(VALID)), _PIECE.findall(" ".join(VALID)) + _ODD * 3
    for _ in range(random.choice([1, 1, 2, 3])):
        at = random.randrange(len(pieces))
        pieces[at : at + random.choice([0, 1, 1, 3])] = random.choices(spare, k=random.randrange(3))
    return "".join(pieces)


def is_accepted(text):
    try:
        rules = read(text).rules
    except AQLError as error:
        lines = text.split("\n")
        assert error.file == "my.loom"
        assert 1 <= error.column <= len(lines[error.line - 1]) + 1
        return False
    for select in (part for rule in rules for part in (rule.sides.select, *rule.sides.unless)):
        if isinstance(select, Selection):
            resolve_term(select)
    return True


def test_mutated_text_is_read_or_refused():
    assert all(map(is_accepted, VALID))
    random = Random(0)
    assert {is_accepted(mutated(random)) for _ in range(4000)} == {True, False}
