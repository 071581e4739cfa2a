"""What a rule file's statements are read as."""

import pytest

from loom.aql import Pattern
from loom.errors import AQLError, FileError
from loom.language.expression import FunctionCall, Parameter, Read
from loom.language.replacement import Origin
from loom.language.selection import Absent, Applied, Output, Selection, Typed
from loom.language.statements import read_source, read_statements
from loom.language.tokens import Source


def sides(text, functions=()):
    (rule,) = read_statements(Source(text), functions).rules
    return rule.sides


def facts(form, kind):
    return [fact for fact in form if isinstance(fact, kind)]


def rule_names(path):
    return [rule.name for rule in read_statements(read_source(path), ()).rules]


def test_a_full_stop_ends_a_statement_only_before_white_space():
    text = """# Not this comment.

    # Halves. Always
    # safe.
    rule half-of: Div(p, k) if k.value == 2.0 and p.name != "a. #b" -> Half(p).# Nor this.
    rule "second one": Abs(p) if p.low >= 0 -> p."""
    first, second = read_statements(Source(text), ()).rules
    assert (first.name, first.description) == ("half-of", "Halves. Always safe.")
    assert [part.text for part in first.sides.where] == ["k.value == 2.0", 'p.name != "a. #b"']
    assert (second.name, second.description) == ("second one", "")


def test_a_term_names_its_values_and_types():
    select = sides('rule r: Sub | "aten.sub"(Exp(p) {@uses: 1} as e, q {Leaf}) -> q.').select
    assert select.names == ("p", "e", "q")
    assert set(select.types) == {"Sub", "aten.sub", "Exp", "Leaf"}


def test_a_rule_without_terms_is_aql_whose_values_may_be_computed():
    found = sides("rule r: p {a} => q {b} -> n {c, size: p.size * $k, rewire_in: p | q}.")
    pattern, computed = found.rewrite
    assert isinstance(found.select, Pattern)
    assert pattern.names == ("n",)
    assert [value.inputs for value in computed.values()] == [(Read("p", ("size",)), Parameter("k"))]


def test_each_choice_of_patterns_is_a_form():
    text = """rule r: Log(inverse(bare(p))) -> p.
    pattern inverse(v): Reciprocal(v).
    pattern inverse(v): Div(one, v) if one.value == 1.
    pattern bare(v): v.
    pattern bare(v): Identity(v)."""
    forms = sides(text).select.forms
    assert [[fact.types[0] for fact in facts(form, Typed)] for form in forms] == [
        ["Log", "Reciprocal"],
        ["Log", "Reciprocal", "Identity"],
        ["Log", "Div"],
        ["Log", "Div", "Identity"],
    ]


def test_only_a_commutative_type_swaps():
    forms = sides("commutative Max. rule r: Max | Sub(p, q) -> p.").select.forms
    swaps = {facts(form, Typed)[0].types: facts(form, Applied)[0].commutes for form in forms}
    assert swaps == {("Sub",): False, ("Max",): True}


def test_an_optional_operand_is_present_first_and_then_absent():
    forms = sides("rule r: Conv(p, bias?) -> Dense(p, bias).").select.forms
    assert [facts(form, Absent) for form in forms] == [[], [Absent("bias")]]


def test_starred_names_take_the_other_operands():
    found = sides("rule r: Cat(p, *rest, q) if len(rest) > 1 -> Cat(*rest).")
    (applied,) = facts(found.select.forms[0], Applied)
    assert (len(applied.leading), applied.rest, len(applied.trailing)) == (1, "rest", 1)
    assert found.where[0].inputs == (Read("rest", kind="count"),)
    assert found.rewrite.vertices[0].operands == (Origin("rest", is_starred=True),)


def test_several_roots_may_share_a_new_vertex():
    found = sides(
        "rule r: Sin(p), Top(p)[2] -> (Both(p) {table: tab(p.tensor)} as b)[0], b[1].", ["tab"]
    )
    assert [fact.number for fact in facts(found.select.forms[0], Output)] == [2]
    assert found.rewrite.results == [Origin(0, 0), Origin(0, 1)]
    (value,) = found.rewrite.expressions
    assert isinstance(value.whole_input, FunctionCall)
    assert value.reads == (Read("p", ("tensor",)),)


def test_unless_takes_terms_and_aql():
    unless = sides("rule r: Abs(p) unless Neg(p) unless p => o {Output} -> p.").unless
    assert list(map(type, unless)) == [Selection, Pattern]


def test_use_reads_each_file_once_even_in_a_cycle(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.loom").write_text('use "sub/b.loom". use "sub/b.loom". rule a: A(p) -> p.')
    (tmp_path / "sub/b.loom").write_text('use "../a.loom". rule b: B(p) -> p. test t: B(p) -> p.')
    assert rule_names(tmp_path / "a.loom") == ["b", "a"]
    assert read_statements(read_source(tmp_path / "a.loom"), ()).examples == []


def test_a_long_chain_of_files_is_refused(tmp_path):
    for number in range(1100):
        (tmp_path / f"{number}.loom").write_text(f'use "{number + 1}.loom".')
    with pytest.raises(AQLError, match="too deeply"):
        rule_names(tmp_path / "0.loom")


def test_a_mistake_in_a_used_file_names_that_file(tmp_path):
    (tmp_path / "a.loom").write_text('use "b.loom".')
    (tmp_path / "b.loom").write_text("\nrule b: B(p) -> q.")
    with pytest.raises(AQLError) as caught:
        rule_names(tmp_path / "a.loom")
    assert (caught.value.file, caught.value.line) == (str(tmp_path / "b.loom"), 2)


def test_a_missing_file_is_reported_at_its_use(tmp_path):
    (tmp_path / "a.loom").write_text('\nuse "gone.loom".')
    with pytest.raises(AQLError, match=r"cannot use .*gone\.loom") as caught:
        rule_names(tmp_path / "a.loom")
    assert (caught.value.line, caught.value.column) == (2, 5)


def test_a_byte_order_mark_and_windows_line_ends_are_read(tmp_path):
    text = "\ufeff# Why.\r\nrule a: A(p)\r\n  if p.k > 1 # note\r\n  and p.j -> p.\r\n"
    (tmp_path / "a.loom").write_bytes(text.encode())
    (rule,) = read_statements(read_source(tmp_path / "a.loom"), ()).rules
    assert rule.description == "Why."
    assert [part.text for part in rule.sides.where] == ["p.k > 1", "p.j"]


def test_a_file_that_is_not_utf8_says_so(tmp_path):
    (tmp_path / "a.loom").write_text("rule a: A(p) -> p.", "utf-16")
    with pytest.raises(FileError, match="UTF-8"):
        read_source(tmp_path / "a.loom")
