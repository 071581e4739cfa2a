"""The suites. Each public module here is one, named on the command line as its file is.

A suite has a docstring whose first line says what it measures, `CHOICES`, the words that `--only`
may use to narrow it, and `run(options: Options) -> Report`.
"""
