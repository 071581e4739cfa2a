"""Shard load, linear, relu, save into four placed pipelines, and compare. Needs no extras."""

import sys

import numpy as np

from loom.dialects.tensor import (
    DEVICE,
    POLYSIG,
    OrderExternals,
    PolySig,
    RemoveDead,
    Shard,
    SimplifySlices,
    TensorProgram,
)
from loom.engine import Processor, RulePhase, Runner

BATCH, FEATURES, UNITS = 10, 6, 3
FILE = "example.org/file"
SHAPES = {"x": [BATCH, FEATURES], "w": [FEATURES, UNITS], "c": [UNITS]}

# Small whole numbers, so that sums are exact in any order.
random = np.random.default_rng(0)
FILES = {name: random.integers(-9, 10, shape).astype("float32") for name, shape in SHAPES.items()}


def build():
    program = TensorProgram()

    def block(name, text, inputs):
        polysig = PolySig.parse(text, inputs=inputs, results=["y"])
        return program.new_signature(name, ext={POLYSIG: polysig})

    load = program.new_signature("example.org/load", is_external=True)
    save = program.new_signature("example.org/save", is_external=True)
    linear = block("example.org/linear", "batch in, in out, out -> batch out", ["x", "w", "c"])
    relu = block("example.org/relu", "batch out -> batch out", ["x"])

    loaded = {name: program.new_tensor(shape, "float32") for name, shape in SHAPES.items()}
    for name, tensor in loaded.items():
        program.new_operation(load, results={"y": tensor}, ext={FILE: name})
    hidden, result = (program.new_tensor([BATCH, UNITS], "float32") for _ in range(2))
    program.new_operation(linear, loaded, {"y": hidden})
    program.new_operation(relu, {"x": hidden}, {"y": result})
    program.new_operation(save, {"x": result}, ext={FILE: "result"})
    return program


def run(program):
    """The external calls in order, with the values that were saved."""
    calls = []

    def load(operation):
        calls.append(("load", operation.ext[FILE]))
        return FILES[operation.ext[FILE]]

    kernels = {
        "example.org/load": load,
        "example.org/save": lambda op, x: calls.append(("save", op.ext[FILE], x[0].tolist())),
        "example.org/linear": lambda _, x, w, c: x[0] @ w[0] + c[0],
        "example.org/relu": lambda _, x: np.maximum(x[0], 0),
    }
    program.evaluate({}, kernels)
    return calls


original = build()
program = original.copy()

runner = Runner()
runner.add_rule(OrderExternals(), RulePhase.PRE)
runner.add_rule(Shard("batch", 4))
runner.add_rule(SimplifySlices())
runner.add_rule(RemoveDead())
runner.execute(program)

# A pipeline is a slice, a linear and a relu, whose inner tensors nothing else reads.
pipelines = Processor().run(
    program,
    select="""
        cut {operation} => rows {@out: 1} => linear => hidden {@out: 1} => relu;
        linear => l {signature, name: "example.org/linear"};
        relu => r {signature, name: "example.org/relu"}
    """,
)["matches"]
for number, pipeline in enumerate(pipelines):
    for stage in ("cut", "linear", "relu"):
        program.set_extension(pipeline[stage], DEVICE, f"gpu{number}")

for step in program.schedule():
    print(f"{step.time:2}  {step.device or 'host':5} {step.operation.name}")

rows = [program.graph.pmap[pipeline["rows"]]["shape"][0] for pipeline in pipelines]
if rows != [3, 3, 2, 2]:
    sys.exit(f"expected independent pipelines of 3, 3, 2 and 2 rows, not {rows}")
if run(program) != run(original):
    sys.exit("the values or the order of external calls differ from the original's")
print(f"Pipelines of {rows} rows give the original's values and order of external calls.")
