"""Images as people keep them, read as 8-bit pixels."""
