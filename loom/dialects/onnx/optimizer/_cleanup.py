"""Rules that remove nodes which do nothing, or whose results nobody reads."""

from __future__ import annotations

from loom import Graph
from loom.dialects.onnx._operands import Value, edge_uses
from loom.dialects.onnx.optimizer._building import rule, stand_in
from loom.dialects.onnx.optimizer._values import constant, is_model_output, operands, opset

_BYPASS = "x {rewire_out: n}"


def _can_bypass(graph: Graph, x: int, n: int) -> bool:
    if len(edge_uses(graph, x, n)) > 1:
        return False
    if not is_model_output(graph, Value(n)):
        return True
    # A value has one name. If that is taken, some node must stay to give the output its own.
    named = graph.pmap[x]["_type"] in ("Input", "Initializer")
    return not named and not is_model_output(graph, operands(graph, n)[0])


def _drops_nothing(graph: Graph, x: int, n: int) -> bool:
    if any(use.get("output") for reader in graph.out_vx(n) for use in edge_uses(graph, n, reader)):
        return False  # the mask is read
    if opset(graph) < 7 and not graph.pmap[n]["attrs"].get("is_test"):
        return False
    if (mode := operands(graph, n).get(2)) is not None:
        training = constant(graph, mode)
        if training is None or training.any():
            return False
    return _can_bypass(graph, x, n)


def _moves_nothing(graph: Graph, x: int, n: int) -> bool:
    return _is_identity(graph.pmap[n]["attrs"].get("perm")) and _can_bypass(graph, x, n)


def _is_identity(perm: list[int] | None) -> bool:
    return perm is not None and list(perm) == list(range(len(perm)))


def _composed(graph: Graph, first: int, second: int) -> list[int] | None:
    perms = [graph.pmap[node]["attrs"].get("perm") for node in (first, second)]
    axes = list(range(max(len(perm or ()) for perm in perms)))
    inner, outer = (axes[::-1] if perm is None else perm for perm in perms)
    if not axes or not sorted(inner) == sorted(outer) == axes:
        return None
    return [inner[axis] for axis in outer]


def _saves_a_transpose(graph: Graph, first: int, second: int) -> bool:
    perm = _composed(graph, first, second)
    return perm is not None and (graph.num_out_vx(first) == 1 or _is_identity(perm))


def _compose(graph: Graph, first: int, second: int, both: int) -> bool:
    reads = [operands(graph, first)[0]]
    return stand_in(graph, both, second, reads, perm=_composed(graph, first, second))


_DEAD = "remove-dead", "Remove standard nodes and initializers that nothing reads"
REMOVE_DEAD = (
    # An operator of another domain may be there for its side effects.
    rule(*_DEAD, 'n {domain: "", @out: 0}', ""),
    rule(*_DEAD, "n {Initializer, @out: 0}", ""),
)
REMOVE_IDENTITY = rule(
    "remove-identity",
    "Bypass Identity",
    'x => n {Identity, domain: ""}',
    _BYPASS,
    where=_can_bypass,
)
REMOVE_DROPOUT = rule(
    "remove-dropout",
    "Bypass a Dropout that is not training and whose mask is unused",
    'x ={index: 0}> n {Dropout, domain: ""}',
    _BYPASS,
    where=_drops_nothing,
)
COMPOSE_TRANSPOSES = rule(
    "compose-transposes",
    "Turn a Transpose of a Transpose into one",
    'x => first {Transpose, domain: ""} => second {Transpose, domain: ""}',
    "x => first; x ={index: 0}> both {Transpose, rewire_out: second}",
    where=_saves_a_transpose,
    finalize=_compose,
)
REMOVE_TRANSPOSE = rule(
    "remove-transpose",
    "Bypass a Transpose that moves no axis, as two that cancel leave behind",
    'x => n {Transpose, domain: ""}',
    _BYPASS,
    where=_moves_nothing,
)
