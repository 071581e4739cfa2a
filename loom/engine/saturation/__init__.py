"""Equality saturation: term rules as equalities, and the cheapest form written back.

    load -> (match -> grow -> rebuild) until nothing changes -> costs -> extract -> write_back

`saturate.py` runs these steps on the `EGraph` of `egraph.py`.
"""
