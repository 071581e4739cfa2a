"""Seeded random models of the operators that move elements and compute sizes."""

import random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.onnx_dialect.facts import exposed, feeds_for, run

SIZES = [{"N": n, "M": m} for n, m in ((2, 5), (4, 3), (1, 1), (1, 3), (0, 2), (3, 0))]
END = 2**63 - 1


def chain(seed, steps=10):
    builder = _Builder(seed)
    for _ in range(steps):
        builder.try_step()
    return builder.model()


class _Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.opset = self.random.choice([11, 13, 15, 18])
        self.nodes, self.constants = [], []
        self.shapes = {"x": (2, 5, 6), "w": (5, 1), "k": (4, 6)}
        self.declared = {"x": ["N", "M", 6], "w": ["M", 1], "k": [4, 6]}

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        inputs = [helper.make_tensor_value_info(n, 1, s) for n, s in self.declared.items()]
        last = [name for node in self.nodes for name in node.output if name not in read]
        outputs = [onnx.ValueInfoProto(name=name) for name in last]
        graph = helper.make_graph(self.nodes, "chain", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def try_step(self):
        """The step is kept if the model still runs."""
        count, names = len(self.nodes), list(self.shapes)
        x = names[-1] if self.random.random() < 0.7 else self.random.choice(names)
        steps = (self.reshape, self.reshape, self.unsqueeze, self.squeeze, self.slice, self.other)
        y = self.random.choice((*steps, self.other))(x, len(self.shapes[x]))
        model = self.model()
        try:
            values = run(exposed(model), feeds_for(model, SIZES[0]))
        except Exception:  # onnxruntime refuses it on loading
            values = None
        if values and values[y].size < 5000 and values[y].ndim < 7:
            self.shapes[y] = values[y].shape
        else:
            del self.nodes[count:]

    def node(self, op_type, *operands, **attrs):
        names = [self.constant(x) if not isinstance(x, str) else x for x in operands]
        self.nodes.append(helper.make_node(op_type, names, [f"v{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value, np.int64), name))
        return name

    def with_axes(self, op_type, x, axes):
        return self.node(op_type, x, axes) if self.opset >= 13 else self.node(op_type, x, axes=axes)

    def size(self, x, axis):
        if self.random.random() < 0.3:
            return self.node("Gather", self.node("Shape", x), [axis])
        return self.with_axes("Unsqueeze", self.node("Gather", self.node("Shape", x), axis), [0])

    def any_size(self):
        size = self.size("x", self.random.randrange(-3, 3))
        op_type = self.random.choice(["", "", "Add", "Sub", "Mul", "Div"])
        return self.node(op_type, size, [self.random.randint(1, 3)]) if op_type else size

    def axis(self, rank):
        return self.random.randrange(-rank, rank) if rank else 0

    def reshape(self, x, rank):
        sizes = [self.size(x, axis) for axis in range(rank)] or [[1]]
        at, choice = self.random.randrange(len(sizes)), self.random.random()
        if choice < 0.3 and at:
            sizes[at - 1 : at + 1] = [self.node("Mul", sizes[at - 1], sizes[at])]
        elif choice < 0.5:
            sizes[at : at + 1] = [self.node("Div", sizes[at], [2]), [2]]
        elif choice < 0.7:
            self.random.shuffle(sizes)
        elif choice < 0.9:
            sizes.insert(at, [1])
        for special in (0, -1):
            if self.random.random() < 0.3:
                sizes[self.random.randrange(len(sizes))] = [special]
        attrs = {"allowzero": 1} if self.opset >= 14 and self.random.random() < 0.2 else {}
        return self.node("Reshape", x, self.node("Concat", *sizes, axis=0), **attrs)

    def unsqueeze(self, x, rank):
        return self.with_axes("Unsqueeze", x, [self.axis(rank + 1)])

    def squeeze(self, x, rank):
        ones = [axis for axis, size in enumerate(self.shapes[x]) if size == 1]
        if not ones:
            return self.node("Flatten", x, axis=self.axis(rank))
        return self.with_axes("Squeeze", x, [self.random.choice(ones)])

    def slice(self, x, rank):
        def bound(*usual):
            if self.random.random() < 0.25:
                return self.any_size()
            return [self.random.choice([*usual, *usual, 0, 1, 2, -1, -2, 9, -9, END, -END])]

        step = self.random.choice([1, 1, 1, 2, -1, -2])
        start, end = (bound(0, 0), bound(END, END)) if step > 0 else (bound(-1), bound(-END))
        axes = "" if self.random.random() < 0.2 else [self.axis(rank)]
        return self.node("Slice", x, start, end, axes, [step])

    def other(self, x, rank):
        node, choice, axis = self.node, self.random.choice, self.axis(rank)
        other = choice(list(self.shapes))

        def padded():
            return node(
                "Concat", [0] * (2 * rank - 1) or [0], choice([[0], [1], self.any_size()]), axis=0
            )

        def counted():
            limit = self.with_axes("Squeeze", self.any_size(), [0])
            return node("Cast", node("Range", choice([0, 1, 7]), limit, choice([1, 2, -1])), to=1)

        def halves():
            parts = node("Slice", x, [0], [2], [axis]), node("Slice", x, [2], [END], [axis])
            return node("Concat", *parts[::-1], axis=axis)

        return choice(
            [
                lambda: node("Add", x, other),
                lambda: node("Concat", x, choice([x, other]), axis=axis),
                lambda: node("Expand", x, node("Shape", other)),
                lambda: node("Tile", x, [choice([1, 1, 2]) for _ in range(rank)]),
                lambda: node("Transpose", x),
                lambda: node("Pad", x, padded()),
                lambda: node("Cast", node("Cast", x, to=choice([1, 6, 9, 11])), to=1),
                lambda: node("Add", x, node("ConstantOfShape", self.any_size())),
                lambda: node("MatMul", x, node("Transpose", other)),
                counted,
                halves,
            ]
        )()
