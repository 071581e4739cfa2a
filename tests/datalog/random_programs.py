"""Random programs and graphs, each spelt for Loom and for clingo.

A variable's letter says what it holds: `s` and `t` are strings, and all others integers.
"""

import itertools
import os
import re
from collections import defaultdict
from random import Random
from typing import NamedTuple

import clingo

from tests.support.graphs import build

TYPES = ("A", "B", "C")
INPUTS = {"e": "ii", "u": "i", "label": "is"}
_DECLARED = "input e(a, b). input u(a). input label(a, s).\n"
_PATHS = """
    path(A, B) :- edge(A, B). path(A, C) :- path(A, B), edge(B, C).
    indegree(V, N) :- type(V, _), N = #count{U : edge(U, V)}.
"""
_FRAGMENTS = [
    ("{0} => {1}", "edge({0}, {1})"),
    ("{0} => {1}", "edge({0}, {1})"),
    ("{0} {{A}} => {1}", 'edge({0}, {1}), type({0}, "A")'),
    ("{0} => {1} {{B | C}}", 'edge({0}, {1}), type({1}, ("B"; "C"))'),
    ("{0} => {1} => {2}", "edge({0}, {1}), edge({1}, {2})"),
    ("{0} =>+ {1}", "path({0}, {1})"),
    ("{0} {{B}} =>+ {1}", 'path({0}, {1}), type({0}, "B")'),
    ("{0} {{}}", "type({0}, _)"),
    ("{0} {{A}}", 'type({0}, "A")'),
    ("{0} {{w: 1}}", "w({0}, 1)"),
    ("{0} {{@in: 0}}", "indegree({0}, 0)"),
    ("A({1}, ...) as {0}", 'type({0}, "A"), operand({0}, 0, {1})'),
    ("_({1}, {2}) as {0}", "indegree({0}, 2), operand({0}, 0, {1}), operand({0}, 1, {2})"),
]
_TESTS = [
    ("{0} < {1}", "{0} < {1}"),
    ("{0} != {1}", "{0} != {1}"),
    ("{0} == {1} + 1", "{0} = {1} + 1"),
    ("{0} + {1} >= 3", "{0} + {1} >= 3"),
    ("not (e({0}, x), u(x))", "#count{{X : e({0}, X), u(X)}} = 0"),
    ("not (u({0}) or e({1}, _))", "not u({0}), not e({1}, _)"),
    ("not (u(x), x > {0})", "#count{{X : u(X), X > {0}}} = 0"),
    ("count(x: e(x, {0})) > 1", "#count{{X : e(X, {0})}} > 1"),
]
_GRAPH_TESTS = [
    ("{0}.w > 0", "w({0}, W{n}), W{n} > 0"),
    ("{0}._type == {1}._type", "type({0}, T{n}), type({1}, T{n})"),
    ("not {0} => {1}", "not edge({0}, {1})"),
    ("not {0} =>+ {1}", "not path({0}, {1})"),
    ("not {0} => _", "not edge({0}, _)"),
    ("not {0} {{A}}", 'not type({0}, "A")'),
    ("not {0} => _ {{B}}", '#count{{X : edge({0}, X), type(X, "B")}} = 0'),
]
_VALUES = [
    ("({0} + 1) % 5", "{2} = ({0} + 1) \\ 5"),
    ("({0} * {1}) % 4", "{2} = ({0} * {1}) \\ 4"),
    ("abs({0} - {1})", "{2} = |{0} - {1}|"),
    ("{0}", "{2} = {0}"),
    ("2", "{2} = 2"),
    ("count(x: e({0}, x))", "{2} = #count{{X : e({0}, X)}}"),
    (
        "count(x: u(x) or e(x, {1}), x < {0})",
        "{2} = #count{{X : u(X), X < {0}; X : e(X, {1}), X < {0}}}",
    ),
    ("sum(x: e(x, y), y <= {0}) % 5", "M{n} = #sum{{X, Y : e(X, Y), Y <= {0}}}, {2} = M{n} \\ 5"),
    ("max(x: e({0}, x))", "M{n} = #max{{X : e({0}, X)}}, M{n} != #inf, {2} = M{n}"),
    ("len(list(x: e(x, {0})))", "{2} = #count{{X : e(X, {0})}}"),
]
_CHOICES = [
    ("{2} in range({0})", "{2} = 0..{0} - 1"),
    ("{2} in [{0}, {1}, 1]", "{2} = ({0}; {1}; 1)"),
    ("(e({0}, {2}) or e({2}, {1}))", "either({0}, {1}, {2})"),
    ("(u({2}), {2} > {0} or {2} = {1})", "u({2}), above({0}, {1}, {2})"),
]
_FOR_CHOICES = """
    number(0..60).
    either(A, B, C) :- e(A, C), number(B). either(A, B, C) :- e(C, B), number(A).
    above(A, B, C) :- u(C), number(A), number(B), C > A. above(A, B, B) :- u(B), number(A).
"""


def seeds(count):
    """So many by default, and more with LOOM_EXAMPLES."""
    count = max(1, count * int(os.environ.get("LOOM_EXAMPLES", "40")) // 40)
    return [f"{os.environ.get('LOOM_SEED', '')}{number}" for number in range(count)]


def spelt(value):
    return f'"{value}"' if isinstance(value, str) else str(value)


def asp_facts(relations):
    atoms = ((name, row) for name, rows in relations.items() for row in rows)
    return "".join(f"{name}({', '.join(map(spelt, row))}).\n" for name, row in atoms)


def solve(text):
    """The one model of a stratified program."""
    control = clingo.Control(["--warn=none"])
    control.add(text)
    control.ground([("base", [])])
    relations = defaultdict(set)
    with control.solve(yield_=True) as models:
        for atom in next(iter(models)).symbols(atoms=True):
            relations[atom.name].add(tuple(map(_value, atom.arguments)))
    return relations


def _value(symbol):
    if symbol.type == clingo.SymbolType.Number:
        return symbol.number
    return symbol.string if symbol.type == clingo.SymbolType.String else str(symbol)


def rows_of(table):
    rows = (row.values() for row in table.to_pylist())
    return [tuple(tuple(v) if isinstance(v, list) else v for v in row) for row in rows]


class World:
    """A graph, and the rows of the inputs."""

    def __init__(self, random, *, acyclic=False, size=6):
        self.vertices = [{"_type": random.choice(TYPES)} for _ in range(size)]
        for props in random.sample(self.vertices, size - 1):
            props["w"] = random.randrange(3)
        pairs = list(
            (itertools.combinations if acyclic else itertools.permutations)(range(size), 2)
        )
        self.edges = random.sample(pairs, random.randint(size - 2, size + 3))
        self.facts = {
            "e": random.choices(pairs, k=random.randint(3, 9)),
            "u": [(vertex,) for vertex in random.sample(range(size), random.randint(1, 3))],
            "label": [(random.randrange(size), random.choice(TYPES)) for _ in range(5)],
        }

    def graph(self, host):
        return build(host, self.vertices, self.edges)

    def asp(self):
        numbered = list(enumerate(self.vertices))
        operands = [
            (vertex, slot, source)
            for vertex, _ in numbered
            for slot, source in enumerate(s for s, t in self.edges if t == vertex)
        ]
        own = {
            "type": [(vertex, props["_type"]) for vertex, props in numbered],
            "w": [(vertex, props["w"]) for vertex, props in numbered if "w" in props],
            "edge": self.edges,
            "operand": operands,
        }
        return asp_facts(self.facts | own) + _PATHS + _FOR_CHOICES


class Part(NamedTuple):
    loom: str
    asp: str
    relation: str | None = None
    """Of a positive atom."""


class Clause(NamedTuple):
    relation: str
    head: list[str]
    body: list[Part]


def _upper(argument):
    return argument.upper() if argument.isalpha() else argument


class RandomProgram:
    """Relations in layers. A layer may read itself, but negates or aggregates lower ones."""

    def __init__(self, seed, *, reads_graph):
        self.random, self._reads_graph = (random := Random(seed)), reads_graph
        self._numbers = itertools.count()
        self.kinds, self.aggregates, self.clauses = dict(INPUTS), {}, []
        self.derived = []
        for _ in range(random.randint(1, 3)):
            lower = [name for name in self.kinds if self.aggregates.get(name) != "list"]
            if random.random() < 0.25:
                name = self._declare(random.choice(["i", "ii", "ii", "si", "iii"]))
                self.aggregates[name] = random.choice(["count", "sum", "list", "min", "max"])
                self.clauses += [self._clause(name, lower, []) for _ in range(random.randint(1, 2))]
                continue
            shapes = random.choices(
                ["i", "ii", "ii", "ii", "iii", "is"], k=random.choice([1, 1, 2])
            )
            layer = [self._declare(shape) for shape in shapes]
            for name in layer:
                self.clauses.append(self._clause(name, lower, []))
                for _ in range(random.choice([0, 1, 1, 2])):
                    self.clauses.append(self._clause(name, lower, layer))

    @property
    def text(self):
        """Clause n is on line n + 2."""
        lines = []
        for name, head, body in self.clauses:
            last = f"{self.aggregates[name]}({head[-1]})" if name in self.aggregates else head[-1]
            parts = ", ".join(part.loom for part in body)
            lines.append(f"{name}({', '.join([*head[:-1], last])}) :- {parts}.\n")
        return _DECLARED + "".join(lines)

    def model(self, world):
        rules = []
        for number, (name, head, body) in enumerate(self.clauses):
            parts, head = ", ".join(part.asp for part in body), list(map(_upper, head))
            if name in self.aggregates:
                names = sorted(set(re.findall(r'(?<!")\b(?:[A-FST]|Any\d+)\b', parts)))
                name, head = f"{name}_of", [*head, f"way({', '.join([str(number), *names])})"]
            rules.append(f"{name}({', '.join(head)}) :- {parts}.")
        for name, aggregate in self.aggregates.items():
            keys = "".join(f"K{i}, " for i in range(len(self.kinds[name]) - 1))
            guard = f"{name}_of({keys}_, _), " if keys or aggregate in ("min", "max") else ""
            each = f"{'V, W' if aggregate == 'sum' else 'V'} : {name}_of({keys}V, W)"
            if aggregate != "list":
                rules.append(f"{name}({keys}N) :- {guard}N = #{aggregate}{{{each}}}.")
        model = solve(world.asp() + "\n".join(rules))
        for name in (name for name, own in self.aggregates.items() if own == "list"):
            lists = defaultdict(set, {(): set()} if len(self.kinds[name]) == 1 else {})
            for *key, value, _ in model[f"{name}_of"]:
                lists[tuple(key)].add(value)
            model[name] = {(*key, tuple(sorted(values))) for key, values in lists.items()}
        return model

    def follows(self, line, row, premises, model):
        """Whether the clause on that line gives the row, from these rows of its atoms alone."""
        _, head, body = self.clauses[line - 2]
        atoms = [part for part in body if part.relation]
        if any(" or " in part.loom and not part.loom.startswith("not") for part in body):
            return all(own in model[name] for name, own in premises)
        assert [part.relation for part in atoms] == [name for name, _ in premises]
        known = {name: rows for name, rows in model.items() if self.aggregates.get(name) != "list"}
        known |= {f"given{i}": [own] for i, (_, own) in enumerate(premises)}
        parts = [part.asp for part in body if not part.relation]
        parts += [f"given{i}{part.asp.removeprefix(part.relation)}" for i, part in enumerate(atoms)]
        rule = f"found({', '.join(map(_upper, head))}) :- {', '.join(parts)}."
        return row in solve(asp_facts(known) + rule)["found"]

    def _declare(self, kinds):
        self.kinds[name := f"r{len(self.derived)}"] = kinds
        self.derived.append(name)
        return name

    def _constant(self, kind):
        return spelt(self.random.choice(TYPES) if kind == "s" else self.random.randrange(5))

    def _atom(self, name, arguments, *, negated=False):
        anything = (lambda: "_") if negated else (lambda: f"Any{next(self._numbers)}")
        asp = [anything() if argument == "_" else _upper(argument) for argument in arguments]
        texts = (f"{'not ' * negated}{name}({', '.join(own)})" for own in (arguments, asp))
        return Part(*texts, None if negated else name)

    def _arguments(self, name, variables):
        def argument(kind):
            own, luck = [v for v in variables if (v in "st") == (kind == "s")], self.random.random()
            return "_" if luck < 0.1 else self.random.choice(own) if own and luck > 0.2 else None

        return [argument(kind) or self._constant(kind) for kind in self.kinds[name]]

    def _filled(self, forms, names):
        loom, asp = forms
        return Part(loom.format(*names), asp.format(*map(_upper, names), n=next(self._numbers)))

    def _link(self, lower, names):
        """Something that binds the first two names, or most often does."""
        pairs = [name for name in lower if self.kinds[name] == "ii"]
        if self._reads_graph and self.random.random() < 0.7:
            return self._filled(self.random.choice(_FRAGMENTS[:7]), names)
        return self._atom(self.random.choice(pairs), names[:2])

    def _clause(self, name, lower, layer):
        random, kinds = self.random, self.kinds[name]
        if layer and random.random() < 0.6:  # the shapes that the passes look for
            head = ["s" if kind == "s" else "abc"[i] for i, kind in enumerate(kinds)]
            moved = random.choice([variable for variable in head if variable != "s"])
            body = [self._atom(name, ["d" if variable == moved else variable for variable in head])]
            ends = random.sample([moved, "d"], 2)
            is_closure = kinds == "ii" and random.random() < 0.3
            body.append(self._atom(name, ends) if is_closure else self._link(lower, [*ends, "f"]))
        else:
            head, body = None, []
            for number in range(random.choice([1, 1, 2, 2, 3])):
                other = random.choice(layer if layer and not number else lower + layer)
                if self._reads_graph and other not in layer and random.random() < 0.6:
                    body.append(self._filled(random.choice(_FRAGMENTS), random.sample("abcd", 3)))
                else:
                    body.append(self._atom(other, self._arguments(other, "abcds")))
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            further = self._further(lower, _bound(body))
            # A recursion cannot give its values to an inner body that only compares them.
            body += [own for own in further if not (layer and re.search("[xy] [<>]", own.loom))]
        bound = _bound(body)
        random.shuffle(body)
        random.shuffle(bound)
        if head is None or not set(head) <= set(bound):
            own = {kind: [v for v in bound if (v in "st") == (kind == "s")] for kind in "is"}
            head = [
                own[kind][i % len(own[kind])]
                if own[kind] and random.random() < 0.93
                else self._constant(kind)
                for i, kind in enumerate(kinds)
            ]
        return Clause(name, head, body)

    def _further(self, lower, bound):
        """A test, a negation or an assignment."""
        random, numbers = self.random, [variable for variable in bound if variable not in "st"]
        if not numbers:
            return []
        names, luck = random.sample(numbers * 2, 2), random.random()
        if luck < 0.15:
            target = random.choice([name for name in "abcdf" if name not in names])
            return [self._filled(random.choice(_CHOICES), [*names, target])]
        if luck < 0.35:
            other = random.choice(lower)
            return [self._atom(other, self._arguments(other, bound), negated=True)]
        if luck < 0.6:
            loom, asp = random.choice(_VALUES)
            target = random.choice([name for name in "abcdf" if name not in names])
            return [self._filled((f"{{2}} = {loom}", asp), [*names, target])]
        if self._reads_graph and luck < 0.7:
            forms = ("t = {0}._type + ''", "type({0}, T)"), ("f = {0}.w + 0", "w({0}, F)")
            return [self._filled(random.choice(forms), names)]
        return [self._filled(random.choice(_TESTS + _GRAPH_TESTS * self._reads_graph), names)]


def _bound(body):
    return sorted({name for part in body for name in re.findall(r"\b[a-dfst]\b", part.loom)})


def goals(random, name, rows, width, count):
    """Goals with constants in subsets of the columns, each with the rows that it must give."""
    subsets = [s for n in range(width) for s in itertools.combinations(range(width), n + 1)]
    for known in random.sample(subsets, min(count, len(subsets))):
        like = [random.choice(sorted(rows)) for _ in range(2)]
        values = {column: like[random.random() < 0.15][column] for column in known}
        if any(isinstance(value, tuple) for value in values.values()):
            continue
        arguments = (spelt(values[i]) if i in values else f"v{i}" for i in range(width))
        fitting = (row for row in rows if all(row[i] == value for i, value in values.items()))
        rest = sorted(tuple(v for i, v in enumerate(row) if i not in values) for row in fitting)
        yield f"{name}({', '.join(arguments)})", rest
