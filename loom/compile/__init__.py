"""Patterns and statistics to SQL. Nothing here touches a connection or a graph, or is public.

A match goes through `resolve_pattern`, `plan_match` and `select_matches`. `resolve_rewrite` checks
a right-hand side.
"""
