"""Matching and rewriting terms: `search`, then `rewrite_pass`, which picks matches for `delta`."""
