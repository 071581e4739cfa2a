"""Matching and rewriting terms: `search`, then `rewrite_pass`, which chooses matches for `delta`."""
