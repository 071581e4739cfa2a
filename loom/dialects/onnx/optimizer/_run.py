"""Run chosen rules of several programs to a fixed point, and count what they do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from loom import Graph, Program
from loom.dialects.onnx._prove import infer_shapes
from loom.dialects.onnx._sweep import SWEPT, is_removable
from loom.dialects.onnx.optimizer._keeping import keeping_named_values

_DEAD = "remove-dead"


class Run:
    """`growth` is how many bytes one rewrite may add. `is_nonempty` is the rules' `$nonempty`."""

    def __init__(
        self, programs: Sequence[Program], names: Sequence[str], growth: int, *, is_nonempty: bool
    ) -> None:
        self._programs = programs
        self._growth = growth
        self._is_nonempty = is_nonempty
        self.rewrites = dict.fromkeys(names, 0)

    def prepare(self, graph: Graph) -> None:
        infer_shapes(graph, self._growth, is_nonempty=self._is_nonempty)

    def apply(self, graph: Graph, names: Sequence[str], **params: Any) -> None:
        self.count(self.fired(graph, names, **params))

    def fired(self, graph: Graph, names: Sequence[str], **params: Any) -> dict[str, int]:
        """Run these rules to a fixed point, and give the counts of those that did something."""
        with keeping_named_values(graph):
            if _DEAD not in names:
                return self._settled(graph, names, params)
            # The dialect sweeps up after each pass, so dead nodes are sought only at both ends.
            graph.pmap[SWEPT] = 0
            counts = self._removed_dead(graph, params)
            counts += self._settled(graph, [name for name in names if name != _DEAD], params)
            counts += self._removed_dead(graph, params)
            return counts + Counter({_DEAD: graph.pmap.pop(SWEPT)})

    def _removed_dead(self, graph: Graph, params: dict[str, Any]) -> Counter[str]:
        unread = (vertex for vertex in graph.vertices if not graph.num_out_vx(vertex))
        has_dead = any(is_removable(graph.pmap[vertex]) for vertex in unread)
        return self._settled(graph, [_DEAD], params) if has_dead else Counter()

    def _settled(self, graph: Graph, names: Sequence[str], params: dict[str, Any]) -> Counter[str]:
        counts: Counter[str] = Counter()
        settled, turn = 0, 0
        while settled < len(self._programs):
            program = self._programs[turn % len(self._programs)]
            own = [rule.name for rule in program.rules if rule.name in names]
            result = program.rewrite(graph, params, only=own)
            for name, record in zip(own, result.rules.values(), strict=True):
                counts[name] += record.matches
            settled = 1 if result["modified"] else settled + 1
            turn += 1
        return +counts  # without the zeros

    def count(self, counts: dict[str, int]) -> None:
        for name, count in counts.items():
            self.rewrites[name] += count
