"""Signatures, kernels and shorthands for the tests' programs."""

import numpy as np

from loom.dialects.tensor import POLYSIG, PolySig, RemoveDead, SimplifySlices, TensorProgram
from loom.engine import Runner

SLICE, CONCAT = "tapestry.io/slice", "tapestry.io/concat"

KERNELS = {
    "test/neg": lambda _, x: -x[0],
    "test/add": lambda _, x: x[0] + x[1],
    "test/sub": lambda _, x: x[0] - x[1],
    "test/matmul": lambda _, x: x[0] @ x[1],
    "test/cumsum": lambda _, x: np.cumsum(x[0], axis=0),
    "test/split": lambda _, x: {"y": [x[0] + 1, x[0] * 2]},
}


class Program(TensorProgram):
    """Operations here read the list `x` and write the list `y`."""

    def __init__(self, graph=None):
        super().__init__(graph)
        self.signatures, self.values = {}, {}

    def input(self, *shape):
        name = f"in{len(self.values)}"
        self.values[name] = np.random.default_rng(len(self.values)).integers(-99, 99, shape)
        return self.new_input(name, shape, "int64")

    def apply(self, name, polysig, inputs, *shapes, external=False, ext=None):
        """Gives the operation and then its results."""
        if isinstance(polysig, str):
            polysig = PolySig.parse(
                polysig, inputs=["x"] * len(inputs), results=["y"] * len(shapes)
            )
        if (key := (name, repr(polysig))) not in self.signatures:
            self.signatures[key] = self.new_signature(
                f"test/{name}", is_external=external, ext={POLYSIG: polysig} if polysig else None
            )
        results = [self.new_tensor(shape, "int64") for shape in shapes]
        operands = ({"x": inputs} if inputs else None), ({"y": results} if results else None)
        return self.new_operation(self.signatures[key], *operands, ext=ext), *results

    def neg(self, tensor, **options):
        return self.apply("neg", "i j -> i j", [tensor], self.shape(tensor), **options)

    def effect(self, inputs=(), *shapes):
        return self.apply("effect", None, list(inputs), *shapes, external=True)

    def shape(self, tensor):
        return tuple(self.graph.pmap[tensor]["shape"])

    def output(self, *tensors):
        for tensor in tensors:
            self.declare_output(f"out{tensor}", tensor)

    def run(self, **kernels):
        kernels = KERNELS | {f"test/{name}": kernel for name, kernel in kernels.items()}
        outputs = self.evaluate(self.values, kernels)
        return {name: (array.shape, array.tolist()) for name, array in outputs.items()}

    def ordering(self):
        pmap = self.graph.pmap
        return {edge for edge in self.graph.edges if pmap[edge]["_type"] == "happens_before"}


def polysig(index, inputs, results):
    """From a `(matrix, shape[, offset])` for each operand."""

    def projections(items):
        return [dict(zip(("matrix", "shape", "offset"), item, strict=False)) for item in items]

    return {
        "index": list(index),
        "inputs": {"x": projections(inputs)},
        "results": {"y": projections(results)},
    }


def execute(program, *rules):
    runner = Runner(snapshot=False)
    for rule in rules:
        runner.add_rule(rule)
    result = runner.execute(program, max_iterations=50)
    assert result.converged
    return result


def simplify(program):
    return execute(program, SimplifySlices(), RemoveDead())
