"""Hold what is inferred of a model against what onnxruntime computes."""

import numpy as np
import onnx
import onnxruntime

from loom.dialects.onnx import load
from loom.dialects.onnx._dialect import OnnxDialect
from loom.dialects.onnx._infer import result_types
from loom.dialects.onnx._prove import infer_shapes

FUNCTIONS = {
    "min": min,
    "max": max,
    "div": lambda a, b: a // b,
    "broadcast": lambda a, b: b if a == 1 else a,
    "nonzero": lambda a, b: a or b,
}


def proven(model):
    infer_shapes(graph := load(model))
    return graph


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def exposed(model):
    """A session that gives every intermediate value."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.output[:], copy.graph.value_info[:]
    for name in (name for node in model.graph.node for name in node.output if name):
        copy.graph.output.add(name=name)
    return session(copy)


def run(runner, feeds):
    """The outputs by name, or None if the model fails on these inputs."""
    try:
        arrays = runner.run(None, feeds)
    except Exception:  # onnxruntime's errors share no base
        return None
    return {value.name: array for value, array in zip(runner.get_outputs(), arrays, strict=True)}


def feeds_for(model, sizes):
    random, feeds = np.random.default_rng(0), {}
    for value in model.graph.input:
        kind = value.type.tensor_type
        shape = [sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        feeds[value.name] = np.asarray(random.normal(size=shape) * 3).astype(dtype)
    return feeds


def results(graph):
    """Each result of a node: its name, vertex, output and what is known of it."""
    for vertex in graph.vertices:
        props = graph.pmap[vertex]
        named = zip(props.get("outputs", ()), result_types(props), strict=False)
        for output, (name, known) in enumerate(named):
            if name:
                yield name, vertex, output, known


def facts(graph):
    return {name: known for name, _, _, known in results(graph)}


def assert_facts_hold(graph, feeds, values):
    """On one run, where each symbol must stand for one number, and each formula for its value."""
    numbers = {}
    for props in (graph.pmap[v] for v in graph.vertices if graph.pmap[v]["_type"] == "Input"):
        if props["name"] in feeds and "shape" in props:
            numbers |= dict(zip(props["shape"], np.shape(feeds[props["name"]]), strict=True))
    for name, known in facts(graph).items():
        if not isinstance(array := values.get(name), np.ndarray):
            continue
        pairs = list(zip(known.get("shape", array.shape), array.shape, strict=True))
        if "items" in known:
            pairs += zip(known["items"], array.ravel().tolist(), strict=True)
        for size, number in pairs:
            assert size is None or _value(size, number, numbers) == number, (name, known, array)


def _value(size, seen, numbers):
    if isinstance(size, int):
        return size
    if size.startswith("{") and "'" not in size:
        names = {name: n for name, n in numbers.items() if isinstance(name, str)}
        return eval(size[1:-1], FUNCTIONS | names)
    return numbers.setdefault(size, seen)


def assert_tensors_agree(graph, values):
    """Returns how many values were folded."""
    dialect, count = OnnxDialect(graph), 0
    for name, vertex, output, known in results(graph):
        if known.get("is_fixed") and (array := dialect.tensor(vertex, output)) is not None:
            wanted, count = values[name], count + 1
            assert (array.dtype, array.shape) == (wanted.dtype, wanted.shape), name
            if array.dtype.kind == "f":
                tolerance = 2e-3 if array.dtype == np.float16 else 1e-5
                np.testing.assert_allclose(array, wanted, rtol=tolerance, atol=tolerance / 5)
                zeros = (array == 0) & (wanted == 0)
                assert (np.signbit(array) == np.signbit(wanted))[zeros].all(), name
            else:
                np.testing.assert_array_equal(array, wanted)
    return count
