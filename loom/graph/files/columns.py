"""What the names of columns and keys mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from loom.errors import FileError
from loom.graph.table_format import IN_PORT, unquoted

Roles = tuple[tuple[str, ...], ...]
"""For each column that a table must have, its names. The first is the one that Loom writes."""

VERTEX: Roles = (("id",),)
EDGE: Roles = (("src", "source", "from"), ("dst", "target", "to"))
LINK: Roles = (("source", "src", "from"), ("target", "dst", "to"))


class Layout(NamedTuple):
    """Positions of columns."""

    ids: list[int]
    port: int | None
    props: list[tuple[int, str]]


def has_roles(names: Sequence[str], roles: Roles) -> bool:
    return all(_find(names, *role) is not None for role in roles)


def layout_of(names: Sequence[str], roles: Roles, type_alias: bool = True) -> Layout:
    ids = _id_columns(names, roles)
    port = _find(names, IN_PORT) if len(roles) == 2 else None
    kind = _find(names, "_type", "type") if type_alias else _find(names, "_type")
    # `ID` or `Source` shows that capitals are the header's style, not part of the names.
    styled = not names[ids[0]].islower()
    props = [
        (position, "_type" if position == kind else _property_name(name.strip(), styled))
        for position, name in enumerate(names)
        if position not in ids and position != port
    ]
    for group in ([name.strip() for name in names], [name for _, name in props]):
        for name, count in Counter(group).items():
            if count > 1:
                raise FileError(f"there is more than one column {name!r}")
    return Layout(ids, port, props)


def _id_columns(names: Sequence[str], roles: Roles) -> list[int]:
    """Loom's own names; or else names that belong together; or else the only ones there are."""
    found = [{n: at for n in role if (at := _find(names, n)) is not None} for role in roles]
    for role, candidates in zip(roles, found, strict=True):
        if not candidates:
            raise FileError(f"there is no {' or '.join(map(repr, role))} among {list(names)}")
    sets = list(zip(*roles, strict=True))
    whole = [names for names in sets if all(map(dict.__contains__, found, names))]
    if len(whole) == 1 or sets[0] in whole:
        return [candidates[name] for candidates, name in zip(found, whole[0], strict=True)]
    positions = [position for candidates in found for position in candidates.values()]
    if len(positions) > len(roles):
        raise FileError(
            f"it is ambiguous which of {[names[at] for at in sorted(positions)]} are an edge's "
            f"ends; name those {' and '.join(map(repr, sets[0]))}"
        )
    return positions


def _property_name(name: str, styled: bool) -> str:
    is_styled = styled and not name.startswith('"') and (name.isupper() or name.istitle())
    return name.lower() if is_styled else unquoted(name)


def _find(names: Sequence[str], *wanted: str) -> int | None:
    folded = [name.strip().lower() for name in names]
    for name in wanted:
        for spellings in (names, folded):
            if name in spellings:
                return spellings.index(name)
    return None
