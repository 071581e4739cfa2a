"""Scoped names, and extension attributes in any schema."""

import pytest
from pydantic import BaseModel, Field, RootModel, ValidationError

from loom import IRSchema
from loom.ir import ExtensionRegistry, ScopedName
from tests.support.graphs import state

COST = ScopedName("example.org", "cost")


class Node(BaseModel):
    kind: str = Field(alias="_type")
    size: int = 0


class Cost(BaseModel):
    flops: int
    unit: str = "op"


@pytest.fixture
def schema():
    extensions = {COST: Cost, "example.org/tags": RootModel[list[str]]}
    return IRSchema("nodes", vertex={"node": Node}, extensions=extensions)


def test_a_scoped_name_prints_and_parses():
    name = ScopedName("my-team.example.org", "shard-of")
    assert str(name) == "my-team.example.org/shard-of"
    assert {ScopedName.parse(str(name)), ScopedName.parse(name)} == {name}


@pytest.mark.parametrize(
    "text", ["", "cost", "/a", "a/", "a/b/c", "a b/c", "a/b\n", "a..b/c", 'a/"', "é/a", 3, None]
)
def test_a_malformed_scoped_name_is_a_value_error(text):
    with pytest.raises(ValueError, match="scoped name"):
        ScopedName.parse(text)


@pytest.mark.parametrize("parts", [("a/b", "c"), ("a", ""), ("a", 1)])
def test_the_parts_of_a_scoped_name_are_checked(parts):
    with pytest.raises(ValueError):
        ScopedName(*parts)


def test_known_values_are_stored_as_data_and_unknown_ones_as_they_are(schema, host):
    graph, unknown = schema.new_graph(host), {"any": [1, None]}
    vertex = schema.new_vertex(graph, "node", ext={COST: Cost(flops=3), "other.net/x": unknown})
    unknown["any"].append(2)
    schema.set_extension(graph, vertex, "example.org/tags", ("a", "b"))
    schema.update_vertex(graph, vertex, size=2)
    assert graph.pmap[vertex]["ext"] == {
        "example.org/cost": {"flops": 3, "unit": "op"},
        "other.net/x": {"any": [1, None]},
        "example.org/tags": ["a", "b"],
    }
    assert schema.extension(graph, vertex, COST) == Cost(flops=3)
    assert schema.extension(graph, vertex, "example.org/tags") == ["a", "b"]
    assert schema.extension(graph, vertex, "other.net/x") == {"any": [1, None]}
    assert schema.extension(graph, vertex, "other.net/absent") is None
    assert schema.validate(graph).ok


@pytest.mark.parametrize(
    "value", [{"flops": "{many}"}, {"flops": 1, "more": 2}, Cost.model_construct(flops="x"), None]
)
def test_an_invalid_value_names_the_vertex_and_the_extension(schema, host, value):
    graph = schema.new_graph(host)
    vertex = schema.new_vertex(graph, "node", ext={COST: {"flops": 1}})
    before = state(graph)
    with pytest.raises(ValidationError, match=r"vertex 0\next\.`example.org/cost`"):
        schema.set_extension(graph, vertex, COST, value)
    with pytest.raises(ValidationError, match=r"vertex 0\next\.`example.org/cost`"):
        schema.update_vertex(graph, vertex, size=5, ext={COST: value})
    with pytest.raises(ValidationError, match=r"new vertex of type 'node'\n.*example.org/cost"):
        schema.new_vertex(graph, "node", ext={COST: value})
    assert state(graph) == before


def test_validation_reports_what_was_written_past_the_schema(schema):
    graph = schema.new_graph()
    for ext in [{str(COST): {}}, {"cost": 1}, [], {COST: {"flops": 1}}, {"a/b": 1}]:
        graph.pmap[graph.add_vx()] = {"_type": "node", "ext": ext}
    graph.pmap[4]["size"] = "large"
    found = [(i.location, i.message.split(":")[0]) for i in schema.validate(graph).errors]
    assert found == [
        ("vertex 0", "ext.example.org/cost.flops"),
        ("vertex 1", "ext.cost"),
        ("vertex 2", "ext"),
        ("vertex 3", "ext.example.org/cost"),
        ("vertex 4", "size"),
    ]


def test_a_later_registration_applies_to_values_that_exist(schema):
    graph = schema.new_graph()
    schema.new_vertex(graph, "node", ext={"other.net/cost": "high"})
    assert schema.validate(graph).ok
    schema.extensions.register("other.net/cost", Cost)
    assert not schema.validate(graph).ok


def test_a_name_keeps_its_first_model():
    registry = ExtensionRegistry({COST: Cost})
    registry.register(str(COST), Cost)
    with pytest.raises(ValueError, match="has the model Cost already"):
        registry.register(COST, Node)
    with pytest.raises(TypeError, match="needs a Pydantic model"):
        registry.register("a/b", int)
    assert dict(registry) == {COST: Cost}


def test_a_schema_without_extensions_has_no_ext():
    schema = IRSchema("nodes", vertex={"node": Node})
    graph = schema.new_graph()
    with pytest.raises(ValidationError, match="Extra inputs"):
        schema.new_vertex(graph, "node", ext={})
    with pytest.raises(ValueError, match="without extensions"):
        schema.set_extension(graph, schema.new_vertex(graph, "node"), COST, 1)


def test_a_model_with_its_own_ext_field_is_refused():
    class File(Node):
        ext: str

    with pytest.raises(ValueError, match="has a field ext"):
        IRSchema("files", vertex={"file": File}, extensions={})
