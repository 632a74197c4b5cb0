"""The protocols, tables and figures of Su, Vargas and Sakurai (arXiv 1710.08864v7), on today's weights."""
