"""Answers Datalog queries on any graph, on a database, or on facts alone."""
