"""A slice of a slice, or of a concat, reads from where the elements came from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

from loom import edit
from loom.dialects.tensor._core import Props, TensorType, connect, parallel_edges
from loom.dialects.tensor._extensions import BUILT_IN, CONCAT, SLICE, Box
from loom.dialects.tensor._forms import Join, Slice, read_form
from loom.dialects.tensor._reader import Reader
from loom.dialects.tensor._writer import Writer
from loom.engine import Rule

_SELECT = f"""
    inner {{operation}} => t {{tensor}} => outer {{operation}};
    inner => u {{signature, name: "{SLICE}" | "{CONCAT}"}};
    outer => s {{signature, name: "{SLICE}"}}
"""


class SimplifySlices(Rule):
    """Takes each slice past the slice or concat that feeds it, which `RemoveDead` may then drop.

    A pair with an ordering edge on either operation stays, as that edge orders what follows.
    """

    def __init__(self) -> None:
        super().__init__("simplify-slices", "Simplify a slice of a concat or of a slice")

    def apply(self, graph: Any) -> bool:
        round_ = _Round(reader := Reader(graph))
        for inner, tensor, outer, _, _ in reader.match(_SELECT, shared=["s", "u"]):
            reader.producer(tensor)  # raises if the tensor has several producers
            round_.plan(inner, outer)
        if not round_.shortcuts:
            return False
        with edit(graph) as change:
            change.remove_vertices(round_.write())
        return True


class _Shortcut(NamedTuple):
    """A slice's result, as boxes of earlier tensors that lie side by side along `axis`."""

    result: int
    parts: list[tuple[int, Box]]
    axis: int
    ext: Props


class _Round:
    """Each rewrite keeps the values of all tensors, so any number of them go together.

    All are planned before the first is written, since one's result may be another's source.
    """

    def __init__(self, reader: Reader) -> None:
        self.reader, self._writer = reader, Writer(reader)
        self.shortcuts: dict[int, _Shortcut] = {}
        self._equal: dict[int, int] = {}  # results that are the whole of an earlier tensor
        self._forms: dict[int, Slice | Join | None] = {}
        self._offsets: dict[int, list[int]] = {}
        self._parts: dict[tuple[int, ...], int] = {}

    def plan(self, inner: int, outer: int) -> None:
        reader, feeder, sliced = self.reader, self._form(inner), self._form(outer)
        if feeder is None or not isinstance(sliced, Slice):
            return
        reader.producer(result := sliced.result)  # raises if it has several producers
        ext = {key: value for key, value in reader.ext(outer).items() if key != str(SLICE)}
        ext = BUILT_IN.normalize(ext, f"vertex {outer}")
        if isinstance(feeder, Slice):
            parts, axis = [(feeder.source, _shifted(sliced.box, feeder.box.start))], 0
        else:
            parts, axis = self._overlaps(feeder, sliced.box), feeder.axis
        self.shortcuts[outer] = _Shortcut(result, parts, axis, ext)
        # An output's name and a tensor's extensions would be lost with the tensor.
        is_marked = reader.graph.pmap[result].get("output_name") or reader.ext(result)
        source, box = parts[0]
        if len(parts) == 1 and box.shape == reader.type_of(source).shape and not is_marked:
            self._equal[result] = source

    def write(self) -> list[int]:
        """Add what takes the slices' place, and give the vertices that are to go."""
        graph, writer = self.reader.graph, self._writer
        for result, parts, axis, ext in self.shortcuts.values():
            if len(parts) > 1:
                writer.concat([self._part(*part) for part in parts], axis, result, ext)
            elif result not in self._equal:
                writer.slice(self._survivor(parts[0][0]), parts[0][1], result, ext)
        for tensor in self._equal:
            for operation in graph.out_vx(tensor):
                for use in parallel_edges(graph.pmap[tensor, operation]):
                    connect(graph, self._survivor(tensor), operation, dict(use))
        return [*self.shortcuts, *self._equal]

    def _form(self, vertex: int) -> Slice | Join | None:
        if vertex not in self._forms:
            form = read_form(self.reader, self.reader.operation(vertex))
            is_ordered = self.reader.before(vertex) or self.reader.after(vertex)
            self._forms[vertex] = None if is_ordered else form
        return self._forms[vertex]

    def _overlaps(self, join: Join, box: Box) -> list[tuple[int, Box]]:
        """Each piece that the box takes from, with the box in that piece's own coordinates."""
        axis, low, high = join.axis, box.start[join.axis], box.end[join.axis]
        if low == high:
            return [(join.pieces[0], box.with_range(axis, 0, 0))]
        if join.result not in self._offsets:
            sizes = (self.reader.type_of(piece).shape[axis] for piece in join.pieces)
            self._offsets[join.result] = list(accumulate(sizes, initial=0))
        offsets, found = self._offsets[join.result], []
        for position in range(bisect_right(offsets, low) - 1, bisect_left(offsets, high)):
            start, end = offsets[position : position + 2]
            if start < end:
                part = box.with_range(axis, max(low, start) - start, min(high, end) - start)
                found.append((join.pieces[position], part))
        return found

    def _survivor(self, tensor: int) -> int:
        passed = []
        while tensor in self._equal:
            passed.append(tensor)
            tensor = self._equal[tensor]
        self._equal.update(dict.fromkeys(passed, tensor))  # or a long chain is walked many times
        return tensor

    def _part(self, piece: int, box: Box) -> int:
        """The tensor for this box of `piece`.

        It is cached, or nested concats of one tensor would double the slices at each level.
        """
        whole = self.reader.type_of(piece)
        if box.shape == whole.shape:
            return self._survivor(piece)
        if (key := (piece, *box.start, *box.end)) not in self._parts:
            self._parts[key] = self._writer.tensor(TensorType(box.shape, whole.dtype))
            self._writer.slice(self._survivor(piece), box, self._parts[key], {})
        return self._parts[key]


def _shifted(box: Box, origin: list[int]) -> Box:
    return Box(
        start=[low + shift for low, shift in zip(box.start, origin, strict=True)],
        end=[high + shift for high, shift in zip(box.end, origin, strict=True)],
    )
