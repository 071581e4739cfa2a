"""Which graphs a database has: their names and numbers, and the model that owns each body."""

from __future__ import annotations

from collections.abc import Iterable

from loom.errors import ArgumentError, UnknownNameError, did_you_mean
from loom.sql.stored.packed import Label


class Directory:
    """Change it, and walk through it, only with the catalog's lock."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.labels: dict[str, Label] = {}
        self.bodies: dict[str, list[str]] = {}
        """The names of each model's bodies, if it has any."""

    def add(self, number: int, label: Label) -> None:
        self.numbers[label.name] = number
        self.labels[label.name] = label
        if label.owner != label.name:
            self.bodies.setdefault(label.owner, []).append(label.name)

    def remove(self, name: str) -> None:
        del self.numbers[name]
        model = self.labels.pop(name).owner
        if model != name:
            self.bodies[model].remove(name)
            if not self.bodies[model]:
                del self.bodies[model]

    def number(self, name: str) -> int:
        if name not in self.numbers:
            advice = did_you_mean(name, self.numbers)
            raise UnknownNameError(f"there is no graph named {name!r}{advice}")
        return self.numbers[name]

    def owner(self, name: str) -> str:
        """The model that has this body, or else the graph itself."""
        return self.labels[name].owner

    def with_bodies(self, names: Iterable[str]) -> list[str]:
        return [own for name in names for own in (name, *self.bodies.get(name, ()))]

    def chosen(self, graphs: Iterable[str] | str | None) -> tuple[int, ...] | None:
        """The numbers of these graphs and their bodies. None stands for all."""
        names = [graphs] if isinstance(graphs, str) else graphs
        if names is None:
            return None
        return tuple(sorted(set(map(self.number, self.with_bodies(names)))))

    def refuse_body(self, label: Label) -> None:
        """A name stays with its model."""
        known = self.labels.get(label.name, label)
        if known.owner == label.name != label.owner:
            raise ArgumentError(
                f"a body of {label.owner!r} needs the name of the graph {label.name!r}"
            )
        if known.owner != label.owner:
            raise ArgumentError(
                f"{label.name!r} is a body of {known.owner!r}, and comes and goes only with that"
            )
