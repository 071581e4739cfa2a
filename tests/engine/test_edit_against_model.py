"""Random nested edits, of which some fail, against plain dicts."""

import pickle
from contextlib import suppress
from copy import deepcopy

from hypothesis import note

from loom import Graph, edit
from loom.engine import Processor
from tests.support.brute_force import find_matches
from tests.support.budget import random_cases
from tests.support.edits import random_edit
from tests.support.graphs import random_graph, state, table_of
from tests.support.model import plain
from tests.support.overlap import without_conflicts
from tests.support.sequential import rewrite
from tests.support.strategies import edge_props, random_pattern, random_rule, vertex_props

LARGEST = 14


class Session:
    """Makes each step on both the model and the graph."""

    def __init__(self, host, random):
        self.random, self.processor = random, Processor(snapshot=False)
        self.model, self.graph = random_graph(host, random)
        self.kept = {v: self.graph.pmap[v] for v in self.some_vertices()}

    def some_vertices(self):
        vertices = list(self.model.vertices)
        return self.random.sample(vertices, min(len(vertices), self.random.randint(1, 4)))

    def block(self, depth=0):
        before, kept, fails = deepcopy(self.model), dict(self.kept), self.random.random() < 0.5
        with suppress(ZeroDivisionError), edit(self.graph) as change:
            for _ in range(self.random.randint(1, 5)):
                if depth < 2 and self.random.random() < 0.2:
                    self.block(depth + 1)
                else:
                    self.step(change)
            if fails:
                note(f"undo, at depth {depth}")
                self.model, self.kept = before, kept
                raise ZeroDivisionError

    def step(self, change):
        steps = [self.add_vertices, self.add_edges, self.set, self.remove_vertices, self.redirect]
        steps += [self.ordinary, self.ordinary, self.write_kept, self.match, self.rewrite]
        step = self.random.choice(steps) if len(self.model.vertices) > 2 else self.add_vertices
        note(f"{step.__name__} {step(change)}")

    def add_vertices(self, change):
        rows = [vertex_props(self.random) | {"row": row} for row in range(3)]
        assert change.add_vertices(table_of(rows)) == list(map(self.model.add_vertex, rows))

    def add_edges(self, change):
        pairs = [(s, t) for s in self.some_vertices() for t in self.some_vertices()[:2]]
        pairs = self.random.choices(pairs, k=4)
        pairs = [(s, t) for s, t in pairs if s != t or self.model.loops]
        rows = [edge_props(self.random) for _ in pairs]
        change.add_edges(table_of(rows, src=[s for s, _ in pairs], dst=[t for _, t in pairs]))
        for pair, props in zip(pairs, rows, strict=True):
            if pair in self.model.edges:
                self.add_uses(pair, props)
            else:
                self.model.add_edge(*pair, props)
        return pairs

    def add_uses(self, edge, props):
        further = props.pop("_also", [])
        self.model.edges[edge].setdefault("_also", []).extend([props, *further])

    def set(self, change):
        rows = {vertex: vertex_props(self.random) for vertex in self.some_vertices()}
        change.set(table_of(rows.values(), id=list(rows)))
        for vertex, props in rows.items():
            self.model.vertices[vertex].update(props)
        return rows

    def remove_vertices(self, change):
        change.remove_vertices(vertices := self.some_vertices()[:2])
        for vertex in vertices:
            self.model.remove_vertex(vertex)
        return vertices

    def redirect(self, change):
        model, before = self.model, deepcopy(self.model)
        heirs = {old: self.some_vertices()[0] for old in self.some_vertices()}
        change.redirect({"old": list(heirs), "new": list(heirs.values())})
        moving = [(s, t) for s, new in heirs.items() for t in model.outs[s] if new != s]
        moving = [(s, t) for s, t in moving if model.loops or heirs[s] != t]
        for edge in moving:
            model.remove_edge(*edge)
        added = {}
        for old, target in sorted(moving, key=lambda edge: before.ins[edge[1]].index(edge[0])):
            if (edge := (heirs[old], target)) in model.edges:
                self.add_uses(edge, before.edges[old, target])
            else:
                model.edges[edge], added[old, target] = before.edges[old, target], edge
        for new, target in (added[edge] for edge in moving if edge in added):
            model.outs[new].append(target)
        for target, sources in before.ins.items():
            staying = [s for s in sources if (s, target) in added or (s, target) not in moving]
            model.ins[target] = [heirs[s] if (s, target) in added else s for s in staying]
        return heirs

    def ordinary(self, change):
        made = random_edit(self.random, self.model, self.graph)
        if made.startswith("_replace_props"):  # which lets go of the dict that was there
            self.kept = {v: self.graph.pmap[v] for v in self.kept if v in self.model.vertices}
        return made

    def write_kept(self, change):
        for vertex in self.kept.keys() & self.model.vertices:
            self.kept[vertex]["k"] = self.model.vertices[vertex]["k"] = self.random.randrange(3)

    def match(self, change=None):
        shape = random_pattern(self.random, self.model)
        assert self.processor.run(self.graph, shape.text)["matches"] == find_matches(
            self.model, shape
        )

    def rewrite(self, change):
        if len(self.model.vertices) > LARGEST:
            return None
        shape = random_pattern(self.random, self.model)
        rule = random_rule(self.random, shape, loops=self.model.loops)
        self.processor.run(self.graph, shape.text, rewrite=rule.rhs.text, overlap="skip", max_n=3)
        applied = without_conflicts(self.model, rule, find_matches(self.model, shape, max_n=3))
        self.model = rewrite(self.model, rule, applied)
        return rule


@random_cases(stored=0.2)
def test_edits_are_those_of_the_model(host, random):
    session = Session(host, random)
    for _ in range(3):
        session.block()
        model, graph = session.model, session.graph
        assert state(graph) == model.state()
        for vertex in session.kept.keys() & model.vertices:
            assert plain(session.kept[vertex]) == plain(model.vertices[vertex])
        if len(model.vertices) > LARGEST:
            break
        session.match()
    if hasattr(graph, "load"):
        graph = graph.load()
    if isinstance(graph, Graph):
        graph = pickle.loads(pickle.dumps(graph))
        assert state(graph) == model.state()
    assert graph.add_vx() == model.next_id
