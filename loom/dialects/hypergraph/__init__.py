"""Open hypergraphs, and string-diagram rewriting whose matching runs in SQL."""

from loom.dialects.hypergraph._fuse_maps import Map, MapFusion
from loom.dialects.hypergraph._labels import ANY
from loom.dialects.hypergraph._match import Match
from loom.dialects.hypergraph._open_hypergraph import OpenHypergraph
from loom.dialects.hypergraph._rule import HypergraphRule

__all__ = ["ANY", "HypergraphRule", "Map", "MapFusion", "Match", "OpenHypergraph"]
