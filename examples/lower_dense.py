"""Lower a layer-level IR to MatMul, BiasAdd and Activation, between two schema checks."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from loom import IRSchema
from loom.engine import Processor, Rule, RulePhase, Runner
from loom.ir import CheckSchemaRule, require_acyclic, require_arity


class Typed(BaseModel):
    kind: str = Field(alias="_type")


class Named(Typed):
    name: str


class Dense(Named):
    units: PositiveInt
    activation: Literal["relu", "softmax"]


class MatMul(Named):
    units: PositiveInt


class Activation(Named):
    function: Literal["relu", "softmax"]


NN_IR = IRSchema(
    name="nn",
    vertex={"Input": Named, "Dense": Dense, "Output": Named},
    edge={"data": Typed},
    rules=[require_acyclic, require_arity("Dense", inputs=1)],
)
OP_IR = IRSchema(
    name="op",
    vertex={
        "Input": Named,
        "MatMul": MatMul,
        "BiasAdd": Named,
        "Activation": Activation,
        "Output": Named,
    },
    edge={"data": Typed},
    rules=[require_acyclic, require_arity("BiasAdd", inputs=1, outputs=1)],
)


def describe_operations(graph, d, m, b, a):
    layer = graph.pmap[d]
    OP_IR.update_vertex(graph, m, name=f"{layer['name']}.matmul", units=layer["units"])
    OP_IR.update_vertex(graph, b, name=f"{layer['name']}.bias")
    OP_IR.update_vertex(graph, a, name=f"{layer['name']}.act", function=layer["activation"])
    return True


class LowerDenseRule(Rule):
    def __init__(self):
        super().__init__(name="lower-dense", description="Split each Dense into three operations")

    def apply(self, graph):
        result = Processor(snapshot=False).run(
            graph,
            select="d {Dense}",
            rewrite="""m {MatMul, rewire_in: d}
                       ={data}> b {BiasAdd}
                       ={data}> a {Activation, rewire_out: d}""",
            finalize=describe_operations,
        )
        retyped = graph.pmap["_type"] != OP_IR.name
        graph.pmap["_type"] = OP_IR.name
        return result["modified"] or retyped


def build_network():
    graph = NN_IR.new_graph()
    image = NN_IR.new_vertex(graph, "Input", name="image")
    hidden = NN_IR.new_vertex(graph, "Dense", name="hidden", units=128, activation="relu")
    scores = NN_IR.new_vertex(graph, "Dense", name="scores", units=10, activation="softmax")
    digit = NN_IR.new_vertex(graph, "Output", name="digit")
    for source, target in [(image, hidden), (hidden, scores), (scores, digit)]:
        NN_IR.new_edge(graph, source, target, "data")
    return graph


def show(graph):
    path = [graph.source[0]]
    while targets := graph.out_vx(path[-1]):
        path.append(targets[0])
    print(f"{graph.pmap['_type']}:", " => ".join(graph.pmap[vertex]["_type"] for vertex in path))


def main():
    graph = build_network()
    show(graph)
    runner = Runner()
    runner.add_rule(CheckSchemaRule(NN_IR), phase=RulePhase.PRE)
    runner.add_rule(LowerDenseRule())
    runner.add_rule(CheckSchemaRule(OP_IR), phase=RulePhase.POST)
    result = runner.execute(graph)
    show(graph)
    print(result)


if __name__ == "__main__":
    main()
