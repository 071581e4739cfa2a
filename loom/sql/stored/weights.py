"""What a stored graph records of the files that hold its model's weights."""

from __future__ import annotations

from loom.codec import from_row
from loom.graph.host import Host
from loom.sql.stored.packed import Packed, encoded_own, pack


def pack_with_checksums(host: Host) -> Packed:
    """The rows of a graph that enters a database. The graph itself stays as it is."""
    rows = pack(host)
    source = host.graph.pmap.get("_source")
    if not (source and hasattr(source, "checksums")):
        return rows
    own = from_row(*rows.header.own_props)
    own |= source.checksums(own)
    return rows._replace(header=rows.header._replace(own_props=encoded_own(own)))
