"""One form of a term to queries, which are planned as AQL's are, and conditions on their rows."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from loom.compile.resolve_pattern import Operand, Pair, Query, Test
from loom.compile.split_trees import Tree, split_tree
from loom.language.expression import Expression, Given, Read
from loom.language.pattern import TYPE_KEY
from loom.language.selection import (
    Absent,
    Applied,
    Condition,
    Form,
    Output,
    Same,
    Selection,
    Typed,
)
from loom.language.tokens import Source, tokenize
from loom.values import canonical

_HAS_NO_OPERANDS = Expression(
    ast.UnaryOp(ast.Not(), Given(Read("_", kind="count"))), "no operands", tokenize(Source(""))
)


class Located(NamedTuple):
    """Where a query's rows have a value: the node's column, and the output or its column."""

    node: int
    output: int
    is_column: bool = False


class Starred(NamedTuple):
    """A name such as `*xs`: the operands of `value`, less the first `before` and last `after`."""

    name: str
    value: str
    before: int
    after: int


@dataclass(frozen=True)
class Component:
    """Roots that share a vertex, and all that they hold."""

    query: Query
    values: dict[str, Located]
    starred: list[Starred]


@dataclass(frozen=True, eq=False)
class Branch:
    """One root of a component, and the values that lie under it."""

    root: str
    tree: Tree
    values: dict[str, Located]
    starred: list[Starred]
    counted: list[int]
    """The nodes whose edges a condition counts."""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([*self.values, *(rest.name for rest in self.starred)])

    @cached_property
    def inner(self) -> set[int]:
        """The nodes under the root whose own edges matter."""
        listed = (self.values[rest.value].node for rest in self.starred)
        return {*self.tree.operators, *listed, *self.counted} - {self.tree.root}

    @cached_property
    def depth(self) -> int:
        """How many lookups lead to the deepest of those."""
        return max((self.tree.depths[node] for node in self.inner), default=0)

    @cached_property
    def nested(self) -> set[tuple[tuple[Test, ...], tuple[Test, ...]]]:
        """The tests of each node that has an inner one as an operand, and that operand's."""
        links, tests = (lookup.link for lookup in self.tree.lookups), self.tree.tests
        return {(tests[own.target], tests[own.source]) for own in links if own.source in self.inner}

    def steps(self) -> Iterator[str]:
        """How it is matched, for people to read."""
        yield f"take each {self._label(self.tree.root)}"
        for link, *_ in self.tree.lookups:
            slot = "either operand" if link.slot is None else f"operand {link.slot}"
            yield f"  look up {self._label(link.source)}, as {slot} of {self._label(link.target)}"

    def _label(self, node: int) -> str:
        names = [name for name, place in self.values.items() if place.node == node]
        types = (test.operands for test in self.tree.tests[node] if test.operator == ":")
        words = [" | ".join(map(str, own)) for own in types]
        words += [name for name in names if not name.startswith("#")][:1]
        return " ".join(words) or "vertex"

    def may_match(self, types: Set[str]) -> bool:
        return not any(map(types.isdisjoint, self.tree.needed_types))


@dataclass
class Variant:
    components: list[Component] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    operators: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    """A value for each vertex that is not matched as an operator or a root."""
    applied: list[Applied] = field(default_factory=list)
    roots: tuple[str, ...] = ()

    @cached_property
    def counted(self) -> list[str]:
        """The values whose edges a condition counts."""
        reads = (read for condition in self.conditions for read in condition.reads)
        return [read.name for read in reads if read.kind == "degree"]

    @cached_property
    def typed(self) -> list[str]:
        """The values whose type is tested."""
        places = ((part, name, at) for part in self.components for name, at in part.values.items())
        return [name for part, name, at in places if part.query.tests[at.node]]

    @cached_property
    def branches(self) -> list[Branch]:
        return [
            self._branch(root, part)
            for root in self.roots
            for part in self.components
            if root in part.values
        ]

    @cached_property
    def shared_names(self) -> list[str]:
        """Those that all roots have under them."""
        return sorted(frozenset.intersection(*(branch.names for branch in self.branches)))

    def _branch(self, root: str, part: Component) -> Branch:
        tree = split_tree(part.query, part.values[root].node)
        carriers = {lookup.carrier for lookup in tree.lookups}
        values = {
            name: place
            for name, place in part.values.items()
            if place.node in tree.depths and (place.output in carriers or not place.is_column)
        }
        starred = [rest for rest in part.starred if rest.value in values]
        counted = [values[name].node for name in self.counted if name in values]
        return Branch(root, tree, values, starred, counted)


@lru_cache(maxsize=512)
def resolve_term(selection: Selection) -> list[Variant]:
    """Forms that contradict themselves are left out."""
    variants = (_Resolver(form, selection.roots).resolve() for form in selection.forms)
    return [variant for variant in variants if variant is not None]


class _Classes(dict[str, str]):
    """Union-find."""

    def __missing__(self, name: str) -> str:
        return name

    def find(self, name: str) -> str:
        while self[name] != name:
            name = self[name]
        return name

    def unite(self, first: str, second: str) -> None:
        self[self.find(first)] = self.find(second)


class _Resolver:
    def __init__(self, form: Form, roots: tuple[str, ...]) -> None:
        self.form, self.roots = form, roots
        self.values, self.vertices, self.parts = _Classes(), _Classes(), _Classes()
        self.applied = [fact for fact in form if isinstance(fact, Applied)]
        self.names = dict.fromkeys(roots)
        for fact in form:
            if isinstance(fact, Same | Output):
                for classes in (self.vertices, self.parts, *[self.values] * isinstance(fact, Same)):
                    classes.unite(fact[0], fact[1])
                self.names |= dict.fromkeys(fact[:2])
            elif isinstance(fact, Applied):
                self.names[fact.value] = None
                for operand in _listed(fact):
                    self.parts.unite(operand, fact.value)
                    self.names[operand] = None
        self.outputs: defaultdict[str, set[int]] = defaultdict(set)
        for fact in form:
            if isinstance(fact, Output | Applied):
                number = fact.number if isinstance(fact, Output) else 0
                self.outputs[self.values.find(fact.value)].add(number)
        for root in roots:
            self.outputs.setdefault(self.values.find(root), {0})

    def resolve(self) -> Variant | None:
        parts = list(dict.fromkeys(map(self.parts.find, self.roots)))
        bound = [name for name in self.names if self.parts.find(name) in parts]
        # Drop a form that contradicts itself. For example, a named pattern may leave an operand
        # out, while the term applies an operator to that operand.
        if (
            any(len(numbers) > 1 for numbers in self.outputs.values())
            or any(isinstance(fact, Absent) and fact.value in bound for fact in self.form)
            or any(fact.value not in bound for fact in self.applied)
        ):
            return None
        variant = Variant(applied=self.applied, roots=self.roots)
        variant.conditions = [fact for fact in self.form if isinstance(fact, Condition)]
        variant.operators = [*self.roots, *(fact.value for fact in self.applied)]
        operators = set(map(self.vertices.find, variant.operators))
        variant.variables = sorted(set(map(self.vertices.find, bound)) - operators)
        for part in parts:
            names = [name for name in bound if self.parts.find(name) == part]
            variant.components.append(self._component(names, variant.conditions))
        return variant

    def _component(self, names: list[str], conditions: list[Condition]) -> Component:
        vertices = list(dict.fromkeys(map(self.vertices.find, names)))
        nodes = {name: vertices.index(self.vertices.find(name)) for name in names}
        tests: list[list[Test]] = [[] for _ in vertices]
        for fact in self.form:
            if isinstance(fact, Typed) and fact.value in nodes:
                types = tuple(str(canonical(name)) for name in fact.types)
                tests[nodes[fact.value]].append(
                    Test(TYPE_KEY, "!=" if fact.is_excluded else ":", types)
                )
        links: list[Operand] = []
        swaps: list[Pair] = []
        carriers: defaultdict[str, list[int]] = defaultdict(list)
        starred = []
        for fact in (fact for fact in self.applied if fact.value in nodes):
            slots = [*enumerate(fact.leading), *enumerate(fact.trailing, -len(fact.trailing))]
            count = len(_listed(fact)) if fact.rest is None else None
            swaps += [(len(links), len(links) + 1)] * fact.commutes
            for slot, operand in ((slot, operand) for slot, operand in slots if operand):
                (output,) = self.outputs.get(value := self.values.find(operand)) or (None,)
                if output is None:
                    carriers[value].append(len(links))
                place = (None, 0) if fact.commutes else (slot, len(fact.trailing) * (slot >= 0))
                ends = nodes[operand], nodes[fact.value]
                links.append(Operand(*ends, (), place[0], place[1], count, output))
            if fact.rest or count == 0:
                rest = fact.rest or f"{fact.value} operands"
                starred.append(
                    Starred(
                        rest,
                        fact.value,
                        *(map(len, (fact.leading, fact.trailing)) if fact.rest else (0, 0)),
                    )
                )
                conditions += [Condition(_HAS_NO_OPERANDS, {"_": rest})] * (count == 0)
        columns = {value: len(vertices) + i for i, value in enumerate(carriers)}
        query = Query(
            tuple(vertices),
            tuple(map(tuple, tests)),
            tuple(links),
            induced=False,
            shared=frozenset(nodes.values()),
            swaps=tuple(swaps),
            carriers=tuple(map(tuple, carriers.values())),
        )
        values = {}
        for name, node in nodes.items():
            (output,) = self.outputs.get(value := self.values.find(name)) or (
                columns.get(value, 0),
            )
            values[name] = Located(node, output, value in columns)
        return Component(query, values, starred)


def _listed(fact: Applied) -> list[str]:
    return [operand for operand in (*fact.leading, *fact.trailing) if operand is not None]
