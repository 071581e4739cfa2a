"""Rewrite a model with a user's rule, and run models in onnxruntime."""

import numpy as np
import onnx
import onnxruntime

from loom import Program
from loom.dialects.onnx import SCHEMA, load, save
from loom.engine import Processor

BYPASS = {"select": "p => i {Identity}", "rewrite": "p {rewire_out: i}"}
GEMM = {"select": "m {MatMul} => a {Add}", "rewrite": "a {Gemm, rewire_in: m}"}


def apply(graph, **rule):
    return Processor(snapshot=False).run(graph, safe=True, overlap="skip", **rule)


def outputs(model, **given):
    """On seeded inputs. `model` is a `ModelProto` or a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    data = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(data, options)
    random = np.random.default_rng(0)
    feeds = {
        value.name: random.normal(size=value.shape).astype("float32")
        for value in session.get_inputs()
        if value.name not in given
    }
    return session.run(None, feeds | given)


def assert_same_results(before, after, atol=1e-5, **given):
    for old, new in zip(outputs(before, **given), outputs(after, **given), strict=True):
        np.testing.assert_allclose(new, old, atol=atol)


def rewritten(model, given=None, **rule):
    """The saved result of a rule, which must have kept the model's interface and results."""
    graph = load(model)
    apply(graph, **rule)
    return _saved_like(model, graph, **(given or {}))


def ruled(model, text, functions=None, **given):
    """Likewise, of a rule file."""
    graph = load(model)
    Program(text, functions).rewrite(graph)
    return _saved_like(model, graph, **given)


def _saved_like(model, graph, **given):
    assert SCHEMA.validate(graph).issues == []
    saved = save(graph, check=True)
    assert saved.graph.output == model.graph.output
    assert_same_results(model, saved, **given)
    return saved


def calls(model):
    return [(node.op_type, *node.input) for node in model.graph.node]
