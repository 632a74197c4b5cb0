"""Edits in, scores out, on the fastest path that agrees with the untouched model."""
