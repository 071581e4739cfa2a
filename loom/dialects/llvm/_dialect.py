"""What rules need to know about LLVM IR, and what keeps a module whole after their passes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, MutableMapping
from typing import Any

from loom import edit
from loom.dialects.llvm._opcodes import BINARY, CALLS, COMPARISONS, PURE, STRUCTURE, has_effect
from loom.dialects.llvm._spelling import HEAD, Head, constant_text, number_in, top_level
from loom.engine import Dialect, Placement, Processor, Rewritten
from loom.errors import RewriteError

Props = MutableMapping[str, Any]

_WITHOUT_RESULT = ("store", "br", "ret", "unreachable")
_OTHER_TYPES = ("constant", "alloca", "load", "phi", "switch", "fence", "atomicrmw", "cmpxchg")


class LlvmDialect(Dialect):
    graph_type = "llvm"
    fixed_types = STRUCTURE
    effect_key = "effect"
    placement = Placement(
        phi_types=("phi", "landingpad"),
        unplaced_types=("constant", "function"),
        location_keys=("function", "block", "file", "line", "column", "_location"),
        type_key="type",
        choice_types=("select",),
    )

    def known_types(self) -> Collection[str]:
        return {*PURE, *CALLS, *STRUCTURE, *_WITHOUT_RESULT, *_OTHER_TYPES}

    def content(self, vertex: int) -> str | None:
        props = self.graph.pmap[vertex]
        if (opcode := props.get("_type")) not in PURE:
            return None
        pieces = top_level(re.sub(HEAD, "", props.get("_text", ""), count=1).strip(), ", ")
        # What the text has besides its operands: a type to step over, indices or a mask.
        if opcode == "getelementptr":
            rest = [props.get("element_type", pieces[0])]
        elif opcode in ("extractvalue", "insertvalue", "shufflevector"):
            rest = [own for own in pieces[1 + (opcode != "extractvalue") :] if own[0] != "!"]
        else:
            rest = []
        flags = sorted(props.get("flags", ()))
        return repr((opcode, props.get("type"), flags, props.get("predicate"), rest))

    def after_pass(self, change: Rewritten) -> None:
        graph = self.graph
        self._type_truth_values(change.created)
        shared = []
        for vertex in change.created:
            props = graph.pmap[vertex]
            if props.get("_type") == "constant":
                _complete_constant(vertex, props)
            elif props.get("_type") not in STRUCTURE:
                self._complete_instruction(vertex, props)
            if props.get("_type") in ("constant", "function") and "_text" not in props:
                shared.append(vertex)
        self._share(shared)
        for vertex in filter(graph.check_vx, change.created):
            self._link(vertex)
        for vertex in filter(graph.check_vx, change.released):
            if graph.pmap[vertex].get("_type") == "function":
                self._drop_calls_of(vertex)

    def _type_truth_values(self, vertices: Iterable[int]) -> None:
        """A new comparison does not have its operands' type, nor has what computes with it."""
        pmap, truth_types = self.graph.pmap, dict[int, str]()
        new = {vertex for vertex in vertices if "_text" not in pmap[vertex]}
        for vertex in sorted(new):  # operands are made first
            opcode, type = pmap[vertex].get("_type"), None
            if truth_types and opcode in (*BINARY, *COMPARISONS, "freeze", "select"):
                operands = self._sources(vertex, "use")[opcode == "select" :]
                type = next((truth_types[own] for own in operands if own in truth_types), None)
                for operand in new.intersection(operands) if type else ():
                    if pmap[operand].get("_type") == "constant":
                        pmap[operand]["type"] = type
            if opcode in COMPARISONS:
                type = re.sub(r"\S+(?=>$)|^[^<].*", "i1", str(pmap[vertex].get("type")))
            if type:
                pmap[vertex]["type"] = truth_types[vertex] = type

    def _complete_instruction(self, vertex: int, props: Props) -> None:
        opcode, flags = props.get("_type"), props.setdefault("flags", [])
        if not (isinstance(flags, list | tuple) and all(isinstance(own, str) for own in flags)):
            raise RewriteError(f'the flags of vertex {vertex} must be a list, such as ["nsw"]')
        if has_effect(Head(str(opcode), flags)):
            props["effect"] = True
        if "_text" in props:
            return
        if opcode in _WITHOUT_RESULT:
            props["type"] = "void"

    def _share(self, vertices: list[int]) -> None:
        """The whole module has one vertex for each constant, and one for each function."""
        if not vertices:
            return
        graph, first = self.graph, dict[tuple[Any, ...], int]()
        names = sorted({str(graph.pmap[vertex].get("name")) for vertex in vertices})
        options = {"where": "v.name in $names", "params": {"names": names}}
        alike = Processor(snapshot=False).match(graph, "v {constant | function}", **options)
        old, new = [], []
        for vertex in sorted(alike["v"].to_pylist()):
            props = graph.pmap[vertex]
            if props["_type"] == "function" and "_text" not in props:
                props.update(type="ptr", linkage="external", defined=False, effect=True)
            keeper = first.setdefault((props["_type"], props["type"], props["name"]), vertex)
            if keeper != vertex:
                old.append(vertex)
                new.append(keeper)
        if old:
            with edit(graph) as change:
                change.redirect({"old": old, "new": new})
                change.remove_vertices(old)

    def _link(self, vertex: int) -> None:
        """Give a new jump its `flow` edges, and a new call its `call` edge."""
        graph, props = self.graph, self.graph.pmap[vertex]
        if props.get("_type") not in ("br", "ret", "unreachable", "call") or "_text" in props:
            return
        holders = self._sources(vertex, "holds")
        if not holders:
            return
        operands = self._sources(vertex, "use")
        if props["_type"] != "call":
            targets = [own for own in operands if graph.pmap[own]["_type"] == "block"]
            for old in graph.out_vx(holders[0]):
                if graph.pmap[holders[0], old].get("_type") == "flow" and old not in targets:
                    graph.rm_edge((holders[0], old))
            self._add_edges(holders[0], targets, "flow")
        elif operands and graph.pmap[operands[-1]]["_type"] == "function":
            props["callee"] = graph.pmap[operands[-1]]["name"]
            self._add_edges(self._sources(holders[0], "holds")[0], operands[-1:], "call")

    def _drop_calls_of(self, function: int) -> None:
        graph, name = self.graph, self.graph.pmap[function]["name"]
        users = (graph.pmap[user] for user in graph.out_vx(function))
        callers = {props.get("function") for props in users if props.get("callee") == name}
        for caller in self._sources(function, "call"):
            if graph.pmap[caller]["name"] not in callers:
                graph.rm_edge((caller, function))

    def _sources(self, vertex: int, kind: str) -> list[int]:
        """Operands come in their order."""
        found = []
        for source in self.graph.in_vx(vertex):
            edge = self.graph.pmap[source, vertex]
            uses = (use for use in (edge, *edge.get("_also", ())) if use.get("_type") == kind)
            found += [(use.get("index", 0), source) for use in uses]
        return [source for _, source in sorted(found)]

    def _add_edges(self, source: int, targets: list[int], kind: str) -> None:
        for target in targets:
            if source not in self.graph.in_vx(target):
                self.graph.add_edge(source, target)
                self.graph.pmap[source, target]["_type"] = kind


def _complete_constant(vertex: int, props: Props) -> None:
    try:
        props["name"] = constant_text(props)
    except ValueError as error:
        raise RewriteError(f"a rule cannot make vertex {vertex}: {error}") from None
    props.pop("value", None)
    if (number := number_in(props["name"], str(props.get("type")))) is not None:
        props["value"] = number
