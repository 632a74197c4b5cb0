"""Side-by-side timings. Run them with `pytest benches`."""
