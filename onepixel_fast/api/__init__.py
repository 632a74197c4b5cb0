"""One module for each public call."""
