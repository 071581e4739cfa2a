"""Random DAGs, and rules that are drawn from them so that most have matches."""

from loom import Graph
from loom.language.statements import read_statements
from loom.language.tokens import Source
from tests.support.graphs import build, moved_to
from tests.support.naive_terms import Check, Named, Node, Rule, Star, Term, uses_of

TYPES = "ABC"


def _k(dag, value):
    return value and dag[value[0]].props.get("k")


def _equal(first, second):
    return first is not None and first == second


def _variable(name):
    return Term(name=name)


IN_BRACES = [
    Check("k: 1", lambda dag, value: _k(dag, value) == 1),
    Check("k != 0", lambda dag, value: _k(dag, value) != 0),
    Check("A | B", lambda dag, value: dag[value[0]].props["_type"] in "AB"),
    Check("@uses: 1", lambda dag, value: len(uses_of(dag, value[0])) == 1),
    Check("@uses < 3", lambda dag, value: len(uses_of(dag, value[0])) < 3),
]
MAYBE = Named("maybe", ["x"], [(_variable("x"), None), (Term(["A"], [_variable("x")]), None)])
PAIR = Named(
    "pair",
    ["x", "y"],
    [
        (Term(["A", "B"], [_variable("x"), _variable("y")]), None),
        (
            Term(["C"], [_variable("y"), _variable("x")], name="c"),
            Check("c.k != 2", lambda dag, names: _k(dag, names["c"]) != 2),
        ),
    ],
)


def file_of(rules, commutative=""):
    statements = [f"rule r{number}: {rule}." for number, rule in enumerate(rules)]
    declared = [f"commutative {', '.join(commutative)}."] if commutative else []
    return "\n".join([*declared, str(MAYBE), str(PAIR), *statements])


def sides_of(rule, commutative):
    """As read from a file, since only that has named patterns and commutative types."""
    return read_statements(Source(file_of([rule], commutative)), ()).rules[0].sides


def random_dag(random, size=14):
    """Operands are mostly recent, so there are chains, shared subterms and repeats."""
    ids, dag = random.sample(range(size), size), {}
    types = TYPES[: random.randint(1, 3)]
    for position, vertex in enumerate(ids):
        earlier = ids[max(0, position - random.choice([1, 2, 3, size])) : position]
        count = random.choice([0, 1, 1, 1, 2, 2, 2, 2, 3]) if earlier else 0
        operands = [(random.choice(earlier), int(random.random() < 0.12)) for _ in range(count)]
        if count > 1 and random.random() < 0.1:
            operands[random.randrange(count - 1)] = None
        props = {"k": random.randrange(3)} if random.random() < 0.85 else {}
        dag[vertex] = Node({"_type": random.choice(types), **props}, operands)
    return dict(sorted(dag.items()))


def graph_of(host, dag, random):
    """Some vertices have their operands in port order, and the others have `index`."""
    edges = []
    for vertex, (_, operands) in dag.items():
        slots = [slot for slot, value in enumerate(operands) if value]
        indexed = len({operands[s][0] for s in slots}) < len(operands) or random.random() < 0.5
        uses = {}
        for slot in random.sample(slots, len(slots)) if indexed else slots:
            source, output = operands[slot]
            props = {"index": slot} if indexed else {}
            uses.setdefault(source, []).append(props | {"output": output} if output else props)
        for source, (first, *also) in uses.items():
            edges.append((source, vertex, first | {"_also": also} if also else first))
    return moved_to(host, build(Graph, [node.props for node in dag.values()], edges))


def dag_of(graph):
    dag = {}
    for vertex in graph.vertices:
        uses = [
            (source, use)
            for source in graph.in_vx(vertex)
            for use in [graph.pmap[source, vertex], *graph.pmap[source, vertex].get("_also", [])]
        ]
        slots = {
            use.get("index", place): (source, use.get("output", 0))
            for place, (source, use) in enumerate(uses)
        }
        assert len(slots) == len(uses), f"two operands of {vertex} share a slot"
        operands = [slots.get(slot) for slot in range(max(slots, default=-1) + 1)]
        dag[vertex] = Node(dict(graph.pmap[vertex]), operands)
    for vertex in dag:
        users = [user for user in dag if vertex in graph.in_vx(user)]
        assert sorted(graph.out_vx(vertex)) == sorted(users)
    return dag


class RuleMaker:
    """With `plain`, the rule needs no file, and its only choice is the order of operands."""

    def __init__(self, random, dag, *, plain=False):
        self.random, self.dag, self.plain = random, dag, plain
        self.names, self.stars, self.optional = {}, {}, []
        self.forks = 0 if plain else 3

    def rule(self, roots=1):
        random, dag = self.random, self.dag
        inner = [vertex for vertex in dag if dag[vertex].operands] or list(dag)
        terms = []
        for number in range(roots):
            # A further root is often a sibling of the first.
            near = [v for v in inner if set(dag[v].operands) & {*self.names}]
            value = random.choice(near or inner), int(random.random() < 0.08)
            terms.append(self._operator(value, random.choice([1, 2, 2, 3]) if roots < 2 else 1))
            terms[-1].name = f"r{number}"
        self.values = [*self.names.values(), *self.optional, *(term.name for term in terms)]
        rule = Rule(terms, self._check() if self._chance(0.5) else None)
        if self._chance(0.15):
            kept = _variable(random.choice([*self.names.values(), "r0"]))
            rule.unless = Term([random.choice(TYPES)], [kept, Star(None)])
        return rule

    def result(self, types, names, depth=2):
        """A term of these types and names."""
        random = self.random
        if names and (not depth or self._chance(0.4)):
            return _variable(random.choice(names))
        count = random.randint(0, 3) if names else 0
        operands = [self.result(types, names, depth - 1) for _ in range(count)]
        if self.stars and self._chance(0.7):
            operands.insert(random.randint(0, count), Star(random.choice([*self.stars.values()])))
        term = Term([random.choice(types)], operands, output=1 if self._chance(0.1) else None)
        term.copies = random.choice(self.values) if self._chance(0.3) else None
        return term

    def _chance(self, probability):
        return self.random.random() < probability

    def _forks(self, probability):
        self.forks -= (does := self.forks > 0 and self._chance(probability))
        return does

    def _name(self, value):
        if self.names and self._chance(0.05):
            return self.random.choice([*self.names.values()])
        if value in self.names and self._chance(0.3):
            value = len(self.names)
        return self.names.setdefault(value, f"x{len(self.names)}")

    def _term(self, value, depth):
        if value is None or self._forks(0.06):
            self.optional.append(f"o{len(self.optional)}")
            return Term(name=self.optional[-1], optional=True)
        if self._forks(0.1):
            return Term(MAYBE, [self._required(value, depth)])
        return self._required(value, depth)

    def _required(self, value, depth):
        if depth and self._chance(0.65):
            term = self._operator(value, depth)
            term.name = self._name(value) if self._chance(0.3) else None
        else:
            term = _variable(self._name(value) if self._chance(0.9) else None)
        term.check = self.random.choice(IN_BRACES) if self._chance(0.15) else None
        return term

    def _operator(self, value, depth):
        random, (props, values) = self.random, self.dag[value[0]]
        if len(values) == 2 and all(values):
            values = values[::-1] if self._chance(0.15) else values
            if not value[1] and self._forks(0.15):
                return Term(PAIR, [self._required(operand, depth - 1) for operand in values])
        types = [props["_type"]]
        if self._forks(0.2):
            types = random.choice([[], random.sample(TYPES, 2)])
        if self._chance(0.25):
            start, stop = sorted(random.choices(range(len(values) + 1), k=2))
            start, stop = (start, stop) if all(values) else (0, len(values))
            rest = tuple(values[start:stop])
            is_named = self.plain or self._chance(0.7)
            star = Star(self.stars.setdefault(rest, f"s{len(self.stars)}") if is_named else None)
            operands = [self._required(operand, depth - 1) for operand in values[:start]]
            operands += [star, *(self._required(operand, depth - 1) for operand in values[stop:])]
        else:
            operands = [self._term(operand, depth - 1) for operand in values]
        return Term(types, operands, output=value[1] or None)

    def _check(self):
        a, b = self.random.choices(self.values, k=2)
        checks = [
            Check(f"{a}.k == {b}.k", lambda g, n: _equal(_k(g, n[a]), _k(g, n[b]))),
            Check(f"{a}.k <= {b}.k", lambda g, n: _k(g, n[a]) <= _k(g, n[b])),
            Check(f"{a} >= {b}", lambda g, n: n[a][0] >= n[b][0]),
            Check(f"{a} is None or {a}.k != 1", lambda g, n: _k(g, n[a]) != 1),
        ]
        for s in self.stars.values():
            checks += [
                Check(f"len({s}) != 1", lambda g, n, s=s: len(n[s]) != 1),
                Check(
                    f"all(v.k != 0 for v in {s})",
                    lambda g, n, s=s: all(_k(g, value) != 0 for value in n[s]),
                ),
            ]
        return self.random.choice(checks)


def merging_rule(random):
    """Of two vertices that have something in common, the later gives way."""
    x, anything = _variable("x"), _variable(None)
    operands = random.choice([[Star("s")], [x, Star(None)], [anything, x], [anything, Star("s")]])
    kind = random.choice([[], ["A"]])
    check = Check(
        "r0 < r1 and r0.k == r1.k",
        lambda g, n: n["r0"] < n["r1"] and _equal(_k(g, n["r0"]), _k(g, n["r1"])),
    )
    roots = [Term(kind, operands, name) for name in ("r0", "r1")]
    return Rule(roots, check, results=[_variable("r0")] * 2)


def shown(way, names):
    """As a match table has it: vertices without their outputs."""

    def vertex(value):
        return [v and v[0] for v in value] if isinstance(value, list) else value and value[0]

    return {name: vertex(way.names.get(name)) for name in names}
