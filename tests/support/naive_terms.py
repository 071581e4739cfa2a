"""Terms matched by backtracking and rewritten one match at a time. Nothing here is the engine's.

A value is `(vertex, output)`. A DAG maps each vertex to its properties and its list of operands, in
which None is a slot that is not filled.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple


class Node(NamedTuple):
    props: dict
    operands: list


class Check(NamedTuple):
    """A condition as text, and as a function of the DAG and of what it is about."""

    text: str
    holds: Callable


class Star(NamedTuple):
    name: str | None

    def __str__(self):
        return f"*{self.name}" if self.name else "..."


@dataclass
class Term:
    """A variable if `operands` is None. `types` is empty for any, or a `Named`."""

    types: object = ()
    operands: list | None = None
    name: str | None = None
    output: int | None = None
    check: Check | None = None
    optional: bool = False
    copies: str | None = None
    """On a right side, the name whose `k` the new vertex takes, plus one."""

    def __str__(self):
        if self.operands is None:
            text = self.name or "_"
        else:
            head = self.types.name if isinstance(self.types, Named) else " | ".join(self.types)
            text = f"{head or '_'}({', '.join(map(str, self.operands))})"
        text += f" {{k: {self.copies}.k + 1}}" if self.copies else ""
        text += f"[{self.output}]" if self.output is not None else ""
        text += f" {{{self.check.text}}}" if self.check else ""
        text += f" as {self.name}" if self.name and self.operands is not None else ""
        return text + "?" * self.optional


@dataclass
class Named:
    name: str
    parameters: list
    alternatives: list
    """Each is a term and a `Check` or None."""

    def __str__(self):
        head = f"pattern {self.name}({', '.join(self.parameters)})"
        return "\n".join(f"{head}: {term}{_if(check)}." for term, check in self.alternatives)


@dataclass
class Rule:
    """Each root has a name."""

    roots: list
    check: Check | None = None
    unless: Term | None = None
    results: list = field(default_factory=list)

    @property
    def select(self):
        return ", ".join(map(str, self.roots))

    def __str__(self):
        unless = f" unless {self.unless}" if self.unless else ""
        results = ", ".join(map(str, self.results or [root.name for root in self.roots]))
        return f"{self.select}{_if(self.check)}{unless} -> {results}"


class Way(NamedTuple):
    """How a rule fits: the names' values, and the vertices that it takes apart or only binds."""

    names: dict
    operators: frozenset = frozenset()
    variables: frozenset = frozenset()

    def bound(self, name, value):
        if name is None or self.names.get(name, value) == value:
            yield self._replace(names=self.names | {name: value} if name else self.names)


def _if(check):
    return f" if {check.text}" if check else ""


def uses_of(dag, vertex):
    return [
        value for node in dag.values() for value in node.operands if value and value[0] == vertex
    ]


def is_acyclic(dag):
    sources = {v: [value[0] for value in node.operands if value] for v, node in dag.items()}
    try:
        TopologicalSorter(sources).prepare()
    except CycleError:
        return False
    return True


class Matcher:
    def __init__(self, dag, commutative=()):
        self.dag, self.commutative = dag, commutative

    def matches(self, rule):
        """For each choice of roots in ascending order, all its ways, the written order first."""
        found, vetoes = {}, list(self._anywhere([rule.unless], Way({}))) if rule.unless else []
        for way in self._anywhere(rule.roots, Way({})):
            roots = tuple(way.names[root.name] for root in rule.roots)
            vetoed = any(
                all(way.names.get(name, value) == value for name, value in veto.names.items())
                for veto in vetoes
            )
            if len(set(roots)) == len(roots) and not vetoed and self._passes(rule.check, way.names):
                found.setdefault(roots, []).append(way)
        return dict(sorted(found.items()))

    def _passes(self, check, about):
        try:
            return check is None or check.holds(self.dag, about)
        except (TypeError, KeyError, IndexError):
            return False

    def _anywhere(self, roots, way):
        if not roots:
            yield way
            return
        for vertex in self.dag:
            for further in self._term(roots[0], (vertex, roots[0].output or 0), way):
                yield from self._anywhere(roots[1:], further)

    def _term(self, term, value, way):
        if value is None:
            yield from way.bound(term.name, None) if term.optional else ()
            return
        if not self._passes(term.check, value) or term.output not in (None, value[1]):
            return
        vertex, output = value
        for named in way.bound(term.name, value):
            if term.operands is None:
                yield named._replace(variables=named.variables | {vertex})
            elif isinstance(term.types, Named):
                yield from self._named(term, value, named)
            elif output == (term.output or 0):
                yield from self._operator(term, vertex, named)

    def _named(self, term, value, way):
        for body, check in term.types.alternatives:
            for inner in self._term(body, value, way._replace(names={})):
                if self._passes(check, inner.names):
                    given = [inner.names[name] for name in term.types.parameters]
                    yield from self._each(
                        term.operands, given, way._replace(operators=inner.operators)
                    )

    def _operator(self, term, vertex, way):
        props, operands = self.dag[vertex]
        if term.types and props["_type"] not in term.types:
            return
        way = way._replace(operators=way.operators | {vertex})
        stars = [i for i, operand in enumerate(term.operands) if isinstance(operand, Star)]
        listed = [operand for operand in term.operands if not isinstance(operand, Star)]
        star = term.operands[stars[0]] if stars else None
        swaps = props["_type"] in self.commutative and len(operands) == 2 and all(operands)
        for order in (
            [operands, operands[::-1]] if swaps and not (star and star.name) else [operands]
        ):
            spare = len(order) - len(listed)
            if star is None and spare <= 0:
                yield from self._each(listed, order + [None] * -spare, way)
            elif star is not None and spare >= 0:
                rest = order[stars[0] : stars[0] + spare]
                for named in way.bound(star.name, rest):
                    yield from self._each(
                        listed, order[: stars[0]] + order[stars[0] + spare :], named
                    )

    def _each(self, terms, values, way):
        if not terms:
            yield way
            return
        for further in self._term(terms[0], values[0], way):
            yield from self._each(terms[1:], values[1:], further)


def is_computable(dag, rule, way):
    """Whether each result is there, and each value that a new vertex takes."""

    def has_values(term):
        if isinstance(term, Star) or term.operands is None:
            return True
        source = term.copies and way.names.get(term.copies)
        has_own = not term.copies or (source and "k" in dag[source[0]].props)
        return has_own and all(map(has_values, term.operands))

    return all(
        has_values(term) and (term.operands is not None or way.names.get(term.name))
        for term in rule.results
    )


def rewritten(before, rule, ways, next_id):
    """The DAG after these matches, taken in turn. New vertices are numbered from `next_id`."""
    dag, steps, results, removable = deepcopy(before), [], [], set()

    def now(value):
        for step in steps:
            value = step.get(value, value)
        return value

    def made(term, way):
        nonlocal next_id
        if isinstance(term, Star):
            return list(map(now, way.names.get(term.name) or []))
        if term.operands is None:
            return [now(way.names.get(term.name))]
        operands = [value for operand in term.operands for value in made(operand, way)]
        while operands and operands[-1] is None:
            operands.pop()
        props = {"_type": term.types[0]}
        if term.copies:
            props["k"] = before[way.names[term.copies][0]].props["k"] + 1
        dag[next_id], next_id = Node(props, operands), next_id + 1
        return [(next_id - 1, term.output or 0)]

    for way in ways:
        users = list(dag.values())
        new = [made(term, way)[0] for term in rule.results]
        step = {way.names[root.name]: value for root, value in zip(rule.roots, new, strict=True)}
        for node in users:
            node.operands[:] = [step.get(value, value) for value in node.operands]
        results = [step.get(value, value) for value in results] + new
        steps.append(step)
        starred = {v[0] for vs in way.names.values() if isinstance(vs, list) for v in vs if v}
        removable |= way.operators - way.variables - starred | {
            old[0] for old in step if step[old] != old
        }
    removable -= {vertex for vertex, _ in results}
    while dead := [vertex for vertex in removable if vertex in dag and not uses_of(dag, vertex)]:
        for vertex in dead:
            del dag[vertex]
    return dag


def would_act(dag, rule, way):
    """Whether the match, applied alone, replaces a value that counts and closes no cycle."""
    if not is_computable(dag, rule, way):
        return False
    replaced = [
        way.names[root.name]
        for root, result in zip(rule.roots, rule.results, strict=True)
        if result.operands is not None or way.names[result.name] != way.names[root.name]
    ]
    counts = any(old in (uses := uses_of(dag, old[0])) or not uses for old in replaced)
    # Loom looks for cycles as if each vertex had one output, and so may skip a harmless match.
    plain = {vertex: Node(props, _firsts(operands)) for vertex, (props, operands) in dag.items()}
    way = way._replace(names={name: _firsts(value) for name, value in way.names.items()})
    return counts and is_acyclic(rewritten(plain, rule, [way], max(dag) + 1))


def _firsts(value):
    return list(map(_firsts, value)) if isinstance(value, list) else value and (value[0], 0)
