"""Follows one form of a term down from many vertices at once, and notes where each stops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from loom.engine.bindings import Bindings, Values
from loom.engine.terms.starred import operands_of
from loom.engine.why_not.faults import Faults
from loom.engine.why_not.probe import Kind
from loom.engine.why_not.wording import label
from loom.graph.bulk import NONE, Flags, Integers
from loom.graph.host import Host
from loom.language.selection import Applied, Fact, Form, Output, Same, Typed

_MOST_ROWS = 1 << 22
"""Each commutative operator doubles the rows."""

_Row = dict[str, tuple[int, int]]


class Walk:
    """`found` has the rows that got through. A root's output is NONE, which fits any."""

    def __init__(self, host: Host, root: str, vertices: Integers) -> None:
        self.host, self.found = host, Bindings({root: Values.of(vertices, NONE)})
        self.faults: list[Faults] = []
        self.steps = 0
        self._users: dict[str, str] = {}

    def follow(self, form: Form) -> Walk:
        """All that is known of a value is tested before its operands are."""
        waiting = sorted(form, key=lambda fact: isinstance(fact, Applied))
        while len(self.found) and (ready := [f for f in waiting if self._is_ready(f)]):
            waiting.remove(fact := ready[0])
            if isinstance(fact, Typed):
                self.typed(fact, [own for own in ready[1:] if isinstance(own, Typed)])
            elif isinstance(fact, Same):
                self._same(fact)
            elif isinstance(fact, Output):
                self._output(fact.value, fact.number)
                self._bind(
                    fact.other, Values.of(self.found.values[fact.value].vertices), fact.value
                )
            elif isinstance(fact, Applied):
                self._output(fact.value, 0)
                self._applied(fact)
        return self

    def typed(self, fact: Typed, others: Sequence[Typed] = ()) -> None:
        """A row that fails is the nearer, the more of the `others` it would pass.

        So of two commutative operands, the one that fits is not blamed for the other.
        """
        fits = self._has_type(fact)
        if fact.is_excluded:  # another form has these
            self.found, self.steps = self.found.take(~fits), self.steps + 1
            return
        user, wanted = self._users.get(fact.value), " | ".join(fact.types)

        def reason(row: _Row) -> str:
            subject = f"{self._label(row[user])} takes" if user else "the root is"
            return f"{subject} {self._label(row[fact.value])}, where the term has {wanted}"

        credits = np.zeros(len(fits), np.int64)
        for other in others:
            if not other.is_excluded:
                credits[self._has_type(other)] += 1
        self._require(fits, reason, credits=credits)

    def _has_type(self, fact: Typed) -> Flags:
        vertices = self.found.values[fact.value].vertices
        types, choice = self.host.store.props(vertices).get(("_type",)).distinct()
        return np.array([isinstance(t, str) and t in fact.types for t in types], bool).take(choice)

    def _is_ready(self, fact: Fact) -> bool:
        if isinstance(fact, Same):
            return fact.first in self.found.values
        return isinstance(fact, Typed | Output | Applied) and fact.value in self.found.values

    def _same(self, fact: Same) -> None:
        known, other = fact
        if other not in self.found.values:
            self._bind(other, self.found.values[known], known)
            return
        one, two = self.found.values[known], self.found.values[other]
        outputs_fit = (one.outputs == two.outputs) | (np.minimum(one.outputs, two.outputs) == NONE)
        name = "one value" if other.startswith("#") else other

        def reason(row: _Row) -> str:
            return f"{name} would be both {self._label(row[other])} and {self._label(row[known])}"

        self._require((one.vertices == two.vertices) & outputs_fit, reason)

    def _output(self, name: str, number: int) -> None:
        def reason(row: _Row) -> str:
            vertex, output = row[name]
            return f"output {output} of {label(self.host, vertex)} is used, not output {number}"

        self._require(np.isin(self.found.values[name].outputs, (number, NONE)), reason, steps=0)

    def _applied(self, fact: Applied) -> None:
        lists = operands_of(self.host, self.found.values[fact.value].vertices)
        items = Values.concat([lists.items, Values.of(np.array([NONE]))])
        slots = [*enumerate(fact.leading), *enumerate(fact.trailing, -len(fact.trailing))]
        fits = lists.sizes <= len(slots) if fact.rest is None else lists.sizes >= len(slots)
        for slot, name in slots:
            places = slot + lists.sizes * (slot < 0)
            is_there = (places >= 0) & (places < lists.sizes)
            operand = items.take(np.where(is_there, lists.starts + places, -1))
            fits &= (operand.vertices != NONE) == (name is not None)
            if name is not None:
                self._bind(name, operand, fact.value)
                self._users[name] = fact.value
        wanted = "at least " * (fact.rest is not None) + str(sum(bool(name) for _, name in slots))

        def reason(row: _Row) -> str:
            own = operands_of(self.host, np.array([row[fact.value][0]])).items.vertices
            count, gaps = int((own != NONE).sum()), (own == NONE).nonzero()[0]
            has = f"{count} operand{'s' * (count != 1)}" + "".join(
                f" and none in slot {slot}" for slot in gaps[:1]
            )
            return f"{self._label(row[fact.value])} has {has}, where the term has {wanted}"

        self._require(fits, reason)
        if fact.commutes:
            values, (first, second) = self.found.values, map(str, fact.leading)
            swapped = Bindings(values | {first: values[second], second: values[first]})
            self.found = Bindings.concat([self.found, swapped]).take(slice(_MOST_ROWS))

    def _bind(self, name: str, values: Values, like: str) -> None:
        self.found = Bindings(self.found.values | {name: values})
        if like in self._users:
            self._users[name] = self._users[like]

    def _require(
        self,
        fits: Flags,
        reason: Callable[[_Row], str],
        steps: int = 1,
        credits: Integers | None = None,
    ) -> None:
        def reasons(found: Bindings) -> list[str]:
            return [
                reason({n: (int(v[row]), int(o[row])) for n, (v, o) in found.values.items()})
                for row in range(len(found))
            ]

        credits = np.zeros(len(fits), np.int64) if credits is None or not self.steps else credits
        for credit in range(int(credits.max(initial=0)) + 1):
            failing = self.found.take(~fits & (credits == credit))
            self.faults.append(Faults(Kind.PART, failing, reasons, -self.steps - credit))
        self.found, self.steps = self.found.take(fits), self.steps + steps

    def _label(self, value: tuple[int, int]) -> str:
        return f"output {value[1]} of " * (value[1] > 0) + label(self.host, value[0])
