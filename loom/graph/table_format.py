"""What tables of vertices and edges hold besides properties, in Arrow and in files alike."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from loom.codec import untagged
from loom.errors import FileError
from loom.values import NO_PROPS, Props

FORMAT_VERSION = 1
METADATA_KEY = b"loom"
"""Under which an Arrow schema has the header."""
IN_PORT = "_in_port"
"""An edge's place among its target's inputs, written only where row order does not give it."""


class Header(NamedTuple):
    """What belongs to the graph as a whole."""

    props: Props = NO_PROPS
    next_id: int = 0
    loops: bool = False


def read_header(fields: Any, place: object) -> Header:
    """From parsed JSON. Comes first, as a newer format may differ in all else."""
    if not isinstance(fields, dict):
        raise FileError(f"{place}: the graph's properties must be a JSON object")
    if "_loom" not in fields:
        return Header(fields)
    header = fields["_loom"]
    version = header.get("version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise FileError(f"{place}: '_loom' has no valid format version")
    if version > FORMAT_VERSION:
        raise FileError(
            f"{place}: the format version is {version}, and this Loom reads up to "
            f"{FORMAT_VERSION}; upgrade Loom"
        )
    next_id = header.get("next_id", 0)
    if type(next_id) is not int or not 0 <= next_id < 2**63:
        raise FileError(f"{place}: next_id {next_id!r} is not a vertex ID")
    try:
        props = {unquoted(key): untagged(value) for key, value in fields.items() if key != "_loom"}
    except FileError as error:
        raise FileError(f"{place}: {error}") from None
    return Header(props, next_id, header.get("loops") is True)


def header_of(metadata: dict[bytes, bytes] | None, place: object) -> Header:
    """From an Arrow schema's metadata."""
    try:
        fields = json.loads((metadata or {}).get(METADATA_KEY, b"{}"))
    except ValueError as error:
        raise FileError(f"{place}: the metadata 'loom' is not valid JSON: {error}") from None
    return read_header(fields, place)


def header_text(fields: Props, next_id: int, loops: bool) -> str:
    """`fields` are the graph's own properties, with quoted names and tagged values."""
    header = {"version": FORMAT_VERSION, "next_id": next_id} | ({"loops": True} if loops else {})
    return json.dumps(fields | {"_loom": header}, ensure_ascii=False)


def quoted(key: str, reserved: Collection[str]) -> str:
    """The name, in quotes if a reader or a spreadsheet would take it for something else."""
    plain = (key[:1].isalpha() or key[:1] == "_") and key.isprintable() and key == key.strip()
    taken = key.lower() in reserved or (key.lower() == "_type" and key != "_type")
    return key if plain and not taken else json.dumps(key, ensure_ascii=False)


def unquoted(name: str) -> str:
    try:
        return str(json.loads(name)) if name.startswith('"') else name
    except ValueError:
        return name
