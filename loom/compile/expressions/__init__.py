"""Expressions to SQL with Python's meaning.

`translate` follows an expression's tree. `dynamic`, `arithmetic`, `comparison` and `sequences` say
what Python does with values whose kind is not known beforehand. `formula` prints the result,
in the words of `spellings` or `spark_spellings`.
"""
