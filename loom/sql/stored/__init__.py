"""Graphs that live in a DuckDB database."""
