"""loom/layout.loom keeps a model's results, and removes what the optimizer leaves."""

import os
import random
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from loom import Program
from loom.dialects.onnx import load, optimize, save
from tests.onnx_dialect.models import model
from tests.onnx_dialect.running import assert_same_results

LAYOUT = 'use "loom/layout.loom".'
RESTLESS = 'cost _(...) as y if y.outputs[0].startswith("v"): 1000000. ' + LAYOUT
"""A random model's own nodes are dear, so the result shows new forms that gain nothing too."""
BLOCK = """
    g (float[N, 6, 6, 4] x, float[4, 4, 1, 1] w, float[4] bias) => (float[N, 8] y)
        <int64[2] axes = {1, 2}> {
        first = Transpose<perm = [0, 3, 1, 2]>(x)
        a = Conv(first, w)
        a_last = Transpose<perm = [0, 2, 3, 1]>(a)
        biased = Add(a_last, bias)
        active = Relu(biased)
        second = Transpose<perm = [0, 3, 1, 2]>(active)
        b = Conv(second, w)
        b_last = Transpose<perm = [0, 2, 3, 1]>(b)
        residual = Add(b_last, active)
        joined = Concat<axis = -1>(residual, active)
        y = ReduceMean<keepdims = 0>(joined, axes)
    }
"""
NORM = """
    g (float[2, 1, 5] x, float[64, 1, 1] w, float[4, 64, 1] v, float[4] scale) => (float[2, 4, 5] y)
        <int64[1] axes = {-1}> {
        wide = Conv(x, w)
        narrow = Conv(wide, v)
        last = Transpose<perm = [0, 2, 1]>(narrow)
        mean = ReduceMean(last, axes)
        centred = Sub(last, mean)
        squares = Mul(centred, centred)
        variance = ReduceMean(squares, axes)
        deviation = Sqrt(variance)
        normal = Div(centred, deviation)
        scaled = Mul(normal, scale)
        y = Transpose<perm = [0, 2, 1]>(scaled)
    }
"""


def transposes(model):
    return sum(node.op_type == "Transpose" for node in model.graph.node)


def test_a_channels_last_block_keeps_only_its_first_transpose():
    original = model(BLOCK)
    graph = optimize(original).graph
    assert transposes(save(graph)) == 4
    assert Program(LAYOUT).saturate(graph).stop == "saturated"
    saved = save(graph, check=True)
    assert transposes(saved) == 1
    pictures = np.random.default_rng(1).normal(size=(2, 6, 6, 4)).astype(np.float32)
    assert_same_results(original, saved, x=pictures)


def test_a_layer_norm_changes_its_layout_as_a_whole():
    """Each value in it has two readers, so no single step is a gain."""
    original = model(NORM)
    Program(LAYOUT).saturate(graph := load(original))
    saved = save(graph, check=True)
    assert transposes(saved) == 0
    assert_same_results(original, saved)


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]


class RandomModel:
    """Short chains of operators between changes of layout. Equal sizes let a wrong axis run."""

    def __init__(self, seed, opset):
        self.random, self.opset = random.Random(seed), opset
        self.nodes, self.inputs, self.constants = [], [], []

    def build(self, chains):
        ends = [self.chain() for _ in range(chains)]
        graph = helper.make_graph(
            self.nodes, "g", list(map(declared, self.inputs)), list(map(declared, ends))
        )
        graph.initializer.extend(self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def chain(self):
        shape = self.random.choices([1, 2, 3, 3, 3], k=self.random.randint(2, 4))
        value = self.moved(shape)
        steps = [self.unary, self.binary, self.binary, self.concat, self.reduce, self.softmax]
        for step in self.random.choices(steps, k=2):
            value = step(value)
        return self.random.choice([self.transpose, self.transpose, self.flatten])(value)

    def node(self, op, operands, shape, **attrs):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [own.name for own in operands], [name], **attrs))
        return Value(name, tuple(shape))

    def input(self, shape):
        self.inputs.append(Value(f"x{len(self.inputs)}", tuple(shape)))
        return self.inputs[-1]

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return Value(name, np.shape(array))

    def moved(self, shape):
        """A Transpose or a Reshape of a new input."""
        if shape and self.random.random() < 0.3:
            kept = self.random.randrange(len(shape))
            sources = [[*shape[:kept], int(np.prod(shape[kept:]))], [1, *shape]]
            source = self.input(self.random.choice(sources))
            return self.node("Reshape", [source, self.constant(np.int64(shape))], shape)
        if not shape:
            return self.input(shape)
        perm = self.random.sample(range(len(shape)), len(shape))
        source = self.input([shape[perm.index(axis)] for axis in range(len(shape))])
        return self.node("Transpose", [source], shape, perm=perm)

    def transpose(self, x):
        perm = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.node("Transpose", [x], [x.shape[axis] for axis in perm], perm=perm)

    def flatten(self, x):
        return self.node("Flatten", [x], [x.shape[0], int(np.prod(x.shape[1:]))])

    def unary(self, x):
        if self.random.random() < 0.5:
            return self.node("LeakyRelu", [x], x.shape, alpha=0.3)
        if self.opset < 11:
            return self.node("Clip", [x], x.shape, max=0.5)
        return self.node("Clip", [x, Value("", ()), self.constant(np.float32(0.5))], x.shape)

    def binary(self, x):
        rank = self.random.randint(0, len(x.shape) + 1)
        sizes = [self.random.choice([size, size, 1]) for size in (2, *x.shape)]
        other = self.random.choice([self.input, self.moved])(sizes[len(sizes) - rank :])
        shape = np.broadcast_shapes(x.shape, other.shape)
        return self.node(self.random.choice(["Sub", "Max"]), self.shuffled(x, other), shape)

    def concat(self, x):
        others = [self.moved(x.shape) for _ in range(self.random.randint(1, 2))]
        axis, shape = self.axis(self.random.randrange(len(x.shape)), x), list(x.shape)
        shape[axis] *= 1 + len(others)
        return self.node("Concat", self.shuffled(x, *others), shape, axis=axis)

    def reduce(self, x):
        rank = len(x.shape)
        chosen = self.random.sample(range(rank), self.random.randint(1, rank))
        keep = len(chosen) == rank or self.random.random() < 0.5
        shape = [1 if i in chosen else n for i, n in enumerate(x.shape) if keep or i not in chosen]
        op, axes = self.random.choice(["ReduceSum", "ReduceMax"]), [self.axis(i, x) for i in chosen]
        if len(chosen) == rank:
            return self.node(op, [x], shape)
        if self.opset >= (13 if op == "ReduceSum" else 18):
            return self.node(op, [x, self.constant(np.int64(axes))], shape, keepdims=int(keep))
        return self.node(op, [x], shape, axes=axes, keepdims=int(keep))

    def softmax(self, x):
        return self.node("Softmax", [x], x.shape, axis=self.random.randrange(len(x.shape)))

    def axis(self, axis, x):
        return axis - len(x.shape) if self.opset >= 11 and self.random.random() < 0.5 else axis

    def shuffled(self, *values):
        return self.random.sample(values, len(values))


def declared(value):
    return helper.make_tensor_value_info(value.name, TensorProto.FLOAT, value.shape)


@pytest.mark.parametrize("opset", [9, 13, 18])
def test_random_models_keep_their_results(opset):
    original = RandomModel(f"{os.environ.get('LOOM_SEED')} {opset}", opset).build(chains=30)
    onnx.checker.check_model(original, full_check=True)
    result = Program(RESTLESS).saturate(graph := load(original), max_iterations=8)
    saved = save(graph, check=True)
    assert result.cost[1] < result.cost[0]
    assert saved.opset_import == original.opset_import
    assert_same_results(original, saved)
