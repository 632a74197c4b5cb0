"""What every layer shares: edits, goals, cases and results."""
