"""A Datalog program to SQL.

These rewrite the program: `linearize`, `push_demand`, `split_parts`, `per_graph`, `code_symbols`
and `add_witnesses`. `stratify` then orders its relations, and `infer_kinds` types their columns.
`select_relation` and `select_recursion` make each group's query from those of `select_clause`.
`find_region` says which vertices can matter.
"""
