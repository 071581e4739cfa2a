"""The `light` models of the onnx package, with random weights in place of their uniform ones."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = tuple(sorted(path.stem.removeprefix("light_") for path in FOLDER.glob("light_*.onnx")))


def with_weights(name: str) -> onnx.ModelProto:
    """The model with a seeded random initializer for each `ConstantOfShape`."""
    model = onnx.load(FOLDER / f"light_{name}.onnx")
    graph, random = model.graph, np.random.default_rng(0)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = numpy_helper.to_array(tensors[node.input[0]]).tolist()
        weight = random.random(shape, np.float32)
        if len(shape) == 1:
            weight = weight / 2 + 0.5  # some vectors are variances
        else:
            # Scaled so that the final Softmax neither saturates nor forgets the input.
            weight -= 0.5
            weight *= math.sqrt(12 / max(math.prod(shape[1:]), shape[-1]))
        graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
        graph.node.remove(node)

    read = {value for node in graph.node for value in node.input}
    for tensor in tensors.values():
        if tensor.name not in read:
            graph.initializer.remove(tensor)
    for value in [value for value in graph.input if value.name in tensors]:
        graph.input.remove(value)
    model.ir_version = 4  # the first in which initializers need not be inputs
    return model
