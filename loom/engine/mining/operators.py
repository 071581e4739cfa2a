"""The operators of many graphs and their operands, as arrays."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loom.graph.bulk import NONE, Integers, distinct

_MASK_BITS = 62


class Signature(NamedTuple):
    """What a term can say of one operator alone."""

    type: str
    width: int
    gaps: int
    """A bit for each slot that is empty, though a later one is filled."""

    @property
    def slots(self) -> list[int]:
        return [slot for slot in range(self.width) if not self.gaps >> slot & 1]

    def matches(self, other: Signature) -> bool:
        """A term writes a gap as an optional operand, which may be there too."""
        return self[:2] == other[:2] and not other.gaps & ~self.gaps


class Operators:
    """Vertices are numbered from 0, graph after graph. A signature is known by its position."""

    def __init__(
        self, batches: Iterable[pa.Table], type_codes: Mapping[str, int], models: Mapping[int, int]
    ) -> None:
        """`models` has the number of each graph's model. A model's graphs follow one another."""
        self._models = models
        self._types = {
            code: json.loads(text) for text, code in type_codes.items() if text[0] == '"'
        }
        self._positions: dict[Signature, int] = {}
        self._vertex_count = self._slot_count = 0
        empty = [np.zeros(0, np.int32)] * 5
        columns = zip(empty, *(self._arrays(rows) for rows in batches if len(rows)), strict=True)
        self.model, self.signature, self._first_slot, self._source, self._output = map(
            np.concatenate, columns
        )
        self.signatures = list(self._positions)

    def operands(self, vertices: Integers, slot: int) -> tuple[Integers, Integers]:
        """The vertex that each has in this slot, and which of its outputs."""
        rows = self._first_slot[vertices] + slot
        return self._source[rows], self._output[rows]

    @cached_property
    def matched_by(self) -> list[list[int]]:
        """For each signature, those of the operators that it matches."""
        return [
            [i for i, other in enumerate(self.signatures) if own.matches(other)]
            if own.gaps
            else [position]
            for position, own in enumerate(self.signatures)
        ]

    def _arrays(self, rows: pa.Table) -> list[Integers]:
        graph, target, slot, code, source, output = (own.to_numpy() for own in rows.columns)
        ids, ranks = np.unique(np.concatenate([target, source]), return_inverse=True)
        keys = np.tile(graph.astype(np.int64), 2) * len(ids) + ranks
        vertices = distinct(keys)
        target, source = np.split(vertices.searchsorted(keys), 2)

        codes, widths, filled = np.zeros((3, len(vertices)), np.int64)
        codes[target] = code
        np.maximum.at(widths, target, slot + 1)
        np.add.at(filled, target, 1 << np.minimum(slot, _MASK_BITS).astype(np.int64))
        has_gaps = np.bincount(target, minlength=len(vertices)) < widths
        widths[has_gaps & (widths > _MASK_BITS)] = 0  # no term can have so many optional operands
        gaps = np.where(has_gaps & (widths > 0), (1 << widths * has_gaps) - 1 - filled, 0)

        first_slots, kept = np.cumsum(widths) - widths, widths[target] > 0
        sources, outputs = np.full((2, widths.sum()), NONE)
        places = (first_slots[target] + slot)[kept]
        sources[places], outputs[places] = source[kept] + self._vertex_count, output[kept]
        first_slots += self._slot_count
        self._vertex_count += len(vertices)
        self._slot_count += len(sources)
        signatures = self._signatures(codes, widths, gaps)
        graphs, places = np.unique(vertices // len(ids), return_inverse=True)
        models = np.array([self._models[number] for number in graphs.tolist()])
        arrays = models[places], signatures, first_slots, sources, outputs
        return [array.astype(np.int32) for array in arrays]

    def _signatures(self, codes: Integers, widths: Integers, gaps: Integers) -> Integers:
        masks, mask_ranks = np.unique(gaps, return_inverse=True)
        keys = (codes * (widths.max() + 1) + widths) * len(masks) + mask_ranks
        _, examples, ranks = np.unique(keys, return_index=True, return_inverse=True)
        positions = [self._position(codes[i], int(widths[i]), int(gaps[i])) for i in examples]
        return np.array(positions)[ranks]

    def _position(self, code: int, width: int, gaps: int) -> int:
        """An `Output` only marks a graph's result, and so is no operator."""
        if not width or (name := self._types.get(code, "Output")) == "Output":
            return NONE
        return self._positions.setdefault(Signature(name, width, gaps), len(self._positions))
