"""Any text gives a `Pattern` or an `AQLError`."""

from hypothesis import given, settings
from hypothesis import strategies as st

from loom.aql import AQLError, parse
from tests.support.strategies import randoms

PIECES = ["a", "b", "0", "1.5", "=>", "={", "}>", '"s"', "True", *'{}()|;,:"\\ \n']
PIECES += ["=>+", "}>+", "@via", "@in", "$p", "!=", ">=", "_k", "-1", "1e999", *"[].#<@$+"]
VALID = [
    'a { A | B , k . "j" [ -1 ] : [ 1 , [ ] , None ] , @in >= 2 } => ( b { k != a . k } | 0 )',
    "a ={ @via : A | $p , w < 1.5 }>+ b ; # note \n a =>+ c ={ x , w : a . k [ 0 ] }> b",
]


def check(text):
    try:
        assert parse(text).text == text
    except AQLError as error:
        assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1


@settings(max_examples=10 * settings.default.max_examples)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gives_a_pattern_or_an_error_inside_the_text(text):
    check(text)


@settings(max_examples=10 * settings.default.max_examples)
@given(random=randoms)
def test_so_does_a_valid_pattern_with_a_few_slips(random):
    words = random.choice(VALID).split(" ")
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(words))
        words[at : at + random.randrange(2)] = random.sample(PIECES, random.randrange(2))
    check(random.choice(["", " "]).join(words))
