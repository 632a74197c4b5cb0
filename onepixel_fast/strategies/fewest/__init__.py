"""The search for the fewest pixels, with the screen or without it."""
