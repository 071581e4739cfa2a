"""Making, changing and validating typed graphs."""

import copy
import sys
from types import SimpleNamespace
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from loom import Graph, IRSchema, Issue, LoomError, Severity, ValidationReport
from loom.engine import RulePhase, Runner
from loom.graph.host import host_of
from loom.ir import CheckSchemaRule


class Typed(BaseModel):
    kind: str = Field(alias="_type")


class Layout(BaseModel):
    order: Literal["row", "column"] = "row"


class Tensor(Typed):
    model_config = ConfigDict(populate_by_name=True, str_max_length=8)
    shape: list[int]
    layout: Layout = Layout()
    element: str = Field("f32", alias="dtype")


class Span(Typed):
    size: int = 0

    @model_validator(mode="before")
    @classmethod
    def from_shape(cls, data):
        if isinstance(data.get("shape"), list):
            data["size"] = len(data.pop("shape"))
        return data


class Custom(Typed):
    def __init__(self, **data):
        super().__init__(**data)


class Data(Typed):
    index: int


class Top(BaseModel):
    kind: Literal["ir"] = Field(alias="_type")
    name: str = "example"


MODELS = {"tensor": Tensor, "span": Span, "custom": Custom, "op": Typed}
SCHEMA = IRSchema("ir", Top, MODELS, {"data": Data})


@pytest.fixture
def graph(host):
    graph = SCHEMA.new_graph(host=host)
    SCHEMA.new_vertex(graph, "tensor", shape=("1", 16))
    SCHEMA.new_edge(graph, 0, SCHEMA.new_vertex(graph, "op"), "data", index=0)
    return graph


def state(graph):
    host = host_of(graph)
    props = {element: dict(host.props(element)) for element in [*graph.vertices, *graph.edges]}
    return copy.deepcopy((host.next_id, dict(graph.pmap), props))


def test_properties_are_stored_converted_with_defaults_and_by_alias(graph):
    expected = {"_type": "tensor", "shape": [1, 16], "layout": {"order": "row"}, "dtype": "f32"}
    assert graph.pmap[0] == expected
    assert dict(graph.pmap) == {"_type": "ir", "name": "example"}
    assert str(SCHEMA.validate(graph)) == "no issues"


def test_a_self_loop_needs_a_graph_with_loops(graph):
    with pytest.raises(LoomError, match=r"\(1, 1\) would be a self-loop"):
        SCHEMA.new_edge(graph, 1, 1, "data", index=0)
    looped = SCHEMA.new_graph(host=lambda: Graph(loops=True))
    vertex = SCHEMA.new_vertex(looped, "op")
    assert SCHEMA.new_edge(looped, vertex, vertex, "data", index="0") == (vertex, vertex)
    assert looped.pmap[vertex, vertex] == {"_type": "data", "index": 0}
    assert SCHEMA.validate(looped).ok


def test_an_update_reaches_a_kept_dict_and_works_through_a_wrapper(graph):
    kept, wrapper = graph.pmap[0], SimpleNamespace(__loom_graph__=lambda: graph)
    SCHEMA.update_vertex(wrapper, 0, element="i8")
    SCHEMA.update_edge(wrapper, (0, 1), index=1)
    assert (kept["dtype"], graph.pmap[0, 1]["index"]) == ("i8", 1)
    assert SCHEMA.validate(wrapper).ok


@pytest.mark.parametrize(
    ("method", "arguments", "props", "error"),
    [
        ("new_vertex", ["tensor"], {}, ValidationError),
        ("new_vertex", ["op"], {"graph": 1}, ValidationError),
        ("new_vertex", ["custom"], {"extra": 1}, ValidationError),
        ("new_vertex", ["span"], {"extra": 1}, ValidationError),
        ("new_vertex", ["op"], {"_type": "span"}, ValueError),
        ("new_vertex", ["unknown"], {}, KeyError),
        ("new_edge", [1, 0, "data"], {"index": "x"}, ValidationError),
        ("new_edge", [1, 0, "unknown"], {}, KeyError),
        ("new_edge", [0, 0, "data"], {"index": 0}, LoomError),
        ("new_edge", [0, 1, "data"], {"index": 1}, LoomError),
        ("new_edge", [0, 9, "data"], {"index": 1}, LoomError),
        ("update_vertex", [0], {"dtype": "i8", "layout": {"typo": 1}}, ValidationError),
        ("update_vertex", [9], {}, LoomError),
        ("update_vertex", ["0"], {}, TypeError),
        ("update_edge", [(1, 0)], {"index": 1}, LoomError),
        ("update_edge", [(0, 1)], {"_also": [{"_type": "data"}]}, ValidationError),
    ],
)
def test_a_failed_change_changes_nothing(graph, method, arguments, props, error):
    before = state(graph)
    with pytest.raises(error):
        getattr(SCHEMA, method)(graph, *arguments, **props)
    assert state(graph) == before


@pytest.mark.parametrize("host", ["Graph", "HGraph"], indirect=True)
def test_a_failing_vinit_leaves_no_vertex(host):
    graph = host(vinit=lambda graph, vertex: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        SCHEMA.new_vertex(graph, "op")
    assert graph.vertices == []


def test_a_model_without_type_is_refused():
    with pytest.raises(ValueError, match=r"Layout.*'x'.*_type"):
        IRSchema("ir", vertex={"x": Layout})


def test_the_users_models_still_ignore_extras(graph):
    assert SCHEMA.validate(graph).ok
    assert Typed.model_validate({"_type": "op", "extra": 1}).kind == "op"


def test_without_heterograph_a_new_graph_is_looms_own(monkeypatch):
    monkeypatch.setitem(sys.modules, "heterograph", None)
    assert type(SCHEMA.new_graph()) is Graph


def test_the_default_style_shows_the_type_as_plain_text(graph):
    graph.pmap[1]["_type"] = "a|<b>"
    assert graph.style["rankdir"] == "LR"
    assert graph.vstyle["label"](graph, 1) == r"a\|\<b\>"


def test_every_fault_is_located_and_engine_keys_are_none(graph):
    graph.pmap.update({"_type": "other", "_parallel": True, "_source_keys": []})
    graph.pmap[0]["shape"].append("x")
    graph.pmap[0, 1]["_also"] = [{"_type": "data", "index": 1}, {"_type": "data"}]
    graph.add_vx(3000)
    errors = SCHEMA.validate(graph).errors
    vertices = [f"vertex {vertex}" for vertex in [0, *range(2, 3002)]]
    assert [issue.location for issue in errors] == ["graph", *vertices, "edge (0, 1)"]
    assert errors[-1].message == "_also[1]: index: Field required"


PROPS = st.fixed_dictionaries(
    {"_type": st.sampled_from([*MODELS, "tensor", "unknown", None, ["op"]])},
    optional={
        "shape": st.sampled_from([[1], ["2"], ["x"], None]),
        "layout": st.sampled_from([{}, {"order": "x"}, {"typo": 1}]),
        "dtype": st.sampled_from(["i8", "much too long", 1]),
    },
)


@given(st.lists(PROPS, min_size=10, max_size=30))
def test_bulk_validation_agrees_with_creation_and_writes_nothing(host, vertices):
    graph, refused = SCHEMA.new_graph(host=host), set()
    for props in vertices:
        vertex = graph.add_vx()
        graph.pmap[vertex] = copy.deepcopy(props)
        try:
            SCHEMA.new_vertex(Graph(), props["_type"], **props)
        except (ValidationError, KeyError):
            refused.add(f"vertex {vertex}")
    before = state(graph)
    assert {issue.location for issue in SCHEMA.validate(graph).errors} == refused
    assert state(graph) == before


def test_a_schema_without_types_refuses_every_element(graph):
    assert len(IRSchema("ir").validate(graph).errors) == 3


def test_warnings_leave_a_graph_valid(graph):
    warning = Issue(Severity.WARNING, "vertex 1", "unused")
    report = IRSchema("ir", Top, MODELS, {"data": Data}, [lambda _: [warning]]).validate(graph)
    assert (report.ok, report.errors, report.warnings) == (True, [], [warning])


def test_a_rule_that_returns_no_issues_is_named(graph):
    def forgetful(graph):
        pass

    with pytest.raises(TypeError, match="forgetful"):
        IRSchema("ir", rules=[forgetful]).validate(graph)


def test_a_million_issues_print_briefly_with_errors_first():
    issues = [Issue(Severity.WARNING, "graph", "x" * 9999)] * 999_999
    text = str(ValidationReport([*issues, Issue(Severity.ERROR, "vertex 3", "bad")]))
    assert text.startswith("1 error, 999,999 warnings\n  error: vertex 3: bad")
    assert len(text) < 4000


def test_a_schema_check_stops_a_run_only_on_errors(graph):
    runner = Runner(snapshot=False)
    runner.add_rule(CheckSchemaRule(SCHEMA), phase=RulePhase.PRE)
    assert runner.execute(graph)["modified"] is False
    graph.add_vx()
    with pytest.raises(RuntimeError, match="vertex 2") as caught:
        runner.execute(graph)
    assert len(caught.value.report.errors) == 1
