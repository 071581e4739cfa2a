"""Keeps stored bodies in step with the graphs around them, without reading the model's file.

A body shows each value that it captures as a vertex of its own. Either side may be rewritten.
"""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from loom import Graph
from loom.dialects.onnx._constants import is_constant
from loom.dialects.onnx._infer import contradicts, result_type
from loom.dialects.onnx._load import BOUNDARY_TYPES
from loom.dialects.onnx._operands import Value, edge_uses, set_uses
from loom.dialects.onnx._protos import HIDDEN_VALUE, IS_CAPTURED, IS_INTERFACE
from loom.dialects.onnx._prove import update_readers
from loom.dialects.onnx._source import STEPS
from loom.engine import Dialect, Rewritten

PATH = "_path"
"""A stored body's property that has its path, as `visit_bodies` gives it."""
_CAPTURED = "_captured"
"""A stored body's property. For each captured name, it has a hash of the value on either side."""


def note_captures(body: Graph, names: Collection[str], outer: Graph, owner: int | None) -> None:
    values = {} if owner is None else _captured_by(outer, owner)
    body.pmap[_CAPTURED] = {
        name: {"outer": _hash(outer, values[name]), "own": _hash(body, Value(vertex))}
        for vertex, name in _stand_ins(body, names)
    }


def still_lent(body: Graph) -> set[str]:
    """The names of the captured values that no rule has given other data inside the body."""
    noted = body.pmap[_CAPTURED]
    return {
        name
        for vertex, name in _stand_ins(body, noted)
        if body.pmap[vertex]["_type"] == "Input" or _hash(body, Value(vertex)) == noted[name]["own"]
    }


def settle(main: Dialect, bodies: Mapping[str, Graph]) -> list[str]:
    """Carry changes across the borders of a model's bodies. Gives those that still have a node."""
    inner = defaultdict[str, defaultdict[str, list[str]]](lambda: defaultdict(list))
    for name, body in bodies.items():
        *around, (origin, _) = body.pmap[STEPS]
        inner[json.dumps(around)][origin].append(name)
    kept = set[str]()

    def settle_within(outer: Graph, steps: list[list[str]]) -> None:
        released: list[int] = []
        by_origin = inner[json.dumps(steps)]
        for origin, owners in owners_by_origin(outer, by_origin).items():
            own = [bodies[name] for name in by_origin[origin]]
            if not owners and not origin.startswith("function"):
                continue
            kept.update(by_origin[origin])
            for body in own:
                for owner in owners:
                    _take_outer_changes(body, outer, owner)
                settle_within(body, body.pmap[STEPS])
            read = {name for body in own for name in _keep_what_is_read(body)}
            for owner in owners:
                released += release(outer, owner, read)
                _count_nodes(outer, owner, own)
        if released:
            type(main)(outer).after_pass(Rewritten([], [], sorted(set(released))))

    settle_within(main.graph, [])
    return [name for name in bodies if name in kept]


def owners_by_origin(graph: Graph, origins: Collection[str]) -> dict[str, list[int]]:
    """The vertices that still have the bodies of these nodes. A rule may have made several."""
    owners: dict[str, list[int]] = {origin: [] for origin in origins}
    for vertex in graph.vertices if origins else ():
        props = graph.pmap[vertex]
        attributes = (props.get("attrs") or {}).values()
        if props.get("_origin") in owners and any(map(_is_body, attributes)):
            owners[props["_origin"]].append(vertex)
    return owners


def release(graph: Graph, vertex: int, captured: set[str]) -> Iterator[int]:
    """Drop the uses of values that the bodies no longer read, and give their producers."""
    for producer in list(graph.in_vx(vertex)):
        uses = edge_uses(graph, producer, vertex)
        kept = [
            {key: use[key] for key in use if key != "_also"}
            for use in uses
            if "captured" not in use or use["captured"] in captured
        ]
        if not kept:
            graph.rm_edge((producer, vertex))
            yield producer
        elif len(kept) < len(uses):
            set_uses(graph, producer, vertex, kept)


def _is_body(attribute: Any) -> bool:
    first = attribute[0] if isinstance(attribute, list) and attribute else attribute
    return isinstance(first, dict) and "nodes" in first


def _take_outer_changes(body: Graph, outer: Graph, owner: int) -> None:
    """A value that has changed outside becomes an `Input`, so that no rule uses its old data."""
    values, noted, lent = _captured_by(outer, owner), body.pmap[_CAPTURED], still_lent(body)
    for vertex, name in _stand_ins(body, lent & values.keys()):
        value = values[name]
        if (now := _hash(outer, value)) == noted[name]["outer"]:
            continue
        known = result_type(outer.pmap[value.vertex], value.output)
        if "dtype" not in known:
            known = result_type(body.pmap[vertex], 0)
        stated = {key: known[key] for key in known if key in ("dtype", "shape")}
        old = dict(body.pmap[vertex])
        origin = {"_origin": old["_origin"]} if old["_type"] == "Input" and "_origin" in old else {}
        body.pmap[vertex] = {"_type": "Input", "name": name, **stated, **origin}
        body.pmap[vertex][IS_INTERFACE] = True
        noted[name]["outer"] = now
        is_outdated = is_constant(old) or contradicts(result_type(old, 0), stated)
        update_readers(body, {vertex: is_outdated})


def _keep_what_is_read(body: Graph) -> set[str]:
    """Forget the captured values that the body no longer reads, and give the others' names."""
    lent, read = still_lent(body), set()
    for vertex, name in _stand_ins(body, body.pmap[_CAPTURED]):
        if name not in lent:
            del body.pmap[vertex][IS_CAPTURED]
        elif body.num_out_vx(vertex):
            read.add(name)
        else:
            body.rm_vx(vertex)
    return read


def _count_nodes(outer: Graph, owner: int, bodies: list[Graph]) -> None:
    attrs = outer.pmap[owner]["attrs"]
    for body in bodies:
        count = sum(body.pmap[v].get("_type") not in BOUNDARY_TYPES for v in body.vertices)
        shown = attrs.get(key := body.pmap[STEPS][-1][1])
        if isinstance(shown, dict) and shown["nodes"] != count:
            attrs[key] = shown | {"nodes": count}


def _stand_ins(body: Graph, names: Collection[str]) -> list[tuple[int, str]]:
    """The vertices that show these captured values."""
    found = []
    for vertex in body.vertices if names else ():
        props = body.pmap[vertex]
        is_outer = props.get("_type") == "Input" or IS_CAPTURED in props
        if is_outer and props.get("name") in names:
            found.append((vertex, props["name"]))
    return found


def _captured_by(graph: Graph, owner: int) -> dict[str, Value]:
    return {
        use["captured"]: Value(producer, use.get("output") or 0)
        for producer in graph.in_vx(owner)
        for use in edge_uses(graph, producer, owner)
        if "captured" in use
    }


def _hash(graph: Graph, value: Value) -> str:
    """Of what a body can learn about a value: its type, and a constant's data."""
    props = graph.pmap[value.vertex]
    known = result_type(props, value.output)
    parts = [known.get("dtype"), known.get("shape")]
    if is_constant(props):
        parts += [props.get(key) for key in ("value", HIDDEN_VALUE, "attrs")]
        if props.get("value") is None:
            parts.append(props.get("_origin"))
    text = json.dumps(parts, sort_keys=True, default=_hash_of_array)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _hash_of_array(array: Any) -> str:
    return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()
