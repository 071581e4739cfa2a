"""Graphs as DuckDB tables, and the running of compiled queries on them."""
