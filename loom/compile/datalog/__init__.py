"""A Datalog program to SQL.

These rewrite the program: `linearize`, `push_demand`, `per_graph` and `add_witnesses`.
`stratify` then orders its relations, `infer_kinds` types their columns, and `select_stratum` gives
each group's query from those of `select_clause`. `find_region` says which vertices can matter.
"""
