"""Patterns and statistics to SQL. Nothing here touches a connection or a graph, or is public.

A match goes through `resolve_pattern`, `plan_match` (with `break_symmetry`, `follow_hops` and
`order_joins`) and `select_matches`. A rewrite goes on through `resolve_rewrite` and
`select_delta`.
"""
