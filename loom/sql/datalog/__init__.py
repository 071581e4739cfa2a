"""Runs Datalog in DuckDB."""
