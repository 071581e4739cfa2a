"""What the names of columns and keys mean."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from loom.errors import FileError
from loom.graph.files.records import IN_PORT

Roles = tuple[tuple[str, ...], ...]
"""For each column that a table must have, its names in order of preference."""

VERTEX: Roles = (("id",),)
EDGE: Roles = (("src", "source", "from"), ("dst", "target", "to"))
LINK: Roles = (("source", "src", "from"), ("target", "dst", "to"))


class Layout(NamedTuple):
    """Positions of columns."""

    ids: list[int]
    port: int | None
    props: list[tuple[int, str]]


def has_roles(names: Sequence[str], roles: Roles) -> bool:
    return all(_find(names, role) is not None for role in roles)


def layout_of(names: Sequence[str], roles: Roles, type_alias: bool = True) -> Layout:
    ids = []
    for role in roles:
        if (position := _find(names, role)) is None:
            raise FileError(f"there is no {' or '.join(map(repr, role))} among {list(names)}")
        ids.append(position)
    port = _find(names, (IN_PORT,)) if len(roles) == 2 else None
    kind = _find(names, ("_type", "type") if type_alias else ("_type",))
    # `ID` or `Source` shows that capitals are the header's style, not part of the names.
    styled = not names[ids[0]].islower()
    props = [
        (position, "_type" if position == kind else property_name(name, styled))
        for position, name in enumerate(names)
        if position not in ids and position != port
    ]
    for group in ([name.strip() for name in names], [name for _, name in props]):
        for name, count in Counter(group).items():
            if count > 1:
                raise FileError(f"there is more than one column {name!r}")
    return Layout(ids, port, props)


def property_name(name: str, styled: bool = False) -> str:
    name = name.strip()
    if name.startswith('"'):
        try:
            return str(json.loads(name))
        except ValueError:
            return name
    return name.lower() if styled and (name.isupper() or name.istitle()) else name


def _find(names: Sequence[str], wanted: tuple[str, ...]) -> int | None:
    folded = [name.strip().lower() for name in names]
    for name in wanted:
        for spellings in (names, folded):
            if name in spellings:
                return spellings.index(name)
    return None
