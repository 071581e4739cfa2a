"""What the two sides of a rule say, before any graph is involved."""

from dataclasses import dataclass

from tests.support.shape import Shape


@dataclass
class Rule:
    lhs: Shape
    rhs: Shape

    @property
    def deleted(self):
        return [name for name in self.lhs.nodes if name not in self.rhs.nodes]

    @property
    def created(self):
        return [name for name in self.rhs.nodes if name not in self.lhs.nodes]

    @property
    def lost_edges(self):
        return [edge for edge in self.lhs.edges if edge not in self.rhs.edges]

    def in_heirs(self, name):
        return self._heirs(name, self.rhs.rewire_in)

    def out_heirs(self, name):
        return self._heirs(name, self.rhs.rewire_out)

    def _heirs(self, name, rewires):
        if name in self.rhs.nodes:
            return [name]
        return [receiver for receiver, sources in rewires.items() if name in sources]

    def implied(self):
        """Each edge that rewiring implies inside a match, with its origins in LHS order."""
        origins = {}
        for u, v in self.lhs.edges:
            if u in self.deleted or v in self.deleted:
                for s in self.out_heirs(u):
                    for t in self.in_heirs(v):
                        if s != t:
                            origins.setdefault((s, t), []).append((u, v))
        return origins

    def lost_input(self, target):
        """The one input that a preserved node loses, unless a rewire already replaces it."""
        lost = [edge for edge in self.lost_edges if edge[1] == target]
        replaced = [o for (_, t), origins in self.implied().items() if t == target for o in origins]
        return lost[0] if len(lost) == 1 and lost[0] not in replaced else None

    def carrier(self, name, origin_source):
        """The deleted node whose edge from `name` carried what a new edge from `name` carries."""
        options = [t for s, t in self.lhs.edges if s == name and t in self.deleted]
        direct = [t for t in options if t == origin_source]
        leading = [t for t in options if origin_source in self._reachable(t)]
        return next(iter(direct + leading + options), None)

    def _reachable(self, name):
        reached = {name}
        for _ in self.lhs.nodes:
            reached |= {t for s, t in self.lhs.edges if s in reached}
        return reached
