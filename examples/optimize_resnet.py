"""Optimize the ResNet-50 that ships with onnx, and compare its outputs in onnxruntime."""

import math
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import numpy_helper

from loom.dialects.onnx import load
from loom.engine import Processor

MODEL = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
SELECT = "conv {Conv, @out: 1} ={index: 0}> norm {BatchNormalization}"


def give_weights(graph):
    """To stay small, the model computes its weights with ConstantOfShape. Draw real ones."""
    random = np.random.default_rng(0)
    shapes = {tensor.name: numpy_helper.to_array(tensor).tolist() for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        name, shape = node.output[0], shapes[node.input[0]]
        bound = 1 / math.sqrt(math.prod(shape[1:]))
        low = -bound if len(shape) > 1 else 0.5  # some vectors are variances
        weight = random.uniform(low, bound, shape).astype(np.float32)
        graph.initializer.append(numpy_helper.from_array(weight, name))
        graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        graph.node.remove(node)


model = onnx.load(MODEL)
give_weights(model.graph)
resnet, processor = load(model), Processor(snapshot=False)
print(f"The pattern\n\n  {SELECT}\n\ncompiles to\n\n{processor.to_sql(resnet, SELECT)}")
print(f"\nand has {processor.match(resnet, SELECT).num_rows} matches in ResNet-50.")

arguments = ["optimize", "resnet50.onnx", "-o", "optimized.onnx", "--check"]
print("The optimizer is made of such rules.\n\n$ loom", *arguments, flush=True)
with TemporaryDirectory() as folder:
    onnx.save(model, Path(folder, "resnet50.onnx"))
    subprocess.run([sys.executable, "-m", "loom", *arguments], cwd=folder, check=True)
